"""The keys of YARN's reservation system, in both schedulers."""

from typing import Any, Final

from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import QueueKeys
from treadle.config.yarn.fair_elements import ONE_PLANNER, Fields
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.model.settings import EVERY_RESOURCE, EVERYONE, AtEnd, Basis, Part, People, ReservationSettings

_SWITCH: Final = "yarn.resourcemanager.reservation-system.enable"
_ACL_SWITCH: Final = "yarn.acl.reservation-enable"
_CLASSES: Final = ("reservation-policy", "reservation-agent", "reservation-planner")
UNBOOKED: Final = {EVERY_RESOURCE: Part(Basis.REST, 1.0)}  # The guarantee of the default child.


def default_child_of(path: str) -> str:
    return f"{path.rpartition('.')[2]}-default"


def is_on(site: Site, path: str) -> bool:
    if site.alone or site.keys.flag(_SWITCH):
        return True
    site.keys.note(Topic.DEFAULT, _SWITCH, f"It is off, so nothing can be booked in {path}. Set it to true.")
    return False


def _acls(site: Site, submit: People | None, administer: People | None, see: People | None) -> dict[str, Any]:
    """An ACL that is not stated admits everyone; but here others' reservations are never open by default."""
    if not (site.alone or (site.acls and site.keys.guard_is_on(_ACL_SWITCH))):
        return {"submitters": (EVERYONE,), "admins": (), "viewers": None}
    return {
        "submitters": (EVERYONE,) if submit is None else submit + (administer or ()),
        "admins": administer or (),
        "viewers": None if see is None or EVERYONE in see else see,
    }


def of_capacity(site: Site, keys: QueueKeys, path: str, max_jobs: int | None) -> ReservationSettings:
    for name in _CLASSES:
        if keys.get(name, str, None) is not None:
            keys.note(Topic.NO_EFFECT, name, ONE_PLANNER)
    if keys.get("reservation-enforcement-window", str, None) is not None:
        text = "A reservation that no longer fits is displaced at once, and gets its room back if the nodes return."
        keys.note(Topic.NO_EFFECT, "reservation-enforcement-window", text)
    percent, people = values.not_negative, site.acl_of(path)
    acls = _acls(
        site, *(keys.get(f"acl_{each}_reservations", people, None) for each in ("submit", "administer", "list"))
    )
    return ReservationSettings(
        user_peak=values.fraction(min(keys.get("instantaneous-max-capacity", percent, 100), 100)),
        user_average=values.fraction(min(keys.get("average-capacity", percent, 100), 100)),
        window=keys.get("reservation-window", values.between(1, 1e12), 86_400_000) / 1000,
        at_end=AtEnd.MOVE if keys.flag("reservation-move-on-expiry", True) else AtEnd.KILL,
        show=keys.flag("show-reservations-as-queues"),
        max_jobs=max_jobs,
        **acls,
    )


def of_fair(site: Site, fields: Fields) -> ReservationSettings:
    people = site.acl_of(fields.owner)
    acls = _acls(
        site, *(fields.get(f"acl{each}Reservations", people, None) for each in ("Submit", "Administer", "List"))
    )
    return ReservationSettings(show=False, **acls)
