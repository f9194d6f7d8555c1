"""Fetches Hadoop's jars, compiles src/ against them, and builds Java command lines and configuration files."""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

HERE = Path(__file__).resolve().parent
OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in ("java.lang", "java.io", "java.util")]
# In a virtual machine, first touching so large a heap would halve the rate for a long while.
FAST_JVM = ["-XX:+UseParallelGC", "-Xms8g", "-Xmx8g", "-Xmn5g", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages"]
LOG_SETTINGS = """log4j.rootLogger=${peer.log},err
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.appender.err=org.apache.log4j.ConsoleAppender
log4j.appender.err.target=System.err
log4j.appender.err.layout=org.apache.log4j.PatternLayout
log4j.appender.err.layout.ConversionPattern=%d %p %c{1}: %m%n
"""


@cache
def home() -> Path:
    """A folder that holds lib/ and classes/. It is built on first use, and again when a source changes."""
    sources = sorted(HERE.glob("src/*.java"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [HERE / "pom.xml", *sources])).hexdigest()[:12]
    folder = Path(os.environ.get("YARN_PEER_CACHE", Path.home() / ".cache/yarn-peer")) / digest
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "log4j.properties").exists():
            (folder / "pom.xml").write_bytes((HERE / "pom.xml").read_bytes())
            fetch = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
            subprocess.run(fetch, cwd=folder, stdout=sys.stderr, check=True)
            subprocess.run(["javac", "-proc:none", "-cp", "lib/*", "-d", "classes", *sources], cwd=folder, check=True)
            for pages in ("hdfs", "datanode"):  # HDFS will not start without these, and its jar leaves them out.
                (folder / "classes/webapps" / pages).mkdir(parents=True, exist_ok=True)
            (folder / "log4j.properties").write_text(LOG_SETTINGS)
    return folder


def java(main: str, *args: object, conf: Path | None = None, log: str = "WARN", flags: Iterable[str] = ()) -> list[str]:
    classpath = [*([conf] if conf else []), home() / "classes", home() / "lib/*"]
    logging = [
        f"-Dlog4j.configuration=file:{home()}/log4j.properties",
        f"-Dpeer.log={os.environ.get('YARN_PEER_LOG', log)}",
    ]
    return ["java", *OPENS, *logging, *flags, "-cp", ":".join(map(str, classpath)), main, *map(str, args)]


def write_properties(path: Path, properties: Mapping[str, object]) -> None:
    rows = (
        f"  <property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in properties.items()
    )
    path.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")


def write_even_queues(path: Path, scheduler: str, levels: list[tuple[str, int]]) -> None:
    """A tree of equal queues, such as [("a", 10), ("b", 3)], in which only the cluster's size limits a job."""
    if scheduler == "fair":
        tree = ""
        for prefix, count in reversed(levels):
            tree = "".join(f'<queue name="{prefix}{index}">{tree}</queue>' for index in range(count))
        policy = "<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>"
        path.write_text(f'<allocations>{policy}<queue name="root">{tree}</queue></allocations>\n')
        return
    keys: dict[str, object] = {
        "resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        "maximum-am-resource-percent": 1,
        "maximum-applications": 100_000,
        "node-locality-delay": -1,
        "per-node-heartbeat.maximum-container-assignments": -1,
        "per-node-heartbeat.maximum-offswitch-assignments": 1000,
        "schedule-asynchronously.enable": "false",
    }
    queues = ["root"]
    for prefix, count in levels:
        names = [f"{prefix}{index}" for index in range(count)]
        keys |= {f"{parent}.queues": ",".join(names) for parent in queues}
        queues = [f"{parent}.{name}" for parent in queues for name in names]
        keys |= {f"{queue}.capacity": f"{100 / count:.4f}" for queue in queues}
    keys |= {f"{leaf}.ordering-policy": "fair" for leaf in queues} | {
        f"{leaf}.user-limit-factor": -1 for leaf in queues
    }
    write_properties(path, {f"yarn.scheduler.capacity.{key}": value for key, value in keys.items()})
