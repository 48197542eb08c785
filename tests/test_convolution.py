"""Convolutions of every geometry, against NumPy in float64."""

import ml_dtypes
import numpy as np
import pytest
from window_reference import Net, assert_close, convolve, deconvolve

pytestmark = pytest.mark.kernels


def random_geometry(rng, rank):
    """Attributes, kernel lengths and input lengths that hold at least one window."""
    kernel = rng.choice([1, 2, 3, 3, 5, 7] if rank < 3 else [1, 2, 3], rank)
    dilations = rng.choice([1, 1, 1, 2, 3], rank)
    pads = rng.integers(0, 4, 2 * rank) * rng.integers(0, 2)
    least = np.maximum((kernel - 1) * dilations + 1 - pads[:rank] - pads[rank:], 1)
    lengths = least + rng.integers(0, [200, 24, 6][rank - 1], rank) * (rng.random(rank) < 0.85)
    strides = rng.choice([1, 1, 2, 3], rank)
    attributes = {"strides": strides, "dilations": dilations, "pads": pads}
    return {key: value.tolist() for key, value in attributes.items()}, kernel, lengths


def random_channels(rng):
    """Groups, and inputs and outputs in each."""
    kind = rng.integers(4)
    if kind == 0:
        return int(rng.choice([2, 7, 16, 24, 35])), 1, 1
    if kind == 1:
        return int(rng.integers(2, 5)), *np.sort(rng.choice([1, 2, 3, 4, 8, 16, 17], 2))[
            :: rng.choice([1, 1, -1])
        ]
    return 1, *rng.choice([1, 3, 8, 12, 16, 24, 33, 64, 70], 2)


def check_everywhere(net, y, expected):
    actual = net.run(y)
    assert_close(actual, expected)
    np.testing.assert_array_equal(net.run(y, threads=3), actual)
    assert_close(net.run(y, optimize=False), expected)


@pytest.mark.parametrize("seed", range(150))
def test_convolution(seed):
    net = Net(seed)
    rank = 1 + seed % 3
    attributes, kernel, lengths = random_geometry(net.rng, rank)
    group, inputs, outputs = random_channels(net.rng)
    x = net.normal(1 + seed % 2, group * inputs, *lengths)
    w, bias = net.normal(group * outputs, inputs, *kernel), net.normal(group * outputs)
    expected = convolve(x, w, group=group, **attributes) + bias.reshape(-1, *[1] * rank)
    weights = net.input(w, dynamic=range(seed % 2 * w.ndim)) if seed % 5 == 0 else w
    y = net.op("Conv", net.input(x), weights, bias, group=group, **attributes)
    if seed % 4 == 0:
        residual = net.normal(*expected.shape)
        y, expected = net.op("Add", y, net.input(residual)), expected + residual
    if seed % 7 < 2:
        y, expected = net.op("Relu", y), np.maximum(expected, 0)
    elif seed % 7 == 2:
        y, expected = net.op("LeakyRelu", y, alpha=0.25), np.maximum(expected, expected / 4)
    check_everywhere(net, y, expected)


