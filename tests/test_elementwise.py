"""Elementwise ops and conversions, against NumPy."""

import math

import numpy as np
import pytest
from arithmetic import (
    SPECIALS,
    assert_close,
    assert_same,
    compiled,
    node,
    noise,
    run,
    run_all,
)

import pyov

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
INTEGERS = [
    np.int8,
    np.uint8,
    np.int16,
    np.uint16,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
]
REALS = [np.float32, np.float64]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def reals(dtype):
    rng = np.random.default_rng(1)
    spread = 10 ** rng.uniform(-8, 8, 600) * rng.choice([-1, 1], 600)
    parts = [SPECIALS, spread, rng.uniform(-1, 1, 300), np.arange(-95, 95, 0.25)]
    return np.concatenate(parts).astype(dtype)


def integers(dtype, seed=0):
    info, rng = np.iinfo(dtype), np.random.default_rng(seed)
    edges = np.array([info.min, info.max, 0, 1, info.max - 1], dtype)
    small = rng.integers(-9, 9, 90).astype(dtype)
    return np.concatenate([edges, small, rng.integers(info.min, info.max, 40, dtype)])


UNARY = {
    "Abs": np.abs, "Negative": np.negative, "Sign": np.sign, "Floor": np.floor, "Ceiling": np.ceil,
    "Round": np.rint, "Sqrt": np.sqrt, "Exp": np.exp, "Log": np.log, "Erf": erf, "Sin": np.sin,
    "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan,
    "Sinh": np.sinh, "Cosh": np.cosh, "Tanh": np.tanh, "Asinh": np.arcsinh, "Acosh": np.arccosh,
    "Atanh": np.arctanh, "Sigmoid": sigmoid, "Relu": lambda x: np.maximum(x, 0),
    "SoftPlus": lambda x: np.logaddexp(x, 0), "SoftSign": lambda x: x / (1 + abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)), "Swish": lambda x: x * sigmoid(x),
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
}  # fmt: skip


@pytest.mark.parametrize("op", UNARY)
def test_unary_functions_are_accurate_everywhere(op):
    for dtype, rtol, atol in [(np.float32, 1e-6, 1e-36), (np.float64, 1e-13, 1e-300)]:
        x = reals(dtype)
        assert_close(run(op, x), UNARY[op](x.astype(np.float64)), rtol, atol)


@pytest.mark.parametrize("dtype", REALS)
def test_activations_with_parameters(dtype):
    x = np.concatenate([noise(500, dtype=dtype) * 4, np.array([np.nan, np.inf, 0, 50], dtype)])
    d = x.astype(np.float64)
    one, ramp = (lambda c: np.array([c], dtype)), np.clip(d + 3, 0, 6) / 6
    cubic = math.sqrt(2 / math.pi) * (d + 0.044715 * d**3)
    cases = [
        (run("Gelu", x), d * erfc(-d / math.sqrt(2)) / 2),
        (run("Gelu", x, approximation_mode="TANH"), d * (1 + np.tanh(cubic)) / 2),
        (run("HSwish", x), d * ramp),
        (run("HSigmoid", x), ramp),
        (run("HardSigmoid", x, one(0.25), one(0.375)), np.clip(d / 4 + 0.375, 0, 1)),
        (run("Selu", x, one(1.5), one(2)), 2 * np.where(d > 0, d, 1.5 * np.expm1(d))),
        (run("Swish", x, one(1.75)), d * sigmoid(1.75 * d)),
        (run("Elu", x, alpha=0.5), np.where(d > 0, d, np.expm1(d) / 2)),
        (run("Clamp", x, min=-1.0, max=2.0), np.clip(d, -1, 2)),
    ]
    for found, expected in cases:
        assert_close(found, expected, *((2e-6, 5e-7) if dtype == np.float32 else (1e-13, 1e-14)))


@pytest.mark.parametrize("dtype", [np.float16, *REALS])
def test_classification_and_rounding(dtype):
    x = reals(dtype)
    assert_same(run("IsNaN", x), np.isnan(x))
    assert_same(run("IsFinite", x), np.isfinite(x))
    assert_same(run("IsInf", x), np.isinf(x))
    assert_same(run("IsInf", x, detect_negative=False), x == np.inf)
    assert_same(run("IsInf", x, detect_positive=False), x == -np.inf)
    away = np.copysign(np.floor(abs(x.astype(np.float64)) + 0.5), x).astype(dtype)
    assert_same(run("Round", x, mode="half_away_from_zero"), away)


