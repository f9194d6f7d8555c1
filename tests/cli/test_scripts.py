import sys

import pytest

from tests.harness import PATIENCE
from treadle.cli.submit import submit
from treadle.client.scripts import read_script
from treadle.model.errors import Invalid


def read(tmp_path, *lines, **overrides):
    (tmp_path / "job.sh").write_text("\n".join(["#!/bin/sh", *lines]))
    return read_script(tmp_path / "job.sh", [], overrides, names_a_queue=lambda name: name == "short")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-n 2 -c4 --mem-per-cpu=100  # it's small", {"cpus": 8, "memory": f"{800 << 20}B"}),
        ("--mem 4gb --gres=gpu:2,fpga", {"memory": f"{4 << 30}B", "gpus": 2, "resource": {"fpga": 1}}),
        ("-t 30", {"time_limit": "30m"}),
        ("--time=30:15", {"time_limit": "31m"}),
        ("--time=1-2", {"time_limit": "1560m"}),
        ("--time=1:00:05", {"time_limit": "61m"}),
        ("-p short", {"queue": "short"}),
        ("-p gpu -N 1 -H", {"partition": "gpu", "hold": True}),
        ("-J 'a #1' -o %x-%j.out", {"name": "a #1", "output": "{name}-{job}.out"}),
        ("-a 1-9%2 -o %A_%3a -e %j", {"array": "1-9%2", "output": "{job}_{value:03}", "error": "{job}_{value}"}),
        ("-d afterok:1:2,afterany:3", {"after": ["1", "2"], "after_any": ["3"]}),
        ("-x gpu[08-10],big", {"avoid": ["gpu08", "gpu09", "gpu10", "big"]}),
        ("-w r[1-2]n[1,3] --reservation=friday", {"only": ["r1n1", "r1n3", "r2n1", "r2n3"], "reservation": "friday"}),
        ("--export=NONE", {"clean_env": True}),
        ("--export=A=1,ALL", {}),
        ("--job=a --out=b --tasks-per-node=2", {"name": "a", "output": "b", "cpus": 2}),
        ("-p long,short --gres=tmp:2K", {"queue": "short", "resource": {"tmp": 2048}}),
    ],
)
def test_sbatch_lines_mean_what_they_do_in_slurm(tmp_path, line, expected):
    script = read(tmp_path, f"#SBATCH {line}")
    assert {
        name: script.options[name] for name in script.options.keys() - {"command", "script", "env", "slurm"}
    } == expected
    assert script.notes == []


def test_what_has_no_effect_is_named(tmp_path):
    lines = ["#SBATCH --exclusive --mail-type END --gres=gpu:a100:1", "##SBATCH -c 9", "exec srun x", "#SBATCH -c 2"]
    script = read(tmp_path, *lines)
    assert "cpus" not in script.options
    for named in ("--exclusive", "--mail-type", "a100", "line 5", "srun"):
        assert named in " ".join(script.notes)


def test_options_go_before_our_lines_and_those_before_slurms(tmp_path):
    lines = ["#TREADLE -c 3 --env A=1 --fail-fast --priority -1", "#SBATCH -c 2 -J theirs", "#TREADLE --env B=1"]
    options = read(tmp_path, *lines, env=["B=2"], name="typed").options
    assert [options[name] for name in ("cpus", "name", "fail_fast", "priority")] == ["3", "typed", True, "-1"]
    assert [options["env"][name] for name in ("A", "B", "SLURM_CPUS_PER_TASK")] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#SBATCH -N 2", "#TREADLE --nodes"),
        ("#SBATCH -o train.log --open-mode=append", "train.log would be emptied"),
        ("#SBATCH -n 4\ntime srun ./mpi", "srun start 4 tasks"),
        ("#SBATCH --begin=22:00", "--hold"),
        ("#SBATCH -i data.txt", "with < in the script"),
        ("#SBATCH --test-only", "--dry-run"),
        ("#SBATCH -x r[1-999]n[1-999]", "over 10,000 nodes"),
        ("#SBATCH -d singleton", "afterok:JOB"),
        ("#SBATCH --time = 5", "line 2: '5' is not an option"),
        ("#SBATCH -J 'a", "line 2: A quote"),
        ("#TREADLE --gres gpu:1", "line 2: --gres is Slurm's spelling. Here it is --gpus"),
        ("#TREADLE --memroy 1G", "Did you mean 'memory'"),
        ("#TREADLE --memory", "needs a value"),
        ("#TREADLE --time 30:00", "job.sh: .*ambiguous"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, line, message):
    with pytest.raises(Invalid, match=message):
        read(tmp_path, line)


