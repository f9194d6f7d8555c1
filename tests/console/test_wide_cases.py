from bench.wide import cases


def test_each_command_call_and_page_has_a_case_in_the_benchmark():
    assert cases.missing_cases() == [], "Give each a case, or a reason, in bench/wide/cases.py."


def test_a_command_without_a_case_is_noticed(monkeypatch):
    monkeypatch.delitem(cases.COMMANDS, "token list")
    assert cases.missing_cases() == ["treadle token list"]
