"""The set of ops that weavers call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from .._capi import CData, c_names, c_text, create, decode, encode, fetch, ffi, lib
from .._config import Config
from .._tensor import Tensor
from .._types import TYPES
from ..errors import MismatchError, NotFoundError
from ._values import TypeShape, compiled, count_of, lend
from ._weaver import Op, Weaver, how_to_call


class Loom:
    """Named ops, each a model whose axis 0 is the batch. Any number of threads may share a loom.

    - `ops`: a `Model`, a `CompiledModel` or a path for each name. `config` compiles them.
    - `tensors`: named leaves that every schedule shares.
    - `batch_inputs`: the `TypeShape` of a row of each tensor that is given to `Weaver.run`.
    - `tags`: for an op, a list of its inputs' tags and one of its outputs'; for a tensor, its tag.
    - `max_depth`: a deeper call is refused.
    """

    def __init__(
        self,
        ops: Mapping[str, Any],
        config: Config = None,
        *,
        tensors: Mapping[str, Any] | None = None,
        batch_inputs: Mapping[str, TypeShape] | None = None,
        tags: Mapping[str, Any] | None = None,
        max_depth: int | None = None,
    ) -> None:
        self._models = {name: compiled(model, config) for name, model in ops.items()}
        self._tensors = {name: Tensor(value) for name, value in (tensors or {}).items()}
        self._batch_inputs = dict(batch_inputs or {})
        self._tags = dict(tags or {})
        self._max_depth = max_depth
        for name in self._tags.keys() - self._models.keys() - self._tensors.keys():
            raise NotFoundError(f"there is no op or named tensor {name!r} to tag")
        keep: list[CData] = []
        spec = self._spec(keep)
        self._handle = create("pyov_loom_t", lib.pyov_loom_create, lib.pyov_loom_free, spec)
        info = fetch("pyov_loom_info_t", lib.pyov_loom_get_info, self._handle)
        self.fingerprint: int = info.fingerprint
        self._kinds = [self._read_kind(kind) for kind in range(info.kind_count)]
        self._ops: dict[str, Op] = {}
        self._calls = {name: how_to_call(self._op(name), self._kinds) for name in self._models}

    def _spec(self, keep: list[CData]) -> CData:
        def kept(data: CData) -> CData:
            keep.append(data)
            return data

        def op(name: str) -> tuple[object, ...]:
            tags = self._tags.get(name, ((), ()))
            if len(tags) != 2 or any(isinstance(side, str) for side in tags):
                raise MismatchError(f"op {name!r}: expected two lists of tags, got {tags!r}")
            return self._models[name]._handle, c_names(tags[0], keep), c_names(tags[1], keep)

        def tensor(name: str) -> tuple[object, ...]:
            return self._tensors[name]._handle, kept(c_text(self._tags.get(name, "")))

        def batch_input(name: str) -> tuple[object, ...]:
            row = self._batch_inputs[name]
            dims = kept(ffi.new("int64_t[]", row.shape))
            return ((row.type._code, (len(dims), dims), kept(c_text(row.tag))),)

        fields: list[object] = []
        for ctype, names, describe in (
            ("pyov_loom_op_t[]", self._models, op),
            ("pyov_loom_tensor_t[]", self._tensors, tensor),
            ("pyov_loom_input_t[]", self._batch_inputs, batch_input),
        ):
            items = [(kept(c_text(name)), *describe(name)) for name in names]
            fields += (kept(ffi.new(ctype, items)), len(items))
        depth = 0 if self._max_depth is None else count_of(self._max_depth, "a max_depth")
        return ffi.new("pyov_loom_spec_t *", (*fields, depth))

    def _read_kind(self, kind: int) -> TypeShape:
        found = fetch("pyov_type_shape_t", lib.pyov_loom_get_kind, self._handle, kind)
        return TypeShape(
            TYPES[found.type], found.shape.dims[0 : found.shape.rank], decode(found.tag)
        )

    def _op(self, name: str) -> Op:
        if type(name) is not str or name not in self._ops:
            found = fetch("pyov_loom_op_info_t", lib.pyov_loom_find_op, self._handle, encode(name))
            inputs = ffi.unpack(found.input_kinds, found.input_count)
            outputs = ffi.unpack(found.output_kinds, found.output_count)
            self._ops[name] = Op(found.index, inputs, outputs)
        return self._ops[name]

    def _kind_of(self, type_shape: TypeShape) -> int:
        if type_shape not in self._kinds:
            raise NotFoundError(f"the loom has no values of {type_shape}")
        return self._kinds.index(type_shape)

    def _bind(self, inputs: Mapping[str, Any] | None, keep: list[Any]) -> tuple[CData, int]:
        """A list of `pyov_batch_input_t` and its length, valid for as long as `keep` lives."""
        bound = []
        for name, value in (inputs or {}).items():
            if name not in self._batch_inputs:
                raise NotFoundError(f"the loom has no batch input {name!r}")
            keep += (
                c_text(name),
                lend(value, self._batch_inputs[name].type, f"batch input {name!r}"),
            )
            bound.append((keep[-2], keep[-1]._handle))
        return bound or ffi.NULL, len(bound)

    @property
    def ops(self) -> list[str]:
        """The names, in the order in which they were given."""
        return list(self._models)

    def inputs(self, op: str) -> list[TypeShape]:
        return [self._kinds[kind] for kind in self._op(op).input_kinds]

    def outputs(self, op: str) -> list[TypeShape]:
        return [self._kinds[kind] for kind in self._op(op).output_kinds]

    def weaver(self) -> Weaver:
        return Weaver(self)

    def deserialize(self, data: Any) -> Weaver:
        """A new weaver that holds what `Weaver.serialize` gave."""
        weaver = Weaver(self)
        weaver.merge(data)
        return weaver

    def __reduce__(self) -> tuple[Callable[..., Loom], tuple[object, ...]]:
        leaves: dict[str, Any] = {"tensors": self._tensors, "batch_inputs": self._batch_inputs}
        return partial(Loom, **leaves, tags=self._tags, max_depth=self._max_depth), (self._models,)

    def __repr__(self) -> str:
        def listed(rows: Sequence[TypeShape]) -> str:
            return ", ".join(map(str, rows))

        lines = (
            f"\n{op}({listed(self.inputs(op))}) -> {listed(self.outputs(op))}" for op in self.ops
        )
        return f"<Loom:{''.join(lines)}>"
