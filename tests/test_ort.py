"""`pyov.ort` beside the real onnxruntime."""

import importlib.util
import queue
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from support import assert_close, small_onnx

from pyov import ort

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 4


def mixed_model():
    info = helper.make_tensor_value_info
    inputs = [info("z", TensorProto.INT64, ["n", None, 2]), info("a", TensorProto.BOOL, [])]
    outputs = [
        info("same", TensorProto.INT64, ["n", None, 2]),
        info("flip", TensorProto.BOOL, []),
        info("half", TensorProto.FLOAT16, ["n", None, 2]),
    ]
    nodes = [
        helper.make_node("Identity", ["z"], ["same"]),
        helper.make_node("Not", ["a"], ["flip"]),
        helper.make_node("Cast", ["z"], ["half"], to=TensorProto.FLOAT16),
    ]
    graph = helper.make_graph(nodes, "mixed", inputs, outputs, doc_string="of the graph")
    fields = {"domain": "tests", "model_version": 7, "doc_string": "of the model", "ir_version": 8}
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], **fields)
    return model.SerializeToString()


def facts(session):
    meta = session.get_modelmeta()
    ports = [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]
    fields = [getattr(meta, name) for name in ort.ModelMetadata._fields]
    return ports, fields, session.get_providers(), session.get_provider_options()


def test_sessions_describe_themselves_alike(tmp_path):
    for model in (small_onnx(tmp_path), str(small_onnx(tmp_path)), mixed_model()):
        ours, theirs = (
            facts(package.InferenceSession(model, providers=["CPUExecutionProvider"]))
            for package in (ort, onnxruntime)
        )
        assert ours == theirs


@pytest.mark.parametrize("names", [None, [], ["half", "same"], ("flip",), ["same", "flip", "half"]])
def test_runs_give_the_outputs_that_are_named(names):
    feed = {"a": np.array(True), "z": [[[1, 2]], [[3, 4]]]}
    ours, theirs = (p.InferenceSession(mixed_model()).run(names, feed) for p in (ort, onnxruntime))
    assert type(ours) is list
    for our_array, their_array in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(our_array, their_array, strict=True)


def test_options_and_enums_match(tmp_path):
    for kind in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        theirs = {
            name: int(value) for name, value in getattr(onnxruntime, kind).__members__.items()
        }
        assert {member.name: member.value for member in getattr(ort, kind)} == theirs
    sessions = []
    for package in (ort, onnxruntime):
        options = package.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = package.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_free_dimension_override_by_name("batch", 3)
        assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
        sessions.append(package.InferenceSession(small_onnx(tmp_path), sess_options=options))
    assert sessions[0].get_inputs()[0].shape == sessions[1].get_inputs()[0].shape == [3, 4]
    assert_close(*(session.run(["y"], {"x": X})[0] for session in sessions))


def test_values_and_asynchronous_runs(tmp_path):
    session, answers = ort.InferenceSession(small_onnx(tmp_path)), queue.SimpleQueue()
    expected = onnxruntime.InferenceSession(small_onnx(tmp_path)).run(None, {"x": X})[0]
    (value,) = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert (value.shape(), value.data_type()) == ([3, 2], "tensor(float)")
    assert_close(value.numpy(), expected)
    session.run_async(None, {"x": X}, lambda *answer: answers.put(answer), "mine")
    results, user_data, error = answers.get(timeout=30)
    assert (user_data, error) == ("mine", "")
    assert_close(results[0], expected)


def test_bindings(tmp_path):
    answers = []
    for package in (ort, onnxruntime):
        session, mine = package.InferenceSession(small_onnx(tmp_path)), np.zeros((3, 2), np.float32)
        binding = session.io_binding()
        binding.bind_cpu_input("x", X)
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu()[0]
        binding.bind_ortvalue_input("x", package.OrtValue.ortvalue_from_numpy(-X))
        binding.bind_ortvalue_output("y", package.OrtValue.ortvalue_from_numpy(mine))
        session.run_with_iobinding(binding)
        answers.append([first, mine, binding.get_outputs()[0].numpy()])
    assert_close(*answers)


def test_mistakes(tmp_path):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        session = ort.InferenceSession(small_onnx(tmp_path), None, [("CUDAExecutionProvider", {})])
    with pytest.raises(ValueError, match="input 'x' is missing"):
        session.run(None, {})
    with pytest.raises(KeyError, match=r"no output 'z'.*'y'"):
        session.run(["z"], {"x": X})


CLIENTS = {
    "magika": """
import inspect, json, magika
detector = magika.Magika()
for content in (inspect.getsource(json).encode(), json.dumps(dict.fromkeys(dir(json))).encode()):
    found = detector.identify_bytes(content)
    print(found.output.label, round(found.score, 2))
""",
    "rapidocr": """
import cv2, numpy, rapidocr
page = numpy.full((160, 480, 3), 255, numpy.uint8)
for row, text in enumerate(("Small and fast", "Invoice 20471")):
    cv2.putText(page, text, (20, 60 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, 1.4, (0, 0, 0), 3)
found = rapidocr.RapidOCR()(page)
print(found.txts, found.boxes.tolist(), numpy.round(found.scores, 2))
""",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_packages_run_unchanged(client):
    if not importlib.util.find_spec(client):
        pytest.skip(f"{client} is not installed")
    swap = "import sys, pyov.ort; sys.modules['onnxruntime'] = pyov.ort"
    ours, theirs = (
        subprocess.check_output([sys.executable, "-c", start + CLIENTS[client]], text=True)
        for start in (swap, "")
    )
    assert ours == theirs != ""
