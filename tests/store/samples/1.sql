BEGIN TRANSACTION;
CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, owner TEXT NOT NULL, proof TEXT NOT NULL,
    origin TEXT NOT NULL, request TEXT NOT NULL, changes TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79890615372475337987e+09,'root','account','socket, uid 0','POST /tokens','create token 54d3a775231e for agents');
INSERT INTO "audit" VALUES(2,1.79890615519492149355e+09,'','token 54d3a775231e','127.0.0.1','join','create token f64fbf10cfe1 for node n1');
INSERT INTO "audit" VALUES(3,1.79890615523509526255e+09,'root','account','socket, uid 0','POST /jobs','submit job 1');
INSERT INTO "audit" VALUES(4,1.79890615558774065972e+09,'root','account','socket, uid 0','POST /jobs','submit job 2');
INSERT INTO "audit" VALUES(5,1.79890615563333344456e+09,'root','account','socket, uid 0','POST /jobs','submit job 3');
INSERT INTO "audit" VALUES(6,1.79890615565519356722e+09,'root','account','socket, uid 0','POST /jobs','submit job 4');
INSERT INTO "audit" VALUES(7,1798906155.66308,'root','account','socket, uid 0','POST /tokens','create token 6b0cb197d7d8 for ann');
CREATE TABLE backlog (change INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE counters (next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL);
INSERT INTO "counters" VALUES(5,6,11);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cluster_id',X'C0439DF381062D84');
INSERT INTO "facts" VALUES('settings',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
INSERT INTO "facts" VALUES('settings_from_file',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
CREATE TABLE job_files (
    job BIGINT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (job, digest)
) WITHOUT ROWID;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
INSERT INTO "jobs" VALUES(1,'root','done','root.team','succeeded','{"id":1,"user":"root","groups":["root"],"spec":{},"queue":"root.team","state":"succeeded","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798906155.2350953,"started":1798906155.2350953,"finished":1798906155.5751202,"exit_code":0,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":2,"succeeded":2,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(2,'root','failed','root.default','failed','{"id":2,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"failed","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798906155.5877407,"started":1798906155.5877407,"finished":1798906155.622505,"exit_code":1,"reason":"The task exited with status 1.","held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":1,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(3,'root','running','root.default','running','{"id":3,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"running","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798906155.6333334,"started":1798906155.6333334,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(4,'root','waiting','root.default','waiting','{"id":4,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"waiting","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798906155.6551936,"started":null,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":0,"succeeded":0,"failed":0,"waiting_for":[3],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
CREATE TABLE launches (job BIGINT NOT NULL, run BIGINT NOT NULL, launch TEXT NOT NULL, PRIMARY KEY (job, run));
INSERT INTO "launches" VALUES(1,0,'{"command":["true"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(2,0,'{"command":["false"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(3,0,'{"command":["sleep","600"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(4,0,'{"command":["true"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
CREATE TABLE lease (epoch BIGINT NOT NULL, holder TEXT NOT NULL, url TEXT NOT NULL, expires DOUBLE PRECISION NOT NULL);
INSERT INTO "lease" VALUES(0,'','',0.0);
CREATE TABLE log_owners (owner TEXT PRIMARY KEY, bytes BIGINT NOT NULL) WITHOUT ROWID;
CREATE TABLE log_pieces (
    owner TEXT NOT NULL, of_job BIGINT NOT NULL, run BIGINT NOT NULL, stream SMALLINT NOT NULL, start BIGINT NOT NULL,
    data BLOB NOT NULL, PRIMARY KEY (owner, of_job, run, stream, start)
);
CREATE TABLE logs (
    job BIGINT NOT NULL, run BIGINT NOT NULL, node TEXT, stdout BIGINT NOT NULL, stderr BIGINT NOT NULL, error TEXT,
    PRIMARY KEY (job, run)
) WITHOUT ROWID;
INSERT INTO "logs" VALUES(1,1,'n1',0,0,NULL);
INSERT INTO "logs" VALUES(1,2,'n1',0,0,NULL);
INSERT INTO "logs" VALUES(2,3,'n1',0,0,NULL);
INSERT INTO "logs" VALUES(2,4,'n1',0,0,NULL);
CREATE TABLE managers (url TEXT PRIMARY KEY, seen DOUBLE PRECISION NOT NULL) WITHOUT ROWID;
CREATE TABLE masters_told (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "nodes" VALUES('n1','{"spec":{"name":"n1","total":{"cpus":2,"memory":4294967296},"host":"127.0.0.1","rpc_port":37995,"http_port":37995,"instance":"229b2e5a24612faf.1.0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","boot":"0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","condition":{"containment":"cgroups v1"}},"changes":{},"state":"up","drain_deadline":null}');
CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;
INSERT INTO "past_use" VALUES('root.default','root','default',1.73821447739826683009e-02,1.79890615562250494961e+09);
INSERT INTO "past_use" VALUES('root.team','root','default',3.40024948120068448709e-01,1.79890615557512021068e+09);
CREATE TABLE pruned_logs (of_job BIGINT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE reservations (id BIGINT PRIMARY KEY, archived SMALLINT NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE run_changes (
    job BIGINT NOT NULL, run BIGINT NOT NULL, step BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL,
    cpus DOUBLE PRECISION NOT NULL, memory DOUBLE PRECISION NOT NULL, gpus DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, run, step)
) WITHOUT ROWID;
CREATE TABLE runs (
    job BIGINT NOT NULL, id INTEGER PRIMARY KEY, task BIGINT NOT NULL, succeeded SMALLINT NOT NULL,
    change BIGINT NOT NULL, record TEXT NOT NULL
);
INSERT INTO "runs" VALUES(1,1,0,1,3,'{"id":1,"job":1,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798906155.2350953,"ended":1798906155.5751202,"outcome":"succeeded","exit_code":0,"peak_memory":18472960,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(1,2,1,1,4,'{"id":2,"job":1,"task":1,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798906155.2350953,"ended":1798906155.5751202,"outcome":"succeeded","exit_code":0,"peak_memory":18472960,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,3,0,0,8,'{"id":3,"job":2,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798906155.5877407,"ended":1798906155.6109025,"outcome":"failed","exit_code":1,"failures":1,"again":true,"peak_memory":18472960,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,4,0,0,9,'{"id":4,"job":2,"task":0,"attempt":2,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798906155.6109025,"ended":1798906155.622505,"outcome":"failed","exit_code":1,"failures":2,"peak_memory":18472960,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(3,5,0,0,11,'{"id":5,"job":3,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"running","started":1798906155.6333334}');
CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO "schema_version" VALUES(1);
CREATE TABLE spans (
    job BIGINT NOT NULL, run BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION
);
INSERT INTO "spans" VALUES(1,1,1.79890615523509526255e+09,1.79890615557512021068e+09,20820,'root','root.team',1.0,2147483648.0,0.0,2.9409606722349680534e-03,1.0,18472960.0,2147483648.0);
INSERT INTO "spans" VALUES(1,2,1.79890615523509526255e+09,1.79890615557512021068e+09,20820,'root','root.team',1.0,2147483648.0,0.0,2.9409606722349680534e-03,1.0,18472960.0,2147483648.0);
INSERT INTO "spans" VALUES(2,3,1.79890615558774065972e+09,1.79890615561090254784e+09,20820,'root','root.default',1.0,2147483648.0,0.0,4.31743731214229847781e-02,1.0,18472960.0,2147483648.0);
INSERT INTO "spans" VALUES(2,4,1.79890615561090254784e+09,1.79890615562250494961e+09,20820,'root','root.default',1.0,2147483648.0,0.0,8.61890514548742520117e-02,1.0,18472960.0,2147483648.0);
CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);
INSERT INTO "specs" VALUES(1,'{"name":"done","queue":"team","tasks":2}');
INSERT INTO "specs" VALUES(2,'{"name":"failed","retries":1}');
INSERT INTO "specs" VALUES(3,'{"name":"running"}');
INSERT INTO "specs" VALUES(4,'{"name":"waiting","after":[3]}');
CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;
INSERT INTO "submit_keys" VALUES('root','57496758deda63a9655b3247c9a77bed',1);
INSERT INTO "submit_keys" VALUES('root','0f48a31f22850169504f1d236cb8bbf0',2);
INSERT INTO "submit_keys" VALUES('root','2eea459b1d16154cad30c16914375631',3);
INSERT INTO "submit_keys" VALUES('root','37404c84927921592cab0791f1994b15',4);
CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));
CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, node TEXT) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('338740b967247a2b670174346f3b209821e5b9799a4b2a9763ac7d0f21862a10','54d3a775231e','{"id":"54d3a775231e","kind":"agent","user":null,"created_by":"root","created":1798906153.7247164,"expires":1798992553.7247164,"users":null,"node":null,"joined_with":null}',NULL);
INSERT INTO "tokens" VALUES('3d14d35d0178b1fa95ba7701423ebc6b14d00bcbead080d5e08c5bd386c2bf69','6b0cb197d7d8','{"id":"6b0cb197d7d8","kind":"user","user":"ann","created_by":"root","created":1798906155.6630619,"expires":1806682155.6630619,"users":null,"node":null,"joined_with":null}',NULL);
INSERT INTO "tokens" VALUES('474614a22c98009c9e71ed3bc818072402a2c3411ddaacf31ecdada43c43f0c7','f64fbf10cfe1','{"id":"f64fbf10cfe1","kind":"agent","user":null,"created_by":"root","created":1798906155.1949902,"expires":1806682155.1949902,"users":null,"node":"n1","joined_with":"54d3a775231e"}','n1');
CREATE TABLE upload_pieces (
    owner TEXT NOT NULL, digest TEXT NOT NULL, start BIGINT NOT NULL, data BLOB NOT NULL,
    PRIMARY KEY (owner, digest, start)
);
CREATE TABLE uploads (
    owner TEXT NOT NULL, digest TEXT NOT NULL, size BIGINT NOT NULL, stored BIGINT NOT NULL, whole SMALLINT NOT NULL,
    used DOUBLE PRECISION NOT NULL, PRIMARY KEY (owner, digest)
) WITHOUT ROWID;
CREATE TABLE usage_days (
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL, spans BIGINT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION,
    PRIMARY KEY (day, owner, queue)
) WITHOUT ROWID;
INSERT INTO "usage_days" VALUES(20820,'root','root.default',2,3.476428985595703125e-02,74655744.0,0.0,0.002,3.476428985595703125e-02,642199.3359375,74655744.0);
INSERT INTO "usage_days" VALUES(20820,'root','root.team',2,6.80049896240234375e-01,1460396032.0,0.0,0.002,6.80049896240234375e-01,12562534.53125,1460396032.0);
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_by_queue ON jobs (queue, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_set_aside ON jobs (id) WHERE set_aside IS NOT NULL;
CREATE INDEX submit_keys_by_job ON submit_keys (job);
CREATE INDEX runs_by_job ON runs (job, id);
CREATE INDEX runs_by_task ON runs (job, task, id);
CREATE INDEX runs_by_change ON runs (job, change);
CREATE INDEX runs_not_succeeded ON runs (job, succeeded, id, task) WHERE succeeded = 0;
CREATE INDEX spans_by_run ON spans (job, run);
CREATE INDEX spans_by_day ON spans (day);
CREATE INDEX logs_by_node ON logs (node, run) WHERE node IS NOT NULL;
CREATE INDEX job_files_by_upload ON job_files (owner, digest);
CREATE INDEX notes_by_job ON notes (job, id);
CREATE INDEX reservations_by_archived ON reservations (archived, id);
CREATE INDEX tokens_by_node ON tokens (node);
COMMIT;
