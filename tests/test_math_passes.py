"""The passes over arithmetic: each fires where it should, not elsewhere, and keeps the results."""

import functools

import numpy as np
import pytest
from arithmetic import assert_close, assert_same, compiled, node, noise, run_all, steps
from onnx_text import assert_matches_ort

import pyov

add, sub, mul, div, power = (
    functools.partial(node, op) for op in ("Add", "Subtract", "Multiply", "Divide", "Power")
)
GAMMA, BETA = noise(24, seed=5), noise(24, seed=6)


def convert(x, name):
    return node("Convert", x, destination_type=getattr(pyov.Type, name))


def mean(x, axis=-1, keep=True):
    return node("ReduceMean", x, [axis], keep_dims=keep)


def reshape(x, *dims):
    return node("Reshape", x, list(dims), special_zero=False)


def ops_run(build, *arrays, shapes=None):
    """The ops that run, once the results are seen to be those of the graph as it was written."""
    found, ran = steps(build, *arrays, shapes=shapes)
    for result, plain in zip(found, run_all(build, *arrays, PYOV_OPTIMIZE=False), strict=True):
        assert_close(result, plain, 2e-5, 2e-5)
    return ran


def cubic(x, factor=0.044715):
    return mul(add(x, mul(power(x, 3.0), factor)), 0.7978845608)


def ramp(x, top=6.0):
    return node("Clamp", add(x, 3.0), min=0.0, max=top)


ACTIVATIONS = [
    ("Gelu", lambda x: mul(mul(x, add(node("Erf", div(x, 1.4142135)), 1.0)), 0.5)),
    ("Gelu", lambda x: mul(mul(0.5, x), add(1.0, node("Erf", mul(x, 0.70710678))))),
    (
        "Gelu",
        lambda x: mul(mul(x, 0.5), sub(1.0, node("Erf", mul(node("Negative", x), 0.70710678)))),
    ),
    ("Gelu", lambda x: mul(x, mul(0.5, add(1.0, node("Tanh", cubic(x)))))),
    ("Swish", lambda x: mul(node("Sigmoid", x), x)),
    ("Swish", lambda x: mul(x, node("Sigmoid", mul(x, 1.702)))),
    ("HSwish", lambda x: div(mul(x, ramp(x)), 6.0)),
    ("HSwish", lambda x: mul(x, node("HardSigmoid", x, 1 / 6, 0.5))),
    (
        "HSwish",
        lambda x: mul(x, div(node("Minimum", node("Relu", add(x, 3.0)), 6.0), 6.0)),
    ),
    ("Mish", lambda x: mul(x, node("Tanh", node("SoftPlus", x)))),
    (
        "FusedElementwise",
        lambda x: mul(mul(x, add(node("Erf", div(x, 1.41)), 1.0)), 0.5),
    ),
    ("FusedElementwise", lambda x: mul(x, add(1.0, node("Tanh", cubic(x, 0.05))))),
    ("FusedElementwise", lambda x: mul(x, node("Sigmoid", add(x, 1.0)))),
    ("FusedElementwise", lambda x: div(mul(x, ramp(x, 5.0)), 6.0)),
    ("FusedElementwise", lambda x: div(x, node("Sigmoid", x))),
    (
        "FusedElementwise",
        lambda x: mul(x, node("Sigmoid", mul(x, np.ones((1, 1, 1), np.float32)))),
    ),
]


@pytest.mark.parametrize(("op", "build"), ACTIVATIONS)
def test_spelled_out_activations(op, build):
    assert ops_run(build, noise(5, 24) * 3) == [op]


def torch_norm(x, axis=-1, other_axis=None):
    centered = sub(x, mean(x, axis))
    variance = mean(power(centered, 2.0), axis if other_axis is None else other_axis)
    return div(centered, node("Sqrt", add(variance, 1e-5)))


def keras_norm(x):
    center = mean(x)
    variance = mean(node("SquaredDifference", x, center))
    gain = mul(div(1.0, node("Sqrt", add(variance, 1e-3))), GAMMA)
    return add(mul(x, gain), sub(BETA, mul(center, gain)))


