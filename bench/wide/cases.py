"""A case for each command, Python call and console page. The routes are timed as these reach them.

`GROWS` marks those whose input or answer grows with the cluster. The others should take the same time at any size.
"""

import click
import pytest

import treadle
from bench.wide.world import REAL
from treadle.cli.main import treadle as commands
from treadle.client.master import Master
from treadle.manager.console.pages import PAGES as CONSOLE
from treadle.manager.http.app import make_app
from treadle.model.api import PREFIX, VouchRequest

GROWS, FLAT = True, False
_ON_REAL = "--partition real --cpus 0.1"

COMMANDS = {
    "ls": FLAT,
    "ls --mine": FLAT,
    "ls --user user7 --all": FLAT,
    "ls --queue t3": FLAT,
    "ls --name *absent*": GROWS,
    "ls --state failed": FLAT,
    "ls --state running --json": GROWS,
    "show needle": FLAT,
    "show {sweep.id}": GROWS,
    "show {sweep.id} --tasks": GROWS,
    "show {sweep.id} --state failed": GROWS,
    "why {waiting.id}": GROWS,
    "queues": GROWS,
    "nodes": GROWS,
    "nodes --gpus": GROWS,
    "status": FLAT,
    "top --once": FLAT,
    "events": FLAT,
    "ui --no-browser": FLAT,
    "audit": FLAT,
    "audit --user user7 --since 1h": FLAT,
    "audit --user nobody": GROWS,
    "usage": GROWS,
    "usage --by job --limit 50": GROWS,
    "usage --by queue --csv": GROWS,
    "logs {talker.id}": GROWS,
    "logs {talker.id} --tail 10": FLAT,
    "logs {talkers.id}": GROWS,
    "wait {talker.id}": FLAT,
    f"run {_ON_REAL} -- true": FLAT,
    f"run {_ON_REAL} --file {{new_file}} -- true": GROWS,
    "exec {running.id} -- true": FLAT,
    "submit --queue t1.q1 -- true": FLAT,
    "submit --hold --commands {lines}": GROWS,
    "hold {new_waiting.id}": FLAT,
    "release {new_held.id}": FLAT,
    "update {new_waiting.id} --queue t2.q2": FLAT,
    "suspend {new_running.id}": FLAT,
    "resume {new_suspended.id}": FLAT,
    "kill {new_waiting.id}": FLAT,
    "kill --name {new_name_of_many}": GROWS,
    "retry {new_killed.id}": FLAT,
    "node drain {new_node}": FLAT,
    "node resume {new_node}": FLAT,
    "node label {new_node} disk=ssd": FLAT,
    "node resize {new_node} --cpus 40": FLAT,
    "node remove {new_empty_node}": FLAT,
    "token create --user ann": FLAT,
    "token list": GROWS,
    "token revoke {new_token.info.id}": FLAT,
    "reservation create --from {next_month} --for 1h --cpus 8": FLAT,
    "reservation list": GROWS,
    "reservation show booking-7": FLAT,
    "reservation update {new_booking} --tasks 9": FLAT,
    "reservation delete {new_booking}": FLAT,
    "hadoop-env --token": FLAT,
    "completion bash": FLAT,
    "config show": GROWS,
    "config check {config}": GROWS,
    "config convert {config}": GROWS,
    "config apply {new_config}": GROWS,
    "config plan {new_config}": GROWS,
    "simulate --history 1d": GROWS,
    "store backup {new_name}": GROWS,
    "login {new_token.token}": FLAT,
    "logout": FLAT,
}


def _refused(call, *arguments, **options):
    with pytest.raises(treadle.NotFound, match="Did you mean"):
        call(*arguments, **options)


def _vouch(cluster, agent_token):
    cluster.transport_with(agent_token).call("POST", "/vouch", type(None), VouchRequest("ann"))


def _attach(cluster, talker):
    list(cluster.transport.stream("POST", lambda: (f"/jobs/{talker.id}/attach", None)))


