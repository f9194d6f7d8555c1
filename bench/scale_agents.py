"""Thousands of agents in one process. Each has a TLS connection and a secret of its own, and speaks the real link.

They join, dial again, beat and ping as real ones do. Their tasks are only numbers, and end when they are told to.
"""

import asyncio
import gc
import random
import resource
import secrets
import struct
import time
from base64 import b64encode
from contextlib import suppress

import uvloop

from bench.rig import size
from treadle.model import link
from treadle.model.api import AGENT_PATH
from treadle.model.nodes import Condition, NodeSpec
from treadle.model.tokens import OWN_SECRET_MARK, parse_token, pinned_context

SLOTS = 100
_BINARY, _CLOSE, _PING, _PONG = 2, 8, 9, 10
_OPEN_SECONDS = 10  # As in the agent's WebSocket library, and the next as in its dialler.
_PING_SECONDS = 20
_LINE = b"x" * 99 + b"\n"
_JOINING_AT_ONCE = 200
_MOST_UNANSWERED = 2000


class Agent(asyncio.Protocol):
    """It frames by hand, since a WebSocket library would take as much CPU here as the manager has."""

    def __init__(self, crowd, name):
        self.crowd, self.name = crowd, name
        self.secret = secrets.token_hex(32)
        self.cluster = ""
        self.running, self.exited, self.jobs = [], {}, set()
        self.welcomed = False

    async def stay_connected(self):
        loop, lost_at = asyncio.get_running_loop(), time.monotonic()
        while True:
            self.buffer, self.opened, self.lost, self.transport = b"", loop.create_future(), asyncio.Event(), None
            with suppress(OSError):
                async with asyncio.timeout(_OPEN_SECONDS):
                    await loop.create_connection(lambda: self, "127.0.0.1", self.crowd.port, ssl=self.crowd.tls)
                    await self.opened
                await self.lost.wait()
            if self.transport:
                self.transport.abort()
                with suppress(TimeoutError):  # After a dial that was cancelled late, uvloop never tells of the loss.
                    await asyncio.wait_for(self.lost.wait(), 1)
            if self.welcomed:
                self.welcomed, lost_at = False, time.monotonic()
                self.crowd.welcomed -= 1
            await asyncio.sleep(min(0.02 + (time.monotonic() - lost_at) / 4, 10) * random.uniform(0.5, 1))

    def connection_made(self, transport):
        self.transport = transport
        transport.write(
            f"GET {AGENT_PATH} HTTP/1.1\r\nHost: 127.0.0.1:{self.crowd.port}\r\nUpgrade: websocket\r\n"
            f"Connection: Upgrade\r\nSec-WebSocket-Key: {b64encode(random.randbytes(16)).decode()}\r\n"
            "Sec-WebSocket-Version: 13\r\n"
            f"Authorization: Bearer {self.crowd.secret}{OWN_SECRET_MARK}{self.secret}\r\n\r\n".encode()
        )

    def connection_lost(self, _):
        self.lost.set()
        if not self.opened.done():
            self.opened.set_result(None)

    def data_received(self, data):
        data = self.buffer + data
        if not self.opened.done():
            head, _, data = data.partition(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 101"):
                self.crowd.faults.append(f"{self.name} was answered {head!r}")
            self.opened.set_result(None)
            self._greet()
        while len(data) >= 2:
            start = {126: 4, 127: 10}.get(data[1], 2)
            end = start + (data[1] if start == 2 else int.from_bytes(data[2:start]))
            if len(data) < end:
                break
            kind, payload, data = data[0] & 15, data[start:end], data[end:]
            if kind == _BINARY:
                self._obey(link.decode_from_manager(payload))
            elif kind == _PING:
                self.send_frame(_PONG, payload)
            elif kind == _CLOSE:
                self.transport.abort()
        self.buffer = data

    def send_frame(self, kind, payload):
        """With a mask of zeros, which the manager applies like any other."""
        count = len(payload)
        length = bytes([128 | count]) if count < 126 else struct.pack("!BH", 128 | 126, count)
        if not self.transport.is_closing():
            self.transport.write(bytes([128 | kind]) + length + bytes(4) + payload)

    def send(self, *messages):
        self.send_frame(_BINARY, link.encode_frame(messages))

    def _greet(self):
        total, rack = size(SLOTS, 4 * SLOTS), f"rack-{int(self.name[1:]) // 40}"
        spec = NodeSpec(name=self.name, total=total, rack=rack, host=self.name, instance="first", boot="first")
        held = self.running, list(self.exited.values()), list(self.jobs)
        self.send(link.Hello(link.PROTOCOL, self.cluster, self.name, spec, "127.0.0.1", *held))
        self.send(link.Report(Condition(), []))

    def _obey(self, messages):
        crowd = self.crowd
        for message in messages:
            kind = type(message)
            if kind is link.Start:
                self.running.append(message.run)
                crowd.starts += 1
                crowd.running += 1
            elif kind is link.Forget:
                crowd.unanswered -= sum(self.exited.pop(run, None) is not None for run in message.runs)
            elif kind is link.Define:
                self.jobs.add(message.job)
            elif kind is link.Undefine:
                self.jobs.discard(message.job)
            elif kind is link.Collect:
                pieces = [(link.Stream.STDOUT, 0, _LINE)]
                lengths = {link.Stream.STDOUT: len(_LINE), link.Stream.STDERR: 0}
                parts = [link.LogPart(each.run, pieces, lengths, True) for each in message.runs]
                self.send(link.Collected(message.number, parts, len(parts)))
            elif kind is link.Discard:
                crowd.uncollected -= len(message.runs)
            elif kind is link.Welcome:
                self.cluster, self.welcomed = message.cluster, True
                crowd.welcomed += 1
            elif kind in (link.Stop, link.Rejected):
                crowd.faults.append(f"{self.name} was told {message}")

    def end_tasks(self, count):
        """Neighbours in the order of their starts, from a random place. Returns how many."""
        if not self.welcomed or len(self.running) < count:
            return 0
        first = random.randrange(len(self.running) - count + 1)
        runs, self.running[first : first + count] = self.running[first : first + count], []
        use = {"peak_memory": random.randrange(1 << 30), "cpu_seconds": 99 * random.random()}
        ended = {run: link.Exited(run, 0, **use, silent=not self.crowd.output) for run in runs}
        self.crowd.uncollected += count * bool(self.crowd.output)
        self.exited |= ended
        self.crowd.running -= count
        self.send(*ended.values())
        return count


class Crowd:
    """Call it in a process of its own. Each order on the pipe is answered with the counts."""

    def __init__(self, token, port, count):
        self.token, self.port, self.count = token, port, count
        self.welcomed = self.starts = self.running = self.unanswered = self.uncollected = 0
        self.rate, self.together, self.output = 0, 1, False
        self.faults = []

    def __call__(self, pipe):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        gc.set_threshold(100_000, 50, 1000)
        random.seed(1)
        uvloop.run(self._live(pipe))

    async def _live(self, pipe):
        token = parse_token(self.token)
        self.secret, self.tls = token.secret, pinned_context(token.fingerprint)
        self.agents = [Agent(self, f"n{index}") for index in range(self.count)]
        asyncio.get_running_loop().add_reader(pipe, self._answer, pipe)
        await asyncio.gather(
            self._start_agents(),
            self._each_in_turn(link.HEARTBEAT, Agent.send),
            self._each_in_turn(_PING_SECONDS, lambda agent: agent.send_frame(_PING, b"ping")),
            self._churn(),
        )

    async def _start_agents(self):
        """Machines are first switched on by the rack. It is after a restart of the manager that all come at once."""
        async with asyncio.TaskGroup() as tasks:
            for started, agent in enumerate(self.agents):
                while started - self.welcomed >= _JOINING_AT_ONCE:
                    await asyncio.sleep(0.01)
                tasks.create_task(agent.stay_connected())

    def _answer(self, pipe):
        self.rate, self.together, self.output = pipe.recv() or (self.rate, self.together, self.output)
        names = ("welcomed", "starts", "running", "unanswered", "uncollected", "faults")
        pipe.send({name: getattr(self, name) for name in names})

    async def _each_in_turn(self, seconds, act):
        began, done = time.monotonic(), 0
        while True:
            await asyncio.sleep(0.001)
            while done < (time.monotonic() - began) / seconds * self.count:
                if (agent := self.agents[done % self.count]).welcomed:
                    act(agent)
                done += 1

    async def _churn(self):
        """Ends `rate` tasks a second, or as many as the manager keeps up with."""
        due, last = 0.0, time.monotonic()
        while True:
            await asyncio.sleep(0.001)
            due = min(due + self.rate * (time.monotonic() - last), self.rate, _MOST_UNANSWERED - self.unanswered)
            last = time.monotonic()
            while due >= self.together:
                due -= self.together
                self.unanswered += random.choice(self.agents).end_tasks(self.together)
