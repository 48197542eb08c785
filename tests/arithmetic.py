"""Building and running small graphs, for the tests of the arithmetic ops and their passes."""

import numpy as np
from support import run_op

import pyov
from pyov._builder import make_node
from pyov.op import Parameter

CORE = pyov.Core()
SPECIALS = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.5,
    np.inf,
    -np.inf,
    np.nan,
    1e-40,
    3e38,
    -3e38,
]


def node(op, *inputs, **attrs):
    """Python floats take the type of the other operands."""
    alike = range(len(inputs)) if any(isinstance(x, float) for x in inputs) else ()
    return make_node(op, inputs, attrs, alike=alike)


def compiled(build, arrays, shapes=None, **properties):
    shapes = shapes or [list(array.shape) for array in arrays]
    inputs = [Parameter(a.dtype, shape) for a, shape in zip(arrays, shapes, strict=True)]
    made = build(*inputs)
    outputs = [port for n in (made if isinstance(made, list) else [made]) for port in n.outputs()]
    return CORE.compile_model(pyov.Model(outputs, inputs), "CPU", properties)


def run_all(build, *arrays, shapes=None, **properties):
    return list(compiled(build, arrays, shapes, **properties)(list(arrays)).to_tuple())


def run(op, *arrays, constants=(), **attrs):
    """Output 0 of one op, whose inputs are `arrays` and then `constants`."""
    built_in = range(len(arrays), len(arrays) + len(constants))
    return run_op(op, *arrays, *constants, constants=built_in, **attrs)[0]


def steps(build, *arrays, shapes=None):
    """The outputs, and the ops that ran to make them."""
    request = compiled(build, arrays, shapes, PERF_COUNT=True).create_infer_request()
    outputs = list(request.infer(list(arrays)).to_tuple())
    return outputs, [info.node_type for info in request.profiling_info]


def noise(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def assert_close(found, expected, rtol=2e-6, atol=1e-37):
    with np.errstate(over="ignore"):
        expected = np.asarray(expected).astype(found.dtype)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=atol)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, np.asarray(expected), strict=True)
