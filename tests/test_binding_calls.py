"""The pyov_ calls under the Python package. tests/c/test_bindings.c uses them from C."""

import re
from pathlib import Path

import pytest

import pyov
from pyov._ffi import ffi, lib

HEADERS = ("builder", "call", "graph", "profile", "save", "tensor")
TEXT = "".join(Path(pyov.get_include(), "pyov", f"{name}.h").read_text() for name in HEADERS)


@pytest.mark.parametrize("name", re.findall(r"\(ov_status_e\)\s+(pyov_\w+)", TEXT))
def test_null_arguments_give_a_status(name):
    function = getattr(lib, name)
    blanks = {"pointer": ffi.NULL, "function": ffi.NULL, "struct": ((0, 0), ffi.NULL)}
    arguments = [blanks.get(argument.kind, 0) for argument in ffi.typeof(function).args]
    assert function(*arguments) == lib.INVALID_C_PARAM
    assert b"NULL" in ffi.string(lib.pyov_last_error())


def test_the_package_has_the_release_of_the_headers():
    assert f'"{pyov.__version__}"' in Path(pyov.get_include(), "pyov", "version.h").read_text()
    assert Path(pyov.get_library()).is_file()
