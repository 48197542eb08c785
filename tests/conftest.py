import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest

import pyov

pytest.register_assert_rewrite("support")


@pytest.fixture
def core():
    return pyov.Core()
