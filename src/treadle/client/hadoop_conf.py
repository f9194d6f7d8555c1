"""Writes the configuration that points Hadoop's clients, and Spark, at a cluster.

Each folder mirrors the user's own with links, and replaces a file or two. The link `.base` leads back to the user's, so
that doing it again builds on that, and not on what was written here.
"""

import hashlib
import os
import re
import shlex
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from lxml import etree
from platformdirs import user_state_dir

from treadle.client.cluster import Cluster
from treadle.client.hadoop_failover import failover_keys, manager_hosts
from treadle.client.transport import route
from treadle.config.yarn.site_files import read_site_files
from treadle.hadoop import messages as pb
from treadle.hadoop.credentials import Credentials, decode_credentials
from treadle.hadoop.installation import hadoop_folders
from treadle.hadoop.tokens import DELEGATION
from treadle.model.applications import HadoopAccess
from treadle.model.errors import Invalid, Refused
from treadle.model.home import UNIX_SCHEME, find_home, open_private

_BASE: Final = ".base"
_TOKEN_VARIABLE: Final = "HADOOP_TOKEN_FILE_LOCATION"
_OTHER_MANAGERS: Final = re.compile(
    r"yarn\.(resourcemanager\.(ha\.|hostname|([\w.-]+\.)?address)|client\.failover-|federation\.|web-proxy\.)"
)
_LOGS_HINT: Final = "To read the logs that Treadle keeps, run: treadle logs APPLICATION_ID"
# Hadoop's scripts prefer a function of this name to their own subcommand, and let hadoop_java_exec be replaced.
_YARN_LOGS: Final = f"""yarn_subcommand_logs() {{
  HADOOP_CLASSNAME=org.apache.hadoop.yarn.client.cli.LogsCLI
  eval "original_$(declare -f hadoop_java_exec)"
  hadoop_java_exec() {{
    (original_hadoop_java_exec "$@")
    set -- $?
    echo "This leaves out what containers wrote on Treadle's agents. {_LOGS_HINT}" >&2
    exit "$1"
  }}
}}"""
_OWN_JARS: Final = "spark.yarn.jars local:${env:SPARK_HOME}/jars/*"


class Written(NamedTuple):
    variables: dict[str, str]
    warnings: list[str]
    token_expires: float | None


def write_client_files(cluster: Cluster, folder: Path | None, *, with_token: bool) -> Written:
    endpoint = cluster.endpoint
    own_login = endpoint.url.startswith(UNIX_SCHEME) and endpoint.token is None and sys.platform == "linux"
    access = _access(cluster, with_token=False)
    if access.loopback and endpoint.url.startswith("https:") and not _is_this_machine(urlsplit(access.url).hostname):
        raise Refused("This cluster serves Hadoop's RPC on its own machine only. Its operator can set [hadoop] listen.")
    if with_token or not (own_login and access.loopback):
        access = _access(cluster, with_token=True)
    named = os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")
    installed = hadoop_folders()
    base = _base_of(named or installed.get("HADOOP_CONF_DIR"))
    spark_base = _base_of(os.environ.get("SPARK_CONF_DIR") or _default_spark_folder())
    folder = (folder or _default_folder(cluster, access, base, spark_base)).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    keys = _read(base, "yarn-site.xml", "resource-types.xml")
    core_keys = _read(base, "core-site.xml")
    mapred_keys = _mapred_site(_read(base, "mapred-site.xml"), keys | core_keys, installed if access.loopback else {})
    own = {
        "yarn-site.xml": _as_xml(_yarn_site(keys, access)),
        "resource-types.xml": None,
        "mapred-site.xml": _as_xml(mapred_keys),
        "hadoop-env.sh": _as_script(
            [_YARN_LOGS, *_script_lines(base, "hadoop-env.sh", "HADOOP_CONF_DIR", conf=folder / "conf")]
        ),
    }
    _mirror(folder / "conf", base, own)
    variables = {"HADOOP_CONF_DIR": str(folder / "conf")}
    if "YARN_CONF_DIR" in os.environ:
        variables["YARN_CONF_DIR"] = str(folder / "conf")
    _mirror(folder / "spark", spark_base, _spark_files(spark_base, folder / "conf", access))
    variables["SPARK_CONF_DIR"] = str(folder / "spark")
    if access.token is not None:
        # Not among the configuration, all of which Spark sends to its containers.
        _replace(folder / "tokens", _credentials(access, pb.Token.FromString(access.token)).encode())
        variables[_TOKEN_VARIABLE] = str(folder / "tokens")
    elif os.environ.get(_TOKEN_VARIABLE) == str(folder / "tokens"):
        _replace(folder / "tokens", _held_credentials().encode())  # An old token would go before the kernel's word.
    kerberos = core_keys.get("hadoop.security.authentication", "").strip().lower() == "kerberos"
    warnings = [f"{base}/core-site.xml asks for Kerberos, which Treadle does not support yet."] if kerberos else []
    if named and not os.path.isdir(named):
        warnings.append(f"Hadoop's folder {named} does not exist, so no settings for HDFS or Hive are taken over.")
    if access.stops_when_idle:
        warnings.append(
            "This cluster stops when long idle, and Spark cannot start it. To keep it: `treadle down; treadle up`"
        )
    return Written(variables, warnings, access.token_expires)


