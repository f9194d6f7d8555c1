"""Hadoop's RPC, tokens and records. `keys` and `ids` load without protobuf, so that starting up need not pay for it."""
