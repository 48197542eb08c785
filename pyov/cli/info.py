"""Describe a model, or with none the CPU and the kernels chosen for it."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import ConstOutput, Core, Model, Node, __version__
from ..bench.table import figure, table
from ..errors import UnsupportedError
from ..op import Constant, Parameter, Result
from . import models, outline
from .console import add_json_option, explained, print_facts, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", nargs="?", help=models.MODEL_HELP)
    add_json_option(parser)


def _machine() -> dict[str, Any]:
    core = Core()
    empty = core.compile_model(Model(Parameter("f32", [1])), "CPU")
    return {
        "version": __version__,
        "cpu": core.get_property("CPU", "FULL_DEVICE_NAME"),
        "kernels": core.get_property("CPU", "PYOV_ISA"),
        "threads": empty.get_property("INFERENCE_NUM_THREADS"),
    }


def _nodes(model: Model) -> Iterator[Node]:
    """Those in the bodies of loops and branches too."""
    for node in model.get_ordered_ops():
        yield node
        for attribute in node.get_attributes().values():
            if isinstance(attribute, Model):
                yield from _nodes(attribute)


def _ports(ports: Sequence[ConstOutput]) -> list[dict[str, str]]:
    return [
        outline.port(name, port.element_type.type_name, port.partial_shape.to_string())
        for name, port in models.by_name(ports).items()
    ]


def _describe(path: Path) -> outline.Outline:
    source = models.compile_file(path, {}) if models.is_exported(path) else models.read(path)
    model = source if isinstance(source, Model) else source.get_runtime_model()
    found = outline.Outline(_ports(source.inputs), _ports(source.outputs))
    for node in _nodes(model):
        if isinstance(node, Constant):
            found.add_weights(node.get_element_type().type_name, node.get_byte_size())
        elif not isinstance(node, Parameter | Result):
            found.ops[node.get_type_name()] += 1
    return found


def _facts(found: outline.Outline, unsupported: str | None) -> dict[str, Any]:
    return {
        "inputs": found.inputs,
        "outputs": found.outputs,
        "ops": dict(found.ops.most_common()),
        "weights": dict(sorted(found.weights.items(), key=lambda entry: -entry[1]["bytes"])),
        "unsupported": unsupported,
    }


def _print_model(facts: dict[str, Any]) -> None:
    weights = facts["weights"].items()
    tables = [
        (("input", "type", "shape"), [list(port.values()) for port in facts["inputs"]]),
        (("output", "type", "shape"), [list(port.values()) for port in facts["outputs"]]),
        (("op", "count"), list(facts["ops"].items())),
        (
            ("weights", "tensors", "MB"),
            [(kind, each["tensors"], figure(each["bytes"] / 1e6)) for kind, each in weights],
        ),
    ]
    print("\n\n".join(table(header, rows) for header, rows in tables if rows))


def main(options: argparse.Namespace) -> None:
    if options.model is None:
        (print_json if options.json else print_facts)(_machine())
        return
    path, show = models.locate(options.model), print_json if options.json else _print_model
    try:
        show(_facts(_describe(path), None))
    except UnsupportedError as problem:
        read = outline.READERS.get(path.suffix.lower(), lambda _: outline.Outline())
        with explained(f"{problem}; and its ports cannot be listed"):
            found = read(path)
        show(_facts(found, str(problem)))
        raise
