"""Models: graphs that can be inspected, edited, reshaped and saved."""

from __future__ import annotations

import itertools
import os
from _thread import RLock
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ._capi import CData, FilePath, check, create, decode, encode, encode_path, ffi, lib
from ._graph import build_graph, graph_info, move_boundary, read_boundary, read_rt_info, take_graph
from ._node import Node, as_output, in_order, past_results
from ._ports import ConstOutput, Output, PortKey, describe_ports, find_port
from ._rt_info import OVAny, RTMap, flatten
from ._shapes import PartialShape, Shape
from ._tensor import Tensor
from ._types import Type
from .errors import InvalidArgumentError, MismatchError, NotFoundError
from .op import Parameter, Result

Source: TypeAlias = "Node | ConstOutput"
NewOutput: TypeAlias = "Source | str | tuple[str, int]"

_numbers = itertools.count()

# Threads may compile a model at once, and the first must bring it up to date for all. Models may
# share nodes, so they share the lock.
_building = RLock()
os.register_at_fork(
    before=_building.acquire, after_in_parent=_building.release, after_in_child=_building.release
)


def _path(path: str | Iterable[str]) -> list[str]:
    return [path] if isinstance(path, str) else list(path)


def _results_for(source: Source) -> list[Result]:
    if isinstance(source, Result):
        return [source]
    ports = source.outputs() if isinstance(source, Node) else [as_output(source)]
    return [Result(port) for port in ports]


def _is_list_of_shapes(shapes: Any, input_count: int) -> bool:
    """Whether a list holds a shape for each input, rather than the dimensions of the only one."""
    if not isinstance(shapes, list | tuple) or not shapes:
        return False
    if input_count == 1 and all(isinstance(d, list | tuple) and len(d) == 2 for d in shapes):
        return False  # these are bounds
    return all(isinstance(item, list | tuple | PartialShape | Shape) for item in shapes)


class Variable(NamedTuple):
    """What a stateful model says of a variable. It serves as OpenVINO's VariableInfo too."""

    variable_id: str
    data_type: Type
    data_shape: PartialShape

    def get_info(self) -> Variable:
        return self

    @property
    def info(self) -> Variable:
        return self


