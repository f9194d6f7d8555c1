"""examples/lab.toml does what its comments say."""

from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/lab.toml"
NAMES = "sweep", "train", "notebook", "paper"
DAY = """
node = [{ name = "gpu", count = 6, cpus = 32, memory = "256G", gpus = 4 }]
job = [
  { name = "sweep", user = "cat", queue = "spare", tasks = 48, gpus = 1, duration = "10h" },
  { name = "train", user = "ann", at = "1h", tasks = 20, gpus = 1, duration = "5h" },
  { name = "notebook", user = "bob", at = "2h", queue = "interactive", gpus = 1, duration = "20h" },
  { name = "paper", user = "dan", reservation = "deadline", gpus = 4, duration = "1h" },
]
reservation = [{ name = "deadline", user = "dan", gpus = 4, start = "3d", end = "4d" }]
"""


def test_spare_work_fills_the_lab_and_gives_way(site):
    report = site.json("simulate", site.write("day.toml", DAY), "--config", EXAMPLE)
    sweep, train, notebook, paper = ({job["name"]: job for job in report["jobs"]}[name] for name in NAMES)
    assert paper["started"] == 3 * 86400
    assert sum(run["start"] == 0 for run in sweep["runs"]) == 24 and sweep["state"] == "succeeded"
    assert sum(run["start"] == 3600 + 120 for run in train["runs"]) == 8
    assert {run["outcome"] for run in train["runs"]} == {"succeeded"}
    assert (notebook["started"], notebook["runs"][0]["outcome"]) == (7200 + 120, "timed_out")
