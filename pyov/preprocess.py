"""Pre- and postprocessing, added to a model as nodes. docs/preprocessing.md is the guide."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, TypeVar

import numpy as np

from ._capi import CData, c_names, check, encode, fetch, ffi, lib
from ._layout import Layout
from ._model import Model
from ._node import Node
from ._ports import Output, find_port
from ._shapes import PartialShape
from ._tensor import Tensor
from ._types import TYPES, Type
from .errors import InvalidArgumentError
from .op import Parameter

if TYPE_CHECKING:
    from ._shapes import ShapeLike
    from ._types import TypeLike

__all__ = [
    "ColorFormat",
    "InputInfo",
    "InputModelInfo",
    "InputTensorInfo",
    "OutputInfo",
    "OutputModelInfo",
    "OutputTensorInfo",
    "PaddingMode",
    "PostProcessSteps",
    "PrePostProcessor",
    "PreProcessSteps",
    "ResizeAlgorithm",
]


class ColorFormat(enum.IntEnum):
    UNDEFINED = lib.UNDEFINE
    NV12_SINGLE_PLANE = lib.NV12_SINGLE_PLANE
    NV12_TWO_PLANES = lib.NV12_TWO_PLANES
    I420_SINGLE_PLANE = lib.I420_SINGLE_PLANE
    I420_THREE_PLANES = lib.I420_THREE_PLANES
    RGB = lib.RGB
    BGR = lib.BGR
    GRAY = lib.GRAY
    RGBX = lib.RGBX
    BGRX = lib.BGRX


class ResizeAlgorithm(enum.IntEnum):
    RESIZE_LINEAR = lib.PYOV_RESIZE_LINEAR
    RESIZE_CUBIC = lib.PYOV_RESIZE_CUBIC
    RESIZE_NEAREST = lib.PYOV_RESIZE_NEAREST
    RESIZE_BILINEAR_PILLOW = lib.PYOV_RESIZE_BILINEAR_PILLOW
    RESIZE_BICUBIC_PILLOW = lib.PYOV_RESIZE_BICUBIC_PILLOW


class PaddingMode(enum.IntEnum):
    CONSTANT = lib.CONSTANT
    EDGE = lib.EDGE
    REFLECT = lib.REFLECT
    SYMMETRIC = lib.SYMMETRIC


_POOLINGS = {"mean": lib.PYOV_POOL_MEAN, "first": lib.PYOV_POOL_FIRST}
_Self = TypeVar("_Self", bound="_Part")
_StepsSelf = TypeVar("_StepsSelf", bound="_Steps")


def _ints(values: Iterable[int]) -> tuple[list[int], int]:
    """Positions beyond 32 bits, such as sys.maxsize, lie past any edge just as well."""
    limits = np.iinfo(np.int32)
    listed = [min(max(operator.index(x), limits.min), limits.max) for x in values]
    return listed, len(listed)


def _floats(values: SupportsFloat | Iterable[SupportsFloat]) -> list[float]:
    return [float(x) for x in np.ravel(np.asarray(values, np.float64))]


def _size(height: int, width: int) -> tuple[int, int]:
    if min(height, width) <= 0:
        raise InvalidArgumentError(f"expected a positive height and width, got {height} by {width}")
    return operator.index(height), operator.index(width)


def _take(get: CData, free: CData, *args: object) -> CData:
    """The handle that `get` gives, whose type is the one that `free` takes."""
    return ffi.gc(fetch(ffi.typeof(free).args[0].cname, get, *args), free)


class _Part:
    """A handle that belongs to one input or output. Setters return it, so that calls chain."""

    def __init__(self, owner: PrePostProcessor, handle: CData, place: str) -> None:
        self._owner, self._handle, self._place = owner, handle, place

    def _child(self, kind: type[_Self], get: CData, free: CData) -> _Self:
        return kind(self._owner, _take(get, free, self._handle), self._place)

    def _do(self: _Self, summary: str, function: Callable[..., int], *args: object) -> _Self:
        check(function(self._handle, *args))
        self._owner._summaries.setdefault(self._place, []).append(summary)
        return self

    def _do_layout(self: _Self, what: str, function: Callable[..., int], to: Layout | str) -> _Self:
        layout = Layout(to)
        return self._do(f"{what} {layout}", function, layout._handle)

    def _do_type(self: _Self, what: str, function: Callable[..., int], to: TypeLike) -> _Self:
        return self._do(f"{what} {Type(to).get_type_name()}", function, Type(to)._code)


class InputTensorInfo(_Part):
    """The tensor that you will pass. What is not set is taken from the model's input."""

    def set_element_type(self, type: TypeLike) -> InputTensorInfo:
        setter = lib.ov_preprocess_input_tensor_info_set_element_type
        return self._do_type("tensor type", setter, type)

    def set_layout(self, layout: Layout | str) -> InputTensorInfo:
        setter = lib.ov_preprocess_input_tensor_info_set_layout
        return self._do_layout("tensor layout", setter, layout)

    def set_shape(self, shape: ShapeLike) -> InputTensorInfo:
        keep: list[CData] = []
        dims = PartialShape(shape)
        setter = lib.pyov_preprocess_input_set_shape
        return self._do(f"tensor shape {dims}", setter, dims._to_c(keep))

    def set_spatial_static_shape(self, height: int, width: int) -> InputTensorInfo:
        setter = lib.ov_preprocess_input_tensor_info_set_spatial_static_shape
        return self._do(f"tensor size {height} by {width}", setter, *_size(height, width))

    def set_spatial_dynamic_shape(self) -> InputTensorInfo:
        return self._do("tensor of any size", lib.pyov_preprocess_input_set_spatial_dynamic_shape)

    def set_color_format(
        self, format: ColorFormat, sub_names: Sequence[str] = ()
    ) -> InputTensorInfo:
        """A format of several planes makes an input for each, called "input/sub_name"."""
        keep: list[CData] = []
        names, count = c_names(sub_names, keep)
        setter = lib.ov_preprocess_input_tensor_info_set_color_format_with_subnames
        return self._do(f"tensor colour {ColorFormat(format).name}", setter, format, count, names)

    def set_from(self, tensor: Tensor | np.ndarray[Any, Any]) -> InputTensorInfo:
        """Takes the element type and the shape of `tensor`."""
        kind = tensor.element_type if isinstance(tensor, Tensor) else tensor.dtype
        return self.set_element_type(kind).set_shape(list(tensor.shape))

    def set_memory_type(self, memory_type: str) -> InputTensorInfo:
        """Has no effect: all memory is the host's."""
        setter = lib.ov_preprocess_input_tensor_info_set_memory_type
        return self._do(f"tensor memory {memory_type}", setter, encode(memory_type))


