"""Times as people type them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from treadle.model.errors import Invalid
from treadle.model.events import Reserve
from treadle.model.moments import format_local, parse_moment
from treadle.model.reservation_options import reservation_from_options
from treadle.sim.loop import OPERATOR

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 6, 10, 30, 20, tzinfo=BERLIN).timestamp()  # A Wednesday.


@pytest.mark.parametrize(
    ("texts", "meant"),
    [
        (
            ["Friday 9:00", "fri 9am", "FRI, 09:00", "on friday at 9 a.m.", "9:00 Friday", "fri 9h"],
            "Fri 2027-01-08 09:00",
        ),
        (
            ["2027-01-08 09:00", "2027-01-08T09:00:00", "8 Jan 9:00", "Friday January 8 2027 9am"],
            "Fri 2027-01-08 09:00",
        ),
        (["2027-01-08T08:00Z", "fri 8:00 UTC", "fri 10:00 UTC+2", "fri 3:00 -05:00"], "Fri 2027-01-08 09:00"),
        (["fri 3am america/new_york", "Fri 2027-01-08 09:00 +01:00"], "Fri 2027-01-08 09:00"),
        (["2027-01-08T03:00-05:00", "2027-01-08 03:00:00-05:00"], "Fri 2027-01-08 09:00"),
        (["9:00", "tomorrow 9:00"], "Thu 2027-01-07 09:00"),
        (["noon", "today 12:00", "wed 12pm"], "Wed 2027-01-06 12:00"),
        (["midnight", "24:00", "Wednesday midnight"], "Thu 2027-01-07 00:00"),
        (["10:30"], "Wed 2027-01-06 10:30"),
        (["wed 9:00", "13/01/2027 9:00", "01/13/2027 9:00"], "Wed 2027-01-13 09:00"),
        (["5 Jan 9:00"], "Wed 2028-01-05 09:00"),
        (["in 90m", "+1h30m", "now + 1.5h"], "Wed 2027-01-06 12:00:20"),
    ],
)
def test_spellings(texts, meant):
    assert {text: format_local(parse_moment(text, NOW, BERLIN), BERLIN) for text in texts} == dict.fromkeys(
        texts, f"{meant} +01:00"
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("05/03/2027 9:00", "could be in May or in March"),
        ("9:00 EST", "zone .* is not clear"),
        ("9:00 Europe/Berln", "Did you mean 'Europe/Berlin'"),
        ("Friday 9:00-11:00", "could be a span"),
        ("9am-5", "could be a span"),
        ("Friday", "no time of day"),
        ("9", "no time of day"),
        ("next friday 9:00", "is not a time"),
        ("Monday 2027-01-08 9:00", "is a Friday"),
        ("March 9:00", "only part of a date"),
        ("2027-03-28 02:30", "is skipped"),
        ("2027-10-31 02:30", "comes twice"),
        ("25:00", "is not a time"),
        ("soon", "is not a time"),
    ],
)
def test_what_could_be_misread_is_refused(text, problem):
    with pytest.raises(Invalid, match=problem):
        parse_moment(text, NOW, BERLIN)


@pytest.mark.parametrize(
    ("start", "end", "hours"), [("Friday 9:00", "17:00", 8), ("fri 22:00", "6am", 8), ("fri 9:00", "Monday 9:00", 72)]
)
def test_the_end_follows_the_start_and_takes_its_zone(start, end, hours):
    spec = reservation_from_options({"from": f"{start} Asia/Tokyo", "to": end}, NOW)
    assert spec.deadline - spec.arrival == hours * 3600


@pytest.mark.parametrize(("start", "meant"), [("10:00", "Fri 2027-01-08 10:00"), ("thu 8am", "Thu 2027-01-07 08:00")])
def test_a_new_start_moves_the_window_and_a_time_of_day_keeps_its_day(start, meant):
    booked = reservation_from_options({"from": "Friday 9:00", "to": "17:00", "zone": BERLIN}, NOW)
    moved = reservation_from_options({"from": start, "zone": BERLIN}, NOW, booked)
    assert (format_local(moved.arrival, BERLIN), moved.deadline - moved.arrival) == (f"{meant} +01:00", 8 * 3600)


@pytest.mark.parametrize(
    ("booked", "change", "end"),
    [
        ({"from": "Friday 9:00", "to": "Sunday 17:00"}, {"to": "18:00"}, "Sun 2027-01-10 18:00"),
        ({"from": "Friday 9:00", "to": "Sunday 17:00"}, {"from": "8:00", "to": "7:00"}, "Sun 2027-01-10 07:00"),
        ({"from": "Friday 9:00", "to": "Sunday 17:00"}, {"from": "Monday 9:00", "to": "17:00"}, "Mon 2027-01-11 17:00"),
        ({"from": "Friday 9:00", "to": "Sunday midnight"}, {"to": "18:00"}, "Sun 2027-01-10 18:00"),
        ({"for": "2h", "to": "Sunday 17:00"}, {"to": "18:00"}, "Sun 2027-01-10 18:00"),
        ({"from": "Friday 22:00", "to": "6:00"}, {"to": "23:00"}, "Fri 2027-01-08 23:00"),
    ],
)
def test_a_new_end_keeps_the_last_of_several_days(booked, change, end):
    spec = reservation_from_options(booked | {"zone": BERLIN}, NOW)
    changed = reservation_from_options(change | {"zone": BERLIN}, NOW, spec)
    assert format_local(changed.deadline, BERLIN) == f"{end} +01:00"


def test_a_daily_reservation_keeps_its_time_across_summer_time():
    options = {"start": "2027-03-27 9:00", "duration": "1h", "every": "day", "times": 3, "zone": "Europe/Berlin"}
    assert reservation_from_options(options, NOW).clock_shifts == {1: -3600, 2: -3600}


def walls(cluster, spec):
    """Of each occurrence, as the core plans it."""
    sim = cluster()
    sim.apply(Reserve(sim.now, OPERATOR, 1, spec))
    [booked] = sim.snapshot().reservations
    return [tuple(format_local(at, BERLIN)[15:20] for at in (slot.start, slot.end)) for slot in booked.slots]


@pytest.mark.parametrize("first", ["2027-03-26", "2027-10-29"])
@pytest.mark.parametrize(("start", "end"), [("22:00", "06:00"), ("00:00", "00:00")])
def test_an_end_keeps_its_time_in_the_night_in_which_the_clocks_change(cluster, first, start, end):
    options = {"cpus": 8, "start": f"{first} {start}", "end": end, "every": "day", "times": 4, "zone": BERLIN}
    assert walls(cluster, reservation_from_options(options, NOW)) == [(start, end)] * 4


def test_a_duration_keeps_its_length_and_an_update_keeps_the_zone(cluster):
    options = {"start": "2027-03-26 22:00 Europe/Berlin", "duration": "8h", "every": "day", "times": 1}
    longer = reservation_from_options({"times": 3}, NOW, reservation_from_options(options, NOW))
    assert walls(cluster, longer) == [("22:00", "06:00"), ("22:00", "07:00"), ("22:00", "06:00")]


def test_a_period_that_is_not_offered_is_refused_with_those_that_are():
    with pytest.raises(Invalid, match="hour, day, week or a duration"):
        reservation_from_options({"every": "month"}, NOW)


@pytest.mark.parametrize(
    ("options", "start", "end"),
    [
        ({"on": "Friday"}, "Fri 2027-01-08 00:00", "Sat 2027-01-09 00:00"),
        ({"on": "28 March"}, "Sun 2027-03-28 00:00", "Mon 2027-03-29 00:00"),  # The clocks change.
        ({"on": "fri", "from": "9am", "to": "17:00"}, "Fri 2027-01-08 09:00", "Fri 2027-01-08 17:00"),
        ({"on": "tomorrow", "from": "9:00", "for": "2h"}, "Thu 2027-01-07 09:00", "Thu 2027-01-07 11:00"),
        ({"on": "2027-01-08", "for": "2h"}, "Fri 2027-01-08 00:00", "Sat 2027-01-09 00:00"),
        ({"on": "today"}, "Wed 2027-01-06 10:30", "Thu 2027-01-07 00:00"),
    ],
)
def test_a_day_is_booked_by_its_name(options, start, end):
    spec = reservation_from_options(options | {"zone": BERLIN}, NOW)
    assert [format_local(at, BERLIN)[: len(start)] for at in (spec.arrival, spec.deadline)] == [start, end]


@pytest.mark.parametrize("options", [{"on": "Friday 9:00"}, {"on": "Friday", "from": "Monday 9:00"}])
def test_a_day_is_named_once_and_without_a_time(options):
    with pytest.raises(Invalid, match="--on Friday --from 9:00"):
        reservation_from_options(options, NOW)
