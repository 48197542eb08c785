"""OpenVINO's way to put a Loop or a TensorIterator together, on the library's plainer Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._builder import ALL, make_node, source_of
from .._model import Model
from .._node import Node, as_output, past_results
from .._ports import Output
from .._types import Type
from ..errors import InvalidArgumentError, UnsupportedError
from ..op import Parameter
from ._movement import concat, gather, reshape, shape_of, transpose


def _like(source: Output) -> Parameter:
    return Parameter(source.element_type, source.partial_shape)


def _scalar(value: Any, element_type: Type) -> Node:
    converted = make_node("Convert", [value], {"destination_type": element_type})
    return reshape(converted, [], False)


def _join_parts(stack: Output, axis: int, backwards: bool) -> Node:
    """The concatenation of parts that are stacked on a new first axis."""
    rank = len(stack.partial_shape) - 1
    axis %= rank
    parts = make_node("Reverse", [stack, [0]], {"mode": "index"}) if backwards else stack
    moved = transpose(parts, [*range(1, axis + 1), 0, *range(axis + 1, rank + 1)])
    dims = [gather(shape_of(moved), [i], 0) for i in range(rank + 1)]
    dims[axis : axis + 2] = [dims[axis] * dims[axis + 1]]
    return reshape(moved, concat(dims, 0), False)


class loop:
    """Set the body, its special ports and all inputs, and then take each output."""

    def __init__(self, trip_count: Any, execution_condition: Any) -> None:
        self._trips = _scalar(trip_count, Type.i64)
        self._condition = _scalar(execution_condition, Type.boolean)
        self._node = Node("Loop")
        self._body: Model | None = None
        self._special = (-1, -1)
        self._iteration = Parameter(Type.i64, [])
        self._carried: list[tuple[Parameter, Output, Output]] = []  # with first and next values
        self._invariant: list[tuple[Parameter, Output]] = []
        self._computed: dict[Parameter, Node] = {}  # what stands for a parameter of the body
        self._stacked: list[Output] = []
        self._outputs: list[Output] = []

    def set_function(self, func: Model) -> None:
        self._body = func

    def get_function(self) -> Model:
        if self._body is None:
            raise InvalidArgumentError("set the loop's body first")
        return self._body

    def set_special_body_ports(self, special_body_ports: Sequence[int]) -> None:
        """The indexes of the iteration's parameter and of the condition's result; -1 for none."""
        self._check_open()
        iteration, condition = special_body_ports
        self._special = iteration, condition

    def get_special_body_ports(self) -> list[int]:
        return list(self._special)

    def _check_open(self) -> None:
        if self._outputs:
            raise InvalidArgumentError("set all inputs of the loop before taking its outputs")

    def set_merged_input(
        self, body_parameter: Parameter, initial_value: Any, successive_value: Any
    ) -> None:
        self._check_open()
        first = source_of(initial_value, body_parameter.element_type, "the initial value")
        self._carried.append((body_parameter, first, past_results(as_output(successive_value))))

    def set_invariant_input(self, body_parameter: Parameter, value: Any) -> None:
        self._check_open()
        self._invariant.append((body_parameter, source_of(value, None, "the input")))

    def _pass_in(self, value: Any) -> Parameter:
        self.set_invariant_input(inner := _like(source_of(value, None, "the input")), value)
        return inner

    def set_sliced_input(
        self,
        parameter: Parameter,
        value: Any,
        start: int,
        stride: int,
        part_size: int,
        end: int,
        axis: int,
    ) -> None:
        """Each iteration gets a part of `value`. A bound of -1 lies after the last element."""
        if not stride or part_size < 1:
            raise InvalidArgumentError(f"cannot take parts of {part_size} every {stride} elements")
        length = gather(shape_of(value), axis, 0)
        first, last = (length * int(b < 0) + (b + 1 if b < 0 else b) for b in (start, end))
        parts = make_node("Maximum", [(last - first) / stride, 0], alike=ALL)
        fewer = make_node("Minimum", [self._trips, parts])
        self._trips = make_node(
            "Select", [make_node("Less", [self._trips, 0], alike=ALL), parts, fewer]
        )
        places = self._pass_in(first + (np.arange(part_size) - (part_size if stride < 0 else 0)))
        part = gather(self._pass_in(value), places + self._iteration * stride, axis)
        self._computed[parameter] = part

    def _copier(self, computed: dict[Parameter, Node]) -> Callable[[Output], Output]:
        """Rebuilds the body on what stands for its parameters, leaving the caller's alone."""
        copies: dict[Node, Node] = dict(computed.items())
        for node in self.get_function().get_ordered_ops():
            sources = node.input_values()
            if node.get_type_name() != "Result" and any(s.node in copies for s in sources):
                inputs = [copies.get(s.node, s.node).output(s.index) for s in sources]
                copies[node] = make_node(node.get_type_name(), inputs, node.get_attributes())
        return lambda port: copies.get(port.node, port.node).output(port.index)

    def _assemble(self) -> None:
        body, computed, (iteration, condition) = (
            self.get_function(),
            {**self._computed},
            self._special,
        )
        if iteration >= 0:
            counter = body.get_parameters()[iteration]
            count = make_node(
                "Convert", [self._iteration], {"destination_type": counter.element_type}
            )
            computed[counter] = reshape(count, [1] * len(counter.partial_shape), False)
        copy = self._copier(computed)
        goes_on = copy(past_results(body.output(condition))) if condition >= 0 else True
        given = [copy(port) for port in (*(c[2] for c in self._carried), *self._stacked)]
        passed = [*(c[:2] for c in self._carried), *self._invariant]
        taken = [self._iteration, Parameter(Type.boolean, []), *(inner for inner, _ in passed)]
        inner_body = Model([_scalar(goes_on, Type.boolean), *given], taken)
        self._node.set_arguments([self._trips, self._condition, *(outer for _, outer in passed)])
        self._node._infer({"body": inner_body, "carried": len(self._carried)})

    def _stack(self, value: Any) -> Output:
        self._stacked.append(past_results(as_output(value)))
        self._assemble()
        return self._node.outputs()[-1]

    def _give(self, source: Node | Output) -> Output:
        self._outputs.append(as_output(source))
        return self._outputs[-1]

    def get_iter_value(self, body_value: Any, iteration: int = -1) -> Output:
        """Adds an output: what the body computed in its last iteration."""
        if iteration != -1:
            raise UnsupportedError(f"only the last iteration (-1) has outputs, got {iteration}")
        successors = [successor for _, _, successor in self._carried]
        if (port := past_results(as_output(body_value))) not in successors:
            return self._give(gather(self._stack(port), -1, 0))
        self._assemble()
        return self._give(self._node.output(successors.index(port)))

    def get_concatenated_slices(
        self, value: Any, start: int, stride: int, part_size: int, end: int, axis: int
    ) -> Output:
        """Adds an output: what every iteration computed, backwards if `stride` is negative."""
        return self._give(_join_parts(self._stack(value), axis, stride < 0))

    def outputs(self) -> list[Output]:
        return list(self._outputs)

    def output(self, output_index: int) -> Output:
        return self._outputs[output_index]

    def get_output_size(self) -> int:
        return len(self._outputs)

    def set_friendly_name(self, name: str) -> None:
        self._node.set_friendly_name(name)

    def validate_and_infer_types(self) -> None:
        self._assemble()


class tensor_iterator(loop):
    """A loop that runs until its sliced inputs run out, or once if it has none."""

    def __init__(self) -> None:
        super().__init__(1, True)

    def set_sliced_input(self, *args: Any, **named: Any) -> None:
        if not self._computed:
            self._trips = _scalar(-1, Type.i64)
        super().set_sliced_input(*args, **named)

    set_body = loop.set_function
    get_body = loop.get_function
