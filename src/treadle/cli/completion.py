"""`treadle completion`, and the answers that its scripts ask for. They never start a cluster."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Final

import click
from click.shell_completion import CompletionItem, get_completion_class, shell_complete

from treadle.client.cluster import Cluster, connect
from treadle.client.partitions import queue_names
from treadle.model.errors import TreadleError

VARIABLE: Final = "_TREADLE_COMPLETE"


def _jobs(cluster: Cluster) -> Iterable[tuple[str, str]]:
    jobs = cluster.jobs(mine=True, limit=50)
    return [("last", "your newest job"), *((str(job.id), job.info.state) for job in jobs)]


def _queues(cluster: Cluster) -> Iterable[tuple[str, str]]:
    return [(name, "") for name in queue_names(cluster)]


def _nodes(cluster: Cluster) -> Iterable[tuple[str, str]]:
    return [(node.name, node.state) for node in cluster.nodes()]


def _reservations(cluster: Cluster) -> Iterable[tuple[str, str]]:
    return [(each.name or str(each.id), each.state) for each in cluster.reservations()]


_SOURCES: Final = {
    **dict.fromkeys(["job", "jobs", "after", "after_any"], _jobs),
    **dict.fromkeys(["node", "prefer", "only", "avoid"], _nodes),
    "queue": _queues,
    "reservation": _reservations,
}


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options, jobs and queues.

    In ~/.bashrc: eval "$(treadle completion bash)"
    """
    print(completion_script(shell))


def completion_script(shell: str) -> str:
    kind = get_completion_class(shell)
    assert kind is not None
    return kind(completion, {}, "treadle", VARIABLE).source()


def answer(group: click.Group) -> int:
    if os.environ[VARIABLE] == "bash_complete":
        _drop_equals_signs()
    context = click.Context(group, resilient_parsing=True)
    for word in os.environ.get("COMP_WORDS", "").split()[1:2]:
        if command := group.get_command(context, word):
            _teach(command)
    return shell_complete(group, {}, "treadle", VARIABLE, os.environ[VARIABLE])


def _drop_equals_signs() -> None:
    """Bash makes three words of --queue=de, and click would take the second for the value."""
    words, at = os.environ["COMP_WORDS"].split("\n"), int(os.environ["COMP_CWORD"])
    signs = {place for place in range(1, at) if words[place] == "=" and words[place - 1].startswith("--")}
    os.environ["COMP_WORDS"] = "\n".join(word for place, word in enumerate(words) if place not in signs)
    os.environ["COMP_CWORD"] = str(at - len(signs))


def _teach(command: click.Command) -> None:
    for parameter in command.params:
        if source := _SOURCES.get(parameter.name or ""):
            parameter.shell_complete = partial(_complete, source)  # type: ignore[method-assign]
    for inner in getattr(command, "commands", {}).values():
        _teach(inner)


def _complete(
    source: Callable[[Cluster], Iterable[tuple[str, str]]], _: click.Context, begun: str
) -> list[CompletionItem]:
    with suppress(TreadleError, OSError), connect(start=False) as cluster:
        # The shell puts a word on the line unquoted, and other people choose these names.
        words = [pair for pair in source(cluster) if pair[0].translate(dict.fromkeys(b"._-")).isalnum()]
        return [CompletionItem(word, help=about) for word, about in words if word.startswith(begun)]
    return []
