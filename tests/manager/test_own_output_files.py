import pytest

from treadle.manager.launches import checked_job_launch
from treadle.model.api import SubmitRequest
from treadle.model.errors import Invalid
from treadle.model.jobs import JobSpec, Launch


def submit(values=(), **launch):
    return checked_job_launch(SubmitRequest(JobSpec(tasks=3), Launch(command=("echo",), **launch), values=values))


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"values": ("a", "b", "a"), "output": "{}.txt"}, "'a' comes 2 times"),
        ({"values": ("1", "01", "2"), "error": "{value:03}.txt"}, "'001' comes 2 times"),
        ({"array": "1-2,2", "output": "{}.txt"}, "ranges overlap"),
    ],
)
def test_two_tasks_cannot_take_one_file_for_their_own(asked, cause):
    with pytest.raises(Invalid, match=f"{cause}.*Add {{task}}"):
        submit(**asked)


@pytest.mark.parametrize(
    "asked",
    [
        {"values": ("a", "b", "a"), "output": "{}-{task}.txt"},
        {"values": ("a", "b", "a"), "output": "shared.txt"},
        {"values": ("1", "01", "2"), "output": "{}.txt"},
        {"array": "3,1-2", "output": "{}.txt"},
    ],
)
def test_files_that_differ_or_are_only_added_to_pass(asked):
    assert submit(**asked).output == asked["output"]
