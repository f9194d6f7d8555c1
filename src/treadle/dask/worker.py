"""A Dask worker in a pool. It travels as text, so the environment that it runs in needs only Dask."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress

from distributed import Security, Worker
from distributed.comm import get_address_host
from distributed.utils import get_ip


async def serve() -> None:
    given = json.loads(os.environ.pop("TREADLE_DASK_SETTINGS"))
    del os.environ["DASK_INTERNAL_INHERIT_CONFIG"]  # Dask has read it, and it may hold keys.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    sys.path.append(given["script_folder"])  # For the modules beside the program, if this node has them.
    told_to_stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, told_to_stop.set)
    defaults = {
        "name": "{TREADLE_WORKER_INDEX}.{TREADLE_WORKER_REQUEUES}".format_map(os.environ),
        "security": Security(**given["security"]),
        "local_directory": os.environ.get("LOCAL_DIRS", "").partition(",")[0] or None,
        "dashboard_address": "127.0.0.1:0",
        "death_timeout": 60,
    }
    if "interface" not in given["options"]:  # Dask would listen on every address.
        defaults["host"] = get_ip(get_address_host(given["scheduler"]))
    worker = await Worker(given["scheduler"], **defaults | given["options"])
    if "dashboard_address" not in given["options"]:
        worker.services.pop("dashboard").stop()  # Dask always opens it, and it asks nobody who they are.
    endings = [asyncio.ensure_future(worker.finished()), asyncio.ensure_future(told_to_stop.wait())]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    with suppress(OSError):  # The scheduler has gone too.
        await worker.close_gracefully(reason="told-to-stop")  # Hands its results to the others first.
    # This status has the pool replace it, unless it was meant to go. Threads that still compute are not waited for.
    os._exit(128 + signal.SIGTERM)


if __name__ == "__main__":
    asyncio.run(serve())