class Model:
    """A graph from parameters to results. `Core.read_model` gives one too."""

    _model: CData
    _parameters: list[Parameter]
    _results: list[Result]
    _sinks: list[Node]
    _rt_info: RTMap
    _name: str
    _current_at: int  # the value of Node.last_edit when `_model` was last known to match
    _built_from: tuple[object, ...]  # what `_state` gave then

    def __init__(self, *args: Any, **named: Any) -> None:
        """`Model(results, [sinks,] parameters, name)`. All but the results may be left out."""
        if "result" in named:
            named["results"] = named.pop("result")
        if (len(args) > 2 and not isinstance(args[2], str)) or (args[1:] and "parameters" in named):
            named["sinks"], args = args[1], (args[0], *args[2:])
        self._assemble(*args, **named)

    def _assemble(
        self,
        results: Source | Sequence[Source],
        parameters: Sequence[Parameter] | str | None = None,
        name: str = "",
        sinks: Iterable[Source] = (),
    ) -> None:
        if isinstance(parameters, str):
            name = parameters
            parameters = None
        self._sinks = []
        self.add_sinks(sinks)
        sources = [results] if isinstance(results, Node | ConstOutput) else results
        self._results = [result for source in sources for result in _results_for(source)]
        if parameters is None:
            found = (
                node
                for node in in_order([*self._results, *self._sinks])
                if isinstance(node, Parameter)
            )
            parameters = sorted(found, key=Node.get_instance_id)
        self._parameters = self._checked(parameters)
        self._name = name or f"Model{next(_numbers)}"
        self._rt_info = RTMap()
        self._name_ports()
        self._model = create("ov_model_t", lib.pyov_model_create, lib.ov_model_free, self._build())

    @staticmethod
    def _checked(parameters: Iterable[Parameter]) -> list[Parameter]:
        listed = list(parameters)
        for parameter in listed:
            if not isinstance(parameter, Parameter):
                raise TypeError(f"expected a Parameter, got {parameter!r}")
        return listed

    def _name_ports(self) -> None:
        for node in (*self._parameters, *self._results):
            if not node._get_names(0):
                node._set_names(0, [node.get_friendly_name()])

    @staticmethod
    def _take(make: Callable[..., int], *args: object) -> Model:
        """The model that a C function gives through its last argument."""
        new = object.__new__(Model)
        new._adopt(create("ov_model_t", make, lib.ov_model_free, *args))
        return new

    def _adopt(self, handle: CData, notes: RTMap | None = None) -> None:
        """Becomes the C model `handle`, leaving any earlier nodes behind.

        `notes` are its rt_info as Python has it, since C keeps only the text of each value.
        """
        graph = take_graph(lib.pyov_model_get_graph, handle)
        self._model, self._name = handle, decode(graph_info(graph).name)
        self._sinks = []
        self._parameters, self._results = read_boundary(graph, self._sinks)
        self._rt_info = RTMap() if notes is None else notes
        for path, text in read_rt_info(graph) if notes is None else ():
            self._rt_info._put(path, text)
        self._current_at, self._built_from = Node.last_edit, self._state()

    def _state(self) -> tuple[object, ...]:
        return self._name, flatten(self._rt_info), *self._ends()

    def _ends(self) -> list[Node]:
        return [*self._parameters, *self._results, *self._sinks]

    def _build(self) -> CData:
        now, state = Node.last_edit, self._state()
        with _building:
            graph = build_graph(
                self._name, self._parameters, self._results, self._sinks, flatten(self._rt_info)
            )
        self._current_at, self._built_from = now, state
        return graph

    def _is_expanded(self) -> bool:
        return not self._results or not all(result._expand for result in self._results)

    def _is_current(self) -> bool:
        now = Node.last_edit
        if self._state() != self._built_from:
            return False
        if self._current_at != now:
            ends = self._ends()
            nodes = in_order(ends) if self._is_expanded() else ends
            if any(node._edited > self._current_at for node in nodes):
                return False
            self._current_at = now
        return True

    @property
    def _handle(self) -> CData:
        """The `ov_model_t`, brought up to date with any edits."""
        with _building:
            if not self._is_current():
                self.validate_nodes_and_infer_types()
        return self._model

    def _graph(self) -> CData:
        return take_graph(lib.pyov_model_get_graph, self._handle)

    def validate_nodes_and_infer_types(self) -> None:
        """Infers all shapes again after edits. Compiling and saving do so by themselves."""
        check(lib.pyov_model_set_graph(self._model, self._build()))

    @property
    def inputs(self) -> list[Output]:
        return [Output(parameter, 0) for parameter in self._parameters]

    @property
    def outputs(self) -> list[Output]:
        return [Output(result, 0) for result in self._results]

    def input(self, index: PortKey | None = None, tensor_name: str | None = None) -> Output:
        return self.inputs[find_port(self.inputs, tensor_name or index, "input")]

    def output(self, index: PortKey | None = None, tensor_name: str | None = None) -> Output:
        return self.outputs[find_port(self.outputs, tensor_name or index, "output")]

    def get_parameters(self) -> list[Parameter]:
        return list(self._parameters)

    def get_results(self) -> list[Result]:
        return list(self._results)

    def get_result(self) -> Result:
        return self._results[find_port(self.outputs, None, "output")]

    def get_parameter_index(self, parameter: Parameter) -> int:
        return self._parameters.index(parameter) if parameter in self._parameters else -1

    def get_result_index(self, value: Source) -> int:
        """The position of a result, or of the first result of an output; else -1."""
        port = as_output(value)
        matches = (port in (r.output(0), r.input_value(0)) for r in self._results)
        return next((index for index, match in enumerate(matches) if match), -1)

    def get_output_size(self) -> int:
        return len(self._results)

    def get_output_op(self, index: int) -> Node:
        return self.output(index).node

    def get_output_element_type(self, index: int) -> Type:
        return self.output(index).element_type

    def get_output_partial_shape(self, index: int) -> PartialShape:
        return self.output(index).partial_shape

    def get_output_shape(self, index: int) -> Shape:
        return self.output(index).shape

    def get_ordered_ops(self) -> list[Node]:
        """Every node, each after its inputs."""
        return in_order(self._ends())

    def get_sinks(self) -> list[Node]:
        """The Assign nodes."""
        return list(self._sinks)

    def get_variables(self) -> list[Variable]:
        readers = (node for node in self.get_ordered_ops() if node.get_type_name() == "ReadValue")
        return [
            Variable(n.get_variable_id(), n.get_element_type(), n.output(0).partial_shape)
            for n in readers
        ]

    def add_sinks(self, sinks: Iterable[Source]) -> None:
        added = [as_output(sink).node for sink in sinks]
        for node in added:
            if node.get_type_name() != "Assign":
                raise TypeError(f"expected an Assign node, got {node!r}")
        self._sinks += added

    def remove_sink(self, sink: Node) -> None:
        self._sinks = [kept for kept in self._sinks if kept is not sink]

    def is_dynamic(self) -> bool:
        return bool(lib.ov_model_is_dynamic(self._handle))

    def get_friendly_name(self) -> str:
        return self._name

    def set_friendly_name(self, name: str) -> None:
        encode(name)
        self._name = name

    get_ops = get_ordered_ops
    get_name = get_friendly_name
    parameters = property(get_parameters)
    results = property(get_results)
    result = property(get_result)
    sinks = property(get_sinks)
    variables = property(get_variables)
    dynamic = property(is_dynamic)
    name = property(get_friendly_name)
    friendly_name = property(get_friendly_name, set_friendly_name)

    @property
    def rt_info(self) -> RTMap:
        return self._rt_info

    def get_rt_info(self, path: str | Iterable[str] | None = None) -> Any:
        """All of the model's notes, or the one at `path`. ONNX metadata is under "framework"."""
        if path is None:
            return self._rt_info
        entry = self._rt_info._find(_path(path))
        if entry is None:
            raise NotFoundError(f"the model has no rt_info at {path!r}")
        return entry if isinstance(entry, OVAny) else OVAny(entry)

    def has_rt_info(self, path: str | Iterable[str]) -> bool:
        return self._rt_info._find(_path(path)) is not None

    def set_rt_info(self, obj: object, path: str | Iterable[str]) -> None:
        self._rt_info._put(_path(path), obj)

    def reshape(
        self, shapes: Any = None, *, partial_shape: Any = None, partial_shapes: Any = None
    ) -> None:
        """Gives inputs new shapes. On failure the model stays as it was.

        `shapes` is the shape of the only input, a list with one for each input, or a dictionary
        from indexes, names or ports to shapes. The keywords are OpenVINO's names for it.
        """
        given = [s for s in (shapes, partial_shape, partial_shapes) if s is not None]
        if len(given) != 1:
            raise TypeError(f"expected one argument with the shapes, got {len(given)}")
        shapes = given[0]
        ports = self.inputs
        if isinstance(shapes, Mapping):
            by_index = {find_port(ports, key, "input"): shape for key, shape in shapes.items()}
        elif _is_list_of_shapes(shapes, len(ports)):
            if len(shapes) != len(ports):
                raise MismatchError(f"expected {len(ports)} shapes, got {len(shapes)}")
            by_index = dict(enumerate(shapes))
        else:
            by_index = {find_port(ports, None, "input"): shapes}
        if by_index:
            self._reshape({index: PartialShape(shape) for index, shape in by_index.items()})

    def _reshape(self, shapes: dict[int, PartialShape]) -> None:
        keep: list[CData] = []
        c_shapes = ffi.new("ov_partial_shape_t[]", [shape._to_c(keep) for shape in shapes.values()])
        handle = self._handle
        check(lib.ov_model_reshape_by_port_indexes(handle, list(shapes), c_shapes, len(shapes)))
        if not self._is_expanded():
            move_boundary(self._graph(), self._parameters, self._results)
            return
        for index, shape in shapes.items():
            self._parameters[index].set_partial_shape(shape)
        self.validate_nodes_and_infer_types()

    def _find_output(self, wanted: NewOutput) -> Output:
        if not isinstance(wanted, str | tuple):
            return past_results(as_output(wanted))
        for node in self.get_ordered_ops():
            if isinstance(wanted, tuple) and node.get_friendly_name() == wanted[0]:
                return node.output(wanted[1])
            for port in node.outputs():
                if wanted in port._names:
                    return past_results(port)
        kind = "tensor" if isinstance(wanted, str) else "op"
        raise NotFoundError(f"the model has no {kind} called {wanted!r}")

    def add_outputs(self, outputs: NewOutput | list[NewOutput]) -> list[Output]:
        """Makes outputs of ports, of tensors by name, or of (op name, output index) pairs."""
        ports = [
            self._find_output(o) for o in (outputs if isinstance(outputs, list) else [outputs])
        ]
        for port in ports:
            if self.get_result_index(port) < 0:
                self.add_results([Result(port)])
        return [self.output(self.get_result_index(port)) for port in ports]

    def add_results(self, results: Iterable[Result]) -> None:
        self._results += [result for source in results for result in _results_for(source)]
        self._name_ports()

    def remove_result(self, result: Result) -> None:
        self._results = [kept for kept in self._results if kept is not result]

    def add_parameters(self, parameters: Iterable[Parameter]) -> None:
        added = self._checked(parameters)
        if any(parameter in self._parameters for parameter in added):
            raise InvalidArgumentError("the model has that parameter already")
        self._parameters += added
        self._name_ports()

    def remove_parameter(self, parameter: Parameter) -> None:
        self._parameters = [kept for kept in self._parameters if kept is not parameter]

    def replace_parameter(self, parameter_index: int, parameter: Parameter) -> None:
        """The new parameter takes over the old one's readers and its tensor names."""
        old = self.input(parameter_index)
        old.replace(self._checked([parameter])[0].output(0))
        parameter._set_names(0, list(old._names))
        self._parameters[parameter_index] = parameter
        self._name_ports()

    def evaluate(self, output_tensors: Sequence[Tensor], input_tensors: Sequence[Tensor]) -> bool:
        """Compiles the model, runs it once and fills `output_tensors`."""
        from ._core import compile_model

        request = compile_model(self).create_infer_request()
        request.infer(list(input_tensors))
        for result, tensor in zip(request.output_tensors, output_tensors, strict=True):
            result.copy_to(tensor)
        return True

    def clone(self) -> Model:
        """A model that can be changed on its own. The weights are shared."""
        new, notes = object.__new__(Model), RTMap()
        for key, entry in self._rt_info.items():
            notes[key] = entry  # which copies it
        handle = create("ov_model_t", lib.pyov_model_create, lib.ov_model_free, self._graph())
        new._adopt(handle, notes)
        return new

    def __copy__(self) -> Model:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Model:
        return self.clone()

    def __reduce__(self) -> tuple[Callable[[bytes], Model], tuple[bytes]]:
        return load_model, (Tensor._take(lib.pyov_model_serialize, self._handle).data.tobytes(),)

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<Model: '{self._name}'\n{describe_ports(self.inputs, self.outputs)}>"


def load_model(data: bytes) -> Model:
    """Pickles name this function."""
    return Model._take(lib.pyov_model_deserialize, data, len(data))


def save_model(model: Model, output_model: FilePath, compress_to_fp16: bool = True) -> None:
    """Writes OpenVINO IR: an .xml file, and the weights in a .bin file beside it.

    As in OpenVINO, real weights are rounded to f16 unless `compress_to_fp16` is false.
    """
    if not os.fsencode(output_model).endswith(b".xml"):
        raise InvalidArgumentError(f"expected a path that ends in .xml, got {output_model!r}")
    check(lib.pyov_model_save(model._handle, encode_path(output_model), b"", compress_to_fp16))


def serialize(
    model: Model, xml_path: FilePath, bin_path: FilePath = "", version: str = "UNSPECIFIED"
) -> None:
    """Writes OpenVINO IR with the weights as they are."""
    if version not in ("UNSPECIFIED", "IR_V11"):
        raise InvalidArgumentError(f"only IR_V11 can be written, not {version}")
    check(lib.pyov_model_save(model._handle, encode_path(xml_path), encode_path(bin_path), False))
