"""What a benchmark module needs: `@row` to declare a row of the table, and `result` for each of its lines."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    figures: Callable
    only_when_named: bool


ROWS = {}


def row(name, only_when_named=False):
    """Declares a function that yields results. It runs in a process of its own, and raises if it cannot measure."""

    def declare(figures):
        if name in ROWS:
            raise ValueError(f"Two modules declare the row {name}")
        ROWS[name] = Row(name, figures, only_when_named)
        return figures

    return declare


def median_and_spread(samples):
    """Spread is half the distance between the quartiles, as a part of the median. A lone figure has none."""
    samples = [samples] if isinstance(samples, int | float) else list(samples)
    median = statistics.median(samples)
    if len(samples) < 2 or not median:
        return median, None
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return median, (high - low) / 2 / abs(median)


def result(case, ours, unit, peer=None, beside="", higher_is_better=False, target=None):
    """`ours` and `peer` are each a figure or a list of samples. A ratio above 1 means that Treadle is ahead.

    `target` is the least ratio that will do. For a fixed limit, give it as `peer`, with a target of 1.
    """
    ours, spread = median_and_spread(ours)
    ratio = peer_spread = None
    if peer is not None:
        peer, peer_spread = median_and_spread(peer)
        above, below = (ours, peer) if higher_is_better else (peer, ours)
        ratio = above / below if below else None
    figures = {"case": case, "ours": ours, "peer": peer, "ratio": ratio, "unit": unit, "beside": beside}
    return {**figures, "spread": spread, "peer_spread": peer_spread, "target": target}


def timed(work, times, scale=1):
    """The seconds that each of several calls takes; with a scale of 1000, the milliseconds."""
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        samples.append(scale * (time.perf_counter() - began))
    return samples
