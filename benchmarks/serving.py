"""Throughput and latency of MiniLM for many callers, through a Batcher and unbatched."""

import argparse
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from pyov.bench.engines import Feed, Runner, Settings, installed_peers, load, outputs
from pyov.bench.table import figure, table
from pyov.bench.timing import TOLERANCE, Latencies, error, wait_until_idle
from pyov.loom import Batcher

from . import inputs, models

_WARM_UP_SECONDS = 0.4


def _unbatched(engine: str, model: Path, settings: Settings) -> Runner:
    """Safe to call from many threads. OpenVINO needs a request for each, and queues them itself."""
    if engine == "onnxruntime" and settings.hint == "THROUGHPUT":
        settings = Settings(threads=1)
    runner = load(engine, model, settings)
    if engine != "openvino":
        return runner
    own = threading.local()

    def run(feed: Feed) -> object:
        if not hasattr(own, "request"):
            own.request = runner.create_infer_request()  # type: ignore[attr-defined]
        own.request.start_async(feed)
        own.request.wait()
        return own.request.results

    return run


def _batched(model: Path, settings: Settings) -> Runner:
    return Batcher(model, settings.properties(), pad="sequence_length")


def _serve(runner: Runner, feeds: list[Feed], callers: int, seconds: float) -> Latencies:
    """Each caller sends a request when its last is answered. Those that end in time count."""
    served, turns = Latencies(), itertools.count()
    start = time.perf_counter() + _WARM_UP_SECONDS

    def call(_: int) -> None:
        while (sent := time.perf_counter()) < start + seconds:
            runner(feeds[next(turns) % len(feeds)])
            if start <= (answered := time.perf_counter()) < start + seconds:
                served.nanoseconds.append(int((answered - sent) * 1e9))

    wait_until_idle()
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(call, range(callers)))
    return served


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description=__doc__)
    add = parser.add_argument
    add("engines", nargs="*", help="batcher, pyov, onnxruntime, openvino (default: all)")
    add("-c", "--callers", type=int, default=32)
    add("-l", "--length", type=int, help="tokens a request (default: log-normal, median 33)")
    add("-s", "--seconds", type=float, default=5, help="for each engine and hint")
    chosen = parser.parse_args()

    model, rng = models.path("minilm_pooled.onnx"), np.random.default_rng(0)
    batch = inputs.sentences(rng, 2000, chosen.length or 128, padded=not chosen.length)
    feeds: list[Feed] = list(inputs.unpadded(batch))
    reference = load("onnxruntime", model, Settings(threads=1))
    expected = [outputs(reference, feed)[0] for feed in feeds[: chosen.callers]]
    rows, worst = [], 0.0
    for engine in chosen.engines or ["batcher", "pyov", *installed_peers()]:
        for settings in (Settings(hint="LATENCY"), Settings(hint="THROUGHPUT")):
            print(f"timing {engine}, set for {settings.hint.lower()}", file=sys.stderr)
            batched = engine == "batcher"
            runner = _batched(model, settings) if batched else _unbatched(engine, model, settings)
            with ThreadPoolExecutor(chosen.callers) as pool:
                found = list(pool.map(outputs, [runner] * len(expected), feeds))
            wrong = error([arrays[0] for arrays in found], expected)
            served = _serve(runner, feeds, chosen.callers, chosen.seconds)
            rate = len(served.nanoseconds) / chosen.seconds
            measured = map(figure, (rate, served.median_ms, served.percentile_ms(99)))
            rows.append((engine, settings.hint.lower(), *measured, f"{wrong:.0e}"))
            worst = max(worst, wrong)
    print(table(("engine", "set for", "requests/s", "median ms", "99% ms", "error"), rows))
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
