"""Job files: TOML with `command`, and the options of `submit` as keys."""

import os
from pathlib import Path
from typing import Any

from treadle.client.launch import make_launch
from treadle.client.many import MANY_OPTIONS
from treadle.client.submission import SUBMIT_OPTIONS
from treadle.config.files import read_toml
from treadle.model.errors import Invalid
from treadle.model.options import canonical_options, check_spec, named_values


def read_job_file(path: str | os.PathLike[str], overrides: dict[str, object]) -> dict[str, Any]:
    """The arguments for `Cluster.submit`. Overrides replace the file's keys, but add to its tables."""
    table = read_toml(Path(path))
    known = ("command", *SUBMIT_OPTIONS)
    try:
        options: dict[str, Any] = canonical_options(table, known)
        if not options.keys() & {"command", "commands"}:
            raise Invalid('There is no command. Add a line such as command = ["python", "train.py"].')
        # Checked here, so that a mistake is blamed on the file.
        make_launch(options.get("command", "sh"), options)
        check_spec(options)
    except Invalid as problem:
        raise Invalid(f"{path}: {problem}") from None
    return overridden(options, canonical_options(overrides, known))


def overridden(options: dict[str, Any], overrides: dict[str, object]) -> dict[str, Any]:
    counts = {*MANY_OPTIONS, "tasks", "nodes"}
    options = {name: value for name, value in options.items() if name not in counts or counts.isdisjoint(overrides)}
    for name, value in overrides.items():
        adds = name in ("env", "require", "resource") and name in options
        options[name] = named_values(name, options[name]) | named_values(name, value) if adds else value
    return options
