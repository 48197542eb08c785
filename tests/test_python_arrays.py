"""Arrays on their way in and out: layouts in memory, conversions, errors and lifetimes."""

import gc
import itertools
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from support import assert_close, small_onnx

import pyov
from pyov import errors
from pyov import opset13 as ops

X = np.arange(24, dtype=np.float32).reshape(6, 4)


def run_async(compiled):
    request = compiled.create_infer_request()

    def run(inputs):
        request.start_async(inputs)
        request.wait()
        return request.results

    return run


@pytest.fixture(params=["call", "infer", "shared", "async"])
def runner(request):
    """Turns a model into a function, through one of the ways to run it."""

    def make(model):
        compiled = pyov.compile_model(model)
        infer = compiled.create_infer_request().infer
        ways = {"call": compiled, "infer": infer, "async": run_async(compiled)}
        return ways.get(request.param, lambda inputs: infer(inputs, share_inputs=True))

    return make


def through(dtype, shape="...", make=lambda x: x):
    x = ops.parameter(shape, dtype, "x")
    return pyov.Model([make(x)], [x])


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def test_any_layout_in_memory_gives_the_same(runner):
    run = runner(through(np.float32, make=lambda x: x * 2))
    forms = [X, np.asfortranarray(X), X[::-1], X.astype(">f4"), misaligned(X), X[::2, 1::2], X[:0]]
    forms += [np.broadcast_to(X[0], X.shape), np.frombuffer(X.tobytes(), np.float32), X[2, 2]]
    forms += [pickle.loads(pickle.dumps(X)), X.view(np.recarray), X.tolist(), memoryview(X), 1.5]
    for form in forms:
        for _ in range(2):  # the second call meets remembered shapes
            np.testing.assert_array_equal(
                run(form)[0], np.float32(np.asarray(form) * 2), strict=True
            )


def test_results_and_inputs_never_change_later(runner):
    run = runner(through(np.float32))
    inputs = [X + i for i in range(3)] + [X[:2] + 7, X[:2] + 8, X + 9]
    kept = [x.copy() for x in inputs]
    results = [run(x)[0] for x in inputs]
    run(np.float64(X))
    for x, result, expected in zip(inputs, results, kept, strict=True):
        np.testing.assert_array_equal(x, expected)
        x[...] = -1
        np.testing.assert_array_equal(result, expected)


def test_large_results_of_changing_shapes_never_change_later(runner):
    """As a decoder feeds its past back. Memory may be used again only once it is dropped."""
    past, step = ops.parameter([-1, 512], np.float32), ops.parameter([1, 512], np.float32)
    run = runner(pyov.Model([ops.concat([past, step], 0)], [past, step]))
    rng, kept = np.random.default_rng(0), []
    result = expected = np.zeros((70, 512), np.float32)
    for turn in range(60):
        row = rng.standard_normal((1, 512), np.float32)
        start = {20: 80, 21: 1, 40: 30}.get(turn, 0)  # now and then it shrinks, or stays
        result = run([result[start:], row])[0]
        expected = np.concatenate([expected[start:], row])
        np.testing.assert_array_equal(result, expected, strict=True)
        assert result.flags.writeable
        if turn == 22:
            result = expected = np.tile(expected, (9, 1))
        if rng.random() < 0.3:
            kept.append((result[::-1], expected[::-1]))
    del run
    for view, values in kept:
        np.testing.assert_array_equal(view, values)


def test_shapes_that_depend_on_data(runner):
    x = ops.parameter([6], np.int32)
    run = runner(pyov.Model([x + 1, ops.non_zero(x)], [x]))
    for ones in (3, 3, 1, 6, 0, 0, 2):
        values = np.int32(np.arange(6) < ones)
        plus, found = run(values).values()
        assert (plus.tolist(), found.tolist()) == ((values + 1).tolist(), [list(range(ones))])


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.float64([0.1, np.inf, np.nan, 1e-60]), np.float32),
        (np.int64([-(2**31), 2**31 - 1]), np.int32),
        (np.uint64([2**63 - 1]), np.int64),
        (np.int64([2**24, -(2**40)]), np.float32),
        (np.float64([-3, 255]), np.int16),
        (np.uint8([0, 1]), np.bool_),
        (np.array([True, False]), np.int64),
        (np.array([1, 2], object), np.int8),
        (np.array([1.5], ml_dtypes.bfloat16), np.float32),
    ],
)
def test_values_that_fit_are_converted(values, dtype):
    result = pyov.compile_model(through(dtype))(values)[0]
    np.testing.assert_array_equal(result, values.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (np.float64([1, 1e39]), np.float32),
        (np.float32([7e4]), np.float16),
        (np.int64([2**31]), np.int32),
        (np.int8([-1]), np.uint8),
        (np.int8([-1]), np.uint64),
        (np.uint64([2**63]), np.int64),
        (np.int64([2**24 + 1]), np.float32),
        (np.int64([2**63 - 1]), np.float64),
        (np.float32([0.5]), np.int32),
        (np.float32([2**31]), np.int32),
        (np.float32([np.nan]), np.int64),
        (np.int32([2]), np.bool_),
        (np.complex64([1j]), np.float32),
        (np.array(["1"]), np.float32),
        ([[1], [1, 2]], np.float32),
        ([None], np.float32),
        (np.float32([1e3]), pyov.Type.f8e4m3),
        (np.int8([8]), pyov.Type.i4),
    ],
)
def test_values_that_would_be_mangled_are_refused(values, dtype):
    with pytest.raises(errors.MismatchError, match="input 'x'"):
        pyov.compile_model(through(dtype))({"x": values})


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4])
def test_types_that_numpy_lacks_travel_as_values(runner, dtype):
    run, values = runner(through(dtype, [3])), np.array([1, -2, 6], dtype)
    for given in (values, values.astype(np.float32), pyov.Tensor(values)):
        assert run(given)[0].tolist() == [1, -2, 6]


