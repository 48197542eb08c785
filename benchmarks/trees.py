"""Time a Tree-LSTM beside PyTorch and DyNet, recording included; or the Fold paper's ratios."""

import argparse
import importlib.util
import sys
import time
from statistics import median
from typing import Any, cast

import numpy as np

from pyov.bench.table import figure, table
from pyov.bench.timing import TOLERANCE, error, race

from .tree_cells import Network, fold_cell, random_tree, tree_lstm
from .tree_engines import ENGINES, Batch, Engine, loom_engines

ROWS = {"64": (256, 20), "150": (256, 20), "1024": (8, 128)}
"""By the size of the state: trees, and leaves in each."""

_BASELINE = "PyTorch by level"
_FOLD_STATE, _FOLD_LEAVES = 1024, 128


def _race_row(state: str, chosen: argparse.Namespace) -> bool:
    """Prints a table, and tells whether all engines agree."""
    count, leaves = ROWS[state]
    network, rng = Network.seeded(tree_lstm, int(state)), np.random.default_rng(1)
    batches = [Batch([random_tree(rng, leaves) for _ in range(count)]) for _ in range(4)]
    engines: dict[str, Engine] = {}
    for package, make in ENGINES.items():
        if package not in chosen.without and importlib.util.find_spec(package):
            engines |= make(network, chosen.threads)
    engines = {name: run for name, run in engines.items() if name not in chosen.without}
    for batch in batches:
        _ = batch.arrays, batch.levels
    found = {name: run(batches[0]) for name, run in engines.items()}
    errors = {name: error([found[name]], [found.get(_BASELINE, found[name])]) for name in found}
    times = race(cast(Any, engines), cast(Any, batches), seconds=chosen.seconds)
    baseline = times[_BASELINE].median_ms if _BASELINE in times else None
    rows = [
        (
            name,
            figure(t.median_ms),
            figure(baseline and baseline / t.median_ms),
            f"{errors[name]:.0e}",
        )
        for name, t in times.items()
    ]
    print(f"\n{count} trees of {leaves} leaves, state {state}, {chosen.threads} thread(s)")
    print(table(("engine", "ms", "ratio", "error"), rows), flush=True)
    return max(errors.values()) <= TOLERANCE


def _median_ms(run: Engine, batch: Batch, seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        run(batch)
        times.append(time.perf_counter() - start)
    return median(times) * 1e3


def _fold_ratios(sizes: list[int], chosen: argparse.Namespace) -> None:
    network, rng = Network.seeded(fold_cell, _FOLD_STATE), np.random.default_rng(1)
    run = loom_engines(network, chosen.threads)["pyov, a call a node"]
    singles = [Batch([random_tree(rng, _FOLD_LEAVES)]) for _ in range(8)]
    alone = median(_median_ms(run, batch, chosen.seconds / 32) for batch in singles)
    rows = []
    for size in sizes:
        mixed = [random_tree(rng, _FOLD_LEAVES) for _ in range(size)]
        alike = [random_tree(np.random.default_rng(2), _FOLD_LEAVES, rng) for _ in range(size)]
        run(Batch(mixed))  # the first touch of so much memory is slow
        same, varied = (_median_ms(run, Batch(t), chosen.seconds / 4) for t in (alike, mixed))
        rows.append([size, *map(figure, (same, varied, varied / same, alone * size / varied))])
    print(
        f"Trees of {_FOLD_LEAVES} leaves, state {_FOLD_STATE}; one alone takes {figure(alone)} ms"
    )
    print(table(("trees", "one shape, ms", "mixed, ms", "mixed / one", "speed-up a tree"), rows))


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.trees", description=__doc__)
    add = parser.add_argument
    add("--state", action="append", choices=ROWS, help="a row (default: all)")
    add("--fold", nargs="*", type=int, metavar="TREES", help="the ratios, at these batch sizes")
    add("--without", action="append", default=[], help="a package or an engine to leave out")
    add("-t", "--threads", type=int, default=1)
    add("-s", "--seconds", type=float, default=3, help="for a row")
    chosen = parser.parse_args()
    if chosen.fold is not None:
        _fold_ratios(chosen.fold or [32, 64, 128, 256, 512, 1024], chosen)
        return 0
    agreed = [_race_row(state, chosen) for state in chosen.state or ROWS]
    return int(not all(agreed))


if __name__ == "__main__":
    sys.exit(main())
