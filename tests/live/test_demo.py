import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_shows_lending_and_taking_back_and_cleans_up(site):
    site.program = (sys.executable, str(DEMO))
    scratch = site.folder / "tmp"
    scratch.mkdir()
    shown = site.treadle(env={"TMPDIR": str(scratch)}).stdout
    assert all(part in shown for part in ("root.prod", "root.research", "Cause:", "preempted", "is stopped"))
    assert not list(scratch.iterdir())
