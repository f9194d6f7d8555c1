"""Fills the templates. Every value is escaped."""

from functools import cache
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from treadle.model.activity import CONSOLE_PATH
from treadle.model.resources import format_resources
from treadle.model.text import as_configured, printable
from treadle.web import charts, words


def address(*parts: object, **query: object) -> str:
    """Of a page, with the parts of the query that have a value."""
    text = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{CONSOLE_PATH}/{'/'.join(map(_segment, parts))}{text and '?'}{text}"


def _segment(part: object) -> str:
    return quote(str(part), safe="")


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("treadle.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.globals.update(address=address, percent=charts.percent)
    filters = (words.amount, words.counted, words.resource_name, words.short_queue, words.span, words.waiting_for)
    made.filters.update({each.__name__: each for each in filters})
    made.filters.update(resources=format_resources, as_configured=as_configured, printable=printable, segment=_segment)
    return made


@cache
def compile_pages() -> None:
    """Otherwise each is compiled at its first use, which takes far longer than filling it."""
    for name in environment().list_templates():
        environment().get_template(name)


def render(template: str, **values: object) -> str:
    return environment().get_template(f"{template}.html").render(values)
