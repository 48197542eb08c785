"""Time pyov beside ONNX Runtime and OpenVINO, a process for each row."""

import argparse
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from pyov.bench.engines import PEERS

from . import machine, options, report
from .rows import MODES, Reference, Row, measure


def _in_a_process(row: Row, contenders: list[str], chosen: argparse.Namespace) -> Row | None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        job = pool.submit(measure, row, contenders, chosen.seconds, unpadded=chosen.unpadded)
        try:
            return job.result()
        except BrokenProcessPool:
            return None


def _despite_crashes(row: Row, chosen: argparse.Namespace) -> Row:
    """If the row's process dies, find the contender without which it does not."""
    everyone = [name for name in ("pyov", *MODES[row.mode][1]) if name not in chosen.without]
    for suspect in (None, *reversed(everyone)):
        attempt = replace(row, failures={suspect: "it crashed"} if suspect else {})
        if result := _in_a_process(attempt, [name for name in everyone if name != suspect], chosen):
            return result
    return replace(row, failures=dict.fromkeys(everyone, "the process crashed"))


def _floor_ms(row: Row, peak: float) -> float | None:
    """The graph's multiply-adds at the f32 peak, where that bounds a plain implementation."""
    multiply_adds = Reference.of(row.workload).multiply_adds
    if row.mode == "bf16" or row.workload.quantised or row.workload.fresh_shapes:
        return None
    return multiply_adds / (peak * row.threads) * 1e3


def main() -> int:
    parser = options.parser("benchmarks", __doc__, threads="1,2", seconds=3)
    add = parser.add_argument
    add("--no-unpadded", dest="unpadded", action="store_false", help="skip the unpadded peers")
    add("--without", action="append", default=[], choices=("pyov", *PEERS), help="leave one out")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    chosen = parser.parse_args()

    peak = machine.fma_peak(avx2=chosen.mode == "avx2")
    print(f"{machine.description()}; one core peaks at {2 * peak / 1e9:.0f} GFLOP/s")
    results: list[Row] = []
    for table in options.tables(chosen):
        rows = []
        for row in table:
            print(f"timing {row.name} ({report.heading(row)})", file=sys.stderr)
            rows.append(_despite_crashes(replace(row, floor_ms=_floor_ms(row, peak)), chosen))
            rows[-1].save()
        print(f"\n{report.text(rows)}\n", flush=True)
        results += rows
    if chosen.json:
        document = {
            "format": 1,
            "machine": machine.description(),
            "peak_gflops": 2 * peak / 1e9,
            "peers": {name: version(name) for name in PEERS if name not in chosen.without},
            "rows": [asdict(row) for row in results],
        }
        chosen.json.write_text(json.dumps(document, indent=1) + "\n")
    return int(any(row.wrong for row in results))


if __name__ == "__main__":
    sys.exit(main())
