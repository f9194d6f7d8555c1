import concurrent.futures
import os
import signal
import subprocess
import sys
import threading
import traceback
import venv

import pytest

import treadle
from tests.harness import PATIENCE, eventually
from tests.pools.places import SLEEP, SMALL


def test_closures_run_as_tasks_and_what_they_print_stays_out_of_results(native):
    big = os.urandom(3 << 20)

    def work(number):
        print("chatter")
        os.system("echo more chatter; cat")
        return number**2, os.environ["TREADLE_JOB_ID"], os.getcwd()

    with treadle.Executor(max_workers=3, **SMALL) as executor:
        squares, jobs, folders = zip(*executor.map(work, range(4)), strict=True)
        assert executor.submit(bytes.upper, big).result() == big.upper()
    assert (squares, len(set(jobs)), set(folders)) == ((0, 1, 4, 9), 4, {os.getcwd()})
    assert "chatter" in native.site.cluster.job(jobs[0]).logs(stream="stderr")
    with pytest.raises(RuntimeError):
        executor.submit(int)


def test_each_way_of_failing_is_told(native):
    class Odd(Exception):
        pass

    def deep_inside():
        raise Odd("boom")

    def holds_a_lock():
        raise ValueError(threading.Lock())

    with treadle.Executor(**SMALL) as executor:
        calls = [executor.submit(each) for each in (deep_inside, holds_a_lock, lambda: os._exit(7), threading.Lock)]
        unsent = executor.submit(str, threading.Lock())
    raised, unpicklable, died, no_result = (call.exception() for call in calls)
    assert isinstance(raised, Odd) and "in deep_inside" in "".join(traceback.format_exception(raised))
    assert native.ending(calls[0].job.id) == "failed"
    assert isinstance(unpicklable, treadle.TaskFailed) and "ValueError" in str(unpicklable)
    assert isinstance(died, treadle.TaskFailed) and "7" in str(died)
    assert isinstance(no_result, TypeError) and isinstance(unsent.exception(), TypeError)
    with pytest.raises(treadle.Invalid, match="memory"):
        treadle.Executor(memroy="1G")


def test_cancel_kills_a_running_call_and_drops_a_queued_one(native):
    with treadle.Executor(max_workers=1, **SMALL) as executor:
        running, queued = (executor.submit(signal.pause) for _ in range(2))
        eventually(running.running)
        assert queued.cancel() and running.cancel()
        assert not concurrent.futures.wait([running, queued], PATIENCE).not_done
    assert native.ending(running.job.id) == "killed" and queued.job is None


def test_a_preempted_call_is_made_again(native, tmp_path):
    def work():
        if os.environ["TREADLE_ATTEMPT"] == "1":
            (tmp_path / "begun").touch()
            signal.pause()
        return os.environ["TREADLE_ATTEMPT"]

    with treadle.Executor(**SMALL) as executor:
        call = executor.submit(work)
        eventually((tmp_path / "begun").exists)
        native.site.cluster.submit(["true"], queue="owner", cpus=4, **SMALL).wait(PATIENCE)
        assert call.result(PATIENCE) == "2"


def test_no_folder_need_be_shared(native):
    with treadle.Executor(cwd="/only/on/the/submitters/machine", **SMALL) as executor:
        assert executor.submit(os.getcwd).result() == "/"


def test_a_forged_result_or_call_is_never_unpickled(native, tmp_path):
    trap = b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "sprung")
    forged = tmp_path / "forged"
    forged.write_bytes(trap + len(trap).to_bytes(8) + bytes(32))
    lines = {"result": f"cat {forged}", "call": f'(head -c 32 /dev/zero; cat {forged}) | {sys.executable} "$@"'}
    for name, line in lines.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
        with treadle.Executor(python=tmp_path / name, **SMALL) as executor:
            with pytest.raises(treadle.TaskFailed, match=r"not its own" if name == "result" else "not the call"):
                executor.submit(int).result()
            assert not (tmp_path / "sprung").exists()


def test_calls_go_when_their_program_is_killed(native):
    program = f"""
import subprocess, time, treadle
call = treadle.Executor().submit(subprocess.run, {SLEEP})
while not call.running():
    time.sleep(0.01)
print(call.job.id, flush=True)
call.result()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as owner:
        job = int(owner.stdout.readline())
        owner.kill()
    assert native.ending(job) == "killed"


def test_a_result_does_not_wait_for_the_tasks_end_and_ctrl_c_ends_all(native):
    with pytest.raises(KeyboardInterrupt), treadle.Executor(max_workers=1, **SMALL) as executor:
        lingering = executor.submit(lambda: threading.Thread(target=signal.pause).start() or 5)
        queued = executor.submit(int)
        assert lingering.result(PATIENCE) == 5
        raise KeyboardInterrupt
    assert native.ending(lingering.job.id) == "killed" and queued.cancelled() and queued.job is None


def test_a_plain_call_imports_little_and_any_result_still_comes_back(native):
    with treadle.Executor(**SMALL) as executor:
        modules = executor.submit(eval, "list(__import__('sys').modules)")
        assert executor.submit(eval, "lambda: 7", {}).result()() == 7
        assert not {"cloudpickle", "pickle", "typing"} & set(modules.result())


def test_another_python_keeps_its_own_packages_and_gets_the_programs_modules(native, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare")
    (tmp_path / "beside.py").write_text(
        "def has(name):\n    import importlib.util\n    return bool(importlib.util.find_spec(name))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import beside

    with treadle.Executor(python=tmp_path / "bare/bin/python", **SMALL) as executor:
        assert list(executor.map(beside.has, ["beside", "pytest"])) == [True, False]


def test_a_python_of_another_version_is_named(native, monkeypatch):
    monkeypatch.setattr("treadle.client.executor._VERSION", "3.99")
    with treadle.Executor(**SMALL) as executor, pytest.raises(treadle.TaskFailed, match=r"from Python 3\.99"):
        executor.submit(int).result()


def test_a_forked_child_leaves_its_parents_calls_and_workers_alone(native):
    program = f"""
import os, signal, sys, treadle
with treadle.Executor() as executor, treadle.Pool({SLEEP}) as pool:
    call = executor.submit(signal.pause)
    pool.wait_ready()
    while not call.running():
        os.sched_yield()
    if not os.fork():
        for use in (pool.wait_ready, lambda: executor.submit(int)):
            try:
                use()
            except treadle.Refused as refusal:
                print(refusal)
        sys.exit()
    print(os.wait()[1], call.job.refresh().reason, pool.workers[0].state, call.cancel())
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=PATIENCE)
    assert said.count("after a fork") == 2 and said.endswith("0 None running True\n")
