import socket
from contextlib import closing

import psutil
import pytest

import treadle
from tests.hadoop.parsers import events, new_client
from tests.hadoop.rig import ME, Caller, Yarn, ask, refused, text, xml
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb


def owner_of_a_job(client):
    return client.report(client.submit()).user


def test_a_simple_login_holds_only_for_the_user_whom_the_kernel_names(yarn, client):
    assert owner_of_a_job(client) == ME
    with refused(errors.ACCESS_DENIED, f"claim to be ann, but this machine knows you as {ME}"):
        yarn.client(user="ann").getNewApplication()


def test_a_peer_that_sends_its_calls_and_closes_is_nobody(yarn, client):
    application = client.submit()
    wire = rpc.ClientSide(rpc.CLIENT_PROTOCOL, bytes(16), user="root")
    kill = wire.call("forceKillApplication", pb.KillApplicationRequest(application_id=application))[1]
    manager = psutil.Process(yarn.site.manager.pid)
    manager.suspend()  # So that the peer has closed by the time its login is read.
    try:
        with socket.create_connection(yarn.client_address) as connection:
            connection.sendall(wire.opening() + kill)
    finally:
        manager.resume()
    assert owner_of_a_job(yarn.client()) == ME
    assert client.report(application).yarn_application_state == pb.ACCEPTED


def test_a_proxy_user_acts_only_as_those_listed(yarn):
    assert owner_of_a_job(yarn.client(user="ann", real_user=ME)) == "ann"
    with refused(errors.NOT_AUTHORIZED, f"{ME} may not act as bob"):
        yarn.client(user="bob", real_user=ME).getNewApplication()
    with refused(errors.ACCESS_DENIED, "claim to be hive"):
        yarn.client(user="ann", real_user="hive").getNewApplication()


def test_a_listed_gateway_is_believed_and_proxy_rules_still_apply(site):
    rules = 'proxy_users = { hive = { users = ["*"], hosts = ["127.9.0.0/16"] } }'
    config = f'admins = ["ops"]\n[hadoop]\ngateway_hosts = ["127.0.0.0/24"]\n{rules}\n'
    site.start_manager("--config", site.write("treadle.toml", config))
    with closing(Yarn.of(site)) as yarn:
        assert owner_of_a_job(yarn.client(user="ann")) == "ann"
        with refused(errors.NOT_AUTHORIZED, "from 127.0.0.1"):
            yarn.client(user="ann", real_user="hive").getNewApplication()
    wider = site.write("wider.toml", config.replace("/24", "/8"))
    as_admin = {"TREADLE_TOKEN": site.cluster.create_token("ops").token}
    assert "Only the user who runs the manager" in site.treadle("config", "apply", wider, env=as_admin, status=1).stderr


def test_the_ports_are_on_loopback_and_no_hadoop_code_loads_before_they_are_used(site):
    site.start_manager()
    manager = psutil.Process(site.manager.pid)
    listening = [each.laddr.ip for each in manager.net_connections() if each.status == psutil.CONN_LISTEN]
    assert set(listening) == {"127.0.0.1"}

    def has_protobuf():
        return any("_upb" in mapped.path for mapped in manager.memory_maps())

    assert not has_protobuf()
    Yarn.of(site)
    assert has_protobuf()


def test_a_delegation_token_logs_in_until_it_is_cancelled(yarn, client):
    token = client.getDelegationToken(renewer="ann").token
    holder = yarn.client(token=token)
    assert owner_of_a_job(holder) == ME
    with refused(errors.ACCESS_DENIED, "cannot get or renew"):
        holder.getDelegationToken(renewer="")
    with refused(errors.ACCESS_DENIED, "Only the renewer"):
        client.renewDelegationToken(token=token)
    issued = pb.YARNDelegationTokenIdentifier.FromString(token.identifier).issue_date
    assert yarn.client(user="ann", real_user=ME).renewDelegationToken(token=token).new_expiry_time > issued + 86_400_000
    client.cancelDelegationToken(token=token)
    for attempt in (holder.getNewApplication, lambda: yarn.client(token=token)):
        with refused(errors.INVALID_TOKEN, "cancelled"):
            attempt()


def test_a_delegation_token_is_revoked_like_any_other(yarn):
    cluster, bob = yarn.site.cluster, yarn.client_of("bob")
    assert owner_of_a_job(bob) == "bob"
    cluster.revoke_token(cluster.tokens()[-1].id)
    with refused(errors.INVALID_TOKEN):
        bob.getNewApplication()


