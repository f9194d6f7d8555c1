"""How bytes that are not UTF-8 travel in a Launch."""

import re

from treadle.model.errors import Invalid


def escape_bytes(text: str) -> str:
    """Makes an argument, a variable or a path from the operating system fit for a Launch.

    JSON cannot hold bytes that are not UTF-8, and no argument can hold NUL. So each such byte travels as NUL and two
    hex digits, and the agent turns it back with `unescape_bytes`.
    """
    if "\0" in text:
        raise Invalid(f"{text!r} holds a NUL character, which no command, variable or path can. Take it out.")
    return text if text.isascii() else re.sub("[\udc80-\udcff]", lambda byte: f"\0{ord(byte[0]) & 0xFF:x}", text)


def unescape_bytes(text: str) -> str:
    if "\0" not in text:
        return text
    return re.sub("\0([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), text)
