"""`openvino.opset16`: the functions of `pyov.opset15`, and those that differ or are new."""

from __future__ import annotations

from ._builder import builder
from .opset15 import *  # noqa: F403

identity = builder("Identity", "data")
istft = builder(
    "ISTFT", "data, window, frame_size, frame_step, center, normalized, signal_length=None", (0, 1)
)
