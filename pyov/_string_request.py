"""Requests of models with strings for inputs, which cannot be passed as plain addresses."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._call import CallPool
from ._capi import CData, check, lib
from ._infer_request import InferRequest
from ._signature import ABSENT, OVDict
from ._tensor import tensor_of
from ._types import Array

if TYPE_CHECKING:
    from ._compiled_model import CompiledModel


class _TensorCalls(CallPool):
    """Copies the inputs into tensors, calls `function` if there is one, and copies results out."""

    def __init__(self, request: InferRequest, function: CData) -> None:
        self._request, self._function = weakref.proxy(request), function

    def run(self, values: Sequence[Any]) -> list[Array]:
        request, signature = self._request, self._request._signature
        for index, value in enumerate(values):
            if value is not ABSENT:
                subject = f"input {signature.input_keys[index]!r}"
                tensor = tensor_of(value, signature.input_types[index], subject)
                request.set_input_tensor(index, tensor)
        if self._function:
            check(self._function(request._handle))
        if self._function is lib.ov_infer_request_start_async:
            return []
        return [np.array(tensor._values()) for tensor in request.output_tensors]


class StringRequest(InferRequest):
    def __init__(self, compiled: CompiledModel) -> None:
        super().__init__(compiled)
        functions = (lib.ov_infer_request_infer, lib.ov_infer_request_start_async, None)
        self._infers, self._starts, self._collects = (_TensorCalls(self, f) for f in functions)

    def infer(self, *args: Any, decode_strings: bool = True, **named: Any) -> OVDict:
        results = super().infer(*args, **named)
        return results if decode_strings else results._with_bytes()
