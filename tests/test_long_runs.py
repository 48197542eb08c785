"""Servers: forks, bare containers, idleness, and memory over a long life.

Each scenario runs in a process of its own, which the tests at the end start.
"""

import contextlib
import gc
import os
import resource
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from support import small_onnx
from test_python_process import run_python

import pyov
from pyov import opset13 as ops

TWO_THREADS = {"INFERENCE_NUM_THREADS": 2}
ROWS = np.random.default_rng(0).random((256, 256), np.float32)
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function.__name__)
    return function


def layers():
    x = y = ops.parameter([-1, 256], np.float32)
    for _ in range(3):
        y = ops.softmax(ops.matmul(y, ROWS, False, False), -1)
    return pyov.Model([ops.reduce_max(y, [1])], [x])


def threads():
    return [int(name) for name in os.listdir("/proc/self/task")]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def growth(work, warm_up, rounds):
    for index in range(warm_up):
        work(index)
    before = resident_megabytes()
    for index in range(warm_up, warm_up + rounds):
        work(index)
    return resident_megabytes() - before


def in_child(work):
    if not (child := os.fork()):
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@scenario
def a_child_runs_on_threads_and_frees_the_model(folder):
    held = [pyov.compile_model(layers(), "CPU", TWO_THREADS)]
    held.append(held[0].create_infer_request())
    expected = held[0](ROWS)[0]
    held[1].start_async(ROWS), held[1].wait()

    def serve():
        assert len(threads()) == 1
        assert np.array_equal(held[0](ROWS)[0], expected)
        assert len(threads()) == 2
        held[1].start_async(ROWS), held[1].wait()
        assert np.array_equal(held[1].results[0], expected)
        held.clear()
        gc.collect()

    in_child(serve)
    assert np.array_equal(held[0](ROWS)[0], expected)


@scenario
def forks_while_another_thread_runs(folder):
    compiled, stop = pyov.compile_model(layers(), "CPU", TWO_THREADS), threading.Event()
    expected = compiled(ROWS)[0]

    def run():
        assert np.array_equal(compiled(ROWS)[0], expected)

    def keep_running():
        while not stop.is_set():
            run()

    (busy := threading.Thread(target=keep_running, daemon=True)).start()
    for _ in range(20):
        in_child(run)
    stop.set()
    busy.join()


@scenario
def models_share_one_pool_that_is_not_pinned_and_falls_asleep(folder):
    os.environ["PYOV_NUM_THREADS"] = "2"
    before = len(threads())
    models = [pyov.Core().compile_model(layers()) for _ in range(5)]
    for compiled in models:
        compiled(ROWS)
    assert len(threads()) == before + 1
    assert all(os.sched_getaffinity(thread) == os.sched_getaffinity(0) for thread in threads())
    request = models[0].create_infer_request()
    request.start_async(ROWS), request.wait()
    start = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - start < 0.02


@scenario
def affinity_sets_the_thread_count(folder):
    os.environ.pop("PYOV_NUM_THREADS", None)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    assert pyov.compile_model(layers()).get_property("INFERENCE_NUM_THREADS") == 1


@scenario
def reading_and_compiling_let_other_threads_run(folder):
    x = y = ops.parameter([4], np.float32)
    for _ in range(2000):
        y = ops.sin(y)
    core, model = pyov.Core(), pyov.Model([y], [x])
    pyov.save_model(model, folder / "long.xml")
    text = (folder / "long.xml").read_bytes()
    sys.setswitchinterval(1000)  # threads now change places only when one lets go
    for work in lambda: core.read_model(text), lambda: core.compile_model(model):
        inside, seen = threading.Event(), []

        def repeat(work=work, inside=inside, seen=seen):
            for _ in range(1000):
                inside.set()
                seen or work()
            seen.append("finished")

        (worker := threading.Thread(target=repeat)).start()
        inside.wait()
        seen.append("meanwhile")
        worker.join()
        assert seen == ["meanwhile", "finished"]


@scenario
def a_bare_container_will_do(folder):
    model = layers()
    os.environ.clear()
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    with contextlib.suppress(PermissionError):
        os.chroot(folder)  # which leaves no /sys or /proc
        folder = Path("/")
    assert pyov.compile_model(folder / "model.onnx")(np.ones((1, 4)))[0].tolist() == [[-1, 0]]
    cached = pyov.compile_model(model, "CPU", {"CACHE_DIR": str(folder / "cache"), **TWO_THREADS})
    assert np.array_equal(cached(ROWS)[0], pyov.compile_model(model)(ROWS)[0])


