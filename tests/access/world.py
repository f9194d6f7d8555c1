"""A cluster with one caller of each kind, and jobs of ann's that are full of a secret."""

import json
import re
from base64 import b64decode
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.access.table import BOOKING
from tests.hadoop.rig import ME, Yarn, size
from tests.harness import eventually
from tests.manager.rig import Api
from treadle.agent.credential import with_own_secret
from treadle.hadoop import ids
from treadle.hadoop import messages as pb
from treadle.model.api import PREFIX
from treadle.model.home import Home
from treadle.model.tokens import parse_token

SECRET = "s3cr3t"
CONFIG = """
admins = ["ops"]

[[queue]]
name = "team"
guarantee = "100%"
admins = ["lead", "ops"]
default_child = "work"

[[queue]]
name = "team.work"

[[queue]]
name = "team.plan"
guarantee = "100%"
reservable = true
reservations = { viewers = [] }
"""


class World:
    def __init__(self, site):
        self.site = site
        site.start_manager("--config", site.write("treadle.toml", CONFIG))
        join = site.cluster.create_token(agent=True).token
        site.start_agents("n1", cpus=4, options=["--join", join, "--shared-account"])
        self.yarn, self.url = Yarn.of(site), site.cluster.status().url
        users = {"other": "bob", "owner": "ann", "queue_admin": "lead", "operator": ME, "ops": "ops"}
        self.tokens = {caller: site.cluster.create_token(user).token for caller, user in users.items()}
        self.tokens |= {"stranger": None, "agent": with_own_secret(join, site.folder / "work-n1", "n1")}
        self.ann, ops = (Api(Home(site.home), self.url, self.tokens[caller]) for caller in ("owner", "ops"))

        small = {"queue": "team", "size": {"cpus": 0.1}}
        named = small | {"name": "failed"}  # Or it would have its program's name, which all may see.
        self.failed = self._ended({"launch": {"command": [f"/{SECRET}", "{}"]}, "values": [SECRET], "spec": named})
        self.unwritable = self._ended({"launch": {"command": ["true"], "output": f"/dev/null/{SECRET}"}, "spec": small})
        self.running = self.ann.submit(f"echo {SECRET}; cat", env={"A": SECRET}, stdin=True, **small)
        self.ann.first_line(self.running)
        self.mastered = self.ann.post("/jobs", {"spec": small | {"master": {"unmanaged": True}}})["id"]
        master = Api(None, self.url, self.ann.post(f"/jobs/{self.mastered}/master-token")["token"])
        master.post("/master/poll", {"progress": {"percent": 5, "message": SECRET}})
        self.tokens["task"] = ops.first_line(ops.submit("echo $TREADLE_RUN_TOKEN; sleep 600", **small))
        self.ann.post("/reservations", {"spec": BOOKING | {"name": SECRET}})
        self.settings = self.ann.get("/config")

        self.logins = {caller: {"token": self.delegation(caller)} for caller in users}
        self.logins |= {"operator": {"user": ME}, "stranger": {"user": "ann"}}  # A claim that the kernel belies.
        for caller in ("agent", "task"):
            secret = parse_token(self.tokens[caller]).secret.encode()
            self.logins[caller] = {
                "token": pb.Token(identifier=self.logins["owner"]["token"].identifier, password=secret)
            }
        self.anns, self.operators = (self.yarn.client(**self.logins[caller]) for caller in ("owner", "operator"))
        self.stamp = self.anns.getNewApplication().application_id.cluster_timestamp
        self.failed_id = pb.ApplicationId(cluster_timestamp=self.stamp, id=self.failed)
        self.failed_text = ids.application_text(self.stamp, self.failed)
        self.agents_node = eventually(lambda: self.anns.getClusterNodes().node_reports)[0].node_id

    def _ended(self, request):
        job = self.ann.post("/jobs", request)["id"]
        assert SECRET in self.ann.wait(job)["reason"]
        return job

    def delegation(self, caller):
        made = Api(None, self.url, self.tokens[caller]).post("/hadoop-access?token=true")
        return pb.Token.FromString(b64decode(made["token"]))

    def send(self, caller, method, path, body):
        """The status and the text of the answer."""
        connection, token = HTTPConnection(urlsplit(self.url).netloc), self.tokens[caller]
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        path, data = self.filled(path), body is not None and json.dumps(self.filled(body))
        connection.request(method, path if path.startswith("/ws/") else PREFIX + path, data or None, headers)
        try:
            answer = connection.getresponse()
            return answer.status, answer.read().decode()
        finally:
            connection.close()

    def filled(self, value):
        if isinstance(value, dict):
            return {key: self.filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.filled, value))
        if isinstance(value, str) and re.fullmatch(r"{\w+}", value):
            return getattr(self, value[1:-1])
        return re.sub(r"{\w+}", lambda name: str(self.filled(name[0])), value) if isinstance(value, str) else value

    @property
    def new_job(self):
        return self.ann.submit("true", queue="team", after=[self.running])

    @property
    def new_ended(self):
        return self.ann.post(f"/jobs/{self.new_job}/kill")["id"]

    @property
    def new_text(self):
        return ids.application_text(self.stamp, self.new_job)

    @property
    def new_token(self):
        return self.ann.post("/tokens")["info"]["id"]

    @property
    def new_reservation(self):
        return self.ann.post("/reservations", {"spec": BOOKING})["id"]

    @property
    def new_reservation_id(self):
        return pb.ReservationId(cluster_timestamp=self.stamp, id=self.new_reservation)

    @property
    def new_unused_id(self):
        return self.anns.getNewReservation().reservation_id

    @property
    def new_application(self):
        return self.anns.submit(queue="team")

    @property
    def new_context(self):
        named = self.anns.getNewApplication().application_id
        return {"application_id": named, "unmanaged_am": True, "resource": size(), "queue": "team"}

    @property
    def new_renewable(self):
        return self.operators.getDelegationToken(renewer=ME).token

    @property
    def new_delegation(self):
        return self.delegation("owner")
