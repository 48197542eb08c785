"""OpenVINO's way to put an If node together."""

from __future__ import annotations

from typing import Any

from .._builder import source_of
from .._model import Model
from .._node import Node
from .._ports import Output
from ..errors import InvalidArgumentError
from ..op import Parameter, Result


class if_op(Node):
    """Set both bodies and all inputs, and then each output."""

    def __init__(self, execution_condition: Any) -> None:
        super().__init__("If", [source_of(execution_condition, None, "the condition")])
        self._values = []
        self._bodies: dict[str, Model] = {}
        # The library's bodies both take every input, and give just the node's outputs.
        self._arguments: list[tuple[Parameter, Parameter]] = []
        self._answers: list[tuple[Result, Result]] = []

    def set_then_body(self, body: Model) -> None:
        self._bodies["then"] = body

    def set_else_body(self, body: Model) -> None:
        self._bodies["else"] = body

    def get_then_body(self) -> Model:
        return self._bodies["then"]

    def get_else_body(self) -> Model:
        return self._bodies["else"]

    def set_input(
        self, value: Any, then_parameter: Parameter | None, else_parameter: Parameter | None
    ) -> None:
        """Feeds `value` to a parameter of each body, or of one only."""
        source = source_of(value, None, "the input")
        unused = Parameter(source.element_type, source.partial_shape)
        self._arguments.append((then_parameter or unused, else_parameter or unused))
        self.set_arguments([*self._inputs, source])
        if self._answers:
            self._assemble(self._answers)

    def set_output(self, then_result: Result, else_result: Result) -> Output:
        """Adds an output, which is one of these results."""
        if len(self._bodies) != 2:
            raise InvalidArgumentError("set both bodies of the If before its outputs")
        self._assemble([*self._answers, (then_result, else_result)])
        return self.output(len(self._answers) - 1)

    def _assemble(self, answers: list[tuple[Result, Result]]) -> None:
        then_body, else_body = (
            Model([pair[side] for pair in answers], [pair[side] for pair in self._arguments])
            for side in (0, 1)
        )
        self._infer({"then_body": then_body, "else_body": else_body})
        self._answers = answers
        self._touch()
