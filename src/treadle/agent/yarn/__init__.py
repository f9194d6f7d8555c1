"""The node's part in YARN applications, and the staging of files.

In the agent: `door` and `service` take masters' calls, `web` and `map_output` serve MapReduce's shuffle, and
`scratch` keeps each job's folder.
In the keeper, as the job's user: `program` starts a container, and `with_files` a task that has files. Both use
`staging`, with `cache`, `copying`, `hdfs` and `download`.
"""
