"""`treadle reservation ...`"""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from typing import Any, Final

import click

from treadle.cli.options import as_usage_error, given, several, size_options
from treadle.cli.output import counted, json_option, print_fields, print_json, print_lines, print_table, say
from treadle.cli.session import connected
from treadle.model.errors import Refused
from treadle.model.moments import format_local, is_time_of_day, localized
from treadle.model.reservation_options import reservation_from_options, zone_of
from treadle.model.reservations import ReservationInfo, Slot, spans
from treadle.model.resources import format_resources
from treadle.model.units import format_duration

_MOST_PARTS_NAMED: Final = 3
_MOST_SLOTS_SHOWN: Final = 20
_TIME_OPTIONS: Final = ("--from", "--start", "--to", "--end", "--deadline")

zone_option: Final = click.option("--zone", metavar="ZONE", help="Such as Europe/Berlin. Default: this machine's.")
booking_options: Final = several(
    click.option("--on", metavar="DAY", help="Such as Friday: all of it, or from --from to --to."),
    click.option("--from", "--start", "start", metavar="TIME", help="Such as 'Friday 9:00'. Default: at once."),
    click.option("--to", "--end", "--deadline", "end", metavar="TIME", help="Such as 17:00."),
    click.option("--for", "--duration", "duration", metavar="DURATION", help="With --to: as early as it fits by then."),
    zone_option,
    size_options("each task"),
    click.option("--tasks", metavar="N", help="Room for N tasks of that size. Default: 1."),
    click.option("--gang-size", metavar="N", help="Only N of them need their room at the same time. Default: all."),
    click.option("--stage", metavar="K=V,...", multiple=True, help="One of several, such as gpus=1,tasks=4,for=2h."),
    click.option("--order", metavar="ORDER", help="Of the stages: all (the default), any, in-order or no-gap."),
    click.option("--every", metavar="PERIOD", help="Repeat it: day, week, or a duration."),
    click.option("--times", metavar="N", help="How often in all. Default: for a year, up to 1,000 times."),
    click.option("--name", metavar="NAME", help="For --reservation."),
    click.option("--users", metavar="NAMES", multiple=True, help="Other users and @groups who may run jobs in it."),
    click.option("--queue", "-q", metavar="QUEUE", help="Default: the only reservable one."),
    click.option("--partition", metavar="NAME", help="The set of nodes to book."),
    click.option("--yarn", is_flag=True, help="Book nodes that run YARN applications, NodeManagers too."),
    json_option,
)


