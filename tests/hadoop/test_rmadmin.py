"""What `yarn rmadmin` calls. test_migration.py runs the command itself."""

import time
from contextlib import closing

import pytest

from tests.hadoop.folder import manager_on_folder, running, write_folder
from tests.hadoop.rig import ME, NodeManager, Yarn, refused, size, xml
from tests.harness import eventually, kill_9
from tests.mapreduce.rig import HadoopClient
from tests.spark.rig import peer_cluster, treadle_env
from treadle.hadoop import errors
from treadle.hadoop import messages as pb


def leaves(yarn):
    return {queue.name for queue in yarn.site.cluster.queues() if queue.leaf}


def states(yarn):
    return {report.node_id.port: report.node_state for report in yarn.client().getClusterNodes().node_reports}


@pytest.mark.parametrize(
    "method",
    ["refreshQueues", "refreshNodes", "updateNodeResource", "addToClusterNodeLabels", "replaceLabelsOnNodes"],
)
def test_it_is_for_administrators(bare, method):
    with refused(errors.ACCESS_DENIED, "ann is none"):
        getattr(bare.admin(user="ann", real_user=ME), method)()


@pytest.mark.slow
def test_the_command_says_that_the_leader_is_active(bare):
    keys = {"ha.enabled": "true", "ha.rm-ids": "rm1,rm2", "admin.address.rm1": "{}:{}".format(*bare.admin_address)}
    (conf := bare.site.folder / "ha").mkdir()
    (conf / "yarn-site.xml").write_text(xml(**{f"yarn.resourcemanager.{key}": value for key, value in keys.items()}))
    env = treadle_env(bare.site) | {"HADOOP_CONF_DIR": str(conf)}
    client = HadoopClient(bare.site.folder, env, peer_cluster.CLIENTS["rmadmin"], "-getServiceState", "rm1")
    assert "active" in client.finish().splitlines()


def test_each_refresh_takes_its_own_part_of_the_files(bare):
    node = NodeManager(bare, 1).join()
    write_folder(bare.site, queues=["a", "b"], exclude="127.0.0.1", **{"yarn.admin.acl": "ann"})
    bare.admin().refreshQueues()
    assert (leaves(bare), node.state()) == ({"root.a", "root.b"}, "up")
    bare.admin().refreshAdminAcls()
    write_folder(bare.site, exclude="127.0.0.1")
    ann = bare.admin(user="ann", real_user=ME)
    ann.refreshNodes()
    ann.refreshAdminAcls()
    assert (leaves(bare), node.state()) == ({"root.a", "root.b"}, "drained")


def test_a_restart_reads_an_edit_that_undoes_a_refresh(tmp_path):
    with manager_on_folder(tmp_path) as site, closing(Yarn.of(site)) as yarn:
        write_folder(site, queues=["a"])
        yarn.admin().refreshQueues()
        kill_9(site.manager.pid)
        site.start_manager("--config", write_folder(site))
        assert leaves(yarn) == {"root.default"}


def test_a_broken_file_changes_nothing(bare):
    (write_folder(bare.site, queues=["a"]) / "capacity-scheduler.xml").write_text("<configuration>")
    with refused(errors.YARN_FAILED, r"capacity-scheduler\.xml"):
        bare.admin().refreshQueues()
    assert leaves(bare) == {"root.default"}


@pytest.mark.parametrize("exclude", ["", "retired.example"])
def test_an_emptied_include_file_does_not_cut_off_the_cluster(bare, exclude):
    node = NodeManager(bare, 1).join()
    write_folder(bare.site, include="", exclude=exclude)
    with refused(errors.YARN_FAILED, "include file is empty"):
        bare.admin().refreshNodes()
    assert node.beat().node_action == pb.DO_NORMAL


def test_a_manager_with_no_files_says_what_to_use(site):
    site.start_manager()
    with closing(Yarn.of(site)) as yarn, refused(errors.YARN_FAILED, "treadle config apply"):
        yarn.admin().refreshQueues()


