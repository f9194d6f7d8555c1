"""Tables as programs write them and as spreadsheets save them again: any separator, title lines, local numbers."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.sim.traces.trace import Skip

MOST_TITLE_LINES: Final = 200
Cells: TypeAlias = dict[str, str]
"""A row's cells that are not empty, by column."""

_SEPARATORS: Final = ",;\t|"
_NOT_DATA: Final = re.compile(r"\s*(?:```|#\s|$)")
_TOTAL: Final = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE)
_GROUPING: Final = " \u00a0\u202f'\u2019"
_NEGATIVE: Final = re.compile(r"\((.+)\)|(.+)-|\u2212(.+)")
_NUMBER_WITH: Final = {
    mark: re.compile(rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}


def column_name(heading: str) -> str:
    """`Time Limit`, `time-limit` and `TimeLimit` are one name."""
    return re.sub(r"[\W_]", "", heading).lower()


def split_lines(lines: list[str], separator: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each row with the index of its first line. A space stands for any run of blanks."""
    if separator == " " or not quoted:
        yield from ((index, line.split(separator.strip(" ") or None)) for index, line in enumerate(lines))
        return
    reader, index = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False), 0
    try:
        for cells in reader:
            yield index, cells
            index = reader.line_num
    except csv.Error:
        raise Invalid(f"A cell is longer than {csv.field_size_limit():,} characters. Is a quote left open?") from None


class Table:
    def __init__(self, headings: list[str], rows: list[tuple[int, list[str]]], separator: str) -> None:
        self.headings = [heading.strip() for heading in headings]
        self.columns = [column_name(heading) for heading in headings]
        self.separator = separator
        self.whole_numbers = False  # The format has no others, which can tell what a point means.
        # By line number, without empty rows, remarks, totals and repeats of the header.
        self.rows = [
            (line, cells)
            for line, cells in rows
            if cells != headings and not _NOT_DATA.match(next(filter(str.strip, cells), ""))
        ]
        # Higher up, it is a name.
        while self.rows and _TOTAL.fullmatch(next(filter(str.strip, self.rows[-1][1]))):
            self.rows.pop()

    def named(self, cells: list[str]) -> Cells:
        if any(map(str.strip, cells[len(self.columns) :])):
            raise Skip("it has more cells than the header")
        return {column: text for column, cell in zip(self.columns, cells, strict=False) if (text := cell.strip())}

    def require_unique(self) -> None:
        uses = Counter(self.columns)
        for column, heading in zip(self.columns, self.headings, strict=True):
            if column and uses[column] > 1:
                raise Invalid(f"Two columns are named '{heading}'. Keep one.")

    def amount(self, cells: Cells, column: str, default: float | None = None) -> float:
        if column not in cells and default is not None:
            return default
        number = self.number(cells.get(column, ""))
        if number is None or number < 0:
            heading = self.headings[self.columns.index(column)]
            raise Skip(f"its {heading} is not a number of 0 or more", repr(cells.get(column, "")))
        return number

    def number(self, text: str) -> float | None:
        if text.removeprefix("-").isdecimal() and len(text) < 19:
            return int(text)
        values = {_value(text, mark) for mark in self._decimal_marks}
        if len(values) > 1:
            line = next(line for line, cells in self.rows if text in map(str.strip, cells))
            raise Invalid(
                f"line {line}: '{text}' may have a decimal mark or a thousands separator. "
                "Save the numbers without thousands separators, or with commas between the cells."
            )
        return values.pop()

    @cached_property
    def _decimal_marks(self) -> str:
        """Both, where no number in the file tells."""
        for _, cells in self.rows:
            for cell in cells:
                if "." in cell or "," in cell:
                    kinds = int if self.whole_numbers else int | float
                    marks = [mark for mark in ".," if isinstance(_value(cell.strip(), mark), kinds)]
                    if len(marks) == 1:
                        return marks[0]
        return "." if self.separator in ",| " else ".,"


def _value(text: str, mark: str) -> float | None:
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[negative.lastindex or 0]}"
    if not _NUMBER_WITH[mark].fullmatch(text):
        return None
    try:
        number = float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(mark, "."))
    except ValueError:
        return None
    return None if not math.isfinite(number) else int(number) if number.is_integer() else number


def find_table(lines: list[str], is_header: Callable[[set[str]], bool]) -> Table | None:
    for index, line in enumerate(lines[:MOST_TITLE_LINES]):
        if len(line) > csv.field_size_limit():
            return None
        for separator in sorted(_SEPARATORS, key=lambda separator: -line.count(separator))[:2]:
            # Slurm separates by bars and quotes nothing, so there a quote is part of a job's name.
            quoted = separator != "|" or '"|' in line
            _, headings = next(split_lines([line], separator, quoted), (0, []))
            if is_header({column_name(heading) for heading in headings} - {""}):
                rows = split_lines(lines[index + 1 :], separator, quoted)
                return Table(headings, [(index + 2 + row, cells) for row, cells in rows], separator)
    return None
