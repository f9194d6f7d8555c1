"""Containers under a real keeper: their shell, their folders, their files and their logs."""

import io
import os
import pwd
import tarfile
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pytest

from tests.agent.containers import ContainerRig, context, resource
from tests.harness import Gate, eventually
from treadle.hadoop import messages as pb
from treadle.hadoop.credentials import Credentials, decode_credentials
from treadle.hadoop.launch import for_master, launch_of
from treadle.model.errors import Invalid
from treadle.model.link import Exited, Stop, Stream


@pytest.fixture
def node(tmp_path):
    with ContainerRig(tmp_path, cache_size=100_000) as rig:
        yield rig


def written(path, content):
    path.write_bytes(content)
    return path


def zip_of(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return path


def tar_of(path, *entries):
    """Each entry is a name and its bytes, or a name, a kind of link, and its destination."""
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, content, *destination in entries:
            entry = tarfile.TarInfo(name)
            if destination:
                entry.type, entry.linkname = content, destination[0]
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def token(kind):
    return pb.Token(identifier=b"id", password=b"secret of " + kind.encode(), kind=kind, service=kind)


def test_a_command_passes_through_two_shells(node):
    as_spark_quotes = r"""'a b\$c\"d'"""
    assert node.printed_by(1, "printf", "'%s|'", as_spark_quotes, "{{NM_HOST}}", "$CONTAINER_ID") == (
        'a b$c"d|n1|container_1|'
    )


def test_variables_are_expanded_after_those_that_they_mention(node):
    env = {"A": "{{B}}<CPS>a", "B": "${C}b", "C": "c", "PATH": "$PATH:/more", "X": "$Y", "Y": "${X}y", "a.b": "$C"}
    seen = dict(line.split("=", 1) for line in node.printed_by(1, "env", env=env).splitlines())
    assert (seen["A"], seen["PATH"], seen["a.b"], seen["Y"]) == ("cb:a", os.environ["PATH"] + ":/more", "$C", "y")


def test_a_job_cannot_move_its_folders_or_take_other_gpus(node):
    env = {"LOCAL_DIRS": "/elsewhere", "CUDA_VISIBLE_DEVICES": "0,1"}
    printed = node.printed_by(1, "echo $LOCAL_DIRS $CUDA_VISIBLE_DEVICES; pwd", env=env)
    assert printed.split() == [f"{node.place.job_folder}/local", f"{node.place.job_folder}/run-1/work"]


def test_tokens_for_the_manager_reach_no_container_and_the_rest_are_private(node):
    held = {kind.encode(): token(kind) for kind in ("RM_DELEGATION_TOKEN", "YARN_AM_RM_TOKEN", "HDFS_DELEGATION_TOKEN")}
    padded = Credentials(held, {b"shuffle": b"key"}).encode() + bytes(9)
    file = "$HADOOP_TOKEN_FILE_LOCATION"
    command = f"stat -c %a {file}; cp {file} {node.path}; env | grep -c ^HADOOP_TOKEN"
    assert node.printed_by(1, command, tokens=padded, env={"HADOOP_TOKEN": "the submitter's"}) == "600\n1\n"
    got = decode_credentials((node.path / "tokens").read_bytes())
    assert (list(got.tokens), got.secrets) == ([b"HDFS_DELEGATION_TOKEN"], {b"shuffle": b"key"})

    master = for_master(launch_of(context("true", tokens=padded)), "c", "a", 1.0, token("YARN_AM_RM_TOKEN"))
    kinds = [each.kind for each in decode_credentials(master.container.credentials).tokens.values()]
    assert kinds == ["HDFS_DELEGATION_TOKEN", "YARN_AM_RM_TOKEN"]


def test_the_log_folder_shows_as_output_while_it_runs_and_after_a_kill(node):
    gate = Gate(node.path / "gate")
    node.start_container(
        1,
        f"(echo one; echo oops >&2; {gate}; trap '' TERM; echo logged > <LOG_DIR>/syslog; touch {node.path}/done;",
        "sleep 100) 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr",
    )
    eventually(lambda: (node.output(1), node.output(1, Stream.STDERR)) == ("one\n", "oops\n"))
    gate.open()
    eventually((node.path / "done").exists)
    node.tell(Stop(1, 0))
    assert node.hear(Exited).exit_code == 137
    assert node.output(1, Stream.STDERR) == "oops\n\n==> syslog <==\nlogged\n"
    eventually(lambda: os.listdir(node.place.job_folder) == ["local"], "the removal of the run's folder")


def test_a_stop_reaches_other_process_groups_only_when_the_main_one_is_gone(node):
    gate = Gate(node.path / "gate")
    worker = written(node.path / "worker", b"trap 'echo worker; exit' TERM; echo ready; sleep 100 & wait")
    main = f"trap 'echo told; {gate}; kill -0 $worker && echo main; exit' TERM; setsid sh {worker} & worker=$!; wait"
    node.start_container(1, f"sh {written(node.path / 'main', main.encode())}; true")
    eventually(lambda: node.output(1))
    node.tell(Stop(1, 100))
    eventually(lambda: "told" in node.output(1))
    gate.open()
    assert node.hear(Exited).exit_code == 143
    assert node.output(1).split() == ["ready", "told", "main", "worker"]


def test_a_large_log_arrives_whole(node):
    assert node.printed_by(1, "seq 700000 > <LOG_DIR>/app.out").split()[3:] == [str(n) for n in range(1, 700001)]


def test_a_copied_log_gives_back_its_room_and_other_files_stay_whole(tmp_path):
    size, names = 6 << 20, ("stderr", "heap.hprof", "linked.log")
    with ContainerRig(tmp_path, log_size=1 << 20) as node:
        fill = f"yes | head -c {size} | tee -a {' '.join(names)} > /dev/null; echo end >> stderr"
        node.start_container(1, f"cd <LOG_DIR>; touch linked.log; ln linked.log ../same; {fill}; sleep 100")
        log, *others = (Path(node.place.job_folder, "run-1/logs", name) for name in names)
        copied = partial(node.folder.logs.look, node.uid, 1, 1, Stream.STDERR, 0, 1)
        eventually(lambda: log.exists() and log.stat().st_size > size and copied().length > 3 * size)
        eventually(lambda: log.stat().st_blocks * 512 <= 2 << 20, "the room of the log's start")
        assert log.read_bytes().endswith(b"y\n" * (1 << 19) + b"end\n")
        assert [path.read_bytes().count(b"y\n") for path in others] == [size // 2] * 2


def test_a_container_has_as_few_arenas_as_under_yarn_unless_it_asks(node, monkeypatch):
    monkeypatch.delenv("MALLOC_ARENA_MAX", raising=False)
    assert node.printed_by(1, "printenv MALLOC_ARENA_MAX") == "4\n"
    assert node.printed_by(2, "printenv MALLOC_ARENA_MAX", env={"MALLOC_ARENA_MAX": "9"}) == "9\n"


def test_files_archives_and_folders_are_linked_by_name(node):
    (folder := node.path / "tree/sub").mkdir(parents=True)
    written(folder / "leaf", b"5")
    jar = zip_of(node.path / "job.jar", {"lib/a": "6", "other": "-"})
    tar = tar_of(
        node.path / "env.TGZ",
        ("./bin/tool", b"echo -n 3"),
        ("bin/same", tarfile.LNKTYPE, "./bin/tool"),
        ("bin/shell", tarfile.SYMTYPE, "/bin/sh"),
    )
    files = {
        "pyfiles/renamed": resource(written(node.path / "plain", b"1")),
        "zipped": resource(zip_of(node.path / "a.zip", {"d/é": "2"}), pb.ARCHIVE),
        "env": resource(tar, pb.ARCHIVE),
        "still.zip": resource(node.path / "a.zip"),
        "unknown": resource(written(node.path / "a.rar", b"4"), pb.ARCHIVE),
        "tree": resource(folder.parent, visibility=pb.APPLICATION),
        "jar": resource(jar, pb.PATTERN, pattern="(?:classes/|lib/).*"),
    }
    command = "cat pyfiles/renamed zipped/d/é; env/bin/shell env/bin/same; cat unknown tree/sub/leaf jar/lib/a;"
    printed = node.printed_by(1, command, "head -c2 still.zip; ls jar/; stat -Lc %a env/bin/tool", files=files)
    assert printed == "123456PKjob.jar\nlib\n500\n"
    assert "tree" not in node.cached()


def test_a_file_is_fetched_once_and_again_when_it_is_new(node):
    source = written(node.path / "data", b"old")
    files = {"data": resource(source)}
    for run in range(1, 5):
        node.start_container(run, "stat -Lc %i data", files=files)
    assert [node.hear(Exited).exit_code for _ in range(4)] == [0] * 4
    assert len({node.output(run) for run in range(1, 5)}) == 1
    os.utime(written(source, b"new"), (1, 1))
    assert node.printed_by(5, "cat data", files={"data": resource(source)}) == "new"


def test_the_cache_drops_what_was_used_longest_ago_but_nothing_in_use(node):
    files = {name: resource(written(node.path / name, bytes(30_000))) for name in "abcde"}
    gate = Gate(node.path / "gate")
    node.start_container(1, f"echo started; {gate}; wc -c < a", files={"a": files["a"]})
    eventually(lambda: node.output(1))
    for run, name in enumerate("bcbde", 2):
        node.printed_by(run, "true", files={name: files[name]})
        eventually(lambda: "local" in (left := os.listdir(node.place.job_folder)) and f"run-{run}" not in left)  # noqa: B023
        if name == "d":
            assert node.cached() == ["a", "b", "d"]
    assert node.cached() == ["a", "d", "e"]
    gate.open()
    assert node.hear(Exited).exit_code == 0
    assert node.output(1) == "started\n30000\n"


UP = "../" * 12


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda at: zip_of(at / "a.zip", {f"{UP}{at}/escaped": "x"}), "outside its folder"),
        (lambda at: zip_of(at / "a.zip", {f"{at}/escaped": "x"}), "outside its folder"),
        (lambda at: tar_of(at / "a.tar", (f"{UP}{at}/escaped", b"x")), "outside its folder"),
        (lambda at: tar_of(at / "a.tar", ("l", tarfile.LNKTYPE, f"{at}/a.tar")), "outside its folder"),
        (lambda at: tar_of(at / "a.tar", ("l", tarfile.SYMTYPE, str(at)), ("l/escaped", b"x")), "both a link"),
        (
            lambda at: tar_of(at / "a.tar", ("l", tarfile.SYMTYPE, str(at)), ("l/escaped", tarfile.SYMTYPE, "/")),
            "both a link",
        ),
        (lambda at: zip_of(at / "a.zip", {"zeros": bytes(10**6)}), "--cache-size"),
        (lambda at: zip_of(at / "a.zip", dict.fromkeys(map(str, range(100)), "")), "--cache-size"),
        (lambda at: written(at / "a.zip", b"PK no zip"), "not a sound archive"),
        (lambda at: written(at / "a.tgz", tar_of(at / "b.tgz", ("f", os.urandom(9000))).read_bytes()[:4000]), "sound"),
        (lambda at: os.mkfifo(at / "pipe") or at / "pipe", "neither a plain file"),
    ],
)
def test_a_bad_archive_fails_its_container_and_leaves_nothing(node, make, complaint):
    exited = node.run_container(1, "echo ran", files={"a": resource(make(node.path), pb.ARCHIVE)})
    assert (exited.exit_code, exited.launched, node.output(1)) == (126, False, "")
    assert complaint in exited.message and complaint in node.output(1, Stream.STDERR)
    assert node.cached() == [] and not os.path.lexists(node.path / "escaped")


