"""The steps of an inference, and their times."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar

from ._capi import CData, check, decode, fetch, ffi, lib
from ._node import describe_value


class ProfilingStatus(enum.Enum):
    NOT_RUN = 0
    OPTIMIZED_OUT = 1
    EXECUTED = 2


@dataclass
class ProfilingInfo:
    """One step. The last two fields are not OpenVINO's."""

    Status: ClassVar[type[ProfilingStatus]] = ProfilingStatus
    NOT_RUN: ClassVar[ProfilingStatus] = ProfilingStatus.NOT_RUN
    OPTIMIZED_OUT: ClassVar[ProfilingStatus] = ProfilingStatus.OPTIMIZED_OUT
    EXECUTED: ClassVar[ProfilingStatus] = ProfilingStatus.EXECUTED

    status: ProfilingStatus
    real_time: timedelta
    cpu_time: timedelta
    node_name: str
    exec_type: str
    node_type: str
    nanoseconds: int
    shapes: str  # such as "[1,128,384] [384,1536] -> [1,128,1536]"


def _shapes(node: CData) -> str:
    info = fetch("pyov_node_info_t", lib.pyov_node_get_info, node)
    sides = ((info.inputs, info.input_count), (info.outputs, info.output_count))
    return " -> ".join(
        " ".join(str(describe_value(values[i])[1]) for i in range(count)) for values, count in sides
    )


def read_profile(request: CData) -> list[ProfilingInfo]:
    listed = ffi.gc(ffi.new("ov_profiling_info_list_t *"), lib.ov_profiling_info_list_free)
    check(lib.ov_infer_request_get_profiling_info(request, listed))
    steps = ffi.new("pyov_step_t[]", listed.size)
    fetch("size_t", lib.pyov_infer_request_get_steps, request, steps, len(steps))
    infos = (listed.profiling_infos[i] for i in range(listed.size))
    return [
        ProfilingInfo(
            ProfilingStatus(info.status),
            timedelta(microseconds=info.real_time),
            timedelta(microseconds=info.cpu_time),
            decode(info.node_name),
            decode(info.exec_type),
            decode(info.node_type),
            step.nanoseconds,
            _shapes(step.node),
        )
        for info, step in zip(infos, steps, strict=True)
    ]
