"""Writes the fuzz targets' first inputs, from models that the tests generate.

    python tests/fuzz/seeds.py FOLDER [--all]

With --all it runs the whole test suite, and keeps the small models that pass through the library.
"""

import collections
import contextlib
import hashlib
import io
import itertools
import re
import struct
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))

import compiled_graphs  # noqa: E402
import numpy as np  # noqa: E402
import onnx  # noqa: E402
from google.protobuf.message import DecodeError  # noqa: E402
from onnx import helper, numpy_helper  # noqa: E402

import pyov  # noqa: E402

LARGEST = 12_000
OF_A_KIND = 2
SHAPES = [(5,), (3, 4), (2, 3, 2)]
STRINGS = ["NCHW\0NHWC", "[N,C,...,time]\0[time,...,N,C]", "N...C\0NC...", "?HW?\0[?,W,H,?]"]
STRINGS += ["1,3,224,224", "?,2..8,..5,3..,-1", "[1, ?]", "...", "**SCALAR**"]


def hollowed(data):
    """The ONNX model with each large initializer computed from its first element. Many passes
    wait for weights that would not fit in a seed."""
    model = onnx.load_from_string(data)
    graph = model.graph
    for tensor in [tensor for tensor in graph.initializer if len(tensor.raw_data) > 256]:
        name, lengths = tensor.name, tensor.name + ".dims"
        first = numpy_helper.from_array(numpy_helper.to_array(tensor).ravel()[:1])
        graph.node.insert(0, helper.make_node("ConstantOfShape", [lengths], [name], value=first))
        tensor.CopyFrom(numpy_helper.from_array(np.int64(tensor.dims), lengths))
    return model.SerializeToString()


class Seeds:
    """Keeps a few inputs for each combination of words, which are mostly ops and attributes."""

    def __init__(self, folder):
        self.folder = folder
        self.kinds = collections.Counter()

    def is_new(self, target, data):
        kind = target, frozenset(re.findall(rb"[A-Z][A-Za-z]{2,}|[a-z_]{5,}", data))
        self.kinds[kind] += 1
        return self.kinds[kind] <= OF_A_KIND

    def add(self, target, data):
        if len(data) <= LARGEST and self.is_new(target, data):
            (self.folder / target).mkdir(parents=True, exist_ok=True)
            (self.folder / target / hashlib.sha1(data).hexdigest()).write_bytes(data)

    def add_onnx(self, data):
        self.add("onnx", data if len(data) <= LARGEST else hollowed(data))

    def add_ir(self, xml, weights):
        """Without the dimensions of ports, which the reader skips."""
        self.add("ir", re.sub(rb"\t|\s*<dim>[^<]*</dim>", b"", xml) + b"\0" + weights)

    def add_file(self, path):
        if path.stat().st_size > 4 * LARGEST:
            return
        if path.suffix == ".xml":
            self.add_ir(path.read_bytes(), path.with_suffix(".bin").read_bytes())
        else:
            self.add_onnx(path.read_bytes())

    def add_compiled(self, compiled):
        """Gives whether it is of a new kind."""
        compiled.export_model(stream := io.BytesIO())
        exported = stream.getvalue()
        offset, size = struct.unpack_from("<QQ", exported, 16)
        index = exported[offset : offset + size]
        if len(exported) > LARGEST or not self.is_new("source", index):
            return False
        self.add("exported", exported)
        if index.startswith(b"\0\0"):  # no tag and no blocks, and then the graph
            self.add("exported", index[2:])
        return True

    def add_model(self, model):
        with tempfile.TemporaryDirectory() as folder:
            pyov.save_model(model, Path(folder, "model.xml"), compress_to_fp16=False)
            self.add_file(Path(folder, "model.xml"))


def watch_library(seeds):
    read_model, compile_model = pyov.Core.read_model, pyov.Core.compile_model

    def keep(model, weights=None):
        with contextlib.suppress(OSError, ValueError, TypeError, DecodeError):
            if isinstance(model, bytes) and not model.startswith(b"<"):
                seeds.add_onnx(model)
            elif isinstance(model, bytes):
                seeds.add_ir(model, weights if isinstance(weights, bytes) else b"")
            else:
                seeds.add_file(Path(model))

    def reading(core, model, weights=None, *rest):
        keep(model, weights)
        return read_model(core, model, weights, *rest)

    def compiling(core, model, *rest, **named):
        keep(model)
        compiled = compile_model(core, model, *rest, **named)
        with contextlib.suppress(pyov.OVError):
            if isinstance(model, pyov.Model) and seeds.add_compiled(compiled):
                seeds.add_model(model)
        return compiled

    pyov.Core.read_model, pyov.Core.compile_model = reading, compiling


def write_messages(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for dtype, shape in itertools.product(["ubyte", "int16", "float32", "int64"], SHAPES):
        dense = (np.arange(np.prod(shape)).reshape(shape) % 3).astype(dtype)
        formats = ["coo", "csf", "csr", "csc"][: {1: 0, 2: 4, 3: 2}[len(shape)]]
        sparse = [pyov.SparseTensor.from_dense(dense, form) for form in formats]
        for i, tensor in enumerate([dense, dense.T, *sparse]):
            pyov.ipc.write_tensor(tensor, folder / f"{dtype}-{len(shape)}-{i}")


def write_schedules(folder):
    """Records for the loom of fuzz_schedule.c, whose value 0 is a named tensor."""
    constant, total, mean, largest, row, outputs, add, negate, less = *range(6), 16, 17, 18
    records = [(constant, 0, 1, 2, 3), (row, 0, 2), (add, 0, 1), (negate, 3), (less, 5, 5)]
    records += [(total, 0, 1, 2, 4), (mean, 0, 7, 3), (largest, 1, 5, 5), (add, 8, 7)]
    folder.mkdir(parents=True, exist_ok=True)
    for count in range(1, len(records) + 1):
        listed = [*records[:count], (outputs, *range(count + 1))]
        words = [word for code, *payload in listed for word in (code, len(payload), *payload)]
        np.array(words, np.uint32).tofile(folder / str(count))


def write_compiled_graphs(folder, count):
    """Mutation seldom changes several sizes so that they still fit, so these come in many."""
    folder.mkdir(parents=True, exist_ok=True)
    for op, seed in itertools.product(compiled_graphs.SAMPLES, range(count)):
        encoded = compiled_graphs.sample(op, seed).encoded(with_constants=seed % 4 == 0)
        (folder / f"{op}-{seed}").write_bytes(encoded)


def main(folder, *options):
    from random_graphs import random_model

    seeds = Seeds(Path(folder))
    watch_library(seeds)
    for text in STRINGS:
        seeds.kinds.clear()
        seeds.add("strings", text.encode())
    write_compiled_graphs(seeds.folder / "exported", 300 if "--all" in options else 24)
    write_messages(seeds.folder / "arrow")
    write_schedules(seeds.folder / "schedule")
    core = pyov.Core()
    for seed in range(150):
        core.compile_model(core.read_model(random_model(seed)[0].SerializeToString()))
    if "--all" in options:
        import pytest

        # ONNX's node cases are not ours. A test may well fail with the library being watched.
        skipped = f"--ignore={TESTS / 'test_onnx_nodes.py'}"
        pytest.main(["-q", "--tb=no", "-m", "not models", skipped, *options[1:]])


if __name__ == "__main__":
    main(*sys.argv[1:])
