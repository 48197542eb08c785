"""Embeds two sentences with all-MiniLM-L6-v2 through ctypes and prints how alike they are.

    python examples/embed_ctypes.py LIBRARY model.onnx

LIBRARY is the path that `pyov.get_library()` gives; OpenVINO's libopenvino_c works as well. The
model is onnx/model.onnx of https://huggingface.co/Xenova/all-MiniLM-L6-v2.
"""

import ctypes
import math
import os
import sys
from ctypes import POINTER, byref, c_float, c_int64, c_size_t, c_void_p

I64, FEATURES = 10, 384
# "A cat sits on the mat" and "The kitten is resting", as the model's tokenizer gives them.
SENTENCES = [[101, 1037, 4937, 7719, 2006, 1996, 13523, 102], [101, 1996, 18401, 2003, 8345, 102]]


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("dims", POINTER(c_int64)))


library = ctypes.CDLL(sys.argv[1])
library.ov_get_last_err_msg.restype = c_void_p


def call(name: str, *args: object) -> None:
    if getattr(library, name)(*args) != 0:
        message = c_void_p(library.ov_get_last_err_msg())
        text = ctypes.string_at(message).decode()
        library.ov_free(message)
        raise RuntimeError(text)


def fetch(name: str, *args: object) -> c_void_p:
    """The pointer that a function gives through its last argument."""
    pointer = c_void_p()
    call(name, *args, byref(pointer))
    return pointer


def embed(request: c_void_p, tokens: list[int]) -> list[float]:
    count = len(tokens)
    inputs = {b"input_ids": tokens, b"attention_mask": [1] * count, b"token_type_ids": [0] * count}
    for name, values in inputs.items():
        tensor = fetch("ov_tensor_create", I64, Shape(2, (c_int64 * 2)(1, count)))
        ctypes.memmove(fetch("ov_tensor_data", tensor), (c_int64 * count)(*values), 8 * count)
        call("ov_infer_request_set_tensor", request, name, tensor)
        library.ov_tensor_free(tensor)
    call("ov_infer_request_infer", request)

    result = fetch("ov_infer_request_get_output_tensor", request)
    states = ctypes.cast(fetch("ov_tensor_data", result), POINTER(c_float))[: count * FEATURES]
    library.ov_tensor_free(result)
    sums = [sum(states[i::FEATURES]) for i in range(FEATURES)]
    length = math.hypot(*sums)
    return [x / length for x in sums]


def main() -> None:
    core, path = fetch("ov_core_create"), os.fsencode(sys.argv[2])
    compiled = fetch("ov_core_compile_model_from_file_props", core, path, b"CPU", c_size_t(0), None)
    request = fetch("ov_compiled_model_create_infer_request", compiled)
    first, second = (embed(request, tokens) for tokens in SENTENCES)
    print(f"similarity: {sum(a * b for a, b in zip(first, second, strict=True)):.4f}")
    library.ov_infer_request_free(request)
    library.ov_compiled_model_free(compiled)
    library.ov_core_free(core)


if __name__ == "__main__":
    main()
