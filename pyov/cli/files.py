"""Reading arrays and lines, and writing files that appear whole or not at all."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..bench.engines import Array
from .console import Mistake, explained

ARROW_SUFFIXES = (".arrow", ".tensor")
ARRAY_SUFFIXES = (".npy", *ARROW_SUFFIXES)


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".pyov-{os.urandom(8).hex()}")
    with explained(f"cannot write {path}"):
        file = draft.open("xb")
    try:
        with file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_array(path: Path) -> Array:
    with explained(f"cannot read {path}"):
        if path.suffix.lower() not in ARROW_SUFFIXES:
            with path.open("rb") as file:
                return np.asarray(np.lib.format.read_array(file))
        from .. import SparseTensor, ipc

        tensor = ipc.read_tensor(path)
        return np.asarray(tensor.to_dense() if isinstance(tensor, SparseTensor) else tensor)


def read_arrays(path: Path) -> dict[str, Array]:
    with explained(f"cannot read {path}"), path.open("rb") as file:
        return dict(np.lib.npyio.NpzFile(file))


def write_array(file: BinaryIO, suffix: str, array: Array) -> None:
    if suffix in ARROW_SUFFIXES:
        from .. import ipc

        ipc.write_tensor(array, file)
    else:
        np.save(file, array)


def write_arrays(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """As numpy.savez does, which would take an array called "file" for its own argument."""
    import zipfile

    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise Mistake(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_lines(path: Path) -> list[str]:
    """Blank lines count, so that results keep their line numbers; but not those at the end."""
    text = read_text(path).rstrip()
    if not text:
        raise Mistake(f"{path} is empty; it should have one item on each line")
    return text.split("\n")