# A function's parameters name what it needs of the World.
CALLS = {
    "Cluster.status": (FLAT, lambda cluster: cluster.status()),
    "Cluster.overview": (FLAT, lambda cluster: cluster.overview()),
    "Cluster.queues": (GROWS, lambda cluster: cluster.queues()),
    "Cluster.nodes": (GROWS, lambda cluster: cluster.nodes()),
    "Cluster.gpus": (GROWS, lambda cluster: cluster.gpus()),
    "Cluster.events": (FLAT, lambda cluster: list(cluster.events(last=1000))),
    "Cluster.console_link": (FLAT, lambda cluster: cluster.console_link()),
    "Cluster.job": (FLAT, lambda cluster: cluster.job("needle")),
    "Cluster.job by a wrong name": (FLAT, lambda cluster: _refused(cluster.job, "job-1234x")),
    "Cluster.submit to a wrong queue": (FLAT, lambda cluster: _refused(cluster.submit, ["true"], queue="t1.qq")),
    "Cluster.submit to a wrong node": (FLAT, lambda cluster: _refused(cluster.submit, ["true"], only="nn123")),
    "Cluster.jobs": (FLAT, lambda cluster: cluster.jobs(limit=100)),
    "Cluster.jobs that wait": (GROWS, lambda cluster: cluster.jobs(state="waiting")),
    "Cluster.jobs of a state and a queue": (FLAT, lambda cluster: cluster.jobs(queue="root", state="killed", limit=9)),
    "Cluster.jobs of a state and a user": (FLAT, lambda cluster: cluster.jobs(user="x", state="succeeded", limit=9)),
    "Cluster.wait": (GROWS, lambda cluster, old_jobs: cluster.wait(old_jobs)),
    "Cluster.usage": (GROWS, lambda cluster: cluster.usage(user="user7")),
    "Cluster.history": (GROWS, lambda cluster: list(cluster.history("1d"))),
    "Cluster.dry_run": (GROWS, lambda cluster: cluster.dry_run(["true"], **REAL)),
    "Cluster.submit": (FLAT, lambda cluster: cluster.submit(["true"], queue="t1.q1", cpus=8)),
    "Cluster.submit a gang": (FLAT, lambda cluster: cluster.submit(["true"], queue="t2.q1", nodes=8, cpus=16)),
    "Cluster.submit_file": (FLAT, lambda cluster, job_file: cluster.submit_file(job_file)),
    "Cluster.submit_script": (FLAT, lambda cluster, script: cluster.submit_script(script)),
    "Cluster.drain_node": (FLAT, lambda cluster, new_node: cluster.drain_node(new_node)),
    "Cluster.resume_node": (FLAT, lambda cluster, new_node: cluster.resume_node(new_node)),
    "Cluster.label_node": (FLAT, lambda cluster, new_node: cluster.label_node(new_node, rack="rack-1")),
    "Cluster.resize_node": (FLAT, lambda cluster, new_node: cluster.resize_node(new_node, cpus=40)),
    "Cluster.remove_node": (FLAT, lambda cluster, new_empty_node: cluster.remove_node(new_empty_node)),
    "Cluster.config": (GROWS, lambda cluster: cluster.config()),
    "Cluster.apply_config": (GROWS, lambda cluster, new_config: cluster.apply_config(new_config)),
    "Cluster.create_token": (FLAT, lambda cluster: cluster.create_token("ann")),
    "Cluster.tokens": (GROWS, lambda cluster: cluster.tokens()),
    "Cluster.revoke_token": (FLAT, lambda cluster, new_token: cluster.revoke_token(new_token.info.id)),
    "Cluster.reserve": (FLAT, lambda cluster: cluster.reserve(start="in 30d", duration="1h", cpus=8, tasks=8)),
    "Cluster.reservation": (FLAT, lambda cluster: cluster.reservation("booking-7")),
    "Cluster.reservations": (GROWS, lambda cluster: cluster.reservations()),
    "Cluster.update_reservation": (FLAT, lambda cluster, new_booking: cluster.update_reservation(new_booking, tasks=9)),
    "Cluster.delete_reservation": (FLAT, lambda cluster, new_booking: cluster.delete_reservation(new_booking)),
    "Job.refresh": (FLAT, lambda array: array.refresh()),
    "Job.why": (FLAT, lambda waiting: waiting.why(estimate=False)),
    "Job.wait": (FLAT, lambda sweep: sweep.wait()),
    "Job.launch": (FLAT, lambda sweep: sweep.launch()),
    "Job.timeline": (GROWS, lambda sweep: sweep.timeline()),
    "Job.runs": (GROWS, lambda sweep: sweep.runs()),
    "Job.tasks": (GROWS, lambda sweep: sweep.tasks()),
    "Job.tasks that run": (FLAT, lambda array: array.tasks("running")),
    "Job.logs": (GROWS, lambda talker: talker.logs()),
    "Job.output": (GROWS, lambda talkers: list(talkers.output())),
    "Job.send_input": (FLAT, lambda running: running.send_input("hello\n")),
    "Job.exec": (FLAT, lambda running: running.exec(["cat"], input="hello")),
    "Job.hold": (FLAT, lambda new_waiting: new_waiting.hold()),
    "Job.release": (FLAT, lambda new_held: new_held.release()),
    "Job.update": (FLAT, lambda new_waiting: new_waiting.update(queue="t2.q2")),
    "Job.suspend": (FLAT, lambda new_running: new_running.suspend()),
    "Job.resume": (FLAT, lambda new_suspended: new_suspended.resume()),
    "Job.kill": (FLAT, lambda new_waiting: new_waiting.kill()),
    "Job.retry": (FLAT, lambda new_killed: new_killed.retry()),
    "Job.master": (FLAT, lambda new_mastered: new_mastered.master()),
    "Master.poll": (FLAT, lambda new_master: (new_master.ask(1), new_master.poll())),
    "Master.start": (FLAT, lambda new_grant: new_grant[0].start(new_grant[1], ["true"])),
    "Master.resize": (FLAT, lambda new_run: new_run[0].resize(new_run[1], cpus=0.05)),
    "Master.finish": (FLAT, lambda new_master: new_master.finish()),
    "metrics": (FLAT, lambda tab, bearer: tab.get(f"{PREFIX}/metrics", bearer)),
    "OpenAPI": (FLAT, lambda cluster: cluster.transport.call("GET", "/openapi.json", object)),
    "vouch": (FLAT, _vouch),
    "attach": (FLAT, _attach),
    "leave the console": (FLAT, lambda new_tab: new_tab.log_out()),
}

