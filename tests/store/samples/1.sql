BEGIN TRANSACTION;
CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE counters (next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL);
INSERT INTO "counters" VALUES(5,6,9);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cluster_id',X'D2B6DBD2FB4ECE9D');
INSERT INTO "facts" VALUES('settings',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
INSERT INTO "facts" VALUES('settings_from_file',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
INSERT INTO "jobs" VALUES(1,'root','done','root.team','succeeded','{"id":1,"user":"root","groups":["root"],"spec":{},"queue":"root.team","state":"succeeded","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798896782.9949248,"started":1798896782.9949248,"finished":1798896783.2847881,"exit_code":0,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":2,"succeeded":2,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(2,'root','failed','root.default','failed','{"id":2,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"failed","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798896783.29558,"started":1798896783.29558,"finished":1798896783.3230772,"exit_code":1,"reason":"The task exited with status 1.","held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":1,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(3,'root','running','root.default','running','{"id":3,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"running","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798896783.3309345,"started":1798896783.3309345,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(4,'root','waiting','root.default','waiting','{"id":4,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"waiting","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798896783.3423357,"started":null,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":0,"succeeded":0,"failed":0,"waiting_for":[3],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
CREATE TABLE launches (job BIGINT NOT NULL, run BIGINT NOT NULL, launch TEXT NOT NULL, PRIMARY KEY (job, run));
INSERT INTO "launches" VALUES(1,0,'{"command":["true"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(2,0,'{"command":["false"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(3,0,'{"command":["sleep","600"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
INSERT INTO "launches" VALUES(4,0,'{"command":["true"],"env":{"PWD":"/","PATH":"/bin"},"cwd":"/"}');
CREATE TABLE lease (epoch BIGINT NOT NULL, holder TEXT NOT NULL, url TEXT NOT NULL, expires DOUBLE PRECISION NOT NULL);
INSERT INTO "lease" VALUES(0,'','',0.0);
CREATE TABLE managers (url TEXT PRIMARY KEY, seen DOUBLE PRECISION NOT NULL) WITHOUT ROWID;
CREATE TABLE masters_told (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "nodes" VALUES('n1','{"spec":{"name":"n1","total":{"cpus":2,"memory":4294967296},"host":"127.0.0.1","rpc_port":37485,"http_port":37485,"instance":"0013c9cec03c6a24.1.0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","condition":{"containment":"cgroups v1"}},"changes":{},"state":"up","drain_deadline":null}');
CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;
INSERT INTO "past_use" VALUES('root.default','root','default',1.37486456742796411129e-02,1.79889678332307720179e+09);
INSERT INTO "past_use" VALUES('root.team','root','default',2.8986334800717383775e-01,1.79889678328478813174e+09);
CREATE TABLE reservations (id BIGINT PRIMARY KEY, archived SMALLINT NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE run_changes (
    job BIGINT NOT NULL, run BIGINT NOT NULL, step BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL,
    cpus DOUBLE PRECISION NOT NULL, memory DOUBLE PRECISION NOT NULL, gpus DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (job, run, step)
) WITHOUT ROWID;
CREATE TABLE runs (
    job BIGINT NOT NULL, id BIGINT NOT NULL, task BIGINT NOT NULL, succeeded SMALLINT NOT NULL,
    change BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (job, id)
) WITHOUT ROWID;
INSERT INTO "runs" VALUES(1,1,0,1,3,'{"id":1,"job":1,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798896782.9949248,"ended":1798896783.2847881,"deadline":null,"time_left":null,"outcome":"succeeded","exit_code":0,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":21381120,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(1,2,1,1,4,'{"id":2,"job":1,"task":1,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798896782.9949248,"ended":1798896783.2847881,"deadline":null,"time_left":null,"outcome":"succeeded","exit_code":0,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":21381120,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(2,3,0,0,7,'{"id":3,"job":2,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798896783.29558,"ended":1798896783.3097982,"deadline":null,"time_left":null,"outcome":"failed","exit_code":1,"message":null,"failures":1,"again":true,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":21381120,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(2,4,0,0,8,'{"id":4,"job":2,"task":0,"attempt":2,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798896783.3097982,"ended":1798896783.3230772,"deadline":null,"time_left":null,"outcome":"failed","exit_code":1,"message":null,"failures":2,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":21381120,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(3,5,0,0,9,'{"id":5,"job":3,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"running","started":1798896783.3309345,"ended":null,"deadline":null,"time_left":null,"outcome":null,"exit_code":null,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":null,"cpu_seconds":null,"out_of_memory":false}');
CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO "schema_version" VALUES(1);
CREATE TABLE spans (
    job BIGINT NOT NULL, run BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION
);
INSERT INTO "spans" VALUES(1,1,1.79889678299492478371e+09,1.79889678328478813174e+09,20820,'root','root.team',1.0,2147483648.0,0.0,3.44990150315642278566e-03,1.0,21381120.0,2147483648.0);
INSERT INTO "spans" VALUES(1,2,1.79889678299492478371e+09,1.79889678328478813174e+09,20820,'root','root.team',1.0,2147483648.0,0.0,3.44990150315642278566e-03,1.0,21381120.0,2147483648.0);
INSERT INTO "spans" VALUES(2,3,1798896783.29558,1.79889678330979824062e+09,20820,'root','root.default',1.0,2147483648.0,0.0,7.0331745925280034215e-02,1.0,21381120.0,2147483648.0);
INSERT INTO "spans" VALUES(2,4,1.79889678330979824062e+09,1.79889678332307720179e+09,20820,'root','root.default',1.0,2147483648.0,0.0,7.53070956621660486662e-02,1.0,21381120.0,2147483648.0);
CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);
INSERT INTO "specs" VALUES(1,'{"name":"done","queue":"team","tasks":2}');
INSERT INTO "specs" VALUES(2,'{"name":"failed","retries":1}');
INSERT INTO "specs" VALUES(3,'{"name":"running"}');
INSERT INTO "specs" VALUES(4,'{"name":"waiting","after":[3]}');
CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;
INSERT INTO "submit_keys" VALUES('root','bb7a2d13819ca23a7f979873b1680c45',1);
INSERT INTO "submit_keys" VALUES('root','8c035943fb35295bdfa56a782942eb6d',2);
INSERT INTO "submit_keys" VALUES('root','7de6f0b631472250ed2bf07c80b24f9b',3);
INSERT INTO "submit_keys" VALUES('root','f4013d1ff64eca1f50e823c0abdb24e5',4);
CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));
CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('0c52923dc2996c118ea6b3ce4ffd55fc5894f570bcad8ab82d2a81158e907441','f5c5b0e5010c','{"id":"f5c5b0e5010c","kind":"agent","user":null,"created_by":"root","created":1798896782.2947023,"expires":null}');
INSERT INTO "tokens" VALUES('f21371938b1356f8e8483aa324527d464ff05e5251d5977e11f19d151d515c34','7d7f020b6fcb','{"id":"7d7f020b6fcb","kind":"user","user":"ann","created_by":"root","created":1798896783.3545587,"expires":null}');
CREATE TABLE usage_days (
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL, spans BIGINT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION,
    PRIMARY KEY (day, owner, queue)
) WITHOUT ROWID;
INSERT INTO "usage_days" VALUES(20820,'root','root.default',2,2.749729156494140625e-02,59049984.0,0.0,0.002,2.749729156494140625e-02,587922.890625,59049984.0);
INSERT INTO "usage_days" VALUES(20820,'root','root.team',2,5.79726696014404296875e-01,1244953600.0,0.0,0.002,5.79726696014404296875e-01,12395206.0546875,1244953600.0);
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_by_queue ON jobs (queue, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_set_aside ON jobs (id) WHERE set_aside IS NOT NULL;
CREATE INDEX submit_keys_by_job ON submit_keys (job);
CREATE INDEX runs_by_task ON runs (job, task, id);
CREATE INDEX runs_by_change ON runs (job, change);
CREATE INDEX runs_not_succeeded ON runs (job, succeeded, id, task) WHERE succeeded = 0;
CREATE INDEX spans_by_run ON spans (job, run);
CREATE INDEX spans_by_day ON spans (day);
CREATE INDEX notes_by_job ON notes (job, id);
CREATE INDEX reservations_by_archived ON reservations (archived, id);
COMMIT;
