from functools import partial

import pytest

from treadle.sim.simulation import Simulation


@pytest.fixture
def cluster():
    """A simulation that recounts the core's invariants after every step."""
    return partial(Simulation, check=True)
