"""What the pages take for granted, and what cannot be run. An entry is found by some words of its example.

The files that examples name are in files/. A page that starts no cluster, and has no entry for "", gets A_CLUSTER.
"""

from tests.docs import machines

A_CLUSTER = "treadle up --config treadle.toml --cpus 16 --memory 128G --gpus 8"
A_TOKEN = """
TREADLE_TOKEN=$(treadle token create)
TREADLE_URL=$(python -c 'import treadle; print(treadle.connect().status().url)')
"""

# Shell lines, or a function of the Reader, to go before the first example with those words. "" is the page's start.
BEFORE = {
    "README.md": {
        "": "true",
        "treadle submit": 'treadle node resize "$(hostname)" --cpus 16',
        "cluster.submit": A_CLUSTER,
    },
    "agents.md": {"": machines.a_manager},
    "cluster.md": {
        "token create --agent": machines.start_manager_service,
        "treadle login": machines.start_agent_service,
        "export TREADLE_HOME": machines.remove_services,
    },
    "console.md": {"treadle ui last": "treadle run true"},
    "files-and-logs.md": {
        "--archive": "tar czf env.tar.gz -C env bin",
        "curl": A_TOKEN,
    },
    "interactive.md": {
        "exec train": "treadle submit --name train -- sleep 600; until treadle exec train true; do :; done"
    },
    "jobs.md": {
        "why big": """treadle submit -q research --gpus 4 sleep 600
            treadle submit -q research --gpus 2 --name big sleep 600""",
        "#TREADLE": "treadle kill --queue research",
    },
    "many-tasks.md": {
        "--array 1-20": "touch fail-once-7",
        "show last --failed": "treadle wait last || status=$?; test $status = 3",
    },
    "mapreduce.md": {"": machines.hadoop},
    "migrating-from-yarn.md": {
        "": machines.running_yarn,
        "node -status": "until grep -q 'Registered with' nodemanager.log; do sleep 0.1; done",
        "treadle nodes": "until treadle nodes | grep 'worker7.* up'; do sleep 0.1; done",
        "-refreshNodes -g": "echo worker7 > /etc/hadoop/conf/exclude",
        "reads both files again": ": > /etc/hadoop/conf/exclude",
        "treadle agent": "hostname worker7",
    },
    "monitoring.md": {"": A_CLUSTER + "; treadle run false || true", "--probes": "treadle down"},
    "operations.md": {
        "": A_CLUSTER + "; treadle run true",
        "store restore": "treadle down",
        "postgresql://": machines.postgres,
    },
    "planning.md": {"treadle usage": "treadle run true"},
    "simulator.md": {"": "true"},
    "spark.md": {"": machines.spark},
    "traces.md": {"": "gzip < log.swf > KTH-SP2-1996-2.1-cln.swf.gz"},
    "yarn-compatibility.md": {"": machines.hadoop},
    "yarn-protocols.md": {"": machines.hadoop, "yarn_api_client": A_TOKEN},
}

# Programs that are not simply started. The block is in program.py.
RUN_BY = {
    "python.md": {
        ".master()": """python -c 'import treadle
job = treadle.connect().submit(["python", "program.py"], master={"cpus": 1})
assert job.wait() == 0, job.logs()'"""
    },
    "yarn-protocols.md": {
        "yarn_api_client": """(echo "token, url = '$TREADLE_TOKEN', '$TREADLE_URL'"; cat program.py) | python"""
    },
}

# With the reason. test_references.py still checks the `treadle` commands among them.
NOT_RUN = {
    "README.md": {
        "make ": "It runs these tests. tests/live/test_demo.py runs the demo.",
        "spark-submit": "spark.md runs the same.",
        "hadoop-env": "Likewise.",
    },
    "architecture.md": {"──": "It is a diagram."},
    "cluster.md": {"pip install": "It needs the network, so the test installs Treadle there beforehand."},
    "interactive.md": {"jupyter lab": "Jupyter is not installed. tests/live/test_interactive.py serves a port."},
    "monitoring.md": {"scrape_configs": "It is for Prometheus, which is not installed."},
    "spark.md": {"pip install": "It needs the network. The extra `slow` has PySpark."},
    "traces.md": {"sacct -": "Slurm is not installed. files/jobs.log has those columns."},
    "yarn-compatibility.md": {"tests/peer/peer": "It takes many minutes. tests/yarn_config runs it on a few trees."},
    "yarn-protocols.md": {"spark-submit": "spark.md runs the same."},
}
