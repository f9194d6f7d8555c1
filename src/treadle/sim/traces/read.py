"""The file that `treadle simulate` is given: a scenario, or a trace whose format is told by its content."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Final

from msgspec import structs

from treadle.config.files import MOST_FILE_BYTES, parse_toml
from treadle.model.errors import Invalid
from treadle.model.settings import Settings
from treadle.model.units import format_size
from treadle.sim.machines import read_machines
from treadle.sim.read import scenario_from
from treadle.sim.scenario import Scenario
from treadle.sim.traces import alibaba, apps, keyed, rumen, sacct, sls, swf
from treadle.sim.traces.documents import documents, is_json
from treadle.sim.traces.files import as_text, is_toml, lines_of, naming, read_data
from treadle.sim.traces.fitting import fit
from treadle.sim.traces.tables import find_table
from treadle.sim.traces.trace import Trace, TraceReport

_FORMATS: Final = (
    "Give a scenario, SLS, Rumen, YARN's applications, SWF, the output of sacct with its header, Alibaba's "
    "GPU list, or a CSV with a scenario's job keys as columns."
)
_MACHINES: Final = "This is a list of machines, and holds no jobs. Give it with --nodes, beside a trace."
_NOT_REPLAYED: Final = [
    (
        lambda columns: {"numreplicas", "application"} <= columns,
        "This list of training jobs has no run times: its own simulator works them out from the application.",
    ),
    (
        lambda columns: {"numgpu", "submittime"} <= columns,
        "This table has a simulator's own columns, and does not state the unit of its times.",
    ),
]
_XML: Final = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|apps?\b)")
_SWIM: Final = re.compile(r"job\d+(?:[\t,;]\d+){5}\b")


def read_workload(
    path: str, settings: Settings | None = None, nodes: Sequence[str] = (), data: bytes | None = None
) -> tuple[Scenario, TraceReport | None]:
    """`settings` and `nodes`, as `--nodes` takes them, stand in for the file's own. A scenario has no report."""
    machines, data = read_machines(nodes), read_data(path) if data is None else data
    trace = None
    if not data:
        raise Invalid(f"{path} is empty. Export it again.")
    if not is_toml(data):
        trace = apps.read_xml(data, path) if _XML.match(data) else None
        with naming(path):
            text = as_text(data)
            trace = trace or (_from_json(text) if is_json(text) else _from_lines(lines_of(text)))
            if trace is None and not path.lower().endswith(".toml"):
                raise Invalid(f"This is in no format that Treadle replays. {_FORMATS}")
    if trace is None:
        if len(data) > MOST_FILE_BYTES:
            raise Invalid(f"{path} is larger than the limit of {format_size(MOST_FILE_BYTES)} for a scenario.")
        scenario = scenario_from(parse_toml(data, path), settings, source=path, folder=Path(path).parent)
        return structs.replace(scenario, nodes=tuple(machines) or scenario.nodes), None
    if not trace.jobs:
        reasons = "".join(f"\n  {each}" for each in trace.report([]).skipped)
        raise Invalid(
            f"{path}, read as {trace.format}, has no job that can be replayed.{reasons and ' Left out:'}{reasons}"
        )
    scenario, notes = fit(trace, settings, machines)
    return scenario, trace.report(notes)


def _from_json(text: str) -> Trace | None:
    rest = documents(text)
    first = next(rest, {})
    for reader in (sls, rumen, apps):
        if reader.is_trace(first):
            trace: Trace = reader.read(chain([first], rest))
            return trace
    if sls.is_node_list(first) or rumen.is_topology(first):
        raise Invalid(_MACHINES)
    if "workloads" in first:
        raise Invalid(f"This tells SLS's generator how to make up jobs, and holds none itself. {_FORMATS}")
    return None


def _from_lines(lines: list[str]) -> Trace | None:
    if alibaba.node_list(lines):
        raise Invalid(_MACHINES)
    fix = "Write it as a CSV with a scenario's job keys as columns, such as at, gpus and duration."
    for is_header, reason in _NOT_REPLAYED:
        if find_table(lines, is_header):
            raise Invalid(f"{reason} {fix}")
    if _SWIM.match(lines[0]):
        raise Invalid(f"This is a SWIM workload, which gives bytes read and written but no tasks or run times. {fix}")
    return alibaba.read(lines) or apps.read_table(lines) or sacct.read(lines) or swf.read(lines) or keyed.read(lines)
