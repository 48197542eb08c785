"""Looms and weavers, against NumPy."""

import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from loom_ops import (
    INPUTS,
    MODELS,
    NUMPY,
    ROWS,
    START,
    STATE,
    TABLE,
    WORD,
    assert_outputs,
    make_loom,
    model,
    weave_random_graph,
)
from support import small_onnx

import pyov
from pyov import opset13 as ops
from pyov.loom import Batcher, Loom, TypeShape


@pytest.fixture(scope="module")
def loom():
    return make_loom()


@pytest.mark.parametrize("seed", range(25))
def test_batched_one_by_one_and_merged_runs_agree_with_numpy(loom, seed):
    graphs = [(seed * 100 + i, steps) for i, steps in enumerate([0, 1, 5, 20, 40, 60])]
    together, merged, expected = loom.weaver(), loom.weaver(), []
    for index, graph in enumerate(graphs):
        alone = loom.weaver()
        own = weave_random_graph(alone, *graph)
        assert_outputs(alone.run(INPUTS), own)
        expected += weave_random_graph(together, *graph)
        if index % 3:
            merged.merge(alone.serialize() if index % 2 else alone)
        else:
            weave_random_graph(merged, *graph)
    assert merged.serialize() == together.serialize()
    for weaver in (together, merged, loom.deserialize(merged.serialize())):
        assert_outputs(weaver.run(INPUTS), expected)


def test_models_of_one_row_run_the_same_graph():
    singles = {name: original.clone() for name, original in MODELS.items()}
    for single in singles.values():
        single.reshape({port: [1, *list(port.partial_shape)[1:]] for port in single.inputs})
    weaver = Loom(singles, tensors={"start": START}, batch_inputs={"rows": STATE}).weaver()
    expected = weave_random_graph(weaver, 1, 300)
    assert_outputs(weaver.run(INPUTS), expected)


def test_wide_batches_have_the_same_bits_on_any_number_of_threads(loom):
    part = loom.weaver()
    expected = weave_random_graph(part, 7, 30) * 700
    runs = []
    for threads in (1, 3):
        weaver = make_loom(threads).weaver()
        for _ in range(700):
            weaver.merge(part)
        runs.append(weaver.run(INPUTS))
    assert_outputs(runs[0], expected)
    assert [array.tobytes() for array in runs[0]] == [array.tobytes() for array in runs[1]]


def test_one_op_at_one_depth_is_one_batch_and_dead_calls_do_not_run(loom):
    weaver = loom.weaver()
    for length in (1, 2, 3, 3):
        (state,) = weaver.call("embed", length)
        for _ in range(length):
            state, _ = weaver.call("join", weaver.sum([state]), weaver.named("start"))
        weaver.add_output(state)
    weaver.call("score", *weaver.call("embed", 10**6))
    weaver.run()
    assert weaver.info[:4] == (15, 4, 4, 4)


def test_a_chain_100000_deep_needs_little_memory():
    loom = Loom({"add": model(lambda a, b: [a + b], WORD, WORD)})
    weaver = loom.weaver()
    total = weaver.constant(0)
    for step in range(100_000):
        (total,) = weaver.call("add", total, step)
    weaver.add_output(total)
    copy = loom.deserialize(weaver.serialize())
    assert copy.run() == [sum(range(100_000))]
    assert copy.info.depth == 100_000
    assert copy.info.value_bytes <= 16

    nodes = np.arange(100_000)
    weaver.clear()
    data, reduce = {"add": nodes}, {"add": "sum"}
    forest = weaver.call_forest(["add"], nodes * 0, parents=nodes - 1, data=data, reduce=reduce)
    weaver.add_output(*forest[0])
    assert weaver.run() == [sum(range(100_000))]


