# A Snakemake profile: each rule's job becomes a Treadle job.
#
#   pip install snakemake snakemake-executor-plugin-cluster-generic
#   snakemake --profile PATH/TO/THIS/FOLDER
#
# A rule may set threads, and the resources mem_mb, gpus and runtime (minutes). Add --queue below to name a queue.
executor: cluster-generic
jobs: 100
cluster-generic-submit-cmd: >-
  treadle submit --name {name}-{jobid} --cpus {threads} --memory {resources.mem_mb}M
  --gpus {resources.gpus} --time-limit {resources.runtime}m
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: treadle kill
default-resources:
  mem_mb: 1024
  gpus: 0
  runtime: 1440
