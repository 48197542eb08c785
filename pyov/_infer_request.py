"""Requests, which own their tensors and can run in the background."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from ._call import CallPool, new_request
from ._capi import CData, check, error_for, ffi, lib
from ._convert import is_sparse
from ._ports import ConstOutput, PortKey, describe_ports
from ._signature import ABSENT, OVDict
from ._tensor import Tensor
from .errors import MismatchError, NotFoundError, OVError

if TYPE_CHECKING:
    from ._compiled_model import CompiledModel
    from ._profile import ProfilingInfo
    from ._state import VariableState

_WAIT_SLICE_MS = 50  # Python runs its signal handlers between slices

_ONLY_ARRAYS = frozenset({ndarray})

_tokens = itertools.count(1)
_by_token: weakref.WeakValueDictionary[int, InferRequest] = weakref.WeakValueDictionary()
_awaited: list[InferRequest] = []  # once for each callback that is due, which keeps it alive
_exiting = False


def _finish_request(token: CData) -> None:
    request = _by_token.get(int(ffi.cast("uintptr_t", token)))
    if request is not None:
        request._call_back()
        _awaited.remove(request)


ffi.def_extern("python_finish_request")(_finish_request)


@atexit.register
def _stop_requests() -> None:
    """No run may hold up the interpreter's shutdown, and no callback may arrive during it."""
    global _exiting
    _exiting = True
    requests = list(_by_token.values())
    for request in requests:
        lib.ov_infer_request_cancel(request._handle)
    for request in requests:
        lib.ov_infer_request_wait(request._handle)


