"""Scripts that are submitted as a copy, with options in #TREADLE and #SBATCH lines."""

import os
import re
import shlex
import warnings
from collections import deque
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

from treadle.client import partitions, slurm
from treadle.client.jobfile import overridden
from treadle.client.many import read_text
from treadle.client.srun import with_srun
from treadle.client.submission import SUBMIT_OPTIONS
from treadle.model.errors import Invalid, listed
from treadle.model.options import canonical_options, check_spec, text_pairs

if TYPE_CHECKING:
    from treadle.client.cluster import Cluster
    from treadle.client.job import Job

_DIRECTIVE: Final = re.compile(r"\s*#(TREADLE|SBATCH)([\s-].*|)")
_NEAR_DIRECTIVE: Final = re.compile(r"\s*#(\s*treadle|sbatch)\s+-", re.IGNORECASE)
_OUR_SHORT_OPTIONS: Final = {"c": "cpus", "j": "max-parallel", "o": "output", "q": "queue"}
_OUR_FLAGS: Final = frozenset({"clean-env", "fail-fast", "gang", "hold", "no-preempt", "port", "pty", "spread"})
_REPEATING: Final = frozenset(
    {"files", "archives", "after", "after_any", "avoid", "env", "only", "prefer", "require", "resource"}
)


class Script(NamedTuple):
    options: dict[str, Any]  # The arguments for `Cluster.submit`.
    notes: list[str]  # What its author should know.


def submit_script(
    cluster: "Cluster", path: str | os.PathLike[str], arguments: Sequence[str], overrides: Mapping[str, object]
) -> "Job":
    script = read_script(path, arguments, overrides, lambda name: partitions.names_a_queue(cluster, name))
    for note in script.notes:
        warnings.warn(note, stacklevel=3)
    partitions.check_partition(cluster, script.options)
    return cluster.submit(**script.options)


def read_script(
    path: str | os.PathLike[str],
    arguments: Sequence[str],
    overrides: Mapping[str, object],
    names_a_queue: Callable[[str], bool],
) -> Script:
    """Overrides go before #TREADLE lines, and those before #SBATCH lines."""
    text, given = read_text(path), canonical_options(overrides, SUBMIT_OPTIONS)
    if not text.strip():
        raise Invalid(f"{path} is empty, so there is nothing to run. Was it saved?")
    ours, theirs, notes = _directives(text, path)
    try:
        options, ignored, ranks = slurm.translate(theirs, ours | given) if theirs else ({}, [], 1)
        if "partition" in options and (queue := next(filter(names_a_queue, options["partition"].split(",")), None)):
            options["queue"] = queue
            del options["partition"]
        options = overridden(options, ours)
        check_spec(options)
    except Invalid as problem:
        raise Invalid(f"{path}: {problem}") from None
    options = overridden(options, given)
    if ignored:
        notes.append(f"{path}: ignored in #SBATCH lines: {listed(ignored, most=50)}.")
    if text.lstrip().startswith("#!"):
        text = text.lstrip()
    else:
        text = f"#!/usr/bin/env {'python3' if os.fspath(path).endswith('.py') else 'bash'}\n{text}"
    options["env"] = _variables(path, text, options) | text_pairs("env", options.get("env", {}))
    if theirs and (served := with_srun(text, ranks, path)):
        text = served
    elif re.search(r"^[^#\n]*\bsrun\s", text, re.MULTILINE):
        notes.append(f"{path} calls srun, which is Slurm's. Take that word out: the script already runs on its node.")
    if re.search(r"^[^#\n]*\bscontrol\s+show\s+hostname", text, re.MULTILINE):
        notes.append(f"{path} calls scontrol, which is Slurm's. In a gang, use $MASTER_ADDR and $TREADLE_HOSTS.")
    if re.search(r"dirname\W+0\b|BASH_SOURCE|__file__", text):
        notes.append(f"{path} runs as a copy in another folder. To run it in place: treadle submit -- {path}")
    return Script(options | {"command": [os.path.abspath(path), *arguments], "script": text}, notes)


