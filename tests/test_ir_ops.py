"""Graphs that the real OpenVINO builds go through IR to pyov, and back again."""

import importlib

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_text import make_model

import pyov

openvino = pytest.importorskip("openvino")
ops = importlib.import_module("openvino.opset13")
REAL_CORE = openvino.Core()
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
CASES = {}


def case(*settings):
    """Lists a function of a Builder that gives outputs, once for each tuple of settings."""

    def add(build):
        for setting in settings or [()]:
            name = "-".join([build.__name__, *map(str, setting)])
            CASES[name] = lambda b, setting=setting: build(b, *setting)

    return add


class Builder:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.parameters, self.feeds = [], []

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def feed(self, array, shape=None):
        array = np.asarray(array)
        self.feeds.append(array)
        self.parameters.append(ops.parameter(array.shape if shape is None else shape, array.dtype))
        return self.parameters[-1]

    def input(self, *shape):
        return self.feed(self.normal(*shape))


def op(opset, name, *inputs, **attributes):
    factory = importlib.import_module("openvino.utils.node_factory").NodeFactory(f"opset{opset}")
    nodes = [ops.constant(x) if isinstance(x, np.ndarray | np.generic) else x for x in inputs]
    return factory.create(name, nodes, attributes)


def ints(*values):
    return np.array(values, np.int64)


@case(("none",), ("causal",), ("boolean",), ("added",), ("scaled",), ("sink",))
def attention(b, kind):
    inputs = [b.input(2, 3, 4, 8), b.input(2, 3, 6, 8), b.input(2, 3, 6, 5)]
    if kind == "boolean":
        inputs.append(b.feed(np.tri(4, 6, 1, bool)))
    elif kind not in ("none", "causal"):
        inputs.append(b.input(2, 1, 4, 6))
    inputs += [np.float32(0.3)] if kind in ("scaled", "sink") else []
    inputs += [b.normal(2, 3, 1, 1)] if kind == "sink" else []
    return op(13, "ScaledDotProductAttention", *inputs, causal=kind == "causal")


@case(("fed",), ("batched",), ("compressed",), ("half",))
def gather_out_of_range(b, kind):
    indices = b.feed(np.int32([[0, 5, -5, -6], [4, 99, -1, 2]]))
    if kind == "half":
        halves = ops.convert(ops.constant(b.rng.integers(0, 255, (5, 80), np.uint8)), np.float16)
        return ops.gather(halves, indices, 0)
    if kind in ("fed", "batched"):
        return ops.gather(b.input(2, 3, 5, 2), indices, 2, batch_dims=int(kind == "batched"))
    table = ops.convert(ops.constant(b.rng.integers(0, 255, (5, 40), np.uint8)), np.float32)
    return ops.gather(ops.add(table, np.float32(-7)), indices, 0)


@case((0,), (1,))
def strided_slice_backwards_from_before_the_start(b, open_end):
    x = b.input(4, 3)
    return ops.strided_slice(x, ints(-9, -1), ints(-20, -9), ints(-1, -1), [0, 0], [open_end, 0])


@case()
def einsum(b):
    return ops.einsum([b.input(2, 3, 4), b.input(2, 5, 4)], "bik,bjk->bji")


@case()
def lstm_cell(b):
    states = b.input(3, 6), b.input(3, 6)
    return ops.lstm_cell(b.input(3, 5), *states, b.normal(24, 5), b.normal(24, 6), b.normal(24), 6)


@case((False,), (True,))
def gru_cell(b, linear):
    weights = b.normal(18, 5), b.normal(18, 6), b.normal(24 if linear else 18)
    return ops.gru_cell(b.input(3, 5), b.input(3, 6), *weights, 6, linear_before_reset=linear)


@case()
def rnn_cell(b):
    weights = b.normal(6, 5), b.normal(6, 6), b.normal(6)
    return ops.rnn_cell(b.input(3, 5), b.input(3, 6), *weights, 6, ["relu"], [], [])


@case(("forward",), ("reverse",), ("bidirectional",))
def lstm_sequence(b, direction):
    d = 2 if direction == "bidirectional" else 1
    inputs = b.input(2, 4, 5), b.input(2, d, 3), b.input(2, d, 3), b.feed(ints(4, 2))
    weights = b.normal(d, 12, 5), b.normal(d, 12, 3), b.normal(d, 12)
    return ops.lstm_sequence(*inputs, *weights, 3, direction)


