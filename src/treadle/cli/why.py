"""`treadle why`."""

import sys
from typing import Final

import click

from treadle.cli.describe import cause_fields, estimate_fields, outcome, task_counts, title
from treadle.cli.options import job_argument
from treadle.cli.output import (
    json_option,
    print_fields,
    print_json,
    print_lines,
)
from treadle.cli.session import connected
from treadle.model.jobs import JobState
from treadle.model.text import as_configured

_LABEL_WIDTH: Final = len("Estimate:")


@click.command()
@job_argument
@json_option
def why(job: str, as_json: bool) -> None:
    """Say what a job waits for, the setting that would change that, and when it should start."""
    found = connected().job(job)
    info = found.info
    if as_json:
        print_json(found.why())
    elif info.ended:
        print_lines([outcome(info)])
    elif info.waiting_on:
        partly = info.state is JobState.RUNNING
        rest = ", and more of its tasks wait" if partly else ""
        print_lines([f"{title(info)} is {info.state} in {as_configured(info.queue)}{rest}."])
        print_fields([("Tasks", task_counts(info) if partly else None), *cause_fields(info)], _LABEL_WIDTH, fold=True)
        sys.stdout.flush()  # On a large cluster, the estimate takes seconds.
        print_fields(estimate_fields(found.why()), _LABEL_WIDTH, fold=True)
    else:
        print_lines([f"{title(info)} is {info.state}, and waits for nothing."])
