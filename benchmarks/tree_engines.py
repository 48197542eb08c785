"""Ways to get the root states of a forest. Each is timed from the trees to a NumPy array."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyov.loom import Result

from .inputs import Array
from .tree_cells import Arrays, Functions, Network, Tree

Levels = list[tuple[Array, Array, Array]]


def levels_of(trees: list[Tree]) -> tuple[Array, Array, Levels, list[int], int]:
    """The leaves with their words; the nodes of each height with their children; roots; a count."""
    leaves: list[int] = []
    words: list[int] = []
    by_height: list[tuple[list[int], list[int], list[int]]] = []
    count = 0

    def add(tree: Tree) -> tuple[int, int]:
        nonlocal count
        if isinstance(tree, int):
            leaves.append(count)
            words.append(tree)
            count += 1
            return count - 1, 0
        (left, left_height), (right, right_height) = add(tree[0]), add(tree[1])
        height = left_height if left_height > right_height else right_height
        if height == len(by_height):
            by_height.append(([], [], []))
        nodes, lefts, rights = by_height[height]
        nodes.append(count)
        lefts.append(left)
        rights.append(right)
        count += 1
        return count - 1, height + 1

    roots = [add(tree)[0] for tree in trees]
    levels = [(np.array(a), np.array(b), np.array(c)) for a, b, c in by_height]
    return np.array(leaves), np.array(words), levels, roots, count


@dataclass
class Batch:
    """Trees, and the same in the forms that some engines are handed ready-made."""

    trees: list[Tree]

    @cached_property
    def arrays(self) -> Arrays:
        return Arrays.of(self.trees)

    @cached_property
    def levels(self) -> tuple[Array, Array, Levels, list[int], int]:
        return levels_of(self.trees)


Engine = Callable[[Batch], Any]


def loom_engines(network: Network, threads: int) -> dict[str, Engine]:
    loom = network.loom(threads)

    def by_calls(batch: Batch) -> Array:
        weaver = loom.weaver()
        call = weaver.call

        def with_two_states(tree: Any) -> tuple[Result, ...]:
            if type(tree) is int:
                return call("leaf", tree)
            hl, cl = with_two_states(tree[0])
            hr, cr = with_two_states(tree[1])
            return call("cell", hl, cl, hr, cr)

        def with_one_state(tree: Any) -> tuple[Result, ...]:
            if type(tree) is int:
                return call("leaf", tree)
            return call("cell", with_one_state(tree[0])[0], with_one_state(tree[1])[0])

        encode = with_two_states if len(network.tables) == 2 else with_one_state
        weaver.add_output(*[encode(tree)[0] for tree in batch.trees])
        return np.array(weaver.run())

    def in_bulk(batch: Batch) -> Array:
        weaver, given = loom.weaver(), batch.arrays
        inner, words = given.children[:, 0] >= 0, {"leaf": given.words}
        forest = weaver.call_forest(["leaf", "cell"], inner, children=given.children, data=words)
        weaver.add_output(*forest.results(given.roots))
        return np.array(weaver.run())

    return {"pyov, a call a node": by_calls, "pyov, bulk call": in_bulk}


def torch_engines(network: Network, threads: int) -> dict[str, Engine]:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    f = Functions(
        torch.nn.functional.linear,
        lambda parts: torch.cat(parts, -1),
        lambda x, count: x.chunk(count, -1),
        torch.sigmoid,
        torch.tanh,
        torch.relu,
    )
    tables, weights = ([torch.tensor(x) for x in xs] for xs in (network.tables, network.weights))

    def by_level(leaves: Array, words: Array, levels: Levels, roots: list[int], count: int) -> Any:
        states = [table.new_empty(count, table.shape[1]) for table in tables]
        for state, table in zip(states, tables, strict=True):
            state.index_copy_(0, torch.from_numpy(leaves), table[torch.from_numpy(words)])
        for level in levels:
            nodes, *sides = map(torch.from_numpy, level)
            below = [state.index_select(0, side) for side in sides for state in states]
            for state, new in zip(states, network.cell(f, weights, *below), strict=True):
                state.index_copy_(0, nodes, new)
        return states[0][roots].numpy()

    def by_node(tree: Tree) -> tuple[Any, ...]:
        if isinstance(tree, int):
            return tuple(table[tree] for table in tables)
        return network.cell(f, weights, *by_node(tree[0]), *by_node(tree[1]))

    return {
        "PyTorch by level": lambda batch: by_level(*levels_of(batch.trees)),
        "PyTorch by level, indices given": lambda batch: by_level(*batch.levels),
        "PyTorch by node": lambda batch: np.array([by_node(t)[0].numpy() for t in batch.trees]),
    }


def dynet_engines(network: Network, threads: int) -> dict[str, Engine]:
    """DyNet's wheel has one thread."""
    import dynet_config

    dynet_config.set(mem=2048, autobatch=1)
    import dynet

    size = network.tables[0].shape[1]
    f = Functions(
        lambda x, w, b: dynet.affine_transform([b, w, x]),
        dynet.concatenate,
        lambda x, count: [dynet.pick_range(x, i * size, (i + 1) * size) for i in range(count)],
        dynet.logistic,
        dynet.tanh,
        dynet.rectify,
        dynet.cmult,
    )
    collection = dynet.ParameterCollection()
    tables = [collection.lookup_parameters_from_numpy(table) for table in network.tables]
    weights = [collection.parameters_from_numpy(weight) for weight in network.weights]

    def encode(tree: Tree) -> tuple[Any, ...]:
        if isinstance(tree, int):
            return tuple(table[tree] for table in tables)
        return network.cell(f, weights, *encode(tree[0]), *encode(tree[1]))

    def autobatched(batch: Batch, _owner_of_the_weights: object = collection) -> Any:
        dynet.renew_cg()
        roots = dynet.concatenate([encode(tree)[0] for tree in batch.trees])
        return roots.npvalue().reshape(-1, size)

    return {"DyNet, autobatched": autobatched}


ENGINES = {"pyov": loom_engines, "torch": torch_engines, "dynet": dynet_engines}
