"""Batchers. A long delay holds a batch back until it is full, so nothing here depends on timing."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from loom_ops import INPUTS, MODELS, ROWS, TABLE, assert_outputs, make_loom, weave_random_graph
from onnx import parser
from support import run_ort

import pyov
from pyov import opset13 as ops
from pyov.loom import Batcher

FOREVER = 1000
SEQUENCES = """<ir_version: 8, opset_import: ["": 17]>
sequences (int64[batch, length] ids, float[batch, length] mask)
    => (float[batch] total, float[batch, length, length] pairs)
    <int64[1] one = {1}, int64[1] two = {2}> {
    real = Cast <to = 1> (ids)
    kept = Mul(real, mask)
    total = ReduceSum <keepdims = 0> (kept, one)
    column = Unsqueeze(real, two)
    row = Unsqueeze(real, one)
    pairs = Sub(column, row)
}"""


@pytest.fixture(scope="module")
def embed():
    return pyov.compile_model(MODELS["embed"])


@pytest.fixture(scope="module")
def sequences():
    return pyov.compile_model(parser.parse_model(SEQUENCES).SerializeToString())


def sequence(length, rows=1):
    ids = np.random.default_rng(length).integers(1, 99, (rows, length))
    return {"ids": ids, "mask": np.ones((rows, length))}


def assert_answers(results, feed):
    ids = feed["ids"]
    assert_outputs([results["total"], results[1]], [ids.sum(1), ids[:, :, None] - ids[:, None]])


def test_each_caller_gets_its_own_rows(embed):
    batcher = Batcher(embed, max_size=7, max_delay=FOREVER)
    requests = [np.array(words, int) for words in ([3], [], [4, 5, 6], [7, 1])]
    jobs = [batcher.submit(words) for words in requests]
    expected = [TABLE[words] for words in requests]
    requests[0][0] = 9
    assert_outputs([job.result()[0] for job in jobs], expected)
    assert batcher.info == (0, 4, 1)
    assert_outputs([batcher(np.arange(20))[0]], [TABLE])


def test_a_lone_request_runs_after_the_delay(embed):
    assert_outputs([Batcher(embed, max_delay=0.002)([1])[0]], [TABLE[1:2]])


def test_bad_requests_fail_alone(embed):
    batcher = Batcher(embed, max_size=11, max_delay=FOREVER)
    with pytest.raises(ValueError, match=r"input 'in0': expected the shape \[\?\], got \[1,1\]"):
        batcher.submit(np.array([[1]]))
    with pytest.raises(ValueError, match="input 'in0' is missing"):
        batcher.submit({})
    words = [100 + i if i in (2, 3, 9) else i for i in range(11)]
    for word, job in [(word, batcher.submit(np.array([word]))) for word in words]:
        if word < 100:
            assert_outputs([job.result()[0]], [TABLE[[word]]])
        else:
            with pytest.raises(IndexError, match=str(word)):
                job.result()


@pytest.mark.parametrize(
    ("options", "batches"),
    [
        ({}, 5),
        ({"pad": "length"}, 2),
        ({"pad": ["length"], "max_padding": 0}, 5),
        ({"pad": "length", "max_padding": 1, "fill": {"ids": -7}}, 1),
    ],
)
def test_lengths_share_a_batch_only_with_padding(sequences, options, batches):
    feeds = [sequence(*size) for size in ((40, 1), (9, 2), (10, 1), (0, 1), (9, 1), (38, 3))]
    with Batcher(sequences, max_delay=FOREVER, **options) as batcher:
        jobs = [batcher.submit(feed) for feed in feeds]
    for job, feed in zip(jobs, feeds, strict=True):
        assert_answers(job.result(), feed)
    assert batcher.info.batches == batches


def test_two_padded_axes_by_port_with_a_fill():
    image = ops.parameter([-1, -1, 2, -1], np.float32, "image")
    flipped, peak = ops.transpose(image, [0, 3, 2, 1]), ops.reduce_max(image, [1, 3])
    flipped.output(0).set_names(["flipped"])
    model = pyov.Model([flipped, peak], [image])
    pad = {"height": {"image": 1, "flipped": -1}, "width": {"image": 3, "flipped": 1}}
    rng = np.random.default_rng(0)
    images = [-rng.random((n, h, 2, w)) for n, h, w in ((1, 3, 5), (2, 4, 2), (1, 4, 5), (2, 1, 5))]
    options = {"fill": {"image": -np.inf}, "max_padding": 1, "max_delay": FOREVER}
    with Batcher(model, pad=pad, **options) as batcher:
        jobs = [batcher.submit(x) for x in images]
    for job, x in zip(jobs, images, strict=True):
        assert_outputs(job.result().to_tuple(), [x.transpose(0, 3, 2, 1), x.max((1, 3))])
    assert batcher.info.batches == 1
    with pytest.raises(ValueError, match=r"output 'flipped': axis 1 .* may grow with the padding"):
        Batcher(model, pad={"width": {"image": 3}})


def test_inputs_with_no_batch_axis_must_be_equal_to_share():
    x, scale = ops.parameter([pyov.Dimension(1, 2), 2]), ops.parameter([])
    with Batcher(pyov.Model([x * scale], [x, scale]), max_delay=FOREVER) as batcher:
        jobs = [(i, i % 2, batcher.submit([np.full((1, 2), i), i % 2])) for i in range(9)]
    for i, factor, job in jobs:
        assert job.result()[0].tolist() == [[i * factor] * 2]


def test_outputs_that_do_not_follow_the_batch_are_computed_alone():
    x = ops.parameter([-1])
    with Batcher(pyov.Model([ops.concat([x, -x], 0)], [x]), max_delay=FOREVER) as batcher:
        jobs = [batcher.submit(np.array([i])) for i in range(3)]
    assert [job.result()[0].tolist() for job in jobs] == [[i, -i] for i in range(3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad": "width"}, "no axis called 'width'"),
        ({"pad": "batch"}, "input 'ids': expected to pad a dynamic axis after a batch axis"),
        ({"pad": {"n": {"words": 1}}}, "no port called 'words'"),
        ({"pad": {"n": {"pairs": 1}}}, "no input has the axis 'n'"),
        ({"pad": "length", "fill": {"ids": 0.5}}, "input 'ids': i64 cannot hold the fill 0.5"),
        ({"max_padding": 2}, "from 0 to 1"),
        ({"max_size": 0}, "max_size of 1 or more"),
        ({"max_delay": -1}, "max_delay"),
        ({"workers": 1000}, "workers"),
    ],
)
def test_bad_options(sequences, options, message):
    with pytest.raises(pyov.OVError, match=message):
        Batcher(sequences, **options)


def test_what_cannot_be_batched(sequences):
    fixed = ops.parameter([1, 2])
    with pytest.raises(ValueError, match="expected a dynamic axis 0"):
        Batcher(pyov.Model([-fixed], [fixed]))
    for other, axis in ((sequence(3, 2), 0), (sequence(4), 1)):
        with pytest.raises(ValueError, match=f"input 'mask': expected . along axis {axis}"):
            Batcher(sequences, pad="length").submit({**sequence(3), "mask": other["mask"]})


def test_the_queue_is_bounded():
    matrix, x = np.eye(512, dtype=np.float32), ops.parameter([-1, 1])
    y = x + matrix[:1]
    for _ in range(20):
        y = ops.relu(ops.matmul(y, matrix, False, False))
    batcher, jobs = Batcher(pyov.Model([ops.reduce_max(y, [1])], [x]), capacity=2), []
    with pytest.raises(pyov.errors.BusyError, match="full, with 2 jobs"):
        for i in range(1000):
            jobs.append(batcher.submit(np.full((500, 1), i), timeout=0))
    jobs.append(batcher.submit(np.full((500, 1), len(jobs))))
    assert [job.result()[0][-1] for job in jobs] == [i + 1 for i in range(len(jobs))]


def test_timeouts_cancelling_and_closing(embed):
    batcher = Batcher(embed, max_delay=FOREVER)
    kept, withdrawn = batcher.submit([1]), batcher.submit([2])
    batcher.submit([3])
    with pytest.raises(TimeoutError):
        kept.result(timeout=0.001)
    withdrawn.cancel()
    assert (kept.done(), withdrawn.done(), batcher.info.waiting) == (False, True, 1)
    batcher.close()
    assert_outputs([kept.result(0)[0]], [TABLE[1:2]])
    for refused in (withdrawn.result, lambda: batcher([1])):
        with pytest.raises(pyov.errors.CancelledError):
            refused()


@pytest.mark.parametrize("workers", [1, 3])
def test_many_threads(sequences, workers):
    batcher = Batcher(sequences, pad="length", max_size=6, capacity=4, workers=workers, max_delay=0)
    feeds = [sequence(1 + i % 23, 1 + i % 3) for i in range(300)]
    with ThreadPoolExecutor(16) as pool:
        for results, feed in zip(pool.map(batcher, feeds), feeds, strict=True):
            assert_answers(results, feed)


def test_schedules_with_their_own_batch_inputs():
    loom, jobs = make_loom(), []
    with Batcher(loom, max_delay=FOREVER) as batcher:
        for seed in range(8):
            weaver = loom.weaver()
            expected = weave_random_graph(weaver, seed, 5 * seed)
            jobs.append(
                (batcher.submit(weaver if seed % 2 else weaver.serialize(), INPUTS), expected)
            )
        own, bad = loom.weaver(), loom.weaver()
        own.add_output(own.call("score", own.row("rows", 0))[2])
        jobs += [(batcher.submit(own, {"rows": ROWS[i:]}), [ROWS[i]]) for i in range(3)]
        with pytest.raises(IndexError, match="has no row 0"):
            batcher.submit(own, {"rows": ROWS[:0]})
        with pytest.raises(ValueError, match="do not begin as a schedule does"):
            batcher.submit(b"junk")
        bad.add_output(*bad.call("embed", 77))
        failing = batcher.submit(bad)
    for job, expected in jobs:
        assert_outputs(job.result(), expected)
    with pytest.raises(IndexError, match=r"op 'embed'.*77"):
        failing.result()
    assert batcher.info.batches < 7


def test_asyncio_with_a_full_queue_and_a_bad_request(embed):
    batcher, descriptors = Batcher(embed, capacity=16), len(os.listdir("/proc/self/fd"))

    async def main():
        requests = (batcher.run_async(np.array([i % 21])) for i in range(400))
        return await asyncio.gather(*requests, return_exceptions=True)

    for i, outcome in enumerate(asyncio.run(main())):
        if i % 21 == 20:
            assert isinstance(outcome, IndexError)
        else:
            assert_outputs([outcome[0]], [TABLE[[i % 21]]])
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_a_cancelled_task_withdraws_its_request(embed):
    batcher = Batcher(embed, max_size=2, max_delay=FOREVER)

    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(batcher.run_async([1]), 0.002)
        assert batcher.info == (0, 0, 0)
        return await asyncio.gather(batcher.run_async([2]), batcher.run_async([3]))

    assert_outputs([results[0][0] for results in asyncio.run(main())], TABLE[2:4])


PROCESS = """
import os, threading, time, warnings
import numpy as np
from loom_ops import MODELS, TABLE
from pyov.errors import CancelledError
from pyov.loom import Batcher

