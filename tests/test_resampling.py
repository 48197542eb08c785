"""Interpolate, GridSample, ROIAlign and Col2Im, against the peers."""

import itertools

import numpy as np
import pytest
from single_op import SIZES, Const, build, f32, noise, run, run_onnxruntime, run_openvino, same

import pyov

pytestmark = pytest.mark.kernels
TRANSFORMS = [
    "half_pixel",
    "pytorch_half_pixel",
    "asymmetric",
    "align_corners",
    "half_pixel_symmetric",
]
MODES = {"nearest": "nearest", "linear": "linear_onnx", "cubic": "cubic"}


def close(got, expected, tolerance=5e-5):
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(got.astype(float), expected.astype(float), rtol=0, atol=tolerance)


def check_resize(x, mode, scales=None, sizes=None, **attrs):
    """Against ONNX Runtime, on an NCHW image and on the same one channels last."""
    given = (f32([1, 1, *scales]), None) if scales else (None, [*x.shape[:2], *sizes])
    expected = run_onnxruntime("Resize", x, None, *given, mode=mode, **attrs)
    attrs |= {"mode": MODES[mode], "shape_calculation_mode": "scales" if scales else "sizes"}
    target = f32(scales) if scales else sizes
    axes = list(range(2, x.ndim))
    close(run("Interpolate", x, target, axes, **attrs), expected)
    last = run("Interpolate", np.moveaxis(x, 1, -1), target, [a - 1 for a in axes], **attrs)
    close(np.moveaxis(last, -1, 1), expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", MODES)
def test_resize(rng, mode, transform):
    for channels, target in [
        (1, {"scales": [2, 2]}),
        (3, {"scales": [0.6, 1.7]}),
        (3, {"sizes": [30, 9]}),
        (2, {"sizes": [1, 5]}),
        (21, {"sizes": [13, 50]}),
        (70, {"sizes": [20, 43]}),
    ]:
        x = noise(rng, (2, channels, 13, 43))
        check_resize(x, mode, coordinate_transformation_mode=transform, **target)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_rounding(rng, rounding):
    for transform, scales in itertools.product(TRANSFORMS[::2], ([2, 0.5], [1.5, 4])):
        attrs = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        check_resize(noise(rng, (1, 2, 8, 10)), "nearest", scales, **attrs)


@pytest.mark.parametrize("exclude_outside", [0, 1])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialias(rng, mode, exclude_outside):
    for sizes in ([7, 11], [2, 90], [39, 1]):
        x = noise(rng, (1, 3, 40, 61))
        check_resize(x, mode, sizes=sizes, antialias=1, exclude_outside=exclude_outside)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_volumes_and_tiny_images(rng, mode):
    check_resize(noise(rng, (2, 2, 4, 5, 6)), mode, sizes=[7, 3, 11])
    check_resize(noise(rng, (1, 600, 1, 2)), mode, sizes=[3, 5])


def test_any_axes(rng):
    x = noise(rng, (5, 3, 6, 2))
    y = run("Interpolate", x, [9, 4], [0, 2], mode="linear_onnx")
    expected = run_onnxruntime(
        "Resize", x.transpose(1, 3, 0, 2), None, None, [3, 2, 9, 4], mode="linear"
    )
    close(y.transpose(1, 3, 0, 2), expected)


@pytest.mark.parametrize("mode", MODES)
def test_crop(rng, mode):
    x = noise(rng, (1, 2, 9, 30))
    attrs = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    region = f32([0, 0, -0.2, 0.31, 1, 1, 0.83, 1.3])
    expected = run_onnxruntime("Resize", x, region, None, [1, 2, 6, 21], mode=mode, **attrs)
    y = run("Interpolate", x, [1, 2, 6, 21], [0, 1, 2, 3], region, mode=MODES[mode], **attrs)
    close(y, expected)


@pytest.mark.parametrize("dtype", SIZES)
def test_nearest_keeps_every_bit(rng, dtype):
    x = noise(rng, (2, 70, 90), dtype)
    same(run("Interpolate", x, [210, 180], [1, 2]), x.repeat(3, 1).repeat(2, 2))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_integers_round_and_saturate(rng, dtype):
    x, limits = noise(rng, (1, 50, 70, 3), dtype), np.iinfo(dtype)
    for sizes in ([20, 33], [110, 95]):
        exact = run("Interpolate", np.float32(x), sizes, [1, 2], mode="cubic")
        y = run("Interpolate", x, sizes, [1, 2], mode="cubic")
        same(y, np.rint(exact).clip(limits.min, limits.max).astype(dtype))
        same(run("Interpolate", x, sizes, [1, 2], mode="cubic", threads=1), y)


@pytest.mark.parametrize(
    "attrs",
    [
        {
            "mode": "nearest",
            "nearest_mode": "simple",
            "coordinate_transformation_mode": "tf_half_pixel_for_nn",
        },
        {"mode": "nearest", "pads_begin": [0, 0, 2, 1], "pads_end": [0, 0, 0, 3]},
        {"mode": "cubic", "pads_begin": [0, 0, 2, 1], "pads_end": [0, 0, 0, 3]},
        {"mode": "linear"},
        {"mode": "bilinear_pillow"},
        {"mode": "bicubic_pillow"},
    ],
)
def test_openvino_modes(rng, attrs):
    x = noise(rng, (1, 2, 14, 17))
    attrs = {"shape_calculation_mode": "sizes", "pads_begin": [0] * 4, "pads_end": [0] * 4} | attrs
    for sizes in ([5, 9], [31, 23]):
        inputs = x, sizes, [2, 3]
        close(run("Interpolate", *inputs, **attrs), run_openvino("Interpolate", *inputs, **attrs))


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, 1e30])
def test_bad_scales(scale):
    with pytest.raises(RuntimeError, match="cannot scale a length of 4"):
        build("Interpolate", np.ones(4, "f"), f32([scale]), shape_calculation_mode="scales")


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "cubic", "nearest"])
def test_grid_sample(rng, mode, padding):
    torch_mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    for align, space in itertools.product([0, 1], [(6, 9), (3, 4, 5)][: 1 + (mode != "cubic")]):
        x = noise(rng, (2, 21 if align else 4, *space))
        grid = noise(rng, (2, *(15, 11, 2)[: len(space)], len(space)))
        attrs = {"padding_mode": padding, "align_corners": align}
        expected = run_onnxruntime("GridSample", x, grid, mode=mode, **attrs)
        close(run("GridSample", x, grid, mode=torch_mode, **attrs), expected)
        wild = np.resize(np.float32([np.nan, np.inf, -np.inf, 1e30, 0]), grid.shape)
        assert run("GridSample", x, wild, mode=torch_mode, **attrs).shape == expected.shape


