"""Feeds any bytes to each parser, which may refuse them with its own error and no other.

Hypothesis calls these in the quick tests. By hand, with atheris installed, from the project's root:

    python -m tests.hadoop.parsers EMPTY_FOLDER -max_total_time=600
"""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

with atheris.instrument_imports(include=["treadle"]) if __name__ == "__main__" else nullcontext():
    from treadle.hadoop import messages as pb
    from treadle.hadoop import rpc, sasl, tokens
    from treadle.hadoop.credentials import Credentials, decode_credentials
    from treadle.hadoop.errors import RpcError
    from treadle.hadoop.frames import varint
    from treadle.model.errors import Invalid

NONCE = b"0123456789abcdef"
SIGNER = tokens.Signer(tokens.MASTER, {1: b"key"})
TOKEN = SIGNER.issue(pb.AMRMTokenIdentifier(key_id=1))


def new_server():
    return rpc.ServerSide(SIGNER.password_of, NONCE)


def new_client(token=TOKEN, **names):
    return rpc.ClientSide(rpc.MASTER_PROTOCOL, bytes(16), token=token, **names)


def events(side, *pieces):
    found = []
    for piece in pieces:
        side.receive(piece)
        found += iter(side.next_event, None)
    return found


def conversation(client):
    """All that each side says, from the opening to the reply to one call."""
    server, said, heard = new_server(), [client.opening()], []
    while not client.ready:
        heard += [event.data for event in events(server, said[-1])]
        said += [event.data for event in events(client, heard[-1])]
    said.append(client.call("allocate", pb.AllocateRequest(response_id=7))[1])
    *_, call = events(server, *said[-2:])
    return b"".join(said), b"".join([*heard, rpc.reply(call, pb.AllocateResponse(response_id=8))])


def feed_server(data):
    server = new_server()
    try:
        server.receive(data)
        for event in iter(server.next_event, None):
            if isinstance(event, rpc.Login):
                assert isinstance(event.user, str) and isinstance(event.real_user, str)
            if isinstance(event, rpc.Call):
                assert rpc.refusal(event, RpcError("java.io.IOException", event.protocol + event.method))
    except RpcError as error:
        assert server.fatal(error)


def feed_client(data):
    with suppress(RpcError):
        events(new_client(), data)


def feed_sasl(data):
    with suppress(RpcError):
        assert sasl.verify(data, NONCE, SIGNER.password_of)[0] == TOKEN.identifier
    with suppress(RpcError):
        sasl.respond(data, TOKEN.identifier, TOKEN.password, b"client")


def feed_credentials(data):
    try:
        held = decode_credentials(data)
    except Invalid:
        return
    assert decode_credentials(held.encode()).encode() == held.encode()


def _protobuf_credentials():
    data = pb.Credentials(tokens=[{"alias": "a", "token": TOKEN}], secrets=[{"alias": "s", "secret": b"x"}])
    return b"HDTS\1" + varint(data.ByteSize()) + data.SerializeToString()


SAMPLES = [
    (feed_server, conversation(new_client())[0]),
    (feed_server, conversation(new_client(None, user="ann", real_user="hive"))[0]),
    (feed_client, conversation(new_client())[1]),
    (feed_sasl, sasl.challenge(NONCE)),
    (feed_sasl, sasl.respond(sasl.challenge(NONCE), TOKEN.identifier, TOKEN.password, b"client")[0]),
    (feed_credentials, Credentials({b"a": TOKEN}, {b"s": b"x" * 200}).encode()),
    (feed_credentials, _protobuf_credentials()),
]

if __name__ == "__main__":
    for number, (_, sample) in enumerate(SAMPLES):
        Path(sys.argv[1], f"sample{number}").write_bytes(bytes([number]) + sample)
    atheris.Setup(sys.argv, lambda data: data and SAMPLES[data[0] % len(SAMPLES)][0](data[1:]))
    atheris.Fuzz()
