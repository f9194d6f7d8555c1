"""Terminals, `exec` and ports, through a real pty and real commands."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import termios
from glob import glob

import pytest

import treadle
from tests.harness import PATIENCE, alive, eventually, until_logged, until_running


class Screen:
    """A command whose terminal the test holds the other end of."""

    def __init__(self, site, *arguments):
        self._ours, self._theirs = os.openpty()
        termios.tcsetwinsize(self._ours, (31, 97))
        self.modes_before = self.modes()
        self.unread = ""
        self.process = site.spawn(
            *arguments,
            **dict.fromkeys(["stdin", "stdout", "stderr"], self._theirs),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            env={"TERM": "dumb", "SHELL": "/bin/sh"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._ours)
        os.close(self._theirs)

    def modes(self):
        return termios.tcgetattr(self._theirs)

    def until_raw(self):
        eventually(lambda: not self.modes()[3] & termios.ISIG, "raw mode")

    def type(self, text):
        os.write(self._ours, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._ours, (rows, columns))

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self._ours], [], [], PATIENCE)[0], (text, self.unread)
            self.unread += os.read(self._ours, 4096).decode()
        self.unread = self.unread.partition(text)[2]


def test_a_shell_gets_a_terminal_with_its_size_its_signals_and_job_control(local):
    with Screen(local, "run", "--pty", "--", "bash", "--norc") as screen:
        screen.until_raw()
        screen.type("stty size\r")
        screen.expect("31 97")
        screen.type("""sh -c 'trap "stty size; exit" WINCH; echo $((6*7)); while :; do sleep 0.05; done'\r""")
        screen.expect("42\r\n")
        screen.resize(40, 120)
        screen.expect("40 120")
        for key, status in (("\x03", 128 + signal.SIGINT), ("\x1a", 128 + signal.SIGTSTP)):
            screen.type("sh -c 'echo $((7*8)); exec sleep 600'\r")
            screen.expect("56\r\n")
            screen.type(key)
            screen.type("echo status=$?\r")
            screen.expect(f"status={status}")
        screen.type("kill -9 %1; exec sh -c 'exit 7'\r")
        assert screen.process.wait(PATIENCE) == 7
        assert screen.modes() == screen.modes_before


def test_a_terminal_with_no_command_is_a_shell_and_a_shell_with_no_terminal_gets_a_hint(local):
    with Screen(local, "run", "--pty") as screen:
        screen.until_raw()
        screen.type("test -t 0 && exit 7\r")
        assert screen.process.wait(PATIENCE) == 7
    with Screen(local, "run", "sh") as screen:
        screen.expect("treadle run --pty")
        screen.type("exit 8\n")
        assert screen.process.wait(PATIENCE) == 8


def test_ctrl_c_cancels_a_terminal_job_that_still_waits(local):
    with Screen(local, "run", "--pty", "--require", "colour=red", "--", "bash") as screen:
        screen.expect("waits")
        screen.type("\x03")
        assert screen.process.wait(PATIENCE) == 128 + signal.SIGINT
    assert local.cluster.job("last").state == "killed"


def test_a_pipe_may_feed_a_terminal_to_its_end(local):
    done = local.treadle("run", "--pty", "--", "sh", "-c", "test -t 0 && test -t 2 && tr a-z A-Z", input="one\ntwo")
    assert "ONE" in done.stdout and "TWO" in done.stdout


def test_exec_shares_the_tasks_folder_environment_and_cgroup(local, tmp_path):
    report = "echo $PWD $COLOUR $TREADLE_TASK_INDEX =$CUDA_VISIBLE_DEVICES; pwd; id -u; umask; cat /proc/self/cgroup"
    job = local.cluster.submit(f"{report}; echo ready; {local.gate()}", tasks=2, cwd=tmp_path, env={"COLOUR": "red"})
    until_logged(job, "ready", times=2)
    inside = local.treadle(
        "exec", job.id, "--task", 1, "--", "sh", "-c", f"{report}; echo ready; cat >&2; exit 3", input="in", status=3
    )
    assert (inside.stdout, inside.stderr) == (job.logs(1), "in")
    assert job.exec("cat; echo $TREADLE_TASK_INDEX", input="x" * 600_000).stdout == "x" * 600_000 + "0\n"
    assert "command not found" in local.treadle("exec", job.id, "--", "no-such", status=127).stderr
    assert "no task 5" in local.treadle("exec", job.id, "--task", 5, "--", "true", status=125).stderr
    assert "ran a command in task 1" in local.treadle("show", job.id).stdout
    assert job.refresh().running == 2
    eventually(
        lambda: not glob("**/logs/*/*/-*", root_dir=local.home, recursive=True), "the removal of the commands' output"
    )


def test_exec_at_a_terminal_and_its_end_with_its_client_or_its_task(local):
    gate = local.gate()
    job = local.cluster.submit(f"echo ready; {gate}")
    until_logged(job, "ready")
    with Screen(local, "exec", job.id, "--", "sh") as screen:
        screen.until_raw()
        screen.type("stty size; exit 4\r")
        screen.expect("31 97")
        assert screen.process.wait(PATIENCE) == 4
        assert screen.modes() == screen.modes_before
    first, second = (local.spawn("exec", job.id, "--", "sh", "-c", "echo $$; exec sleep 600") for _ in range(2))
    pids = [int(client.stdout.readline()) for client in (first, second)]
    first.kill()
    eventually(lambda: not alive(pids[0]), "the end of the first command")
    assert alive(pids[1])
    gate.open()
    assert job.wait(PATIENCE) == 0
    assert not alive(pids[1])
    assert second.wait(PATIENCE) == 125 and "has ended" in second.stderr.read()


def test_exec_is_not_for_other_users_nor_for_a_wildcard_among_admins(site):
    site.up(config='[[queue]]\nname = "default"\nadmins = ["*"]\n')
    job = site.cluster.submit(site.gate().command)
    until_running(job)
    with treadle.connect(token=site.cluster.create_token("mallory").token) as other:
        with pytest.raises(treadle.Forbidden, match="may not run a command in"):
            other.job(job.id).exec(["true"])
        other.job(job.id).kill()


def test_a_port_is_given_and_its_address_shown(local):
    serve = (
        "import os, socket; server = socket.create_server(('127.0.0.1', int(os.environ['TREADLE_PORT'])));"
        "print('ready'); server.accept()[0].send(b'hello')"
    )
    job = local.submit("--port", "--", sys.executable, "-c", serve)
    until_logged(job, "ready")
    address = eventually(lambda: job.refresh().address)
    assert address in local.treadle("ls").stdout
    assert local.treadle("show", job.id, "--tasks").stdout.count(address) == 2
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as connection:
        assert connection.recv(5) == b"hello"
    assert job.wait(PATIENCE) == 0
    assert (job.info.address, job.runs()[0].address) == (None, address)


@pytest.mark.slow
def test_no_task_waits_for_the_input_of_a_run_that_was_killed(site):
    site.up(cpus=5)
    gate, reads = site.gate(), ["--", "sh", "-c", "echo ready; cat"]
    cut = site.spawn("run", "--name", "cut", *reads, stdin=subprocess.PIPE)
    kept = site.spawn("run", "--name", "kept", *reads, stdin=subprocess.PIPE)
    whole = site.spawn("run", "--name", "whole", "--", "sh", "-c", f"cat; echo ready; {gate}", stdin=subprocess.PIPE)
    whole.stdin.close()
    with (
        Screen(site, "run", "--name", "typed", *reads) as typed,
        Screen(site, "run", "--name", "pty", "--pty", *reads) as pty,
    ):
        assert {client.stdout.readline() for client in (cut, kept, whole)} == {"ready\n"}
        typed.expect("ready")
        pty.until_raw()
        for client in (whole, cut, typed.process, pty.process):
            client.kill()
        ended = site.cluster.wait(["cut", "typed", "pty"], timeout=PATIENCE)
    assert [job.state for job in ended] == ["killed", "succeeded", "killed"]
    assert "fed its input is gone" in ended[0].reason
    gate.open()
    kept.stdin.close()
    assert [job.state for job in site.cluster.wait(["whole", "kept"], timeout=PATIENCE)] == ["succeeded"] * 2
