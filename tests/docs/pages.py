"""The manual as data: each page's blocks, commands, code spans, links and anchors."""

import re
import subprocess
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

PROJECT = Path(__file__).parents[2]


class Step(NamedTuple):
    """A shell command, or a whole block of another language."""

    language: str
    text: str
    shows: str = ""  # What a `console` block says that the command prints.
    title: str = ""  # After ```toml title="job.toml", the reader is taken to have saved it as that file.


class Page:
    def __init__(self, path):
        self.path, self.name, self.text = path, path.name, path.read_text()
        self._tokens = MarkdownIt("commonmark").enable("table").parse(self.text)
        inline = [child for token in self._tokens for child in token.children or ()]
        self.spans = [child.content for child in inline if child.type == "code_inline"]
        self.links = [link for child in inline if (link := child.attrGet("href") or child.attrGet("src"))]

    @cached_property
    def anchors(self):
        """As GitHub makes them."""
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        headings = [text.content for token, text in pairs if token.type == "heading_open"]
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    @cached_property
    def blocks(self):
        """The steps of each."""
        return [list(_steps(token)) for token in self._tokens if token.type in ("fence", "code_block")]

    @property
    def steps(self):
        return [step for block in self.blocks for step in block]


def _steps(block):
    language = block.info.partition(" ")[0]
    if title := re.search(r'title="(.+?)"', block.info):
        yield Step(language, block.content, title=title[1])
    elif language == "console":
        for exchange in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
            command = next(_commands(exchange))
            yield Step("sh", command, shows=exchange.removeprefix(command).strip())
    elif language == "sh":
        yield from (Step("sh", command) for command in _commands(block.content))
    else:
        yield Step(language, block.content)


def _commands(script):
    lines = []
    for line in script.splitlines():
        if lines or line.strip()[:1] not in ("", "#"):
            lines.append(line)
            if _is_whole(command := "\n".join(lines)):
                yield command
                lines = []
    assert not lines, f"bash cannot read {lines}"


def _is_whole(command):
    return not command.endswith("\\") and not subprocess.run(["bash", "-nc", command], capture_output=True).stderr


PAGES = {path.name: Page(path) for path in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]}
