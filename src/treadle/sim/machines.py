"""Machines described on the command line."""

import re

from treadle.config.kinds import Reading
from treadle.model.errors import Invalid
from treadle.model.nodes import NodeSpec
from treadle.sim.entries import NODE


def parse_machines(texts: tuple[str, ...]) -> list[NodeSpec]:
    """Each is COUNTxSPEC, such as `100xcpus=8,memory=32G,partition=gpu`. Any other key is a resource."""
    reading = Reading()
    nodes: list[NodeSpec] = []
    for number, text in enumerate(texts, 1):
        match = re.fullmatch(r"\s*(\d{1,9})\s*[xX]((?:[^=,]+=[^=,]+(?:,|$))+)", text)
        if not match:
            raise Invalid(f"--nodes {text!r} is not COUNTxSPEC. Write it like 100xcpus=8,memory=32G.")
        pairs = {key.strip(): value.strip() for key, value in re.findall(r"([^=,]+)=([^=,]+)", match[2])}
        labels = {key: pairs.pop(key) for key in ("rack", "partition") if key in pairs}
        entry = {"name": f"n{number}-", "count": int(match[1]), "resources": pairs} | labels
        nodes += [plan.spec for plan in NODE.try_read(entry, "", reading) or ()]
    reading.raise_any("--nodes")
    return nodes
