"""Compiles, with mypyc, the modules of the core that every grant passes through. The wheel's build runs this.

Usage: python tools/compile_core.py FOLDER. The libraries are laid out in FOLDER as in the wheel.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from mypyc.build import mypycify
from setuptools import setup

# No module outside this list may subclass a class in it. Each one more makes an install from source slower.
MODULES = """
    access accounts booked_gates claims clearing cluster deadlines demand diary effects endings entities entitlements
    feasible gates grants grounds headroom jobs lanes line lives locality master_limits masters node_index past_use
    placement pool preemption queues rights runs scheduler shapes sizes space slots state timeline timers trial used_up
    user_shares
""".split()  # noqa: SIM905


def compile_into(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        shutil.copytree(Path(__file__).resolve().parents[1] / "src/treadle", f"{work}/treadle")
        os.chdir(work)
        Path("treadle/__init__.py").write_text("")  # Or mypy would read the client too, and all that it imports.
        sources = [f"treadle/core/{name}.py" for name in MODULES]
        extensions = mypycify(sources, opt_level="2", debug_level="0", group_name="treadle_core")
        setup(
            name="core", packages=[], ext_modules=extensions, script_args=["-q", "build_ext", "-j4", "-b", str(folder)]
        )


if __name__ == "__main__":
    compile_into(Path(sys.argv[1]).resolve())