@pytest.mark.parametrize("seed", range(75))
def test_transposed_convolution(seed):
    net = Net(seed)
    rank = 1 + seed % 3
    attributes, kernel, lengths = random_geometry(net.rng, rank)
    attributes["output_padding"] = net.rng.integers(0, attributes["strides"]).tolist()
    if seed % 5 == 0:
        kernel = attributes["strides"]
        attributes |= {"dilations": [1] * rank, "output_padding": [0] * rank}
    attributes["pads"] = [
        min(pad, (k - 1) // 2) for pad, k in zip(attributes["pads"], [*kernel] * 2, strict=True)
    ]
    group, inputs, outputs = random_channels(net.rng)
    x = net.normal(1 + seed % 2, group * inputs, *np.minimum(lengths, [300, 12, 4][rank - 1]))
    w, bias = net.normal(group * inputs, outputs, *kernel), net.normal(group * outputs)
    expected = deconvolve(x, w, group=group, **attributes) + bias.reshape(-1, *[1] * rank)
    weights = net.input(w) if seed % 7 == 0 else w
    y = net.op("ConvTranspose", net.input(x), weights, bias, group=group, **attributes)
    check_everywhere(net, net.op("LeakyRelu", y, alpha=0.25), np.maximum(expected, expected / 4))


@pytest.mark.parametrize(
    ("rule", "pads"), [("SAME_UPPER", [1, 0, 2, 1]), ("SAME_LOWER", [2, 1, 1, 0]), ("VALID", None)]
)
def test_automatic_padding(rule, pads):
    net = Net()
    x, w = net.normal(1, 3, 9, 8), net.normal(5, 3, 4, 3)
    y = net.op("Conv", net.input(x, dynamic=(2, 3)), w, auto_pad=rule, strides=[1, 2])
    check_everywhere(net, y, convolve(x, w, strides=[1, 2], pads=pads))


def test_double_precision_stays_double():
    net = Net()
    x, w = net.rng.standard_normal((2, 4, 9, 8)), net.rng.standard_normal((6, 2, 3, 2))
    attributes = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1], "group": 2}
    y = net.op("Conv", net.input(x), w, **attributes)
    assert_close(net.run(y), convolve(x, w, **attributes), 1e-14)
    w = w.reshape(4, 3, 3, 2)
    y = net.op("ConvTranspose", "input0", w, output_padding=[1, 0], **attributes)
    assert_close(net.run(y), deconvolve(x, w, output_padding=[1, 0], **attributes), 1e-14)


