"""`treadle config`."""

import sys
from typing import TYPE_CHECKING

import click

from treadle.cli.output import counted, json_option, print_json, print_lines, print_table, say, say_notes
from treadle.cli.session import connected
from treadle.model.errors import Refused, TreadleError
from treadle.model.nodes import DEFAULT_PARTITION, NodeSpec
from treadle.model.units import format_number

if TYPE_CHECKING:
    from treadle.config.preview import Preview
    from treadle.model.settings import Settings

_path = click.argument("path", type=click.Path())


@click.group()
def config() -> None:
    """Check, show, plan or switch the cluster's settings."""


@config.command()
@_path
@click.option("--nodes", multiple=True, metavar="COUNTxSPEC", help="Assume machines, such as 10xcpus=64,memory=256G.")
@json_option
def check(path: str, nodes: tuple[str, ...], as_json: bool) -> None:
    """Validate a file, and print its queues with their effective guarantees and limits."""
    from treadle.config.load import load
    from treadle.config.preview import preview

    settings, notes = load(path)
    if nodes:
        from treadle.sim.machines import parse_machines

        machines, source = parse_machines(nodes), "that --nodes gives"
    else:
        machines, source = _running_machines(), "of the running cluster"
    queues = preview(settings, machines)
    if as_json:
        print_json({"nodes": len(machines), "notes": notes, "queues": queues})
        return
    say_notes(notes)
    _print_tree(queues)
    basis = f"Amounts are for the {counted(len(machines), 'node')} {source}."
    say(f"{path} is valid. {basis if machines else 'Percentages are of the whole cluster; --nodes gives amounts.'}")


@config.command()
@_path
@json_option
def convert(path: str, as_json: bool) -> None:
    """Print a file's settings as treadle.toml."""
    from treadle.config.load import load

    settings, notes = load(path)
    _print_settings(settings, as_json)
    say_notes(notes)


@config.command()
@_path
@json_option
def plan(path: str, as_json: bool) -> None:
    """Say what `apply` would change, and whom it would preempt, start or delay. This changes nothing."""
    from treadle.cli.config_plan import assumptions, print_plan
    from treadle.config.load import load, notes_on_sharing

    loaded = load(path)
    found = connected().plan_config(loaded.settings)
    if as_json:
        print_json(found)
    else:
        print_plan(found)
    sys.stdout.flush()
    say_notes(notes_on_sharing([loaded]))
    if found.refused:
        raise Refused(f"Applying {path} would be refused. {found.refused}")
    if found.changes and not as_json:
        say(f"\n{assumptions(found)}\nNothing was changed. `treadle config apply {path}` does it.")


@config.command()
@_path
@json_option
def apply(path: str, as_json: bool) -> None:
    """Switch the cluster to a file's settings: all or nothing, and running work goes on."""
    from treadle.config.changes import changes
    from treadle.config.load import load, notes_on_sharing

    loaded = load(path)
    cluster = connected()
    before = cluster.config()
    changed = changes(before, cluster.apply_config(loaded.settings))
    if as_json:
        print_json({"changes": changed, "notes": loaded.notes})
        return
    print_lines(map(str, changed))
    say_notes(notes_on_sharing([loaded]))
    draining = " A removed queue finishes its jobs first." if any(each.change == "removed" for each in changed) else ""
    say(f"Applied {path}: {counted(len(changed), 'change')}.{draining}")


@config.command()
@json_option
def show(as_json: bool) -> None:
    """Print the cluster's settings as treadle.toml."""
    _print_settings(connected().config(), as_json)


def _running_machines() -> list[NodeSpec]:
    """None, unless a cluster answers: a file can be checked anywhere."""
    from treadle.client.cluster import connect

    try:
        with connect(start=False) as cluster:
            nodes = cluster.nodes()
    except TreadleError:
        return []
    return [
        NodeSpec(name=node.name, total=node.total, partition=node.partition) for node in nodes if node.state == "up"
    ]


def _print_settings(settings: "Settings", as_json: bool) -> None:
    from treadle.config.write import to_document, to_toml

    if as_json:
        print_json(to_document(settings))
    else:
        sys.stdout.buffer.write(to_toml(settings).encode())


def _print_tree(queues: "list[Preview]") -> None:
    partitioned = any(queue.partition != DEFAULT_PARTITION for queue in queues)
    print_table(
        ["QUEUE", *(["PARTITION"] if partitioned else []), "GUARANTEE", "LIMIT", "WEIGHT", "ORDER", "STATE"],
        (
            [
                "  " * queue.name.count(".") + queue.name,
                *([queue.partition] if partitioned else []),
                *(
                    queue.guarantee_text,
                    queue.limit_text,
                    None if queue.weight is None else format_number(queue.weight),
                ),
                *(queue.order if queue.leaf else None, queue.state),
            ]
            for queue in queues
        ),
    )
