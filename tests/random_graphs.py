"""Seeded random ONNX graphs: single ops, and the groups of ops that passes look for.

Any tensor may be read again or become an output, also one in the middle of such a group. Nothing
jumps at a threshold, so small rounding differences stay small.
"""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

OPSET = 18
MOST_ELEMENTS = 200_000
WIDTHS = [1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 48, 67]
MOVES = []


def move(*ranks, weight=1):
    """Lists a way to extend a graph from a tensor of one of these ranks, or of any but 0."""

    def register(function):
        MOVES.extend([(function, ranks or range(1, 6))] * weight)
        return function

    return register


class Builder:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.feeds, self.types = [], {}, {}, {}
        self.reals = []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def axis(self, x):
        return int(self.rng.integers(-len(self.shape(x)), len(self.shape(x))))

    def shape(self, name):
        return [dim.dim_value for dim in self.types[name].tensor_type.shape.dim]

    def _declare(self, array):
        name = f"t{len(self.types)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.types[name] = helper.make_tensor_type_proto(element, array.shape)
        return name

    def input(self, array):
        name = self._declare(array)
        self.feeds[name] = array
        return name

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = self._declare(array)
        self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def weights(self, *shape, spread=1.0):
        return self.constant(self.rng.normal(0, spread, shape))

    def op(self, kind, *inputs, outputs=1, **attrs):
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        names = [f"t{len(self.types) + i}" for i in range(outputs)]
        node = helper.make_node(kind, inputs, names, **attrs)
        self.types |= shape_inference.infer_node_outputs(
            onnx.defs.get_schema(kind, OPSET),
            node,
            {x: self.types[x] for x in inputs if x},
            {x: self.constants[x] for x in inputs if x in self.constants},
        )
        self.nodes.append(node)
        self.reals += [x for x in names if self.types[x].tensor_type.elem_type == 1]
        return self.pick(*names)

    def partner(self, x):
        """Something that broadcasts against x: another tensor, a new input or a constant."""
        alike = [y for y in self.reals if self.shape(y) == self.shape(x) and y != x]
        if alike and self.chance(0.5):
            return self.pick(*alike)
        shape = [self.pick(size, 1) for size in self.shape(x)][self.pick(0, 0, 1, 9) :]
        array = self.rng.normal(size=shape).astype(np.float32)
        return self.input(array) if self.chance(0.2) else self.constant(array)

    def either_way(self, kind, a, b):
        return self.op(kind, *self.pick((a, b), (b, a)))


@move(weight=2)
def activation(b, x):
    kind = b.pick("plain", "plain", "plain", "clip", "swish", "gelu", "hard_swish", "prelu")
    if kind == "plain":
        plain = (
            "Relu Relu Sigmoid Tanh Abs Neg Erf Softplus HardSwish HardSigmoid LeakyRelu Elu Sin"
        )
        return b.op(b.pick(*plain.split()), x)
    if kind == "clip":
        return b.op("Clip", x, b.pick(0.0, -1.0, ""), b.pick(6.0, 0.5))
    if kind == "swish":
        return b.either_way(
            "Mul", x, b.op("Sigmoid", b.op("Mul", x, 1.702) if b.chance(0.3) else x)
        )
    if kind == "gelu":
        curve = b.op("Add", b.op("Erf", b.op("Div", x, b.pick(2**0.5, 2**0.5, 1.5))), 1.0)
        return b.op("Mul", b.either_way("Mul", x, curve), b.pick(0.5, 0.5, 0.6))
    if kind == "hard_swish":
        gate = b.op("Clip", b.op("Add", x, b.pick(3.0, 3.0, 2.0)), 0.0, 6.0)
        return b.op("Div", b.op("Mul", x, gate), 6.0)
    return b.op("PRelu", x, b.weights(*[b.pick(size, 1) for size in b.shape(x)[1:]]))


