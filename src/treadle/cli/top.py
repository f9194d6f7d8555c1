"""`treadle top`."""

import os
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from treadle.cli.describe import cause, done, elapsed
from treadle.cli.options import DURATION
from treadle.cli.output import counted, json_option, print_json
from treadle.cli.session import connected
from treadle.client.cluster import Cluster
from treadle.model.activity import Overview
from treadle.model.jobs import JobState
from treadle.model.nodes import DEFAULT_PARTITION
from treadle.model.resources import format_amount, format_resources
from treadle.model.text import as_configured, printable
from treadle.model.views import JobInfo, QueueInfo
from treadle.web.words import waiting_for

_BAR: Final = 20
_LEAST_INTERVAL: Final = 0.2
_COLORS: Final = {JobState.RUNNING: "blue", JobState.WAITING: "yellow", JobState.SUSPENDED: "magenta"}


@click.command()
@click.option("--interval", "-d", type=DURATION, default="2s", help="Between two looks. Default: 2s.")
@click.option("--once", is_flag=True, help="Print one look, as it does where there is no terminal.")
@click.option("--mine", is_flag=True, help="List only your jobs.")
@click.option("--user", "-u", metavar="NAME", help="List only this user's jobs.")
@click.option("--queue", "-q", metavar="NAME", help="List only this queue's jobs.")
@json_option
def top(interval: float, once: bool, as_json: bool, **filters: Any) -> None:
    """Watch use, queues, jobs and sick nodes, live. Press q to leave."""
    cluster, console = connected(), Console(highlight=False)
    if as_json:
        print_json(cluster.overview())
    elif once or not (sys.stdout.isatty() and sys.stdin.isatty()):
        console.width = console.width if console.is_terminal else 160
        console.print(_screen(cluster, filters, height=60))
    else:
        _watch(cluster, filters, console, max(interval, _LEAST_INTERVAL))


def _watch(cluster: Cluster, filters: dict[str, Any], console: Console, seconds: float) -> None:
    screen = _screen(cluster, filters, console.height)  # A refusal must not vanish with the screen.
    cluster.transport.ongoing = True  # Or the next look would undo a `treadle down`.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    live = Live(console=console, screen=True, auto_refresh=False)
    cluster.transport.on_outage = lambda message: live.update(Group(Text(message, "bold red"), screen), refresh=True)
    with suppress(KeyboardInterrupt), _single_keys() as keys, live:
        threading.Thread(target=_interrupt_at_q, args=[keys], daemon=True).start()
        while True:
            live.update(screen, refresh=True)
            time.sleep(seconds)
            screen = _screen(cluster, filters, console.height)


def _interrupt_at_q(keys: int) -> None:
    """By a signal, so that it works also while the main thread waits for a manager that is away."""
    with suppress(OSError):  # The terminal has gone.
        while os.read(keys, 1) not in (b"q", b"Q", b"\x04", b""):
            pass
    os.kill(os.getpid(), signal.SIGINT)


@contextmanager
def _single_keys() -> Iterator[int]:
    keys = sys.stdin.fileno()
    before = termios.tcgetattr(keys)
    try:
        tty.setcbreak(keys)
        yield keys
    finally:
        termios.tcsetattr(keys, termios.TCSAFLUSH, before)


def _screen(cluster: Cluster, filters: dict[str, Any], height: int) -> RenderableType:
    seen = cluster.overview()
    head = [*_summary(seen), Text()]
    queues = sorted(seen.queues, key=lambda queue: -queue.running_tasks)[: max((height - len(head)) // 3, 1)]
    room = max(height - len(head) - len(queues) - 3, 2)
    running = cluster.jobs(state=[JobState.RUNNING, JobState.SUSPENDED], limit=room, **filters)
    waiting = cluster.jobs(state=JobState.WAITING, limit=room, **filters)
    running = running[::-1][: max(room - len(waiting), room // 2)]
    jobs = [job.info for job in running + waiting[::-1][: room - len(running)]]
    if not jobs and any(filters.values()):
        return Group(*head, _queues(queues, seen), Text(), Text("No live job matches.", "dim"))
    if not jobs:
        return Group(*head, Text("No job is live. Start one with `treadle run` or `treadle submit`.", "dim"))
    return Group(*head, _queues(queues, seen), Text(), _jobs(jobs, seen.at))


def _line(text: str, style: str = "") -> Text:
    """As `Text`, it is never read as markup."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def _summary(seen: Overview) -> Iterator[Text]:
    nodes = ", ".join(f"{count} {state}" for state, count in seen.nodes.items()) or "none"
    jobs = f"{seen.running_jobs} running ({counted(seen.running_tasks, 'task')}), {seen.waiting_jobs} waiting"
    yield _line(f"{time.strftime('%H:%M:%S', time.localtime(seen.at))}  Jobs: {jobs}  Nodes: {nodes}", "bold")
    for name, total in seen.total.items():
        used = seen.used.get(name, 0)
        amounts = f" {used / total:4.0%}  {format_amount(name, used)} of {format_amount(name, total)}"
        yield Text.assemble(f"{name:8}  ", _bar(used / total), amounts, no_wrap=True)
    if seen.waits:
        about = "about " if seen.waits_sampled else ""
        yield _line(
            "Waiting:  " + ", ".join(f"{about}{count} {waiting_for(kind)}" for kind, count in seen.waits.items())
        )
    for text in [*seen.problems, *(f"Node {node.name} is {node.state}. {node.text}" for node in seen.sick[:3])]:
        yield _line(text, "red")


def _bar(used: float, guaranteed: float = 0) -> Text:
    """What is used beyond a guarantee is borrowed."""
    full = min(round(used * _BAR), _BAR)
    own = min(full, round(guaranteed * _BAR)) if guaranteed else full
    return Text.assemble(("█" * own, "blue"), ("▒" * (full - own), "yellow"), ("·" * (_BAR - full), "dim"))


def _table(*headers: str) -> Table:
    """The last column gives way on a narrow screen."""
    table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
    for header in headers[:-1]:
        table.add_column(header, no_wrap=True, max_width=24)
    table.add_column(headers[-1], no_wrap=True, ratio=1)
    return table


def _queues(queues: list[QueueInfo], seen: Overview) -> Table:
    table = _table("QUEUE", "SHARE (▒ borrowed)", "RUNNING", "WAITING", "USED")
    for queue in queues:
        name = max(seen.total, key=lambda name: queue.used.get(name, 0) / seen.total[name], default="")
        total = seen.total.get(name, 1)
        table.add_row(
            _line(
                as_configured(queue.name) + ("" if queue.partition == DEFAULT_PARTITION else f" [{queue.partition}]")
            ),
            _bar(queue.used.get(name, 0) / total, queue.guarantee.get(name, 0) / total),
            str(queue.running_jobs),
            str(queue.waiting_jobs),
            _line(format_resources(queue.used) if any(queue.used.values()) else "-"),
        )
    return table


def _jobs(jobs: list[JobInfo], now: float) -> Table:
    table = _table("ID", "NAME", "USER", "STATE", "DONE", "TIME", "WHY")
    for job in jobs:
        table.add_row(
            str(job.id),
            _line(job.name),
            _line(job.user),
            _line(job.state, _COLORS.get(job.state, "")),
            done(job) or "-",
            elapsed(job, now),
            _line(cause(job)),
        )
    return table
