import asyncio
import socket

import pytest

from treadle.agent.relay import Relay
from treadle.model.errors import Refused
from treadle.model.home import connect_unix, socket_address


def test_a_socket_that_is_served_is_not_taken_over_but_a_dead_one_is(tmp_path):
    path = tmp_path / "users.sock"

    async def serve_briefly():
        serving = asyncio.create_task(Relay(path, token=None, manager_url=str).serve())
        await asyncio.sleep(0)
        if serving.done():
            serving.result()
        connect_unix(path).close()
        serving.cancel()

    with socket.socket(socket.AF_UNIX) as other, socket_address(path) as address:
        other.bind(address)
        other.listen()
        with pytest.raises(Refused, match="in use"):
            asyncio.run(serve_briefly())
    asyncio.run(serve_briefly())
