"""Measuring one row of the table, and what is kept from one run to the next."""

import json
import os
import pickle
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pyov.bench import engines, timing
from pyov.bench.engines import PEERS, Array, Feed, Runner, Settings

from . import inputs, models
from .workloads import BY_NAME, Workload

_CHECKED_FEEDS = 2
UNPADDED = " unpadded"

# What each mode puts in the environment, and the peers that can be held to it.
MODES: dict[str, tuple[dict[str, str], tuple[str, ...]]] = {
    "f32": ({}, PEERS),
    "bf16": ({}, ("openvino",)),
    "avx2": ({"PYOV_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}, ("openvino",)),
}


@dataclass
class Row:
    name: str
    threads: int
    mode: str = "f32"
    ms: dict[str, float] = field(default_factory=dict)
    """Each contender's median."""
    errors: dict[str, float] = field(default_factory=dict)
    """Against ONNX Runtime's f32 outputs."""
    failures: dict[str, str] = field(default_factory=dict)
    floor_ms: float | None = None

    @property
    def workload(self) -> Workload:
        return BY_NAME[self.name]

    @property
    def settings(self) -> Settings:
        return Settings(self.threads, "bf16" if self.mode == "bf16" else "f32")

    @property
    def target(self) -> float:
        return {"f32": self.workload.target, "bf16": 1.3, "avx2": 1.0}[self.mode]

    def ratio(self, suffix: str = "") -> float | None:
        """The faster peer's time over pyov's."""
        peers = [self.ms[peer + suffix] for peer in PEERS if peer + suffix in self.ms]
        return min(peers) / self.ms["pyov"] if peers and "pyov" in self.ms else None

    @property
    def floor_share(self) -> float | None:
        return self.floor_ms / self.ms["pyov"] if self.floor_ms and "pyov" in self.ms else None

    @property
    def wrong(self) -> bool:
        """Whether pyov failed or is outside the tolerance."""
        tolerance = 0.1 if self.workload.quantised else timing.TOLERANCE
        if self.mode == "bf16":
            tolerance = max(tolerance, 0.02, 2 * self.errors.get("openvino", 0.1))
        return "pyov" in self.failures or self.errors.get("pyov", 0) > tolerance

    def _file(self) -> Path:
        return _cache("rows") / f"{self.name}-{self.mode}-{self.threads}.json"

    def save(self) -> None:
        self._file().write_text(json.dumps(asdict(self)))

    def saved(self) -> "Row":
        """This row as the last full run left it, or itself if there was none."""
        return Row(**json.loads(self._file().read_text())) if self._file().exists() else self


def _cache(part: str) -> Path:
    (models.folder() / part).mkdir(parents=True, exist_ok=True)
    return models.folder() / part


@dataclass
class Reference:
    """What ONNX Runtime makes of a workload's first feeds."""

    feeds: list[inputs.Feed]
    outputs: list[list[Array]]
    multiply_adds: int

    @staticmethod
    def of(workload: Workload) -> "Reference":
        file = _cache("references") / f"{workload.name}.pickle"
        if not file.exists():
            from .describe import Trace

            runner = engines.load("onnxruntime", workload.path, Settings())
            feeds = workload.feeds(_CHECKED_FEEDS)
            outputs = [engines.outputs(runner, feed) for feed in feeds]
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps((feeds, outputs, Trace(workload).total_multiply_adds())))
            draft.replace(file)
        return Reference(*pickle.loads(file.read_bytes()))

    def error(self, runner: Runner) -> float:
        pairs = zip(self.feeds, self.outputs, strict=True)
        return max(timing.error(engines.outputs(runner, feed), wanted) for feed, wanted in pairs)


def _one_sequence_at_a_time(runner: Runner, feeds: Sequence[inputs.Feed]) -> Runner:
    pieces = {id(feed): inputs.unpadded(feed) for feed in feeds}

    def run(feed: Feed) -> object:
        return [runner(piece) for piece in pieces[id(feed)]]

    return run


def measure(row: Row, contenders: Sequence[str], seconds: float, *, unpadded: bool = False) -> Row:
    """Check each contender's outputs, then race them. Call it once in a process."""
    os.environ.update(MODES[row.mode][0])
    workload, reference = row.workload, Reference.of(row.workload)
    feeds = workload.feeds()[_CHECKED_FEEDS if workload.fresh_shapes else 0 :]
    runners = {}
    for name in contenders:
        try:
            runner = engines.load(name, workload.path, row.settings)
            row.errors[name] = reference.error(runner)
        except Exception as problem:  # each runtime has exceptions of its own
            row.failures[name] = " ".join(str(problem).split())
            continue
        runners[name] = runner
        if unpadded and workload.padded and name in PEERS:
            second = engines.load(name, workload.path, row.settings)
            runners[name + UNPADDED] = _one_sequence_at_a_time(second, feeds)
    if runners:
        times = timing.race(runners, feeds, seconds=seconds, reuse_feeds=not workload.fresh_shapes)
        row.ms.update((name, latencies.median_ms) for name, latencies in times.items())
    return row