def test_a_source_that_has_changed_or_gone_is_named(node):
    source = written(node.path / "data", b"1")
    assert "has changed" in node.run_container(1, "true", files={"d": resource(source, timestamp=5)}).message
    files = {"d": resource(source)}
    source.unlink()
    assert f"{source}: No such file" in node.run_container(2, "true", files=files).message


def test_one_resource_is_not_linked_through_another(node):
    files = {"a": resource(zip_of(node.path / "a.zip", {"x": ""}), pb.ARCHIVE), "a/b": resource(node.path / "a.zip")}
    assert node.run_container(1, "true", files=files).exit_code == 126
    assert not list(Path(node.place.cache_folder).rglob("b"))


@pytest.mark.parametrize("name", ["", "/etc/x", "..", "a/../../b", "a//b", "a\0b"])
def test_a_resource_name_stays_in_the_folder(name):
    with pytest.raises(Invalid, match="within the task's folder"):
        launch_of(context("true", files={name: resource(__file__)}))


def test_a_resource_on_another_file_system_fails_with_the_way_round(node):
    exited = node.run_container(1, "true", files={"a": resource(__file__, scheme="s3a")})
    assert exited.exit_code == 126 and "s3a:" in exited.message and "Stage it on one of those" in exited.message


def test_a_jobs_folder_outlasts_its_containers_and_goes_with_the_job(node):
    node.printed_by(1, "cd $LOCAL_DIRS; mkdir shuffle; touch shuffle/block; chmod 500 shuffle")
    assert Path(node.place.job_folder, "local/shuffle/block").exists()
    node.scratch.release(1)
    scratch = Path(node.place.job_folder).parent
    eventually(lambda: sorted(os.listdir(scratch)) == [f"cache-{node.uid}", f"left-{node.uid}"])


@pytest.mark.slow
def test_under_a_root_agent_files_are_fetched_with_the_users_rights(tmp_path):
    nobody = pwd.getpwnam("nobody").pw_uid
    with tempfile.TemporaryDirectory() as name, ContainerRig(tmp_path, nobody, scratch_dir=Path(name)) as node:
        (public := Path(name)).chmod(0o755)
        files = {
            "z": resource(zip_of(public / "a.zip", {"f": "zip"}), pb.ARCHIVE),
            "t": resource(tar_of(public / "a.tgz", ("f", b"tar")), pb.ARCHIVE),
        }
        printed = node.printed_by(1, "(cat z/f t/f; stat -Lc ' %U %a' z/f $LOCAL_DIRS) ><LOG_DIR>/stdout", files=files)
        assert printed == "ziptar nobody 500\n nobody 700\n"
        written(public / "roots", b"secret").chmod(0o600)
        assert "Permission denied" in node.run_container(2, "cat s", files={"s": resource(public / "roots")}).message
