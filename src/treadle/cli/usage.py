"""`treadle usage`."""

import csv
import re
import sys
from typing import Any, Final

import click

from treadle.cli.output import json_option, print_json, print_table, say, say_notes
from treadle.cli.session import connected
from treadle.model.moments import format_local
from treadle.model.text import printable
from treadle.model.usage import MOST_USAGE_ROWS, Grouping, Usage, UsageRow

_JOBS_IN_A_TABLE: Final = 50
_FORMULA: Final = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+@-])""")
_LABELS: Final = {"user": ("user",), "queue": ("queue",), "job": ("job", "name", "user", "queue")}
_FIGURES: Final = {
    "cpu_hours": "CPU HOURS",
    "cpu_hours_used": "USED",
    "cpu_used_percent": "%",
    "memory_gib_hours": "GiB HOURS",
    "memory_gib_hours_used": "AT PEAK",
    "memory_used_percent": "%",
    "gpu_hours": "GPU HOURS",
}


@click.command()
@click.option("--by", type=click.Choice(list(_LABELS), case_sensitive=False), default="user", help="Default: user.")
@click.option("--since", metavar="WHEN", help="Such as 7d, yesterday or 2027-03-01. Default: 30 days before the end.")
@click.option("--until", metavar="WHEN", help="A day stands for its start. Default: now.")
@click.option("--user", "-u", metavar="NAME", help="Only this user's jobs.")
@click.option("--queue", "-q", metavar="NAME", help="Only this queue, and those beneath it.")
@click.option("--limit", "-n", type=click.IntRange(1, MOST_USAGE_ROWS), metavar="N", help="Only the N largest.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
def usage(by: Grouping, limit: int | None, as_csv: bool, as_json: bool, **options: Any) -> None:
    """Print CPU, memory and GPU hours over a period, asked beside used."""
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    if by == "job" and not (limit or as_csv or as_json):
        limit = _JOBS_IN_A_TABLE
    found = connected().usage(by, limit=limit, **options)
    if as_json:
        print_json(found)
        return
    if as_csv:
        _print_csv(found)
    else:
        _print_table(found)
    say_notes(found.notes)


def _print_table(found: Usage) -> None:
    period = f"{format_local(found.since)} to {format_local(found.until)}"
    if not found.rows:
        say(f"No such job ran from {period}. --since goes further back.")
        return
    labels = _LABELS[found.by]
    rows = [[*(getattr(row, name) for name in labels), *_figures(row)] for row in found.rows]
    total = ["Total", *[""] * (len(labels) - 1), *_figures(found.total)]
    print_table([*map(str.upper, labels), *_FIGURES.values()], [*rows, total])
    sys.stdout.flush()
    more = f" The total includes {found.more:,} more; see --limit and --csv." if found.more else ""
    say(f"From {period}. Use is known once a run has ended.{more}")


def _figures(row: UsageRow) -> list[str | None]:
    return [_figure(getattr(row, name), name) for name in _FIGURES]


def _figure(value: float | None, name: str) -> str | None:
    if value is None:
        return None
    if name.endswith("percent"):
        return f"{value:.0f}%"
    return "<0.01" if 0 < value < 0.005 else f"{value:,.2f}"


def _print_csv(found: Usage) -> None:
    columns = [*_LABELS[found.by], *_FIGURES]
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_cell(getattr(row, name)) for name in columns] for row in found.rows)


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula, also after a separator of its own choice."""
    if not isinstance(value, str):
        return value
    return _FORMULA.sub("'", printable(value))