class InputModelInfo(_Part):
    """What the model expects."""

    def set_layout(self, layout: Layout | str) -> InputModelInfo:
        setter = lib.ov_preprocess_input_model_info_set_layout
        return self._do_layout("model layout", setter, layout)


class OutputTensorInfo(_Part):
    """The tensor that you will get back."""

    def set_element_type(self, type: TypeLike) -> OutputTensorInfo:
        return self._do_type("tensor type", lib.ov_preprocess_output_set_element_type, type)

    def set_layout(self, layout: Layout | str) -> OutputTensorInfo:
        return self._do_layout("tensor layout", lib.pyov_preprocess_output_set_layout, layout)


class OutputModelInfo(_Part):
    """What the model gives."""

    def set_layout(self, layout: Layout | str) -> OutputModelInfo:
        return self._do_layout("model layout", lib.pyov_preprocess_output_set_model_layout, layout)

    def set_color_format(self, format: ColorFormat) -> OutputModelInfo:
        setter = lib.pyov_preprocess_output_set_model_color_format
        return self._do(f"model colour {ColorFormat(format).name}", setter, format)


class _Steps(_Part):
    def convert_element_type(self: _StepsSelf, type: TypeLike = Type.dynamic) -> _StepsSelf:
        """By default, to the type that the data must end up with."""
        return self._do_type(
            "convert to", lib.ov_preprocess_preprocess_steps_convert_element_type, type
        )

    def convert_layout(
        self: _StepsSelf,
        dst_layout: Layout | str | Sequence[int] = "",
        dims: Sequence[int] | None = None,
    ) -> _StepsSelf:
        """To a layout, by default the final one; or by an order of axes, as in `np.transpose`."""
        wanted = dst_layout if dims is None else dims
        if isinstance(wanted, Layout | str):
            add = lib.ov_preprocess_preprocess_steps_convert_layout
            return self._do_layout("convert to layout", add, wanted)
        return self._do(
            f"transpose {list(wanted)}", lib.pyov_preprocess_steps_permute, *_ints(wanted)
        )

    def convert_color(self: _StepsSelf, dst_format: ColorFormat) -> _StepsSelf:
        add = lib.ov_preprocess_preprocess_steps_convert_color
        return self._do(f"convert to {ColorFormat(dst_format).name}", add, dst_format)

    def reverse_channels(self: _StepsSelf) -> _StepsSelf:
        return self._do("reverse channels", lib.ov_preprocess_preprocess_steps_reverse_channels)

    def mean(
        self: _StepsSelf,
        value: SupportsFloat | Iterable[SupportsFloat] = (),
        values: Iterable[SupportsFloat] | None = None,
    ) -> _StepsSelf:
        """Subtracts one number, or one for each channel."""
        numbers = _floats(value if values is None else values)
        add = lib.ov_preprocess_preprocess_steps_mean_multi_channels
        return self._do(f"subtract {numbers}", add, numbers, len(numbers))

    def scale(
        self: _StepsSelf,
        value: SupportsFloat | Iterable[SupportsFloat] = (),
        values: Iterable[SupportsFloat] | None = None,
    ) -> _StepsSelf:
        """Divides by one number, or by one for each channel."""
        numbers = _floats(value if values is None else values)
        add = lib.ov_preprocess_preprocess_steps_scale_multi_channels
        return self._do(f"divide by {numbers}", add, numbers, len(numbers))

    def clamp(self: _StepsSelf, min_value: float, max_value: float) -> _StepsSelf:
        add = lib.pyov_preprocess_steps_clamp
        return self._do(f"clamp to {min_value}..{max_value}", add, min_value, max_value)

    def resize(
        self: _StepsSelf,
        alg: ResizeAlgorithm,
        dst_height: int | None = None,
        dst_width: int | None = None,
    ) -> _StepsSelf:
        """By default, to the model's height and width."""
        summary, add = ResizeAlgorithm(alg).name, lib.pyov_preprocess_steps_resize
        if dst_height is None and dst_width is None:
            return self._do(f"{summary} to the model's size", add, alg, 0, 0)
        if dst_height is None or dst_width is None:
            raise TypeError("resize takes both a height and a width, or neither")
        size = _size(dst_height, dst_width)
        return self._do(f"{summary} to {dst_height} by {dst_width}", add, alg, *size)

    def crop(self: _StepsSelf, begin: Sequence[int], end: Sequence[int]) -> _StepsSelf:
        """Keeps `begin[i]:end[i]` along each axis."""
        add = lib.ov_preprocess_preprocess_steps_crop
        return self._do(f"crop {list(begin)} to {list(end)}", add, *_ints(begin), *_ints(end))

    def pad(
        self: _StepsSelf,
        pads_begin: Sequence[int],
        pads_end: Sequence[int],
        value: SupportsFloat | Iterable[SupportsFloat] = 0.0,
        mode: PaddingMode = PaddingMode.CONSTANT,
    ) -> _StepsSelf:
        numbers = _floats(value)
        if len(set(numbers)) != 1:
            raise InvalidArgumentError(f"expected one value to pad with, got {numbers}")
        summary = f"pad {list(pads_begin)} and {list(pads_end)}, {PaddingMode(mode).name}"
        add = lib.ov_preprocess_preprocess_steps_pad
        return self._do(summary, add, *_ints(pads_begin), *_ints(pads_end), numbers[0], mode)

    def custom(self: _StepsSelf, operation: Callable[[Output], Node | Output]) -> _StepsSelf:
        """During the build, `operation` gets the data's port and builds on it with `opset13`."""
        if not callable(operation):
            raise TypeError(f"expected a function, got {operation!r}")
        failures = self._owner._failures

        def make(_context: CData, code: int, dims: CData, out: CData) -> int:
            try:
                known = [dims.dims[i] for i in range(dims.rank.max)]
                shape = "..." if dims.rank.max < 0 else [dim.max for dim in known]
                data = Parameter(TYPES[code], PartialShape(shape))
                model = Model(operation(data.output(0)), [data])
                return int(lib.pyov_model_create(model._graph(), out))
            except BaseException as error:  # it cannot cross C, so the build raises it
                failures.append(error)
                return int(lib.GENERAL_ERROR)

        callback = ffi.callback("pyov_preprocess_custom_func", make)
        self._owner._callbacks.append(callback)
        return self._do("custom", lib.pyov_preprocess_steps_custom, callback, ffi.NULL)


