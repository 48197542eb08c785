"""Tensors pass to and from other libraries without a copy."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyov
from pyov import Tensor, Type, ops
from pyov import opset13 as graph


class OnlyDLPack:
    def __init__(self, source):
        self.__dlpack__, self.__dlpack_device__ = source.__dlpack__, source.__dlpack_device__


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_numpy_both_ways(dtype, shape):
    array = np.ones(shape, dtype)
    tensor = Tensor.from_dlpack(array, copy=False)
    for back in (np.from_dlpack(tensor), np.asarray(tensor)):
        assert_array_equal(back, array, strict=True)
        assert np.shares_memory(back, array) or not array.size
    assert not np.shares_memory(Tensor.from_dlpack(array, copy=True).data, array)
    assert not np.shares_memory(np.array(tensor), array)


def test_memory_lives_as_long_as_its_last_user():
    array = np.arange(5.0)
    alive, view = weakref.ref(array), np.from_dlpack(Tensor.from_dlpack(array))
    del array
    gc.collect()
    assert alive() is not None
    del view
    gc.collect()
    assert alive() is None
    tensor = Tensor(np.arange(100_000.0))
    views = np.from_dlpack(tensor), np.asarray(tensor)
    tensor.shape = [1_000_000]
    assert [view[-1] for view in views] == [99_999, 99_999]


def test_strides_are_copied_or_refused_and_read_only_stays_so():
    array = np.arange(6.0).reshape(2, 3)
    assert_array_equal(Tensor.from_dlpack(array.T), array.T)
    with pytest.raises(BufferError, match="contiguous"):
        Tensor.from_dlpack(array.T, copy=False)
    array.flags.writeable = False
    assert not np.asarray(Tensor(array, shared_memory=True)).flags.writeable
    with pytest.raises(BufferError, match="u4"):
        Tensor(Type.u4, [2]).__dlpack__()


@pytest.mark.parametrize("element_type", [Type.bf16, Type.f8e4m3, Type.f8e5m2])
def test_types_that_numpy_lacks(element_type):
    tensor = Tensor(element_type, [3])
    tensor.copy_from([1, -2, 0.5])
    again = Tensor.from_dlpack(tensor)
    assert again.element_type is element_type
    assert np.shares_memory(again.data, tensor.data)
    assert ops.add(OnlyDLPack(tensor), 1).tolist() == [2, -1, 1.5]


def test_pytorch_both_ways():
    torch = pytest.importorskip("torch")
    for dtype in (torch.float32, torch.int64, torch.bool, torch.bfloat16, torch.float8_e4m3fn):
        theirs = torch.tensor([[0.0, 1.0], [2.0, 3.0]]).to(dtype)
        for ours in (Tensor.from_dlpack(theirs), Tensor(theirs, shared_memory=True)):
            assert_array_equal(ours, theirs.float().numpy())
            back = torch.from_dlpack(ours)
            assert (back.dtype, back.data_ptr()) == (dtype, theirs.data_ptr())
    out = torch.zeros(2)
    assert ops.add(torch.ones(2), torch.ones(2, dtype=torch.bfloat16), out=out) is out
    assert out.tolist() == [2, 2]


def test_arrows_tensor_columns():
    pa = pytest.importorskip("pyarrow")
    array = np.arange(24, dtype="f4").reshape(4, 2, 3)
    column = pa.FixedShapeTensorArray.from_numpy_ndarray(array)
    for source in (column, pa.table({"x": column})["x"]):
        for tensor in (Tensor(source[1:], shared_memory=True), Tensor.from_dlpack(source[1:])):
            assert_array_equal(tensor, array[1:])
            assert np.shares_memory(tensor.data, array)
    back = pa.FixedShapeTensorArray.from_numpy_ndarray(np.asarray(tensor))
    assert np.shares_memory(back.to_numpy_ndarray(), array)
    x = graph.parameter([-1, 2, 3], np.float32)
    model = pyov.compile_model(pyov.Model([graph.negative(x)], [x]))
    assert_array_equal(model(pa.chunked_array([column[:1], column[1:]]))[0], -array)
