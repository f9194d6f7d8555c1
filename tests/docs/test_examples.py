"""Follows each page from top to bottom, on real clusters. stage.py has what a page takes for granted."""

import json
import re
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

import treadle
from tests.docs.pages import PAGES, PROJECT, Step
from tests.docs.reader import Reader
from tests.docs.stage import A_CLUSTER, BEFORE, NOT_RUN, RUN_BY
from tests.harness import Site, eventually
from tests.live.test_installed import install, python_for_everyone
from tests.live.test_lab import Machine
from tests.network import private_network

# A page that does any of this is followed as root, on a machine with its own network, /etc, /opt and /var/lib.
NEEDS_A_MACHINE = (
    r"0\.0\.0\.0|://(?!localhost|127\.|/)|/(etc|opt|var)/|\b(pip|ssh|sudo|systemctl|setup|spark)\b|hadoop|yarn|dask"
)


def entries(table, page, step):
    return [value for words, value in table.get(page.name, {}).items() if words in step.text]


def steps_to_run(page):
    return [step for step in page.steps if not entries(NOT_RUN, page, step)]


def marked(page):
    slow = any(re.search(NEEDS_A_MACHINE, step.text) for step in steps_to_run(page) if step.language != "toml")
    return pytest.param(page, slow, id=page.name, marks=[pytest.mark.slow, pytest.mark.timeout(400)] if slow else [])


def command_that_reads(toml):
    keys = tomllib.loads(toml).keys()
    return "submit --dry-run" if "command" in keys else "simulate" if keys & {"node", "job"} else "config check"


def follow(step, reader):
    path = reader.folder / (step.title or f"block.{step.language}")
    path.write_text(step.text)
    match step.language:
        case "sh" | "python" if step.title:
            path.chmod(0o755)
        case "sh":
            said = reader.type(step.text)
            assert outline(step.shows) in outline(said), said
        case "python":
            reader.python(step.text)
        case "toml":
            reader.type(f"treadle {command_that_reads(step.text)} {path}")
        case "xml":
            reader.type(f"treadle config check {path}")
        case "csv":
            reader.type(f"treadle simulate {path}")
        case "json":
            json.loads(step.text if step.text[0] in "{[" else f"{{{step.text}}}")
        case "text" | "mermaid":
            pass  # A picture or a message, which claims nothing that could be run.
        case _:
            pytest.fail(f"Name this block's language, teach `follow` to run it, or list it in NOT_RUN:\n{step.text}")


def outline(text):
    """Without what differs from day to day: numbers, and the widths of columns."""
    return " ".join(re.sub(r"\d+", "0", text).split())


def unfinished(cluster):
    """A job that was only submitted must succeed too. The stage's own jobs are `sleep` and `false`."""
    jobs = [job for job in cluster.jobs() if job.info.state != "succeeded"]
    jobs = [job for job in jobs if job.launch().command[:1] not in [("sleep",), ("false",)]]
    assert [(job.name, job.logs()) for job in jobs if job.info.state == "failed"] == []
    return [job for job in jobs if job.info.state != "killed" and not waits_as_told(job.info)]


def waits_as_told(job):
    return job.waiting_on and job.waiting_on.kind in ("reservation", "held")


def end_all_on(machine):
    ours = (machine.root.parent / "ns/mnt").readlink()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if (machine.root.parent.with_name(str(process.pid)) / "ns/mnt").readlink() == ours:
                process.kill()
    machine.close()


@pytest.mark.parametrize(("page", "slow"), [marked(page) for page in PAGES.values() if steps_to_run(page)])
def test_a_page_works_as_typed(page, slow, tmp_path, monkeypatch):
    with ExitStack() as stack:
        if installed := "/opt/treadle/" in page.text:  # Now, since the machine will have no network.
            monkeypatch.setenv("TREADLE_COMPILE", "0")
            (folder := Path(stack.enter_context(TemporaryDirectory()))).chmod(0o755)
            install(folder, PROJECT, python_for_everyone())
        if slow:
            stack.enter_context(private_network())
        reader = Reader(site := stack.enter_context(Site(tmp_path)), Machine(site, "machine") if slow else None)
        reader.stack = stack
        if slow:
            stack.callback(end_all_on, reader.machine)
            reader.type(
                "mount -t tmpfs -o mode=755 none /opt" + (f"; ln -s {folder}/venv /opt/treadle" if installed else "")
            )
        steps, before = steps_to_run(page), dict(BEFORE.get(page.name, {}))
        if "" not in before and not any(re.search("treadle (up|manager|setup)", step.text) for step in steps):
            reader.type(A_CLUSTER)
        for step in steps:
            for words in [words for words in before if words in step.text]:
                reader.type(action) if isinstance(action := before.pop(words), str) else action(reader)
            if runner := entries(RUN_BY, page, step):
                reader.folder.joinpath("program.py").write_text(step.text)
                reader.type(*runner)
            else:
                follow(step, reader)
        with suppress(treadle.Unreachable):  # The page has stopped it, or has no use for one.
            eventually(lambda: not (site.home / "manager.sock").exists() or not unfinished(site.cluster), "its jobs")


@pytest.mark.parametrize("table", [BEFORE, RUN_BY, NOT_RUN], ids=["BEFORE", "RUN_BY", "NOT_RUN"])
def test_each_entry_of_the_stage_still_has_its_example(table):
    keys = [(name, words) for name in table for words in table[name]]
    assert [(name, words) for name, words in keys if not any(words in step.text for step in PAGES[name].steps)] == []


@pytest.mark.parametrize(
    "step",
    [
        Step("sh", "false | cat"),
        Step("sh", "false && true"),
        Step("sh", "echo one", shows="two"),
        Step("toml", "[scheduler]\ngrase = '1s'"),
        Step("ruby", "puts 1"),
    ],
)
def test_a_wrong_example_is_noticed(site, step):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        follow(step, Reader(site))