class _Booking(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--from Friday 9:00` needs no quotes."""
        words: list[str] = []
        for word in args:
            if len(words) > 1 and words[-2] in _TIME_OPTIONS and is_time_of_day(word) and not word.isdecimal():
                words[-1] += f" {word}"
            else:
                words.append(word)
        try:
            return super().parse_args(ctx, words)
        except click.NoSuchOption as unknown:
            if unknown.option_name == "--nodes":
                ctx.fail("To book N nodes, give --tasks N and the size of one, as in: --tasks 2 --gpus 4")
            raise


@click.group()
def reservation() -> None:
    """Book capacity ahead."""


@contextmanager
def _in_zone(options: dict[str, Any]) -> Iterator[tzinfo | None]:
    with as_usage_error():
        zone = zone_of(options)
    try:
        yield zone
    except Refused as refusal:
        raise Refused(localized(str(refusal), zone)) from None


@reservation.command(cls=_Booking)
@booking_options
def create(as_json: bool, **values: Any) -> None:
    """Book capacity, and print the reservation's id.

    \b
    treadle reservation create --gpus 4 --on Friday
    treadle reservation create --gpus 4 --from 'Friday 9:00' --to 17:00
    treadle reservation create --cpus 8 --tasks 10 --for 2h --deadline 'tomorrow 6:00'
    """
    options = given(values)
    with as_usage_error():
        reservation_from_options(options, time.time())
    if not options.keys() & {"on", "end", "duration", "stage"}:
        raise click.UsageError("Say when, as in: --on Friday, --from 'Friday 9:00' --to 17:00, or --for 2h.")
    with _in_zone(options) as zone:
        cluster = connected()
        info = cluster.reserve(**options)
    unique = info.name and sum(each.name == info.name for each in cluster.reservations(mine=True)) == 1
    handle = shlex.quote(info.name) if unique else info.id
    say(f"Booked {_summary(info, zone)}\nSubmit its jobs with --reservation {handle}, also beforehand.")
    print_json(info) if as_json else print_lines([str(info.id)])


@reservation.command(cls=_Booking)
@click.argument("which", metavar="RESERVATION")
@booking_options
def update(which: str, as_json: bool, **values: Any) -> None:
    """Change it. What is not given stays; if the change does not fit, all stays."""
    if not (options := given(values)).keys() - {"zone"}:
        raise click.UsageError("Say what to change, as in: treadle reservation update RESERVATION --to 18:00")
    with _in_zone(options) as zone:
        info = connected().update_reservation(which, **options)
    say(f"Reservation {info.id} now holds {_summary(info, zone)}")
    if as_json:
        print_json(info)


@reservation.command()
@click.argument("names", metavar="RESERVATION...", nargs=-1, required=True)
@json_option
def delete(names: tuple[str, ...], as_json: bool) -> None:
    """Give its room back. Its jobs move or are killed, as at its end."""
    deleted = []
    for name in names:
        deleted.append(info := connected().delete_reservation(name))
        say(f"Reservation {info.id} is deleted.")
    if as_json:
        print_json(deleted)


@reservation.command("list")
@click.option("--all", "-a", "over", is_flag=True, help="Also those that have ended or were deleted.")
@click.option("--mine", is_flag=True, help="Only my reservations.")
@click.option("--user", "-u", metavar="NAME", help="Only this user's.")
@click.option("--queue", "-q", metavar="QUEUE", help="Only those in this queue, or beneath it.")
@zone_option
@json_option
def list_(as_json: bool, zone: str | None, **filters: Any) -> None:
    """List reservations by their start."""
    with _in_zone({"zone": zone}) as shown_in:
        infos = connected().reservations(**filters)
    if as_json:
        print_json(infos)
    elif not infos:
        say("There are no reservations. `treadle reservation create` books one.")
    else:
        print_table(
            ["ID", "NAME", "USER", "QUEUE", "STATE", "FROM", "TO", "JOBS", "ROOM"],
            (
                (
                    *(each.id, each.name or None, each.user, each.queue, each.state),
                    *(at and format_local(at, shown_in) for at in (each.start, each.end)),
                    each.jobs,
                    ". ".join(filter(None, [_room(each), localized(each.reason or "", shown_in)])),
                )
                for each in infos
            ),
        )


@reservation.command()
@click.argument("name", metavar="RESERVATION")
@zone_option
@json_option
def show(name: str, zone: str | None, as_json: bool) -> None:
    """Show its plan: what it holds when, and on which nodes."""
    with _in_zone({"zone": zone}) as shown_in:
        info = connected().reservation(name)
    if as_json:
        print_json(info)
        return
    fields = {"Reservation": info.id, "Name": info.name, "User": info.user, "Shared with": ", ".join(info.spec.users)}
    reason = localized(info.reason or "", shown_in)
    print_fields([*fields.items(), ("Queue", info.queue), ("State", info.state), ("Why", reason), ("Jobs", info.jobs)])
    slots = [slot for slot in info.slots if slot.end > (info.start or 0)]
    print_lines([""])
    print_table(
        ["FROM", "TO", "STAGE", "ROOM", "NODES"],
        (
            (*(format_local(at, shown_in) for at in (slot.start, slot.end)), slot.stage + 1, _tasks(slot), _nodes(slot))
            for slot in slots[:_MOST_SLOTS_SHOWN]
        ),
    )
    if len(slots) > _MOST_SLOTS_SHOWN:
        say(f"--json lists all {len(slots)}.")


def _nodes(slot: Slot) -> str:
    return ", ".join(name if count == 1 else f"{name} ({count})" for name, count in slot.nodes.items())


def _tasks(slot: Slot) -> str:
    return f"{slot.tasks} x ({format_resources(slot.size)})" if slot.tasks > 1 else format_resources(slot.size)


def _room(info: ReservationInfo) -> str:
    slots = [slot for slot in info.slots if (info.start or 0) <= slot.start < (info.end or 0)]
    if not slots:
        return "nothing"
    if len({slot.stage for slot in slots}) == 1 and not any(stage.gang for stage in info.spec.stages):
        slots = slots[-1:]  # The others are what it held before an update.
    room = " + ".join(map(_tasks, slots)) if len(slots) <= _MOST_PARTS_NAMED else counted(len(slots), "part")
    return room + (f", every {format_duration(info.spec.every)}" if info.spec.every else "")


def _summary(info: ReservationInfo, zone: tzinfo | None) -> str:
    start, end = (format_local(at or 0, zone) for at in (info.start, info.end))
    every = spans(info.slots)
    last = f" It comes {len(every)} times, the last on {format_local(every[-1][0], zone)}." if info.spec.every else ""
    return f"{_room(info)} in {info.queue}, from {start} to {end}.{last}"
