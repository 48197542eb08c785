"""Compares the frames of an FFmpeg on OpenVINO with those of the same program on libpyov."""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

import pyov

WIDTH, HEIGHT, FRAMES, SCALE = 64, 48, 25, 256


def write_models(folder: Path) -> list[Path]:
    """A filter that finds edges. FFmpeg lets OpenVINO use bf16 where the processor has it, so the
    weights are whole numbers, and results of more than eight bits are clipped."""
    image = f"float[1,3,{HEIGHT},{WIDTH}]"
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 17]>
        filter ({image} x) => ({image} y) <float low = {{0}}, float high = {{{255 / SCALE}}}> {{
            mixed = Conv<pads = [1, 1, 1, 1]>(x, weights)
            y = Clip(mixed, low, high)
        }}""")
    weights = np.random.default_rng(0).integers(-1, 2, (3, 3, 3, 3)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    paths = [folder / "filter.onnx", folder / "filter.xml"]
    onnx.save(model, paths[0])
    pyov.save_model(pyov.Core().read_model(paths[0]), paths[1])
    return paths


def frames(ffmpeg: str, model: Path, asynchronous: int, preload: str) -> NDArray[np.uint8]:
    options = f"model={model}:input=x:output=y:layout=nchw:scale={SCALE}:async={asynchronous}"
    command = [
        *(ffmpeg, "-nostdin", "-v", "error"),
        *("-f", "lavfi", "-i", f"testsrc2=size={WIDTH}x{HEIGHT}:rate={FRAMES}:duration=1"),
        *("-vf", f"format=rgb24,dnn_processing=dnn_backend=openvino:{options}"),
        *("-f", "rawvideo", "-"),
    ]
    settings = {**os.environ, "LD_PRELOAD": preload, "LD_DEBUG": "bindings"}
    done = subprocess.run(command, env=settings, capture_output=True, timeout=120, check=False)
    log = done.stderr.decode(errors="replace").splitlines()
    if done.returncode:
        from_loader = re.compile(r"\s*\d+:\t")
        sys.exit("\n".join(line for line in log if not from_loader.match(line)))
    bound = [line for line in log if "`ov_core_compile_model'" in line]
    if not bound or any(("libpyov" in line) != bool(preload) for line in bound):
        sys.exit(f"FFmpeg did not call the library that it was meant to: {bound}")
    return np.frombuffer(done.stdout, np.uint8).reshape(FRAMES, HEIGHT, WIDTH, 3)


def main(ffmpeg: str) -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for model, asynchronous in itertools.product(write_models(Path(folder)), (0, 1)):
            expected = frames(ffmpeg, model, asynchronous, "")
            found = frames(ffmpeg, model, asynchronous, str(pyov.get_library()))
            different = int(np.count_nonzero(found != expected))
            print(f"{model.name}, async={asynchronous}: {different} of {found.size} bytes differ")
            failures += different > 0 or len(np.unique(found)) < 100
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
