"""What a task executes: its command, and the folder and environment that it takes from its submitter."""

import os
from _thread import allocate_lock
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Final, TypeAlias

from treadle.client.staging import staged_files, whole_path
from treadle.model.api import SECRET_VARIABLES
from treadle.model.errors import Invalid
from treadle.model.escapes import escape_bytes
from treadle.model.job_names import name_of_command
from treadle.model.jobs import Launch, Stdin, Window
from treadle.model.options import flag_option, text_pairs
from treadle.model.tokens import TOKEN_PREFIX

Command: TypeAlias = str | Sequence[str | int | float | os.PathLike[str]]
"""A program and its arguments, or one line for /bin/sh."""

SURROUNDINGS: Final = ("env", "clean_env", "cwd", "pty", "port")
LAUNCH_OPTIONS: Final = (*SURROUNDINGS, "output", "error", "files", "archives")

# These describe the submitter's login or machine, and would mislead a task.
_SESSION_VARIABLES: Final = frozenset(
    {
        *("_", "OLDPWD", "PWD", "SHLVL", "HOSTNAME", "COLUMNS", "LINES", "GPG_TTY", "STY", "TMUX", "TMUX_PANE"),
        *("DISPLAY", "WAYLAND_DISPLAY", "WINDOWID", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
        *("XDG_SEAT", "XDG_VTNR", "XDG_SESSION_CLASS", "XDG_SESSION_ID", "XDG_SESSION_TYPE"),
        *("SSH_AGENT_PID", "SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY"),
        *("CUDA_VISIBLE_DEVICES", "TREADLE_URL", *SECRET_VARIABLES),
        *("TREADLE_JOB_ID", "TREADLE_TASK_INDEX", "TREADLE_TASK_COUNT", "TREADLE_ATTEMPT", "TREADLE_HOSTS"),
        *("TREADLE_TASK_VALUE", "TREADLE_PORT", "TREADLE_FILES", "TREADLE_THREADS"),
    }
)
_GANG_VARIABLES: Final = (
    *("MASTER_ADDR", "MASTER_PORT", "NODE_RANK"),
    *("PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK", "PET_NNODES", "PET_NPROC_PER_NODE"),
)
_TOKEN: Final = TOKEN_PREFIX + "aHR0c"  # How "http", with which every token's content begins, is encoded.
_UMASK_LOCK: Final = allocate_lock()
os.register_at_fork(before=_UMASK_LOCK.acquire, after_in_parent=_UMASK_LOCK.release, after_in_child=_UMASK_LOCK.release)


def make_launch(command: Command, options: Mapping[str, object], stdin: Stdin = False) -> Launch:
    """`options` is read for LAUNCH_OPTIONS."""
    words = _words(command)
    cwd = _folder(options.get("cwd"))
    inherited = {} if flag_option("clean_env", options.get("clean_env", False)) else _own_environment()
    files = staged_files(options)
    own_folder = bool(files) and options.get("cwd") is None
    base = cwd if own_folder else ""  # Output files are to outlast the task's folder.
    return Launch(
        command=tuple(map(escape_bytes, words)),
        env=inherited | _escaped({"PWD": cwd} | _added_variables(options.get("env", {}))),
        cwd=None if own_folder else escape_bytes(cwd),
        files=files,
        umask=_umask(),
        stdin=stdin,
        output=_pattern("output", options.get("output"), base),
        error=_pattern("error", options.get("error"), base),
        script=escape_bytes(str(options["script"])) if "script" in options else None,
        slurm=options.get("slurm") is True,
        pty=own_window() if flag_option("pty", options.get("pty", False)) else None,
        port=flag_option("port", options.get("port", False)),
    )


def own_window() -> Window:
    """The size of the terminal that one of our standard files is."""
    for file in range(3):
        with suppress(OSError):
            if all(size := os.get_terminal_size(file)):
                return size.lines, size.columns
    return 24, 80


def _umask() -> int:
    """It can be read only by setting it. Meanwhile, other threads err on the private side."""
    with _UMASK_LOCK:  # Or a second reader would take that mask for the real one, and leave it set.
        mask = os.umask(0o077)
        os.umask(mask)
    return mask


def _own_environment() -> dict[str, str]:
    # To sift and escape the variables would be most of a submit's work, so that is done only when one has changed.
    return _passed_on(tuple(os.environb.items()))


@lru_cache(maxsize=1)
def _passed_on(variables: tuple[tuple[bytes, bytes], ...]) -> dict[str, str]:
    """Less session variables and tokens, whatever the variable that holds a token is called."""
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in variables}
    left_out = _SESSION_VARIABLES.union(_of_this_task(env))
    return _escaped({name: value for name, value in env.items() if name not in left_out and _TOKEN not in value})


def _of_this_task(env: Mapping[str, str]) -> Iterator[str]:
    """Inside a task, the variables that describe it, and so not a job that it submits."""
    if "SLURM_JOB_ID" in env and "TREADLE_JOB_ID" in env:
        yield from (name for name in env if name.startswith("SLURM"))
    if "TREADLE_HOSTS" in env:
        yield from _GANG_VARIABLES
    if env.get("OMP_NUM_THREADS") == env.get("TREADLE_THREADS"):
        yield "OMP_NUM_THREADS"


def _escaped(env: Mapping[str, str]) -> dict[str, str]:
    return {escape_bytes(name): escape_bytes(value) for name, value in env.items()}


def default_name(command: Command) -> str:
    words = command.split() if isinstance(command, str) else _words(command)
    return name_of_command(words, program_is_file=bool(words) and os.path.isfile(words[0]))


def _words(command: object) -> list[str]:
    if isinstance(command, str):
        words = ["/bin/sh", "-c", command] if command.strip() else []
    elif isinstance(command, Sequence) and not isinstance(command, bytes) and all(_is_word(word) for word in command):
        words = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in command]
    else:
        raise Invalid(f'command must be a list such as ["python", "train.py"], or a line of shell, not {command!r}.')
    if not words or not words[0]:
        raise Invalid("The command is empty. Name a program to run.")
    return words


def _is_word(word: object) -> bool:
    return isinstance(word, str | int | float | os.PathLike) and not isinstance(word, bool)


def _folder(given: object) -> str:
    if given is not None and not isinstance(given, str | os.PathLike):
        raise Invalid(f"cwd must be a folder's path, not {given!r}.")
    try:
        return whole_path(given or ".")
    except FileNotFoundError:
        raise Invalid("The current folder no longer exists. Change to another, or give one with --cwd.") from None


def _pattern(name: str, given: object, base: str) -> str | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or not os.path.basename(given):
        raise Invalid(f"{name} must be a file's path, such as 'logs/{{job}}-{{task}}.out', not {given!r}.")
    return escape_bytes(os.path.join(base, os.path.expanduser(given)))


def _added_variables(given: object) -> dict[str, str]:
    if isinstance(given, Mapping):
        given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    added = text_pairs("env", given)
    for name in added:
        if not name or "=" in name:
            raise Invalid(f"{name!r} cannot be the name of a variable. Give env a name without '='.")
        if name in SECRET_VARIABLES:
            raise Invalid(f"{name} is never passed to a task, which gets a token of its own. Leave it out.")
    return added