# Input shape, weight shape and attributes of layers that take each form of Winograd's method.
WINOGRAD = {
    "kept filters": ((2, 40, 23, 30), (56, 40, 3, 3), {"pads": [1, 1, 1, 1]}),
    "strips": ((1, 72, 34, 37), (150, 72, 3, 3), {"pads": [0, 1, 2, 0]}),
    "few tiles": ((1, 136, 7, 10), (88, 136, 3, 3), {"pads": [1, 1, 1, 1]}),
    "dilated": ((1, 48, 27, 29), (64, 48, 3, 3), {"pads": [2, 3, 2, 3], "dilations": [2, 3]}),
    "line": ((1, 70, 301), (90, 70, 5), {}),
    "column": ((1, 64, 200, 1), (64, 64, 5, 1), {}),
    "long line": ((2, 48, 260), (64, 48, 11), {"pads": [15, 15], "dilations": [3]}),
    "stem": ((1, 3, 37, 150), (64, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
    "narrow": ((1, 96, 22, 37), (24, 96, 3, 3), {"pads": [1, 1, 1, 1]}),
    "narrow and odd": ((2, 67, 19, 27), (16, 67, 3, 3), {"pads": [1, 1, 1, 1]}),
    "groups": ((1, 120, 19, 22), (132, 40, 3, 3), {"pads": [1, 1, 1, 1], "group": 3}),
    "groups of lines": ((1, 80, 150), (88, 40, 24), {"pads": [9, 9], "group": 2, "strides": [2]}),
    "five by five": ((1, 24, 15, 40), (48, 24, 5, 5), {"pads": [2, 2, 2, 2]}),
}


def run_winograd(case, edit):
    """The result on an input that `edit` has changed, and NumPy's."""
    net = Net()
    x_shape, w_shape, attributes = WINOGRAD[case]
    x, w = net.normal(*x_shape), net.normal(*w_shape)
    edit(x)
    y = net.op("Conv", net.input(x), w, **attributes)
    actual = net.run(y)
    assert any("winograd" in kernel for _, kernel in net.steps)
    np.testing.assert_array_equal(net.run(y, threads=3), actual)
    return actual, convolve(x, w, **attributes)


def scatter(x, values):
    np.put(x, np.random.default_rng(1).choice(x.size, len(values)), values)


@pytest.mark.parametrize("case", WINOGRAD)
def test_winograd_on_noise(case):
    assert_close(*run_winograd(case, lambda x: None))


@pytest.mark.parametrize("case", WINOGRAD)
def test_winograd_keeps_infinities_and_nan_in_their_windows(case):
    assert_close(*run_winograd(case, lambda x: scatter(x, [np.inf, np.nan, -np.inf])))


@pytest.mark.parametrize("case", WINOGRAD)
@pytest.mark.parametrize("size", [1e7, 1e20, 3e37])
def test_winograd_keeps_outliers_in_their_windows(case, size):
    actual, expected = run_winograd(case, lambda x: scatter(x, [size, -size]))
    error = np.abs(actual - expected).max(axis=1) / np.abs(expected).max(axis=1)
    assert error.max() < 1e-4


@pytest.mark.parametrize("case", WINOGRAD)
def test_winograd_gives_zeros_for_zeros(case):
    def clear_half(x):
        x[:, :, x.shape[2] // 2 :] = 0

    actual, expected = run_winograd(case, clear_half)
    assert_close(actual, expected)
    assert (expected == 0).any()
    assert not actual[expected == 0].any()


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (1, 2), (3, 2)])
def test_wide_layers_with_unlike_channels(size, stride):
    net = Net()
    x = net.normal(1, 100, 13, 15) * np.exp(3 * net.normal(100, 1, 1))
    w = net.normal(150, 100, size, size) * np.exp(3 * net.normal(150, 1, 1, 1))
    attributes = {"strides": [stride] * 2, "pads": [size // 2] * 4}
    y = net.op("Conv", net.input(x), w, **attributes)
    expected = convolve(x, w, **attributes)
    scale = np.abs(expected).max(axis=(2, 3), keepdims=True)
    assert_close(net.run(y) / scale, expected / scale)
    np.testing.assert_array_equal(net.run(y, threads=2), net.run(y))


def rectified_convolution(net, x, w, *bias, **attributes):
    return net.op("Conv", net.op("Relu", net.input(x)), w, *bias, **attributes)


def skips(net):
    return any(kernel.startswith("skipping") for _, kernel in net.steps)


@pytest.mark.parametrize("seed", range(24))
def test_zeros_of_a_relu_are_skipped(seed):
    net = Net(seed)
    inputs, outputs = net.rng.choice([32, 64, 70, 150]), net.rng.integers(64, 280)
    size, stride, group = [(1, 1, 1), (3, 2, 1), (1, 2, 2), (2, 2, 1)][seed % 4]
    x = net.normal(1 + seed % 2, group * inputs, *net.rng.integers(6, 18, 2)) + (seed % 3 - 1) * 2
    w, bias = net.normal(group * outputs, inputs, size, size), net.normal(group * outputs)
    scatter(x, [np.nan, np.inf] * (seed % 5 == 0))
    attributes = {"strides": [stride] * 2, "pads": [size // 3] * 4, "group": group}
    expected = convolve(np.maximum(x, 0), w, **attributes) + bias[:, None, None]
    y = rectified_convolution(net, x, w, bias, **attributes)
    if seed % 3:
        residual = net.normal(*expected.shape)
        y = net.op("LeakyRelu" if seed % 2 else "Relu", net.op("Add", y, net.input(residual)))
        expected = np.maximum(expected + residual, (expected + residual) / 100 if seed % 2 else 0)
    check_everywhere(net, y, expected)
    net.run(y)
    assert skips(net)


@pytest.mark.parametrize("weight", [np.inf, -np.inf, np.nan])
def test_zeros_still_meet_weights_that_are_not_finite(weight):
    net = Net()
    x, w = net.normal(1, 64, 6, 7) - 1, net.normal(64, 64, 1, 1)
    w[5, 9] = weight
    assert_close(net.run(rectified_convolution(net, x, w)), convolve(np.maximum(x, 0), w))
    assert not skips(net)


@pytest.mark.parametrize(("group", "outputs"), [(1, 8), (1, 24), (4, 16), (16, 16)])
def test_nan_stays_in_its_window_and_group(group, outputs):
    net = Net()
    x, w = net.normal(1, 16, 20, 21), net.normal(outputs, 16 // group, 2, 3)
    scatter(x, [np.nan, np.inf, np.nan])
    y = net.op("Conv", net.input(x), w, group=group, pads=[1, 1, 0, 1])
    assert_close(net.run(y), convolve(x, w, group=group, pads=[1, 1, 0, 1]))


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 2)])
def test_bf16_on_request_rounds_only_the_operands(size, stride):
    net = Net()
    x, w = net.normal(2, 66, 11, 13), net.normal(70, 66, size, size)
    attributes = {"strides": [stride] * 2, "pads": [size // 2] * 4}
    y = net.op("Conv", net.input(x), w, **attributes)
    actual = net.run(y, precision="bf16", threads=2)
    if any(kernel.startswith("bf16") for _, kernel in net.steps):
        x, w = (a.astype(ml_dtypes.bfloat16) for a in (x, w))
    assert_close(actual, convolve(x, w, **attributes))


@pytest.mark.parametrize("outputs", [1, 2, 3, 4, 6, 8, 12, 16, 24])
def test_few_output_channels_on_wide_rows(outputs):
    net = Net(outputs)
    x, w = net.normal(1, 11, 5, 203 + outputs), net.normal(outputs, 11, 2, 3)
    attributes = {"strides": [1, 2], "pads": [1, outputs % 3, 0, 1]}
    expected = convolve(x, w, **attributes)
    residual = net.normal(*expected.shape)
    y = net.op("Add", net.op("Conv", net.input(x), w, **attributes), net.input(residual))
    check_everywhere(net, y, expected + residual)


@pytest.mark.parametrize("seed", range(24))
def test_depthwise_on_bands_of_rows(seed):
    net = Net(seed)
    channels = int(net.rng.choice([16, 19, 48, 58] if seed % 6 < 4 else [16, 48]))
    x = net.normal(1 + seed % 2, channels, *net.rng.integers(5, 40, 2))
    w, bias = net.normal(channels, 1, 3, 3), net.normal(channels)
    scatter(x, [np.nan, np.inf])
    attributes = {
        "group": channels,
        "strides": [[1, 1], [2, 2], [1, 1], [2, 2], [2, 1], [1, 2]][seed % 6],
        "dilations": [1 + (seed % 7 == 0), 1],
        "pads": net.rng.integers(0, 4, 4).tolist(),
    }
    y = net.op("Conv", net.input(x), w, bias, **attributes)
    expected = convolve(x, w, **attributes) + bias[:, None, None]
    if seed % 5 == 0:
        y, expected = net.op("Relu", y), np.maximum(expected, 0)
    elif seed % 5 == 1:
        y, expected = net.op("Tanh", y), np.tanh(expected)
    check_everywhere(net, y, expected)
    assert any(kernel.startswith("depthwise 3x3") for _, kernel in net.steps)


def test_empty_batch():
    net = Net()
    y = net.conv(net.input(net.normal(0, 4, 6, 6), dynamic=(0,)), 4, 8, 3)
    assert net.run(y).shape == (0, 8, 6, 6)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 5, 8, 8), "5 channels, but the weights expect 4"),
        ((1, 4, 2, 8), "spans 3 elements, but the padded input has only 2"),
    ],
)
def test_unfit_input_is_refused_and_the_request_survives(shape, message):
    net = Net()
    x, w = net.normal(1, 4, 8, 8), net.normal(6, 4, 3, 3)
    request = net.request(net.op("Conv", net.input(x, dynamic=(1, 2)), w))
    with pytest.raises(Exception, match=message):
        request.infer([net.normal(*shape)])
    assert_close(request.infer([x])[0], convolve(x, w))