def test_a_token_with_another_owner_written_in_is_refused(yarn, client):
    token = client.getDelegationToken(renewer="").token
    named = pb.YARNDelegationTokenIdentifier.FromString(token.identifier)
    named.owner = "ann"
    with refused(errors.INVALID_TOKEN):
        yarn.client(token=pb.Token(identifier=named.SerializeToString(), password=token.password))


def test_each_port_takes_only_its_own_kind_of_login(yarn, client):
    master = yarn.master()
    with pytest.raises(errors.RpcError, match="RM_DELEGATION_TOKEN"):
        yarn.client(token=master.token)
    with pytest.raises(errors.RpcError, match="YARN_AM_RM_TOKEN"):
        Caller(yarn.master_address, rpc.MASTER_PROTOCOL, token=client.getDelegationToken(renewer="").token)
    with refused(errors.ACCESS_DENIED, "Only a master"):
        yarn.connect(yarn.master_address, rpc.MASTER_PROTOCOL, user=ME).allocate()


def test_a_master_acts_only_on_its_own_job(yarn):
    own, other = yarn.master(), yarn.master()
    (container,) = other.allocate(ask(1)).allocated_containers
    with refused(errors.INVALID_RELEASE):
        own.allocate(release=[container.id])
    disguised = pb.ContainerId(app_attempt_id={"application_id": own.application, "attempt_id": 1}, id=container.id.id)
    update = {"container_id": disguised, "container_version": 0, "update_type": pb.DECREASE_RESOURCE}
    assert own.allocate(release=[disguised], update_requests=[update]).update_errors[0].reason == "INVALID_CONTAINER_ID"
    assert not other.allocate().completed_container_statuses
    assert yarn.site.cluster.job(other.application.id).info.running == 1


def test_others_get_no_masters_token_and_change_only_what_the_lists_allow(yarn, client):
    closed, shared = client.submit(), client.submit(acls={pb.APPACCESS_MODIFY_APP: "eve,bob staff"})
    bob = yarn.client_of("bob")
    assert client.report(closed).HasField("am_rm_token") and not bob.report(closed).HasField("am_rm_token")
    with refused(errors.ACCESS_DENIED, "bob may not kill"):
        bob.forceKillApplication(application_id=closed)
    with refused(errors.ACCESS_DENIED, "bob may not change"):
        bob.updateApplicationPriority(application_id=closed, application_priority={"priority": -1})
    bob.updateApplicationPriority(application_id=shared, application_priority={"priority": -1})
    assert client.report(shared).priority.priority == -1
    with refused(errors.ACCESS_DENIED, "bob may not move"):  # In a queue of his own, he could run code in it.
        bob.moveApplicationAcrossQueues(application_id=shared, target_queue="owner")
    with refused(errors.ACCESS_DENIED, "bob may not kill"):
        bob.forceKillApplication(application_id=client.submit(acls={pb.APPACCESS_MODIFY_APP: "eve,*"}))
    with refused(errors.YARN_FAILED, "is taken"):
        bob.submit(application_id=closed)
    with refused(errors.YARN_FAILED, "may not submit"):
        bob.submit(queue="small")
    assert bob.forceKillApplication(application_id=shared).is_kill_completed
    assert client.report(shared).diagnostics == "Killed by bob."


def test_an_unknown_method_gets_hadoops_exception_and_the_connection_lives(yarn, client):
    with refused(errors.NO_SUCH_METHOD, "getResourceProfiles"):
        client.call("getResourceProfiles", pb.Priority(), pb.Priority)
    with refused(errors.NO_SUCH_PROTOCOL):
        yarn.connect(yarn.client_address, rpc.MASTER_PROTOCOL, user=ME).allocate()
    assert client.getClusterMetrics().cluster_metrics.num_node_managers == 2


@pytest.mark.parametrize(
    "said", [b"GET / HTTP/1.1\r\n\r\n", b"hrpc\x09\0\0\x7f\xff\xff\xff", b"hrpc\x09\0\0\0\0\0\2\5x"]
)
def test_a_malformed_frame_closes_that_connection_alone_and_says_why(yarn, client, said):
    with socket.create_connection(yarn.client_address) as connection:
        connection.sendall(said)
        answer = connection.makefile("rb").read()
    with pytest.raises(errors.RpcError, match=r"version 9|must hold|cut short"):
        events(new_client(None), answer)
    assert client.getClusterMetrics().cluster_metrics.num_node_managers == 2


