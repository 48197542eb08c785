"""pyov beside ONNX Runtime and OpenVINO. README.md in this folder lists the commands."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
