import math
from pathlib import Path

import pytest

from treadle.config.files import MOST_FILE_BYTES, parse_toml, read_toml
from treadle.config.load import load_settings
from treadle.config.read import settings_from
from treadle.model.errors import Invalid
from treadle.model.settings import MOST_QUEUES, Basis, Order, Part, PlacementRule, Settings

EXAMPLE = Path(__file__).parents[2] / "examples" / "treadle.toml"


def read(text):
    return settings_from(parse_toml(text.encode(), "test"))


def refusal(text):
    with pytest.raises(Invalid) as caught:
        read(text)
    return str(caught.value)


def queue(lines):
    return f'[[queue]]\nname = "a"\n{lines}\n'


def names(text):
    return [each.name for each in read(text).queues]


def test_a_document_with_no_keys_gives_the_defaults():
    assert read("") == Settings()


def test_with_queues_there_are_only_those_and_their_parents():
    assert names('queue = [{name = "prod.etl"}, {name = "root.dev"}]') == [
        "root",
        "root.prod",
        "root.prod.etl",
        "root.dev",
    ]


def test_a_parent_may_stand_after_its_child():
    settings = read('queue = [{name = "a.b"}, {name = "a", weight = 2}, {name = "root", order = "fifo"}]')
    assert [(each.name, each.weight, each.order) for each in settings.queues] == [
        ("root", None, Order.FIFO),
        ("root.a", 2, None),
        ("root.a.b", None, None),
    ]


def test_settings_on_root_alone_keep_the_default_queue_unless_root_makes_its_own():
    assert names('queue = [{name = "root", order = "fifo"}]') == ["root", "root.default"]
    assert names('[[queue]]\nname = "root"\n[queue.template]') == ["root"]


@pytest.mark.parametrize(
    ("spelling", "portion"),
    [
        ('"60%"', {"*": Part(Basis.PARENT, 0.6)}),
        ('" 12.5 % of parent"', {"*": Part(Basis.PARENT, 0.125)}),
        ('"30% of the Cluster"', {"*": Part(Basis.CLUSTER, 0.3)}),
        ('"50% of rest"', {"*": Part(Basis.REST, 0.5)}),
        ('"2 shares"', {"*": Part(Basis.SHARES, 2)}),
        ("0", {"*": Part(Basis.PARENT, 0)}),
        (
            '{ cpus = 4, memory = "1 gb", gpus = "50%", "*" = "1 share" }',
            {
                "cpus": Part(Basis.ABSOLUTE, 4),
                "memory": Part(Basis.ABSOLUTE, 1 << 30),
                "gpus": Part(Basis.PARENT, 0.5),
                "*": Part(Basis.SHARES, 1),
            },
        ),
    ],
)
def test_portions(spelling, portion):
    assert read(queue(f"guarantee = {spelling}")).queues[1].guarantee == portion


def test_durations_fractions_and_never():
    found = read(queue('aging = "1h30m"\nreclaim_after = "Never"\nuser_least_share = "25%"')).queues[1]
    assert (found.aging, found.reclaim_after, found.user_least_share) == (5400, math.inf, 0.25)


