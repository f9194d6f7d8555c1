"""Each format of trace, from small samples."""

import gzip
import json
import re

import pytest

from treadle.config.load import load_settings
from treadle.core import routing
from treadle.model.errors import Invalid
from treadle.sim.player import Player
from treadle.sim.report import report
from treadle.sim.traces import files
from treadle.sim.traces.read import read_workload

GIB = 1 << 30
SWF = """; Version: 2.2
; MaxNodes: 2
; MaxProcs: 4
  1    0  0  100  3 -1 -1  3  200 -1 1  7  1 -1 -1 -1 -1 -1
  2   10 90   50 -1 -1 -1  4   40 -1 0  8  1 -1 -1 -1 -1 -1
  3   20  0   30  1 -1 -1  1   60 -1 1  8  1 -1 -1 -1 -1 -1
  4   30 -1   -1 -1 -1 -1  2   60 -1 5  8  1 -1 -1 -1 -1 -1
  5   40  0   10  1 -1 -1  1   60 -1 2  8  1 -1 -1 -1 -1 -1
  6 1500  0    0  1 -1 -1  1   -1 -1 1 -1 -1 -1 -1 -1 -1 -1
  7 1600  0
"""
SACCT = """JobID|JobName|User|Partition|Submit|Start|End|Elapsed|State|NNodes|NCPUS|ReqMem|AllocTRES|Timelimit
1|a|ann|cpu|2024-03-01T10:00:00|2024-03-01T10:05:00|2024-03-01T11:05:00|01:00:00|COMPLETED|2|16|4Gn||02:00:00
1.0|step|||2024-03-01T10:05:00|2024-03-01T10:05:00|2024-03-01T11:05:00|01:00:00|COMPLETED|1|8|||
2_1|b|bob|gpu|2024-03-14T13:20:00|2024-03-14T13:20:00|2024-03-16T13:50:00|2-00:30:00|TIMEOUT|1|4||gres/gpu=2|2-00:00:00
3|c|bob|gpu|2024-03-15T09:00:00|None|2024-03-15T09:10:00|00:00:00|CANCELLED by 5|1|4|8G||UNLIMITED
4|d|bob|gpu|2024-03-15T09:00:00|2024-03-15T09:00:00|Unknown|05:00|RUNNING|1|4|8G||UNLIMITED
"""
ALIBABA = """name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time
a,1500,2048,1,460,T4|V100,LS,1000,5000,1200
b,8000,16384,2,1000,,LS,2000,3000,2000
c,1000,1024,0,0,,BE,2500,2600,
"""
JOBS = """name,at,user,tasks,cpus,memory,duration,time_limit,gang,after
etl,0,ann,2,0.5,1.5G,1250.5,2h,true,
load,30,bob,2,1,1G,"10,20s",,false,etl
"""


@pytest.fixture
def read(tmp_path):
    def read(content, *nodes, config=None):
        (path := tmp_path / "trace").write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "treadle.toml").write_text(config or "")
        return read_workload(str(path), config and load_settings(tmp_path / "treadle.toml"), nodes)

    return read


@pytest.fixture
def replay(read):
    def replay(*arguments, **named):
        scenario, trace = read(*arguments, **named)
        player = Player(scenario, check=True)
        player.run()
        return report(player, trace)

    return replay


def skipped(trace):
    return {each.reason: each.count for each in trace.skipped}


def lines_of(*documents):
    return "\n".join(json.dumps(each, indent=1) for each in documents)


def test_swf_jobs_are_gangs_on_the_machine_of_the_header(replay):
    result = replay(SWF)
    assert [(job.name, job.user, job.started, job.finished, len(job.runs)) for job in result.jobs] == [
        ("1", "user7", 0, 100, 3),
        ("2", "user8", 100, 150, 4),
        ("3", "user8", 20, 50, 1),
        ("6", "user", 1500, 1500, 1),
    ]
    assert sorted(run.node for run in result.jobs[1].runs) == ["n1", "n1", "n2", "n2"]
    assert (result.trace.rows, result.summary.skipped, result.summary.longest_wait) == (7, 3, 90)
    assert [(each.reason, each.first) for each in result.trace.skipped] == [
        ("it never ran", "line 7"),
        ("it is one part of a job that has a line of its own", "line 8"),
        ("it has fewer than 18 fields", "line 10"),
    ]