@pytest.mark.parametrize("batch", [4, pyov.Dimension(3, 5), -1])
@pytest.mark.parametrize("width", [2, 800])
def test_batches_are_cut_to_what_a_model_takes(batch, width):
    matrix = np.random.default_rng(0).standard_normal((width, width), np.float32) / width
    row = TypeShape(np.float32, [width])
    loom = Loom({"f": model(lambda x: [ops.matmul(x, matrix, False, False)], row, batch=batch)})
    for count in (1, 7, 150 if width > 2 else 555):
        weaver, rows = loom.weaver(), np.random.default_rng(count).standard_normal((count, width))
        weaver.add_output(*(weaver.call("f", x)[0] for x in rows))
        assert_outputs(weaver.run(), rows @ matrix)


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64", "i8", "i32", "i64", "u64"])
@pytest.mark.parametrize("count", [1, 2, 5, 3000])
def test_reductions_in_each_type(name, count):
    kind = TypeShape(name, [3])
    weaver = Loom({}, batch_inputs={"x": kind}).weaver()
    values = np.random.default_rng(count).integers(0, 9, (count, 3)) - 4 * (name != "u64")
    terms = [weaver.constant(row, kind) for row in values]
    real = kind.type.is_real()
    weaver.add_output(weaver.sum(terms), weaver.max(terms), weaver.max([], kind))
    total, largest, nothing = weaver.run()
    wanted = values.sum(0).astype(np.float64 if real else kind.type.to_dtype())
    np.testing.assert_allclose(total, wanted, rtol=2**-8 if name == "bf16" else 0)
    assert (largest.tolist(), nothing.tolist()) == (values.max(0).tolist(), [0, 0, 0])
    if not real:
        with pytest.raises(ValueError, match="mean: expected reals"):
            weaver.mean(terms)
        return
    weaver.add_output(weaver.mean(terms))
    np.testing.assert_allclose(weaver.run()[-1], values.mean(0), rtol=2**-8)


def test_a_long_sum_keeps_its_digits_and_a_maximum_its_nan(loom):
    weaver = loom.weaver()
    tenth, bad = weaver.constant([0.1] * 5), weaver.constant([np.nan, 1, 0, 0, 0])
    weaver.add_output(weaver.mean([tenth] * 200_000), weaver.max([tenth, bad, tenth]))
    mean, largest = weaver.run()
    np.testing.assert_allclose(mean, 0.1, rtol=1e-7)
    np.testing.assert_allclose(largest, [np.nan, 1, 0.1, 0.1, 0.1])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("how", ["sum", "mean", "max"])
def test_a_forest_of_any_degree_in_any_order(seed, how):
    def step(word, a, b):
        return ops.tanh(ops.gather(TABLE, word, 0) + a - b), a + np.float32(0.25)

    rng = np.random.default_rng(seed)
    order, words, parents = rng.permutation(60), rng.integers(0, 20, 60), np.empty(60, int)
    for rank, node in enumerate(order):
        parents[node] = order[rng.integers(rank)] if rank and rng.random() < 0.9 else -1
    expected = {}
    for node in order[::-1]:
        below = [expected[child] for child in np.flatnonzero(parents == node)]
        a, b = getattr(np, how)(below, 0) if below else np.zeros((2, 5))
        expected[node] = np.tanh(TABLE[words[node]] + a - b), a + 0.25
    weaver = Loom({"step": model(step, WORD, STATE, STATE)}).weaver()
    data = {"step": words.astype(np.int32)}
    forest = weaver.call_forest(
        ["step"], [0] * 60, parents=parents, data=data, reduce={"step": how}
    )
    weaver.add_output(*forest.results(), *forest.results(parents < 0, output=1), forest[-1][1])
    roots = [expected[node][1] for node in np.flatnonzero(parents < 0)]
    assert_outputs(weaver.run(), [*(expected[n][0] for n in range(60)), *roots, expected[59][1]])


@pytest.mark.parametrize("words", [[3, 8], [0, 3, 0, 8]])
def test_a_forest_with_ordered_and_shared_children(loom, words):
    weaver = loom.weaver()
    children = [[2, -1], [-1, -1], [3, 1], [-1, -1]]
    forest = weaver.call_forest(
        ["embed", "join"], [1, 0, 1, 0], children=children, data={"embed": words}
    )
    weaver.add_output(*weaver.call("join", forest[0][0], forest[1][0]))
    top = NUMPY["join"](*NUMPY["join"](TABLE[8], TABLE[3]))
    assert_outputs(weaver.run(), NUMPY["join"](top[0], TABLE[3]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"parents": [2, 2, 0]}, "own descendant"),
        ({"parents": [2, 3, -1]}, "expected nodes below 3, got the parent 3"),
        ({"parents": [2, -1, -1]}, "node 2: op 'join': expected 2 arguments, got 1"),
        ({"parents": [2, 2]}, "expected 3 rows"),
        ({"parents": None}, "either parents or children"),
        ({"ops": [0, 0, 2]}, "node 2: expected an op below 2"),
        ({"ops": [0, 0.5, 1]}, "cannot hold"),
        ({"data": {"embed": [1]}}, "op 'embed': argument 0: expected a row for each node"),
        ({"data": {"embed": [[1], [2]]}}, r"argument 0: expected i64\[\?\], got i64\[2,1\]"),
        ({"data": {"other": [1]}}, "'other' is not among"),
        ({"reduce": {"join": "sum"}}, "op 'join': expected children with 2 outputs"),
        ({"reduce": {"join": "min"}}, "expected 'sum', 'mean' or 'max'"),
    ],
)
def test_a_bad_forest_adds_nothing(loom, change, message):
    weaver = loom.weaver()
    given = {"ops": [0, 0, 1], "parents": [2, 2, -1], "data": {"embed": [1, 2]}, **change}
    with pytest.raises(pyov.OVError, match=message):
        weaver.call_forest(["embed", "join"], **given)
    assert weaver.serialize() == loom.weaver().serialize()


