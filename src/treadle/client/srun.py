"""`srun` in a Slurm script. With one task it only runs its command, which a shell function can do."""

import re
from typing import Final

from treadle.model.errors import Invalid

_CALL: Final = re.compile(r"^(?:[^#\n]*[;&|(])?[ \t]*(?:(?:time|then|do|else)[ \t]+)?srun\s", re.MULTILINE)
_SHELL: Final = re.compile(r"#!.*\b(ba|da|k|z)?sh\b")
_FIRST_DIRECTIVE: Final = re.compile(r"^(?=[ \t]*#SBATCH)", re.MULTILINE)
_IDLE_OPTIONS: Final = (
    "-u|--unbuffered|-n1|-N1|--ntasks=1|--nodes=1|--mpi=*|--cpu[-_]bind=*|--gpu-bind=*|--cpus-per-task=*"
    "|--exclusive|--exact|--kill-on-bad-exit*|--export=ALL"
)
# Without `exit`, a script whose work never ran would go on, and end as a success.
_FUNCTION: Final = (
    'srun() { while :; do case "$1 ${2-}" in "-n 1"|"-N 1") shift 2; continue;; esac; '
    f"case $1 in {_IDLE_OPTIONS}) shift;; "
    '-*) echo "treadle: srun $1 has no equal here. Take it out." >&2; exit 2;; *) break;; esac; done; "$@"; }; '
)


def with_srun(script: str, ranks: int, path: object) -> str | None:
    """The script with that function, and its lines' numbers as they were. None where a function would not serve."""
    if not (_CALL.search(script) and _SHELL.match(script)):
        return None
    if ranks > 1:
        raise Invalid(
            f"{path} has srun start {ranks} tasks, which has no equal here. Take that word out to run the command "
            "once, or use mpirun or torchrun in its place."
        )
    return _FIRST_DIRECTIVE.sub(lambda _: _FUNCTION, script, count=1)
