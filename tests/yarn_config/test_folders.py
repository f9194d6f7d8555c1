import pytest

from tests.yarn_config.files import (
    CAPACITY,
    DOMINANT,
    FAIR,
    ONE_QUEUE,
    SCHEDULER,
    TWO_QUEUES,
    backlog,
    configuration,
    destination,
    note_of,
    play,
    queue_of,
    settings_of,
)
from treadle.config.load import load
from treadle.model.errors import Invalid

INCLUDE = "yarn.resourcemanager.nodes.include-path"
XINCLUDE = 'xmlns:xi="http://www.w3.org/2001/XInclude"'
ACLS = "root.acl_submit_applications= ; root.acl_administer_queue= ; root.default.acl_submit_applications=ann"


def refusal(path):
    with pytest.raises(Invalid) as caught:
        load(path)
    return str(caught.value)


def test_in_a_folder_acls_act_only_when_enabled(files):
    files.capacity(ONE_QUEUE, ACLS)
    assert destination(play(files.folder), user="bob") == "root.default"
    assert "root.default are off" in note_of(files.folder, "yarn.acl.enable")
    sim = play(files.site("yarn.acl.enable=true"))
    assert (destination(sim, user="ann"), destination(sim, user="bob")) == ("root.default", None)


def test_everyone_is_never_made_an_administrator_of_the_cluster(files):
    files.capacity(ONE_QUEUE)
    assert settings_of(files.site("yarn.admin.acl=yarn ops")).admins == ("yarn", "@ops")
    assert settings_of(files.site("yarn.admin.acl=*")).admins == ()
    assert "Name them" in note_of(files.folder, "yarn.admin.acl")


def test_sizes_are_rounded_and_bounded_as_each_scheduler_does(files):
    sizes = "yarn.scheduler.minimum-allocation-mb=2048; yarn.scheduler.increment-allocation-mb=512"
    files.capacity(ONE_QUEUE)
    sim = play(files.site(sizes))
    assert backlog(sim, None, memory="2100M").running == 25
    assert "allows 8G" in sim.submit(memory="9G").reason
    files.fair("")
    assert backlog(play(files.site(sizes, f"{SCHEDULER}={FAIR}")), None, memory="2100M").running == 40


def test_resource_types_bring_their_own_bounds(files):
    files.capacity(ONE_QUEUE, DOMINANT)
    disks = "yarn.resource-types.disk.units=G; yarn.resource-types.disk.maximum-allocation=2T"
    gpus = "yarn.resource-types.yarn.io/gpu.maximum-allocation=2"
    files.site("yarn.resource-types=yarn.io/gpu,disk", disks, gpus, name="resource-types.xml")
    assert queue_of(files.folder, "root.default").task_max == {"gpus": 2, "disk": 2000, "cpus": 4, "memory": 8 << 30}


def test_the_fifo_scheduler_has_one_line_whatever_a_job_names(files):
    sim = play(files.site(f"{SCHEDULER}=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler"))
    with sim.together():
        first, second = backlog(sim, "any", cpus=2), backlog(sim, None, "bob", priority=5)
    assert (first.queue, first.running, second.running) == ("root.default", 100, 0)


def test_only_included_nodes_work_unless_they_are_excluded(files):
    files.capacity(ONE_QUEUE)
    files.write("include", "\ufeffn1 n2 # and not n3\r\n")
    files.write("gone.xml", "<hosts><host><name>n2, n9</name></host></hosts>")
    site = files.site(f"{INCLUDE}=/etc/elsewhere/include", "yarn.resourcemanager.nodes.exclude-path=gone.xml")
    sim = play(site, count=3)
    assert {run.node for run in backlog(sim, None).runs} == {"n1"}
    assert "kept out by the settings" in sim.submit(only=["n3"]).waiting_on.text
    assert settings_of(site).hadoop.node_hosts == ("n1", "n2")


def test_an_empty_include_file_allows_all_and_a_missing_one_is_an_error(files):
    files.capacity(ONE_QUEUE)
    assert "says which nodes may work, and it is missing" in refusal(files.site(f"{INCLUDE}=include"))
    files.write("include", "# nobody yet\n")
    assert settings_of(files.folder).allowed_nodes is None


def test_racks_come_from_a_script_or_a_table(files):
    files.capacity(ONE_QUEUE)
    script = files.write("racks.sh", "#!/bin/sh\n")
    files.site("net.topology.script.file.name=/etc/elsewhere/racks.sh", name="core-site.xml")
    assert settings_of(files.folder).topology.script == str(script)
    files.write("racks", "n1 /east\n")
    mapping = "net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping"
    files.site(mapping, "net.topology.table.file.name=racks", name="core-site.xml")
    assert settings_of(files.folder).topology.racks == {"n1": "/east"}


def test_what_would_stop_a_move_is_said_first(files):
    files.capacity(ONE_QUEUE, "root.capacty=1")
    files.site("hadoop.security.authentication=kerberos; fs.defaultFS=hdfs://h", name="core-site.xml")
    notes = load(files.site("yarn.nodemanager.aux-services=spark_shuffle; yarn.acl.enabled=true")).notes
    assert "Kerberos" in notes[0] and "auxiliary services" in notes[1]
    assert "Did you mean yarn.acl.enable?" in note_of(files.folder, "yarn.acl.enabled")


