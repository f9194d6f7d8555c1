"""A PostgreSQL server of our own, from Debian's package, on loopback and with a password."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

PASSWORD = "s3cret-pw"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, host="127.0.0.1", sync=False):
        """Without `sync` it is quicker, and still outlasts a crash of its own processes."""
        self._sync = sync
        self.host, self.port = host, free_port()
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self._folder = Path(tempfile.mkdtemp(prefix="treadle-postgres-"))  # Its user cannot enter pytest's folders.
        self._names = (f"store{number}" for number in itertools.count())
        self._as_user = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self._folder, "postgres")
            self._as_user |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = ["-D", "data", "-U", "treadle", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        subprocess.run([self._programs / "initdb", *options], check=True, capture_output=True, **self._as_user)
        (self._folder / "data/pg_hba.conf").write_text("host all all samenet scram-sha-256\n")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self._folder)

    def start(self):
        command = [self._programs / "postgres", "-D", "data", "-h", self.host, "-p", str(self.port), "-k", ""]
        command += [] if self._sync else ["-F"]
        with open(self._folder / "log", "a") as log:
            self._process = subprocess.Popen(command, stderr=log, **self._as_user)
        while True:
            try:
                return psycopg.connect(self.url("postgres")).close()
            except psycopg.OperationalError:
                assert self._process.poll() is None, (self._folder / "log").read_text()
                time.sleep(0.05)

    def stop(self, how=signal.SIGINT):
        """SIGINT is a fast shutdown, and SIGQUIT is as good as a crash."""
        self._process.send_signal(how)
        self._process.wait()

    def offer_tls(self):
        self.stop()
        command = (
            "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=store -keyout data/server.key -out data/server.crt"
        )
        subprocess.run(command.split(), check=True, capture_output=True, **self._as_user)
        with open(self._folder / "data/postgresql.conf", "a") as settings:
            settings.write("ssl = on\n")
        self.start()

    def url(self, database):
        return f"postgresql://treadle:{PASSWORD}@{self.host}:{self.port}/{database}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := next(self._names))}")
        return self.url(name)
