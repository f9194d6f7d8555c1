"""What only PostgreSQL has: the lease, round trips, and a password."""

import subprocess
from contextlib import closing, suppress

import pytest
from psycopg import pq

from tests.harness import Site, eventually
from tests.network import private_network
from tests.postgres import PASSWORD, Server, free_port
from tests.store.test_store import job, run, tamper
from treadle.manager import term
from treadle.model.api import PREFIX
from treadle.model.errors import Refused, TreadleError
from treadle.model.home import Home, connect_unix
from treadle.store.database import StoreLost
from treadle.store.lease import Lease
from treadle.store.opening import open_database, transaction
from treadle.store.store import Store


@pytest.fixture
def leases(postgres):
    url = postgres.new_database()
    first, second = Lease(url), Lease(url)
    yield url, first, second
    first.disconnect()
    second.disconnect()


@pytest.mark.slow
def test_a_lease_passes_on_only_when_it_has_run_out_and_then_the_old_leader_commits_nothing(leases):
    url, first, second = leases
    assert (first.take("a"), second.take("b"), second.leader) == (1, None, "a")
    with closing(Store(url, epoch=1)) as old:
        with old.transaction():
            old.put_fact("name", b"early")
        assert eventually(lambda: second.take("b")) == 2
        with pytest.raises(StoreLost, match="Another manager leads"), old.transaction():
            old.put_fact("name", b"late")
    assert (first.renew(1), second.renew(2)) == (False, True)
    with closing(Store(url)) as store:
        assert store.fact("name") == b"early"


@pytest.mark.slow
def test_a_leader_that_froze_inside_a_transaction_does_not_hold_up_the_next(leases):
    url, first, second = leases
    old = Store(url, session=first.holder, epoch=first.take("a"))
    with closing(old), pytest.raises(StoreLost), old.transaction():
        old.put_fact("name", b"old")
        assert old.fact("name") == b"old"  # Its row is locked now.
        first.release(1)
        with closing(Store(url, epoch=second.take("b"))) as new, new.transaction():
            new.put_fact("name", b"new")
    with closing(Store(url)) as store:
        assert store.fact("name") == b"new"


@pytest.mark.slow
def test_a_write_after_the_connection_has_closed_says_that_the_store_is_lost(postgres):
    with closing(Store(postgres.new_database())) as store, pytest.raises(StoreLost), store.transaction():
        store.database.close()
        store.put_fact("name", b"late")


@pytest.mark.slow
def test_a_commit_is_one_round_trip_and_an_empty_one_is_none(postgres, tmp_path):
    with closing(Store(postgres.new_database(), epoch=0)) as store, open(tmp_path / "trace", "w") as trace:
        store.load()
        wire = store.database._connection.pgconn
        wire.trace(trace.fileno())
        wire.set_trace_flags(pq.Trace.SUPPRESS_TIMESTAMPS)
        with store.transaction():
            pass
        with store.transaction():
            store.put_jobs(job(number) for number in range(1, 20))
            store.put_runs(run(number, number) for number in range(1, 100))
        wire.untrace()
    assert (tmp_path / "trace").read_text().count("ReadyForQuery") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://nobody:{password}@{server}/postgres", "authentication failed"),
        ("postgresql://treadle:{password}@{server}/missing", "does not exist"),
        ("postgresql://treadle@{server}/missing?password={password}", "does not exist"),
        ("postgresql://treadle:x@{password}@{server}/postgres", "write @ as %40"),
        ("postgresql://treadle:{password}/x@{server}/postgres", "/ as %2F"),
        ("postgresql://treadle:{password}%zz@{server}/postgres", "a bare %"),
        ("postgresql://treadle:{password}@{server}/postgres?colour=red", "unknown option"),
        ("postgresql://treadle:{password}", "bad port"),
        ("mysql://treadle:{password}@{server}/postgres", "must be a PostgreSQL URL"),
    ],
)
def test_an_error_names_its_cause_and_not_the_password(postgres, url, cause):
    with pytest.raises(TreadleError, match=cause) as caught:
        Store(url.format(password=PASSWORD, server=f"{postgres.host}:{postgres.port}"))
    assert PASSWORD not in str(caught.value) and caught.value.__cause__ is None


