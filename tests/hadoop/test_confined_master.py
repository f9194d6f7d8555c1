"""A node holds the tokens of an administrator's master that it runs, and so could call in its place."""

from contextlib import closing

import pytest

from tests.access.test_confinement import through_a_strangers_socket
from tests.hadoop.rig import Yarn, ask, http, text
from tests.harness import eventually
from treadle.model.tokens import parse_token

pytestmark = pytest.mark.slow


def test_it_gets_no_container_on_the_managers_machine_and_reads_no_other_application(site):
    site.start_manager("--config", site.write("treadle.toml", 'admins = ["ops"]\n[scheduler]\nlocality_wait = "0s"\n'))
    with closing(Yarn.of(site)) as yarn, through_a_strangers_socket(yarn.url) as url:
        token = parse_token(site.cluster.create_token(agent=True).token)._replace(url=url).text()
        place = ["--name", "far", "--work-dir", site.folder / "far", "--cpus", 3, "--memory", "4G"]
        site.spawn("agent", "--join", token, *place, "--shared-account", "--allow-root")
        ops, tell = yarn.client_of("ops"), f"echo $TREADLE_RUN_TOKEN > {site.folder}/run-token"
        other = ops.submit()
        ops.forceKillApplication(application_id=other, diagnostics="A secret.")
        master = yarn.managed_master(ops.submit(f"{tell}; {yarn.standing_in()}"))
        site.start_agents("head")

        master.register()
        master.allocate(ask(1, "head"), ask(1, relax=False), ask(4, priority=2))
        master.allocate(blacklist_request={"blacklist_removals": ["head"]})
        job = site.cluster.job(master.application.id)
        assert [run.node for run in job.runs()] == ["far"] * 3
        master.start(master.granted[0], "exit 7")
        eventually(lambda: master.allocate() and master.completed)
        assert master.completed[0].exit_status == 7 and {run.node for run in job.runs()} == {"far"}

        host, _, port = (address := yarn.url.removeprefix("http://")).partition(":")
        proof = f"Host: {address}\nAuthorization: Bearer {(site.folder / 'run-token').read_text().strip()}"
        status, _, body = http((host, int(port)), f"GET /ws/v1/cluster/apps/{text(other)} HTTP/1.0\n{proof}\n\n")
        assert (status, body["app"]["diagnostics"]) == (200, "") and "A secret." in ops.report(other).diagnostics
