"""The timing method: contenders take turns on the same changing inputs, and medians count."""

import itertools
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .engines import Array, Feed, Runner

TOLERANCE = 2e-4
"""An f32 result is right within this share of the output's largest magnitude."""

_TURN_SECONDS = 0.08
_LEAST_ROUNDS = 3
_WARM_UP_CALLS = 2


@dataclass
class Latencies:
    nanoseconds: list[int] = field(default_factory=list)

    def percentile_ms(self, percent: float) -> float:
        return float(np.percentile(self.nanoseconds, percent)) / 1e6

    @property
    def median_ms(self) -> float:
        return self.percentile_ms(50)

    @property
    def total_seconds(self) -> float:
        return sum(self.nanoseconds) / 1e9


def error(found: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst difference in any output, as a share of that output's largest magnitude.

    It is infinite when shapes differ, or when infinities and NaNs are not in the same places.
    """
    if [np.shape(array) for array in found] != [np.shape(array) for array in expected]:
        return math.inf
    worst = 0.0
    for pair in zip(found, expected, strict=True):
        ours, theirs = (np.asarray(array, np.float64) for array in pair)
        finite = np.isfinite(theirs) & np.isfinite(ours)
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            return math.inf
        scale = np.abs(theirs[finite]).max(initial=0) or 1.0
        worst = max(worst, float(np.abs(ours[finite] - theirs[finite]).max(initial=0) / scale))
    return worst


def wait_until_idle() -> None:
    """Give spinning worker threads up to half a second to fall asleep."""
    nap = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def _time_calls(runner: Runner, feeds: Iterable[Feed]) -> list[int]:
    clock = time.perf_counter_ns
    durations = []
    for feed in feeds:
        start = clock()
        runner(feed)
        durations.append(clock() - start)
    return durations


def race(
    runners: Mapping[str, Runner],
    feeds: Sequence[Feed],
    *,
    seconds: float | None = None,
    calls: int | None = None,
    reuse_feeds: bool = True,
) -> dict[str, Latencies]:
    """Time each runner on the same feeds, for `seconds` in all or `calls` each, whichever is first.

    Turns are short, so that a drift in the machine's speed falls on everyone alike. Without
    `reuse_feeds` no runner sees a feed twice, and the race also ends when they run out.
    """
    supply = itertools.cycle(feeds) if reuse_feeds else iter(feeds)
    warm_up = list(itertools.islice(supply, _WARM_UP_CALLS))
    slowest = max(min(_time_calls(runner, warm_up)) for runner in runners.values())
    turn_calls = math.ceil(_TURN_SECONDS * 1e9 / max(slowest, 1000))

    remaining = itertools.islice(supply, calls)
    deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
    results = {name: Latencies() for name in runners}
    for rounds in itertools.count():
        turn = list(itertools.islice(remaining, turn_calls))
        if not turn or (rounds >= _LEAST_ROUNDS and time.perf_counter() > deadline):
            break
        for name, runner in runners.items():
            if len(runners) > 1:
                wait_until_idle()
            results[name].nanoseconds += _time_calls(runner, turn)
    return results


def saturate(
    queue: Any, feeds: Sequence[Feed], *, seconds: float | None = None, calls: int | None = None
) -> tuple[Latencies, float]:
    """Keep every request of an AsyncInferQueue busy. Gives the latencies, and the seconds taken."""
    for feed in itertools.islice(itertools.cycle(feeds), len(queue) * _WARM_UP_CALLS):
        queue.start_async(feed)
    queue.wait_all()
    clock, latencies = time.perf_counter_ns, Latencies()
    queue.set_callback(lambda _, started: latencies.nanoseconds.append(clock() - started))
    start = time.perf_counter()
    for feed in itertools.islice(itertools.cycle(feeds), calls):
        queue.get_idle_request_id()  # waits, so that the wait is not counted as latency
        queue.start_async(feed, clock())
        if seconds is not None and time.perf_counter() > start + seconds:
            break
    queue.wait_all()
    return latencies, time.perf_counter() - start


def peak_memory_mb() -> float:
    """The most memory that this program has had resident.

    getrusage would not do: its figure starts from that of the process that launched this one.
    """
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
