import subprocess
import sys
from pathlib import Path

import pytest

from treadle.model.api import PREFIX

# The first would end the test, and the others wait for as long as they are asked to.
LEFT_OUT = r"/(shutdown|wait|stdin|attach|exec|logs|events|status)$"


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_no_request_that_schemathesis_makes_gets_a_500(rig):
    api = rig.start().api
    api.submit("true")
    api.post("/jobs", {"spec": {"master": {"unmanaged": True}}})
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{rig.url}{PREFIX}/openapi.json"]
    command += ["--url", rig.url, "--header", f"Authorization: Bearer {api.post('/tokens')['token']}"]
    command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", "15", "--seed", "1"]
    command += ["--exclude-path-regex", LEFT_OUT, "--suppress-health-check", "all", "--request-timeout", "60"]
    done = subprocess.run(command, cwd=rig.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert len(api.get("/audit?limit=1000")["entries"]) > 6, "Too few requests got through to mean much."
