"""Measure a model's latency, throughput, load time and memory. Takes benchmark_app's flags."""

import argparse
import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from .. import CompiledModel, PartialShape
from ..bench import engines, profile, timing
from ..bench.engines import Feed, Settings
from ..bench.table import figure, printable, profile_table, table
from . import files, inputs, models, shapes
from .console import Mistake, add_json_option, count, positive, print_facts, print_json

_HINTS = {
    "latency": "LATENCY",
    "none": "LATENCY",
    "throughput": "THROUGHPUT",
    "tput": "THROUGHPUT",
    "cumulative_throughput": "THROUGHPUT",
    "ctput": "THROUGHPUT",
}
_PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}
_DEFAULT_SECONDS = 3.0


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("named", metavar="MODEL", nargs="?", help=models.MODEL_HELP)
    add("-m", "--model", help="the same")
    add("-d", "--device", choices=("CPU", "AUTO"), type=str.upper, default="CPU")
    add("-hint", "--hint", choices=_HINTS, type=str.lower, default="latency")
    add("-api", "--api", choices=("sync", "async"), help="default: async for -hint throughput")
    add("-niter", "--iterations", type=count, metavar="N", help="stop after N calls")
    add("-t", "--time", type=positive, metavar="SECONDS", help=f"default: {_DEFAULT_SECONDS:g}")
    add("-shape", "--shape", help='reshape the model: "[1,3,224,224]" or "a[1,?],b[1,?]"')
    add("-data_shape", "--data-shape", metavar="SHAPE", help='of the data: "[1,16][1,128]"')
    add("-b", "--batch", type=count, metavar="N", help="the first dimension of every input")
    add("-nthreads", "--threads", type=count, default=0, metavar="N", help="default: all cores")
    add("-nireq", "--requests", type=count, default=0, metavar="N", help="at once, with async")
    add("-infer_precision", "--precision", choices=("f32", "bf16"), default="f32")
    add("-pc", "--profile", action="store_true", help="time each node")
    add("--trace", type=Path, metavar="FILE", help="write the nodes' times for ui.perfetto.dev")
    add("--compare", action="store_true", help="with ONNX Runtime and OpenVINO, if installed")
    add_json_option(parser)
    inputs.add_options(parser)


class _Bench:
    """One model, loaded and fed as the options say."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.path = options, models.locate(options.model)
        self.settings = Settings(options.threads, options.precision, _HINTS[options.hint])
        self.limits: dict[str, Any] = {
            "seconds": options.time or (None if options.iterations else _DEFAULT_SECONDS),
            "calls": options.iterations,
        }
        self.shapes: dict[str, PartialShape] = {}
        if options.shape or (options.batch and not models.is_exported(self.path)):
            ports = models.by_name(models.read(self.path).inputs)
            self.shapes = shapes.to_reshape(options.shape, options.batch, ports)
        start = time.perf_counter()
        self.compiled = self._compile()
        self.load_ms = (time.perf_counter() - start) * 1e3
        ports = models.by_name(self.compiled.inputs)
        given = inputs.gather(options, ports)
        self.feeds = shapes.random_feeds(ports, given, options.data_shape, options.batch or 1)

    def _compile(self, **properties: object) -> CompiledModel:
        return models.compile_file(self.path, self.settings.properties() | properties, self.shapes)

    def measure(self, api: str) -> dict[str, Any]:
        start = time.perf_counter()
        self.compiled(self.feeds[0])
        first_ms = (time.perf_counter() - start) * 1e3
        if api == "async":
            from .. import AsyncInferQueue

            queue = AsyncInferQueue(self.compiled, self.options.requests)
            latencies, seconds = timing.saturate(queue, self.feeds, **self.limits)
        else:
            latencies = timing.race({"pyov": self.compiled}, self.feeds, **self.limits)["pyov"]
            seconds = latencies.total_seconds
        calls = len(latencies.nanoseconds)
        return {
            "inputs": {name: array.shape for name, array in self.feeds[0].items()},
            "threads": self.compiled.get_property("INFERENCE_NUM_THREADS"),
            "requests": len(queue) if api == "async" else 1,
            "precision": self.settings.precision,
            "load_ms": self.load_ms,
            "first_call_ms": first_ms,
            "calls": calls,
            "latency_ms": {name: latencies.percentile_ms(at) for name, at in _PERCENTILES.items()},
            "calls_per_second": calls / seconds,
            "rows_per_second": calls / seconds * _rows(self.feeds),
            "peak_memory_mb": timing.peak_memory_mb(),
        }

    def profile(self, median_ms: float) -> list[profile.Step]:
        request = self._compile(PERF_COUNT=True).create_infer_request()
        return profile.profile(request, self.feeds, median_ms)

    def compare(self, peers: Sequence[str]) -> list[dict[str, Any]]:
        """A race with each peer that can run the model, and how far its results are from ours."""
        ours = engines.outputs(self.compiled, self.feeds[0])
        runners: dict[str, engines.Runner] = {"pyov": self.compiled}
        rows: dict[str, dict[str, Any]] = {"pyov": {"runtime": "pyov", "load_ms": self.load_ms}}
        for peer in peers:
            row = rows[peer] = {"runtime": peer}
            try:
                engines.package(peer)
                start = time.perf_counter()
                runner = engines.load(peer, self.path, self.settings)
                row["load_ms"] = (time.perf_counter() - start) * 1e3
                results = [engines.outputs(runner, feed) for feed in self.feeds]
            except Exception as problem:  # each runtime has exceptions of its own
                row["failure"] = " ".join(str(problem).split())
            else:
                row["error"], runners[peer] = timing.error(ours, results[0]), runner
        for name, latencies in timing.race(runners, self.feeds, **self.limits).items():
            rows[name]["median_ms"] = latencies.median_ms
            rows[name]["ratio"] = latencies.median_ms / rows["pyov"]["median_ms"]
        return list(rows.values())


def _rows(feeds: Sequence[Feed]) -> float:
    """The first input's mean batch size."""
    firsts = [next(iter(feed.values()), np.empty(())) for feed in feeds]
    return sum(len(array) if array.ndim > 1 else 1 for array in firsts) / len(firsts)


