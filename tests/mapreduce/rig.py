"""Hadoop's own MapReduce and HDFS. Both listen on every address, so use them only within `private_site`."""

import os
import re
import subprocess
from contextlib import contextmanager, suppress

from hdfs_native import Client

from tests.harness import Site
from tests.network import private_network
from tests.spark.rig import JVM_PATIENCE, LIGHT_JVM, patiently, peer_cluster, peer_jars

SMALL_JOBS = {
    "yarn.app.mapreduce.am.resource.mb": 640,
    "yarn.app.mapreduce.am.command-opts": f"-Xmx400m {LIGHT_JVM}",
    "mapreduce.task.io.sort.mb": 8,
    **{f"mapreduce.{kind}.memory.mb": 512 for kind in ("map", "reduce")},
    **{f"mapreduce.{kind}.java.opts": f"-Xmx256m {LIGHT_JVM}" for kind in ("map", "reduce")},
    **{f"mapreduce.{kind}.speculative": "false" for kind in ("map", "reduce")},
}


@contextmanager
def private_site(folder):
    """A Site on a network of its own, where Hadoop is installed with its settings in `site.hadoop_conf`."""
    jars, home = peer_jars.home(), folder / "hadoop"
    (home / "share/hadoop").mkdir(parents=True)
    (home / "share/hadoop/common").symlink_to(jars)
    with private_network(), Site(folder) as site:
        site.hadoop_conf = home / "etc/hadoop"
        site.hadoop_conf.mkdir(parents=True)
        peer_jars.write_properties(site.hadoop_conf / "mapred-site.xml", SMALL_JOBS)
        site.env = {name: value for name, value in site.env.items() if not name.startswith(("HADOOP_", "YARN_"))}
        site.env |= {"HADOOP_HOME": str(home), "HOME": str(folder)}
        yield site


@contextmanager
def one_node_hdfs(site):
    """It becomes the default file system of the site's Hadoop. Gives its URL."""
    conf = site.folder / "hdfs"
    peer_cluster.write_conf(conf, hdfs=True)
    for name in ("core-site.xml", "hdfs-site.xml"):
        (site.hadoop_conf / name).write_bytes((conf / name).read_bytes())
    with peer_cluster.running(conf, "namenode", "datanode"):
        url = re.search(r"hdfs://[^<]+", (conf / "core-site.xml").read_text())[0]
        patiently(lambda: _takes_files(url))
        yield url


def _takes_files(url):
    with suppress(OSError, RuntimeError):
        with Client(url).create(f"/.ready/{os.urandom(4).hex()}") as file:
            file.write(b"a block")
        return True


class HadoopClient(subprocess.Popen):
    """One of Hadoop's main classes, as its scripts would run it in the environment `env`."""

    def __init__(self, folder, env, main, *arguments):
        command = peer_jars.java(main, *arguments, conf=env["HADOOP_CONF_DIR"], log="INFO", flags=LIGHT_JVM.split())
        self.log = folder / f"client-{os.urandom(4).hex()}.log"
        with open(self.log, "w") as log:
            super().__init__(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def finish(self, status=0):
        """What it printed."""
        assert self.wait(JVM_PATIENCE) == status, self.log.read_text()[-6000:]
        return self.log.read_text()


def example(folder, env, *arguments):
    """`hadoop jar hadoop-mapreduce-examples.jar ARGUMENTS`"""
    (jar,) = peer_jars.home().glob("lib/hadoop-mapreduce-examples-*.jar")
    return HadoopClient(folder, env, "org.apache.hadoop.util.RunJar", jar, *arguments)


def counters(printed):
    return {name: int(value) for name, value in re.findall(r"^\t\t([^=\n]+?) ?=(\d+)$", printed, re.MULTILINE)}
