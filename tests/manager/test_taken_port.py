"""A stranger who takes the port of a manager without TLS gets no token."""

import asyncio
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from treadle.agent.dial import Dialer
from treadle.agent.options import AgentOptions
from treadle.agent.relay import Relay
from treadle.agent.yarn import download
from treadle.model.errors import TreadleError
from treadle.model.tcp_owners import is_served_by
from treadle.model.token_dialling import connect_tcp
from treadle.model.tokens import Token, parse_token

STRANGER = 61_001


@pytest.fixture
def taken():
    """A token, and a listener on its port whose owner is neither root, nor the manager's user, nor the caller."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        caller = os.geteuid()
        if caller == 0:
            os.fchown(listener.fileno(), STRANGER, -1)
        with patch("os.geteuid", return_value=STRANGER + 1 if caller else 0):
            yield Token(f"http://127.0.0.1:{listener.getsockname()[1]}", "", "secret", str(STRANGER + 2)), listener


def heard_by(listener):
    with listener.accept()[0] as connection:
        return connection.recv(4096)


def test_a_token_without_tls_names_the_managers_user(cluster):
    assert parse_token(cluster.api.post("/tokens", {})["token"]).uid == str(os.geteuid())


def as_client(token, folder):
    connect_tcp(token.url, token, 10).close()


def as_agent(token, folder):
    asyncio.run(Dialer(AgentOptions(work_dir=folder, join=token.text())).dial())


def as_relay(token, folder):
    asyncio.run(Relay(folder / "users.sock", token, lambda: token.url)._vouch("ann"))


def as_download(token, folder):
    with patch.object(download, "_PATIENCE", 0):
        list(download.download(token.text(), "0" * 64))


each_holder = pytest.mark.parametrize("call", [as_client, as_agent, as_relay, as_download])


@each_holder
def test_nothing_is_sent(taken, tmp_path, call):
    token, listener = taken
    with pytest.raises((ConnectionRefusedError, TreadleError), match="token was not sent"):
        call(token, tmp_path)
    assert heard_by(listener) == b""


@each_holder
def test_a_token_for_tls_is_not_sent_to_a_plain_address(taken, tmp_path, call):
    token, listener = taken
    with ThreadPoolExecutor() as stranger:
        heard = stranger.submit(heard_by, listener)
        with pytest.raises((OSError, TreadleError)):
            call(token._replace(fingerprint="0" * 64, uid=""), tmp_path)
    assert heard.result().startswith(b"\x16\x03")  # A TLS handshake.


@pytest.mark.slow
@pytest.mark.parametrize(("mapping", "trusted"), [("--map-root-user", True), ("--user", False)])
def test_in_a_user_namespace_only_an_owner_whom_it_maps_is_trusted(mapping, trusted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        token = Token(f"http://127.0.0.1:{listener.getsockname()[1]}", "", "secret", str(os.geteuid()))
        program = f"from {connect_tcp.__module__} import *; token = {token!r}; connect_tcp(token.url, token, 10)"
        said = subprocess.run(["unshare", mapping, sys.executable, "-c", program], capture_output=True, text=True)
    assert (said.returncode == 0, "token was not sent" in said.stderr) == (trusted, not trusted)


def test_the_owner_is_known_before_and_after_it_accepts_and_one_that_hides_is_not_trusted():
    me, other = {os.geteuid()}, {os.geteuid() + 1}
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        assert (is_served_by(client, me), is_served_by(client, other)) == (True, False)
        with listener.accept()[0] as served:
            listener.close()
            assert (is_served_by(client, me), is_served_by(client, other)) == (True, False)
            served.shutdown(socket.SHUT_WR)
            assert not is_served_by(client, other)
