import os
import stat
from pathlib import Path

import pytest

from treadle.cli import setup
from treadle.model.errors import Refused


@pytest.mark.parametrize(("mode", "refused"), [(0o755, False), (0o777, True), (0o1777, False)])
def test_a_service_is_not_installed_from_a_folder_that_others_can_change(monkeypatch, mode, refused):
    def as_roots(path):
        return os.stat_result((stat.S_IFDIR | (mode if path == Path(setup.__file__).parent else 0o755), *[0] * 9))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", as_roots)
        patch.setattr(os, "geteuid", lambda: 0)
        patch.setattr(os, "umask", lambda _: 0)
        try:
            setup._check_machine()
            said = ""
        except Refused as refusal:
            said = str(refusal)
    assert ("can be changed by other users" in said) == refused == bool(said)
