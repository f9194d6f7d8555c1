"""The parts of a running manager, which every front door shares."""

import os
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from treadle.core.cluster import Cluster
from treadle.core.entities import Run
from treadle.manager.bulk import Bulk
from treadle.manager.collector import Collector
from treadle.manager.commit import CommitLoop
from treadle.manager.confinement import Confinement
from treadle.manager.console.sessions import Sessions
from treadle.manager.feeders import Feeders
from treadle.manager.forecaster import Forecaster
from treadle.manager.grant_calls import on_grant_call
from treadle.manager.identity import Identities, Identity
from treadle.manager.launches import Launches
from treadle.manager.lending import Lending
from treadle.manager.limits import Limits
from treadle.manager.link import Links
from treadle.manager.main import ManagerOptions
from treadle.manager.term import Term
from treadle.manager.topology import Topology
from treadle.manager.yarn.door import Door
from treadle.manager.yarn.keyring import Keyring
from treadle.model.api import RUN_TOKEN_VARIABLE, RUN_URL_VARIABLE
from treadle.model.jobs import Launch
from treadle.model.link import NodeKeys
from treadle.model.nodes import NodeState
from treadle.model.peers import Peer
from treadle.model.tokens import Token
from treadle.store.store import RESTORED_RUNS, Store


class AgentConnection(NamedTuple):
    who: Identity
    peer: Peer | None
    hang_up: Callable[[], object]


class Manager:
    def __init__(self, options: ManagerOptions, store: Store, term: Term, url: str, fingerprint: str) -> None:
        self.options = options
        self.store = store
        self.term = term
        self.url = url
        self.started = time.time()
        self._fingerprint = fingerprint
        self._uid = "" if fingerprint else str(os.geteuid())
        with store.transaction():
            self.cluster_id = _made_once(store, "cluster_id", size=8).hex()
            token_key = _made_once(store, "token_key", size=32)
        self.launches = Launches(store)
        self.door: Door = Door(self)
        self.links = Links(
            self.cluster_id,
            wake=lambda: self.commits.wake(),
            launch_of=self._launch_of,
            variables_of=self._variables_of,
        )
        self.links.restored_runs = int(store.fact(RESTORED_RUNS) or 0)
        self.commits: CommitLoop = CommitLoop(store, self.links, term)
        self.commits.on_rebuild = self._rebuilt
        self.identities = Identities(self.commits, token_key)
        self.confinement = Confinement(self.commits, self.identities.operators)
        self.links.on_grant_call = partial(on_grant_call, self.commits, self.confinement)
        self.limits = Limits(lambda: self.core.settings.limits)
        self.keyring = Keyring(self.commits)
        self.links.keys_of = lambda node: NodeKeys(self.keyring.for_node(node))
        self.keyring.on_roll = self.links.renew_keys
        self.bulk = Bulk(self.commits)
        self.collector = Collector(self.commits, self.links, self.bulk)
        self.lending = Lending(self.commits)
        self.forecaster = Forecaster(store.location)
        self.feeders = Feeders(self)
        self.sessions = Sessions()
        self.topology = Topology()
        self.agents: dict[AgentConnection, None] = {}  # In the order in which they came.
        self.urls_by_node: dict[str, str] = {}  # Where each node's agent found us, and so where its tasks will.
        self.stop_local_agents = False
        self.lending.level_all()
        self.door.resume()

    @property
    def core(self) -> Cluster:
        """Never keep it across an `await`: it is replaced after a failed commit."""
        return self.commits.core

    def is_up(self, node: str) -> bool:
        return node in self.core.nodes and self.core.nodes[node].state is NodeState.UP

    def token_text(self, secret: str) -> str:
        return Token(self.term.urls(self.url), self._fingerprint, secret, self._uid).text()

    def shut_down(self) -> None:
        self.stop_local_agents = self.options.local
        self.commits.stop()

    def _launch_of(self, run: Run) -> Launch:
        launch = self.door.launch_of(run)
        self.feeders.expect(run.job.id, launch)
        return launch

    def _variables_of(self, run: Run) -> dict[str, str]:
        urls = self.term.urls(self.urls_by_node.get(run.node.name, self.url))
        token = Token(urls, self._fingerprint, self.identities.run_secret(run), self._uid).text()
        own = {RUN_URL_VARIABLE: urls, RUN_TOKEN_VARIABLE: token, "TREADLE_HOST": run.node.spec.host}
        return own | self.launches.variables(run)

    def _rebuilt(self) -> None:
        self.launches.forget()
        self.collector.pause()
        self.door.on_rebuild()
        self.lending.level_all()


def _made_once(store: Store, name: str, size: int) -> bytes:
    if (value := store.fact(name)) is None:
        store.put_fact(name, value := secrets.token_bytes(size))
    return value
