"""Managers that share a PostgreSQL store, each with a home of its own, and their agents."""

import json
import signal
from contextlib import ExitStack, suppress

import treadle
from tests.harness import Site, eventually


class Managers(ExitStack):
    """`listen` has an address for each. `cluster` and the agents reach them through tokens, as other machines do."""

    def __init__(self, folder, url, listen=("127.0.0.1", "127.0.0.1"), options=()):
        super().__init__()
        self.url = url
        self.sites = []
        self._options = {}
        for number, address in enumerate(listen, 1):
            (folder / f"manager{number}").mkdir()
            self.sites.append(self.enter_context(Site(folder / f"manager{number}")))
            self._options[self.sites[-1]] = ["--store", url, "--listen", address, *options]

    def start(self, site):
        """Returns once it leads or stands by."""
        before = len(self.log(site))
        with open(site.folder / "manager.log", "a") as log:
            site.manager = site.spawn("manager", *self._options[site], stdout=log, stderr=log)

        def ready():
            assert site.manager.poll() is None, self.log(site)
            return any(words in self.log(site)[before:] for words in ("Serving on", "Standing by"))

        eventually(ready, "the manager")

    def start_all(self, *agents, cpus=2):
        first = self.sites[0]
        self.start(first)
        first.start_agents(*agents, cpus=cpus)  # Their token names the first manager alone.
        for site in self.sites[1:]:
            self.start(site)
        eventually(lambda: len(first.cluster.status().standbys) == len(self.sites) - 1, "the standbys")
        for agent in agents:
            notes = first.folder / f"work-{agent}" / "managers.json"
            eventually(lambda notes=notes: "," in str(*json.loads(notes.read_text())["urls"].values()))
        self.token = first.cluster.create_token().token
        self.cluster = self.enter_context(treadle.connect(token=self.token))
        return self

    def log(self, site):
        with suppress(FileNotFoundError):
            return (site.folder / "manager.log").read_text()
        return ""

    def leader(self):
        pid = self.cluster.status().manager_pid
        return next(site for site in self.sites if site.manager.pid == pid)

    def signal_leader(self, number=signal.SIGKILL):
        (leader := self.leader()).manager.send_signal(number)
        return leader