@move(weight=3)
def arithmetic(b, x):
    kind = b.pick("Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Div", "Where", "neutral")
    if kind == "Div":
        return b.op("Div", x, b.op("Add", b.op("Abs", b.partner(x)), 1.0))
    if kind == "Where":
        return b.op("Where", b.input(b.rng.random(b.shape(x)[-1:]) < 0.5), x, b.partner(x))
    if kind == "neutral":
        return b.op(*b.pick(("Mul", x, 1.0), ("Add", x, [[0.0]]), ("Pow", x, 1.0), ("Identity", x)))
    return b.either_way(kind, x, b.partner(x))


@move(weight=2)
def transpose(b, x):
    return b.op("Transpose", x, perm=b.rng.permutation(len(b.shape(x))).tolist())


@move(weight=2)
def reshape(b, x):
    shape = b.shape(x)
    at = b.axis(x) % len(shape)
    kind = b.pick("merge", "split", "flatten", "unsqueeze", "squeeze")
    if kind == "merge":
        return b.op("Reshape", x, [0] * at + [-1] + shape[at + 2 :])
    if kind == "split" and len(shape) < 5:
        factor = b.pick(*[n for n in range(1, 9) if shape[at] % n == 0])
        return b.op("Reshape", x, [0] * at + [factor, -1] + shape[at + 1 :])
    if kind == "unsqueeze" and len(shape) < 5:
        return b.op("Unsqueeze", x, [at])
    if kind == "squeeze" and 1 in shape:
        return b.op("Squeeze", x, [shape.index(1)])
    return b.op("Flatten", x, axis=at)


@move(weight=2)
def rearrange(b, x):
    axis = b.axis(x)
    size, rank = b.shape(x)[axis], len(b.shape(x))
    kind = b.pick("slice", "gather", "concat", "split", "pad", "tile")
    if kind == "slice":
        start, step = int(b.rng.integers(size)), b.pick(1, 1, 2, -1)
        stop = b.pick(start + 1, 1 << 40) if step > 0 else -(1 << 40)
        return b.op("Slice", x, [start], [stop], [axis], [step])
    if kind == "gather":
        return b.op("Gather", x, b.rng.integers(-size, size, b.pick((), (1,), (3,))), axis=axis)
    if kind == "split" and size > 1:
        first = int(b.rng.integers(1, size))
        return b.op("Split", x, [first, size - first], axis=axis, outputs=2)
    if kind == "pad":
        pads = [b.pick(0, 1, 2) for _ in range(2)]
        return b.op("Pad", x, pads, b.pick("", 0.5), [axis], mode=b.pick("constant", "edge"))
    if kind == "tile":
        return b.op("Tile", x, [2 if i == axis % rank else 1 for i in range(rank)])
    others = [y for y in b.reals if b.shape(y) == b.shape(x)]
    return b.op("Concat", x, b.pick(x, *others), axis=axis)


@move(weight=2)
def reduce(b, x):
    kind = b.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2", "Softmax", "LogSoftmax")
    if "Softmax" in kind:
        return b.op(kind, x, axis=b.pick(-1, b.axis(x)))
    axes = sorted({b.axis(x) % len(b.shape(x)) for _ in range(2)})
    y = b.op(kind, x, axes, keepdims=b.pick(0, 1))
    return b.op("Mul", y, 1 / math.prod(b.shape(x)[i] for i in axes)) if kind == "ReduceSum" else y


@move(weight=2)
def normalize(b, x):
    width = b.shape(x)[-1]
    if b.chance(0.4):
        return b.op("LayerNormalization", x, b.weights(width), b.weights(width), epsilon=0.01)
    axes = [b.pick(-1, -1, b.axis(x))]
    centred = b.op("Sub", x, b.op("ReduceMean", x, axes)) if b.chance(0.7) else x
    squares = b.op(*b.pick(("Pow", centred, 2.0), ("Mul", centred, centred)))
    root = b.op("Sqrt", b.op("Add", b.op("ReduceMean", squares, axes), 0.01))
    y = b.op("Mul", b.op("Div", centred, root), b.weights(width))
    return b.op("Add", y, b.weights(width)) if b.chance(0.7) else y


