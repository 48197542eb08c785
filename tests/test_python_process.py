"""Python among threads, signals, pickles, paths and the start and end of a process."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, small_onnx

import pyov
from pyov import errors
from pyov import opset13 as ops

X = np.arange(12, dtype=np.float32).reshape(3, 4)
FOREVER = 2**62


def counter():
    """A model that counts to its input, one step at a time."""
    step, go, total = (
        ops.parameter([], np.int64),
        ops.parameter([], bool),
        ops.parameter([], np.int64),
    )
    body = pyov.Model([go, total + 1], [step, go, total])
    trips = ops.parameter([], np.int64)
    return pyov.Model(ops.node("Loop", [trips, True, 0], body=body, carried=1), [trips])


def run_python(code, *arguments):
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_threads_share_a_compiled_model(tmp_path):
    compiled = pyov.compile_model(small_onnx(tmp_path))
    inputs = [np.tile(X, (1 + i % 5, 1)) + i for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(compiled, inputs))
    for x, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result[0], compiled(x)[0])


def test_threads_that_compile_an_edited_model_rebuild_it_once(monkeypatch):
    x = ops.parameter([3, 4], np.float32)
    inner = ops.negative(x)
    model, builds = pyov.Model([ops.abs(inner)], [x]), []
    model.add_outputs(inner.output(0))
    build = pyov._model.build_graph

    def build_slowly(*args):
        builds.append(args)
        time.sleep(0.05)
        return build(*args)

    monkeypatch.setattr(pyov._model, "build_graph", build_slowly)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: pyov.compile_model(model)(X)[1], range(4)))
    assert len(builds) == 1  # a second would free the graph that the first thread is compiling
    np.testing.assert_array_equal(results, [-X] * 4)


def test_a_fork_while_another_thread_sets_properties():
    code = """
import os, signal, threading, pyov
core, config = pyov.Core(), {"WEIGHTS_PATH": "x" * 2_000_000}  # which takes a while to copy
def keep_setting():
    while True:
        core.set_property(config)
threading.Thread(target=keep_setting, daemon=True).start()
for _ in range(30):
    if not (child := os.fork()):
        signal.alarm(20)
        core.get_property("CPU", "NUM_STREAMS")
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""
    run_python("import warnings; warnings.simplefilter('ignore')" + code)


def test_another_thread_runs_during_an_inference_and_can_cancel_it():
    request = pyov.compile_model(counter()).create_infer_request()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(request.infer, FOREVER)
        while not running.done():
            request.cancel()
    assert isinstance(running.exception(), errors.CancelledError)
    assert request.infer(3)[0] == 3


@pytest.mark.parametrize("way", ["call", "infer", "wait"])
def test_ctrl_c_stops_an_endless_inference(way):
    compiled = pyov.compile_model(counter())
    request = compiled.create_infer_request()
    run = {"call": compiled, "infer": request.infer}.get(way)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            run(FOREVER) if run else (request.start_async(FOREVER), request.wait())
    finally:
        signal.signal(signal.SIGINT, previous)
        request.cancel()
    assert (run or request.infer)(5)[0] == 5


def outlast_one_alarm():
    compiled, calls = pyov.compile_model(counter()), []

    def handle(*_):
        calls.append(compiled(2)[0])
        if len(calls) > 1:
            raise TimeoutError

    previous = signal.signal(signal.SIGALRM, handle)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.2)
            compiled(FOREVER)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert calls[:2] == [2, 2]


def test_a_handler_that_does_not_raise_lets_the_inference_go_on():
    # In a process of its own: OpenVINO's cores can leave the main thread a freed signal stack.
    run_python("import test_python_process; test_python_process.outlast_one_alarm()")


def test_a_running_request_is_busy():
    request = pyov.compile_model(counter()).create_infer_request()
    assert not request.wait_for(0)
    request.start_async(FOREVER, "first")
    assert not request.wait_for(1)
    for use in (lambda: request.start_async(1, "second"), lambda: request.results):
        with pytest.raises(errors.BusyError):
            use()
    assert request.userdata == "first"
    request.cancel()
    with pytest.raises(errors.CancelledError):
        request.wait()


def test_a_callback_restarts_its_request_and_outlives_the_last_reference():
    totals, done = [], threading.Event()

    def again(holder):
        totals.append(int(holder[0].results[0]))
        holder[0].start_async(len(totals)) if len(totals) < 50 else (holder.clear(), done.set())

    request = pyov.compile_model(counter()).create_infer_request()
    request.set_callback(again, [request])
    request.start_async(0)
    del request
    assert done.wait(30)
    assert totals == list(range(50))


