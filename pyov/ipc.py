"""Arrow's IPC Tensor and SparseTensor messages, without Arrow.

A source is a path, a binary file, which is left at the next message, or a buffer such as `bytes`
or an `mmap`. Tensors share a buffer's memory where it is aligned.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ._capi import CData, check, encode_path, error_for, ffi, lib
from ._convert import is_sparse
from ._kernel import as_operand
from ._sparse import FORMATS, SparseTensor, as_sparse, c_dim_names, lend, read_dim_names
from ._tensor import Tensor
from ._types import TYPES, Array, Type
from .errors import InvalidModelError, MismatchError

__all__ = ["TensorInfo", "read_info", "read_tensor", "read_tensors", "write_tensor"]

_FIRST_PIECE = 64 << 20
_ENDED = "expected an Arrow message, got the end of the stream"


class TensorInfo(NamedTuple):
    """What a message's header says."""

    format: str
    """One of dense, coo, csr, csc and csf."""
    element_type: Type
    shape: tuple[int, ...]
    dim_names: list[str]
    nnz: int
    """The number of stored entries."""
    size: int
    """Of the whole message, in bytes."""

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element_type.to_dtype()


class _BufferReader:
    def __init__(self, source: Any) -> None:
        view = memoryview(source)
        self._rest = np.frombuffer(view if view.c_contiguous else view.tobytes(), np.uint8)

    def peek(self, size: int) -> Array:
        return self._rest[:size]

    def take(self, size: int) -> Array:
        message, self._rest = self._rest[:size], self._rest[size:]
        return message


class _FileReader:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._read: Array = np.empty(0, np.uint8)

    def _read_into(self, room: Array) -> int:
        if hasattr(self._file, "readinto"):
            return int(self._file.readinto(room.data) or 0)
        piece = self._file.read(len(room))
        if isinstance(piece, str):
            raise TypeError("expected a file that is open in binary mode")
        room[: len(piece)] = np.frombuffer(piece, np.uint8)
        return len(piece)

    def peek(self, size: int) -> Array:
        """The message's first bytes. Memory grows with what is there, not with what is claimed."""
        while (have := len(self._read)) < size:
            grown = np.empty(min(size, max(8 * have, _FIRST_PIECE)), np.uint8)
            grown[:have] = self._read
            while have < len(grown) and (count := self._read_into(grown[have:])):
                have += count
            self._read = grown[:have]
            if have < len(grown):
                break
        return self._read

    def take(self, size: int) -> Array:
        message, self._read = self.peek(size), np.empty(0, np.uint8)
        return message


@contextlib.contextmanager
def _opened(source: Any) -> Iterator[_BufferReader | _FileReader]:
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as file:
            yield _FileReader(file)
        return
    try:
        reader: _BufferReader | _FileReader = _BufferReader(source)
    except TypeError:
        if not hasattr(source, "read"):
            kind = type(source).__name__
            raise TypeError(f"expected a path, a binary file or a buffer, got {kind}") from None
        reader = _FileReader(source)
    yield reader


def _next_header(reader: _BufferReader | _FileReader) -> tuple[CData, TensorInfo] | None:
    """None at the end of the stream."""
    info, wanted = ffi.new("pyov_ipc_info_t *"), 4
    while True:
        header = reader.peek(wanted)
        status = lib.pyov_ipc_read_info(ffi.from_buffer(header), len(header), info)
        if status != lib.RESULT_NOT_READY:
            break
        if len(header) < wanted:
            raise InvalidModelError(f"Arrow message: {error_for(status)}")
        wanted = info.header_size
    if status == lib.NOT_FOUND:
        return None
    check(status)
    shape, names = tuple(ffi.unpack(info.dims, info.rank)), read_dim_names(info)
    return info, TensorInfo(
        FORMATS[info.format], TYPES[info.type], shape, names, info.nnz, info.size
    )


def _tensor_in(message: Array, header: CData, info: TensorInfo) -> Array | SparseTensor:
    memory = ffi.from_buffer(message), len(message)
    if info.format != "dense":
        return SparseTensor._take(lib.pyov_ipc_read_sparse, *memory, False, lenders=message)
    if len(message) == info.size:
        strides = ffi.unpack(header.strides, header.rank)
        array: Array = np.ndarray(info.shape, info.dtype, message, header.data_offset, strides)
        if array.flags.aligned:
            return array
    return Tensor._take(lib.pyov_ipc_read_tensor, *memory, True).data


def read_info(source: Any) -> TensorInfo:
    """The next message's metadata. Its body is not read, and a file that can seek is not moved."""
    start = source.tell() if hasattr(source, "seekable") and source.seekable() else None
    with _opened(source) as reader:
        found = _next_header(reader)
    if start is not None:
        source.seek(start)
    if found is None:
        raise EOFError(_ENDED)
    return found[1]


def read_tensors(source: Any) -> Iterator[Array | SparseTensor]:
    """Each tensor of a stream: an array if it is dense."""
    with _opened(source) as reader:
        while found := _next_header(reader):
            yield _tensor_in(reader.take(found[1].size), *found)


def read_tensor(source: Any) -> Array | SparseTensor:
    """The next tensor: an array if it is dense. Raises EOFError if the stream has ended."""
    with _opened(source) as reader:
        found = _next_header(reader)
        if found is None:
            raise EOFError(_ENDED)
        return _tensor_in(reader.take(found[1].size), *found)


def _write_all(sink: Any, message: Array) -> None:
    view = message.data
    if isinstance(sink, bytearray):
        sink += view
    elif hasattr(sink, "write"):
        while view:  # a raw file may take only a part
            written = sink.write(view)
            view = view[len(view) if written is None else written :]
    else:
        room = memoryview(sink).cast("B")
        if len(room) < len(view):
            raise MismatchError(f"the message takes {len(view)} bytes, got room for {len(room)}")
        room[: len(view)] = view


def write_tensor(tensor: Any, sink: Any, dim_names: Iterable[str | None] | None = None) -> int:
    """Writes an array, a Tensor, a SparseTensor or a SciPy matrix, and gives the message's size.

    A path is replaced, a binary file or a `bytearray` is appended to, and any other buffer is
    filled from its start.
    """
    keep: list[CData] = []
    if is_sparse(tensor):
        entries = as_sparse(tensor)
        if dim_names is not None:
            entries = entries.with_dim_names(dim_names)
        args: tuple[CData, ...] = (entries._handle,)
        write, save = lib.pyov_ipc_write_sparse, lib.pyov_ipc_save_sparse
    else:
        dense = tensor if isinstance(tensor, Tensor) else lend(as_operand(tensor))
        args = dense._handle, c_dim_names(dim_names, len(dense.shape), keep)
        write, save = lib.pyov_ipc_write_tensor, lib.pyov_ipc_save_tensor
    if isinstance(sink, str | os.PathLike):
        check(save(*args, encode_path(sink)))
        return os.path.getsize(sink)
    message = Tensor._take(write, *args).data
    _write_all(sink, message)
    return len(message)