@pytest.mark.parametrize("lists", [{"exclude": "127.0.0.1"}, {"include": "127.0.0.9"}], ids=["excluded", "struck off"])
def test_a_graceful_decommission_waits_for_containers_and_then_for_their_application(bare, lists):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    write_folder(bare.site, **lists)
    admin = bare.admin()
    admin.refreshNodes(decommission_type=pb.GRACEFUL)
    assert node.info().drain_deadline == pytest.approx(time.time() + 3600, abs=60)
    assert states(bare) == {1: pb.NS_DECOMMISSIONING} and node.register().node_action == pb.DO_NORMAL
    assert not node.beat().containers_to_signal
    node.has(master.granted[0], 0)
    node.until(lambda _: node.state() == "drained")
    assert node.beat().node_action == pb.DO_NORMAL and states(bare) == {1: pb.NS_DECOMMISSIONING}
    assert list(admin.checkForDecommissioningNodes().decommissioning_nodes) == [node.id]
    master.finish()
    node.until(lambda reply: reply.node_action == pb.DO_SHUTDOWN)
    eventually(lambda: not admin.checkForDecommissioningNodes().decommissioning_nodes)
    assert states(bare) == {1: pb.NS_DECOMMISSIONED} and node.register().node_action == pb.DO_SHUTDOWN
    write_folder(bare.site)
    admin.refreshNodes()
    assert node.join().info().drain_deadline is None


@pytest.mark.parametrize("how", [{}, {"decommission_type": pb.GRACEFUL, "decommission_timeout": 0}])
def test_at_the_timeout_containers_are_stopped(bare, how):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    write_folder(bare.site, exclude="127.0.0.1")
    bare.admin().refreshNodes(**how)
    node.until(lambda reply: reply.containers_to_signal)
    node.has(master.granted[0], 143)
    node.until(lambda reply: reply.node_action == pb.DO_SHUTDOWN)
    assert [each.exit_status for each in master.allocate().completed_container_statuses] == [-102]


def test_the_drain_command_takes_a_deadline_and_leaves_the_nodemanager_running(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    assert "for at most 1h more" in bare.site.treadle("node", "drain", node.name, "--deadline", "1h").stderr
    assert "tasks stop in" in bare.site.treadle("nodes").stdout and not node.beat().containers_to_signal
    bare.site.cluster.drain_node(node.name, deadline="0s")
    node.until(lambda reply: reply.containers_to_signal)
    node.has(master.granted[0], 143)
    node.until(lambda _: node.state() == "drained")
    assert node.beat().node_action == pb.DO_NORMAL


def test_a_new_size_reaches_the_nodemanager_and_an_unknown_node_stops_all(bare):
    node = NodeManager(bare, 1).join()
    known, unknown = (
        {"node_id": {"host": "127.0.0.1", "port": port}, "resource_option": {"resource": size(8192, 6)}}
        for port in (1, 2)
    )
    with refused(errors.YARN_FAILED, r"no node 127\.0\.0\.1:2"):
        bare.admin().updateNodeResource(node_resource_map=[known, unknown])
    assert node.info().total["cpus"] == 4
    bare.admin().updateNodeResource(node_resource_map=[known])
    assert node.beat().resource == size(8192, 6) and node.info().total == {"cpus": 6, "memory": 8 << 30}
    bare.admin().updateNodeResource(node_resource_map=[known | {"resource_option": {"resource": size(0, 0)}}])
    assert bare.client().getClusterNodes().node_reports[0].capability == size(0, 0)


def test_labels_hold_for_hosts_that_join_later_and_over_new_configurations(bare):
    admin, first = bare.admin(), NodeManager(bare, 1).join()

    def label(port, *names):
        admin.replaceLabelsOnNodes(
            node_to_labels=[{"node_id": {"host": "127.0.0.1", "port": port}, "node_labels": names}]
        )

    def labels():
        return {each.name: each.is_exclusive for each in bare.client().getClusterNodeLabels().node_labels}

    with refused(errors.YARN_FAILED, "addToClusterNodeLabels"):
        label(0, "gpu")
    admin.addToClusterNodeLabels(node_labels=[{"name": "gpu", "is_exclusive": False}, {"name": "big"}])
    label(0, "gpu")
    label(3, "big")
    nodes = [first, NodeManager(bare, 2).join(), NodeManager(bare, 3).join()]
    assert [node.info().partition for node in nodes] == ["gpu", "gpu", "big"]
    admin.refreshQueues()
    bare.site.treadle("config", "apply", bare.site.folder / "conf")
    assert labels() == {"gpu": False, "big": True}
    label(2)
    admin.removeFromClusterNodeLabels(node_labels=["gpu", "big"])
    assert {node.info().partition for node in nodes} == {"default"} and not labels()
