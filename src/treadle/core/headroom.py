"""How much more a job could be granted now, by the same limits that placement applies."""

from treadle.core.entities import Job
from treadle.core.entitlements import refresh_lineage
from treadle.core.gates import SizeLimit
from treadle.core.lanes import LANE, UNLIMITED
from treadle.core.state import State
from treadle.core.user_shares import GuaranteeMultiple, LeastShare
from treadle.model.resources import Resources


def headroom(state: State, job: Job, partition: str) -> Resources:
    refresh_lineage(state, job.queue)
    lanes, pool = state.lanes, state.pools.get(partition)
    if pool is None:
        return {}
    leaf = job.queue.shares[partition]
    user = leaf.users.get(job.user)
    room = pool.free_with_lenders()
    for account in (user, *leaf.path) if user else leaf.path:
        for gate in account.gates:
            if isinstance(gate, SizeLimit):
                limit = gate.limit
            elif isinstance(gate, GuaranteeMultiple) or (isinstance(gate, LeastShare) and gate.user.waiting):
                bound = gate.bound if isinstance(gate, GuaranteeMultiple) else max(gate.crowd.bounds())
                limit = UNLIMITED * lanes.ones
                for shift, whole in leaf.inner_scale:
                    limit = limit & ~(LANE << shift) | int(min(bound * gate.user.weight * whole, UNLIMITED)) << shift
            else:
                continue
            room = lanes.least(room, lanes.minus(limit, account.used))
    return lanes.unpack(room)
