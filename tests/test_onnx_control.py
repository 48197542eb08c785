"""If, Loop, Scan, sequences and local functions, beside ONNX Runtime."""

import numpy as np
import pytest
from onnx_text import assert_matches_ort, make_model, real
from support import assert_close, run_model, run_onnx

import pyov

NUMBERS = {"zero": 0, "one": 1, "two": 2, "first": [0], "last": [-1], "true": True}


@pytest.mark.parametrize("flag", [False, True])
def test_branches_of_different_rank_with_weights_inside_and_outside(flag):
    body = """h = Relu(x)
      r = If (c) <then_branch = t () => (float[] a) <float[2] inner = {2, 3}> {
                      p = MatMul(h, w) a = Mul(p, inner) },
                  else_branch = e () => (float[] b) { b = ReduceSum <keepdims = 0> (x, first) }>
      y = Softmax(r) y2 = Shape(r) y3 = ReduceMean(r)"""
    assert_matches_ort(body, {"x": real(3, 4), "c": flag}, NUMBERS | {"w": real(4, 2)})


@pytest.mark.parametrize("width", [4, 6])
def test_a_branch_that_is_invalid_for_these_shapes(core, width):
    body = """y = If (c) <then_branch = t () => (a) { a = MatMul(x, narrow) },
                          else_branch = e () => (b) { b = MatMul(x, wide) }>"""
    weights = {"narrow": real(4, 2), "wide": real(6, 2)}
    feeds = {"x": real(3, width), "c": np.array(width == 4)}
    model = core.read_model(make_model(body, feeds, weights).SerializeToString())
    compiled = core.compile_model(model)
    with pytest.raises(pyov.OVError, match=rf"\[3,{width}\]"):
        compiled(feeds | {"c": ~feeds["c"]})
    assert_close(compiled(feeds)[0], feeds["x"] @ weights["narrow" if width == 4 else "wide"])


def test_branches_share_their_packed_weights(core):
    """As in a merged decoder. An exported model holds the stored weights and the packed ones."""
    body = """y = If (c) <then_branch = t () => (a) { a = MatMul(x, w) },
                          else_branch = e () => (b) { p = MatMul(x, w) b = Relu(p) }>"""
    feeds, w = {"x": real(5, 256), "c": np.array(False)}, real(256, 256)
    model = core.read_model(make_model(body, feeds, {"w": w}).SerializeToString())
    compiled = core.compile_model(model)
    assert_close(compiled(feeds)[0], np.maximum(feeds["x"] @ w, 0))
    assert_close(compiled(feeds | {"c": np.array(True)})[0], feeds["x"] @ w)
    assert len(compiled.export_model().getvalue()) < 2.5 * w.nbytes


def test_a_condition_on_a_static_size_follows_a_reshape(core):
    body = """n = Size(x) c = Equal(n, two)
      y = If (c) <then_branch = t () => (a) { a = Neg(x) },
                  else_branch = e () => (b) { b = Exp(x) }>"""
    model = core.read_model(make_model(body, {"x": real(2)}, NUMBERS).SerializeToString())
    x = real(3)
    assert_close(run_model(model, [x[:2]])[0], -x[:2])
    model.reshape([3])
    assert_close(run_model(model, [x])[0], np.exp(x))


@pytest.mark.parametrize("trips", [-1, 0, 1, 5])
def test_loop_whose_state_grows(trips):
    body = """y, y2 = Loop (n, "", x) <body = b (int64 i, bool c, float[?,?] s)
                                             => (bool d, float[?,?] t, float[1,1] total) {
        d = Identity(c) k = Cast <to = 1> (i) more = Mul(x, k)
        t = Concat <axis = 0> (s, more) total = ReduceMax(t) }>"""
    assert_matches_ort(body, {"x": real(2, 3), "n": trips})


def test_while_loop_around_a_branch_around_a_loop():
    body = """y, y2 = Loop ("", true, n, x) <body = b (int64 i, bool c, int64 k, float[] s)
                                                   => (bool d, int64 next, float[] t) {
        rest = Mod(k, two) odd = Equal(rest, one)
        t = If (odd) <
          then_branch = t () => (float[] a) {
            a = Loop (k, true, s) <body = l (int64 j, bool e, float[] u) => (bool f, float[] v) {
              f = Identity(e) p = MatMul(u, w) q = Add(p, x) v = Tanh(q) }> },
          else_branch = e () => (float[] b) { b = Neg(s) }>
        next = Sub(k, one) d = Greater(next, zero) }>"""
    assert_matches_ort(body, {"x": real(2, 4), "n": 5}, NUMBERS | {"w": real(4, 4, scale=0.4)})


def test_scan_on_other_axes_and_backwards():
    body = """y, y2, y3 = Scan <num_scan_inputs = 2, scan_input_axes = [1, -1],
        scan_input_directions = [1, 0], scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
        body = b (float[?] s, float[?] a, float[?] b) => (float[?] t, float[?] u, float[?] v) {
          p = Mul(s, a) t = Add(p, b) u = Mul(t, gain) v = Neg(a) }> (start, x, z)"""
    assert_matches_ort(body, {"start": real(3), "x": real(3, 5), "z": real(3, 5), "gain": real(3)})


