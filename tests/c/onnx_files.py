"""Writes the models of test_onnx.c into a folder: ONNX's node tests, each with a few mistakes.

PYOV_TEST_SEEDS=first:last makes other mistakes; a seed is one round over all the cases.
"""

import os
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

NUMBERS = [0, 1, -1, 2, -2, 3, 15, 16, 17, -17, 1 << 31, 1 << 48, (1 << 63) - 1, -(1 << 63)]
REALS = [0.0, -1.0, 1e38, float("inf"), float("nan")]


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def spoil_attribute(model, node, rng):
    domain = node.domain if onnx.defs.has(node.op_type, node.domain) else None
    known = (
        onnx.defs.get_schema(node.op_type, domain=domain).attributes if domain is not None else {}
    )
    if not known:
        return
    name = rng.choice(sorted(known))
    for old in [attribute for attribute in node.attribute if attribute.name == name]:
        node.attribute.remove(old)
    values = {
        "INT": rng.choice(NUMBERS),
        "INTS": rng.choices(NUMBERS, k=rng.choice([1, 2, 2, 3, 4, 17])),
        "FLOAT": rng.choice(REALS),
        "FLOATS": rng.choices(REALS, k=rng.choice([1, 4])),
    }
    if known[name].type.name in values:
        node.attribute.append(helper.make_attribute(name, values[known[name].type.name]))


def spoil_ports(model, node, rng):
    ports = rng.choice([node.input, node.input, node.output])
    name = rng.choice(["", *(port.name for port in model.graph.input), *node.input])
    if ports and rng.random() < 0.3:
        del ports[rng.randrange(len(ports))]
    elif ports and rng.random() < 0.6:
        ports[rng.randrange(len(ports))] = name
    else:
        ports.append(name)


def spoil_input(model, node, rng):
    if not model.graph.input:
        return
    declared = rng.choice(model.graph.input).type.tensor_type
    if rng.random() < 0.3:
        declared.elem_type = rng.choice([1, 2, 6, 7, 9, 10, 11, 17, 22])
    elif declared.shape.dim and rng.random() < 0.5:
        rng.choice(declared.shape.dim).dim_value = rng.choice(NUMBERS)
    else:
        declared.ClearField("shape")
        for _ in range(rng.choice([0, 1, 2, 3, 5, 16])):
            declared.shape.dim.add(dim_value=rng.choice([-1, 0, 1, 1, 2]))


def spoil_constant(model, node, rng):
    if model.graph.input:
        shape = rng.choice([(), (0,), (1,), (2,), (4,), (2, 2), (17,)])
        values = np.reshape(np.int64(rng.choices(NUMBERS, k=int(np.prod(shape)))), shape)
        values = values.astype(rng.choice([np.int64, np.int64, np.float32, np.uint8]))
        name = rng.choice(model.graph.input).name
        model.graph.initializer.append(numpy_helper.from_array(values, name))


def spoil_opset(model, node, rng):
    model.opset_import[0].version = rng.randrange(1, 31)


def spoiled(original, rng):
    model = onnx.ModelProto()
    model.CopyFrom(original)
    for _ in range(rng.choice([1, 1, 2, 3])):
        spoil = rng.choice([spoil_attribute, spoil_ports, spoil_input, spoil_constant, spoil_opset])
        spoil(model, rng.choice(list(all_nodes(model.graph))), rng)
    return model


def write(path, models):
    """Each model follows its size."""
    with path.open("wb") as file:
        for model in models:
            content = model.SerializeToString()
            file.write(len(content).to_bytes(4, "little") + content)


def main(folder):
    warnings.simplefilter("ignore")
    cases = {case.name: case.model for case in collect_testcases(None)}
    first, last = map(int, os.environ.get("PYOV_TEST_SEEDS", "0:3").split(":"))
    rngs = [random.Random(seed) for seed in range(first, last)]
    write(folder / "spoiled", (spoiled(model, rng) for rng in rngs for model in cases.values()))
    intricate = "if loop11 scan9_sum det_nd einsum_batch_diagonal lstm_defaults attention_3d_causal"
    write(folder / "sound", (cases[f"test_{name}"] for name in intricate.split()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
