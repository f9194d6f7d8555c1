import resource
import sqlite3
from contextlib import closing

import pytest
from msgspec import msgpack

from tests.hadoop.rig import Yarn, ask, refused, size
from tests.harness import eventually, kill_9
from treadle.hadoop import errors
from treadle.hadoop import messages as pb
from treadle.hadoop.keys import KeyRing
from treadle.model.home import Home


def racks_of(client, containers):
    racks = {node.node_id.port: node.rack_name for node in client.getClusterNodes().node_reports}
    return sorted(racks[container.node_id.port] for container in containers)


def test_a_master_registers_once_runs_a_container_and_finishes(yarn, client):
    master = yarn.master(register=False)
    for call in (master.allocate, master.finish):
        with refused(errors.NOT_REGISTERED):
            call()
    assert master.register().queue == "root.default"
    with refused(errors.INVALID_MASTER_REQUEST, "already registered"):
        master.register()
    (container,) = master.allocate(ask(1, priority=3, request_id=42), progress=0.25).allocated_containers
    assert (container.priority.priority, container.allocation_request_id, container.resource) == (3, 42, size())
    report = client.report(master.application)
    assert (report.yarn_application_state, report.progress, report.host) == (pb.RUNNING, 0.25, "master.example")
    master.start(container, "exit 3")
    (status,) = master.until(lambda reply: reply.completed_container_statuses).completed_container_statuses
    assert (status.container_id, status.exit_status) == (container.id, 3)
    assert master.finish() and not master.allocate(ask(1)).allocated_containers
    assert yarn.site.cluster.job(master.application.id).state == "succeeded"


def test_a_repeated_response_id_gets_the_same_reply_and_no_more_grants(yarn):
    master = yarn.master()
    first = master.allocate(ask(1))
    assert master.calls.allocate(response_id=0, ask=[ask(1)]) == first
    with refused(errors.INVALID_MASTER_REQUEST, "expect responseId to be 1, but get 5"):
        master.calls.allocate(response_id=5)
    assert not master.allocate().allocated_containers


def test_the_lowest_priority_goes_first_and_a_release_makes_room(yarn):
    master = yarn.master()
    master.allocate(ask(4, priority=20), ask(4, priority=10))
    assert [each.priority.priority for each in master.granted] == [10] * 4
    reply = master.allocate(release=[master.granted[0].id])
    assert [each.priority.priority for each in reply.allocated_containers] == [20]
    assert [each.exit_status for each in reply.completed_container_statuses] == [-100]


def test_an_asks_priority_gives_no_lead_over_other_jobs(yarn):
    holder, earlier, later = yarn.master(), yarn.master(), yarn.master()
    holder.allocate(ask(4))
    earlier.allocate(ask(1, priority=1000))
    later.allocate(ask(1, priority=0))
    holder.allocate(release=[holder.granted[0].id])
    assert (len(earlier.allocate().allocated_containers), len(later.allocate().allocated_containers)) == (1, 0)


def test_a_count_sent_while_grants_are_on_their_way_is_not_met_twice(yarn):
    holder, master = yarn.master(), yarn.master()
    holder.allocate(ask(4))
    master.allocate(ask(1))
    holder.finish()
    master.allocate(ask(2))
    master.allocate()
    assert len(master.granted) == 2


def test_hosts_racks_and_blacklists_say_where_containers_go(yarn, client):
    master, second = yarn.master(), client.getClusterNodes().node_reports[1].node_id
    on_second = [ask(3, f"{second.host}:{second.port}"), ask(3, "/default-rack", relax=False), ask(3, relax=False)]
    assert racks_of(client, master.allocate(*on_second).allocated_containers) == ["/r2", "/r2"]
    in_first = [ask(1, "/r1", priority=2), ask(1, priority=2, relax=False)]
    assert racks_of(client, master.allocate(*in_first).allocated_containers) == ["/r1"]
    assert not master.allocate(
        ask(1, priority=3), blacklist_request={"blacklist_additions": ["127.0.0.1"]}
    ).allocated_containers
    reply = master.allocate(blacklist_request={"blacklist_removals": ["127.0.0.1"]})
    assert racks_of(client, reply.allocated_containers) == ["/r1"]
    with refused(errors.INVALID_BLACKLIST):
        master.allocate(blacklist_request={"blacklist_additions": ["*"]})


def test_an_impossible_ask_is_refused_whole_and_the_master_goes_on(yarn):
    master = yarn.master()
    for wrong in (ask(1, memory=10**6), ask(1, cpus=-1)):
        with refused(errors.INVALID_ASK):
            master.allocate(ask(1, priority=0), wrong)
    assert len(master.allocate(ask(1)).allocated_containers) == 1


def test_a_call_with_endless_lists_is_refused_and_the_master_goes_on(yarn):
    master, endless = yarn.master(), ask(1)
    endless.capability.resource_value_map.extend([pb.ResourceInformation(key="plenty of them")] * 100_001)
    with refused(errors.YARN_FAILED, "may hold 100000 entries"):
        master.allocate(endless)
    assert len(master.allocate(ask(1)).allocated_containers) == 1


