"""A manager on a Hadoop configuration folder, which tests edit as an operator would."""

from contextlib import closing, contextmanager, suppress

import treadle
from tests.hadoop.rig import ME, NodeManager, Yarn, ask, xml
from tests.harness import PATIENCE, Site, kill_live_jobs


def write_folder(site, queues=("default",), include="127.0.0.1", exclude="", **more):
    conf = site.folder / "conf"
    conf.mkdir(exist_ok=True)
    (conf / "include").write_text(include)
    (conf / "exclude").write_text(exclude)
    keys = {
        "yarn.resourcemanager.nodes.include-path": conf / "include",
        "yarn.resourcemanager.nodes.exclude-path": conf / "exclude",
        "yarn.scheduler.minimum-allocation-mb": 128,
        f"hadoop.proxyuser.{ME}.users": "ann",
        f"hadoop.proxyuser.{ME}.hosts": "*",
    }
    (conf / "yarn-site.xml").write_text(xml(**keys | more))
    shares = {f"yarn.scheduler.capacity.root.{name}.capacity": 100 / len(queues) for name in queues}
    (conf / "capacity-scheduler.xml").write_text(
        xml(**{"yarn.scheduler.capacity.root.queues": ",".join(queues)}, **shares)
    )
    return conf


@contextmanager
def manager_on_folder(folder):
    with Site(folder) as site:
        site.start_manager("--config", write_folder(site))
        yield site
        assert "Traceback" not in (site.folder / "manager.log").read_text()


@contextmanager
def as_new(site):
    """Leaves the cluster with no jobs and no nodes, and the folder as it was."""
    with closing(Yarn.of(site)) as yarn:
        yield yarn
    live = kill_live_jobs(site.cluster)
    write_folder(site)
    with closing(Yarn.of(site)) as yarn:
        yarn.admin().refreshNodes()
        for node in site.cluster.nodes():
            gone = NodeManager(yarn, int(node.name.rpartition(":")[2]), node.name.rpartition(":")[0])
            gone.calls.unRegisterNodeManager(node_id=gone.id)
            with suppress(treadle.NotFound):
                site.cluster.remove_node(node.name)
        site.cluster.wait(live, timeout=PATIENCE)
        yarn.admin().refreshQueues()


def running(yarn, node, count=1):
    """A master whose containers the node has started."""
    master = yarn.master()
    master.allocate(ask(count, node.name, relax=True), ask(count, relax=False))
    for container in master.granted:
        node.has(container)
    job = yarn.site.cluster.job(master.application.id)
    node.until(lambda _: [run.state for run in job.runs()] == ["running"] * count)
    return master