@case(("sum",), ("mean",))
def packed_bags(b, reduction):
    weights = [b.input(2, 3)] if reduction == "sum" else []
    indices = b.feed(ints([0, 4, 4], [1, 2, 3]))
    return op(15, "EmbeddingBagPacked", b.normal(5, 4), indices, *weights, reduction=reduction)


@case(("sum", 0), ("mean", 0), ("sum", 1))
def offset_bags(b, reduction, first):
    inputs = [b.normal(5, 4), b.feed(ints(0, 2, 3, 4, 1)), b.feed(ints(first, 2, 2, 4))]
    inputs += [np.int64(3), b.input(5)] if reduction == "sum" else []
    return op(15, "EmbeddingBagOffsets", *inputs, reduction=reduction)


@case()
def segment_bags(b):
    indices, segments = b.feed(ints(0, 2, 3, 4)), b.feed(ints(0, 0, 2, 2))
    return op(
        3, "EmbeddingSegmentsSum", b.normal(5, 4), indices, segments, np.int64(3), np.int64(1)
    )


@case((False,), (True,))
def buckets(b, right):
    x, bounds = b.feed(np.float32([[-1, 0, 0.5], [1, 2, 7]])), np.float32([0, 1, 5])
    return [
        ops.bucketize(x, bounds, "i32", right),
        op(15, "SearchSorted", bounds, x, right_mode=right),
        op(15, "SearchSorted", np.stack([bounds, bounds + 1]), x, right_mode=right),
    ]


@case()
def old_versions(b):
    x = b.input(2, 3, 4, 5)
    window = {"strides": [2, 1], "pads_begin": [0, 1], "pads_end": [1, 0], "kernel": [2, 2]}
    window |= {"rounding_type": "floor", "auto_pad": "explicit"}
    return [
        op(1, "GRN", x, bias=0.5),
        op(1, "Softmax", x, axis=2),
        op(2, "Gelu", x),
        op(1, "MaxPool", x, **window),
        op(1, "AvgPool", x, **window, **{"exclude-pad": False}),
        op(1, "TopK", x, np.int64(2), axis=3, mode="min", sort="value"),
        op(1, "Gather", x, ints(2, 0), np.int64(1)),
        op(1, "Pad", x, ints(0, 0, 1, 2), ints(0, 0, 2, 1), pad_mode="reflect"),
        op(1, "Broadcast", b.input(3), ints(2, 3, 4), ints(1), mode="explicit"),
        op(1, "Broadcast", b.input(3, 1), ints(2, 3, 4), np.uint8(0), mode="numpy"),
        op(1, "Range", np.float32(1), b.feed(np.float32(4)), np.float32(0.5)),
        op(1, "OneHot", b.feed(ints(1, -1)), np.int64(3), np.float32(2), np.float32(0), axis=-1),
        op(1, "Xor", b.feed([True, False]), b.feed([True, True]), auto_broadcast="numpy"),
        op(1, "BatchNormInference", *b.normal(2, 3), x, *abs(b.normal(2, 3)), epsilon=0.01),
        op(5, "GatherND", x, np.ones((2, 3, 1), np.int64), batch_dims=2),
    ]


@case((False,), (True,))
def mvn_1(b, across):
    attributes = {"eps": 0.1, "across_channels": across, "normalize_variance": True}
    return op(2, "MVN", b.input(2, 3, 4, 5), **attributes, reduction_axes=[])


@case(("nearest", False), ("nearest", True), ("linear", False), ("linear", True), ("cubic", False))
def interpolate_1(b, mode, corners):
    x = b.input(1, 2, 4, 6)
    return op(1, "Interpolate", x, ints(7, 4), axes=[2, 3], mode=mode, align_corners=corners)


@case(("sizes",), ("scales",))
def interpolate_4(b, by):
    inputs = b.input(1, 2, 4, 6), ints(8, 3), np.float32([2, 0.5]), ints(2, 3)
    return op(4, "Interpolate", *inputs, mode="linear_onnx", shape_calculation_mode=by)


@case(("linear_onnx",), ("cubic",))
def antialias_that_openvino_ignores(b, mode):
    x, sizes, axes = b.input(1, 2, 9, 8), ints(4, 3), ints(2, 3)
    common = {"mode": mode, "shape_calculation_mode": "sizes", "antialias": True}
    first = {"axes": [2, 3], "mode": mode.removesuffix("_onnx"), "antialias": True}
    return [
        op(1, "Interpolate", x, sizes, **first),
        op(4, "Interpolate", x, sizes, np.float32([1, 1]), axes, **common),
        op(11, "Interpolate", x, sizes, axes, **common),
    ]


