"""The node's part in YARN applications.

In the agent: `door` and `service` take masters' calls, and `scratch` keeps each job's folder.
In the keeper, as the job's user: `program` starts a container, with `cache`, `copying` and `log_folder`.
"""
