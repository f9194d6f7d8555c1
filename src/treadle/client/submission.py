"""Turns a command and the options of `submit` into the request."""

import os
from collections.abc import Callable, Mapping
from typing import Final

from msgspec import structs

from treadle.client.launch import LAUNCH_OPTIONS, Command, default_name, make_launch
from treadle.client.many import MANY_OPTIONS, STANDARD_INPUT, read_many
from treadle.model.api import SubmitRequest
from treadle.model.errors import Invalid
from treadle.model.escapes import escape_bytes
from treadle.model.jobs import JobSpec, Stdin
from treadle.model.options import SPEC_OPTIONS, canonical_options, flag_option

SUBMIT_OPTIONS: Final = (*SPEC_OPTIONS, *LAUNCH_OPTIONS, *MANY_OPTIONS, "hold")


def make_submission(
    command: Command | None,
    options: Mapping[str, object],
    stdin: Stdin,
    make_spec: Callable[[Mapping[str, object], JobSpec], JobSpec],
) -> SubmitRequest:
    given = canonical_options(options, (*SUBMIT_OPTIONS, "script", "slurm"))
    name = "job" if command is None else default_name(command)
    for_spec = {key: value for key, value in given.items() if key in SPEC_OPTIONS}
    if many := read_many(given):
        for_spec = {"tasks": many.tasks, "max_parallel": many.max_parallel} | for_spec
        if many.option == "commands":
            command, name = _shell(command), _name_of_list(given["commands"])
    launch = None if command is None else make_launch(command, given, stdin)
    spec = make_spec(for_spec, JobSpec(name=name))
    if launch and (many or launch.output or launch.error):
        output, error = (path and _with_name(path, spec.name) for path in (launch.output, launch.error))
        launch = structs.replace(launch, array=many and many.array, output=output, error=error)
    hold = flag_option("hold", given.get("hold", False))
    return SubmitRequest(spec, launch, key=os.urandom(16).hex(), values=many.values if many else [], hold=hold)


def _shell(command: Command | None) -> Command:
    """Each line is its last argument. People write such lines for bash, and another shell would misread some."""
    from shutil import which

    if command is not None:
        raise Invalid("With commands, each line is a command. Leave the command out, or use each to give it values.")
    return ("bash" if which("bash") else "/bin/sh", "-c", "--")


def _name_of_list(source: object) -> str:
    return default_name([source]) if isinstance(source, str | os.PathLike) and source != STANDARD_INPUT else "commands"


def _with_name(pattern: str, name: str) -> str:
    from treadle.model.output_paths import fill_pattern

    return fill_pattern(pattern, {"name": escape_bytes(name).replace("{", "(")})
