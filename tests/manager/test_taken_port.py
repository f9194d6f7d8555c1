"""A stranger who takes the port of a manager without TLS gets no token."""

import asyncio
import os
import socket
from unittest.mock import patch

import pytest

from treadle.agent.dial import Dialer
from treadle.agent.options import AgentOptions
from treadle.agent.yarn import download
from treadle.client.dialling import connect_tcp
from treadle.model.errors import Refused
from treadle.model.tcp_owners import is_served_by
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


def test_a_client_sends_nothing(taken):
    token, listener = taken
    with pytest.raises(ConnectionRefusedError, match="token was not sent"):
        connect_tcp(token.url, token, 10)
    assert heard_by(listener) == b""


def test_a_token_for_tls_is_not_sent_to_a_plain_address(taken):
    token, listener = taken
    with pytest.raises(TimeoutError):
        connect_tcp(token.url, token._replace(fingerprint="0" * 64, uid=""), 0.05)
    assert heard_by(listener).startswith(b"\x16\x03")  # A TLS handshake.


def test_an_agent_sends_nothing(taken, tmp_path):
    token, listener = taken
    with pytest.raises(ConnectionRefusedError, match="token was not sent"):
        asyncio.run(Dialer(AgentOptions(work_dir=tmp_path, join=token.text())).dial())
    assert heard_by(listener) == b""


def test_a_download_sends_nothing(taken, monkeypatch):
    token, listener = taken
    monkeypatch.setattr(download, "_PATIENCE", 0)
    with pytest.raises(Refused, match="token was not sent"):
        list(download.download(token.text(), "0" * 64))
    assert heard_by(listener) == b""


def test_the_owner_is_known_before_and_after_it_accepts_and_one_that_hides_is_not_trusted():
    me, other = {os.geteuid()}, {os.geteuid() + 1}
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()) as client:
        assert (is_served_by(client, me), is_served_by(client, other)) == (True, False)
        with listener.accept()[0] as served:
            listener.close()
            assert (is_served_by(client, me), is_served_by(client, other)) == (True, False)
            served.shutdown(socket.SHUT_WR)
            assert not is_served_by(client, other)
