"""A lab as `treadle setup` makes it: two machines, which are mount namespaces, and real accounts."""

import json
import os
import shlex
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.harness import PATIENCE, Site, eventually, kill_9
from tests.live.test_installed import CHECKOUT, install, python_for_everyone
from tests.network import private_network
from tests.yarn_config.files import TWO_QUEUES, Files
from treadle.cli.units import agent_unit

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

UIDS = {"ann": 61001, "bob": 61002, "ops": 61003}
PRIVATE_FOLDERS = """
set -e; cp -a /etc "$1/etc"; mount --bind "$1/etc" /etc
for folder in /run /var/lib /var/tmp /var/log /usr/local/bin /usr/local/share; do mount -t tmpfs none $folder; done
chmod 755 /run /var/lib /usr/local/bin /usr/local/share; echo ready; exec cat
"""


class Machine:
    """It has its own /etc, /run and /var/lib, and so its own accounts and services."""

    def __init__(self, site, name):
        self.site = site
        (folder := site.folder / name).mkdir()
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", PRIVATE_FOLDERS, "-", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self.root = Path(f"/proc/{self._holder.pid}/root")
        self.services = []
        for user, uid in UIDS.items():
            self.sh(f"useradd --no-log-init --uid {uid} --home-dir {site.folder}/homes/{user} {user}")

    def close(self):
        self._holder.communicate(timeout=PATIENCE)

    def spawn(self, command, user="root", env=None, **options):
        home = "/" if user not in UIDS else f"{self.site.folder}/homes/{user}"
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": home, "CUDA_VISIBLE_DEVICES": "", **(env or {})}
        enter = ["nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt"]
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups", "env", "--chdir", home]
        return subprocess.Popen([*enter, *become, *command], env=env, stdin=subprocess.DEVNULL, text=True, **options)

    def sh(self, line, user="root", status=0):
        """Both streams."""
        child = self.spawn(["sh", "-c", line], user, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        said = child.communicate(timeout=PATIENCE * 2)[0]
        assert child.returncode == status and "Traceback" not in said, said
        return said

    def start(self, part):
        """Does what systemd would with the unit."""
        path = f"/etc/systemd/system/treadle-{part}.service"
        assert self.sh(f"systemd-analyze verify {path}") == ""
        assert self.sh(f"systemctl is-enabled treadle-{part}") == "enabled\n"
        unit = dict(line.split("=", 1) for line in self.sh(f"cat {path}").splitlines() if "=" in line)
        pairs = [unit["Environment"]] if "Environment" in unit else self.sh(f"cat {unit['EnvironmentFile']}").split()
        env = dict(pair.split("=", 1) for pair in pairs)
        self.services.append(self.spawn(shlex.split(unit["ExecStart"]), unit.get("User", "root"), env))
        return self.services[-1]

    @contextmanager
    def network_home(self, user):
        """Like NFS with root squash: FUSE lets in only the user who mounted it, and the type is a network's."""
        home = self.site.folder / "homes" / user
        self.sh(f"install -d -o {user} -g {user} -m 700 {home}.disk")
        mount = ["bindfs", "-f", "--no-allow-other", "-o", "subtype=sshfs", f"{home}.disk", home]
        powers = [f"--{kind}-caps=+sys_admin,+dac_override" for kind in ("inh", "ambient")]
        server = self.spawn(["setpriv", "--reuid", user, "--regid", user, "--clear-groups", *powers, *mount])
        try:
            eventually(lambda: server.poll() is not None or f" {home} " in self.sh("cat /proc/mounts"), "the mount")
            assert "Permission denied" in self.sh(f"ls {home}/", status=2)
            yield home
        finally:
            server.terminate()
            server.wait(PATIENCE)


@pytest.fixture(scope="module")
def program():
    assert os.geteuid() == 0, "These tests need root."
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREADLE_COMPILE", "0")  # It would take a minute.
        os.chmod(folder, 0o755)
        yield install(Path(folder), CHECKOUT, python_for_everyone())[0]


@pytest.fixture
def machines(program):
    with private_network("10.0.0.1"), tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        site = Site(Path(folder))
        site.folder.chmod(0o755)
        made = [Machine(site, name) for name in ("head", "node")]
        for machine in made:
            stack.callback(machine.close)
        stack.enter_context(site)
        for user in UIDS:
            made[0].sh(f"install -d -o {user} -g {user} {folder}/homes/{user}")
        yield made
        for machine in made:
            machine.sh(f"{program} agent --shut-down --work-dir /var/lib/treadle-agent")
            for service in machine.services:
                service.terminate()
                service.wait(PATIENCE)


def test_two_commands_set_up_a_lab_whose_students_need_no_tokens(program, machines):
    head, node = machines
    assert "Only root" in head.sh(f"{program} setup manager", "ann", status=1)
    head.sh(f"{program} setup manager --config {CHECKOUT}/examples/lab.toml --listen 10.0.0.1:7420")
    manager = head.start("manager")
    eventually((head.root / "var/lib/treadle/manager.sock").exists, "the manager")
    token = head.sh("treadle token create --agent 2>/dev/null").strip()
    students_token = head.sh("treadle token create 2>/dev/null", "ann").strip()

    assert "Only an agent" in node.sh(f"{program} setup agent --join {students_token}", status=1)
    assert "--cpus" in node.sh(f"{program} setup agent --join {token} --cpu 2", status=2)
    assert not (node.root / "etc/treadle").exists()
    told = node.sh(f"{program} setup agent --join {token} --name gpu1 --cpus 4 --gpus 2 --attribute 'room=B 12' 2>&1")
    assert token not in told
    node.services.append(node.spawn(["sh", "-c", told.splitlines()[-1].strip(" ()")], "root"))
    eventually(lambda: "room=B 12" in head.sh("treadle nodes"), "the agent")
    assert token not in node.sh("cat /etc/treadle/* /etc/systemd/system/treadle-*; true", "ann")

    with node.network_home("ann"):
        script = "#!/bin/sh\n#SBATCH -p spare --gres=gpu:1 -o out/%x.txt\nid -un; echo $CUDA_VISIBLE_DEVICES"
        node.sh(f"echo {shlex.quote(script)} > job.sh; treadle wait $(treadle submit job.sh)", "ann")
        assert node.sh("cat out/job.sh.txt; stat -c %U out", "ann") == "ann\n0\nann\n"
    assert node.sh("seq 200000 | treadle run -q interactive -- sh -c 'id -un; wc -l'", "bob") == "bob\n200000\n"
    assert [job["user"] for job in json.loads(head.sh("treadle ls --json", "ann"))] == ["ann", "bob"]

    gate = node.site.gate()
    job = node.sh(f"treadle submit --each /etc/shells -j 1 -- sh -c '{gate}'", "bob").strip()
    assert "/bin" not in node.sh(f"treadle show {job} --tasks", "ann")
    for refused in (f"kill {job}", "logs 2", "token create"):
        assert "may not" in (said := node.sh(f"treadle {refused}", "ann", status=1)) or "not enough" in said
    for administrator in ("root", "ops"):
        assert "cannot vouch" in node.sh("treadle ls", administrator, status=1)
    own_token = head.sh("treadle token create 2>/dev/null", "ops").strip()
    node.sh(f"treadle login {own_token} && treadle node label gpu1 disk=ssd", "ops")

    waiter = node.spawn(["treadle", "wait", job], "bob", stderr=subprocess.PIPE)
    assert f"Job {job}" in waiter.stderr.readline()
    kill_9(manager.pid)
    manager = head.start("manager")
    gate.open()
    assert "succeeded" in waiter.communicate(timeout=PATIENCE)[1]

    head.sh("treadle store backup /var/tmp/backup.db; chown treadle /var/tmp/backup.db")
    kill_9(manager.pid)
    restore = "treadle store restore /var/tmp/backup.db --replace"
    assert "runuser -u treadle --" in head.sh(restore, status=1)
    head.sh(f"runuser -u treadle -- {restore}")
    head.start("manager")
    eventually(lambda: "succeeded" in head.sh(f"treadle show {job} || true"), "the restored manager")


def test_a_service_reads_hadoops_folder_where_it_is(program, machines):
    head, node = machines
    (folder := head.site.folder / "hadoop").mkdir()
    Files(folder).capacity(TWO_QUEUES)
    head.sh(f"{program} setup manager --config {folder}")
    head.sh(f"{program} setup manager --listen 10.0.0.1:7420")
    assert f"--config {folder}\n" in head.sh("cat /etc/systemd/system/treadle-manager.service")
    head.start("manager")
    eventually(lambda: "root.b" in head.sh("treadle queues || true"), "the manager")

    token = head.sh("treadle token create --agent 2>/dev/null").strip()
    node.sh(f"HADOOP_CONF_DIR={folder} {program} setup agent --join {token}")
    assert f"HADOOP_CONF_DIR={folder}\n" in node.sh("cat /etc/treadle/agent.env")

    node.sh(f"{program} setup manager --store postgresql://treadle:secret@db/treadle")
    assert "TREADLE_STORE=postgresql://treadle:secret@db/treadle" in node.sh("cat /etc/treadle/manager.env")
    assert "secret" not in node.sh("cat /etc/treadle/* /etc/systemd/system/treadle-*; true", "ann")


def test_systemd_reads_the_unit_for_cgroups_v2_as_it_is_meant(tmp_path):
    (unit := tmp_path / "agent.service").write_text(agent_unit(["--attribute", 'note=50%u "a\\b"', ";"], in_scope=True))
    env = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    dump = subprocess.run(
        ["systemd-analyze", "verify", unit], env=env, capture_output=True, text=True, check=True
    ).stdout
    (line,) = (line for line in dump.splitlines() if "Command Line: " in line)
    assert shlex.split(line)[-4:] == ["agent", "--attribute", 'note=50%u "a\\b"', ";"]


def test_a_user_whose_home_is_on_the_network_gets_a_store_on_the_local_disk(program, machines):
    _, node = machines
    with node.network_home("ann") as home:
        assert "local disk" in node.sh(f"TREADLE_HOME={home}/state {program} run true", "ann", status=125)
        try:
            assert node.sh(f"{program} run pwd 2>&1", "ann") == f"{home}\n"
        finally:
            assert f"/var/tmp/treadle-{UIDS['ann']} is stopped" in node.sh(f"{program} down", "ann")
    with node.network_home("bob"):
        node.sh(f"mkdir -m 777 /var/tmp/treadle-{UIDS['bob']}", "ops")
        assert "another user's" in node.sh(f"{program} ls", "bob", status=1)
