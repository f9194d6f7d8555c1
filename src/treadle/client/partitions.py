"""What Slurm calls a partition is mostly a queue here. Only the cluster can tell which of the two a name is."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from treadle.model.errors import Invalid, listed
from treadle.model.text import as_configured

if TYPE_CHECKING:
    from treadle.client.cluster import Cluster


def queue_names(cluster: "Cluster") -> list[str]:
    """As people type them."""
    paths = (as_configured(queue.name) for queue in cluster.queues() if queue.leaf)
    return list(dict.fromkeys(path.removeprefix("root.") for path in paths))


def names_a_queue(cluster: "Cluster", partition: str) -> bool:
    if not any(f".{queue.name}".endswith(f".{partition}") for queue in cluster.queues()):
        return False
    return partition != "default" and all(node.partition != partition for node in cluster.nodes())


def check_partition(cluster: "Cluster", options: Mapping[str, Any]) -> None:
    if (name := options.get("partition")) and "queue" not in options and names_a_queue(cluster, name):
        raise Invalid(f"{name} is a queue, and a partition is a set of nodes. Write --queue {name}.")
    # A script from another cluster would wait for ever, where sbatch refuses it.
    if name and options.get("slurm") and all(node.partition != name for node in cluster.nodes()):
        queues = listed(queue_names(cluster))
        raise Invalid(f"The script's partition {name!r} is not here. Take that line out, or name a queue: {queues}.")
