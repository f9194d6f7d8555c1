"""How an agent is started."""

from pathlib import Path

from msgspec import Struct

from treadle.model.nodes import DEFAULT_PARTITION, DEFAULT_RACK
from treadle.model.resources import Resources


class AgentOptions(Struct, frozen=True, kw_only=True):
    """Give either `join` or `socket`. What is None is found on the machine."""

    join: str | None = None  # An agent token, as `treadle token create --agent` prints it.
    socket: Path | None = None  # The Unix socket of a manager on this machine.
    user_socket: Path | None = None  # Where it vouches for this machine's users. It needs `join`.
    name: str | None = None  # Default: the host's name.
    cpus: float | None = None
    memory: int | None = None  # Bytes.
    gpus: int | None = None
    resources: Resources = {}  # Beside those three.
    attributes: dict[str, str] = {}
    rack: str = DEFAULT_RACK
    partition: str = DEFAULT_PARTITION
    host: str | None = None  # Where other nodes reach this one. Default: the address from which it dials.
    work_dir: Path | None = None  # Default: a folder for this name, in the platform's state folder.
    shared_account: bool = False  # Run every user's tasks under the agent's own account.
    allow_root: bool = False
    guest: bool = False  # The machine has other uses: low priority, and a quarter of its memory kept back.
    min_free_memory: int | None = None  # No starts while less is available. Default: 5% for a guest, and else 0.
    min_free_disk: int = 100 << 20  # The same for the work folder and the scratch folder.
    health_script: Path | None = None
    health_interval: float = 60.0  # Also how long the script may take.
    no_cgroups: bool = False
    hadoop_listen: str | None = None  # HOST or HOST:PORT, for the calls of YARN masters. Default: loopback.
    scratch_dir: Path | None = None  # Where containers work. Default: the work folder, or /var/tmp for other accounts.
    cache_size: int = 10 << 30  # Bytes of staged files that each account may keep.
    log_size: int = 1 << 30  # Bytes of each stream of a run. Beyond them, its middle is cut.
