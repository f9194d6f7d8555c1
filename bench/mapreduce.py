"""MapReduce on one agent, and on one of Hadoop's NodeManagers that reports ten times a second. It needs root.

Both get the same mapred-site.xml. The shuffle is fetched as a reducer does, from a job whose own reducer is held back.
"""

import base64
import hmac
import re
import statistics
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil

from bench.result import result, row
from tests.mapreduce.rig import example, private_site
from tests.spark.rig import patiently, peer_cluster, peer_jars, treadle_env
from treadle.config.yarn.site_files import read_site_files
from treadle.hadoop.credentials import decode_credentials

RUNS = 3


def job_seconds(site, env):
    def once():
        return float(re.search(r"Job Finished in (\S+) s", example(site.folder, env, "pi", 2, 1000).finish())[1])

    return statistics.median(once() for _ in range(RUNS))


def shuffle_costs(site, env, port, pid):
    """The server's CPU, in microseconds for a request of one small part, and in milliseconds for a gigabyte."""
    gate, tokens = site.gate(), site.folder / f"tokens-{port}"
    hold = f"$(cp $HADOOP_TOKEN_FILE_LOCATION {tokens}.new; mv {tokens}.new {tokens}; {gate})"
    options = ["-Dmapreduce.job.reduce.slowstart.completedmaps=1", f"-Dmapreduce.reduce.env.X={hold}"]
    client = example(site.folder, env, "wordcount", *options, "in", f"out-{port}")
    patiently(tokens.exists, unless=lambda: client.poll() is not None and client.log.read_text())
    key = decode_credentials(tokens.read_bytes()).secrets[b"MapReduceShuffleToken"]
    job = re.search(r"job_(\d+_\d+)", client.log.read_text())[1]

    def cost(map_number, times):
        target = f"/mapOutput?job=job_{job}&reduce=0&map=attempt_{job}_m_{map_number:06}_0"
        signature = base64.b64encode(hmac.digest(key, f"{port}{target}".encode(), "sha1"))
        before, size = sum(psutil.Process(pid).cpu_times()[:2]), 0
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            for _ in range(times):
                connection.request(
                    "GET", target, headers={"UrlHash": signature, "name": "mapreduce", "version": "1.0.0"}
                )
                reply = connection.getresponse()
                assert reply.status == 200, reply.read()
                size += len(reply.read())
        return sum(psutil.Process(pid).cpu_times()[:2]) - before, size

    small = min(cost(1, 5000)[0] for _ in range(RUNS)) / 5000  # Maps are numbered from the largest input down.
    large = min(seconds / size for seconds, size in (cost(0, 100) for _ in range(RUNS)))
    gate.open()
    client.finish()
    return small * 1e6, large * 1e12


def ours_and_hadoops():
    """For each: the seconds that `pi` takes, and the two costs of the shuffle."""
    with tempfile.TemporaryDirectory() as name, private_site(Path(name)) as site:
        (site.folder / "in").mkdir()
        site.write("in/large", "\n".join(f"{number:0200}" for number in range(100_000)))
        site.write("in/small", "a few words")
        site.start_manager()
        site.start_agents("n1", cpus=4)
        env, agent = treadle_env(site), site.agents["n1"].pid
        seconds = job_seconds(site, env)
        (port,) = [each.laddr.port for each in psutil.Process(agent).net_connections() if each.status == "LISTEN"]
        ours = seconds, *shuffle_costs(site, env, port, agent)

        conf = site.folder / "theirs"
        peer_cluster.write_conf(conf, heartbeat_ms=100, shuffle=True)
        keys = read_site_files(conf, "mapred-site.xml", f"{env['HADOOP_CONF_DIR']}/mapred-site.xml")
        peer_jars.write_properties(conf / "mapred-site.xml", {key: keys.text(key) for key in keys.entries})
        env |= {"HADOOP_CONF_DIR": str(conf)}
        with peer_cluster.running(conf, "resourcemanager", "nodemanager") as daemons:
            port = int(keys.text("mapreduce.shuffle.port"))
            return ours, (job_seconds(site, env), *shuffle_costs(site, env, port, daemons["nodemanager"].pid))


@row("mapreduce")
def mapreduce_row():
    cases = [("pi, 2 maps", "s"), ("shuffle CPU, a small request", "us"), ("shuffle CPU, a gigabyte", "ms")]
    for (case, unit), ours, hadoop in zip(cases, *ours_and_hadoops(), strict=True):
        yield result(case, ours, unit, hadoop, "Hadoop")
