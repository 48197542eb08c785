"""Encodes the syntax tree of every function in some Python files, and lists the most alike.

    python examples/syntax_trees.py [FILE...] [--save FOLDER]

The encoder is a child-sum recursive network over node types. Its weights are seeded, not trained,
so it finds functions of like structure whatever their names. With no files, it reads part of the
standard library. --save writes the ops and a schedule for each file, for merge_schedules.c.
"""

import argparse
import ast
import sys
import sysconfig
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import pyov
from pyov import opset13 as ops
from pyov.loom import Loom, Result, Weaver

STATE, NODE_TYPES = 64, 1024
FEWEST_NODES, SHOWN = 60, 10


def node_model() -> pyov.Model:
    """(node type, sum of the children's states) -> state."""
    rng = np.random.default_rng(0)
    table = rng.standard_normal((NODE_TYPES, STATE), np.float32) / 4
    rotation = np.linalg.qr(rng.standard_normal((STATE, STATE)))[0].astype(np.float32)
    kind, below = ops.parameter([-1], np.int64), ops.parameter([-1, STATE])
    state = ops.tanh(ops.gather(table, kind, 0) + ops.matmul(below, rotation, False, False))
    return pyov.Model([state], [kind, below])


def summary_model() -> pyov.Model:
    """The mean state of a tree -> a unit vector."""
    mean = ops.parameter([-1, STATE])
    return pyov.Model([ops.normalize_l2(mean, [1], 1e-12, "add")], [mean])


def encode(weaver: Weaver, nodes: list[ast.AST]) -> Result:
    """`nodes` has parents before their children, so going backwards needs no recursion."""
    (state,) = weaver.loom.outputs("node")
    states: dict[ast.AST, Result] = {}
    for node in reversed(nodes):
        below = weaver.sum([states[child] for child in ast.iter_child_nodes(node)], state)
        kind = zlib.crc32(type(node).__name__.encode()) % NODE_TYPES
        (states[node],) = weaver.call("node", kind, below)
    return weaver.call("summary", weaver.mean(states[node] for node in nodes))[0]


def weave_file(loom: Loom, path: Path) -> tuple[Weaver, list[str]]:
    """A weaver with an output for each function, and where those are."""
    weaver, places = loom.weaver(), []
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            nodes = list(ast.walk(node))
            if len(nodes) >= FEWEST_NODES:
                weaver.add_output(encode(weaver, nodes))
                places.append(f"{path.name}:{node.lineno} {node.name}")
    return weaver, places


def print_nearest(vectors: list[NDArray[np.float32]], places: list[str]) -> None:
    stacked = np.array(vectors).reshape(-1, STATE)
    pairs = []
    for i in range(1, len(places)):
        similarities = stacked[:i] @ stacked[i]
        pairs.append((similarities.max(), places[similarities.argmax()], places[i]))
    for similarity, first, second in sorted(pairs, reverse=True)[:SHOWN]:
        print(f"{similarity:.4f}  {first}  {second}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--save", type=Path, metavar="FOLDER")
    chosen = parser.parse_args()
    files = chosen.files or sorted(Path(sysconfig.get_path("stdlib"), "email").glob("*.py"))
    models = {"node": node_model(), "summary": summary_model()}
    loom = Loom(models)
    if chosen.save:
        chosen.save.mkdir(parents=True, exist_ok=True)
        for name, model in models.items():
            pyov.save_model(model, chosen.save / f"{name}.xml", compress_to_fp16=False)

    everything, places = loom.weaver(), []
    for index, path in enumerate(files):
        try:
            weaver, own_places = weave_file(loom, path)
        except (OSError, SyntaxError, ValueError) as problem:
            print(f"{path} is left out: {problem}", file=sys.stderr)
            continue
        if chosen.save:
            (chosen.save / f"{index}-{path.stem}.schedule").write_bytes(weaver.serialize())
        everything.merge(weaver)
        places += own_places
    vectors = everything.run()
    info = everything.info
    print(f"{len(places)} functions: {info.calls} calls ran in {info.batches} batches")
    print_nearest(vectors, places)


if __name__ == "__main__":
    main()