def test_a_slurm_script_runs_as_it_was_when_submitted(local):
    text = """#!/bin/bash
#SBATCH --array=5-6%1 --hold --mail-type=ALL -c 2
echo $1 $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX $SLURM_CPUS_PER_TASK $SLURM_JOB_ID
echo $0 >&2
"""
    (local.folder / "array.sbatch").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert "--mail-type" in local.treadle("submit", "array.sbatch", "--mine").stderr
    local.write("array.sbatch", "exit 1")
    job = local.cluster.job("array.sbatch")
    job.release()
    assert job.wait(PATIENCE) == 0
    assert job.logs(stream="stdout") == f"--mine 5/6 2 {job.id}_5\n--mine 6/6 2 {job.id}_6\n"
    assert [(local.folder / copy).parent.exists() for copy in job.logs(stream="stderr").split()] == [False, False]


def test_a_python_script_finds_its_neighbours(local):
    local.write("neighbour.py", "WORD = 'found'")
    path = local.write("main.py", f"#!{sys.executable}\n#SBATCH --qos=x\nimport neighbour; print(neighbour.WORD)")
    with pytest.warns(UserWarning, match="--qos"):
        job = local.cluster.submit_script(path)
    assert (job.wait(PATIENCE), job.logs()) == (0, "found\n")


def test_after_dashes_a_script_runs_in_place_and_a_missing_or_empty_one_is_refused(local):
    path = local.write("here.sh", "#!/bin/sh\n#SBATCH -J other\necho $0")
    path.chmod(0o755)
    assert "leave the -- out" in local.treadle("submit", "--", path).stderr
    job = local.cluster.job("here.sh")
    assert (job.wait(PATIENCE), job.logs()) == (0, f"{path}\n")
    assert "Cannot read" in local.treadle("submit", "absent.sh", status=1).stderr
    assert "is empty" in local.treadle("submit", local.write("empty.sh", ""), status=1).stderr


def test_slurms_spelling_is_answered_with_ours(site):
    assert "--tasks N" in site.treadle("submit", "--ntasks=4", "true", status=2).stderr
    assert "--gpus N" in site.treadle("run", "--gres", "gpu:1", "true", status=2).stderr
    site.up(config='[[queue]]\nname = "short"\n')
    assert "--queue short" in site.treadle("submit", "--partition", "short", "true", status=1).stderr
    assert site.submit(site.write("job", "#SBATCH -p short\ntrue")).info.queue == "root.short"


def test_a_script_takes_each_option_as_the_command_does(tmp_path):
    (tmp_path / "list").write_text("a\n")
    values = {"SIZE": "1G", "DURATION": "1h", "FILE": tmp_path / "list"}
    for option in (each for each in submit.params if each.name not in ("command", "dry_run", "as_json")):
        value = "" if option.is_flag else "a=1" if "=" in option.metavar else values.get(option.metavar, "1")
        for spelling in option.opts:
            got = read(tmp_path, f"#TREADLE {spelling} {value} {spelling} {value}", "true").options[option.name]
            assert isinstance(got, list | dict) == option.multiple and (got is True) == option.is_flag, spelling
