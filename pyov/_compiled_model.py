"""Compiled models."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from numpy import ndarray

from ._call import CallPool, new_request
from ._capi import CData, check, create, encode, fetch, lib, take_text
from ._config import Config, config_as_text, config_to_c, typed_property
from ._graph import read_boundary, take_graph
from ._ports import ConstOutput, PortKey, describe_ports
from ._signature import OVDict, Signature
from ._tensor import Tensor

if TYPE_CHECKING:
    from ._infer_request import InferRequest
    from ._model import Model


class CompiledModel:
    """A model that is ready to run. Any number of threads may call it at once."""

    _handle: CData
    _signature: Signature
    _calls: CallPool
    _asked: dict[str, str]  # the properties that it was given, for pickles

    def __init__(self, other: CompiledModel) -> None:
        self._adopt(other._handle, other._asked)

    def _adopt(self, handle: CData, asked: dict[str, str]) -> None:
        graph = take_graph(lib.pyov_compiled_model_get_graph, handle)
        self._handle, self._signature = handle, Signature(*read_boundary(graph))
        self._calls = CallPool(self._signature, lib.pyov_call_infer, lambda: new_request(handle))
        self._asked = asked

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

        Whatever the flags say, inputs are read in place and the results are new arrays.
        """
        signature = self._signature
        if type(inputs) is ndarray and signature.input_count == 1:
            values: Any = (inputs,)
        else:
            values = signature.arrange(inputs)
        results = OVDict()
        results._arrays = self._calls.run(values)
        results._signature = signature
        return results

    def infer_new_request(self, inputs: Any = None) -> OVDict:
        return self(inputs)

    def create_infer_request(self) -> InferRequest:
        from ._infer_request import InferRequest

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

    def export_model(self, model_stream: IO[bytes] | None = None) -> io.BytesIO | None:
        """Writes bytes for `Core.import_model` to a stream, or else returns a stream of them."""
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

    def query_state(self) -> list[Any]:
        """Empty, since models hold no state."""
        return []

    def reset_state(self) -> None:
        """Does nothing, since models hold no state."""

    def __reduce__(self) -> tuple[Callable[..., CompiledModel], tuple[bytes, dict[str, str]]]:
        from ._core import load_compiled_model

        exported = Tensor._take(lib.pyov_compiled_model_export, self._handle)
        return load_compiled_model, (exported.data.tobytes(), self._asked)

    def __repr__(self) -> str:
        return f"<CompiledModel:\n{describe_ports(self.inputs, self.outputs)}>"
