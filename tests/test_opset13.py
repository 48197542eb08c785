"""The named builders take OpenVINO's arguments, and build what OpenVINO builds."""

import inspect

import numpy as np
import pytest
from support import assert_close

import pyov
from pyov import errors
from pyov import opset13 as ops

RNG = np.random.default_rng(0)


def real(*shape):
    return RNG.uniform(0.1, 0.9, shape).astype(np.float32)


F = np.float32
X, ROWS, ONES, ZEROS = real(2, 4, 6, 6), real(5, 4), [1, 1], [0, 0]
BITS, TRUTHS = RNG.integers(0, 99, (2, 5), np.int32), real(2, 5) > 0.5
STATE, LENGTHS, STEPS = real(2, 1, 3), np.int32([5, 5]), real(2, 5, 4)
BOXES = F([[[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 5, 1, 6]]])


def weights(gates, *lead):
    return real(*lead, gates * 3, 4), real(*lead, gates * 3, 3), real(*lead, gates * 3)


# The first argument becomes a parameter.
CASES = {
    **dict.fromkeys(
        [
            "abs",
            "absolute",
            "acos",
            "asin",
            "asinh",
            "atan",
            "atanh",
            "ceil",
            "ceiling",
            "cos",
            "cosh",
            "erf",
            "exp",
            "floor",
            "hsigmoid",
            "hswish",
            "is_finite",
            "is_inf",
            "is_nan",
            "log",
            "mish",
            "negative",
            "non_zero",
            "relu",
            "round",
            "shape_of",
            "sigmoid",
            "sign",
            "sin",
            "sinh",
            "softplus",
            "softsign",
            "sqrt",
            "swish",
            "tan",
            "tanh",
            "unique",
        ],
        (ROWS,),
    ),
    **dict.fromkeys(
        [
            "add",
            "divide",
            "equal",
            "floor_mod",
            "greater",
            "greater_equal",
            "less",
            "less_equal",
            "maximum",
            "minimum",
            "mod",
            "multiply",
            "not_equal",
            "power",
            "squared_difference",
            "subtract",
            "prelu",
        ],
        (ROWS, real(4)),
    ),
    **{f"bitwise_{name}": (BITS, BITS[0]) for name in ("and", "or", "xor")},
    **{f"logical_{name}": (TRUTHS, TRUTHS[0]) for name in ("and", "or", "xor")},
    **{
        f"reduce_{name}": (X, [1, 3], True)
        for name in ["l1", "l2", "max", "mean", "min", "prod", "sum"]
    },
    **{f"reduce_logical_{name}": (TRUTHS, 1) for name in ("and", "or")},
    **dict.fromkeys(("dft", "idft", "irdft"), (real(3, 4, 2), [1])),
    **dict.fromkeys(("softmax", "log_softmax"), (X, -1)),
    **dict.fromkeys(("cum_sum", "cumsum"), (ROWS, 1, True, True)),
    "adaptive_avg_pool": (X, np.int32([2, 4])),
    "adaptive_max_pool": (X, np.int32([2, 4]), "i32"),
    "rdft": (ROWS, [1]),
    "acosh": (ROWS + 1,),
    "bitwise_not": (BITS,),
    "logical_not": (TRUTHS,),
    "select": (TRUTHS, real(5), real(2, 1)),
    "clamp": (ROWS, 0.3, 0.6),
    "elu": (-ROWS, 0.5),
    "gelu": (ROWS, "tanh"),
    "selu": (-ROWS, F([1.5]), F([1.1])),
    "hard_sigmoid": (ROWS, F(0.9), F(0.4)),
    "convert": (BITS, np.float32),
    "convert_like": (BITS, ROWS),
    "fake_quantize": (ROWS, F(0), F(1), F(-1), F(1), 5),
    "fake_convert": (ROWS, F(2)),
    "mvn": (X, [2, 3], True, 1e-3, "outside_sqrt"),
    "normalize_l2": (X, [1], 1e-3, "add"),
    "lrn": (X, [1], 0.5, 0.75, 2.0, 3),
    "grn": (X, 0.1),
    "group_normalization": (X, real(4), real(4), 2, 1e-3),
    "batch_norm_inference": (X, real(4), real(4), real(4), real(4), 1e-3),
    "topk": (ROWS, 2, 0, "min", "value"),
    "bucketize": (ROWS, F([0.3, 0.5]), "i32"),
    "reshape": (X, [0, -1], True),
    "squeeze": (STATE, [1]),
    "unsqueeze": (ROWS, [0, 3]),
    "transpose": (X, [3, 0, 2, 1]),
    "depth_to_space": (X, "depth_first", 2),
    "space_to_depth": (X, "blocks_first", 2),
    "shuffle_channels": (X, 1, 2),
    "space_to_batch": (X, [1, 1, 2, 2], [0] * 4, [0, 0, 2, 0]),
    "batch_to_space": (X, [1, 1, 2, 1], [0] * 4, [0, 0, 1, 0]),
    "split": (X, 2, 3),
    "variadic_split": (X, 1, [1, -1]),
    "slice": (X, [4], [0], [-2], [3]),
    "strided_slice": (X, [1, 1], [2, 3], ONES, [0, 1], [0, 0], None, [1, 0]),
    "tile": (ROWS, [2, 3]),
    "roll": (ROWS, [1], [0]),
    "reverse_sequence": (STEPS, np.int32([3, 4]), 0, 1),
    "range": (F(1), F(4), F(0.5), "f32"),
    "one_hot": (BITS % 4, 4, F(3), F(1), -1),
    "eye": (np.int32(3), np.int32(4), np.int32(1), "f32", np.int32([2])),
    "gather": (X, [3, 0], 1),
    "gather_elements": (ROWS, BITS[:, :4] % 5),
    "gather_nd": (X, [[0, 1], [1, 3]]),
    "scatter_update": (ROWS, [1, 3], real(2, 4), 0),
    "scatter_nd_update": (ROWS, [[1], [3]], real(2, 4)),
    "scatter_elements_update": (ROWS, BITS[:, :4] % 5, real(2, 4), 0, "sum"),
    "pad": (ROWS, [1, 0], [0, 2], "constant", F(9)),
    "broadcast": (real(5), [5, 3], [0], "EXPLICIT"),
    "interpolate": (X, [2, 4, 9, 4], "linear_onnx", "sizes"),
    "grid_sample": (X, real(2, 3, 3, 2), {"align_corners": True, "padding_mode": "border"}),
    "roi_align": (X, F([[0, 0, 4, 5]]), np.int32([1]), 2, 3, 2, 1.0, "avg"),
    "non_max_suppression": (BOXES, F([[[0.9, 0.8, 0.7]]]), 3, F(0.5)),
    "matmul": (ROWS, real(3, 4), False, True),
    "convolution": (X, real(3, 4, 3, 3), [2, 1], ONES, ZEROS, ONES),
    "group_convolution": (X, real(2, 3, 2, 3, 3), ONES, ZEROS, ZEROS, ONES, "SAME_UPPER"),
    "convolution_backprop_data": (X, real(4, 3, 2, 2), [2, 2]),
    "group_convolution_backprop_data": (X, real(2, 2, 3, 2, 2), [2, 2]),
    "max_pool": (X, [2, 2], ONES, ZEROS, ONES, [3, 2]),
    "avg_pool": (X, [2, 2], ONES, ZEROS, [3, 2], False),
    "embedding_bag_packed_sum": (ROWS, BITS % 5),
    "embedding_bag_offsets_sum": (ROWS, BITS[0] % 5, np.int32([0, 2])),
    "embedding_segments_sum": (ROWS, BITS[0] % 5, np.int32([0, 0, 1, 2, 2]), np.int32(3)),
    "scaled_dot_product_attention": (X, real(*X.shape), real(*X.shape), None, None, True),
    "lstm_sequence": (STEPS, STATE, STATE, LENGTHS, *weights(4, 1), 3, "forward"),
    "gru_sequence": (STEPS, STATE, LENGTHS, *weights(3, 1), 3, "reverse"),
    "rnn_sequence": (STEPS, STATE, LENGTHS, *weights(1, 1), 3, "forward"),
    "lstm_cell": (ROWS, real(5, 3), real(5, 3), *weights(4), 3),
    "gru_cell": (ROWS, real(5, 3), *weights(3), 3),
    "rnn_cell": (ROWS, real(5, 3), *weights(1), 3, ["relu"], [], []),
    "concat": ([ROWS, real(2, 4)], 0),
    "einsum": ([ROWS, real(4, 2)], "ij,jk->ki"),
}


