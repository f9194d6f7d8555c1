import concurrent.futures
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import venv

import pytest

import treadle
from tests.harness import PATIENCE, eventually, kill_9
from tests.pools.places import SLEEP, SMALL


def test_closures_run_as_tasks_and_what_they_print_stays_out_of_results(native):
    big = os.urandom(3 << 20)

    def work(number):
        print("chatter")
        os.system("echo more chatter; cat")
        return number**2, os.environ["TREADLE_JOB_ID"], os.getcwd()

    with treadle.Executor(max_workers=3, max_tasks_per_child=1, **SMALL) as executor:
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


def wrapped_python(path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("""$PYTHON -c 'import sys; sys.stdout.buffer.write(bytes.fromhex(sys.argv[1]))' $3; cat $FORGED""", "its own"),
        ('(head -c 32 /dev/zero; cat $FORGED) | $PYTHON "$@"', "not from the Executor"),
        ('(dd bs=1 count=32; cat $FORGED) | $PYTHON "$@"', "not from the Executor"),
    ],
    ids=["result", "key", "call"],
)
def test_what_is_forged_is_never_unpickled(native, tmp_path, line, complaint):
    trap = b"cos\nmkdir\n(V%s\ntR." % bytes(tmp_path / "sprung")
    (tmp_path / "forged").write_bytes(len(trap).to_bytes(8) + bytes(32) + trap)
    env = {"PYTHON": sys.executable, "FORGED": tmp_path / "forged"}
    with treadle.Executor(python=wrapped_python(tmp_path / "python", line), env=env, **SMALL) as executor:
        with pytest.raises(treadle.TaskFailed, match=complaint):
            executor.submit(int).result(PATIENCE)
        assert not (tmp_path / "sprung").exists()


def test_a_worker_serves_many_calls_each_from_our_folder_and_leaves_when_idle(native, tmp_path):
    python = wrapped_python(tmp_path / "python", f'echo Welcome; exec {sys.executable} "$@"')
    with treadle.Executor(1, python=python, **SMALL) as executor:
        calls = [executor.submit(os.chdir, "/"), *(executor.submit(os.getcwd) for _ in range(20))]
        assert {call.result(PATIENCE) for call in calls[1:]} == {os.getcwd()}
        (job,) = {call.job for call in calls}
        assert native.ending(job.id) == "succeeded"
        assert executor.submit(abs, -1).result(PATIENCE) == 1


def test_a_worker_gives_up_its_place_after_its_turn_or_an_exception(native):
    with treadle.Executor(1, **SMALL) as executor:
        before, raised, after = (executor.submit(int, text) for text in "1x2")
    assert before.job is raised.job is not after.job and after.result() == 2
    with treadle.Executor(1, time_limit="10s", **SMALL) as executor:
        long, following = executor.submit(time.sleep, 0.1), executor.submit(int)
    assert long.job is not following.job


def test_a_crash_or_a_cancel_costs_no_other_call(native):
    with treadle.Executor(1, **SMALL) as executor:
        calls = [executor.submit(*each) for each in [(int, 1), (os._exit, 0), (int, 2), (signal.pause,), (int, 3)]]
        eventually(calls[3].running)
        calls[3].cancel()
    assert [call.result() for call in calls[::2]] == [1, 2, 3]
    assert isinstance(calls[1].exception(), treadle.TaskFailed)


def test_a_call_goes_elsewhere_if_its_worker_tired_of_waiting_for_it(native):
    def impatient():
        sys._getframe(1).f_globals["NEXT_CALL_PATIENCE"] = 0

    def hold_up_our_side(call):
        native.site.cluster.job(call.job.id).wait(PATIENCE)

    with treadle.Executor(1, **SMALL) as executor:
        with executor._crew._lock:
            first, second = executor.submit(impatient), executor.submit(abs, -2)
            first.add_done_callback(hold_up_our_side)
        assert second.result(PATIENCE) == 2 and second.job is not first.job


@pytest.mark.parametrize("crash", [False, True])
def test_a_call_is_made_once_though_it_is_sent_again_after_its_worker_has_ended(native, tmp_path, monkeypatch, crash):
    def note_and_leave():
        sys._getframe(2).f_globals["NEXT_CALL_PATIENCE"] = 0
        with open(tmp_path / "made", "a") as file:
            file.write("once")
        if crash:
            os._exit(7)

    def send_and_lose_the_answer(job, data=b"", eof=False, offset=None):
        if data and offset:
            send(job, data, eof, offset)
            native.site.cluster.job(job.id).wait(PATIENCE)
        return send(job, data, eof, offset)

    send = treadle.Job.send_input
    monkeypatch.setattr(treadle.Job, "send_input", send_and_lose_the_answer)
    with treadle.Executor(1, **SMALL) as executor:
        calls = [executor.submit(int), executor.submit(note_and_leave)]
    assert (tmp_path / "made").read_text() == "once"
    assert isinstance(calls[1].exception(), treadle.TaskFailed if crash else type(None))


