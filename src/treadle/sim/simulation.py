"""A simulation that is told step by step, with a scenario's keys as keywords. docs/simulator.md has an example."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from treadle.config.files import parse_toml
from treadle.config.keys import full_path
from treadle.config.kinds import Kind, Reading
from treadle.config.read import read_settings
from treadle.core import views
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.model.errors import NotFound
from treadle.model.events import Snapshot, Submit
from treadle.model.jobs import Note, Outcome, PastUse, RunState
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.reservations import ReservationInfo, reservation_info
from treadle.model.views import Estimate, JobInfo, NodeInfo, QueueInfo
from treadle.sim import forecast
from treadle.sim.entries import JOB, NODE, RESERVATION, EventEntry
from treadle.sim.history import JobStory
from treadle.sim.loop import OPERATOR
from treadle.sim.player import Player
from treadle.sim.read import scenario_from
from treadle.sim.scenario import EventPlan


class Simulation(Player):
    """Each step takes effect at once, pass included, unless it has a later `at` or stands in a `together` block."""

    def __init__(self, scenario: str = "", *, check: bool = False, **node: Any) -> None:
        """`scenario` is the text of a treadle.toml or a scenario. The keywords add a [[node]], named n by default."""
        document = parse_toml(scenario.encode(), "The scenario")
        if node:
            document["node"] = [*document.get("node", []), {"name": "n"} | node]
        super().__init__(scenario_from(document), check=check)
        self.notes: list[Note] = []
        self._gathering = False
        self._last_runs: dict[int, dict[int, Run]] = defaultdict(dict)  # By job, then task.
        self._next_run = 1
        self._past_use: dict[tuple[str, str, str], PastUse] = {}
        self._settle()

    def join(self, name: str, **keys: Any) -> None:
        """Adds a [[node]]. Only the resources that the first nodes list are counted; with none at first, all are."""
        for plan in self._read(NODE, "node", {"name": name} | keys):
            self.add_node(plan)
        self._settle()

    def submit(self, queue: str | None = None, **keys: Any) -> JobStory:
        [job] = self.submit_many(queue, **keys)
        return job

    def submit_many(self, queue: str | None = None, **keys: Any) -> list[JobStory]:
        """For a [[job]] with a `count`."""
        keys = {name: _names(value) if name.startswith("after") else value for name, value in keys.items()}
        name = f"job{len(self.jobs) + 1}{'-' if 'count' in keys else ''}"
        jobs = [self.add_job(plan) for plan in self._read(JOB, "job", {"name": name, "queue": queue} | keys)]
        self._settle()
        return jobs

    def reserve(self, name: str, **keys: Any) -> ReservationInfo:
        """A [[reservation]], booked now. A refusal is raised."""
        for plan in self._read(RESERVATION, "reservation", {"name": name} | keys):
            self.perform(plan)
        self._settle()
        return self.reservation(name)

    def reservation(self, name: str) -> ReservationInfo:
        for record in reversed(self.reservations.values()):
            if record.spec.name == name:
                return reservation_info(record, self.now)
        raise NotFound(f"There is no reservation {name}.")

    def do(self, action: str, job: JobStory | None = None, **keys: Any) -> None:
        """An [[event]]. Without `at`, a refusal is raised."""
        plan = self._read(EventEntry(Path()), "event", {"do": action, "job": job and job.name} | keys)
        if "at" in keys or self._gathering:
            self.add_event(plan)
        else:
            self.perform(plan)
        self._settle()

    def configure(self, text: str) -> None:
        """As `treadle config apply` would, with this as the file."""
        reading = Reading(bare_seconds=True)
        settings = read_settings(parse_toml(text.encode(), "The configuration"), reading)
        reading.raise_any("The configuration")
        self.perform(EventPlan(at=self.now, do="config", by=OPERATOR, settings=settings))
        self._settle()

    def advance(self, seconds: float = 0) -> None:
        self.run(self.now + seconds)

    @contextmanager
    def together(self) -> Iterator[None]:
        """All in the block happens in one instant, before any pass."""
        self._gathering = True
        try:
            yield
        finally:
            self._gathering = False
        self._settle()

    def queue(self, name: str, partition: str = DEFAULT_PARTITION) -> QueueInfo:
        for info in views.queue_infos(self.core):
            if (info.name, info.partition) == (full_path(name), partition):
                return info
        raise NotFound(f"There is no queue {full_path(name)} in partition {partition}.")

    def queue_names(self) -> set[str]:
        return {info.name for info in views.queue_infos(self.core)}

    def node(self, name: str = "n") -> NodeInfo:
        for info in views.node_infos(self.core):
            if info.name == name:
                return info
        raise NotFound(f"There is no node {name}.")

    def estimate(self, job: JobStory) -> Estimate:
        return forecast.estimate(self.snapshot(), self.now, job.id)

    def dry_run(self, queue: str | None = None, **keys: Any) -> tuple[JobInfo, Estimate]:
        [plan] = self._read(JOB, "job", {"name": "dry-run", "queue": queue} | keys)
        return forecast.dry_run(self.snapshot(), Submit(self.now, plan.by, len(self.jobs) + 1, plan.spec))

    def snapshot(self) -> Snapshot:
        """The facts that a store would hold now."""
        jobs = sorted(self.core.jobs)
        runs = [run.record() for job in jobs for run in self._last_runs[job].values()]
        unfinished = [run for run in runs if run.state is not RunState.ENDED or run.outcome is not Outcome.SUCCEEDED]
        return Snapshot(
            settings=self.core.settings,
            nodes=[node.record() for node in self.core.nodes.values()],
            jobs=[self.core.jobs[job].record() for job in jobs],
            runs=sorted(unfinished, key=lambda run: run.id),
            past_use=list(self._past_use.values()),
            reservations=[booking.record for booking in self.core.diary.bookings.values()],
            next_run=self._next_run,
        )

    def react(self, effects: Effects) -> None:
        super().react(effects)
        self.notes += effects.notes
        for run in (*effects.granted, *effects.launched):
            self._last_runs[run.job.id][run.task] = run
            self._next_run = max(self._next_run, run.id + 1)
        for use in effects.past_use:
            self._past_use[use.queue, use.user, use.partition] = use

    def _read(self, kind: Kind, section: str, keys: dict[str, Any]) -> Any:
        reading = Reading(bare_seconds=True)
        stated = {"at": self.now} | {name: value for name, value in keys.items() if value is not None}
        read = kind.try_read(stated, section, reading)
        reading.raise_any("The step")
        return read

    def _settle(self) -> None:
        if not self._gathering:
            self.run(self.now)


def _names(jobs: JobStory | list[JobStory]) -> list[str]:
    return [job.name for job in (jobs if isinstance(jobs, list) else [jobs])]
