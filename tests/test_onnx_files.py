"""ONNX files as tools save them, and as accidents leave them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_text import make_model, real, whole
from support import assert_close, run_model, run_onnx

from pyov.errors import InvalidModelError, MissingFileError, UnsupportedError

X = real(3, 80)
WEIGHTS = {"w": real(80, 90), "b": real(90)}
PRODUCT = X.astype(float) @ WEIGHTS["w"] + WEIGHTS["b"]


def dense_model():
    return make_model("p = MatMul(x, w) y = Add(p, b)", {"x": X}, WEIGHTS)


def read(core, model):
    return core.read_model(model.SerializeToString())


def constant_model(tensor):
    model = make_model("y = Identity(w)", {})
    model.graph.initializer.append(tensor)
    return model


TYPES = (
    "FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 BOOL FLOAT16 DOUBLE UINT32 UINT64 BFLOAT16 "
    "FLOAT8E4M3FN FLOAT8E5M2 UINT4 INT4 FLOAT4E2M1 UINT2"
)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TYPES.split())
def test_every_type_in_both_encodings(name, raw):
    element = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(element)
    values = np.array([[0, 1, 2, 3, 1 if name.startswith("U") else -2]]).astype(dtype)
    if dtype.kind in "iu":
        values[0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
    tensor = (
        numpy_helper.from_array(values, "w")
        if raw
        else helper.make_tensor("w", element, values.shape, values.ravel().tolist())
    )
    (got,) = run_onnx(constant_model(tensor), {})
    np.testing.assert_array_equal(got, values.astype(got.dtype))


def test_numbers_that_are_not_packed(core):
    model = constant_model(TensorProto(name="w", data_type=1, dims=[2], doc_string="12345678"))
    placeholder = TensorProto(doc_string="12345678").SerializeToString()
    fields = b"".join(b"\x25" + np.float32(x).tobytes() for x in (1.5, -2))
    (got,) = run_onnx(model.SerializeToString().replace(placeholder, fields), {})
    assert got.tolist() == [1.5, -2]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(indices):
    model = make_model("y = Neg(w)", {})
    values = numpy_helper.from_array(np.float32([3, 4]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert run_onnx(model, {})[0].tolist() == [[0, -3, 0], [0, 0, -4]]


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "need 12 bytes of data, but it has 8"),
        ({"dims": [3], "float_data": [1] * 4}, "need 12 bytes of data, but it has 16"),
        ({"dims": [1 << 40], "data_type": 7, "int64_data": [1]}, "needs 1099511627776 numbers"),
        ({"dims": [2], "data_type": 7, "int64_data": [1, 2, 3]}, "need 16 bytes"),
        ({"dims": [-1]}, "negative dimension"),
        ({"dims": [1 << 40] * 2}, "elements"),
        ({"data_type": 0}, "expected an element type"),
    ],
)
def test_a_tensor_that_contradicts_itself(core, tensor, message):
    with pytest.raises(InvalidModelError, match=f"tensor 'w'.*{message}"):
        read(core, constant_model(TensorProto(**{"name": "w", "data_type": 1} | tensor)))


def test_untidy_graph(core):
    """Nodes out of order, a weight that is listed as an input, and a dead node of no known op."""
    body = "y = Add(p, b) unused = Mystery(x) p = MatMul(x, w)"
    model = make_model(body, {"w": WEIGHTS["w"], "x": X}, WEIGHTS | {"text": np.array(["a"])})
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    loaded = read(core, model)
    assert [port.any_name for port in loaded.inputs] == ["x"]
    assert_close(run_model(loaded, [X])[0], PRODUCT)


def test_outputs_that_are_inputs_weights_or_each_other(core):
    model = make_model("y = Relu(x) y2 = Identity(y)", {"x": X}, WEIGHTS)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in ("x", "b"))
    results = core.compile_model(read(core, model))([X])
    expected = {"y": np.maximum(X, 0), "y2": np.maximum(X, 0), "x": X, "b": WEIGHTS["b"]}
    for name, value in expected.items():
        np.testing.assert_array_equal(results[name], value)


def test_names_of_dimensions_bind_nothing(core):
    feeds = {"a": real(2, 3, 1), "b": real(4, 3, 1)}
    model = make_model("y = Concat <axis = 0> (a, b)", feeds, shape_of=lambda _: ["n", "n", -1])
    assert str(read(core, model).input(0).partial_shape) == "[?,?,?]"
    np.testing.assert_array_equal(run_onnx(model, feeds)[0], np.concatenate(list(feeds.values())))


def test_metadata(core):
    model = dense_model()
    model.producer_name, model.model_version = "maker", 3
    helper.set_model_props(model, {"labels": "猫\n犬", "empty": ""})
    loaded = read(core, model)
    assert loaded.get_rt_info(["framework", "labels"]).astype(str) == "猫\n犬"
    assert loaded.get_rt_info(["framework", "empty"]).astype(str) == ""
    assert loaded.get_rt_info(["onnx", "producer_name"]).astype(str) == "maker"
    assert loaded.get_rt_info(["onnx", "model_version"]).astype(str) == "3"


def test_a_static_model_can_be_reshaped(core):
    body = """s = Shape(x) f = Flatten <axis = 2> (x) m = Softmax <axis = 1> (x)
              r = Reshape(f, s) y = Add(r, m) y2 = ArgMax <axis = 2, select_last_index = 1> (x)"""
    small, large = real(1, 2, 3), real(4, 5, 6)
    loaded = read(core, make_model(body, {"x": small}, opset=12))
    loaded.reshape(list(large.shape))
    y, y2 = run_model(loaded, [large])
    assert_close(y, large + np.exp(large) / np.exp(large).sum((1, 2), keepdims=True))
    np.testing.assert_array_equal(y2, large.argmax(2, keepdims=True))


def test_one_error_lists_every_unsupported_op(core):
    body = """a = Foo(x) b = Foo(a) c = local.F(b)
              y = If (c) <then_branch = t () => (u) { u = com.microsoft.Bar(x) },
                          else_branch = e () => (v) { v = Relu(x) }>"""
    function = '<domain: "local", opset_import: ["": 18]> F (i) => (o) { o = Baz(i) }'
    with pytest.raises(UnsupportedError, match=r"3 ops .*: Foo, Baz, com\.microsoft\.Bar$"):
        read(core, make_model(body, {"x": X}, functions=function))


@pytest.mark.parametrize(
    ("body", "opset", "error", "message"),
    [
        ("y = Add(x, z)", 18, InvalidModelError, "'z' is used, but nothing defines it"),
        ("a = Relu(y) y = Relu(a)", 18, InvalidModelError, "depends on itself"),
        ("y = Relu(x) y = Neg(x)", 18, InvalidModelError, "'y' is defined twice"),
        ("y = Add(x)", 18, InvalidModelError, "Add node 'y': input 1 is missing"),
        ("y = MatMul(x, x)", 18, InvalidModelError, r"MatMul node 'y'.*\[3,80\]"),
        ("y = Concat(x, x)", 18, InvalidModelError, "'axis' is missing"),
        ("y = Elu <alpha = 1> (x)", 18, InvalidModelError, "expected a float.*got an int"),
        ("y = Relu <leak = 0.5> (x)", 99, UnsupportedError, "attribute 'leak'"),
        ("y = Add <broadcast = 1, axis = 0> (x, x)", 6, UnsupportedError, "attribute 'broadcast'"),
        ("y = com.microsoft.Gelu <new = 1> (x)", 18, UnsupportedError, "attribute 'new'"),
        ("y, y2 = Relu(x)", 18, UnsupportedError, "output 1"),
        ("y = SequenceConstruct(x)", 18, UnsupportedError, "output 'y' is a sequence"),
    ],
)
def test_faulty_graphs(core, body, opset, error, message):
    with pytest.raises(error, match=message):
        read(core, make_model(body, {"x": X}, opset=opset))


def test_missing_empty_and_foreign_files(core, tmp_path):
    path = tmp_path / "model.onnx"
    with pytest.raises(MissingFileError, match=r"model\.onnx"):
        core.read_model(path)
    for content, message in (b"", "empty"), (b"version https://git-lfs.github.com/", "LFS"):
        path.write_bytes(content)
        with pytest.raises(InvalidModelError, match=message):
            core.read_model(path)


def test_a_file_cut_anywhere_is_refused(core, tmp_path):
    model = make_model("y = Add(x, b)", {"x": real(3)}, {"b": real(3)})
    del model.opset_import[1:]
    content = model.SerializeToString()
    for length in range(1, len(content)):
        with pytest.raises(InvalidModelError):
            core.read_model(content[:length])
    path = tmp_path / "cut.onnx"
    path.write_bytes(dense_model().SerializeToString()[:20_000])
    with pytest.raises(InvalidModelError, match=r"cut short.*expected \d+ bytes.*only \d+ remain"):
        core.read_model(path)


def test_a_changed_byte_gives_a_model_or_an_error(core):
    body = (
        "c = Conv <pads = [1, 1]> (x, w) a, b = Split <num_outputs = 2, axis = 1> (c) y = Mul(a, b)"
    )
    content = make_model(body, {"x": real(1, 1, 4)}, {"w": real(2, 1, 3)}).SerializeToString()
    refused = 0
    for at, byte in enumerate(whole(np.uint8, len(content) * 4)):
        damaged = bytearray(content)
        damaged[at // 4] = byte
        try:
            core.read_model(bytes(damaged))
        except (InvalidModelError, UnsupportedError):
            refused += 1
    assert 0 < refused < len(content) * 4


def save_external(path, location="weights.bin", **entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    model = dense_model()
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = ({"location": location} | entries).get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return path.parent / "weights.bin"


def test_external_data(tmp_path, monkeypatch):
    path = tmp_path / "模型" / "m.onnx"
    data = save_external(path, "./parts/weights.bin")
    (path.parent / "parts").mkdir()
    data.rename(path.parent / "parts/weights.bin")
    assert_close(run_onnx(path, [X])[0], PRODUCT)
    monkeypatch.chdir(path.parent)
    assert_close(run_onnx("m.onnx", [X])[0], PRODUCT)


def test_a_file_for_each_tensor(tmp_path):
    options = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(dense_model(), tmp_path / "m.onnx", save_as_external_data=True, **options)
    assert_close(run_onnx(tmp_path / "m.onnx", [X])[0], PRODUCT)


def test_external_data_in_a_hugging_face_cache(tmp_path):
    save_external(tmp_path / "blobs/1f").rename(tmp_path / "blobs/2e")
    snapshot = tmp_path / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "weights.bin").symlink_to("../../../blobs/2e")
    assert_close(run_onnx(snapshot / "model.onnx", [X])[0], PRODUCT)


@pytest.mark.parametrize("location", ["{}/inside2/w", "../inside2/w", "a/../../inside2/w", "link"])
def test_external_data_outside_the_folder_is_refused(core, tmp_path, location):
    path = tmp_path / "inside/m.onnx"
    (tmp_path / "inside2").mkdir()
    save_external(path, location.format(tmp_path)).rename(tmp_path / "inside2/w")
    (path.parent / "link").symlink_to("../inside2/w")
    with pytest.raises(InvalidModelError, match="inside the model's folder"):
        core.read_model(path)


def test_external_data_that_is_absent_or_short(core, tmp_path):
    path = tmp_path / "m.onnx"
    data = save_external(path)
    with pytest.raises(InvalidModelError, match="must be read from its path"):
        core.read_model(path.read_bytes())
    data.write_bytes(bytes(100))
    with pytest.raises(InvalidModelError, match=r"cut short: expected 28800 bytes.*only 100"):
        core.read_model(path)
    data.unlink()
    with pytest.raises(MissingFileError, match=r"weights\.bin"):
        core.read_model(path)
    for entries in {"offset": "-1"}, {"offset": "9" * 30}, {"length": "4"}:
        save_external(path, **entries)
        with pytest.raises(InvalidModelError, match="external data"):
            core.read_model(path)
        data.unlink()


def test_a_long_chain_in_reverse_order():
    count = 100_000
    model = make_model("", {"t0": X})
    for i in reversed(range(count)):
        op = "Neg" if i < 1001 else "Identity"
        model.graph.node.add(op_type=op, input=[f"t{i}"], output=[f"t{i + 1}"])
    model.graph.output.add(name=f"t{count}")
    np.testing.assert_array_equal(run_onnx(model, [X])[0], -X)


def local_function(name, body):
    return f'<domain: "local", opset_import: ["": 18]> {name} (i) => (o) {{ {body} }} '


def test_functions_that_never_end_are_refused(core):
    looping = local_function("F", "o = local.F(i)")
    with pytest.raises(UnsupportedError, match="nested more than 32 deep"):
        read(core, make_model("y = local.F(x)", {"x": X}, functions=looping))
    doubling = local_function("F0", "o = Neg(i)") + "".join(
        local_function(f"F{n + 1}", f"h = local.F{n}(i) o = local.F{n}(h)") for n in range(30)
    )
    with pytest.raises(UnsupportedError, match="expands to far more nodes"):
        read(core, make_model("y = local.F30(x)", {"x": X}, functions=doubling))


def test_deep_nesting_is_refused(core):
    def field(number, payload):
        size = bytes([len(payload) & 127 | 128, len(payload) >> 7])
        return bytes([number << 3 | 2]) + size + payload

    graph = b""
    for _ in range(1000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(UnsupportedError, match="nested more than 32 deep"):
        core.read_model(b"\x08\x09" + field(7, graph))
