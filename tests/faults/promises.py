"""What must hold, judged by what really ran and by what the store really keeps."""

from collections import defaultdict

from tests.faults.machine import KEEPER_DIED
from treadle.model.jobs import JobState, Outcome
from treadle.store.history import JobFilter

FAILURES = (Outcome.FAILED, Outcome.LOST, Outcome.TIMED_OUT)
CAUSES_OF_LOSS = ("was rebooted", "its agent was away", KEEPER_DIED, "was drained", "its gang", "told to stop")


class Broken(AssertionError):
    pass


def require(holds, promise, *details):
    if not holds:
        raise Broken(f"{promise}: {details}")


class Promises:
    def __init__(self, store):
        self.specs = {}  # By name, as are the next two.
        self.accepted = {}
        self.killed = set()
        self._history = store.history
        self._database = store.database
        self._by_run = {}
        self._by_task = defaultdict(list)

    def on_accepted(self, name, job):
        require(self.accepted.setdefault(name, job) == job, "an accepted job is kept", name)

    def on_start(self, process):
        spec, earlier = self.specs[process.name], self._by_task[process.name, process.task]
        require(process.run not in self._by_run, "no task is rerun", process)
        failures = 0
        for other in earlier:
            record = self._history.run(other.job, other.run)
            require(record and record.ended, "no task is rerun", other, process)
            require(record.outcome is not Outcome.SUCCEEDED or spec.gang, "no task is rerun", other, process)
            require(record.outcome is not Outcome.PREEMPTED or not other.alive, "no task is rerun", other, process)
            failures += record.outcome in FAILURES
        require(failures <= spec.retries, "no task is rerun", earlier, process)
        earlier.append(process)
        self._by_run[process.run] = process

    def on_load(self, processes, cpus):
        computing = [process for process in processes if not process.paused and not process.doomed]
        require(sum(process.cpus for process in computing) <= cpus, "no node is over-granted", computing)

    def at_end(self, seen):
        jobs = [row.decode() for row in self._history.jobs(JobFilter(), limit=1000)]
        kept = sorted((job.spec.name, job.id) for job in jobs)
        require(kept == sorted(self.accepted.items()), "an accepted job is kept", kept, self.accepted)
        for job in jobs:
            runs = self._history.runs(job.id, limit=1000)
            require(job.finished and all(run.ended for run in runs), "all ends once the faults stop", job)
            require(job.state is not JobState.KILLED or job.spec.name in self.killed, "results are true", job)
            if job.state is JobState.SUCCEEDED:
                done = {run.task for run in runs if run.outcome is Outcome.SUCCEEDED}
                require(len(done) == job.spec.tasks, "results are true", job)
            for run in runs:
                self._judge(run)
                seen[run.outcome.value] += 1
            seen["adopted"] += sum("is adopted" in note.text for note in self._history.notes(job.id, 1000))

    def _judge(self, run):
        process = self._by_run.get(run.id)
        query = "SELECT TOTAL(ended - started) FROM spans WHERE job = ? AND run = ?"
        (charged,) = self._database.execute(query, (run.job, run.id)).fetchone()
        require(charged <= run.ended - run.started + 0.001, "no time is charged twice", run, charged)
        if run.outcome in (Outcome.SUCCEEDED, Outcome.FAILED):
            require(
                process and process.status == run.exit_code and not process.stopped, "results are true", run, process
            )
        if run.outcome is Outcome.LOST:
            require(any(cause in run.message for cause in CAUSES_OF_LOSS), "no run is lost without cause", run, process)
