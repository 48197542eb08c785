"""Rows as a table for the terminal."""

import statistics
from collections.abc import Sequence

from pyov.bench.table import figure, table

from .rows import UNPADDED, Row


def geometric_mean(rows: Sequence[Row]) -> tuple[float | None, int]:
    """Of the ratios of the rows that have one, and how many those are."""
    ratios = [ratio for row in rows if (ratio := row.ratio())]
    return statistics.geometric_mean(ratios) if ratios else None, len(ratios)


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def _error(row: Row, engine: str) -> str:
    return f"{row.errors[engine]:.0e}" if engine in row.errors else "-"


def cells(row: Row) -> dict[str, str]:
    """A row's figures under their headings."""
    return {
        "pyov ms": figure(row.ms.get("pyov")),
        "ORT ms": figure(row.ms.get("onnxruntime")),
        "OpenVINO ms": figure(row.ms.get("openvino")),
        "ratio": times(row.ratio()),
        "target": times(row.target),
        "error": _error(row, "pyov"),
        "OpenVINO error": _error(row, "openvino"),
        "floor ms": figure(row.floor_ms),
        "of floor": f"{row.floor_share:.0%}" if row.floor_share else "-",
    }


def notes(row: Row) -> list[str]:
    found = [f"{engine} failed: {reason}" for engine, reason in row.failures.items()]
    if row.wrong and "pyov" not in row.failures:
        found.append("pyov's result is WRONG")
    if unpadded := [ms for name, ms in row.ms.items() if name.endswith(UNPADDED)]:
        best, ratio = figure(min(unpadded)), times(row.ratio(UNPADDED))
        found.append(
            f"fed one unpadded sequence at a time, the faster peer takes {best} ms ({ratio})"
        )
    return found


def heading(row: Row) -> str:
    return f"{row.mode}, {row.threads} thread{'s' * (row.threads > 1)}"


def text(rows: Sequence[Row]) -> str:
    """Rows of one mode and thread count."""
    lines = [
        table([heading(rows[0]), *cells(rows[0])], [[r.name, *cells(r).values()] for r in rows])
    ]
    mean, count = geometric_mean(rows)
    if count > 1:
        lines.append(f"geometric mean of {count} rows: {times(mean)}")
    return "\n".join(lines + [f"{row.name}: {note}" for row in rows for note in notes(row)])
