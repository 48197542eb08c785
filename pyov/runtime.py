"""`openvino.runtime`, where OpenVINO kept these names before its 2025 releases."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import pyov

__all__ = pyov.__all__
__path__: list[str] = []

# For `from pyov.runtime.opset8 import relu` and the like.
for _name in ("op", "properties", *pyov._OPSETS):
    sys.modules[f"{__name__}.{_name}"] = importlib.import_module(f"pyov.{_name}")


def __getattr__(name: str) -> Any:
    return getattr(pyov, name)
