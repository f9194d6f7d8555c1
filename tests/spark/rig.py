"""Stock Spark, and the clusters that it is pointed at: Treadle's, and real Hadoop's. All of it stays on loopback."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "peer"))

import cluster as peer_cluster  # noqa: E402
import hadoop as peer_jars  # noqa: E402

JVM_PATIENCE = 240
HOSTS = ("127.0.0.1", "127.0.0.2")  # YARN's locality knows nodes by their hosts.
LIGHT_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def treadle_env(site):
    """The environment of a shell that has run `eval "$(treadle hadoop-env)"`."""
    script = site.treadle("hadoop-env").stdout + "\nenv -0"
    others = ("HADOOP_CONF_", "HADOOP_TOKEN_", "YARN_", "SPARK_")
    base = {name: value for name, value in site.env.items() if not name.startswith(others)}
    shown = subprocess.run(["sh", "-ec", script], env=base, capture_output=True, text=True, check=True).stdout
    return dict(entry.split("=", 1) for entry in shown.split("\0") if entry)


def start_two_agents(site, cpus):
    for name, host in zip(("n1", "n2"), HOSTS, strict=True):
        site.start_agents(name, cpus=cpus, options=["--host", host, "--hadoop-listen", host])


@contextmanager
def real_hadoop(folder, cpus, heartbeat_ms=1000):
    """A ResourceManager, and a NodeManager on each of HOSTS. Gives the environment for its clients."""

    def amend(conf, properties):
        peer_jars.write_properties(conf / "more.xml", properties)
        more = (conf / "more.xml").read_text().removeprefix("<configuration>")
        site = conf / "yarn-site.xml"
        site.write_text(site.read_text().replace("</configuration>", more))

    conf = folder / "conf"
    peer_cluster.write_conf(conf, heartbeat_ms=heartbeat_ms)
    (conf / "include").write_text("\n".join(["localhost", *HOSTS]))
    amend(conf, {"yarn.scheduler.include-port-in-node-name": "false"})
    logs = {}
    with ExitStack() as running:
        running.enter_context(peer_cluster.running(conf, "resourcemanager"))
        for host in HOSTS:
            own = shutil.copytree(conf, folder / host)
            keys = peer_cluster.ADDRESSES["nodemanager"]
            ports = dict(zip(keys, peer_cluster.free_ports(len(keys)), strict=True))
            sizes = {"yarn.nodemanager.resource.cpu-vcores": cpus, "yarn.nodemanager.resource.memory-mb": 4096}
            folders = {f"yarn.nodemanager.{kind}-dirs": own / kind for kind in ("local", "log")}
            amend(own, {key: f"{host}:{port}" for key, port in ports.items()} | sizes | folders)
            command = peer_jars.java(peer_cluster.DAEMONS["nodemanager"], conf=own, log="INFO", flags=["-Xmx512m"])
            java_home = str(Path(shutil.which("java")).resolve().parents[1])
            with open(own / "log.txt", "w") as log:
                node = subprocess.Popen(command, stdout=log, stderr=log, env={"JAVA_HOME": java_home, **os.environ})
            logs[running.enter_context(node)] = own / "log.txt"
            running.callback(node.terminate)
        patiently(
            lambda: all("Registered with ResourceManager" in log.read_text() for log in logs.values()),
            unless=lambda: [log for node, log in logs.items() if node.poll() is not None],
        )
        yield os.environ | {"HADOOP_CONF_DIR": str(conf)}


def patiently(condition, unless=lambda: None):
    """Like `eventually`, for as long as JVMs take. `unless` gives the reason, if there is one, to wait no longer."""
    give_up = time.monotonic() + JVM_PATIENCE
    while not (value := condition()):
        assert not (reason := unless()) or condition(), reason
        assert time.monotonic() < give_up, "gave up waiting"
        time.sleep(0.05)
    return value


class SparkSubmit(subprocess.Popen):
    """`spark-submit --master yarn ARGUMENTS`, with its output in a file. TEST_SPARK_HOME names another release."""

    def __init__(self, folder, env, *arguments, conf=None):
        home = os.environ.get("TEST_SPARK_HOME") or Path(find_spec("pyspark").origin).parent
        settings = {
            "spark.yarn.stagingDir": (folder / "staging").as_uri(),
            "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": HOSTS[0],
            "spark.executorEnv.SPARK_LOCAL_IP": HOSTS[0],
            **(conf or {}),
        }
        options = [
            word for name, value in settings.items() if value is not None for word in ("--conf", f"{name}={value}")
        ]
        env = env | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": HOSTS[0], "PYSPARK_PYTHON": sys.executable}
        self.log = folder / "spark-submit.log"
        with open(self.log, "w") as log:
            command = [f"{home}/bin/spark-submit", "--master", "yarn", *options, *map(str, arguments)]
            super().__init__(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)

    def until(self, condition):
        return patiently(condition, unless=lambda: self.poll() is not None and self.log.read_text()[-6000:])

    def finish(self):
        """What it printed. It must succeed."""
        assert self.wait(JVM_PATIENCE) == 0, self.log.read_text()[-6000:]
        return self.log.read_text()
