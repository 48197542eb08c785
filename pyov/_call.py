"""An inference as one C call. The hot path here is measured in tens of nanoseconds."""

from __future__ import annotations

import contextlib
from _thread import get_ident
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import empty, ndarray

from ._capi import CData, check, create, error_for, ffi, lib
from ._convert import as_array, convert_exactly, is_sparse
from ._signature import ABSENT, Signature
from ._tensor import Tensor, tensor_of
from ._types import Array
from .errors import MismatchError

_LEAST_TAKEN_BYTES = 128 << 10  # a smaller result is quicker to copy than to wrap
_from_buffer = ffi.from_buffer
_interruptions: dict[int, BaseException] = {}
_stop_conditions: dict[int, Callable[[], bool]] = {}


@contextlib.contextmanager
def stopping_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Cancels this thread's inferences once `condition`, which is asked now and then, holds."""
    _stop_conditions[get_ident()] = condition
    try:
        yield
    finally:
        _stop_conditions.pop(get_ident(), None)


def _keep_interruption(kind: object, error: BaseException, traceback: object) -> None:
    _interruptions[get_ident()] = error


def _run_signal_handlers() -> int:
    """Python runs pending handlers on entering any function. If one raises, the run stops."""
    import threading

    if condition := _stop_conditions.get(get_ident()):
        return int(lib.PYOV_POLL_CANCEL if condition() else lib.PYOV_POLL_CONTINUE)
    is_main = get_ident() == threading.main_thread().ident
    return int(lib.PYOV_POLL_CONTINUE if is_main else lib.PYOV_POLL_NO_MORE)


ffi.def_extern("python_run_signal_handlers", lib.PYOV_POLL_CANCEL, _keep_interruption)(
    _run_signal_handlers
)


class _Input:
    __slots__ = ("dtype", "index", "shape", "subject", "type")

    def __init__(self, signature: Signature, index: int) -> None:
        self.index = index
        self.subject = f"input {signature.input_keys[index]!r}"
        self.type = signature.input_types[index]
        self.dtype = self.type._dtype if self.type._native else None
        self.shape: tuple[int, ...] | None = None  # as the C call remembers it

    def convert(self, value: object) -> tuple[Array, tuple[int, ...]]:
        """Contiguous memory of the port's type, and the shape that it stands for."""
        if isinstance(value, Tensor) and value.element_type is self.type:
            return np.asarray(value.data, order="C"), tuple(value.shape)
        if self.dtype is None:
            return self.convert(tensor_of(value, self.type, self.subject))
        array = convert_exactly(as_array(value, self.subject), self.dtype, self.subject)
        return array, array.shape


class _Call:
    """A `pyov_call_t`, and what it remembers. One thread at a time may use it."""

    __slots__ = ("handle", "info", "inputs", "outputs", "request", "types")

    def __init__(self, signature: Signature, request: CData, input_count: int) -> None:
        poll = lib.python_run_signal_handlers
        self.handle = create("pyov_call_t", lib.pyov_call_create, lib.pyov_call_free, request, poll)
        self.request = request
        self.info = ffi.new("pyov_tensor_info_t *")
        self.inputs = [_Input(signature, index) for index in range(input_count)]
        self.types = signature.output_types
        # The shape and dtype of every output, or of none.
        self.outputs: Sequence[tuple[tuple[int, ...], np.dtype[Any]]] = ()

    def address_of(self, port: _Input, value: object) -> CData:
        if type(value) is ndarray and value.dtype is port.dtype and value.flags.c_contiguous:
            array, shape = value, value.shape
        elif is_sparse(value):
            from ._sparse import bind_sparse

            bound = bind_sparse(
                self.request, port.index, value, port.type, port.subject, lasting=False
            )
            return ffi.gc(ffi.cast("void *", 0), lambda _: bound)
        else:
            array, shape = port.convert(value)
        if shape != port.shape:
            # Each is forgotten before C changes, in case an interrupt comes in between.
            self.outputs, port.shape = (), None
            if status := lib.pyov_call_set_input_shape(self.handle, port.index, len(shape), shape):
                error = error_for(status)
                raise type(error)(f"{port.subject}: {error}")
            port.shape = shape
        return _from_buffer(array)

    def finish(self, status: int) -> list[Array]:
        """Raises the error, or fetches outputs whose shapes were not known beforehand."""
        if status != lib.RESULT_NOT_READY:
            raise _interruptions.pop(get_ident(), None) or error_for(status)
        self.outputs = ()
        handle, info = self.handle, self.info
        results, outputs = [], []
        for index, element_type in enumerate(self.types):
            check(lib.pyov_call_get_output(handle, index, info))
            shape = tuple(ffi.unpack(info.dims, info.rank))
            taken = None
            if info.byte_size >= _LEAST_TAKEN_BYTES:
                taken = Tensor._take(lib.pyov_call_take_output, handle, index)
            if taken is not None and taken._handle:
                array = taken._values()
            elif element_type._native:
                array = empty(shape, element_type._dtype)
                check(lib.pyov_call_read_output(handle, index, _from_buffer(array)))
            else:
                tensor = Tensor(element_type, shape)
                check(lib.pyov_call_read_output(handle, index, _from_buffer(tensor.data)))
                array = tensor._values()
            results.append(array)
            if element_type._native:
                outputs.append((shape, element_type._dtype))
        if len(outputs) == len(results):
            self.outputs = outputs
        return results


def new_request(compiled: CData) -> CData:
    make = lib.ov_compiled_model_create_infer_request
    return create("ov_infer_request_t", make, lib.ov_infer_request_free, compiled)


class CallPool:
    """One of the functions of pyov/call.h, for any number of threads.

    Each takes an idle call out, or makes one on the request that `get_request` gives.
    """

    __slots__ = ("_function", "_get_request", "_idle", "_signature")

    def __init__(
        self, signature: Signature, function: CData, get_request: Callable[[], CData]
    ) -> None:
        self._signature = signature
        self._function = function
        self._get_request = get_request
        self._idle: list[_Call] = []

    def clear(self) -> None:
        self._idle.clear()

    def run(self, values: Sequence[Any]) -> list[Array]:
        """Takes a value for each input, and gives a new array for each output."""
        try:
            call = self._idle.pop()
        except IndexError:
            call = None
        if call is None:
            call = _Call(self._signature, self._get_request(), len(values))
        try:
            memory = []
            for port in call.inputs:
                x = values[port.index]
                if type(x) is ndarray and x.dtype is port.dtype and x.shape == port.shape:
                    try:
                        memory.append(_from_buffer(x))
                        continue
                    except ValueError:  # it is not contiguous
                        pass
                memory.append(self._left_out(port) if x is ABSENT else call.address_of(port, x))
            results = []
            for shape, dtype in call.outputs:
                y = empty(shape, dtype)
                results.append(y)
                memory.append(_from_buffer(y))
            status = self._function(call.handle, memory, len(memory))
            return call.finish(status) if status else results
        finally:
            self._idle.append(call)

    def _left_out(self, port: _Input) -> CData:
        if self._function is not lib.pyov_call_infer:
            return ffi.NULL
        wanted = ", ".join(map(repr, self._signature.input_keys))
        raise MismatchError(f"{port.subject} is missing: the model takes {wanted}")
