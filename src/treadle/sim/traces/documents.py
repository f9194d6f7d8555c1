"""JSON as Hadoop's tools write it: objects one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any, Final, TypeAlias

from treadle.model.errors import Invalid
from treadle.sim.traces.trace import Skip

Document: TypeAlias = dict[str, Any]
_BLANKS: Final = re.compile(r"[\s,]*")
_LARGEST: Final = 1 << 63


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*(?:(?://|```).*\s*)?(?:\[\s*)?\{", text))


def documents(text: str) -> Iterator[Document]:
    """A list at the top stands for its objects."""
    decoder, position = json.JSONDecoder(), 0
    while (position := _skip_blanks(text, position)) < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise Invalid(
                f"line {error.lineno}: this is not valid JSON ({error.msg}, at column {error.colno}). "
                "Mend it there, or fetch the file again if it was cut short."
            ) from None
        except (RecursionError, ValueError):
            raise Invalid("Its JSON nests too deeply, or has too long a number. Is it the right file?") from None
        yield from (each if isinstance(each, dict) else {} for each in (value if isinstance(value, list) else [value]))


def _skip_blanks(text: str, position: int) -> int:
    blanks = _BLANKS.match(text, position)
    return blanks.end() if blanks else position


def number(document: Document, key: str, default: float | None = None) -> float:
    """Hadoop reads numbers in quotes too."""
    value = document.get(key)
    if value is None and default is not None:
        return default
    try:
        if value is not None and not isinstance(value, bool) and abs(found := float(value)) <= _LARGEST:
            return found
    except (TypeError, ValueError, OverflowError):
        pass
    raise Skip(
        f"it has no {key}" if value is None else f"its {key} is not a number", "" if value is None else repr(value)
    )


def moment(document: Document, key: str) -> float:
    """Seconds, from milliseconds since the epoch."""
    if 1e9 <= (milliseconds := number(document, key)) < 1e10:
        raise Skip(f"its {key} is in seconds, not milliseconds")
    return milliseconds / 1000


def text_of(document: Document, key: str) -> str:
    value = document.get(key)
    return "" if value is None else str(value).strip().encode(errors="backslashreplace").decode()


def objects(document: Document, key: str) -> list[Document]:
    value = document.get(key) or []
    found = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in found):
        raise Skip(f"its {key} is not a list of objects")
    return found
