"""A real Hadoop cluster on loopback: its configuration folder, its daemons and its command-line clients."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from hadoop import OPENS, home, java, write_even_queues, write_properties

DAEMONS = {
    "namenode": "org.apache.hadoop.hdfs.server.namenode.NameNode",
    "datanode": "org.apache.hadoop.hdfs.server.datanode.DataNode",
    "resourcemanager": "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
}
CLIENTS = {
    "application": "org.apache.hadoop.yarn.client.cli.ApplicationCLI",
    "applicationattempt": "org.apache.hadoop.yarn.client.cli.ApplicationCLI",
    "container": "org.apache.hadoop.yarn.client.cli.ApplicationCLI",
    "node": "org.apache.hadoop.yarn.client.cli.NodeCLI",
    "queue": "org.apache.hadoop.yarn.client.cli.QueueCLI",
    "cluster": "org.apache.hadoop.yarn.client.cli.ClusterCLI",
    "logs": "org.apache.hadoop.yarn.client.cli.LogsCLI",
    "rmadmin": "org.apache.hadoop.yarn.client.cli.RMAdminCLI",
    "dfs": "org.apache.hadoop.fs.FsShell",
    "examples": "org.apache.hadoop.examples.ExampleDriver",
}
ADDRESSES = {
    "resourcemanager": [
        f"yarn.resourcemanager.{name}address" for name in ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")
    ],
    "nodemanager": [f"yarn.nodemanager.{name}address" for name in ("", "localizer.", "webapp.")],
    "namenode": ["dfs.namenode.rpc-address", "dfs.namenode.http-address"],
    "datanode": ["dfs.datanode.ipc.address", "dfs.datanode.address", "dfs.datanode.http.address"],
}


def write_conf(
    folder: Path, scheduler: str = "capacity", hdfs: bool = False, heartbeat_ms: int = 1000, shuffle: bool = False
) -> None:
    """Ten equal queues, q0 to q9; a job that names none goes to q0. The files may be edited before daemons start."""
    folder.mkdir(parents=True, exist_ok=True)
    keys = [key for group in ADDRESSES.values() for key in group]
    *ports, shuffle_port = free_ports(len(keys) + 1)
    address = {key: f"127.0.0.1:{port}" for key, port in zip(keys, ports, strict=True)}
    (folder / "ports.json").write_text(json.dumps(dict(zip(keys, ports, strict=True))))
    (folder / "include").write_text("127.0.0.1\nlocalhost\n")
    queues = folder / f"{scheduler}-scheduler.xml"
    write_even_queues(queues, scheduler, [("q", 10)])
    route_default_queue(queues, scheduler)
    write_properties(
        folder / "core-site.xml",
        {
            "fs.defaultFS": f"hdfs://{address['dfs.namenode.rpc-address']}" if hdfs else "file:///",
            "hadoop.tmp.dir": folder / "tmp",
        },
    )
    write_properties(
        folder / "hdfs-site.xml", {key: address[key] for key in keys if key.startswith("dfs.")} | {"dfs.replication": 1}
    )
    write_properties(folder / "mapred-site.xml", {"mapreduce.shuffle.port": shuffle_port})
    package = "org.apache.hadoop.yarn.server.resourcemanager.scheduler"
    write_properties(
        folder / "yarn-site.xml",
        {key: address[key] for key in keys if key.startswith("yarn.")}
        | {
            "yarn.resourcemanager.scheduler.class": f"{package}.{scheduler}.{scheduler.title()}Scheduler",
            "yarn.resourcemanager.nodes.include-path": folder / "include",
            "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": heartbeat_ms,
            "yarn.resourcemanager.connect.retry-interval.ms": 100,
            "yarn.resourcemanager.connect.max-wait.ms": 60_000,
            "yarn.node-attribute.fs-store.root-dir": (folder / "tmp/attributes").as_uri(),
            "yarn.scheduler.include-port-in-node-name": "true",
            "yarn.scheduler.minimum-allocation-mb": 128,
            "yarn.scheduler.fair.assignmultiple": "true",
            "yarn.scheduler.fair.dynamic.max.assign": "false",
            "yarn.nodemanager.resource.cpu-vcores": 16,
            "yarn.nodemanager.resource.memory-mb": 16 * 1024,
            "yarn.nodemanager.log-dirs": folder / "container-logs",
            "yarn.nodemanager.aux-services": "mapreduce_shuffle" if shuffle else "",
            "yarn.nodemanager.vmem-check-enabled": "false",
            "yarn.nodemanager.disk-health-checker.enable": "false",
        },
    )


def amend(file: Path, keys: Mapping[str, object]) -> None:
    """The last value of a key is the one that holds."""
    before = file.read_text()
    write_properties(file, keys)
    file.write_text(before.replace("</configuration>\n", file.read_text().removeprefix("<configuration>\n")))


def route_default_queue(queues: Path, scheduler: str) -> None:
    if scheduler == "fair":
        end, rules = (
            "</allocations>",
            '<queuePlacementPolicy><rule name="specified" create="false"/>'
            '<rule name="default" queue="q0"/></queuePlacementPolicy>',
        )
    else:
        end, rules = (
            "</configuration>",
            "<property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:%user:q0</value></property>\n",
        )
    queues.write_text(queues.read_text().replace(end, rules + end))


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(folder: Path, *names: str, log: str = "WARN") -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    """Starts the daemons side by side, waits until each listens, and stops them on leaving. Logs go to the folder."""
    java_home = os.environ.get("JAVA_HOME") or str(Path(shutil.which("java") or "java").resolve().parents[1])
    ports = json.loads((folder / "ports.json").read_text())
    daemons: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for name in names:
            if name == "namenode" and not (folder / "tmp/dfs/name").exists():
                subprocess.run(java(DAEMONS[name], "-format", conf=folder), capture_output=True, check=True)
            with open(folder / f"{name}.log", "ab") as output:
                command = java(DAEMONS[name], conf=folder, log=log, flags=os.environ.get("YARN_PEER_JVM", "").split())
                daemons[name] = subprocess.Popen(
                    command, stdout=output, stderr=output, env=os.environ | {"JAVA_HOME": java_home}
                )
        for name, daemon in daemons.items():
            await_port(ports[ADDRESSES[name][0]], daemon, folder / f"{name}.log")
        yield daemons
    finally:
        for daemon in reversed(daemons.values()):
            daemon.terminate()
            try:
                daemon.wait(20)
            except subprocess.TimeoutExpired:
                daemon.kill()


def await_port(port: int, daemon: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + 120
    while daemon.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.02)
    raise RuntimeError(f"nothing listens on port {port}: see {log}")


def client(name: str, args: list[str], conf: Path) -> list[str]:
    """The command line of `yarn NAME ARGS`, of `hdfs dfs ARGS`, or of one of MapReduce's examples."""
    if CLIENTS[name].endswith("ApplicationCLI"):
        args = [name, *args]
    if name == "examples" and args:
        settings = {
            "mapreduce.framework.name": "yarn",
            "mapreduce.application.classpath": home() / "lib/*",
            "yarn.app.mapreduce.am.staging-dir": conf.parent / "staging",
            "yarn.app.mapreduce.am.command-opts": " ".join(["-Xmx768m", *OPENS]),
        }
        args = [args[0], *(f"-D{key}={value}" for key, value in settings.items()), *args[1:]]
    return java(CLIENTS[name], *args, conf=conf, log="INFO" if name == "examples" else "WARN")
