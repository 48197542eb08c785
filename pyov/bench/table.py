"""Figures and tables for a terminal."""

import math
import re
from collections.abc import Iterable, Sequence

from .profile import Step

_FIGURE = re.compile(r"-?|-?\d[\d.,]*(e[-+]\d+)?( ?[a-zA-Z%]{1,2})?|inf")


def printable(text: str) -> str:
    """`text` with whatever a terminal might act on written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def figure(number: float | None, unit: str = "") -> str:
    """At least three significant digits, with no exponent; a dash for None."""
    if number is None:
        return "-"
    decimals = max(0, 2 - math.floor(math.log10(number))) if 0 < number < math.inf else 0
    return f"{number:,.{decimals}f}{unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, those that hold only figures to the right."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    columns = []
    for column in zip(*lines, strict=True):
        align = str.rjust if all(map(_FIGURE.fullmatch, column[1:])) else str.ljust
        width = max(map(len, column))
        columns.append([align(cell, width) for cell in column])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def profile_table(steps: Sequence[Step]) -> str:
    whole = sum(step.ms for step in steps) or 1.0
    columns = {
        "ms": [figure(step.ms) for step in steps],
        "share": [f"{step.ms / whole:.1%}" for step in steps],
        "count": ["" if step.node else str(step.count) for step in steps],
        "op": [step.op for step in steps],
        "kernel": [step.kernel for step in steps],
        "shapes": [step.shapes for step in steps],
        "node": [step.node for step in steps],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return table(list(filled), zip(*filled.values(), strict=True))
