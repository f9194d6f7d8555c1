import os
import sys
from pathlib import Path

import pytest

from tests.spark.rig import SparkSubmit, treadle_env

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("sweep.py", "The best rate is 0.4"),
        ("gang.py", "The gang's sum is 42"),
        ("pipeline.sh", "The total is 5050"),
        ("pool.py", "Hello from worker 1"),
        pytest.param("dask_job.py", "Shop 3 sold the most: 125250", marks=pytest.mark.slow),
    ],
)
def test_an_example_prints_its_answer(local, monkeypatch, name, line):
    monkeypatch.setattr(local, "program", [sys.executable] if name.endswith(".py") else ["sh"])
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert line in local.treadle(EXAMPLES / name, env={"PATH": path}).stdout


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_the_spark_example_prints_its_answer(site):
    site.up()
    with SparkSubmit(site.folder, treadle_env(site), "--num-executors", 1, EXAMPLES / "spark_job.py") as spark:
        assert "The commonest word is 'the', 3 times" in spark.finish()
