"""What is easily mistyped in Hadoop's files is named, never dropped silently."""

import pytest

from tests.yarn_config.files import FAIR, ONE_QUEUE, SCHEDULER, note_of, queue_of, settings_of
from treadle.model.errors import Invalid

POLICY = "<queuePlacementPolicy>{}<rule name='default'/></queuePlacementPolicy>"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<queue name='a' weight='3'/>", "no attribute 'weight'"),
        ("<queue name='a' type='parnet'/>", "type is ignored"),
        ("<queue name='a'><allowPreemptionFrom>yes</allowPreemptionFrom></queue>", "false holds"),
        ("<queue name='a'><aclSubmitApps>ann, bob</aclSubmitApps></queue>", "bob in root.a"),
        ("<user><maxRunningApps>1</maxRunningApps></user>", "names nobody"),
        (POLICY.format("<rule name='specified' craete='false'/>"), "Did you mean 'create'"),
        (POLICY.format("<rule name='specified' create='yes'/>"), "false holds"),
        (POLICY.format("<rule name='specified' queue='a'/>"), "takes a queue"),
        (POLICY.format("<rul name='reject'/>"), "<rul>"),
        (POLICY.format("") * 2, "later one replaces"),
    ],
)
def test_a_slip_in_the_fair_file_is_named(files, body, words):
    assert note_of(files.fair(body), words).startswith(("No effect", "YARN's default"))


def test_a_vendors_third_resource_is_named_and_the_rest_holds(files):
    body = "<queue name='a'><maxResources>4096 mb, 2 vcores{}</maxResources></queue>"
    plain = queue_of(files.fair(body.format("")), "root.a")
    path = files.fair(body.format(", 1.5 disks"))
    assert queue_of(path, "root.a") == plain
    assert note_of(path, "'disks'").startswith("No effect")


def test_slips_in_the_capacity_file_are_named(files):
    path = files.capacity(ONE_QUEUE, "root.acl_submit_applications=${team}; maximum-am-resource-percent=50")
    assert "acl_submit_applications" in note_of(path, "Nothing here defines ${team}")
    assert "root.default" in note_of(path, "is a fraction")


def test_a_filter_on_job_lists_is_named_first(files):
    folder = files.site(f"{SCHEDULER}={FAIR}", "yarn.webapp.filter-entity-list-by-user=true")
    assert note_of(folder, "filter-entity-list-by-user").startswith("Before you move")


def test_a_largest_task_of_zero_is_not_taken_as_no_limit(files):
    gpus = "yarn.resource-types=yarn.io/gpu; yarn.resource-types.yarn.io/gpu.maximum-allocation=0"
    assert queue_of(files.site(f"{SCHEDULER}={FAIR}", gpus), "root").task_max["gpus"] == 0
    with pytest.raises(Invalid, match="above the maximum allocation"):
        settings_of(files.site(f"{SCHEDULER}={FAIR}", "yarn.scheduler.maximum-allocation-mb=0"))


def test_a_folder_without_its_scheduler_file_says_which_to_copy(files):
    with pytest.raises(Invalid, match=r"capacity-scheduler\.xml: It is missing"):
        settings_of(files.site("yarn.acl.enable=true"))
