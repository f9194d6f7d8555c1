"""Answers the forecaster's questions, a line for a line, from the store alone. It ends when its input does."""

import gc
import os
import pickle
import sys
from contextlib import closing

from msgspec import Raw, json, structs

from treadle.manager.questions import Answer, Question
from treadle.model.api import error_body, settings_from_json
from treadle.model.errors import TreadleError
from treadle.store.database import Location
from treadle.store.past import past_page
from treadle.store.store import Store
from treadle.store.usage import usage


def answer(location: Location, question: Question) -> Answer:
    with closing(Store(location, read_only=True)) as store, store.transaction():
        if question.usage:
            return _report(usage(store, question.usage, question.now))
        if question.history:
            return _report(past_page(store, *question.history, question.now))
        snapshot, _ = store.load()
    # Only here, so that a first question about the past does not wait for the core to load.
    from treadle.sim.config_plan import plan
    from treadle.sim.forecast import dry_run, estimate

    if question.settings is not None:
        return _report(plan(snapshot, question.now, settings_from_json(question.settings)))
    if question.submit is None:
        assert question.job is not None
        return Answer(estimate(snapshot, question.now, question.job))
    # Jobs may have come in since the question was asked.
    job_id = max([question.submit.job, *(job.id + 1 for job in snapshot.jobs)])
    job, start = dry_run(snapshot, structs.replace(question.submit, job=job_id))
    return Answer(start, job)


def _report(value: object) -> Answer:
    return Answer(report=Raw(json.encode(value)))


def main() -> None:
    os.nice(5)
    gc.set_threshold(100_000, 50, 100)  # Nearly all that an answer makes lives until it is given.
    location = pickle.load(sys.stdin.buffer)
    for line in sys.stdin.buffer:
        try:
            result = answer(location, json.decode(line, type=Question))
        except TreadleError as error:
            result = Answer(error=error_body(error))
        sys.stdout.buffer.write(json.encode(result) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
