"""The promises of preemption, gangs and backfill that can be judged at the moment of a decision."""

import math

from tests.core import naive_nodes
from tests.core import naive_preemption as rules
from tests.core.rig import Rig


class Watch(Rig):
    def expect(self, promise, holds, *detail):
        self.seen[promise] += 1
        assert holds, (promise, *detail)

    def on_promise(self, naive, after, claim, victims):
        [key] = [key for key, each in after.facts.claims.items() if each is claim]
        want = naive.facts.wants[key.ask]
        partition, groups = naive[want.partition], rules.together(victims)
        own = next((each for each in partition.claims if each.want is want and not each.promised), None)
        machines = [naive.facts.machines[name] for name in claim.places]
        if not victims:
            return
        self.seen["kill"] += len(victims)
        self.seen["several victims"] += len(groups) > 1
        self.expect("victims are enough", rules.would_start(partition, want, victims, machines, own), want)
        for group in groups:
            others = [task for task in victims if task not in group]
            spared = rules.would_start(partition, want, others, machines, own)
            self.expect("no victim could be spared", not spared, want, group[0].record)
            self._judge_victim(partition, want, group, others)
            if group[0].job.spec.gang:
                self.seen["a gang is a victim"] += 1
                mates = [task for task in after.facts.tasks.values() if task.job.id == group[0].job.id]
                self.expect("gangs are whole", all(task.leaving for task in mates), want)

    def _judge_victim(self, partition, want, group, others):
        facts, task = partition.facts, group[0]
        ripe = min(each.record.started for each in group) + facts.scheduler.least_run_time <= facts.now
        self.expect("victims are fair game", facts.scheduler.preemption and ripe and not task.job.spec.no_preempt, want)
        if any(each.record.partition != want.partition for each in group):
            return
        if task.job.queue == want.job.queue:
            outranked = partition.leaf(want.job).settings.preempt_by_priority and task.job.priority < want.job.priority
            self.expect("victims are fair game", outranked, want, task.record)
            return
        mine, theirs = rules.branches(partition, want.job, task.job)
        entitled = rules.is_within_guarantee(partition, mine, want.demand)
        entitled = entitled or partition.leaf(want.job).settings.fair_share_after is not None
        self.expect(
            "victims are fair game", entitled and theirs[0].settings.preemptible is not False, want, task.record
        )
        borrowed = any(all(rules.is_borrowed(partition, queue, each) for queue in theirs) for each in group)
        self.expect("a guarantee is never lost", borrowed, want, task.record)
        if others and len(group) == 1:
            # Whichever went last was still borrowed.
            same = [each for each in (*others, task) if each.job.queue == task.job.queue]
            last = (rules.is_borrowed(partition, theirs[0], each, set(same) - {each}) for each in same)
            whole = any(each.job.spec.gang or each.job.spec.master for each in same)
            self.expect("a guarantee is never lost", whole or any(last), want, task.record)

    def on_grant(self, naive, after, choice, runs):
        want, facts = choice.want, naive.facts
        if want.job.spec.gang and not want.grows:
            apart = not want.job.spec.one_per_node or len({run.node for run in runs}) == len(runs)
            alone = not any(task.job is want.job for task in facts.tasks.values())
            self.expect("gangs are whole", len(runs) == want.job.spec.tasks and apart and alone, want)
        for key, claim in facts.claims.items():
            if claim is not choice.claim and key in after.facts.claims and {run.node for run in runs} & {*claim.places}:
                start = naive_nodes.start_of(facts, claim)
                delayed = naive_nodes.start_of(after.facts, after.facts.claims[key]) > start
                if start < math.inf and not claim.promised:
                    self.expect("backfill delays no claim", not delayed, want, claim.want)