def test_errors_say_what_was_expected_and_leave_things_usable(runner):
    index = ops.parameter([(1, 3)], np.int64, "index")
    run = runner(pyov.Model([ops.gather(X, index, 0)], [index]))
    mistakes = [
        ({"ids": [0]}, KeyError, "no input 'ids'.*'index'"),
        ({1: [0]}, IndexError, "no input 1"),
        ({"index": [0], 0: [0]}, ValueError, "given twice"),
        ([np.array([0]), np.array([0])], ValueError, "expected 1 inputs, got 2"),
        (np.zeros((1, 1), int), ValueError, r"'index'.*\[\?\].*\[1,1\]"),
        (np.zeros(4, int), ValueError, "at most 3"),
        (np.zeros([1] * 17, int), pyov.OVError, "rank is 17"),
        (np.array([6]), IndexError, "6"),
    ]
    for inputs, kind, message in mistakes:
        with pytest.raises(kind, match=message) as caught:
            run(inputs)
        assert isinstance(caught.value, pyov.OVError) and caught.value.status < 0
        np.testing.assert_array_equal(run(np.array([5]))[0], X[5:])


def test_a_first_call_needs_every_input():
    a, b = ops.parameter([1], name="a"), ops.parameter([1], name="b")
    compiled = pyov.compile_model(pyov.Model([a + b], [a, b]))
    with pytest.raises(errors.MismatchError, match="input 'b' is missing"):
        compiled({"a": [1]})


def test_tensor_data_outlives_the_tensor_and_its_growth():
    tensor = pyov.Tensor(np.ones(1 << 20, np.float32))
    before = tensor.data
    tensor.shape = [1 << 21]
    tensor.data[:] = 2
    del tensor
    assert before.sum() == 1 << 20


@pytest.mark.parametrize("array", [X.T, X.astype(">f4"), misaligned(X), np.array(["a"])])
def test_memory_that_cannot_be_shared_is_refused(array):
    with pytest.raises(errors.MismatchError, match="share memory"):
        pyov.Tensor(array, shared_memory=True)


def test_read_only_memory_stays_read_only():
    tensor = pyov.Tensor(np.frombuffer(bytes(16), np.float32), shared_memory=True)
    assert not tensor.data.flags.writeable
    request = pyov.compile_model(through(np.float32, [4])).create_infer_request()
    with pytest.raises(errors.MismatchError, match="read-only"):
        request.set_output_tensor(tensor)
    with pytest.raises(errors.MismatchError, match="needs 20 bytes, got 16"):
        pyov.Tensor(np.zeros(4, np.float32), [5])


def test_a_request_never_writes_to_an_array_that_it_was_lent():
    request = pyov.compile_model(through(np.float32, [4])).create_infer_request()
    lent = np.frombuffer(bytes(16), np.float32)
    request.infer(lent, share_inputs=True)
    request.infer(X[1])
    request.get_input_tensor().data[0] = 9
    assert (lent.tolist(), request.infer()[0].tolist()) == ([0] * 4, [9, 5, 6, 7])


def test_a_failed_reshape_changes_nothing(tmp_path):
    for expand in (False, True):
        model = pyov.Core().read_model(small_onnx(tmp_path))
        assert not expand or model.get_ops()
        with pytest.raises(errors.MismatchError, match="MatMul"):
            model.reshape([1, 5])
        assert model.input().partial_shape == [-1, 4]
        model.reshape([pyov.Shape([6, 4])])
        assert pyov.compile_model(model)(X)[0].shape == model.output().shape


def test_objects_die_in_any_order(tmp_path):
    path = small_onnx(tmp_path)
    expected = pyov.compile_model(path)(X)[0]
    uses = {
        "model": lambda model: pyov.compile_model(model)(X)[0],
        "node": lambda node: pyov.compile_model(pyov.Model([node]))(X)[0],
        "compiled": lambda compiled: compiled(X)[0],
        "request": lambda request: request.infer()[0],
        "input": lambda tensor: np.maximum(tensor.data, 0) @ (np.arange(-4, 4).reshape(4, 2) / 4),
    }
    for order in itertools.permutations(uses):
        model = pyov.Core().read_model(path)
        compiled = pyov.compile_model(model)
        request = compiled.create_infer_request()
        request.set_input_tensor(pyov.Tensor(X.copy(), shared_memory=True))
        things = [model, model.output().node, compiled, request, request.get_input_tensor()]
        alive = dict(zip(uses, things, strict=True))
        del model, compiled, request, things
        for name in order[:-1]:
            del alive[name]
        np.full(X.shape, np.nan, np.float32)  # takes over the input's memory, had it been freed
        assert_close(uses[order[-1]](alive[order[-1]]), expected)


def test_nothing_waits_for_the_cycle_collector(tmp_path):
    gc.disable()
    try:
        model = pyov.Core().read_model(small_onnx(tmp_path))
        compiled = pyov.compile_model(model)
        request, queue = compiled.create_infer_request(), pyov.AsyncInferQueue(compiled, 1)
        request.set_callback(id)
        compiled(X), request.infer(X), request.start_async(X), queue.start_async(X)
        request.wait(), queue.wait_all()
        things = [
            model,
            compiled,
            request,
            queue,
            queue[0],
            compiled.input().node,
            *model.get_ops(),
        ]
        refs = [weakref.ref(thing) for thing in things]
        del model, compiled, request, queue, things
        assert [ref() for ref in refs] == [None] * len(refs)
    finally:
        gc.enable()