def flax_norm(x, axis=2, dims=(-1, 24, 1)):
    center, squares = (mul(node("ReduceSum", v, [axis]), 1 / 24) for v in (x, mul(x, x)))
    variance = node("Maximum", 0.0, sub(squares, mul(center, center)))
    gain = mul(power(add(reshape(variance, *dims), 1e-6), -0.5), GAMMA)
    return add(mul(sub(x, reshape(center, *dims)), gain), BETA)


def spelled_softmax(x, axis=1):
    powers = node("Exp", sub(x, node("ReduceMax", x, [1], keep_dims=True)))
    return div(powers, node("ReduceSum", powers, [axis], keep_dims=True))


@pytest.mark.parametrize(
    ("ran", "build"),
    [
        (["LayerNorm"], lambda x: add(mul(torch_norm(x), GAMMA), BETA)),
        (["LayerNorm"], lambda x: mul(sub(node("MVN", x, [2], eps=1e-5), BETA), 0.3)),
        (["LayerNorm"], keras_norm),
        (["LayerNorm"], flax_norm),
        (
            ["LayerNorm"],
            lambda x: mul(GAMMA, mul(x, div(1.0, node("Sqrt", add(mean(power(x, 2.0)), 1e-6))))),
        ),
        (["LayerNorm", "Multiply"], lambda x: mul(torch_norm(x), GAMMA[:, None])),
        (["MVN"], lambda x: torch_norm(x, 1)),
        (["MVN", "FusedElementwise"], lambda x: flax_norm(x, 1, (-1, 1, 24))),
        (["Softmax"], spelled_softmax),
    ],
)
def test_spelled_out_norms(ran, build):
    assert ops_run(build, noise(2, 24, 24) + 1, shapes=[[-1, 24, 24]]) == ran


@pytest.mark.parametrize(
    "build",
    [
        lambda x: torch_norm(x, 2, 1),
        lambda x: flax_norm(x, 2, (-1, 1, 24)),
        lambda x: spelled_softmax(x, 2),
        lambda x: div(x, node("Sqrt", mean(mul(x, x), keep=False))),
    ],
)
def test_lookalikes_of_norms_are_left_alone(build):
    assert not {"LayerNorm", "MVN", "Softmax"} & set(ops_run(build, noise(24, 24, 24) + 1))


@pytest.mark.parametrize(
    ("ran", "build"),
    [
        (
            ["Abs"],
            lambda x: node("Abs", convert(add(mul(np.ones(24, np.float32), x), 0.0), "f32")),
        ),
        (["Abs"], lambda x: node("Abs", convert(convert(x, "f64"), "f32"))),
        (["Multiply"], lambda x: mul(x, np.ones((2, 1, 1), np.float32))),
        (["Multiply"], lambda x: power(x, 2.0)),
        (["Multiply"], lambda x: div(mul(mul(x, 3.0), GAMMA), 7.0)),
        (["Add"], lambda x: sub(add(x, BETA), 2.0)),
        (["Clamp"], lambda x: node("Minimum", node("Maximum", x, -1.0), 0.5)),
        (
            ["FusedElementwise"],
            lambda x: node("Maximum", node("Minimum", x, -1.0), 0.5),
        ),
        (["FusedElementwise"], lambda x: convert(convert(x, "f16"), "f32")),
        (["FusedElementwise"], lambda x: sub(add(x, 12582912.0), 12582912.0)),
        (["FusedElementwise"], lambda x: mul(mul(mul(x, 1e-30), 1e30), 1e30)),
        (["FusedElementwise"], lambda x: mul(add(mul(x, GAMMA), BETA), 3.0)),
    ],
)
def test_simplification(ran, build):
    assert ops_run(build, noise(5, 24)) == ran


def test_a_division_that_is_rounded_stays_exact():
    x = np.arange(1, 400, dtype=np.float32) * 41
    assert_same(run_all(lambda v: node("Floor", div(v, 41.0)), x)[0], x / 41)


