"""A small, fast CPU inference runtime with the interface of the `openvino` package."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from ._compiled_model import CompiledModel
from ._core import Core, Version, compile_model, get_version, shutdown
from ._layout import Layout
from ._model import Model, save_model, serialize
from ._node import DiscreteTypeInfo, Node
from ._ports import ConstOutput, Input, Output
from ._rt_info import OVAny, RTMap
from ._shapes import Dimension, PartialShape, Shape, Strides
from ._signature import OVDict
from ._tensor import Tensor, tensor_from_file
from ._types import Type
from .errors import OVError

if TYPE_CHECKING:
    from ._async_queue import AsyncInferQueue
    from ._convert_model import convert_model
    from ._infer_request import InferRequest
    from ._profile import ProfilingInfo
    from ._sparse import SparseTensor
    from ._state import VariableState
    from .layout_helpers import get_batch, set_batch

__version__ = "0.2.0"

__all__ = [
    "AsyncInferQueue",
    "CompiledModel",
    "ConstOutput",
    "Core",
    "Dimension",
    "DiscreteTypeInfo",
    "InferRequest",
    "Input",
    "Layout",
    "Model",
    "Node",
    "OVAny",
    "OVDict",
    "OVError",
    "Output",
    "PartialShape",
    "ProfilingInfo",
    "RTMap",
    "Shape",
    "SparseTensor",
    "Strides",
    "Tensor",
    "Type",
    "VariableState",
    "Version",
    "compile_model",
    "convert_model",
    "get_batch",
    "get_include",
    "get_library",
    "get_version",
    "save_model",
    "serialize",
    "set_batch",
    "shutdown",
    "tensor_from_file",
]

# These, and the submodules, are imported at their first use, so that starting up is quick.
_HOMES = {
    "AsyncInferQueue": "_async_queue",
    "InferRequest": "_infer_request",
    "ProfilingInfo": "_profile",
    "SparseTensor": "_sparse",
    "VariableState": "_state",
    "convert_model": "_convert_model",
    "get_batch": "layout_helpers",
    "set_batch": "layout_helpers",
}
_OPSETS = tuple(f"opset{number}" for number in (1, *range(8, 17)))
_SUBMODULES = (
    "exceptions",
    "ipc",
    "layout_helpers",
    "loom",
    "ops",
    "ort",
    "preprocess",
    "properties",
    "runtime",
    *_OPSETS,
)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_SUBMODULES})


def get_include() -> str:
    """The folder to search for `openvino/c/openvino.h` and `pyov/*.h`."""
    return os.path.join(os.path.dirname(__file__), "include")


def get_library() -> str:
    """The path of the C library, to link with or to load with ctypes."""
    return os.path.join(os.path.dirname(__file__), "libpyov.so")
