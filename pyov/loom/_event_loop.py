"""Awaiting jobs. C writes to a descriptor that the loop watches, so no thread enters Python."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._capi import ffi

if TYPE_CHECKING:
    from ._batcher import Batcher, Job

_RETRY_SECONDS = 0.001  # room in a queue may come from jobs that this loop does not hear of


class _Inbox:
    """The jobs that one loop has in one batcher."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.descriptor = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self.door = asyncio.Lock()  # tasks line up here while the queue is full
        self.pending: dict[Job, asyncio.Event] = {}
        self.users = 0
        loop.add_reader(self.descriptor, self._deliver)

    def _deliver(self) -> None:
        os.eventfd_read(self.descriptor)
        for job in [job for job in self.pending if job.done()]:
            self.pending.pop(job).set()


_inboxes: dict[tuple[asyncio.AbstractEventLoop, Batcher], _Inbox] = {}


async def run_job(batcher: Batcher, job: Job, try_to_submit: Callable[[int], bool]) -> Any:
    loop = asyncio.get_running_loop()
    inbox = _inboxes.get((loop, batcher)) or _inboxes.setdefault((loop, batcher), _Inbox(loop))
    inbox.users += 1
    try:
        async with inbox.door:
            while not try_to_submit(inbox.descriptor):
                await asyncio.sleep(_RETRY_SECONDS)
        ended = inbox.pending[job] = asyncio.Event()
        await ended.wait()
        return job.result()
    finally:
        inbox.pending.pop(job, None)
        ffi.release(job._handle)  # now, since it may write to the descriptor until then
        inbox.users -= 1
        if not inbox.users:
            del _inboxes[loop, batcher]
            loop.remove_reader(inbox.descriptor)
            os.close(inbox.descriptor)
