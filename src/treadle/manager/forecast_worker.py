"""Answers the forecaster's questions, a line for a line, from the store alone. It ends when its input does."""

import os
import pickle
import sys
from contextlib import closing

from msgspec import json, structs

from treadle.manager.forecaster import Answer, Question
from treadle.model.api import error_body
from treadle.model.errors import TreadleError
from treadle.sim.forecast import dry_run, estimate
from treadle.store.database import Location
from treadle.store.store import Store


def answer(location: Location, question: Question) -> Answer:
    with closing(Store(location, read_only=True)) as store, store.transaction():
        snapshot, _ = store.load()
    if question.submit is None:
        assert question.job is not None
        return Answer(estimate(snapshot, question.now, question.job))
    # Jobs may have come in since the question was asked.
    job_id = max([question.submit.job, *(job.id + 1 for job in snapshot.jobs)])
    job, start = dry_run(snapshot, structs.replace(question.submit, job=job_id))
    return Answer(start, job)


def main() -> None:
    os.nice(5)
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
