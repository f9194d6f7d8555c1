import grp
import os
import pwd
import socket
from types import SimpleNamespace

import pytest

from treadle.agent.accounts import Accounts
from treadle.agent.folder import WorkFolder
from treadle.agent.machine import Gpu, choose_gpus, free_port
from treadle.agent.system import SYSTEM
from treadle.model.errors import Forbidden, Invalid, Refused

FOUND = [Gpu("GPU-aa1", "A"), Gpu("GPU-aa2", "A"), Gpu("GPU-b", "B")]


@pytest.mark.parametrize(
    ("found", "visible", "wanted", "ids"),
    [
        ([], None, None, ""),
        ([], "", 3, "0 1 2"),
        (FOUND, None, None, "GPU-aa1 GPU-aa2 GPU-b"),
        (FOUND, None, 1, "GPU-aa1"),
        (FOUND, "", None, ""),
        (FOUND, "2, 0", None, "GPU-b GPU-aa1"),
        (FOUND, "GPU-aa2,-1,0", None, "GPU-aa2"),
        (FOUND, "GPU-aa", None, ""),
        ([Gpu("", ""), *FOUND], "0,1", None, "GPU-aa1"),
    ],
)
def test_which_gpus_are_offered(found, visible, wanted, ids):
    assert [gpu.id for gpu in choose_gpus(found, visible, wanted)] == ids.split()


def test_more_gpus_than_are_there_is_refused():
    with pytest.raises(Invalid, match="only 1 of the machine's 3"):
        choose_gpus(FOUND, "1", 2)


def test_cpus_follow_the_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert 0 < SYSTEM.cpus() <= 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_gangs_port_is_free_and_not_promised():
    port = free_port(range(20000, 30000))
    assert port >= 30000
    socket.create_server(("127.0.0.1", port)).close()


def test_whose_tasks_an_agent_runs(monkeypatch):
    nobody = pwd.getpwnam("nobody").pw_uid
    monkeypatch.setattr(os, "geteuid", lambda: nobody)
    own, shared = (Accounts(shared_account=shared, allow_root=False) for shared in (False, True))
    assert (own.only_user, own.uid_for("nobody")) == ("nobody", nobody)
    assert (shared.only_user, shared.uid_for("ann")) == (None, nobody)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    root = Accounts(shared_account=False, allow_root=False)
    assert root.uid_for("nobody") == nobody
    for accounts, user, words in [
        (own, "ann", "only nobody's"),
        (shared, "root", "--allow-root"),
        (root, "root", "--allow-root"),
        (root, "no-such-user", "no account"),
    ]:
        with pytest.raises(Forbidden, match=words):
            accounts.uid_for(user)
    with pytest.raises(Invalid, match="every user's tasks as root"):
        Accounts(shared_account=True, allow_root=False)


def test_a_work_folder_that_a_shared_group_can_change_is_refused(tmp_path, monkeypatch):
    tmp_path.chmod(0o770)
    monkeypatch.setattr(grp, "getgrgid", lambda _: SimpleNamespace(gr_name="everyone"))
    with pytest.raises(Refused, match="chmod go-w"):
        WorkFolder(tmp_path)
    tmp_path.chmod(0o750)
    WorkFolder(tmp_path).close()
