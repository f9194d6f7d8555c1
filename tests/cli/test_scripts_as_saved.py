"""Scripts as people bring them from Slurm."""

import subprocess

import pytest

from tests.cli.test_scripts import read
from tests.harness import PATIENCE
from treadle.client.scripts import read_script


@pytest.mark.parametrize(
    ("call", "status", "printed"),
    [("srun -u -n 1 --mpi=pmix echo 'a  b'", 0, "a  b\nend\n"), ("srun --output=x echo a", 2, "")],
)
def test_srun_runs_its_command_or_ends_the_script(tmp_path, call, status, printed):
    script = read(tmp_path, "#SBATCH -n 1", call, "echo end")
    done = subprocess.run(["sh", "-uc", script.options["script"]], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, script.notes) == (status, printed, [])
    assert script.options["script"].split("\n")[2] == call


def test_our_options_replace_those_that_slurms_depend_on(tmp_path):
    options = read(tmp_path, "#SBATCH -p batch -N 2 --mem-per-cpu=100", cpus="3", queue="short", nodes=2).options
    assert "partition" not in options and options["memory"] == f"{300 << 20}B"


@pytest.mark.parametrize("line", ["-n 2 --gpus=8", "--ntasks-per-node=1 --gres=gpu:4", "-n 2 --gpus-per-task=4"])
def test_in_a_gang_each_node_gets_its_part_of_the_job(tmp_path, line):
    lines = ["#TREADLE --nodes 2", f"#SBATCH -N 2 -c 3 --mem-per-cpu=1G {line}", "srun torchrun train.py"]
    script = read(tmp_path, *lines, "scontrol show hostnames")
    assert [script.options[name] for name in ("nodes", "cpus", "gpus", "memory")] == ["2", 3, 4, f"{3 << 30}B"]
    assert [script.options["env"][name] for name in ("SLURM_NNODES", "SLURM_NTASKS")] == ["2", "2"]
    [note] = script.notes
    assert "$MASTER_ADDR" in note


def test_our_cpus_are_shared_among_slurms_tasks(tmp_path):
    assert read(tmp_path, "#SBATCH -n 4", cpus="8").options["env"]["SLURM_CPUS_PER_TASK"] == "2"


def test_a_line_that_is_nearly_an_option_is_named(tmp_path):
    script = read(tmp_path, "# TREADLE --gpus 1", "#sbatch -c 2", "# SBATCH -c 3", "#SBATCH--time=1")
    assert script.options["time_limit"] == "1m" and "line 2, 3 is only a comment" in script.notes[0]


def test_a_late_first_line_counts_and_a_carriage_return_in_a_command_stays(tmp_path):
    (tmp_path / "job").write_bytes(b"\r\n#!/bin/sh\r\ntr -d '\r'\r\n")
    assert read_script(tmp_path / "job", [], {}, bool).options["script"] == "#!/bin/sh\ntr -d '\r'\n"


def test_a_partition_of_another_cluster_is_refused_with_our_queues(local):
    path = local.write("elsewhere.sh", "#SBATCH -p gpu-long\ntrue")
    assert "name a queue: default" in local.treadle("submit", path, status=1).stderr
    assert local.submit("--queue", "default", path).info.spec.partition is None


def test_each_node_of_a_gang_knows_its_rank_and_the_one_job(site):
    site.start_manager()
    site.start_agents("a", "b")
    said = "$SLURM_PROCID/$SLURM_NTASKS $SLURM_JOB_ID ${SLURM_ARRAY_TASK_ID-none} $SLURM_JOB_NODELIST"
    job = site.submit(site.write("two.sh", f"#SBATCH -N 2 -n 2\n#TREADLE --nodes 2\nsrun echo {said}"))
    assert job.wait(PATIENCE) == 0
    nodes = ",".join(run.node for run in sorted(job.runs(), key=lambda run: run.task))
    assert sorted(job.logs().splitlines()) == [f"{rank}/2 {job.id} none {nodes}" for rank in (0, 1)]
