"""Settings that did not come from a treadle.toml."""

import math

import pytest

from treadle.config.validate import validate
from treadle.model.errors import Invalid
from treadle.model.settings import Basis, Part, PlacementRule, QueueSettings, SchedulerSettings, Settings

ROOT = QueueSettings(name="root")


def with_queue(**fields):
    return Settings(queues=(ROOT, QueueSettings(**{"name": "root.a"} | fields)))


def percent(value):
    return {"*": Part(Basis.PARENT, value / 100)}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (Settings(queues=()), "not root"),
        (Settings(queues=(ROOT,)), "only root"),
        (with_queue(name="a"), "parent is not listed"),
        (with_queue(name="root.a.b"), "parent is not listed"),
        (with_queue(weight=math.nan), "weight"),
        (with_queue(weight=math.inf), "weight"),
        (with_queue(guarantee=percent(math.nan)), "guarantee"),
        (with_queue(limit={"cpus": Part(Basis.ABSOLUTE, math.inf)}), "limit"),
        (with_queue(task_min={"bad name": 1}), "not a resource name"),
        (with_queue(aging=-math.inf), "aging"),
        (with_queue(template=QueueSettings(name="x")), "no name"),
        (Settings(scheduler=SchedulerSettings(grace=math.inf)), "scheduler.grace"),
        (Settings(scheduler=SchedulerSettings(claim_share=math.nan)), "scheduler.claim_share"),
        (Settings(placement=(PlacementRule(queue="a.{"),)), r"placement\[1\].queue"),
    ],
)
def test_refused(settings, words):
    with pytest.raises(Invalid, match=words):
        validate(settings)


def test_what_hadoop_allows_is_accepted_and_only_the_real_error_is_named():
    queues = (
        ROOT,
        QueueSettings(name="root.a", guarantee=percent(80), limit=percent(50), default_priority=9, max_priority=1),
        QueueSettings(name="root.b", guarantee=percent(80), limit=percent(150), weight=-1),
    )
    with pytest.raises(Invalid) as caught:
        validate(Settings(queues=queues, placement=(PlacementRule(queue="nowhere"),)))
    assert str(caught.value) == "The configuration: queue[root.b].weight: -1 is negative. Write 0 or more."
