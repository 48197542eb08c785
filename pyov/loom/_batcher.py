"""A queue that merges the work of many threads and tasks."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._capi import CData, c_text, check, create, error_for, fetch, ffi, lib
from .._config import Config
from .._signature import ABSENT, OVDict, Signature
from ..errors import CancelledError, InvalidArgumentError, MismatchError
from ._loom import Loom
from ._values import compiled, count_of, lend, read_outputs
from ._weaver import schedule_bytes

_SLICE_SECONDS = 0.05  # Python runs its signal handlers between slices of a wait
_DEFAULT_ROWS, _DEFAULT_CALLS = 32, 16384


class BatcherInfo(NamedTuple):
    waiting: int
    jobs: int
    """That have run."""
    batches: int


def _wait(attempt: Callable[[int], int], unfinished: int, timeout: float | None) -> None:
    """Repeats a C call that takes microseconds, for as long as it gives `unfinished`."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    while True:
        left = max(deadline - time.monotonic(), 0)
        status = attempt(int(min(left, _SLICE_SECONDS) * 1e6))
        if status != unfinished or left <= _SLICE_SECONDS:
            return check(status)


class Job:
    """A request in a batcher. Dropping it withdraws the request, unless that has begun."""

    __slots__ = ("_batcher", "_handle")

    def __init__(self, batcher: Batcher, handle: CData) -> None:
        self._batcher, self._handle = batcher, handle

    def done(self) -> bool:
        handle, outputs = self._handle, ffi.new("pyov_outputs_t **")
        return handle is None or lib.pyov_job_wait(handle, 0, outputs) != lib.RESULT_NOT_READY

    def result(self, timeout: float | None = None) -> Any:
        """Waits, and gives the outputs or raises the job's error. A timeout is a TimeoutError."""
        handle, outputs = self._handle, ffi.new("pyov_outputs_t **")
        if handle is None:
            raise CancelledError("the job was cancelled")
        _wait(lambda us: lib.pyov_job_wait(handle, us, outputs), lib.RESULT_NOT_READY, timeout)
        arrays, signature = read_outputs(outputs[0]), self._batcher._signature
        if signature is None:
            return arrays
        results = OVDict()
        results._arrays, results._signature = arrays, signature
        return results

    def cancel(self) -> None:
        """Gives up the result, and withdraws the request if nobody is waiting for it."""
        self._handle = None


def _padding(
    signature: Signature, pad: Any, fill: Mapping[Any, float], share: float, keep: list[CData]
) -> CData:
    if not isinstance(pad, Mapping):
        pad = dict.fromkeys([pad] if isinstance(pad, str) else pad)
    axes = [
        (c_text(name), ffi.NULL if port is None else c_text(port), axis)
        for name, ports in pad.items()
        for port, axis in (ports or {None: 0}).items()
    ]
    fills = ffi.new("double[]", signature.input_count)
    for key, value in fill.items():
        fills[signature.find_input(key)] = value
    keep += (axes, fills, ffi.new("pyov_padded_axis_t[]", axes))
    return ffi.new("pyov_padding_t *", (keep[-1], len(axes), fills, share))