warnings.simplefilter("ignore")
threads = lambda: len(os.listdir("/proc/self/task"))
before, config = threads(), {"INFERENCE_NUM_THREADS": 1}
patient = Batcher(MODELS["embed"], config, max_size=2, max_delay=1000)
busy = Batcher(MODELS["embed"], config, max_delay=0, capacity=2)
assert threads() == before
waiting = patient.submit([1])
assert threads() == before + 1

def call_forever():
    while True:
        busy([3])

for _ in range(4):
    threading.Thread(target=call_forever, daemon=True).start()
for _ in range(10):
    if (child := os.fork()) == 0:
        try:
            waiting.result()
        except CancelledError:
            right = (patient([4, 5])[0] == TABLE[4:6]).all() and (busy([6])[0] == TABLE[6]).all()
            busy.close()
            os._exit(0 if right else 2)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
patient([2])
assert (waiting.result()[0] == TABLE[1]).all()
left_behind = patient.submit([1])
print("done")
"""


def test_threads_start_late_survive_forks_and_let_the_process_end():
    code = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n{PROCESS}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


@pytest.mark.models
def test_minilm_gives_each_sentence_its_own_tokens():
    hub = pytest.importorskip("huggingface_hub")
    path = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    sentences = [np.random.default_rng(n).integers(1000, 9000, (1, n)) for n in (5, 9, 12)]
    feeds = [
        {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        for ids in sentences
    ]
    with Batcher(path, pad="sequence_length", max_padding=1, max_delay=FOREVER) as batcher:
        jobs = [batcher.submit(feed) for feed in feeds]
    assert_outputs([job.result()[0] for job in jobs], [run_ort(path, feed)[0] for feed in feeds])
    assert batcher.info.batches == 1
