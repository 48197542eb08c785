"""Models with variables, and with strings for inputs and outputs, beside OpenVINO."""

import importlib
import pickle

import numpy as np
import pytest
from support import assert_close

import pyov
from pyov import errors
from pyov import opset13 as ops

F32 = {"INFERENCE_PRECISION_HINT": "f32"}
ROW = np.float32([[1, 2, 3, 4]])


@pytest.fixture
def openvino():
    return pytest.importorskip("openvino")


def accumulator(ov):
    """A running sum that starts from ten."""
    ops = importlib.import_module(f"{ov.__name__}.opset13")
    x = ops.parameter([1, 4], np.float32, name="x")
    start = ops.constant(np.full((1, 4), 10, np.float32))
    total = ops.add(ops.read_value(start, "total", np.float32, ov.PartialShape([1, 4])), x)
    return ov.Model([ops.result(ops.relu(total))], [ops.assign(total, "total")], [x], "sum")


def key_cache(ov):
    """Keys that grow by each step and are reordered by beam, as in exported language models."""
    ops = importlib.import_module(f"{ov.__name__}.opset13")
    x = ops.parameter([-1, -1, 4], np.float32, name="x")
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    batch = ops.gather(ops.shape_of(x), np.int64([0]), np.int64(0))
    none = ops.floor_mod(batch, batch)  # OpenVINO would hold the variable to a constant 0
    empty = ops.broadcast(np.float32(0), ops.concat([batch, none, ops.constant(np.int64([4]))], 0))
    past = ops.read_value(empty, "keys", np.float32, ov.PartialShape([-1, -1, 4]))
    keys = ops.concat([ops.gather(past, beams, np.int64(0)), x], 1)
    scores = ops.result(ops.matmul(x, keys, False, True))
    return ov.Model([scores], [ops.assign(keys, "keys")], [x, beams], "cache")


def sum_story(ov, model):
    compiled = ov.compile_model(model, "CPU", F32)
    first, second = compiled.create_infer_request(), compiled.create_infer_request()
    seen = [request.infer(ROW)[0] for request in (first, first, second)]
    (variable,) = first.query_state()
    assert variable.name == "total"
    seen.append(variable.state.data.copy())
    variable.state = ov.Tensor(ROW * -3)
    first.start_async(ROW * 5)
    first.wait()
    seen.append(first.get_output_tensor().data.copy())
    first.reset_state()
    seen += [first.infer(ROW)[0], compiled(ROW)[0], compiled(ROW)[0]]
    seen.append(compiled.infer_new_request(ROW)[0])
    compiled.reset_state()
    return [*seen, compiled(ROW)[0]]


def cache_story(ov, model):
    request, rng = (
        ov.compile_model(model, "CPU", F32).create_infer_request(),
        np.random.default_rng(0),
    )
    seen = []
    for beams in ([0, 1], [0]):
        for length in (3, 1, 1):
            x = rng.standard_normal((len(beams), length, 4), np.float32)
            seen.append(request.infer([x, np.int32(beams[::-1])])[0])
        seen.append(request.query_state()[0].state.data.copy())
        request.reset_state()
    return seen


@pytest.mark.parametrize(("make", "story"), [(accumulator, sum_story), (key_cache, cache_story)])
def test_variables_behave_as_in_openvino(openvino, make, story, tmp_path):
    expected = story(openvino, make(openvino))
    theirs, ours = tmp_path / "theirs.xml", tmp_path / "ours.xml"
    openvino.save_model(make(openvino), theirs)
    read = pyov.Core().read_model(theirs)
    read.set_friendly_name("edited")  # so that it is rebuilt from its nodes
    pyov.save_model(read, ours)
    runs = [story(pyov, m) for m in (make(pyov), theirs, pickle.loads(pickle.dumps(read)))]
    for run in (*runs, story(openvino, ours)):
        for got, wanted in zip(run, expected, strict=True):
            assert_close(got, wanted)


