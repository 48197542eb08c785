"""`openvino.exceptions`: its names, for the classes of `pyov.errors`."""

from . import errors

OVError = errors.OVError
UserInputError = errors.InvalidArgumentError
OVTypeError = TypeError
