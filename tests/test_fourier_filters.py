"""Convolutions that are short-time Fourier transforms, and those that only resemble one."""

import numpy as np
import pytest
from support import assert_close, op_model, run_model

import pyov

pytestmark = pytest.mark.kernels


def basis(length, bins, kind, window):
    angles = 2 * np.pi * np.outer(np.arange(bins), np.arange(length)) / length
    waves = {"c": np.cos(angles), "s": np.sin(angles), "n": -np.sin(angles)}
    return (np.concatenate([waves[part] for part in kind]) * window).astype(np.float32)


def convolve(weights, stride=1, pads=(0, 0), dilation=1, frames=30):
    """Checks the convolution against float64, and says whether it ran as a transform."""
    extent = (weights.shape[1] - 1) * dilation + 1
    x = np.random.default_rng(0).standard_normal((2, 1, extent + (frames - 1) * stride + 1))
    x = x.astype(np.float32)
    model, feed = op_model(
        "Convolution",
        x,
        weights[:, None],
        constants=(1,),
        shape_of=lambda _: [-1, 1, -1],
        strides=[stride],
        dilations=[dilation],
        pads_begin=[pads[0]],
        pads_end=[pads[1]],
    )
    padded = np.pad(x[:, 0].astype(np.float64), [(0, 0), pads])
    windows = np.lib.stride_tricks.sliding_window_view(padded, extent, 1)[:, ::stride, ::dilation]
    [got] = run_model(model, feed, {"INFERENCE_NUM_THREADS": 1})
    assert_close(got, np.einsum("btn,fn->bft", windows, weights), tolerance=4e-6)
    np.testing.assert_array_equal(run_model(model, feed, {"INFERENCE_NUM_THREADS": 3})[0], got)
    ops = pyov.compile_model(model).get_runtime_model().get_ops()
    return "FourierFilters" in [op.get_type_name() for op in ops]


@pytest.mark.parametrize("kind", ["cn", "cs", "c", "s", "n"])
@pytest.mark.parametrize(
    ("length", "bins"), [(64, 33), (80, 80), (256, 129), (400, 201), (512, 150)]
)
def test_transforms(length, bins, kind):
    assert convolve(basis(length, bins, kind, np.hanning(length + 1)[:-1]), stride=length // 4 + 1)


def test_any_window_with_padding_and_one_frame():
    weights = basis(128, 65, "cn", np.random.default_rng(1).standard_normal(128) * 1e4)
    assert convolve(weights, stride=50, pads=(64, 7))
    assert convolve(weights, stride=50, frames=1)


def test_lookalikes_stay_convolutions():
    weights = basis(128, 65, "cn", np.hanning(128))
    nudged = weights.copy()
    nudged[77, 1] *= 1.001
    assert not convolve(nudged)
    assert not convolve(weights[::-1].copy())
    assert not convolve(weights.astype(np.float16).astype(np.float32))
    assert not convolve(weights, dilation=2)
    assert not convolve(basis(120, 61, "cn", 1))
