"""What passes between the forecaster and its workers."""

from typing import Any

from msgspec import Raw, Struct

from treadle.model.api import ErrorBody
from treadle.model.events import Submit
from treadle.model.usage import UsageQuery
from treadle.model.views import Estimate, JobInfo


class Question(Struct):
    """`now`, and one of the others."""

    now: float
    job: int | None = None
    submit: Submit | None = None
    usage: UsageQuery | None = None
    history: tuple[float, int | None] | None = None  # Since when, and before which job.
    settings: Any = None  # As JSON holds them.


class Answer(Struct):
    estimate: Estimate | None = None
    job: JobInfo | None = None
    error: ErrorBody | None = None
    report: Raw = Raw(b"null")