@scenario
def ten_thousand_shapes(folder):
    x = ops.parameter([-1, -1, 8], np.float32)
    scores = ops.softmax(ops.matmul(x, x, False, True), -1)
    compiled = pyov.compile_model(pyov.Model([ops.matmul(scores, x, False, False)], [x]))
    lengths = [(a, b) for a in range(1, 401) for b in range(1, 27)][::-1]
    assert growth(lambda i: compiled(np.ones((*lengths[i], 8), np.float32)), 400, 10_000) < 2


@scenario
def a_million_calls(folder):
    compiled, x = pyov.compile_model(folder / "model.onnx"), np.ones((1, 4), np.float32)
    assert growth(lambda _: compiled(x), 1000, 1_000_000) < 1


@scenario
def requests_and_threads_that_come_and_go(folder):
    compiled = pyov.compile_model(layers(), "CPU", {"INFERENCE_NUM_THREADS": 1})

    def serve(_):
        request = compiled.create_infer_request()
        request.start_async(ROWS[:16]), request.wait()
        (thread := threading.Thread(target=compiled, args=[ROWS[:16]])).start()
        thread.join()

    assert growth(serve, 50, 300) < 2


@scenario
def loading_and_freeing(folder):
    os.environ["PYOV_NUM_THREADS"] = "1"
    pyov.save_model(layers(), folder / "layers.xml", compress_to_fp16=False)
    files = len(os.listdir("/proc/self/fd"))

    def cycle(_):
        pyov.compile_model(folder / "layers.xml")(ROWS[:2])
        pyov.compile_model(folder / "model.onnx")

    assert growth(cycle, 50, 300) < 2
    assert len(os.listdir("/proc/self/fd")) == files


@scenario
def one_huge_batch(folder):
    x = ops.parameter([-1], np.float32)
    wide = ops.softmax(ops.unsqueeze(x, [1]) * ROWS[0], -1)
    found = ops.convert(ops.non_zero(ops.greater(wide, np.float32(0))), np.float32)
    step, go, state = ops.parameter([], np.int64), ops.parameter([], bool), ops.parameter([-1, 256])
    body = pyov.Model([go, ops.softmax(ops.softmax(state, 0), 1)], [step, go, state])
    looped = ops.node("Loop", [2, True, wide], body=body, carried=1)
    for y in *(ops.reduce_max(v, [1]) for v in (wide, found, looped)), wide:
        compiled = pyov.compile_model(pyov.Model([y], [x]))
        request = compiled.create_infer_request()
        for run in compiled, request.infer:
            run(ROWS[0])
            before = resident_megabytes()
            run(np.ones(34_000, np.float32))
            run(ROWS[0])
            assert resident_megabytes() - before < 12, (y, run)


@scenario
def plans_with_stages_share_their_scratch(folder):
    x = ops.parameter([-1], np.float32)
    wide = ops.softmax(ops.unsqueeze(x, [1]) * ROWS[0], -1)
    step, go, state = ops.parameter([], np.int64), ops.parameter([], bool), ops.parameter([-1])
    inner = ops.reduce_max(ops.softmax(ops.unsqueeze(state, [1]) * ROWS[0], -1), [1])
    body = pyov.Model([go, inner], [step, go, state])
    y = ops.node("Loop", [1, True, ops.reduce_max(wide, [1])], body=body, carried=1)
    compiled = pyov.compile_model(pyov.Model([y], [x]))
    assert growth(lambda i: compiled(np.ones(6000 - i, np.float32)), 1, 24) < 12


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, tmp_path):
    small_onnx(tmp_path)
    code = f"import sys, test_long_runs as t; t.{name}(t.Path(sys.argv[1]))"
    run_python(f"import warnings; warnings.filterwarnings('ignore', '.*fork'); {code}", tmp_path)


def test_import_opens_no_socket_and_writes_no_file():
    run_python("""
import os, sys, numpy
sys.dont_write_bytecode = True
def watch(event, arguments):
    assert not event.startswith(("socket.", "subprocess.", "os.mkdir"))
    assert event != "open" or not arguments[2] & (os.O_WRONLY | os.O_RDWR)
def state():
    return os.listdir("/proc/self/fd"), [n for n in open("/proc/self/io") if "syscw" in n]
before = state()
sys.addaudithook(watch)
import pyov
assert state() == before
""")