class Batcher:
    """Runs what arrives together as one batch, and gives each caller its own outputs.

    It serves the schedules of a `Loom`, or requests to a model whose rows are independent.

    - `max_size`: rows of a batch (default 32), or calls of a loom (default 16384).
    - `max_delay`: seconds that a request may wait for company.
    - `capacity`: requests that may wait. Beyond that, callers wait.
    - `workers`: batches that may run at once. The default is a model's streams, or 1.
    - `pad`: axes along which requests may differ. Give their names in the model's file, or
      `{name: {port: axis}}`. Inputs are padded with 0 or their entry in `fill`, and outputs are
      cut back. At most the share `max_padding` of a batch is padding.
    """

    def __init__(
        self,
        served: Any,
        config: Config = None,
        *,
        max_size: int | None = None,
        max_delay: float = 0.001,
        capacity: int = 1024,
        workers: int | None = None,
        pad: str | Iterable[str] | Mapping[str, Mapping[str, int]] = (),
        fill: Mapping[Any, float] | None = None,
        max_padding: float = 0.25,
    ) -> None:
        self._loom = served if isinstance(served, Loom) else None
        self._signature: Signature | None = None
        keep: list[CData] = []
        if self._loom:
            if config or pad or fill:
                raise InvalidArgumentError("config, pad and fill are for a model, not for a loom")
            make, source = lib.pyov_batcher_create_for_loom, [self._loom._handle]
            size, streams = _DEFAULT_CALLS, 1
        else:
            model = compiled(served, config)
            self._signature = model._signature
            padding = _padding(model._signature, pad, fill or {}, max_padding, keep)
            make, source = lib.pyov_batcher_create, [model._handle, padding]
            size, streams = _DEFAULT_ROWS, model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        if not 0 <= max_delay < 1e12:
            raise InvalidArgumentError(f"expected a finite max_delay of 0 or more, got {max_delay}")
        fields = (
            count_of(size if max_size is None else max_size, "a max_size"),
            int(max_delay * 1e6),
            count_of(capacity, "a capacity"),
            count_of(streams if workers is None else workers, "a number of workers"),
        )
        options = ffi.new("pyov_batcher_options_t *", fields)
        self._handle = create("pyov_batcher_t", make, lib.pyov_batcher_free, *source, options)

    def _new_job(self, request: Any, inputs: Mapping[str, Any] | None) -> Job:
        keep: list[Any] = []
        if self._loom:
            data, make = schedule_bytes(request), lib.pyov_job_create_from_schedule
            args: tuple[object, ...] = (data, len(data), *self._loom._bind(inputs, keep))
        elif inputs is not None or self._signature is None:
            raise InvalidArgumentError("batch inputs are for a loom, not for a model")
        else:
            keys, types = self._signature.input_keys, self._signature.input_types
            for i, value in enumerate(self._signature.arrange(request)):
                if value is ABSENT:
                    raise MismatchError(f"input {keys[i]!r} is missing")
                keep.append(lend(value, types[i], f"input {keys[i]!r}"))
            make, args = lib.pyov_job_create, ([tensor._handle for tensor in keep], len(keep))
        return Job(self, create("pyov_job_t", make, lib.pyov_job_free, self._handle, *args))

    def submit(
        self, request: Any, inputs: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> Job:
        """Queues a copy of a model's inputs, or of a weaver or its bytes with any batch inputs.

        While the queue is full it waits, and after `timeout` seconds it raises BusyError.
        """
        job, submit = self._new_job(request, inputs), lib.pyov_batcher_submit
        _wait(lambda us: submit(self._handle, job._handle, us, -1), lib.REQUEST_BUSY, timeout)
        return job

    def run(self, request: Any, inputs: Mapping[str, Any] | None = None) -> Any:
        """What calling the model, or `Weaver.run`, would give."""
        return self.submit(request, inputs).result()

    __call__ = run

    async def run_async(self, request: Any, inputs: Mapping[str, Any] | None = None) -> Any:
        """`run` for asyncio. Cancelling the task withdraws the request."""
        from ._event_loop import run_job

        job = self._new_job(request, inputs)

        def try_to_submit(notify: int) -> bool:
            status = lib.pyov_batcher_submit(self._handle, job._handle, 0, notify)
            if status and status != lib.REQUEST_BUSY:
                raise error_for(status)
            return not status

        return await run_job(self, job, try_to_submit)

    @property
    def info(self) -> BatcherInfo:
        found = fetch("pyov_batcher_info_t", lib.pyov_batcher_get_info, self._handle)
        return BatcherInfo(found.waiting, found.jobs, found.batches)

    def close(self) -> None:
        """Refuses new requests, and waits for the others."""
        check(lib.pyov_batcher_close(self._handle))

    def __enter__(self) -> Batcher:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
