"""`--file` and `--archive`, through a real manager and agents."""

import hashlib
import io
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing

import pytest
from msgspec import Raw

import treadle
from tests.harness import PATIENCE, TREADLE, Site, eventually, kill_9, until_logged
from treadle.agent.yarn.download import download
from treadle.client.transport import route
from treadle.model.api import SubmitRequest, TooLarge
from treadle.model.containers import StagedFile
from treadle.model.jobs import JobSpec, Launch
from treadle.model.uploads import PIECE_BYTES, Upload
from treadle.model.views import JobInfo


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("files")) as site:
        site.start_manager("--config", site.write("treadle.toml", '[history]\nmax_uploads = "20M"\n'))
        site.start_agents("n1", options=["--shared-account", "--cache-size", "4M"])
        yield site


def stored(site, query):
    with closing(sqlite3.connect(site.home / "store/treadle.db")) as database:
        return database.execute(query).fetchall()


def put(transport, content, data, offset=0):
    path = route("files", hashlib.sha256(content).hexdigest(), size=len(content), offset=offset)
    return transport.call("PUT", path, Upload, Raw(data) if data else None)


def as_user(site, name):
    return closing(site.cluster.transport_with(site.cluster.create_token(user=name).token))


def test_a_task_gets_files_folders_and_archives_that_are_gone_from_where_they_were(shared, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/deep.py").write_text("WORD = 'deep'")
    (tmp_path / "beside.py").write_text("WORD = 'beside'")
    (tmp_path / "main.py").write_text("import beside, lib.deep; print(beside.WORD, lib.deep.WORD, *open('kit/a'))")
    with zipfile.ZipFile(tmp_path / "kit.zip", "w") as archive:
        archive.writestr("a", "zipped")
    (tmp_path / "job.toml").write_text(
        f'command = ["{sys.executable}", "main.py"]\nfile = ["main.py", "beside.py", "lib/"]\ntasks = 3\n'
    )
    job = shared.submit("job.toml", "--archive", "kit.zip#kit", "--hold", cwd=tmp_path)
    subprocess.run(["rm", "-r", tmp_path], check=True)
    job.release()
    job.wait(PATIENCE)
    assert job.logs() == "beside deep zipped\n" * 3
    assert len(list(shared.folder.glob("work-n1/scratch/cache-*/*/copy/main.py"))) == 1


def test_what_a_task_writes_is_kept_and_does_not_reach_the_next(shared, tmp_path):
    (tmp_path / "data").write_text("first\n")
    script = "cat data; chmod u+w data; echo changed > data; echo 42 > result"
    for _ in range(2):
        done = shared.treadle("run", "--file", "data", "sh", "-c", script, cwd=tmp_path)
        assert done.stdout == "first\n"
    kept = re.search(r"stay until you delete them, in n1:(\S+)", done.stderr)[1]
    assert [subprocess.getoutput(f"cat {kept}/{name}") for name in ("result", "data")] == ["42", "changed"]


def test_what_a_task_does_in_a_sent_folder_is_its_own(shared, tmp_path):
    (tmp_path / "src/sub").mkdir(parents=True)
    for name in ("sub/keep", "same"):
        (tmp_path / "src" / name).write_text("first\n")
    gate, options = shared.gate(), {"files": [tmp_path / "src"], "cpus": 0.1}
    slow = f"mkdir src/__pycache__; touch src/__pycache__/x; echo on; {gate}; cat src/same"
    earlier = shared.cluster.submit(slow, **options)
    eventually(earlier.logs)
    script = "ls src; cat src/sub/keep; chmod u+w src/sub/keep; echo changed > src/sub/keep; echo 42 > src/result"
    jobs = [shared.treadle("run", "--cpus", "0.1", "--file", "src", "sh", "-c", script, cwd=tmp_path) for _ in range(2)]
    for done in jobs:
        assert done.stdout == "same\nsub\nfirst\n"
        kept = re.search(r"stay until you delete them, in n1:(\S+)", done.stderr)[1]
        assert subprocess.getoutput(f"cd {kept}; grep -r . | sort") == "src/result:42\nsrc/sub/keep:changed"
    gate.open()
    assert (earlier.wait(PATIENCE), earlier.logs()) == (0, "on\nfirst\n")


def test_a_named_folder_and_output_files_are_the_submitters(shared, tmp_path):
    (tmp_path / "data").write_text("sent\n")
    script = 'pwd; cat "$TREADLE_FILES/other"'
    done = shared.treadle("run", "--file", "data#other", "--cwd", ".", "sh", "-c", script, cwd=tmp_path)
    assert (done.stdout, done.stderr) == (f"{tmp_path}\nsent\n", "")
    (tmp_path / "job.sh").write_text("#!/bin/sh\n#TREADLE --file data --file data#two -o out.txt\ncat data two\n")
    shared.submit("job.sh", cwd=tmp_path).wait(PATIENCE)
    assert (tmp_path / "out.txt").read_text() == "sent\nsent\n"
    job = shared.cluster.submit("tty <&1; exec 3</dev/tty", files=[tmp_path / "data"], pty=True)
    assert job.wait(PATIENCE) == 0 and "/dev/pts/" in job.logs()
    assert "not found" in shared.treadle("run", "--file", "data", "nothing", cwd=tmp_path, status=127).stderr


@pytest.mark.parametrize(
    ("name", "size", "complaint"), [("../escape", 1, "outside its folder"), ("large", 5 << 20, "--cache-size")]
)
def test_an_archive_stays_within_its_folder_and_the_cache(shared, tmp_path, name, size, complaint):
    with tarfile.open(tmp_path / "kit.tgz", "w:gz") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = size
        archive.addfile(entry, io.BytesIO(bytes(size)))
    job = shared.cluster.submit("true", archives=[tmp_path / "kit.tgz"])
    job.wait(PATIENCE)
    assert job.exit_code == 126 and complaint in job.runs()[0].message
    # Unlike glob, this passes over a folder that the agent removes meanwhile.
    assert not any("escape" in files for _, _, files in os.walk(shared.folder / "work-n1"))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"files": ["/no/such"]}, "no plain file or folder"),
        ({"files": ["/dev/zero"]}, "no plain file or folder"),
        ({"files": [7]}, "list of paths"),
        ({"archives": [__file__]}, "must be a .zip"),
        ({"files": [f"{__file__}#../a"]}, "within the task's folder"),
        ({"files": [f"{__file__}#a", f"{os.__file__}#a/b"]}, "Two files would be called 'a'"),
    ],
)
def test_mistakes_are_named(shared, options, complaint):
    with pytest.raises(treadle.Invalid, match=complaint):
        shared.cluster.submit("true", **options)


