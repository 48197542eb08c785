"""Quantised models on the integer kernels, and bf16 on request."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from support import run_ort

import pyov as ov
from pyov import opset13 as ops

pytestmark = pytest.mark.kernels

BYTES = [np.uint8, np.int8]


def random_bytes(rng, dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max + 1, shape).astype(dtype)


def onnx_model(nodes, x, constants):
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    weights = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(
        nodes, "g", [given], [helper.make_empty_tensor_value_info("y")], weights
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def node(op, inputs, outputs, **attrs):
    return helper.make_node(op, inputs.split(), outputs.split(), **attrs)


def run(model, x, **config):
    """The result, and the ops that ran."""
    if not isinstance(model, ov.Model):
        model = ov.Core().read_model(model.SerializeToString())
    request = ov.compile_model(model, "CPU", config).create_infer_request()
    return request.infer([x])[0], [step.node_type for step in request.profiling_info]


@pytest.mark.parametrize("left", BYTES)
@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize(
    "rows,depth,columns", [(1, 67, 1), (7, 64, 48), (29, 131, 70), (170, 20, 33)]
)
def test_sums_are_exact(left, right, rows, depth, columns):
    rng = np.random.default_rng(0)
    x, w = random_bytes(rng, left, 2, rows, depth), random_bytes(rng, right, depth, columns)
    x[0, 0], w[:, 0] = np.iinfo(left).max, np.iinfo(right).max  # pairs that overflow 16 bits
    for xz, wz in [(left(0), right(0)), (left(99), random_bytes(rng, right, columns))]:
        model = onnx_model(
            [node("MatMulInteger", "x w xz wz", "y")], x, {"w": w, "xz": xz, "wz": wz}
        )
        got, steps = run(model, x)
        np.testing.assert_array_equal(got, (x.astype(np.int64) - xz) @ (w.astype(np.int64) - wz))
        assert steps == ["IntegerDense"]


GEOMETRIES = [
    ((2, 3, 11, 9), (20, 3, 3, 3), {"pads": [1, 2, 0, 1], "strides": [2, 1]}),
    ((1, 8, 7, 7), (33, 8, 1, 1), {}),
    ((1, 5, 30), (7, 5, 4), {"dilations": [3], "pads": [5, 2]}),
    ((1, 4, 5, 6, 4), (6, 4, 2, 3, 2), {"pads": [1, 1, 1, 0, 1, 1]}),
    ((1, 21, 9, 9), (21, 1, 3, 3), {"group": 21, "pads": [1, 1, 1, 1]}),
    ((2, 150, 8, 5), (150, 1, 5, 2), {"group": 150, "strides": [2, 1], "dilations": [1, 2]}),
    ((1, 32, 40), (32, 1, 7), {"group": 32, "auto_pad": "SAME_LOWER"}),
    ((3, 16, 20, 21), (70, 16, 1, 1), {"strides": [2, 3]}),
    ((1, 12, 25, 24), (80, 12, 3, 3), {"pads": [4, 0, 1, 3]}),
    ((1, 6, 9, 9), (4, 3, 3, 3), {"group": 2}),
]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("image,filters,attrs", GEOMETRIES)
def test_convolution_sums_are_exact(dtype, image, filters, attrs):
    rng = np.random.default_rng(1)
    x, w = random_bytes(rng, dtype, *image), random_bytes(rng, dtype, *filters)
    constants = {"w": w, "xz": dtype(17), "wz": dtype(5)}
    got, steps = run(onnx_model([node("ConvInteger", "x w xz wz", "y", **attrs)], x, constants), x)
    real = x.astype(np.float32) - 17  # these sums fit in 24 bits
    plain = onnx_model([node("Conv", "x w", "y", **attrs)], real, {"w": w.astype(np.float32) - 5})
    np.testing.assert_array_equal(got, run_ort(plain, {"x": real})[0])
    assert "IntegerConvolution" in steps


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
@pytest.mark.parametrize(
    "inputs,outputs,size", [(64, 64, 1), (67, 200, 3), (5, 130, 3), (8191, 64, 1), (8193, 64, 1)]
)
def test_sums_are_exact_where_most_bytes_are_zero(inputs, outputs, size, share):
    rng = np.random.default_rng(2)
    x = random_bytes(rng, np.uint8, 1, inputs, 9, 13)
    x *= (rng.random(x.shape) < 0.7) & (rng.random((inputs, 1, 1)) < share)
    x[0, :, 0, :6] = 255  # one tile with nothing to skip
    w = random_bytes(rng, np.int8, outputs, inputs, size, size)
    constants = {"w": w, "xz": np.uint8(3), "wz": np.int8(size // 2)}
    model = onnx_model([node("ConvInteger", "x w xz wz", "y")], x, constants)
    windows = np.lib.stride_tricks.sliding_window_view(x[0] - 3.0, (size, size), (1, 2))
    expected = np.tensordot(w - float(size // 2), windows, ([1, 2, 3], [0, 3, 4]))
    for threads in (1, 2):
        np.testing.assert_array_equal(run(model, x, INFERENCE_NUM_THREADS=threads)[0][0], expected)


@pytest.mark.parametrize("zero", [0, -7])
@pytest.mark.parametrize("groups,inputs,outputs", [(2, 96, 96), (32, 4, 4), (3, 8, 64), (6, 1, 3)])
def test_groups_are_exact(groups, inputs, outputs, zero):
    rng = np.random.default_rng(18)
    x = random_bytes(rng, np.uint8, 1, groups * inputs, 12, 14)
    w = random_bytes(rng, np.int8, groups * outputs, inputs, 3, 3)
    nodes = [node("ConvInteger", "x w xz wz", "y", group=groups)]
    got, steps = run(onnx_model(nodes, x, {"w": w, "xz": np.uint8(9), "wz": np.int8(zero)}), x)
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(np.int64) - 9, (3, 3), (1, 2))
    expected = np.einsum(
        "gihwyx,goiyx->gohw",
        windows.reshape(groups, inputs, 10, 12, 3, 3),
        w.reshape(groups, outputs, inputs, 3, 3).astype(np.int64) - zero,
    )
    np.testing.assert_array_equal(got, expected.reshape(1, -1, 10, 12))
    assert "IntegerConvolution" in steps


@pytest.mark.parametrize("depth", [5, 256, 700])
def test_a_product_of_two_computed_matrices_is_exact(depth):
    x = random_bytes(np.random.default_rng(7), np.uint8, 2, 9, depth)
    x[0, 0] = 255
    nodes = [node("Transpose", "x", "t", perm=[0, 2, 1]), node("MatMulInteger", "x t a b", "y")]
    got, _ = run(onnx_model(nodes, x, {"a": np.uint8(0), "b": np.uint8(2)}), x)
    wide = x.astype(np.int64)
    np.testing.assert_array_equal(got, wide @ (wide.swapaxes(1, 2) - 2))


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    "attrs",
    [
        {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
        {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "dilations": [2, 3]},
    ],
)
def test_bytes_are_pooled_as_they_are(dtype, attrs):
    x = random_bytes(np.random.default_rng(8), dtype, 2, 70, 11, 12)
    model = onnx_model([node("MaxPool", "x", "y", **attrs)], x, {})
    got, steps = run(model, x)
    np.testing.assert_array_equal(got, run_ort(model, {"x": x})[0])
    assert "IntegerMaxPool" in steps


def assert_same_levels(got, expected):
    """Equal, but for the few values that lie on the edge between two levels."""
    difference = np.abs(got.astype(np.int64) - expected)
    assert difference.max() <= 1
    assert difference.mean() < 2e-3


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("op", ["Gemm", "Conv"])
def test_a_qdq_layer_is_one_integer_step(op, dtype):
    rng = np.random.default_rng(2)
    x, w = random_bytes(rng, dtype, 50, 37), random_bytes(rng, np.int8, 21, 37)
    scales, bias = rng.uniform(0.01, 0.02, 21).astype(np.float32), rng.integers(-999, 999, 21)
    constants = {"xs": np.float32(0.05), "xz": dtype(9), "ws": scales, "wz": np.zeros(21, np.int8)}
    constants |= {
        "b": bias.astype(np.int32),
        "bs": scales * np.float32(0.05),
        "ys": np.float32(0.7),
    }
    convolves = op == "Conv"
    given = x.reshape(5, 10, 37).swapaxes(1, 2).copy() if convolves else x
    nodes = [
        node("DequantizeLinear", "x xs xz", "xf"),
        node("DequantizeLinear", "w ws wz", "wf", axis=0),
        node("DequantizeLinear", "b bs", "bf", axis=0),
        node(op, "xf wf bf", "sum", **({} if convolves else {"transB": 1})),
        node("Relu", "sum", "positive"),
        node("QuantizeLinear", "positive ys xz", "y"),
    ]
    got, steps = run(
        onnx_model(nodes, given, constants | {"w": w[..., None] if convolves else w}), given
    )
    real = ((x.astype(np.float64) - 9) @ w.T + bias) * scales * 0.05
    expected = np.minimum(np.round(np.maximum(real, 0) / 0.7) + 9, np.iinfo(dtype).max)
    assert_same_levels(got.swapaxes(1, 2).reshape(50, 21) if convolves else got, expected)
    assert [s for s in steps if s != "Transpose"] == [
        "IntegerConvolution" if convolves else "IntegerDense"
    ]


def unoptimised(model, x):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


def requantised(name, scale, zero):
    """Gives `name`q and `name`d."""
    return [
        node("QuantizeLinear", f"{name} {scale} {zero}", f"{name}q"),
        node("DequantizeLinear", f"{name}q {scale} {zero}", f"{name}d"),
    ]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("group", [1, 37])
@pytest.mark.parametrize("rounds_first", [True, False])
@pytest.mark.parametrize("last", ["Relu", "HardSwish", "Identity"])
def test_a_residual_block_stays_in_bytes(dtype, group, rounds_first, last):
    rng = np.random.default_rng(9)
    x = random_bytes(rng, dtype, 2, 37, 19, 18)
    constants = {
        "w": random_bytes(rng, np.int8, 37, 37 // group, 3, 3),
        "ws": rng.uniform(0.0003, 0.0005, 37).astype(np.float32) * np.float32(group**0.5),
        "b": rng.standard_normal(37, np.float32),
        "pads": np.array([0, 0, 0, 1, 0, 0, 2, 1]),
    }
    constants |= {"xs": np.float32(0.0173), "cs": np.float32(0.0131), "ys": np.float32(0.0377)}
    constants |= {"xz": dtype(97), "cz": dtype(111), "yz": dtype(31)}
    nodes = [
        node("DequantizeLinear", "x xs xz", "xd"),
        node("MaxPool", "xd", "m", kernel_shape=[2, 2]),
        *requantised("m", "xs", "xz"),
        node("Pad", "md pads", "p"),
        *requantised("p", "xs", "xz"),
        node("DequantizeLinear", "w ws", "wd", axis=0),
        node("Conv", "pd wd b", "c", group=group),
        *(requantised("c", "cs", "cz") if rounds_first else []),
        node("Add", "md cd" if rounds_first else "md c", "sum"),
        node(last, "sum", "active"),
        node("QuantizeLinear", "active ys yz", "y"),
    ]
    model = onnx_model(nodes, x, constants)
    got, steps = run(model, x)
    assert_same_levels(got, unoptimised(model, x))
    assert [s for s in steps if s != "Transpose"] == ["IntegerMaxPool", "IntegerConvolution"]


@pytest.mark.parametrize("fill,scale,zero", [(1.0, 0.5, 9), (0.0, 0.25, 9), (0.0, 0.5, 10)])
def test_other_padding_and_other_levels_are_kept(fill, scale, zero):
    rng = np.random.default_rng(10)
    x, w = random_bytes(rng, np.uint8, 1, 4, 6), random_bytes(rng, np.int8, 5, 4, 3)
    constants = {"w": w, "xs": np.float32(0.5), "xz": np.uint8(9), "fill": np.float32(fill)}
    constants |= {"ps": np.float32(scale), "pz": np.uint8(zero), "pads": [0, 0, 2, 0, 0, 1]}
    nodes = [
        node("DequantizeLinear", "x xs xz", "xd"),
        node("Pad", "xd pads fill", "p"),
        *requantised("p", "ps", "pz"),
        node("DequantizeLinear", "w xs", "wd"),
        node("Conv", "pd wd", "y"),
    ]
    model = onnx_model(nodes, x, constants)
    np.testing.assert_array_equal(run(model, x)[0], unoptimised(model, x))


@pytest.mark.parametrize("op", ["Gelu", "Relu", "Identity"])
def test_smoothing_factors_follow_the_activation(op):
    rng = np.random.default_rng(11)
    x, w = random_bytes(rng, np.uint8, 11, 40), random_bytes(rng, np.int8, 40, 83)
    constants = {"w": w, "s": np.float32(0.0043), "z": np.uint8(120), "ys": np.float32(0.011)}
    nodes = [
        node("DequantizeLinear", "x s z", "xd"),
        node("DequantizeLinear", "w s", "wd"),
        node("MatMul", "xd wd", "p"),
        node(op, "p", "g"),
        node("Mul", "g factors", "smooth"),
        node("QuantizeLinear", "smooth ys z", "y"),
    ]
    model = onnx_model(nodes, x, constants | {"factors": rng.random(83, np.float32)})
    got, steps = run(model, x)
    assert_same_levels(got, unoptimised(model, x))
    assert steps == ["IntegerDense"]


def test_dynamic_quantisation():
    rng = np.random.default_rng(3)
    x, w = rng.standard_normal((9, 45), np.float32), random_bytes(rng, np.int8, 45, 45)
    scales, bias = rng.uniform(0.01, 0.02, (2, 45)).astype(np.float32)
    nodes = [
        node("DynamicQuantizeLinear", "x", "q s z"),
        node("MatMulInteger", "q w z", "sums"),
        node("Cast", "sums", "real", to=1),
        node("Mul", "s ws", "scale"),
        node("Mul", "real scale", "scaled"),
        node("Add", "b scaled", "shifted"),
        node("Add", "shifted x", "y"),
    ]
    got, steps = run(onnx_model(nodes, x, {"w": w, "ws": scales, "b": bias}), x)
    scale = (x.max() - x.min()) / np.float32(255)
    zero = np.round(-x.min() / scale)
    levels = np.clip(np.round(x / scale) + zero, 0, 255).astype(np.float64) - zero
    np.testing.assert_allclose(got, levels @ w * scale * scales + bias + x, atol=1e-5)
    assert steps[-1] == "IntegerDense"


@pytest.mark.parametrize("count", [1, 67, 40_001])
@pytest.mark.parametrize("last", [-9, 9, -np.inf, np.nan])
def test_both_extremes_take_one_pass(count, last):
    x = np.random.default_rng(15).uniform(1, 2, count).astype(np.float32)
    x[-1] = last
    given = ops.parameter([-1], np.float32)
    ends = [f(given, np.array([0]), False) for f in (ops.reduce_min, ops.reduce_max)]
    request = ov.compile_model(ov.Model(ends, [given]), "CPU").create_infer_request()
    got = request.infer([x])
    np.testing.assert_array_equal([got[0], got[1]], [x.min(), x.max()])
    assert [step.node_type for step in request.profiling_info] == ["Extremes"]


@pytest.mark.parametrize("low,integer", [(-1.28, True), (0.0, True), (-1.284, False)])
def test_fake_quantize_runs_on_integers_if_zero_is_a_level(low, integer):
    rng = np.random.default_rng(4)
    x, w = rng.integers(-200, 200, (6, 40)) / 100 + 0.002, random_bytes(rng, np.int8, 19, 40)
    given = ops.parameter([-1, 40], np.float32)
    limits = [np.float32(low), np.float32(low + 2.55)] * 2
    weights = ops.convert(ops.constant(w), np.float32) * np.float32(0.01)
    product = ops.matmul(ops.fake_quantize(given, *limits, 256), weights, False, True)
    got, steps = run(ov.Model([product], [given]), x.astype(np.float32) - np.float32(0.003))
    levels = np.clip(np.round((x - 0.003 - low) * 100), 0, 255)
    np.testing.assert_allclose(got, (levels / 100 + low) @ w.T * 0.01, atol=2e-5)
    assert ("IntegerDense" in steps) == integer


@pytest.mark.parametrize("zero", [0, 128])
def test_a_range_for_each_channel_before_a_depthwise_layer(zero):
    rng = np.random.default_rng(16)
    x = rng.standard_normal((1, 70, 9, 8), np.float32)
    given = ops.parameter(list(x.shape), np.float32)

    def quantised(v, step, zero):
        return ops.fake_quantize(v, *[np.float32(n - zero) * step for n in (0, 255)] * 2, 256)

    def weights(*shape):
        return ops.convert(ops.constant(random_bytes(rng, np.int8, *shape)), np.float32) * step

    step, ones, zeros = np.float32(1 / 512), [1, 1], [0, 0]
    y = ops.convolution(
        quantised(given, 8 * step, 128), weights(70, 70, 1, 1), ones, zeros, zeros, ones
    )
    y = quantised(ops.clamp(y, -1, 6), rng.uniform(0.01, 0.03, (1, 70, 1, 1)).astype("f"), zero)
    y = ops.pad(y, np.array([0, 0, 1, 0]), np.array([0, 0, 1, 2]), "constant")
    y = ops.group_convolution(y, weights(70, 1, 1, 3, 3), ones, zeros, zeros, ones)
    model = ov.Model([y], [given])
    got, steps = run(model, x)
    difference = np.abs(got - run(model, x, PYOV_OPTIMIZE="NO")[0])
    assert difference.max() < 0.01
    assert np.mean(difference > 1e-5) < 2e-3
    assert [s for s in steps if s != "Transpose"] == ["Quantize"] + ["IntegerConvolution"] * 2


def test_a_statically_quantised_encoder_leaves_out_its_padding():
    rng = np.random.default_rng(17)
    x, lengths = rng.standard_normal((8, 128, 128), np.float32), rng.integers(3, 12, 8)
    real = np.where(np.arange(128) < lengths[:, None], 0, -np.inf).astype(np.float32)
    given, flat = ops.parameter([-1, -1, 128], np.float32), ops.parameter([-1, -1], np.float32)
    # Exporters gather the mask by its own positions.
    size = ops.shape_of(flat)
    count = ops.reduce_prod(size, np.array([0]))
    places = ops.reshape(ops.range(np.array(0), count, np.array(1), "i64"), size, False)
    mask = ops.gather(ops.reshape(flat, np.array([-1]), False), places, np.array(0))
    mask = ops.unsqueeze(mask, np.array([1]))

    def dense(v, *shape):
        w = ops.convert(ops.constant(random_bytes(rng, np.int8, *shape)), np.float32)
        v = ops.fake_quantize(v, *np.float32([-4, 127 / 32] * 2), 256)
        return ops.matmul(v, w * np.float32(0.01 * shape[0] ** -0.5), False, False)

    def attend(v):
        weights = ops.softmax(ops.matmul(v, v, False, True) * np.float32(0.1) + mask, -1)
        return v + ops.matmul(weights, v, False, False)

    y = attend(dense(dense(attend(dense(given, 128, 128)), 128, 8192), 8192, 128))
    model = ov.Model([ops.gather(y, np.array(0), np.array(1))], [given, flat])
    request = ov.compile_model(model, "CPU", {"PERF_COUNT": True}).create_infer_request()
    got = request.infer([x, real])[0]
    layers = [s.shapes for s in request.profiling_info if s.node_type == "IntegerDense"]
    assert f"[1,{lengths.sum()},8192]" in layers[-1]
    np.testing.assert_allclose(got, request.infer([x[:, :12], real[:, :12]])[0], atol=0.02)


def test_rows_of_a_compressed_table():
    rng = np.random.default_rng(5)
    table, scales = random_bytes(rng, np.uint8, 90, 12), rng.random((90, 1), np.float32)
    x, given = rng.integers(-90, 90, (3, 4)), ops.parameter([-1, -1], np.int64)
    wide = (ops.convert(ops.constant(table), np.float32) - np.float32(7)) * scales
    got, _ = run(ov.Model([ops.gather(wide, given, np.array(0))], [given]), x)
    np.testing.assert_allclose(got, ((table - 7.0) * scales)[x], rtol=1e-6)


def check_compressed_layer(weights, real, transposed):
    """`weights` is a node that stands for the f64 matrix `real`."""
    rng = np.random.default_rng(12)
    real = real.T if transposed else real
    depth, columns = real.shape
    given, residual = (ops.parameter([-1, n], np.float32) for n in real.shape)
    bias = rng.standard_normal(columns, np.float32)
    product = ops.matmul(ops.negative(given), weights, False, transposed) + bias
    model = ov.Model([ops.relu(product + residual)], [given, residual])
    requests = [
        ov.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": n}).create_infer_request()
        for n in (1, 3)
    ]
    for rows in (1, 3, 6, 9, 53):
        x, r = (rng.standard_normal((rows, n), np.float32) for n in (depth, columns))
        got, shared = (request.infer([x, r])[0] for request in requests)
        expected = np.maximum(-x @ real + bias + r, 0)
        np.testing.assert_allclose(got, expected, atol=3e-6 * np.abs(expected).max())
        np.testing.assert_array_equal(got, shared)
    assert [s.node_type for s in requests[0].profiling_info] == ["Negative", "CompressedDense"]


@pytest.mark.parametrize("transposed", [False, True])
def test_f16_weights_stay_narrow(transposed):
    w = np.random.default_rng(13).standard_normal((231, 149)).astype(np.float16)
    wide = ops.convert(ops.constant(w), np.float32)
    check_compressed_layer(wide, w.astype(np.float64), transposed)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", ["u8", "i8", "u4", "i4"])
@pytest.mark.parametrize("groups,size,zeros", [(1, 230, 0), (7, 32, 1), (9, 25, 1), (7, 32, 0.3)])
def test_integer_weights_stay_narrow(transposed, name, groups, size, zeros):
    rng = np.random.default_rng(14)
    levels = 1 << int(name[1])
    low = -levels // 2 if name[0] == "i" else 0
    stored, shared, flat = (
        ((151, groups, size), (151, groups, 1), (151, -1))
        if transposed
        else ((groups, size, 151), (groups, 1, 151), (-1, 151))
    )
    w, scale = rng.integers(low, low + levels, stored), rng.random(shared, np.float32)
    zero = (rng.integers(low, low + levels, shared) * zeros).astype(np.float32)
    wide = ops.convert(ops.constant(w, getattr(ov.Type, name)), np.float32)
    wide = ops.reshape((wide - zero if zeros else wide) * scale, np.array(flat), False)
    check_compressed_layer(wide, ((w - zero) * scale).reshape(flat), transposed)


def test_bf16_is_used_only_on_request():
    rng = np.random.default_rng(6)
    x, w = rng.standard_normal((23, 130), np.float32), rng.standard_normal((130, 77), np.float32)
    given = ops.parameter([-1, 130], np.float32)
    model = ov.Model([ops.relu(ops.matmul(given, w, False, False) + w[0])], [given])

    def rounded(a):
        bits = a.view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)

    def layer(a, b):
        return np.maximum(a.astype(np.float64) @ b + w[0], 0)

    np.testing.assert_allclose(run(model, x)[0], layer(x, w), atol=5e-5)
    has_bf16 = "BF16" in ov.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    expected = layer(rounded(x), rounded(w)) if has_bf16 else layer(x, w)
    np.testing.assert_allclose(
        run(model, x, INFERENCE_PRECISION_HINT="bf16")[0], expected, atol=5e-5
    )
