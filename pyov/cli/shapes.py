"""Shapes on the command line, in benchmark_app's notation, and random inputs to fill them."""

from __future__ import annotations  # or every command would import numpy.random

import re
from collections.abc import Mapping, Sequence

import numpy as np

from .. import ConstOutput, Dimension, PartialShape
from ..bench.engines import Array
from . import models
from .console import Mistake, explained

_ENTRY = re.compile(r"\s*([^\[\]]*?)\s*((?:\[[^\[\]]*\])+)\s*(?:,|$)")
_LEAST_FEEDS = 4


def parse(text: str | None, ports: models.Ports) -> dict[str, list[PartialShape]]:
    """ "[1,128]" for every input, or "ids[1,128],mask[1,128]"; "[1,8][1,16]" gives two shapes."""
    found: dict[str, list[PartialShape]] = {}
    at = 0
    while text and at < len(text):
        entry = _ENTRY.match(text, at)
        if not entry:
            raise Mistake(f'cannot read the shape {text}; write "[1,128]" or "a[1,128],b[1,?]"')
        with explained(f"cannot read the shape {entry[2]}"):
            shapes = [PartialShape(each) for each in re.findall(r"\[.*?\]", entry[2])]
        keys = [models.find(ports, entry[1], "input")] if entry[1] else ports
        found.update(dict.fromkeys(keys, shapes))
        at = entry.end()
    return found


def to_reshape(text: str | None, batch: int | None, ports: models.Ports) -> dict[str, PartialShape]:
    """The inputs' new shapes. `batch` replaces a first dimension that is fixed at another size."""
    shapes = {}
    for key, listed in parse(text, ports).items():
        if len(listed) > 1:
            raise Mistake(f'input "{key}" can have one shape; write ? for a size that varies')
        shapes[key] = listed[0]
    for key, port in ports.items():
        shape = PartialShape(shapes.get(key, port.partial_shape))
        if batch and shape.rank.is_static and len(shape) and not shape[0].compatible(batch):
            shape[0] = Dimension(batch)
            shapes[key] = shape
    return shapes


def _require_sizes(shapes: Mapping[str, Sequence[PartialShape]]) -> None:
    """Only a first dimension may be open."""
    examples = [
        key + re.sub(r"\d*\.\.+\d*|\?", "N", shape.to_string())
        for key, listed in shapes.items()
        for shape in listed
        if shape.rank.is_dynamic or any(dimension.is_dynamic for dimension in list(shape)[1:])
    ]
    if examples:
        advice = f'-data_shape "{",".join(examples)}" with a number for each N'
        raise Mistake(f"the inputs' sizes are open; give {advice}, or data with -i")


def _random(rng: np.random.Generator, key: str, port: ConstOutput, shape: Sequence[int]) -> Array:
    """Integers are 0 or 1, which index any table; masks hide nothing."""
    dtype = port.element_type.to_dtype()
    if "mask" in key.lower():
        return np.ones(shape, dtype)
    if port.element_type.is_real():
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(256 if dtype == np.uint8 else 2, size=shape).astype(dtype)


def random_feeds(
    ports: models.Ports, given: Mapping[str, Array], data_shapes: str | None, batch: int
) -> list[dict[str, Array]]:
    """Several feeds: the `given` arrays, and random ones that change from feed to feed."""
    asked = parse(data_shapes, ports)
    listed = {k: asked.get(k, [port.partial_shape]) for k, port in ports.items() if k not in given}
    _require_sizes(listed)
    period = max(map(len, listed.values()), default=1)
    rng = np.random.default_rng(0)
    feeds = [dict(given) for _ in range(period * -(-_LEAST_FEEDS // period))]
    for key, shapes in listed.items():
        for number, feed in enumerate(feeds):
            shape = [d.get_length() if d.is_static else batch for d in shapes[number % len(shapes)]]
            with explained(f'cannot make input "{key}"'):
                feed[key] = _random(rng, key, ports[key], shape)
    return [{key: feed[key] for key in ports} for feed in feeds]
