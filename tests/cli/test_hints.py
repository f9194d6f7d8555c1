import difflib

import pytest

from treadle.model.errors import did_you_mean

NODES = [f"gpu-{number:04}.example.org" for number in range(5000)]


@pytest.mark.parametrize("typed", ["gpu-1234.exmaple.org", "gup-1234.example.org", "gpu-1234", "pu-1234.example.org"])
def test_a_hint_among_thousands_of_names_compares_only_a_few(monkeypatch, typed):
    compared, compare = [], difflib.SequenceMatcher.set_seq1
    monkeypatch.setattr(difflib.SequenceMatcher, "set_seq1", lambda *both: compared.append(compare(*both)))
    assert did_you_mean(typed, NODES) == " Did you mean 'gpu-1234.example.org'?"
    assert len(compared) < 250
