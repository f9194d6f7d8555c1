"""`treadle nodes` and `treadle node ...`."""

import time
from typing import Any

import click

from treadle.cli.gpus import print_gpus
from treadle.cli.options import DURATION, as_usage_error, given, size_options
from treadle.cli.output import counted, json_option, print_json, print_table, say
from treadle.cli.session import connected
from treadle.model.options import size_from_options, text_pairs
from treadle.model.resources import CPUS, GPUS, MEMORY, format_amount, format_resources
from treadle.model.units import format_duration
from treadle.model.views import NodeInfo


@click.command()
@click.option("--gpus", is_flag=True, help="Instead, each GPU: its model, memory, use and owner.")
@json_option
def nodes(gpus: bool, as_json: bool) -> None:
    """Show the machines, with what is used of each."""
    if gpus:
        print_gpus(connected().gpus(), as_json)
        return
    found = connected().nodes()
    if as_json:
        print_json(found)
        return
    if not found:
        say("No node has joined yet. Start one with `treadle agent --join TOKEN`.")
        return
    others = {name for each in found for name, amount in each.total.items() if amount} - {CPUS, MEMORY}
    resources = [CPUS, MEMORY, *sorted(others, key=lambda name: (name != GPUS, name))]
    print_table(
        ["NODE", "STATE", "TASKS", *(name.upper() for name in resources), "PARTITION", "RACK", "NOTES"],
        (
            [each.name, each.state, each.running_tasks, *_use(each, resources), each.partition, each.rack, _notes(each)]
            for each in found
        ),
    )


def _use(info: NodeInfo, resources: list[str]) -> list[str]:
    return [
        f"{format_amount(name, info.used.get(name, 0))}/{format_amount(name, info.total.get(name, 0))}"
        for name in resources
    ]


def _notes(info: NodeInfo) -> str:
    notes = [f"over-committed by {format_resources(info.over)}"] if any(info.over.values()) else []
    notes += ["expiry is paused: many nodes are silent at once"] if info.expiry_paused else []
    if (condition := info.condition).unfit:
        notes.append(f"takes no new tasks: it is {condition.unfit}")
    notes += [f"{counted(len(condition.withheld), 'GPU')} withheld: see --gpus"] if condition.withheld else []
    notes += [condition.containment] if condition.containment else []
    notes += [f"only jobs of {info.only_user}"] if info.only_user else []
    notes += ["Hadoop's NodeManager"] if info.node_manager else []
    if info.drain_deadline is not None and info.running_tasks:
        notes.append(f"tasks stop in {format_duration(max(round(info.drain_deadline - time.time()), 0))}")
    return "; ".join([*notes, *map("=".join, info.attributes.items())])


@click.group()
def node() -> None:
    """Drain, resume, resize, label or remove a node."""


def _report(info: NodeInfo, done: str, as_json: bool) -> None:
    say(f"Node {info.name} {done}.")
    if as_json:
        print_json(info)


@node.command()
@click.argument("name", metavar="NODE")
@click.option("--deadline", "seconds", type=DURATION, help="Then stop its tasks; they start again elsewhere.")
@json_option
def drain(name: str, seconds: float | None, as_json: bool) -> None:
    """Start no more tasks on it. Those that run go on."""
    info = connected().drain_node(name, seconds)
    until = "" if seconds is None else f", for at most {format_duration(seconds)} more"
    _report(info, f"takes no new tasks, and has {counted(info.running_tasks, 'task')} running{until}", as_json)


@node.command()
@click.argument("name", metavar="NODE")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Undo a drain."""
    info = connected().resume_node(name)
    _report(info, f"is {info.state}", as_json)


@node.command()
@click.argument("name", metavar="NODE")
@size_options("the node")
@json_option
def resize(name: str, as_json: bool, **values: Any) -> None:
    """Change what it offers. This holds also after its agent restarts."""
    with as_usage_error():
        if not size_from_options(given(values)):
            raise click.UsageError("Give the new size, as in: treadle node resize NODE --cpus 8")
    info = connected().resize_node(name, **given(values))
    over = f", and is over-committed by {format_resources(info.over)}" if any(info.over.values()) else ""
    _report(info, f"has {format_resources(info.total)}{over}", as_json)


@node.command()
@click.argument("name", metavar="NODE")
@click.argument("attributes", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--partition", metavar="NAME", help="Move it to this partition.")
@click.option("--rack", metavar="NAME", help="Move it to this rack.")
@json_option
def label(name: str, attributes: tuple[str, ...], partition: str | None, rack: str | None, as_json: bool) -> None:
    """Set its attributes, partition or rack. KEY= removes an attribute."""
    if not (attributes or partition or rack):
        raise click.UsageError("Say what to set: KEY=VALUE, --partition NAME or --rack NAME.")
    with as_usage_error():
        pairs = text_pairs("label", attributes)
    info = connected().label_node(name, pairs, partition=partition, rack=rack)
    labels = ", ".join(map("=".join, info.attributes.items())) or "no attributes"
    _report(info, f"is in partition {info.partition} and rack {info.rack}, with {labels}", as_json)


@node.command()
@click.argument("name", metavar="NODE")
def remove(name: str) -> None:
    """Forget it. If it still runs tasks, drain it first."""
    connected().remove_node(name)
    say(f"Node {name} is removed.")
