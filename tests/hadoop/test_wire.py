import hashlib
import socket
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.hadoop.parsers import NONCE, SAMPLES, SIGNER, TOKEN, conversation, events, new_client, new_server
from tests.harness import eventually
from treadle.hadoop import errors, ids, rpc, sasl, tokens
from treadle.hadoop import messages as pb
from treadle.hadoop.credentials import Credentials, decode_credentials
from treadle.hadoop.errors import RpcError
from treadle.hadoop.keys import new_ring
from treadle.model.errors import Invalid
from treadle.model.tcp_owners import peer_uid

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def test_the_descriptor_and_the_stubs_were_made_from_this_proto_file():
    base = Path(pb.__file__)
    digest = hashlib.sha256(base.with_suffix(".proto").read_bytes() + base.with_suffix(".desc").read_bytes())
    assert digest.hexdigest() in base.with_suffix(".pyi").read_text(), "Run `make protos`."


@seeded
@given(st.lists(st.integers(0, 900), max_size=8))
def test_a_conversation_reads_the_same_however_it_is_cut(cuts):
    said, heard = conversation(new_client())
    pieces = [said[start:end] for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)]
    *_, login, call = events(new_server(), *pieces)
    assert login == rpc.Login(TOKEN.identifier, "", "")
    assert (call.method, pb.AllocateRequest.FromString(call.request).response_id) == ("allocate", 7)
    assert pb.AllocateResponse.FromString(events(new_client(), heard)[-1].response).response_id == 8


@pytest.mark.parametrize(("feed", "sample"), SAMPLES, ids=lambda value: getattr(value, "__name__", ""))
@seeded
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.binary(max_size=6)), max_size=4))
def test_damaged_input_is_refused_only_with_the_parsers_own_error(feed, sample, edits):
    for place, length, replacement in edits:
        at = place % (len(sample) + 1)
        sample = sample[:at] + replacement + sample[at + length :]
    feed(sample)


def test_javas_opening_gets_the_header_that_java_expects():
    (offer,) = events(new_server(), b"hrpc\x09\x00\xdf" + bytes.fromhex("0000000e0a080210001841220028010210 01"))
    assert offer.data[4:19] == bytes.fromhex("0e08dfffffff0f100018093a004001")


def test_a_long_frame_is_refused_by_its_length_and_sooner_before_the_login():
    length = (rpc.MOST_LOGIN_FRAME_BYTES + 1).to_bytes(4)
    with pytest.raises(RpcError, match="must hold 1 to 16384 bytes"):
        events(new_server(), b"hrpc\x09\x00\x00", length)
    logged_in = new_client(None, user="ann").opening()
    assert len(events(new_server(), logged_in, length)) == 1
    with pytest.raises(RpcError, match="must hold"):
        events(new_server(), logged_in, (rpc.MOST_CALL_BYTES + 1).to_bytes(4))


def test_no_call_and_no_name_gets_around_the_login():
    simple, call = new_client(None, user="ann").opening(), new_client().call("allocate", pb.AllocateRequest())[1]
    for said in (simple[:7] + call, new_client().opening() + simple[7:], simple + simple[7:]):
        with pytest.raises(RpcError, match="out of place"):
            events(new_server(), said)


def test_a_login_cannot_be_replayed_or_made_with_a_wrong_password():
    with pytest.raises(RpcError, match="does not answer this challenge"):
        events(rpc.ServerSide(SIGNER.password_of, b"another"), conversation(new_client())[0])
    with pytest.raises(RpcError, match="password is wrong"):
        conversation(new_client(pb.Token(identifier=TOKEN.identifier, password=b"guess")))


def test_a_client_refuses_a_server_that_does_not_know_its_password():
    with pytest.raises(RpcError, match="did not prove"):
        events(new_client(pb.Token(identifier=TOKEN.identifier, password=b"other")), conversation(new_client())[1])


@seeded
@given(st.binary(max_size=200), st.binary(max_size=40), st.binary(max_size=20))
def test_any_token_and_client_nonce_pass_through_sasl(identifier, password, client_nonce):
    response, proof = sasl.respond(sasl.challenge(NONCE), identifier, password, client_nonce)
    assert sasl.verify(response, NONCE, {identifier: password}.get) == (identifier, proof)


@seeded
@given(
    st.dictionaries(
        st.binary(),
        st.builds(
            pb.Token, identifier=st.binary(max_size=400), password=st.binary(), kind=st.text(), service=st.text()
        ),
    ),
    st.dictionaries(st.binary(), st.binary(min_size=100, max_size=300)),
    st.integers(0, 9),
)
def test_credentials_come_back_as_they_were_also_with_sparks_padding(held, secrets, padding):
    assert decode_credentials(Credentials(held, secrets).encode() + bytes(padding)) == (held, secrets)


def test_credentials_use_hadoops_own_integers_and_read_in_both_formats():
    assert Credentials({}, {}).encode() == b"HDTS\0\0\0"
    assert Credentials({}, {b"a": bytes(300)}).encode().startswith(b"HDTS\0\0\1\1a\x8e\x01\x2c")
    assert decode_credentials(SAMPLES[-1][1]) == ({b"a": TOKEN}, {b"s": b"x"})
    with pytest.raises(Invalid, match="damaged"):
        decode_credentials(b"HDTS\0\x8c\x7f\xff\xff\xff")


def test_a_token_is_good_for_one_kind_on_one_node_and_for_a_week_of_rolls():
    ring = new_ring(0)
    named = pb.NMTokenIdentifier(app_submitter="ann", key_id=ring.current)
    token = tokens.Signer(tokens.NODE, ring.for_node("n1")).issue(named)
    for keys in (ring.for_node("n2"), ring.keys):
        with pytest.raises(RpcError, match="another node"):
            tokens.Signer(tokens.NODE, keys).verify(token)
    assert tokens.Signer(tokens.CONTAINER, ring.keys).keys != tokens.Signer(tokens.NODE, ring.keys).keys
    for day in range(7):
        assert ring.next_ring(day).current in ring.for_node("n1")  # The agent has each key before it is used.
        ring = ring.next_ring(day)
        assert tokens.Signer(tokens.NODE, ring.for_node("n1")).verify(token) == named
    with pytest.raises(RpcError, match="too old") as refused:
        tokens.Signer(tokens.NODE, ring.next_ring(8).for_node("n1")).verify(token)
    assert refused.value.java_class == errors.INVALID_TOKEN


def test_ids_are_written_as_yarn_writes_them():
    assert ids.container_text(17, 1, 1, (3 << 40) + 2) == "container_e03_17_0001_01_000002"
    assert ids.parse_application(ids.application_text(17, 12345)) == (17, 12345)


@pytest.mark.skipif(sys.platform != "linux", reason="sock_diag is Linux's")
@pytest.mark.parametrize("reset", [False, True])
def test_the_kernel_names_a_connected_peer_and_never_one_that_has_closed(reset):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as peer,
        listener.accept()[0] as ours,
    ):
        assert peer_uid(ours) == Path("/proc/self").stat().st_uid
        peer.sendall(b"still readable")
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))
        peer.close()
        eventually(lambda: peer_uid(ours) is None)