def test_a_broken_first_row_is_no_title(read):
    assert skipped(read(SWF.replace("  1    0  0", "n/a    0  0"))[1])["one of its fields is not a number"] == 1


def test_with_no_machines_there_are_enough_for_the_most_that_ran_at_once(read):
    scenario, trace = read(SWF.split("4\n", 1)[1])
    assert len(scenario.nodes) == 4 and "--nodes" in trace.notes[0]


def test_swf_memory_is_per_processor_but_in_aleas_dialect_per_job(read):
    row = "1 1356996147 0 5 2 1 1024 2 60 {} 1 62 1 1 -1 1 1 1"
    [plain], [alea] = (read(text)[0].jobs for text in (row.format(1024), row.format(4 * GIB) + " {4,4} q_1d 1:ppn=2"))
    assert (plain.at, plain.spec.size["memory"]) == (0, 1 << 20)
    assert (alea.spec.size["memory"], alea.spec.queue) == (2 * GIB, "q_1d")


def test_sacct(read):
    scenario, trace = read(SACCT)
    first, second = scenario.jobs
    assert (first.at, first.by.user, first.spec.queue, first.work.durations) == (0, "ann", "cpu", (3600,))
    assert (first.spec.tasks, first.spec.one_per_node, first.spec.size) == (2, True, {"cpus": 8, "memory": 4 * GIB})
    assert (second.at, second.spec.size, second.spec.time_limit) == (1135200, {"cpus": 4, "gpus": 2}, 174600)
    assert skipped(trace) == {
        "it is a step, whose job has a row of its own": 1,
        "it never ran": 1,
        "it had not ended": 1,
    }


@pytest.mark.parametrize(("asked", "gib"), [("1Gc", 8), ("8G", 4), ("4096", 2), (f"{2**31 + 1024}Mn", 8)])
def test_sacct_memory_is_for_a_node_a_cpu_or_the_job(read, asked, gib):
    assert read(SACCT.replace("4Gn", asked))[0].jobs[0].spec.size["memory"] == gib * GIB


def in_columns(text):
    rows = [line.split("|") for line in text.splitlines()]
    rows.insert(1, ["-" * 20] * len(rows[0]))
    return "".join(" ".join(cell.rjust(20) for cell in row) + " \n" for row in rows)


def without_header(text):
    order = "JobID,JobID,,Partition,,,,,User,,Submit,Submit,Start,End,Elapsed,,State,NNodes,NCPUS,,ReqMem,,AllocTRES"
    header, *rows = (line.split("|") for line in text.splitlines())
    names = [*order.split(","), "Timelimit", "", "JobName"]
    return "".join("|".join(row[header.index(name)] if name else "" for name in names) + "\n" for row in rows)


def dated(pattern):
    return lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)T(\d\d:\d\d):00", pattern, text)


def swf_in_cells(separator):
    return lambda text: re.sub(" +", separator, text)


