"""Compiled graphs of one internal op, as a forger would write them into an exported model.

The samples have sizes and settings that the ops accept, and that no pass need ever choose.
"""

import math
import random
import struct
from dataclasses import dataclass

import numpy as np

TYPES = {"bf16": 2, "f16": 3, "f32": 4, "i8": 7, "i32": 9, "i64": 10, "u4": 14, "u8": 16, "u32": 18}
PANEL, STRIP = 16, 64
NOTHING = ("f32", [0])
NO_LABELS, NO_PORT_DETAILS = b"\0\1\0", bytes(5)


def number(x):
    return bytes([x]) if x < 0x80 else bytes([x & 0x7F | 0x80]) + number(x >> 7)


def signed(x):
    return number(2 * x if x >= 0 else -2 * x - 1)


def text(word):
    return number(len(word) + 1) + word.encode() + b"\0"


def listed(items):
    items = list(items)
    return number(len(items)) + b"".join(items)


def described(kind, dims):
    return number(TYPES[kind]) + signed(len(dims)) + b"".join(map(signed, dims))


def attribute(name, x):
    if isinstance(x, str):
        return text(name) + b"\5" + text(x)
    if isinstance(x, float):
        return text(name) + b"\4" + struct.pack("<d", x)
    return text(name) + (
        b"\6" + listed(map(signed, x)) if isinstance(x, list) else b"\1" + signed(x)
    )


