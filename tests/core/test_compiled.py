"""The wheel's build. Compiled code checks types as it runs, so it can refuse a value that plain Python lets through."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
SUITES = [f"tests/{name}" for name in ("core", "scenarios", "reservations", "faults", "manager", "hadoop")]
# These patch or subclass the core, or count its calls, which compiled code does not allow.
LEFT_OUT = [
    "tests/core/test_growth.py",
    "tests/core/test_the_checks.py",
    "tests/core/test_structures.py::test_a_line_finds_what_a_sorted_list_would",
]


def install(folder, **settings):
    """Returns a way to run Python with that copy of Treadle."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, CHECKOUT]
    subprocess.run(pip, check=True, env=os.environ | settings)
    env = os.environ | {"PYTHONPATH": str(folder)}
    return lambda *words: subprocess.run(
        [sys.executable, *words], env=env, cwd=CHECKOUT, capture_output=True, text=True
    )


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_quick_tests_pass_with_the_core_compiled(tmp_path):
    python = install(tmp_path)
    assert python("-m", "treadle", "--version").stdout.endswith("(compiled core)\n")
    tests = python("-m", "pytest", "-q", "-m", "not slow", *SUITES, *[f"--deselect={each}" for each in LEFT_OUT])
    assert tests.returncode == 0, tests.stdout + tests.stderr


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_it_installs_without_a_compiler(tmp_path):
    python = install(tmp_path, CC=str(tmp_path / "no-compiler"))
    assert python("-c", "import treadle; print(treadle.__file__)").stdout.startswith(str(tmp_path))
    assert python("-m", "treadle", "--version").stdout.endswith("(uncompiled core)\n")
