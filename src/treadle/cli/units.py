"""The systemd units of `treadle setup`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from treadle.client.endpoint import MANAGER_HOME

ETC: Final = Path("/etc/treadle")
JOIN_FILE: Final = ETC / "agent.env"
STORE_FILE: Final = ETC / "manager.env"

_UNIT: Final = """\
# Written by `treadle setup {part}`. Make changes with `systemctl edit treadle-{part}`.
[Unit]
Description=Treadle {part}
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=5
{settings}

[Install]
WantedBy=multi-user.target
"""


def manager_unit(account: str, options: Sequence[str]) -> str:
    return _unit(
        "manager",
        options,
        f"User={account}",
        f"Environment=TREADLE_HOME={MANAGER_HOME}",
        f"EnvironmentFile=-{STORE_FILE}",
        "NoNewPrivileges=yes",
    )


def agent_unit(options: Sequence[str], in_scope: bool) -> str:
    """With cgroups v2, systemd cannot start a service again in a cgroup whose children hold tasks. A scope is new."""
    scope = ["systemd-run", "--scope", "--quiet", "--collect", "-p", "Delegate=yes", "-p", "TasksMax=infinity", "--"]
    return _unit(
        "agent",
        options,
        f"EnvironmentFile={JOIN_FILE}",
        "SyslogIdentifier=treadle-agent",  # The journal files a line under its writer's unit, which may be the scope.
        "# Tasks outlive the agent, which gives them cgroups beneath its own.",
        *("KillMode=process", "Delegate=yes", "OOMPolicy=continue", "TasksMax=infinity"),
        *("LimitNOFILE=65536:524288", "LimitMEMLOCK=infinity"),
        wrapper=scope if in_scope else (),
    )


def command(part: str, options: Sequence[str]) -> list[str]:
    return [sys.executable, "-P", "-m", "treadle", part, *options]


def _unit(part: str, options: Sequence[str], *settings: str, wrapper: Sequence[str] = ()) -> str:
    line = " ".join(map(_quoted, [*wrapper, *command(part, options)]))
    return _UNIT.format(part=part, command=line, settings="\n".join(settings))


def _quoted(word: str) -> str:
    """By the rules of systemd.service(5), which expands % and $ even in quotes."""
    if re.fullmatch(r"[\w./:=,+-]+", word, re.ASCII):
        return word
    escaped = re.sub(r'[\\"\x00-\x1f\x7f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'
