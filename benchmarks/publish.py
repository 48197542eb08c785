"""Put results into a Markdown page, and draw the first file's chart.

The tables of NAME.json replace what lies between <!-- NAME --> and <!-- /NAME --> on the page,
or are added at its end.
"""

import argparse
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import chart, report
from .rows import Row
from .startup import Comparison


def _markdown(rows: Sequence[dict[str, str]]) -> str:
    """A table without the columns in which no row has a figure."""
    titles = [title for title in rows[0] if any(row[title] != "-" for row in rows)]
    lines = [titles, ["---", *["---:"] * (len(titles) - 1)]]
    lines += [[row[title] for title in titles] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _tables(document: dict[str, Any]) -> list[list[Row]]:
    rows = (Row(**fields) for fields in document["rows"])
    return [list(group) for _, group in itertools.groupby(rows, report.heading)]


def _cells(row: Row) -> dict[str, str]:
    cells = {report.heading(row): row.workload.title, **report.cells(row)}
    if (ratio := row.ratio()) and round(ratio, 2) < row.target:
        cells["target"] += ", missed"
    return cells


def section(document: dict[str, Any]) -> str:
    if document["format"] != 1:
        raise SystemExit(f"the results have format {document['format']}, expected 1")
    if "comparisons" in document:
        return _markdown([Comparison(**fields).cells() for fields in document["comparisons"]])
    peers = ", ".join(f"{name} {version}" for name, version in document["peers"].items())
    peak = f"one core peaks at {document['peak_gflops']:.0f} GFLOP/s"
    parts = [f"{document['machine']} ({peak}); {peers}."]
    for rows in _tables(document):
        mean, count = report.geometric_mean(rows)
        notes = [f"- {row.workload.title}: {note}." for row in rows for note in report.notes(row)]
        parts.append(_markdown([_cells(row) for row in rows]))
        parts.append(
            "\n".join([f"- Geometric mean of {count} rows: {report.times(mean)}.", *notes])
        )
    return "\n\n".join(parts)


def with_section(page: str, name: str, text: str) -> str:
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    if opening not in page:
        page += f"\n{opening}{closing}\n"
    before, after = page[: page.index(opening)], page[page.index(closing) :]
    return f"{before}{opening}\n{text}\n{after}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.publish", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="files written by --json")
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))
    parser.add_argument("--chart", type=Path, metavar="SVG")
    chosen = parser.parse_args()
    documents = {file.stem: json.loads(file.read_text()) for file in chosen.results}
    page = chosen.page.read_text()
    for name, document in documents.items():
        page = with_section(page, name, section(document))
    chosen.page.write_text(page)
    if chosen.chart:
        chosen.chart.write_text(chart.svg(_tables(documents[chosen.results[0].stem])))


if __name__ == "__main__":
    main()