@move(weight=4)
def dense(b, x, width=None):
    depth, width = b.shape(x)[-1], width or b.pick(b.shape(x)[-1], *WIDTHS)
    if len(b.shape(x)) == 2 and b.chance(0.5):
        weights = b.weights(width, depth, spread=depth**-0.5)
        return b.op("Gemm", x, weights, b.weights(width), transB=1, alpha=b.pick(1.0, 0.5))
    y = b.op("MatMul", x, b.weights(depth, width, spread=depth**-0.5))
    return b.either_way("Add", y, b.weights(width)) if b.chance(0.7) else y


@move(2, 3, 4)
def gram(b, x):
    order = list(range(len(b.shape(x))))
    turned = b.op("Transpose", b.op("Tanh", x), perm=order[:-2] + order[:-3:-1])
    return b.op("Div", b.either_way("MatMul", x, turned), float(max(b.shape(x)[-2:])))


def pool_tokens(b, y, mask):
    kind = b.pick("first", "mean", "all")
    if kind == "first":
        return b.op("Gather", y, b.pick(0, 0, -1), axis=1)
    if kind == "all":
        return y
    weights = b.op("Unsqueeze", mask, [-1])
    total = b.op("ReduceSum", b.op("Mul", y, weights), [1], keepdims=0)
    return b.op("Div", total, b.op("Clip", b.op("ReduceSum", weights, [1], keepdims=0), 1e-9))


