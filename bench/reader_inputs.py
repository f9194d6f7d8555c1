"""Generated files for every reader, in several shapes. Each function takes a count, and gives the text of its files."""

import json

CAPACITY = "yarn.scheduler.capacity."
EPOCH = 1_700_000_000


def each(count, pattern, separator="\n"):
    return separator.join(pattern.replace("$", str(number)) for number in range(count))


def configuration(keys, prefix=""):
    rows = (f"<property><name>{prefix}{key}</name><value>{value}</value></property>" for key, value in keys.items())
    return "\n".join(["<configuration>", *rows, "</configuration>"])


def weighted(parent, count):
    return {f"{parent}.queues": each(count, "q$", ",")} | {f"{parent}.q{n}.capacity": "1w" for n in range(count)}


def capacity(keys):
    return {"capacity-scheduler.xml": configuration(keys, CAPACITY)}


def fair(body):
    return {"fair-scheduler.xml": f"<allocations>\n{body}\n</allocations>"}


def toml_wide(count):
    return {"treadle.toml": each(count, '[[queue]]\nname = "q$"\nlimit = { cpus = 8 }\nsubmitters = ["u$", "@g$"]')}


def toml_deep(count):
    return {"treadle.toml": each(count // 30, f'[[queue]]\nname = "q${".sub" * 29}"\nweight = 2')}


def toml_users(count):
    weights = f'[[queue]]\nname = "root"\nuser_weights = {{ {each(count, "u$ = 2", ", ")} }}\n'
    rules = each(count, '[[queue]]\nname = "q$"\n[[placement]]\nusers = ["u$"]\nqueue = "q$"')
    return {"treadle.toml": weights + rules}


def toml_partitions(count):
    queue = '[[queue]]\nname = "q$"\npartitions = { p$ = { guarantee = "50%" } }'
    return {"treadle.toml": each(count, f'[[partition]]\nname = "p$"\n{queue}')}


def toml_errors(count):
    return {"treadle.toml": each(count, '[[queue]]\nname = "team$"\n[[placement]]\nqueue = "tema$"')}


def capacity_wide(count):
    return capacity(weighted("root", count))


def capacity_deep(count):
    keys = weighted("root", count // 30)
    for top in range(count // 30):
        for depth in range(29):
            keys |= weighted(f"root.q{top}" + ".q0" * depth, 1)
    return capacity(keys)


def capacity_users(count):
    keys = {f"root.user-settings.u{n}.weight": 2 for n in range(count)}
    keys |= {f"user.u{n}.max-parallel-apps": 5 for n in range(count)}
    return capacity(weighted("root", count) | keys | {"queue-mappings": each(count, "u:u$:q$", ",")})


def capacity_labels(count):
    keys = weighted("root", 1) | weighted("root.q0", count) | {"root.q0.accessible-node-labels": each(count, "l$", ",")}
    for n in range(count):
        keys |= {f"{queue}.accessible-node-labels.l{n}.capacity": "1w" for queue in ("root.q0", f"root.q0.q{n}")}
    return capacity(keys)


def capacity_errors(count):
    keys = {f"root.gone{n}.capacity": 5 for n in range(count)} | {"queue-mappings": each(count, "u:u$:qq$", ",")}
    return capacity(weighted("root", count) | keys)


def fair_wide(count):
    queue = '<queue name="q$"><minResources>1024 mb, 1 vcores</minResources><aclSubmitApps>u$</aclSubmitApps></queue>'
    return fair(each(count, f'{queue}<user name="u$"><maxRunningApps>5</maxRunningApps></user>'))


def fair_deep(count):
    return fair(each(count // 30, '<queue name="q$"><weight>2</weight>' * 30 + "</queue>" * 30))


def fair_errors(count):
    rules = each(count, '<rule name="default" queue="q$.gone" create="false"/>')
    queues = each(count, '<queue name="q$" type="parent"><wieght>2</wieght></queue>')
    return fair(f"{queues}<queuePlacementPolicy>{rules}</queuePlacementPolicy>")


def site_properties(count):
    keys = {f"yarn.nodemanager.some-setting-{n}": "${yarn.home}/x" for n in range(count)}
    keys |= {f"hadoop.proxyuser.u{n}.hosts": f"h{n}" for n in range(count)}
    return {".": "", "yarn-site.xml": configuration(keys | {"yarn.home": "/opt"})} | capacity_wide(2)


def site_hosts(count):
    keys = {"yarn.resourcemanager.nodes.include-path": "in", "yarn.resourcemanager.nodes.exclude-path": "out.xml"}
    keys |= {"net.topology.node.switch.mapping.impl": "TableMapping", "net.topology.table.file.name": "racks"}
    files = {"in": each(count, "n$"), "out.xml": f"<hosts>{each(count, '<host><name>n$</name></host>')}</hosts>"}
    return {".": "", "yarn-site.xml": configuration(keys), "racks": each(count, "n$ /r$")} | files | capacity_wide(2)


def scenario(count):
    job = '[[job]]\nname = "j$"\nat = $\nuser = "u$"\nduration = "5m"\nmemory = "2G"'
    return {"day.toml": each(count, f'[[node]]\nname = "n$"\ncpus = 8\n{job}\n[[event]]\ndo = "kill"\njob = "j$"')}


def scenario_stages(count):
    stages = f'[[job]]\nname = "map"\ncount = {count}\n[[job]]\nname = "reduce"\ncount = {count}\nafter = "map"'
    return {"day.toml": f"[[node]]\ncpus = 8\n{stages}"}


def scenario_errors(count):
    return {"day.toml": each(count, '[[job]]\nname = "train$"\nafter = "trian$"')}


def swf(count):
    return {"log.swf": "; MaxProcs: 64\n" + each(count, "$ $ 5 100 4 -1 2048 4 200 -1 1 $ 3 -1 1 -1 -1 -1")}


def sacct(count):
    times = "2024-03-01T10:00:00|2024-03-01T10:05:00|2024-03-01T11:00:00"
    row = f"$|u$|p|{times}|COMPLETED|2|8|cpu=8,mem=16G,gres/gpu=2|02:00:00\n$.batch|||{times}|COMPLETED|1|4||"
    return {
        "jobs.log": "JobID|User|Partition|Submit|Start|End|State|NNodes|NCPUS|AllocTRES|Timelimit\n" + each(count, row)
    }


def sacct_and_queues(count):
    return sacct(count) | toml_wide(count // 10)


def sacct_resaved(count):
    row = "$;u$;03/04/2024 10:00;13/04/2024 10:05;13/04/2024 11:00;1.024;1,5G"
    return {"jobs.csv": "Our jobs\n\nJobID;User;Submit;Start;End;NCPUS;ReqMem\n" + each(count, row) + "\n0;u;;;;0,5;"}


def job_table(count):
    return {"jobs.csv": "name,at,user,queue,cpus,memory,duration\n" + each(count, "j$,$,u$,q$,2,4G,90")}


def job_table_errors(count):
    return {"jobs.csv": "name,at,cpus,memory,duration\nj,0,1,1G,5\n" + each(count, "j$,$,two,4$X,soon")}


def alibaba(count):
    header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,scheduled_time,deletion_time\n"
    return {"pods.csv": header + each(count, "p$,4000,8192,1,500,T4|V100,$,$,9999999")}


def sls(count):
    tasks = [{"container.host": f"/r/h{n}", "container.duration.ms": 900} for n in range(5)]
    return {"sls.json": each(count // 5, json.dumps({"job.id": "j$", "job.start.ms": "$", "job.tasks": tasks}))}


def rumen_one_job(count):
    attempt = {"startTime": 1, "finishTime": 901, "result": "SUCCESS"}
    tasks = [{"attempts": [attempt | {"hostName": f"/r/h{n}"}]} for n in range(count)]
    return {"rumen.json": json.dumps({"jobID": "j", "submitTime": 0, "mapTasks": tasks})}


_APP = {"id": "a$", "user": "u$", "startedTime": EPOCH * 1000, "finishedTime": EPOCH * 1000 + 60_000}
_APP |= {"memorySeconds": 500_000, "vcoreSeconds": 300}


def apps_json(count):
    return {"apps.json": f'{{"apps": {{"app": [{each(count, json.dumps(_APP), ",")}]}}}}'}


def apps_xml(count):
    fields = "".join(f"<{key}>{value}</{key}>" for key, value in _APP.items())
    return {"apps.xml": f"<apps>{each(count, f'<app>{fields}</app>')}</apps>"}


def node_table(count):
    return {"nodes.csv": "name,cpus,memory,rack\n" + each(count, "n$,8,32G,r$")}


def job_file(count):
    commands = each(count, '"echo $"', ", ")
    return {"job.toml": f"commands = [{commands}]\n[env]\n" + each(count, 'V$ = "$"')}


def script_options(count):
    return {"job.sh": "#!/bin/sh\n" + each(count, "#TREADLE --env V$=$\n#SBATCH --comment=c$") + "\nsrun true"}


def script_long(count):
    return {"job.sh": "#!/bin/sh\n#SBATCH -c 2\n" + each(count, "(cd d$ && ./run --seed $ | tee log); echo 'done'")}


def commands(count):
    return {"commands.txt": each(count, "A=$ ./run 'a # b' \\\n  --seed $ &&\n  echo ok  # a remark")}


def commands_one_line(count):
    return {"commands.txt": each(count, 'A$="a b" ./run \\') + "\n# end"}
