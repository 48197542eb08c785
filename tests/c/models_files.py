"""Writes the cases of test_models.c into a folder, with ONNX Runtime's results as the truth.

The cases reach each kernel table that an ONNX model can, at sizes that leave a tail in every
vector width.
"""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

rng = np.random.default_rng(0)
CASES = {}


def real(*shape, scale=1.0):
    return np.asarray(rng.normal(0, scale, shape), np.float32)


def weights(*shape):
    return real(*shape, scale=(np.prod(shape) / shape[0]) ** -0.5)


def whole(dtype, low, high, *shape):
    return rng.integers(low, high, shape).astype(dtype)


def case(name, body, inputs, constants=None, tolerance=2e-5):
    """`body` is nodes in ONNX's text syntax. The values whose names start with y are results."""
    assert name not in CASES
    CASES[name] = body, inputs, constants or {}, tolerance


def dense_cases():
    for m, k, n in [
        (1, 1, 1),
        (1, 77, 131),
        (3, 19, 7),
        (7, 130, 65),
        (37, 67, 97),
        (71, 530, 150),
    ]:
        x, w, b = real(m, k), real(k, n, scale=k**-0.5), real(n)
        size = f"{m}x{k}x{n}"
        body = "p = MatMul(x, w) q = Add(p, b) g = Gelu(q) y = Add(g, r)"
        case(f"dense_{size}", body, {"x": x, "r": real(m, n)}, {"w": w, "b": b})
        case(f"matmul_{size}", "y = MatMul(x, w)", {"x": x, "w": w})
        body = "y = Gemm <transA = 1, transB = 1, alpha = 0.5> (x, w, b)"
        case(f"gemm_{size}", body, {"x": x.T, "w": w.T}, {"b": b})
        body = "w = Cast <to = 1> (half) y = MatMul(x, w)"
        case(f"half_weights_{size}", body, {"x": x}, {"half": w.astype(np.float16)})
    case("matmul_batched", "y = MatMul(x, w)", {"x": real(2, 3, 5, 33), "w": real(3, 33, 18)})