@move(3, weight=4)
def encoder(b, x):
    batch, length, width = b.shape(x)
    heads, depth = b.pick(1, 2, 3), b.pick(2, 8, 16, 19)
    kept = np.arange(length) < b.rng.integers(0, length + 1, (batch, 1))
    kept = b.rng.random(kept.shape) < 0.6 if b.chance(0.2) else kept
    blocked = b.pick(-1e4, -3.4028234e38, -3.0)
    kept[:, 0] |= blocked == -1e4  # or a row's scores would all be rounded to thousandths
    mask = b.op("Cast", b.input(kept.astype(np.int64)), to=1)
    bias = b.op("Mul", b.op("Sub", 1.0, b.op("Unsqueeze", mask, [1, 2])), blocked)
    del b.reals[-1]
    for _ in range(b.pick(1, 2)):
        q, k, v = (b.op("Reshape", dense(b, x, heads * depth), [0, 0, heads, -1]) for _ in range(3))
        q, v = (b.op("Transpose", part, perm=[0, 2, 1, 3]) for part in (q, v))
        scores = b.op("MatMul", q, b.op("Transpose", k, perm=[0, 2, 3, 1]))
        scores = b.op(*b.pick(("Div", scores, depth**0.5), ("Mul", scores, 0.2)))
        if b.chance(0.8):
            scores = b.op("Add", scores, bias)
            del b.reals[-1]
        mixed = b.op("MatMul", b.op("Softmax", scores, axis=-1), v)
        merged = b.op("Reshape", b.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        x = normalize(b, b.op("Add", dense(b, merged, width), x))
        if b.chance(0.5):
            x = b.op("Add", x, dense(b, activation(b, dense(b, x)), width))
    return pool_tokens(b, x, mask)


def window(b, x, kernels):
    sizes = b.shape(x)[2:]
    kernel = [b.pick(*kernels)] * len(sizes) if b.chance(0.8) else [b.pick(1, 3) for _ in sizes]
    pads = [0 if k <= sizes[i] and b.chance(0.3) else k // 2 for i, k in enumerate(kernel)]
    ends = [pads[i] if b.chance(0.8) else k // 2 for i, k in enumerate(kernel)]
    return {"kernel_shape": kernel, "pads": pads + ends, "strides": [b.pick(1, 1, 2)] * len(sizes)}


@move(3, 4, 4, 5, weight=3)
@move(4, weight=6)
def convolve(b, x):
    channels, attrs = b.shape(x)[1], window(b, x, (1, 1, 3, 3, 3, 5, 2))
    groups = b.pick(1, 1, 1, channels, math.gcd(channels, 4))
    out = b.pick(channels, groups * b.pick(*WIDTHS) if groups < 5 else b.pick(1, 1, 2) * groups)
    shape = [out, channels // groups, *attrs["kernel_shape"]]
    weights = b.weights(*shape, spread=math.prod(shape[1:]) ** -0.5)
    y = b.op("Conv", x, weights, b.weights(out) if b.chance(0.7) else "", group=groups, **attrs)
    if b.chance(0.3):
        statistics = [b.weights(out) for _ in range(3)]
        y = b.op("BatchNormalization", y, *statistics, b.rng.uniform(0.5, 2, out))
    if b.shape(y) == b.shape(x) and b.chance(0.5):
        y = b.either_way("Add", x, y)
    return activation(b, y) if b.chance(0.6) else y


@move(3, 4, weight=2)
def pool(b, x):
    attrs = window(b, x, (2, 3))
    if b.chance(0.5):
        return b.op("MaxPool", x, **attrs)
    return b.op("AveragePool", x, count_include_pad=b.pick(0, 1), **attrs)


@move(4, weight=3)
def image_layer(b, x):
    channels = b.shape(x)[1]
    kind = b.pick("excite", "resize", "deconvolve", "instance", "pad")
    if kind == "excite":
        squeezed = b.op("GlobalAveragePool", x)
        gate = b.op("Conv", squeezed, b.weights(channels, channels, 1, 1, spread=channels**-0.5))
        return b.either_way("Mul", x, b.op(b.pick("Sigmoid", "HardSigmoid"), gate))
    if kind == "resize":
        return b.op(
            "Resize", x, "", [1.0, 1.0, 2.0, b.pick(2.0, 4.0)], mode=b.pick("nearest", "linear")
        )
    if kind == "instance":
        return b.op(
            "InstanceNormalization", x, b.weights(channels), b.weights(channels), epsilon=0.01
        )
    if kind == "pad":
        return convolve(b, b.op("Pad", x, [0, 0, 1, 0, 0, 0, 1, 2], b.pick("", "", 1.0)))
    out, kernel = b.pick(*WIDTHS), b.pick(2, 3, 4)
    weights = b.weights(channels, out, kernel, kernel, spread=channels**-0.5 / 2)
    pads = [b.pick(0, (kernel - 1) // 2)] * 4
    return b.op("ConvTranspose", x, weights, b.weights(out), strides=[2, 2], pads=pads)


def grow(b):
    shape = b.pick(
        [b.pick(1, 3, 20), b.pick(*WIDTHS)],
        [b.pick(1, 2, 5), b.pick(1, 7, 16, 33), b.pick(*WIDTHS)],
        [b.pick(1, 2), b.pick(*WIDTHS), b.pick(1, 5, 8, 14, 19), b.pick(4, 7, 16, 23)],
    )
    if b.chance(0.1):  # some kernels and passes are only for larger tensors
        shape = b.pick([2, 32, 30, 27], [1, 64, 28, 28], [1, 3, 97, 120], [4, 70, 128], [150, 256])
    start = last = b.input(b.rng.normal(size=shape).astype(np.float32))
    for _ in range(b.rng.integers(2, 10)):
        x = last if b.chance(0.85) else b.pick(start, *b.reals)
        usable = [function for function, ranks in MOVES if len(b.shape(x)) in ranks]
        if usable and math.prod(b.shape(x)) <= MOST_ELEMENTS and max(b.shape(x)) < 300:
            last = b.pick(*usable)(b, x)
    return last


def random_model(seed):
    """A ModelProto and its feed."""
    b = Builder(seed)
    outputs = {grow(b)} | {b.pick(*b.reals) for _ in range(b.pick(0, 0, 1, 3))}
    inputs = [helper.make_value_info(name, b.types[name]) for name in b.feeds]
    openness = b.pick(0, 1, 5)
    for port in inputs:
        for dim in port.type.tensor_type.shape.dim[:openness]:
            dim.ClearField("dim_value")
    results = [helper.make_tensor_value_info(name, 1, None) for name in sorted(outputs)]
    graph = helper.make_graph(b.nodes, "random", inputs, results, list(b.constants.values()))
    imports = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=imports, ir_version=9), b.feeds
