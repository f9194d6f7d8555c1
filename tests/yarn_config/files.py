"""Writes Hadoop's files for a test, and plays what they say."""

import tomllib
from xml.sax.saxutils import escape

from treadle.config.load import load
from treadle.config.read import settings_from
from treadle.config.write import to_toml
from treadle.sim.simulation import Simulation

CAPACITY = "yarn.scheduler.capacity."
SCHEDULER = "yarn.resourcemanager.scheduler.class"
FAIR = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
DOMINANT = "resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
ONE_QUEUE = "root.queues=default; root.default.capacity=100"
TWO_QUEUES = "root.queues=default,b; root.default.capacity=25; root.b.capacity=75"
MASTER = {"cpus": 1, "memory": "1G"}


def configuration(keys, prefix=""):
    """From `key=value; key=value`, one property to a line, from line 2."""
    pairs = (pair.lstrip().partition("=") for pair in keys.split(";") if pair.strip())
    rows = (
        f"<property><name>{prefix}{key}</name><value>{escape(value)}</value></property>\n" for key, _, value in pairs
    )
    return f"<configuration>\n{''.join(rows)}</configuration>\n"


class Files:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def capacity(self, *keys):
        return self.write("capacity-scheduler.xml", configuration(";".join(keys), CAPACITY))

    def fair(self, body):
        return self.write("fair-scheduler.xml", f"<allocations>\n{body}\n</allocations>\n")

    def site(self, *keys, name="yarn-site.xml"):
        self.write(name, configuration(";".join(keys)))
        return self.folder


def settings_of(path):
    """Also checks that they come back the same from their TOML."""
    settings = load(path).settings
    assert settings_from(tomllib.loads(to_toml(settings))) == settings
    return settings


def queue_of(path, name):
    return next(queue for queue in settings_of(path).queues if queue.name == name)


def note_of(path, *words):
    """The one note that has all these words."""
    [note] = [note for note in load(path).notes if all(word in note for word in words)]
    return note


def play(path, **node):
    """On one node of 100 CPUs and 100G."""
    return Simulation(to_toml(settings_of(path)), check=True, **{"cpus": 100, "memory": "100G"} | node)


def backlog(sim, queue, user="ann", **keys):
    return sim.submit(queue, user=user, **{"tasks": 500, "memory": "1G"} | keys)


def destination(sim, queue=None, user="ann", **keys):
    """The job's queue, or None if it is refused."""
    job = sim.submit(queue, user=user, memory="1G", **keys)
    return None if job.state == "rejected" else job.queue
