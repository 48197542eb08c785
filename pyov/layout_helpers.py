"""Finding the usual axes in a layout, and a model's batch size through its inputs' layouts."""

from __future__ import annotations

from collections.abc import Callable

from ._layout import Layout
from ._model import Model
from ._ports import ConstOutput, Output
from ._shapes import Dimension, DimensionLike
from .errors import MismatchError, NotFoundError
from .op import Parameter, Result


def _axis(name: str) -> tuple[Callable[[Layout], bool], Callable[[Layout], int]]:
    return lambda layout: layout.has_name(name), lambda layout: layout.get_index_by_name(name)


has_batch, batch_idx = _axis("N")
has_channels, channels_idx = _axis("C")
has_depth, depth_idx = _axis("D")
has_height, height_idx = _axis("H")
has_width, width_idx = _axis("W")


def get_layout(port: ConstOutput) -> Layout:
    return port.node.get_layout() if isinstance(port.node, Parameter | Result) else Layout()


def set_layout(port: Output, layout: Layout | str) -> None:
    if not isinstance(port.node, Parameter | Result):
        raise MismatchError(f"only a model's inputs and outputs have layouts, not {port.node!r}")
    port.node.set_layout(layout)


def _batch_axes(model: Model) -> dict[Output, int]:
    layouts = {port: get_layout(port) for port in model.inputs}
    axes = {port: batch_idx(layout) for port, layout in layouts.items() if has_batch(layout)}
    if not axes:
        raise NotFoundError('no input has a batch axis: give one a layout such as "N..."')
    return axes


def get_batch(model: Model) -> Dimension:
    """The batch size that all inputs with an N in their layout allow."""
    ports = _batch_axes(model).items()
    sizes = [p.partial_shape[axis] for p, axis in ports if p.partial_shape.rank.is_static]
    if not all(a.compatible(b) for a in sizes for b in sizes):
        raise MismatchError(f"the inputs' batch sizes differ: {', '.join(map(str, sizes))}")
    low = max((size.min_length for size in sizes), default=0)
    return Dimension(low, min((size._top for size in sizes), default=-1))


def set_batch(model: Model, batch_size: DimensionLike = -1) -> None:
    """Reshapes every input that has an N in its layout."""
    shapes = {}
    for port, axis in _batch_axes(model).items():
        shapes[port] = port.partial_shape
        shapes[port][axis] = batch_size
    model.reshape(shapes)