class InferRequest:
    """Tensors for a compiled model's inputs and outputs, and one inference at a time on them."""

    def __init__(self, compiled: CompiledModel) -> None:
        if isinstance(compiled, InferRequest):
            raise TypeError("a request cannot be wrapped: use it, or call create_infer_request")
        self._compiled = compiled
        self._signature = compiled._signature
        # What C points at must outlive the C request, whose end waits for a run to finish.
        self._lent: dict[object, Any] = {}
        owners = (new_request(compiled._handle), self._lent)
        self._handle = handle = ffi.gc(owners[0], lambda _: ffi.release(owners[0]))
        self._infers, self._starts, self._collects = (
            CallPool(self._signature, function, lambda: handle)
            for function in (lib.pyov_call_infer_bound, lib.pyov_call_start, lib.pyov_call_collect)
        )
        self._callback: Callable[[OVError | None], object] | None = None
        self._callback_error: BaseException | None = None
        self._token = next(_tokens)
        _by_token[self._token] = self
        self._regions: dict[int, Tensor] = {}  # inputs with gaps, which are copied for each run
        self._started = False
        self._began = self._ended = 0.0
        self.userdata: Any = None

    def _bind_inputs(self, inputs: Any, share: bool) -> Sequence[Any]:
        """Binds tensors, and with `share` suitable arrays. Gives the values left to be copied."""
        if self._regions:
            self._refresh_regions(self._signature.arrange(inputs))
        if type(inputs) is ndarray and not share and self._signature.input_count == 1:
            return (inputs,)
        values = self._signature.arrange(inputs)
        if not share and _ONLY_ARRAYS.issuperset(map(type, values)):
            return values
        for index, value in enumerate(values):
            if (
                type(value) is ndarray
                and share
                and value.flags.c_contiguous
                and value.flags.aligned
            ):
                element_type = self._signature.input_types[index]
                if element_type._native and value.dtype == element_type._dtype:
                    value = Tensor(value, shared_memory=True)
            if isinstance(value, Tensor) or is_sparse(value):
                self.set_input_tensor(index, value)
                values = [*values[:index], ABSENT, *values[index + 1 :]]
        return values

    def _refresh_regions(self, values: Sequence[Any]) -> None:
        for index, region in list(self._regions.items()):
            if values[index] is ABSENT:
                self.set_input_tensor(index, region)
            else:
                del self._regions[index]

    def infer(
        self,
        inputs: Any = None,
        share_inputs: bool = False,
        share_outputs: bool = False,
        *,
        decode_strings: bool = True,
    ) -> OVDict:
        """Runs on this thread. Arrays are copied into the request's tensors, or with
        `share_inputs` bound in their place; an input that is left out keeps its tensor.

        The results are new arrays, whatever `share_outputs` says.
        """
        values = self._bind_inputs(inputs, share_inputs)
        results = OVDict()
        self._began = time.perf_counter()
        results._arrays = self._infers.run(values)
        self._ended = time.perf_counter()
        results._signature = self._signature
        return results

    def start_async(
        self, inputs: Any = None, userdata: Any = None, share_inputs: bool = False
    ) -> None:
        """Takes the inputs as `infer` does, starts the inference and returns."""
        values = self._bind_inputs(inputs, share_inputs)
        earlier = self.userdata, self._began
        if userdata is not None:
            self.userdata = userdata
        self._began = time.perf_counter()
        calls_back = self._callback is not None
        if calls_back:
            _awaited.append(self)
        try:
            self._starts.run(values)
        except Exception:
            self.userdata, self._began = earlier
            if calls_back:
                _awaited.remove(self)
            raise
        self._started = True

    def _on_finish(self, callback: Callable[[OVError | None], object]) -> None:
        """Has `callback` called after each asynchronous run, with its error or None."""
        hook = self._lent.get("callback")
        if hook is None:
            fields = (lib.python_finish_request, ffi.cast("void *", self._token))
            hook = self._lent["callback"] = ffi.new("ov_callback_t *", fields)
        check(lib.ov_infer_request_set_callback(self._handle, hook))
        self._callback = callback

    def _call_back(self) -> None:
        self._ended = time.perf_counter()
        self._started = True
        status = lib.ov_infer_request_wait(self._handle)
        try:
            if self._callback and not _exiting:
                self._callback(error_for(status) if status else None)
        except BaseException as error:
            self._callback_error = self._callback_error or error

    def set_callback(self, callback: Callable[[Any], object], userdata: Any = None) -> None:
        """Calls `callback(userdata)` on another thread after each asynchronous run that succeeds.

        What it raises is raised again by the next wait.
        """
        me = weakref.proxy(self)
        self._on_finish(lambda error: error or callback(me.userdata))
        self.userdata = userdata

    def _wait_for(self, milliseconds: int) -> bool:
        status = lib.ov_infer_request_wait_for(self._handle, milliseconds)
        if status == lib.RESULT_NOT_READY:
            return False
        if self._ended < self._began:
            self._ended = time.perf_counter()
        failure = error_for(status) if status else None
        error, self._callback_error = self._callback_error or failure, None
        if error:
            raise error
        return True

    def _settle(self) -> None:
        """Waits for the run and its callback, whatever their outcome."""
        wait_for = lib.ov_infer_request_wait_for
        while self._started and wait_for(self._handle, _WAIT_SLICE_MS) == lib.RESULT_NOT_READY:
            pass

    def wait(self) -> None:
        """Waits for the run and its callback, and raises what either raised."""
        while self._started and not self._wait_for(_WAIT_SLICE_MS):
            pass

    def wait_for(self, timeout: int) -> bool:
        """The same for `timeout` milliseconds at most. Tells whether the run has finished."""
        left = int(timeout)
        while not self._wait_for(min(left, _WAIT_SLICE_MS)):
            left -= _WAIT_SLICE_MS
            if left <= 0 or not self._started:
                return False
        return True

    def cancel(self) -> None:
        check(lib.ov_infer_request_cancel(self._handle))

    @property
    def results(self) -> OVDict:
        """Copies of the output tensors."""
        results = OVDict()
        results._arrays = self._collects.run(())
        results._signature = self._signature
        return results

    @property
    def latency(self) -> float:
        """Milliseconds from the start of the last inference until its end was seen."""
        return max(self._ended - self._began, 0.0) * 1000

    def _get(self, side: str, get: CData, index: int) -> Tensor:
        return Tensor._take(get, self._handle, index, lender=self._lent.get((side, index)))

    def get_input_tensor(self, index: PortKey | None = None) -> Tensor:
        get = lib.ov_infer_request_get_input_tensor_by_index
        position = self._signature.find_input(index)
        return self._regions.get(position) or self._get("input", get, position)

    def get_output_tensor(self, index: PortKey | None = None) -> Tensor:
        """The request's own tensor, which the next inference overwrites."""
        get = lib.ov_infer_request_get_output_tensor_by_index
        return self._get("output", get, self._signature.find_output(index))

    def _set(self, side: str, bind: CData, index: int, tensor: Tensor | None) -> None:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"expected a Tensor, got {type(tensor).__name__}")
        if side == "output" and tensor._lender is not None and not tensor._lender.flags.writeable:
            raise MismatchError("an output's tensor cannot share the memory of a read-only array")
        if side == "output" and not tensor.is_continuous():
            raise MismatchError("an output's tensor cannot be a region with gaps")
        check(bind(self._handle, index, tensor._handle))
        if not tensor.is_continuous():
            self._regions[index] = tensor
        elif side == "input":
            self._regions.pop(index, None)
        self._lent[side, index] = tensor._lender

    def _set_sparse(self, index: int, value: object) -> None:
        from ._sparse import bind_sparse

        port = self._signature.input_types[index], f"input {self._signature.input_keys[index]!r}"
        self._regions.pop(index, None)
        self._lent["sparse", index] = bind_sparse(self._handle, index, value, *port)

    def set_input_tensor(self, index: Any = None, tensor: Any = None) -> None:
        """Binds a Tensor or a SparseTensor, with no copy, or a copy of a SciPy matrix.

        The index may be left out if there is one input.
        """
        if tensor is None:
            index, tensor = None, index
        if is_sparse(tensor):
            self._set_sparse(self._signature.find_input(index), tensor)
            return
        bind = lib.ov_infer_request_set_input_tensor_by_index
        self._set("input", bind, self._signature.find_input(index), tensor)

    def set_output_tensor(self, index: Any = None, tensor: Tensor | None = None) -> None:
        if tensor is None:
            index, tensor = None, index
        bind = lib.ov_infer_request_set_output_tensor_by_index
        self._set("output", bind, self._signature.find_output(index), tensor)

    def _is_input(self, port: str | ConstOutput) -> bool:
        if isinstance(port, ConstOutput) and port.node.get_type_name() == "Result":
            return False
        with contextlib.suppress(NotFoundError):
            return self._signature.find_input(port) >= 0
        return False

    def get_tensor(self, port: str | ConstOutput) -> Tensor:
        return (self.get_input_tensor if self._is_input(port) else self.get_output_tensor)(port)

    def set_tensor(self, port: str | ConstOutput, tensor: Tensor) -> None:
        (self.set_input_tensor if self._is_input(port) else self.set_output_tensor)(port, tensor)

    def set_tensors(self, inputs: Any, tensors: Sequence[Tensor] | None = None) -> None:
        """Binds a dictionary of tensors, or a port to a batch of them, which is copied."""
        if tensors is not None:
            self.set_input_tensors(inputs, tensors)
            return
        for port, tensor in inputs.items():
            self.set_tensor(port, tensor)

    def set_input_tensors(self, inputs: Any, tensors: Sequence[Tensor] | None = None) -> None:
        if isinstance(inputs, Mapping):
            for index, tensor in inputs.items():
                self.set_input_tensor(index, tensor)
            return
        key, batch = (None, inputs) if tensors is None else (inputs, tensors)
        port = self._compiled.input(key)
        layout = port.node.layout
        axis = layout.get_index_by_name("N") if layout.has_name("N") else 0
        self.set_input_tensor(port, Tensor(np.concatenate([t.data for t in batch], axis)))

    def set_output_tensors(self, outputs: Mapping[int, Tensor]) -> None:
        for index, tensor in outputs.items():
            self.set_output_tensor(index, tensor)

    @property
    def input_tensors(self) -> list[Tensor]:
        return [self.get_input_tensor(index) for index in range(self._signature.input_count)]

    @property
    def output_tensors(self) -> list[Tensor]:
        return [self.get_output_tensor(index) for index in range(len(self._signature.outputs))]

    @property
    def model_inputs(self) -> list[ConstOutput]:
        return self._compiled.inputs

    @property
    def model_outputs(self) -> list[ConstOutput]:
        return self._compiled.outputs

    def get_compiled_model(self) -> CompiledModel:
        return self._compiled

    def get_profiling_info(self) -> list[ProfilingInfo]:
        """The steps of the last inference, timed if the model was compiled with PERF_COUNT."""
        from ._profile import read_profile

        return read_profile(self._handle)

    profiling_info = property(get_profiling_info)

    def query_state(self) -> list[VariableState]:
        """The variables of a stateful model, as this request has them."""
        from ._state import variables_of

        return variables_of(self._handle)

    def reset_state(self) -> None:
        for variable in self.query_state():
            variable.reset()

    def __repr__(self) -> str:
        return f"<InferRequest:\n{describe_ports(self.model_inputs, self.model_outputs)}>"
