"""What the command does with no cluster."""

import json
import os
import socket
import subprocess
import sys
import termios

import pytest

from treadle.cli.output import harmless_output, print_json, print_table
from treadle.model.tokens import Token


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sumbit"], "Did you mean 'submit'"),
        (["cancel", "1"], "Did you mean 'kill'"),
        (["run", "--memroy", "1G", "--", "true"], "--memory"),
        (["run", "--memory", "4", "--", "true"], "Write 4M or 4G"),
        (["submit", "--time", "30:00", "--", "true"], "ambiguous"),
        (["run"], "Give a command"),
        (["run", "\u2014gpus", "1", "true"], "Write --gpus"),
        (["shell"], "Did you mean 'run --pty'"),
        (["wait", "1", "--timeout", "30"], "Write 30s, 30m or 30h"),
        (["reservation", "create", "--nodes", "2"], "--tasks 2"),
        (["kill"], "name the jobs"),
        (["update", "1"], "Say what to change"),
        (["node", "resize", "n1"], "Give the new size"),
        (["agent"], "--join TOKEN"),
    ],
)
def test_wrong_usage_is_explained_and_starts_nothing(site, arguments, message):
    assert message in site.treadle(*arguments, status=2).stderr
    assert not site.home.exists()


def test_help_lists_every_command(site):
    words = site.treadle("--help").stdout.split()
    assert {"run", "submit", "ls", "why", "up", "node", "config", "simulate", "token"} <= set(words)


def test_up_refuses_a_cluster_on_which_nothing_could_run(site):
    assert "No job could start" in site.treadle("up", "--cpus", 0, status=1).stderr


def test_status_and_down_start_nothing(site):
    assert "treadle up" in site.treadle("status", status=1).stderr
    assert site.json("status", status=1)["up"] is False
    assert "was not running" in site.treadle("down").stderr
    assert not site.home.exists()


def test_a_named_cluster_that_does_not_answer_is_an_error_and_no_local_one_is_started(site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        env = {"TREADLE_TOKEN": Token(url, "", "secret").text()}
        assert f"No manager answers at {url}" in site.treadle("ls", env=env, status=1).stderr
        site.treadle("run", "true", env=env, status=125)
    assert not site.home.exists()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"TREADLE_URL": "manager:7420"}, "https://HOST:PORT"),
        ({"TREADLE_URL": "http://manager.invalid:7420"}, "in the clear"),
        ({"TREADLE_TOKEN": "treadle_abc"}, "not a whole token"),
        ({"TREADLE_HOME": "/dev/null/home"}, "Set TREADLE_HOME"),
    ],
)
def test_a_wrong_variable_is_named(site, env, message):
    assert message in site.treadle("ls", env=env, status=1).stderr


def test_control_characters_never_reach_the_terminal(capfd):
    text = "a\x1b[2J\x9b\u202e\nb"
    print_table(["NAME", "WHY"], [[text, None]])
    assert capfd.readouterr().out.splitlines()[1] == r"a\x1b[2J\x9b\u202e\nb  -"
    print_json(text)
    printed = capfd.readouterr().out
    assert printed.strip().isprintable() and json.loads(printed) == text
    assert harmless_output(b"a\x1b[2J\tb\r\n\xff") == b"a\\x1b[2J\tb\r\n\\xff"


def test_ls_imports_nothing_heavy():
    code = "import sys, treadle.cli.main, treadle.cli.ls; print(*sys.modules)"
    modules = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "treadle.client.cluster" in modules
    assert not modules & {"asyncio", "http.client", "litestar", "rich", "ssl", "subprocess", "treadle.core"}


@pytest.mark.parametrize(
    ("columns", "lines"),
    [
        (200, ["JOB   WHY", "7     " + "word " * 11 + "word"]),
        (50, ["JOB   WHY", "7     " + "word " * 8 + "word", "      word word word"]),
        (44, ["JOB   WHY", "7", "    " + "word " * 7 + "word", "    word word word word"]),
    ],
)
def test_a_terminal_gets_long_text_folded_between_words(monkeypatch, columns, lines):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (24, columns))
    with open(ours) as screen, open(theirs, "w") as terminal:
        monkeypatch.setattr(sys, "stdout", terminal)
        print_table(["JOB ", "WHY"], [[7, " ".join(["word"] * 12)]])
        assert [screen.readline().rstrip("\n") for _ in lines] == lines


def test_audit_reads_a_period_as_usage_does(local):
    job = local.submit("true")
    assert f"job {job.id}" in local.treadle("audit", "--since", "yesterday").stdout


def test_a_token_for_loopback_says_that_other_machines_cannot_use_it(local):
    assert "this machine only" in local.treadle("token", "create", "--agent").stderr