def constant(kind, dims, elements=None):
    size = -(-math.prod(dims) * int(kind.lstrip("biuf")) // 8)
    data = bytes(size) if elements is None else np.int32(elements).tobytes()
    return text("Constant") + b"\1" + described(kind, dims) + b"\0" + data + NO_LABELS


def graph(inputs, nodes):
    """Its one output is the value after the inputs and one for each node but the last."""
    ports = listed(described(*port) + NO_LABELS + NO_PORT_DETAILS for port in inputs)
    output = number(len(inputs) + len(nodes) - 1) + NO_PORT_DETAILS
    return b"\0" + ports + listed(nodes) + listed([output]) + b"\0"


@dataclass
class Sample:
    op: str
    operands: list
    """Each is a type and dimensions, and perhaps the elements of an i32 constant."""
    attributes: dict
    result: str = "f32"

    def encoded(self, with_constants=True):
        """Operands that are inputs of the graph have shapes that are easier to mutate."""
        inputs = 1 if with_constants or "Pruned" in self.op else len(self.operands)
        node = text(self.op) + b"\0" + listed(map(number, range(len(self.operands))))
        node += listed(attribute(*item) for item in self.attributes.items()) + NO_LABELS
        constants = [constant(*operand) for operand in self.operands[inputs:]]
        return graph(self.operands[:inputs], [*constants, node])


def panels(columns):
    return -(-columns // PANEL)


def pairing(depth, columns):
    return (panels(depth) + 2 * panels(columns)) * PANEL


def activation(r):
    return {"activation": r.randrange(8), "activation_alpha": 0.0, "activation_beta": 6.0}


def dense(r):
    form = r.choice(["f32", "bf16", "paired"])
    rows, columns = r.choice([1, 3, 17]), r.choice([1, 3, 16, 37, 70])
    depth = r.choice({"f32": [1, 3, 20], "bf16": [2, 6, 34], "paired": [16, 17, 21]}[form])
    weights = ("bf16" if form == "bf16" else "f32", [panels(columns), depth, PANEL])
    table = ("f32", [pairing(depth, columns)]) if form == "paired" else NOTHING
    residual = [("f32", [rows, columns])] * r.randrange(2)
    return [("f32", [rows, depth]), weights, table, ("f32", [columns]), *residual], activation(r)


def compressed_dense(r):
    kind, groups = r.choice(["u4", "u8", "f16"]), r.choice([1, 2, 3])
    rows, columns = r.choice([1, 3, 9, 20]), r.choice([1, 20, 64, 70])
    depth = groups * r.choice([2, 6, 16] if kind == "u4" else [1, 7, 17])
    width = -(-columns // STRIP) * STRIP
    scales = 0 if kind == "f16" else 2 * width * groups
    operands = [("f32", [rows, depth]), (kind, [panels(width), depth, PANEL])]
    operands += [("f32", [scales + pairing(depth, columns) + depth]), ("f32", [columns])]
    operands += [("f32", [rows, columns])] * r.randrange(2)
    return operands, {
        "groups": groups,
        "paired": depth >= PANEL and r.randrange(2),
        **activation(r),
    }


def window(r):
    """Attributes, and the spatial lengths before and after."""
    rank = r.choice([1, 2, 2, 3])
    kernel, strides, dilations = ([r.randint(1, top) for _ in range(rank)] for top in (3, 2, 2))
    lengths = [r.randint(1, r.choice([2, 6, 24 // rank])) for _ in range(rank)]
    attributes = {"kernel": kernel, "strides": strides, "dilations": dilations}
    attributes["pads_begin"] = [r.randrange(2) for _ in range(rank)]
    attributes["pads_end"] = [(k - 1) * d for k, d in zip(kernel, dilations, strict=True)]
    spans = zip(lengths, attributes["pads_begin"], strides, strict=True)
    return attributes, lengths, [(n + pad - 1) // stride + 1 for n, pad, stride in spans]


def integer_product(r, x, y, words, attributes):
    columns, result = y[-1], r.choice(["i32", "f32", "u8", "i8"])
    operands = [(r.choice(["u8", "i8"]), x), ("i32", []), ("u32", [panels(columns), words, PANEL])]
    operands += [("i32", [r.randint(1, 2), panels(columns) * PANEL])]
    optional = [("i32", [columns]), ("f32", [r.choice([1, columns])]), ("f32", [columns])]
    optional += [(r.choice(["f32", "u8", "i8"]), y), ("f32", [columns])]
    operands += [r.choice([operand, NOTHING]) for operand in optional]
    attributes |= {"channels": x[-1], "columns": columns, "output_type": TYPES[result]}
    attributes |= {"output_zero": 3.0, "level_step": r.choice([0.0, 0.5]), **activation(r)}
    return operands, attributes, result


def integer_dense(r):
    rows, channels, columns = r.choice([1, 7]), r.choice([1, 4, 19]), r.choice([1, 16, 70])
    return integer_product(r, [rows, channels], [rows, columns], -(-channels // 4), {})


def integer_convolution(r):
    attributes, before, after = window(r)
    form, taps = r.choice(["plain", "run", "slabs", "depthwise"]), math.prod(attributes["kernel"])
    run, slabs = attributes["kernel"][-1] if form == "run" else 1, 1 + (form == "slabs")
    channels, columns = (8, 2 * STRIP) if slabs > 1 else (r.choice([1, 3, 16]), r.choice([2, 33]))
    words = taps // run * -(-run * channels // slabs // 4)
    if form == "depthwise":
        columns, words = channels, taps
    attributes |= {"run": run, "slabs": slabs, "depthwise": form == "depthwise"}
    return integer_product(r, [1, *before, channels], [1, *after, columns], words, attributes)


def integer_max_pool(r):
    (attributes, lengths, _), kind = window(r), r.choice(["u8", "i8"])
    return [(kind, [2, *lengths, r.choice([1, 70])])], attributes | {"rounding_type": "ceil"}, kind


def quantize(r):
    operands = [("f32", [3, r.randint(1, 40)]), ("f32", []), ("f32", [1])]
    return operands, {"output_type": TYPES["u8"]}, "u8"


def image_convolution(r):
    attributes, before, after = window(r)
    form, taps = r.choice(["f32", "bf16", "paired", "depthwise"]), math.prod(attributes["kernel"])
    inputs, outputs = (
        r.choice([2, 6] if form == "bf16" else [1, 3, 6, 17]),
        r.choice([1, 5, 20, 70]),
    )
    if form == "paired":
        inputs = max(inputs, -(-PANEL // taps))
    groups = outputs if form == "depthwise" else 1
    depth = taps if form == "depthwise" else taps * inputs
    channels = groups if form == "depthwise" else inputs
    operands = [("f32", [1, *before, channels])]
    operands += [("bf16" if form == "bf16" else "f32", [depth * panels(outputs) * PANEL])]
    operands += [("f32", [pairing(depth, outputs)]) if form == "paired" else NOTHING]
    operands += [("f32", [outputs]), *[("f32", [1, *after, outputs])] * r.randrange(2)]
    attributes |= {"groups": groups, "channels": channels, "skips_zeros": r.randrange(2)}
    return operands, attributes | activation(r)


def image_deconvolution(r):
    attributes, lengths, _ = window(r)
    *outer, row = attributes["kernel"]
    inputs, outputs = r.choice([1, 5]), r.choice([1, 9])
    filters = ("f32", [math.prod(outer) * inputs * panels(row * outputs) * PANEL])
    attributes |= {"channels": inputs, "output_padding": [1] * len(lengths), **activation(r)}
    return [("f32", [1, *lengths, inputs]), filters, NOTHING, ("f32", [outputs])], attributes


def image_pool(r):
    attributes, lengths, _ = window(r)
    attributes |= {"maximum": r.randrange(2), "exclude-pad": r.randrange(2)}
    return [("f32", [2, *lengths, r.choice([1, 20])])], attributes


def norm(r, **attributes):
    channels = r.choice([2, 6, 40])
    operands = [("f32", [2, r.randint(1, 5), channels]), *[("f32", [channels])] * 2]
    return operands, {"epsilon": 1e-5, **attributes}


def pack_filters(r):
    groups, side = r.choice([1, 2, 5]), r.choice([1, 2, 3])
    operands = [("f32", [groups, side, side, r.randint(1, 3), 2]), ("f32", [groups * side])]
    return operands, {"grouped": 1, "transposed": r.randrange(2)}


def fourier_filters(r):
    rows, sign = r.randint(1, 3), r.randint(-1, 1)
    length, residues = 16 * rows, rows // 2 + 1
    bins = r.randint(1, length)
    count = length + panels(2 * residues * rows) * PANEL
    count += 32 * PANEL * (panels(bins * (1 + abs(sign))) + residues)
    attributes = {"length": length, "bins": bins, "stride": r.randint(1, 9), "sine_sign": sign}
    return [("f32", [2, length + r.randrange(20), 1]), ("f32", [count])], attributes


def recurrent(r, gates, states):
    features, hidden = r.choice([1, 5]), r.choice([1, 3])
    operands = [("f32", [2, 3, features]), *[("f32", [2, 1, hidden])] * states, ("i32", [2])]
    operands += [("f32", [gates * PANEL * (features + hidden + 1)])]
    return operands, {"hidden_size": hidden, "direction": r.choice(["forward", "reverse"])}


def pruned(r):
    depth, lines = r.randint(2, 6), r.randint(1, 4)
    indptr = ("i32", [lines + 1], range(0, 2 * lines + 1, 2))
    indices = ("i32", [2 * lines], [0, depth - 1] * lines)
    return [("f32", [depth, depth]), indptr, indices, ("f32", [2 * lines])], {"depth": depth}


SAMPLES = {
    "Dense": dense,
    "CompressedDense": compressed_dense,
    "IntegerDense": integer_dense,
    "IntegerConvolution": integer_convolution,
    "IntegerMaxPool": integer_max_pool,
    "Quantize": quantize,
    "ImageConvolution": image_convolution,
    "ImageDeconvolution": image_deconvolution,
    "ImagePool": image_pool,
    "ImageNorm": lambda r: norm(r, num_groups=2, **activation(r)),
    "LayerNorm": lambda r: norm(r, centered=r.randrange(2)),
    "PackFilters": pack_filters,
    "FourierFilters": fourier_filters,
    "PackedLSTM": lambda r: recurrent(r, 4, 2),
    "PackedGRU": lambda r: recurrent(r, 3, 1),
    "PackedRNN": lambda r: recurrent(r, 1, 1),
    "PrunedMatMul": pruned,
    "PrunedLeftMatMul": pruned,
    "Rectify": lambda r: ([("f32", [3, 5]), ("f32", [r.choice([1, 5])])], {}),
}


def sample(op, seed):
    return Sample(op, *SAMPLES[op](random.Random(seed)))