@pytest.mark.parametrize("name", CASES)
def test_builds_what_openvino_builds(name):
    openvino = pytest.importorskip("openvino")
    first, *rest = CASES[name]
    x, others = (first[0], first[1:]) if isinstance(first, list) else (first, None)
    results = []
    for ov in (pyov, openvino):
        parameter = ov.opset13.parameter(list(x.shape), x.dtype)
        node = getattr(ov.opset13, name)(
            parameter if others is None else [parameter, *others], *rest
        )
        model = ov.Model(node.outputs(), [parameter])
        compiled = ov.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        results.append(compiled(np.asarray(x)).to_tuple())
    for ours, theirs in zip(*results, strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs)


def test_arguments_have_openvinos_names_and_order():
    theirs = pytest.importorskip("openvino").opset13
    for name in [*CASES, "multinomial", "random_uniform", "parameter", "result"]:
        ours = list(inspect.signature(getattr(ops, name)).parameters)
        wanted = list(inspect.signature(getattr(theirs, name)).parameters)
        assert ours[: len(wanted)] == wanted or (wanted[0], ours[-1]) == ("data", "data"), name


def test_operators_give_plain_numbers_the_type_of_the_node():
    x = ops.parameter([5, 4])
    y = -(2 - x) * 3 / (x.output(0) + np.ones(4)) ** 2 @ np.eye(4) + np.ones(4) * x
    expected = -(2 - ROWS) * 3 / (ROWS + 1) ** 2 + ROWS
    assert_close(pyov.compile_model(pyov.Model(y))(ROWS)[0], expected)
    with pytest.raises(errors.MismatchError, match=r"int32, which cannot hold .* 0\.5"):
        ops.parameter([2], np.int32) * 0.5