@case((False,), (True,))
def stft(b, transposed):
    sizes = np.int64(16), np.int64(5)
    return op(15, "STFT", b.input(2, 48), b.normal(11), *sizes, transpose_frames=transposed)


@case((False, 0), (True, 0), (True, 20), (False, 50))
def istft(b, center, length):
    spectra = b.normal(2, 9, 6, 2)
    spectra[:, ::8, :, 1] = 0
    inputs = [b.feed(spectra), abs(b.normal(13)) + 0.5, np.int64(16), np.int64(4)]
    inputs += [ints(length)] if length else []
    return op(16, "ISTFT", *inputs, center=center, normalized=length == 20)


@case(("caffe",), ("spread",), ("mxnet",), ("mxnet_spread",), ("clustered",), ("clustered_spread",))
def prior_boxes(b, kind):
    sizes = [
        ops.gather(ops.shape_of(b.input(1, h, w)), ints(1, 2), 0) for h, w in [(3, 4), (30, 50)]
    ]
    common = {"offset": 0.4, "clip": "spread" in kind, "variance": [0.1, 0.1, 0.2, 0.2]}
    if "clustered" in kind:
        steps = {} if "spread" in kind else {"step_w": 9.0, "step_h": 7.0}
        return op(
            1, "PriorBoxClustered", *sizes, width=[9.0, 20.0], height=[7.0, 4.0], **steps, **common
        )
    attributes = {
        "caffe": {"min_size": [8.0, 12.0], "max_size": [12.0, 20.0], "step": 8.0, "flip": True},
        "spread": {"min_size": [8.0], "max_size": [12.0], "min_max_aspect_ratios_order": False},
        "mxnet": {"min_size": [0.2, 0.3], "step": 0.25, "scale_all_sizes": False},
        "mxnet_spread": {"min_size": [0.2, 0.3], "step": -1.0, "scale_all_sizes": False},
    }[kind]
    return op(8, "PriorBox", *sizes, aspect_ratio=[1.0, 2.0, 3.0], **attributes, **common)


DETECTORS = {
    "ssd": {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "top_k": 12, "keep_top_k": [20]},
    "corners": {"background_label_id": 2, "clip_after_nms": True},
    "per_class": {"share_location": False, "top_k": 5, "clip_before_nms": True},
    "no_variances": {"variance_encoded_in_target": True, "background_label_id": -1},
    "mxnet": {"decrease_label_id": True, "top_k": 15, "keep_top_k": [30]},
    "pixels": {
        "normalized": False,
        "variance_encoded_in_target": True,
        "input_width": 2,
        "input_height": 3,
    },
}


@case(*[(kind,) for kind in DETECTORS])
def detection_output(b, kind):
    attributes = {"keep_top_k": [-1], "normalized": True, **DETECTORS[kind]}
    low = b.rng.random((40, 2), np.float32)
    boxes = np.hstack([low[:, : int(kind == "pixels")], low - 0.1, low + 0.3]).ravel()
    rows = [boxes] if "variance_encoded_in_target" in attributes else [boxes, boxes * 0 + 0.2]
    offsets = b.feed(b.normal(2, 160 * (4 if kind == "per_class" else 1)) / 9)
    inputs = offsets, b.feed(b.rng.random((2, 160), np.float32)), np.stack(rows)[None]
    return op(
        8, "DetectionOutput", *inputs, nms_threshold=0.4, confidence_threshold=0.3, **attributes
    )


@case((False,), (True,))
def region_yolo(b, softmax):
    return ops.region_yolo(b.input(2, 24, 3, 4), 4, 3, 3, softmax, [0, 1, 2], 1, 3)


@case()
def fake_quantized_convolution(b):
    def quantize(x, low, high, levels):
        return ops.fake_quantize(x, low, high, low, high, levels)

    x = quantize(b.input(1, 4, 6, 6), np.float32(-2.56), np.float32(2.54), 256)
    limit = abs(b.normal(8, 1, 1, 1)) + 1
    weights = quantize(ops.constant(b.normal(8, 4, 3, 3)), -limit, limit, 255)
    return ops.convolution(x, weights, [1, 1], [1, 1], [1, 1], [1, 1])


