"""What containers and tasks with files share: a process of their own, in which their files are fetched.

The keeper forks, and the child fetches the files and then becomes the command. So a slow copy holds up no other task
and is stopped like any task, and the user need not be able to read where Python is installed.
"""

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Final, NoReturn

from treadle.agent.keeper.program import EXIT_NOT_FOUND, CannotStart
from treadle.agent.keeper.protocol import EXIT_CANNOT_RUN
from treadle.agent.removal import remove_tree
from treadle.agent.yarn import links
from treadle.agent.yarn.cache import Cache
from treadle.agent.yarn.copying import Sources
from treadle.model.containers import Place, StagedFile, check_link_name
from treadle.model.errors import Refused, TreadleError
from treadle.model.link import Exited

_FAILURE_BYTES_MOST: Final = 2000
_ALL_SIGNALS: Final = [int(number) for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}]


def run_folder(place: Place, run: int) -> Path:
    return Path(place.job_folder, f"run-{run}")


def fork_task(become: Callable[[], NoReturn], folder: Path, standard_files: Sequence[int], what: str) -> int:
    """`what` begins the message of a failure, which `close_run_folder` finds."""
    # Until the child has dropped the keeper's handlers, a signal to it would be taken for one to the keeper.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ALL_SIGNALS)
    try:
        if pid := os.fork():
            return pid
        _child(become, folder, standard_files, what)
    except OSError as error:
        raise CannotStart(f"{what}: {error.strerror}.") from None
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _child(become: Callable[[], NoReturn], folder: Path, standard_files: Sequence[int], what: str) -> NoReturn:
    status = EXIT_CANNOT_RUN
    try:
        _leave_keeper(standard_files)
        os.umask(0o077)
        folder.mkdir(parents=True, exist_ok=True)
        become()
    except Exception as error:
        if isinstance(error, CannotStart):
            message, status = error.message, error.exit_code
        else:
            message = f"{what}: {error}{'' if isinstance(error, TreadleError) else '.'}"
        os.write(2, os.fsencode(message) + b"\n")
        (folder / "failure").write_bytes(os.fsencode(message))
    finally:
        os._exit(status)


def _leave_keeper(standard_files: Sequence[int]) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in _ALL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    for number, file in enumerate(standard_files):
        os.dup2(file, number)
    os.closerange(len(standard_files), os.sysconf("SC_OPEN_MAX"))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def link_files(files: Sequence[StagedFile], folder: Path, work: Path, place: Place, sources: Sources) -> None:
    """Makes `work`, and the links in it. Their copies stay for as long as the run's `folder` does."""
    work.mkdir()
    for staged in files:  # All folders first, so that no link is made through another.
        check_link_name(staged.name)
        (work / staged.name).parent.mkdir(parents=True, exist_ok=True)
    shared = Cache(Path(place.cache_folder), place.cache_bytes, sources)
    own = Cache(folder.parent / "files", place.cache_bytes, sources)
    try:
        for number, staged in enumerate(files):
            try:
                with (own if staged.job_only else shared).fetch(staged, folder) as (copy, stamps):
                    if stamps:
                        links.save(stamps, folder / f"stamps-{number}")
                        links.link(copy, work / staged.name, stamps)
                    else:
                        (work / staged.name).symlink_to(copy)
            except (FileNotFoundError, PermissionError) as error:
                advice = "Keep a job's files where its user can read them on every node."
                raise Refused(f"cannot fetch {staged.source}: {error.strerror}. {advice}") from None
            except (OSError, TreadleError) as error:
                source = staged.file_system + staged.source
                raise Refused(f"cannot fetch {source} as {staged.name!r}. {error}") from None
    finally:
        shared.trim()
        own.trim()


def unlink_files(files: Sequence[StagedFile], folder: Path, work: Path) -> None:
    """Leaves what the task has changed or added."""
    for number, staged in enumerate(files):
        links.unlink_unchanged(work / staged.name, links.load(folder / f"stamps-{number}"))
        with suppress(OSError):
            if (work / staged.name).is_symlink():
                (work / staged.name).unlink()


def close_run_folder(folder: Path, result: Exited) -> None:
    """In the keeper, once the tree is gone."""
    failure = folder / "failure"
    if result.exit_code in (EXIT_CANNOT_RUN, EXIT_NOT_FOUND) and os.path.isfile(failure):
        with suppress(OSError), open(failure, "rb") as file:
            result.message, result.launched = file.read(_FAILURE_BYTES_MOST).decode(errors="replace"), False
    with suppress(OSError):
        (folder / "tokens").unlink()
    with suppress(RuntimeError):  # With no thread to be had, the folder goes with the job's.
        Thread(target=remove_tree, args=(folder,), daemon=True).start()
