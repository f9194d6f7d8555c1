BEGIN TRANSACTION;
CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, owner TEXT NOT NULL, proof TEXT NOT NULL,
    origin TEXT NOT NULL, request TEXT NOT NULL, changes TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79890721979295706745e+09,'root','account','socket, uid 0','POST /tokens','create token 8ee04955fdea for agents');
INSERT INTO "audit" VALUES(2,1.79890722259102773671e+09,'','token 8ee04955fdea','127.0.0.1','join','create token eb65ede162a8 for node n1');
INSERT INTO "audit" VALUES(3,1.79890722273579263686e+09,'root','account','socket, uid 0','POST /jobs','submit job 1');
INSERT INTO "audit" VALUES(4,1.79890722309080553051e+09,'root','account','socket, uid 0','POST /jobs','submit job 2');
INSERT INTO "audit" VALUES(5,1.79890722326571559901e+09,'root','account','socket, uid 0','POST /jobs','submit job 3');
INSERT INTO "audit" VALUES(6,1.79890722331910109512e+09,'root','account','socket, uid 0','POST /jobs','submit job 4');
INSERT INTO "audit" VALUES(7,1.79890722333860921854e+09,'root','account','socket, uid 0','POST /tokens','create token 11fbf8d03310 for ann');
CREATE TABLE backlog (change INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE counters (
    next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL, job_count BIGINT NOT NULL
);
INSERT INTO "counters" VALUES(5,6,11,4);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cluster_id',X'D2020D0CD19208C2');
INSERT INTO "facts" VALUES('settings',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
INSERT INTO "facts" VALUES('settings_from_file',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
CREATE TABLE job_files (
    job BIGINT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (job, digest)
) WITHOUT ROWID;
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
INSERT INTO "jobs" VALUES(1,'root','done','root.team','succeeded','{"id":1,"user":"root","groups":["root"],"spec":{},"queue":"root.team","state":"succeeded","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798907222.7357926,"started":1798907222.7357926,"finished":1798907222.9986706,"exit_code":0,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":2,"succeeded":2,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(2,'root','failed','root.default','failed','{"id":2,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"failed","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798907223.0908055,"started":1798907223.0908055,"finished":1798907223.2465792,"exit_code":1,"reason":"The task exited with status 1.","held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":1,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(3,'root','running','root.default','running','{"id":3,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"running","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798907223.2657156,"started":1798907223.2657156,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(4,'root','waiting','root.default','waiting','{"id":4,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"waiting","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798907223.319101,"started":null,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":0,"succeeded":0,"failed":0,"waiting_for":[3],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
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
CREATE TABLE managers (url TEXT PRIMARY KEY, seen DOUBLE PRECISION NOT NULL) WITHOUT ROWID;
CREATE TABLE masters_told (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "nodes" VALUES('n1','{"spec":{"name":"n1","total":{"cpus":2,"memory":4294967296},"host":"127.0.0.1","rpc_port":36673,"http_port":36673,"instance":"35b61e11685ed1c2.1.0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","boot":"0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","condition":{"containment":"cgroups v1"}},"changes":{},"state":"up","drain_deadline":null}');
CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;
INSERT INTO "past_use" VALUES('root.default','root','default',0.0778868176721437,1.79890722324657917029e+09);
INSERT INTO "past_use" VALUES('root.team','root','default',2.62877941131604786484e-01,1.79890722299867057793e+09);
CREATE TABLE pruned_logs (of_job BIGINT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;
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
INSERT INTO "runs" VALUES(1,1,0,1,3,'{"id":1,"job":1,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798907222.7357926,"ended":1798907222.9986706,"outcome":"succeeded","exit_code":0,"peak_memory":18247680,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(1,2,1,1,4,'{"id":2,"job":1,"task":1,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798907222.7357926,"ended":1798907222.9986706,"outcome":"succeeded","exit_code":0,"peak_memory":18247680,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,3,0,0,8,'{"id":3,"job":2,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798907223.0908055,"ended":1798907223.1208994,"outcome":"failed","exit_code":1,"failures":1,"again":true,"peak_memory":18247680,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(2,4,0,0,9,'{"id":4,"job":2,"task":0,"attempt":2,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798907223.1208994,"ended":1798907223.2465792,"outcome":"failed","exit_code":1,"failures":2,"peak_memory":18247680,"cpu_seconds":0.001}');
INSERT INTO "runs" VALUES(3,5,0,0,11,'{"id":5,"job":3,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"running","started":1798907223.2657156}');
CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO "schema_version" VALUES(1);
CREATE TABLE spans (
    job BIGINT NOT NULL, run BIGINT NOT NULL, started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION NOT NULL,
    day BIGINT NOT NULL, owner TEXT NOT NULL, queue TEXT NOT NULL,
    cpus DOUBLE PRECISION, memory DOUBLE PRECISION, gpus DOUBLE PRECISION, cpus_used DOUBLE PRECISION,
    cpus_measured DOUBLE PRECISION, memory_used DOUBLE PRECISION, memory_measured DOUBLE PRECISION
);
INSERT INTO "spans" VALUES(1,1,1.79890722273579263686e+09,1.79890722299867057793e+09,20820,'root','root.team',1.0,2147483648.0,0.0,3.80404683517898776351e-03,1.0,18247680.0,2147483648.0);
INSERT INTO "spans" VALUES(1,2,1.79890722273579263686e+09,1.79890722299867057793e+09,20820,'root','root.team',1.0,2147483648.0,0.0,3.80404683517898776351e-03,1.0,18247680.0,2147483648.0);
INSERT INTO "spans" VALUES(2,3,1.79890722309080553051e+09,1.79890722312089943891e+09,20820,'root','root.default',1.0,2147483648.0,0.0,3.32293163686491407893e-02,1.0,18247680.0,2147483648.0);
INSERT INTO "spans" VALUES(2,4,1.79890722312089943891e+09,1.79890722324657917029e+09,20820,'root','root.default',1.0,2147483648.0,0.0,7.95673247473626527037e-03,1.0,18247680.0,2147483648.0);
CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);
INSERT INTO "specs" VALUES(1,'{"name":"done","queue":"team","tasks":2}');
INSERT INTO "specs" VALUES(2,'{"name":"failed","retries":1}');
INSERT INTO "specs" VALUES(3,'{"name":"running"}');
INSERT INTO "specs" VALUES(4,'{"name":"waiting","after":[3]}');
CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;
INSERT INTO "submit_keys" VALUES('root','b694039393f59747082b1234faa6f5c5',1);
INSERT INTO "submit_keys" VALUES('root','bc71987875d4c281dd93fa928784925f',2);
INSERT INTO "submit_keys" VALUES('root','8f214d6e616759d3a0f26f71d3aa168b',3);
INSERT INTO "submit_keys" VALUES('root','6d402e7456e2d665a72c3eda8a26dc4f',4);
CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));
CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, node TEXT) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('3c5d6510aa781fa4347c5e2f4fb2392f1eea69cb37ea733ab35b6ff22c32c077','eb65ede162a8','{"id":"eb65ede162a8","kind":"agent","user":null,"created_by":"root","created":1798907222.5911078,"expires":1806683222.5911078,"users":null,"node":"n1","joined_with":"8ee04955fdea"}','n1');
INSERT INTO "tokens" VALUES('7a7a17dada059ba2ea8c9d50cafe19641ea2057c38917560c1bf0efb3330d336','11fbf8d03310','{"id":"11fbf8d03310","kind":"user","user":"ann","created_by":"root","created":1798907223.3385854,"expires":1806683223.3385854,"users":null,"node":null,"joined_with":null}',NULL);
INSERT INTO "tokens" VALUES('ef38021ce89ff9c274d3c8619eeb7324a563287f943213f906a5cbb684e1762c','8ee04955fdea','{"id":"8ee04955fdea","kind":"agent","user":null,"created_by":"root","created":1798907219.7929223,"expires":1798993619.7929223,"users":null,"node":null,"joined_with":null}',NULL);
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
INSERT INTO "usage_days" VALUES(20820,'root','root.default',2,1.55773639678955078125e-01,334521344.0,0.0,0.002,1.55773639678955078125e-01,2.84250752929687500007e+06,334521344.0);
INSERT INTO "usage_days" VALUES(20820,'root','root.team',2,5.2575588226318359375e-01,1129052160.0,0.0,0.002,5.2575588226318359375e-01,9593825.09765625,1129052160.0);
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
CREATE INDEX logs_by_node ON logs (node, run) WHERE node IS NOT NULL;
CREATE INDEX job_files_by_upload ON job_files (owner, digest);
CREATE INDEX notes_by_job ON notes (job, id);
CREATE INDEX reservations_by_archived ON reservations (archived, id);
CREATE INDEX tokens_by_node ON tokens (node);
COMMIT;
