"""Random binary trees, and two recursive cells over them, for any array library."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

import pyov
from pyov import opset13
from pyov.loom import Loom

from .inputs import Array

Tree: TypeAlias = "int | tuple[Tree, Tree]"
"""A leaf is a word."""

WORDS = 1000


def random_tree(rng: Generator, leaves: int, words: Generator | None = None) -> Tree:
    """`rng` decides the shape, and the words too unless they have a generator of their own."""
    if leaves == 1:
        return int((words or rng).integers(WORDS))
    left = int(rng.integers(1, leaves))
    return random_tree(rng, left, words), random_tree(rng, leaves - left, words)


@dataclass(frozen=True)
class Arrays:
    """A forest in post-order. A leaf has the children -1, and an inner node the word 0."""

    words: Array
    children: Array
    roots: Array

    @staticmethod
    def of(trees: list[Tree]) -> "Arrays":
        rows: list[tuple[int, int, int]] = []

        def add(tree: Tree) -> int:
            rows.append(
                (tree, -1, -1) if isinstance(tree, int) else (0, add(tree[0]), add(tree[1]))
            )
            return len(rows) - 1

        roots = np.array([add(tree) for tree in trees])
        table = np.array(rows)
        return Arrays(table[:, 0].copy(), table[:, 1:].copy(), roots)


@dataclass(frozen=True)
class Functions:
    """What a cell needs of an array library, besides +. Features are the last axis."""

    linear: Callable[[Any, Any, Any], Any]
    concat: Callable[[list[Any]], Any]
    split: Callable[[Any, int], Any]
    sigmoid: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    relu: Callable[[Any], Any]
    times: Callable[[Any, Any], Any] = operator.mul

    def gate(self, opening: Any, x: Any) -> Any:
        return self.times(self.sigmoid(opening), x)


PYOV = Functions(
    lambda x, w, b: opset13.matmul(x, w, False, True) + b,
    lambda parts: opset13.concat(parts, 1),
    lambda x, count: opset13.split(x, 1, count).outputs(),
    opset13.sigmoid,
    opset13.tanh,
    opset13.relu,
)


def tree_lstm(
    f: Functions, weights: list[Any], hl: Any, cl: Any, hr: Any, cr: Any
) -> tuple[Any, ...]:
    """The binary Tree-LSTM of Tai et al. (2015), with no input at inner nodes."""
    i, fl, fr, o, u = f.split(f.linear(f.concat([hl, hr]), *weights), 5)
    c = f.gate(i, f.tanh(u)) + f.gate(fl, cl) + f.gate(fr, cr)
    return f.gate(o, f.tanh(c)), c


def fold_cell(f: Functions, weights: list[Any], left: Any, right: Any) -> tuple[Any, ...]:
    """The cell that TensorFlow Fold's paper timed: two layers, one state and no output gate."""
    hidden = f.relu(f.linear(f.concat([left, right]), *weights[:2]))
    fl, fr, i, u = f.split(f.linear(hidden, *weights[2:]), 4)
    return (f.gate(fl, left) + f.gate(fr, right) + f.gate(i, f.tanh(u)),)


@dataclass(frozen=True)
class Network:
    cell: Callable[..., tuple[Any, ...]]
    tables: list[Array]
    """A leaf's states are its word's row of each."""
    weights: list[Array]

    @staticmethod
    def seeded(cell: Callable[..., tuple[Any, ...]], size: int) -> "Network":
        rng = np.random.default_rng(0)
        states, layers = (2, [(5, 2)]) if cell is tree_lstm else (1, [(1, 2), (4, 1)])
        weights = []
        for outputs, inputs in layers:
            matrix = rng.standard_normal((outputs * size, inputs * size), np.float32)
            weights += [matrix * (inputs * size) ** -0.5, matrix[:, 0] / 4]
        tables = [rng.standard_normal((WORDS, size), np.float32) for _ in range(states)]
        return Network(cell, tables, weights)

    def loom(self, threads: int) -> Loom:
        word = opset13.parameter([-1], np.int64)
        leaf = pyov.Model([opset13.gather(table, word, 0) for table in self.tables], [word])
        states = [opset13.parameter([-1, table.shape[1]]) for table in self.tables * 2]
        cell = pyov.Model(list(self.cell(PYOV, self.weights, *states)), states)
        return Loom({"leaf": leaf, "cell": cell}, {"INFERENCE_NUM_THREADS": threads})
