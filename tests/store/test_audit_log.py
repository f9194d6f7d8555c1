from treadle.model.settings import HistorySettings
from treadle.store.audit import LEAST_KEPT


def test_the_log_is_bounded_but_a_flood_hides_nothing_recent(store):
    def left_after_pruning(now, **settings):
        with store.transaction():
            while store.audit.prune(HistorySettings(**settings), now):
                pass
        return [entry.id for entry in store.audit.page(user=None, since=0, before=None, limit=10_000).entries]

    with store.transaction():
        for number in range(1, 5001):
            store.audit.add(float(number), "ann", "account", "here", "POST /jobs", "")
    assert len(left_after_pruning(5000.0, max_audit_entries=10)) == 5000
    assert left_after_pruning(5000 + LEAST_KEPT, max_audit_entries=10) == list(range(5000, 4990, -1))
    assert left_after_pruning(5000.0, keep=2.5) == [5000, 4999, 4998]


def test_pages_of_one_users_entries_follow_each_other(store):
    with store.transaction():
        for number in range(1, 10):
            store.audit.add(float(number), "ann" if number % 2 else "bob", "account", "here", "POST /jobs", "")
    first = store.audit.page(user="ann", since=2.0, before=None, limit=3)
    second = store.audit.page(user="ann", since=2.0, before=first.next, limit=3)
    assert [entry.id for entry in first.entries + second.entries] == [9, 7, 5, 3] and second.next is None