def _access(cluster: Cluster, with_token: bool) -> HadoopAccess:
    return cluster.transport.call("POST", route("hadoop-access", token=with_token), HadoopAccess)


def _is_this_machine(host: str | None) -> bool:
    try:
        socket.create_server((host or "", 0)).close()
    except OSError:
        return False
    return True


def _default_folder(cluster: Cluster, access: HadoopAccess, *bases: Path | None) -> Path:
    """One for each cluster, login and base, so that no shell changes another's."""
    home = find_home().path
    if home.exists() and home.stat().st_uid != os.geteuid():
        home = Path(user_state_dir("treadle"))
    key = repr((access.cluster_id, cluster.endpoint.token, bases))
    return home / "hadoop" / hashlib.sha256(key.encode()).hexdigest()[:12]


def _default_spark_folder() -> str | None:
    if home := os.environ.get("SPARK_HOME"):
        return f"{home}/conf"
    program = shutil.which("spark-submit")
    folder = program and Path(program).resolve().parent.parent
    return str(folder / "conf") if folder and (folder / "jars").is_dir() else None


def _base_of(named: str | None) -> Path | None:
    if not named:
        return None
    link = Path(named, _BASE)
    folder = link.readlink() if link.is_symlink() else Path(named).absolute()
    return folder if folder.is_dir() else None


def _read(base: Path | None, *names: str) -> dict[str, str]:
    return {key: entry.value for key, entry in read_site_files(base, *names).entries.items()} if base else {}


def _yarn_site(keys: dict[str, str], access: HadoopAccess) -> dict[str, object]:
    web = urlsplit(access.url)
    types = [*re.findall(r"[^,\s]+", keys.get("yarn.resource-types", "")), *access.resource_types]
    return {
        **{key: value for key, value in keys.items() if not _OTHER_MANAGERS.match(key)},
        "yarn.resourcemanager.hostname": access.host,
        "yarn.resourcemanager.address": f"{access.host}:{access.client_port}",
        "yarn.resourcemanager.scheduler.address": f"{access.host}:{access.master_port}",
        "yarn.resourcemanager.resource-tracker.address": f"{access.host}:{access.tracker_port}",
        "yarn.resourcemanager.admin.address": f"{access.host}:{access.admin_port}",
        "yarn.web-proxy.address": f"{access.host}:{access.proxy_port}",
        "yarn.resourcemanager.webapp.address": web.netloc,
        "yarn.http.policy": "HTTP_ONLY",  # Masters take the proxy's scheme from it.
        "yarn.timeline-service.enabled": "false",
        "yarn.log-aggregation-enable": "false",
        # Spark cleans up only in what it takes for the last attempt, so both sides must count alike.
        "yarn.resourcemanager.am.max-attempts": access.max_attempts,
        # A client drops a type that it does not know from its asks, with only a warning.
        "yarn.resource-types": ",".join(dict.fromkeys(types)),
        # By default, one dropped connection stalls a client for 30 s, and each submission for 200 ms.
        "yarn.resourcemanager.connect.retry-interval.ms": 250,
        # This only sets the number of tries. With the manager down each takes 10 s, so a client waits for 20 minutes.
        "yarn.resourcemanager.connect.max-wait.ms": 30_000,
        "yarn.client.nodemanager-connect.retry-interval-ms": 250,
        "yarn.client.application-client-protocol.poll-interval-ms": 20,
        **_hint_for_yarn_logs(keys),
        **failover_keys(access),
    }


def _hint_for_yarn_logs(keys: dict[str, str]) -> dict[str, str]:
    """For an ended application, `yarn logs` asks no server: it looks in folders, and prints the names of those missing.

    So the last of them is named for what to do. Logs that NodeManagers have aggregated are still found first.
    """
    formats, controller = "yarn.log-aggregation.file-formats", "org.apache.hadoop.yarn.logaggregation.filecontroller"
    return {
        formats: f"{keys.get(formats) or 'TFile'},Treadle",
        "yarn.log-aggregation.file-controller.Treadle.class": f"{controller}.tfile.LogAggregationTFileController",
        "yarn.log-aggregation.Treadle.remote-app-log-dir": f"file:///\n\n{_LOGS_HINT}\n\n.",
    }


