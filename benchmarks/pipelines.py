"""Time preprocessing and the asynchronous queue beside OpenVINO's, with the same code on both."""

import argparse
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from pyov.bench.timing import race

Job = Callable[[], object]
MEAN, SCALE = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
PIPELINES = {
    # name: (colour, size given, the model's size, resize algorithm, u8 until it is resized)
    "normalize 224": ("RGB", (224, 224), (224, 224), None, False),
    "bgr, normalize 640": ("BGR", (640, 640), (640, 640), None, False),
    "bgrx, normalize 640": ("BGRX", (640, 640), (640, 640), None, False),
    "720p, f32 linear 224": ("BGR", (720, 1280), (224, 224), "RESIZE_LINEAR", False),
    "1080p, u8 linear 640": ("BGR", (1080, 1920), (640, 640), "RESIZE_LINEAR", True),
    "720p, u8 nearest 224": ("RGB", (720, 1280), (224, 224), "RESIZE_NEAREST", True),
    "720p, f32 cubic 224": ("RGB", (720, 1280), (224, 224), "RESIZE_CUBIC", False),
    "nv12 1080p, linear 640": ("NV12_TWO_PLANES", (1080, 1920), (640, 640), "RESIZE_LINEAR", True),
    "i420 480p, u8": ("I420_SINGLE_PLANE", (480, 640), (480, 640), None, True),
    "i420 480p, f32": ("I420_SINGLE_PLANE", (480, 640), (480, 640), None, False),
    "gray 480p": ("RGB", (480, 640), (480, 640), None, True),
}
QUEUES = {
    # name: (rows and width of a two-layer network, jobs in one timed batch)
    "queue, tiny model": (1, 16, 200),
    "queue, 8M multiply-adds": (64, 256, 40),
}


def _preprocessing(ov: Any, name: str, config: dict[str, object]) -> Job:
    """A model that does nothing but prepare an NCHW image from u8 pixels."""
    color, given, size, algorithm, as_bytes = PIPELINES[name]
    formats, channels = ov.preprocess.ColorFormat, 1 if name.startswith("gray") else 3
    x = ov.opset13.parameter([1, channels, *size], np.float32)
    ppp = ov.preprocess.PrePostProcessor(ov.Model([ov.opset13.result(x)], [x]))
    tensor, steps = ppp.input().tensor(), ppp.input().preprocess()
    tensor.set_element_type(ov.Type.u8).set_color_format(getattr(formats, color))
    tensor.set_spatial_static_shape(*given)
    ppp.input().model().set_layout(ov.Layout("NCHW"))
    if not as_bytes:
        steps.convert_element_type(ov.Type.f32)
    steps.convert_color(formats.GRAY if channels == 1 else formats.RGB)
    if algorithm:
        steps.resize(getattr(ov.preprocess.ResizeAlgorithm, algorithm))
    steps.convert_element_type(ov.Type.f32).mean(MEAN[:channels]).scale(SCALE[:channels])
    request = ov.Core().compile_model(ppp.build(), "CPU", config).create_infer_request()
    for plane in request.input_tensors:
        plane.data[...] = np.random.default_rng(0).integers(0, 256, plane.data.shape)
    return functools.partial(request.infer, share_outputs=True)


def _queue(ov: Any, name: str, config: dict[str, object]) -> Job:
    rows, width, jobs = QUEUES[name]
    rng = np.random.default_rng(0)
    y = x = ov.opset13.parameter([rows, width], np.float32)
    for weights in rng.normal(size=(2, width, width)).astype(np.float32):
        y = ov.opset13.relu(ov.opset13.matmul(y, weights, False, False))
    config = {**config, "PERFORMANCE_HINT": "THROUGHPUT"}
    queue = ov.AsyncInferQueue(ov.Core().compile_model(ov.Model([y], [x]), "CPU", config))
    results = np.empty((jobs, rows, width), np.float32)
    queue.set_callback(lambda request, i: np.copyto(results[i], request.get_output_tensor().data))
    data = rng.normal(size=(rows, width)).astype(np.float32)

    def run_batch() -> None:
        for i in range(jobs):
            queue.start_async(data, i)
        queue.wait_all()

    return run_batch


def _median_ms(name: str, threads: int, seconds: float) -> list[float]:
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    runners: dict[str, Any] = {}
    for package in ("pyov", "openvino"):
        for module in ("opset13", "preprocess"):
            importlib.import_module(f"{package}.{module}")
        make = _queue if name in QUEUES else _preprocessing
        job = make(importlib.import_module(package), name, config)
        runners[package] = lambda _, job=job: job()
    jobs = QUEUES[name][2] if name in QUEUES else 1
    return [times.median_ms / jobs for times in race(runners, [{}], seconds=seconds).values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows with one of these in their name")
    parser.add_argument("-t", "--threads", default="1,2")
    parser.add_argument("-s", "--seconds", type=float, default=1, help="for each row")
    chosen = parser.parse_args()
    print(f"{'':26}{'threads':>8}{'pyov ms':>10}{'OpenVINO ms':>13}{'ratio':>8}")
    for name in (*PIPELINES, *QUEUES):
        if chosen.words and not any(word in name for word in chosen.words):
            continue
        for threads in map(int, chosen.threads.split(",")):
            ours, theirs = _median_ms(name, threads, chosen.seconds)
            print(
                f"{name:26}{threads:8}{ours:10.4f}{theirs:13.4f}{theirs / ours:7.1f}x", flush=True
            )


if __name__ == "__main__":
    main()
