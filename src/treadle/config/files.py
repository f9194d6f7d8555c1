"""Reading the files that users write."""

import os
from typing import Any, Final

import tomli  # Compiled, and three times as fast as tomllib.

from treadle.model.errors import Invalid
from treadle.model.units import format_size

MOST_FILE_BYTES: Final = 64 << 20


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    return parse_toml(read_bytes(path), str(path))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(MOST_FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > MOST_FILE_BYTES:
        raise Invalid(f"{path} is larger than the limit of {format_size(MOST_FILE_BYTES)}. Is it the right file?")
    return data


def parse_toml(data: bytes, source: str) -> dict[str, Any]:
    try:
        return tomli.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{source}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except tomli.TOMLDecodeError as error:
        raise Invalid(f"{source}, line {error.lineno}: {_syntax_problem(error)}") from None
    except RecursionError:
        raise Invalid(f"{source} nests tables or lists too deeply. Is it the right file?") from None
    except ValueError:
        raise Invalid(f"{source} holds a number with thousands of digits. Write a smaller one.") from None


def _syntax_problem(error: tomli.TOMLDecodeError) -> str:
    line = error.doc.split("\n", error.lineno)[error.lineno - 1].strip()
    if error.msg.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        fix = "State each key once; to repeat a section such as [[queue]], write it in double brackets."
    else:
        fix = 'Write each line as key = value, with text, sizes and percentages in straight quotes: "60%".'
    return f"this is not valid TOML ({error.msg}, at column {error.colno}): {line[:100]!r}. {fix}"
