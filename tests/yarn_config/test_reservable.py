import pytest

from tests.yarn_config.files import DOMINANT, MASTER, TWO_QUEUES, backlog, note_of, play, queue_of
from treadle.model.errors import Refused
from treadle.model.settings import AtEnd, ReservationSettings

ON = "yarn.resourcemanager.reservation-system.enable=true"
RESERVABLE = "root.b.reservable=true"


def test_capacitys_keys(files):
    keys = "instantaneous-max-capacity=50; average-capacity=10; reservation-window=3600000; maximum-applications=7"
    keys += "; reservation-move-on-expiry=false; show-reservations-as-queues=true; reservation-agent=x.Y"
    keys += "; acl_submit_reservations=ann; acl_list_reservations=bob; acl_administer_reservations= ops"
    path = files.capacity(TWO_QUEUES, RESERVABLE, *(f"root.b.{key.lstrip()}" for key in keys.split(";")))
    assert queue_of(path, "root.b").reservations == ReservationSettings(
        user_peak=0.5,
        user_average=0.1,
        window=3600,
        at_end=AtEnd.KILL,
        max_jobs=7,
        submitters=("ann", "@ops"),
        admins=("@ops",),
        viewers=("bob",),
    )
    assert "one planner" in note_of(path, "reservation-agent")


def test_a_capacity_queue_books_its_capacity(files):
    sim = play(files.capacity(TWO_QUEUES, RESERVABLE, DOMINANT))
    with pytest.raises(Refused, match="can book 75 CPUs, 75G memory"):
        sim.reserve("r", memory="1G", tasks=76, start=100, end=200)
    sim.reserve("r", cpus=1, memory="1G", tasks=21, start=100, end=1000)
    job = sim.submit(reservation="r", master=MASTER, tasks=20, memory="1G")
    backlog(sim, "b")
    backlog(sim, "default")
    sim.advance(200)
    assert [run.start for run in job.runs] == [100] * 21


def test_a_folder_needs_the_switches(files):
    files.capacity(TWO_QUEUES, RESERVABLE, "root.b.acl_submit_reservations=ann")
    assert not queue_of(files.site("yarn.acl.enable=true"), "root.b").reservable
    assert "nothing can be booked in root.b" in note_of(files.folder, "reservation-system.enable", "It is off")
    assert queue_of(files.site("yarn.acl.enable=true", ON), "root.b").reservations.submitters == ("*",)
    folder = files.site("yarn.acl.enable=true", ON, "yarn.acl.reservation-enable=true")
    assert queue_of(folder, "root.b").reservations.submitters == ("ann",)


@pytest.mark.parametrize("share", ["<weight>1</weight>", "<minResources>51200 mb, 50 vcores</minResources>"])
def test_a_fair_queue_books_its_minimum_or_its_part_by_weight(files, share):
    acl = "<aclListReservations>bob</aclListReservations>"
    path = files.fair(f'<queue name="a"><reservation/>{share}{acl}</queue><queue name="default"/>')
    assert queue_of(path, "root.a").reservations.viewers == ("bob",)
    sim = play(path)
    with pytest.raises(Refused, match="can book 50 CPUs, 50G memory"):
        sim.reserve("r", memory="1G", tasks=51, start=100, end=200)
    sim.reserve("r", cpus=1, memory="1G", tasks=21, start=100, end=1000)
    job = sim.submit(reservation="r", master=MASTER, tasks=20, memory="1G")
    backlog(sim, "default")
    sim.advance(200)
    assert [run.start for run in job.runs] == [100] * 21