SHARED = {
    "Add": np.add, "Subtract": np.subtract, "Multiply": np.multiply, "Mod": np.fmod,
    "FloorMod": np.mod, "Minimum": np.minimum, "Maximum": np.maximum, "Equal": np.equal,
    "NotEqual": np.not_equal, "Less": np.less, "LessEqual": np.less_equal, "Greater": np.greater,
    "GreaterEqual": np.greater_equal, "SquaredDifference": lambda a, b: (a - b) * (a - b),
}  # fmt: skip
ON_INTEGERS = SHARED | {
    "Divide": np.floor_divide, "BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor, "BitwiseLeftShift": np.left_shift,
    "BitwiseRightShift": np.right_shift,
}  # fmt: skip


@pytest.mark.parametrize("dtype", REALS)
def test_binary_ops_on_reals_are_exact(dtype):
    a, b = reals(dtype)[:70, None], reals(dtype)[:45]
    table = SHARED | {"Divide": np.divide}
    found = run_all(lambda x, y: [node(op, x, y) for op in table], a, b)
    for result, function in zip(found, table.values(), strict=True):
        assert_same(result, function(a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ops_on_integers_wrap_and_never_trap(dtype):
    a, b = integers(dtype)[:, None], integers(dtype, 1)
    found = run_all(lambda x, y: [node(op, x, y) for op in ON_INTEGERS], a, b)
    for result, function in zip(found, ON_INTEGERS.values(), strict=True):
        assert_same(result, function(a, b))
    for op in ("Abs", "Negative", "Sign", "Relu"):
        assert_same(run(op, b), UNARY[op](b))
    assert_same(run("BitwiseNot", b), ~b)
    assert_same(run("Clamp", b, min=0.5, max=7.5), np.clip(b, 1, 7))
    assert_same(run("Clamp", b, min=-1e30, max=1e30), b)
    exponents = np.arange(9, dtype=dtype)
    assert_same(run("Power", a, exponents), a**exponents)


def test_truncating_division_and_negative_powers():
    a, b = np.array([7, -7, 7, -7, 5]), np.array([2, 2, -2, -2, 0])
    assert_same(run("Divide", a, b, m_pythondiv=False), [3, -3, -3, 3, 0])
    assert_same(
        run("Power", np.array([1, -1, -1, 2]), np.array([-3, -3, -2, -1])),
        [1, -1, 1, 0],
    )


def test_power_is_exact_where_it_can_be():
    a = np.concatenate([reals(np.float32)[:200], np.arange(-9, 10, dtype=np.float32)])[:, None]
    b = np.array([*SPECIALS, 2, 3, -3, 7, 0.75, -0.75, 40, 1e9], np.float32)
    assert_close(run("Power", a, b), a.astype(np.float64) ** b, 1.3e-7, 1e-44)
    whole = np.arange(-9, 10, dtype=np.float32)[:, None], np.arange(8, dtype=np.float32)
    assert_same(
        run("Power", *whole),
        (whole[0].astype(np.float64) ** whole[1]).astype(np.float32),
    )


def test_logic():
    a, b = noise(7, 1, 75) > 0, noise(3, 75, seed=1) > 0
    for op, function in [
        ("And", np.logical_and),
        ("Or", np.logical_or),
        ("Xor", np.logical_xor),
    ]:
        assert_same(run("Logical" + op, a, b), function(a, b))
        assert_same(run("Bitwise" + op, a, b), function(a, b))
    assert_same(run("LogicalNot", a), ~a)
    assert_same(run("BitwiseNot", a), ~a)
    assert_same(run("Equal", a, b), a == b)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.float16, np.float32, np.int64])
def test_select(dtype):
    a, b = (noise(5, 1, 67) * 9).astype(dtype), (noise(3, 1, seed=1) * 9).astype(dtype)
    for condition in (noise(3, 67, seed=2) > 0, noise(5, 3, 1, seed=3) > 0):
        assert_same(run("Select", condition, a, b), np.where(condition, a, b))


def test_broadcasting_of_random_shapes():
    rng = np.random.default_rng(2)
    pairs = [
        ((), ()),
        ((0, 3), (3,)),
        ((2, 0), ()),
        ((90, 70, 3), (3,)),
        ((3, 700, 5), (3, 1, 5)),
    ]
    pairs += [((3, 40000), (3, 1)), ((40000,), (2, 1)), ((900, 3), (900, 1))]
    while len(pairs) < 120:
        full = rng.choice([1, 2, 3, 5, 16, 17, 40, 130], rng.integers(1, 6))
        if full.prod() < 100_000:
            thinned = np.where(rng.random((2, len(full))) < 0.35, 1, full)
            pairs.append((tuple(thinned[0]), tuple(thinned[1][rng.integers(len(full)) :])))

    def build(x, y):
        mixed = node("Multiply", node("Subtract", y, x), y)
        return [node("Subtract", x, y), node("Select", node("Less", x, y), mixed, x)]

    model = compiled(build, [noise(1)] * 2, [pyov.PartialShape.dynamic()] * 2)
    for shapes in pairs:
        a, b = noise(*shapes[0]), noise(*shapes[1], seed=1)
        found = model([a, b])
        assert_same(found[0], a - b)
        assert_same(found[1], np.where(a < b, (b - a) * b, a))


