"""Seeded random scheduler files, for `peer examine` and `peer compare`. They use the settings that decide shares."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from hadoop import write_properties

PEOPLE = ["ann", "bob", "cy", "dee"]
DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
CLUSTER_MB, CLUSTER_CPUS = 2000 * 1024, 1000

Tree = dict[str, list[str]]


def write_tree(path: Path, scheduler: str, seed: int) -> None:
    dice = random.Random(f"{scheduler} {seed}")
    tree = _shape(dice)
    if scheduler == "fair":
        path.write_text("\n".join(_allocations(dice, tree)) + "\n")
    else:
        keys = _Capacity(dice, tree).keys
        write_properties(path, {f"yarn.scheduler.capacity.{key}": value for key, value in keys.items()})


def _shape(dice: random.Random) -> Tree:
    """Each queue's children, parents first."""
    tree: Tree = {}
    names = (f"q{number}" for number in range(1000))

    def grow(path: str, depth: int) -> None:
        branches = depth == 0 or (depth < 3 and len(tree) < 8 and dice.random() < 0.35)
        children = [next(names) for _ in range(dice.randint(2, 4 - bool(depth)) if branches else 0)]
        if depth == 0 and dice.random() < 0.5:
            children[0] = "default"
        tree[path] = [f"{path}.{name}" for name in children]
        for child in tree[path]:
            grow(child, 3 if child == "root.default" else depth + 1)

    grow("root", 0)
    return tree


def _last(path: str) -> str:
    return path.rpartition(".")[2]


def _acl(dice: random.Random) -> str:
    users, groups = (",".join(dice.sample(PEOPLE, dice.randint(0, most))) for most in (3, 1))
    return "*" if dice.random() < 0.2 else f"{users} {groups}"


def _percentages(dice: random.Random, count: int) -> list[int]:
    cuts = sorted(dice.sample(range(5, 100, 5), count - 1))
    return [high - low for low, high in zip([0, *cuts], [*cuts, 100], strict=True)]


class _Capacity:
    def __init__(self, dice: random.Random, tree: Tree) -> None:
        self.dice, self.tree = dice, tree
        self.keys: dict[str, object] = {}
        self.leaves = [path for path, children in tree.items() if not children]
        self.mode = dice.choice(["percent", "percent", "percent", "weight", "absolute", "mixed"])
        self.closed = dice.random() < 0.3
        self.maybe(0.5, "resource-calculator", DOMINANT)
        self.maybe(0.5, "maximum-am-resource-percent", 0.05, 0.2, 0.5, 1)
        self.maybe(0.15, "maximum-applications", 200, 1000)
        self.maybe(0.1, "user.max-parallel-apps", 5, 40)
        if self.mode == "mixed":
            self.keys["legacy-queue-mode.enabled"] = "false"
        if self.closed:
            self.keys |= {"root.acl_submit_applications": " ", "root.acl_administer_queue": dice.choice([" ", "dee"])}
        self.parent("root", 0.9)
        if self.mode == "percent" and dice.random() < 0.3:
            self.label("root")
        if dice.random() < 0.35:
            self.mappings()

    def maybe(self, chance: float, key: str, *values: object) -> None:
        if self.dice.random() < chance:
            self.keys[key] = self.dice.choice(values)

    def parent(self, path: str, size: float) -> None:
        children = self.tree[path]
        self.keys[f"{path}.queues"] = ",".join(map(_last, children))
        self.maybe(0.1, f"{path}.ordering-policy", "priority-utilization")
        for child, percent in zip(children, _percentages(self.dice, len(children)), strict=True):
            self.share(child, percent, size * percent / 100)
            self.maybe(0.2, f"{child}.priority", 1, 2)
            self.maybe(0.1, f"{child}.max-parallel-apps", 3, 20)
            self.maybe(0.8 * self.closed, f"{child}.acl_submit_applications", _acl(self.dice))
            if self.tree[child]:
                self.parent(child, size * percent / 100)
            else:
                self.leaf(child)

    def share(self, path: str, percent: int, size: float) -> None:
        mode = self.dice.choice(["percent", "weight", "absolute"]) if self.mode == "mixed" else self.mode

        def amounts(share: float) -> str:
            return f"[memory={int(CLUSTER_MB * share)},vcores={max(int(CLUSTER_CPUS * share), 1)}]"

        spellings = {"percent": percent, "weight": f"{percent // 5}w", "absolute": amounts(size)}
        self.keys[f"{path}.capacity"] = spellings[mode]
        if mode != "absolute":
            self.maybe(0.4, f"{path}.maximum-capacity", self.dice.randrange(percent, 101, 5), -1)
        elif not self.tree[path]:
            self.maybe(0.4, f"{path}.maximum-capacity", amounts(size * self.dice.choice([1, 1.5, 2])))

    def leaf(self, path: str) -> None:
        self.maybe(0.6, f"{path}.user-limit-factor", 0.5, 1.5, 2, 4, 100, -1)
        self.maybe(0.35, f"{path}.minimum-user-limit-percent", 10, 25, 33, 50)
        self.maybe(0.3, f"{path}.ordering-policy", "fair")
        self.maybe(0.15, f"{path}.maximum-am-resource-percent", 0.02, 0.3, 0.8)
        self.maybe(0.1, f"{path}.maximum-applications", 3, 50)
        self.maybe(0.1, f"{path}.user-settings.u2.weight", 0.5, 1)
        self.maybe(0.05, f"{path}.maximum-allocation-mb", 2048, 4096)
        self.maybe(0.05, f"{path}.state", "STOPPED")

    def label(self, path: str) -> None:
        self.keys[f"{path}.accessible-node-labels"] = "gpu"
        children = self.tree[path]
        if not children:
            return
        chosen = self.dice.sample(children, self.dice.randint(1, len(children)))
        self.keys |= {f"{child}.accessible-node-labels": " " for child in children}
        for child, percent in zip(chosen, _percentages(self.dice, len(chosen)), strict=True):
            self.keys[f"{child}.accessible-node-labels.gpu.capacity"] = percent
            self.maybe(0.3, f"{child}.accessible-node-labels.gpu.maximum-capacity", percent, 100)
            self.label(child)

    def mappings(self) -> None:
        dice = self.dice
        self.maybe(0.4, "queue-mappings-override.enable", "true")
        named = [(dice.choice("ug"), who, dice.choice(self.leaves)) for who in dice.sample(PEOPLE, 2)]
        grows = self.mode in ("weight", "mixed")
        if grows:
            self.keys["root.auto-queue-creation-v2.enabled"] = "true"
        if dice.random() < 0.5:
            last = ["u:%user:root.%primary_group.%user"] if grows else []
            self.keys["queue-mappings"] = ",".join([*(f"{a}:{b}:{_last(c)}" for a, b, c in named), *last])
            return
        rules = [{"type": "user", "matches": "*", "policy": "specified", "create": dice.random() < 0.5}]
        rules += [
            {"type": {"u": "user", "g": "group"}[kind], "matches": who, "policy": "custom", "customPlacement": leaf}
            for kind, who, leaf in named
        ]
        fallback = dice.choice(["skip", "reject", "placeDefault"])
        rules += [{"type": "user", "matches": "*", "policy": "user", "parentQueue": "root", "fallbackResult": fallback}]
        self.keys |= {"mapping-rule-format": "json", "mapping-rule-json": json.dumps({"rules": rules})}


