"""`treadle store`, on real clusters."""

import shutil
import stat
from contextlib import closing

import pytest

from tests.harness import PATIENCE, Site, alive, eventually, kill_9, until_logged, until_running
from tests.postgres import PASSWORD
from tests.store.test_store import job, run
from treadle.store.backup import back_up, restore
from treadle.store.store import Store


def stop_manager(site):
    site.manager.terminate()
    site.manager.wait()


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_a_restore_after_a_total_loss_reuses_no_id_and_repeats_no_task(site, kind, request):
    def store_option():
        return [] if kind == "sqlite" else ["--store", request.getfixturevalue("postgres").new_database()]

    site.start_manager(*store_option())
    site.start_agents("n1", cpus=4)
    cluster, marks, early, late = site.cluster, site.folder / "marks", site.gate(), site.gate()
    lasting = cluster.submit(late.command)
    ends = cluster.submit(["sh", "-c", f"echo ends >> {marks}; {early}"], retries=1)
    waits = cluster.submit(["sh", "-c", f"echo waits >> {marks}"], after=ends.id)
    until_running(lasting)
    until_running(ends)
    site.treadle("store", "backup", "saved.db")
    early.open()
    assert waits.wait(timeout=PATIENCE) == 0
    newer = cluster.submit(["sh", "-c", f"echo $$; {late}"])
    until_logged(newer, "\n")
    stray, last_run = int(newer.logs()), newer.runs()[-1].id
    assert cluster.submit(["true"]).wait(timeout=PATIENCE) == 0  # By now the agent has forgotten the earlier ends.
    address = cluster.status().url.removeprefix("http://")
    kill_9(site.manager.pid)
    shutil.rmtree(site.home / "store")

    restored = site.json("store", "restore", "saved.db", *store_option())
    site.start_manager("--listen", address)

    assert restored["held"] == [lasting.id, ends.id, waits.id]
    eventually(lambda: not alive(stray), "the end of the run that the backup does not know")
    fresh = cluster.submit(["true"])
    assert fresh.wait(timeout=PATIENCE) == 0 and fresh.id > newer.id + 1 and fresh.runs()[0].id > last_run + 1
    assert [run.outcome for run in ends.runs()] == ["lost"] and ends.refresh().held
    late.open()
    assert lasting.wait(timeout=PATIENCE) == 0
    assert marks.read_text() == "ends\nwaits\n"
    assert stat.S_IMODE((site.folder / "saved.db").stat().st_mode) == 0o600


def test_agents_refuse_the_manager_that_a_restore_has_replaced(site):
    site.start_manager()
    site.start_agents("n1")
    site.treadle("store", "backup", "saved.db")
    assert "already runs" in site.treadle("store", "restore", "saved.db", "--replace", status=1).stderr
    stop_manager(site)
    assert "add --replace" in site.treadle("store", "restore", "saved.db", status=1).stderr
    site.treadle("store", "restore", "saved.db", "--replace")
    site.start_manager()
    assert site.cluster.submit(["true"]).wait(timeout=PATIENCE) == 0
    stop_manager(site)
    site.agents["n1"].terminate()
    site.agents["n1"].wait()

    (old,) = (site.home / "store").glob("replaced-*.db")
    old.replace(site.home / "store/treadle.db")
    site.start_manager()
    token = site.cluster.create_token(agent=True).token
    agent = site.spawn("agent", "--join", token, "--name", "n1", "--work-dir", site.folder / "work-n1")

    assert any("so it was deposed, or its store is an old copy" in line for line in agent.stderr)
    assert site.cluster.status().nodes_up == 0


def test_only_a_whole_backup_is_restored_and_a_backup_is_no_store(site):
    assert "cannot be opened" in site.treadle("store", "backup", "saved.db", status=1).stderr
    site.home.mkdir()
    Store(store := site.home / "store/treadle.db").close()
    site.treadle("store", "backup", "saved.db")
    assert "exists" in site.treadle("store", "backup", "saved.db", status=1).stderr
    whole, before = (site.folder / "saved.db").read_bytes(), store.read_bytes()

    for content, cause in [(whole[:9000], "cannot be read as a backup"), (before, "was not made by")]:
        (site.folder / "bad.db").write_bytes(content)
        assert cause in site.treadle("store", "restore", "bad.db", "--replace", status=1).stderr
    assert store.read_bytes() == before

    store.write_bytes(whole)
    assert "is a backup" in site.treadle("manager", status=1).stderr


@pytest.mark.slow
def test_a_cluster_moves_to_postgresql_with_its_tasks_running(site, postgres, tmp_path_factory):
    site.start_manager()
    site.start_agents("n1")
    gate, url = site.gate(), postgres.new_database()
    ended, running = site.cluster.submit(["echo", "kept"]), site.cluster.submit(gate.command)
    assert ended.wait(timeout=PATIENCE) == 0
    until_running(running)
    stop_manager(site)
    assert "treadle store copy" in site.treadle("manager", "--store", url, status=1).stderr

    assert PASSWORD not in site.treadle("store", "copy", url).stderr
    site.start_manager()

    gate.open()
    assert running.wait(timeout=PATIENCE) == 0 and ended.logs() == "kept\n"
    assert site.cluster.status().store.startswith("postgresql://") and site.cluster.submit(["true"]).id == 3
    site.treadle("store", "backup", "saved.db")
    with Site(tmp_path_factory.mktemp("other")) as other:
        refusal = other.treadle("store", "restore", site.folder / "saved.db", "--store", url, "--replace", status=1)
        assert "Stop it and its standbys" in refusal.stderr
    stop_manager(site)
    (site.home / "store/location").unlink()
    assert "was moved to postgresql://" in site.treadle("manager", status=1).stderr
    with closing(Store(url)) as store:
        assert store.history.job(running.id).state == "succeeded"


def test_the_log_of_a_deleted_store_is_not_replayed_into_the_restored_one(path, tmp_path):
    log = path.with_name(f"{path.name}-wal")
    with closing(Store(path)) as store:
        back_up(path, tmp_path / "saved.db")
        with store.transaction():
            store.put_jobs([job(1)])
        left_by_a_crash = log.read_bytes()
    path.unlink()
    log.write_bytes(left_by_a_crash)

    restored = restore(tmp_path / "saved.db", path, path.parent, replace=False)

    with closing(Store(path)) as store:
        assert (store.next_job, store.history.job(1)) == (restored.next_job, None)


def test_a_cursor_from_after_the_backup_still_finds_news(path, tmp_path):
    with closing(Store(path)) as store:
        back_up(path, tmp_path / "saved.db")
        with store.transaction():
            store.put_runs([run(number, number) for number in (1, 2, 3)])
        _, cursor = store.history.runs_changed(1, after=0)

    restore(tmp_path / "saved.db", path, path.parent, replace=True)

    with closing(Store(path)) as store, store.transaction():
        store.put_runs([news := run(store.next_run, 0)])
        assert store.history.runs_changed(1, after=cursor)[0] == [news]
