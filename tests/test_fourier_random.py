"""Fourier transforms against NumPy, and random numbers against OpenVINO and their distributions."""

import numpy as np
import pytest
from single_op import Const, build, f32, noise, run, run_openvino, same

import pyov
from pyov import opset13

pytestmark = pytest.mark.kernels


def check_transforms(shape, axes, sizes=None):
    x = noise(np.random.default_rng(0), (*shape, 2))
    z = x[..., 0].astype(float) + 1j * x[..., 1]
    rest = [axes] if sizes is None else [axes, sizes]
    for op, given, expected in [
        ("DFT", x, np.fft.fftn(z, sizes, axes)),
        ("IDFT", x, np.fft.ifftn(z, sizes, axes)),
        ("RDFT", x[..., 0], np.fft.rfftn(z.real, sizes, axes)),
        ("IRDFT", x, np.fft.irfftn(z, sizes, axes)),
    ]:
        y = run(op, given, *rest)
        y = y if op == "IRDFT" else y[..., 0] + 1j * y[..., 1]
        np.testing.assert_allclose(y, expected, rtol=0, atol=3e-6 * np.abs(expected).max())


@pytest.mark.parametrize("length", [2, 3, 5, 8, 12, 31, 37, 49, 74, 400, 512, 1009])
def test_any_length(length):
    check_transforms((19, length), [1])


def test_axes_and_sizes():
    check_transforms((70000,), [0])
    check_transforms((3, 6, 2, 10), [1, -1])
    check_transforms((5, 6, 7), [2, 0, 1], [4, 9, 11])
    check_transforms((4, 9), [1], [1])


@pytest.mark.parametrize("alignment", ["tensorflow", "pytorch"])
@pytest.mark.parametrize("name", ["f32", "i32"])
def test_seeded_numbers_are_openvinos(name, alignment):
    dtype = {"f32": np.float32, "i32": np.int32}[name]
    inputs = [3, 501], np.array(-2, dtype), Const(np.array(50, dtype))
    attrs = {"output_type": name, "global_seed": 150, "op_seed": 10, "alignment": alignment}
    expected = run_openvino("RandomUniform", *inputs, **attrs)
    np.testing.assert_allclose(run("RandomUniform", *inputs, **attrs), expected, atol=1e-5)


def test_integers_cover_a_wide_range():
    y = run("RandomUniform", [999], np.array(-(2**40)), 2**62, output_type="i64", op_seed=1)
    assert -(2**40) <= y.min() < 2**57 < 2**61 < y.max() < 2**62


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_each_run_draws_afresh(name, seed):
    model = build("RandomUniform", [20000], f32(0), f32(1), output_type=name, op_seed=seed)
    first, second = (pyov.Core().compile_model(model) for _ in range(2))
    x = first([])[0]
    assert 0 <= x.min() < x.max() < 1
    assert np.histogram(x, 4, (0, 1))[0] == pytest.approx([5000] * 4, abs=500)
    assert not np.array_equal(first([])[0], x)
    assert np.array_equal(second([])[0], x) == bool(seed)


def test_multinomial():
    weights = np.float32([[1, 0, 3, 4, 2], [0, 0, 0, 0, 9]])
    with np.errstate(divide="ignore"):
        logarithms = np.log(weights) + 1000
    for given, log_probs in ((weights, False), (logarithms, True)):
        y = run("Multinomial", given, 20000, log_probs=log_probs, op_seed=1)
        assert np.bincount(y[0]) / 20000 == pytest.approx(weights[0] / 10, abs=0.02)
        assert 1 not in y[0]
        assert set(y[1]) == {4}
    y = run("Multinomial", weights[:1], 4, with_replacement=False, convert_type="i32", op_seed=2)
    same(np.sort(y), np.int32([[0, 2, 3, 4]]))
    with pytest.raises(RuntimeError, match="4 classes that can be drawn in row 1, got 1"):
        run("Multinomial", weights, 4, with_replacement=False)
    with pytest.raises(RuntimeError, match="expected probabilities, got -1"):
        run("Multinomial", -weights, 1)


@pytest.mark.parametrize("alignment", ["tensorflow", "pytorch"])
def test_a_seeded_series_goes_on_across_shapes(alignment):
    dims = opset13.parameter([1], np.int64)
    attrs = {"output_type": "f64", "global_seed": 5, "alignment": alignment}
    numbers = opset13.node("RandomUniform", [dims, np.float64(0), np.float64(1)], **attrs)
    compiled = pyov.compile_model(pyov.Model([numbers], [dims]))

    def draw_all():
        request = compiled.create_infer_request()
        return np.concatenate([request.infer([[n]])[0] for n in [*range(1, 40), 3, 39, 1]])

    drawn = draw_all()
    assert len(set(drawn)) == len(drawn)
    np.testing.assert_array_equal(draw_all(), drawn)
