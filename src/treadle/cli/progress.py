"""Plays a simulation, with a progress bar once it has proved to be long."""

import sys
import time
from bisect import bisect_right
from typing import Final

from treadle.cli.output import format_elapsed
from treadle.sim.player import Player
from treadle.sim.scenario import Scenario

_SECONDS_BEFORE_BAR: Final = 1.0
_STEPS_BETWEEN_LOOKS: Final = 500


def play(player: Player, scenario: Scenario, label: str = "Simulating") -> None:
    if sys.stderr.isatty():
        show_at = time.monotonic() + _SECONDS_BEFORE_BAR
        while _advance(player, scenario):
            if time.monotonic() > show_at:
                _play_with_bar(player, scenario, label)
    player.run(scenario.until)


def _advance(player: Player, scenario: Scenario) -> bool:
    return all(player.step(scenario.until) for _ in range(_STEPS_BETWEEN_LOOKS))


def _play_with_bar(player: Player, scenario: Scenario, label: str) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    arrivals = sorted(job.at for job in scenario.jobs)
    columns = (
        *(TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()),
        *(TextColumn("jobs ended by {task.fields[clock]}"), TimeRemainingColumn()),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=len(arrivals), clock=format_elapsed(player.now))
        while _advance(player, scenario):
            ended = bisect_right(arrivals, player.now) - len(player.core.jobs)
            bar.update(task, completed=ended, clock=format_elapsed(player.now))
