import subprocess
import sys

from tests.harness import PATIENCE

PROGRAM = """
import asyncio, threading, uvloop
from treadle.agent import condition

async def main():
    steps = iter([lambda: None, threading.Event().wait])
    monitor, reports = condition.Monitor(None, [lambda: next(steps)()], None), asyncio.Queue()
    monitor.look_soon()
    watching = asyncio.create_task(monitor.watch(reports.put_nowait))
    print((await reports.get()).condition.unfit)

condition._HUNG_AFTER = 0.05
uvloop.run(main())
"""


def test_a_check_that_hangs_closes_the_node_and_does_not_hold_up_the_exit():
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=PATIENCE)
    assert said == "getting no answer from its disks or its GPU driver\n"
