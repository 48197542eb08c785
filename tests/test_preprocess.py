"""Pre- and postprocessing, against OpenVINO's and against NumPy."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest

import pyov
import pyov.opset13
import pyov.preprocess
from pyov.preprocess import ColorFormat, PaddingMode, PrePostProcessor, ResizeAlgorithm

pytestmark = pytest.mark.kernels
F32 = {"INFERENCE_PRECISION_HINT": "f32"}


@pytest.fixture(scope="module")
def openvino():
    pytest.importorskip("openvino.preprocess")
    return pytest.importorskip("openvino")


def begin(ov=pyov, shape=(1, 3, 4, 6), layout="NCHW"):
    """A preprocessor for a model that negates its input, and short names for its parts."""
    x = ov.opset13.parameter(list(shape), np.float32, name="x")
    y = ov.opset13.negative(x)
    y.output(0).set_names({"y"})
    model = ov.Model([y], [x])
    ppp = ov.preprocess.PrePostProcessor(model)
    if layout:
        ppp.input().model().set_layout(ov.Layout(layout))
    return SimpleNamespace(
        ov=ov, model=model, ppp=ppp, tensor=ppp.input().tensor(), steps=ppp.input().preprocess(),
        out=ppp.output(), u8=ov.Type.u8, f32=ov.Type.f32, layout=ov.Layout,
        color=ov.preprocess.ColorFormat, resize=ov.preprocess.ResizeAlgorithm,
        pad=ov.preprocess.PaddingMode,
    )  # fmt: skip


def noise(model, open_length=10):
    rng = np.random.default_rng(0)
    shapes = (
        [d.get_length() if d.is_static else open_length for d in p.partial_shape]
        for p in model.inputs
    )
    return [
        rng.integers(0, 256, shape).astype(port.element_type.to_dtype())
        for shape, port in zip(shapes, model.inputs, strict=True)
    ]


def infer(ov, model, inputs, **config):
    return ov.Core().compile_model(model, "CPU", {**F32, **config})(inputs)[0]


def camera(p):
    p.tensor.set_element_type(p.u8).set_layout(p.layout("NHWC")).set_color_format(p.color.BGR)
    p.tensor.set_spatial_dynamic_shape()
    p.steps.convert_element_type(p.f32).convert_color(p.color.RGB).resize(p.resize.RESIZE_LINEAR)
    p.steps.mean([123.7, 116.3, 103.5]).scale([58.4, 57.1, 57.4])


def resized(name):
    return lambda p: (p.tensor.set_spatial_dynamic_shape(), p.steps.resize(getattr(p.resize, name)))


def padded(name):
    return lambda p: (
        p.tensor.set_shape([1, 3, 3, 3]),
        p.steps.pad([0, 0, 1, 1], [0, 0, 0, 2], 7.0, getattr(p.pad, name)),
    )


def recolored(source, target, names=()):
    def describe(p):
        p.tensor.set_element_type(p.u8).set_color_format(getattr(p.color, source), list(names))
        p.steps.convert_color(getattr(p.color, target))

    return describe, {"shape": (2, 1 if target == "GRAY" else 3, 4, 6)}


def nhwc(p):
    p.tensor.set_layout(p.layout("NHWC"))


CASES = {
    "camera": (camera, {}),
    **{name: (resized(name), {}) for name in ResizeAlgorithm.__members__},
    **{name: (padded(name), {}) for name in ("CONSTANT", "REFLECT", "SYMMETRIC")},
    **{
        f"{source} to {target}": recolored(source, target)
        for source in ColorFormat.__members__
        for target in ("RGB", "BGR", "GRAY")
        if source not in ("UNDEFINED", "GRAY") and not (source.endswith("X") and target == "GRAY")
    },
    "named planes": recolored("NV12_TWO_PLANES", "RGB", ["y", "uv"]),
    "real planes": (
        lambda p: (
            p.tensor.set_element_type(p.u8).set_color_format(p.color.I420_THREE_PLANES),
            p.steps.convert_element_type(p.f32).convert_color(p.color.RGB),
        ),
        {},
    ),
    "given size": (
        lambda p: p.steps.resize(p.resize.RESIZE_LINEAR, 5, 7),
        {"shape": (1, 3, -1, -1)},
    ),
    "crop": (
        lambda p: (p.tensor.set_shape([1, 3, 8, 8]), p.steps.crop([0, 0, 1, -7], [1, 3, 5, -1])),
        {},
    ),
    "open channels": (lambda p: p.steps.reverse_channels(), {"shape": (1, -1, 4, 6)}),
    "order": (lambda p: p.steps.convert_layout([0, 3, 1, 2]), {}),
    "two orders": (lambda p: p.steps.convert_layout([0, 3, 1, 2]).convert_layout([1, 0, 2, 3]), {}),
    "order with no layout": (lambda p: p.steps.convert_layout([0, 3, 1, 2]), {"layout": None}),
    "explicit layout": (
        lambda p: (nhwc(p), p.steps.convert_layout(p.layout("NCHW")).mean([1, 2, 3])),
        {"layout": None},
    ),
    "no batch": (lambda p: p.tensor.set_layout(p.layout("HWC")), {}),
    "gaps": (
        lambda p: (p.tensor.set_layout(p.layout("N...C")), p.steps.scale([1, 2, 4])),
        {"layout": "NC..."},
    ),
    "unnamed axes": (nhwc, {"layout": "?C??"}),
    "no model layout": (nhwc, {"layout": None}),
    "bounds": (nhwc, {"shape": ("1..16", "3", "4", "6")}),
    "from array": (lambda p: (nhwc(p), p.tensor.set_from(np.zeros((1, 4, 6, 3), np.uint8))), {}),
    "custom": (lambda p: p.steps.mean(100.0).custom(lambda x: p.ov.opset13.abs(x).output(0)), {}),
    "output": (
        lambda p: (
            p.out.model().set_layout(p.layout("NCHW")),
            p.out.tensor().set_layout(p.layout("NHWC")).set_element_type(p.ov.Type.i32),
        ),
        {},
    ),
    "output steps": (
        lambda p: (
            p.out.postprocess()
            .convert_layout([0, 2, 3, 1])
            .custom(lambda x: p.ov.opset13.abs(x).output(0))
            .convert_element_type(p.u8)
        ),
        {},
    ),
}


def built(ov, name):
    describe, options = CASES[name]
    if "shape" in options:
        options = {**options, "shape": ov.PartialShape(",".join(map(str, options["shape"])))}
    p = begin(ov, **options)
    describe(p)
    return p.ppp.build()


def summary(port):
    return (
        port.get_names(),
        str(port.partial_shape),
        port.element_type.to_string(),
        str(port.node.layout),
    )


@pytest.mark.parametrize("name", CASES)
def test_like_openvino(name, openvino, tmp_path):
    ours, theirs = built(pyov, name), built(openvino, name)
    assert list(map(summary, ours.inputs)) == list(map(summary, theirs.inputs))
    assert str(ours.output().node.layout) == str(theirs.output().node.layout)
    inputs = noise(theirs)
    expected = infer(openvino, theirs, inputs)
    pyov.save_model(ours, tmp_path / "saved.xml", compress_to_fp16=False)
    for found in (infer(pyov, ours, inputs), infer(openvino, tmp_path / "saved.xml", inputs)):
        np.testing.assert_allclose(found, expected, atol=1e-3, strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("source", [name for name in ColorFormat.__members__ if "PLANE" in name])
def test_yuv_at_every_width(source, dtype):
    p = begin(shape=(-1, -1, -1, 3), layout="NHWC")
    p.tensor.set_element_type(dtype).set_color_format(ColorFormat[source])
    p.steps.convert_color(ColorFormat.BGR)
    compiled = pyov.compile_model(p.ppp.build())
    rng = np.random.default_rng(1)
    for width in (0, 2, 6, 14, 16, 34, 254, 258, 600):
        y = rng.integers(0, 256, (2, 6, width, 1)).astype(dtype)
        u, v = rng.integers(0, 256, (2, 2, 3, width // 2, 1)).astype(dtype)
        planes = [y, np.concatenate([u, v], -1)] if "NV12" in source else [y, u, v]
        if "SINGLE" in source:
            flat = [plane.reshape(2, plane.size // 2) for plane in planes]
            planes = [np.concatenate(flat, 1).reshape(2, 9, width, 1)]
        c = 1.164 * (y - 16.0)
        d, e = (plane.repeat(2, 1).repeat(2, 2) - 128.0 for plane in (u, v))
        bgr = np.concatenate([c + 2.018 * d, c - 0.391 * d - 0.813 * e, c + 1.596 * e], -1)
        tolerance = 0.501 if dtype == np.uint8 else 1e-3
        np.testing.assert_allclose(-compiled(planes)[0], bgr.clip(0, 255), atol=tolerance)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("source", ["RGB", "BGR", "RGBX", "BGRX"])
def test_pixels_at_every_count(source, layout, dtype):
    p = begin(shape=[3 if axis == "C" else -1 for axis in layout], layout=layout)
    p.tensor.set_element_type(dtype).set_color_format(ColorFormat[source])
    p.steps.convert_color(ColorFormat.RGB).convert_element_type().mean([1, 2, 3]).scale([2, 4, 8])
    compiled = pyov.compile_model(p.ppp.build())
    rng = np.random.default_rng(2)
    for width in (0, 1, 5, 16, 21, 87, 700):
        image = rng.integers(0, 256, (2, 3, width, len(source))).astype(dtype)
        expected = (image[..., [source.index(c) for c in "RGB"]] - np.array([1, 2, 3])) / [2, 4, 8]
        order = ["NHWC".index(axis) for axis in layout]
        np.testing.assert_array_equal(-compiled(image)[0], expected.transpose(order))


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("source", ["BGR", "BGRX"])
@pytest.mark.parametrize("cropped", [False, True])
def test_channels_are_picked_on_the_smaller_image(source, size, cropped):
    p = begin()
    p.tensor.set_element_type(p.u8).set_color_format(ColorFormat[source])
    p.tensor.set_spatial_static_shape(size, size)
    p.steps.convert_color(ColorFormat.RGB).convert_element_type()
    if cropped:
        p.steps.custom(lambda x: pyov.opset13.slice(x, [1], [size], [1], [-2]))
    p.steps.resize(ResizeAlgorithm.RESIZE_CUBIC)
    model = p.ppp.build()
    request = pyov.compile_model(model).create_infer_request()
    expected = infer(pyov, model, noise(model), PYOV_OPTIMIZE=False)
    np.testing.assert_allclose(request.infer(noise(model))[0], expected, atol=1e-3)
    order = [step.node_type for step in request.profiling_info]
    assert (order[:2] == ["Convert", "Interpolate"]) == (size == 40 and not cropped)


def test_steps_that_openvinos_python_lacks():
    p = begin(shape=(1, 3, 4, 6))
    p.tensor.set_shape([1, 3, 4, 4])
    p.steps.pad([0, 0, 0, 1], [0, 0, 0, 1], mode=PaddingMode.EDGE).clamp(50, 200)
    p.out.model().set_layout("NCHW").set_color_format(ColorFormat.RGB)
    p.out.postprocess().convert_color(ColorFormat.BGR).scale(2).custom(pyov.opset13.abs)
    model = p.ppp.build()
    (x,) = noise(model)
    expected = np.pad(x, [(0, 0)] * 3 + [(1, 1)], "edge").clip(50, 200)[:, ::-1] / 2
    np.testing.assert_array_equal(infer(pyov, model, x), expected)
    assert model is p.model
    assert model.output().any_name == "y"
    assert "clamp to 50..200" in str(p.ppp)


def encoder():
    states = pyov.opset13.parameter([-1, -1, 5], np.float32, name="states")
    mask = pyov.opset13.parameter([-1, -1], np.int64, name="attention_mask")
    return pyov.Model([-states], [states, mask])


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("pooling", "mask_name"), [("mean", "attention_mask"), ("mean", None), ("first", None)]
)
def test_pooling(pooling, mask_name, normalize):
    ppp = PrePostProcessor(encoder())
    ppp.output().postprocess().pool(pooling, mask_name, normalize)
    states = np.random.default_rng(3).normal(size=(4, 3, 5)).astype(np.float32)
    mask = np.array([[1, 1, 1], [1, 0, 0], [0, 1, 1], [0, 0, 0]])
    weights = (mask if mask_name else np.ones_like(mask))[..., None]
    expected = -(states * weights).sum(1) / np.maximum(weights.sum(1), 1)
    if pooling == "first":
        expected = -states[:, 0]
    if normalize:
        expected /= np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 1e-12)
    np.testing.assert_allclose(infer(pyov, ppp.build(), [states, mask]), expected, atol=1e-6)


def test_pooling_names_a_missing_mask():
    ppp = PrePostProcessor(encoder())
    ppp.output().postprocess().pool(mask="padding")
    with pytest.raises(pyov.OVError, match='no input "padding"'):
        ppp.build()


@pytest.mark.parametrize(
    ("describe", "layout", "message"),
    [
        (
            lambda p: (p.tensor.set_element_type(p.u8), p.steps.mean(1)),
            "NCHW",
            r'"x": step 1 \(mean\).*u8',
        ),
        (lambda p: p.steps.mean([1, 2]), "NCHW", "3 channels, got 2"),
        (lambda p: p.steps.scale([1, 0, 1]), "NCHW", "cannot be 0"),
        (lambda p: p.steps.resize(p.resize.RESIZE_LINEAR), None, "axis H"),
        (lambda p: p.tensor.set_spatial_static_shape(8, 8), "NCHW", r"\[1,3,8,8\].*\[1,3,4,6\]"),
        (lambda p: p.tensor.set_color_format(p.color.NV12_TWO_PLANES), "NCHW", "convert_color"),
        (lambda p: p.tensor.set_color_format(p.color.NV12_TWO_PLANES, ["y"]), "NCHW", "2 planes"),
        (
            lambda p: p.tensor.set_color_format(p.color.NV12_SINGLE_PLANE).set_spatial_static_shape(
                3, 4
            ),
            "NCHW",
            "even",
        ),
        (lambda p: p.steps.convert_color(p.color.RGB), "NCHW", "not known"),
        (lambda p: p.steps.convert_layout([0, 1, 1, 2]), "NCHW", "once"),
        (lambda p: p.tensor.set_layout("NXYZ"), "NCHW", "no axis C"),
        (lambda p: p.tensor.set_layout("NHWC"), "CHW", "4 axes"),
        (lambda p: p.steps.crop([0, 0], [1]), "NCHW", "2 and 1"),
        (lambda p: p.out.tensor().set_layout("NC"), "NCHW", 'output "y".*4 axes'),
        (lambda p: p.out.postprocess().pool("first"), "NCHW", "batch,tokens,features"),
    ],
)
def test_a_bad_description_leaves_the_model_alone(describe, layout, message):
    p = begin(layout=layout)
    with pytest.raises(pyov.OVError, match=message):
        (describe(p), p.ppp.build())
    (x,) = noise(p.model)
    assert x.shape == (1, 3, 4, 6)
    np.testing.assert_array_equal(infer(pyov, p.model, x), -x, strict=True)


def test_a_custom_step_raises_its_own_error():
    p = begin()
    p.steps.custom(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        p.ppp.build()


def test_one_build_each_and_any_number_of_preprocessors():
    p = begin()
    p.steps.mean(1)
    p.model.reshape([2, 3, 4, 6])
    p.ppp.build()
    with pytest.raises(pyov.OVError, match="has been built"):
        p.ppp.build()
    second = PrePostProcessor(p.model)
    steps = second.input("x").preprocess()
    del p
    gc.collect()
    steps.scale([1, 2, 4])
    result = infer(pyov, second.build(), np.full((2, 3, 4, 6), 8, np.float32))
    assert result[1, :, 0, 0].tolist() == [-7, -3, -1]


def test_notes_keep_their_types_through_a_build_and_a_clone():
    x = pyov.opset13.parameter([2], np.float32)
    model = pyov.Model([-x], [x])
    model.set_rt_info(["traffic light", "car"], ["info", "labels"])
    steps = PrePostProcessor(model)
    steps.input().preprocess().scale(2.0)
    twin = steps.build().clone()
    twin.set_rt_info(3, ["info", "count"])
    for each in model, twin, twin.clone():
        assert each.get_rt_info(["info", "labels"]).aslist() == ["traffic light", "car"]
    assert twin.clone().get_rt_info(["info", "count"]).value == 3
    assert not model.has_rt_info(["info", "count"])