def attention_cases():
    body = """
        q0 = MatMul(x, wq) q1 = Reshape(q0, split) q = Transpose <perm = [0, 2, 1, 3]> (q1)
        k0 = MatMul(x, wk) k1 = Reshape(k0, split) k = Transpose <perm = [0, 2, 3, 1]> (k1)
        v0 = MatMul(x, wv) v1 = Reshape(v0, split) v = Transpose <perm = [0, 2, 1, 3]> (v1)
        s0 = MatMul(q, k) s1 = Mul(s0, scale) s2 = Add(s1, mask) p = Softmax(s2)
        c0 = MatMul(p, v) c1 = Transpose <perm = [0, 2, 1, 3]> (c0) c = Reshape(c1, join)
        r = Add(c, x) y = LayerNormalization(r, gain, bias)"""
    for length, heads, depth in [(1, 2, 32), (13, 3, 20), (71, 2, 64)]:
        width = heads * depth
        mask = np.zeros((2, 1, 1, length), np.float32)
        mask[1, ..., length // 2 + 1 :] = np.finfo(np.float32).min
        constants = {f"w{part}": weights(width, width) for part in "qkv"}
        constants.update(split=[0, 0, heads, depth], join=[0, 0, width], gain=real(width))
        constants.update(scale=np.float32(depth**-0.5), bias=real(width))
        case(f"attention_{length}", body, {"x": real(2, length, width), "mask": mask}, constants)


def convolution_cases():
    layers = {  # input, filters, attributes
        "stem": ((1, 3, 33, 29), (19, 3, 7, 7), "strides = [2, 2], pads = [3, 3, 3, 3]"),
        "pointwise": ((2, 21, 7, 9), (67, 21, 1, 1), "group = 1"),
        "three": ((1, 5, 6, 7), (3, 5, 3, 3), "pads = [1, 1, 1, 1]"),
        "three_deep": ((1, 67, 23, 21), (70, 67, 3, 3), "pads = [1, 1, 1, 1]"),
        "three_small": ((1, 131, 5, 6), (129, 131, 3, 3), "pads = [1, 1, 1, 1]"),
        "strided": ((1, 18, 11, 13), (35, 18, 3, 3), "strides = [2, 2], pads = [0, 1, 1, 0]"),
        "dilated": ((1, 9, 13, 12), (17, 9, 3, 2), "dilations = [2, 3]"),
        "grouped": ((1, 12, 9, 8), (21, 4, 3, 3), "group = 3"),
        "depthwise": ((2, 37, 11, 19), (37, 1, 3, 3), "group = 37, pads = [1, 1, 1, 1]"),
        "depthwise_five": ((1, 19, 14, 23), (19, 1, 5, 5), "group = 19, strides = [2, 2]"),
        "depthwise_seven": ((1, 70, 9, 10), (70, 1, 7, 7), "group = 70, pads = [3, 3, 3, 3]"),
        "line": ((1, 66, 141), (69, 66, 5), "pads = [2, 2]"),
        "volume": ((1, 3, 5, 6, 7), (5, 3, 2, 3, 3), "group = 1"),
    }
    for name, (x, w, attributes) in layers.items():
        body = f"c = Conv <{attributes}> (x, w, b) y = HardSwish(c)"
        case(f"conv_{name}", body, {"x": real(*x)}, {"w": weights(*w), "b": real(w[0])}, 1e-4)
    constants = {"first": weights(35, 5, 1, 1), "last": weights(67, 35, 1, 1)}
    body = "a = Conv(x, first) b = Relu(a) y = Conv(b, last)"
    case("conv_skipping", body, {"x": real(1, 5, 7, 9)}, constants)
    for size in (2, 3):
        body = "y = ConvTranspose <strides = [2, 2]> (x, w)"
        case(f"deconv_{size}", body, {"x": real(1, 19, 5, 7)}, {"w": weights(19, 9, size, size)})
    body = """
        a = Conv(x, widen) b = Relu(a) c = Conv <group = 54, pads = [1, 1, 1, 1]> (b, depthwise)
        mean = GlobalAveragePool(c) gate = HardSigmoid(mean) d = Mul(c, gate)
        e = Conv(d, narrow) f = Add(e, x)
        y0 = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (f)
        y1 = AveragePool <kernel_shape = [2, 3], ceil_mode = 1, strides = [2, 2]> (f)
        y2 = Resize <mode = "nearest"> (f, , scales)
        y3 = Resize <mode = "linear"> (f, , scales)"""
    constants = {"widen": weights(54, 18, 1, 1), "depthwise": weights(54, 1, 3, 3)}
    constants.update(narrow=weights(18, 54, 1, 1), scales=np.float32([1, 1, 2, 2]))
    case("conv_block", body, {"x": real(1, 18, 13, 17)}, constants)


def integer_cases():
    for m, k, n in [(1, 5, 3), (7, 67, 35), (29, 258, 131)]:
        # Seven-bit weights: without VNNI, ONNX Runtime saturates on larger ones.
        x, w = whole(np.uint8, 0, 256, m, k), whole(np.int8, -64, 64, k, n)
        constants = {"w": w, "zero": np.uint8(121)}
        case(f"int8_{m}", "y = MatMulInteger(x, w, zero)", {"x": x}, constants, 0)
        body = """
            q, step, zero = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, zero)
            f = Cast <to = 1> (p) both = Mul(step, scale) y = Mul(f, both)"""
        constants = {"w": w, "scale": np.float32(0.01)}
        case(f"int8_dynamic_{m}", body, {"x": real(m, k)}, constants, 2e-3)
    x, w = whole(np.uint8, 0, 256, 1, 7, 9, 11), whole(np.uint8, 0, 64, 19, 7, 3, 3)
    case("int8_conv", "y = ConvInteger(x, w)", {"x": x}, {"w": w}, 0)
    body = "y0 = QuantizeLinear(x, step, zero) y1 = DequantizeLinear(y0, step, zero)"
    case("quantise", body, {"x": real(3, 67)}, {"step": np.float32(1 / 64), "zero": np.int8(3)}, 0)


def quantised_block_cases():
    body = """
        m = MaxPool <kernel_shape = [3, 2], pads = [1, 0, 1, 1]> (x) md = DequantizeLinear(m, a, z)
        wd = DequantizeLinear(w, a) c = Conv <pads = [1, 1, 1, 1], group = GROUP> (md, wd)
        cq = QuantizeLinear(c, b, z) cd = DequantizeLinear(cq, b, z) s = Add(cd, md)
        r = Relu(s) y0 = QuantizeLinear(r, b, z)
        e = Conv <strides = [2, 2], group = GROUP> (md, wd) y1 = QuantizeLinear(e, b, z)"""
    for dtype, low in [(np.uint8, 0), (np.int8, -128)]:
        for channels, group in [(5, 1), (68, 1), (83, 83)]:
            # Scales that are powers of two make every step exact.
            constants = {"a": np.float32(1 / 64), "b": np.float32(1 / 8), "z": dtype(low + 171)}
            constants["w"] = whole(np.int8, -64, 64, channels, channels // group, 3, 3)
            inputs = {"x": whole(dtype, low, low + 256, 2, channels, 7, 9)}
            name = f"qdq_{dtype.__name__}_{channels}"
            case(name, body.replace("GROUP", str(group)), inputs, constants, 0)
    x, w = whole(np.uint8, 0, 256, 1, 21, 30), whole(np.uint8, 0, 256, 21, 1, 5)
    constants = {"w": w, "xz": np.uint8(3), "wz": np.uint8(200)}
    constants["full"] = whole(np.uint8, 0, 256, 9, 21, 3)
    body = """
        y0 = ConvInteger <group = 21, pads = [4, 0]> (x, w, xz, wz)
        y1 = ConvInteger <dilations = [2], pads = [1, 2]> (x, full, xz, wz)"""
    grouped = {"w": whole(np.int8, -64, 64, 128, 8, 3)}
    inputs = {"x": whole(np.uint8, 0, 256, 1, 128, 11)}
    case("int8_groups", "y = ConvInteger <group = 16> (x, w)", inputs, grouped, 0)
    case("int8_asymmetric", body, {"x": x}, constants, 0)


def compressed_weight_cases():
    body = """
        n = Neg(x) a = Cast <to = 1> (halves) y0 = MatMul(n, a)
        b = DequantizeLinear(bytes, scales) y1 = MatMul(x, b)
        y2 = com.microsoft.MatMulNBits <K = 224, N = 147, bits = 4, block_size = 32> (
            x, nibbles, blocks)"""
    constants = {"halves": weights(224, 147).astype(np.float16), "scales": real(147, scale=1e-3)}
    constants.update(bytes=whole(np.int8, -128, 128, 224, 147), blocks=real(147 * 7, scale=0.01))
    constants["nibbles"] = whole(np.uint8, 0, 256, 147, 7, 16)
    for rows in (1, 7, 19):
        case(f"compressed_{rows}", body, {"x": real(rows, 224)}, constants)


def recurrent_cases():
    for op, gates in {"LSTM": 4, "GRU": 3, "RNN": 1}.items():
        for batch, size in [(1, 5), (3, 37)]:
            body = f'y0, y1 = {op} <hidden_size = {size}, direction = "bidirectional"> (x, w, r, b)'
            shapes = {"w": (gates * size, 11), "r": (gates * size, size), "b": (2 * gates * size,)}
            constants = {name: real(2, *shape, scale=0.15) for name, shape in shapes.items()}
            case(f"{op}_{size}", body, {"x": real(6, batch, 11)}, constants)


def each(ops, operands):
    """One result for each op of a list, which may have attributes."""
    return " ".join(f"y{i} = {op} ({operands})" for i, op in enumerate(ops))


def elementwise_cases():
    anywhere = ["Abs", "Atan", "Ceil", "Cos", "Elu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid"]
    anywhere += ["HardSwish", "LeakyRelu", "Mish", "Neg", "Relu", "Round", "Selu", "Sigmoid"]
    anywhere += ["Sign", "Sin", "Softplus", "Softsign", "Tanh"]
    for count in (1, 23, 4099):
        # A lone element sets its own tolerance, so it stays out of the tail where the reference's
        # Gelu loses digits.
        x = real(count, scale=3 if count > 1 else 0.3)
        case(f"unary_{count}", each(anywhere, "x"), {"x": x})
        positive = np.abs(real(count)) + 0.01
        case(f"positive_{count}", each(["Log", "Sqrt", "Reciprocal"], "x"), {"x": positive})
    binary = ["Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "Equal"]
    shapes = [((5, 37), (5, 37)), ((7, 9, 3), (3,)), ((3, 19, 1), (1, 21)), ((), (67,))]
    for i, (a, b) in enumerate(shapes):
        inputs = {"a": np.abs(real(*a)), "b": real(*b)}
        case(f"binary_{i}", each([*binary, "Pow"], "a, b"), inputs)
        for dtype in (np.int32, np.int64):
            inputs = {"a": whole(dtype, -99, 99, *a), "b": whole(dtype, 1, 9, *b)}
            case(f"binary_{i}_{dtype.__name__}", each(binary, "a, b"), inputs, tolerance=0)
    body = "s = Sigmoid(a) m = Mul(s, b) c = Greater(a, b) t = Tanh(m) y = Where(c, t, b)"
    case("chain", body, {"a": real(11, 53), "b": real(53)})
    casts = [f"Cast <to = {code}>" for code in (1, 2, 3, 5, 6, 7, 9, 10, 11)]
    for dtype in (np.float32, np.float16, np.uint8, np.int32, np.int64):
        x = rng.uniform(0, 120, 75).astype(dtype)
        case(f"cast_{dtype.__name__}", each(casts, "x"), {"x": x}, tolerance=0)


def reduction_cases():
    reductions = [f"Reduce{kind}" for kind in ("Sum", "Mean", "Max", "Min", "L2", "LogSumExp")]
    for shape in [(2, 3, 5), (3, 19, 131)]:
        for axis in (1, 2):
            x, name = {"x": real(*shape, scale=3)}, f"{shape[-1]}_{axis}"
            case(f"reduce_{name}", each(reductions, "x, axes"), x, {"axes": [axis]})
            along = [
                f"{op} <axis = {axis}>" for op in ("Softmax", "LogSoftmax", "ArgMax", "ArgMin")
            ]
            case(f"along_{name}", each(along, "x"), x)
            body = f"y0, y1 = TopK <axis = {axis}> (x, k) y2 = CumSum(x, axis)"
            case(f"top_{name}", body, x, {"k": [3], "axis": axis})
        body = """
            y0 = LayerNormalization(x, gain, bias) y1 = InstanceNormalization(x, each, each)
            square = Mul(x, x) mean = ReduceMean(square, last) padded = Add(mean, epsilon)
            root = Sqrt(padded) unit = Div(x, root) y2 = Mul(unit, gain)"""
        constants = {"gain": real(shape[2]), "bias": real(shape[2]), "each": real(shape[1])}
        constants.update(last=[-1], epsilon=np.float32(1e-5))
        case(f"norms_{shape[-1]}", body, x, constants)


def movement_cases():
    body = """
        y0 = Transpose <perm = [0, 2, 1]> (x) y1 = Transpose <perm = [2, 1, 0]> (x)
        y2 = Transpose <perm = [1, 0, 2]> (x) y3 = Gather <axis = 2> (x, indices)
        y4 = Slice(x, first, last, axes, steps) y5 = Concat <axis = 2> (x, y3)
        y6 = Tile(x, repeats)"""
    constants = {"first": [1], "last": [99], "axes": [2], "steps": [2], "repeats": [1, 2, 3]}
    for dtype in (np.uint8, np.float16, np.float32, np.int64):
        for shape in [(2, 35, 3), (3, 19, 37)]:
            inputs = {"x": whole(dtype, 0, 200, *shape), "indices": whole(np.int64, -3, 3, 21)}
            case(f"move_{dtype.__name__}_{shape[-1]}", body, inputs, constants, 0)
    pads = [f'Pad <mode = "{mode}">' for mode in ("constant", "edge", "reflect")]
    case("pad", each(pads, "x, pads"), {"x": real(5, 19)}, {"pads": [1, 3, 2, 17]}, 0)


def awkward_size_cases():
    for rows in (2, 3, 4, 5, 6):
        inputs, w = {"x": real(rows, 97)}, weights(97, 83)
        case(f"dense_rows_{rows}", "y = MatMul(x, w)", inputs, {"w": w})
    for filters in (1, 2, 3, 4, 6, 8, 12, 24):
        body = "y0 = Conv <pads = [1, 1, 1, 1]> (x, w3) y1 = Conv(x, w1)"
        constants = {"w3": weights(filters, 26, 3, 3), "w1": weights(filters, 26, 1, 1)}
        case(f"conv_to_{filters}", body, {"x": real(1, 26, 9, 31)}, constants, 1e-4)
    for dtype in (np.uint8, np.float32):
        for channels in (2, 3, 4):
            body = "y0 = Transpose(x) y1 = Transpose(y0) y2 = Slice(y0, last, first, last, last)"
            inputs, constants = {"x": whole(dtype, 0, 200, 147, channels)}, {"last": [-1]}
            case(
                f"weave_{dtype.__name__}_{channels}", body, inputs, constants | {"first": [-999]}, 0
            )


def rarer_function_cases():
    within_one = ["Acos", "Asin", "Asinh", "Atanh", "Cosh", "Sinh", "Tan", "IsNaN", "IsInf"]
    x = rng.uniform(-0.95, 0.95, 37).astype(np.float32)
    case("unary_rare", each([*within_one, 'Gelu <approximate = "tanh">'], "x"), {"x": x})
    ops = ["Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Greater", "LessOrEqual"]
    for dtype in (np.int32, np.int64, np.int8):
        inputs = {"a": whole(dtype, -99, 99, 41), "b": whole(dtype, 1, 9, 41)}
        case(f"whole_{dtype.__name__}", each(ops[:-2] if dtype == np.int8 else ops, "a, b"), inputs)
    for axis in (0, 1):
        body = each(["ReduceL1", "ReduceProd"], "x, axes")
        case(f"reduce_rare_{axis}", body, {"x": 1 + real(19, 21, scale=0.1)}, {"axes": [axis]})


def sampling_cases():
    modes = ['mode = "cubic"', 'mode = "linear", antialias = 1', 'mode = "cubic", antialias = 1']
    body = each([f"Resize <{mode}>" for mode in modes], "x, , , sizes")
    for sizes in ([1, 3, 11, 13], [1, 3, 37, 70]):
        case(f"resize_{sizes[-1]}", body, {"x": real(1, 3, 29, 41)}, {"sizes": sizes})
    body = 'y = Resize <mode = "linear", antialias = 1> (x, , , sizes)'
    inputs = {"x": whole(np.uint8, 0, 256, 1, 29, 41, 3)}
    case("resize_bytes", body, inputs, {"sizes": [1, 13, 19, 3]}, 0.01)
    samplers = [f'GridSample <padding_mode = "{mode}">' for mode in ("zeros", "border")]
    inputs = {"x": real(1, 19, 7, 9), "grid": real(1, 5, 11, 2, scale=0.7)}
    case("grid_sample", each(samplers, "x, grid"), inputs)
    for length in (64, 60, 37):
        case(f"fourier_{length}", "y = DFT(x)", {"x": real(5, length, 2)}, tolerance=1e-4)


def selection_cases():
    corners = rng.uniform(0, 20, (1, 131, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(3, 9, corners.shape)], 2)
    inputs = {"boxes": boxes.astype(np.float32), "scores": real(1, 2, 131)}
    constants = {"most": [40], "overlap": np.float32([0.3]), "least": np.float32([-0.5])}
    case(
        "suppression",
        "y = NonMaxSuppression(boxes, scores, most, overlap, least)",
        inputs,
        constants,
        0,
    )
    scatters = [f'ScatterND <reduction = "{kind}">' for kind in ("add", "mul", "max", "min")]
    inputs = {"x": real(7, 37), "rows": whole(np.int64, 0, 7, 9, 1), "updates": real(9, 37)}
    case("scatter", each(scatters, "x, rows, updates"), inputs)
    body = "y0 = GatherElements <axis = 1> (x, indices) y1 = Gather <axis = 1> (x, indices)"
    case("gather_i32", body, {"x": real(3, 41), "indices": whole(np.int32, -41, 41, 3, 23)}, {}, 0)


def port(name, array):
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, array.shape)


def model_of(nodes, inputs, outputs, constants):
    tensors = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    graph = helper.make_graph(nodes, "case", inputs, outputs, tensors)
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=9, opset_imports=opsets)


def write(stem, body, inputs, constants, tolerance):
    nodes = onnx.parser.parse_graph(f"case () => () {{ {body} }}").node
    names = [name for node in nodes for name in node.output if name.startswith("y")]
    inputs = {name: np.array(array, order="C") for name, array in inputs.items()}
    ports = [port(name, array) for name, array in inputs.items()]
    untyped = model_of(nodes, ports, [onnx.ValueInfoProto(name=name) for name in names], constants)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(untyped.SerializeToString(), options)
    results = dict(zip(names, session.run(None, inputs), strict=True))
    model = model_of(nodes, ports, [port(*result) for result in results.items()], constants)
    stem.with_suffix(".onnx").write_bytes(model.SerializeToString())
    values = {"tolerance": np.float32(tolerance), **inputs, **results}
    model = model_of([], [], [port(*value) for value in values.items()], values)
    stem.with_suffix(".values").write_bytes(model.SerializeToString())


def list_cases():
    dense_cases()
    attention_cases()
    convolution_cases()
    integer_cases()
    quantised_block_cases()
    compressed_weight_cases()
    recurrent_cases()
    elementwise_cases()
    reduction_cases()
    movement_cases()
    awkward_size_cases()
    rarer_function_cases()
    sampling_cases()
    selection_cases()


if __name__ == "__main__":
    list_cases()
    for case_name, parts in CASES.items():
        write(Path(sys.argv[1], case_name), *parts)