@pytest.mark.parametrize("shapes", [None, [[-1, -1, -1], [-1]]])
def test_a_vector_of_slopes_runs_along_the_channels(shapes):
    x = noise(2, 3, 5)
    for slope, aligned in [
        (noise(3), noise(3)[:, None]),
        (noise(5), noise(5)),
        (noise(1), noise(1)),
    ]:
        found = run_all(lambda *v: node("PRelu", *v), x, slope, shapes=shapes)[0]
        assert_same(found, np.where(x < 0, x * aligned, x))


@pytest.mark.parametrize("source", [np.bool_, *INTEGERS, np.float16, *REALS])
def test_convert_between_all_plain_types(source):
    targets = [np.bool_, *INTEGERS, np.float16, *REALS]
    whole = np.issubdtype(source, np.integer)
    x = np.resize(integers(source) if whole else reals(source), 2501)
    found = run_all(
        lambda v: [node("Convert", v, destination_type=pyov.Type(t)) for t in targets],
        x,
    )
    for result, target in zip(found, targets, strict=True):
        if np.issubdtype(source, np.floating) and np.issubdtype(target, np.integer):
            top = 2**64 - 1 if target == np.uint64 else 2**63 - 1
            held = [max(-(2**63), min(top, int(v))) % 2**64 for v in np.nan_to_num(x.astype(float))]
            assert_same(result, np.array(held, np.uint64).astype(target))
        else:
            assert_same(result, x.astype(target))


@pytest.mark.parametrize(
    ("name", "reference", "limit"),
    [("bf16", "bfloat16", 1e30), ("f8e4m3", "float8_e4m3fn", 448), ("f8e5m2", "float8_e5m2", 57344),
     ("f4e2m1", "float4_e2m1fn", 6), ("i4", "int4", 7), ("u4", "uint4", 15), ("u2", "uint2", 3)],
)  # fmt: skip
def test_convert_through_narrow_types(name, reference, limit):
    narrow = getattr(pytest.importorskip("ml_dtypes"), reference)
    x = np.clip(noise(20001) * np.resize([0.01, 1, 100], 20001), -limit, limit).astype(np.float32)
    x = abs(x) if name[0] == "u" else x

    def build(v):
        there = node("Convert", v, destination_type=getattr(pyov.Type, name))
        return [node("Convert", there, destination_type=t) for t in (pyov.Type.f32, pyov.Type.f16)]

    for size in (5, 20001):
        for found in run_all(build, x[:size]):
            assert_same(found, x[:size].astype(narrow).astype(np.float32).astype(found.dtype))
    if name.startswith("f8"):
        scale, shift = np.float32(2), np.float32(0.25)
        rounded = np.clip((x * scale - shift).astype(np.float16), -limit, limit).astype(narrow)
        found = run("FakeConvert", x, scale, shift, destination_type=name)
        assert_same(found, (rounded.astype(np.float32) + shift) / scale)


def test_convert_like():
    assert_same(run("ConvertLike", np.float32([1.5, -2.5]), np.int8([[1]])), np.int8([1, -2]))


@pytest.mark.parametrize("dtype", REALS)
def test_fake_quantize(dtype):
    x, low = noise(2, 3, 37, dtype=dtype), np.array([[-1], [-0.5], [0]], dtype)
    high, bottom, top = dtype(1.25), dtype(-3), dtype(5)
    inside = np.rint((x - low) / (high - low) * 15) / 15 * (top - bottom) + bottom
    expected = np.where(x <= low, bottom, np.where(x > high, top, inside))
    assert_same(run("FakeQuantize", x, low, high, bottom, top, levels=16), expected)


@pytest.mark.parametrize(
    ("op", "arrays", "attrs", "message"),
    [
        ("Add", [noise(2), np.arange(2)], {}, "i64, expected f32"),
        ("Add", [noise(2), noise(3)], {}, r"\[2\].*\[3\]"),
        ("Add", [noise(2), noise(1)], {"auto_broadcast": "none"}, "no broadcasting"),
        ("LogicalNot", [noise(2)], {}, "f32, expected boolean"),
        ("BitwiseNot", [noise(2)], {}, "expected an integer type"),
        ("Select", [noise(2)] * 3, {}, "condition is f32"),
        ("PRelu", [noise(2, 3), noise(4)], {}, "does not broadcast"),
        ("FakeQuantize", [noise(1)] * 5, {"levels": 1}, "at least 2"),
    ],
)
def test_bad_operands_are_named(op, arrays, attrs, message):
    with pytest.raises(RuntimeError, match=message):
        run(op, *arrays, **attrs)
