"""The exceptions: one for each kind of status, each also the builtin that fits it."""

try:
    from ._ffi import lib
except ModuleNotFoundError as missing:
    if missing.name != "pyov._ffi":
        raise
    raise ImportError(
        "this pyov is a source folder that has not been built: "
        "run `pip install -e .` in the clone, or start Python in another folder"
    ) from None


class OVError(RuntimeError):
    """Any failure of the library. `status` is its `ov_status_e` code."""

    status: int = lib.GENERAL_ERROR

    def __str__(self) -> str:
        return RuntimeError.__str__(self)  # a KeyError would put the sentence in quotes


class UnsupportedError(OVError, NotImplementedError):
    """A valid model or request needs something that the library lacks."""

    status = lib.NOT_IMPLEMENTED


class MismatchError(OVError, ValueError):
    """A shape, type or value is not what was expected."""

    status = lib.PARAMETER_MISMATCH


class NotFoundError(OVError, KeyError):
    """There is no port, op, device or property of that name."""

    status = lib.NOT_FOUND


class MissingFileError(OVError, FileNotFoundError):
    """A model's file does not exist."""

    status = lib.NOT_FOUND


class OutOfBoundsError(OVError, IndexError):
    """An index is out of range, in a call or in a model's data."""

    status = lib.OUT_OF_BOUNDS


class BusyError(OVError):
    """The request is running."""

    status = lib.REQUEST_BUSY


class NotReadyError(OVError, TimeoutError):
    """The request has not finished."""

    status = lib.RESULT_NOT_READY


class AllocationError(OVError, MemoryError):
    """Memory ran out."""

    status = lib.NOT_ALLOCATED


class InvalidModelError(OVError, ValueError):
    """A file is damaged, or is not a model."""

    status = lib.NETWORK_NOT_READ


class CancelledError(OVError):
    """The inference was cancelled."""

    status = lib.INFER_CANCELLED


class InvalidArgumentError(OVError, ValueError):
    """An argument makes no sense for the call."""

    status = lib.INVALID_C_PARAM
