"""What `treadle hadoop-env` gives `hadoop jar`, and what an agent gives its containers."""

import subprocess
from pathlib import Path

import pytest

from tests.hadoop.rig import xml
from treadle.config.yarn.site_files import read_site_files
from treadle.hadoop.installation import hadoop_folders

UNSET = dict.fromkeys(["HADOOP_HOME", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_TOKEN_FILE_LOCATION"], "")


@pytest.fixture
def hadoop(tmp_path):
    """Laid out as Apache's release is, with a link to its program on the PATH."""
    home = tmp_path / "hadoop"
    for folder in (home / "bin", home / "etc/hadoop", home / "share/hadoop/mapreduce", tmp_path / "bin"):
        folder.mkdir(parents=True)
    (home / "bin/hadoop").touch(0o755)
    (tmp_path / "bin/hadoop").symlink_to(home / "bin/hadoop")
    return home


def written(local, hadoop):
    variables = local.json("hadoop-env", env=UNSET | {"PATH": str(hadoop.parent / "bin"), "HOME": "/home/ann"})
    conf = Path(variables["HADOOP_CONF_DIR"])
    return conf, read_site_files(conf, "core-site.xml", "mapred-site.xml").text


def test_a_fresh_hadoop_submits_to_this_cluster(local, hadoop):
    _, key = written(local, hadoop)
    assert key("mapreduce.framework.name") == "yarn"
    assert key("mapreduce.application.classpath").startswith(f"{hadoop}/share/hadoop/mapreduce/*,")
    assert key("yarn.app.mapreduce.am.staging-dir") == "/home/ann/.mapreduceStaging"


def test_the_installations_own_settings_hold(local, hadoop):
    theirs = {"mapreduce.framework.name": "local", "mapreduce.application.classpath": "mine.jar"}
    (hadoop / "etc/hadoop/mapred-site.xml").write_text(xml(**theirs))
    (hadoop / "etc/hadoop/core-site.xml").write_text(xml(**{"fs.defaultFS": "hdfs://main"}))
    (hadoop / "etc/hadoop/hadoop-env.sh").write_text("HADOOP_CONF_DIR=/etc/hadoop MINE=kept")
    conf, key = written(local, hadoop)
    assert [key(name) for name in (*theirs, "fs.defaultFS")] == ["yarn", "mine.jar", "hdfs://main"]
    assert key("yarn.app.mapreduce.am.staging-dir") == ""
    script = '. "$0/hadoop-env.sh"; echo $MINE $HADOOP_CONF_DIR'
    assert subprocess.check_output(["sh", "-c", script, conf], text=True).split() == ["kept", str(conf)]


def test_yarn_logs_ends_by_naming_what_it_leaves_out(local, hadoop):
    """Hadoop's scripts are in none of its jars, so this takes the steps of its Unix Shell Guide."""
    script = """
        hadoop_java_exec() { exec sh -c 'echo "$@"; exit 3' - "$@"; }
        . "$0/hadoop-env.sh"
        yarn_subcommand_logs -applicationId A
        hadoop_java_exec logs "$HADOOP_CLASSNAME" -applicationId A
    """
    done = subprocess.run(["bash", "-c", script, written(local, hadoop)[0]], text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (3, "logs org.apache.hadoop.yarn.client.cli.LogsCLI -applicationId A\n")
    assert done.stderr.endswith("run: treadle logs APPLICATION_ID\n")


def test_hadoops_folders_follow_from_its_program_unless_they_are_set(hadoop, monkeypatch):
    for name, value in (UNSET | {"HADOOP_MAPRED_HOME": "", "HADOOP_YARN_HOME": "/yarn", "PATH": "/nowhere"}).items():
        monkeypatch.setenv(name, value)
    assert "HADOOP_MAPRED_HOME" not in hadoop_folders()
    monkeypatch.setenv("PATH", str(hadoop.parent / "bin"))
    found = hadoop_folders()
    assert (found["HADOOP_MAPRED_HOME"], found["HADOOP_YARN_HOME"]) == (str(hadoop), "/yarn")
    assert found["HADOOP_CONF_DIR"] == f"{hadoop}/etc/hadoop"
