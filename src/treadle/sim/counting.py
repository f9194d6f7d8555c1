"""In a scenario, a resource that no node lists is not counted."""

from msgspec import structs

from treadle.model.errors import Invalid, listed
from treadle.model.jobs import JobSpec
from treadle.model.resources import GPUS, Resources
from treadle.model.settings import Settings
from treadle.sim.scenario import JobPlan, Scenario


class Counting:
    """With no nodes at all, everything is counted."""

    def __init__(self, scenario: Scenario) -> None:
        totals = [*(node.spec.total for node in scenario.nodes), *(event.changes.total for event in scenario.events)]
        self._listed = {name: None for total in totals for name in total}
        # The core counts GPUs whatever the settings say, so here they are taken out of the sizes instead.
        self._drops_gpus = bool(self._listed) and GPUS not in self._listed

    def settings(self, settings: Settings) -> Settings:
        if not self._listed:
            return settings
        wanted = settings.scheduler.enforced
        counted = tuple(name for name in wanted or self._listed if name in self._listed)
        if wanted and not counted:
            raise Invalid(f"The configuration counts only {listed(wanted)}, which no node lists. Add it to the nodes.")
        return structs.replace(settings, scheduler=structs.replace(settings.scheduler, enforced=counted))

    def job(self, plan: JobPlan) -> JobPlan:
        if not self._drops_gpus or not (GPUS in plan.spec.size or plan.spec.master):
            return plan
        asks = (structs.replace(ask, spec=structs.replace(ask.spec, size=_no_gpus(ask.spec.size))) for ask in plan.asks)
        return structs.replace(plan, spec=self.spec(plan.spec), asks=tuple(asks))

    def spec(self, spec: JobSpec) -> JobSpec:
        if not self._drops_gpus:
            return spec
        master = spec.master and structs.replace(spec.master, size=_no_gpus(spec.master.size))
        return structs.replace(spec, size=_no_gpus(spec.size), master=master)


def _no_gpus(size: Resources) -> Resources:
    return size | {GPUS: 0} if GPUS in size else size
