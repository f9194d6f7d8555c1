"""What the members of a gang are told about each other."""

from treadle.core.entities import Run
from treadle.model.hosts import is_loopback


class Gang:
    def __init__(self, members: list[Run]) -> None:
        self.members = sorted(members, key=lambda run: run.task)
        self.ranks = {run.id: rank for rank, run in enumerate(self.members)}
        self.first = self.members[0]
        self.port: int | None = None  # The first member's agent picks it, and remembers it.
        self.hosts: list[str] | None = None
        self.unstarted: dict[int, Run] = {}

    def guide(self) -> Run | None:
        """Where only some members are on the manager's machine: one that is not, and so knows its address."""
        remote = [run for run in self.members if not is_loopback(run.node.spec.host)]
        return remote[0] if 0 < len(remote) < len(self.members) else None

    def find_hosts(self, manager_host: str | None) -> None:
        hosts = [run.node.spec.host for run in self.members]
        self.hosts = [manager_host if manager_host and is_loopback(host) else host for host in hosts]

    def variables(self, run: Run, env: dict[str, str]) -> dict[str, str]:
        """torchrun takes the default of each option from PET_<OPTION>. `env` is the job's own."""
        assert self.hosts is not None
        address, port, rank = self.hosts[0], str(self.port), str(self.ranks[run.id])
        return {
            "MASTER_ADDR": address,
            "MASTER_PORT": port,
            "NODE_RANK": rank,
            "TREADLE_HOSTS": ",".join(self.hosts),
            "PET_MASTER_ADDR": f"[{address}]" if ":" in address else address,
            "PET_MASTER_PORT": port,
            "PET_NODE_RANK": rank,
            "PET_NNODES": str(len(self.members)),
            "PET_NPROC_PER_NODE": env.get("PET_NPROC_PER_NODE", str(len(run.gpus) or 1)),
        } | (self._as_in_slurm(rank) if "SLURM_NNODES" in env and run.job.spec.one_per_node else {})

    def _as_in_slurm(self, rank: str) -> dict[str, str]:
        names = ",".join(run.node.name for run in self.members)
        return {"SLURM_NODEID": rank, "SLURM_PROCID": rank, "SLURM_JOB_NODELIST": names, "SLURM_NODELIST": names}
