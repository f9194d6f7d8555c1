"""Stock PySpark beside a real HDFS of one node."""

import pytest
from hdfs_native import Client

from tests.mapreduce.rig import one_node_hdfs, private_site
from tests.spark.rig import SparkSubmit, start_two_agents, treadle_env
from tests.spark.test_spark import SMALL

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PROGRAM = """
import os
from pyspark import SparkContext

with SparkContext() as spark:
    print("staged in", os.environ["SPARK_YARN_STAGING_DIR"])
    words = spark.textFile("/data/text", 2).flatMap(str.split).filter(lambda word: word != open("skipped").read())
    words.map(lambda word: (word, 1)).reduceByKey(int.__add__, 2).saveAsTextFile("/data/counts")
"""


def test_spark_stages_reads_and_writes_on_hdfs(tmp_path):
    with private_site(tmp_path) as site, one_node_hdfs(site) as url:
        hdfs = Client(url)
        for name, content in {"text": b"to be or\nnot to be\n" * 1000, "skipped": b"or"}.items():
            with hdfs.create(f"/data/{name}") as file:
                file.write(content)
        site.start_manager()
        start_two_agents(site, cpus=3)
        arguments = ["--deploy-mode", "cluster", "--files", "hdfs:///data/skipped", site.write("count.py", PROGRAM)]
        conf = SMALL | {"spark.yarn.stagingDir": None, "spark.executor.instances": 1}
        with SparkSubmit(tmp_path, treadle_env(site), *arguments, conf=conf) as spark:
            assert "final status: SUCCEEDED" in spark.finish()
        counts = b"".join(hdfs.read(part.path).read() for part in hdfs.glob_status("/data/counts/part-*"))
        assert sorted(counts.decode().splitlines()) == ["('be', 2000)", "('not', 1000)", "('to', 2000)"]
        assert f"staged in {url}/user/root/.sparkStaging/application_" in site.treadle("logs", "last").stdout
