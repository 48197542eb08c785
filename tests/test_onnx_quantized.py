"""Quantised ONNX ops, beside ONNX Runtime and NumPy.

Weights that ONNX Runtime multiplies have 7 bits, since its sums may saturate on older CPUs.
"""

import ml_dtypes
import numpy as np
import pytest
from onnx_text import assert_matches_ort, make_model, real, whole
from support import assert_close, run_onnx, run_ort


def weights(*shape):
    return whole(np.int8, *shape, low=-63, high=63)


def scales(*shape):
    return np.asarray(abs(real(*shape)) / 100 + 0.002, np.float32)


def test_integer_products_are_exact_with_a_zero_point_for_each_row_and_column():
    feeds = {"a": whole(np.uint8, 2, 5, 300), "za": whole(np.uint8, 5)}
    b, zb = whole(np.int8, 300, 7), whole(np.int8, 7)
    model = make_model("y = MatMulInteger(a, b, za, zb)", feeds, {"b": b, "zb": zb})
    expected = (feeds["a"].astype(int) - feeds["za"][:, None]) @ (b.astype(int) - zb)
    np.testing.assert_array_equal(run_onnx(model, feeds)[0], expected)


@pytest.mark.parametrize("x", [real(4, 9), abs(real(7)) + 1, -abs(real(7)), np.zeros(3, "f")])
def test_dynamic_quantization(x):
    assert_matches_ort("y, y2, y3 = DynamicQuantizeLinear(x)", {"x": x}, tolerance=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "y = DynamicQuantizeMatMul(x, w, sw, zw, b)",
        "y = MatMulIntegerToFloat(q, w, s, sw, z, zw, b)",
        "y = QGemm <alpha = 0.5> (m, s, z, w, sw, zw, sums)",
        "y = QGemm(m, s, z, w, sw, zw, sums, s)",
        'y = QAttention <num_heads = 2> (q, w, b, s, sw, "", z, zw)',
    ],
)
def test_integer_products_with_real_results(body):
    feeds = {"x": real(2, 5, 8), "q": whole(np.uint8, 2, 5, 8), "m": whole(np.uint8, 5, 8)}
    constants = {"w": weights(8, 24), "sw": scales(24), "zw": np.zeros(24, np.int8), "b": real(24)}
    constants |= {"s": 0.01, "z": np.uint8(120), "sums": whole(np.int32, 24, low=-999, high=999)}
    assert_matches_ort(body.replace("y = ", "y = com.microsoft."), feeds, constants)


@pytest.mark.parametrize(
    "body",
    [
        "QLinearConv <pads = [1, 1, 1, 1], group = 2> (a, s, z, w, sw, zw, t, n, sums)",
        "com.microsoft.QLinearAdd(a, s, z, b, t, n, t, z)",
        "com.microsoft.QLinearMul(a, s, z, b, t, n, t, z)",
        "com.microsoft.QLinearSigmoid(a, t, z, s, n)",
        "com.microsoft.QLinearLeakyRelu <alpha = 0.2> (a, s, z, s, n)",
        "com.microsoft.QLinearSoftmax <axis = 1, opset = 13> (a, t, z, unit, none)",
        "com.microsoft.QLinearGlobalAveragePool <channels_last = 1> (a, s, z, s, n)",
        "com.microsoft.QLinearAveragePool <kernel_shape = [2, 2]> (a, s, z, s, n)",
        "com.microsoft.QLinearAveragePool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1,"
        " count_include_pad = 1, pads = [1, 0, 0, 0]> (a, s, z, s, n)",
        "com.microsoft.QLinearConcat <axis = 1> (t, z, a, s, z, b, t, n)",
        "com.microsoft.QLinearWhere(c, a, s, z, b, t, n, t, z)",
    ],
)
def test_ops_with_quantized_results_differ_by_one_step_at_most(body):
    feeds = {name: whole(np.uint8, 2, 4, 5, 6) for name in "ab"} | {"c": real(2, 4, 5, 6) > 0}
    constants = {"s": 0.0113, "t": 0.0297, "unit": 1 / 256, "w": weights(6, 2, 3, 3)}
    constants |= {"z": np.uint8(120), "n": np.uint8(77), "none": np.uint8(0), "sw": scales(6)}
    constants |= {"zw": np.zeros(6, np.int8), "sums": whole(np.int32, 6, low=-999, high=999)}
    model = make_model(f"y = {body}", feeds, constants)
    (got,), (expected,) = run_onnx(model, feeds), run_ort(model, feeds)
    assert got.dtype == expected.dtype
    assert expected.std() > 3
    np.testing.assert_allclose(got.astype(int), expected, rtol=0, atol=1)


