"""`treadle ui`."""

import html
import os
import sys
import webbrowser
from pathlib import Path

import click
from platformdirs import user_cache_path

from treadle.cli.output import json_option, print_json, print_lines, say
from treadle.cli.session import connected
from treadle.model.activity import LINK_SECONDS
from treadle.model.units import format_duration


@click.command()
@click.argument("job", required=False)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@json_option
def ui(job: str | None, no_browser: bool, as_json: bool) -> None:
    """Open the console in a browser, or a job's page there."""
    cluster = connected()
    page = "" if job is None else f"jobs/{cluster.job(job).id}"
    link = cluster.console_link()
    url = link.url.replace("#", f"{page}#")
    if as_json:
        print_json({"url": url, "expires": link.expires})
        return
    print_lines([url])
    sys.stdout.flush()
    say(f"This link logs a browser in as you, once, within {format_duration(LINK_SECONDS)}.")
    if url.startswith("https"):
        say("The manager made its own certificate, so the browser will ask whether to trust it.")
    # With no display, `webbrowser` would start one for the terminal, which cannot show the console.
    if not no_browser and (sys.platform == "darwin" or {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        webbrowser.open(_private_redirect(url).as_uri())


def _private_redirect(url: str) -> Path:
    """Every user can read a browser's command line, and one of them could use the link first."""
    path = user_cache_path("treadle", ensure_exists=True) / "console.html"
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">')
    return path
