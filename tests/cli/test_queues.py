import os
import termios
from contextlib import suppress

from tests.harness import until_running

QUEUES = """
[[queue]]
name = "research"
guarantee = { cpus = 1.5, memory = "1500M" }
limit = { cpus = 1.75, memory = "3500M" }
"""


def test_a_narrow_terminal_gets_a_line_for_each_resource_and_a_pipe_one_for_each_queue(site):
    site.up(config=QUEUES)
    until_running(site.cluster.submit(site.gate().command, queue="research", cpus=1.25, memory="1100M"))
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    site.treadle("queues", stdout=theirs)
    os.close(theirs)
    lines = []
    with open(ours) as terminal, suppress(OSError):
        lines.extend(terminal)
    assert max(map(len, lines)) <= 101
    first = next(number for number, line in enumerate(lines) if line.startswith("root.research"))
    assert lines[first].split()[-6:] == ["1.25", "CPUs", "1.5", "CPUs", "1.75", "CPUs"]
    assert lines[first + 1].split()[1::2] == ["memory"] * 3
    assert lines[first + 1].rindex("  ") + 2 == lines[0].index("LIMIT")
    assert all(line.startswith("root") for line in site.treadle("queues").stdout.splitlines()[1:])
