"""`convert_model`, for the formats that need no converting."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any

from ._core import Core
from ._model import Model
from ._shapes import PartialShape, Shape
from ._types import Type
from .errors import InvalidArgumentError, UnsupportedError
from .op import Result


def _is_shape(item: object) -> bool:
    def is_dimension(d: object) -> bool:
        return hasattr(d, "__index__") or hasattr(d, "min_length")

    listed = isinstance(item, list | tuple) and all(map(is_dimension, item))
    return listed or isinstance(item, PartialShape | Shape)


def _describe_inputs(model: Model, described: Any) -> None:
    """Each description is a name, a shape, a type, or a tuple of some of them."""
    if isinstance(described, Mapping):
        described = [
            (name, *(d if isinstance(d, tuple) and not _is_shape(d) else (d,)))
            for name, d in described.items()
        ]
    elif not isinstance(described, list) or _is_shape(described):
        several = isinstance(described, tuple) and len(described) > 1
        described = described if several and all(map(_is_shape, described)) else [described]
    for position, entry in enumerate(described):
        parts = entry if isinstance(entry, list | tuple) and not _is_shape(entry) else (entry,)
        parameter = model.input(next((p for p in parts if isinstance(p, str)), position)).node
        for part in parts:
            if _is_shape(part):
                parameter.set_partial_shape(part)
            elif isinstance(part, list | tuple):
                raise InvalidArgumentError(f"expected a name, a shape or a type, got {part!r}")
            elif not isinstance(part, str):
                parameter.set_element_type(Type(part))


def convert_model(
    input_model: Any,
    input: Any = None,
    output: str | list[str] | None = None,
    example_input: object = None,
    verbose: bool = False,
    share_weights: bool = True,
) -> Model:
    """Reads ONNX or IR. `input` gives inputs' shapes and types, and `output` names new outputs."""
    if not isinstance(input_model, str | bytes | os.PathLike | io.IOBase):
        raise UnsupportedError(
            f"expected an ONNX or IR model, got a {type(input_model).__name__}: "
            "export it to ONNX first, for example with torch.onnx.export"
        )
    model = Core().read_model(input_model)
    if input is not None:
        _describe_inputs(model, input)
    if output is not None:
        names = [output] if isinstance(output, str) else output
        model._results = [Result(model._find_output(name)) for name in names]
    if input is not None or output is not None:
        model.validate_nodes_and_infer_types()
    return model
