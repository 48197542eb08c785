"""Sparse tensors: formats, conversions, SciPy and validation."""

import gc
import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from pyov import SparseTensor

FORMATS = ["coo", "csr", "csc", "csf"]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


def thinned(rng, shape, dtype="f4", density=0.3):
    return (rng.integers(1, 100, shape) * (rng.random(shape) < density)).astype(dtype)


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8", "?"])
def test_every_format_converts_to_every_other(dtype):
    rng = np.random.default_rng(0)
    for first, second in itertools.product(FORMATS, repeat=2):
        dense = thinned(rng, rng.integers(0, 18, 2), dtype)
        index_type = np.dtype(rng.choice(INTEGERS))
        tensor = SparseTensor.from_dense(dense, first, ["a", "b"], index_type=index_type)
        other = tensor.to_format(second)
        assert (other.format, other.shape, other.dim_names) == (second, dense.shape, ["a", "b"])
        assert other.nnz == np.count_nonzero(dense)
        assert other.is_canonical
        assert_array_equal(other.to_dense(), dense, strict=True)


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_conversions_give_the_arrays_that_scipy_gives(form):
    rng = np.random.default_rng(1)
    places = rng.integers(0, [[70], [5000]], (2, 4000)) // 7 * 7
    messy = sp.coo_array((rng.integers(1, 9, 4000), tuple(places)), (70, 5000))
    tensor = SparseTensor.from_scipy(messy)
    assert (tensor.nnz, tensor.is_canonical) == (4000, False)
    assert_array_equal(tensor.to_dense(), messy.toarray())
    expected = messy.tocsr().asformat(form)
    for ours in (tensor.to_format(form), SparseTensor.from_dense(messy.toarray(), form)):
        assert_array_equal(ours.values, expected.data)
        assert_array_equal(ours.indices, expected.coords if form == "coo" else expected.indices)
        assert_array_equal(ours.indptr, getattr(expected, "indptr", ()))


@pytest.mark.parametrize("index_type", ["i4", "i8"])
def test_one_entry_out_of_order_is_seen_wherever_it_is(index_type):
    rng = np.random.default_rng(3)
    dense = thinned(rng, (40, 23)) * (rng.random((40, 1)) < 0.7)  # with empty rows
    m = sp.csr_array(dense)
    for place in range(m.nnz):
        indices = m.indices.astype(index_type)
        indices[place] = rng.integers(23)
        tensor = SparseTensor("csr", m.shape, m.data, indices, m.indptr)
        rows = np.split(indices, m.indptr[1:-1])
        assert tensor.is_canonical == all((np.diff(row) > 0).all() for row in rows)
        expected = sp.csr_array((m.data, indices, m.indptr), m.shape).toarray()
        listed = tensor.to_format("coo")
        assert_array_equal(listed.indices, expected.nonzero())
        for form in (tensor, listed, tensor.to_format("csc")):
            assert_array_equal(form.to_dense(), expected)


def test_trees_of_any_rank_and_axis_order():
    rng = np.random.default_rng(2)
    for rank in [2, 3, 3, 4, 4, 5, 6]:
        dense = thinned(rng, rng.integers(1, 7, rank), density=rng.choice([0, 0.05, 0.9]))
        order = tuple(rng.permutation(rank))
        tree = SparseTensor.from_dense(dense, "csf", axis_order=order)
        assert tree.axis_order == order
        prefixes = np.argwhere(dense.transpose(order))
        for level, coordinates in enumerate(tree.indices):
            assert_array_equal(coordinates, np.unique(prefixes[:, : level + 1], axis=0)[:, -1])
        assert_array_equal(tree.to_format("coo").indices, dense.nonzero())
        assert_array_equal(tree.to_format("csf", axis_order=order[::-1]).to_dense(), dense)
        assert_array_equal(pickle.loads(pickle.dumps(tree)).to_dense(), dense)


def test_a_tree_may_have_empty_and_repeated_nodes():
    indices, indptr = [[1, 0, 1], [0, 1, 0], [2, 0, 2]], [[0, 2, 2, 3], [0, 2, 2, 3]]
    tree = SparseTensor("csf", (2, 2, 3), [1, 2, 4], indices, indptr)
    assert tree.to_dense().tolist() == [[[0, 0, 0]] * 2, [[2, 0, 5], [0, 0, 0]]]


