"""A PySpark job with a shuffle, whose tasks say where they run and then wait for the test.

Arguments: a folder for those notes, the gate of the tasks, and the gate at which the driver waits before it ends.
"""

import json
import os
import subprocess
import sys
from operator import add
from pathlib import Path

from pyspark import SparkContext

notes, task_gate, driver_gate = sys.argv[1:]


def leave_note(kind):
    credentials = Path(os.environ["HADOOP_TOKEN_FILE_LOCATION"]).read_bytes()
    note = {
        "node": os.environ["TREADLE_NODE"],
        "attempt": int(os.environ["TREADLE_ATTEMPT"]),
        "parent": os.getppid(),
        "tokens": [name for name in ("YARN_AM_RM_TOKEN", "RM_DELEGATION_TOKEN") if name.encode() in credentials],
    }
    Path("note").write_text(json.dumps(note))
    subprocess.run(["cp", "note", f"{notes}/.{os.getpid()}"], check=True)
    os.rename(f"{notes}/.{os.getpid()}", f"{notes}/{kind}-{os.environ['CONTAINER_ID']}")


def by_remainder(numbers):
    from shipped import MODULUS

    leave_note("executor")
    subprocess.run(task_gate.split(), check=True)
    print("a task speaks", file=sys.stderr)
    factor = int(Path("unpacked/factor").read_text())
    return ((number % MODULUS, factor * number) for number in numbers)


if "CONTAINER_ID" in os.environ:
    leave_note("driver")
with SparkContext(appName="sums") as spark:
    sums = spark.parallelize(range(10_000), 4).mapPartitions(by_remainder).reduceByKey(add, 3).collect()
    print("sums:", sorted(sums), flush=True)
    subprocess.run(driver_gate.split(), check=True)
