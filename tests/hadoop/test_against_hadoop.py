"""Hadoop's own `yarn` command and `yarn-api-client` are run against real Hadoop and against Treadle, and compared."""

import re
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from tests.hadoop.rig import ME, Yarn, ask, size, text
from tests.harness import Site, eventually
from treadle.hadoop import ids
from treadle.hadoop import messages as pb

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "peer"))

import cluster as peer_cluster  # noqa: E402
import hadoop as peer_jars  # noqa: E402

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

GENERATED = [
    *(f"ipc.protobuf.{name}Protos" for name in ("RpcHeader", "IpcConnectionContext", "ProtobufRpcEngine2")),
    "security.proto.SecurityProtos",
    "ha.proto.HAServiceProtocolProtos",
    *(f"yarn.proto.Yarn{name}Protos" for name in ("", "Service", "SecurityToken")),
    *(f"yarn.proto.YarnServer{name}Protos" for name in ("Common", "CommonService", "ResourceManagerService")),
]


def test_our_messages_have_hadoops_numbers_types_and_defaults(tmp_path):
    subprocess.run(peer_jars.java(str(HERE / "Descriptors.java"), tmp_path, *GENERATED), check=True)

    def described(files):
        found, scopes = {}, list(files)
        for scope in scopes:
            messages = scope.message_type if isinstance(scope, FileDescriptorProto) else scope.nested_type
            scopes += messages
            for each in messages:
                for field in each.field:
                    kind = field.type_name.rpartition(".")[2].removesuffix("Proto") or field.type
                    default = "" if field.default_value in ("0", "false", "ALL") else field.default_value
                    facts = field.name.replace("_", "").lower(), kind, field.label == field.LABEL_REPEATED, default
                    found[each.name.removesuffix("Proto"), field.number] = facts
            for each in scope.enum_type:
                for value in each.value:
                    found[each.name.removesuffix("Proto"), value.number] = re.sub(
                        "^(RPC|SASL|BY|SCOPE|DO)_", "", value.name
                    )
        return found

    ours = described([FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)])
    theirs = described(FileDescriptorProto.FromString(path.read_bytes()) for path in tmp_path.iterdir())
    assert len(ours) > 500 and ours == {key: theirs.get(key) for key in ours}


def write_conf(folder):
    peer_cluster.write_conf(folder, heartbeat_ms=100)
    keys = {"yarn.cluster.max-application-priority": 10, "yarn.resource-types": "yarn.io/gpu"}
    peer_cluster.amend(folder / "yarn-site.xml", keys)
    return folder


@contextmanager
def real_hadoop(folder):
    conf = write_conf(folder / "conf")

    def port(name):
        return int(
            re.search(rf"manager\.{name}address</name><value>[\d.]+:(\d+)", (conf / "yarn-site.xml").read_text())[1]
        )

    with (
        peer_cluster.running(conf, "resourcemanager", "nodemanager"),
        closing(Yarn(port(""), port("scheduler."), Site(folder))) as yarn,
    ):
        eventually(lambda: yarn.client().getClusterNodes().node_reports)
        yield yarn, conf, {"service_endpoints": [f"http://127.0.0.1:{port('webapp.')}"]}


@contextmanager
def treadle(folder):
    with Site(folder) as site:
        site.start_manager("--config", write_conf(folder / "conf"))
        site.start_agents("localhost", cpus=16, options=["--memory", "16G"])
        token = site.cluster.create_token().token

        def bearer(request):
            request.headers["Authorization"] = f"Bearer {token}"
            return request

        with closing(Yarn.of(site)) as yarn:
            conf = site.json("hadoop-env", env={"HADOOP_CONF_DIR": ""})["HADOOP_CONF_DIR"]
            yield yarn, Path(conf), {"service_endpoints": [yarn.url], "auth": bearer}


_VARYING = {
    r"http://\S+/(proxy|containerlogs|cluster/app)/\S+": "URL",
    r"(\d+)\.\d\d%": r"\1%",  # Hadoop rounds a guarantee to whole megabytes first.
    r"(localhost|127\.0\.0\.1):\d+": "HOST:PORT",
    r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}|\w{3} \d\d/\w{3}/\d\d \S+|\d{4}-\d\d-\d\dT\S+": "DATE",
    r"\d{13}": "MILLISECONDS",
    r"\d+( MB-seconds| vcore-seconds|seconds)": r"N\1",
    r"[ \t]+": " ",
}
# Treadle says why in words of its own, and measures no node's load.
_DIFFERENT = r"(?m)^( (Diagnostics|Resource Utilization by \w+) :).*"