def test_a_bad_call_names_the_op_and_the_argument(loom):
    weaver = loom.weaver()
    (state,), (foreign,) = weaver.call("embed", 1), loom.weaver().call("embed", 1)
    grid, number, _ = weaver.call("score", state)
    for args, message in [
        (("join", state, foreign), "op 'join': argument 1: it is not a result of this weaver"),
        (("join", state), "op 'join': expected 2 arguments, got 1"),
        (("embed",), "op 'embed': expected 1 argument, got 0"),
        (("embed", 1, 2), "op 'embed': expected 1 argument, got 2"),
        (("join", grid, state), r"op 'join': argument 0: expected f32\[5\], got f32\[2,3\]"),
        (("embed", number), r"op 'embed': argument 0: expected i64\[\], got f32\[\]"),
        (("join", state, 3), r"op 'join': argument 1: expected f32\[5\], got the shape \[\]"),
        (("join", state, np.frombuffer(state, np.int32)[:1]), r"argument 1: .* the shape \[1\]"),
        (("join", state + state, state), "op 'join': argument 0: expected a result"),
        (("join", (state,), state), "op 'join': argument 0"),
        (("embed", 1.5), "op 'embed': argument 0 takes int64, which cannot hold"),
        (("embed", 2**63), "op 'embed': argument 0 takes int64, which cannot hold"),
        (("embed", "one"), "op 'embed': argument 0 takes int64"),
    ]:
        with pytest.raises(ValueError, match=message):
            weaver.call(*args)
    with pytest.raises(KeyError, match="no op 'nothing'"):
        weaver.call("nothing", 1)
    for refused in (foreign, (state,), 0):
        with pytest.raises(ValueError, match="output: argument 1"):
            weaver.add_output(state, refused)
    with pytest.raises(ValueError, match=r"sum: argument 1: expected f32\[5\], got f32\[\]"):
        weaver.sum([state, number])
    with pytest.raises(ValueError, match="needs their type-shape"):
        weaver.sum([])
    assert weaver.info[:2] == (2, 0)
    weaver.clear()
    with pytest.raises(ValueError, match="not a result of this weaver"):
        weaver.call("score", state)
    weaver.add_output(*weaver.call("embed", 2))
    assert_outputs(weaver.run(), [TABLE[2]])


@pytest.mark.parametrize(
    ("name", "kept", "refused"),
    [
        ("u8", 255, 256),
        ("i8", -128, 128),
        ("u64", 2**64 - 1, -1),
        ("boolean", 1, 2),
        ("f16", 2048, 10**5),
    ],
)
def test_a_number_becomes_a_constant_only_if_it_fits(name, kept, refused):
    weaver = Loom({"same": model(lambda x: [x], TypeShape(name, [1]))}).weaver()
    weaver.add_output(*weaver.call("same", kept))
    with pytest.raises(ValueError, match="cannot hold"):
        weaver.call("same", refused)
    assert weaver.run()[0].tolist() == [kept]


def test_tags_keep_equal_shapes_apart():
    tags = {"join": (["h", "c"], ["h", "c"]), "zero": "c"}
    loom = Loom({"join": MODELS["join"]}, tensors={"zero": START * 0}, tags=tags)
    weaver = loom.weaver()
    h, c = weaver.call("join", START, weaver.named("zero"))
    assert weaver.type_shape(c) == TypeShape("f32", [5], "c")
    with pytest.raises(ValueError, match=r"argument 0: expected f32\[5\] tagged 'h', got .* 'c'"):
        weaver.call("join", c, h)
    with pytest.raises(ValueError, match="expected one type-shape"):
        weaver.constant(START)
    with pytest.raises(ValueError, match="op 'join': expected 2 input and 2 output tags"):
        Loom({"join": MODELS["join"]}, tags={"join": (["h"], [])})


def test_max_depth_holds_for_calls_and_for_merges(loom):
    weaver, deep = make_loom(max_depth=2).weaver(), loom.weaver()
    *_, state = weaver.call("score", *weaver.call("embed", 0))
    with pytest.raises(
        IndexError, match="op 'score': the call is at depth 3, and the maximum is 2"
    ):
        weaver.call("score", state)
    deep.call("score", deep.call("score", *deep.call("embed", 0))[2])
    before = weaver.serialize()
    with pytest.raises(pyov.OVError, match="the maximum is 2"):
        weaver.merge(deep)
    assert weaver.serialize() == before


