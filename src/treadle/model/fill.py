"""Puts a task's value where its command has `{}`, so that the value stays text.

In an ordinary argument that is plain replacement. In the script of `sh -c`, the value is assigned to a variable before
the script begins, and each `{}` becomes a reference to it, quoted to suit its place: a shell does not parse what a
variable holds. Where some program would parse it after all, only plain values are let in.
"""

import re
from collections.abc import Sequence
from shlex import quote
from typing import Final

from treadle.model.errors import Invalid

VALUE_VARIABLE: Final = "TREADLE_TASK_VALUE"
HOLE: Final = "{}"

# The manager reads these commands too, and the work grows with the product of these.
_MOST_CHARACTERS: Final = 128 << 10
_MOST_HOLES: Final = 200
_MOST_WORDS_BEFORE: Final = 500

_PLAIN: Final = re.compile(r"[\w./+,:=-]+")
_JOINS: Final = re.compile(r"\$\w+\{\}|\{\}[<>]")  # Even a plain value would become part of a name, or a descriptor.
_PARALLELS: Final = re.compile(r"(?<![$\\])\{(\.|/|//|/\.|#)\}")
_SHELL: Final = re.compile(r"(a|ba|da|k|mk|z)?sh")
_INTERPRETER: Final = re.compile(r"(python|pypy|perl|ruby|php|lua)[\d.]*|node|R|Rscript|julia|fish|t?csh|su|flock|psql")
_CODE_OPTION: Final = re.compile(r"-[A-Za-z]*[ceEr]|--(eval|command)")
_PARSE_THEIR_ARGUMENTS: Final = frozenset({"eval", "let", "trap", "ssh", "watch", "parallel"})
_AWKS: Final = frozenset({"awk", "gawk", "mawk"})
_NUMERIC_TESTS: Final = re.compile(r"\s-(eq|ne|lt|le|gt|ge|v)\s")
_TOKEN: Final = re.compile(r"\{\}|\$?\(\(|\$[('\[]|<<<|<<|\$\{\w+[:\[](?![-=+?])|[\w/.-]+|.", re.DOTALL)
_REFERENCES: Final = {
    "": f'"${{{VALUE_VARIABLE}}}"',
    '"': f"${{{VALUE_VARIABLE}}}",
    "'": f"'\"${{{VALUE_VARIABLE}}}\"'",
}


class Template:
    """With `appends`, a command that has no place for the value gets it as its last argument."""

    def __init__(self, command: Sequence[str], appends: bool) -> None:
        if len(whole := " ".join(command)) > _MOST_CHARACTERS or whole.count(HOLE) > _MOST_HOLES:
            raise Invalid(
                f"A command that takes values holds at most 128 KiB, and {{}} at most {_MOST_HOLES} times. "
                "Put it in a script, and pass {} to that."
            )
        self._words = [word.split(HOLE) for word in command]
        self._foreign = _PARALLELS.search(whole)
        self._script = _script_index(command)
        self._referring = ""
        self._joins = False
        self._parser: str | None = None  # What would read a value as code.
        for index, word in enumerate(command):
            if HOLE in word and index == self._script:
                scan = _Scan(word)
                self._words[index], self._referring = scan.pieces, scan.referring()
                self._joins = not scan.parser and _JOINS.search(word) is not None
                self._parser = self._parser or scan.parser or _reparser(command[:index])
            elif HOLE in word:
                self._parser = self._parser or _parser_of_next(command[:index])
        self.has_holes = any(len(pieces) > 1 for pieces in self._words)
        if appends and not self.has_holes and self._script is None:
            self._words.append(["", ""])
            self._parser = _reparser(command)

    def check(self, values: Sequence[str]) -> None:
        if self._foreign:  # Left as it is, every task would write to the same file.
            raise Invalid(
                f"{self._foreign[0]} is GNU parallel's, and only {{}} is filled here. Cut the value in a shell, "
                """as in: sh -c 'f={}; convert "$f" "${f%.*}.png"'"""
            )
        if self._parser and (odd := next((value for value in values if not _PLAIN.fullmatch(value)), None)) is not None:
            raise Invalid(
                f"The value {odd[:100]!r} would be read as code by {self._parser}. Pass {{}} as an argument of its own "
                f"to the program that needs it, or have that read the variable {VALUE_VARIABLE}."
            )

    def fill(self, value: str) -> list[str]:
        words = [value.join(pieces) for pieces in self._words]
        if self._referring and self._script is not None and (self._joins or not _PLAIN.fullmatch(value)):
            words[self._script] = f"{VALUE_VARIABLE}={quote(value)}; {self._referring}"
        return words


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _script_index(words: Sequence[str]) -> int | None:
    """Of the script that a shell gets with -c, also behind a wrapper such as `env` or `conda run`."""
    for start in (index for index, word in enumerate(words) if _SHELL.fullmatch(_program(word))):
        inline, index = False, start + 1
        while index < min(len(words), start + 20) and re.fullmatch(r"[-+][\w-]*", option := words[index]):
            short = not option.startswith("--")
            inline |= short and "c" in option
            index += 2 if (short and option[-1] in "oO") or option in ("--rcfile", "--init-file") else 1
        if inline and index < len(words):
            return index
    return None


