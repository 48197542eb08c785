"""The names of ONNX Runtime's exceptions, each for the class that catches the same mistakes."""

# This also loads as part of "onnxruntime", so the import is absolute.
from pyov import errors

Fail = InvalidArgument = RuntimeException = errors.OVError
InvalidGraph = InvalidProtobuf = NoModel = errors.InvalidModelError
NoSuchFile = errors.MissingFileError
NotImplemented = errors.UnsupportedError