@pytest.mark.parametrize(("rows", "axis"), [(32, 0), (27, 0), (5, -1)])
def test_weights_in_blocks(rows, axis):
    shape = [rows, 16]
    shape[axis] = -(-shape[axis] // 8)
    q, zero = (
        whole(np.int8, *s, low=-8, high=7).astype(ml_dtypes.int4) for s in ([rows, 16], shape)
    )
    body = f"w = DequantizeLinear <axis = {axis}, block_size = 8> (q, s, z) y = MatMul(x, w)"
    constants = {"q": q, "s": scales(*shape), "z": zero}
    assert_matches_ort(body, {"x": real(3, rows)}, constants, opset=21)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [64, 70])
@pytest.mark.parametrize("zero", ['""', "packed"])
def test_matmul_on_few_bits(bits, depth, zero):
    blocks = -(-depth // 16)
    body = f"""y = com.microsoft.MatMulNBits <K = {depth}, N = 6, bits = {bits}, block_size = 16>
               (x, q, s, {zero}, "", b)"""
    constants = {"q": whole(np.uint8, 6, blocks, 2 * bits), "s": scales(6, blocks), "b": real(6)}
    constants["packed"] = whole(np.uint8, 6, -(-blocks * bits // 8))
    assert_matches_ort(body, {"x": real(2, 3, depth)}, constants)


@pytest.mark.parametrize("kind", [0, 1])
def test_matmul_on_bitsandbytes_weights(kind):
    body = f"""y = com.microsoft.MatMulBnb4 <K = 21, N = 5, block_size = 16, quant_type = {kind}>
               (x, q, s)"""
    assert_matches_ort(body, {"x": real(3, 21)}, {"q": whole(np.uint8, 53), "s": scales(7)})


@pytest.mark.parametrize("zero", ["", ", z"])
@pytest.mark.parametrize("in_bytes", [False, True])
def test_rows_of_a_quantized_table(zero, in_bytes):
    body = f"y = com.microsoft.GatherBlockQuantized <block_size = 16> (q, i, s {zero})"
    q, z = (
        whole(np.uint8, 9, n // 2) if in_bytes else weights(9, n).astype(ml_dtypes.int4)
        for n in (64, 4)
    )
    assert_matches_ort(body, {"i": [[3, 0], [8, 3]]}, {"q": q, "s": scales(9, 4), "z": z}, opset=21)


def test_quantized_lstm_equals_the_lstm_on_its_real_weights():
    feeds = {"x": real(6, 2, 5)}
    constants = {"w": weights(1, 5, 12), "r": weights(1, 3, 12), "b": real(1, 24)}
    constants |= {"s": scales(1, 12), "z": weights(1, 12), "t": scales(1), "n": weights(1)}
    body = """y = com.microsoft.DynamicQuantizeLSTM <hidden_size = 3>
              (x, w, r, b, "", "", "", "", s, z, t, n)"""
    (got,) = run_onnx(make_model(body, feeds, constants), feeds)
    for name, scale, zero in "wsz", "rtn":
        centred = constants[name].astype(np.float32) - constants[zero]
        constants[name] = (centred * constants[scale]).transpose(0, 2, 1)
    plain = make_model("y = LSTM <hidden_size = 3> (x, w, r, b)", feeds, constants)
    assert_close(got, run_ort(plain, feeds)[0])
