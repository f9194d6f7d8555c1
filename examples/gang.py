"""A gang: two tasks start together, find each other as torchrun's processes would, and add up their numbers."""

import os
import socket
import sys
import time

import treadle


def member() -> None:
    rank, meeting = int(os.environ["NODE_RANK"]), (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    mine = 20 + 2 * rank
    if rank == 0:
        with socket.create_server(meeting) as server, server.accept()[0] as peer:
            print(f"The gang's sum is {mine + int(peer.makefile().read())}")
        return None
    while True:
        try:
            with socket.create_connection(meeting) as first:
                return first.sendall(b"%d" % mine)
        except ConnectionRefusedError:  # They start together, but either may be ready first.
            time.sleep(0.05)


if sys.argv[1:] == ["member"]:
    member()
else:
    with treadle.connect() as cluster:
        job = cluster.submit([sys.executable, __file__, "member"], tasks=2, gang=True, cpus=0.5, time_limit="1m")
        status = job.wait()
        print(job.logs(), end="")
        sys.exit(status)
