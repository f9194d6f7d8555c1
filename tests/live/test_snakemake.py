import os
import subprocess
import sys
from pathlib import Path

import pytest

PROFILE = Path(__file__).parents[2] / "examples/snakemake"
WORKFLOW = """
rule total:
    input: expand("{n}.square", n=[2, 3])
    output: "total"
    shell: "cat {input} > {output}"

rule square:
    output: "{n}.square"
    threads: 2
    resources: mem_mb=1500, runtime=5
    shell: "echo $(({wildcards.n} * {wildcards.n})) ${{TREADLE_JOB_ID:+here}} > {output}"

rule broken:
    output: "never"
    shell: "exit 3"
"""


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_snakemake_runs_a_workflow_through_the_profile(site):
    site.up()
    site.write("Snakefile", WORKFLOW)
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(site.folder)}
    command = ["snakemake", "--profile", PROFILE, "--keep-going", "--seconds-between-status-checks=1", "total", "never"]
    done = subprocess.run(command, cwd=site.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 1 and "Error in rule broken" in done.stderr, done.stderr
    assert (site.folder / "total").read_text() == "4 here\n9 here\n"
    assert sorted(job.state for job in site.cluster.jobs()) == ["failed", "succeeded", "succeeded", "succeeded"]
    square = site.cluster.jobs(name="square-*")[0].info
    assert (square.size["cpus"], square.size["memory"], square.time_limit) == (2, 1500 << 20, 300)
