"""Long lists of commands, through the command line."""

from bench.live import running
from bench.result import result, row, timed


def _commands_file(home, lines):
    path = home.path.with_name("commands.txt")
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


def accept(count):
    """The whole of `treadle submit --commands`, with lines of about 70 characters."""
    with running() as (home, _):
        lines = (f"python analyse.py --input data/sample-{n:07}.csv --output out/{n:07}.json" for n in range(count))
        path = _commands_file(home, lines)
        return timed(lambda: home.treadle("submit", "--hold", "--commands", path), 5, 1000)


def run_rate(count):
    """Commands a second through `treadle run --commands`, each of which prints a line."""
    with running() as (home, _):
        path = _commands_file(home, (f"echo {n}" for n in range(count)))
        return [count / seconds for seconds in timed(lambda: home.treadle("run", "--commands", path), 3)]


@row("commands")
def figures():
    for count in (10_000, 100_000):
        yield result(f"{count:,} accepted", accept(count), "ms")
    yield result("2,000 run, with their output", run_rate(2000), "tasks/s")
