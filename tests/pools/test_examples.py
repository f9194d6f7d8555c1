import os
import sys
from pathlib import Path

import pytest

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
