"""A manager that listens beyond loopback, in a network namespace."""

import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.hadoop.rig import ME, Yarn, http, refused, token_in
from tests.hadoop.test_against_hadoop import peer_cluster
from tests.manager.test_identity import own_network  # noqa: F401
from treadle.hadoop import errors

pytestmark = pytest.mark.slow


def test_beyond_loopback_clients_need_a_token_and_browsers_a_key(own_network, site):  # noqa: F811
    site.start_manager(
        "--listen", own_network, "--config", site.write("t.toml", f'[hadoop]\nlisten = "{own_network}"\n')
    )
    variables = site.json("hadoop-env", env={"TREADLE_TOKEN": site.cluster.create_token("ann").token})
    assert "local:" not in Path(variables["SPARK_CONF_DIR"], "spark-defaults.conf").read_text()
    with closing(Yarn.of(site)) as yarn:
        yarn.client_address = own_network, yarn.client_address[1]
        assert yarn.client(user=ME).getNewApplication().application_id.id  # It comes from this very machine.
        elsewhere = (
            f"address add 192.0.2.9/32 dev lo\nroute replace local {own_network} dev lo src 192.0.2.9 table local"
        )
        subprocess.run(["ip", "-batch", "-"], input=elsewhere, text=True, check=True)
        with refused(errors.ACCESS_DENIED, "not in `gateway_hosts`"):
            yarn.client(user=ME).getNewApplication()
        ann = yarn.client(token=token_in(variables["HADOOP_TOKEN_FILE_LOCATION"]))
        application = ann.submit(application_name="remote")
        link = urlsplit(ann.report(application).tracking_url)
        address = link.hostname, link.port
        assert http(address, f"GET {link.path} HTTP/1.0\nHost: localhost\n\n")[0] == 403
        cookie = http(address, f"GET {link.path}?{link.query} HTTP/1.0\n\n")[1]["set-cookie"].partition(";")[0]
        assert "remote" in http(address, f"GET {link.path} HTTP/1.0\nCookie: {cookie}\n\n")[2]
        other = urlsplit(ann.report(ann.submit()).tracking_url)
        assert http(address, f"GET {other.path} HTTP/1.0\nCookie: {cookie}\n\n")[0] == 403

    command = peer_cluster.client("application", ["-list"], Path(variables["HADOOP_CONF_DIR"]))
    assert "remote" in subprocess.check_output(command, env=site.env | variables, text=True)
    stranger = subprocess.run(command, env=site.env, capture_output=True, text=True, timeout=60)
    assert stranger.returncode and "treadle hadoop-env --token" in stranger.stderr
