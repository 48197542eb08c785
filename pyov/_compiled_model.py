"""Compiled models."""

from __future__ import annotations

import io
import os
from _thread import _local
from collections.abc import Callable, Sequence
from typing import IO, TYPE_CHECKING, Any

from numpy import ndarray

from ._call import CallPool, new_request
from ._capi import CData, FilePath, check, create, encode, encode_path, fetch, lib, take_text
from ._config import Config, config_as_text, config_to_c, typed_property
from ._graph import graph_info, read_boundary, take_graph
from ._ports import ConstOutput, PortKey, describe_ports
from ._signature import ABSENT, Incomplete, OVDict, Signature
from ._tensor import Tensor
from ._types import Type

if TYPE_CHECKING:
    from ._infer_request import InferRequest
    from ._model import Model
    from ._state import SharedRequest, VariableState


class CompiledModel:
    """A model that is ready to run. Any number of threads may call it at once."""

    _handle: CData
    _signature: Signature
    _calls: CallPool | SharedRequest
    _asked: dict[str, str]  # the properties that it was given, for pickles

    def __init__(self, other: CompiledModel) -> None:
        self._adopt(other._handle, other._asked)

    def _adopt(self, handle: CData, asked: dict[str, str]) -> None:
        graph = take_graph(lib.pyov_compiled_model_get_graph, handle)
        self._handle, self._signature = handle, Signature(*read_boundary(graph))
        self._calls = CallPool(self._signature, lib.pyov_call_infer, lambda: new_request(handle))
        self._asked = asked
        self._last = _local()  # `inputs`: those of this thread's last call, if there are several
        if graph_info(graph).sink_count or Type.string in self._signature.input_types:
            from ._state import SharedRequest

            twin = object.__new__(CompiledModel)  # so that the request does not keep `self` alive
            vars(twin).update(vars(self))
            self._calls = SharedRequest(twin.create_infer_request())

    @staticmethod
    def _take(asked: dict[str, str], make: Callable[..., int], *args: object) -> CompiledModel:
        """The model that a C function gives through its last argument, with these properties."""
        new = object.__new__(CompiledModel)
        new._adopt(create("ov_compiled_model_t", make, lib.ov_compiled_model_free, *args), asked)
        return new

    def __call__(
        self,
        inputs: Any = None,
        share_inputs: bool = True,
        share_outputs: bool = False,
        *,
        decode_strings: bool = True,
    ) -> OVDict:
        """Runs on one value, a list of values, or a dictionary keyed by index, name or port.

        Whatever the flags say, inputs are read in place and the results are new arrays. An input
        that is left out is the same object as in this thread's last call.
        """
        signature = self._signature
        if type(inputs) is ndarray and signature.input_count == 1:
            values: Any = (inputs,)
        else:
            values = signature.arrange(inputs)
            if signature.input_count > 1:
                if type(values) is not tuple:
                    values = self._completed(values) if type(values) is Incomplete else (*values,)
                self._last.inputs = values
        results = OVDict()
        results._arrays = self._calls.run(values)
        results._signature = signature
        return results if decode_strings else results._with_bytes()

    def _completed(self, values: Sequence[Any]) -> Sequence[Any]:
        earlier = getattr(self._last, "inputs", values)
        return [old if new is ABSENT else new for new, old in zip(values, earlier, strict=True)]

    def infer_new_request(self, inputs: Any = None) -> OVDict:
        """Like a call, but it neither uses nor leaves earlier inputs or variables."""
        if not isinstance(self._calls, CallPool):
            return self.create_infer_request().infer(inputs)
        results = OVDict()
        results._arrays = self._calls.run(self._signature.arrange(inputs))
        results._signature = self._signature
        return results

    def create_infer_request(self) -> InferRequest:
        from ._infer_request import InferRequest

        if Type.string in self._signature.input_types:
            from ._string_request import StringRequest

            return StringRequest(self)
        return InferRequest(self)

    @property
    def inputs(self) -> list[ConstOutput]:
        return list(self._signature.inputs)

    @property
    def outputs(self) -> list[ConstOutput]:
        return list(self._signature.outputs)

    def input(self, index: PortKey | None = None, tensor_name: str | None = None) -> ConstOutput:
        return self._signature.inputs[self._signature.find_input(tensor_name or index)]

    def output(self, index: PortKey | None = None, tensor_name: str | None = None) -> ConstOutput:
        return self._signature.outputs[self._signature.find_output(tensor_name or index)]

    def get_property(self, property: str) -> Any:
        get = lib.ov_compiled_model_get_property
        text = take_text(fetch("char *", get, self._handle, encode(property)))
        value = typed_property(property, text)
        return dict.fromkeys(value, "RO") if property == "SUPPORTED_PROPERTIES" else value

    def set_property(self, properties: Config) -> None:
        keep: list[CData] = []
        count, array = config_to_c(config_as_text(properties), keep)
        if count:
            check(lib.ov_compiled_model_set_properties(self._handle, count, array))

    def get_runtime_model(self) -> Model:
        """The graph after optimisation, to inspect."""
        from ._model import Model

        return Model._take(lib.ov_compiled_model_get_runtime_model, self._handle)

    def export_model(self, model_stream: IO[bytes] | FilePath | None = None) -> io.BytesIO | None:
        """Writes bytes for `Core.import_model` to a stream or path, or else returns a stream."""
        if isinstance(model_stream, str | bytes | os.PathLike):
            check(lib.ov_compiled_model_export_model(self._handle, encode_path(model_stream)))
            return None
        data = memoryview(Tensor._take(lib.pyov_compiled_model_export, self._handle).data.data)
        if model_stream is None:
            return io.BytesIO(data)
        while data:  # a raw stream may take only a part
            written = model_stream.write(data)
            data = data[len(data) if written is None else written :]
        return None

    def release_memory(self) -> None:
        """Frees the working memory that calls keep for the next call."""
        self._calls.clear()
        self._last = _local()

    def query_state(self) -> list[VariableState]:
        """The variables that calls of this object use. Each request has its own."""
        return [] if isinstance(self._calls, CallPool) else self._calls.request.query_state()

    def reset_state(self) -> None:
        for variable in self.query_state():
            variable.reset()

    def __reduce__(self) -> tuple[Callable[..., CompiledModel], tuple[bytes, dict[str, str]]]:
        from ._core import load_compiled_model

        exported = Tensor._take(lib.pyov_compiled_model_export, self._handle)
        return load_compiled_model, (exported.data.tobytes(), self._asked)

    def __repr__(self) -> str:
        return f"<CompiledModel:\n{describe_ports(self.inputs, self.outputs)}>"
