"""The output of a container on one of Hadoop's NodeManagers stays with Hadoop."""

import re

from treadle.core.cluster import Cluster
from treadle.model.jobs import RunRecord


def ran_on_node_manager(core: Cluster, run: RunRecord) -> bool:
    """One that has shut down is forgotten, but its name is a host and a port."""
    node = core.nodes.get(run.node)
    return node.spec.node_manager if node else re.fullmatch(r".+:\d+", run.node) is not None


def where_its_output_is(stamp: int, run: RunRecord) -> str:
    from treadle.hadoop import ids

    application = ids.application_text(stamp, run.job)
    container = ids.container_text(stamp, run.job, run.attempt, run.id)
    return (
        f"The output of run {run.id} is with the NodeManager {run.node}. "
        f"Read it with: yarn logs -applicationId {application} -containerId {container}"
    )
