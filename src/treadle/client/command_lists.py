"""The commands of a `--commands` file. Many began as scripts, and a line must not quietly lose its meaning."""

import re
from collections.abc import Iterator
from typing import Final

from treadle.model.errors import Invalid

_CODE: Final = re.compile(r"""(?:[^\s"'\\]+|"(?:[^"\\]|\\.)*"|'[^']*'|\\.|\s+(?![\s#]))*+""")  # Up to a comment.
_OPERATOR_AT_END: Final = re.compile(r"(?<!\\)(&&|\|\|?|\|&|&)\Z")
_ENCLOSED: Final = re.compile(r"""\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`|\([^()]*+\)|[<>]&|&>""")
_SETTERS: Final = r"cd|pushd|export|unset|set|source|\.|umask|ulimit|module|(?:conda|mamba|micromamba)\s+activate"
_FOR_LATER_LINES: Final = re.compile(rf"(?:{_SETTERS})(?:\s[^&|)]*+)?|(?:\w++=[^\s&|)]*+\s*+)++")
_OR_EXIT: Final = re.compile(r"\|\|\s*exit\b[\s\d$?;]*\Z")
_RUNS_A_SCRIPT: Final = re.compile(r"(source|\.)\s(?!.*(activate|rc|env|profile|conda\.sh)\b)")
_ENDS_A_BLOCK: Final = re.compile(r"(done|fi|esac|[})])(?=[\s;&|<>]|\Z)")
_MAY_BE_SPECIAL: Final = re.compile(rf"(?:{_SETTERS}|done|fi|esac)(?![\w/])|\w++=|[}})]")
_MAY_END_SO: Final = re.compile(rf"[;&]\s*+(?:(?:{_SETTERS})(?![\w/])|\w++=)")
_HERE_DOCUMENT: Final = re.compile(r"(?<!<)<<-?\s*[A-Za-z_]")


def commands_in(lines: list[str], source: object) -> Iterator[str]:
    begun: list[str] = []  # Lines that end in an operator.
    barrier = 0
    for number, line in _whole_lines(lines):
        if barrier:
            raise Invalid(
                f"{source}, line {barrier}: 'wait' would not hold back the lines after it. Take it out if they may "
                "run at any time, or else submit them as a second job, with --after."
            )
        code = _without_comment(line) if "#" in line else line
        operator = found[1] if code[-1] in "&|" and (found := _OPERATOR_AT_END.search(code[-3:])) else None
        if operator == "&":
            line = awaited(code)
        elif operator:
            begun.append(code)
            continue
        elif code in ("wait", "wait;") and not begun:
            barrier = number
            continue
        elif _MAY_BE_SPECIAL.match(code) or _MAY_END_SO.search(code) or "<<" in code:
            _refuse_part_of_script(" ".join([*begun, code]), f"{source}, line {number}")
        yield " ".join([*begun, line]) if begun else line
        begun.clear()
    if begun:
        yield " ".join(begun)


def awaited(command: str) -> str:
    """With a final &, the task would succeed at once, and its work would be killed as a leftover."""
    if not (code := command.rstrip()).endswith("&") or code.endswith(("&&", "|&", "\\&")):
        return command
    several = "&" in _masked(code[:-1]).replace("&&", "").replace("|&", "")
    return f"trap wait EXIT; {code} wait $!" if several else f"{code} wait $!"


def _whole_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Joined where a backslash ends them, and without blank lines and comments."""
    begun = ""
    for number, line in enumerate([*lines, ""], 1):
        if not begun and line.lstrip()[:1] in ("", "#"):
            continue
        if line.endswith("\\") and (len(line) - len(line.rstrip("\\"))) % 2:
            begun += line[:-1]
            continue
        whole, begun = (begun + line).strip(), ""
        if whole and whole[0] != "#":
            yield number, whole


def _without_comment(command: str) -> str:
    code = found[0] if (found := _CODE.match(command)) else command
    return code if command[len(code) :].lstrip().startswith("#") else command


def _masked(code: str) -> str:
    """Of the same length, with only the operators that part its commands."""
    return _ENCLOSED.sub(lambda found: "_" * len(found[0]), code)


def _serves_later_lines(code: str) -> bool:
    """It sets something, and runs nothing after that. `cd a && make && cd ..` does run something."""
    setting = False
    for part in re.finditer(r"[^;\s][^;]*", _OR_EXIT.sub("", _masked(code)).replace("&&", ";;")):
        if _FOR_LATER_LINES.fullmatch(part[0]) and not _RUNS_A_SCRIPT.match(code[part.start() : part.end()]):
            setting = True
        elif setting:
            return False
    return setting


def _refuse_part_of_script(code: str, where: str) -> None:
    if _ENDS_A_BLOCK.match(code):
        raise Invalid(
            f"{where}: {code[:100]!r} ends a block, but each line runs by itself. Put the block on one line, "
            "or run the file as one script with `treadle submit FILE`."
        )
    if _HERE_DOCUMENT.search(_masked(code)):
        raise Invalid(
            f"{where}: {code[:100]!r} begins a here-document, but each line runs by itself. Put the text in a file, "
            "or run the file as one script with `treadle submit FILE`."
        )
    if _serves_later_lines(code):
        raise Invalid(
            f"{where}: {code[:100]!r} would not hold for the other lines, since each runs in a shell of its own. "
            "Do it before you submit, or join it to each command with &&."
        )
