"""The schedule format, and the programs that use it from C."""

import ast
import runpy
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from loom_ops import INPUTS, MODELS, START, STATE, make_loom, weave_random_graph
from test_c_abi import OUR_HEADERS, OUR_LIBRARY, PROGRAMS, ROOT, link, run

import pyov
from pyov.loom import Loom, TypeShape

VERSION_1 = Path(__file__).parent / "data/schedule_v1.bin"
HEADER = struct.Struct("<8sIIQQ")
SALTS = (0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1, 0x510E527FADE682D1)
CONSTANT, SUM, ROW, OUTPUTS, CELL, LEAF = 0, 1, 4, 5, 16, 17


def checksum(seed, data):
    def absorb(state, a, b):
        product = a * (b ^ state)
        return ((product ^ product >> 64) + state + a + (b << 32 | b >> 32)) % 2**64

    lanes = [(seed + salt) % 2**64 for salt in reversed(SALTS)]
    for words in struct.iter_unpack("<8Q", data + bytes(64 - len(data) % 64)):
        lanes = [absorb(lanes[i], words[2 * i] ^ SALTS[i], words[2 * i + 1]) for i in range(4)]
    total = len(data)
    for salt, lane in zip(SALTS, lanes, strict=True):
        total = absorb(total, salt, lane)
    return total


def sealed(loom, words):
    """A schedule whose header is right, whatever its records are."""
    data, mark = np.array(words, "<u4").tobytes(), loom.fingerprint
    return HEADER.pack(b"PYOVLOOM", 1, len(words), mark, checksum(mark, data)) + data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("ops")
    runpy.run_path(str(PROGRAMS / "loom_files.py"))["write"](made)
    return made


@pytest.fixture(scope="module")
def small(folder):
    ops = {name: folder / f"{name}.onnx" for name in ("leaf", "cell")}
    row = TypeShape(np.float32, [4])
    return Loom(ops, tensors={"start": np.ones(4, np.float32)}, batch_inputs={"rows": row})


def every_record(loom):
    weaver = loom.weaver()
    (leaf,) = weaver.call("leaf", 1)
    terms = [leaf, weaver.named("start"), weaver.row("rows", 1), weaver.constant([1, 50, 1, 50])]
    weaver.add_output(*weaver.call("cell", weaver.sum(terms), weaver.max(terms)))
    weaver.add_output(weaver.mean(terms), weaver.constant(-5))
    return weaver


def test_version_1_is_read_and_written(small):
    outputs = small.deserialize(VERSION_1.read_bytes()).run({"rows": [[0] * 4, [4, 5, 4, 5]]})
    assert [array.tolist() for array in outputs] == [[42, 202, 102, 242], [4, 19, 9, 24], -5]
    assert every_record(small).serialize() == VERSION_1.read_bytes()


def test_a_schedule_written_from_the_manual(small):
    words = [CONSTANT, 3, 1, 2, 0, LEAF, 1, 1, CELL, 2, 2, 0, OUTPUTS, 1, 3]
    assert small.deserialize(sealed(small, words)).run()[0].tolist() == [201, 401, 601, 801]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([CELL], "overruns"),
        ([CELL, 2**32 - 1, 0], "overruns"),
        ([CELL, 1, 0], "op 'cell': expected 2 arguments"),
        ([CELL, 2, 0, 2], "no value"),
        ([CELL, 2, 0, 2**32 - 1], "no value"),
        ([LEAF, 1, 0], r"op 'leaf': argument 0: expected i64\[\]"),
        ([LEAF + 1, 1, 0], "no op 2"),
        ([9, 0], "no record with the code 9"),
        ([CONSTANT, 0], "expected a kind"),
        ([CONSTANT, 2, 0, 0], "expected 5 words"),
        ([CONSTANT, 1, 2], "no kind 2"),
        ([SUM, 2, 1, 0], r"sum: argument 0: expected i64\[\]"),
        ([ROW, 2, 1, 0], "no batch input 1"),
        ([ROW, 1, 0], "expected 2 words"),
        ([OUTPUTS, 1, 2], "no value"),
    ],
)
def test_a_bad_record_leaves_the_receiver_as_it_was(small, words, message):
    weaver = every_record(small)
    info = weaver.info
    with pytest.raises(pyov.errors.InvalidModelError, match=f"record 2 .*{message}"):
        weaver.merge(sealed(small, [CELL, 2, 0, 0, OUTPUTS, 1, 1, *words]))
    assert (weaver.serialize(), weaver.info) == (VERSION_1.read_bytes(), info)


