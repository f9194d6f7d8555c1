"""Which cluster a client talks to, and as whom."""

import os
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from treadle.model.api import RUN_TOKEN_VARIABLE, RUN_URL_VARIABLE
from treadle.model.errors import Invalid, did_you_mean
from treadle.model.home import UNIX_SCHEME, Home, find_home, open_private
from treadle.model.hosts import is_loopback
from treadle.model.tokens import Token, parse_token, urls_in

SITE_FILE: Final = Path("/etc/treadle/client.toml")
MANAGER_HOME: Final = Path("/var/lib/treadle")


class Endpoint(NamedTuple):
    url: str
    token: Token | None
    source: str  # What chose it, in words.
    home: Home | None = None  # Set for the user's local cluster, which a client may start.
    in_task: bool = False  # The token is that of the task that we run in.


def find_endpoint(
    url: str | None = None, token: str | None = None, home: str | os.PathLike[str] | None = None
) -> Endpoint:
    if url or token:
        return _named(url, token, "the caller")
    if home:
        return local_endpoint(find_home(home))
    url, token = os.environ.get("TREADLE_URL"), os.environ.get("TREADLE_TOKEN")
    task = task_endpoint()
    if token or (url and not (task and task.url == url)):
        return _named(url, token, "TREADLE_TOKEN" if token else "TREADLE_URL")
    own_home = find_home()
    return task or stored_login(own_home) or _site_endpoint() or _manager_here() or local_endpoint(own_home)


def local_endpoint(home: Home) -> Endpoint:
    return Endpoint(home.socket_url, None, f"the home {home.path}", home=home)


def task_endpoint() -> Endpoint | None:
    url, token = os.environ.get(RUN_URL_VARIABLE), os.environ.get(RUN_TOKEN_VARIABLE)
    return Endpoint(url, parse_token(token), "this task's token", in_task=True) if url and token else None


def stored_login(home: Home) -> Endpoint | None:
    try:
        token = parse_token(_login_file(home).read_text(errors="replace"))
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # The last: another user's home.
        return None
    except Invalid:
        raise Invalid(f"{_login_file(home)} is damaged. Run `treadle login` again, or `treadle logout`.") from None
    return Endpoint(token.url, token, "`treadle login`")


def store_login(home: Home, token: Token) -> None:
    home.create()
    fresh = _login_file(home).with_suffix(f".{os.getpid()}")
    with open(fresh, "w", opener=open_private) as file:
        print(token.text(), file=file)
    fresh.replace(_login_file(home))


def forget_login(home: Home) -> bool:
    """False if there was none."""
    try:
        _login_file(home).unlink()
    except FileNotFoundError:
        return False
    return True


def _login_file(home: Home) -> Path:
    return home.path / "login"


def _named(url: str | None, token_text: str | None, source: str) -> Endpoint:
    try:
        token = parse_token(token_text) if token_text else None
    except Invalid as problem:
        raise Invalid(f"The token from {source}: {problem}") from None
    url = (url or (token.url if token else "")).strip().rstrip("/")
    if token is None and (login := stored_login(find_home())) and {*urls_in(url)} <= {*urls_in(login.url)}:
        token = login.token
    for each in urls_in(url) or [url]:
        _check_url(each, source)
    return Endpoint(url, token, source)


def _check_url(url: str, source: str) -> None:
    if url.startswith(UNIX_SCHEME + "/"):
        return
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.path
    except ValueError:
        well_formed = False
    if not well_formed or not (url.isascii() and url.isprintable()):
        raise Invalid(f"{url!r}, from {source}, is not a cluster's URL. Write https://HOST:PORT or unix:///PATH.")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise Invalid(f"{url}, from {source}, would carry a token over the network in the clear. Write https://.")


def _manager_here() -> Endpoint | None:
    """One that was started by hand. Otherwise a new shell on its machine would start a second cluster."""
    home = Home(MANAGER_HOME)
    if os.environ.get("TREADLE_HOME") or not os.path.exists(home.socket):
        return None
    return Endpoint(home.socket_url, None, f"the manager in {home.path}")


def _site_endpoint() -> Endpoint | None:
    if not SITE_FILE.exists():
        return None
    from treadle.config.files import read_toml

    table = read_toml(SITE_FILE)
    for key in table.keys() - {"url"}:
        raise Invalid(f"{SITE_FILE} has the unknown key {key!r}.{did_you_mean(key, ['url'])}")
    if not isinstance(table.get("url"), str):
        raise Invalid(f'{SITE_FILE} must name the cluster, as in url = "https://HOST:PORT".')
    return _named(str(table["url"]), None, str(SITE_FILE))
