"""Slurm's options, as ours. They mean what sbatch(1) says; each size is that of one node."""

import math
import os
import re
from collections.abc import Mapping
from itertools import product
from typing import Any, Final, NamedTuple

from treadle.model.errors import Invalid
from treadle.model.options import size_from_options, spec_from_options
from treadle.model.resources import CPUS, GPUS, Resources

SHORT_OPTIONS: Final = {
    "A": "account",
    "a": "array",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "G": "gpus",
    "H": "hold",
    "i": "input",
    "J": "job-name",
    "N": "nodes",
    "n": "ntasks",
    "o": "output",
    "p": "partition",
    "q": "qos",
    "t": "time",
    "w": "nodelist",
    "x": "exclude",
}
_SPELLINGS: Final = {
    "ntasks": "--tasks N for N copies of the command, or --cpus N for one with N CPUs",
    "ntasks-per-node": "--nodes N for one task on each of N nodes, with --cpus for its size",
    "cpus-per-task": "--cpus N",
    "gres": "--gpus N, or --resource NAME=N",
    **dict.fromkeys(["gpus", "gpus-per-node", "gpus-per-task"], "--gpus N"),
    **dict.fromkeys(["mem-per-cpu", "mem-per-gpu"], "--memory SIZE, for the whole task"),
    **dict.fromkeys(["partition", "account", "qos"], "--queue QUEUE"),
    "array": "--array RANGES",
    "chdir": "--cwd FOLDER",
    "constraint": "--require KEY=VALUE",
    "dependency": "--after JOB, or --after-any JOB",
    "error": "--error PATH",
    "exclude": "--avoid NODE",
    "export": "--env NAME=VALUE, or --clean-env",
    "hold": "--hold",
    "job-name": "--name NAME",
    "nice": "--priority N, where higher goes first",
    "nodelist": "--only NODE",
    "nodes": "--nodes N",
    "parsable": "not needed: the id stands alone on its line",
    "test-only": "--dry-run",
    "time": "--time-limit DURATION, as in 90m",
    "wait": "`treadle run`, or `treadle wait JOB`",
    "wrap": "-- sh -c 'LINE'",
}
OUR_SPELLINGS: Final = {f"--{name}": ours for name, ours in _SPELLINGS.items()} | {
    f"-{letter}": _SPELLINGS[name] for letter, name in SHORT_OPTIONS.items() if name in _SPELLINGS
}
_RENAMED: Final = {"job-name": "name", "chdir": "cwd"} | {name: name for name in ("array", "partition", "reservation")}
_REFUSED: Final = {  # To ignore these would run the job when, or on what, its author did not mean.
    "begin": "submit with --hold, then release the job at that time",
    "input": "read the file with < in the script",
    "test-only": "submit with --dry-run",
}
_MOST_HOSTS: Final = 10_000
_COUNTS: Final = ("cpus-per-task", "ntasks", "ntasks-per-node", "cpus-per-gpu")
_OTHER_NAMES: Final = {"tasks-per-node": "ntasks-per-node", "workdir": "chdir", "cpus": "cpus-per-task"}
_TRANSLATED: Final = {*_SPELLINGS, *_REFUSED, *_RENAMED, "mem", "output", "open-mode", "exclusive"}


def whole_name(name: str) -> str:
    """sbatch takes the beginning of an option's name too, as in --job and --out."""
    begun = [whole for whole in _TRANSLATED if whole.startswith(name)] if len(name) > 2 else []
    return _OTHER_NAMES.get(name) or (begun[0] if len(begun) == 1 else name)


class Translation(NamedTuple):
    options: dict[str, Any]
    ignored: list[str]  # What of Slurm's has no effect.
    ranks: int  # How many tasks srun would start on each node.


