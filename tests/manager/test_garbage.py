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
def tend_after(monkeypatch):
    clock, thresholds = SimpleNamespace(monotonic=lambda: 0.0), gc.get_threshold()
    monkeypatch.setattr(garbage, "time", clock)
    collector = garbage.Garbage()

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
    tend_after(0.2)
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


def test_a_core_that_was_replaced_goes_at_once(tend_after):
    kept = Cycle()
    old = weakref.ref(kept)
    tend_after(2)
    del kept
    tend_after(0, core_was_replaced=True)
    assert not old()
