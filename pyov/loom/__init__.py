"""Dynamic batching: of calls within trees and graphs, and of requests from many callers."""

from ._batcher import Batcher, BatcherInfo, Job
from ._loom import Loom
from ._values import Result, TypeShape
from ._weaver import Forest, Weaver, WeaverInfo

__all__ = [
    "Batcher",
    "BatcherInfo",
    "Forest",
    "Job",
    "Loom",
    "Result",
    "TypeShape",
    "Weaver",
    "WeaverInfo",
]
