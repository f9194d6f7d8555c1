"""In a pool it answers on its port until it is stopped. Anywhere else it has nothing to do."""

import os
import socket

if "TREADLE_WORKER_INDEX" in os.environ:
    with socket.create_server((os.environ["TREADLE_HOST"], int(os.environ["TREADLE_PORT"]))) as server:
        while True:
            server.accept()[0].close()
