"""The core, which reads and compiles models."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._capi import (
    CData,
    FilePath,
    check,
    create,
    decode,
    encode,
    encode_path,
    fetch,
    ffi,
    lib,
    take_text,
)
from ._compiled_model import CompiledModel
from ._config import Config, config_as_text, config_to_c, typed_property
from ._model import Model
from ._tensor import Tensor
from .errors import MissingFileError, NotFoundError

T = TypeVar("T")


class Version:
    """The level of OpenVINO's API that the library follows, and its own name and release."""

    def __init__(self, version: CData) -> None:
        self.build_number = decode(version.buildNumber)
        self.description = decode(version.description)
        numbers = [*self.build_number.split("-")[0].split("."), "0"]
        self.major, self.minor, self.patch = map(int, numbers[:3])

    def __repr__(self) -> str:
        return f"<Version: {self.build_number} {self.description}>"


def get_version() -> str:
    """The build number, which starts with the level of OpenVINO's API."""
    version = ffi.gc(ffi.new("ov_version_t *"), lib.ov_version_free)
    check(lib.ov_get_openvino_version(version))
    return Version(version).build_number


def shutdown() -> None:
    """Ends the idle threads that ran asynchronous requests. They come back on demand."""
    lib.ov_shutdown()


def _is_path(model: object) -> bool:
    """Bytes name a file unless they look like a model, and text unless it is XML."""
    if isinstance(model, bytes):
        looks_like_name = 0 < len(model) < 4096 and min(model) >= ord(" ") and model[:1] != b"<"
        return looks_like_name or (b"\0" not in model[:4096] and os.path.exists(model[:4096]))
    if isinstance(model, str):
        return not model.lstrip("\ufeff \t\r\n").startswith("<") or os.path.exists(model)
    return isinstance(model, os.PathLike)


def _content(source: Any) -> CData:
    """The bytes of a stream, a tensor, a text or anything with a buffer."""
    if isinstance(source, io.BytesIO):
        source = source.getvalue()
    elif hasattr(source, "read"):
        source = source.read()
    elif isinstance(source, Tensor):
        source = source.data
    try:
        return ffi.from_buffer(source.encode() if isinstance(source, str) else source)
    except TypeError:
        raise TypeError(
            f"expected a path, bytes or a stream, got {type(source).__name__}"
        ) from None


def _whole_file(stream: object) -> str | None:
    """A path to what a stream has yet to read. The library reads a file only as it needs to."""
    if not isinstance(stream, io.BufferedReader | io.FileIO) or not stream.seekable():
        return None
    if not isinstance(getattr(stream, "raw", stream), io.FileIO):
        return None
    name = getattr(stream, "name", None)
    if not isinstance(name, str) or stream.tell() or not os.path.isfile(name):
        return None
    if not os.path.samestat(os.fstat(stream.fileno()), os.stat(name)):
        return None
    stream.seek(0, os.SEEK_END)
    return name


def _reading_files(read: Callable[..., T], *args: object) -> T:
    try:
        return read(*args)
    except NotFoundError as error:
        raise MissingFileError(str(error)) from None


