import time

import pytest

from tests.hadoop.rig import ME, ask, refused, size, text
from tests.harness import eventually
from treadle.hadoop import errors
from treadle.hadoop import messages as pb
from treadle.manager.yarn.reports import time_text


def test_an_application_is_a_job_in_ls_why_logs_and_kill(yarn, client):
    site, tags = yarn.site, ["Nightly"]
    application = client.submit(
        "echo hello > <LOG_DIR>/stdout; sleep 600", application_name="etl", application_tags=tags
    )
    eventually(lambda: "hello" in site.treadle("logs", text(application)).stdout)
    assert (site.json("ls")[-1]["id"], site.json("ls")[-1]["name"]) == (application.id, "etl")
    assert "is running" in site.treadle("why", text(application)).stdout
    assert text(application) in site.treadle("show", application.id).stdout
    assert "another cluster's" in site.treadle("show", "application_1_0001", status=1).stderr
    site.treadle("kill", text(application))
    report = client.until(application, pb.KILLED)
    assert (report.final_application_status, report.diagnostics) == (pb.APP_KILLED, f"Killed by {ME}.")
    assert report.application_tags == ["nightly"] and report.finish_time > report.start_time
    assert report.app_resource_usage.memory_seconds > 0


def test_ids_may_be_submitted_in_any_order_once_and_only_if_given_out(yarn, client):
    early = client.getNewApplication()
    assert early.maximum_capability == size(4096, 2)
    between = yarn.site.cluster.submit(["true"])
    for _ in range(2):
        client.submit(application_id=early.application_id, application_name="early")
    assert client.report(early.application_id).name == "early" and between.id > early.application_id.id
    stamp = early.application_id.cluster_timestamp
    for wrong in ({"id": 10**6, "cluster_timestamp": stamp}, {"id": 1, "cluster_timestamp": 1}):
        with refused(errors.YARN_FAILED, "did not give out"):
            client.submit(application_id=wrong)
        with refused(errors.APPLICATION_NOT_FOUND):
            client.report(wrong)
    with refused(errors.YARN_FAILED, "is taken"):
        client.submit(application_id={"id": between.id, "cluster_timestamp": stamp})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"queue": "smal"}, "Did you mean"),
        ({"resource": size(memory=10**6)}, "no node could ever hold"),
        ({"resource": size(cpus=-1)}, "between 0 and"),
        ({"application_tags": list("abcdefghijk")}, "at most 10 tags"),
        ({"acls": {pb.APPACCESS_VIEW_APP: "ann," * 20_000}}, "access list holds at most"),
        ({"reservation_id": {"id": 1}}, "did not give out reservation_0_0001"),
        ({"am_container_spec": {"command": ["true"], "tokens": b"junk"}}, "credentials are damaged"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(client, fields, cause):
    with refused(errors.YARN_FAILED, cause):
        client.submit("true", **fields)


def test_a_master_that_exits_without_finishing_has_failed_even_with_status_0(yarn, client):
    application = client.submit("true", max_app_attempts=9)
    assert "had not finished its job" in client.until(application, pb.FAILED).diagnostics
    attempts = client.getApplicationAttempts(application_id=application).application_attempts
    assert [each.yarn_application_attempt_state for each in attempts] == [pb.APP_ATTEMPT_FAILED] * 2
    assert yarn.site.cluster.job(application.id).state == "failed"


def test_a_failed_attempt_loses_its_containers_and_its_token_to_the_next(yarn, client):
    gate = yarn.site.gate()
    application = client.submit(yarn.standing_in(str(gate)))
    first = yarn.managed_master(application)
    first.register()
    (container,) = first.allocate(ask(1)).allocated_containers
    first.start(container, "sleep 600")
    attempt = client.until(application, pb.RUNNING).current_application_attempt_id
    assert len(client.getContainers(application_attempt_id=attempt).containers) == 2
    client.failApplicationAttempt(application_attempt_id=attempt)
    second = yarn.managed_master(application, attempt=2)
    for call in (first.allocate, first.register, first.finish):
        with refused(errors.ATTEMPT_NOT_FOUND):
            call()
    assert client.getContainerReport(container_id=container.id).container_report.container_state == pb.C_COMPLETE
    assert client.report(application).yarn_application_state == pb.ACCEPTED
    second.register()
    assert not second.allocate().completed_container_statuses
    assert second.finish(pb.APP_FAILED, diagnostics="No input.") and second.finish(pb.APP_FAILED)
    gate.open()
    assert (yarn.site.cluster.wait([application.id])[0].state, client.report(application).diagnostics) == (
        "failed",
        "No input.",
    )
    report = client.report(application)
    assert (report.yarn_application_state, report.final_application_status) == (pb.FINISHED, pb.APP_FAILED)
    with refused(errors.ATTEMPT_NOT_FOUND):
        client.getApplicationAttemptReport(application_attempt_id={"application_id": application, "attempt_id": 3})


def test_move_and_priority_keep_a_running_masters_asks_and_grants(yarn, client):
    master = yarn.master(queue="small")
    assert len(master.allocate(ask(4)).allocated_containers) == 3
    client.moveApplicationAcrossQueues(application_id=master.application, target_queue="default")
    changed = client.updateApplicationPriority(application_id=master.application, application_priority={"priority": 5})
    reply = master.allocate()
    assert (len(master.granted), reply.application_priority.priority, changed.application_priority.priority) == (
        4,
        5,
        5,
    )
    assert client.report(master.application).queue == "root.default"


def test_a_lifetime_counts_waiting_and_can_be_moved(yarn, client):
    yarn.master().allocate(ask(4))
    waiting = client.submit("true", application_timeouts=[{"application_timeout_type": 1, "timeout": 3600}])
    report = client.report(waiting)
    assert 3500 < report.app_timeouts[0].application_timeout.remaining_time <= 3600
    assert report.diagnostics == yarn.site.cluster.job(waiting.id).info.waiting_on.text

    def move(when):
        entry = {"application_timeout_type": pb.APP_TIMEOUT_LIFETIME, "expire_time": when}
        client.updateApplicationTimeouts(application_id=waiting, application_timeouts=[entry])

    for wrong, cause in (("tomorrow", "written like"), (time_text(time.time() - 5), "in the past")):
        with refused(errors.YARN_FAILED, cause):
            move(wrong)
    move(time_text(time.time() + 1.5))
    assert client.until(waiting, pb.KILLED).diagnostics == "It reached the end of its lifetime."


def test_listing_filters_and_shows_treadles_own_jobs_too(yarn, client):
    since = int(time.time() * 1000)
    spark = client.submit(application_type="SPARK", application_tags=["a"], queue="small", application_name="s")
    ended = client.submit(application_type="SPARK")
    client.forceKillApplication(application_id=ended)
    own = yarn.site.cluster.submit(["sleep", "600"])

    def listed(**filters):
        return [each.application_id.id for each in client.getApplications(start_begin=since, **filters).applications]

    assert listed() == [own.id, spark.id, ended.id]
    assert (
        listed(limit=1) == listed(application_types=["treadle"]) == listed(application_states=[pb.RUNNING]) == [own.id]
    )
    assert listed(application_tags=["A"]) == listed(queues=["small"]) == listed(name="s") == [spark.id]
    assert listed(application_states=[pb.KILLED]) == listed(finish_begin=since) == [ended.id]
    assert listed(users=["someone-else"]) == listed(start_end=since - 1) == []


def test_queues_nodes_and_resource_types(yarn, client):
    yarn.master(queue="small").allocate(ask(2))
    root = client.getQueueInfo(queue_name="root", include_child_queues=True, include_applications=True).queue_info
    shown = {each.queue_name: (each.capacity, each.maximum_capacity) for each in root.child_queues}
    assert shown == {"default": (0, 1), "small": (0, 0.75), "owner": (1, 1)}
    assert (root.current_capacity, root.queue_statistics.allocated_memory_mb, len(root.applications)) == (0.5, 512, 1)
    assert not client.getQueueInfo(queue_name="none").HasField("queue_info")
    rights = {each.queue_name: each.user_acls for each in yarn.client_of("bob").getQueueUserAcls().queue_user_acls}
    assert (rights["root.default"], rights["root.small"]) == ([pb.QACL_SUBMIT_APPLICATIONS], [])
    nodes = client.getClusterNodes(node_states=[pb.NS_RUNNING]).node_reports
    assert [each.rack_name for each in nodes] == ["/r1", "/r2"] and sum(each.num_containers for each in nodes) == 2
    assert [each.name for each in client.getResourceTypeInfo().resource_type_info] == [
        "memory-mb",
        "vcores",
        "yarn.io/gpu",
    ]


def test_the_words_of_a_masters_progress_are_for_those_who_may_view_it(yarn, client):
    job = yarn.site.cluster.submit(master={"unmanaged": True})
    with job.master() as master:
        master.set_progress(40, "reading /secret")
        master.poll(wait=0)
    named = client.getNewApplication().application_id
    named.id = job.id
    assert client.until(named, pb.FINISHED).diagnostics == "reading /secret"
    assert yarn.client_of("bob").report(named).diagnostics == ""
