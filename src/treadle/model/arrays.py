"""The numbers of `--array`, which are never written out: a million of them are one range."""

import re
from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Final

from treadle.model.errors import Invalid

_MOST_CHARACTERS: Final = 128 << 10
_PART: Final = re.compile(r"(\d{1,18})(?:(?:-|\.\.)(\d{1,18})(?::(\d{1,18}))?)?", re.ASCII)


class Array:
    """From text such as `1-100:2` or `1,5,10-20`. A first number with leading zeros sets its range's width."""

    def __init__(self, text: str) -> None:
        if len(text) > _MOST_CHARACTERS:
            raise Invalid("array is over 128 KiB of text. Write ranges, or give the numbers to `each`.")
        self._ranges = [_range(part) for part in "".join(text.split()).split(",")]
        self._starts = [0, *accumulate(len(numbers) for numbers, _ in self._ranges)]
        self.count = self._starts[-1]
        self.least = min(numbers[0] for numbers, _ in self._ranges)
        self.most = max(numbers[-1] for numbers, _ in self._ranges)

    def overlaps(self) -> bool:
        bounds = sorted((numbers[0], numbers[-1]) for numbers, _ in self._ranges)
        return any(first <= last for (_, last), (first, _) in pairwise(bounds))

    def value(self, task: int) -> str:
        place = bisect_right(self._starts, task) - 1
        numbers, width = self._ranges[place]
        return str(numbers[task - self._starts[place]]).zfill(width)


def _range(part: str) -> tuple[range, int]:
    if not (found := _PART.fullmatch(part)):
        raise Invalid(f"array takes numbers and ranges, as in 1-100, 0-99:2 or 1,5,10-20, not {part[:100]!r}.")
    first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
    if last < first or not step:
        raise Invalid(f"The range {part} is empty. Write FIRST-LAST:STEP, the smaller first, with a step of 1 or more.")
    return range(first, last + 1, step), len(found[1]) if found[1].startswith("0") else 0
