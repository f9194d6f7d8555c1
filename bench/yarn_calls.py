"""The manager's CPU for every call of YARN's protocols and REST API, on a cluster and on one ten times its size.

A call's work is the bytes of its request and reply, so one with a short answer should cost the same on both.
"""

import json
import re
import statistics
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from bench.result import result, row
from bench.yarn_cases import CALLS, GROW_WITH_THE_CLUSTER, REST_CALLS, World
from tests.access.test_table import methods_of
from tests.harness import Site
from treadle.agent.yarn.service import Containers
from treadle.manager.yarn.admin_protocol import AdminService
from treadle.manager.yarn.client_protocol import ClientService
from treadle.manager.yarn.master_protocol import MasterService
from treadle.manager.yarn.rest import ROUTES
from treadle.manager.yarn.tracker_protocol import TrackerService

SERVICES = (ClientService, MasterService, TrackerService, AdminService, Containers)
METHODS = {name: (service, kind) for service in SERVICES for name, (kind, _) in methods_of(service).items()}
GROWTH = 10
LEAST_RATIO = 1 / 3  # Of two costs that should be equal; a walk over the cluster makes it a tenth.
MOST_SAMPLES, ENOUGH_SECONDS = 5, 0.15


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond. This is the clock that clock_getcpuclockid names on Linux."""
    return time.clock_gettime((~pid << 3) | 2)


def cpu_once_quiet(pid):
    """What the last call set going, such as a search for room to preempt, is not the next one's cost."""
    for _ in range(400):
        before = cpu_seconds(pid)
        time.sleep(0.003)
        if cpu_seconds(pid) == before and psutil.Process(pid).status() == psutil.STATUS_SLEEPING:
            break
    return cpu_seconds(pid)


def over_rpc(world, name, case):
    service, kind = METHODS[name]
    request, connection = kind(**case(world)), world.connection_to(service.protocol)
    return lambda: request.ByteSize() + world.send(connection, name, request).ByteSize()


def over_http(world, route, case):
    method, path = route.split()
    query, body, parts = case(world)
    path = re.sub("[A-Z]+", lambda part: parts[part[0]], path)

    def call():
        with closing(HTTPConnection(urlsplit(world.yarn.url).netloc)) as connection:
            headers = {"Authorization": f"Bearer {world.http_token}"}
            connection.request(method, f"/ws/v1/cluster{path}{query}", body and json.dumps(body), headers)
            reply = connection.getresponse()
            data = reply.read()
        assert reply.status < 300, data
        return len(data)

    return call


def cost(world, prepare, name, case):
    """Milliseconds, and the most bytes."""
    pid, samples, sizes, until = world.site.manager.pid, [], [], time.monotonic() + ENOUGH_SECONDS
    while len(samples) < 2 or (len(samples) < MOST_SAMPLES and time.monotonic() < until):
        call = prepare(world, name.partition(",")[0], case)
        before = cpu_once_quiet(pid)
        sizes.append(call())
        samples.append(1000 * (cpu_seconds(pid) - before))
    return statistics.median_low(samples), max(sizes)


def costs_at(scale):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site, closing(World(site, scale)) as world:
        costs = {name: cost(world, over_http, name, case) for name, case in REST_CALLS.items()}
        costs |= {name: cost(world, over_rpc, name, case) for name, case in CALLS.items()}
        assert "Traceback" not in (site.folder / "manager.log").read_text()
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{site.manager.pid}/status").read_text())
        return costs, int(peak[1]) / 1024


@row("yarn-calls")
def every_call():
    if untimed := {*METHODS, *ROUTES} - {name.partition(",")[0] for name in CALLS | REST_CALLS}:
        raise RuntimeError(f"Give these a case in bench/yarn_cases.py: {', '.join(sorted(untimed))}.")
    (small, small_peak), (large, large_peak) = costs_at(1), costs_at(GROWTH)
    for name, (milliseconds, size) in large.items():
        before, size_before = small[name]
        more = GROWTH if name in GROW_WITH_THE_CLUSTER else max(size / max(size_before, 1), 1)
        yield result(
            name, milliseconds, "ms CPU", before * more, f"{more:.0f}x the small cluster's", target=LEAST_RATIO
        )
    yield result("the manager's peak", large_peak, "MiB", small_peak * GROWTH, "10x the small cluster's", target=1)
