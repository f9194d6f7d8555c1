import os
import pwd
import signal
import stat

import pytest

from tests.agent.rig import KeeperRig
from tests.harness import PATIENCE, Gate, alive, eventually, kill_9
from treadle.agent.keeper.journal import Journal
from treadle.agent.keeper.protocol import Holding
from treadle.agent.system import SYSTEM
from treadle.model.link import Exited, Forget, Input, InputTaken, Stream


def test_status_and_both_streams_are_kept_for_the_owner_alone(keeper):
    exited = keeper.run(1, "echo one; echo two >/dev/stderr; echo three >/dev/stderr; exit 3")
    assert exited == Exited(1, 3)
    assert (keeper.output(1), keeper.output(1, Stream.STDERR)) == ("one\n", "two\nthree\n")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (keeper.folder.path / "logs").rglob("*")}
    assert modes == {0o700, 0o600}
    assert keeper.run(2, "kill -USR1 $$").exit_code == 128 + signal.SIGUSR1


def test_a_task_starts_clean(tmp_path):
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
    ignored = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    try:
        rig = KeeperRig(tmp_path)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        signal.signal(signal.SIGQUIT, ignored)
    with rig as keeper:
        keeper.start(1, ["sleep", "600"], stdin=True)
        keeper.run(2, "ls /proc/$$/fd")
        assert keeper.output(2).split() == ["0", "1", "2"]
        keeper.run(3, ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"])
        standard_signals = (1 << 31) - 1
        assert [int(mask, 16) & standard_signals for mask in keeper.output(3).split()[1::2]] == [0, 0]


def test_the_environment_and_the_tasks_own_path(keeper, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "mine").symlink_to("/usr/bin/env")
    keeper.run(7, ["mine"], env={"PATH": "bin", "CUDA_VISIBLE_DEVICES": "0,1", "PYTHONUNBUFFERED": "", "PWD": "/x"})
    env = dict(line.split("=", 1) for line in keeper.output(7).splitlines())
    account = pwd.getpwuid(os.geteuid())
    assert env == {
        "HOME": account.pw_dir,
        "USER": account.pw_name,
        "LOGNAME": account.pw_name,
        "PATH": "bin",
        "PWD": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "2",
        "PYTHONUNBUFFERED": "",
        "TREADLE_ATTEMPT": "1",
        "TREADLE_JOB_ID": "7",
        "TREADLE_NODE": "n1",
        "TREADLE_RUN_ID": "7",
        "TREADLE_TASK_COUNT": "1",
        "TREADLE_TASK_INDEX": "0",
        "TREADLE_THREADS": "2",
    }


def test_a_command_that_cannot_start_says_why(keeper, tmp_path):
    (tmp_path / "plain").write_text("true")
    for name, text in [("crlf", "#!/bin/sh\r\ntrue\r\n"), ("bare", "true\n")]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    cases = [
        (["no-such-command"], {}, 127, "command not found"),
        (["./missing"], {}, 127, "No such file or directory"),
        (["./crlf"], {}, 127, "Windows line end"),
        (["./plain"], {}, 126, "Permission denied"),
        (["./bare"], {}, 126, "Exec format error"),
        (["true"], {"cwd": "/no/such/folder"}, 126, "Cannot enter the folder '/no/such/folder'"),
        (["true", "a\0b"], {}, 126, "malformed"),
        (["true", "x" * 200_000], {}, 126, "Argument list too long"),
    ]
    for run, (command, launch, status, words) in enumerate(cases, 1):
        exited = keeper.run(run, command, **launch)
        assert (exited.exit_code, exited.launched) == (status, False)
        assert words in exited.message


def test_it_runs_once_and_its_result_outlasts_agent_and_keeper(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    command = f"echo $$; echo ran >> runs; {gate}; exit 5"
    keeper.start(1, command)
    keeper.start(1, command)
    keeper.pids(1, 1)
    keeper.socket.close()
    assert keeper.connect() == Holding([1], [])

    keeper.socket.close()
    gate.open()
    assert keeper.processes[0].wait(PATIENCE) == 0  # Idle, and with no agent.
    assert keeper.connect() == Holding([], [Exited(1, 5)])
    keeper.start(1, command)
    keeper.run(2, "true")
    assert (tmp_path / "runs").read_text() == "ran\n"

    keeper.tell(Forget([1, 2]))
    keeper.socket.close()
    keeper.processes[1].wait(PATIENCE)
    assert keeper.folder.accounts() == set()


def test_a_dead_keepers_tasks_are_killed_and_lost(either_keeper):
    keeper = either_keeper
    keeper.run(1, "exit 4")
    keeper.start(2, "(setsid sh -c 'echo $$; exec sleep 600' &); echo $$; exec sleep 600")
    pids = keeper.pids(2, 2)
    kill_9(keeper.processes[0].pid)
    keeper.processes[0].wait()
    keeper.socket.close()
    holding = keeper.connect()
    results = holding.exited + [keeper.hear(Exited) for _ in holding.running]
    assert [(exited.run, exited.exit_code) for exited in results] == [(1, 4), (2, None)]
    assert not any(map(alive, pids))


def test_input_waits_for_the_task_and_a_repeat_is_skipped(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    keeper.start(1, f"{gate}; wc -c", stdin=True)
    keeper.tell(Input(1, 0, b"x" * 200_000, False))
    keeper.run(2, "true")  # No InputTaken comes first, and the keeper is not held up.
    gate.open()
    assert keeper.hear(InputTaken).open
    keeper.tell(Input(1, 199_990, b"x" * 15, True))
    assert not keeper.hear(InputTaken).open
    keeper.hear(Exited)
    assert keeper.output(1) == "200005\n"


def test_output_that_cannot_be_written_is_reported(keeper):
    (keeper.folder.path / "logs" / str(keeper.uid) / "1").mkdir()
    (keeper.folder.path / "logs" / str(keeper.uid) / "1" / "1.out").symlink_to("/dev/full")
    exited = keeper.run(1, "head -c 1000000 /dev/zero")
    assert exited.exit_code == 0
    assert "No space left on device" in exited.message


def test_a_task_that_closes_its_terminal_goes_on_and_may_open_it_again(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    keeper.start(1, f"echo $$; exec >log 2>&1; {gate}; echo again >/dev/tty", pty=(24, 80))
    [pid] = keeper.pids(1, 1)
    eventually(lambda: os.readlink(f"/proc/{pid}/fd/2").endswith("log"))
    keeper.run(2, "true")  # The keeper has had a turn since.
    gate.open()
    assert keeper.hear(Exited) == Exited(1, 0)
    assert keeper.output(1).split() == [str(pid), "again"]


@pytest.mark.parametrize(
    ("files", "logged"),
    [
        ({"error": "/dev/stdout"}, ("out\nerr\n", "")),
        ({"output": "/dev/stderr"}, ("", "out\nerr\n")),
        ({"output": "/dev/fd/2", "error": "/proc/self/fd/1"}, ("err\n", "out\n")),
    ],
)
def test_the_names_of_the_standard_streams_mean_the_tasks_own(keeper, files, logged):
    keeper.run(1, "echo out; echo err >&2", **files)
    assert (keeper.output(1), keeper.output(1, Stream.STDERR)) == logged


def test_a_script_is_copied_to_the_agents_temporary_folder_while_that_exists(tmp_path, monkeypatch):
    (place := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(place))
    with KeeperRig(tmp_path) as keeper:
        keeper.run(1, ["job.sh"], script="echo $0")
        place.rmdir()
        keeper.run(2, ["job.sh"], script="echo $0")
        assert keeper.output(1).startswith(f"{place}/treadle-") and keeper.output(2).startswith("/tmp/treadle-")


def test_the_journal_survives_a_cut_write_and_sheds_what_is_forgotten(tmp_path):
    with open(tmp_path / "a", "a+b", buffering=0) as a, open(tmp_path / "b", "a+b", buffering=0) as b:
        journal = Journal((a.fileno(), b.fileno()))
        journal.append([1, 2, 3])
        a.write(b'\n[["Exited",2,')
        journal.append([Exited(1, 0)])
        assert journal.read() == {1: Exited(1, 0), 2: None, 3: None}
        journal.rewrite({2: None, 3: Exited(3, 9)})
        journal.append([4])
        assert Journal((a.fileno(), b.fileno())).read() == {2: None, 3: Exited(3, 9), 4: None}


@pytest.mark.slow
def test_a_task_has_its_users_ids_and_cannot_make_root_read_other_files(tmp_path):
    nobody = pwd.getpwnam("nobody")
    with KeeperRig(tmp_path, nobody.pw_uid) as keeper:
        keeper.run(1, "id -u; id -ru; id -G; ls /proc/$PPID/fd 2>/dev/null || echo closed", cwd="/")
        assert keeper.output(1).split() == [str(nobody.pw_uid)] * 2 + [str(nobody.pw_gid), "closed"]
        logs = keeper.folder.path / "logs" / str(nobody.pw_uid)
        secret = tmp_path / "2.out"
        secret.write_text("root's")
        (logs / "2").symlink_to(tmp_path)
        for run, link in [(3, os.symlink), (4, os.link)]:
            (logs / str(run)).mkdir()
            link(secret, logs / str(run) / f"{run}.out")
        for run in (2, 3, 4):
            with pytest.raises(OSError, match=r"Not a directory|symbolic links|replaced"):
                keeper.output(run)
        keeper.start(5, "(env -i setsid sh -c 'echo $$; exec sleep 600' &); read -r _", cwd="/", stdin=True)
        [orphan] = keeper.pids(5, 1)
        assert SYSTEM.process(orphan).mark == keeper.folder.identity.mark_base + 5  # So its GPU is not withheld.
        keeper.tell(Input(5, None, b"", True))
        eventually(lambda: not alive(orphan))


def test_a_result_says_whether_the_run_printed_nothing(keeper):
    for run, command in enumerate(["true", "echo >&2"], 1):
        keeper.run(run, command)
    assert keeper.silent == {1: True, 2: False}
