"""Runs the model in argv[1] on [1, 2, 3, 4], and prints its two results."""

import sys
from ctypes import CDLL, POINTER, byref, c_float, c_size_t, c_void_p
from pathlib import Path

import pyov

library = CDLL(pyov.get_library())
core, model, request, x, y = (c_void_p() for _ in range(5))
data = POINTER(c_float)()


def call(name: str, *arguments: object) -> None:
    if status := getattr(library, f"ov_{name}")(*arguments):
        raise SystemExit(f"ov_{name} gave {status}")


call("core_create", byref(core))
call("core_compile_model_from_file", core, sys.argv[1].encode(), b"CPU", c_size_t(0), byref(model))
call("compiled_model_create_infer_request", model, byref(request))
call("infer_request_get_input_tensor", request, byref(x))
call("tensor_data", x, byref(data))
for index in range(4):
    data[index] = index + 1
call("infer_request_infer", request)
call("infer_request_get_output_tensor", request, byref(y))
call("tensor_data", y, byref(data))
print(data[:2])

mappings = Path("/proc/self/maps").read_text().splitlines()
if len({line.split(maxsplit=5)[5] for line in mappings if "libpyov" in line}) != 1:
    raise SystemExit("the binding and ctypes loaded different copies of the library")
