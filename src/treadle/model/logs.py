"""The logs of managers and agents: one line for each record, as text or as JSON."""

import json
import logging
import os
from datetime import UTC, datetime
from typing import Final

from treadle.model.errors import Invalid
from treadle.model.text import printable

FORMAT_VARIABLE: Final = "TREADLE_LOG_FORMAT"
LEVEL_VARIABLE: Final = "TREADLE_LOG_LEVEL"


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        """Further lines are indented, so that a name with a line break cannot pass for a record."""
        return "\n    ".join(map(printable, super().format(record).split("\n")))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """`extra={"fields": {...}}` adds to the object."""
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def set_up_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if _choice(FORMAT_VARIABLE, "text", "json") == "json" else _Text())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("treadle").setLevel(_choice(LEVEL_VARIABLE, "info", "debug", "warning", "error").upper())


def _choice(variable: str, *allowed: str) -> str:
    """The first is the default."""
    value = os.environ.get(variable, "").strip().lower() or allowed[0]
    if value not in allowed:
        raise Invalid(f"{variable} is {value!r}. Set it to one of {', '.join(allowed)}.")
    return value
