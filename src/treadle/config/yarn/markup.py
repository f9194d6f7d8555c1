"""Parses XML without reaching for anything outside the file."""

from pathlib import Path
from typing import TypeAlias

from lxml import etree

from treadle.config.files import read_bytes
from treadle.model.errors import Invalid

Element: TypeAlias = etree._Element


def read_xml(path: Path) -> Element:
    return parse_xml(read_bytes(path), path)


def parse_xml(data: bytes, path: Path) -> Element:
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)  # type: ignore[arg-type]
    try:
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line ")[0].strip()
        raise Invalid(f"{path}, line {error.lineno}: this is not well-formed XML ({cause}). {_fix(cause)}") from None


def _fix(cause: str) -> str:
    if "empty" in cause or "Start tag expected" in cause:
        return "Is it the right file, and was it copied whole?"
    if "depth" in cause:
        return "Nest fewer elements, or close each before the next begins."
    if "ntity" in cause:
        return "Write & as &amp;. Entities from other files are never read: use xi:include."
    if "ncoding" in cause:
        return "Save the file as UTF-8, or name its true encoding in the <?xml ...?> line."
    if "hyphen" in cause:
        return "A comment cannot hold -- or another comment. Remove that."
    if "declaration" in cause:
        return "Remove whatever stands before the <?xml ...?> line."
    return "Close each element and comment, in the order of opening."


def tag_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def place_of(path: Path, element: Element) -> str:
    return f"{path.name}, line {element.sourceline}"