def _allocations(dice: random.Random, tree: Tree) -> Iterator[str]:
    closed = dice.random() < 0.3
    usual = dice.choice(["fair", "drf"])

    def maybe(chance: float, tag: str, *values: object) -> Iterator[str]:
        if dice.random() < chance:
            yield f"<{tag}>{dice.choice(values)}</{tag}>"

    def amounts(least: int, most: int) -> list[str]:
        memory, cpus = dice.randint(least, most), dice.randint(least, most)
        mb, vcores = CLUSTER_MB * memory // 100, CLUSTER_CPUS * dice.choice([memory, cpus]) // 100
        return [f"{mb} mb, {vcores} vcores", f"vcores={vcores}, memory-mb={mb}"]

    def queue(path: str, above: str) -> Iterator[str]:
        yield f'<queue name="{_last(path)}">'
        if path == "root":
            yield from maybe(closed, "aclSubmitApps", " ")
            yield from maybe(closed, "aclAdministerApps", " ", "dee")
        else:
            yield from maybe(0.6, "weight", 0.5, 1, 2, 3, 10)
            yield from maybe(0.3, "minResources", *amounts(2, 40))
            percent = dice.randint(10, 90)
            yield from maybe(0.35, "maxResources", *amounts(10, 90), f"{percent}%", f"{percent}% memory, 60% cpu")
            yield from maybe(0.15, "maxRunningApps", 2, 10, 60)
            yield from maybe(0.05, "maxContainerAllocation", "2048 mb, 4 vcores")
            yield from maybe(0.8 * closed, "aclSubmitApps", _acl(dice))
        # Hadoop drops a drf queue beneath a fair one, and Treadle does not.
        possible = [usual] if path == "root" and usual == "drf" else ["fair", above, *["fifo"] * (not tree[path])]
        policy = usual if usual in possible and dice.random() < 0.7 else dice.choice(possible)
        yield from maybe(policy != usual, "schedulingPolicy", policy)
        yield from maybe(0.25 * (not tree[path]), "maxAMShare", -1, 0.05, 0.1, 0.8)
        for child in tree[path]:
            yield from queue(child, policy)
        yield "</queue>"

    yield "<allocations>"
    yield from queue("root", "drf")
    yield from maybe(usual == "drf", "defaultQueueSchedulingPolicy", "drf")
    yield from maybe(0.15, "userMaxAppsDefault", 3, 50)
    yield from maybe(0.1, "queueMaxAppsDefault", 10, 100)
    yield from maybe(0.2, "queueMaxAMShareDefault", 0.1, 0.3)
    yield from maybe(0.1, "queueMaxResourcesDefault", *amounts(40, 90))
    if dice.random() < 0.5:
        yield "<queuePlacementPolicy>"
        yield from _rules(dice, [path for path, children in tree.items() if not children])
        yield "</queuePlacementPolicy>"
    yield "</allocations>"


def _rules(dice: random.Random, leaves: list[str]) -> Iterator[str]:
    yield f'<rule name="specified" create="{dice.choice(["true", "false"])}"/>'
    yield from dice.sample(['<rule name="user" create="false"/>', '<rule name="secondaryGroupExistingQueue"/>'], 1)
    yield dice.choice(
        [
            '<rule name="reject"/>',
            '<rule name="default"/>',
            '<rule name="primaryGroup"/>',
            f'<rule name="default" queue="{dice.choice(leaves)}"/>',
            '<rule name="nestedUserQueue"><rule name="primaryGroup"/></rule>',
            '<rule name="nestedUserQueue"><rule name="default" queue="users"/></rule>',
        ]
    )
