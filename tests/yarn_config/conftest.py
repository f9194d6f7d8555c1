import pytest

from tests.yarn_config.files import Files


@pytest.fixture
def files(tmp_path):
    (tmp_path / "conf").mkdir()
    return Files(tmp_path / "conf")
