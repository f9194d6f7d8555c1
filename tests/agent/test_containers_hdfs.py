"""A real keeper fetches staged files from a real HDFS of one node."""

import hashlib
import io
import pwd
import random
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hdfs_native import Client, WriteOptions

from tests.agent.containers import ContainerRig
from tests.mapreduce.rig import one_node_hdfs, private_site
from tests.spark.rig import peer_jars
from treadle.hadoop import messages as pb

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


class Files:
    def __init__(self, url):
        self.client, self.port = Client(url), int(url.rpartition(":")[2])

    def put(self, path, data, **options):
        with self.client.create(path, WriteOptions(overwrite=True, **options)) as file:
            file.write(data)
        return path

    def resource(self, path, kind=pb.FILE, url=None, **fields):
        url = pb.URL(**{"scheme": "hdfs", "host": "127.0.0.1", "port": self.port, "file": path, **(url or {})})
        timestamp = self.client.get_file_info(path).modification_time
        return pb.LocalResource(resource=url, type=kind, timestamp=timestamp, visibility=pb.PRIVATE, **fields)


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with private_site(tmp_path_factory.mktemp("hdfs")) as site, one_node_hdfs(site) as url:
        yield Files(url)


@pytest.fixture
def node(hdfs, tmp_path, monkeypatch):
    """Its keeper is not root's, and its settings name one HDFS in several ways."""
    keys = {
        "fs.defaultFS": "hdfs://${dfs.nameservices}",
        "dfs.nameservices": "main",
        "dfs.ha.namenodes.main": "down,up",
        "dfs.namenode.rpc-address.main.down": "127.0.0.1:1",
        "dfs.namenode.rpc-address.main.up": f"127.0.0.1:{hdfs.port}",
        "dfs.namenode.rpc-address.single": f"127.0.0.1:{hdfs.port}",
        "dfs.client.failover.max.attempts": 2,
        "fs.viewfs.mounttable.view.link./named": "hdfs://main/named",
        "fs.viewfs.mounttable.view.linkFallback": "hdfs://main/",
    }
    peer_jars.write_properties(tmp_path / "included.xml", keys)
    include = '<include xmlns="http://www.w3.org/2001/XInclude" href="included.xml"/>'
    (tmp_path / "core-site.xml").write_text(f"<configuration>{include}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    nobody = pwd.getpwnam("nobody").pw_uid
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        with ContainerRig(tmp_path, nobody, scratch_dir=Path(scratch), cache_size=50 << 20) as rig:
            yield rig


def test_files_folders_and_archives_arrive_whole(hdfs, node):
    blocks, jar, tar = random.Random(1).randbytes(5_000_000), io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("lib/a", "wanted ")
        archive.writestr("other", "not wanted")
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("within"))
    hdfs.put("/whole/tree/below/ä b%20#c", b"deep ")
    files = {
        "blocks": hdfs.resource(hdfs.put("/whole/blocks", blocks, block_size=1 << 20)),
        "empty": hdfs.resource(hdfs.put("/whole/empty", b"")),
        "odd": hdfs.resource("/whole/tree/below/ä b%20#c"),
        "tree": hdfs.resource("/whole/tree"),
        "job": hdfs.resource(hdfs.put("/whole/job.jar", jar.getvalue()), pb.PATTERN, pattern="lib/.*"),
        "env": hdfs.resource(hdfs.put("/whole/env.TGZ", tar.getvalue()), pb.ARCHIVE),
    }
    printed = node.printed_by(1, "cat empty odd tree/below/* job/lib/a; echo job/* env/*; md5sum < blocks", files=files)
    assert printed == f"deep deep wanted job/job.jar job/lib env/within\n{hashlib.md5(blocks).hexdigest()}  -\n"
    assert node.cached() == ["blocks", "empty", "env.TGZ", "job.jar", "tree", "ä b%20#c"]


def test_a_copy_is_made_once(hdfs, node):
    files = {"a": hdfs.resource(hdfs.put("/once", b"kept"))}
    assert node.printed_by(1, "cat a", files=files) == "kept"
    hdfs.client.delete("/once")
    assert node.printed_by(2, "cat a", files=files) == "kept"


def test_it_reads_as_the_jobs_user_whatever_the_job_sets(hdfs, node):
    for user in ("ann", "bob"):
        hdfs.client.set_owner(hdfs.put(f"/private/{user}", user.encode(), permission=0o600), user)
    assert node.printed_by(1, "cat a", files={"a": hdfs.resource("/private/ann")}) == "ann"
    exited = node.run_container(2, "cat a", files={"a": hdfs.resource("/private/bob")}, env={"HADOOP_USER_NAME": "bob"})
    assert exited.exit_code == 126 and "Permission denied: user=ann" in exited.message and "\tat " not in exited.message


def test_names_come_from_the_agents_settings(hdfs, node):
    path = hdfs.put("/named/file", b"x")
    urls = [{"host": "main"}, {"host": "single"}, {"host": ""}, {"scheme": "viewfs", "host": "view"}]
    files = {str(number): hdfs.resource(path, url=url | {"port": -1}) for number, url in enumerate(urls)}
    assert node.printed_by(1, "cat", *files, files=files) == "xxxx"


def test_each_failure_names_the_file_and_the_cause(hdfs, node):
    changed, gone = (hdfs.resource(hdfs.put(f"/failing/{name}", b"old")) for name in ("changed", "gone"))
    hdfs.client.set_times("/failing/changed", 1000, 1000)
    hdfs.client.delete("/failing/gone")
    cases = {
        "has changed": changed,
        "no such file": gone,
        "not a sound archive": hdfs.resource(hdfs.put("/failing/a.zip", b"text"), pb.ARCHIVE),
        "--cache-size": hdfs.resource(hdfs.put("/failing/large", bytes(51 << 20))),
        "HDFS is up": hdfs.resource("/failing/a.zip", url={"port": 1}),
        "Connection refused": hdfs.resource("/failing/a.zip", url={"port": -1}),  # Nothing is on 8020.
    }
    for run, (cause, resource) in enumerate(cases.items(), 1):
        exited = node.run_container(run, "true", files={"a": resource})
        assert exited.exit_code == 126 and cause in exited.message and resource.resource.file in exited.message
    assert node.cached() == []
