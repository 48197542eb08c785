import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["PYOV_MAX_THREADS"] = "256"  # so that any machine runs the tests of many threads

import numpy as np
import pytest

import pyov

pytest.register_assert_rewrite("support")


@pytest.fixture
def core():
    return pyov.Core()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
