"""Values that fill `{}`, in real shells."""

import shutil
import subprocess

import pytest

from treadle.client.many import read_many
from treadle.model.arrays import Array
from treadle.model.errors import Invalid
from treadle.model.fill import Template
from treadle.model.output_paths import check_pattern, fill_pattern

VALUES = ["plain.txt", "2", "a  b", "$(touch ran) `touch ran`; touch ran", 'it\'s "so" \\', "*", "", "one\ntwo", "{} é"]


@pytest.mark.parametrize("shell", [name for name in ("sh", "bash") if shutil.which(name)])
@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("printf '[%s]' {}", "[V]"),
        ("x=y; printf '[%s]' $x{} {}</dev/null", "[yV][V]"),
        ('printf "[%s]" "in {} it\'s" x{}y', "[in V it's][xVy]"),
        ("printf '[%s]' 'a \"{}\" $b'", '[a "V" $b]'),
        ("# it's {}\nprintf '[%s]' \"$(printf '%s.' {})\" \\{\\}", "[V.][{}]"),
        ('x={}; (printf "[%s]" "$x" $((1 + 2)) "`printf %s. {}`" {})', "[V][3][V.][V]"),
    ],
)
def test_a_value_stays_text_in_a_shell(tmp_path, shell, script, printed):
    template = Template(["env", "A=1", shell, "-eu", "-o", "noclobber", "-c", script], appends=True)
    template.check(VALUES)
    for value in VALUES:
        done = subprocess.run(template.fill(value), cwd=tmp_path, capture_output=True, text=True, check=True)
        assert done.stdout == printed.replace("V", value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        ["python3", "-u", "-c", "print('{}')"],
        ["awk", "$1 == {}"],
        ["ssh", "host", "cat", "{}"],
        ["ssh", "host", "cat"],
        *(
            ["bash", "-c", script]
            for script in (
                "echo $(( {} + 1 ))",
                "echo ${x:{}}",
                "[[ {} -gt 1 ]]",
                "true && eval echo {}",
                "sh -c 'echo {}'",
                "python -c \"print('$(echo {})')\"",
                "cat <<END\n{}\nEND",
            )
        ),
    ],
)
def test_only_plain_values_go_where_a_program_would_parse_them(command):
    template = Template(command, appends=True)
    template.check(["7", "data/a-1.csv"])
    with pytest.raises(Invalid, match=r"'a b' would be read as code"):
        template.check(["7", "a b"])


@pytest.mark.parametrize(
    ("command", "filled"),
    [
        (["gzip", "-c"], ["gzip", "-c", "a b"]),
        (["python", "x.py", "eval", "-c", "{}.cfg"], ["python", "x.py", "eval", "-c", "a b.cfg"]),
        (["python", "-c", "pass", "{}"], ["python", "-c", "pass", "a b"]),
        (["sh", "-c", 'cat "$1"', "_", "{}"], ["sh", "-c", 'cat "$1"', "_", "a b"]),
        (["sh", "-c", "env"], ["sh", "-c", "env"]),
    ],
)
def test_a_value_is_one_argument(command, filled):
    template = Template(command, appends=True)
    template.check(["a b"])
    assert template.fill("a b") == filled


def test_a_command_past_the_limits_is_refused():
    for command in (["echo", "{} " * 201], ["echo", "{}", "x" * 140_000]):
        with pytest.raises(Invalid, match="at most 128 KiB"):
            Template(command, appends=True)


def test_an_array_is_its_ranges():
    numbers = Array("7, 1-6:2,008-010")
    assert [numbers.value(task) for task in range(numbers.count)] == ["7", "1", "3", "5", "008", "009", "010"]
    assert Array("1-1000000000").value(999_999_999) == "1000000000"
    for wrong in ("", "5-1", "1-5:0", "a-b", "1-"):
        with pytest.raises(Invalid):
            Array(wrong)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lists_are_read_however_they_were_saved(tmp_path, encoding, end):
    def read(option, *lines):
        (tmp_path / "list").write_bytes(end.join(lines).encode(encoding))
        return read_many({option: tmp_path / "list"}).values

    assert read("commands", "# all", "", "echo é \\", " b", "  #off", " ", "true # x") == ["echo é  b", "true # x"]
    assert read("each", "# all", " é b ", "", "\\#fff", "c#", "") == ["é b", "#fff", "c#"]
    with pytest.raises(Invalid, match="line 2: '#fff' could be a comment or a value"):
        read("each", "a", "#fff")
    with pytest.raises(Invalid, match="nothing to run"):
        read("commands", "# all", "")


def test_a_value_in_an_output_path_stays_in_its_folder():
    assert fill_pattern("logs/{}/{task:03}", {"value": "..", "task": 5}) == "logs/%2E%2E/005"
    assert fill_pattern("logs/{value}", {"value": "../a"}) == "logs/..%2Fa"
    with pytest.raises(Invalid, match="Did you mean 'task'"):
        check_pattern("{tsak}")
