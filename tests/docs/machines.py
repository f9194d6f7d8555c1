"""What the slow pages find on their machine: an installed Treadle, Hadoop, PostgreSQL, and the names of other hosts."""

from importlib.util import find_spec
from pathlib import Path

import psycopg

from tests.docs.pages import PROJECT
from tests.harness import PATIENCE, eventually
from tests.mapreduce.rig import SMALL_JOBS
from tests.postgres import PASSWORD, Server
from tests.spark.rig import LIGHT_JVM, peer_cluster, peer_jars


def start_manager_service(reader):
    reader.machine.start("manager")
    eventually((reader.machine.root / "var/lib/treadle/manager.sock").exists, "the manager")


def start_agent_service(reader):
    reader.machine.start("agent")
    eventually(lambda: "1 of 1 up" in reader.type("treadle status"), "the agent")


def remove_services(reader):
    for service in reader.machine.services:
        service.terminate()
        service.wait(PATIENCE)
    reader.type("for folder in /var/lib /etc/treadle; do mount -t tmpfs -o mode=755 none $folder; done")


def postgres(reader):
    server = reader.stack.enter_context(Server())
    server.offer_tls()
    with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
        connection.execute("CREATE DATABASE treadle")
    reader.type(f"""
        echo 127.0.0.1 db.example.org >> /etc/hosts
        (umask 077; echo '*:*:*:treadle:{PASSWORD}' > .pgpass)
        PGPORT={server.port} TREADLE_HOME={reader.folder}/another-home
    """)


def spark(reader):
    reader.type(f"SPARK_HOME={Path(find_spec('pyspark').origin).parent} JAVA_TOOL_OPTIONS='{LIGHT_JVM}'")


def hadoop(reader):
    """In /opt/hadoop, with the settings of a cluster of one node, worker7, in /etc/hadoop/conf."""
    jars, conf = peer_jars.home(), reader.site.folder / "conf"
    peer_cluster.write_conf(conf, heartbeat_ms=200)
    (conf / "include").write_text("localhost\nworker7\n")
    (conf / "exclude").touch()
    settings = {
        "yarn.resourcemanager.nodes.exclude-path": conf / "exclude",
        "yarn.nodemanager.address": "worker7:45454",
        "yarn.node-labels.enabled": "true",
        "yarn.node-labels.fs-store.root-dir": (conf / "tmp/labels").as_uri(),
    }
    peer_cluster.amend(conf / "yarn-site.xml", settings)
    peer_jars.write_properties(reader.folder / "mapred-site.xml", SMALL_JOBS)
    reader.type(f"""
        echo 127.0.0.7 worker7 >> /etc/hosts
        mkdir -p /etc/hadoop /opt/hadoop/{{etc/hadoop,share/hadoop/mapreduce}}
        ln -s {conf} /etc/hadoop/conf
        ln -s {jars} /opt/hadoop/share/hadoop/common
        ln -s {jars}/lib/hadoop-mapreduce-examples-*.jar /opt/hadoop/share/hadoop/mapreduce
        mv mapred-site.xml /opt/hadoop/etc/hadoop
        ln -s yarn bin/hadoop
        PEER={PROJECT}/tests/peer YARN_PEER_CACHE={jars.parent} JAVA_TOOL_OPTIONS='{LIGHT_JVM}'
    """)


def running_yarn(reader):
    hadoop(reader)
    reader.type("HADOOP_CONF_DIR=/etc/hadoop/conf")
    reader.type("yarn --daemon start resourcemanager & yarn --daemon start nodemanager; wait $!")


def a_manager(reader):
    reader.type("treadle manager")
    reader.type("treadle token create --agent; mkdir FOLDER")