def test_a_guard_that_cannot_be_kept_is_an_error(files):
    files.capacity(ONE_QUEUE)
    assert "Write its rules as ACLs" in refusal(
        files.site("yarn.acl.enable=true; yarn.authorization-provider=x.Ranger")
    )
    files.site("security.applicationclient.protocol.acl=ann", name="hadoop-policy.xml")
    assert "no ACLs on protocols" in refusal(files.site("hadoop.security.authorization=true"))


def test_variables_final_values_and_included_files(files, monkeypatch):
    monkeypatch.setenv("SHARE", "75")
    plain = settings_of(files.capacity(TWO_QUEUES).parent)
    final = f'<property name="{CAPACITY}root.default.capacity" value="${{env.UNSET:-25}}" final="true"/>'
    files.write("more.xml", configuration("rest=${env.SHARE}").replace("\n", final, 1))
    absent = '<xi:include href="absent.xml"><xi:fallback/></xi:include>'
    files.write("yarn-site.xml", f'<configuration {XINCLUDE}><xi:include href="more.xml"/>{absent}</configuration>')
    files.capacity("root.queues=default,b; root.default.capacity=90; root.b.capacity=${rest}")
    assert settings_of(files.folder) == plain
    assert "<final>" in note_of(files.folder, "root.default.capacity")


@pytest.mark.parametrize(
    ("href", "words"), [("yarn-site.xml", "include itself"), ("http://127.0.0.1:9/a.xml", "only local files")]
)
def test_an_include_that_loops_or_is_remote_is_refused(files, href, words):
    files.write("yarn-site.xml", f'<configuration {XINCLUDE}><xi:include href="{href}"/></configuration>')
    assert words in refusal(files.folder)


def test_external_entities_are_never_read_and_swelling_ones_are_refused(files):
    other = files.write("other", "default")
    body = configuration("root.default.capacity=100; root.queues=HERE", CAPACITY).replace("HERE", "&e;")
    assert settings_of(files.write("a.xml", f'<!DOCTYPE configuration [<!ENTITY e "default">]>{body}'))
    external = f'<!DOCTYPE configuration [<!ENTITY e SYSTEM "{other}">]>{body}'
    assert "never read" in refusal(files.write("a.xml", external))
    doubling = "".join(f'<!ENTITY e{"x" * n} "{f"&e{chr(120) * (n + 1)};" * 9}">' for n in range(12))
    swelling = f'<!DOCTYPE configuration [{doubling}<!ENTITY e{"x" * 12} "ha">]>{body}'
    assert "not well-formed" in refusal(files.write("a.xml", swelling))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk", "iso-8859-1"])
def test_a_file_as_an_editor_saves_it_means_the_same_under_any_name(files, encoding):
    user = "张三" if encoding == "gbk" else "zoé"
    keys = f"{TWO_QUEUES}; root.b.acl_submit_applications={user},bob ops; root.b.state=STOPPED"
    clean = files.capacity(keys)
    text = clean.read_text().replace("<value>", "<value>\n  ").replace("</", "\n  </").replace("\n", "\r\n")
    saved = files.folder / "queues.txt"
    saved.write_bytes(f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>{text}'.encode(encoding))
    assert settings_of(saved) == settings_of(clean)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<configuration>\n<property>\n</configuration>", "line 3: this is not well-formed XML"),
        ("", "copied whole"),
        ("<project/>", "<configuration> or <allocations>"),
        ("<configuration/>", "there are no queues"),
    ],
)
def test_other_xml_is_refused(files, text, words):
    assert words in refusal(files.write("a.xml", text))
    assert "folder with no yarn-site.xml" in refusal(files.folder)


def test_masters_get_hadoops_timeout_and_no_more_attempts_than_it_gives(files):
    files.capacity(ONE_QUEUE)
    site = files.site("yarn.resourcemanager.am.max-attempts=5", "yarn.resourcemanager.am.global.max-attempts=3")
    hadoop = settings_of(site).hadoop
    assert (hadoop.master_timeout, hadoop.max_attempts) == (900, 3)
    assert note_of(site, "Differs", "global.max-attempts")


def test_a_keys_old_name_counts_and_a_missing_exclude_file_is_named_first(files):
    files.capacity(ONE_QUEUE)
    script = files.write("racks.sh", "#!/bin/sh")
    files.site("topology.script.file.name=racks.sh", name="core-site.xml")
    site = files.site("yarn.resourcemanager.nodes.exclude-path=gone")
    assert settings_of(site).topology.script == str(script)
    assert note_of(site, "Before you move", "no node is kept out")


@pytest.mark.parametrize("key", ["yarn.acl.enable", "hadoop.security.authorization"])
def test_a_guard_is_not_switched_off_by_a_wrong_word(files, key):
    files.capacity(ONE_QUEUE)
    with pytest.raises(Invalid, match=f"{key}: 'yes' is neither true nor false"):
        settings_of(files.site(f"{key}=yes"))
