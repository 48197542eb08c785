"""`openvino.opset8`: the functions of `pyov.opset9`."""

from .opset9 import *  # noqa: F403
