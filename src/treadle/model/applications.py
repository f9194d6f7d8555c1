"""What a job has beyond its record when it came in as a YARN application."""

from msgspec import Struct

from treadle.model.settings import People


class Registration(Struct, kw_only=True):
    """What one attempt's master has said of itself."""

    host: str
    port: int
    tracking_url: str
    address: str  # Where its connection came from.
    final_status: int | None = None  # YARN's number, once it has finished the job.
    diagnostics: str = ""  # Its last words. They may quote the job's data, so they are not the job's reason.


class Application(Struct, kw_only=True):
    type: str
    tags: tuple[str, ...] = ()
    viewers: People = ()  # Beside the owner and the administrators, as are the next.
    modifiers: People = ()
    partition: str | None = None  # Of its tasks. The job's is the master's.
    address: str = ""  # Where the submission came from.
    registrations: dict[int, Registration] = {}  # By attempt.
    progress: float = 0.0  # This and the next two are up to date in the store only once the job has ended.
    seconds: dict[str, float] = {}  # Of each resource, held by runs that have ended,
    counted: int = 0  # up to this change.


class Told(Struct, array_like=True):
    """How far a master has been told of its runs: the newest grant and change, before and after one reply."""

    attempt: int
    response_id: int
    before: tuple[int, int]
    after: tuple[int, int]


class HadoopAccess(Struct, frozen=True, kw_only=True):
    """What Hadoop's clients need to know of a cluster."""

    cluster_id: str
    host: str
    loopback: bool
    stops_when_idle: bool
    client_port: int
    master_port: int
    proxy_port: int
    tracker_port: int
    admin_port: int
    url: str  # Of the HTTP API, which also serves /ws/v1/cluster.
    standbys: list[str]  # Their URLs. When one leads, it has the same ports for Hadoop.
    max_attempts: int
    resource_types: list[str]  # Beside memory and CPUs, by YARN's names.
    token: bytes | None  # A delegation token, as Hadoop's TokenProto.
    token_expires: float | None
