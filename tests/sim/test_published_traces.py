"""Logs that others published, from shared/corpus/traces, through the real command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench import traces

pytestmark = pytest.mark.slow

# The jobs that replay, and the rows that are left out.
REPLAYED = {
    "lublin-256.swf": (10_000, 0),
    "metacentrum-2013-extended.swf.gz": (17_898, 2),
    "openb_pod_list_default.csv": (7255, 897),
    "openb_pod_list_gpuspec33.csv": (7255, 897),
    "rumen-19-jobs.json.gz": (19, 0),
    "rumen-2jobs2min.json": (2, 0),
    "sacct-all-columns.log": (6, 9),
    "sacct-xdmod-phillips.log.gz": (4046, 239),
    "sls-two-jobs.json": (2, 0),
    "yarn-apps-finished.json": (2, 0),
}
NODES = {"openb_pod_list_default.csv": "openb_node_list_all_node.csv"}
NODES |= {"rumen-19-jobs.json.gz": "rumen-19-jobs-topology.json.gz", "sls-two-jobs.json": "sls-nodes.json"}
REFUSED = {
    "LICENSE-SWIM.txt": "no format",
    "helios-saturn-sia.csv": "no run times",
    "philly-chronus-slo.csv.gz": "unit of its times",
    "sls-synth-spec.json": "generator",
    "swim-fb2009-0.tsv": "SWIM",
    "swim-fb2010-paths.tsv.gz": "SWIM",
} | dict.fromkeys([*NODES.values(), "openb_node_list_gpu_node.csv"], "list of machines")


def simulate(name, *options):
    command = [Path(sys.executable).with_name("treadle"), "simulate", name, "--json", *options]
    return subprocess.run(command, cwd=traces.FOLDER, capture_output=True)


def test_every_file_is_accounted_for():
    assert {path.name for path in traces.FOLDER.iterdir()} == {*REPLAYED, *REFUSED, traces.KTH.name}


@pytest.mark.parametrize("name", REPLAYED)
def test_it_replays(name):
    done = simulate(name, *(["--nodes", NODES[name]] if name in NODES else []))
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["summary"]["jobs"], result["summary"]["skipped"]) == REPLAYED[name]
    assert [job["reason"] for job in result["jobs"] if job["state"] != "succeeded"] == []


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_the_reason(name):
    done = simulate(name)
    assert done.returncode == 1 and REFUSED[name] in done.stderr.decode()


@pytest.mark.parametrize(("order", "slowdown", "wait"), [("fifo", 1.1, 1.1), ("shortest", 0.6, 2)])
def test_the_kth_log_beside_easy_backfilling(order, slowdown, wait):
    summary, _ = traces.replay(traces.KTH, order)
    assert (summary["finished"], summary["skipped"]) == (28_475, 1)
    assert summary["mean_bounded_slowdown"] <= slowdown * traces.EASY_SLOWDOWN
    assert summary["longest_wait"] <= wait * traces.EASY_LONGEST_WAIT


@pytest.mark.parametrize("name", ["default", "gpuspec33"])
def test_alibabas_tasks_leave_few_gpus_unused(name):
    assert traces.packed_percent(traces.gpu_tasks(name), seed=1) >= 95
