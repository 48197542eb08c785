"""Small files that describe huge work, and huge files that describe plain work.

Each case loads in a process of its own, under caps on memory and on processor time that are far
above what it needs, and far below what the file asks for.
"""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_text import make_model
from test_python_process import run_python

import pyov
from pyov import errors
from pyov import opset13 as ops

X = {"x": np.zeros((1, 1024), np.float32)}
ONES = "ConstantOfShape <value = float[1] {1}>"
LOAD = """
import re, resource, sys, pyov
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
try:
    request = pyov.compile_model(sys.argv[1]).create_infer_request()
    if sys.argv[2:]:
        print(request.infer([[1.0]])[0].sum())
except pyov.OVError as error:
    print(error)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def load(path, *run):
    """What it printed, and its peak in megabytes."""
    *said, peak = run_python(LOAD, path, *run).splitlines()
    return "\n".join(said), int(peak) >> 10


def repeated(body, levels):
    """The function f0 is `body`, from a and b to c. Each later one calls the one before 4 times."""
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    text = f"{header} f0 (a, b) => (c) {{ {body} }}"
    for level in range(1, levels + 1):
        calls = (f"{y} = local.f{level - 1}({x}, b)" for x, y in zip("apqr", "pqrc", strict=True))
        text += f"{header} f{level} (a, b) => (c) {{ {' '.join(calls)} }}"
    return text


def dims(*lengths):
    return f"Constant <value_ints = {list(lengths)}> ()"


GROW = "Concat <axis = 0> (" + ", ".join("#" * 8) + ")"
BOMBS = {
    "one_huge_constant": (f"s = {dims(2**30, 1024)} w = {ONES} (s) y = Add(x, w)", ""),
    "doubling": (
        f"s = {dims(128, 1024)} w = {ONES} (s) v = local.f1(w, w) y = Add(x, v)",
        repeated(f"c = {GROW.replace('#', 'a')}", 1),
    ),
    "many_constants": (
        f"s = {dims(4096, 1024)} w = {ONES} (s) v = local.f6(w, w) y = Add(x, v)",
        repeated("c = Sin(a)", 6),
    ),
    "many_reductions": (
        f"s = {dims(4096, 1024)} w = {ONES} (s) y = local.f6(x, w)",
        repeated("m = ReduceLogSumExp(b) c = Add(a, m)", 6),
    ),
    "constants_in_bodies": (
        f"s = {dims(4096, 1024)} y = local.f4(x, s)",
        repeated(
            f"""m = ReduceMax <keepdims = 0> (a) go = Cast <to = 9> (m)
            c = If (go) <else_branch = e () => (float[] f) {{ f = Neg(a) }},
            then_branch = g () => (float[] t) {{ w = {ONES} (b) t = Add(a, w) }}>""",
            4,
        ),
    ),
    "packed_again_and_again": (
        f"s = {dims(1024, 1024, 2)} w = {ONES} (s) y = local.f6(x, w)",
        repeated(f"s = {dims(1024, 2048)} m = Reshape(b, s) d = MatMul(a, m) c, e = Split"
                 " <axis = 1, num_outputs = 2> (d)", 6),
    ),
    "integer_products": (
        f"s = {dims(1024, 1024)} w = {ONES} (s) i = Cast <to = 7> (w) p = local.f1(i, i)"
        " v = Cast <to = 1> (p) y = Add(x, v)",
        repeated("c = MatMul(a, b)", 1),
    ),
    "huge_window": (
        f"s = {dims(1, 1, 2048, 2048)} w = {ONES} (s)"
        " p = AveragePool <kernel_shape = [1025, 1025]> (w) y = Add(x, p)",
        "",
    ),
    "huge_filter": (
        f"s = {dims(1, 1, 2047, 2047)} t = {dims(1, 1, 1024, 1024)} w = {ONES} (s) f = {ONES} (t)"
        " p = Conv(w, f) y = Add(x, p)",
        "",
    ),
    "long_transform": (
        f"s = {dims(1, 1, 1)} w = {ONES} (s) n = Constant <value_int = {2**22 - 3}> ()"
        " f = DFT <onesided = 1> (w, n) m = ReduceMax <keepdims = 0> (f) y = Add(x, m)",
        "",
    ),
    "long_resize": (
        f"s = {dims(2**23)} w = ConstantOfShape <value = uint8[1] {{1}}> (s) n = {dims(48 << 20)}"
        ' r = Resize <mode = "cubic"> (w, , , n) m = ReduceMax (r) v = Cast <to = 1> (m)'
        " y = Add(x, v)",
        "",
    ),
    "many_nodes": ("y = local.f9(x, x)", repeated("c = Sin(a)", 9)),
    "many_outputs": (
        f"s = {dims(2**20, 1024)} w = Expand(x, s) y = local.f2(w, w)",
        repeated("q = SplitToSequence(a) c = ConcatFromSequence <axis = 0> (q)", 2),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_onnx_file_loads_or_is_refused_cheaply(name, tmp_path):
    body, functions = BOMBS[name]
    onnx.save(make_model(body, X, functions=functions), path := tmp_path / "model.onnx")
    assert path.stat().st_size < 2000
    said, peak = load(path)
    assert said == "" or "expands to far more" in said or "out of memory" in said
    assert peak < 400


def test_a_constant_that_is_huge_only_on_the_way_is_left_to_the_run(tmp_path):
    x = ops.parameter([1], np.float32)
    column = ops.broadcast(np.float32(1), [2**14, 1, 2])
    row = ops.dft(column, [1, 0], [2**14, 1])
    pyov.save_model(pyov.Model([ops.add(x, row)], [x]), tmp_path / "model.xml", False)
    said, peak = load(tmp_path / "model.xml")
    assert (said, peak < 200) == ("", True)


@pytest.mark.parametrize("kind", [pyov.Type.f32, pyov.Type.string], ids=["reals", "strings"])
def test_huge_inputs_cost_nothing_until_they_are_written(kind, tmp_path):
    x = ops.parameter([2**17, 1024], kind)
    pyov.save_model(pyov.Model([ops.transpose(x, [1, 0])], [x]), tmp_path / "model.xml")
    said, peak = load(tmp_path / "model.xml")
    assert (said, peak < 200) == ("", True)


def test_a_layer_cannot_claim_outputs_that_it_does_not_list(tmp_path, core):
    x = ops.parameter([-1], np.float32)
    pyov.save_model(pyov.Model([ops.split(x, 0, 2).output(0)], [x]), tmp_path / "model.xml")
    text, weights = (tmp_path / "model.xml").read_text(), (tmp_path / "model.bin").read_bytes()
    for count, message in (60_000, "only 2 ports"), (10**9, "1000000000"):
        with pytest.raises(errors.InvalidModelError, match=message):
            core.read_model(text.replace('splits="2"', f'splits="{count}"').encode(), weights)


def test_rank_and_size(core):
    def read(shape):
        return core.read_model(make_model("y = Relu(x)", X, shape_of=shape).SerializeToString())

    assert len(read(lambda _: [8] * 16).input().shape) == 16
    for shape in [1] * 17, [2**24, 2**24, 2], [2**62, 2**62]:
        with pytest.raises(pyov.OVError, match="input 'x'"):
            read(lambda _, shape=shape: shape)


def chain(count):
    return [(("Abs", "Neg")[i % 2], [f"v{i}"], {}) for i in range(count)], -1


def constants(count):
    nodes = []
    for i in range(0, count, 2):
        nodes += [("Constant", [], {"value_float": float(i)}), ("Max", [f"v{i}", f"v{i + 1}"], {})]
    return nodes, count - 2


def fan(count):
    nodes = [("LeakyRelu", ["v0"], {"alpha": float(i)}) for i in range(count)]
    return [*nodes, ("Concat", [f"v{i + 1}" for i in range(count)], {"axis": 0})], count


def save_graph(nodes, path):
    """Node i gives the value v(i+1)."""
    made = [helper.make_node(op, ins, [f"v{i + 1}"], **a) for i, (op, ins, a) in enumerate(nodes)]
    ports = [[helper.make_tensor_value_info(f"v{i}", 1, [None])] for i in (0, len(nodes))]
    graph = helper.make_graph(made, "long", *ports)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


@pytest.mark.parametrize("form", [chain, constants, fan])
def test_a_hundred_thousand_nodes(form, tmp_path):
    nodes, expected = form(100_000)
    save_graph(nodes, tmp_path / "model.onnx")
    said, peak = load(tmp_path / "model.onnx", "run")
    assert (float(said), peak < 700) == (expected, True)


def test_many_stages_that_each_give_an_output(tmp_path):
    count = 20_000
    nodes = [helper.make_node("Unique", [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    x, *outputs = (helper.make_tensor_value_info(f"v{i}", 1, [None]) for i in range(count + 1))
    graph = helper.make_graph(nodes, "staged", [x], outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, tmp_path / "model.onnx")
    said, peak = load(tmp_path / "model.onnx")
    assert (said, peak < 700) == ("", True)
