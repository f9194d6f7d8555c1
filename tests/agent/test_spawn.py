import errno
import os
import re
import signal

import pytest

from treadle.agent.keeper.spawn import spawn


def output_of(script, env=None):
    reading, writing = os.pipe()
    with open(reading, "rb") as output:
        with open(writing, "wb"), open(os.devnull) as nothing:
            pid = spawn(b"/bin/sh", [b"sh", b"-c", script], env or {}, [nothing.fileno(), writing, b"/dev/null"])
        text = output.read()
    assert os.waitpid(pid, 0)[1] == 0
    return pid, text


def test_the_child_leads_a_session_even_where_os_cannot_ask_for_one(monkeypatch):
    monkeypatch.delattr(os, "posix_spawn")
    pid, stat = output_of(b"exec /bin/cat /proc/self/stat")
    assert int(stat.rpartition(b")")[2].split()[3]) == pid


def test_the_child_has_no_signal_blocked_or_ignored():
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])  # Python itself ignores SIGPIPE.
    try:
        _, status = output_of(b"exec /bin/cat /proc/self/status")
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    usual = 2**31 - 1  # The C library keeps two signals above these to itself.
    assert [int(mask, 16) & usual for mask in re.findall(rb"Sig(?:Blk|Ign):\s+(\w+)", status)] == [0, 0]


def test_values_arrive_as_they_are():
    assert output_of(b'printf %s "$A"', {b"A": b"x=\xff y"})[1] == b"x=\xff y"


@pytest.mark.parametrize("env", [{b"A": b"x\0y"}, {b"A=B": b"x"}, {b"": b"x"}])
def test_what_c_would_misread_is_refused(env):
    with pytest.raises(ValueError, match=r"null byte|variable name"):
        spawn(b"/bin/true", [b"true"], env, [])


def test_a_file_with_no_interpreter_line_is_not_given_to_a_shell(tmp_path):
    (script := tmp_path / "script").write_text("true\n")
    script.chmod(0o700)
    with pytest.raises(OSError, match=os.strerror(errno.ENOEXEC)):
        spawn(bytes(script), [b"script"], {}, [])
