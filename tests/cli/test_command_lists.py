"""Commands files that began as scripts."""

import subprocess

import pytest

from treadle.client.many import read_many
from treadle.model.errors import Invalid
from treadle.model.fill import Template


def read(tmp_path, *lines):
    (tmp_path / "list").write_text("\n".join(lines))
    return read_many({"commands": tmp_path / "list"}).values


def test_an_operator_at_the_end_continues_a_line(tmp_path):
    lines = ["cd data &&  # first", "", "# then", "  ls |", "wc", "echo a\\|", "echo '#' b # c &&", "true"]
    assert read(tmp_path, *lines) == ["cd data && ls | wc", "echo a\\|", "echo '#' b # c &&", "true"]


@pytest.mark.parametrize("line", ["(exit 3) &", "nohup sh -c 'exit 3' >/dev/null 2>&1 &  # it's slow"])
def test_a_line_in_the_background_gives_its_own_status(tmp_path, line):
    (command,) = read(tmp_path, line)
    assert subprocess.run(["bash", "-c", command], check=False).returncode == 3


@pytest.mark.parametrize(
    "line",
    [
        "cd data",
        'export A="b; c"  # why',
        "OUT=$(date; id)",
        "set -e",
        "conda activate ml",
        ". env/bin/activate",
        "done",
        "cd data || exit 1",
        "mkdir -p out && cd out",
        "set -e; cd 'my data' >/dev/null 2>&1",
        "A=1 B=2",
        "FILES=(a b)",
        "D=`cd ..; pwd`/a\\ b",
        "cat > x.cfg <<EOF",
        "python - <<-'END'",
    ],
)
def test_a_line_that_serves_only_others_is_refused(tmp_path, line):
    with pytest.raises(Invalid, match=r"line 2: .* (shell of its own|by itself)"):
        read(tmp_path, "true", line, "rm -r ./*")


def test_all_that_a_listed_command_leaves_in_the_background_is_waited_for(tmp_path):
    (command,) = read_many({"commands": ["(sleep 0.1; touch slow) >&- 2>&- & (exit 3) &"]}).values
    assert subprocess.run(["bash", "-c", command], cwd=tmp_path, check=False).returncode == 3
    assert (tmp_path / "slow").exists()


def test_wait_may_only_be_the_last_line(tmp_path):
    assert read(tmp_path, "a &", "wait", "") == ["a & wait $!"]
    with pytest.raises(Invalid, match="line 2: 'wait' would not hold back"):
        read(tmp_path, "a &", "wait", "merge")


def test_lines_that_only_look_like_those_are_kept(tmp_path):
    lines = ["cd data && ls", "cd a; ls", "A=1 ./run", "A=$B ./run", "./set", "set-up x", "source job1.sh", "done.sh"]
    lines += ["for i in 1 2; do echo $i; done", "export.py x", "echo \\&", "echo 'a # b &'"]
    lines += ["cd a && make && cd ..", "export A=1; run; unset A", "(a; (b); cd c)", "cd a && source job1.sh"]
    lines += ["echo 'a; cd b'", "echo $((1<<n)) '<<EOF'", "wc <<<text", "set | sort", "a || exit 1", "cd a & ls"]
    assert read(tmp_path, *lines) == lines


def test_gnu_parallels_holes_are_refused():
    with pytest.raises(Invalid, match="GNU parallel's"):
        Template(["convert", "{}", "{.}.png"], appends=True).check(["a.jpg"])
    Template(["sh", "-c", "echo ${#} {}"], appends=True).check(["a.jpg"])
