"""Where Hadoop is installed on this machine, as its own scripts would work it out."""

import os
import shutil
from pathlib import Path
from typing import Final

_PARTS: Final = ("HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", "HADOOP_MAPRED_HOME")


def hadoop_folders() -> dict[str, str]:
    """The variables that follow from HADOOP_HOME, or from the `hadoop` on the PATH, unless they are set."""
    home = os.environ.get("HADOOP_HOME")
    if not home and (program := shutil.which("hadoop")):
        above = Path(program).resolve().parent.parent
        home = str(above) if (above / "share/hadoop").is_dir() else None
    found = dict.fromkeys(("HADOOP_HOME", *_PARTS), home) | {"HADOOP_CONF_DIR": home and f"{home}/etc/hadoop"}
    return {name: value for name in found if (value := os.environ.get(name) or found[name])}
