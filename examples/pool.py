"""A pool: two workers that serve on their ports. TREADLE_BACKEND chooses where: local, treadle or yarn."""

import os
import socket
import sys
import time

import treadle


def serve() -> None:
    with socket.create_server((os.environ["TREADLE_HOST"], int(os.environ["TREADLE_PORT"]))) as server:
        while True:
            with server.accept()[0] as caller:
                caller.sendall(f"Hello from worker {os.environ['TREADLE_WORKER_INDEX']}".encode())


def greeting(pool: treadle.Pool, index: int) -> str:
    while True:
        try:
            with socket.create_connection(pool.address(index)) as worker:
                return worker.makefile().read()
        except ConnectionRefusedError:  # It runs, but has yet to listen.
            time.sleep(0.05)


if sys.argv[1:] == ["worker"]:
    serve()
else:
    with treadle.Pool([sys.executable, __file__, "worker"], min_workers=2, cpus=0.5) as pool:
        pool.on_change(print)
        pool.wait_ready(timeout=60)
        for index in range(2):
            print(greeting(pool, index))
            pool.set_progress(50 * (index + 1), f"greeted worker {index}")
