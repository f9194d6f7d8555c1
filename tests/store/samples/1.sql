BEGIN TRANSACTION;
CREATE TABLE applications (job INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE counters (next_job BIGINT NOT NULL, next_run BIGINT NOT NULL, change BIGINT NOT NULL);
INSERT INTO "counters" VALUES(5,6,9);
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO "facts" VALUES('cluster_id',X'8EE050466539F1ED');
INSERT INTO "facts" VALUES('settings',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
INSERT INTO "facts" VALUES('settings_from_file',X'7B22717565756573223A5B7B226E616D65223A22726F6F74227D2C7B226E616D65223A22726F6F742E7465616D222C2267756172616E746565223A7B222A223A7B226261736973223A22706172656E74222C2276616C7565223A302E357D7D7D2C7B226E616D65223A22726F6F742E64656661756C74227D5D7D');
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, queue TEXT NOT NULL, state TEXT NOT NULL,
    record TEXT NOT NULL, set_aside TEXT
);
INSERT INTO "jobs" VALUES(1,'root','done','root.team','succeeded','{"id":1,"user":"root","groups":["root"],"spec":{},"queue":"root.team","state":"succeeded","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798895375.3584614,"started":1798895375.3584614,"finished":1798895375.728127,"exit_code":0,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":2,"succeeded":2,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(2,'root','failed','root.default','failed','{"id":2,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"failed","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798895375.7475555,"started":1798895375.7475555,"finished":1798895375.897803,"exit_code":1,"reason":"The task exited with status 1.","held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":1,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(3,'root','running','root.default','running','{"id":3,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"running","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798895375.9305232,"started":1798895375.9305232,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":1,"succeeded":0,"failed":0,"waiting_for":[],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
INSERT INTO "jobs" VALUES(4,'root','waiting','root.default','waiting','{"id":4,"user":"root","groups":["root"],"spec":{},"queue":"root.default","state":"waiting","size":{"cpus":1,"memory":2147483648},"priority":0,"time_limit":null,"submitted":1798895375.9638772,"started":null,"finished":null,"exit_code":null,"reason":null,"held":false,"resuming":false,"ending":null,"round":0,"next_task":0,"succeeded":0,"failed":0,"waiting_for":[3],"attempt":0,"failures":0,"asks":[],"avoid":[],"progress":null}',NULL);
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
INSERT INTO "nodes" VALUES('n1','{"spec":{"name":"n1","total":{"cpus":2,"memory":4294967296},"host":"127.0.0.1","rpc_port":36887,"http_port":36887,"instance":"f8cec558c61b3779.1.0d31dd4b-d6a7-47e7-b7cf-da2844fc3c3e","condition":{"containment":"cgroups v1"}},"changes":{},"state":"up","drain_deadline":null}');
CREATE TABLE notes (id INTEGER PRIMARY KEY, job BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, text TEXT NOT NULL);
CREATE TABLE past_use (
    queue TEXT NOT NULL, owner TEXT NOT NULL, part TEXT NOT NULL,
    amount DOUBLE PRECISION NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (queue, owner, part)
) WITHOUT ROWID;
INSERT INTO "past_use" VALUES('root.default','root','default',7.51237841904919823043e-02,1.79889537589780306812e+09);
INSERT INTO "past_use" VALUES('root.team','root','default',3.69665622711226327101e-01,1.79889537572812700273e+09);
CREATE TABLE reservations (id BIGINT PRIMARY KEY, archived SMALLINT NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE runs (
    job BIGINT NOT NULL, id BIGINT NOT NULL, task BIGINT NOT NULL, succeeded SMALLINT NOT NULL,
    change BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (job, id)
) WITHOUT ROWID;
INSERT INTO "runs" VALUES(1,1,0,1,3,'{"id":1,"job":1,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798895375.3584614,"ended":1798895375.728127,"deadline":null,"time_left":null,"outcome":"succeeded","exit_code":0,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":18354176,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(1,2,1,1,4,'{"id":2,"job":1,"task":1,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798895375.3584614,"ended":1798895375.728127,"deadline":null,"time_left":null,"outcome":"succeeded","exit_code":0,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":18354176,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(2,3,0,0,7,'{"id":3,"job":2,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798895375.7475555,"ended":1798895375.793193,"deadline":null,"time_left":null,"outcome":"failed","exit_code":1,"message":null,"failures":1,"again":true,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":18354176,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(2,4,0,0,8,'{"id":4,"job":2,"task":0,"attempt":2,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"ended","started":1798895375.793193,"ended":1798895375.897803,"deadline":null,"time_left":null,"outcome":"failed","exit_code":1,"message":null,"failures":2,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":18354176,"cpu_seconds":0.001,"out_of_memory":false}');
INSERT INTO "runs" VALUES(3,5,0,0,9,'{"id":5,"job":3,"task":0,"attempt":1,"round":0,"node":"n1","partition":"default","size":{"cpus":1,"memory":2147483648},"gpus":[],"state":"running","started":1798895375.9305232,"ended":null,"deadline":null,"time_left":null,"outcome":null,"exit_code":null,"message":null,"failures":0,"again":false,"priority":0,"request_id":0,"memory_is_limit":false,"address":null,"peak_memory":null,"cpu_seconds":null,"out_of_memory":false}');
CREATE TABLE schema_version (version INTEGER NOT NULL);
INSERT INTO "schema_version" VALUES(1);
CREATE TABLE specs (job INTEGER PRIMARY KEY, spec TEXT NOT NULL);
INSERT INTO "specs" VALUES(1,'{"name":"done","queue":"team","tasks":2}');
INSERT INTO "specs" VALUES(2,'{"name":"failed","retries":1}');
INSERT INTO "specs" VALUES(3,'{"name":"running"}');
INSERT INTO "specs" VALUES(4,'{"name":"waiting","after":[3]}');
CREATE TABLE submit_keys (
    owner TEXT NOT NULL, submit_key TEXT NOT NULL, job BIGINT NOT NULL, PRIMARY KEY (owner, submit_key)
) WITHOUT ROWID;
INSERT INTO "submit_keys" VALUES('root','e550afd00ab486879449ce6e6e79e323',1);
INSERT INTO "submit_keys" VALUES('root','434db69fb435c0d36cf65dcac647132a',2);
INSERT INTO "submit_keys" VALUES('root','65d97d5f5ab9e392a27c1c1decc31314',3);
INSERT INTO "submit_keys" VALUES('root','5a0537516de7f82c5038a492f3c19edd',4);
CREATE TABLE task_values (job BIGINT NOT NULL, page BIGINT NOT NULL, texts TEXT NOT NULL, PRIMARY KEY (job, page));
CREATE TABLE tokens (hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "tokens" VALUES('618b637b3b029c92517972c252b334148b76f2cf6eca04bf77ede838c361d506','52cd1ce64cb0','{"id":"52cd1ce64cb0","kind":"agent","user":null,"created_by":"root","created":1798895373.2037303,"expires":null}');
INSERT INTO "tokens" VALUES('a4702b2fb489aa19c9e296afb21ffc283358b4623f8a9377a9dd24b2775afe56','828c6cb6d951','{"id":"828c6cb6d951","kind":"user","user":"ann","created_by":"root","created":1798895375.9798074,"expires":null}');
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_by_name ON jobs (name, id);
CREATE INDEX jobs_by_queue ON jobs (queue, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_set_aside ON jobs (id) WHERE set_aside IS NOT NULL;
CREATE INDEX submit_keys_by_job ON submit_keys (job);
CREATE INDEX runs_by_task ON runs (job, task, id);
CREATE INDEX runs_by_change ON runs (job, change);
CREATE INDEX runs_not_succeeded ON runs (job, succeeded, id, task) WHERE succeeded = 0;
CREATE INDEX notes_by_job ON notes (job, id);
CREATE INDEX reservations_by_archived ON reservations (archived, id);
COMMIT;
