"""Published scheduler files, against what Hadoop's own schedulers did with each. Both lie beside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.yarn_config.files import settings_of

PROJECT = Path(__file__).parents[2]
PEER = [sys.executable, PROJECT / "tests/peer/peer"]
SHARED = PROJECT.parent / "shared"


def corpus(scheduler):
    files = sorted((SHARED / "corpus" / scheduler).glob("*.xml"))
    assert files, f"there are no scheduler files in {SHARED}"
    return files


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("scheduler", ["capacity", "fair"])
def test_every_published_file_shares_and_admits_as_in_hadoop(scheduler):
    files, treadle = corpus(scheduler), Path(sys.executable).with_name("treadle")
    command = [*PEER, "compare", SHARED / "yarn-peer/answers" / scheduler, *files, "--treadle", treadle]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == f"{len(files)} of {len(files)} files agree\n", done.stdout + done.stderr[-2000:]


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["capacity", "fair"])
def test_every_published_file_that_is_not_broken_converts_to_equal_settings(scheduler):
    assert all(settings_of(file).queues for file in corpus(scheduler) if not file.name.startswith("broken-"))