@case(("u4",), ("i4",), ("u8",), ("nf4",), ("bf16",), ("u1",), ("u2",))
def packed_weights(b, name):
    element = getattr(openvino.Type, name)
    tensor = openvino.Tensor(element, [4, 16])
    raw = tensor.data.reshape(-1).view(np.uint8)
    raw[:] = b.rng.integers(0, 64 if name == "bf16" else 256, raw.size)
    return ops.add(b.input(4, 16), ops.convert(openvino.op.Constant(tensor), "f32"))


@case((1,), (-1,))
def tensor_iterator(b, stride):
    part, total, factor = (ops.parameter(s, np.float32) for s in ([2, 1, 3], [2, 1, 3], [3]))
    updated = ops.add(ops.multiply(total, factor), part)
    results = [ops.result(updated), ops.result(ops.negative(updated))]
    node = ops.tensor_iterator()
    node.set_body(openvino.Model(results, [part, total, factor]))
    slicing = (0, 1, 1, -1, 1) if stride > 0 else (-1, -1, 1, 0, 1)
    node.set_sliced_input(part, b.input(2, 5, 3).output(0), *slicing)
    node.set_merged_input(total, b.input(2, 1, 3).output(0), results[0].output(0))
    node.set_invariant_input(factor, b.input(3).output(0))
    return [
        node.get_concatenated_slices(results[0].output(0), *slicing),
        node.get_iter_value(results[0].output(0), -1),
        node.get_iter_value(results[1].output(0), -1),
    ]


@case((3,), (9,))
def loop(b, trips):
    step, total = ops.parameter([1], np.int32), ops.parameter([1, 2], np.float32)
    updated = ops.add(total, ops.convert(step, "f32"))
    results = [ops.result(ops.less(step, np.int32([4]))), ops.result(updated)]
    node = ops.loop(b.feed(np.int32([trips])), b.feed([True]))
    node.set_function(openvino.Model(results, [step, total]))
    node.set_special_body_ports([0, 0])
    node.set_merged_input(total, b.input(1, 2).output(0), results[1].output(0))
    return [
        node.get_iter_value(results[1].output(0), -1),
        node.get_concatenated_slices(results[1].output(0), 0, 1, 1, -1, 0),
    ]


def run_real(path, feeds):
    return list(REAL_CORE.compile_model(path, "CPU", EXACT)(feeds).values())


def run_ours(path, feeds):
    return list(pyov.Core().compile_model(path, "CPU")(feeds).values())


def assert_same(got, expected):
    for i, (a, b) in enumerate(zip(got, expected, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), f"output {i}"
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5, err_msg=f"output {i}")


def check_both_ways(source, folder, feeds, expected):
    theirs, ours = folder / "theirs.xml", folder / "ours.xml"
    openvino.save_model(REAL_CORE.read_model(source), theirs, compress_to_fp16=False)
    assert_same(run_ours(theirs, feeds), expected)
    pyov.save_model(pyov.Core().read_model(source), ours, compress_to_fp16=False)
    assert_same(run_real(ours, feeds), expected)
    assert_same(run_ours(ours, feeds), expected)


@pytest.mark.parametrize("name", CASES)
def test_openvino_graph(name, tmp_path):
    b = Builder()
    made = CASES[name](b)
    outputs = []
    for item in made if isinstance(made, list) else [made]:
        outputs += [item] if isinstance(item, openvino.Output) else item.outputs()
    source = tmp_path / "source.xml"
    openvino.save_model(openvino.Model(outputs, b.parameters), source, compress_to_fp16=False)
    check_both_ways(source, tmp_path, b.feeds, run_real(source, b.feeds))


def aligned_sum(b):
    return ops.add(b.input(2, 3, 3, 3), b.input(3, 3))


PADDLE_AXIS = 'auto_broadcast="pdpd" auto_broadcast.auto_broadcast_axis='


@pytest.mark.parametrize(
    ("build", "old", "new"),
    [
        (aligned_sum, 'auto_broadcast="numpy"', PADDLE_AXIS + '"1"'),
        (aligned_sum, 'auto_broadcast="numpy"', PADDLE_AXIS + '"-1"'),
        (CASES["lstm_cell"], '"LSTMCell" version="opset4"', '"LSTMCell" version="opset1"'),
        (CASES["gru_cell-True"], '"GRUCell" version="opset3"', '"GRUCell" version="experimental"'),
        (CASES["mvn_1-False"], 'across_channels="false"', ""),
    ],
)
def test_forms_that_other_tools_wrote(build, old, new, tmp_path):
    b, path = Builder(), tmp_path / "model.xml"
    model = openvino.Model(build(b).outputs(), b.parameters)
    openvino.save_model(model, path, compress_to_fp16=False)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert_same(run_ours(path, b.feeds), run_real(path, b.feeds))