class Core:
    """Reads and compiles models, and holds default properties. What it makes may outlive it."""

    def __init__(self, xml_config_file: FilePath = "") -> None:
        make, path = lib.ov_core_create_with_config, encode_path(xml_config_file)
        self._handle = _reading_files(create, "ov_core_t", make, lib.ov_core_free, path)
        self._asked: dict[str, str] = {}

    def read_model(self, model: Any, weights: Any = None, config: Config = None) -> Model:
        """Reads ONNX or OpenVINO IR from a path, or from bytes or a stream.

        An IR's `weights` are a path too, by default the .bin file beside it; or else bytes, a
        stream or a tensor, which is copied.
        """
        if _is_path(model):
            paths = encode_path(model), encode_path(weights or "")
            return _reading_files(Model._take, lib.ov_core_read_model, self._handle, *paths)
        content, own = _content(model), ffi.NULL
        if isinstance(weights, str | os.PathLike):
            own = Tensor(np.fromfile(weights, np.uint8))._handle
        elif weights is not None:
            own = Tensor(np.frombuffer(ffi.buffer(_content(weights)), np.uint8))._handle
        read = lib.ov_core_read_model_from_memory_buffer
        return Model._take(read, self._handle, content, len(content), own)

    def _compile(
        self, make: CData, source: tuple[object, ...], device: str | None, config: Config
    ) -> CompiledModel:
        keep: list[CData] = []
        given = config_as_text(config)
        target = ffi.NULL if device is None else encode(device)
        arguments = (self._handle, *source, target, *config_to_c(given, keep))
        return CompiledModel._take({**self._asked, **given}, make, *arguments)

    def compile_model(
        self,
        model: Any,
        device_name: str | dict[Any, Any] | None = None,
        config: Config = None,
        *,
        weights: Any = None,
    ) -> CompiledModel:
        """Compiles a `Model`, or whatever `read_model` takes. The device is "CPU" or "AUTO"."""
        if isinstance(device_name, dict):
            config = device_name
            device_name = None
        source = model if isinstance(model, Model) else self.read_model(model, weights)
        return self._compile(
            lib.ov_core_compile_model_props, (source._handle,), device_name, config
        )

    def import_model(
        self, model_stream: Any, device_name: str | None = None, config: Config = None
    ) -> CompiledModel:
        """Loads what `CompiledModel.export_model` wrote, from a stream, bytes or a path."""
        model_stream = _whole_file(model_stream) or model_stream
        if isinstance(model_stream, str | os.PathLike):
            make, path = lib.pyov_core_import_model_from_file, encode_path(model_stream)
            try:
                return self._compile(make, (path,), device_name, config)
            except NotFoundError as error:
                raise (error if os.path.exists(path) else MissingFileError(str(error))) from None
        content = _content(model_stream)
        return self._compile(
            lib.pyov_core_import_model, (content, len(content)), device_name, config
        )

    def query_model(self, model: Model, device_name: str, config: Config = None) -> dict[str, str]:
        """The device for each op by name. A model that was read or built is supported in full."""
        self.get_versions(device_name)
        return {node.get_friendly_name(): "CPU" for node in model.get_ordered_ops()}

    def set_property(self, device_name: str | Config = "", properties: Config = None) -> None:
        """Sets defaults for later compilations, from a dictionary or one (key, value) pair."""
        if not isinstance(device_name, str):
            properties = device_name
            device_name = ""
        keep: list[CData] = []
        if given := config_as_text(properties):
            arguments = (self._handle, encode(device_name), *config_to_c(given, keep))
            check(lib.ov_core_set_properties(*arguments))
            self._asked.update(given)

    def get_property(self, device_name: str = "", property: str = "", config: Config = None) -> Any:
        device, key = (device_name, property) if property else ("", device_name)
        arguments = (self._handle, encode(device), encode(key))
        return typed_property(key, take_text(fetch("char *", lib.ov_core_get_property, *arguments)))

    def get_available_devices(self) -> list[str]:
        found = ffi.gc(ffi.new("ov_available_devices_t *"), lib.ov_available_devices_free)
        check(lib.ov_core_get_available_devices(self._handle, found))
        return [decode(found.devices[i]) for i in range(found.size)]

    @property
    def available_devices(self) -> list[str]:
        return self.get_available_devices()

    def get_versions(self, device_name: str) -> dict[str, Version]:
        found = ffi.gc(ffi.new("ov_core_version_list_t *"), lib.ov_core_versions_free)
        check(lib.ov_core_get_versions_by_device_name(self._handle, encode(device_name), found))
        entries = (found.versions[i] for i in range(found.size))
        return {decode(entry.device_name): Version(entry.version) for entry in entries}

    def add_extension(self, library_path: object) -> None:
        """Always refused: extensions are C++ libraries that need OpenVINO itself."""
        check(lib.ov_core_add_extension(self._handle, encode(str(library_path))))

    def __repr__(self) -> str:
        return f"<Core: available plugins[{', '.join(self.available_devices)}]>"


def compile_model(
    model: Any, device_name: str | None = "AUTO", config: Config = None
) -> CompiledModel:
    """`Core().compile_model`."""
    return Core().compile_model(model, device_name, config)


def load_compiled_model(data: bytes, config: dict[str, str]) -> CompiledModel:
    """Pickles name this function."""
    return Core().import_model(data, "CPU", config)
