"""A container's launch context, as a Launch.

At submission, store `launch_of(context)`. Whenever an attempt of that master is to start, give its agent
`for_master(stored, ...)`. The agent itself calls `for_container` for the containers that a master starts.
"""

from typing import Final

from msgspec import structs

from treadle.hadoop import messages as pb
from treadle.hadoop import shuffle
from treadle.hadoop.credentials import decode_credentials, decode_token
from treadle.hadoop.tokens import DELEGATION, MASTER
from treadle.model.containers import Container, StagedFile, check_link_name
from treadle.model.errors import Invalid
from treadle.model.jobs import Launch

_MARKERS: Final = {
    "<LOG_DIR>": "${LOG_DIRS}",
    "<CPS>": ":",
    "<ADD_OPENS>": (
        "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED "  # Java 8 knows none of them.
        "--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"
    ),
    "{{": "$",
    "}}": "",
}
_TOKEN_VARIABLE: Final = "HADOOP_TOKEN"


def launch_of(context: pb.ContainerLaunchContext) -> Launch:
    """Less every token that is good for the manager: Spark hands all that it holds to each container it starts."""
    command = _expand(" ".join(context.command))
    env = {pair.key: _expand(pair.value) for pair in context.environment if pair.key != _TOKEN_VARIABLE}
    files = {pair.key: _staged(pair.key, pair.value) for pair in context.local_resources}
    if not command.strip():
        raise Invalid("The launch context has no command. Give it one with setCommands.")
    credentials = decode_credentials(context.tokens).without({DELEGATION.name, MASTER.name})
    job_token = next((pair.value for pair in context.service_data if pair.key == shuffle.SERVICE), None)
    container = Container(
        files=tuple(files.values()),
        credentials=credentials.encode(),
        shuffle_key=decode_token(job_token).password if job_token else b"",
    )
    return Launch(command=("/bin/bash", "-c", command), env=env, container=container)


def for_container(launch: Launch, container: str) -> Launch:
    """`container` is its id as text."""
    return structs.replace(launch, env=launch.env | {"CONTAINER_ID": container})


def for_master(launch: Launch, container: str, application: str, submitted: float, token: pb.Token) -> Launch:
    """`token` is this attempt's own."""
    assert launch.container is not None
    credentials = decode_credentials(launch.container.credentials).with_token(token)
    env = {"APP_SUBMIT_TIME_ENV": str(int(submitted * 1000)), "APPLICATION_WEB_PROXY_BASE": f"/proxy/{application}"}
    return structs.replace(
        for_container(structs.replace(launch, env=launch.env | env), container),
        container=structs.replace(launch.container, credentials=credentials.encode()),
    )


def _expand(text: str) -> str:
    for marker, meaning in _MARKERS.items():
        text = text.replace(marker, meaning)
    return text


def _file_system(url: pb.URL) -> str:
    if url.scheme.lower() in ("", "file"):
        return ""
    return f"{url.scheme.lower()}://{url.host}" + (f":{url.port}" if url.port > 0 else "")


def _staged(name: str, resource: pb.LocalResource) -> StagedFile:
    check_link_name(name)
    url = resource.resource
    if not url.file.startswith("/") or "\0" in url.file:
        raise Invalid(f"The resource {name[:200]!r} needs an absolute path, not {url.file[:200]!r}.")
    return StagedFile(
        name=name,
        source=url.file,
        file_system=_file_system(url),
        modified_ms=resource.timestamp,
        unpack=resource.HasField("type") and resource.type != pb.FILE,
        pattern=resource.pattern or ".*" if resource.type == pb.PATTERN else None,
        job_only=resource.visibility == pb.APPLICATION,
    )