def test_headroom_is_the_least_that_the_cluster_the_queue_and_the_user_have_left(yarn):
    limited, free = yarn.master(queue="small"), yarn.master()
    assert limited.allocate(ask(1)).limit == size(1024 - 256, 2)
    assert free.allocate(ask(2)).limit == size(8192 - 768, 1)
    assert limited.allocate().limit == size(1024 - 256, 1)


def test_a_container_shrinks_at_once_and_grows_when_its_node_has_room(yarn):
    master = yarn.master()
    master.allocate(ask(4, memory=1024))
    container = master.granted[0]
    master.start(container, "sleep 600")

    def update(version, kind, **sizes):
        change = {"container_id": container.id, "container_version": version, "update_type": kind}
        return master.allocate(update_requests=[change | {"capability": size(**sizes)}])

    (shrunk,) = update(0, pb.DECREASE_RESOURCE, memory=512).updated_containers
    assert (shrunk.container.resource, shrunk.container.version) == (size(512), 1)
    assert update(0, pb.INCREASE_RESOURCE).update_errors[0].reason == "INCORRECT_CONTAINER_VERSION_ERROR"
    assert update(1, pb.INCREASE_RESOURCE, cpus=9).update_errors[0].reason == "RESOURCE_OUTSIDE_ALLOWED_RANGE"
    assert not update(1, pb.INCREASE_RESOURCE, memory=512, cpus=2).updated_containers
    (grown,) = master.allocate(release=[each.id for each in master.granted[1:]]).updated_containers
    assert (grown.update_type, grown.container.resource, grown.container.version) == (
        pb.INCREASE_RESOURCE,
        size(512, 2),
        2,
    )


def test_a_preempted_container_is_announced_and_ends_with_yarns_status(yarn):
    gate, borrower = yarn.site.gate(), yarn.master()
    (container,) = borrower.allocate(ask(1, cpus=2)).allocated_containers
    ready = yarn.site.folder / "ready"
    borrower.start(container, f"trap '' TERM; touch {ready}; {gate}")
    eventually(ready.exists)
    owner = yarn.master(queue="owner")
    owner.allocate(ask(4))
    notice = borrower.until(lambda reply: reply.HasField("preempt")).preempt
    assert [each.id for each in notice.strict_contract.container] == [container.id]
    gate.open()
    reply = borrower.until(lambda reply: reply.completed_container_statuses)
    assert reply.completed_container_statuses[0].exit_status == -102 and not reply.HasField("preempt")
    owner.until(lambda _: len(owner.granted) == 4)


def test_masters_hear_of_nodes_once_and_labels_are_partitions(yarn, client):
    master, site = yarn.master(), yarn.site
    site.treadle("node", "drain", "n2")
    reply = master.allocate()
    site.treadle("node", "resume", "n2")
    assert [(each.rack_name, each.node_state) for each in reply.updated_nodes] == [("/r2", pb.NS_DECOMMISSIONED)]
    assert reply.num_cluster_nodes == 1
    assert [each.node_update_type for each in master.allocate().updated_nodes] == [pb.NODE_USABLE]
    assert not master.allocate().updated_nodes
    site.treadle("node", "label", "n2", "--partition", "fast")
    try:
        assert [each.name for each in client.getClusterNodeLabels().node_labels] == ["fast"]
        (labelled,) = client.getLabelsToNodes().labels_to_nodes
        assert client.getNodeToLabels().node_to_labels[0].node_id == labelled.node_id[0]
        assert racks_of(client, master.allocate(ask(3, label="fast")).allocated_containers) == ["/r2", "/r2"]
        master.finish()
    finally:
        site.treadle("node", "label", "n2", "--partition", "default")


def test_a_silent_master_loses_its_job(site):
    site.start_manager("--config", site.write("treadle.toml", '[hadoop]\nmaster_timeout = "0.5s"\n'))
    with closing(Yarn.of(site)) as yarn:
        client = yarn.client()
        assert "silent" in client.until(client.submit(), pb.FAILED).diagnostics


def make_keys_overdue(site):
    with closing(sqlite3.connect(Home(site.home).store)) as store, store:
        (stored,) = store.execute("SELECT value FROM facts WHERE name = 'hadoop_keys'").fetchone()
        ring = msgpack.decode(stored, type=KeyRing)
        overdue = KeyRing(ring.keys, rolled=0)
        store.execute("UPDATE facts SET value = ? WHERE name = 'hadoop_keys'", (msgpack.encode(overdue),))


