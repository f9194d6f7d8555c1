"""Text from others, made fit for a terminal or a log."""

import re
from typing import Final

# Controls, the marks that reorder text, and bytes that were not text.
_UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def as_configured(text: str) -> str:
    """Calls the child in which a reservable queue's ordinary jobs run by that queue's name, as the settings do."""
    return re.sub(r"(?<=\.)([^.\s]+)\.\1-default\b", r"\1", text) if "-default" in text else text


def printable(text: str) -> str:
    """One line that cannot steer a terminal, whoever wrote the text."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
