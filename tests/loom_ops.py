"""Small ops for the loom's tests, each beside its NumPy form."""

import numpy as np

import pyov
from pyov import opset13 as ops
from pyov.loom import Loom, TypeShape

_rng = np.random.default_rng(0)
TABLE, JOIN, SCORE, START, ROWS = (
    (_rng.standard_normal(shape) / 2).astype(np.float32)
    for shape in ((20, 5), (10, 5), (5, 2, 3), (5,), (7, 5))
)
WORD, STATE = TypeShape(np.int64), TypeShape(np.float32, [5])
GRID, NUMBER = TypeShape(np.float32, [2, 3]), TypeShape(np.float32)
INPUTS = {"rows": ROWS}


def model(function, *rows, batch=-1):
    """`function` on a parameter for each type-shape."""
    inputs = [ops.parameter([batch, *row.shape], row.type, f"in{i}") for i, row in enumerate(rows)]
    return pyov.Model(list(function(*inputs)), inputs)


def _times(x, matrix):
    return ops.matmul(x, matrix, False, False)


MODELS = {
    "embed": model(lambda word: [ops.gather(TABLE, word, 0)], WORD),
    "join": model(
        lambda a, b: [ops.tanh(_times(ops.concat([a, b], 1), JOIN)), ops.maximum(a, b)],
        STATE,
        STATE,
    ),
    "score": model(
        lambda x: [
            ops.reshape(_times(x, SCORE.reshape(5, 6)), [-1, 2, 3], False),
            ops.reduce_mean(x, [1]),
            x,
        ],
        STATE,
    ),
    "mix": model(
        lambda word, number, grid: [
            ops.sin(ops.gather(TABLE, word, 0) * ops.unsqueeze(number, 1)),
            ops.reduce_max(grid, [1, 2]),
        ],
        WORD,
        NUMBER,
        GRID,
    ),
}
NUMPY = {
    "embed": lambda word: (TABLE[word].astype(float),),
    "join": lambda a, b: (np.tanh(np.concatenate([a, b]) @ JOIN), np.maximum(a, b)),
    "score": lambda x: (np.tensordot(x, SCORE, 1), np.mean(x), x),
    "mix": lambda word, number, grid: (np.sin(TABLE[word].astype(float) * number), np.max(grid)),
}


def make_loom(threads=1, **options):
    config = {"INFERENCE_NUM_THREADS": threads}
    return Loom(MODELS, config, tensors={"start": START}, batch_inputs={"rows": STATE}, **options)


def _random_leaf(rng, weaver, kind):
    """An argument and its value. Some are left to become constants at the call."""
    if kind == STATE and rng.random() < 0.6:
        row = rng.integers(-2, len(ROWS))
        leaf, value = (
            (weaver.named("start"), START) if row < 0 else (weaver.row("rows", row), ROWS[row])
        )
        return leaf, value.astype(float)
    value = rng.integers(len(TABLE)) if kind == WORD else rng.standard_normal(kind.shape)
    if not kind.shape and rng.random() < 0.5:
        value = int(value)
    return (weaver.constant(value, kind) if rng.random() < 0.5 else value), value


def weave_random_graph(weaver, seed, steps):
    """Records a DAG with shared values, dead ends and repeated outputs. Gives NumPy's outputs."""
    rng, loom = np.random.default_rng(seed), weaver.loom
    pools = {kind: [] for kind in (WORD, STATE, GRID, NUMBER)}
    reach, expected = rng.choice([3, 1000]), []

    def pick(kind):
        recent = pools[kind][-reach:]
        if recent and rng.random() < 0.8:
            return recent[rng.integers(len(recent))]
        argument, value = _random_leaf(rng, weaver, kind)
        if isinstance(argument, bytes):
            pools[kind].append((argument, value))
        return argument, value

    for _ in range(steps):
        op = str(rng.choice([*MODELS, "join", "sum", "mean", "max"]))
        if op in MODELS:
            arguments, values = zip(*map(pick, loom.inputs(op)), strict=True)
            made = zip(
                loom.outputs(op), weaver.call(op, *arguments), NUMPY[op](*values), strict=True
            )
        else:
            kind = (STATE, GRID, NUMBER)[rng.integers(3)]
            terms = [term for term in pools[kind][-5:] if rng.random() < 0.4]
            value = getattr(np, op)([v for _, v in terms], 0) if terms else np.zeros(kind.shape)
            made = [(kind, getattr(weaver, op)([result for result, _ in terms], kind), value)]
        for kind, result, value in made:
            if np.abs(value).max() < 10:
                pools[kind].append((result, value))
        pool = list(pools.values())[rng.integers(len(pools))]
        if pool and rng.random() < 0.4:
            result, value = pool[rng.integers(len(pool))]
            weaver.add_output(result)
            expected.append(value)
    return expected


def assert_outputs(found, expected):
    assert [type(array) for array in found] == [np.ndarray] * len(expected)
    assert [array.shape for array in found] == [np.shape(value) for value in expected]
    for array, value in zip(found, expected, strict=True):
        assert np.abs(array - value).max(initial=0) < 2e-4
