"""Every file reader, on an input of usual size and on one of ten times that: CPU time, and the peak of memory."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from bench import reader_inputs as inputs
from bench.result import result, row
from treadle.model.errors import Invalid

GROWTH = 10
LEAST_MEBIBYTES = 1  # Less is lost in the allocator's rounding.


def cases():
    """A verb, a function from the path to the work, the usual count, and the shapes."""
    import treadle.config.yarn.read  # noqa: F401  # So that no case pays for lxml.
    from treadle.client.jobfile import read_job_file
    from treadle.client.many import read_many
    from treadle.client.scripts import read_script
    from treadle.config.changes import changes
    from treadle.config.load import load
    from treadle.config.preview import preview
    from treadle.config.write import to_toml
    from treadle.sim.machines import read_machines
    from treadle.sim.traces.read import read_workload

    def reading(reader, *more):
        return lambda path: partial(reader, str(path), *more)

    def fitting(path):
        return partial(read_workload, str(path), load(path.with_name("treadle.toml")).settings)

    def differing(path):
        before = load(path).settings
        path.write_text(path.read_text().replace("= 2", "= 3").replace("= 8", "= 9"))
        return partial(changes, before, load(path).settings)

    return [
        ("", reading(load), 300, "toml_wide toml_deep toml_users toml_partitions toml_errors"),
        ("", reading(load), 300, "capacity_wide capacity_deep capacity_users capacity_labels capacity_errors"),
        ("", reading(load), 300, "fair_wide fair_deep fair_errors"),
        ("", reading(load), 1000, "site_properties site_hosts"),
        ("write ", lambda path: partial(to_toml, load(path).settings), 300, "toml_wide capacity_users"),
        ("diff ", differing, 300, "toml_wide toml_users"),
        ("preview ", lambda path: partial(preview, load(path).settings, []), 100, "toml_wide toml_deep"),
        ("", reading(read_workload), 500, "scenario scenario_stages scenario_errors"),
        ("", reading(read_workload), 2000, "swf sacct sacct_resaved job_table job_table_errors alibaba"),
        ("", reading(read_workload), 2000, "sls rumen_one_job apps_json apps_xml"),
        ("", fitting, 1000, "sacct_and_queues"),
        ("", lambda path: partial(read_machines, [str(path)]), 1000, "node_table"),
        ("", reading(read_job_file, {}), 2000, "job_file"),
        ("", reading(read_script, [], {}, bool), 1000, "script_options script_long"),
        ("", lambda path: partial(read_many, {"commands": path}), 5000, "commands commands_one_line"),
    ]


def write(shape, count, folder):
    """Gives the path to read: the first file's, or the folder's."""
    files = getattr(inputs, shape)(count)
    for name in files.keys() - {"."}:
        Path(folder, name).write_text(files[name])
    return Path(folder, next(iter(files)))


def _measure(group, shape, path):
    work = cases()[group][1](path)
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with suppress(Invalid) if shape.endswith("errors") else nullcontext():
        work()
    return 1000 * (time.process_time() - began), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def _apart(function, *arguments):
    """In a process of its own, so that no case finds the memory that another has freed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def cost(group, shape, count):
    with tempfile.TemporaryDirectory() as folder:
        return _apart(_measure, group, shape, _apart(write, shape, count, folder))


@row("readers")
def readers():
    """Half is the target, which leaves room for noise and caches: what grows with the square gets a tenth."""
    for group, (verb, _, usual, shapes) in enumerate(cases()):
        for shape in shapes.split():
            case = f"{verb}{shape.replace('_', ' ')}, {GROWTH * usual:,}"
            small_ms, small_mebibytes = cost(group, shape, usual)
            ms, mebibytes = cost(group, shape, GROWTH * usual)
            beside = f"{GROWTH} x {usual:,}"
            yield result(case, ms, "ms CPU", GROWTH * small_ms, beside, target=0.5)
            in_step = GROWTH * max(small_mebibytes, LEAST_MEBIBYTES)
            yield result(f"{case}, peak", max(mebibytes, LEAST_MEBIBYTES), "MiB", in_step, beside, target=0.5)