def regions(rng):
    corners = rng.random((9, 2), np.float32) * 50 - 8
    boxes = np.hstack([corners, corners + rng.random((9, 2), np.float32) * 40])
    return noise(rng, (2, 12, 20, 25)), boxes, rng.integers(0, 2, 9)


def test_few_samples_of_many_channels(rng):
    inputs = noise(rng, (1, 12, 30, 30)), noise(rng, (1, 2, 5, 2))
    close(run("GridSample", *inputs), run_onnxruntime("GridSample", *inputs))


@pytest.mark.parametrize("ratio", [0, 1, 3])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align(rng, mode, ratio):
    inputs = regions(rng)
    common = {"sampling_ratio": ratio, "spatial_scale": 0.5}
    ours = {"pooled_h": 3, "pooled_w": 4, **common}
    for aligned in ("asymmetric", "half_pixel_for_nn", "half_pixel"):
        attrs = {"mode": mode, "aligned_mode": aligned, **ours}
        close(run("ROIAlign", *inputs, **attrs), run_openvino("ROIAlign", *inputs, **attrs))
    expected = run_onnxruntime(
        "RoiAlign", *inputs, mode=mode, output_height=3, output_width=4, **common
    )
    mode = mode.replace("max", "max_onnx")
    close(run("ROIAlign", *inputs, mode=mode, aligned_mode="half_pixel_for_nn", **ours), expected)


def test_roi_align_takes_any_box(rng):
    x, boxes, images = regions(rng)
    boxes[:4] = [[0, 0, 1e30, 1e30], [np.nan] * 4, [-1e9, -1e9, 1e9, 1e9], [9, 9, 0, -np.inf]]
    close(
        run("ROIAlign", x, boxes, images, pooled_h=2, pooled_w=2)[:3], np.zeros((3, 12, 2, 2), "f")
    )
    with pytest.raises(RuntimeError, match="index 2 is outside"):
        run("ROIAlign", x, boxes, Const(images * 0 + 2), pooled_h=2, pooled_w=2)


@pytest.mark.parametrize(
    ("image", "kernel", "strides", "dilations", "before", "after", "blocks"),
    [
        ([6, 30], [2, 3], [1, 1], [1, 1], [0, 0], [0, 0], [5, 28]),
        ([7, 9], [3, 2], [2, 3], [1, 2], [2, 1], [0, 3], [4, 4]),
        ([3, 4, 5], [1, 2, 2], [1, 2, 1], [1, 1, 2], [0] * 3, [0] * 3, [3, 2, 3]),
    ],
)
def test_col2im(rng, image, kernel, strides, dilations, before, after, blocks):
    x = noise(rng, (2, 3, *kernel, *blocks))
    padded = np.zeros((2, 3, *np.sum([before, image, after], 0)), np.float32)
    for cell, block in itertools.product(np.ndindex(*kernel), np.ndindex(*blocks)):
        place = np.multiply(cell, dilations) + np.multiply(block, strides)
        padded[(..., *place)] += x[(..., *cell, *block)]
    attrs = {"strides": strides, "dilations": dilations, "pads_begin": before, "pads_end": after}
    y = run("Col2Im", x.reshape(2, -1, np.prod(blocks)), image, kernel, **attrs)
    close(y, padded[(..., *(slice(b, b + d) for b, d in zip(before, image, strict=True)))])


def test_weighted_resizing_refuses_f64():
    x, sizes = np.arange(4.0) + 1e-12, np.array([8])
    np.testing.assert_array_equal(run("Interpolate", x, sizes, mode="nearest"), x.repeat(2))
    with pytest.raises(pyov.errors.UnsupportedError, match="would round an f64"):
        run("Interpolate", x, sizes, mode="linear")
