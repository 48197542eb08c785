"""A pool of requests that are started as they become idle."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

from ._compiled_model import CompiledModel
from ._infer_request import InferRequest
from .errors import InvalidArgumentError, OVError


class _Shared:
    """What callbacks need. It holds no request, so a queue is freed as soon as it is dropped."""

    def __init__(self) -> None:
        self.idle: SimpleQueue[int] = SimpleQueue()
        self.errors: list[BaseException] = []
        self.callback: Callable[[InferRequest, Any], object] | None = None

    def finisher(self, index: int, request: InferRequest) -> Callable[[OVError | None], None]:
        running = weakref.ref(request)

        def finish(error: OVError | None) -> None:
            try:
                if error:
                    self.errors.append(error)
                elif self.callback and (done := running()):
                    self.callback(done, done.userdata)
            except BaseException as raised:
                self.errors.append(raised)
            self.idle.put(index)

        return finish


class AsyncInferQueue:
    """`jobs` requests of one model; by default as many as can run side by side.

    An error of an inference or of the callback is raised, once, by the next call on the queue.
    """

    def __init__(self, model: CompiledModel, jobs: int = 0) -> None:
        if jobs < 0:
            raise InvalidArgumentError(f"expected 0 or more jobs, got {jobs}")
        count = jobs or model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._requests = [model.create_infer_request() for _ in range(count)]
        self._shared = _Shared()
        self._promised: list[int] = []  # by get_idle_request_id, to the next start_async
        for index, request in enumerate(self._requests):
            request._on_finish(self._shared.finisher(index, request))
            self._shared.idle.put(index)

    def set_callback(self, callback: Callable[[InferRequest, Any], object]) -> None:
        """Calls `callback(request, userdata)` after each success, in turn, on other threads."""
        self._shared.callback = callback

    def _raise_errors(self) -> None:
        if self._shared.errors:
            raise self._shared.errors.pop(0)

    def _take_idle(self) -> int:
        if self._promised:
            with contextlib.suppress(IndexError):  # another thread was quicker
                return self._promised.pop()
        return self._shared.idle.get()

    def get_idle_request_id(self) -> int:
        """Waits for an idle request, which the next `start_async` will use."""
        index = self._take_idle()
        self._promised.append(index)
        self._raise_errors()
        return index

    def is_ready(self) -> bool:
        """Whether `start_async` would start without waiting."""
        self._raise_errors()
        return bool(self._promised) or not self._shared.idle.empty()

    def start_async(
        self, inputs: Any = None, userdata: Any = None, share_inputs: bool = False
    ) -> None:
        """Waits for an idle request, and starts it as `InferRequest.start_async` does."""
        index = self._take_idle()
        request = self._requests[index]
        try:
            if self._shared.errors:
                self._raise_errors()
            request.userdata = userdata
            request.start_async(inputs, None, share_inputs)
        except Exception:
            self._promised.append(index)
            raise

    def wait_all(self) -> None:
        """Waits until no request is running and every callback has returned."""
        starts = None
        while starts != (starts := [request._began for request in self._requests]):
            for request in self._requests:  # whose callbacks may start others
                request._settle()
        errors, self._shared.errors = self._shared.errors, []
        if errors:
            raise errors[0]

    @property
    def userdata(self) -> list[Any]:
        return [request.userdata for request in self._requests]

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[InferRequest]:
        return iter(self._requests)

    def __getitem__(self, index: int) -> InferRequest:
        return self._requests[index]

    def __repr__(self) -> str:
        return f"<AsyncInferQueue: {len(self)} jobs>"
