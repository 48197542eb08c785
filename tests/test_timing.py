"""The timing method and the benchmark commands. Nothing here depends on how fast anything is."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from pyov.bench import timing
from pyov.bench.table import figure


@pytest.mark.parametrize(
    ("found", "expected", "error"),
    [
        ([[1, -9]], [[1, -10]], 0.1),
        ([[100], [1.5]], [[100], [1]], 0.5),
        ([[np.nan, np.inf, 3]], [[np.nan, np.inf, 2]], 0.5),
        ([[np.nan, 1]], [[1, 1]], math.inf),
        ([[-np.inf]], [[np.inf]], math.inf),
        ([[1, 1]], [[1]], math.inf),
        ([[1]], [[1], [1]], math.inf),
        ([[0.25], []], [[0], []], 0.25),
    ],
)
def test_error_is_a_share_of_each_outputs_largest_magnitude(found, expected, error):
    assert timing.error(found, expected) == error


def test_runners_get_the_same_feeds_in_the_same_order():
    first, second = [], []
    times = timing.race({"a": first.append, "b": second.append}, range(3), calls=10)
    assert first == second == [0, 1, 2] * 4  # two calls warm up
    assert [len(each.nanoseconds) for each in times.values()] == [10, 10]


def test_feeds_that_may_not_be_reused_end_the_race():
    seen = []
    timing.race({"a": seen.append}, range(9), seconds=60, reuse_feeds=False)
    assert seen == list(range(9))


def test_figures_keep_three_digits():
    numbers = [0.0012345, 1.5, 12345.6, 0, None]
    assert [figure(number) for number in numbers] == ["0.00123", "1.50", "12,346", "0", "-"]


def test_results_go_from_the_benchmark_to_the_page(tmp_path):
    pytest.importorskip("openvino")

    def benchmark(module, *arguments):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        environment = {**os.environ, "PYOV_BENCH_DIR": str(tmp_path)}
        root = Path(__file__).parent.parent
        return subprocess.check_output(command, env=environment, cwd=root, text=True)

    results, page, chart = (tmp_path / name for name in ("main.json", "page.md", "chart.svg"))
    benchmark("benchmarks", "mlp", "-t", 1, "-s", 0, "--json", results)
    (row,) = json.loads(results.read_text())["rows"]
    assert max(row["errors"].values()) < 1e-5
    ratio = f"{min(row['ms']['onnxruntime'], row['ms']['openvino']) / row['ms']['pyov']:.2f}x"
    assert figure(row["ms"]["openvino"]) in benchmark(
        "benchmarks.quick", "mlp", "-s", 0, "-p", "node"
    )

    page.write_text("Before\n<!-- main -->\nstale\n<!-- /main -->\nAfter\n")
    benchmark("benchmarks.publish", results, "--page", page, "--chart", chart)
    lines = page.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("Before", "After")
    assert "stale" not in lines
    assert any(line.startswith("| Tiny MLP") and f"| {ratio} |" in line for line in lines)
    assert ratio in ElementTree.parse(chart).getroot().itertext()
