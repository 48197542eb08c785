"""Exported models and the cache. Run this file to write the sample of a new format version."""

import io
import os
import pickle
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import pyov

SAMPLE = Path(__file__).parent / "data" / "exported_v1.blob"
IDS = np.array([3, 0, 7])


def weights(rows, columns, seed):
    return (np.arange(rows * columns).reshape(rows, columns) * seed % 17 - 8).astype(np.float32) / 8


def onnx_model(rows=10, width=16, seed=3):
    """A table that stays as it is, a matrix that is packed, and a branch."""
    describe, node = helper.make_tensor_value_info, helper.make_node

    def branch(op, **attributes):
        output = describe(op, TensorProto.FLOAT, None)
        return helper.make_graph([node(op, ["z"], [op], **attributes)], op, [], [output])

    graph = helper.make_graph(
        [
            node("Gather", ["table", "ids"], ["x"]),
            node("MatMul", ["x", "w"], ["z"]),
            node(
                "If",
                ["flag"],
                ["y"],
                then_branch=branch("Neg"),
                else_branch=branch("Elu", alpha=0.5),
            ),
        ],
        "sample",
        [describe("ids", TensorProto.INT64, ["batch"]), describe("flag", TensorProto.BOOL, [])],
        [describe("y", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(weights(rows, width, 5), "table"),
            numpy_helper.from_array(weights(width, width, seed), "w"),
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"purpose": "a test"})
    return model.SerializeToString()


def check(compiled, rows=10, width=16, seed=3):
    z = weights(rows, width, 5)[IDS].astype(np.float64) @ weights(width, width, seed)
    for flag, expected in [(True, -z), (False, np.where(z < 0, np.expm1(np.minimum(z, 0)) / 2, z))]:
        got = compiled({"ids": IDS, "flag": np.array(flag)})["y"]
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def export(config=None, **sizes):
    core, stream = pyov.Core(), io.BytesIO()
    core.compile_model(core.read_model(onnx_model(**sizes)), "CPU", config).export_model(stream)
    return stream.getvalue()


def load(blob, config=None):
    return pyov.Core().import_model(io.BytesIO(blob), "CPU", config)


def part(blob, index):
    """The ranges of a graph's index and of its weights."""
    start, size, _, weights_start, weights_size = struct.unpack_from("<5Q", blob, 16 + 40 * index)
    return range(start, start + size), range(weights_start, weights_start + weights_size)


def flipped(blob, at):
    return blob[:at] + bytes([blob[at] ^ 0x40]) + blob[at + 1 :]


def test_export_and_import():
    compiled = load(export())
    check(compiled)
    assert str(compiled.input("ids").get_partial_shape()) == "[?]"
    check(pickle.loads(pickle.dumps(compiled)))


def test_the_sample_of_version_1_still_runs():
    check(load(SAMPLE.read_bytes()))


def test_a_pickled_model_keeps_its_metadata():
    model = pickle.loads(pickle.dumps(pyov.Core().read_model(onnx_model())))
    assert model.get_rt_info(["framework", "purpose"]).astype(str) == "a test"
    check(pyov.compile_model(model))


def test_shared_weights_are_stored_once():
    table = 4000 * 16 * 4
    assert table < len(export(rows=4000)) < table + 8000


def test_precision_is_kept_unless_another_is_asked_for():
    hint = "INFERENCE_PRECISION_HINT"
    blob = export({hint: "bf16"})
    assert load(blob).get_property(hint) == pyov.Type.bf16
    exact = load(blob, {hint: "f32"})
    assert exact.get_property(hint) == pyov.Type.f32
    check(exact)


def test_damage_gives_the_right_results_or_an_error():
    blob = export()
    optimized = [at for span in part(blob, 1) for at in span]
    assert len(optimized) > 16 * 16 * 4
    for at in optimized[::41]:
        check(load(flipped(blob, at)))
    check(load(blob[: optimized[-100]]))
    index, source_weights = part(blob, 0)
    for at in [*range(0, 104, 5), *index[::23], source_weights[0]]:
        with pytest.raises(pyov.OVError, match=r"damaged|not a model that pyov|format version"):
            load(flipped(blob, at))
    for size in (0, 5, 50, index[-1], source_weights[-100]):
        with pytest.raises(pyov.OVError):
            load(blob[:size])


def test_a_later_format_is_refused_by_its_number():
    blob = export()
    with pytest.raises(pyov.OVError, match="format version 2, and this release reads up to 1"):
        load(blob[:8] + struct.pack("<I", 2) + blob[12:])


LARGE = {"rows": 600, "width": 96}


def cached(path, cache, **config):
    compiled = pyov.Core().compile_model(path, "CPU", {"CACHE_DIR": str(cache), **config})
    return compiled, compiled.get_property("LOADED_FROM_CACHE")


def write_settled(path, **sizes):
    """Files that were changed a moment ago are known by their contents, not by their times."""
    path.write_bytes(onnx_model(**sizes))
    time.sleep(0.05 if path.stat().st_ctime_ns % 10**9 else 2.05)
    return path


@pytest.fixture
def model_file(tmp_path):
    return write_settled(tmp_path / "model.onnx", **LARGE)


def test_cache_hits_and_leaves_shared_weights_out(model_file, tmp_path):
    cache = tmp_path / "not" / "there yet"
    for threads, expected in [(1, False), (1, True), (2, True)]:
        compiled, hit = cached(model_file, cache, INFERENCE_NUM_THREADS=threads)
        assert hit == expected
        check(compiled, **LARGE)
    [entry] = cache.iterdir()
    assert entry.stat().st_size < 600 * 96 * 4
    assert not cached(model_file, cache, INFERENCE_PRECISION_HINT="bf16")[1]
    with pytest.raises(pyov.OVError, match="entry of a cache"):
        load(entry.read_bytes())


def test_cache_sees_new_weights_under_the_same_size_and_time(model_file, tmp_path):
    cached(model_file, tmp_path / "cache")
    before = model_file.stat()
    model_file.write_bytes(onnx_model(**LARGE, seed=7))
    os.utime(model_file, ns=(before.st_atime_ns, before.st_mtime_ns))
    for pause in (0, 0.05):
        time.sleep(pause)
        check(cached(model_file, tmp_path / "cache")[0], **LARGE, seed=7)


def test_cache_knows_models_in_memory_by_their_contents(tmp_path):
    for seed, expected in [(3, False), (7, False), (3, True)]:
        compiled, hit = cached(pyov.Core().read_model(onnx_model(seed=seed)), tmp_path)
        assert hit == expected
        check(compiled, seed=seed)


def test_a_damaged_or_misplaced_entry_is_replaced(model_file, tmp_path):
    cached(model_file, tmp_path / "cache")
    cached(write_settled(tmp_path / "other.onnx", **LARGE, seed=7), tmp_path / "other")
    [entry], [other] = (tmp_path / "cache").iterdir(), (tmp_path / "other").iterdir()
    whole = entry.read_bytes()
    for bad in (b"", whole[:-70], flipped(whole, 130), flipped(whole, 9000), other.read_bytes()):
        entry.write_bytes(bad)
        compiled, hit = cached(model_file, entry.parent)
        assert not hit
        check(compiled, **LARGE)
        assert cached(model_file, entry.parent)[1]


def test_a_loaded_entry_may_be_overwritten(model_file, tmp_path):
    cached(model_file, tmp_path / "cache")
    compiled, hit = cached(model_file, tmp_path / "cache")
    next((tmp_path / "cache").iterdir()).write_bytes(b"gone")
    assert hit
    check(compiled, **LARGE)


def test_several_writers_leave_one_whole_entry(model_file, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        for compiled, _ in pool.map(cached, [model_file] * 12, [tmp_path / "cache"] * 12):
            check(compiled, **LARGE)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert cached(model_file, tmp_path / "cache")[1]


def test_a_cache_that_cannot_be_written_is_no_error(model_file):
    check(cached(model_file, model_file / "cache")[0], **LARGE)


def test_a_cache_that_another_instruction_set_filled(model_file, tmp_path):
    script = "import sys, pyov; pyov.compile_model(sys.argv[1], 'CPU', {'CACHE_DIR': sys.argv[2]})"
    command = [sys.executable, "-c", script, model_file, tmp_path / "cache"]
    subprocess.run(command, env=os.environ | {"PYOV_ISA": "generic"}, check=True)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    check(cached(model_file, tmp_path / "cache")[0], **LARGE)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(export())
