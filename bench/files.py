"""Files through the manager, and what an upload costs other users."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.live import run_true, running
from bench.result import result, row

MEBIBYTES = 200
TASKS = 200


@row("files")
def figures():
    with running() as (_, cluster), tempfile.NamedTemporaryFile() as file, ThreadPoolExecutor(1) as other:
        for _ in range(MEBIBYTES):
            file.write(os.urandom(1 << 20))
        file.flush()

        seconds = partial(run_true, cluster)
        seconds()
        sending, beside = other.submit(seconds, files=[file.name]), []
        while not sending.done():
            beside.append(1000 * seconds())
        yield result(f"{MEBIBYTES}M sent and fetched", MEBIBYTES / sending.result(), "MiB/s")
        yield result("one job meanwhile", beside, "ms")
        yield result("the same file again", 1000 * seconds(files=[file.name]), "ms")
        yield result(f"{TASKS} tasks with a small file", TASKS / seconds(files=[__file__], tasks=TASKS), "tasks/s")
