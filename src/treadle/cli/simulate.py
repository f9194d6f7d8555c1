"""treadle simulate"""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import click

from treadle.cli.output import counted, json_option, print_json, say, say_notes
from treadle.model.errors import Invalid

if TYPE_CHECKING:
    from treadle.model.settings import Settings
    from treadle.sim.scenario import Scenario
    from treadle.sim.traces.trace import TraceReport

Workload: TypeAlias = "Callable[[Settings | None], tuple[Scenario, TraceReport | None]]"


@click.command()
@click.argument("file", type=click.Path(), required=False)
@click.option("--history", metavar="SINCE", help="In place of FILE, this cluster's own jobs, such as those of 7d.")
@click.option(
    "--config",
    "configs",
    type=click.Path(),
    multiple=True,
    help="Take the queues and settings from this file. Give two to compare them.",
)
@click.option(
    "--nodes",
    multiple=True,
    metavar="COUNTxSPEC|FILE",
    help="Play on these machines, such as 100xcpus=8,memory=32G. May be repeated.",
)
@click.option("--report", "page_path", type=click.Path(dir_okay=False), metavar="OUT.html", help="Also write charts.")
@json_option
def simulate(
    file: str | None,
    history: str | None,
    configs: tuple[str, ...],
    nodes: tuple[str, ...],
    page_path: str | None,
    as_json: bool,
) -> None:
    """Play a scenario, a trace or the cluster's history on a virtual clock, with the real scheduler.

    A trace is SLS, Rumen, YARN's list of applications, SWF, the output of sacct, Alibaba's GPU list, or a CSV with a
    scenario's job keys as columns; plain or gzipped.
    """
    from treadle.cli.progress import play
    from treadle.cli.simulation_results import print_comparison, print_report
    from treadle.config.load import load, notes_on_sharing
    from treadle.sim.comparison import compare
    from treadle.sim.player import Player
    from treadle.sim.recorder import Recorder
    from treadle.sim.report import report

    if (file is None) == (history is None):
        raise click.UsageError("Give either a FILE, or --history with a period such as 7d.")
    if len(configs) > 2:
        raise click.UsageError("Give --config once, or twice to compare.")
    if page_path is not None:
        _check_page_path(Path(page_path))
    # Nearly all that a simulation makes lives to its end, so frequent collections would only walk over it again.
    gc.set_threshold(100_000, 50, 100)
    loaded = [load(path) for path in configs]
    say_notes(notes_on_sharing(loaded))
    title = f"History since {history}" if file is None else Path(file).name
    workload = _of_history(str(history), nodes) if file is None else _of_file(file, nodes)
    labels, said, reports, recorders = configs or ("",), set(), [], []
    for place, label in enumerate(labels):
        scenario, trace = workload(loaded[place][0] if loaded else None)
        say_notes(line for line in _remarks(file, scenario, trace) if line not in said)
        said.update(_remarks(file, scenario, trace))
        player = Player(scenario) if page_path is None else Recorder(scenario)
        play(player, scenario, f"Simulating {label}".strip())
        reports.append(report(player, trace))
        if isinstance(player, Recorder):
            recorders.append(player)
    comparison = compare(configs, *reports) if len(reports) == 2 else None
    if page_path is not None:
        from treadle.sim.page import Played, page

        text = page(title, list(map(Played, labels, recorders, reports)), comparison)
        Path(page_path).write_text(text, encoding="utf-8")
        say(f"Wrote {page_path}.")
    if as_json:
        print_json(comparison or reports[0])
    elif comparison:
        print_comparison(comparison)
    else:
        print_report(reports[0])


def _check_page_path(path: Path) -> None:
    """Before the long run. With its name forgotten, `--report` would take the next word, and so a trace's name."""
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}. Make it, or name another file for --report.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise Invalid(f"--report would overwrite {path}, which is no HTML page. Name a file such as report.html.")


def _of_file(file: str, nodes: tuple[str, ...]) -> Workload:
    from treadle.sim.traces.files import read_data
    from treadle.sim.traces.read import read_workload

    data = read_data(file)  # Once, since it may be a pipe.
    return lambda settings: read_workload(file, settings, nodes, data)


def _of_history(since: str, nodes: tuple[str, ...]) -> Workload:
    from treadle.cli.session import connected
    from treadle.sim.machines import read_machines
    from treadle.sim.traces import own
    from treadle.sim.traces.fitting import fit

    cluster = connected()
    machines = read_machines(nodes) or own.machines(cluster.nodes())
    jobs, in_force = list(cluster.history(since)), cluster.config()
    if not any(job.runs for job in jobs):
        raise Invalid(f"No job that was submitted since {since} has run. Give --history a longer period.")

    def workload(settings: "Settings | None") -> "tuple[Scenario, TraceReport]":
        trace = own.read(jobs)
        scenario, notes = fit(trace, settings or in_force, machines)
        return scenario, trace.report(notes)

    return workload


def _remarks(file: str | None, scenario: "Scenario", trace: "TraceReport | None") -> list[str]:
    if trace is None:
        return [] if scenario.jobs else [f"{file} has no [[job]], so nothing runs. A configuration goes with --config."]
    source = trace.format if file is None else f"{file} as {trace.format}"
    left_out = f" Rows left out, of {trace.rows:,}:" if trace.skipped else ""
    head = f"Read {source}: {counted(len(scenario.jobs), 'job')}.{left_out}"
    return [head, *(f"  {each}" for each in trace.skipped), *trace.notes]
