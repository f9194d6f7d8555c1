import os
import subprocess
import sys
from pathlib import Path


def completed(site, line):
    script = f"""eval "$(treadle completion bash)"; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _treadle_completion treadle; echo ${{COMPREPLY[@]}}"""
    env = site.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True, check=True).stdout.split()


def test_bash_completes_commands_and_options_and_starts_no_cluster(site):
    assert completed(site, "treadle sub") == ["submit"]
    assert completed(site, "treadle submit --fail") == ["--fail-fast"]
    assert completed(site, "treadle logs ''") == [] and not site.home.exists()


def test_bash_completes_jobs_and_queues(local):
    assert str(local.submit("true").id) in completed(local, "treadle kill ''")
    assert completed(local, "treadle run --queue de") == ["default"]
    # Bash splits --queue=de at its sign.
    assert (
        completed(local, "treadle run --queue = de") == completed(local, "treadle run --cpus = 2 -q de") == ["default"]
    )
    assert "default" in completed(local, "treadle run --queue =")
