"""ResourceTracker, with our own client in a NodeManager's part. test_migration.py has the real one."""

import asyncio
import socket
from contextlib import closing

import pytest

from tests.hadoop.folder import manager_on_folder, running, write_folder
from tests.hadoop.rig import NodeManager, Yarn, ask, refused, size, text
from tests.harness import PATIENCE, eventually, kill_9
from treadle.config.load import load, load_settings
from treadle.hadoop import errors, records, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.keys import ROLL_SECONDS, new_ring
from treadle.manager.yarn.node_hosts import NodeHosts
from treadle.model.errors import Invalid


def test_its_keys_open_its_own_containers_and_no_others(bare):
    one, two = NodeManager(bare, 1).join(), NodeManager(bare, 2).join()
    registration = one.register()
    master = running(bare, one)
    token = master.granted[0].container_token
    assert (
        tokens.sign(one.key.bytes_, token.identifier) == token.password != tokens.sign(two.key.bytes_, token.identifier)
    )
    assert tokens.sign(registration.nm_token_master_key.bytes_, master.node_tokens[1].identifier) == (
        master.node_tokens[1].password
    )
    assert pb.ContainerTokenIdentifier.FromString(token.identifier).rm_identifier == registration.rm_identifier
    assert master.granted[0].node_http_address == "127.0.0.1:8042"


def test_its_output_is_left_to_hadoop(bare):
    master = running(bare, NodeManager(bare, 1).join())
    said = bare.site.treadle("logs", master.application.id, status=1).stderr
    assert f"yarn logs -applicationId {text(master.application)} -containerId container_" in said


def test_it_holds_the_key_in_use_and_the_last_one_through_every_roll():
    ring = new_ring(0)
    held = [None, ring.current]
    for hour in range(1, 100):
        now = hour * ROLL_SECONDS / 24
        before = ring.current
        if now >= ring.rolled + ROLL_SECONDS:
            ring = ring.next_ring(now)
        assert {before, ring.current} <= set(held)
        if due := ring.due_after(held[1], now):
            held = [held[1], due]
        assert {before, ring.current} <= set(held)


def test_ends_reach_the_master_as_reported_and_are_then_cleared_away(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node, 4)
    statuses = dict(zip((each.id.id for each in master.granted), (0, 7, -104, -105), strict=True))
    for container in master.granted:
        node.has(container, statuses[container.id.id])
    assert not node.beat().containers_to_be_removed_from_nm  # Not before they are stored.
    master.until(lambda _: len(master.completed) == 4)
    assert {each.container_id.id: each.exit_status for each in master.completed} == statuses
    assert {each.id for each in node.beat().containers_to_be_removed_from_nm} == statuses.keys()
    master.finish()
    lost = node.until(lambda reply: reply.applications_to_cleanup)
    node.response_id -= 1
    assert list(node.beat().applications_to_cleanup) == list(lost.applications_to_cleanup) == [master.application]
    assert not node.beat().applications_to_cleanup


