"""ONNX's own node tests: each passes or is refused, however its inputs are declared."""

import collections

import onnx_node_cases as cases
import operator_table
import pytest
from support import assert_close, run_onnx, run_ort

# Its expected values count positions beyond the padding; ONNX Runtime and PyTorch do not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@pytest.fixture(scope="module")
def every_case():
    return {case.name: case for case in cases.collect()}


@pytest.mark.parametrize(
    ("form", "least"),
    [
        pytest.param(cases.as_given, 2080, marks=pytest.mark.kernels),
        (cases.without_passes, 2080),
        (cases.with_weights, 2080),
        (cases.with_unknown_sizes, 2075),
        (cases.through_ir, 2080),
        (cases.with_unknown_ranks, 2040),
    ],
)
def test_node_cases(every_case, core, form, least):
    verdicts = {
        name: cases.judge(case, core, form) for name, case in every_case.items() if name != DISPUTED
    }
    counts = collections.Counter(verdict for verdict, _ in verdicts.values())
    print(dict(counts))
    assert {name: why for name, (verdict, why) in verdicts.items() if verdict == "wrong"} == {}
    assert counts["passed"] >= least - 60
    assert counts["passed"] + counts["close"] >= least


def test_the_disputed_case_agrees_with_onnx_runtime(every_case):
    case = every_case[DISPUTED]
    feeds = {"x": case.data_sets[0][0][0]}
    assert_close(run_onnx(case.model, feeds)[0], run_ort(case.model, feeds)[0], 1e-6)


def test_the_operator_page_is_current():
    assert operator_table.PAGE.read_text() == operator_table.render()