@pytest.mark.parametrize(
    "between",
    [
        "b = Div(x, c) a = ReduceMax(b)",
        "b = Div(x, c) a = CumSum(b, zero)",
        "b = Div(x, c) a, i = TopK(b, one)",
        "b = Div(x, c) a = If(flag) <then_branch = t () => (float[] p) { p = Floor(b) },"
        " else_branch = e () => (float[] q) { q = Neg(b) }>",
        "a = If(flag) <then_branch = t () => (float[] p) { p = Div(x, c) },"
        " else_branch = e () => (float[] q) { q = Neg(x) }>",
    ],
)
def test_a_division_stays_exact_through_reductions_and_bodies(between):
    feeds, constants = {"x": [41.0, 41.0], "flag": True}, {"c": 41.0, "zero": 0, "one": [1]}
    (y,) = assert_matches_ort(between + " y = Floor(a)", feeds, constants)
    assert y.flat[0] == 1


def test_random_chains_keep_their_bits():
    rng = np.random.default_rng(3)
    arrays = [noise(*shape, seed=i) for i, shape in enumerate([(70, 45), (45,), (70, 1), ()] * 3)]
    unary, binary = (
        ["Abs", "Tanh", "Sin", "Floor"],
        ["Add", "Multiply", "Add", "Subtract", "Maximum", "Less"],
    )

    def build(*inputs, plan):
        values = list(inputs)
        for op, a, b in plan:
            operands = [values[-a], values[-b]]
            made = node(op, *operands[: 1 if op in unary else 2])
            values.append(convert(convert(made, "i16"), "f32") if op == "Less" else made)
        return [values[-1], values[-6]]

    for _ in range(25):
        plan = [
            (rng.choice(unary + binary * 2), rng.integers(1, 3), rng.integers(1, 13))
            for _ in range(60)
        ]
        graph = functools.partial(build, plan=plan)
        fused, ran = steps(graph, *arrays)
        assert "FusedElementwise" in ran
        for result, plain in zip(fused, run_all(graph, *arrays, PYOV_OPTIMIZE=False), strict=True):
            assert_same(result, plain)


def test_narrow_reals_are_rounded_once_and_narrow_integers_each_time():
    x = noise(4, 6).astype(np.float16)
    found = run_all(lambda v: sub(reshape(add(v, 2048.0), 6, 4), 2048.0), x)[0]
    assert_close(found, x.reshape(6, 4), 1e-3, 3e-4)
    small = np.int8([100, -100, 3])
    assert_same(
        run_all(lambda v: node("Maximum", add(v, v), v), small)[0],
        np.int8([100, 56, 6]),
    )


@pytest.mark.parametrize("poisoned", [False, True])
@pytest.mark.parametrize("form", ["Equal", "ignore_negative", "normalize"])
def test_one_hot_rows_times_a_matrix_are_a_lookup(form, poisoned):
    matrix, indices = noise(9, 24), np.arange(-12, 12, dtype=np.int32).reshape(2, 12, 1)
    matrix[4, 4] = np.inf if poisoned else 1

    def build(at):
        if form == "Equal":
            rows = convert(node("Equal", at, np.arange(9, dtype=np.int32)), "f32")
        else:
            rows = node(
                "OneHot",
                at,
                9,
                np.float32(1),
                np.float32(0),
                axis=-1,
                negative_indices_mode=form,
            )
        return node("Tanh", add(node("MatMul", rows, matrix), BETA))

    assert (ops_run(build, indices)[-1] == "Gather") != poisoned


def test_known_dimensions_pass_through_arithmetic():
    def build(x):
        scaled = div(mul(node("ShapeOf", x), [1, 2, 1]), [1, 1, 2])
        chosen = node("Select", node("Equal", scaled, [-1, -1, 2]), [1, 1, 2], scaled)
        return node("Reshape", x, chosen, special_zero=False)

    model = compiled(build, [noise(1)], [[-1, 6, 4]])
    assert model.outputs[0].partial_shape == pyov.PartialShape([-1, 12, 2])
