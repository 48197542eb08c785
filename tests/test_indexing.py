"""The C API's indexing calls, against NumPy and brute force."""

import itertools

import numpy as np
import pytest

from pyov._ffi import ffi, lib


def ints(values):
    return ffi.new("int64_t[]", list(values)) if len(values) else ffi.NULL


def call(name, dims, *arguments):
    held = ints(dims)
    return getattr(lib, f"pyov_{name}")({"rank": len(dims), "dims": held}, *arguments)


def number(name, dims, *arguments):
    out = ffi.new("int64_t *")
    assert call(name, dims, *arguments, out) == lib.OK
    return out[0]


@pytest.mark.parametrize("dims", [(), (1,), (4,), (2, 1, 3)])
def test_walks_as_numpy_does(dims):
    index, back, more = ints([0] * len(dims)), ints([0] * len(dims)), ffi.new("bool *")
    count = number("shape_count", dims)
    assert count == np.empty(dims).size
    for offset, expected in enumerate(np.ndindex(dims)):
        assert number("index_to_offset", dims, index) == offset
        assert call("index_from_offset", dims, offset, back) == lib.OK
        assert tuple(back[i] for i in range(len(dims))) == expected
        assert call("index_next", dims, index, more) == lib.OK
        assert more[0] == (offset < count - 1)
    assert number("index_to_offset", dims, index) == 0


def test_more_than_four_billion_elements():
    dims, last, out = (70000, 3, 70000), (69999, 2, 69999), ints([0, 0, 0])
    assert call("shape_strides", dims, out) == lib.OK
    assert list(out) == [210000, 70000, 1]
    assert number("index_to_offset", dims, ints(last)) == np.ravel_multi_index(last, dims) > 2**32
    assert call("index_from_offset", dims, 2**33 + 5, out) == lib.OK
    assert tuple(out) == np.unravel_index(2**33 + 5, dims)


def test_broadcast_offset():
    offsets = np.broadcast_to(np.arange(6).reshape(2, 1, 3), (2, 2, 4, 3))
    for index, expected in np.ndenumerate(offsets):
        assert number("index_broadcast_offset", (2, 1, 3), 4, ints(index)) == expected


def test_refusals():
    out = ints([0, 0])
    assert number("shape_count", (3, 0)) == 0
    assert call("index_to_offset", (3, 0), out, out) == lib.OUT_OF_BOUNDS
    assert call("index_from_offset", (3, 0), 0, out) == lib.OUT_OF_BOUNDS
    assert call("index_to_offset", (3, 1), ints([0, 1]), out) == lib.OUT_OF_BOUNDS
    assert call("index_to_offset", (3,), ints([-1]), out) == lib.OUT_OF_BOUNDS
    assert call("index_broadcast_offset", (3, 1), 1, out, out) == lib.PARAMETER_MISMATCH
    assert call("index_to_offset", (3,), ffi.NULL, out) == lib.INVALID_C_PARAM
    assert call("shape_count", (-1,), out) == lib.INVALID_C_PARAM
    assert call("shape_count", (2**40, 2**40), out) != lib.OK


def numpy_broadcast(a, b):
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        return None


def test_broadcast_of_shapes():
    shapes = [s for rank in range(3) for s in itertools.product(range(4), repeat=rank)]
    for a, b in itertools.product(shapes, shapes):
        held, out = ints(b), ffi.new("ov_shape_t *")
        status = call("shape_broadcast", a, {"rank": len(b), "dims": held}, out)
        got = tuple(out.dims[i] for i in range(out.rank)) if status == lib.OK else None
        assert got == numpy_broadcast(a, b)
        lib.ov_shape_free(out)


def broadcast_bounds(a, b):
    """None for a refusal, and "?" for an open rank."""
    held = [ffi.new("ov_dimension_t[]", [] if s == "?" else s) for s in (a, b)]
    ranks = [(-1, -1) if s == "?" else (len(s), len(s)) for s in (a, b)]
    out = ffi.new("ov_partial_shape_t *")
    if lib.pyov_partial_shape_broadcast(*zip(ranks, held, strict=True), out) != lib.OK:
        return None
    dims = [(out.dims[i].min, out.dims[i].max) for i in range(out.rank.max)]
    lib.ov_partial_shape_free(out)
    return "?" if out.rank.max < 0 else dims


def test_broadcast_of_bounds_is_tight():
    endless = 6
    bounds = [(low, high) for low in range(5) for high in (*range(low, 5), -1)]
    for a, b in itertools.product(bounds, bounds):
        choices = [range(low, (endless if high < 0 else high) + 1) for low, high in (a, b)]
        results = {numpy_broadcast(*pair) for pair in itertools.product(*choices)} - {None}
        lengths = sorted(result[0] for result in results)
        expected = lengths and [(lengths[0], -1 if lengths[-1] == endless else lengths[-1])]
        assert broadcast_bounds([a], [b]) == (expected or None)
    assert broadcast_bounds([(2, 8), (1, 1)], [(3, 3)]) == [(2, 8), (3, 3)]
    assert broadcast_bounds("?", [(3, 3)]) == "?"
