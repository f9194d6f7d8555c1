"""The geometry of charts. The macros in templates/charts.html draw it as SVG, with no script and no inline style."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

COLORS: Final = 8  # Any further series is grey.
_RULES: Final = 4


class Band(NamedTuple):
    name: str
    color: int
    area: str
    edge: str


class Chart(NamedTuple):
    """In a box of one unit for each column, and 100 high."""

    bands: list[Band]
    ceiling: str
    values: list[str]  # Labels, from the bottom up.
    tips: list[str]  # One for each column.


def stacked(
    series: Mapping[str, Sequence[float]],
    label: Callable[[float], str],
    ceiling: Sequence[float] = (),
    rules: int = _RULES,
    binary: bool = False,
    reach: float = 0,
) -> Chart:
    """Series of equal length, one above the other, under an optional line. `binary` suits bytes.

    The scale goes at least to `reach`, so that charts can share one.
    """
    sums = [sum(column) for column in zip(*series.values(), strict=True)]
    highest = max([*sums, *ceiling, reach])
    rules = min(rules, max(math.ceil(highest), 1))
    step = _round_step(highest / rules, binary)
    top, bands, below = step * rules, [], [0.0] * len(sums)
    for color, (name, values) in enumerate(series.items()):
        above = [low + value for low, value in zip(below, values, strict=True)]
        edge = _steps(above, top)
        bands.append(Band(name, min(color, COLORS), " ".join(edge + _steps(below, top)[::-1]), " ".join(edge)))
        below = above
    tips = [
        "\n".join(f"{name}: {label(values[column])}" for name, values in reversed([*series.items()]) if values[column])
        or "None"
        for column in range(len(sums))
    ]
    labels = [label(step * rule) if rule else "0" for rule in range(rules + 1)]
    return Chart(bands, " ".join(_steps(ceiling, top)), labels, tips)


def _steps(values: Sequence[float], top: float) -> list[str]:
    """The corners of a line that keeps each value for its whole column."""
    heights = [round(100 - 100 * value / top, 1) for value in values]
    corners = []
    for column, height in enumerate(heights):
        if column == 0 or height != heights[column - 1]:
            corners.append(f"{column},{height}")
        if column == len(heights) - 1 or height != heights[column + 1]:
            corners.append(f"{column + 1},{height}")
    return corners


def _round_step(least: float, binary: bool) -> float:
    if least <= 1:
        return 1
    unit = 1024.0 ** math.floor(math.log(least, 1024)) if binary else 1
    power = 10.0 ** math.floor(math.log10(max(least / unit, 1)))
    factors = (1, 2, 3, 4, 5, 6, 8, 10) if power == 1 else (1, 1.2, 1.6, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return next((factor * power * unit for factor in factors if factor * power * unit >= least), least)


def percent(part: float, whole: float) -> str:
    """A length for SVG, never beyond the whole."""
    return f"{min(max(100 * part / whole, 0), 100) if whole else 0:.2f}%"
