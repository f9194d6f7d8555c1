"""What YARN masters ask of a node. Its agent has checked their tokens, and is believed about its own grants only."""

import asyncio
from functools import partial

from treadle.manager.commit import CommitLoop
from treadle.manager.confinement import Confinement
from treadle.manager.connection import Connection
from treadle.manager.launches import checked_launch
from treadle.model.api import Unavailable
from treadle.model.errors import NotFound, Refused, TreadleError
from treadle.model.events import Caller, SetAsks, StartGrant
from treadle.model.jobs import MASTER_TASK, STOPPED_BY_MASTER, RunRecord, RunState
from treadle.model.link import GrantCall, GrantReply


def on_grant_call(commits: CommitLoop, confinement: Confinement, connection: Connection, call: GrantCall) -> None:
    def reply(done: "asyncio.Future[RunRecord]") -> None:
        try:
            connection.send(GrantReply(call.number, done.result()))
        except Unavailable:
            connection.close()  # The agent repeats its calls on the next connection.
        except TreadleError as refusal:
            connection.send(GrantReply(call.number, None, str(refusal)))

    commits.change(partial(_act, commits, confinement, connection.node, call)).add_done_callback(reply)


def _act(commits: CommitLoop, confinement: Confinement, node: str, call: GrantCall) -> RunRecord:
    core, store = commits.core, commits.store
    if (run := core.runs.get(call.run)) is None:
        commits.level_store()
    record = run.record() if run else store.history.run(call.job, call.run)
    if record is None or (record.job, record.node) != (call.job, node):
        raise NotFound(f"The job has no such grant on {node}.")
    if record.task == MASTER_TASK and (call.launch or call.stop):
        raise Refused("That is the master's own container.")
    if call.launch is not None:
        launch, earlier = checked_launch(call.launch), store.history.launch(call.job, call.run)
        if earlier == launch:
            return record  # A repeat.
        if earlier is not None:
            raise Refused("It has already been started, with another launch context.")
        if run is None or run.state is not RunState.GRANTED:
            raise Refused(f"The grant is over. {record.message or ''} Ask for another.")
        confinement.require_start(run)
        core.apply(StartGrant(commits.now, Caller(run.job.user), call.job, call.attempt, call.run))
        store.put_launch(call.job, call.run, launch)
    elif record.state is RunState.GRANTED:
        raise Refused("It has not been started.")
    elif call.stop and run is not None:
        by = Caller(run.job.user)
        core.apply(SetAsks(commits.now, by, call.job, call.attempt, release=(call.run,), reason=STOPPED_BY_MASTER))
    return run.record() if run else record
