"""Keeps a node from borrowing the account of an administrator whose task it runs.

It holds that task's token. Code that it could start with it elsewhere would run under the administrator's account,
which on a manager's machine opens the socket, and on any other may hold keys or the right to become root.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from treadle.core.access import is_admin, is_among
from treadle.core.entities import Job, Run
from treadle.manager.commit import CommitLoop
from treadle.model.api import Unavailable
from treadle.model.errors import Forbidden
from treadle.model.events import Caller
from treadle.model.jobs import Note
from treadle.model.settings import EVERYONE, People, QueueSettings, Settings


class _Agent(NamedTuple):
    uid: int | None  # By the kernel's word; None on another machine.
    users: People  # As its token lists them.


class Confinement:
    def __init__(self, commits: CommitLoop, operators: frozenset[str]) -> None:
        self._commits = commits
        self._operators = operators
        self._agents: dict[str, _Agent] = {}  # By node.
        self._queue_admins: tuple[Settings | None, People] = None, ()

    def note_agent(self, node: str, uid: int | None, users: People | None) -> None:
        self._agents[node] = _Agent(uid, users or ())

    def has_powers(self, caller: Caller) -> bool:
        core = self._commits.core
        if self._queue_admins[0] is not core.settings:
            named = {entry for queue in core.settings.queues for entry in _admins_of(queue)} - {EVERYONE}
            self._queue_admins = core.settings, tuple(named)
        return caller.user in self._operators or is_admin(core, caller) or is_among(caller, self._queue_admins[1])

    def binds(self, run: Run) -> bool:
        """Whether this run's token is good for its own job only."""
        if run.node.spec.node_manager or not self.has_powers(Caller(run.job.user, run.job.groups)):
            return False
        agent = self._agent_of(run.node.name)
        return agent.uid not in (0, os.geteuid()) and run.job.user not in agent.users

    def avoided(self, job: Job, wanted: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Inside a commit. The nodes that a master wants to avoid, with those that it must."""
        master, commits = job.master_run, self._commits
        if master is None or master.node.name not in self._agents or not self.binds(master):
            return wanted
        nodes = commits.core.nodes.values()
        closed = [node.name for node in nodes if node is not master.node and not node.spec.node_manager]
        if closed and closed[0] not in job.avoid:
            commits.store.add_notes([Note(job.id, commits.now, str(_kept_to_its_node(master)))])
        return tuple(dict.fromkeys((*(job.avoid if wanted is None else wanted), *closed)))

    def require_start(self, grant: Run) -> None:
        master = grant.job.master_run
        if master and grant.node is not master.node and self.binds(master):
            raise _kept_to_its_node(master)

    def _agent_of(self, node: str) -> _Agent:
        if node not in self._agents:
            raise Unavailable(f"The agent of {node} has yet to reach this manager. Try again.")
        return self._agents[node]


def refusal(user: str, action: str) -> Forbidden:
    return Forbidden(
        f"{user} is an administrator, so their task on another machine may not {action}: that node could do so in "
        "their name. Run the job under an account without powers. To trust a node, revoke its token and have it join "
        f"with one from `treadle token create --agent --users {user},OTHERS`."
    )


def _kept_to_its_node(master: Run) -> Forbidden:
    return refusal(master.job.user, f"start tasks anywhere but on its own node, {master.node.name}")


def _admins_of(queue: QueueSettings) -> Iterator[str]:
    yield from queue.admins or ()
    for template in filter(None, (queue.template, queue.parent_template)):
        yield from _admins_of(template)
