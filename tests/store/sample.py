"""A stored sample of each version of the schema. `make store-sample` writes the one of the version in the works.

A released version's sample never changes: it is what users have on their disks.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.harness import Site, until_running
from treadle.store import schema

SAMPLES = Path(__file__).parent / "samples"
RELEASED = 0
"""The newest version of the schema that has been released."""

_CONFIG = '[[queue]]\nname = "team"\nguarantee = "50%"\n\n[[queue]]\nname = "default"\n'
# Made anew by each manager that finds them missing, and no repository should hold a key.
_LEFT_OUT = "DELETE FROM facts WHERE name GLOB '*key*' OR name GLOB '*port' OR name GLOB 'hadoop_*'"


def write():
    assert schema.VERSION > RELEASED, "This version is released. Raise VERSION, and add a migration."
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.start_manager("--config", site.write("treadle.toml", _CONFIG))
        site.start_agents("n1")

        def submit(*command, **options):
            return site.cluster.submit(list(command), clean_env=True, cwd="/", env={"PATH": "/bin"}, **options)

        submit("true", name="done", tasks=2, queue="team").wait()
        submit("false", name="failed", retries=1).wait()
        until_running(submit("sleep", "600", name="running"))
        submit("true", name="waiting", after=3)
        site.cluster.create_token(user="ann")
        site.manager.kill()
        with closing(sqlite3.connect(site.home / "store/treadle.db")) as database:
            database.execute(_LEFT_OUT)
            (SAMPLES / f"{schema.VERSION}.sql").write_text("\n".join(database.iterdump()) + "\n")


if __name__ == "__main__":
    write()
