"""pyov and its peers behind one signature, each called as its own users would call it."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Feed = Mapping[str, Array]
Runner = Callable[[Feed], Any]

PEERS = ("onnxruntime", "openvino")


@dataclass(frozen=True)
class Settings:
    threads: int = 0
    """0 leaves the choice to the runtime."""
    precision: str = "f32"
    hint: str = "LATENCY"

    def properties(self) -> dict[str, Any]:
        """As pyov and OpenVINO take them. OpenVINO would otherwise choose bf16 where it can."""
        threads = {"INFERENCE_NUM_THREADS": self.threads} if self.threads else {}
        return {"INFERENCE_PRECISION_HINT": self.precision, "PERFORMANCE_HINT": self.hint} | threads


def installed_peers() -> list[str]:
    return [name for name in PEERS if importlib.util.find_spec(name)]


def package(engine: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module(engine)


def load(engine: str, model: Path, settings: Settings) -> Runner:
    """`model` ready to run in "pyov" or a peer. The runner adds no Python frame to a call."""
    runtime = package(engine)
    if engine != "onnxruntime":
        compiled: Runner = runtime.Core().compile_model(str(model), "CPU", settings.properties())
        return compiled
    options = runtime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = 4
    session = runtime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
    return functools.partial(session.run, None)


def outputs(runner: Runner, feed: Feed) -> list[Array]:
    """One call's results, in the model's order."""
    result = runner(feed)
    return result if isinstance(result, list) else list(result.to_tuple())
