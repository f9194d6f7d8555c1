import signal

import psutil

from tests.harness import Gate, alive, eventually
from treadle.model.link import Exited, Stop, Suspend

STUBBORN = "setsid sh -c 'trap \"\" TERM; echo $$; exec sleep 600'"
DAEMON = "(env -i setsid sh -c 'echo $$; exec sleep 600 >/dev/null 2>&1' &)"


def stopped(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def test_a_stop_ends_the_tree_and_only_then_is_the_run_gone(either_keeper):
    keeper = either_keeper
    keeper.start(1, f"{STUBBORN} & sleep 600 & echo $!; echo $$; wait")
    pids = keeper.pids(1, 3)
    keeper.tell(Stop(1, 600))
    eventually(lambda: sum(map(alive, pids)) == 1)
    keeper.run(2, "true")  # Run 1 is not reported first.
    keeper.tell(Stop(1, 0.05), Stop(1, 600))
    assert keeper.hear(Exited) == Exited(1, 128 + signal.SIGTERM, stopped=True)
    assert not any(map(alive, pids))


def test_leftovers_go_with_their_own_run(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    keeper.start(1, f"{DAEMON}; exec sleep 600")
    keeper.start(2, f"{DAEMON}; {STUBBORN} & {gate}")
    [other], leftovers = keeper.pids(1, 1), keeper.pids(2, 2)
    gate.open()
    assert keeper.hear(Exited) == Exited(2, 0)
    assert not any(map(alive, leftovers))
    assert alive(other)


def test_an_orphan_that_shed_its_mark_goes_with_the_last_run(keeper, tmp_path):
    gate = Gate(tmp_path / "gate")
    keeper.start(1, ["bash", "-c", f"ulimit -Sx unlimited; {DAEMON}; {gate}"])
    [orphan] = keeper.pids(1, 1)
    gate.open()
    assert keeper.hear(Exited) == Exited(1, 0)
    assert not alive(orphan)


def test_a_leftover_that_ends_at_once_keeps_its_output(keeper):
    keeper.run(1, ["bash", "-c", "exec > >(sort); echo b; echo a"])
    assert keeper.output(1) == "a\nb\n"


def test_suspend_resume_and_a_stop_while_suspended(either_keeper):
    keeper = either_keeper
    keeper.start(1, "trap 'exit 7' TERM; setsid sleep 600 & echo $!; echo $$; wait")
    pids = keeper.pids(1, 2)
    keeper.tell(Suspend(1, True))
    eventually(lambda: all(map(stopped, pids)))
    keeper.tell(Suspend(1, False))
    eventually(lambda: not any(map(stopped, pids)))
    keeper.tell(Suspend(1, True))
    eventually(lambda: all(map(stopped, pids)))
    keeper.tell(Stop(1, 600))
    assert keeper.hear(Exited) == Exited(1, 7, stopped=True)
    assert not any(map(alive, pids))
