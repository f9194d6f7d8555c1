"""Someone who follows a page: one shell session, in a folder that holds all of files/."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.docs.pages import PROJECT
from tests.harness import eventually

# Commands that keep their terminal, and what each prints once it is at work. The reader goes on in another.
ENDLESS = {
    r"treadle manager": "Serving on|Standing by",
    r"treadle agent(?!.*--shut-down)": "Joined",
    r"treadle events.* -f|\.events\(.*follow=True": r"\w",
}
TOKEN = r"\btreadle_[\w-]{30,}"
# A block may leave out the lines that every program begins with, and may await at its top level.
RUN_PYTHON = """
import ast, asyncio, os, sys, treadle
source, names = open(sys.argv[1]).read(), globals()
names |= {} if "import treadle" in source else {"cluster": treadle.connect()}
if result := eval(compile(source, sys.argv[1], "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
    asyncio.run(result)
"""


class Reader:
    def __init__(self, site, machine=None):
        """With a `machine`, the session is root's there."""
        self.site, self.machine, self.folder = site, machine, site.folder / "work"
        shutil.copytree(Path(__file__).with_name("files"), self.folder)
        shutil.copytree(PROJECT / "examples", self.folder / "examples")
        self.folder.joinpath(".run.py").write_text(RUN_PYTHON)
        path = f"{self.folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env = {name: site.env[name] for name in ("TREADLE_HOME", "CUDA_VISIBLE_DEVICES")}
        self.env |= {"PATH": path, "HOME": str(self.folder), "PWD": str(self.folder), "TZ": "Europe/Berlin"}
        self.token = ""
        self.endless = []
        self._numbers = itertools.count()

    def type(self, command, meaning=None):
        """Returns both its streams. It must succeed. The word TOKEN stands for the last one that was printed."""
        log = self.site.folder / f"output{next(self._numbers)}"
        typed = re.sub(r"(?<![\w$])TOKEN\b", self.token, command)
        script = f'cd "$START_IN"; set -ae -o pipefail\n{typed}\n(exit $?)\nenv -0 > {log}.env'
        options = {"env": self.env | {"START_IN": self.env["PWD"]}, "stderr": subprocess.STDOUT}
        spawn = (
            self.machine.spawn if self.machine else lambda *a, **k: subprocess.Popen(*a, stdin=subprocess.DEVNULL, **k)
        )
        with open(log, "w") as output:
            shell = spawn(["bash", "-c", script], stdout=output, **options)
        if sign := next((sign for words, sign in ENDLESS.items() if re.search(words, meaning or command)), None):
            self.endless.append(shell)
            eventually(lambda: shell.poll() is not None or re.search(sign, log.read_text()), command)
            assert shell.poll() is None, f"{command}\n{log.read_text()}"
        else:
            assert shell.wait() == 0, f"{meaning or command}\n{log.read_text()[-4000:]}"
            self.env = dict(pair.split("=", 1) for pair in Path(f"{log}.env").read_text().split("\0")[:-1])
        self.token = [self.token, *re.findall(TOKEN, said := log.read_text(errors="replace"))][-1]
        return said

    def python(self, source):
        path = self.folder / f"example{next(self._numbers)}.py"
        path.write_text(source)
        return self.type(f"python -u .run.py {shlex.quote(str(path))}", meaning=source)
