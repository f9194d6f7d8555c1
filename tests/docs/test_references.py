"""What the manual names exists, and what exists is named."""

import re
import shlex
import tomllib

import click
import pytest

from tests.docs.pages import PAGES, PROJECT, Page
from treadle.cli.main import treadle
from treadle.config import keys, kinds
from treadle.config.read import settings_from
from treadle.model.settings import INHERITED

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)

# Other programs' options that stand alone in a code span. Slurm's are looked up in the reader of #SBATCH lines.
OTHERS_OPTIONS = {"--master", "--conf", "--files", "--jars", "--archives", "--num-executors", "--version", "--help"}
NEEDED = {"[[queue]]": 'name = "a"', "[[partition]]": 'name = "a"', "[[placement]]": 'queue = "default"'}
SOURCE = "".join(path.read_text() for folder in ("src", "bench", "tools") for path in PROJECT.glob(f"{folder}/**/*.py"))


def all_commands(command=treadle, name="treadle"):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from all_commands(command.get_command(context, child), f"{name} {child}")


COMMANDS = dict(all_commands())


def spellings(command):
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    return [{*option.opts, *option.secondary_opts} for option in options]


def faults(line):
    """Of a command that begins with `treadle`. It may be a synopsis, or only its start."""
    name, *words = shlex.split(re.sub(r"[][]", "", line), comments=True)
    while isinstance(COMMANDS[name], click.Group) and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        if (name := f"{name} {words.pop(0)}") not in COMMANDS:
            return [name]
    known = {"--help", "-h"}.union(*spellings(COMMANDS[name]), *spellings(COMMANDS[name.replace(" setup ", " ")]))
    for word in words:
        if word in ("--", "|", "&&", ">") or re.fullmatch(r"\w+\.sh", word):  # The rest is another program's.
            break
        if re.match("--?[a-z]", word) and word.partition("=")[0] not in known:
            return [f"{name} {word}"]
    return []


def commands_in(text):
    return [found.rstrip(')"') if "$(" in text else found for found in re.findall(r"(?:^|[ (/])(treadle .*)", text)]


@each_page
def test_the_commands_and_options_that_it_names_exist(page):
    texts = [step.text.replace("\\\n", "") for step in page.steps if step.language == "sh"]
    # Tables often leave the program's name out.
    texts += [f"treadle {span}" if f"treadle {span.split(' ')[0]}" in COMMANDS else span for span in page.spans]
    wrong = [fault for text in texts for line in commands_in(text) for fault in faults(line)]
    known = OTHERS_OPTIONS.union(*(names for command in COMMANDS.values() for names in spellings(command)))
    alone = {option for span in page.spans if span.startswith("--") for option in re.findall(r"--[a-z][a-z-]*", span)}
    slurms = set(re.findall(r"[a-z-]+", (PROJECT / "src/treadle/client/slurm.py").read_text()))
    assert wrong + [each for each in alone - known if page.name != "slurm.md" or each[2:] not in slurms] == []


@pytest.mark.parametrize("line", ["treadle lst", "treadle node drian n1", "treadle ls [--mien]", "treadle why -x"])
def test_a_wrong_command_is_noticed(line):
    assert faults(line)


@each_page
def test_its_links_lead_somewhere(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        path = page.path.parent / (file or page.name)
        return path.exists() and (not anchor or anchor in Page(path).anchors)

    assert [link for link in page.links if "://" not in link and not leads_somewhere(link)] == []


@each_page
def test_the_variables_and_source_files_that_it_names_exist(page):
    variables = set(re.findall(r"\bTREADLE_[A-Z_]+", page.text))
    assert {name for name in variables if name not in SOURCE + (PROJECT / "hatch_build.py").read_text()} == set()
    files = [
        str(path) for top in ("src", "tests", "tools", "bench", "examples") for path in PROJECT.glob(f"{top}/**/*")
    ]
    named = [span for span in page.spans if re.fullmatch(r"[\w/]+/\w+\.py", span)]
    assert [span for span in named if not any(file.endswith(f"/{span}") for file in files)] == []


def test_the_readme_leads_to_every_page():
    assert {f"docs/{name}" for name in PAGES if name != "README.md"} - set(PAGES["README.md"].links) == set()


def test_every_command_and_option_is_in_the_manual():
    code = "\n".join(text for page in PAGES.values() for text in [*page.spans, *(step.text for step in page.steps)])
    words = set(re.findall(r"[\w-]+", code))
    missing = [name for name in COMMANDS if not re.search(rf"(^|treadle ){name[8:]}\b", code, re.MULTILINE)]
    options = [(name, names) for name, command in COMMANDS.items() for names in spellings(command)]
    assert missing + [(name, names) for name, names in options if not names & words] == []


def test_every_setting_is_in_the_manual():
    tables = [each for each in vars(keys).values() if isinstance(each, kinds.Table)]
    named = set(re.findall(r"\w+", " ".join(PAGES["configuration.md"].spans)))
    assert tables and {key for table in tables for key in table.kinds} - named == set()


def stated_defaults():
    """The rows of configuration.md whose default is one value, as TOML: the table's header, and the key's line."""
    header = ""
    for line in PAGES["configuration.md"].text.splitlines():
        if heading := re.match(r"## (`(.*)`)?", line):
            header = f"{heading[2] or ''}\n{NEEDED.get(heading[2], '')}"
        elif row := re.match(r"\| `(\w+)` \| (?:`(true|false|\d+|\".*?\")`|([\d,]+)) \|", line):
            yield header, f"{row[1]} = {row[2] or row[3].replace(',', '')}"


def test_the_defaults_that_it_states_are_the_real_ones():
    def settings(text):
        return settings_from(tomllib.loads(text))

    # The core fills in the inherited ones as it uses them.
    rows = [(header, line) for header, line in stated_defaults() if line.split()[0] not in INHERITED]
    assert len(rows) > 30
    assert [line for header, line in rows if settings(f"{header}\n{line}") != settings(header)] == []
