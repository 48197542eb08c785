"""The variables of stateful models."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._capi import CData, check, decode, fetch, lib
from ._tensor import Tensor, tensor_of
from ._types import Array

if TYPE_CHECKING:
    from ._infer_request import InferRequest


class VariableState:
    """What one request keeps of a variable from one inference to the next."""

    def __init__(self, request: CData, index: int) -> None:
        self._place = request, index
        self.name = decode(fetch("char *", lib.pyov_state_get_name, request, index))

    @property
    def state(self) -> Tensor:
        """A copy of the value. Assign to this property to change it."""
        return Tensor._take(lib.pyov_state_get, *self._place)

    @state.setter
    def state(self, value: Any) -> None:
        if not isinstance(value, Tensor):
            value = tensor_of(value, self.state.element_type, f"the variable {self.name!r}")
        check(lib.pyov_state_set(*self._place, value._handle))

    def reset(self) -> None:
        """Has the next inference start from the initial value."""
        check(lib.pyov_state_reset(*self._place))

    def __repr__(self) -> str:
        return f"<VariableState: {self.name}>"


def variables_of(request: CData) -> list[VariableState]:
    count = fetch("size_t", lib.pyov_state_count, request)
    return [VariableState(request, index) for index in range(count)]


class SharedRequest:
    """Stands in for a `CallPool` where every call must use the same request, so they take turns."""

    def __init__(self, request: InferRequest) -> None:
        self.request = request
        self._turn = threading.Lock()

    def run(self, values: Sequence[Any]) -> list[Array]:
        with self._turn:
            return self.request._infers.run(values)

    def clear(self) -> None:
        """Frees nothing, since the request may hold variables."""
