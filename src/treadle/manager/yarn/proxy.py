"""Serves the tracking URL: a master's own pages, under /proxy/APPLICATION/, as YARN's web proxy does.

Those pages are their author's code, so they get a port of their own, apart from the API's origin. Browsers share
cookies among the ports of a host, so none passes in either direction.
"""

import asyncio
import hmac
import io
import ipaddress
import re
import socket
from contextlib import closing, suppress
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException, parse_headers
from typing import Final
from urllib.parse import SplitResult, urlsplit

import psutil

from treadle.hadoop import ids
from treadle.hadoop.errors import RpcError
from treadle.manager.identity import Identity, Kind
from treadle.manager.manager import Manager
from treadle.manager.yarn.applications import Applications, Found
from treadle.manager.yarn.logins import Logins, address_of, resolve

MOST_HEAD_BYTES: Final = 64 << 10
_PATIENCE: Final = 60.0
_VIA: Final = "1.0 treadle"
_REQUEST: Final = re.compile(r"(GET|HEAD) /proxy/(?:redirect/)?(application_\d+_\d+)([/?][!-~]*)? HTTP/1\.[01]")
_PASSED_ON: Final = ("Accept", "Accept-Encoding", "Accept-Language", "User-Agent", "If-Modified-Since", "If-None-Match")
_PASSED_BACK: Final = (
    *("Content-Type", "Content-Length", "Content-Encoding", "Content-Disposition", "Content-Security-Policy"),
    *("Cache-Control", "Last-Modified", "ETag", "X-Frame-Options", "X-Content-Type-Options"),
)


class _Answer(Exception):
    """One of our own, in plain text."""

    def __init__(self, status: int, text: str = "", headers: dict[str, str] | None = None) -> None:
        fixed = {"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"}
        self.data = _head(f"HTTP/1.0 {status} {HTTPStatus(status).phrase}", fixed | (headers or {})) + text.encode()


def tracking_url(manager: Manager, job: int, with_key: bool) -> str:
    """Beyond loopback the kernel cannot say who a browser is, so those who may look get a link with a key."""
    listener = manager.door.proxy
    url = f"http://{listener.host}:{listener.port}/proxy/{ids.application_text(manager.keyring.stamp, job)}/"
    return f"{url}?key={manager.identities.page_key(job)}" if with_key and listener.tls else url