def _print_summary(results: dict[str, Any]) -> None:
    latency = ", ".join(f"{name} {figure(ms)}" for name, ms in results["latency_ms"].items())
    calls, rows = results["calls_per_second"], results["rows_per_second"]
    print_facts(
        {
            "inputs": ", ".join(f"{key} {list(shape)}" for key, shape in results["inputs"].items()),
            **{name: results[name] for name in ("threads", "requests", "precision", "calls")},
            "load": figure(results["load_ms"], " ms"),
            "first call": figure(results["first_call_ms"], " ms"),
            "latency": f"{latency} ms",
            "throughput": f"{figure(calls)} calls/s, {figure(rows)} rows/s",
            "peak memory": figure(results["peak_memory_mb"], " MB"),
        }
    )


def _print_comparison(rows: list[dict[str, Any]]) -> None:
    cells = [
        [
            row["runtime"],
            *(figure(row.get(name)) for name in ("load_ms", "median_ms")),
            figure(row.get("ratio"), "x"),
            f"{row['error']:.1e}" if "error" in row else "-",
        ]
        for row in rows
    ]
    print("\n" + table(("runtime", "load ms", "median ms", "time over pyov's", "error"), cells))
    for row in rows:
        if "failure" in row:
            print(printable(f"{row['runtime']} failed: {row['failure']}"))


def main(options: argparse.Namespace) -> None:
    if bool(options.named) == bool(options.model):
        raise Mistake("name one model: pyov bench MODEL, or pyov bench -m MODEL")
    options.model = options.model or options.named
    at_once = options.requests > 1 or _HINTS[options.hint] == "THROUGHPUT"
    api = options.api or ("async" if at_once else "sync")
    peers = engines.installed_peers()
    if options.compare and not peers:
        raise Mistake("--compare needs a peer: run `pip install onnxruntime` or the like")
    if options.compare and api == "async":
        raise Mistake("--compare times one call at a time; use -api sync")

    with files.whole_file(options.trace) if options.trace else contextlib.nullcontext() as trace:
        bench = _Bench(options)
        results = bench.measure(api)
        steps = bench.profile(results["latency_ms"]["median"]) if trace or options.profile else []
        if trace:
            trace.write(json.dumps(profile.trace(steps)).encode())
    if options.compare:
        results["comparison"] = bench.compare(peers)
    if options.profile:
        results["profile"] = [asdict(step) for step in steps]
    if options.json:
        print_json(results)
        return
    if options.profile:
        print(f"{profile_table(steps)}\n\n{profile_table(profile.totals(steps))}\n")
    _print_summary(results)
    if options.compare:
        _print_comparison(results["comparison"])
