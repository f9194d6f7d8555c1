"""Files through the manager, and what an upload costs other users."""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from bench.live import running

MEBIBYTES = 200
TASKS = 200


def figures():
    """Each is a case, a number and a unit."""
    with running() as (_, cluster), tempfile.NamedTemporaryFile() as file, ThreadPoolExecutor(1) as other:
        for _ in range(MEBIBYTES):
            file.write(os.urandom(1 << 20))
        file.flush()

        def seconds(**options):
            began = time.perf_counter()
            if cluster.submit(["/bin/true"], **options).wait() != 0:
                raise RuntimeError("/bin/true failed")
            return time.perf_counter() - began

        seconds()
        sending, beside = other.submit(seconds, files=[file.name]), []
        while not sending.done():
            beside.append(seconds())
        yield f"{MEBIBYTES}M sent and fetched", MEBIBYTES / sending.result(), "MiB/s"
        yield "one job meanwhile", 1000 * statistics.median(beside), "ms"
        yield "the same file again", 1000 * seconds(files=[file.name]), "ms"
        yield f"{TASKS} tasks with a small file", TASKS / seconds(files=[__file__], tasks=TASKS), "tasks/s"
