"""Idioms of programs that were written for OpenVINO or ONNX Runtime."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import parser
from support import assert_close, small_onnx

import pyov
from pyov import errors, ort
from pyov import opset13 as ops

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 4


def python(program, *args, **environment):
    inherited = {k: v for k, v in os.environ.items() if not k.endswith("_THREADS")}
    command = [sys.executable, "-c", program, *map(str, args)]
    return subprocess.check_output(command, env=inherited | environment, text=True).strip()


def test_the_header_has_the_version_of_the_package():
    header = (Path(__file__).parents[1] / "include/pyov/version.h").read_text()
    assert re.findall(r'#define PYOV_VERSION "(.*)"', header) == [pyov.__version__]
    assert pyov.__version__ in pyov.Core().get_versions("CPU")["CPU"].description


def test_threads_are_capped_at_the_usable_cpus(tmp_path):
    program = """
import pyov, sys
compiled = pyov.compile_model(sys.argv[1], "CPU", {"INFERENCE_NUM_THREADS": 999})
print(compiled.get_property("INFERENCE_NUM_THREADS"))
"""
    path = small_onnx(tmp_path)
    assert int(python(program, path)) == min(len(os.sched_getaffinity(0)), 256)
    assert python(program, path, PYOV_MAX_THREADS="200") == "200"


def test_a_call_reuses_the_inputs_of_its_own_thread():
    a, b = ops.parameter([1], name="a"), ops.parameter([1], name="b")
    compiled = pyov.compile_model(pyov.Model([a - b], [a, b]))
    assert compiled([[5], [2]])[0] == 3
    other = threading.Thread(target=compiled, args=([[0], [100]],))
    other.start()
    other.join()
    assert [compiled(given)[0] for given in ({"a": [9]}, {1: [1]}, [[4]], None)] == [7, 8, 3, 3]
    with pytest.raises(errors.MismatchError, match="input 'b' is missing"):
        compiled.infer_new_request({"a": [1]})


@pytest.mark.parametrize("corners", [([0, 1, 1], [2, 3, 3]), ([1, 0, 0], [2, 3, 4])])
def test_regions_share_memory_as_in_openvino(corners):
    def story(ov):
        whole = ov.Tensor(np.arange(24, dtype=np.float32).reshape(2, 3, 4))
        region = ov.Tensor(whole, *corners)
        x = ov.opset13.parameter([-1, -1, -1], np.float32)
        compiled = ov.compile_model(ov.Model([ov.opset13.negative(x)], [x]), "CPU")
        region.data[0, 0, 0] = 50
        seen = [repr(region), region.byte_size, region.is_continuous(), whole.data.tolist()]
        dense = ov.Tensor(region.element_type, region.shape)
        region.copy_to(dense)
        return [*seen, compiled(dense)[0].tolist()]

    assert story(pyov) == story(pytest.importorskip("openvino"))


def test_a_bound_region_follows_its_tensor():
    whole = pyov.Tensor(X)
    region = pyov.Tensor(whole, [1, 1], [3, 3])
    x = ops.parameter([2, 2])
    compiled = pyov.compile_model(pyov.Model([-x], [x]))
    request = compiled.create_infer_request()
    request.set_input_tensor(region)
    whole.data[...] *= 2
    for y in (request.infer()[0], compiled(region)[0], -request.get_input_tensor().data):
        assert_close(y, -2 * X[1:, 1:3])
    request.infer(np.ones((2, 2)))
    assert_close(request.infer()[0], -np.ones((2, 2)))
    assert_close(whole.data, 2 * X)
    with pytest.raises(errors.MismatchError, match="region with gaps"):
        request.set_output_tensor(region)
    with pytest.raises(errors.OutOfBoundsError, match=r"no region of the shape \[3,4\]"):
        pyov.Tensor(whole, [0, 0], [4, 4])


@pytest.mark.parametrize(
    "shapes", [[3, 4], (3, 4), [[3, 4]], ("x", [3, 4]), [("x", [3, 4], np.float32)], {"x": [3, 4]}]
)
def test_convert_model_reads_onnx(shapes, tmp_path):
    model = pyov.convert_model(small_onnx(tmp_path), input=shapes, output="hidden")
    assert (model.output().any_name, list(model.output().shape)) == ("hidden", [3, 4])
    y = pyov.Tensor(np.float32, [0])
    assert model.evaluate([y], [pyov.Tensor(X)])
    assert_close(y.data, np.maximum(X, 0))
    with pytest.raises(errors.UnsupportedError, match="export it to ONNX first"):
        pyov.convert_model(object())


def test_keywords_devices_and_notes_are_as_in_openvino(tmp_path):
    def story(ov):
        model = ov.Core().read_model(small_onnx(tmp_path))
        model.reshape(partial_shape=[2, 4])
        model.reshape(partial_shapes={"x": [3, 4]})
        model.set_rt_info(["no", "yes"], "labels")
        x = ov.opset13.parameter([1], np.float32)
        built = ov.Model(result=ov.opset13.relu(x), parameters=[x])
        ov.compile_model(built, "CPU", {"SNIPPETS_MODE": "DISABLE"})
        assert issubclass(ov.exceptions.UserInputError, ov.exceptions.OVError)
        shape = ov.compile_model(model, "AUTO:-GPU")(X)[0].shape
        return shape, model.get_rt_info("labels").astype(str)

    assert story(pyov) == story(pytest.importorskip("openvino"))
    with pytest.raises(errors.NotFoundError, match="AUTO:-CPU"):
        pyov.compile_model(small_onnx(tmp_path), "AUTO:-CPU")


def test_bindings_on_addresses_are_as_in_onnxruntime(tmp_path):
    def story(runtime):
        session = runtime.InferenceSession(str(small_onnx(tmp_path)))
        binding, x, y = runtime.IOBinding(session), X.copy(), np.zeros((3, 2), np.float32)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
        session.run_with_iobinding(binding)
        value = runtime.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
        binding.bind_ortvalue_output("y", value)
        x *= 2
        session.run_with_iobinding(binding)
        same_memory = binding.get_outputs()[0].data_ptr() == value.data_ptr()
        facts = value.element_type(), value.tensor_size_in_bytes(), value.has_value(), same_memory
        return y.tolist(), value.numpy().tolist(), facts, session._model_path

    assert story(ort) == story(onnxruntime)


def test_terminate_stops_a_run():
    counter = parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        count (int64 trips, float x) => (float y) {
            y = Loop (trips, , x) <body = step (int64 i, bool on, float a) => (bool go, float b) {
                go = Identity(on)
                b = Sin(a)
            }>
        }""")
    session, options = ort.InferenceSession(counter.SerializeToString()), ort.RunOptions()
    endless, short = ({"trips": np.array(n), "x": np.float32(0)} for n in (2**62, 2))
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for feed in (endless, short):
        with pytest.raises(errors.CancelledError):
            session.run(None, feed, options)
    options.terminate = False
    assert session.run(None, short, options) == [0]


def test_onnxruntimes_exceptions_can_be_imported():
    program = """
import sys, pyov.ort
sys.modules["onnxruntime"] = pyov.ort
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
try:
    onnxruntime.InferenceSession("absent.onnx")
except NoSuchFile:
    print("caught")
"""
    assert python(program) == "caught"
