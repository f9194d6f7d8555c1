"""`treadle exec`: a command inside a live task. It lasts as long as the request that started it."""

from collections.abc import AsyncGenerator, Sequence

from treadle.core.entities import Run
from treadle.manager.launches import checked_launch
from treadle.manager.manager import Manager
from treadle.model import link
from treadle.model.api import End, ExecRequest, Frame, Input, Output, Visiting
from treadle.model.errors import Refused
from treadle.model.jobs import MASTER_TASK, Launch, Note, RunState
from treadle.model.views import JobInfo


def _host(manager: Manager, job: JobInfo, task: int | None) -> Run:
    live = manager.core.jobs[job.id].runs.values() if job.id in manager.core.jobs else ()
    runs = [run for run in live if run.state in (RunState.RUNNING, RunState.RESTING) and task in (None, run.task)]
    if not runs:
        which = "no task" if task is None else f"no task {task}"
        raise Refused(f"Job {job.id} is {job.state}, and has {which} running. See `treadle show {job.id} --tasks`.")
    run = min(runs, key=lambda run: run.task)
    if run.node.spec.node_manager:
        raise Refused(f"That task runs under Hadoop's NodeManager on {run.node.name}, which cannot enter it.")
    if not manager.is_up(run.node.name):
        raise Refused(f"That task's node, {run.node.name}, is away. Try again when its agent is back.")
    return run


async def visit(
    manager: Manager, user: str, job: JobInfo, request: ExecRequest
) -> AsyncGenerator[Sequence[Frame], None]:
    launch = checked_launch(Launch(command=request.command, env=request.env, stdin=request.stdin, pty=request.pty))
    host, streams = _host(manager, job, request.task).record(), manager.links.streams
    place = "the master" if host.task == MASTER_TASK else f"task {host.task}"
    note = Note(job.id, manager.commits.clock(), f"{user} ran a command in {place}.")
    manager.commits.post(lambda: manager.store.add_notes([note]))
    cut = f"The link to {host.node} broke, which ends the command."
    with streams.visit(host, launch) as opened, streams.reader() as reader:
        name = str(-opened.run.id)
        reader.add(opened.run, job.user, follow=True)
        yield [Visiting(name)]
        problem = None
        while reader.pending:
            frames: list[Frame] = []
            for piece in await reader.take():
                if isinstance(piece, link.OutputEnd):
                    problem = piece.error
                else:
                    frames.append(
                        Output(
                            run=host.id,
                            task=host.task,
                            attempt=host.attempt,
                            stream="stdout" if piece.stream is link.Stream.STDOUT else "stderr",
                            offset=piece.offset,
                            data=piece.data,
                        )
                    )
            yield frames
        exited = opened.exited.result() if opened.exited.done() else None if problem else await opened.exited
    if exited is None or exited.exit_code is None or problem:
        raise Refused(cut if exited is None else exited.message or problem or cut)
    yield [Visiting(name, exited.exit_code, exited.message), End([])]


async def feed(manager: Manager, job: JobInfo, name: str, piece: Input) -> bool:
    streams = manager.links.streams
    opened = streams.visits.get(-int(name)) if name.isdecimal() and len(name) < 20 else None
    if opened is None or opened.run.job != job.id:
        return False
    return await streams.write_input(opened.run, piece.data, eof=piece.eof, offset=piece.offset, window=piece.window)
