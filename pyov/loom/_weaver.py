"""Recording calls, one at a time or from arrays. `call` is measured in tens of nanoseconds."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from struct import Struct
from struct import error as StructError
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .._call import _interruptions
from .._capi import CData, check, create, encode, error_for, fetch, ffi, lib
from .._convert import as_array, convert_exactly
from .._tensor import Tensor
from .._types import Array
from ..errors import InvalidArgumentError, MismatchError, NotFoundError
from ._values import RESULT_SIZE, Result, TypeShape, lend, read_outputs

if TYPE_CHECKING:
    from ._loom import Loom

_record = lib.pyov_weaver_record
_join = b"".join
_RESULT = Struct("q")
_pack = _RESULT.pack
_FEWEST_LISTED = 256
_NUMBER_POSITIONS = 64  # that pyov_weaver_record can mark
_INTEGERS = frozenset((int, np.int64, np.int32, np.int16, np.uint32, np.uint16, np.uint8))
_REDUCTIONS = {"sum": lib.PYOV_REDUCE_SUM, "mean": lib.PYOV_REDUCE_MEAN, "max": lib.PYOV_REDUCE_MAX}


_Call: TypeAlias = tuple[int, int, int, tuple[int, ...], Callable[[bytes, int], Any]]


class Op(NamedTuple):
    number: int
    input_kinds: list[int]
    output_kinds: list[int]


def how_to_call(op: Op, kinds: Sequence[TypeShape]) -> _Call:
    """An op's index; the count and bytes of its arguments; those of them that are so small that a
    constant could pass for a result; and the reader of its results."""
    rows = [kinds[kind] for kind in op.input_kinds]
    small = (i for i, row in enumerate(rows) if prod(row.shape) * row.type.size <= RESULT_SIZE)
    reader = Struct(f"{RESULT_SIZE}s" * len(op.output_kinds)).unpack_from
    return op.number, len(rows), len(rows) * RESULT_SIZE, tuple(small), reader


def _with_numbers(args: Sequence[Any], small: Sequence[int]) -> tuple[bytes, int]:
    """Arguments and their mask for pyov_weaver_record, or no bytes if one is of another type."""
    words, numbers = list(args), 0
    for position in small:
        if type(args[position]) in _INTEGERS and position < _NUMBER_POSITIONS:
            words[position] = _pack(args[position])
            numbers |= 1 << position
        elif type(args[position]) is not bytes:
            return b"", 0
    return _join(words), numbers


def _numbered(results: Iterable[Result], subject: str) -> tuple[list[int], int]:
    """A list of `pyov_result_t`, and its length."""
    numbers: list[int] = []
    for result in results:
        if type(result) is not bytes or len(result) != RESULT_SIZE:
            got = f"{len(result)} bytes" if type(result) is bytes else type(result).__name__
            raise MismatchError(f"{subject}: argument {len(numbers)}: expected a result, got {got}")
        numbers += _RESULT.unpack(result)
    return numbers, len(numbers)


class WeaverInfo(NamedTuple):
    calls: int
    outputs: int
    depth: int
    batches: int
    """Of the last run."""
    value_bytes: int
    """The most memory that the last run's intermediate values took."""


class Forest(Sequence[tuple[Result, ...]]):
    """The results of `Weaver.call_forest`: a tuple for each node."""

    def __init__(self, firsts: Array, ops: Array, output_counts: list[int]) -> None:
        self._firsts, self._ops, self._output_counts = firsts, ops, output_counts

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, node: Any) -> Any:
        if isinstance(node, slice):
            return [self[i] for i in range(len(self))[node]]
        first = int(self._firsts[node])
        return tuple(map(_pack, range(first, first + self._output_counts[self._ops[node]])))

    def results(self, nodes: Any = slice(None), output: int = 0) -> list[Result]:
        """One output of each of the nodes that indices, a mask or a slice pick."""
        counts = np.take(self._output_counts, self._ops[nodes])
        if output < 0 or (counts <= output).any():
            raise MismatchError(f"not all of these nodes have an output {output}")
        return [Result(_pack(n)) for n in np.ravel(self._firsts[nodes] + output).tolist()]


def _indices(value: object, rank: int, subject: str) -> Array:
    array = convert_exactly(as_array(value, subject), np.dtype(np.int64), subject)
    if array.ndim != rank:
        raise MismatchError(f"{subject}: expected rank {rank}, got the shape {list(array.shape)}")
    return np.require(array, requirements="A")