def test_templates_partitions_and_rules():
    settings = read(
        queue('[queue.template]\nmax_jobs = 3\n[queue.partitions.gpu]\nlimit = "10%"')
        + '[[placement]]\nusers = ["eve"]\nreject = true\n[[placement]]\nqueue = "a.{user}"'
    )
    assert settings.queues[1].template.max_jobs == 3
    assert settings.queues[1].partitions["gpu"].limit == {"*": Part(Basis.PARENT, 0.1)}
    assert settings.placement == (PlacementRule(users=("eve",)), PlacementRule(queue="a.{user}"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (queue('garantee = "5%"'), ["queue[root.a].garantee", "Did you mean 'guarantee'"]),
        ('[[queues]]\nname = "a"', ["queues", "Did you mean 'queue'"]),
        ('[queue]\nname = "a"', ["[[queue]]"]),
        (queue('grace = "5s"'), ["belongs under [scheduler]"]),
        ("[[node]]\ncpus = 1", ["treadle simulate"]),
        ("[[queue]]\nweight = 1", ["queue[1].name", "missing"]),
        (queue('guarantee = "-1%"'), ["queue[root.a].guarantee", "negative"]),
        (queue("guarantee = -1"), ["queue[root.a].guarantee", "negative"]),
        (queue("guarantee = 60"), ['"60%"']),
        (queue('guarantee = "160%"'), ["at most 100%"]),
        (queue("limit = { cpus = -1 }"), ["limit.cpus", "between 0"]),
        (queue("limit = { cpu = 1 }"), ["limit.cpu", "'cpus'"]),
        (queue("limit = { memory = 64 }"), ["limit.memory", "64G"]),
        (queue('limit = "2 shares"'), ["only be a guarantee"]),
        (queue("weight = -2"), ["weight", "-2 is negative"]),
        (queue("weight = nan"), ["weight", "out of range"]),
        (queue("weight = " + "9" * 400), ["weight", "out of range"]),
        (queue("max_jobs = 1.5"), ["whole number"]),
        (queue("aging = 60"), ["no unit", "60s"]),
        (queue("aging = -60"), ["negative"]),
        (queue('aging = "0s"'), ["cannot be 0"]),
        (queue('order = "fiffo"'), ["Did you mean 'fifo'"]),
        (queue('stopped = "yes"'), ["true or false"]),
        (queue('submitters = "ann,bob"'), ["a list"]),
        (queue("user_least_share = 25"), ['"25%"']),
        (queue('user_least_share = "125%"'), ["at most 100%"]),
        (queue("user_weights = { john.doe = 2 }"), ["in quotes"]),
        (queue('guarantee = "60%"\nlimit = "50%"'), ["60% is above the limit, 50%"]),
        (queue("guarantee = { cpus = 9 }\nlimit = { cpus = 8 }"), ["cpus = 9 is above the limit"]),
        (queue('default_time_limit = "2d"\nmax_time_limit = "1d"'), ["2d is above max_time_limit, 1d"]),
        (queue("default_priority = 9\nmax_priority = 5"), ["9 is above max_priority, 5"]),
        (
            'queue = [{name = "a", task_max = {memory = "1G"}}, {name = "a.b", task_default = {memory = "2G"}}]',
            ["queue[root.a.b].task_default.memory", "2G is above task_max, 1G"],
        ),
        (queue("[queue.template]\nweight = -1"), ["queue[root.a].template.weight"]),
        ('queue = [{name = "a", guarantee = "60%"}, {name = "b", guarantee = "50%"}]', ["root.a, root.b", "110%"]),
        (
            'queue = [{name = "a", guarantee = "60%"}, {name = "b", guarantee = {gpus = "50%", "*" = "40%"}}]',
            ["of gpus", "110%"],
        ),
        ('queue = [{name = "a"}, {name = "root.a"}]', ["queue[root.a]", "twice"]),
        ('queue = [{name = "a..b"}]', ["not a queue's name"]),
        ('queue = [{name = "my queue"}]', ["no spaces"]),
        (f'queue = [{{name = "{"a." * 5000}a"}}]', ["32 levels"]),
        (queue(f"[queue{'.template' * 40}]"), ["32 deep"]),
        ('partition = [{name = "p"}, {name = "p"}]', ["partition[p]", "2 times"]),
        ('[[placement]]\nusers = ["x"]', ["placement[1]", "names no queue"]),
        ('[[placement]]\nqueue = "default"\nreject = true', ["both"]),
        ('[[placement]]\nqueue = "{usr}"', ["{usr}", "Did you mean 'user'"]),
        ('[[placement]]\nqueue = "defualt"', ["no queue root.defualt", "root.default"]),
        ('[[placement]]\nqueue = "users.{user}"', ["no queue root.users"]),
        ("[scheduler]\nenforced = []", ["count nothing"]),
        ('[scheduler]\nenforced = ["cpus", "mem"]', ["scheduler.enforced.mem", "'memory'"]),
        ('[history]\nkeep = "6M"', ["history.keep", "6min for minutes", "186d for months"]),
        ("[history]\nmax_jobs = 0", ["history.max_jobs", "1 or more"]),
        ('excluded_nodes = ["n1, n2"]', ["excluded_nodes", "one name"]),
        ("[[placement]]\nusers = []\nreject = true", ["placement[1].users", "every job"]),
        ('[[placement]]\nusers = ["@guests"]\nreject = true', ["placement[1].users", "groups ="]),
        ('[[placement]]\ngroups = ["@guests"]\nreject = true', ["placement[1].groups", "without the @"]),
        ("a = 60%", ["line 1", "quotes"]),
        ("[scheduler]\n[scheduler]", ["line 2", "once"]),
        ("a = " + "[" * 5000, ["too deeply"]),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_key_cause_and_fix(text, words):
    message = refusal(text)
    assert [word for word in words if word not in message] == [], message
    assert "errors:" not in message


def test_a_percentage_of_a_small_guarantee_may_exceed_that_of_a_large_limit():
    assert names('queue = [{name = "a", guarantee = "10%"}, {name = "a.b", guarantee = "100%", limit = "50%"}]')


def test_all_errors_come_at_once():
    message = refusal('[scheduler]\ngrace = 5\n[[queue]]\nname = "a"\nweight = -1\nordr = 1\n[[queue]]\nname = "a"')
    assert "4 errors" in message
    assert all(key in message for key in ("scheduler.grace", ".weight", ".ordr", "twice"))


def test_thousands_of_errors_are_counted_but_not_all_shown():
    message = refusal("".join(f'[[queue]]\nname = "q{n}"\nwieght = 1\n' for n in range(3000)))
    assert "3000 errors" in message
    assert message.endswith("and 2800 more.")


def test_too_many_queues():
    with pytest.raises(Invalid, match="more than 100,000 queues"):
        settings_from({"queue": [{"name": "q"}] * (MOST_QUEUES + 1)})


def test_a_file_saved_on_windows_means_the_same(tmp_path):
    saved = tmp_path / "treadle.toml"
    saved.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert load_settings(saved) == load_settings(EXAMPLE)


def test_files_that_cannot_be_read(tmp_path):
    path = tmp_path / "treadle.toml"
    with pytest.raises(Invalid, match="No such file"):
        read_toml(path)
    path.write_text("a = 1", encoding="utf-16")
    with pytest.raises(Invalid, match="Save the file as UTF-8"):
        read_toml(path)
    with path.open("wb") as file:
        file.truncate(MOST_FILE_BYTES + 1)
    with pytest.raises(Invalid, match="limit of 64M"):
        read_toml(path)


@pytest.mark.parametrize("name", ["treadle.toml", "fair-scheduler.xml"])
def test_a_file_that_a_failed_copy_left_empty_is_refused(tmp_path, name):
    (tmp_path / name).write_text("\n")
    with pytest.raises(Invalid, match="is empty"):
        load_settings(tmp_path / name)
