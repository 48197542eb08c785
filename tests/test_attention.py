"""Fused attention, and the passes that leave rows out, against NumPy in float64."""

import numpy as np
import pytest

import pyov as ov
from pyov import opset13 as ops

pytestmark = pytest.mark.kernels

LOWEST = np.finfo(np.float32).min
BATCH, LENGTH, HEADS, WIDTH, INNER = 6, 70, 4, 128, 2048


def softmax(scores):
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def run(outputs, inputs, arrays):
    """The results, and the op of each step that ran."""
    compiled = ov.compile_model(ov.Model(outputs, inputs), "CPU", {"PERF_COUNT": True})
    request = compiled.create_infer_request()
    results = list(request.infer(arrays).values())
    return results, [step.node_type for step in request.get_profiling_info()]


def heads_of(x, heads, order):
    return ops.transpose(ops.reshape(x, np.array([0, 0, heads, -1]), True), np.array(order))


@pytest.mark.parametrize(
    "queries,keys,depth", [(1, 1, 4), (2, 3, 70), (3, 70, 21), (5, 37, 15), (200, 50, 32)]
)
@pytest.mark.parametrize("form", ["plain", "keys", "heads", "causal", "select", "guarded"])
def test_masks_and_sizes(form, queries, keys, depth):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((2, n, 3 * depth), np.float32) for n in (queries, keys, keys))
    shape = {"keys": (2, 1, 1, keys), "heads": (3, queries, keys)}.get(form, (queries, keys))
    open_keys = np.tri(queries, keys, dtype=bool) if form == "causal" else rng.random(shape) < 0.6
    open_keys.reshape(-1, keys)[0] = form == "causal"
    closed = -np.inf if form == "guarded" else LOWEST
    mask = np.where(open_keys, 0 if form == "select" else rng.random(shape), closed)
    mask = mask.astype(np.float32) * np.float32(form != "plain")

    inputs = [ops.parameter(a.shape, a.dtype) for a in (q, k, v, mask)]
    pq, pk, pv, pmask = inputs
    scores = ops.matmul(heads_of(pq, 3, [0, 2, 1, 3]), heads_of(pk, 3, [0, 2, 3, 1]), False, False)
    scores = scores / np.float32(3)
    if form == "select":
        scores = ops.select(ops.less(pmask, np.float32(-1)), LOWEST, scores)
    elif form != "plain":
        scores = scores + pmask
    weights = ops.softmax(scores, -1)
    if form == "guarded":
        weights = ops.select(ops.is_nan(weights), np.float32(0), weights)
    mixed = ops.matmul(weights, heads_of(pv, 3, [0, 2, 1, 3]), False, False)
    (got,), steps = run([mixed], inputs, [q, k, v, mask])

    q, k, v = (a.astype(np.float64).reshape(2, -1, 3, depth).swapaxes(1, 2) for a in (q, k, v))
    expected = np.nan_to_num(softmax(q @ k.swapaxes(2, 3) / 3 + mask)) @ v
    np.testing.assert_allclose(got, expected, atol=5e-6)
    assert "Attention" in steps
    assert "Softmax" not in steps


@pytest.mark.parametrize("first", ["selected", "added"])
def test_a_selected_fill_replaces_earlier_masks(first):
    """Under a causal mask, left padding leaves the first queries with no open key."""
    arrays = list(np.random.default_rng(0).standard_normal((3, 1, 2, 5, 8), np.float32))
    causal, real = np.tri(5, dtype=bool), np.arange(5) >= 2
    inputs = q, k, v, keys = [ops.parameter(a.shape, a.dtype) for a in [*arrays, real]]
    scores = ops.matmul(q, k, False, True)
    if first == "selected":
        scores = ops.select(causal, scores, LOWEST)
    else:
        scores = scores + np.where(causal, 0, -np.inf).astype(np.float32)
    mixed = ops.matmul(ops.softmax(ops.select(keys, scores, LOWEST), -1), v, False, False)
    (got,), steps = run([mixed], inputs, [*arrays, real])

    q, k, v = np.float64(arrays)
    scores = np.where(causal, q @ k.swapaxes(2, 3), LOWEST if first == "selected" else -np.inf)
    np.testing.assert_allclose(got, softmax(np.where(real, scores, LOWEST)) @ v, atol=5e-6)
    assert "Attention" in steps


def attend(q, k, v, open_keys=None, **config):
    """pyov's result, and NumPy's."""
    inputs = pq, pk, pv = [ops.parameter(a.shape, a.dtype) for a in (q, k, v)]
    scores = ops.matmul(pq, pk, False, True) * np.float32(0.125)
    if open_keys is not None:
        scores = ops.select(open_keys, scores, LOWEST)
    model = ov.Model([ops.matmul(ops.softmax(scores, -1), pv, False, False)], inputs)
    got = ov.compile_model(model, "CPU", config)([q, k, v])[0]
    with np.errstate(invalid="ignore"):
        scores = np.float64(q) @ np.float64(k).swapaxes(1, 2) / 8
        return got, softmax(np.where(True if open_keys is None else open_keys, scores, LOWEST)) @ v