def test_functions_with_attributes_defaults_and_absent_inputs():
    functions = """
      <domain: "local", opset_import: ["": 18, "local": 1]>
      Outer <slope> (x, top) => (y, y2) { h = local.Inner <leak: float = @slope> (x)
                                          y = Clip(h, , top) y2 = local.Inner(x) }
      <domain: "local", opset_import: ["": 18]>
      Inner <leak: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @leak> (x) }"""
    body = "y, y2 = local.Outer <slope = 0.5> (x, h) y3, y4 = local.Outer <slope = 2.0> (x)"
    x = real(9)
    results = run_onnx(make_model(body, {"x": x}, {"h": 0.3}, functions=functions), [x])
    leaky = [np.where(x > 0, x, x * slope) for slope in (0.5, 0.25, 2, 0.25)]
    for got, expected in zip(results, [np.minimum(leaky[0], 0.3), *leaky[1:]], strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize("given", ["constants", "feeds"])
@pytest.mark.parametrize("position", [0, 1, -1, -3])
def test_editing_a_sequence(position, given):
    body = """s = SequenceConstruct(a, b) t = SequenceInsert(s, c) u = SequenceInsert(t, d, p)
              v = SequenceErase(u, p) w = SequenceErase(u) y = SequenceAt(u, p)
              y2 = ConcatFromSequence <axis = 1> (v) y3 = SequenceLength(w)
              y4 = ConcatFromSequence <axis = -2> (w)"""
    values = {"feeds": {name: real(2, i, 3) for i, name in enumerate("badc")}, "constants": {}}
    values[given]["p"] = position
    assert_matches_ort(body, **values)


@pytest.mark.parametrize(
    ("split", "join"),
    [
        ("<axis = 1> (x)", "<axis = 1>"),
        ("<axis = -1, keepdims = 0> (x)", "<axis = 0, new_axis = 1>"),
        ("<axis = 1> (x, two)", "<axis = -2>"),
        ("<axis = 1> (x, lengths)", "<axis = 1>"),
    ],
)
def test_splitting_into_a_sequence(split, join):
    body = f"""s = SplitToSequence {split} y = SequenceAt(s, one) y2 = SequenceAt(s, p)
               y3 = SequenceLength(s) y4 = ConcatFromSequence {join} (s)"""
    assert_matches_ort(body, {"x": real(2, 5, 3), "p": -1, "lengths": [1, 3, 1]}, NUMBERS)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_appending_in_a_loop_as_repeat_interleave_is_exported(axis):
    body = f"""pieces = SplitToSequence <axis = {axis}> (x) n = SequenceLength(pieces)
      empty = SequenceEmpty <dtype = 1> ()
      all, same = Loop (n, true, empty, empty) <body = b (
          int64 i, bool c, seq(float[]) s, seq(float[]) r)
          => (bool d, seq(float[]) t, seq(float[]) q) {{
        d = Identity(c) piece = SequenceAt(pieces, i) times = Gather(repeats, i)
        repeated = Tile(piece, times)
        t = SequenceInsert(s, repeated) q = SequenceInsert(r, piece) }}>
      y = ConcatFromSequence <axis = {axis}> (all)
      y2 = ConcatFromSequence <axis = {axis}, new_axis = 1> (same)"""
    repeats = np.ones((3, 3), np.int64)
    repeats[:, axis] = 2, 0, 3
    assert_matches_ort(body, {"x": real(3, 3, 3), "repeats": repeats}, NUMBERS)


@pytest.mark.parametrize("flag", [False, True])
def test_sequences_through_branches_and_maps(flag):
    body = """s = SequenceConstruct(x, z)
      m = SequenceMap <body = f (float[] a, float[] b) => (float[] o) { o = Mul(a, b) }> (s, z)
      r = If (c) <then_branch = t () => (seq(float[]) a) { a = SequenceInsert(m, x) },
                  else_branch = e () => (seq(float[]) b) { b = SequenceErase(m, zero) }>
      y = ConcatFromSequence <axis = 0> (r)"""
    assert_matches_ort(body, {"x": real(2, 3), "z": real(1, 3), "c": flag}, NUMBERS)


@pytest.mark.parametrize("lengths", [(3, 4), (4, 3), (0, 2)])
def test_scan_refuses_inputs_of_unequal_length(lengths):
    body = """y = Scan <num_scan_inputs = 2,
        body = b (float[?] a, float[?] b) => (float[?] t) { t = Add(a, b) }> (x, z)"""
    feeds = {"x": real(lengths[0], 2), "z": real(lengths[1], 2)}
    with pytest.raises(pyov.errors.OVError, match=f"whose length is {min(lengths)}"):
        run_onnx(make_model(body, feeds), feeds)


def test_a_body_of_ir_version_3_lists_its_weights_as_inputs():
    body = """y = Scan <num_scan_inputs = 1, body = b (float[2] a, float[2] w) => (float[2] t)
        <float[2] w = {2, 3}> { t = Mul(a, w) }> (x)"""
    feeds = {"x": real(4, 2)}
    model = make_model(body, feeds, opset=9)
    model.ir_version = 3
    assert_close(run_onnx(model, feeds)[0], feeds["x"] * np.float32([2, 3]))


def test_a_sparse_weight_without_values_needs_no_indices():
    feeds = {"x": real(2, 3)}
    model = make_model("y = Add(x, w)", feeds)
    weight = model.graph.sparse_initializer.add(dims=[2, 3])
    weight.values.name, weight.values.data_type = "w", 1
    weight.values.dims.append(0)
    assert_close(run_onnx(model, feeds)[0], feeds["x"])
    weight.values.dims[0] = 1
    weight.values.float_data.append(5)
    with pytest.raises(pyov.errors.InvalidModelError, match="no indices"):
        run_onnx(model, feeds)
