import os
import subprocess
from pathlib import Path

from lxml import etree

from tests.hadoop.rig import ME, token_in, xml
from treadle.hadoop import messages as pb
from treadle.hadoop.credentials import Credentials, decode_credentials

CLEAN = dict.fromkeys(["HADOOP_CONF_DIR", "SPARK_CONF_DIR", "HADOOP_TOKEN_FILE_LOCATION"], "")


def yarn_site(variables):
    root = etree.parse(Path(variables["HADOOP_CONF_DIR"], "yarn-site.xml"))
    return {entry.findtext("name"): entry.findtext("value") for entry in root.iter("property")}


def test_the_lines_suit_a_shell_and_name_this_cluster_with_no_token(yarn, tmp_path):
    folder = tmp_path / "it's $mine"
    lines = yarn.site.treadle("hadoop-env", "--dir", folder, env=CLEAN).stdout
    shown = subprocess.run(["sh", "-c", f'{lines}printf %s "$HADOOP_CONF_DIR"'], capture_output=True, text=True).stdout
    keys = yarn_site({"HADOOP_CONF_DIR": shown})
    assert shown == str(folder / "conf") and "TOKEN" not in lines
    assert keys["yarn.resourcemanager.address"] == f"127.0.0.1:{yarn.client_address[1]}"
    assert keys["yarn.resource-types"] == "yarn.io/gpu"


def test_it_builds_on_the_users_folders_and_doing_it_again_changes_nothing(yarn, tmp_path):
    hadoop, spark = tmp_path / "hadoop", tmp_path / "spark"
    theirs = {"yarn.resourcemanager.ha.enabled": "true", "yarn.resourcemanager.address.rm1": "old:8032", "mine": "${x}"}
    files = {
        hadoop / "yarn-site.xml": xml(**theirs),
        hadoop / "resource-types.xml": xml(**{"yarn.resource-types": "fpga"}),
        hadoop / "hive-site.xml": xml(**{"hive.metastore.uris": "thrift://hive:9083"}),
        spark / "spark-defaults.conf": "spark.yarn.jars hdfs:///jars/*",
        spark / "spark-env.sh": "HADOOP_CONF_DIR=/etc/hadoop MINE=kept",
    }
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    first = yarn.site.json("hadoop-env", env=CLEAN | {"HADOOP_CONF_DIR": str(hadoop), "SPARK_CONF_DIR": str(spark)})
    assert yarn.site.json("hadoop-env", env=CLEAN | first) == first
    keys = yarn_site(first)
    assert keys.keys() & theirs.keys() == {"mine"} and keys["mine"] == "${x}"
    assert keys["yarn.resource-types"] == "fpga,yarn.io/gpu"
    assert Path(first["HADOOP_CONF_DIR"], "hive-site.xml").read_text() == files[hadoop / "hive-site.xml"]
    assert Path(first["SPARK_CONF_DIR"], "spark-defaults.conf").read_text().endswith("\nspark.yarn.jars hdfs:///jars/*")
    script = '. "$SPARK_CONF_DIR/spark-env.sh"; echo $MINE $HADOOP_CONF_DIR $SPARK_LOCAL_IP'
    shown = subprocess.check_output(["/bin/sh", "-c", script], env=first, text=True)
    assert shown.split() == ["kept", first["HADOOP_CONF_DIR"], "127.0.0.1"]
    assert all(path.read_text() == content for path, content in files.items())


def test_it_never_writes_over_a_folder_of_the_users(yarn, tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/yarn-site.xml").write_text(xml())
    assert "did not write" in yarn.site.treadle("hadoop-env", "--dir", tmp_path, env=CLEAN, status=1).stderr
    assert (tmp_path / "conf/yarn-site.xml").read_text() == xml()


def test_a_token_is_private_lies_outside_what_spark_ships_and_joins_those_held(yarn, tmp_path):
    variables = yarn.site.json("hadoop-env", "--token", env=CLEAN)
    path = Path(variables["HADOOP_TOKEN_FILE_LOCATION"])
    assert os.stat(path).st_mode & 0o777 == 0o600 and not path.is_relative_to(variables["HADOOP_CONF_DIR"])
    token = token_in(path)
    client = yarn.client(token=token)
    assert token.service == f"127.0.0.1:{yarn.client_address[1]}" and client.report(client.submit()).user == ME
    (tmp_path / "held").write_bytes(Credentials({b"hdfs": pb.Token(kind="HDFS_DELEGATION_TOKEN")}, {}).encode())
    yarn.site.json("hadoop-env", "--token", env=CLEAN | {"HADOOP_TOKEN_FILE_LOCATION": str(tmp_path / "held")})
    kinds = [each.kind for each in decode_credentials(path.read_bytes()).tokens.values()]
    assert kinds == ["HDFS_DELEGATION_TOKEN", "RM_DELEGATION_TOKEN"]