def onnx_graph(nodes, inputs, outputs, constants=None):
    def describe(ports):
        return [helper.make_tensor_value_info(name, *port) for name, port in ports.items()]

    initializers = [numpy_helper.from_array(a, name) for name, a in (constants or {}).items()]
    return helper.make_graph(nodes, "g", describe(inputs), describe(outputs), initializers)


@pytest.mark.parametrize(("trips", "flag"), [(3, True), (2, False)])
def test_nested_onnx_control_flow(trips, flag, tmp_path):
    node, real = helper.make_node, TensorProto.FLOAT
    count, truth, vector = (TensorProto.INT64, []), (TensorProto.BOOL, []), (real, [2])
    branches = {
        "then_branch": onnx_graph([node("MatMul", ["a", "w"], ["t"])], {}, {"t": vector}),
        "else_branch": onnx_graph(
            [
                node("Unsqueeze", ["a", "axes"], ["u"]),
                node("ReduceSum", ["u", "axes"], ["e"], keepdims=0),
            ],
            {},
            {"e": vector},
        ),
    }
    body = onnx_graph(
        [
            node("If", ["flag"], ["chosen"], **branches),
            node("Add", ["chosen", "x"], ["next"]),
            node("Concat", ["seen", "next"], ["longer"], axis=0),
            node("Identity", ["go"], ["again"]),
            node("Cast", ["i"], ["counted"], to=real),
        ],
        {"i": count, "go": truth, "a": vector, "seen": (real, [None])},
        {"again": truth, "next": vector, "longer": (real, [None]), "counted": (real, [])},
    )
    graph = onnx_graph(
        [node("Loop", ["trips", "", "x", "x"], ["last", "all", "steps"], body=body)],
        {"trips": count, "flag": truth, "x": vector},
        {"last": vector, "all": (real, [None]), "steps": (real, [None])},
        {"w": np.float32([[0, 2], [1, 0]]), "axes": ints(0)},
    )
    source = tmp_path / "model.onnx"
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    source.write_bytes(model.SerializeToString())
    seen = [np.float32([1, -3])]
    for _ in range(trips):
        seen.append((seen[-1][::-1] * np.float32([1, 2]) if flag else seen[-1]) + seen[0])
    expected = [seen[-1], np.concatenate(seen), np.arange(trips, dtype=np.float32)]
    check_both_ways(source, tmp_path, [np.array(trips), np.array(flag), seen[0]], expected)


@pytest.mark.parametrize(
    ("name", "inputs", "attributes"),
    [
        ("Interpolate", [ints(7), ints(2)], {"mode": "cubic", "exclude_outside": True}),
        (
            "RNNSequence",
            [
                np.ones((1, 2, 1), "f"),
                ints(2),
                *(np.ones(s, "f") for s in [(2, 1, 3), (2, 1, 1), (2, 1)]),
            ],
            {"hidden_size": 1, "direction": "bidirectional", "activations": "tanh, relu"},
        ),
    ],
)
def test_openvino_refuses_what_it_would_get_wrong(name, inputs, attributes, tmp_path):
    x, path = pyov.opset13.parameter([1, 2, 3], np.float32), tmp_path / "model.xml"
    model = pyov.Model([pyov.opset13.node(name, [x, *inputs], **attributes).output(0)], [x])
    pyov.save_model(model, path, compress_to_fp16=False)
    feeds = [Builder().normal(1, 2, 3)]
    assert_same(run_ours(path, feeds), run_ours(model, feeds))
    with pytest.raises(RuntimeError, match="pyov1"):
        REAL_CORE.read_model(path)


def test_a_gather_from_onnx_still_refuses_a_bad_index_after_saving(tmp_path):
    feeds = {"x": np.float32([1, 2]), "i": ints(2)}
    model = pyov.Core().read_model(make_model("y = Gather(x, i)", feeds).SerializeToString())
    pyov.save_model(model, tmp_path / "model.xml")
    with pytest.raises(pyov.errors.OVError, match="index 2 is outside"):
        run_ours(tmp_path / "model.xml", list(feeds.values()))