def test_a_failed_run_can_be_repeated_with_better_inputs(loom):
    weaver = loom.weaver()
    weaver.add_output(weaver.call("score", weaver.row("rows", 6))[2])
    for inputs, message in [
        (None, "'rows' is missing"),
        ({"rows": ROWS[:6]}, "has no row 6, as it has 6"),
        ({"rows": ROWS.T}, r"expected f32\[\?,5\], got f32\[5,7\]"),
        ({"columns": ROWS}, "no batch input 'columns'"),
    ]:
        with pytest.raises(pyov.OVError, match=message):
            weaver.run(inputs)
    first = weaver.run({"rows": ROWS.tolist()})
    assert_outputs(weaver.run({"rows": ROWS[::-1]}) + first, [ROWS[0], ROWS[6]])
    with pytest.raises(IndexError, match="no row -1"):
        weaver.row("rows", -1)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_failure_within_an_op_names_it(threads):
    weaver = make_loom(threads).weaver()
    weaver.add_output(*(weaver.call("embed", 99 if i == 900 else 0)[0] for i in range(1024)))
    with pytest.raises(IndexError, match=r"op 'embed'.*99"):
        weaver.run()


def test_models_that_cannot_be_ops():
    scalar, ragged = ops.parameter([]), ops.parameter([-1, -1])
    with pytest.raises(ValueError, match="op 'f': input 0: expected a batch axis"):
        Loom({"f": pyov.Model([-scalar], [scalar])})
    with pytest.raises(ValueError, match="op 'f': input 0: expected rows of one static shape"):
        Loom({"f": pyov.Model([-ragged], [ragged])})
    with pytest.raises(ValueError, match="used twice"):
        Loom(MODELS, tensors={"join": START})
    weaver = Loom({"f": model(lambda x: [ops.reduce_sum(x, [0], True)], STATE)}).weaver()
    weaver.add_output(*weaver.call("f", START), *weaver.call("f", START))
    with pytest.raises(ValueError, match=r"op 'f': output 0: expected \[2,5\] for 2 rows"):
        weaver.run()


def test_a_model_with_variables_is_refused():
    x = ops.parameter([-1, 2])
    total = ops.read_value(x, "total") + x
    stateful = pyov.Model([ops.result(total)], [ops.assign(total, "total")], [x])
    for make in (lambda: Loom({"f": stateful}), lambda: Batcher(stateful)):
        with pytest.raises(NotImplementedError, match="a model with variables"):
            make()


def test_values_with_no_elements():
    empty = TypeShape(np.float32, [0])
    pad = model(lambda x, y: [ops.concat([x, y], 1), x], empty, STATE)
    weaver = Loom({"f": pad}, batch_inputs={"none": empty}).weaver()
    _, nothing = weaver.call("f", [], START)
    weaver.add_output(*weaver.call("f", weaver.mean([nothing, weaver.row("none", 2)]), ROWS[0]))
    assert_outputs(weaver.run({"none": np.zeros((3, 0))}), [ROWS[0], np.zeros(0)])


def test_files_compiled_models_and_shapes_that_only_a_run_shows(tmp_path):
    def flattened(x):
        rows = ops.gather(ops.shape_of(x), [0], 0)
        return [ops.reshape(x, ops.concat([rows, np.array([-1])], 0), False)]

    flat = pyov.compile_model(model(flattened, TypeShape(np.float32, [2, 2])))
    weaver = Loom({"flat": flat, "project": small_onnx(tmp_path)}).weaver()
    weaver.add_output(*weaver.call("project", *weaver.call("flat", [[1, 0], [-1, 4]])))
    assert_outputs(weaver.run(), [np.array([1, 2.25])])


def test_threads_share_a_loom_and_pickles_carry_one(loom):
    def work(seed):
        weaver = loom.weaver()
        expected = weave_random_graph(weaver, seed, 40)
        assert_outputs(weaver.run(INPUTS), expected)
        return weaver, expected

    with ThreadPoolExecutor(4) as pool:
        *_, (weaver, expected) = pool.map(work, range(24))
    assert_outputs(pickle.loads(pickle.dumps(weaver)).run(INPUTS), expected)


def test_a_signal_stops_a_long_run():
    matrix, row = np.eye(1024, dtype=np.float32), TypeShape(np.float32, [1024])
    weaver = Loom({"f": model(lambda x: [ops.matmul(x, matrix, False, False)], row)}).weaver()
    state = weaver.constant(matrix[0])
    for _ in range(100_000):
        (state,) = weaver.call("f", state)
    weaver.add_output(state)
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            weaver.run()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert weaver.info.batches < 100_000