PAGES = {
    **dict.fromkeys(["/", "/queues", "/events", "/nodes", "/nodes/n1", "/jobs"], FLAT),
    **dict.fromkeys(["/jobs?state=waiting", "/jobs?queue=t3", "/jobs?user=user7&state=running"], FLAT),
    **dict.fromkeys(["/jobs/{sweep.id}", "/jobs/{talker.id}"], FLAT),
    **dict.fromkeys(["/jobs?q=absent", "/nodes?q=rack-9"], GROWS),
    # The very last cases, since each leaves a worker running.
    "/usage?range={new_period}": GROWS,
    "/jobs/{array.id}?first=50000": FLAT,
}

WITHOUT_A_CASE = {
    **dict.fromkeys(["treadle up", "treadle down", "POST /shutdown"], "It starts or ends a cluster: row `start`."),
    **dict.fromkeys(["treadle manager", "treadle agent"], "It runs until it is stopped: rows `restart` and `scale`."),
    **dict.fromkeys(["treadle setup manager", "treadle setup agent"], "It installs a service."),
    **dict.fromkeys(
        ["treadle store restore", "treadle store copy"], "It needs the manager stopped, and is a backup's copy."
    ),
    "Cluster.plan_config": "`treadle config plan` is little else, and takes seconds.",
    **dict.fromkeys(["Cluster.prepare", "Cluster.send"], "It is a half of Cluster.submit."),
    **dict.fromkeys(["Job.state", "Job.exit_code"], "It is Job.refresh."),
    **dict.fromkeys(
        [
            *("Cluster.close", "Cluster.make_spec", "Cluster.master", "Cluster.transport_with", "Job.name"),
            *("Master.ask", "Master.avoid", "Master.release", "Master.set_progress"),
        ],
        "It sends nothing.",
    ),
}


def _commands(group, name):
    context = click.Context(group)
    for word in group.list_commands(context):
        command = group.get_command(context, word)
        yield from _commands(command, f"{name} {word}") if isinstance(command, click.Group) else [f"{name} {word}"]


def missing_cases():
    """The product's commands, calls and pages that have neither a case nor a reason."""
    missing = [
        name
        for name in _commands(commands, "treadle")
        if not any(f"treadle {x} ".startswith(f"{name} ") for x in COMMANDS)
    ]
    for kind in (treadle.Cluster, treadle.Job, Master):
        calls = (f"{kind.__name__}.{name}" for name in dir(kind) if not name.startswith("_"))
        missing += [name for name in calls if name not in CALLS]
    paths = [[part for part in address.partition("?")[0].split("/") if part] for address in PAGES]
    shown = {("".join(parts[:1]), len(parts)) for parts in paths}
    missing += [f"page /{page[0]}, with {page[1]} parts" for page in CONSOLE if page not in shown]
    return [name for name in missing if name not in WITHOUT_A_CASE]


def routes():
    return {
        f"{method} {route.path_format.removeprefix(PREFIX)}"
        for route in make_app().routes
        for method in route.methods - {"OPTIONS"}
    } - WITHOUT_A_CASE.keys()
