import pytest

from treadle.sim.simulation import Simulation


def settings(guarantee=100, scheduler="", queue="", rules=""):
    return f"""
        [scheduler]
        {scheduler}
        [[queue]]
        name = "plan"
        guarantee = "{guarantee}%"
        reservable = true
        {queue}
        [queue.reservations]
        {rules}
        [[queue]]
        name = "other"
        guarantee = "{100 - guarantee}%"
    """


@pytest.fixture
def cluster():
    """Nodes of 8 CPUs, with a grace of 30 s. It recounts the core's invariants after every step."""

    def make(nodes=1, node=None, **keys):
        return Simulation(settings(**keys), check=True, count=nodes, **node or {"cpus": 8})

    return make
