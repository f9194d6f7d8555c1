from contextlib import closing

import pytest

from tests.manager.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as made:
        yield made
