import random

import pytest

from tests.store.test_store import run
from treadle.model.jobs import Outcome
from treadle.store import feeds


def test_a_feed_says_what_the_database_would(store, monkeypatch):
    monkeypatch.setattr(feeds, "MOST_AT_ONCE", 8)
    dice, after, read = random.Random(1), 0, 0
    for _ in range(150):
        written = [run(number, number, Outcome.FAILED) for number in dice.sample(range(1, 20), dice.randint(0, 6))]
        if dice.random() < 0.1:
            with pytest.raises(ZeroDivisionError), store.transaction():
                store.put_runs(written)
                raise ZeroDivisionError
        else:
            with store.transaction():
                store.put_runs(written)
        if dice.random() < 0.6:
            after = max(after - 3, 0) if dice.random() < 0.1 else after  # Its last reply was lost.
            runs, last = store.feeds.read(1, after)
            assert (runs, last) == store.history.runs_changed(1, after=after, limit=8)
            after, read = last, read + len(runs)
    assert read > 200
