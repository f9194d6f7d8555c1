"""A scenario file -> Scenario."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from treadle.config.keys import SCENARIO_KEYS, SCHEDULER, SETTINGS
from treadle.config.kinds import Kind, Reading, row_key
from treadle.config.read import read_settings
from treadle.config.validate import find_problems
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.settings import Settings
from treadle.sim.entries import JOB, MOST_JOBS, MOST_NODES, NODE, RESERVATION, TIME, EventEntry, stated_count
from treadle.sim.scenario import EventPlan, JobPlan, NodePlan, Scenario


def scenario_from(
    document: dict[str, Any], settings: Settings | None = None, *, source: str = "The scenario", folder: Path = Path()
) -> Scenario:
    """`settings` stand in for the scenario's own. Raises Invalid with every error."""
    for section, most in (("node", MOST_NODES), ("job", MOST_JOBS), ("reservation", MOST_NODES)):
        if isinstance(rows := document.get(section), list) and sum(map(stated_count, rows)) > most:
            raise Invalid(f"{source} has more than {most:,} {section}s. Lower the counts.")
    reading = Reading(bare_seconds=True)
    settings = _settings(document, settings, reading)
    until = TIME.try_read(document["until"], "until", reading) if "until" in document else math.inf
    known = len(reading.lines)
    nodes, node_names = _plans(document, "node", NODE, reading)
    jobs, job_names = _plans(document, "job", JOB, reading)
    events = [(key, each) for key, _, made in _rows(document, "reservation", RESERVATION, reading) for each in made]
    events += [(key, event) for key, _, event in _rows(document, "event", EventEntry(folder), reading)]
    # An entry that could not be read would make each mention of its name look wrong too.
    if len(reading.lines) == known:
        _check_nodes(nodes, reading)
        uses = Counter(job.spec.name for job in jobs)
        names = {"node": Names("node", node_names, {}), "job": Names("job", job_names, uses)}
        jobs = _with_predecessors(jobs, names["job"], reading)
        events = [(key, each) for key, event in events for each in _for_each_target(key, event, names, reading)]
    reading.raise_any(source)
    return Scenario(
        settings=settings, nodes=tuple(nodes), jobs=tuple(jobs), events=tuple(event for _, event in events), until=until
    )


def _settings(document: dict[str, Any], given: Settings | None, reading: Reading) -> Settings:
    own = {}
    for key, value in document.items():
        if key in SETTINGS.kinds:
            own[key] = value
        elif key not in SCENARIO_KEYS:
            reading.add(key, "Unknown key." + (did_you_mean(key, SCENARIO_KEYS) or SETTINGS.fix_for(key)))
    if given is None:
        return read_settings(own, reading)
    if "scheduler" not in own:
        return given
    try:
        stated = SCHEDULER.read_fields(own["scheduler"], "scheduler", reading)
    except Invalid as error:
        reading.add("scheduler", error)
        return given
    settings = structs.replace(given, scheduler=structs.replace(given.scheduler, **stated))
    find_problems(settings, reading)
    return settings


def _rows(document: dict[str, Any], section: str, kind: Kind, reading: Reading) -> Iterator[tuple[str, Any, Any]]:
    """The key, stated name and reading of each entry that can be read."""
    rows = document.get(section, [])
    if not isinstance(rows, list):
        reading.add(section, f"Write each entry under [[{section}]], in double brackets.")
        return
    for number, row in enumerate(rows, 1):
        name = row.get("name") if isinstance(row, dict) else None
        key = row_key(section, name, number)
        if (read := kind.try_read(row, key, reading)) is not None:
            yield key, name, read


def _plans(
    document: dict[str, Any], section: str, kind: Kind, reading: Reading
) -> tuple[list[Any], dict[str, list[str]]]:
    """The plans, and the names that each name stands for: an entry with a count stands for all that it makes."""
    plans: list[Any] = []
    groups: dict[str, list[str]] = {}
    for _, name, made in _rows(document, section, kind, reading):
        plans += made
        if made and name and made[0].spec.name != name.strip():
            groups.setdefault(name.strip(), []).extend(plan.spec.name for plan in made)
    return plans, groups | {plan.spec.name: [plan.spec.name] for plan in plans}


class Names:
    def __init__(self, noun: str, meanings: dict[str, list[str]], counts: dict[str, int]) -> None:
        self.noun, self.meanings, self.counts = noun, meanings, counts

    def resolve(self, name: str, key: str, reading: Reading) -> list[str]:
        found = self.meanings.get(name, [])
        if not found:
            nearest = did_you_mean(name, reading.searchable(self.meanings))
            reading.add(key, f"The scenario has no {self.noun} named {name!r}.{nearest}")
        elif any(self.counts.get(each, 1) > 1 for each in found):
            reading.add(key, f"Several {self.noun}s are named {name!r}. Give each its own name.")
        return found


def _check_nodes(nodes: list[NodePlan], reading: Reading) -> None:
    for (name, _), count in Counter((node.spec.name, node.at) for node in nodes).items():
        if count > 1:
            reading.add(f"node[{name}]", f"{count} nodes have this name. Give each its own.")


def _with_predecessors(jobs: list[JobPlan], names: Names, reading: Reading) -> list[JobPlan]:
    turns = {job.spec.name: (job.at, index) for index, job in enumerate(jobs)}
    resolved = list(jobs)
    known: dict[tuple[str, ...], tuple[tuple[str, ...], str | None]] = {}  # The jobs meant, and the last of them.
    for index, job in enumerate(jobs):
        for field, stated in (("after", job.after), ("after_any", job.after_any)):
            if not stated:
                continue
            key = f"job[{job.spec.name}].{field}"
            if stated not in known:
                earlier = tuple(each for name in stated for each in names.resolve(name, key, reading))
                known[stated] = earlier, max(earlier, key=turns.__getitem__, default=None)
            earlier, last = known[stated]
            if last and turns[last] >= (job.at, index):
                reading.add(key, f"{last} is not submitted before this job. Move it up, or give it an earlier `at`.")
            resolved[index] = structs.replace(resolved[index], **{field: earlier})
    return resolved


def _for_each_target(key: str, event: EventPlan, names: dict[str, Names], reading: Reading) -> list[EventPlan]:
    for target, name in (("node", event.node), ("job", event.job)):
        if name is not None:
            found = names[target].resolve(name, f"{key}.{target}", reading)
            return [structs.replace(event, **{target: each}) for each in found]
    return [event]