def _variables(path: str | os.PathLike[str], text: str, options: Mapping[str, Any]) -> dict[str, str]:
    env = {}
    if "python" in text.partition("\n")[0]:  # The copy must find the modules that lie beside the script.
        inherited = "" if options.get("clean_env") else os.environ.get("PYTHONPATH", "")
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.path.dirname(os.path.realpath(path)), inherited]))
    if options.get("slurm") and isinstance(options.get("array"), str):
        from treadle.model.arrays import Array

        numbers = Array(options["array"].partition("%")[0])
        env |= {"SLURM_ARRAY_TASK_MIN": str(numbers.least), "SLURM_ARRAY_TASK_MAX": str(numbers.most)}
    return env


def _directives(text: str, path: object) -> tuple[dict[str, Any], dict[str, str], list[str]]:
    ours: dict[str, Any] = {}
    theirs: dict[str, str] = {}
    late, near, begun = [], [], False
    for number, line in enumerate(text.split("\n"), 1):
        if not (found := _DIRECTIVE.fullmatch(line)):
            near += [str(number)] if not begun and _NEAR_DIRECTIVE.match(line) else []
            begun = begun or line.lstrip()[:1] not in ("", "#")
        elif begun:
            late.append(str(number))
        else:
            try:
                words = _words(found[2])
                if found[1] == "SBATCH":
                    pairs = _pairs(words, slurm.SHORT_OPTIONS, ())
                    theirs |= {slurm.whole_name(name): value or "" for name, value in pairs}
                else:
                    _add_ours(ours, words)
            except Invalid as problem:
                raise Invalid(f"{path}, line {number}: {problem}") from None
    notes = [f"{path}: options after the first command are ignored, in line {listed(late)}."] if late else []
    if near:
        notes.append(f"{path}: line {listed(near)} is only a comment. Options follow #TREADLE or #SBATCH, spelled so.")
    return ours, theirs, notes


def _words(text: str) -> list[str]:
    """As a shell reads them, where only a word's first character can begin a comment."""
    before_comment = re.match(r"""(?:"[^"]*"|'[^']*'|\\.|\s(?!#)|\S)*""", text)
    try:
        return shlex.split(before_comment[0] if before_comment else text)
    except ValueError:
        raise Invalid("A quote is not closed. Close it, or put a \\ before it.") from None


def _add_ours(options: dict[str, Any], words: list[str]) -> None:
    for spelled, value in _pairs(words, _OUR_SHORT_OPTIONS, _OUR_FLAGS):
        try:
            (name,) = canonical_options({spelled: ""}, SUBMIT_OPTIONS)
        except Invalid:
            if ours := slurm.OUR_SPELLINGS.get(option := f"{'--'[: len(spelled)]}{spelled}"):
                raise Invalid(f"{option} is Slurm's spelling. Here it is {ours}.") from None
            raise
        if (value is None) != (spelled in _OUR_FLAGS):
            raise Invalid(f"--{spelled} {'needs a' if value is None else 'takes no'} value.")
        if name in _REPEATING:
            options.setdefault(name, []).append(value)
        else:
            options[name] = True if value is None else value


def _pairs(words: list[str], short: Mapping[str, str], flags: Container[str]) -> Iterator[tuple[str, str | None]]:
    """Each option's long name and its value, however the two are joined."""
    left = deque(words)
    while left:
        word = left.popleft()
        if not (found := re.fullmatch(r"--([\w-]+)(?:=(.*))?|-([A-Za-z])=?(.+)?", word, re.DOTALL)):
            raise Invalid(f"{word[:100]!r} is not an option. Write each like --time=01:00:00, and quote spaces.")
        name, value = (found[1], found[2]) if found[1] else (short.get(found[3], found[3]), found[4])
        if value is None and name not in flags and left and not re.match(r"--?[A-Za-z]", left[0]):
            value = left.popleft()
        yield name, value
