"""Folding into convolutions, the channels-last layout and pipelines, against ONNX Runtime."""

import numpy as np
import pytest
from window_reference import Net, assert_close

import pyov

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.kernels


def check(net, *outputs):
    """Leaves the optimised steps on one thread in `net.steps`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(net.model(*outputs), options).run(None, net.feeds)
    runs = [net.run(*outputs, optimize=False), *(net.run(*outputs, threads=n) for n in (3, 2, 1))]
    if len(outputs) == 1:
        runs = [[run] for run in runs]
    for wanted, (plain, *threaded) in zip(expected, zip(*runs, strict=True), strict=True):
        assert_close(plain, wanted)
        assert_close(threaded[0], wanted)
        for other in threaded[1:]:
            np.testing.assert_array_equal(other, threaded[0])


def image(net, *shape):
    return net.input(net.normal(*shape), dynamic=(0, 2, 3))


def ints(*values):
    return np.array(values, np.int64)


def test_everything_around_a_convolution_folds_into_it():
    net = Net()
    x = net.op("Div", image(net, 2, 6, 9, 10), np.abs(net.normal(6, 1, 1)) + 1)
    x = net.op("Pad", net.op("Mul", 0.5, x), ints(0, 0, 1, 0, 0, 0, 2, 1))
    statistics = [net.normal(10), net.normal(10), net.normal(10), np.abs(net.normal(10)) + 0.1]
    y = net.op("BatchNormalization", net.conv(x, 6, 10, 3, group=2), *statistics)
    y = net.op("Sub", net.normal(1, 10, 1, 1), y)
    check(net, net.op("Relu", net.op("Add", image(net, 2, 10, 12, 11), y)))
    assert {kind for kind, _ in net.steps} == {"Transpose", "ImageConvolution"}


@pytest.mark.parametrize("size", [1, 3])
def test_a_shift_folds_only_where_there_is_no_padding(size):
    net = Net()
    x = net.op(
        "Mul", net.op("Sub", image(net, 1, 3, 8, 8), net.normal(3, 1, 1)), net.normal(3, 1, 1)
    )
    check(net, net.conv(x, 3, 5, size))
    assert ({kind for kind, _ in net.steps} == {"Transpose", "ImageConvolution"}) == (size == 1)


@pytest.mark.parametrize("shared", [False, True])
def test_folding_sees_through_a_squeeze(shared):
    net = Net()
    wide = net.op("Conv", net.input(net.normal(2, 6, 9, 1)), net.normal(5, 6, 3, 1))
    y = net.op("Add", net.op("Squeeze", wide, ints(3)), net.normal(5, 1))
    check(net, net.op("Tanh", net.op("Mul", y, net.normal(5, 1))), *[wide] * shared)
    assert ({kind for kind, _ in net.steps} == {"Transpose", "ImageConvolution"}) != shared


def test_folding_keeps_the_digits_of_extreme_constants():
    net = Net()
    x = net.input(net.normal(1, 4, 6, 6) + np.float32(1e5))
    huge = net.input(net.normal(1, 4, 6, 6) * np.float32(1e36))
    check(
        net,
        net.conv(net.op("Sub", x, 1e5), 4, 5),
        net.op("Conv", net.op("Mul", huge, 2e-38), net.normal(5, 4, 1, 1) / 10),
        net.op("Mul", net.op("Conv", huge, net.normal(5, 4, 1, 1) / 10), 2e-38),
    )


UNFOLDABLE = {
    "padding with ones": lambda net, x: net.op("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1), 1.0),
    "reflection": lambda net, x: net.op("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1), mode="reflect"),
    "cropping": lambda net, x: net.op("Pad", x, ints(0, 0, -1, 1, 0, 0, 1, -2)),
    "scale along the width": lambda net, x: net.op("Mul", x, net.normal(8)),
    "shift along the height": lambda net, x: net.op("Add", x, net.normal(8, 1)),
    "reciprocal": lambda net, x: net.op("Div", 1.0, net.op("Exp", x)),
    "broadcast addend": lambda net, x: net.op("Add", x, image(net, 2, 8, 1, 8)),
    "two readers": lambda net, x: net.op("Mul", net.op("Relu", x), net.op("Add", x, 1.0)),
    "scalar first": lambda net, x: net.op("Add", net.input(net.normal()), x),
    "doubling": lambda net, x: net.op("Add", x, x),
}


@pytest.mark.parametrize("case", UNFOLDABLE)
def test_what_must_not_fold(case):
    net = Net()
    x = net.conv(image(net, 2, 8, 8, 8), 8, 8, 3)
    check(net, net.conv(UNFOLDABLE[case](net, x), 8, 8, 3))


def resize(net, x, factor, **attributes):
    return net.op("Resize", x, "", np.float32([1, 1, factor, factor]), **attributes)


def swap_halves(net, x):
    return net.op("Concat", *net.op("Split", x, axis=1, num_outputs=2, outputs=2)[::-1], axis=1)


BETWEEN = {
    "prelu": lambda net, x: net.op("PRelu", x, net.normal(8, 1, 1)),
    "split and concat": swap_halves,
    "slice": lambda net, x: net.op("Slice", x, ints(1, -1), ints(9, 0), ints(2, 3), ints(2, -1)),
    "reflection": UNFOLDABLE["reflection"],
    "bilinear": lambda net, x: resize(net, x, 1.5, mode="linear"),
    "nearest": lambda net, x: resize(net, x, 3),
    "softmax": lambda net, x: net.op("Softmax", x, axis=1),
    "mean of channels": lambda net, x: net.op("Sub", x, net.op("ReduceMean", x, ints(1))),
    "maximum of rows": lambda net, x: net.op(
        "Unsqueeze", net.op("ReduceMax", x, ints(2), keepdims=0), ints(3)
    ),
    "own shape": lambda net, x: net.op(
        "Add", x, net.op("Cast", net.op("Shape", x, start=-1), to=1)
    ),
}


@pytest.mark.parametrize("case", BETWEEN)
def test_layout_stays_channels_last(case):
    net = Net()
    x = net.conv(image(net, 2, 3, 9, 11), 3, 8, 3)
    check(net, net.conv(BETWEEN[case](net, x), 8, 4, 3))
    assert net.count("Transpose") <= 2


@pytest.mark.parametrize("seed", range(40))
def test_chains_of_transposes_and_reshapes(seed):
    net = Net(seed)
    factors = net.rng.choice([1, 2, 3, 8, 8, 9], 5)
    x = net.input(net.normal(*factors), dynamic=(0,))
    outputs = []
    for _ in range(3):
        cuts = np.sort(net.rng.integers(0, 6, net.rng.integers(1, 4)))
        parts = np.split(net.rng.permutation(factors) if seed % 4 == 0 else factors, cuts)
        order = net.rng.permutation(len(parts))
        x = net.op("Reshape", x, ints(*map(np.prod, parts)))
        x = net.op("Transpose", x, perm=order.tolist())
        factors = np.concatenate([parts[i] for i in order])
        outputs.append(x)
    check(net, x, *outputs[: seed % 5 == 0])


def test_an_image_is_cut_into_windows_in_one_move():
    net = Net()
    x = net.op("Transpose", image(net, 2, 24, 16, 24), perm=[0, 2, 3, 1])
    x = net.op("Reshape", x, ints(0, 2, 8, -1, 8, 24))
    check(net, net.op("Transpose", x, perm=[0, 1, 3, 2, 4, 5]))
    assert net.count("Transpose") == 1


@pytest.mark.parametrize("order", [(0, 2, 1, 3, 4), (0, 2, 1, 4, 3), (2, 1, 0, 3, 4)])
def test_a_shuffle_of_channels_stays_channels_last(order):
    net = Net()
    x = net.op("Reshape", net.conv(net.input(net.normal(2, 3, 7, 7)), 3, 12), ints(2, 2, 6, 7, 7))
    x = net.op("Reshape", net.op("Transpose", x, perm=order), ints(2, 12, 7, 7))
    check(net, net.conv(swap_halves(net, x), 12, 4))
    assert net.count("ShuffleChannels") == (order == (0, 2, 1, 3, 4))


def group_norm(net, x, channels, groups, rank, split=None):
    """As PyTorch exports it."""
    y = net.op("Reshape", x, split or ints(0, groups, -1))
    y = net.op("InstanceNormalization", y, net.normal(groups), net.normal(groups))
    y = net.op("Reshape", y, net.op("Shape", x))
    spread = (channels, *[1] * rank)
    return net.op("Add", net.op("Mul", y, net.normal(*spread)), net.normal(*spread))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("channels", "groups", "size"),
    [(3, 3, (700,)), (40, 5, (33, 21)), (300, 1, (9, 15)), (64, 64, (3, 5, 7)), (8, 2, (1, 1))],
)
def test_group_norm_stays_channels_last_and_takes_its_activation(channels, groups, size, dynamic):
    net = Net()
    ones = [1] * len(size)
    x = net.input(net.normal(2, 4, *size), dynamic=(0, 2) * dynamic)
    x = net.op("Conv", x, net.normal(channels, 4, *ones), net.normal(channels))
    y = net.op("Tanh", group_norm(net, x, channels, groups, len(size)))
    check(net, net.op("Conv", y, net.normal(5, channels, *ones)))
    assert net.count("ImageNorm") == 1
    assert {kind for kind, _ in net.steps} <= {"Transpose", "ImageConvolution", "ImageNorm"}


def test_a_norm_across_images_is_not_a_group_norm():
    net = Net()
    x = net.conv(image(net, 2, 3, 6, 5), 3, 8)
    check(net, group_norm(net, x, 8, 4, 2, split=net.input(ints(1, 4, -1))))
    check(net, group_norm(net, x, 8, 4, 2, split=net.op("Identity", ints(1, 4, -1))))
    assert net.count("ImageNorm") == 0


def test_group_norm_keeps_digits_under_a_large_mean_and_nan_in_its_group():
    net = Net()
    x = net.normal(2, 20, 50, 31) + np.float32(1e5)
    x[1, 7, 49, 30], x[0, 2, 0, 0] = np.nan, 0
    copy = net.op("Conv", net.input(x), np.ones((20, 1, 1, 1), np.float32), group=20)
    y = net.op("InstanceNormalization", copy, np.ones(20, np.float32), np.zeros(20, np.float32))
    centred = x - x.mean(axis=(2, 3), keepdims=True, dtype=np.float64)
    expected = centred / np.sqrt(centred.var(axis=(2, 3), keepdims=True) + 1e-5)
    np.testing.assert_allclose(net.run(y), expected, rtol=2e-6, atol=2e-6)
    assert net.count("ImageNorm") == 1


def excite(net, x, channels):
    squeezed = net.op("Relu", net.conv(net.op("GlobalAveragePool", x), channels, 4))
    return net.op("Mul", x, net.op("HardSigmoid", net.conv(squeezed, 4, channels)))


def random_block(net, x, channels):
    """A block of a kind that real networks have. Gives its output and that one's channels."""
    other = int(net.rng.choice([8, 12, 24, 40, 64]))
    size, stride = int(net.rng.choice([3, 3, 5])), int(net.rng.choice([1, 1, 2]))
    match net.rng.integers(8):
        case 0:
            y = net.op("HardSwish", net.conv(x, channels, other))
            y = net.op("Relu", net.conv(y, other, other, size, group=other))
            return net.op("Add", x, net.conv(y, other, channels)), channels
        case 1:
            return excite(
                net, net.conv(x, channels, channels, size, stride, channels), channels
            ), channels
        case 2:
            return net.op("Relu", net.conv(x, channels, other, size, stride)), other
        case 3:
            pooled = net.op("MaxPool", x, kernel_shape=[2, 2], auto_pad="SAME_UPPER")
            return net.op(
                "Concat", pooled, net.conv(x, channels, other, 3), axis=1
            ), channels + other
        case 4:
            rule = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            y = net.conv(resize(net, x, 2, **rule), channels, channels, 3, 2)
            return net.op("Add", net.op("Sigmoid", x), net.op("Mul", y, 0.5)), channels
        case 5:
            w = net.normal(channels, other, size - 1, size - 1) / channels
            y = net.op("ConvTranspose", x, w, strides=[2, 2], pads=[size // 2 - 1] * 4)
            return net.op(
                "AveragePool", y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
            ), other
        case 6:
            y = net.conv(x, channels, other)
            return net.op("Add", y, excite(net, y, other)), other
        case _:
            y = net.conv(net.op("Relu", net.conv(x, channels, other, 3)), other, channels, 3)
            return net.op("Relu", net.op("Add", y, x)), channels


@pytest.mark.parametrize("seed", range(24))
def test_random_networks(seed):
    net = Net(seed)
    x = image(net, [1, 1, 2, 3][seed % 4], 3, *net.rng.integers(5, 70, 2))
    x, channels = net.conv(x, 3, 16, 3), 16
    blocks = []
    for _ in range(5):
        x, channels = random_block(net, x, channels)
        blocks.append(x)
    check(net, x, *blocks[1 : 1 + (seed % 3 == 0)])
    assert net.count("ImagePipeline") > 0


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("layer", ["pool", "depthwise", "transposed"])
def test_a_large_lone_layer_shares_a_pipeline_with_its_transposes(layer, batch):
    net = Net()
    x = image(net, batch, 21, 83, 77)
    if layer == "pool":
        y = net.op("AveragePool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    elif layer == "depthwise":
        y = net.conv(x, 21, 21, 3, group=21)
    else:
        y = net.op("ConvTranspose", x, net.normal(21, 9, 3, 3), strides=[2, 2])
    check(net, y)
    assert [kind for kind, _ in net.steps] == ["ImagePipeline"]


@pytest.mark.parametrize("outputs", [8, 12, 40])
@pytest.mark.parametrize("size", [1, 3])
def test_a_narrow_layer_takes_the_scales_of_each_image(outputs, size):
    net = Net()
    x = net.conv(image(net, 3, 5, 13, 11), 5, 27, 3)
    scaled = net.op("Mul", net.input(net.normal(3, 27, 1, 1)), x)
    y = net.op("Add", net.conv(scaled, 27, outputs, size), image(net, 3, outputs, 13, 11))
    check(net, y, net.op("GlobalAveragePool", x))


def test_planes_that_are_read_as_pixels_leave_their_pipeline():
    net = Net()
    y = net.op("Transpose", net.conv(image(net, 1, 4, 83, 77), 4, 21, 3), perm=[0, 3, 1, 2])
    check(net, net.op("MaxPool", y, kernel_shape=[1, 83]), net.conv(y, 77, 5))


def test_an_exported_network_gives_the_same_bits():
    net = Net()
    x, channels = net.conv(image(net, 1, 3, 40, 44), 3, 96, 3, 2), 96
    x = net.op("Relu", group_norm(net, net.conv(x, channels, channels), channels, 8, 2))
    for _ in range(6):
        x, channels = random_block(net, x, channels)
    core = pyov.Core()
    compiled = core.compile_model(core.read_model(net.model(x)), "CPU")
    imported = core.import_model(compiled.export_model(), "CPU")
    np.testing.assert_array_equal(imported(net.feeds)[0], compiled(net.feeds)[0])


def test_one_head_on_two_sizes_shares_its_weights():
    net = Net()
    w = net.normal(64, 64, 1, 1)
    outputs = [net.op("Conv", image(net, 1, 64, n, n), w, net.normal(64)) for n in (9, 5, 1)]
    check(net, *outputs, net.op("Mul", net.op("Conv", "input0", w), 3.0))