def test_an_upload_goes_on_where_it_stopped_and_is_its_owners_alone(shared):
    content = bytes(range(256)) * 3000
    with as_user(shared, "ann") as ann, as_user(shared, "bob") as bob:
        assert put(ann, content, content[: PIECE_BYTES + 9]).stored == PIECE_BYTES
        assert put(ann, content, content[2 * PIECE_BYTES :], 2 * PIECE_BYTES).stored == PIECE_BYTES
        upload = put(ann, content, content[PIECE_BYTES:], PIECE_BYTES)
        assert upload.whole
        assert put(ann, content, content) == put(ann, content, b"") == upload
        assert stored(shared, "SELECT SUM(LENGTH(data)) FROM upload_pieces WHERE owner = 'ann'") == [(len(content),)]

        launch = Launch(command=("sha256sum", "data"), files=(StagedFile(name="data", digest=upload.digest),))
        with pytest.raises(treadle.NotFound, match="never uploaded"):
            bob.call("POST", "/jobs", JobInfo, SubmitRequest(JobSpec(), launch))
        assert put(bob, content, b"").stored == 0
        with pytest.raises(treadle.Invalid, match="does not match"):
            put(bob, content, bytes(len(content)))
        job = shared.cluster.job(ann.call("POST", "/jobs", JobInfo, SubmitRequest(JobSpec(), launch)).id)
        job.wait(PATIENCE)
        assert job.logs().split() == [upload.digest, "data"]

        fetch = f"import treadle; treadle.connect().transport.call('GET', '/files/{upload.digest}', object)"
        launch = Launch(command=(sys.executable, "-c", fetch))
        job = shared.cluster.job(ann.call("POST", "/jobs", JobInfo, SubmitRequest(JobSpec(), launch)).id)
        job.wait(PATIENCE)
        assert f"Job {job.id} has no such file" in job.logs()


def test_a_user_stores_no_more_than_the_bound(shared):
    with as_user(shared, "cy") as cy:
        with pytest.raises(TooLarge, match="max_uploads"):
            put(cy, bytes(21 << 20), b"")
        put(cy, bytes(15 << 20), b"")
        with pytest.raises(treadle.Refused, match="last ten minutes"):
            put(cy, bytes(6 << 20), b"")
        with closing(sqlite3.connect(shared.home / "store/treadle.db")) as database, database:
            database.execute("UPDATE uploads SET used = used - 601 WHERE owner = 'cy'")
        put(cy, bytes(6 << 20), b"")
    assert stored(shared, "SELECT size FROM uploads WHERE owner = 'cy'") == [(6 << 20,)]


@pytest.mark.slow
def test_files_reach_a_node_that_cannot_see_the_submitter_from_a_restarted_manager(site):
    (laptop := site.folder / "laptop").mkdir()
    (laptop / "data").write_bytes(content := os.urandom(9 << 20))
    site.start_manager("--listen", "127.0.0.1:0")
    hide = f'mount -t tmpfs none {laptop} && exec "$@"'
    site.program = ("unshare", "--mount", *(["-r"] if os.geteuid() else []), "sh", "-c", hide, "sh", *TREADLE)
    site.start_agents("n1", options=["--shared-account"])
    site.program = TREADLE
    (below := laptop / "below").mkdir()
    assert "--file" in site.treadle("run", "true", cwd=below, status=126).stderr
    job = site.submit("--hold", "--file", "../data", "sh", "-c", f"sha256sum data; ls {laptop}", cwd=below)
    kill_9(site.manager.pid)
    site.start_manager()
    job.release()
    job.wait(PATIENCE)
    assert job.logs().split() == [hashlib.sha256(content).hexdigest(), "data"]


@pytest.mark.slow
def test_a_fetch_goes_on_through_a_restart_and_the_audit_log_has_the_upload_once(site):
    (site.folder / "data").write_bytes(content := os.urandom(40 << 20))  # More than sockets hold.
    site.start_manager()
    site.start_agents("n1")
    job = site.submit("--file", "data", "sh", "-c", f"echo $TREADLE_RUN_TOKEN; {site.gate()}")
    until_logged(job, "\n")
    blocks = download(job.logs().strip(), hashlib.sha256(content).hexdigest())
    first = next(blocks)
    kill_9(site.manager.pid)
    site.start_manager()
    assert b"".join([first, *blocks]) == content
    assert site.treadle("audit", "--json").stdout.count("PUT /files/") == 1
