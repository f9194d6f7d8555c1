"""Job files: TOML with `command`, and the options of `submit` as keys."""

import os
from pathlib import Path
from typing import Any

from treadle.client.launch import LAUNCH_OPTIONS, make_launch
from treadle.config.files import read_toml
from treadle.model.errors import Invalid
from treadle.model.options import SPEC_OPTIONS, canonical_options, named_values, spec_from_options


def read_job_file(path: str | os.PathLike[str], overrides: dict[str, object]) -> dict[str, Any]:
    """The arguments for `Cluster.submit`. Overrides replace the file's keys, but add to its tables."""
    table = read_toml(Path(path))
    known = ("command", *SPEC_OPTIONS, *LAUNCH_OPTIONS)
    try:
        options: dict[str, Any] = canonical_options(table, known)
        if "command" not in options:
            raise Invalid('There is no command. Add a line such as command = ["python", "train.py"].')
        # Checked here, so that a mistake is blamed on the file.
        make_launch(options["command"], options)
        spec_from_options({name: options.get(name) for name in SPEC_OPTIONS}, resolve_job=lambda _: 0)
    except Invalid as problem:
        raise Invalid(f"{path}: {problem}") from None
    for name, value in canonical_options(overrides, known).items():
        adds = name in ("env", "require", "resource") and name in options
        options[name] = named_values(name, options[name]) | named_values(name, value) if adds else value
    return options
