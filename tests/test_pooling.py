"""Pools of every geometry, against NumPy."""

import numpy as np
import pytest
from test_convolution import check_everywhere, random_geometry
from window_reference import Net, assert_close, windows

pytestmark = pytest.mark.kernels


def random_pool(seed):
    """A net, its input, a pool's attributes, and the arguments of `windows` that match them."""
    net = Net(seed)
    rank = 1 + seed % 3
    attributes, kernel, lengths = random_geometry(net.rng, rank)
    extents = (kernel - 1) * attributes["dilations"] + 1
    pads = np.minimum(attributes["pads"], np.tile(kernel // 2, 2))
    x = net.normal(1 + seed % 2, net.rng.choice([1, 5, 16, 70]), *np.maximum(lengths, extents))
    attributes |= {"pads": pads.tolist(), "kernel_shape": kernel.tolist()}
    return net, x, attributes, (kernel, attributes["strides"], attributes["dilations"], pads)


@pytest.mark.parametrize("seed", range(30))
def test_max_pool(seed):
    net, x, attributes, geometry = random_pool(seed)
    np.put(x, net.rng.choice(x.size, 2), [np.nan, -np.inf])
    y = net.op("MaxPool", net.input(x), **attributes)
    check_everywhere(net, y, windows(x, *geometry, -np.inf).max(axis=0))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_max_pool_gives_the_first_largest_index(seed, dtype):
    net, x, attributes, geometry = random_pool(seed)
    x = (2 * x).astype(np.int8).astype(dtype)
    values, indices = net.run(*net.op("MaxPool", net.input(x), outputs=2, **attributes))
    taps = windows(x, *geometry, -128)
    places = windows(np.arange(x.size).reshape(x.shape), *geometry, -1)
    np.testing.assert_array_equal(values, taps.max(axis=0), strict=True)
    np.testing.assert_array_equal(indices, np.take_along_axis(places, taps.argmax(0)[None], 0)[0])


@pytest.mark.parametrize("seed", range(40))
def test_average_pool(seed):
    net, x, attributes, geometry = random_pool(seed)
    counts_padding = seed // 3 % 2
    x = x.astype(np.float64 if seed % 5 == 0 else np.float32)
    y = net.op("AveragePool", net.input(x), count_include_pad=counts_padding, **attributes)
    sums = windows(x.astype(np.float64), *geometry, 0).sum(axis=0)
    check_everywhere(net, y, sums / windows(np.ones_like(x), *geometry, counts_padding).sum(axis=0))


@pytest.mark.parametrize(
    ("kind", "attributes", "expected"),
    [
        ("MaxPool", {}, [2, 4, 6, 6]),
        ("AveragePool", {}, [1.5, 3, 5, 6]),
        ("AveragePool", {"count_include_pad": 1}, [1, 3, 5, 3]),
    ],
)
def test_rounding_up_adds_a_short_window(kind, attributes, expected):
    net = Net()
    x = net.input(np.arange(1, 7, dtype=np.float32).reshape(1, 1, 6))
    y = net.op(kind, x, kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, **attributes)
    assert_close(net.run(y), np.reshape(expected, (1, 1, 4)))