@pytest.mark.slow
def test_a_database_that_cannot_hold_every_letter_is_refused(postgres):
    tamper(postgres.url("postgres"), "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(TreadleError, match="has the encoding LATIN1"):
        Store(postgres.url("latin"))


@pytest.mark.slow
def test_a_long_start_does_not_cost_the_lease(leases, monkeypatch):
    _, lease, _ = leases
    monkeypatch.setattr(term, "_LONGEST_STALL", 0.0)
    leading = term.LeasedTerm(lease, "http://a", lease.take("http://a"), term.clock())
    with leading.renewed(), closing(Lease(leases[0]).database) as other:
        query = "SELECT expires FROM lease"
        first = other.execute(query).fetchone()
        eventually(lambda: other.execute(query).fetchone() > first, "a renewal")


@pytest.mark.slow
def test_a_server_that_may_be_elsewhere_must_offer_tls(postgres):
    url = postgres.new_database().replace(postgres.host, "127.1")  # Only the resolver knows that this is loopback.
    with pytest.raises(TreadleError, match="offers no TLS"):
        Store(url)
    Store(f"{url}?sslmode=disable").close()


@pytest.mark.slow
def test_a_service_file_does_not_lift_the_need_for_tls(tmp_path, monkeypatch):
    with private_network():
        subprocess.run(["ip", "address", "add", "10.9.9.9/32", "dev", "lo"], check=True)
        with Server("10.9.9.9") as server:
            (services := tmp_path / "services").write_text("[lax]\n[chosen]\nsslmode=disable\n")
            monkeypatch.setenv("PGSERVICEFILE", str(services))
            url = server.new_database()
            with pytest.raises(TreadleError, match="offers no TLS"):
                Store(f"{url}?service=lax")
            Store(f"{url}?service=chosen").close()


@pytest.mark.slow
def test_a_replica_that_refuses_us_is_waited_out_while_another_host_is_away(postgres):
    url = postgres.url("missing")
    with pytest.raises(TreadleError, match="refuses us"):
        Store(url)
    with pytest.raises(StoreLost):
        Store(url.replace("@", f"@{postgres.host}:{free_port()},"))


@pytest.mark.slow
def test_several_hosts_refuse_us_for_a_wrong_password_or_when_all_do(postgres):
    wrong = postgres.new_database().replace(PASSWORD, "wrong").replace("@", f"@{postgres.host}:{free_port()},")
    for url in (wrong, postgres.url("missing").replace("@", f"@{postgres.host}:{postgres.port},")):
        with pytest.raises(Refused, match="refuses us"):
            Store(url)


@pytest.mark.slow
def test_a_backup_that_has_begun_sees_nothing_of_a_restore(postgres):
    url = postgres.new_database()
    with closing(open_database(url)) as target, closing(open_database(url, read_only=True)) as reader:
        target.execute("INSERT INTO nodes VALUES ('old', '')")
        with transaction(reader):
            assert reader.tables()
            with transaction(target, alone=True):
                target.fill_table("nodes", ["name", "record"], [("new", "")])
            assert list(reader.read_table("nodes", ["name"])) == [("old",)]
        assert reader.execute("SELECT name FROM nodes").fetchall() == [("new",)]


@pytest.mark.slow
def test_nobody_reads_what_a_deposed_leader_could_not_store(postgres, tmp_path):
    url, body = postgres.new_database(), '{"spec": {}, "launch": {"command": ["true"]}}'
    submit = f"POST {PREFIX}/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    with Site(tmp_path) as site:
        site.start_manager("--store", url)
        site.cluster.status()
        with connect_unix(Home(site.home).socket) as connection, suppress(ConnectionError):
            tamper(url, "UPDATE lease SET epoch = epoch + 1")
            connection.sendall(f"{submit}GET {PREFIX}/jobs/1 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert b" 200 " not in connection.makefile("rb").read()
