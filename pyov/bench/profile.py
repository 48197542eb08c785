"""Where an inference spends its time, by node and by kernel."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy import median

from .engines import Feed

_BUDGET_MS = 300


@dataclass(frozen=True)
class Step:
    node: str
    op: str
    kernel: str
    shapes: str
    ms: float
    """For one inference; summed, where `count` is more than one."""
    count: int = 1


def profile(request: Any, feeds: Sequence[Feed], call_ms: float) -> list[Step]:
    """Each step's median time, in order of execution, with the shapes of the last call.

    The request's model must have been compiled with PERF_COUNT. `call_ms`, the rough time of a
    call, decides how many are made.
    """
    calls = min(max(int(_BUDGET_MS / call_ms), 3), 50)
    times: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    last = []
    for feed in itertools.islice(itertools.cycle(feeds), calls):
        request.infer(feed)
        last = request.profiling_info
        for index, info in enumerate(last):
            times[index, info.node_name].append(info.nanoseconds)
    return [
        Step(
            info.node_name,
            info.node_type,
            info.exec_type,
            info.shapes,
            float(median(times[index, info.node_name])) / 1e6,
        )
        for index, info in enumerate(last)
    ]


def totals(steps: Sequence[Step], *, by_shapes: bool = False) -> list[Step]:
    """Steps summed by op and kernel, and optionally by shapes; the slowest first."""
    groups: defaultdict[tuple[str, str, str], list[float]] = defaultdict(list)
    for step in steps:
        groups[step.op, step.kernel, step.shapes if by_shapes else ""].append(step.ms)
    summed = [Step("", *key, sum(times), len(times)) for key, times in groups.items()]
    return sorted(summed, key=lambda step: -step.ms)


def trace(steps: Sequence[Step]) -> dict[str, Any]:
    """The steps end to end, in the Trace Event format that Perfetto opens."""
    events, now = [], 0.0
    for step in steps:
        microseconds = step.ms * 1e3
        details = {"node": step.node, "kernel": step.kernel, "shapes": step.shapes}
        place = {"pid": 1, "tid": 1, "ts": now, "dur": microseconds}
        events.append({"name": step.op, "cat": "node", "ph": "X", **place, "args": details})
        now += microseconds
    return {"traceEvents": events, "displayTimeUnit": "ns"}