@pytest.mark.parametrize(
    ("text", "save"),
    [
        *((text, lambda text: gzip.compress(text.encode())) for text in (SWF, SACCT, ALIBABA, JOBS)),
        *((text, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")) for text in (SWF, SACCT, ALIBABA, JOBS)),
        *((text, lambda text: "Exported jobs, March\n\n" + text) for text in (SWF, SACCT, ALIBABA, JOBS)),
        *((SWF, swf_in_cells(separator)) for separator in ",;\t"),
        (SWF, lambda text: swf_in_cells(",")(text).replace("1500", '"1,500"').replace("-1", "(1)")),
        (SACCT, in_columns),
        (SACCT, lambda text: text.replace("1.0|", "1|").replace("|01:00:00|", "|1:00|")),
        (SACCT, without_header),
        (SACCT, lambda text: text.replace("\n", "|\n")),
        (SACCT, lambda text: text.replace("|a|", '|"a|b|c|')),
        (SACCT, lambda text: text.replace("|", ";").replace("JobID", "JOBID")),
        (SACCT, dated(r"\2/\3/\1 \4")),
        (SACCT, dated(r"\3/\2/\1 \4")),
        (SACCT, dated(r"\3.\2.\1 \4")),
        (SACCT, dated(r"\3-Mar-24 \4")),
        (ALIBABA, lambda text: re.sub(r"(\d)(\d{3})\b", r"\1.\2", text.replace(",", ";")) + "Total;10.500;19.456\n"),
        (JOBS, lambda text: text.replace(",", "\t").replace("0.5", "0,5").replace("\t20s", ";20")),
        (JOBS, lambda text: text.replace("time_limit", "Time Limit").replace("true", "TRUE")),
        (JOBS, lambda text: text.replace("after", "after,Remarks") + ",,,,,,,,,,\n"),
    ],
    ids=lambda _: "",
)
def test_a_trace_reads_the_same_however_it_was_saved(read, text, save):
    (clean, clean_trace), (saved, saved_trace) = read(text), read(save(text))
    assert (saved, skipped(saved_trace)) == (clean, skipped(clean_trace))


def test_alibaba_with_its_nodes(replay, tmp_path):
    (nodes := tmp_path / "nodes").write_text(
        "sn,cpu_milli,memory_mib,gpu,model\np,9000,20000,2,P100\nt,2000,4096,1,T4\nplain,4000,4096,0,\n"
    )
    result = replay(ALIBABA, str(nodes))
    assert [(job.runs[0].node, job.started, job.finished) for job in result.jobs] == [
        ("t", 1000, 4800),
        ("p", 2000, 3000),
    ]
    assert result.summary.skipped == 1


def test_gpu_models_are_waived_on_nodes_that_name_none(replay):
    result = replay(ALIBABA, "1xcpus=16,gpus=4")
    assert result.summary.finished == 2 and "GPU models" in result.trace.notes[0]


def test_a_table_of_jobs_means_what_the_scenario_does(read):
    scenario = """job = [
        {name="etl", user="ann", tasks=2, cpus=0.5, memory="1.5G", duration=1250.5, time_limit="2h", gang=true},
        {name="load", at=30, user="bob", tasks=2, cpus=1, memory="1G", duration=[10, 20], after="etl"},
    ]"""
    table, trace = read(JOBS + "bad,soon,bob,1\nworse,1,bob,0\n")
    assert table.jobs == read(scenario)[0].jobs
    assert skipped(trace) == {"its at is wrong": 1, "one of its values is wrong": 1}


def test_sls_reduces_follow_maps_under_a_master(replay):
    tasks = [
        {"container.host": "/east/b", "container.start.ms": 1000, "container.end.ms": 21000},
        {"container.duration.ms": "5000", "count": 2, "container.type": "reduce", "container.memory-mb": 8192},
        {"container.host": "/west/a", "duration.ms": 1000, "container.priority": 30, "container.request.delay": 2000},
    ]
    job = {"job.start.ms": 3000, "job.id": "j", "job.queue.name": "prod.etl", "job.tasks": tasks}
    result = replay(lines_of(job, {"job.start.ms": 0, "job.tasks": []}))
    [replayed] = result.jobs
    assert [(run.start, run.end) for run in replayed.runs] == [(3, 28), (3, 23), (5, 6), (23, 28), (23, 28)]
    assert ([run.node for run in replayed.runs[1:3]], replayed.queue) == (["b", "a"], "root.prod.etl")
    assert skipped(result.trace) == {"it has no task that ran": 1}


def test_sls_counts_jobs_and_nodes(read):
    job = {"job.start.ms": 0, "job.count": 3, "am.vcores": 2, "job.tasks": [{"container.duration.ms": 1}]}
    scenario, _ = read(lines_of({"num.nodes": 4, "num.racks": 2}, job))
    assert [node.spec.rack for node in scenario.nodes] == ["rack0", "rack1"] * 2
    assert [job.spec.master.size["cpus"] for job in scenario.jobs] == [2] * 3


def test_rumen_takes_the_attempt_that_succeeded(replay, tmp_path):
    def task(*attempts):
        return {
            "attempts": [
                {"hostName": "/r\\.1/h\\.x", "startTime": 1, "finishTime": 1 + 1000 * seconds, "result": result}
                for seconds, result in attempts
            ]
        }

    maps, reduces = [task((10, "SUCCESS"), (3, "KILLED")), task()], [task((1, "FAILED"), (4, "FAILED"))]
    trace = lines_of({"jobID": "j", "submitTime": 1371222054499, "mapTasks": maps, "reduceTasks": reduces})
    runs = replay(trace).jobs[0].runs
    assert [(run.node, run.start, run.end) for run in runs] == [("h.x", 0, 14), ("h.x", 0, 10), ("h.x", 10, 14)]
    topology = {"name": "<root>", "children": [{"name": "r", "children": [{"name": "n\\.y", "children": []}]}]}
    (nodes := tmp_path / "nodes").write_text(lines_of(topology))
    assert replay(trace, str(nodes)).jobs[0].runs[0].node == "n.y"


def test_an_application_holds_its_mean_use(read):
    at = 1479202371000
    ended = {"id": "a", "startedTime": at, "launchTime": at + 5000, "finishedTime": at + 105_000}
    apps = [ended | {"memorySeconds": 614_400, "vcoreSeconds": 300}, ended | {"finishedTime": 0}]
    scenario, trace = read(lines_of({"apps": {"app": apps}}))
    [job] = scenario.jobs
    assert (job.spec.tasks, job.spec.size, job.work.durations) == (3, {"cpus": 1, "memory": 2 * GIB}, (100,))
    assert skipped(trace) == {"it had not ended": 1}


@pytest.mark.parametrize(
    ("queues", "expected"),
    [(["gpu", "default"], ["root.default", "root.gpu"]), (["batch"], ["root.batch"] * 2)],
)
def test_a_logs_queue_that_the_configuration_lacks_is_not_named(replay, queues, expected):
    result = replay(SACCT, config="".join(f'[[queue]]\nname = "{name}"\n' for name in queues))
    assert [(job.queue, job.state) for job in result.jobs] == [(queue, "succeeded") for queue in expected]
    assert any("(cpu" in note for note in result.trace.notes)


@pytest.mark.parametrize(
    "content",
    [
        '[[node]]\nname = "big"\ncpus = 4\nmemory = "10G"\nrack = "r"',
        "Name;CPUs;Memory;Rack\nbig;4;10G;r\n",
        '{"rack": "r", "nodes": [{"node": "big", "vcores": 4}]}',
    ],
)
def test_nodes_come_from_files_and_stand_in_for_a_scenarios_own(read, tmp_path, content):
    (nodes := tmp_path / "nodes").write_text(content)
    scenario, trace = read("node = [{cpus = 1}]", str(nodes), "2xcpus=8")
    first, *others = (node.spec for node in scenario.nodes)
    assert (first.name, first.rack, first.total) == ("big", "r", {"cpus": 4, "memory": 10 * GIB})
    assert len(others) == 2 and trace is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Dear reader,\nthis is a letter.", "no format that Treadle replays"),
        (SWF.encode("utf-16"), "not UTF-8"),
        (gzip.compress(SWF.encode())[:-20], "cut short"),
        ('{"job.start.ms": 0}\n{"job.start.ms": ', "line 2: this is not valid JSON"),
        ('{"a":' * 100_000, "nests too deeply"),
        ('{"apps": null}', "no job that can be replayed"),
        ('{"rack": "r", "nodes": []}', "--nodes"),
        ('{"workloads": []}', "generator"),
        ('{"job.start.ms": 0, "job.tasks": [{"count": 2000000000, "duration.ms": 1}]}', "at most"),
        ("job0\t49\t49\t740773\t2339561\t627471\n", "SWIM"),
        ("JobID|Elapsed|AllocCPUS\n1|00:01|1\n", "lacks the column Submit"),
        (dated(r"\2/05/\1 \4")(SACCT), "day or month may come first"),
        ("at;duration\n1.250;3\n", "line 2: '1.250' may have a decimal mark or a thousands separator"),
        ("at,cpus,durtion\n1,2,3\n", "Did you mean 'duration'"),
        ("at,duration,num_gpus\n1,2,3\n", "Did you mean 'gpus'"),
        ("at,duration,At\n1,2,3\n", "Two columns"),
        ("at,duration\nx,1\n", "1 because its at is wrong"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_replayed_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(Invalid, match=re.escape(cause)):
        read(content)


def test_the_limit_of_size_holds_for_what_is_unpacked(read, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 10_000)
    with pytest.raises(Invalid, match="more than the limit"):
        read(gzip.compress(SWF.encode() * 100))


def only_job(read, header, *rows):
    [job] = read("\n".join([header, *rows]))[0].jobs
    return job.spec.tasks, job.spec.size, job.work.durations[0], job.spec.time_limit


AT = "2024-03-14T13:20:00"


def test_sacct_with_commas_between_its_cells_and_within_them(read):
    tres = "billing=8,cpu=8,gres/gpu=2,mem=8G,node=2"
    header = "JobID,Submit,Elapsed,NodeList,JobName,ReqTRES,AllocTRES"
    row = f"1,{AT},01:00:00,n[1,3],a,b,billing=1,cpu=1,{tres}"
    assert only_job(read, header, row) == (2, {"cpus": 4, "memory": 4 * GIB, "gpus": 1}, 3600, None)


@pytest.mark.parametrize(("column", "job", "step"), [("User", "ann", ""), ("JobName", "mine", "batch")])
def test_sacct_steps_are_told_without_ids(read, column, job, step):
    rows = (f"{cell}|{AT}|01:00:00|4" for cell in (job, step))
    assert only_job(read, f"{column}|Submit|Elapsed|NCPUS", *rows) == (1, {"cpus": 4}, 3600, None)


@pytest.mark.parametrize(
    ("column", "gpus"), [("AllocGRES", "gpu:8"), ("ReqGRES", "gpu:8"), ("ReqGRES", "PER_NODE:gpu:v100:2")]
)
def test_sacct_of_older_releases_has_gpus_and_nodes_in_other_columns(read, column, gpus):
    job = only_job(read, f"JobID|Submit|Elapsed|NCPUS|NodeList|{column}", f"1|{AT}|01:00:00|8|n[01-02,07],g1|{gpus}")
    assert job == (4, {"cpus": 2, "gpus": 2}, 3600, None)


@pytest.mark.parametrize(("elapsed", "limit"), [("01:30:00", "3:00"), ("0,0625", "0,125"), ("1:30:00 AM", "3:00 AM")])
def test_sacct_durations_as_a_spreadsheet_saves_them(read, elapsed, limit):
    job = only_job(read, "JobID;Submit;Elapsed;NCPUS;Timelimit", f"1;{AT};{elapsed};1;{limit}")
    assert job[2:] == (5400, 10800)


def test_sacct_elapsed_that_may_be_hours_or_minutes_is_not_guessed(read):
    with pytest.raises(Invalid, match="HH:MM:SS"):
        read(f"JobID;Submit;Elapsed;NCPUS\n1;{AT};01:30;1")


@pytest.mark.parametrize("pattern", [r"Thu Mar \3 \4:00 \1", r"\1-\2-\3 \4:00 UTC", r"\2/\3/\1-\4:00"])
def test_sacct_in_other_time_formats(read, pattern):
    assert read(dated(pattern)(SACCT))[0] == read(SACCT)[0]


def test_applications_read_the_same_as_json_xml_or_a_table(read):
    app = {"id": "a", "user": "ann", "startedTime": 1479202371000, "finishedTime": 1479202471000}
    app |= {"memorySeconds": 614_400, "vcoreSeconds": 300}
    fields = "".join(f"<{key}>{value}</{key}>" for key, value in app.items())
    table = f"{';'.join(app)}\n{';'.join(map(str, app.values()))}\n"
    for saved in (f'<?xml version="1.0"?><apps><app>{fields}</app></apps>', table):
        assert read(saved)[0] == read(lines_of({"apps": {"app": [app]}}))[0]
    with pytest.raises(Invalid, match="has rounded its times"):
        read(table.replace("1479202371000", "1,4792E+12"))


def test_only_at_the_foot_is_total_a_sum(read):
    scenario, _ = read("name,duration\ntotal,5\nother,6\nTotal,11\n")
    assert [job.spec.name for job in scenario.jobs] == ["total", "other"]


def test_a_table_of_jobs_with_decimal_commas_before_units_and_durations_as_times_of_day(read):
    saved = "at;memory;tasks;duration\n12:00:30 AM;1,5G;2;1,5h\n1:00:00 PM;1G;1;1\n"
    assert read(saved)[0] == read("at,memory,tasks,duration\n30,1.5G,2,90m\n13h,1G,1,1\n")[0]


def test_a_job_with_no_date_among_dated_ones_does_not_come_in_1970(read):
    scenario, trace = read("name,at,duration\na,2024-03-14 10:00,60\nb,,60\nc,2024-03-14 11:00,60\n")
    assert [job.at for job in scenario.jobs] == [0, 3600] and trace.skipped[0].first.startswith("line 3")


def test_times_that_may_be_a_spreadsheets_days_are_refused_unless_one_has_a_unit(tmp_path):
    (path := tmp_path / "jobs.csv").write_text("at,duration\n45365.42,60\n45366.5,60\n")
    with pytest.raises(Invalid, match="seconds or a spreadsheet's count of days"):
        read_workload(str(path))
    path.write_text("at,duration\n45365s,60\n45366.5,60\n")
    assert [job.at for job in read_workload(str(path))[0].jobs] == [45365, 45366.5]


def test_a_gpu_task_that_was_never_deleted_is_named(tmp_path):
    (path := tmp_path / "pods.csv").write_text(ALIBABA.replace("1000,5000,1200", "1000,,1200"))
    assert "Jobs that have no deletion_time, so never end: 1." in read_workload(str(path))[1].notes


QUEUES_BY_GROUP = """
[[queue]]
name = "root"
submitters = []
[[queue]]
name = "root.etl"
submitters = ["@loaders"]
[[queue]]
name = "root.private"
submitters = ["boss"]
[[queue]]
name = "root.open"
submitters = ["*"]
"""


def applications_in(*queues):
    times = {"startedTime": 1479202371000, "finishedTime": 1479202471000, "memorySeconds": 1024, "vcoreSeconds": 100}
    return lines_of({"apps": {"app": [{"id": name, "user": "ann", "queue": name} | times for name in queues]}})


def test_a_user_is_taken_to_be_in_the_group_that_let_the_job_in(replay):
    result = replay(applications_in("etl", "private", "open"), config=QUEUES_BY_GROUP)
    assert {job.name: job.state for job in result.jobs} == {
        "etl": "succeeded",
        "private": "rejected",
        "open": "succeeded",
    }
    assert any(note.endswith("into their queue: 1 (loaders).") for note in result.trace.notes)


@pytest.mark.parametrize("rule", ['groups = ["staff"]\nqueue = "root.etl"', 'queue = "root.{group}"'])
def test_a_job_reaches_its_queue_under_rules_that_go_by_group(replay, rule):
    queues = '[[queue]]\nname = "root.etl"\n[[queue]]\nname = "root.default"\n'
    rules = f'[[placement]]\noverride = true\n{rule}\n[[placement]]\noverride = true\nqueue = "root.default"\n'
    result = replay(applications_in("etl", "default"), config=queues + rules)
    assert {job.name: job.queue for job in result.jobs} == {"etl": "root.etl", "default": "root.default"}


def test_fitting_words_no_refusal_for_users_whose_queue_is_unknown(read, monkeypatch):
    def wording(*_):
        pytest.fail("Wording a refusal looks at every queue.")

    monkeypatch.setattr(routing, "unknown", wording)
    monkeypatch.setattr(routing, "_with_choices", wording)
    config = '[[queue]]\nname = "a"\n[[queue]]\nname = "b"\n[[placement]]\nusers = ["boss"]\nqueue = "root.a"\n'
    scenario, _ = read(applications_in("gone", "b"), config=config)
    assert [job.spec.queue for job in scenario.jobs] == ["gone", "b"]


def test_an_applications_mean_use_is_not_rounded_up_again(replay):
    times = {"startedTime": 1479202371000, "finishedTime": 1479202471000}
    app = {"id": "a", "memorySeconds": 230_400, "vcoreSeconds": 110} | times  # Two tasks of 0.55 CPUs and 1,152M.
    config = '[scheduler]\ntask_step = {memory = "1G"}\n[[queue]]\nname = "default"\ntask_min = {cpus = 1}\n'
    for nodes in ([], ["1xcpus=1.1,memory=2304M"]):
        [job] = replay(lines_of({"apps": {"app": [app]}}), *nodes, config=config).jobs
        assert (job.state, job.finished) == ("succeeded", 100)