class PreProcessSteps(_Steps):
    """Steps before an input, in order. The model's element type and layout follow by themselves."""


class PostProcessSteps(_Steps):
    """Steps after an output, in order. The tensor's type and layout follow by themselves."""

    def pool(
        self,
        pooling: Literal["mean", "first"] = "mean",
        mask: str | None = "attention_mask",
        normalize: bool = False,
    ) -> PostProcessSteps:
        """Turns [batch, tokens, features] into [batch, features], if asked of unit length.

        The mean counts the tokens where the input called `mask` is 1; with None, it counts all.
        """
        if pooling not in _POOLINGS:
            raise InvalidArgumentError(f'expected "mean" or "first", got {pooling!r}')
        name = ffi.NULL if mask is None else encode(mask)
        summary = f"pool {pooling}" + (" and normalize" if normalize else "")
        return self._do(
            summary, lib.pyov_preprocess_steps_pool, _POOLINGS[pooling], name, bool(normalize)
        )


class InputInfo(_Part):
    def tensor(self) -> InputTensorInfo:
        get = lib.ov_preprocess_input_info_get_tensor_info
        return self._child(InputTensorInfo, get, lib.ov_preprocess_input_tensor_info_free)

    def preprocess(self) -> PreProcessSteps:
        get = lib.ov_preprocess_input_info_get_preprocess_steps
        return self._child(PreProcessSteps, get, lib.ov_preprocess_preprocess_steps_free)

    def model(self) -> InputModelInfo:
        get = lib.ov_preprocess_input_info_get_model_info
        return self._child(InputModelInfo, get, lib.ov_preprocess_input_model_info_free)