def test_nan_is_an_entry_and_negative_zero_is_not():
    for dtype in ("f2", "f4", "f8"):
        tensor = SparseTensor.from_dense(np.array([[-0.0, np.nan, -np.inf, 0]], dtype))
        assert_array_equal(tensor.values, [np.nan, -np.inf])


def test_duplicates_wrap_and_booleans_are_ored():
    assert SparseTensor("coo", [1], np.int8([100, 100]), [[0, 0]]).to_dense().tolist() == [-56]
    truths = SparseTensor("coo", [1], [True] * 256, [[0] * 256])
    assert truths.to_dense().view("u1").tolist() == truths.to_format("coo").values.tolist() == [1]


def test_a_shape_far_beyond_memory():
    n = 3_000_000_000
    tensor = SparseTensor("coo", (n, n), [1.0, 2.0], [[n - 1, 5], [7, n - 2]]).to_format("csf")
    assert [level.tolist() for level in tensor.indices] == [[5, n - 1], [n - 2, 7]]


@pytest.mark.parametrize("form", ["coo", "csr", "csc"])
def test_scipy_shares_memory_both_ways(form):
    matrix = sp.random(30, 20, 0.2, "csr", random_state=3).asformat(form)
    expected, back = matrix.toarray(), SparseTensor.from_scipy(matrix).to_scipy()
    assert back.format == form
    for name in ("data", "row", "col") if form == "coo" else ("data", "indices", "indptr"):
        assert np.shares_memory(getattr(back, name), getattr(matrix, name))
    assert not np.shares_memory(SparseTensor.from_scipy(matrix, copy=True).values, matrix.data)
    del matrix
    gc.collect()
    assert_array_equal(back.toarray(), expected)
    assert_array_equal((back + back).T.tocsr().max(0).toarray().ravel(), 2 * expected.max(1))


@pytest.mark.parametrize("make", [sp.bsr_array, sp.dia_matrix, sp.dok_array, sp.lil_matrix])
def test_scipys_other_formats(make):
    dense = thinned(np.random.default_rng(4), (6, 8))
    assert_array_equal(SparseTensor.from_scipy(make(dense)).to_dense(), dense)


def test_scipy_tidying_its_matrix_changes_no_value():
    matrix = sp.csr_array(([1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    tensor, expected = SparseTensor.from_scipy(matrix).astype("f4"), matrix.toarray()
    tensor.to_scipy().sum_duplicates()
    matrix.sum_duplicates()
    assert_array_equal(tensor.to_dense(), expected)
    assert_array_equal(tensor.to_format("csc").to_dense(), expected)
    assert_array_equal(tensor @ np.eye(3), expected)


CSR = {"format": "csr", "shape": (2, 3), "values": [1.0, 2], "indices": [0, 2], "indptr": [0, 1, 2]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": "bsr"}, "format is 'bsr'"),
        ({"shape": (2, -3)}, r"shape\[1\] is -3"),
        ({"shape": (2, 2**62)}, "shape overflows"),
        ({"shape": (2, 3, 1)}, "rank 3"),
        ({"values": [1j, 2]}, "complex"),
        ({"values": [1.0]}, "indices has 2 elements, expected 1"),
        ({"indices": [0.0, 2.0]}, "indices has the type f64"),
        ({"indices": [0, 3]}, r"indices\[1\] is 3"),
        ({"indices": np.uint64([0, 2**63])}, r"indices\[1\]"),
        ({"indptr": [0, 2]}, "indptr has 2 elements, expected 3"),
        ({"indptr": [1, 1, 2]}, "indptr starts at 1"),
        ({"indptr": [0, 3, 2]}, "indptr decreases"),
        ({"indptr": [0, 1, 1]}, "indptr ends at 1"),
        ({"dim_names": ["a"]}, "dim_names has 1 entries"),
    ],
)
def test_a_bad_field_is_named(change, words):
    with pytest.raises((ValueError, IndexError), match=words):
        SparseTensor(**CSR | change)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_one_stray_among_many_indices_is_found(dtype):
    for at, stray in itertools.product([0, 127, 128, 500, 999], [50, -1, -(2**31), 2**31 - 1]):
        indices = np.full(1000, 49)
        indices[at] = stray
        with pytest.raises(IndexError, match=rf"indices\[{at}\]"):
            SparseTensor("coo", [50], np.ones(1000), [indices.astype(dtype)])


def test_an_index_type_that_is_too_narrow_is_refused():
    with pytest.raises(ValueError, match="index_type is i8, expected one that holds 199"):
        SparseTensor.from_dense(np.eye(200), "coo", index_type=np.int8)
