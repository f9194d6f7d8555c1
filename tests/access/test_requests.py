"""Slips in a request that would otherwise give a wrong answer, or a poor error."""

from contextlib import closing

import pytest

from tests.manager.rig import ApiError, Rig


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("requests"))) as rig:
        yield rig.start().api


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("/jobs?state=waiting&state=done", "state cannot be 'done'. Give one of: waiting, running"),
        ("/jobs/1/tasks?state=waiting", "Give one of: running, succeeded, failed, killed."),
        ("/usage?by=node", "Give one of: user, queue, job."),
        ("/jobs?user=ann&user=bob", "user is given 2 times"),
        ("/events?kind=job.failed&kind=job.killed", "kind is given 2 times"),
        ("/jobs?mine=true&user=ann", "different users"),
        ("/reservations?mine=true&user=ann", "different users"),
        ("/jobs/1?job=2", "no parameter 'job'"),
    ],
)
def test_a_filter_is_never_passed_over(api, path, complaint):
    with pytest.raises(ApiError, match=f"400 invalid: .*{complaint}"):
        api.get(path)


def test_a_job_without_a_name_gets_that_of_its_program(api):
    job = api.post("/jobs", {"spec": {}, "launch": {"command": ["python3", "-u", "/work/train.py", "secret"]}})
    assert job["spec"]["name"] == "train.py" and api.get("/jobs/train.py")["id"] == job["id"]
    assert api.post("/jobs", {"spec": {"master": {"unmanaged": True}}})["spec"]["name"] == "job"


def test_memory_that_was_meant_as_megabytes_is_refused(api):
    job, spec = api.submit("true"), {"size": {"memory": 512}}
    for path, more in [("/jobs", {"launch": {"command": ["true"]}}), (f"/jobs/{job}/update", {})]:
        with pytest.raises(ApiError, match=r"400 invalid: Memory is in bytes.* 536870912"):
            api.post(path, {"spec": spec} | more)