def _reparser(words: Sequence[str]) -> str | None:
    """`python main.py eval {}` has no eval, so a name counts only where a program's can stand."""
    wrappers = r"\w+=.*|-.*|[\d.]+[smhd]?|[!{]|env|exec|command|time|timeout|nice|nohup|sudo|if|then|else|do|while"
    name = _program(next((word for word in words if not re.fullmatch(wrappers, word)), ""))
    return name if name in _PARSE_THEIR_ARGUMENTS else None


def _parser_of_next(words: Sequence[str]) -> str | None:
    """The program that would take the word after these for code."""
    if len(words) > _MOST_WORDS_BEFORE:
        return "a command too long to check"
    if _script_index([*words, HOLE]) == len(words):
        return "the inner shell"
    for index, name in enumerate(map(_program, words)):
        if name not in _AWKS and not _INTERPRETER.fullmatch(name):
            continue
        rest = list(words[index + 1 :])
        own_options = name in ("su", "flock", "psql") or all(word.startswith("-") for word in rest)
        if name not in _AWKS and rest and own_options and _CODE_OPTION.fullmatch(rest[-1]):
            return f"{name} {rest[-1]}"
        if name in _AWKS and own_options and rest[-1:] != ["-v"]:
            return name
    return _reparser(words)


class _Command:
    """The simple command that a scan is in."""

    def __init__(self, closer: str = "", arithmetic: bool = False) -> None:
        self.closer = closer
        self.arithmetic = arithmetic
        self.quote = ""
        self.words = [""]


class _Scan:
    """Finds each `{}` of a script, and its quoting. A slip here can split a value into words, but not run it."""

    def __init__(self, script: str) -> None:
        self.pieces: list[str] = []
        self.parser: str | None = None
        self._quotes: list[str] = []
        self._open = [_Command()]
        self._beyond = "the shell's [[ ]]" if "[[" in script and _NUMERIC_TESTS.search(script) else None
        begun = at = 0
        while found := _TOKEN.match(script, at):
            token, at, command = found[0], found.end(), self._open[-1]
            if token == HOLE:
                self.pieces.append(script[begun : found.start()])
                begun = at
                self._hole(command)
            elif token == "\\" and command.quote != "'":
                at += 1
            elif token == "#" and not command.quote and not command.words[-1] and not command.arithmetic:
                at = script.find("\n", at) % (len(script) + 1)  # The end, if there is no further line.
            elif command.quote == "'":
                command.quote = "" if token.endswith("'") else "'"
                command.words[-1] += token.removesuffix("'")
            else:
                self._take(command, token)
        self.pieces.append(script[begun:])

    def referring(self) -> str:
        references = [*(_REFERENCES[mark] for mark in self._quotes), ""]
        return "".join(piece + reference for piece, reference in zip(self.pieces, references, strict=True))

    def _hole(self, command: _Command) -> None:
        self._quotes.append(command.quote)
        command.words[-1] += HOLE
        if sum(len(each.words) for each in self._open) > _MOST_WORDS_BEFORE:
            self._beyond = "a command too long to check"
        self.parser = self.parser or self._beyond
        for each in () if self.parser else self._open:
            inner = "the shell's arithmetic" if each.arithmetic else _parser_of_next(each.words[:-1])
            self.parser = self.parser or inner

    def _take(self, command: _Command, token: str) -> None:
        if token == command.closer and not command.quote:
            self._open.pop()
        elif token in ("$((", "$(", "$[", "`") or token.startswith("${") or (token[0] == "(" and not command.quote):
            command.words[-1] += "$"
            closer = "}" if token.startswith("${") else {"`": "`", "$[": "]"}.get(token, ")")
            arithmetic = token not in ("$(", "(", "`")
            self._open += [_Command(closer, arithmetic) for _ in range(max(token.count("("), 1))]
        elif token == '"':
            command.quote = "" if command.quote else '"'
        elif command.quote:
            command.words[-1] += token
        elif token in ("'", "$'"):
            command.quote = "'"
            if token == "$'":
                self._beyond = "the shell's $'...'"
        elif token == "<<":
            self._beyond = "a here-document"
        elif token in ";&|\n":
            command.words = [""]
        elif not token.isspace():
            command.words[-1] += token
        elif command.words[-1]:
            command.words.append("")
