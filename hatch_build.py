"""Adds the compiled core to the wheel. Without a C compiler, or with TREADLE_COMPILE=0, the wheel is plain Python."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def can_compile() -> bool:
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    return shutil.which(compiler) is not None and Path(sysconfig.get_path("include"), "Python.h").exists()


class CompileCore(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or os.environ.get("TREADLE_COMPILE") == "0":
            return
        if not can_compile():
            self.app.display_warning("The core stays uncompiled, and slower: there is no C compiler or no Python.h.")
            return
        self._folder = tempfile.TemporaryDirectory()  # Removed with the hook, after the wheel is written.
        folder = Path(self._folder.name)
        if subprocess.run([sys.executable, Path(self.root, "tools/compile_core.py"), folder]).returncode:
            self.app.abort("The core did not compile. Set TREADLE_COMPILE=0 to install it as plain Python.")
        build_data["force_include"] |= {str(file): str(file.relative_to(folder)) for file in folder.rglob("*.so")}
        build_data["pure_python"], build_data["infer_tag"] = False, True
