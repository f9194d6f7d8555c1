from msgspec import structs

from treadle.model.reservations import ReservationRecord, ReservationSpec, Slot

SLOT = Slot(start=1.5, end=9, occurrence=0, stage=0, size={"cpus": 2}, nodes={"n1": 2})
SPEC = ReservationSpec(name="it's ?", clock_shifts={1: -3600})


def record(number, **changes):
    booked = ReservationRecord(
        id=number, user="ann", spec=SPEC, queue="root.ml", partition="", created=1, slots=(SLOT,)
    )
    return structs.replace(booked, **changes)


def test_reservations_are_read_back_and_those_long_over_are_forgotten(store, monkeypatch):
    kept = store.reservations
    with store.transaction():
        kept.put([record(1), record(2), record(3)])
        kept.put([record(2, archived=True), record(3, archived=True)])
        kept.use_id(3)
    with store.transaction():
        assert (kept.last_id(), kept.unarchived(), kept.archived(1)) == (3, [record(1)], [record(3, archived=True)])
        kept.use_id(1_000_000)  # As in a restore.
        assert kept.get(2) is not None
        monkeypatch.setattr("treadle.store.reservations.MOST_KEPT", 1)
        kept.use_id(1_000_001)
        assert [kept.get(number) for number in (1, 2, 3)] == [record(1), None, record(3, archived=True)]