@pytest.mark.parametrize("open_keys", [None, np.arange(203) < 150, np.tri(270, 203, dtype=bool)])
def test_long_sequences_with_operands_of_unlike_size(open_keys):
    rng = np.random.default_rng(2)
    q, k, v = (rng.standard_normal((2, n, 64), np.float32) for n in (270, 203, 203))
    features = (10.0 ** rng.uniform(-4, 4, 64)).astype(np.float32)
    outliers, zeros = v.copy(), q.copy()
    outliers[:, 7] *= 1e4
    zeros[:, ::3] = 0
    for operands in [(q * features, k / features, v * features), (zeros, k + 1, outliers)]:
        got, expected = attend(*operands, open_keys, INFERENCE_NUM_THREADS=1)
        assert np.all(np.abs(got - expected) <= 1e-5 * np.abs(expected).max(1, keepdims=True))
        np.testing.assert_array_equal(attend(*operands, open_keys, INFERENCE_NUM_THREADS=2)[0], got)


def test_infinities_and_nan_reach_only_what_they_should():
    rng = np.random.default_rng(3)
    q, k, v = (rng.standard_normal((2, n, 64), np.float32) for n in (260, 100, 100))
    q[0, 5, 1], q[0, 99, 0], v[1, 3, 9] = np.nan, np.inf, np.nan
    np.testing.assert_allclose(*attend(q, k, v), atol=5e-6)
    k[:, 40] = np.nan
    np.testing.assert_allclose(*attend(q, k, v, np.arange(100) != 40), atol=5e-6)


class Encoder:
    """Two transformer layers, as a graph and in NumPy."""

    def __init__(self):
        rng = np.random.default_rng(1)
        sizes = [(WIDTH, WIDTH)] * 4 + [(WIDTH, INNER), (INNER, WIDTH)]
        self.layers = [
            [rng.standard_normal(s, np.float32) / np.float32(s[0] ** 0.5) for s in sizes]
            for _ in range(2)
        ]

    def build(self, x, mask):
        def dense(a, weights):
            return ops.matmul(a, weights, False, False)

        for wq, wk, wv, wo, up, down in self.layers:
            q, k, v = (heads_of(dense(x, w), HEADS, [0, 2, 1, 3]) for w in (wq, wk, wv))
            weights = ops.softmax(ops.matmul(q, k, False, True) * np.float32(0.1) + mask, -1)
            mixed = ops.transpose(dense(weights, v), np.array([0, 2, 1, 3]))
            x = x + dense(ops.reshape(mixed, np.array([0, 0, WIDTH]), True), wo)
            x = x + dense(ops.relu(dense(x, up)), down)
        return x

    def compute(self, x, mask):
        x = x.astype(np.float64)
        for wq, wk, wv, wo, up, down in self.layers:
            q, k, v = (
                (x @ w).reshape(BATCH, LENGTH, HEADS, -1).swapaxes(1, 2) for w in (wq, wk, wv)
            )
            mixed = softmax(q @ k.swapaxes(2, 3) * 0.1 + mask) @ v
            x = x + mixed.swapaxes(1, 2).reshape(x.shape) @ wo
            x = x + np.maximum(x @ up, 0) @ down
        return x


ENCODER = Encoder()


def real_tokens():
    """Right padding, left padding, holes, an empty row, a full one and a single token."""
    real = np.zeros((BATCH, LENGTH), np.float32)
    real[0, :20] = real[1, 45:] = real[2, 3::3] = real[4] = real[5, 31] = 1
    return real


def attention_mask(real, kind):
    open_keys = real[:, None, None, :] > 0
    if kind == "causal":
        open_keys = open_keys & np.tri(LENGTH, dtype=bool)
    return np.where(open_keys, 0, -3 if kind == "soft" else LOWEST).astype(np.float32)


READERS = {
    "masked sum": (
        lambda x, w: ops.reduce_sum(x * ops.unsqueeze(w, np.array([2])), np.array([1])),
        lambda x, w: (x * w[..., None]).sum(1),
    ),
    "first token": (lambda x, w: ops.gather(x, np.array(0), np.array(1)), lambda x, w: x[:, 0]),
    "last tokens": (
        lambda x, w: ops.slice(x, *(np.array([n]) for n in (-2, LENGTH, 1, 1))),
        lambda x, w: x[:, -2:],
    ),
    "plain mean": (lambda x, w: ops.reduce_mean(x, np.array([1])), lambda x, w: x.mean(1)),
    "every token": (lambda x, w: x, lambda x, w: x),
}


@pytest.mark.parametrize(
    "readers,kind,weighs_padding",
    [
        (["masked sum"], "keys", False),
        (["masked sum"], "keys", True),
        (["masked sum"], "causal", False),
        (["masked sum"], "soft", False),
        (["first token"], "keys", False),
        (["last tokens"], "causal", False),
        (["masked sum", "first token"], "keys", False),
        (["masked sum", "plain mean"], "keys", False),
        (["every token", "first token"], "keys", False),
    ],
)
def test_rows_that_reach_an_output_are_kept(readers, kind, weighs_padding):
    x = np.random.default_rng(2).standard_normal((BATCH, LENGTH, WIDTH), np.float32)
    real = real_tokens()
    arrays = [x, attention_mask(real, kind), np.roll(real, 9, 1) if weighs_padding else real]
    inputs = [ops.parameter(a.shape, a.dtype) for a in arrays]
    states = ENCODER.build(*inputs[:2])
    results, steps = run([READERS[r][0](states, inputs[2]) for r in readers], inputs, arrays)

    exact = ENCODER.compute(*arrays[:2])
    for reader, got in zip(readers, results, strict=True):
        expected = READERS[reader][1](exact, arrays[2])
        np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())
    if readers == ["masked sum"]:
        assert "LiveRows" in steps
