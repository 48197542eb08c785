"""Run by benchmarks.startup: python first_result.py ENGINE MODEL CACHE_DIR TOKEN...

Prints the clock at the first result, the peak memory in KiB, and the result's first value.
"""

import sys
import time

import numpy as np

engine, model, cache, *tokens = sys.argv[1:]
ids = np.array([[int(token) for token in tokens]])
feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
runtime = __import__(engine)
if engine == "onnxruntime":
    result = runtime.InferenceSession(model).run(None, feed)[0]
else:
    properties = {"INFERENCE_PRECISION_HINT": "f32", "CACHE_DIR": cache}
    result = runtime.Core().compile_model(model, "CPU", properties)(feed)[0]
now = time.monotonic()
with open("/proc/self/status") as status:
    print(now, status.read().split("VmHWM:")[1].split()[0], result.flat[0])
