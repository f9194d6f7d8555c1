"""`treadle hadoop-env`."""

import shlex
import sys
from pathlib import Path

import click

from treadle.cli.output import format_time, json_option, print_json, say
from treadle.cli.session import connected


@click.command("hadoop-env")
@click.option("--token", is_flag=True, help="Log in with a token. Default: only where the kernel cannot vouch for you.")
@click.option("--dir", "folder", type=Path, metavar="PATH", help="Write the files here. Default: in Treadle's home.")
@json_option
def hadoop_env(token: bool, folder: Path | None, as_json: bool) -> None:
    """Point Spark, MapReduce and Hadoop's other clients at this cluster.

    Use it as `eval "$(treadle hadoop-env)"`. What HADOOP_CONF_DIR holds for HDFS and Hive stays in force.
    """
    from treadle.client.hadoop_conf import write_client_files

    written = write_client_files(connected(), folder, with_token=token)
    if as_json:
        print_json(written.variables)
    else:
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in written.variables.items())
        sys.stdout.buffer.write("".join(lines).encode(errors="surrogateescape"))
    for warning in written.warnings:
        say(warning)
    if written.token_expires is not None:
        say(f"Hadoop's token lasts until {format_time(written.token_expires)}. Run this again for a new one.")
    if sys.stdout.isatty() and not as_json:
        say('To set these in this shell, run: eval "$(treadle hadoop-env)"')
