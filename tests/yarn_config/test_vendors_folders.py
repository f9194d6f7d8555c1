"""A folder as a vendor's tool writes it: the same on every machine, with HA and many keys for other daemons."""

import socket

import pytest

from tests.yarn_config.files import ONE_QUEUE, note_of, settings_of
from treadle.config.load import load, notes_on_sharing
from treadle.core.cluster import Cluster
from treadle.core.nodes import is_excluded
from treadle.model.events import Snapshot
from treadle.model.nodes import NodeSpec

HA = "ha.enabled=true; ha.rm-ids=rm1,rm2; hostname.rm1=one.example.org; hostname.rm2=two.example.org"


def folder_with(files, manager_keys, *others):
    files.capacity(ONE_QUEUE)
    return files.site(*(f"yarn.resourcemanager.{pair.strip()}" for pair in manager_keys.split(";")), *others)


@pytest.mark.parametrize("own", ["", "; ha.id=rm1"])
def test_with_ha_an_address_without_an_id_is_passed_over_as_by_hadoops_clients(files, own):
    ports = "address=one.example.org:8050; resource-tracker.address.rm1=one.example.org:8025"
    hadoop = settings_of(folder_with(files, f"{HA}; {ports}{own}")).hadoop
    assert (hadoop.listen, hadoop.client_port, hadoop.tracker_port) == ("one.example.org", 8032, 8025)


def test_a_manager_finds_its_own_id_by_its_hosts_name(files):
    here = socket.gethostname()
    folder = folder_with(files, HA.replace("two.example.org", here))
    assert settings_of(folder).hadoop.listen == here
    assert not any("hostname" in note or "ports" in note for note in load(folder).notes)


def test_managers_with_different_ports_are_named(files):
    folder = folder_with(files, f"{HA}; address.rm2=two.example.org:8050")
    assert note_of(folder, "different ports", "those of rm1").startswith("Before you move")


def test_other_daemons_keys_are_counted_and_not_said_to_have_no_effect(files):
    folder = folder_with(files, "zk-address=zoo", *(f"yarn.nodemanager.key{number}=1" for number in range(40)))
    assert note_of(folder, "nodemanager").startswith("Left to Hadoop: yarn.nodemanager.* (40 keys): NodeManagers go on")
    assert note_of(folder, "yarn.resourcemanager.zk-address").startswith("Left to Hadoop")


def test_a_node_managers_size_is_given_as_an_agents_options(files):
    node = ["resource.cpu-vcores=-1", "resource.memory-mb=62208", "local-dirs=file:///data1/yarn, /data2/yarn"]
    folder = folder_with(files, "hostname=one", *(f"yarn.nodemanager.{pair}" for pair in node))
    assert note_of(folder, "--memory").endswith("start it with: --memory 62208M --scratch-dir /data1/yarn")


def test_a_key_is_named_as_the_file_has_it(files):
    folder = folder_with(files, "display.per-user-apps=true")
    assert "line 2, as yarn.resourcemanager.display.per-user-apps)" in note_of(folder, "lists every job")


def test_a_simulation_is_told_once_what_bears_on_sharing(files):
    loaded = load(folder_with(files, f"{HA}; zk-address=zoo"))
    *notes, hint = notes_on_sharing([loaded, loaded])
    assert notes == [note for note in loaded.notes if note.startswith("YARN's default")] != []
    assert "treadle config check" in hint


def test_a_host_without_its_domain_is_included_but_not_excluded(files):
    files.write("in", "one\ntwo\n")
    files.write("out", "two\n")
    core = Cluster(
        Snapshot(settings=settings_of(folder_with(files, "nodes.include-path=in; nodes.exclude-path=out"))), 0.0
    )
    hosts = [f"{name}.example.org" for name in ("one", "two", "three")]
    specs = [NodeSpec(name=f"{host}:45454", host=host, total={}) for host in hosts]
    assert [is_excluded(core, spec) for spec in specs] == [False, False, True]
