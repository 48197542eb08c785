"""Convolution and pooling in NumPy, and small ONNX graphs that use them."""

import itertools

import numpy as np
from onnx import helper, numpy_helper

import pyov


def _taps(kernel, strides, dilations, lengths):
    """For each tap, its index and the slices of the padded image that it reads."""
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, strides, dilations, lengths, strict=True)
        yield tap, tuple(slice(t * d, t * d + (n - 1) * s + 1, s) for t, s, d, n in axes)


def _extents(kernel, dilations):
    return [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]


def _defaults(rank, strides, dilations, pads):
    return strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank


def _padded(x, pads, fill=0):
    rank = x.ndim - 2
    margins = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    return np.pad(x, margins, constant_values=fill)


def _lengths(x, kernel, strides, dilations):
    axes = zip(x.shape[2:], _extents(kernel, dilations), strides, strict=True)
    return [(n - extent) // s + 1 for n, extent, s in axes]


def convolve(x, w, *, strides=None, dilations=None, pads=None, group=1):
    strides, dilations, pads = _defaults(x.ndim - 2, strides, dilations, pads)
    x = _padded(x.astype(np.float64), pads)
    lengths = _lengths(x, w.shape[2:], strides, dilations)
    w = w.astype(np.float64).reshape(group, -1, *w.shape[1:])
    y = 0
    with np.errstate(invalid="ignore"):
        for tap, window in _taps(w.shape[3:], strides, dilations, lengths):
            y = y + w[(..., *tap)] @ x[(..., *window)].reshape(len(x), group, w.shape[2], -1)
    return np.reshape(y, (len(x), -1, *lengths))


def deconvolve(x, w, *, strides, dilations, pads, output_padding, group=1):
    rank, batch = x.ndim - 2, len(x)
    axes = zip(x.shape[2:], strides, _extents(w.shape[2:], dilations), output_padding, strict=True)
    full = [(n - 1) * s + extent + extra for n, s, extent, extra in axes]
    y = np.zeros((batch, w.shape[1] * group, *full))
    w = w.astype(np.float64).reshape(group, -1, *w.shape[1:]).swapaxes(1, 2)
    for tap, window in _taps(w.shape[3:], strides, dilations, x.shape[2:]):
        terms = w[(..., *tap)] @ x.reshape(batch, group, w.shape[2], -1)
        y[(..., *window)] += terms.reshape(batch, -1, *x.shape[2:])
    return y[(..., *(slice(pads[i], full[i] - pads[rank + i]) for i in range(rank)))]


def windows(x, kernel, strides, dilations, pads, fill):
    """Every tap of every window, stacked on a new first axis."""
    x = _padded(x, pads, fill)
    lengths = _lengths(x, kernel, strides, dilations)
    return np.stack([x[(..., *at)] for _, at in _taps(kernel, strides, dilations, lengths)])


class Net:
    """Builds an ONNX graph. Arrays among a node's inputs become its constants."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.feeds = [], [], [], {}

    def normal(self, *shape):
        return self.rng.standard_normal(shape, dtype=np.float32)

    def input(self, array, dynamic=()):
        name = f"input{len(self.inputs)}"
        dims = [f"{name}_{i}" if i in dynamic else n for i, n in enumerate(array.shape)]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, dims))
        self.feeds[name] = array
        return name

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"constant{len(self.constants)}"
        array = np.float32(operand) if isinstance(operand, float) else operand
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def op(self, kind, *operands, outputs=1, **attributes):
        names = [f"{kind}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, map(self._name, operands), names, **attributes))
        return names[0] if outputs == 1 else names

    def conv(self, x, inputs, outputs, size=1, stride=1, group=1):
        """A square convolution with a bias, which keeps sizes and magnitudes."""
        w = self.normal(outputs, inputs // group, size, size)
        w /= np.sqrt(w[0].size)
        geometry = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": group}
        return self.op("Conv", x, w, self.normal(outputs), **geometry)

    def model(self, *outputs):
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", 19)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def request(self, *outputs, threads=1, optimize=True, precision="f32"):
        core = pyov.Core()
        config = {"INFERENCE_NUM_THREADS": threads, "PYOV_OPTIMIZE": optimize, "PERF_COUNT": True}
        config["INFERENCE_PRECISION_HINT"] = precision
        model = core.read_model(self.model(*outputs))
        return core.compile_model(model, "CPU", config).create_infer_request()

    def run(self, *outputs, **settings):
        """The outputs. The steps that ran are left in `steps`, as their ops and kernels."""
        request = self.request(*outputs, **settings)
        results = list(request.infer(self.feeds).values())
        self.steps = [(info.node_type, info.exec_type) for info in request.profiling_info]
        return results[0] if len(results) == 1 else results

    def count(self, *kinds):
        return sum(kind in kinds for kind, _ in self.steps)


def assert_close(actual, expected, tolerance=2e-5):
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