def _edges(parents: object, children: object, count: int) -> tuple[Array, Array]:
    """The parent and the child of each edge."""
    if (parents is None) == (children is None):
        raise InvalidArgumentError("expected either parents or children")
    subject = "children" if parents is None else "parents"
    links = _indices(children, 2, subject) if parents is None else _indices(parents, 1, subject)
    if len(links) != count:
        raise MismatchError(
            f"{subject}: expected {count} rows, one for each node, got {len(links)}"
        )
    present = np.flatnonzero(links != -1)
    linked = links.ravel()[present]
    return (present // max(links.shape[1], 1), linked) if parents is None else (linked, present)


def _pointer(array: Array) -> CData:
    return ffi.from_buffer("int64_t[]", array)


class Weaver:
    """A graph of calls, to run in batches. One thread at a time may use it."""

    __slots__ = ("_calls", "_handle", "_results", "loom")

    def __init__(self, loom: Loom) -> None:
        self.loom = loom
        self._calls = loom._calls
        make, free = lib.pyov_weaver_create, lib.pyov_weaver_free
        self._handle = create("pyov_weaver_t", make, free, loom._handle)
        self._results = b""  # the handles of the first values, end to end

    def call(self, op: str, *args: Any) -> tuple[Result, ...]:
        """Records a call, with a result for each output. A number or an array is a constant."""
        try:
            index, count, size, small, read = self._calls[op]
            if not small:
                data, numbers = _join(args), 0
            elif count == 1 and type(args[0]) is int:
                data, numbers = _pack(args[0]), 1
            else:
                data, numbers = _with_numbers(args, small)
        except (LookupError, TypeError, StructError):
            return self._call_with_constants(op, args)
        if len(data) != size or len(args) != count:
            return self._call_with_constants(op, args)
        first = _record(self._handle, index, data, numbers)
        if first < 0:
            return self._call_with_constants(op, args)
        try:
            return read(self._results, first * RESULT_SIZE)  # type: ignore[no-any-return]
        except StructError:
            return self._list_more_results(op, first)

    def _list_more_results(self, op: str, first: int) -> tuple[Result, ...]:
        origin = fetch("pyov_weaver_info_t", lib.pyov_weaver_get_info, self._handle).origin
        end = origin + 2 * first + len(self.loom._op(op).output_kinds) + _FEWEST_LISTED
        self._results = np.arange(origin, end, dtype=np.int64).tobytes()
        return tuple(self._calls[op][-1](self._results, first * RESULT_SIZE))

    def _call_with_constants(self, op: str, args: Sequence[Any]) -> tuple[Result, ...]:
        """Takes any argument, and raises what is wrong."""
        index, kinds, output_kinds = self.loom._op(op)
        results = [Result(_pack(0))] * len(args)  # C refuses a wrong number of them
        for i, value in enumerate(args if len(args) == len(kinds) else ()):
            if type(value) is not bytes:
                value = self._constant(kinds[i], value, f"op {op!r}: argument {i}")
            results[i] = value
        given = _numbered(results, f"op {op!r}")
        first = fetch("pyov_result_t", lib.pyov_weaver_call, self._handle, index, *given)
        return tuple([Result(_pack(first + i)) for i in range(len(output_kinds))])

    def _result(self, make: CData, *args: object) -> Result:
        out = ffi.new("pyov_result_t *")
        check(make(self._handle, *args, out))
        return Result(_pack(out[0]))

    def _constant(self, kind: int, value: object, subject: str) -> Result:
        memory = ffi.from_buffer(self.loom._kinds[kind]._memory_of(value, subject))
        return self._result(lib.pyov_weaver_constant, kind, memory, len(memory))

    def constant(self, value: object, type_shape: TypeShape | None = None) -> Result:
        """A leaf that holds a copy of `value`. Its type-shape may be left out if the loom has only
        one of that shape, or only one of that shape and type."""
        if type_shape is None:
            array = as_array(value, "the constant")
            fitting = [kind for kind in self.loom._kinds if kind.shape == array.shape]
            fitting = [kind for kind in fitting if kind.type._dtype == array.dtype] or fitting
            if len(fitting) != 1:
                found = ", ".join(map(str, fitting)) or "none"
                shape = list(array.shape)
                raise MismatchError(f"expected one type-shape for the shape {shape}, found {found}")
            type_shape = fitting[0]
        return self._constant(self.loom._kind_of(type_shape), value, "the constant")

    def named(self, name: str) -> Result:
        """One of the loom's named tensors."""
        return self._result(lib.pyov_weaver_named, encode(name))

    def row(self, batch_input: str, row: int) -> Result:
        """A row of a tensor that `run` will be given."""
        return self._result(lib.pyov_weaver_row, encode(batch_input), row)

    def _reduce(self, how: str, results: Iterable[Result], type_shape: TypeShape | None) -> Result:
        kind = -1 if type_shape is None else self.loom._kind_of(type_shape)
        numbers, count = _numbered(results, how)
        return self._result(lib.pyov_weaver_reduce, _REDUCTIONS[how], kind, numbers, count)

    def sum(self, results: Iterable[Result], type_shape: TypeShape | None = None) -> Result:
        """Element by element. No results give zeros, and need `type_shape`."""
        return self._reduce("sum", results, type_shape)

    def mean(self, results: Iterable[Result], type_shape: TypeShape | None = None) -> Result:
        """Like `sum`."""
        return self._reduce("mean", results, type_shape)

    def max(self, results: Iterable[Result], type_shape: TypeShape | None = None) -> Result:
        """Like `sum`."""
        return self._reduce("max", results, type_shape)

    def _rule(self, op: str, columns: Any, how: str | None, keep: list[Any]) -> tuple[object, ...]:
        if how is not None and how not in _REDUCTIONS:
            raise InvalidArgumentError(f"op {op!r}: expected 'sum', 'mean' or 'max', got {how!r}")
        given, rows = columns if isinstance(columns, tuple) else (columns,), self.loom.inputs(op)
        if len(given) > len(rows):
            raise MismatchError(f"op {op!r}: expected at most {len(rows)} arrays, got {len(given)}")
        lent = [lend(x, rows[i].type, f"op {op!r}: argument {i}") for i, x in enumerate(given)]
        handles = ffi.new("ov_tensor_t *[]", [tensor._handle for tensor in lent])
        keep += (lent, handles)
        return self._calls[op][0], handles, len(lent), _REDUCTIONS[how] if how else 0

    def call_forest(
        self,
        names: Sequence[str],
        ops: Any,
        *,
        parents: Any = None,
        children: Any = None,
        data: Mapping[str, Any] | None = None,
        reduce: Mapping[str, str] | None = None,
    ) -> Forest:
        """Records the call `names[ops[i]]` for each node i. The nodes may come in any order.

        - `parents` has an index for each node, or `children` a row of them. None is -1.
        - `data` has, for an op, an array or a tuple of arrays for its first arguments. Each has a
          row for every node, or for every node of that op.
        - The other arguments are all outputs of the children, child after child; or, if `reduce`
          has "sum", "mean" or "max" for the op, those outputs reduced over the children.
        """
        data, reduce = data or {}, reduce or {}
        for name in {*data, *reduce}.difference(names):
            raise NotFoundError(f"{name!r} is not among the forest's ops")
        keep: list[Any] = []
        described = [self._rule(op, data.get(op, ()), reduce.get(op), keep) for op in names]
        rules = ffi.new("pyov_forest_rule_t[]", described)
        nodes = _indices(ops, 1, "ops").copy()
        above, below = _edges(parents, children, len(nodes))
        edges = (_pointer(above), _pointer(below), len(above))
        forest = ffi.new(
            "pyov_forest_t *", (rules, len(rules), _pointer(nodes), len(nodes), *edges)
        )
        firsts = np.empty(len(nodes), np.int64)
        check(lib.pyov_weaver_call_forest(self._handle, forest, _pointer(firsts)))
        return Forest(firsts, nodes, [len(self.loom._op(op).output_kinds) for op in names])

    def add_output(self, *results: Result) -> None:
        """Appends each result to what `run` gives."""
        check(lib.pyov_weaver_add_outputs(self._handle, *_numbered(results, "output")))

    def type_shape(self, result: Result) -> TypeShape:
        (number,), _ = _numbered([result], "type_shape")
        kind: int = fetch("size_t", lib.pyov_weaver_get_kind, self._handle, number)
        return self.loom._kinds[kind]

    @property
    def info(self) -> WeaverInfo:
        found = fetch("pyov_weaver_info_t", lib.pyov_weaver_get_info, self._handle)
        return WeaverInfo(*(getattr(found, field) for field in WeaverInfo._fields))

    def serialize(self) -> bytes:
        """All that was recorded, for any loom with the same fingerprint."""
        return Tensor._take(lib.pyov_weaver_serialize, self._handle).data.tobytes()

    def merge(self, other: Any) -> None:
        """Appends the calls and outputs of a weaver or of its bytes. A failure changes nothing."""
        data = schedule_bytes(other)
        check(lib.pyov_weaver_merge(self._handle, data, len(data)))

    def clear(self) -> None:
        """Forgets all that was recorded. Earlier results are refused from now on."""
        self._results = b""
        check(lib.pyov_weaver_clear(self._handle))

    def run(self, inputs: Mapping[str, Any] | None = None) -> list[Array]:
        """An array for each output, in order. `inputs` has the batch inputs that rows came from."""
        keep: list[Any] = []
        bound, outputs = self.loom._bind(inputs, keep), ffi.new("pyov_outputs_t **")
        if status := lib.pyov_weaver_run(
            self._handle, *bound, lib.python_run_signal_handlers, outputs
        ):
            raise _interruptions.pop(get_ident(), None) or error_for(status)
        return read_outputs(ffi.gc(outputs[0], lib.pyov_outputs_free))

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return self.loom.deserialize, (self.serialize(),)

    def __repr__(self) -> str:
        calls, outputs, depth, *_ = self.info
        return f"<Weaver: {calls} calls, {outputs} outputs, depth {depth}>"


def schedule_bytes(schedule: Any) -> CData:
    return ffi.from_buffer(schedule.serialize() if isinstance(schedule, Weaver) else schedule)
