"""A model whose file changes under it gives its old results or says so."""

import os
import pickle

import numpy as np
import onnx
import pytest
from onnx_text import make_model

import pyov

IDS = np.arange(0, 4000, 7)


def write(folder, form, rows, seed):
    """Gives the model's path, that of the file with its weights, and its result for IDS."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    table, w = (rng.integers(-9, 9, (n, 96)).astype(np.float32) for n in (rows, 96))
    body = "e = Gather(table, ids) y = MatMul(e, w)"
    model = make_model(body, {"ids": IDS}, {"table": table, "w": w}, shape_of=lambda _: [None])
    path = weights = folder / "model.onnx"
    onnx.save(model, path, save_as_external_data=form == "external", location="data")
    if form == "external":
        weights = folder / "data"
    elif form == "ir":
        pyov.save_model(pyov.Core().read_model(path), folder / "model.xml", compress_to_fp16=False)
        path, weights = folder / "model.xml", folder / "model.bin"
    elif form == "exported":
        (weights := folder / "blob").write_bytes(pyov.compile_model(path).export_model().getvalue())
        path = weights
    return path, weights, table[IDS % rows] @ w


def overwrite(path, other):
    with open(path, "r+b") as file:
        file.write(other)


def overwrite_and_restore_the_time(path, other):
    before = path.stat()
    overwrite(path, other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut(path, other):
    os.truncate(path, 100)


def delete(path, other):
    path.unlink()


def replace(path, other):
    path.with_name("new").write_bytes(other)
    path.with_name("new").replace(path)


def move(path, other):
    path.rename(path.with_name("elsewhere")).chmod(0o400)


HARMLESS = [delete, replace, move]


@pytest.mark.parametrize("change", [overwrite, overwrite_and_restore_the_time, cut, *HARMLESS])
@pytest.mark.parametrize("form", ["onnx", "external", "ir", "exported"])
@pytest.mark.parametrize("rows", [300, 4000])
def test_old_results_or_an_error(core, tmp_path, rows, form, change):
    other = write(tmp_path / "other", form, rows, 1)[1].read_bytes()
    path, weights, expected = write(tmp_path / "model", form, rows, 0)
    overwrite(weights, weights.read_bytes())  # so that the change may fall in the same clock tick
    if form == "exported":
        with open(path, "rb") as stream:
            compiled, uses = core.import_model(stream, "CPU"), []
    else:
        model = core.read_model(path)
        compiled, uses = core.compile_model(model), [lambda: core.compile_model(model)]
    change(weights, other)
    for use in [*uses, lambda: compiled, lambda: pickle.loads(pickle.dumps(compiled))]:
        try:
            np.testing.assert_array_equal(use()(IDS % rows)[0], expected)
        except pyov.OVError as error:
            assert "was changed" in str(error)
            assert rows > 300 and change not in HARMLESS