def _mapred_site(keys: dict[str, str], other_keys: dict[str, str], installed: dict[str, str]) -> dict[str, object]:
    """The user's own keys hold, but for the framework. `installed` is the Hadoop that every container can read."""
    theirs = other_keys | keys
    defaults: dict[str, object] = {
        "mapreduce.reduce.shuffle.fetch.retry.enabled": "true",  # Map output outlasts a restart of its agent.
        # By default, each wave of tasks waits a second for its containers, and the client five to see the job's end.
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 200,
        "mapreduce.client.completion.pollinterval": 500,
    }
    if theirs.get("fs.defaultFS", "file:").strip().startswith("file:"):
        # The default, in /tmp, is on one machine, and closed to all but the first who used it.
        defaults["yarn.app.mapreduce.am.staging-dir"] = Path.home() / ".mapreduceStaging"
    if "HADOOP_HOME" in installed and "mapreduce.application.framework.path" not in theirs:
        parts = (f"{installed['HADOOP_HOME']}/share/hadoop/{part}" for part in ("common", "hdfs", "yarn", "mapreduce"))
        if jars := [f"{part}/*,{part}/lib/*" for part in parts if os.path.isdir(part)]:
            defaults["mapreduce.application.classpath"] = ",".join(jars)
    unset = {key: value for key, value in defaults.items() if key not in theirs}
    return {**unset, **keys, "mapreduce.framework.name": "yarn"}  # Without it, jobs run in the client, and silently.


def _as_xml(keys: dict[str, object]) -> bytes:
    root = etree.Element("configuration")
    for key, value in keys.items():
        entry = etree.SubElement(root, "property")
        etree.SubElement(entry, "name").text = key
        etree.SubElement(entry, "value").text = str(value)
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _script_lines(base: Path | None, name: str, *variables: str, conf: Path) -> list[str]:
    """Runs the user's script, which often sets those variables to the folder of the cluster that they had."""
    theirs = [f". {shlex.quote(str(base / name))}"] if base and (base / name).is_file() else []
    return [*theirs, *(f"export {variable}={shlex.quote(str(conf))}" for variable in variables)]


def _as_script(lines: list[str]) -> bytes:
    return os.fsencode("\n".join([*lines, ""]))


def _spark_files(base: Path | None, conf: Path, access: HadoopAccess) -> dict[str, bytes | None]:
    defaults = base / "spark-defaults.conf" if base else None
    settings, lines = "", _script_lines(base, "spark-env.sh", "HADOOP_CONF_DIR", "YARN_CONF_DIR", conf=conf)
    if access.loopback:
        # Every container is on this machine: it can read Spark's jars where they are, and no port need face others.
        address = access.host.strip("[]")
        settings = f"{_OWN_JARS}\nspark.yarn.appMasterEnv.SPARK_LOCAL_IP {address}\n"
        lines.append(f'export SPARK_LOCAL_IP="${{SPARK_LOCAL_IP:-{address}}}"')
    theirs = defaults.read_bytes() if defaults and defaults.is_file() else b""  # Last, since the later key holds.
    return {"spark-defaults.conf": settings.encode() + theirs, "spark-env.sh": _as_script(lines)}


def _held_credentials() -> Credentials:
    """Tokens for HDFS and the like stay."""
    path = os.environ.get(_TOKEN_VARIABLE)
    try:
        held = decode_credentials(Path(path).read_bytes() if path and os.path.isfile(path) else b"")
    except Invalid as error:
        raise Invalid(f"{path}, which {_TOKEN_VARIABLE} names: {error}") from None
    return held.without({DELEGATION.name})


def _credentials(access: HadoopAccess, token: pb.Token) -> Credentials:
    """A client uses a token only if its service is the very address that it connects to, in numbers."""
    found = socket.getaddrinfo(access.host.strip("[]"), None, type=socket.SOCK_STREAM)
    for standby in manager_hosts(access)[1:]:
        with suppress(socket.gaierror):  # Hadoop's client will not find that one either.
            found = [*found, *socket.getaddrinfo(standby.strip("[]"), None, type=socket.SOCK_STREAM)]
    token.service = ",".join(dict.fromkeys(f"{entry[4][0]}:{access.client_port}" for entry in found))
    return _held_credentials().with_token(token)


def _mirror(folder: Path, base: Path | None, own: dict[str, bytes | None]) -> None:
    """None leaves the base's file of that name out."""
    if folder.exists() and not (folder / _BASE).is_symlink() and any(folder.iterdir()):
        raise Refused(f"{folder} holds files that Treadle did not write. Give an empty folder with --dir.")
    folder.mkdir(exist_ok=True)
    links = {path.name: path for path in base.iterdir() if path.name not in own} if base else {}
    links[_BASE] = base or folder / "none"
    for path in folder.iterdir():
        if path.is_symlink() and links.get(path.name) != path.readlink():
            path.unlink(missing_ok=True)
    for name, target in links.items():
        with suppress(FileExistsError):
            (folder / name).symlink_to(target)
    for name, content in own.items():
        if content is not None:
            _replace(folder / name, content)


def _replace(path: Path, content: bytes) -> None:
    """A client that starts meanwhile reads the old file or the new one."""
    fresh = path.with_name(f".{path.name}.{os.getpid()}")
    with open(fresh, "wb", opener=open_private) as file:
        file.write(content)
    fresh.replace(path)