def test_many_calls_sent_at_once_are_all_answered(yarn):
    wire = rpc.ClientSide(rpc.CLIENT_PROTOCOL, bytes(16), user=ME)
    calls = dict(wire.call("getClusterMetrics", pb.GetClusterMetricsRequest()) for _ in range(300))
    with socket.create_connection(yarn.client_address, timeout=30) as connection:
        connection.sendall(wire.opening() + b"".join(calls.values()))
        while calls:
            for reply in events(wire, connection.recv(1 << 16)):
                assert calls.pop(reply.call_id) and reply.error is None


def test_a_tasks_token_gets_no_delegation_token(yarn):
    job = yarn.site.cluster.submit([*yarn.site.program, "hadoop-env"], env={"TREADLE_HOME": str(yarn.site.home)})
    job.wait()
    assert job.state == treadle.JobState.FAILED and "may not make tokens" in job.logs()


@pytest.fixture(params=["[]", '["*"]'])
def with_queue_admins(site, request):
    queue = f'queue = [{{name = "default", admins = {request.param}}}]'
    site.start_manager("--config", site.write("treadle.toml", queue))
    with closing(Yarn.of(site)) as made:
        yield made


def test_a_masters_last_words_are_for_those_who_may_view_it(with_queue_admins):
    yarn, client = with_queue_admins, with_queue_admins.client()
    master, stranger = yarn.master(register=False), yarn.client_of("bob")
    master.register(tracking_url="http://localhost:1/private")
    master.finish(pb.APP_FAILED, diagnostics="Bad row: private")
    assert client.report(master.application).diagnostics == "Bad row: private"
    as_bob = {"TREADLE_TOKEN": yarn.site.cluster.create_token("bob").token}
    seen = (
        stranger.report(master.application),
        stranger.getApplicationAttempts(application_id=master.application),
        yarn.site.treadle("show", master.application.id, env=as_bob).stdout,
    )
    assert "private" not in str(seen) and f"/proxy/{text(master.application)}/" in seen[2]


def test_hadoops_files_set_proxy_users_attempts_and_the_masters_timeout(site):
    (site.folder / "conf").mkdir()
    rules = {f"{ME}.users": "ann, cy, *", f"{ME}.hosts": "localhost", "hive.users": "*"}
    site.write("conf/core-site.xml", xml(**{f"hadoop.proxyuser.{key}": value for key, value in rules.items()}))
    keys = {"yarn.resourcemanager.am.max-attempts": 3, "yarn.am.liveness-monitor.expiry-interval-ms": 90_000}
    site.write("conf/yarn-site.xml", xml(**keys))
    queues = {"yarn.scheduler.capacity.root.queues": "default", "yarn.scheduler.capacity.root.default.capacity": 100}
    site.write("conf/capacity-scheduler.xml", xml(**queues))
    site.start_manager("--config", site.folder / "conf")
    with closing(Yarn.of(site)) as yarn:
        assert owner_of_a_job(yarn.client(user="cy", real_user=ME)) == "cy"
        with refused(errors.NOT_AUTHORIZED):
            yarn.client(user="bob", real_user=ME).getNewApplication()
        for asked, retries in ((0, 2), (2, 1), (9, 2)):
            spec = site.cluster.job(yarn.client().submit("true", max_app_attempts=asked).id).info.spec
            assert (spec.retries, spec.master.lease) == (retries, 90)


def test_a_proxy_user_gains_no_rights_by_way_of_a_token(site):
    rules = 'proxy_users = { hive = { users = ["*"], hosts = ["*"] } }'
    site.start_manager("--config", site.write("treadle.toml", f'[hadoop]\ngateway_hosts = ["127.0.0.1"]\n{rules}\n'))
    with closing(Yarn.of(site)) as yarn:
        anns, proxy = yarn.client(user="ann").submit(), yarn.client(user=ME, real_user="hive")
        for caller in (proxy, yarn.client(token=proxy.getDelegationToken(renewer="").token)):
            with refused(errors.ACCESS_DENIED, "may not kill"):
                caller.forceKillApplication(application_id=anns)