def test_variables_survive_export_caching_reshaping_and_preprocessing(tmp_path):
    model = key_cache(pyov)
    model.reshape({"x": [1, -1, 4]})
    steps = pyov.preprocess.PrePostProcessor(model)
    steps.input("x").preprocess().scale(0.5)
    model, cached = steps.build(), {"CACHE_DIR": tmp_path}
    assert (len(model.sinks), [v.info.variable_id for v in model.variables]) == (1, ["keys"])
    compiled = [pyov.compile_model(model, "CPU", cached) for _ in range(2)]
    for each in (*compiled, pickle.loads(pickle.dumps(compiled[0]))):
        each([ROW[None], [0]])
        assert each([ROW[None], [0]])[0].tolist() == [[[120, 120]]]


def test_a_failure_leaves_the_variables_alone():
    request = pyov.compile_model(key_cache(pyov)).create_infer_request()
    request.infer([ROW[None], [0]])
    with pytest.raises(errors.MismatchError):
        request.infer([ROW[None], [0, 0]])
    (keys,) = request.query_state()
    with pytest.raises(
        errors.MismatchError, match=r"'keys' holds f32 \[\?,\?,4\], got f32 \[1,4\]"
    ):
        keys.state = ROW
    assert keys.state.data.tolist() == [ROW.tolist()]


def test_a_variable_with_no_initial_value_starts_as_zeros():
    x = ops.parameter([1, 4])
    previous = ops.read_value("previous", np.float32, [1, 4])
    delay = pyov.compile_model(pyov.Model([previous], [ops.assign(x, "previous")], [x]))
    assert [delay(ROW * n)[0][0, 0] for n in (5, 6, 7)] == [0, 5, 6]
    wrong = ops.assign(ops.convert(x, np.int32), "previous")
    with pytest.raises(errors.MismatchError, match=r"'previous' holds f32 \[1,4\], got i32"):
        pyov.compile_model(pyov.Model([previous], [wrong], [x]))


WORDS = ["a", "bé", "", "a string of more than sixteen bytes"]


def test_strings_pass_through_as_in_openvino(openvino):
    def story(ov):
        words = ov.opset13.parameter([-1], ov.Type.string, name="words")
        compiled = ov.compile_model(ov.Model([ov.opset13.result(words)], [words]), "CPU")
        request = compiled.create_infer_request()
        request.start_async({"words": ov.Tensor(np.array(WORDS))})
        request.wait()
        seen = [request.get_output_tensor().str_data, request.results[0]]
        seen += [compiled(np.array(WORDS))[0], compiled(WORDS[:2], decode_strings=False)[0]]
        seen.append(request.infer(np.array(WORDS[::-1]), decode_strings=False)[0])
        return [(array.dtype.kind, array.tolist()) for array in seen]

    assert story(pyov) == story(openvino)


def test_strings_can_be_moved_but_not_computed_on():
    a, b = (ops.parameter([-1], pyov.Type.string) for _ in range(2))
    picks = ops.parameter([-1], np.int64)
    picked = ops.gather(ops.concat([a, b], 0), picks, 0)
    model = pyov.Model([ops.unsqueeze(picked, 0), ops.shape_of(b), b], [a, b, picks])
    request = pyov.compile_model(model).create_infer_request()
    results = request.infer([WORDS[:2], WORDS[2:], [3, 1]])
    assert [y.tolist() for y in results.values()] == [[[WORDS[3], "bé"]], [2], WORDS[2:]]
    request.set_input_tensor(0, request.get_output_tensor(2))  # an output fed back in
    assert request.infer({1: ["x", "y", "z"], 2: [1, 4]})[0].tolist() == [[WORDS[3], "z"]]
    with pytest.raises(pyov.OVError, match="string"):
        pyov.compile_model(pyov.Model([ops.equal(a, b)], [a, b]))
