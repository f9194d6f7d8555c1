import gc
import sys
import weakref
from types import SimpleNamespace

import pytest

from treadle.manager import garbage


class Cycle:
    def __init__(self):
        self.me = self


@pytest.fixture
def core():
    return SimpleNamespace(nodes=(), jobs=(), runs=())


@pytest.fixture
def tend_after(monkeypatch, core):
    clock, thresholds = SimpleNamespace(monotonic=lambda: 0.0), gc.get_threshold()
    monkeypatch.setattr(garbage, "time", clock)
    collector = garbage.Garbage(lambda: core)

    def tend(seconds, **news):
        now = clock.monotonic() + seconds
        clock.monotonic = lambda: now
        collector.tend(**news)

    yield tend
    gc.set_threshold(*thresholds)


def test_young_garbage_goes_by_the_clock(tend_after):
    young = weakref.ref(Cycle())
    tend_after(0.01)
    assert young()
    tend_after(0.3)
    assert not young()


def test_the_whole_heap_is_walked_only_once_it_has_grown(tend_after):
    kept = Cycle()
    old = weakref.ref(kept)
    tend_after(2)
    del kept
    tend_after(3600)
    assert old()
    growth = [object() for _ in range(sys.getallocatedblocks())]
    tend_after(3600)
    assert growth and not old()


def test_growth_that_new_work_explains_brings_no_walk(tend_after, core):
    kept = Cycle()
    old = weakref.ref(kept)
    tend_after(2)
    del kept
    growth = [object() for _ in range(sys.getallocatedblocks())]
    core.runs = range(garbage._BLOCKS_AT_START // garbage._BLOCKS_OF_A_RUN)
    tend_after(3600)
    assert growth and old()


def test_a_core_that_was_replaced_goes_at_once(tend_after):
    kept = Cycle()
    old = weakref.ref(kept)
    tend_after(2)
    del kept
    tend_after(0, core_was_replaced=True)
    assert not old()
