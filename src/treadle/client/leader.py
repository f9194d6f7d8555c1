"""Finds which of a cluster's managers leads. A standby refuses connections, and a frozen manager never answers."""

import math
import time
from select import poll
from typing import Final
from urllib.parse import urlsplit

from treadle.client.endpoint import Endpoint
from treadle.model.api import PREFIX
from treadle.model.token_dialling import connect_tcp
from treadle.model.tokens import urls_in

SILENCE: Final = 2.0
"""After this long with no byte from its manager, a client asks whether another leads."""
_ASK_AGAIN_SECONDS: Final = 0.25


def leader_of(endpoint: Endpoint) -> Endpoint:
    """With the leader's URL alone. Raises OSError if no manager answers."""
    if len(urls := urls_in(endpoint.url)) == 1:
        return endpoint
    return endpoint._replace(url=_first_to_answer(endpoint, urls))


def superseded(endpoint: Endpoint, url: str) -> bool:
    """Whether another manager than the one at `url` leads."""
    try:
        return bool(_first_to_answer(endpoint, [other for other in urls_in(endpoint.url) if other != url]))
    except OSError:
        return False


def await_bytes(readable: "poll", timeout: float | None, endpoint: Endpoint, url: str) -> None:
    """Waits for as long as the timeout allows, and the manager at `url` is not superseded."""
    give_up = time.monotonic() + (timeout or math.inf)
    while not readable.poll(1000 * max(min(SILENCE, give_up - time.monotonic()), 0)):
        if time.monotonic() >= give_up:
            raise TimeoutError("timed out")
        if superseded(endpoint, url):
            raise ConnectionResetError("another manager leads now")


def _first_to_answer(endpoint: Endpoint, urls: list[str]) -> str:
    from queue import Empty, SimpleQueue
    from threading import Thread

    results: SimpleQueue[tuple[str, OSError | None]] = SimpleQueue()
    problems: dict[str, OSError] = {}
    unasked = urls
    while len(problems) < len(set(urls)):
        for url in unasked:  # As daemons, so that a command does not outstay its answer.
            Thread(target=lambda url=url: results.put((url, _probe(endpoint, url))), daemon=True).start()
        try:
            url, problem = results.get(timeout=_ASK_AGAIN_SECONDS)
        except Empty:  # While one is silent, a standby may take over.
            unasked = [url for url, problem in problems.items() if isinstance(problem, ConnectionRefusedError)]
            continue
        if problem is None:
            return url
        problems[url], unasked = problem, []
    # A standby's refusal says least.
    raise min(problems.values(), key=lambda problem: isinstance(problem, ConnectionRefusedError), default=OSError())


def _probe(endpoint: Endpoint, url: str) -> OSError | None:
    """It sends no token, so the leader's answer is a 401."""
    parts = urlsplit(url)
    try:
        with connect_tcp(url, endpoint.token, 2 * SILENCE) as connection:
            connection.sendall(f"GET {PREFIX}/status HTTP/1.1\r\nHost: {parts.netloc}\r\n\r\n".encode())
            if not connection.recv(4096).startswith(b"HTTP/1.1 401"):
                raise ConnectionError(f"{url} does not answer as a leading manager does")
    except OSError as problem:
        return problem
    except UnicodeError:
        return OSError(f"{parts.hostname} is not a host's name")
    return None
