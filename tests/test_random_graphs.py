"""Random graphs give the same with passes, without them, and in ONNX Runtime.

PYOV_TEST_SEEDS=first:last runs other seeds.
"""

import os

import numpy as np
import onnx
import pytest
from random_graphs import random_model
from support import run_onnx, run_ort

FIRST, LAST = map(int, os.environ.get("PYOV_TEST_SEEDS", "0:400").split(":"))
AT_A_TIME = 50


def check(seed):
    model, feeds = random_model(seed)
    expected = run_ort(model, feeds, optimize=False)
    for config in {"PYOV_OPTIMIZE": False}, {}:
        for got, reference in zip(run_onnx(model, feeds, config), expected, strict=True):
            tolerance = 2e-4 * np.abs(reference).max(initial=1)
            np.testing.assert_allclose(got, reference, 0, tolerance, err_msg=config, strict=True)


@pytest.mark.kernels
@pytest.mark.parametrize("first", range(FIRST, LAST, AT_A_TIME))
def test_passes_change_no_result(first):
    for seed in range(first, min(first + AT_A_TIME, LAST)):
        try:
            check(seed)
        except Exception as error:
            listing = onnx.helper.printable_graph(random_model(seed)[0].graph)
            raise AssertionError(f"seed {seed}:\n{listing}") from error