def story(yarn, conf, rest_options):
    """Lives through one application, and gives what the clients showed on the way."""
    from yarn_api_client import ResourceManager

    shown, rest = {}, ResourceManager(**rest_options)
    application = yarn.client().submit(
        yarn.standing_in(), application_name="story", application_type="TEST", queue="q1", resource=size(512)
    )
    master = yarn.managed_master(application)
    master.register(tracking_url="http://master.example:4040")
    master.allocate(ask(1, priority=7), progress=0.25)
    master.until(lambda _: master.granted)
    master.start(master.granted[0], "sleep 600")
    stamp, node = application.cluster_timestamp, master.granted[0].node_id
    names = {
        "app": text(application),
        "attempt": ids.attempt_text(stamp, application.id, 1),
        "container": ids.container_text(stamp, application.id, 1, master.granted[0].id.id),
        "node": f"{node.host}:{node.port}",
    }

    def run(line):
        name, *arguments = line.format(**names).split()
        command = peer_cluster.client(name, arguments, conf)
        done = subprocess.run([command[0], "-XX:TieredStopAtLevel=1", *command[1:]], capture_output=True, text=True)
        output = done.stdout
        for pattern, stand_in in _VARYING.items():
            output = re.sub(pattern, stand_in, output)
        lines = sorted(re.sub(_DIFFERENT, r"\1", output).splitlines())  # Hadoop lists in the order of its hash tables.
        shown[line] = done.returncode, lines

    for line in (
        "application -list",
        "application -status {app}",
        "applicationattempt -list {app}",
        "applicationattempt -status {attempt}",
        "container -list {attempt}",
        "container -status {container}",
        "queue -status q1",
        "queue -list all",
        "queue -status none",
        "node -list -all",
        "node -status {node}",
    ):
        run(line)
    read = {
        "info": rest.cluster_information(),
        "metrics": rest.cluster_metrics(),
        "scheduler": rest.cluster_scheduler(),
        "apps": rest.cluster_applications(states=["RUNNING"], user=ME, application_types=["test"]),
        "no apps": rest.cluster_applications(final_status="FAILED"),
        "attempts": rest.cluster_application_attempts(names["app"]),
        "containers": rest.cluster_application_attempt_containers(names["app"], names["attempt"]),
        "nodes": rest.cluster_nodes(states=["RUNNING"]),
        "node": rest.cluster_node(names["node"]),
    }
    for line in (
        "application -appId {app} -updatePriority 3",
        "application -appId {app} -changeQueue q2",
        "application -appId {app} -updateLifetime 3600",
        "application -kill {app}",
        "application -list -appStates KILLED",
        "application -status application_1_0001",
    ):
        run(line)
    read["containers"].data["container"].sort(key=lambda container: container["priority"])
    other = text(yarn.client().submit())
    rest.cluster_application_kill(other)
    eventually(lambda: rest.cluster_application_state(other).data == {"state": "KILLED"})
    return shown, {name: response.data for name, response in read.items()}


def leaves(value, path=""):
    if path.endswith("/entry"):  # A map, in the order of a hash table.
        value = {entry["key"]: entry["value"] for entry in value}
    if isinstance(value, dict | list) and value:
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, inner in entries for name, leaf in leaves(inner, f"{path}/{key}").items()}
    return {path: value}


_OWN_VALUES = re.compile(
    r"(?i)/(\w*(id|time|address|url|logs|link|version|seconds|update|hostname|storename)|startedOn|diagnostics)$"
    r"|/resourceSecondsMap/"
)


def agree(path, ours, theirs):
    if _OWN_VALUES.search(path):
        return type(ours) is type(theirs)
    return ours == (pytest.approx(theirs, rel=0.01) if isinstance(theirs, float) else theirs)


def test_the_yarn_command_and_the_rest_client_see_what_they_see_on_hadoop(tmp_path_factory):
    with treadle(tmp_path_factory.mktemp("ours")) as cluster:
        our_lines, our_json = story(*cluster)
    with real_hadoop(tmp_path_factory.mktemp("theirs")) as cluster:
        their_lines, their_json = story(*cluster)
    assert their_lines["application -list"][0] == 0 and "story" in "".join(their_lines["application -list"][1])
    different = {
        line: (our_lines[line][0] - status, set(our_lines[line][1]) - set(lines), set(lines) - set(our_lines[line][1]))
        for line, (status, lines) in their_lines.items()
        if our_lines[line] != (status, lines)
    }
    ours, theirs = leaves(our_json), leaves(their_json)
    different |= {
        path: (value, theirs.get(path)) for path, value in ours.items() if not agree(path, value, theirs.get(path))
    }
    assert len(ours) > 500 and not different, "\n".join(map(str, different.items()))