@pytest.mark.parametrize("last_reply_arrived", [True, False])
def test_after_a_restart_a_master_registers_again_and_hears_of_everything_once(site, last_reply_arrived):
    site.start_manager()
    site.start_agents("n1", cpus=3)
    with closing(Yarn.of(site)) as yarn:
        master, gate = yarn.master(), site.gate()
        running, released = master.allocate(ask(2)).allocated_containers
        master.start(running, str(gate))
        last = {"ask": [ask(1)], "release": [released.id]}
        if last_reply_arrived:
            master.allocate(*last["ask"], release=last["release"])
        else:
            master.calls.allocate(response_id=master.response_id, **last)
        kill_9(site.manager.pid)
        make_keys_overdue(site)
        gate.open()
        site.start_manager()
        master.connect()
        with refused(errors.NOT_REGISTERED):
            master.allocate()
        master.register()
        renewed = master.until(lambda reply: reply.HasField("am_rm_token")).am_rm_token
        master.until(lambda _: len(master.completed) == 2)
        master.allocate()
        assert len({each.id.id for each in master.granted}) == len(master.granted) == 3
        assert [each.container_id for each in master.completed] == [released.id, running.id]

        assert renewed != master.token
        master.token = renewed
        master.connect()
        master.start(master.granted[2], "exit 7")
        assert (
            master.until(lambda reply: reply.completed_container_statuses).completed_container_statuses[0].exit_status
            == 7
        )


@pytest.mark.parametrize("failing", ["register", "allocate", "finish"])
def test_a_failed_commit_loses_no_grant_and_doubles_none(site, failing):
    site.start_manager()
    site.start_agents("n1", cpus=4)

    def fails(call):
        limits = resource.prlimit(site.manager.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(site.manager.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        with refused(errors.TRY_AGAIN):
            call()
        resource.prlimit(site.manager.pid, resource.RLIMIT_FSIZE, limits)
        with refused(errors.NOT_REGISTERED):
            master.allocate()
        master.register()

    with closing(Yarn.of(site)) as yarn:
        master = yarn.master(register=failing != "register")
        if failing == "register":
            fails(master.register)
        master.allocate(ask(2))
        master.until(lambda _: master.granted)  # After a failed commit, the agent joins anew.
        kept, released = master.granted
        master.start(kept, "sleep 600")
        if failing != "register":
            fails(master.finish if failing == "finish" else lambda: master.allocate(ask(1), release=[released.id]))
        master.allocate(ask(1), release=[released.id])
        master.until(lambda _: len(master.granted) >= 3)
        master.start(master.granted[2], "exit 7")
        master.until(lambda _: len(master.completed) >= 2)
        assert len({each.id.id for each in master.granted}) == len(master.granted) == 3
        assert [each.exit_status for each in master.completed] == [-100, 7]
        report = yarn.client().report(master.application)
        assert (report.yarn_application_state, report.app_resource_usage.num_used_containers) == (pb.RUNNING, 1)


def test_gpus_are_granted_by_device_and_a_container_sees_only_its_own(site):
    site.start_manager()
    del site.env["CUDA_VISIBLE_DEVICES"]
    site.start_agents("n1", cpus=4, options=["--gpus", 2])
    with closing(Yarn.of(site)) as yarn:
        master, wanted = yarn.master(register=False), ask(3)
        wanted.capability.resource_value_map.add(key="yarn.io/gpu", value=3)

        def gpus_in(amounts):
            return {each.key: each.value for each in amounts.resource_value_map}.get("yarn.io/gpu", 0)

        assert gpus_in(master.register().maximum_capability) == 2
        with refused(errors.INVALID_ASK):
            master.allocate(wanted)
        wanted.capability.resource_value_map[0].value = 1
        assert gpus_in(master.allocate(wanted, ask(1, priority=0)).limit) == 0
        assert [gpus_in(each.resource) for each in master.granted] == [0, 1, 1]
        for container in master.granted:
            master.start(container, 'echo "sees=$CUDA_VISIBLE_DEVICES"')
        master.until(lambda _: len(master.completed) == 3 and len(master.granted) == 4)
        assert sorted(site.cluster.job(master.application.id).logs().split()) == ["sees=", "sees=0", "sees=1"]


def test_a_signal_reaches_a_container_from_those_who_may_change_its_job(yarn, client):
    master, ready = yarn.master(), yarn.site.folder / "trap-is-set"
    (container,) = master.allocate(ask(1)).allocated_containers
    master.start(container, f"trap 'exit 33' QUIT; touch {ready}; sleep 600 & wait")
    eventually(ready.exists)
    with refused(errors.ACCESS_DENIED, "may not signal"):
        yarn.client_of("ann").signalToContainer(container_id=container.id, command=pb.FORCEFUL_SHUTDOWN)
    client.signalToContainer(container_id=container.id, command=pb.OUTPUT_THREAD_DUMP)
    master.until(lambda _: master.completed)
    assert master.completed[0].exit_status == 33


def test_the_report_has_the_last_progress_even_if_that_is_none(yarn, client):
    master = yarn.master()
    for progress in (0.25, 0):
        master.allocate(progress=progress)
        assert client.report(master.application).progress == progress