def test_a_stop_is_a_signal_and_after_the_grace_a_kill(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    (container,) = master.granted
    bare.client().signalToContainer(container_id=container.id, command=pb.OUTPUT_THREAD_DUMP)
    assert [each.command for each in node.beat().containers_to_signal] == [pb.OUTPUT_THREAD_DUMP]
    master.allocate(release=[container.id])
    node.beat()
    node.response_id -= 1  # That reply is lost.
    notice = node.beat()
    assert [each.command for each in notice.containers_to_signal] == [pb.GRACEFUL_SHUTDOWN]
    assert not notice.containers_to_cleanup and not node.beat().containers_to_signal
    bare.site.cluster.job(master.application.id).kill(grace=0)
    assert list(node.beat().containers_to_cleanup) == [container.id]
    assert node.info().running_tasks == 1  # Until it is seen to be gone.


def test_what_another_resourcemanager_left_is_killed_and_not_taken_for_ours(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    ours = master.granted[0].id
    foreign = records.container_id(5, master.application.id, 1, ours.id)
    node.containers["foreign"] = foreign, None
    node.register(running_applications=[records.application_id(5, 99)])
    reply = node.beat()
    assert list(reply.containers_to_cleanup) == [foreign]
    assert {each.cluster_timestamp for each in reply.applications_to_cleanup} == {5}
    assert list(node.beat().containers_to_cleanup) == [foreign]
    node.containers["foreign"] = foreign, 143
    assert list(node.beat().containers_to_be_removed_from_nm) == [foreign]
    assert not master.allocate().completed_container_statuses


def test_after_a_crash_of_the_manager_each_container_is_accounted_for(tmp_path):
    with manager_on_folder(tmp_path) as site, closing(Yarn.of(site)) as yarn:
        node = NodeManager(yarn, 1).join()
        master = running(yarn, node, 3)
        master.allocate(ask(1))
        goes_on, ends, vanishes, unstarted = master.granted
        kill_9(site.manager.pid)
        node.has(ends, 3)
        del node.containers[vanishes.id.id]
        site.start_manager("--config", site.folder / "conf")
        node.connect()
        assert node.beat().node_action == pb.DO_RESYNC
        key = node.key
        assert node.join().key == key
        master.connect()
        master.register()
        master.until(lambda _: len(master.completed) == 2)
        assert {each.container_id.id: each.exit_status for each in master.completed} == {
            ends.id.id: 3,
            vanishes.id.id: records.EXIT_ABORTED,
        }
        live = {run.id: run.state for run in site.cluster.job(master.application.id).runs() if run.state != "ended"}
        assert live == {goes_on.id.id: "running", unstarted.id.id: "granted"}


def test_a_master_that_a_crash_left_unlaunched_is_launched_in_the_same_attempt(tmp_path):
    with (
        manager_on_folder(tmp_path) as site,
        closing(Yarn.of(site)) as yarn,
        socket.create_server(("127.0.0.1", 0)) as port,
    ):
        port.settimeout(PATIENCE)
        node = NodeManager(yarn, port.getsockname()[1]).join()
        application = yarn.client().submit("true", max_app_attempts=1)
        with port.accept()[0]:
            kill_9(site.manager.pid)
        site.start_manager("--config", site.folder / "conf")
        node.connect()
        node.join()
        assert [run.state for run in site.cluster.job(application.id).runs()] == ["running"]
        with port.accept()[0] as launch:
            assert launch.recv(4) == b"hrpc"


def test_a_silent_one_is_away_and_comes_back_with_its_containers(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    eventually(lambda: node.state() == "away")
    node.until(lambda reply: node.state() == "up")
    assert node.info().running_tasks == 1 and not master.allocate().completed_container_statuses


def test_an_unhealthy_one_gets_no_work_until_it_is_well(bare):
    node, master = NodeManager(bare, 1).join(), bare.master()
    node.beat(complaint="1/1 local-dirs\nare bad")
    (update,) = master.until(lambda reply: reply.updated_nodes).updated_nodes
    assert (update.node_state, update.health_report) == (pb.NS_UNHEALTHY, "unhealthy (1/1 local-dirs are bad)")
    assert not master.allocate(ask(1)).allocated_containers
    metrics = bare.client().getClusterMetrics().cluster_metrics
    assert (metrics.num_node_managers, metrics.num_active_nms, metrics.num_unhealthy_nms) == (1, 0, 1)
    assert "local-dirs are bad" in bare.site.cluster.job(master.application.id).info.waiting_on.text
    node.beat()
    master.until(lambda reply: reply.allocated_containers)


def test_one_that_shuts_down_loses_its_containers_and_is_forgotten(bare):
    node = NodeManager(bare, 1).join()
    master = running(bare, node)
    node.calls.unRegisterNodeManager(node_id=node.id)
    assert node.state() is None
    assert [each.exit_status for each in master.allocate().completed_container_statuses] == [records.EXIT_ABORTED]


def test_a_master_that_cannot_be_started_says_where_and_why(bare):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        node = NodeManager(bare, closed.getsockname()[1]).join()
        client = bare.client()
        report = client.until(client.submit("true", max_app_attempts=1), pb.FAILED)
    assert f"The NodeManager {node.name} did not start it" in report.diagnostics


def test_our_own_jobs_are_not_placed_there(bare):
    NodeManager(bare, 1).join()
    job = bare.site.cluster.submit(["true"])
    assert job.state == "waiting" and "Hadoop's NodeManager" in bare.site.treadle("why", job.id).stdout


def test_it_may_label_itself(bare):
    node = NodeManager(bare, 1).join(node_labels={"node_labels": [{"name": "gpu"}]})
    assert node.info().partition == "gpu"
    attribute = {"attribute_key": {"attribute_name": "os"}, "attribute_value": "debian"}
    node.beat(node_labels={}, node_attributes={"node_attributes": [attribute]})
    eventually(lambda: (node.info().partition, node.info().attributes) == ("default", {"os": "debian"}))


@pytest.mark.parametrize(
    ("include", "host"),
    [("", "127.0.0.1"), ("127.0.0.2", "127.0.0.2"), ("127.0.0.1", "127.0.0.2")],
    ids=["no list", "it calls from elsewhere", "it claims another host"],
)
def test_only_listed_hosts_join_and_the_others_are_not_told_to_exit(bare, include, host):
    write_folder(bare.site, include=include)
    bare.admin().refreshNodes()
    node = NodeManager(bare, 1, host)
    with refused(errors.ACCESS_DENIED, "include-path"):
        node.beat()
    reply = node.register()
    assert reply.node_action == pb.DO_SHUTDOWN and "node_hosts" in reply.diagnostics_message
    assert not reply.HasField("container_token_master_key") and node.state() is None


@pytest.mark.parametrize(
    ("listed", "host", "trusted"),
    [
        ("localhost", "127.0.0.1", True),
        ("127.0.0.1", "localhost", True),
        ("127.0.0.0/30", "127.0.0.2", True),
        ("127.0.0.0/30", "127.0.0.4", False),
        ("127.0.0.4/30", "127.0.0.4", False),
    ],
)
def test_a_host_may_be_listed_by_name_address_or_network(listed, host, trusted):
    assert asyncio.run(NodeHosts((listed,)).trusts(host, "127.0.0.1")) is trusted


@pytest.mark.parametrize(("port", "memory"), [(0, 1024), (1, -1)])
def test_a_registration_that_makes_no_sense_is_turned_away(bare, port, memory):
    assert NodeManager(bare, port).register(resource=size(memory)).node_action == pb.DO_SHUTDOWN


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ("127.0.0.1", 0, 0)),
        ({"hostname": "rm1"}, ("rm1", 8032, 8031)),
        ({"hostname": "rm1", "address": "${yarn.resourcemanager.hostname}:8050"}, ("rm1", 8050, 8031)),
        ({"resource-tracker.address": " rm1:8025\n", "bind-host": "0.0.0.0"}, ("0.0.0.0", 8032, 8025)),
        ({"ha.enabled": "true", "ha.id": "b", "hostname.a": "rm1", "hostname.b": "rm2"}, ("rm2", 8032, 8031)),
    ],
)
def test_the_folder_says_where_to_listen(site, keys, expected):
    folder = write_folder(site, **{f"yarn.resourcemanager.{key}": value for key, value in keys.items()})
    hadoop = load_settings(folder).hadoop
    assert (hadoop.listen, hadoop.client_port, hadoop.tracker_port) == expected


def test_the_folder_may_name_gateways(site):
    folder = write_folder(site, **{"treadle.gateway-hosts": "edge1, 10.1.0.0/16"})
    assert load_settings(folder).hadoop.gateway_hosts == ("edge1", "10.1.0.0/16")


def test_a_folder_with_no_list_of_nodes_is_noted(site):
    folder = write_folder(site, include="", **{"yarn.resourcemanager.hostname": "rm1"})
    assert any(note.startswith("Before you move") and "include-path" in note for note in load(folder).notes)


def test_a_local_cluster_runs_on_the_folder_of_another_machine(site):
    site.treadle("up", "--config", write_folder(site, **{"yarn.resourcemanager.hostname": "192.0.2.77"}))
    assert site.cluster.transport.call("POST", "/hadoop-access", dict)["host"] == "127.0.0.1"


def test_an_address_with_a_slip_is_named(site):
    with pytest.raises(Invalid, match="'rm1;8032:x' is not an address"):
        load_settings(write_folder(site, **{"yarn.resourcemanager.address": "rm1;8032:x"}))
