BEGIN TRANSACTION;
CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, owner TEXT NOT NULL, proof TEXT NOT NULL,
    origin TEXT NOT NULL, request TEXT NOT NULL, changes TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79889831113973736758e+09,'root','account','socket, uid 0','POST /tokens','create token 842213a144d0 for agents');
INSERT INTO "audit" VALUES(2,1.79889831395206093792e+09,'','token 842213a144d0','127.0.0.1','join','create token 6bdd749e0f6c for node n1');
INSERT INTO "audit" VALUES(3,1.79889831400291180614e+09,'root','account','socket, uid 0','POST /jobs','submit job 1');
INSERT INTO "audit" VALUES(4,1.79889831457137560838e+09,'root','account','socket, uid 0','POST /jobs','submit job 2');
INSERT INTO "audit" VALUES(5,1.79889831464675855636e+09,'root','account','socket, uid 0','POST /jobs','submit job 3');
INSERT INTO "audit" VALUES(6,1.79889831469530367845e+09,'root','account','socket, uid 0','POST /jobs','submit job 4');
INSERT INTO "audit" VALUES(7,1.79889831471876859665e+09,'root','account','socket, uid 0','POST /tokens','create token 6032041f6504 for ann');
CREATE TABLE counters (next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL);
INSERT INTO "counters" VALUES(5,6,9);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cluster_id',X'1ABCC7D2E57B1BFD');
INSERT INTO "facts" VALUES('settings',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
INSERT INTO "facts" VALUES('settings_from_file',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
CREATE TABLE job_files (
    job BIGINT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (job, digest)
) WITHOUT ROWID;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
INSERT INTO "jobs" VALUES(1,'root','done','root.team','succeeded','{"id":1,"user":"root","groups":["root"],"spec":{},"queue":"root.team","state":"succeeded","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798898314.0029118,"started":1798898314.0029118,"finished":1798898314.5587032,"exit_code":0,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":2,"succeeded":2,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(2,'root','failed','root.default','failed','{"id":2,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"failed","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798898314.5713756,"started":1798898314.5713756,"finished":1798898314.6358383,"exit_code":1,"reason":"The task exited with status 1.","held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":1,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(3,'root','running','root.default','running','{"id":3,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"running","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798898314.6467586,"started":1798898314.6467586,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(4,'root','waiting','root.default','waiting','{"id":4,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"waiting","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798898314.6953037,"started":null,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":0,"succeeded":0,"failed":0,"waiting_for":[3],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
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
INSERT INTO "nodes" VALUES('n1','{"spec":{"name":"n1","total":{"cpus":2,"memory":4294967296},"host":"127.0.0.1","rpc_port":46269,"http_port":46269,"instance":"3934210b43d3e0bf.1.0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","boot":"0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","condition":{"containment":"cgroups v1"}},"changes":{},"state":"up","drain_deadline":null}');
CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;
INSERT INTO "past_use" VALUES('root.default','root','default',3.22313303140046650274e-02,1.79889831463583827015e+09);
INSERT INTO "past_use" VALUES('root.team','root','default',5.55791378021228243966e-01,1.79889831455870318407e+09);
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
INSERT INTO "runs" VALUES(1,1,0,1,3,'{"id":1,"job":1,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798898314.0029118,"ended":1798898314.5587032,"outcome":"succeeded","exit_code":0,"peak_memory":21606400,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(1,2,1,1,4,'{"id":2,"job":1,"task":1,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798898314.0029118,"ended":1798898314.5587032,"outcome":"succeeded","exit_code":0,"peak_memory":21606400,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,3,0,0,7,'{"id":3,"job":2,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798898314.5713756,"ended":1798898314.6117215,"outcome":"failed","exit_code":1,"failures":1,"again":true,"peak_memory":21606400,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,4,0,0,8,'{"id":4,"job":2,"task":0,"attempt":2,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798898314.6117215,"ended":1798898314.6358383,"outcome":"failed","exit_code":1,"failures":2,"peak_memory":21606400,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(3,5,0,0,9,'{"id":5,"job":3,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"running","started":1798898314.6467586}');
CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO "schema_version" VALUES(1);
CREATE TABLE spans (
    job BIGINT NOT NULL, run BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION
);
INSERT INTO "spans" VALUES(1,1,1.79889831400291180614e+09,1.79889831455870318407e+09,20820,'root','root.team',1.0,2147483648.0,0.0,1.79923625940412454729e-03,1.0,21606400.0,2147483648.0);
INSERT INTO "spans" VALUES(1,2,1.79889831400291180614e+09,1.79889831455870318407e+09,20820,'root','root.team',1.0,2147483648.0,0.0,1.79923625940412454729e-03,1.0,21606400.0,2147483648.0);
INSERT INTO "spans" VALUES(2,3,1.79889831457137560838e+09,1.79889831461172151568e+09,20820,'root','root.default',1.0,2147483648.0,0.0,2.47856615235517649398e-02,1.0,21606400.0,2147483648.0);
INSERT INTO "spans" VALUES(2,4,1.79889831461172151568e+09,1.79889831463583827015e+09,20820,'root','root.default',1.0,2147483648.0,0.0,4.14649491364566524786e-02,1.0,21606400.0,2147483648.0);
CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);
INSERT INTO "specs" VALUES(1,'{"name":"done","queue":"team","tasks":2}');
INSERT INTO "specs" VALUES(2,'{"name":"failed","retries":1}');
INSERT INTO "specs" VALUES(3,'{"name":"running"}');
INSERT INTO "specs" VALUES(4,'{"name":"waiting","after":[3]}');
CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;
INSERT INTO "submit_keys" VALUES('root','b8c4e90d2baf901510ace531b7a17343',1);
INSERT INTO "submit_keys" VALUES('root','1364836d43d1742b560085c6df94c22a',2);
INSERT INTO "submit_keys" VALUES('root','83750e2da96838c027e97d2f078c2935',3);
INSERT INTO "submit_keys" VALUES('root','11801051992f280e5f7b68d9b8edfa83',4);
CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));
CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('4c2b340769213d533c7a07d67bfd459f9daea1e0d2b6450efc08ba20445c6bbe','6bdd749e0f6c','{"id":"6bdd749e0f6c","kind":"agent","user":null,"created_by":"root","created":1798898313.9521222,"expires":1806674313.9521222,"users":null,"node":"n1","joined_with":"842213a144d0"}');
INSERT INTO "tokens" VALUES('d2cd0d32fa41f3cf5b3dea844c8c59bbc22460fa86f0255da70111fab0a2b9f7','6032041f6504','{"id":"6032041f6504","kind":"user","user":"ann","created_by":"root","created":1798898314.7187464,"expires":1806674314.7187464,"users":null,"node":null,"joined_with":null}');
INSERT INTO "tokens" VALUES('f81728f4cc8399aab7f984e52b604ec883d31c0f007fea548d0a2d3b9410adbb','842213a144d0','{"id":"842213a144d0","kind":"agent","user":null,"created_by":"root","created":1798898311.1396918,"expires":1798984711.1396918,"users":null,"node":null,"joined_with":null}');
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
INSERT INTO "usage_days" VALUES(20820,'root','root.default',2,6.44626617431640625e-02,138432512.0,0.0,0.002,6.44626617431640625e-02,1392806.0546875,138432512.0);
INSERT INTO "usage_days" VALUES(20820,'root','root.team',2,1.11158275604248046875e+00,2387105792.0,0.0,0.002,1.11158275604248046875e+00,2.40173016601562500007e+07,2387105792.0);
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
COMMIT;