def translate(given: Mapping[str, str], overrides: Mapping[str, Any]) -> Translation:
    """Each step takes what it translates out of `left`."""
    left, ignored = dict(given), list[str]()
    if name := next((name for name in left if name in _REFUSED), None):
        raise Invalid(f"#SBATCH --{name} has no equal here. Take it out, and {_REFUSED[name]}.")
    if "queue" in overrides and left.pop("partition", ""):
        ignored.append("--partition")
    options: dict[str, Any] = {ours: left.pop(name) for name, ours in _RENAMED.items() if name in left}
    nodes = _nodes(left.pop("nodes", "1"), overrides)
    counts = {name: _count(name, left.pop(name)) for name in _COUNTS if name in left}
    ranks = math.ceil(counts.get("ntasks", 0) / nodes) or counts.get("ntasks-per-node") or 1
    if gpus := _devices(left, nodes, ranks, options, ignored):
        options["gpus"] = gpus
    cpus = counts.get("cpus-per-gpu", 0) * gpus or counts.get("cpus-per-task", 1) * ranks
    if counts:
        options["cpus"] = cpus
    size = {CPUS: cpus, GPUS: gpus} | size_from_options({name: overrides.get(name) for name in (CPUS, GPUS)})
    if CPUS in overrides:
        counts["cpus-per-task"] = max(int(size[CPUS] / ranks), 1)
    if "ntasks-per-node" in counts:
        counts.setdefault("ntasks", nodes * ranks)
    options |= _limits(left, size) | _outputs(left, "array" in overrides or "array" in options) | _conditions(left)
    options |= _environment(left.pop("export", "ALL"), counts | {"job-num-nodes": nodes, "nnodes": nodes})
    return Translation(options | {"slurm": True}, ignored + [f"--{name}" for name in left], ranks)


def _nodes(text: str, overrides: Mapping[str, Any]) -> int:
    """Whether a script may run on every node, and whether its program needs Slurm's MPI, only its author knows."""
    if "nodes" in overrides:
        return spec_from_options({"nodes": overrides["nodes"]}).tasks
    if (least := _count("nodes", text.partition("-")[0])) > 1:
        raise Invalid(
            "#SBATCH --nodes runs the script once and leaves the other nodes to srun, which has no equal here. "
            f"If the whole script may run on each node, as for torchrun, add the line #TREADLE --nodes {least}."
        )
    return 1


def _limits(left: dict[str, str], size: Resources) -> dict[str, str]:
    options = {}
    for name, times in (("mem-per-gpu", size[GPUS]), ("mem-per-cpu", size[CPUS]), ("mem", 1)):
        if name in left and (memory := int(_bytes(name, left[name]) * times)):
            options["memory"] = f"{memory}B"
            del left[name]
    if "time" in left and (seconds := _seconds(left.pop("time"))):
        options["time_limit"] = f"{math.ceil(seconds / 60)}m"  # Slurm rounds it up to minutes.
    return options


def _outputs(left: dict[str, str], as_array: bool) -> dict[str, str]:
    options: dict[str, str] = {name: _pattern(left.pop(name), as_array) for name in ("output", "error") if name in left}
    for pattern in options.values():
        if left.get("open-mode") == "append" and "{job" not in pattern and pattern != os.devnull:
            raise Invalid(
                f"#SBATCH --open-mode=append has no equal here, so {pattern} would be emptied. "
                "Put %j in that name, or add to the file with >> in the script."
            )
    return options


def _conditions(left: dict[str, str]) -> dict[str, Any]:
    """Where and when the job may start."""
    options: dict[str, Any] = {
        ours: _hosts(left.pop(name)) for name, ours in (("nodelist", "only"), ("exclude", "avoid")) if name in left
    }
    if left.pop("hold", None) is not None:
        options["hold"] = True
    return options | (_dependencies(left.pop("dependency")) if "dependency" in left else {})