class OutputInfo(_Part):
    def tensor(self) -> OutputTensorInfo:
        get = lib.ov_preprocess_output_info_get_tensor_info
        return self._child(OutputTensorInfo, get, lib.ov_preprocess_output_tensor_info_free)

    def postprocess(self) -> PostProcessSteps:
        get = lib.pyov_preprocess_output_get_steps
        return self._child(PostProcessSteps, get, lib.ov_preprocess_preprocess_steps_free)

    def model(self) -> OutputModelInfo:
        return OutputModelInfo(self._owner, self._handle, self._place)


class PrePostProcessor:
    """Describes your data and the model's; `build` adds the conversions between them."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"expected a Model, got {type(model).__name__}")
        self._model = model
        make = lib.ov_preprocess_prepostprocessor_create
        self._handle = _take(make, lib.ov_preprocess_prepostprocessor_free, model._handle)
        self._summaries: dict[str, list[str]] = {}
        self._callbacks: list[CData] = []
        self._failures: list[BaseException] = []

    def _info(self, kind: type[_Self], key: str | int | None, get: CData, free: CData) -> _Self:
        side = "input" if kind is InputInfo else "output"
        ports = self._model.inputs if kind is InputInfo else self._model.outputs
        index = find_port(ports, key, side)
        handle = _take(get, free, self._handle, index)
        names = ports[index].get_names()
        return kind(self, handle, f'{side} "{min(names)}"' if names else f"{side} {index}")

    def input(
        self, tensor_name: str | int | None = None, input_index: int | None = None
    ) -> InputInfo:
        """An input by name or index; with neither, the only one."""
        key = tensor_name if input_index is None else input_index
        get = lib.ov_preprocess_prepostprocessor_get_input_info_by_index
        return self._info(InputInfo, key, get, lib.ov_preprocess_input_info_free)

    def output(
        self, tensor_name: str | int | None = None, output_index: int | None = None
    ) -> OutputInfo:
        """An output by name or index; with neither, the only one."""
        key = tensor_name if output_index is None else output_index
        get = lib.ov_preprocess_prepostprocessor_get_output_info_by_index
        return self._info(OutputInfo, key, get, lib.ov_preprocess_output_info_free)

    def build(self) -> Model:
        """Changes the model and returns it. On failure the model is as it was."""
        _ = self._model._handle  # brings the C model up to date with edits to its nodes
        build = lib.ov_preprocess_prepostprocessor_build
        try:
            self._model._adopt(_take(build, lib.ov_model_free, self._handle), self._model.rt_info)
        except RuntimeError:
            if self._failures:
                raise self._failures.pop() from None
            raise
        return self._model

    def __str__(self) -> str:
        lines = ("\n    ".join([f"{place}:", *texts]) for place, texts in self._summaries.items())
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<PrePostProcessor: {self}>"
