"""`treadle run` behaves like a local command."""

import os
import pty
import random
import signal
import subprocess

import pytest

from tests.harness import PATIENCE, alive, eventually, until_running


def test_streams_stay_apart_and_the_status_is_the_tasks(local):
    done = local.treadle("run", "--", "sh", "-c", "echo out; echo err >&2; exit 7", status=7)
    assert (done.stdout, done.stderr) == ("out\n", "err\n")


def test_large_binary_input_comes_back_whole(local):
    data = random.Random(1).randbytes(5 << 20)
    assert local.treadle("run", "cat", input=data, text=False).stdout == data


def test_a_file_is_input_too_and_need_not_be_read_to_its_end(local):
    with open(local.write("lines", "first\n" + "more\n" * 500_000)) as file:
        assert local.treadle("run", "head", "-n", "1", stdin=file).stdout == "first\n"


def test_input_and_output_flow_while_the_task_runs(local):
    child = local.spawn("run", "cat", stdin=subprocess.PIPE, bufsize=1)
    for line in ("one\n", "two\n"):
        child.stdin.write(line)
        assert child.stdout.readline() == line
    assert child.communicate(timeout=PATIENCE) == ("", "")
    assert child.returncode == 0


def test_a_terminal_is_input(local):
    ours, theirs = pty.openpty()
    child = local.spawn("run", "tr", "a-z", "A-Z", stdin=theirs)
    os.write(ours, b"typed\n\x04")
    assert child.communicate(timeout=PATIENCE) == ("TYPED\n", "")
    os.close(ours)
    os.close(theirs)


def test_a_task_that_runs_again_gets_its_input_again(local):
    script = 'wc -c; [ "$TREADLE_ATTEMPT" = 2 ]'
    assert (
        local.treadle("run", "--retries", 1, "sh", "-c", script, input="x" * 600_000).stdout.split() == ["600000"] * 2
    )


def test_a_task_that_runs_again_in_the_middle_of_its_input_gets_all_of_it(local):
    script = '[ "$TREADLE_ATTEMPT" = 2 ] || { head -n 1; exit 1; }; echo again; cat'
    child = local.spawn("run", "--retries", 1, "sh", "-c", script, stdin=subprocess.PIPE, bufsize=1)
    child.stdin.write("one\n")
    assert [child.stdout.readline(), child.stdout.readline()] == ["one\n", "again\n"]
    child.stdin.write("two\n")
    child.stdin.close()
    assert child.stdout.read() == "one\ntwo\n"


def test_only_the_first_of_many_tasks_gets_the_input(local):
    done = local.treadle("run", "--tasks", 3, "sh", "-c", 'echo "$TREADLE_TASK_INDEX:$(cat)"', input="in")
    assert sorted(done.stdout.split()) == ["0:in", "1:", "2:"]


def test_arguments_folder_and_environment_arrive_as_they_are(local):
    odd = os.fsdecode(b"a b\xff$HOME")
    script = 'printf "%s|%s|%s|%s|%s" "$1" "$(pwd)" "$KEPT" "$ADDED" "$SSH_AUTH_SOCK"'
    arguments = ["run", "--env", "ADDED=x=y", "sh", "-c", script, "sh", odd]
    done = local.treadle(*arguments, env={"KEPT": odd, "SSH_AUTH_SOCK": "/run/agent"}, text=False)
    assert os.fsdecode(done.stdout) == f"{odd}|{local.folder}|{odd}|x=y|"


def test_a_clean_environment_and_another_folder(local):
    done = local.treadle("run", "--clean-env", "--cwd", "/", "sh", "-c", 'echo "$KEPT$(pwd)"', env={"KEPT": "x"})
    assert done.stdout == "/\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_job_and_its_last_words_are_shown(local, number):
    child = local.spawn("run", "sh", "-c", f"trap 'echo bye; exit' TERM; {local.gate()} & echo $!; wait")
    grandchild = int(child.stdout.readline())
    child.send_signal(number)
    assert child.communicate(timeout=PATIENCE)[0] == "bye\n"
    assert child.returncode == 128 + number
    assert local.cluster.job("last").state == "killed"
    assert not alive(grandchild)


def test_a_signal_before_the_job_is_submitted_leaves_none(local):
    os.mkfifo(values := local.folder / "slow-list")
    child = local.spawn("run", "--name", "never", "--each", values, "echo")
    with open(values, "w"):  # It opens once the child reads.
        child.send_signal(signal.SIGINT)
        assert child.wait(PATIENCE) == 128 + signal.SIGINT
    assert local.cluster.jobs(name="never") == []


def test_a_script_may_come_through_a_pipe(local):
    local.treadle("submit", "/dev/stdin", input="#SBATCH --job-name piped\necho $SLURM_JOB_NAME\n")
    job = local.cluster.job("last")
    assert (job.wait(PATIENCE), job.logs()) == (0, "piped\n")


def test_a_reader_that_leaves_ends_the_job_quietly(local):
    child = local.spawn("run", "sh", "-c", "while echo y; do sleep 0.01; done")
    assert child.stdout.readline() == "y\n"
    child.stdout.close()
    assert (child.wait(PATIENCE), child.stderr.read()) == (128 + signal.SIGPIPE, "")
    eventually(lambda: local.cluster.job("last").state == "killed")


def test_it_says_why_it_waits(local):
    gate = local.gate()
    until_running(local.cluster.submit(gate.command, cpus=2))
    child = local.spawn("run", "echo", "at last")
    assert "waits: " in child.stderr.readline()
    gate.open()
    assert child.communicate(timeout=PATIENCE)[0] == "at last\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["no-such-program"], 127, "no-such-program"),
        (["--cwd", "/no/such/folder", "true"], 126, "/no/such/folder"),
        (["--time-limit", "0.2s", "sleep", "60"], 124, "time limit"),
        (["sh", "-c", "kill -9 $$"], 137, "137"),
        (["--cpus", "64", "true"], 125, "2 CPUs"),
        (["--queue", "defualt", "true"], 125, "default"),
    ],
)
def test_it_says_what_the_task_cannot(local, arguments, status, message):
    assert message in local.treadle("run", *arguments, status=status).stderr


def test_a_task_makes_files_with_its_submitters_umask(local):
    assert local.treadle("run", "sh", "-c", "umask", umask=0o027).stdout == "0027\n"


def test_a_retry_does_not_wait_for_input_from_a_run_that_is_gone(local):
    local.treadle("run", "sh", "-c", 'cat; test "$TREADLE_ATTEMPT" = 2', input="x", status=1)
    job = local.cluster.job("last")
    job.retry()
    assert job.wait(timeout=PATIENCE) == 0
    assert any("standard input is empty" in note.text for note in job.timeline())


def test_input_that_would_leave_a_gap_is_refused(local):
    job = local.cluster.submit(["cat"], stdin=True)
    assert not job.send_input(b"tail", offset=5)
    job.send_input(b"whole", eof=True, offset=0)
    assert (job.wait(timeout=PATIENCE), job.logs()) == (0, "whole")
