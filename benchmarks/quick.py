"""Time pyov alone, against the peers' times from the last full run. For tuning, not publishing."""

import sys

from pyov.bench import engines, profile
from pyov.bench.table import profile_table

from . import options, report
from .rows import Row, measure


def _profile(row: Row, grouping: str) -> str:
    properties = {**row.settings.properties(), "PERF_COUNT": True}
    compiled = engines.package("pyov").Core().compile_model(row.workload.path, "CPU", properties)
    request = compiled.create_infer_request()
    steps = profile.profile(request, row.workload.feeds(8), row.ms["pyov"])
    if grouping != "node":
        steps = profile.totals(steps, by_shapes=grouping == "shapes")
    return f"{row.name}, {report.heading(row)}\n{profile_table(steps)}\n"


def main() -> int:
    parser = options.parser("benchmarks.quick", __doc__, threads="1", seconds=0.5)
    parser.add_argument("-p", "--profile", choices=("kernel", "shapes", "node"), help="time by")
    chosen = parser.parse_args()
    wrong = False
    for table in options.tables(chosen):
        rows = [row.saved() for row in table]
        for row in rows:
            for figures in (row.ms, row.errors, row.failures):
                figures.pop("pyov", None)
            wrong |= measure(row, ["pyov"], chosen.seconds).wrong
            if chosen.profile and "pyov" in row.ms:
                print(_profile(row, chosen.profile))
        print(report.text(rows), flush=True)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