class Proxy:
    def __init__(self, manager: Manager, applications: Applications, logins: Logins) -> None:
        self._manager = manager
        self._applications = applications
        self._logins = logins

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, HTTPException):
            try:
                await self._answer(*await _read_head(reader), writer)
            except _Answer as answer:
                writer.write(answer.data)

    async def _answer(self, line: str, headers: Message, writer: asyncio.StreamWriter) -> None:
        request = _REQUEST.fullmatch(line)
        named = request and ids.parse_application(request[2])
        if not request or not named:
            raise _Answer(404, "This port only shows applications' pages, under /proxy/APPLICATION/.\n")
        try:
            found = self._applications.find(*named)
        except RpcError as error:
            raise _Answer(404, f"{error}\n") from None
        base, rest = f"/proxy/{request[2]}", request[3] or ""
        await self._admit(found, base, rest, headers, writer.get_extra_info("socket"))
        if not rest.startswith("/"):
            raise _Answer(302, headers={"Location": f"{base}/{rest}"})
        job, registration = found.job, found.application.registrations.get(found.job.attempt)
        page = _web_address(registration.tracking_url) if registration else None
        if registration is not None and page is not None and registration.final_status is not None:
            raise _Answer(302, headers={"Location": page.geturl()})  # Its history server.
        if registration is None or page is None or found.ended:
            summary = f"Job {job.id}, {job.spec.name}, of {job.user} in {job.queue}: {job.state}. {job.reason or ''}"
            hint = f"`treadle why {job.id}` says what it waits for, and `treadle logs {job.id}` prints its output."
            raise _Answer(200, f"{summary}\n\nIt has no page of its own now. {hint}\n")
        address = await _own_machine_of(page, {registration.address, found.application.address})
        await self._forward(request[1], rest, headers, page, address, base, writer)

    async def _admit(self, found: Found, base: str, rest: str, headers: Message, connection: socket.socket) -> None:
        key = self._manager.identities.page_key(found.job.id)
        if _VIA in headers.get_all("Via", ()):
            raise _Answer(403, "A tracking URL may not lead back to this proxy.\n")
        if hmac.compare_digest(rest, f"/?key={key}"):
            cookie = f"treadle_page={key}; Path={base}; HttpOnly; SameSite=Lax"
            raise _Answer(302, headers={"Location": f"{base}/", "Set-Cookie": cookie})
        cookies = re.findall(r"\btreadle_page=([0-9a-f]+)", headers.get("Cookie", ""))
        if any(hmac.compare_digest(key, cookie) for cookie in cookies):
            return
        # A browser has its user's uid, also when another site's page steers it, under that site's name or ours.
        own_name = re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", headers.get("Host", ""))
        steered = headers.get("Sec-Fetch-Site") == "cross-site" and rest not in ("", "/")
        caller = await self._logins.local_user(connection, address_of(connection)) if own_name and not steered else None
        if caller is None or not self._applications.may_view(Identity(Kind.USER, caller), found):
            raise _Answer(
                403,
                f"This page is for {found.job.user}, the administrators of {found.job.queue}, and those in its "
                "VIEW_APP list. From another machine, open the tracking URL that the application's report gives.\n",
            )

    async def _forward(
        self,
        method: str,
        rest: str,
        headers: Message,
        page: SplitResult,
        address: str,
        base: str,
        to: asyncio.StreamWriter,
    ) -> None:
        root = page.path.rstrip("/")
        passed = {name: headers[name] for name in _PASSED_ON if name in headers} | {"Host": page.netloc, "Via": _VIA}
        # A master lets in only the address that its configuration gives for this proxy.
        bound = self._manager.door.proxy.sock.getsockname()[0]
        source = (bound, 0) if (":" in bound) == (":" in address) else None
        try:
            async with asyncio.timeout(_PATIENCE):
                reader, writer = await asyncio.open_connection(address, page.port or 80, local_addr=source)
        except OSError as error:
            raise _Answer(502, f"The master's page at {page.geturl()} does not answer: {error}.\n") from None
        with closing(writer):
            writer.write(_head(f"{method} {root}{rest} HTTP/1.0", passed))
            line, answer = await _read_head(reader)
            if not (status := re.match(r"HTTP/1\.[01] (\d{3})", line)):
                raise _Answer(502, f"What answers at {page.geturl()} does not speak HTTP.\n")
            passed = {name: answer[name] for name in _PASSED_BACK if name in answer}
            if location := answer.get("Location"):
                inner = location.removeprefix(f"http://{page.netloc}")
                own = inner.startswith("/") and not inner.startswith(("//", f"{base}/"))
                passed["Location"] = base + inner.removeprefix(root) if own else inner
            to.write(_head(f"HTTP/1.0 {status[1]} ", passed))
            while data := await asyncio.wait_for(reader.read(1 << 16), _PATIENCE):
                to.write(data)
                await asyncio.wait_for(to.drain(), _PATIENCE)


async def _read_head(reader: asyncio.StreamReader) -> tuple[str, Message]:
    line, _, rest = (await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _PATIENCE)).partition(b"\r\n")
    return line.decode("latin-1"), parse_headers(io.BytesIO(rest))


def _head(line: str, headers: dict[str, str]) -> bytes:
    lines = [line, *(f"{name}: {' '.join(value.split())}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def _web_address(url: str) -> SplitResult | None:
    """Masters may leave out the scheme."""
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if re.fullmatch(r"[!-~]+", url) and url != "N/A" and parts.hostname and parts.port != 0:
            return parts if parts.scheme in ("http", "https") else None
    return None


async def _own_machine_of(page: SplitResult, machines: set[str]) -> str:
    """Or else any user could have the manager fetch from wherever it can reach."""
    if page.scheme != "http":
        raise _Answer(302, headers={"Location": page.geturl()})
    here = any(map(_is_here, filter(None, machines)))
    for address in await resolve(page.hostname or ""):
        if address in machines or (here and _is_here(address)):
            return address
    raise _Answer(502, f"The master's page, {page.geturl()}, is on neither its own machine nor its submitter's.\n")


def _is_here(address: str) -> bool:
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    return address in own or ipaddress.ip_address(address).is_loopback