def test_calls_that_need_each_other_get_workers_and_spare_ones_are_withdrawn(native, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with treadle.Executor(8, cpus=2, **SMALL) as executor:
        read, quick = executor.submit(pipe.read_text), [executor.submit(time.sleep, 0.05) for _ in range(7)]
        assert not concurrent.futures.wait(quick, PATIENCE).not_done
        eventually(lambda: executor.jobs == [read.job])
        executor.submit(pipe.write_text, "met")
        assert read.result(PATIENCE) == "met"


def test_every_call_hears_why_no_worker_can_start(native):
    for options, error in [({"python": "/no/python"}, treadle.TaskFailed), ({"cpus": 999}, treadle.Refused)]:
        with treadle.Executor(2, **options, **SMALL) as executor:
            calls = [executor.submit(int) for _ in range(3)]
        assert all(isinstance(call.exception(), error) for call in calls)


def test_map_sends_chunks(native):
    with treadle.Executor(1, max_tasks_per_child=1, **SMALL) as executor:
        made = list(executor.map(lambda a, b: (a + b, os.getpid()), range(7), range(99), chunksize=4))
    assert [total for total, _ in made] == list(range(0, 14, 2)) and len({pid for _, pid in made}) == 2


def test_a_map_that_fails_lets_running_calls_finish(native, tmp_path):
    os.mkfifo(begun := tmp_path / "begun")
    gate = native.site.gate()
    command = gate.command

    def work(number):
        if number == 0:
            raise ValueError(begun.read_text())
        begun.write_text("the other has begun")
        subprocess.run(command)
        (tmp_path / "finished").touch()

    with treadle.Executor(2, **SMALL) as executor:
        with pytest.raises(ValueError, match="has begun"):
            list(executor.map(work, range(2)))
        gate.open()
    assert (tmp_path / "finished").exists()


def test_calls_find_the_globals_that_their_workers_initializer_set(native):
    program = """
import treadle
model, seen, calls = None, [], 0
def load(name):
    global model, calls
    model, calls = name.upper(), 10
    seen.append(name)
def use(_):
    global calls
    calls += 1
    return model, seen, calls
with treadle.Executor(1, initializer=load, initargs=["m"], max_tasks_per_child=2) as executor:
    print(*executor.map(use, range(3)))
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=PATIENCE)
    assert said == "('M', ['m'], 11) ('M', ['m'], 12) ('M', ['m'], 11)\n"
    with treadle.Executor(initializer=int, initargs=["x"], **SMALL) as executor:
        with pytest.raises(treadle.TaskFailed, match="invalid literal"):
            executor.submit(int).result(PATIENCE)
        with pytest.raises(treadle.Invalid, match="must be a function"):
            treadle.Executor(initializer="load")


def test_a_program_that_never_shuts_down_still_gets_its_calls_made(native):
    program = "import treadle; treadle.Executor().submit(abs, -4).add_done_callback(lambda call: print(call.result()))"
    assert subprocess.check_output([sys.executable, "-c", program], timeout=PATIENCE) == b"4\n"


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
    with pytest.raises(KeyboardInterrupt), treadle.Executor(1, max_tasks_per_child=1, **SMALL) as executor:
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


@pytest.mark.slow
def test_each_call_is_made_once_through_restarts_of_manager_and_agent(site, monkeypatch):
    made = site.folder / "made"

    def note(number):
        with open(made, "a") as file:
            file.write(f"{number}\n")
        return number

    site.start_manager()
    site.start_agents("n1")
    monkeypatch.setenv("TREADLE_HOME", str(site.home))
    with treadle.Executor(2, **SMALL) as executor:
        calls = [executor.submit(note, number) for number in range(600)]
        calls[100].result(PATIENCE)
        kill_9(site.agents["n1"].pid)
        site.start_agents("n1")
        calls[300].result(PATIENCE)
        kill_9(site.manager.pid)
        site.start_manager()
    assert [call.result() for call in calls] == list(range(600))
    assert sorted(map(int, made.read_text().split())) == list(range(600))