def _environment(export: str, counts: dict[str, int]) -> dict[str, Any]:
    exported = export.split(",")
    env = {name: os.environ[name] for name in exported if name in os.environ}
    env |= dict(pair.split("=", 1) for pair in exported if "=" in pair)
    env |= {"SLURM_SUBMIT_DIR": os.getcwd(), "SLURM_SUBMIT_HOST": os.uname().nodename}
    env |= dict.fromkeys(["SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"], "0")
    env |= {f"SLURM_{name.upper().replace('-', '_')}": str(count) for name, count in counts.items()}
    return {"env": env} if "ALL" in map(str.upper, exported) else {"env": env, "clean_env": True}


def _count(name: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise Invalid(f"#SBATCH --{name} takes a whole number, not {text!r}.")
    return int(text)


def _devices(left: dict[str, str], nodes: int, ranks: int, options: dict[str, Any], ignored: list[str]) -> int:
    """The number of GPUs on each node. Other resources of --gres go into the options."""
    wanted = [(item, nodes) for item in left.pop("gres", "").split(",") if item not in ("", "none")]
    for name, times in (("gpus", 1), ("gpus-per-node", nodes), ("gpus-per-task", nodes * ranks)):
        wanted += [(f"gpu:{left.pop(name)}", times)] if name in left else []
    gpus = 0
    for item, times in wanted:
        name, *rest = item.split(":")
        count = 1
        if rest and (found := re.fullmatch(r"([0-9]+)([KMGT]?)", rest[-1].upper() if name != "gpu" else rest[-1])):
            count = _count("gres", found[1]) << 10 * " KMGT".index(found[2] or " ")
            rest.pop()
        ignored += [f"the type {kind} (write #TREADLE --require gpu_model=NAME)" for kind in rest]
        if name == "gpu":
            gpus = math.ceil(count * times / nodes)
        else:
            options.setdefault("resource", {})[name] = count
    return gpus


def _bytes(name: str, text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGT]?)I?B?", text.upper())):
        raise Invalid(f"#SBATCH --{name} takes a size such as 4G, not {text!r}.")
    return int(float(found[1]) * (1 << 10 * (1 + "KMGT".index(found[2] or "M"))))


def _seconds(text: str) -> int:
    """0 is no limit."""
    if text.upper() in ("UNLIMITED", "INFINITE"):
        return 0
    if not (found := re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)):
        raise Invalid(f"#SBATCH --time takes minutes, MM:SS, HH:MM:SS or D-HH:MM:SS, not {text!r}.")
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def _pattern(text: str, as_array: bool) -> str:
    job = "{job}_{value}" if as_array else "{job}"
    fields = {"%": "%", "A": "{job}", "j": job, "J": job, "x": "{name}", "N": "{node}", "n": "0", "t": "0"}
    fields |= {"a": "{value}", "u": os.environ.get("USER", "user"), "s": "batch"}

    def ours(found: re.Match[str]) -> str:
        field = fields.get(found[2], found[0])
        return field.replace("}", f":0{found[1][-1]}}}", 1) if found[1] else field

    return re.sub(r"%([0-9]*)(.)", ours, text)


def _hosts(text: str) -> list[str]:
    """Such as `rack[1-2]-gpu[01-04,07],big`."""
    from treadle.model.arrays import Array

    hosts: list[str] = []
    for name in re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", text):
        pieces = re.split(r"\[([^\]]+)\]", name)
        ranges = [Array(each) for each in pieces[1::2]]
        if len(hosts) + math.prod(each.count for each in ranges) > _MOST_HOSTS:
            raise Invalid(f"{text[:100]!r} names over {_MOST_HOSTS:,} nodes. Name a rack or a partition instead.")
        for numbers in product(*(map(each.value, range(each.count)) for each in ranges)):
            pieces[1::2] = numbers
            hosts.append("".join(pieces))
    return hosts


def _dependencies(text: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for item in text.split(","):
        if not (kind := re.fullmatch(r"(?:(afterok:)|afterany:|)([0-9]+(?::[0-9]+)*)", item)):
            raise Invalid(f"#SBATCH --dependency={item} has no equal here. Write afterok:JOB or afterany:JOB.")
        found.setdefault("after" if kind[1] else "after_any", []).extend(kind[2].split(":"))
    return found
