"""Property keys, and the types of their values."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, ClassVar

from .._capi import encode, lib
from .._rt_info import OVAny
from .._types import Type


class Property(str):
    """A key. Called with a value, it gives a (key, value) pair; called with none, itself."""

    __slots__ = ()

    def __call__(self, *values: Any) -> Any:
        if not values:
            return str(self)
        return str(self), OVAny(values[0] if len(values) == 1 else ",".join(values))


class Choice(enum.Enum):
    """A value that the library knows by its name."""

    @property
    def _text(self) -> str:
        return self.name


class PerformanceMode(Choice):
    LATENCY = 1
    THROUGHPUT = 2
    CUMULATIVE_THROUGHPUT = 3


class ExecutionMode(Choice):
    PERFORMANCE = 1
    ACCURACY = 2


class SchedulingCoreType(Choice):
    ANY_CORE = 0
    PCORE_ONLY = 1
    ECORE_ONLY = 2


class Priority(Choice):
    LOW = 0
    MEDIUM = 1
    HIGH = 2
    DEFAULT = 1


class ModelDistributionPolicy(Choice):
    TENSOR_PARALLEL = 0
    PIPELINE_PARALLEL = 1


class CacheMode(Choice):
    OPTIMIZE_SIZE = 0
    OPTIMIZE_SPEED = 1


class DeviceType(Choice):
    INTEGRATED = 0
    DISCRETE = 1


class Level(Choice):
    NO = -1
    ERR = 0
    WARNING = 1
    INFO = 2
    DEBUG = 3
    TRACE = 4

    @property
    def _text(self) -> str:
        return "LOG_" + {"NO": "NONE", "ERR": "ERROR"}.get(self.name, self.name)


class Num(int):
    """A number of streams."""

    AUTO: ClassVar[Num]
    NUMA: ClassVar[Num]

    def to_integer(self) -> int:
        return int(self)


Num.AUTO, Num.NUMA = Num(-1), Num(-2)


def _member(kind: type[Choice]) -> Callable[[str], Choice]:
    by_text = {**kind.__members__, **{member._text: member for member in kind}}
    return lambda text: by_text[text.upper()]


def _access(text: str) -> dict[str, str]:
    return {
        key: "RW" if lib.pyov_property_is_setting(encode(key)) else "RO" for key in text.split()
    }


def _range(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))


_PARSERS: dict[str, Callable[[str], Any]] = {
    "SUPPORTED_PROPERTIES": _access,
    "AVAILABLE_DEVICES": lambda text: text.split(" "),
    "EXECUTION_DEVICES": str.split,
    "OPTIMIZATION_CAPABILITIES": str.split,
    "RANGE_FOR_STREAMS": _range,
    "RANGE_FOR_ASYNC_INFER_REQUESTS": _range,
    "NUM_STREAMS": lambda text: int(getattr(Num, text, text)),
    "INFERENCE_PRECISION_HINT": Type,
    "PERFORMANCE_HINT": _member(PerformanceMode),
    "EXECUTION_MODE_HINT": _member(ExecutionMode),
    "SCHEDULING_CORE_TYPE": _member(SchedulingCoreType),
    "MODEL_PRIORITY": _member(Priority),
    "CACHE_MODE": _member(CacheMode),
    "DEVICE_TYPE": _member(DeviceType),
    "LOG_LEVEL": _member(Level),
    **dict.fromkeys(("CACHE_DIR", "WEIGHTS_PATH", "NETWORK_NAME", "DEVICE_ID"), str),
}


def parse(key: str, text: str) -> Any:
    """A property's value, from the library's text."""
    if key in _PARSERS:
        return _PARSERS[key](text)
    if text in ("YES", "NO"):
        return text == "YES"
    return int(text) if text.isdecimal() else text
