"""The node's part in YARN applications.

In the agent: `door` and `service` take masters' calls, `web` and `map_output` serve MapReduce's shuffle, and
`scratch` keeps each job's folder.
In the keeper, as the job's user: `program` starts a container, with `cache`, `copying`, `hdfs` and `log_folder`.
"""