def test_shapes_are_inferred_through_shape_arithmetic():
    x = ops.parameter([-1, 6, 7])
    dims = ops.concat([ops.gather(ops.shape_of(x), [2, 0], 0), [3, 2]], 0)
    assert ops.reshape(x, dims, False).get_output_partial_shape(0) == [7, -1, 3, 2]


def test_bodies_are_models():
    def branch(make):
        x = ops.parameter([5, 4])
        return pyov.Model([make(x)], [x])

    flag, x = ops.parameter([], bool), ops.parameter([5, 4])
    choice = ops.node("If", [flag, x], then_body=branch(ops.exp), else_body=branch(ops.negative))
    assert choice.get_then_body().get_ops()[1].get_type_name() == "Exp"
    compiled = pyov.compile_model(pyov.Model(choice, [flag, x]))
    assert_close(compiled([True, ROWS])[0], np.exp(ROWS))
    assert_close(compiled([False, ROWS])[0], -ROWS)


def test_an_edit_reaches_every_model_that_shares_the_node():
    x = ops.parameter([5, 4])
    shares = ops.softmax(x, 0)
    models = [pyov.Model([shares], [x]), pyov.Model([shares + 0], [x])]
    before = pyov.compile_model(models[0])
    shares.set_axis(1)
    for model in models:
        assert_close(pyov.compile_model(model)(ROWS)[0].sum(1), np.ones(5))
    assert_close(before(ROWS)[0].sum(0), np.ones(4))


def test_constants_of_types_that_numpy_lacks():
    packed = ops.constant([[1, 2, 15]], pyov.Type.u4)
    assert packed.data.tolist() == [0x21, 0x0F]
    assert packed.get_vector().tolist() == [1, 2, 15]
    assert ops.constant(1.5, pyov.Type.bf16).data.view(np.uint16) == 0x3FC0
    assert pyov.op.Constant(pyov.Type.i8, [2, 2], [7]).data.tolist() == [[7, 7], [7, 7]]
    with pytest.raises(errors.MismatchError, match="u4, which cannot hold the int64 value 16"):
        ops.constant([16], pyov.Type.u4)


def test_mistakes_are_reported_where_they_are_made():
    x, other = ops.parameter([5, 4]), ops.parameter([5, 4], name="other")
    with pytest.raises(errors.MismatchError, match="MatMul"):
        ops.matmul(x, x, False, False)
    with pytest.raises(errors.InvalidArgumentError, match="no attribute 'axes'; it has axis"):
        ops.node("Softmax", [x], axes=1)
    with pytest.raises(errors.InvalidArgumentError, match="'axis' cannot be 'last'"):
        ops.softmax(x, "last")
    with pytest.raises(NotImplementedError, match="Frobnicate"):
        ops.node("Frobnicate", [x])
    with pytest.raises(errors.InvalidArgumentError, match="has 2 outputs"):
        ops.relu(ops.split(x, 1, 2))
    with pytest.raises(errors.InvalidArgumentError, match=r"unlisted parameters.*other"):
        pyov.Model([x + other], [x])
    first = ops.relu(x)
    model = pyov.Model([last := ops.relu(first)], [x])
    first.set_argument(0, last)
    with pytest.raises(errors.InvalidArgumentError, match="depends on its own output"):
        pyov.compile_model(model)


def test_a_long_chain_needs_no_recursion():
    x = y = ops.parameter([1])
    for _ in range(3001):
        y = ops.negative(y)
    assert pyov.compile_model(pyov.Model([y], [x]))([2.0])[0] == -2
