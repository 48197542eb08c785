"""The ratios as an SVG bar chart."""

import math
from collections.abc import Sequence
from html import escape

from . import report
from .rows import Row

_WIDTH, _LEFT, _RIGHT, _TOP, _BAR, _GAP = 760, 250, 50, 76, 11, 8
_COLOURS = ("#1f6feb", "#8db8f7", "#0b3a82")


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def svg(tables: Sequence[Sequence[Row]]) -> str:
    """A group of bars for each workload; `tables` hold the same workloads in the same order."""
    most = math.ceil(max(row.ratio() or 1 for rows in tables for row in rows))
    scale = (_WIDTH - _LEFT - _RIGHT) / most
    pitch = _BAR * len(tables) + _GAP
    bottom = _TOP + pitch * len(tables[0])
    title = "pyov's speed, as a multiple of the faster of ONNX Runtime and OpenVINO"
    parts = [
        _box(0, 0, _WIDTH, bottom + 30, "white"),
        _text(16, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for tick in range(most + 1):
        parts.append(_box(_LEFT + tick * scale, _TOP - 6, 1, bottom - _TOP + 6, "#d8dee4"))
        parts.append(_text(_LEFT + tick * scale, bottom + 16, f"{tick}x", 'text-anchor="middle"'))
    for place, row in enumerate(tables[0]):
        middle = _TOP + place * pitch + (pitch - _GAP) / 2 + 4
        parts.append(_text(_LEFT - 8, middle, row.workload.title, 'text-anchor="end"'))
    for series, rows in enumerate(tables):
        colour, legend = _COLOURS[series % len(_COLOURS)], 16 + 290 * series
        mean = report.times(report.geometric_mean(rows)[0])
        parts.append(_box(legend, 41, _BAR, _BAR, colour))
        parts.append(_text(legend + 16, 51, f"{report.heading(rows[0])}: geometric mean {mean}"))
        for place, row in enumerate(rows):
            top, length = (_TOP + place * pitch + series * _BAR, (row.ratio() or 0) * scale)
            label = report.times(row.ratio())
            parts.append(_box(_LEFT, top, length, _BAR - 1, colour))
            parts.append(_text(_LEFT + length + 4, top + _BAR - 2, label, 'font-size="10"'))
    parts.append(_box(_LEFT + scale, _TOP - 6, 1, bottom - _TOP + 6, "#1f2328"))
    frame = f'viewBox="0 0 {_WIDTH} {bottom + 30}" width="{_WIDTH}" role="img"'
    font = 'font-family="sans-serif" font-size="12" fill="#1f2328"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])
