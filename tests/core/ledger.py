"""The records that a store would keep, built from effects alone."""

from treadle.model.events import Snapshot
from treadle.model.jobs import ENDED_STATES, Outcome, RunState


class Ledger:
    def __init__(self, settings):
        self.settings = settings
        self.jobs = {}
        self.runs = {}  # Those that have not ended.
        self.last_runs = {}  # By job, then task.
        self.nodes = {}  # In the order in which they joined.
        self.past_use = {}
        self.next_run = 1
        self.journal = []

    def write(self, effects):
        """Returns the records of the runs that changed."""
        lists = (effects.granted, effects.launched, effects.stopped, effects.changed, effects.ended)
        runs = dict(sorted({run.id: run.record() for each in lists for run in each}.items()))
        for run in runs.values():
            self.runs[run.id] = run
            if run.state is RunState.ENDED:
                del self.runs[run.id]
            last = self.last_runs.setdefault(run.job, {})
            if last.get(run.task, run).id <= run.id:
                last[run.task] = run
            self.next_run = max(self.next_run, run.id + 1)
        jobs = {job.id: job.record() for job in effects.jobs.values()}
        self.jobs |= jobs
        for name, node in effects.nodes.items():
            if node is None:
                self.nodes.pop(name, None)
            else:
                self.nodes[name] = node.record()
        self.past_use |= {(use.queue, use.user, use.partition): use for use in effects.past_use}
        self.journal += [*runs.values(), *jobs.values(), *effects.nodes, *effects.notes, *effects.past_use]
        return list(runs.values())

    def live_jobs(self):
        return {job.id: job for job in self.jobs.values() if job.state not in ENDED_STATES}

    def unfinished_runs(self, job):
        runs = self.last_runs.get(job, {}).values()
        unfinished = [run for run in runs if run.state is not RunState.ENDED or run.outcome is not Outcome.SUCCEEDED]
        return sorted(unfinished, key=lambda run: run.id)

    def snapshot(self):
        jobs = sorted(self.live_jobs())
        return Snapshot(
            settings=self.settings,
            nodes=list(self.nodes.values()),
            jobs=[self.jobs[job] for job in jobs],
            runs=sorted((run for job in jobs for run in self.unfinished_runs(job)), key=lambda run: run.id),
            past_use=list(self.past_use.values()),
            next_run=self.next_run,
        )
