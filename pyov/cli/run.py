"""Run a model once, and print or save its outputs."""

import argparse
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import CompiledModel
from ..bench.engines import Array, Settings
from ..bench.table import table
from . import files, inputs, models
from .console import Mistake, add_json_option, count, print_json

_SHOWN_VALUES = 6


def configure(parser: argparse.ArgumentParser) -> None:
    models.add_options(parser)
    inputs.add_options(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help=".npz for all outputs; .npy or .arrow for one; repeatable",
    )
    add("--top", type=count, metavar="K", help="print the K best classes of the first output")
    add("--classes", type=Path, metavar="FILE", help="their names, one on each line")
    add_json_option(parser)


def infer(compiled: CompiledModel, feed: Mapping[str, Array]) -> dict[str, Array]:
    """The outputs by name, from a feed that must have every input."""
    ports = models.by_name(compiled.inputs)
    for key, port in ports.items():
        if key not in feed:
            wanted = f"{port.element_type.type_name} {port.partial_shape.to_string()}"
            raise Mistake(f'input "{key}" ({wanted}) is missing; give it with -i {key}=FILE.npy')
    results = compiled([feed[key] for key in ports]).to_tuple()
    return dict(zip(models.by_name(compiled.outputs), results, strict=True))


def _destination(argument: str, ports: models.Ports) -> tuple[str | None, Path]:
    """Which output goes to which file; None stands for all."""
    key, name = inputs.split_name(argument, ports, "output")
    suffix = Path(name).suffix.lower()
    if suffix in files.ARRAY_SUFFIXES:
        advice = f"use an .npz file, or write -o NAME={name} with"
        return models.find(ports, key, "output", advice), Path(name)
    if suffix != ".npz":
        raise Mistake(f"cannot write {name}: its name should end in .npz, .npy or .arrow")
    return key, Path(name)


def _best(scores: Array, k: int, classes: Sequence[str] | None) -> list[dict[str, Any]]:
    rows = np.atleast_2d(scores.reshape(len(scores), -1) if scores.ndim > 1 else scores)
    if classes and len(classes) != rows.shape[1]:
        raise Mistake(f"--classes has {len(classes)} names; it needs {rows.shape[1]}, one a score")
    order = np.argsort(-rows.astype(np.float64), kind="stable")[:, :k]
    ranked = zip(order.tolist(), np.take_along_axis(rows, order, 1).tolist(), strict=True)
    return [
        {"row": number, "class": classes[index] if classes else index, "score": score}
        for number, (indices, best) in enumerate(ranked)
        for index, score in zip(indices, best, strict=True)
    ]


def _sample(array: Array) -> str:
    values = [f"{x:.5g}" if array.dtype.kind == "f" else str(x) for x in array.flat[:_SHOWN_VALUES]]
    return " ".join(values + ["..."] * (array.size > _SHOWN_VALUES))


def _print_outputs(outputs: Mapping[str, Array], options: argparse.Namespace) -> None:
    if not options.json:
        rows = [(key, a.dtype, list(a.shape), _sample(a)) for key, a in outputs.items()]
        print(table(("output", "type", "shape", "values"), rows))
        return
    described: list[dict[str, Any]] = []
    for key, array in outputs.items():
        values = {} if options.output else {"values": array.tolist()}
        described.append({"name": key, "type": str(array.dtype), "shape": array.shape, **values})
    print_json({"outputs": described})


def _print_best(best: list[dict[str, Any]], options: argparse.Namespace) -> None:
    if options.json:
        print_json({"top": best})
    else:
        rows = [(each["row"], each["class"], f"{each['score']:.5g}") for each in best]
        print(table(("row", "class", "score"), rows))


def main(options: argparse.Namespace) -> None:
    settings = Settings(options.threads, options.precision)
    compiled = models.compile_file(models.locate(options.model), settings.properties())
    ports = models.by_name(compiled.outputs)
    destinations = [_destination(argument, ports) for argument in options.output]
    if len({path.resolve() for _, path in destinations}) < len(destinations):
        raise Mistake("two -o options name one file; give each its own")
    classes = files.read_lines(options.classes) if options.classes else None
    outputs = infer(compiled, inputs.gather(options, models.by_name(compiled.inputs)))
    top = options.top or (5 if classes else 0)
    best = _best(next(iter(outputs.values())), top, classes) if top else None
    with contextlib.ExitStack() as pending:
        for key, path in destinations:
            file, suffix = pending.enter_context(files.whole_file(path)), path.suffix.lower()
            if key is not None and suffix != ".npz":
                files.write_array(file, suffix, outputs[key])
            else:
                files.write_arrays(file, outputs if key is None else {key: outputs[key]})
    if best is None:
        _print_outputs(outputs, options)
    else:
        _print_best(best, options)
