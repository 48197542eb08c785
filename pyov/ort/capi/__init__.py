"""`onnxruntime.capi`, from which programs import exceptions."""

from . import onnxruntime_pybind11_state as onnxruntime_pybind11_state
