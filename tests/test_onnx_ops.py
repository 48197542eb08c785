"""What ONNX's node tests leave out: older opsets, unusual attributes and ONNX Runtime's ops."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_text import as_array, assert_matches_ort, make_model, real, unknown_sizes, whole
from support import assert_close, run_onnx, run_ort

from pyov.errors import InvalidModelError, OVError

IMAGE = real(2, 4, 7, 6)


@pytest.mark.parametrize(
    ("opset", "body", "constants"),
    [
        (7, "y = Softmax(x) y2 = LogSoftmax <axis = 2> (x) y3 = Hardmax <axis = 0> (x)", {}),
        (7, "y = Clip <min = -0.5> (x) y2, y3 = TopK <k = 2, axis = 1> (x)", {}),
        (7, "y = Slice <starts = [1, -3], ends = [9, -1], axes = [1, 3]> (x)", {}),
        (7, "y = Pad <pads = [0, 1, 2, -1, 0, 0, 1, 3], value = 2.0> (x)", {}),
        (7, "y, y2 = Split <axis = 1, split = [1, 3]> (x) y3 = Dropout <ratio = 0.3> (x)", {}),
        (7, "u = Unsqueeze <axes = [0, 3]> (x) y = Squeeze <axes = [3]> (u) y2 = Squeeze(u)", {}),
        (7, "y = ReduceSum <axes = [1, 3], keepdims = 0> (x) y2 = ReduceLogSumExp(x)", {}),
        (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)", {}),
        (
            7,
            "y = BatchNormalization <spatial = 0> (x, a, a, a, v)",
            {"a": IMAGE[0], "v": abs(IMAGE[1])},
        ),
        (7, "y = ImageScaler <scale = 2.0, bias = [1.0, 2.0, 3.0, 4.0]> (x)", {}),
        (7, "y = Affine <alpha = 2.0, beta = 3.0> (x)", {}),
        (7, "y = ScaledTanh <alpha = 2.0, beta = 0.5> (x)", {}),
        (7, "y = ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)", {}),
        (9, "y = DynamicSlice(x, a, b, c)", {"a": [1], "b": [-1], "c": [2]}),
        (9, 'y = Upsample <mode = "linear"> (x, s)', {"s": [1.0, 1.0, 2.5, 2.0]}),
        (10, 'y = Resize(x, s) y2 = Resize <mode = "linear"> (x, s)', {"s": [1.0, 1.0, 0.6, 1.7]}),
        (11, "y = Resize(x, e, e, n)", {"e": real(0), "n": [2, 4, 9, 4]}),
        (11, "y = Clip(x, high, low) y2 = Clip(x, , high)", {"low": -1.0, "high": 0.5}),
        (16, "y = PRelu(t, s) t = Transpose <perm = [0, 1, 3, 2]> (x)", {"s": real(7)}),
        (18, "y, y2, y3 = Split <axis = 2, num_outputs = 3> (x)", {}),
        (18, "y = LayerNormalization <axis = 2> (x, s)", {"s": real(7, 6)}),
        (18, "y = InstanceNormalization(x, s, b)", {"s": real(4), "b": real(4)}),
        (18, "y = LpPool <kernel_shape = [3, 3], strides = [3, 2], ceil_mode = 1, p = 3> (x)", {}),
        (18, 'y = MaxPool <kernel_shape = [2, 3], strides = [2, 2], auto_pad = "VALID"> (x)', {}),
        (18, "y = MaxPool <kernel_shape = [8, 7], strides = [2, 2], ceil_mode = 1> (x)", {}),
        (18, "y = AveragePool <kernel_shape = [8, 7], strides = [2, 2], ceil_mode = 1> (x)", {}),
        (18, "y, y2 = MaxPool <kernel_shape = [2, 2], storage_order = 1> (x)", {}),
        (18, "m = Slice(x, a, b, c) y = Det(m)", {"a": [1], "b": [7], "c": [2]}),
        (19, 'y = Pad <mode = "wrap"> (x, p, , a)', {"p": [2, 1, 0, 3], "a": [-1, 1]}),
        (21, "y = GroupNormalization <num_groups = 2> (x, s, b)", {"s": real(4), "b": real(4)}),
    ],
)
def test_opsets_and_attributes(opset, body, constants):
    assert_matches_ort(body, {"x": IMAGE}, constants, opset=opset)


def declared_in_each_way(body, feeds, opset):
    """Models with static shapes, unknown sizes and unknown ranks."""
    for shape_of in (np.shape, unknown_sizes, lambda _: None):
        yield make_model(body, feeds, opset=opset, shape_of=shape_of)


HALVES = np.float16(real(2, 2, 3, scale=300))
STATISTICS = {"s": real(2), "b": real(2), "m": real(2), "v": [1e5, 9e4]}
ONE_CHANNEL = {"x": real(5), "s": [2.0], "b": [1.0], "m": [0.5], "v": [4.0]}
LAYER = {"x": real(3, 2, 4), "w": real(1, 8, 4), "r": real(1, 8, 2), "h": real(1, 2, 2)}


@pytest.mark.parametrize(
    ("opset", "body", "feeds"),
    [
        (11, "y = Softmax <axis = -2> (x)", {"x": IMAGE}),
        (16, "y = PRelu(x, s)", {"x": real(2, 3, 2, 3), "s": real(3)}),
        (15, "y = Pow(x, e)", {"x": np.float16([-1, 1.01]), "e": [2049, 301]}),
        (15, "y = BatchNormalization(x, s, b, m, v)", {"x": HALVES, **STATISTICS}),
        (18, "y = LpNormalization(x)", {"x": [[1e-30, 2e-30], [0, 0], [3, -4]]}),
        (18, "y = ReduceMean(x) y2 = ReduceL2(x)", {"x": np.int32([1.2e9, 1.6e9])}),
        (18, "y = Slice(x, s, e, , t)", {"x": IMAGE, "s": [-9, 9], "e": [-20, 1], "t": [-1, -2]}),
        (18, 'y = Einsum <equation = "i, j - > j i"> (a, b)', {"a": real(2), "b": real(3)}),
        (
            23,
            "y = QuantizeLinear(x, s, z)",
            {"x": np.float16(real(999, scale=20)), "s": np.float16(0.37), "z": np.int8(1)},
        ),
        (
            20,
            'y = GridSample <mode = "nearest", padding_mode = "reflection"> (x, g)',
            {"x": real(1, 1, 4, 4), "g": np.round(real(1, 6, 6, 2) * 8) / 4},
        ),
        (
            18,
            "y = NonMaxSuppression(b, s, n)",
            {"b": [[[0.0, 0, 1, 1], [2, 2, 3, 3]]], "s": [[[-np.inf, 0.5]]], "n": [5]},
        ),
        (
            14,
            "y, y2, y3 = LSTM <hidden_size = 2> (x, w, r, , n, h, h)",
            {**LAYER, "n": np.int32([0, 2])},
        ),
        (  # as PyTorch exports unbind
            18,
            "n = Constant <value_int = 1> () s = SplitToSequence <axis = 1, keepdims = 0> (x, n)"
            " y = SequenceAt(s, i)",
            {"x": IMAGE, "i": -2},
        ),
        (
            18,
            "s = SequenceConstruct(x) t = SequenceInsert(s, v, i) u = SequenceInsert(t, v)"
            " y = SequenceAt(u, j)",
            {"x": IMAGE, "v": real(3), "i": -1, "j": 1},
        ),
    ],
)
def test_corners_agree_with_onnx_runtime(opset, body, feeds):
    feeds = {name: as_array(value) for name, value in feeds.items()}
    expected = run_ort(make_model(body, feeds, opset=opset), feeds, optimize=False)
    for model in declared_in_each_way(body, feeds, opset):
        for got, wanted in zip(run_onnx(model, feeds), expected, strict=True):
            assert got.dtype == wanted.dtype
            assert_close(got, wanted, 1e-3 if got.dtype == np.float16 else 2e-5)


@pytest.mark.parametrize(
    ("body", "feeds"),
    [
        (
            "MultiHeadAttention <num_heads = 2, unidirectional = 1> (q, k, k)",
            {"q": real(2, 1, 8), "k": real(2, 2, 3, 4)},
        ),
        (
            "MultiHeadAttention <num_heads = 2> (q, q, q, , m)",
            {"q": real(2, 3, 8), "m": np.int32([3, 2, 0, 3, 6, 0, 3, 5])},
        ),
        (
            "MatMulIntegerToFloat(a, b, s, t)",
            {"a": whole("u1", 3, 3, high=127), "b": whole("i1", 3, 3), "s": real(3), "t": 0.5},
        ),
        (
            "QLinearSoftmax <opset = 11> (x, s, z, t, z)",
            {"x": np.uint8(np.eye(4)[None] * 200), "s": 0.1, "t": 1 / 256, "z": np.uint8(0)},
        ),
    ],
)
def test_corners_of_onnx_runtimes_own_ops(body, feeds):
    assert_matches_ort("y = com.microsoft." + body, feeds)


def test_batch_norm_takes_a_vector_as_one_channel():
    assert_matches_ort("y = BatchNormalization(x, s, b, m, v)", ONE_CHANNEL)
    body = "y, y2, y3 = BatchNormalization <training_mode = 1> (x, s, b, m, v)"
    assert_matches_ort(body, ONE_CHANNEL)


@pytest.mark.parametrize(
    ("opset", "body", "x"),
    [
        (29, "y = MeanVarianceNormalization <axes: ints = []> (x)", IMAGE),
        (18, "y = NonZero(x)", np.array(2, np.float32)),
    ],
)
def test_corners_agree_with_the_reference(opset, body, x):
    (expected,) = ReferenceEvaluator(make_model(body, {"x": x}, opset=opset)).run(None, {"x": x})
    for model in declared_in_each_way(body, {"x": x}, opset):
        assert_close(run_onnx(model, [x])[0], expected, 2e-5)


def test_attention_gives_the_type_of_its_queries():
    feeds = {"q": real(1, 2, 3, 4), "v": np.float64(real(1, 2, 3, 4))}
    model = make_model("y = Attention(q, q, v)", feeds, opset=23)
    (got,) = run_onnx(model, feeds)
    assert got.dtype == np.float32
    assert_close(got, ReferenceEvaluator(model).run(None, feeds)[0], 2e-5)


def test_slopes_lay_along_the_channels_before_opset_7():
    feeds = {"x": real(2, 3, 2, 3), "s": real(3)}
    expected = np.where(feeds["x"] < 0, feeds["x"] * feeds["s"][:, None, None], feeds["x"])
    for model in declared_in_each_way("y = PRelu(x, s)", feeds, 6):
        assert_close(run_onnx(model, feeds)[0], expected, 1e-6)


@pytest.mark.parametrize(
    ("use", "lowest", "highest"),
    [
        ("y = SequenceAt(s, i)", -2, 1),
        ("t = SequenceErase(s, i) y = ConcatFromSequence <axis = 0> (t)", -2, 1),
        ("t = SequenceInsert(s, a, i) y = ConcatFromSequence <axis = 0> (t)", -2, 2),
    ],
)
def test_positions_in_a_sequence_are_checked(use, lowest, highest):
    feeds = {"a": real(2), "b": real(3), "i": np.array(0)}
    model = make_model("s = SequenceConstruct(a, b) " + use, feeds)
    for position in range(lowest - 2, highest + 3):
        feeds["i"] = np.array(position)
        if lowest <= position <= highest:
            assert_close(run_onnx(model, feeds)[0], run_ort(model, feeds)[0], 0)
        else:
            with pytest.raises(OVError, match="outside"):
                run_onnx(model, feeds)


@pytest.mark.parametrize("body", ["y = Squeeze <axes = [0]> (x)", "y = ArgMax <axis = 1> (x)"])
def test_sizes_that_an_op_cannot_take_fail_when_they_come(body):
    model = make_model(body, {"x": real(1, 3)}, opset=11, shape_of=unknown_sizes)
    assert run_onnx(model, [real(1, 3)])[0].size
    with pytest.raises(OVError):
        run_onnx(model, [real(2, 3) if "Squeeze" in body else real(2, 0)])


def test_group_norm_with_a_scale_for_each_group():
    scale, bias = real(2), real(2)
    body = "y = GroupNormalization <num_groups = 2> (x, s, b)"
    (got,) = run_onnx(make_model(body, {"x": IMAGE}, {"s": scale, "b": bias}), [IMAGE])
    x = IMAGE.reshape(2, 2, -1).astype(float)
    x = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
    assert_close(got, (x * scale[:, None] + bias[:, None]).reshape(IMAGE.shape))


@pytest.mark.parametrize(
    "attrs",
    [
        'auto_pad = "SAME_UPPER"',
        'auto_pad = "SAME_LOWER", dilations = [1, 2]',
        "output_shape = [14, 11]",
        'output_shape = [12, 13], auto_pad = "SAME_UPPER"',
        "pads = [1, 0, 2, 1], output_padding = [1, 0], group = 2",
    ],
)
def test_transposed_convolution(attrs):
    body = f"y = ConvTranspose <strides = [2, 2], {attrs}> (x, w, b)"
    constants = {"b": real(6 if "group" in attrs else 3)}
    assert_matches_ort(body, {"x": IMAGE}, constants | {"w": real(4, 3, 3, 3)})
    assert_matches_ort(body, {"x": IMAGE, "w": real(4, 3, 3, 3)}, constants)


EQUATIONS = """ij,jk ij,kj->ki bhqd,bhkd->bhqk bqhd,bkhd->bhqk abc,cde->abde abcd,cde->eab i,j i,i
    ii iji->j iii->i ...ij,...jk->...ik i...,i...->... ij,jk,kl->li ab,ab,ab->b ij-> ,ij
    ijk,i->k Ba,aA"""


@pytest.mark.parametrize("equation", EQUATIONS.split())
def test_einsum(equation):
    terms = equation.split("->")[0].replace("...", "xy").split(",")
    feeds = {f"x{i}": real(*[2 + ord(c) % 4 for c in term]) for i, term in enumerate(terms)}
    body = f'y = Einsum <equation = "{equation}"> ({", ".join(feeds)})'
    expected = np.einsum(equation, *[x.astype(float) for x in feeds.values()])
    for shape_of in np.shape, lambda x: [None] * x.ndim:
        assert_close(run_onnx(make_model(body, feeds, shape_of=shape_of), feeds)[0], expected)


def test_einsum_broadcasts_sizes_of_one():
    feeds = {"a": real(2, 1, 3, 1), "b": real(5, 4, 2)}
    model = make_model('y = Einsum <equation = "...ij, ...jk"> (a, b)', feeds)
    assert_close(run_onnx(model, feeds)[0], np.einsum("...ij,...jk", *feeds.values()))


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "ij->k", "ij->ii", "i.j", "ij-i", "ij->i,j"])
def test_a_faulty_equation(equation):
    feeds = {"x": real(2, 2)}
    with pytest.raises(InvalidModelError, match="Einsum node"):
        run_onnx(make_model(f'y = Einsum <equation = "{equation}"> (x)', feeds), feeds)


@pytest.mark.parametrize(
    ("op", "gates", "attrs"),
    [
        ("LSTM", 4, "clip = 2.0"),
        ("GRU", 3, "linear_before_reset = 1"),
        (
            "GRU",
            3,
            'activations = ["HardSigmoid", "Tanh", "Sigmoid", "LeakyRelu"],'
            "activation_alpha = [0.3, 0.1], activation_beta = [0.4]",
        ),
        ("RNN", 1, 'activations = ["Relu", "Tanh"]'),
    ],
)
def test_bidirectional_layers_with_lengths(op, gates, attrs):
    cell = ", h" if op == "LSTM" else ""
    body = f"""y, y2 {cell and ", y3"} = {op} <direction = "bidirectional",
               hidden_size = 5, {attrs}> (x, w, r, b, n, h {cell})"""
    weights = {"w": real(2, gates * 5, 4), "r": real(2, gates * 5, 5), "b": real(2, gates * 10)}
    feeds = {"x": real(6, 3, 4), "n": np.int32([6, 1, 4]), "h": real(2, 3, 5)}
    assert_matches_ort(body, feeds, weights, tolerance=2e-4)


@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("attrs", "peepholes"),
    [("clip = 1.5", "p"), ("input_forget = 1", "p"), ("input_forget = 1", '""')],
)
def test_lstm_with_peepholes_or_coupled_gates(direction, attrs, peepholes):
    body = f"""y, y2, y3 = LSTM <direction = "{direction}", hidden_size = 5, {attrs}>
               (x, w, r, b, n, "", c, {peepholes})"""
    ways = 1 + (direction == "bidirectional")
    sizes = {"w": (20, 4), "r": (20, 5), "b": (40,), "p": (15,)}
    weights = {name: real(ways, *size, scale=0.5) for name, size in sizes.items()}
    feeds = {"x": real(6, 3, 4), "n": np.int32([6, 1, 4]), "c": real(ways, 3, 5)}
    assert_matches_ort(body, feeds, weights, tolerance=2e-4)


@pytest.mark.parametrize("size", [20, 33, 64])
@pytest.mark.parametrize("onesided", [0, 1])
def test_short_time_fourier_transform(size, onesided):
    body = f"y = STFT <onesided = {onesided}> (x, step, w)"
    assert_matches_ort(body, {"x": real(2, 150, 1)}, {"step": 7, "w": real(size)}, tolerance=2e-4)


def test_the_spectrum_of_a_flat_short_frame_has_a_phase():
    x = np.repeat(real(500, 1, 1), 20, axis=1)
    window = np.hanning(21)[:20].astype(np.float32)
    (got,) = run_onnx(make_model("y = STFT(x, step, w)", {"x": x}, {"step": 5, "w": window}), [x])
    expected = np.fft.rfft(x[:, None, :, 0].astype(float) * window)
    np.testing.assert_allclose(got[..., 0], expected.real, rtol=1e-4)
    assert (got[..., 0, 1][got[..., 0, 0] < 0] > 0).all(), "a negative mean has the phase +pi"


def test_random_ops_follow_their_distributions():
    body = """y = RandomNormal <shape = [40000], mean = 3.0, scale = 2.0, seed = 1.0> ()
              y2 = RandomUniformLike <low = -1.0, high = 3.0> (p) y3 = Bernoulli(p)
              y4, y5 = Dropout(p, ratio, training) y6 = Multinomial <sample_size = 40000> (odds)"""
    feeds = {"p": np.full(40000, 0.3, np.float32), "training": np.array(True)}
    model = make_model(body, feeds, {"ratio": 0.25, "odds": np.log(np.float32([[1, 3]]))})
    normal, uniform, coins, dropped, kept, classes = run_onnx(model, feeds)
    moments = [normal.mean(), normal.std(), uniform.mean(), uniform.std()]
    np.testing.assert_allclose(moments, [3, 2, 1, 4 / 12**0.5], atol=0.05)
    np.testing.assert_allclose(
        [x.mean() for x in (coins, kept, classes)], [0.3, 0.75, 0.75], atol=0.02
    )
    assert_close(dropped, kept * 0.4)


TOKENS = real(2, 5, 16)
VECTORS = {"s": real(16), "b": real(16), "c": real(16)}


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("y = com.microsoft.Gelu(x) y2 = com.microsoft.BiasGelu(x, b)", {}),
        ("y = com.microsoft.FastGelu(x, b) y2 = com.microsoft.QuickGelu(x)", {}),
        ("y = SimplifiedLayerNormalization <epsilon = 0.1> (x, s)", {}),
        ('y, "", "", y2 = com.microsoft.SkipLayerNormalization(x, z, s, b, c)', {}),
        ('y, "", "", y2 = com.microsoft.SkipSimplifiedLayerNormalization(x, z, s)', {}),
        ("y = com.microsoft.FusedMatMul <transB = 1, alpha = 0.5> (x, z)", {}),
        ("y = com.microsoft.FusedMatMul <transA = 1, transBatchA = 1, transBatchB = 1> (x, z)", {}),
        (
            'f = Flatten <axis = 2> (x) y = com.microsoft.FusedGemm <activation = "LeakyRelu",'
            "activation_alpha = 0.2> (f, w, b)",
            {"w": real(16, 16)},
        ),
        (
            'y = com.microsoft.FusedConv <activation = "Clip", activation_params = [0.0, 1.0],'
            "pads = [1, 1]> (x, w, d, z)",
            {"w": real(5, 5, 3), "d": real(5)},
        ),
        (
            "y, y2 = com.microsoft.EmbedLayerNormalization(i, t, w, w, w, s, b, m)",
            {
                "i": whole(np.int32, 2, 5, low=0, high=8),
                "t": whole(np.int32, 2, 5, low=0, high=1),
                "m": np.int32([[1] * 5, [1, 1, 0, 0, 0]]),
                "w": real(9, 16),
            },
        ),
        (
            "y = com.microsoft.RotaryEmbedding <interleaved = 1> (x, p, cos, sin)",
            {"p": [3], "cos": real(9, 4), "sin": real(9, 4)},
        ),
        (
            "y = com.microsoft.RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 4>"
            "(x, p, cos, sin)",
            {"p": whole(np.int64, 2, 5, low=0, high=8), "cos": real(9, 2), "sin": real(9, 2)},
        ),
    ],
)
def test_fused_layers(body, constants):
    assert_matches_ort(body, {"x": TOKENS, "z": real(2, 5, 16)}, VECTORS | constants, opset=16)


MASKS = [
    [8, 4],
    [8, 6, 0, 2],
    [[1] * 8, [1, 0, 1, 1, 1, 1, 0, 0]],
    np.tri(5, 8, 2)[None].repeat(2, 0),
]


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_its_projection(mask, causal):
    body = f"""y, y2 = com.microsoft.Attention <num_heads = 2, unidirectional = {causal}>
               (x, w, b, m, past)"""
    feeds = {"x": TOKENS, "m": np.int32(mask), "past": real(2, 2, 2, 3, 8)}
    assert_matches_ort(body, feeds, {"w": real(16, 48, scale=0.25), "b": real(48)})


def test_group_query_attention_with_norms_is_attention_on_normalized_heads():
    feeds = {name: real(1, 3, 16) for name in "qkv"}
    constants = {"last": np.int32([2]), "total": np.int32(3), "a": real(8), "b": real(8)}
    body = """y = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2>
              (q, k, v, "", "", last, total, "", "", "", "", "", "", "", a, b)"""
    (got,) = run_onnx(make_model(body, feeds, constants), feeds)
    for name, scale in "qa", "kb":
        x = feeds[name].reshape(1, 3, 2, 8)
        x = x / np.sqrt((x * x).mean(3, keepdims=True) + 1e-6) * constants[scale]
        feeds[name] = x.reshape(1, 3, 16)
    plain = "y = Attention <q_num_heads = 2, kv_num_heads = 2, is_causal = 1> (q, k, v)"
    assert_close(got, run_ort(make_model(plain, feeds, opset=23), feeds)[0])


def test_multi_head_attention():
    body = """y, y2, y3 = com.microsoft.MultiHeadAttention <num_heads = 2, scale = 0.3>
              (q, k, v, b, m, bias, past_k, past_v)"""
    feeds = {name: real(2, 5, 16) for name in "qkv"} | {"m": np.int32(MASKS[2])}
    feeds |= {"bias": real(1, 2, 5, 8), "past_k": real(2, 2, 3, 8), "past_v": real(2, 2, 3, 8)}
    assert_matches_ort(body, feeds, {"b": real(48)})


@pytest.mark.parametrize(
    "attrs",
    ["scale = 0.2", "do_rotary = 1", "local_window_size = 3, softcap = 2.0", "smooth_softmax = 1"],
)
@pytest.mark.parametrize(("length", "past", "ends"), [(5, 0, [5, 5]), (1, 6, [7, 4]), (3, 4, [7])])
@pytest.mark.parametrize("operands", ["q, k, v", 'packed, "", ""'])
def test_group_query_attention(attrs, length, past, ends, operands):
    tables = ", cos, sin" if "rotary" in attrs else ""
    body = f"""packed = Concat <axis = 2> (q, k, v)
      y, y2, y3 = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {attrs}>
                  ({operands}, past_k, past_v, last, total {tables})"""
    batch = len(ends)
    feeds = {name: real(batch, length, width) for name, width in (("q", 64), ("k", 32), ("v", 32))}
    filled = np.arange(past) < np.array(ends)[:, None] - length
    feeds |= {f"past_{x}": real(batch, 2, past, 16) * filled[:, None, :, None] for x in "kv"}
    feeds |= {"last": np.int32(ends) - 1, "total": np.array(past + length, np.int32)}
    assert_matches_ort(body, feeds, {"cos": real(9, 8), "sin": real(9, 8)})


@pytest.mark.parametrize(("batch", "shared"), [(1, 2), (3, 3), (2, 1)])
@pytest.mark.parametrize("mask_heads", [1, 6])
def test_a_decoding_step_does_not_repeat_its_cache(core, batch, shared, mask_heads):
    body = "y, y2, y3 = Attention(q, k, v, m, past_k, past_v)"
    feeds = {"q": real(batch, 6, 1, 8), "k": real(batch, shared, 1, 8)}
    feeds |= {"v": real(batch, shared, 1, 5), "m": real(batch, mask_heads, 1, 20)}
    feeds |= {"past_k": real(batch, shared, 19, 8), "past_v": real(batch, shared, 19, 5)}
    assert_matches_ort(body, feeds, opset=23)
    model = core.read_model(make_model(body, feeds, opset=23).SerializeToString())
    request = core.compile_model(model, "CPU", {"PERF_COUNT": True}).create_infer_request()
    request.infer(feeds)
    ran = {step.node_type for step in request.profiling_info}
    assert "Attention" in ran
    assert "Broadcast" not in ran


@pytest.mark.parametrize("k", [-(2**63), -2, 3, 2**63 - 1])
def test_triangles_at_any_offset(k):
    feeds = {"x": IMAGE, "k": np.array(k)}
    model = make_model("y = Trilu(x, k) y2 = Trilu <upper = 0> (x, k)", feeds)
    upper, lower = run_onnx(model, feeds)
    near = max(-99, min(k, 99))
    np.testing.assert_array_equal(upper, np.triu(IMAGE, near))
    np.testing.assert_array_equal(lower, np.tril(IMAGE, near))