def test_every_cut_and_every_flipped_bit_is_refused(small):
    good, weaver = VERSION_1.read_bytes(), every_record(small)
    whole = int.from_bytes(good, "little")
    flipped = [(whole ^ 1 << bit).to_bytes(len(good), "little") for bit in range(8 * len(good))]
    for data in [*(good[:size] for size in range(len(good))), good + bytes(4), *flipped]:
        with pytest.raises(pyov.errors.InvalidModelError):
            weaver.merge(data)
    with pytest.raises(ValueError, match="expected a schedule of version 1, got 2"):
        weaver.merge(good[:8] + b"\2" + good[9:])
    assert weaver.serialize() == good
    weaver.merge(memoryview(b"x" + good)[1:])
    assert weaver.info.outputs == 6


def test_altered_records_are_refused_or_run():
    loom, rng = make_loom(), np.random.default_rng(0)
    source = loom.weaver()
    weave_random_graph(source, 3, 15)
    words, ran = np.frombuffer(source.serialize()[HEADER.size :], "<u4"), 0
    for _ in range(1000):
        altered = words.copy()
        altered[rng.integers(len(words))] = rng.choice([rng.integers(24), 2**31, 2**32 - 1])
        weaver = loom.weaver()
        try:
            weaver.merge(sealed(loom, altered))
            assert len(weaver.run(INPUTS)) == weaver.info.outputs
            ran += 1
        except pyov.errors.InvalidModelError:
            assert weaver.info.calls == 0
        except IndexError:
            pass
    assert 50 < ran < 950


def test_the_fingerprint_follows_names_and_type_shapes_only():
    def variant(ops=MODELS, start=START, row=STATE, name="rows", **options):
        return Loom(ops, tensors={"start": start}, batch_inputs={name: row}, **options)

    same = variant(dict(reversed(MODELS.items())), START * 2, max_depth=5)
    assert same.fingerprint == variant().fingerprint
    for other in (
        variant({**MODELS, "more": MODELS["join"]}),
        variant({**MODELS, "join": MODELS["score"], "score": MODELS["join"]}),
        variant(start=START[:4]),
        variant(row=TypeShape(np.float64, [5])),
        variant(name="columns"),
        variant(tags={"start": "h"}),
    ):
        with pytest.raises(ValueError, match="a loom with other names or type-shapes"):
            same.weaver().merge(other.weaver())


def test_the_c_program(folder, tmp_path):
    run(link(PROGRAMS / "test_loom.c", OUR_HEADERS, OUR_LIBRARY, tmp_path / "loom"), folder)


def test_the_examples_find_a_renamed_function_and_agree_with_numpy(tmp_path):
    script = ROOT / "examples/syntax_trees.py"
    renamed = tmp_path / "renamed.py"
    renamed.write_text(script.read_text().replace("print_nearest", "show").replace("pairs", "x"))
    report = run(sys.executable, script, script, renamed, "--save", tmp_path)
    assert any("1.0000" in x and "print_nearest" in x and "show" in x for x in report.splitlines())

    program = link(
        ROOT / "examples/merge_schedules.c", OUR_HEADERS, OUR_LIBRARY, tmp_path / "merge"
    )
    ops = [f"{name}={tmp_path / name}.xml" for name in ("summary", "node")]
    *lines, counts = run(
        program, *ops, VERSION_1, *sorted(tmp_path.glob("*.schedule"))
    ).splitlines()
    assert counts in report

    rng, states = np.random.default_rng(0), []
    table = rng.standard_normal((1024, 64), np.float32) / 4
    rotation = np.linalg.qr(rng.standard_normal((64, 64)))[0]

    def encode(node):
        below = sum(map(encode, ast.iter_child_nodes(node)), np.zeros(64))
        row = table[zlib.crc32(type(node).__name__.encode()) % 1024]
        states.append(np.tanh(row + below @ rotation))
        return states[-1]

    encode(next(n for n in ast.parse(script.read_text()).body if isinstance(n, ast.FunctionDef)))
    unit = np.mean(states, 0) / np.linalg.norm(np.mean(states, 0))
    np.testing.assert_allclose(np.array(lines[0].split()[1:5], float), unit[:4], atol=1e-4)
