"""The inference interface of the `onnxruntime` package: `import pyov.ort as onnxruntime`."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyov

from .._call import stopping_when
from .._capi import FilePath
from .._core import Core
from .._ports import ConstOutput
from .._rt_info import OVAny
from .._types import Array
from ..errors import CancelledError, NotFoundError, UnsupportedError
from ..op import Parameter, Result
from . import capi as capi
from ._values import IOBinding as IOBinding
from ._values import OrtValue as OrtValue
from ._values import onnx_type

__version__ = "1.32.0"
"""The release of onnxruntime whose interface this follows, for packages that check it."""

_CPU = "CPUExecutionProvider"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def get_available_providers() -> list[str]:
    return [_CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def set_default_logger_severity(severity: int) -> None:
    """Does nothing: the library prints nothing."""


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: the library prints nothing."""


def disable_telemetry_events() -> None:
    """Does nothing: there is no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing: there is no telemetry."""


def preload_dlls(*args: object, **named: object) -> None:
    """Does nothing: there are no GPU libraries to load."""


def get_build_info() -> str:
    return f"pyov {pyov.__version__}"


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise NotFoundError(f"there is no config entry {key!r}")
    return entries[key]


class SessionOptions:
    """The thread count, ORT_DISABLE_ALL and overridden dimensions count. The rest is only kept."""

    def __init__(self) -> None:
        self.intra_op_num_threads = 0
        self.inter_op_num_threads = 0
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.enable_cpu_mem_arena = True
        self.enable_mem_pattern = True
        self.enable_mem_reuse = True
        self.enable_profiling = False
        self.profile_file_prefix = "onnxruntime_profile_"
        self.optimized_model_filepath = ""
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.use_deterministic_compute = False
        self.use_per_session_threads = True
        self._entries: dict[str, str] = {}
        self._lengths: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, length: int) -> None:
        self._lengths[name] = length

    def register_custom_ops_library(self, path: FilePath) -> None:
        raise UnsupportedError("libraries of custom ops need ONNX Runtime itself")


class RunOptions:
    """Setting `terminate`, from any thread, stops the runs that use this. The rest is only kept."""

    def __init__(self) -> None:
        self.terminate = False
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)


class NodeArg(NamedTuple):
    """An input or output. An open dimension is its name in the file, or None."""

    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _describe(port: ConstOutput) -> NodeArg:
    assert isinstance(port.node, Parameter | Result)
    names = dict(enumerate(port.node._dim_names))
    dims = [len(d) if d.is_static else names.get(i) for i, d in enumerate(port.partial_shape)]
    if port.partial_shape.rank.is_dynamic:
        dims = list(names.values())
    return NodeArg(port._names[0], onnx_type(port.element_type), dims)


def _texts(level: Any) -> dict[str, str]:
    return {key: str(entry) for key, entry in (level or {}).items() if isinstance(entry, OVAny)}


class InferenceSession:
    """A model from a path or from bytes, compiled for the CPU. Threads may share one."""

    def __init__(
        self,
        path_or_bytes: FilePath,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: object,
    ) -> None:
        # Wrappers such as optimum read _sess_options, _providers and _model_path.
        self._sess_options = options = sess_options or SessionOptions()
        self.set_providers(providers)
        self._providers = self.get_providers()
        is_content = isinstance(path_or_bytes, bytes)
        self._model_path = None if is_content else os.fspath(path_or_bytes)
        core = Core()
        model = core.read_model(path_or_bytes)
        for port in model.inputs if options._lengths else ():
            dims = _describe(port).shape
            if any(d in options._lengths for d in dims):
                lengths = [options._lengths.get(d) if isinstance(d, str) else d for d in dims]
                model.reshape({port: lengths})
        config = {
            "INFERENCE_NUM_THREADS": max(options.intra_op_num_threads, 0),
            "PYOV_OPTIMIZE": options.graph_optimization_level != 0,
        }
        compiled = core.compile_model(model, "CPU", config)
        self._rt_info = model.get_rt_info()
        self._signature, self._calls = compiled._signature, compiled._calls
        self._inputs = [_describe(port) for port in self._signature.inputs]
        self._outputs = [_describe(port) for port in self._signature.outputs]
        self._output_names = [output.name for output in self._outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """New arrays for the outputs that are named, or for all of them."""
        values = self._signature.arrange(input_feed)
        if run_options is None:
            results = self._calls.run(values)
        else:
            results = self._run_until_terminated(values, run_options)
        if not output_names or output_names == self._output_names:
            return results
        return [results[self._signature.find_output(name)] for name in output_names]

    def _run_until_terminated(self, values: Sequence[Any], options: RunOptions) -> list[Array]:
        if options.terminate:
            raise CancelledError("the run was not started, since its terminate flag is set")
        with stopping_when(lambda: options.terminate):
            return self._calls.run(values)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(array) for array in self.run(output_names, input_dict_ort_values, run_options)
        ]

    def io_binding(self) -> IOBinding:
        return IOBinding()

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        bound = iobinding._outputs or dict.fromkeys(self._output_names)
        arrays = self.run(list(bound), iobinding._inputs, run_options)
        iobinding._results = []
        for value, array in zip(bound.values(), arrays, strict=True):
            if value:
                value.update_inplace(array)
            iobinding._results.append(value or OrtValue(array))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, error)` on another thread. No error is ""."""
        import threading

        def work() -> None:
            try:
                results, message = self.run(output_names, input_feed, run_options), ""
            except RuntimeError as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Empty: an initializer is always a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        fields = _texts(self._rt_info.get("onnx"))
        keys = ("producer_name", "graph_name", "domain", "doc_string", "graph_doc_string")
        producer, graph, domain, about, about_graph = (fields.get(key, "") for key in keys)
        version = int(fields.get("model_version", 2**63 - 1))
        custom = _texts(self._rt_info.get("framework"))
        return ModelMetadata(producer, graph, domain, about, about_graph, version, custom)

    def end_profiling(self) -> str:
        """Empty, since no profile is written."""
        return ""

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        """Warns about any provider but the CPU's, as onnxruntime does for those that it lacks."""
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"{name} is not available, so {_CPU} is used", stacklevel=3)

    def disable_fallback(self) -> None:
        """Does nothing: there is one provider."""

    def enable_fallback(self) -> None:
        """Does nothing: there is one provider."""
