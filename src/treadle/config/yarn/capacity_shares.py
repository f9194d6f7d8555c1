"""`capacity` and `maximum-capacity`, in percentages, weights, amounts or a mix -> guarantees and limits."""

import re
from functools import partial
from typing import Final, NamedTuple

from treadle.config.problems import shown
from treadle.config.yarn import values
from treadle.config.yarn.capacity_keys import LABELS, PREFIX, QueueKeys
from treadle.config.yarn.findings import Topic
from treadle.config.yarn.site import Site
from treadle.model.errors import Invalid, listed
from treadle.model.settings import EVERY_RESOURCE, Basis, Part, Portion

LEGACY_MODE: Final = f"{PREFIX}legacy-queue-mode.enabled"
_SLACK: Final = 0.00051  # Hadoop lets a sum miss 100% by 0.05%.
_KINDS: Final = {Basis.PARENT: "percentages", Basis.SHARES: "weights", Basis.ABSOLUTE: "amounts"}
_TO_MIX: Final = f"Use one kind, or set {LEGACY_MODE} to false."


class Share(NamedTuple):
    """A queue's capacities under one label."""

    guarantee: Portion
    limit: Portion | None = None

    @property
    def kinds(self) -> set[Basis]:
        return {part.basis for part in self.guarantee.values() if part.value or part.basis is Basis.SHARES}

    @property
    def plain(self) -> Part | None:
        """Its one percentage or weight, if that is for all resources."""
        return self.guarantee.get(EVERY_RESOURCE) if len(self.guarantee) == 1 else None


def key_for(label: str, name: str) -> str:
    return f"{LABELS}.{label}.{name}" if label else name


def read_share(site: Site, queue: QueueKeys, label: str, default: Portion) -> Share:
    least, most = key_for(label, "capacity"), key_for(label, "maximum-capacity")
    guarantee = queue.get(least, partial(_portion, site), default)
    limit = queue.get(most, lambda text: None if _is_unset(text) else _limit(site, text), None)
    if limit == values.EVERYTHING:
        limit = None
    for name in (least, most):
        if re.search(r"[\[,]\s*gpu\s*=", queue.get(name, str, "")):
            queue.note(Topic.DIFFERS, name, "Hadoop knows GPUs as yarn.io/gpu, and drops `gpu`. Here it holds.")
    share = Share(guarantee, limit)
    if limit and site.keys.flag(LEGACY_MODE, True) and (Basis.ABSOLUTE in share.kinds) != (EVERY_RESOURCE not in limit):
        queue.note(Topic.DIFFERS, most, "Hadoop drops a maximum of another kind than the capacity. Here it holds.")
    for name, part in guarantee.items():
        bound = (limit or {}).get(name)
        if bound and part.basis is bound.basis is Basis.ABSOLUTE and part.value > bound.value:
            queue.note(Topic.DIFFERS, least, "It is above maximum-capacity, so it is lowered to that.")
            guarantee[name] = bound
    return share


def _is_unset(text: str) -> bool:
    return bool(re.fullmatch(r"\s*(-1(\.0*)?)?\s*", text))


def _portion(site: Site, text: str) -> Portion:
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        return {name: _part(site, name, value) for name, value in values.pairs(text[1:-1]).items()}
    if not re.fullmatch(rf"{values.DECIMAL}\s*[w%fd]?", text):
        raise Invalid(f"{shown(text)} is not a capacity. Write it like 40, 2w or [memory=10240,vcores=8].")
    return {EVERY_RESOURCE: _part(site, "", text if text.endswith(("w", "%")) else text + "%")}


def _part(site: Site, name: str, text: str) -> Part:
    if text.endswith("w"):
        return Part(Basis.SHARES, values.between(0, 10000)(text[:-1]))
    if text.endswith("%"):
        return Part(Basis.PARENT, values.fraction(values.between(0, 100)(text[:-1])))
    return Part(Basis.ABSOLUTE, site.amount(name, text))


def _limit(site: Site, text: str) -> Portion | None:
    portion = _portion(site, text)
    if any(part.basis is Basis.SHARES for part in portion.values()):
        raise Invalid("A maximum cannot be a weight. Write a percentage or amounts.")
    # To Hadoop an amount of 0 is no maximum.
    return {name: part for name, part in portion.items() if part.value or part.basis is not Basis.ABSOLUTE} or None


def check_family(parent: QueueKeys, label: str, above: Share | None, children: dict[str, Share]) -> None:
    """The rules of the legacy queue mode. Root has no share `above`."""
    kinds = {kind for share in children.values() for kind in share.kinds}
    whose = f"capacities of {listed(children)}" + (f" for label {label}" if label else "")
    total = sum(share.plain.value for share in children.values() if share.plain)
    if len(kinds) > 1:
        parent.error("queues", f"The {whose} mix {' and '.join(sorted(_KINDS[kind] for kind in kinds))}. {_TO_MIX}")
    elif above and above.kinds and kinds and (Basis.ABSOLUTE in kinds) != (Basis.ABSOLUTE in above.kinds):
        parent.error("queues", f"Of this queue's capacity and the {whose}, only one side is in amounts. {_TO_MIX}")
    elif kinds == {Basis.PARENT} and abs(total - 1) > _SLACK:
        parent.error("queues", f"The {whose} add up to {total * 100:g}. Make them add up to 100.")
    elif not kinds and (above is None or above.kinds == {Basis.PARENT}) and not parent.flag("allow-zero-capacity-sum"):
        if label:
            parent.note(Topic.DIFFERS, "queues", f"No child has capacity for label {label}; Hadoop may refuse that.")
        else:
            parent.error("queues", f"The {whose} are all 0 or missing. Make them add up to 100.")
    elif above and kinds == {Basis.ABSOLUTE}:
        for name, part in above.guarantee.items():
            if sum(share.guarantee[name].value for share in children.values() if name in share.guarantee) > part.value:
                parent.note(Topic.DIFFERS, "queues", f"Its children have more {name} than it, so theirs shrinks.")


def settle_family(parent: QueueKeys, children: dict[str, Share], *, cut: bool) -> dict[str, Share]:
    """Amounts are served first, then percentages of the rest while they last, then weights.

    With `cut`, a percentage is lowered to the maximum beside it, which leaves more for the weights.
    """
    has_amounts = any(Basis.ABSOLUTE in share.kinds for share in children.values())
    named = {name for share in children.values() for name in share.guarantee}
    left = dict.fromkeys(named, 1.0 + _SLACK)
    settled = {}
    for path, share in children.items():
        guarantee = dict(share.guarantee)
        for name, part in guarantee.items():
            if part.basis is not Basis.PARENT or not part.value:
                continue
            touched = named if name == EVERY_RESOURCE else {name}
            bound = (share.limit or {}).get(name) or (share.limit or {}).get(EVERY_RESOURCE)
            value, room = part.value, min(left[each] for each in touched)
            if value > room:
                value = max(round(room - _SLACK, 9), 0.0)
                parent.note(Topic.NO_EFFECT, "queues", f"The percentages pass 100, so {path} gets what is left.")
            if cut and not has_amounts and bound and bound.basis is Basis.PARENT and value > bound.value:
                value = bound.value
                parent.note(Topic.NO_EFFECT, "queues", f"The capacity of {path} is lowered to its maximum-capacity.")
            left |= {each: left[each] - value for each in touched}
            guarantee[name] = Part(Basis.REST if has_amounts else Basis.PARENT, value)
        settled[path] = Share(guarantee, share.limit)
    return settled
