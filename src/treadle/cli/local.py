"""`treadle up`, `down` and `status`."""

import time
from typing import Any

import click
from msgspec import structs

from treadle.cli.options import as_usage_error, given, size_options
from treadle.cli.output import counted, format_elapsed, json_option, print_fields, print_json, say, say_notes
from treadle.client.cluster import connect
from treadle.client.endpoint import Endpoint, find_endpoint
from treadle.client.local import IDLE_STOP, LocalCluster
from treadle.client.transport import Unreachable
from treadle.model.api import Status
from treadle.model.errors import listed
from treadle.model.options import size_from_options
from treadle.model.resources import format_resources
from treadle.model.units import format_duration


@click.command()
@click.option("--config", metavar="PATH", help="Queues and settings. Default: those last used, or one queue.")
@size_options("this machine")
@click.option("--listen", metavar="ADDRESS", help="HOST:PORT for other machines. Default: loopback, a free port.")
@json_option
def up(config: str | None, listen: str | None, as_json: bool, **size: Any) -> None:
    """Start the local cluster in the background."""
    with as_usage_error():
        size_from_options(given(size))
    if config:
        from treadle.config.load import load

        say_notes(load(config).notes)
    local = LocalCluster()
    started = local.up(config, listen, **given(size))
    state = {0: "is already up", 1: f"has its {''.join(started.parts)} back", 2: "is up"}[len(started.parts)]
    say(f"The local cluster {state}, with {format_resources(started.status.total)}, in {local.home.path}.")
    if started.on_demand:
        say(f"It was started on demand, so it stops after {format_duration(IDLE_STOP)} without work.")
    _mention_other_cluster(local)
    if as_json:
        print_json(_as_json(started.status, []))


@click.command()
def down() -> None:
    """Stop the local cluster, and kill its jobs. Their history is kept."""
    local = LocalCluster()
    stopped = local.down()
    say(f"The cluster in {local.home.path} {'is stopped' if stopped.was_up else 'was not running'}.")
    if stopped.killed:
        say(f"Killed {counted(len(stopped.killed), 'job')}: {listed(map(str, stopped.killed))}.")
    if stopped.left:
        left = counted(len(stopped.left), "job")
        say(f"{left} will go on under a standby, or when it is back: {listed(map(str, stopped.left))}.")
    _mention_other_cluster(local)


def _mention_other_cluster(local: LocalCluster) -> None:
    endpoint = find_endpoint()
    if endpoint.url != local.home.socket_url:
        say(f"Other commands use {endpoint.url}, because of {endpoint.source}.")


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say which cluster this is and whether it is well. Starts nothing."""
    with connect(start=False) as cluster:
        try:
            found = cluster.status()
        except Unreachable as problem:
            if as_json:
                print_json(
                    {"up": False, "url": None, "manager_pid": None, "agent_pid": None, "problems": [str(problem)]}
                )
            if cluster.endpoint.home:
                raise Unreachable(
                    f"No cluster runs in {cluster.endpoint.home.path}. Start one with `treadle up`."
                ) from None
            raise
    problems = _problems(found)
    if as_json:
        print_json(_as_json(found, problems))
    else:
        print_fields([*_fields(found, cluster.endpoint), *(("Problem", problem) for problem in problems)])


def _as_json(found: Status, problems: list[str]) -> dict[str, object]:
    return {"up": True, **structs.asdict(found), "problems": problems}


def _problems(found: Status) -> list[str]:
    problems = [f"Job {aside.job}: {aside.reason}" for aside in found.set_aside]
    problems += filter(None, (found.store_problem, found.expiry_paused))
    if found.silent_standbys and not found.standbys:
        problems.append(f"No standby runs, so none would take over. Start that of {listed(found.silent_standbys)}.")
    if found.local and found.agent_pid is None:
        problems.append("The local agent is not connected. `treadle up` starts it again.")
    elif not found.nodes:
        problems.append("No node has joined, so no job can start. Run `treadle agent --join TOKEN`.")
    elif found.nodes_up < found.nodes:
        problems.append(f"Not up: {counted(found.nodes - found.nodes_up, 'node')}. See `treadle nodes`.")
    return problems


def _fields(found: Status, endpoint: Endpoint) -> list[tuple[str, object]]:
    return [
        ("Cluster", f"{found.url} ({'local' if found.local else 'shared'}, from {endpoint.source})"),
        (
            "Manager",
            f"pid {found.manager_pid}, version {found.version}, up {format_elapsed(time.time() - found.started)}",
        ),
        ("Standbys", ", ".join(found.standbys) or None),
        ("Store", None if found.local else found.store),
        ("Agent", f"pid {found.agent_pid}" if found.local and found.agent_pid else None),
        ("You", found.user + (" (administrator)" if found.admin else "")),
        ("Nodes", f"{found.nodes_up} of {found.nodes} up"),
        ("Total", format_resources(found.total)),
        ("Used", format_resources(found.used)),
        ("Jobs", f"{found.running_jobs} running, {found.waiting_jobs} waiting, {found.suspended_jobs} suspended"),
    ]