def test_errors_in_callbacks_and_runs_reach_the_caller():
    index = ops.parameter([], np.int64)
    compiled = pyov.compile_model(pyov.Model([ops.gather(X, index, 0)], [index]))
    request = compiled.create_infer_request()
    request.set_callback(lambda number: 1 / number, 0)
    request.start_async(0)
    with pytest.raises(ZeroDivisionError):
        request.wait()
    queue, seen = pyov.AsyncInferQueue(compiled, 2), []
    queue.set_callback(lambda _, number: seen.append(1 / number))
    for inputs, number, kind in (
        (0, 0, ZeroDivisionError),
        (9, 1, IndexError),
        (0.5, 1, ValueError),
    ):
        with pytest.raises(kind):
            queue.start_async(inputs, number)
            queue.wait_all()
    for _ in range(5):
        queue.start_async(0, 2)
    queue.wait_all()
    assert seen == [0.5] * 5


def test_exit_with_work_pending_is_clean():
    run_python("""
import pyov
from test_python_process import FOREVER, counter
compiled = pyov.compile_model(counter())
queue = pyov.AsyncInferQueue(compiled, 2)
queue.set_callback(print)
queue.start_async(FOREVER), queue.start_async(FOREVER)
plain = compiled.create_infer_request()
plain.start_async(FOREVER)
""")


def test_import_is_lean():
    code = """
import os, sys, numpy
before, threads = set(sys.modules), len(os.listdir("/proc/self/task"))
import pyov
assert len(os.listdir("/proc/self/task")) == threads
print(*set(sys.modules) - before)
"""
    loaded = set(run_python(code).split())
    assert not loaded & {"pyov.opset13", "pyov.ort", "pyov.properties", "cffi", "dataclasses"}


def test_models_and_tensors_pickle(tmp_path):
    model = pyov.Core().read_model(small_onnx(tmp_path))
    model.set_rt_info("kept", "note")
    model.reshape([(1, 8), 4])
    compiled = pyov.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
    expected = compiled(X)["y"]
    originals = (model, compiled, pyov.Tensor(X), compiled.input().partial_shape, pyov.Layout("NC"))
    pickled = pickle.dumps(originals)
    (tmp_path / "model.onnx").unlink()
    model, compiled, tensor, shape, layout = pickle.loads(pickled)
    assert (model.get_rt_info("note"), model.input().partial_shape, layout) == ("kept", shape, "NC")
    assert compiled.get_property("INFERENCE_NUM_THREADS") == 1
    for run in (compiled, pyov.compile_model(model)):
        np.testing.assert_array_equal(run(tensor)["y"], expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_results_come_back_from_a_process_pool(tmp_path):
    compiled = pyov.compile_model(small_onnx(tmp_path))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results = pool.apply(compiled, [X])
    np.testing.assert_array_equal(results["y"], compiled(X)["y"])
    assert results[compiled.output()] is results[0]


@pytest.mark.parametrize("name", ["модель 模型", os.fsdecode(b"latin\xe9")])
@pytest.mark.parametrize("form", [str, os.fsencode, lambda path: path])
def test_paths_in_any_form_and_script(tmp_path, name, form):
    (folder := tmp_path / name).mkdir()
    model = pyov.Core().read_model(form(small_onnx(folder)))
    pyov.save_model(model, form(folder / f"{name}.xml"))
    assert_close(
        pyov.compile_model(form(folder / f"{name}.xml"))(X)[0], pyov.compile_model(model)(X)[0]
    )
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        pyov.compile_model(form(folder / "absent.onnx"))


def test_an_exported_model_is_imported_from_where_its_file_stands(tmp_path, core):
    compiled = pyov.compile_model(small_onnx(tmp_path))
    for header in (b"", b"header"):
        with open(tmp_path / "blob", "wb", buffering=0) as stream:
            stream.write(header)
            compiled.export_model(stream)
        with open(tmp_path / "blob", "rb") as stream:
            stream.read(len(header))
            imported = core.import_model(stream, "CPU")
            assert stream.read() == b""
        np.testing.assert_array_equal(imported(X)[0], compiled(X)[0])


def test_what_is_not_a_model_is_refused(tmp_path, core):
    whole = small_onnx(tmp_path).read_bytes()
    for damaged in (whole[:60], b"<net"):
        with pytest.raises(errors.InvalidModelError):
            core.read_model(damaged)
    with pytest.raises(ValueError, match="got 0 bytes"):
        core.read_model(b"")
    with pytest.raises(TypeError, match="expected a path, bytes or a stream, got int"):
        core.read_model(3)
    with pytest.raises(ValueError, match="null character"):
        core.read_model("a\0b")
    with pytest.raises(KeyError, match="GPU"):
        core.compile_model(whole, "GPU")
