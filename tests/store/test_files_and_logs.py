import random
from functools import partial

from tests.store.test_pruning import DAY, NOW, add, count, swept
from treadle.model.containers import StagedFile
from treadle.model.jobs import Launch
from treadle.model.link import LogPart, Output, Read, Stream
from treadle.model.log_reading import outputs
from treadle.model.uploads import PIECE_BYTES

OUT, ERR = Stream


def collect(store, job, pieces, bytes_most=1 << 30):
    """The job has one run, of the same number."""
    with store.transaction():
        store.logs.expect([(job, job, "n1")])
        (wanted,) = store.logs.waiting_on("n1", after=0, limit=10)
        length = max((start + len(data) for start, data in pieces), default=0)
        part = LogPart(job, [(OUT, *piece) for piece in pieces], {OUT: length, ERR: 0}, done=True)
        store.logs.add([(wanted, part)], bytes_most)


def read(store, job, tail=None):
    look = partial(store.logs.look, "ann", job, job, store.logs.copy_of(job, job))
    steps = outputs(Read(0, job, job, "ann", {OUT: 0, ERR: 0}, tail, False), look, lambda: False)
    return b"".join(b"[%d]" % step.cut * bool(step.cut) + step.data for step in steps if isinstance(step, Output))


def drop_all(store, bytes_most):
    more = True
    while more:
        with store.transaction():
            more = store.logs.drop_some(bytes_most)


def test_a_tail_is_right_wherever_the_pieces_end(store):
    dice = random.Random(1)
    for job in range(1, 11):
        text = b"".join(b"x" * dice.choice([0, 9, 70_000]) + b"\n" for _ in range(8))
        cuts = sorted({0, *(dice.randrange(len(text)) for _ in range(4))})
        add(store, job, NOW, NOW)
        collect(store, job, [(start, text[start:end]) for start, end in zip(cuts, [*cuts[1:], None], strict=True)])
        assert read(store, job) == text
        for tail in range(1, 10):
            assert read(store, job, tail) == b"".join(text.splitlines(keepends=True)[-tail:])


def test_a_cut_shows_also_in_a_tail_that_reaches_it(store):
    add(store, 1, NOW, NOW)
    collect(store, 1, [(0, b"a\nb"), (1000, b"y\nz\n")])
    assert read(store, 1) == b"a\nb[997]y\nz\n"
    assert read(store, 1, tail=1) == b"z\n"
    assert read(store, 1, tail=3).endswith(b"]y\nz\n")


def test_output_goes_with_its_job_or_for_newer_output(store):
    for job in range(1, 6):
        add(store, job, job * DAY, job * DAY)
        collect(store, job, [(0, bytes(1000))] * (job < 5), bytes_most=3500)
    assert [store.logs.has_pieces("ann", job, job) for job in range(1, 6)] == [False, True, True, True, False]
    assert swept(store, keep=97.5 * DAY) == [3, 4, 5]
    drop_all(store, 3500)
    assert [count(store, table) for table in ("logs", "log_pieces", "pruned_logs")] == [3, 2, 0]
    drop_all(store, 1500)
    assert (read(store, 3), read(store, 4)) == (b"[1000]", bytes(1000))


def test_an_upload_outlasts_its_live_job_and_goes_with_the_history(store):
    uploads = store.uploads
    add(store, 1, DAY, None)
    add(store, 2, DAY, DAY)
    with store.transaction():
        for job, digest in enumerate(("live", "ended", "unnamed"), start=1):
            uploads.begin("ann", digest, 20 * PIECE_BYTES, DAY)
            for piece in range(20):
                uploads.append("ann", digest, piece * PIECE_BYTES, bytes(PIECE_BYTES), DAY)
            if job < 3:
                uploads.attach(job, "ann", Launch(command=("true",), files=(StagedFile(name="a", digest=digest),)), DAY)

    def left(unnamed_before, before):
        while expired := uploads.expired(unnamed_before, before):
            with store.transaction():
                uploads.drop_some(*expired)
        return [digest for digest in ("live", "ended", "unnamed") if uploads.find("ann", digest)]

    assert left(DAY, 0) == ["live", "ended", "unnamed"]
    assert left(NOW, 0) == ["live", "ended"]
    assert (uploads.longest_unused("ann", NOW), uploads.expired(NOW, NOW)) == ("ended", ("ann", "ended"))
    assert swept(store, keep=DAY) == [1]
    assert left(NOW, 0) == left(NOW, NOW) == ["live"]
    assert (count(store, "upload_pieces"), uploads.taken_by("ann")) == (20, 20 * PIECE_BYTES)
