"""`openvino.opset12`: the functions of `pyov.opset13`."""

from .opset13 import *  # noqa: F403
