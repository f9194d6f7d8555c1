import math
from pathlib import Path

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from msgspec import structs

from treadle.config import keys, kinds, quantities
from treadle.config.changes import changes
from treadle.config.files import parse_toml
from treadle.config.kinds import Reading
from treadle.config.load import load_settings
from treadle.config.read import read_settings, settings_from
from treadle.config.write import to_toml
from treadle.model.settings import Basis, Part, QueueSettings, Settings

PROJECT = Path(__file__).parents[2]
TABLES = [each for each in vars(keys).values() if isinstance(each, kinds.Table)]

words = st.text(min_size=1, max_size=6).filter(lambda text: text == text.strip())
amounts = {
    "cpus": st.floats(0, 1e9),
    "memory": st.integers(0, 2**53),
    "example.org/fpga": st.integers(0, 100),
}
relative = st.builds(Part, st.sampled_from([basis for basis in Basis if basis != "absolute"]), st.floats(0, 10))
portions = st.fixed_dictionaries(
    {},
    optional={"*": relative}
    | {name: relative | st.builds(Part, st.just(Basis.ABSOLUTE), amount) for name, amount in amounts.items()},
)


def values(kind, depth=0):
    match kind:
        case kinds.Flag():
            return st.booleans()
        case kinds.Text():
            return words
        case kinds.Number():
            finite = (st.integers if kind.whole else st.floats)(kind.least, kind.most)
            return finite | st.just(math.inf) if kind.endless else finite
        case kinds.Choice():
            return st.sampled_from(list(kind.options.values()))
        case quantities.Size():
            return st.integers(1, 2**53 - 1)
        case quantities.Portions():
            return portions
        case quantities.Amounts():
            return st.fixed_dictionaries({}, optional=amounts)
        case kinds.ListOf():
            return st.lists(values(kind.item), max_size=2).map(tuple)
        case kinds.Rows():
            return st.lists(values(kind.row), max_size=2).map(tuple)
        case kinds.ByName():
            return st.dictionaries(words, values(kind.item), max_size=2)
    return tables(kind, depth)


@st.composite
def tables(draw, table, depth):
    optional = [key for key in table.kinds if key != "reject" and (depth < 2 or "template" not in key)]
    chosen = draw(st.lists(st.sampled_from(optional), max_size=8, unique=True))
    fields = {"name": ""} if table is keys.TEMPLATE else {}
    return table.struct(
        **fields | {key: draw(values(table.kinds[key], depth + 1)) for key in (*table.required, *chosen)}
    )


@st.composite
def whole_settings(draw):
    paths = ["root"]
    for name in draw(st.lists(st.sampled_from(["a", "root", "é-1", 'q"']), min_size=1, max_size=4)):
        path = f"{draw(st.sampled_from(paths))}.{name}"
        assume(path not in paths)
        paths.append(path)
    queues = tuple(structs.replace(draw(values(keys.TEMPLATE)), name=path) for path in paths)
    fields = {
        field: keys.SETTINGS.spelled.get(field, field) for field in Settings.__struct_fields__ if field != "queues"
    }
    return Settings(queues=queues, **{field: draw(values(keys.SETTINGS.kinds[key])) for field, key in fields.items()})


@settings(max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(whole_settings())
def test_what_is_written_reads_back_exactly(original):
    # Random values need not make sense together, so the problems are passed over; a key left unread would differ.
    assert read_settings(parse_toml(to_toml(original).encode(), "written"), Reading()) == original


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.struct.__name__)
def test_every_setting_has_a_key(table):
    fields = {table.spelled.get(field, field) for field in table.struct.__struct_fields__}
    assert fields - {"name"} == set(table.kinds) - {"name", "reject"}


def test_the_output_is_what_a_person_would_write():
    text = """\
admins = ["ops"]

[scheduler]
grace = "1m30s"

[[queue]]
name = "prod"
guarantee = "60%"
limit = { cpus = 200, memory = "1.5T" }
weight = 2

[queue.partitions.gpu]
guarantee = "2 shares"

[queue.template]
reclaim_after = "never"

[[placement]]
users = ["eve"]
reject = true
"""
    assert to_toml(settings_from(parse_toml(text.encode(), "test"))) == text


def test_the_example_survives_conversion():
    example = load_settings(PROJECT / "examples/treadle.toml")
    assert settings_from(parse_toml(to_toml(example).encode(), "converted")) == example


def test_changes_are_named_by_key():
    root = QueueSettings(name="root")
    old = Settings(queues=(root, QueueSettings(name="root.a", weight=1), QueueSettings(name="root.b")))
    new = settings_from({"scheduler": {"grace": "5s"}, "queue": [{"name": "a", "weight": 2}, {"name": "c"}]})
    assert list(map(str, changes(old, new))) == [
        'scheduler.grace: the default -> "5s"',
        "queue[root.a].weight: 1 -> 2",
        "queue[root.c]: added",
        "queue[root.b]: removed",
    ]
    assert changes(new, new) == []
