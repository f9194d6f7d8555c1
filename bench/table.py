"""Results as lines of text."""

import math
from collections import Counter

_LINE = "{:12}{:44}{:>18} {:11}{:>18} {:34}{:>8}  {}"
HEADING = _LINE.format("row", "case", "Treadle", "", "peer", "", "ratio", "target")


def _figure(number, spread):
    if number is None:
        return ""
    decimals = 0 if number == int(number) else max(0, 2 - math.floor(math.log10(abs(number))))
    return f"{number:,.{decimals}f}" + (" " * 5 if spread is None else f" {f'±{spread:.0%}':4}")


def missed(result):
    return None not in (result["target"], result["ratio"]) and result["ratio"] < result["target"]


def targets_met(results):
    """By row, since those that set Treadle against itself have far the most."""
    judged = [result for result in results if result["target"] is not None]
    targets, met = Counter(each["row"] for each in judged), Counter(each["row"] for each in judged if not missed(each))
    return f"Targets met: {', '.join(f'{row} {met[row]} of {count}' for row, count in targets.items()) or 'none set'}."


def line(result):
    return _LINE.format(
        result["row"],
        result["case"],
        _figure(result["ours"], result["spread"]),
        result["unit"],
        _figure(result["peer"], result["peer_spread"]),
        result["beside"],
        "" if result["ratio"] is None else f"{result['ratio']:,.2f}x",
        "" if result["target"] is None else f"{result['target']:.2g}x {'MISSED' if missed(result) else 'met'}",
    ).rstrip()
