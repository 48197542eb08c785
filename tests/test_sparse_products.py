"""Sparse times dense: called directly, as a model's input, and as pruned weights."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from support import assert_close

import pyov
from pyov import SparseTensor, ops
from pyov import opset13 as graph

pytestmark = pytest.mark.kernels

FORMATS = ["coo", "csr", "csc", "csf"]
WIDTHS = [0, 1, 2, 3, 7, 8, 15, 16, 17, 33, 48, 64, 81, 100, 112, 128, 130, 300]


def thinned(rng, shape, density=0.2, dtype="f4"):
    values = rng.normal(size=shape) if np.dtype(dtype).kind == "f" else rng.integers(1, 9, shape)
    return (values * (rng.random(shape) < density)).astype(dtype)


def messy(rng, shape, form, count):
    """A SciPy matrix with unsorted entries and duplicates."""
    rows, columns = np.sort(rng.integers(shape[0], size=count)), rng.integers(shape[1], size=count)
    values = rng.normal(size=count).astype("f4")
    if form == "coo":
        return sp.coo_array((values, (rows[::-1], columns)), shape)
    indptr = np.searchsorted(rows, np.arange(shape[0] + 1))
    matrix = sp.csr_array((values, columns, indptr), shape)
    return matrix if form == "csr" else messy(rng, shape[::-1], "csr", count).T


def steps(request):
    return [step.node_type for step in request.get_profiling_info()]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8", "u4", "f2", "i1", "?"])
@pytest.mark.parametrize("form", FORMATS)
def test_products_of_every_width_agree_with_numpy(form, dtype):
    rng = np.random.default_rng(1)
    for width in WIDTHS:
        rows, depth = rng.integers(1, 90, 2)
        dense = thinned(rng, (rows, depth), rng.choice([0.02, 0.6]), dtype)
        matrix = SparseTensor.from_dense(dense, form, index_type=rng.choice(["i16", "i32", "i64"]))
        right, left = thinned(rng, (depth, width), 1, dtype), thinned(rng, (width, rows), 1, dtype)
        for got, expected in ((matrix @ right, dense @ right), (left @ matrix, left @ dense)):
            assert got.dtype == expected.dtype
            assert_close(got, expected, 2e-3 if dtype == "f2" else 1e-5)


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_unsorted_entries_and_duplicates_add_up_as_in_scipy(form):
    rng = np.random.default_rng(2)
    matrix = messy(rng, (150, 40), form, 3000)
    for width in (1, 20, 300):
        right, left = rng.normal(size=(40, width)), rng.normal(size=(width, 150))
        assert_close(ops.matmul(matrix, right), matrix.astype("f8") @ right, 1e-5)
        assert_close(ops.matmul(left, matrix), left @ matrix.astype("f8"), 1e-5)


def test_a_dense_operand_beyond_the_cache():
    rng = np.random.default_rng(3)
    matrix, dense = messy(rng, (70, 9000), "csr", 5000), rng.random((9000, 70), "f4")
    assert_close(ops.matmul(matrix, dense), matrix @ dense, 1e-5)
    assert_close(ops.matmul(dense.T, matrix.T), dense.T @ matrix.T, 1e-5)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *[((6,), (6,)), ((6,), (6, 4)), ((5, 6), (6,)), ((6,), (3, 6, 4)), ((3, 5, 6), (6,))],
        *[((5, 6), (2, 3, 6, 4)), ((2, 3, 5, 6), (6, 4)), ((3, 5, 6), (3, 6, 4))],
        *[((0, 6), (6, 4)), ((5, 0), (0, 4)), ((5, 0), (0, 40)), ((40, 0), (0, 5))],
    ],
)
def test_ranks_follow_numpy(a, b):
    rng = np.random.default_rng(4)
    a, b = thinned(rng, a, 0.5), thinned(rng, b, 0.5)
    left, right = SparseTensor.from_dense(a, "coo"), SparseTensor.from_dense(b, "coo")
    for pair in ((left, b), (a, right), (left, right)):
        assert_close(ops.matmul(*pair), a @ b, 1e-5)


def test_out_may_be_strided_or_an_operand():
    rng = np.random.default_rng(5)
    dense, x = thinned(rng, (9, 9)), thinned(rng, (9, 20), 1)
    matrix, expected = SparseTensor.from_dense(dense), dense @ x
    assert_close(ops.matmul(matrix, x, out=np.empty((20, 9), "f4").T), expected)
    assert ops.matmul(matrix, x, out=x) is x
    assert_close(x, expected)
    with pytest.raises(ValueError, match=r"\[9,9\] and \[20,9\] cannot be multiplied"):
        matrix @ x.T


@pytest.mark.parametrize("on_left", [True, False])
def test_the_thread_count_changes_no_bit(on_left):
    rng = np.random.default_rng(6)
    operands = SparseTensor.from_dense(thinned(rng, (700, 700))), thinned(rng, (700, 700), 1)
    results = []
    for threads in (1, 3):
        old = ops.set_num_threads(threads)
        results.append(ops.matmul(*operands[:: 1 if on_left else -1]))
        ops.set_num_threads(old)
    np.testing.assert_array_equal(*results)


def layer_model(weights, bias, shape):
    x = graph.parameter(shape, np.float32, "x")
    y = graph.relu(graph.add(graph.matmul(x, graph.constant(weights), False, False), bias))
    return pyov.compile_model(pyov.Model([y], [x]), "CPU", {"PERF_COUNT": "YES"})


@pytest.mark.parametrize("columns", [1, 2, 20, 64, 150])
def test_a_layer_reads_a_sparse_input_as_it_is(columns):
    rng = np.random.default_rng(7)
    scales = 10 ** rng.uniform(-2, 2, (200, 1)) * 10 ** rng.uniform(-1, 1, columns)
    weights = (rng.normal(size=(200, columns)) * scales).astype("f4")
    bias = rng.normal(size=columns).astype("f4")
    request = layer_model(weights, bias, [-1, 200]).create_infer_request()
    for form, rows in itertools.product(["csr", "csc", "coo"], [1, 70]):
        x = messy(rng, (rows, 200), form, 20 * rows).astype("f8")
        expected = np.maximum(x @ weights + bias, 0)
        assert_close(request.infer(x)[0], expected, 1e-5)
        assert steps(request) == ["SparseDense"]
        assert_close(request.get_compiled_model()(SparseTensor.from_scipy(x))[0], expected, 1e-5)
    assert_close(request.infer(x.toarray())[0], expected)
    assert "SparseDense" not in steps(request)


def test_an_input_too_large_to_be_dense():
    rng = np.random.default_rng(8)
    weights, x = rng.random((200_000, 2), "f4"), messy(rng, (200_000, 200_000), "csr", 1000)
    model = layer_model(weights, np.zeros(2, "f4"), [-1, 200_000])
    assert_close(model(x)[0], np.maximum(x @ weights, 0))


def test_a_batch_of_sequences_in_csf():
    rng = np.random.default_rng(9)
    weights, x = thinned(rng, (30, 10), 1), thinned(rng, (4, 5, 30))
    model = layer_model(weights, np.zeros(10, "f4"), [-1, -1, 30])
    entries = SparseTensor.from_dense(x, "csf", axis_order=[2, 0, 1])
    assert_close(model(entries)[0], np.maximum(x @ weights, 0))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_a_matmul_of_two_inputs_takes_either_one_sparse(dtype):
    rng = np.random.default_rng(10)
    for turn_a, turn_b in itertools.product([False, True], repeat=2):
        ports = [graph.parameter([-1, -1], np.dtype(dtype), name) for name in "ab"]
        model = pyov.Model([graph.matmul(*ports, turn_a, turn_b)], ports)
        request = pyov.compile_model(model, "CPU", {"PERF_COUNT": "YES"}).create_infer_request()
        a, b = thinned(rng, (21, 34), 0.3, dtype), thinned(rng, (34, 18), 0.3, dtype)
        stored = a.T if turn_a else a, b.T if turn_b else b
        for sparse in ([0], [1], [0, 1], []):
            feed = [sp.csr_array(x) if i in sparse else x for i, x in enumerate(stored)]
            assert_close(request.infer(feed)[0], a @ b, 1e-5)
            assert ("SparseMatMul" in steps(request)) == bool(sparse)
            assert ("Densify" in steps(request)) == (len(sparse) == 2)


def test_a_graph_convolution_keeps_its_adjacency_sparse():
    rng = np.random.default_rng(11)
    edges, features = thinned(rng, (50, 50), 0.1), thinned(rng, (50, 30), 0.3)
    first, second = thinned(rng, (30, 16), 1), thinned(rng, (16, 7), 1)
    a, x = graph.parameter([-1, -1], np.float32, "a"), graph.parameter([-1, 30], np.float32, "x")
    h = graph.relu(graph.matmul(a, graph.matmul(x, first, False, False), False, False))
    y = graph.matmul(a, graph.matmul(h, second, False, False), False, False)
    model = pyov.Model([y, graph.shape_of(a)], [a, x])
    request = pyov.compile_model(model, "CPU", {"PERF_COUNT": "YES"}).create_infer_request()
    request.start_async({"a": sp.coo_array(edges), "x": sp.csr_array(features)})
    request.wait()
    assert_close(request.results[0], edges @ (np.maximum(edges @ features @ first, 0) @ second))
    assert request.results[1].tolist() == [50, 50]
    assert "Densify" not in steps(request)
    assert_close(request.infer({"x": 2 * features})[0] / 2, request.infer({"x": features})[0])


def test_other_ops_get_it_dense_even_where_it_decides_a_shape():
    dims, x = graph.parameter([2], np.int64, "dims"), graph.parameter([2, 3], np.float32, "x")
    outputs = [graph.reshape(graph.exp(x), dims, True), x]
    model = pyov.compile_model(pyov.Model(outputs, [dims, x]))
    dense = np.array([[0, 1, 0], [2, 0, 0]], "f4")
    for wanted, shape in (([0, 3], (2, 3)), ([6, 1], (6, 1))):
        results = model([SparseTensor.from_dense(wanted, "coo"), sp.csc_array(dense)])
        assert_close(results[0], np.exp(dense).reshape(shape))
        assert_close(results[1], dense)


def test_a_sparse_input_is_checked_against_its_port():
    model = layer_model(np.ones((4, 2), "f4"), np.zeros(2, "f4"), [-1, 4])
    with pytest.raises(ValueError, match=r"input 'x': expected the shape \[\?,4\], got \[2,5\]"):
        model(sp.csr_array((2, 5), dtype="f4"))
    with pytest.raises(ValueError, match=r"input 'x'.* cannot hold"):
        model(sp.csr_array(np.full((1, 4), 1e300)))
    assert model(sp.csr_array((2, 4), dtype="f4"))[0].tolist() == [[0, 0], [0, 0]]


def pruned_model(weights, transposed=False):
    x = graph.parameter([-1, -1, weights.shape[transposed]], np.float32, "x")
    stored = graph.convert(graph.constant(weights), "f32")
    y = graph.matmul(x, stored, False, transposed)
    return pyov.compile_model(pyov.Model([y], [x]), "CPU", {"PERF_COUNT": "YES"})


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("transposed", [False, True])
def test_pruned_weights_take_the_sparse_kernel(transposed, dtype):
    rng = np.random.default_rng(12)
    weights = thinned(rng, (150, 170), 0.05, dtype)
    model = pruned_model(weights, transposed)
    matrix = (weights.T if transposed else weights).astype("f8")
    for compiled in (model, pickle.loads(pickle.dumps(model))):
        request = compiled.create_infer_request()
        for batch in ((1, 1), (1, 3), (2, 10), (3, 50), (0, 2)):
            x = rng.normal(size=(*batch, len(matrix))).astype("f4")
            assert_close(request.infer(x)[0], x @ matrix, 1e-5)
            assert steps(request) == ["PrunedMatMul"] or not x.size


def test_weights_with_only_a_patch_of_zeros_stay_dense():
    rng = np.random.default_rng(13)
    weights, x = thinned(rng, (200, 200), 1), thinned(rng, (1, 5, 200), 1)
    weights[40:160] = 0
    request = pruned_model(weights).create_infer_request()
    assert_close(request.infer(x)[0], x @ weights)
    assert steps(request) == ["Dense"]


def test_pruned_weights_treat_infinities_and_nan_as_dense_ones_do():
    rng = np.random.default_rng(14)
    weights, x = thinned(rng, (140, 140), 0.09), thinned(rng, (1, 6, 140), 1)
    x[0, 1, 5], x[0, 2, 7], x[0, 3, [1, 2]] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        expected = (x[..., None] * weights).sum(-2)
    assert np.isinf(expected).any()
    assert_close(pruned_model(weights)(x)[0], expected)


@pytest.mark.parametrize(("density", "precision"), [(0.05, "f32"), (1, "bf16")])
def test_pruned_and_bf16_weights_take_a_sparse_input_too(density, precision):
    rng = np.random.default_rng(15)
    weights, entries = thinned(rng, (150, 170), density), thinned(rng, (9, 150))
    x = graph.parameter([-1, 150], np.float32)
    model = pyov.Model([graph.tanh(graph.matmul(x, weights / 9, False, False))], [x])
    config = {"PERF_COUNT": "YES", "INFERENCE_PRECISION_HINT": precision}
    request = pyov.compile_model(model, "CPU", config).create_infer_request()
    result = request.infer(sp.csr_array(entries))[0]
    assert_close(result, np.tanh(entries @ weights / 9), 1e-2 if precision == "bf16" else 1e-5)
    assert "Densify" not in steps(request)


def test_a_transposed_sparse_input_meets_constant_weights():
    rng = np.random.default_rng(16)
    weights, entries = thinned(rng, (40, 20), 1), thinned(rng, (40, 9))
    x = graph.parameter([40, -1], np.float32)
    outputs = [
        graph.matmul(x, weights, True, False),
        graph.matmul(graph.transpose(x, [1, 0]), weights, False, False),
        graph.matmul(weights, x, True, False),
    ]
    request = pyov.compile_model(pyov.Model(outputs, [x])).create_infer_request()
    first, second, third = request.infer(sp.csr_array(entries)).values()
    for result in (first, second, third.T):
        assert_close(result, entries.T @ weights)
    assert "Densify" not in steps(request)


def test_a_request_is_done_with_a_scipy_matrix_once_it_has_started():
    request = layer_model(np.ones((4, 1), "f4"), np.zeros(1, "f4"), [-1, 4]).create_infer_request()
    matrix = sp.csr_array(np.eye(4, dtype="f4"))
    request.start_async(matrix)
    matrix.data[:] = 7
    request.wait()
    assert request.results[0].tolist() == request.infer()[0].tolist() == [[1]] * 4


def test_only_the_rows_that_are_kept_meet_pruned_weights():
    rng = np.random.default_rng(17)
    weights, rows = thinned(rng, (150, 170), 0.05), thinned(rng, (3, 20, 150), 1)
    x = graph.parameter([-1, -1, 150], np.float32)
    y = graph.gather(graph.relu(graph.matmul(x, weights, False, False)), 0, 1)
    result = pyov.compile_model(pyov.Model([y], [x]))(rows)[0]
    assert_close(result, np.maximum(rows[:, 0] @ weights, 0))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(150,), (150, 1), (150, 40), (2, 150, 5)])
def test_a_constant_adjacency_on_the_left(shape, transposed):
    rng = np.random.default_rng(18)
    edges, features = thinned(rng, (170, 150), 0.08), thinned(rng, shape, 1)
    x = graph.parameter([-1] * len(shape), np.float32)
    y = graph.matmul(edges.T.copy() if transposed else edges, x, transposed, False)
    request = pyov.compile_model(pyov.Model([y], [x])).create_infer_request()
    assert_close(request.infer(features)[0], edges @ features, 1e-5)
    assert steps(request) == ["PrunedLeftMatMul"]
    features.flat[-2] = np.inf
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,k" if len(shape) == 1 else "ik,...kj->...ij", edges, features)
    assert_close(request.infer(features)[0], expected, 1e-5)
