"""Each snippet runs under `openvino` and under `pyov`, and must yield equal things."""

import copy
import importlib
import io

import numpy as np
import pytest
from support import assert_close, small_onnx

import pyov

openvino = pytest.importorskip("openvino")

F32 = {"INFERENCE_PRECISION_HINT": "f32"}
X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5


def ops_of(ov):
    return importlib.import_module(f"{ov.__name__}.opset13")


def two_by_two(ov):
    ops = ops_of(ov)
    a, b = (
        ops.parameter([-1, 4], np.float32, name="a"),
        ops.parameter([-1, 4], ov.Type.f32, name="b"),
    )
    total = ops.add(a, b, name="total")
    hidden = ops.relu(a - b, name="hidden")
    product = ops.multiply(hidden, np.float32(2), name="product")
    for node in (total, hidden, product):
        node.output(0).get_tensor().set_names({node.get_friendly_name()})
    return ov.Model([total, product], [a, b], "pair")


def compiled_pair(ov):
    return ov.Core().compile_model(two_by_two(ov), "CPU", F32)


def types(ov, folder):
    for name in [
        "boolean",
        "bf16",
        "f16",
        "f32",
        "f64",
        "i4",
        "i8",
        "i32",
        "i64",
        "u1",
        "u4",
        "u8",
        "u64",
        "nf4",
        "f8e4m3",
        "string",
    ]:
        t = getattr(ov.Type, name)
        yield repr(t), t.to_string(), t.get_type_name(), t.size, t.bitwidth, t.to_dtype()
        yield t.is_real(), t.is_signed(), t.is_integral(), t.is_quantized(), t.is_static()
    yield ov.Type(np.int16) == ov.Type.i16, ov.Type(np.dtype("f2")) == ov.Type.f32
    yield ov.Type.f32.compatible(ov.Type.dynamic), {ov.Type.u8: 1}[ov.Type(np.uint8)]


def shapes(ov, folder):
    shape = ov.Shape([1, 3, 5])
    shape[0] = 2
    yield repr(shape), list(shape), len(shape), str(shape[1:]), shape[-1], shape == [2, 3, 5]
    yield np.zeros(shape).shape, str(ov.Shape("[4,5]"))
    texts = ["[1,?,2..8,4..,..5]", "[...]", "[]", "1,2", "[1,3,4,4,4]"]
    listed = [[1, -1, (2, 8), ov.Dimension(4, -1), "..5"], shape, [0]]
    partials = [ov.PartialShape(given) for given in texts + listed]
    for a in partials:
        yield repr(a), a.is_static, str(a.rank), str(a.get_min_shape()), str(a.get_max_shape())
        yield [(a.compatible(b), a.refines(b), a.relaxes(b), a == b) for b in partials]
    for d in partials[0]:
        yield repr(d), d.is_dynamic, d.min_length, d.get_max_length(), d == ov.Dimension(1)
    yield str(ov.PartialShape.dynamic(3)), str(partials[3].to_shape()), partials[3][1].get_length()


def layouts(ov, folder):
    for text in ("nchw", "N...C", "?C", "[batch,time]", ""):
        layout = ov.Layout(text)
        yield repr(layout), layout.empty, layout == ov.Layout("NCHW"), layout.has_name("C")
        if ov.layout_helpers.has_channels(layout):
            yield ov.layout_helpers.channels_idx(layout)
    model = two_by_two(ov)
    model.get_parameters()[0].set_layout(ov.Layout("NC"))
    ov.layout_helpers.set_layout(model.input("b"), ov.Layout("NC"))
    ov.set_batch(model, 7)
    yield str(ov.get_batch(model)), str(model.output(0).partial_shape)


def tensors(ov, folder):
    array = X.copy()
    shared, copied = ov.Tensor(array, shared_memory=True), ov.Tensor(array)
    shared.data[0, 0] = 42
    yield array, copied.data, repr(shared), list(shared.strides), shared.size, shared.byte_size
    yield ov.Tensor(array, ov.Shape([8]), ov.Type.u8).data, ov.Tensor(X.T).data
    owned = ov.Tensor(ov.Type.i32, [2, 2])
    owned.shape = [3, 5]
    owned.data[:] = 7
    other = ov.Tensor(np.dtype(np.int32), ov.Shape([3, 5]))
    owned.copy_to(other)
    yield other.data, ov.Tensor(ov.Type.u4, [3, 3]).data.shape, ov.Tensor([1, 2]).data
    words = ov.Tensor(np.array([["a", "bé"], ["", "a string of more than 16 bytes"]]))
    yield words.str_data, words.bytes_data, repr(words)
    words.str_data = ["w", "x", "y", "z"]
    yield words.str_data, copy.deepcopy(copied).data


def ports(ov, folder):
    model, compiled = two_by_two(ov), compiled_pair(ov)
    yield repr(model), repr(compiled), repr(compiled.create_infer_request()), model.is_dynamic()
    for owner in (model, compiled):
        for port in (*owner.inputs, *owner.outputs, owner.input("b"), owner.output(1)):
            yield repr(port), port.any_name, port.names, port.index, port.node.get_type_name()
        yield {owner.output(1): "found"}[owner.output("product")], owner.input(0) == owner.input(1)


def calling(ov, folder):
    compiled = compiled_pair(ov)
    by_port = {compiled.input(0): X, compiled.input("b"): -X}
    forms = ([X, -X], (X, -X), {"b": -X, "a": X}, {0: X, 1: -X}, by_port, [ov.Tensor(X), -X])
    for inputs in (*forms, [X.astype(np.float64), np.asfortranarray(-X)]):
        results = compiled(inputs)
        yield results[0], results["product"], results[compiled.output(1)], results[-1], len(results)
    yield (
        results.to_tuple(),
        list(results.values()),
        results.names(),
        list(results) == compiled.outputs,
    )
    yield [(port.any_name, array) for port, array in results.items()], "total" in results
    single = ov.compile_model(small_onnx(folder), "CPU", F32)
    yield single(X)[0], single([X])["y"], single.infer_new_request({"x": X})[0]


def requests(ov, folder):
    request = compiled_pair(ov).create_infer_request()
    first = request.infer([X, X])
    yield request.get_input_tensor(1).data.copy(), request.get_tensor("total").data.copy()
    yield request.infer({"b": -X})[1], first[0], request.results[0]
    mine, out = X.copy(), np.zeros((3, 4), np.float32)
    request.set_tensor("a", ov.Tensor(mine, shared_memory=True))
    request.set_output_tensor(0, ov.Tensor(out, shared_memory=True))
    mine += 1
    request.infer()
    yield out.copy(), [list(t.shape) for t in request.input_tensors + request.output_tensors]
    seen = []
    request.set_callback(seen.append, "note")
    request.start_async({"b": X}, "note")
    request.wait()
    yield seen, request.wait_for(0), request.get_output_tensor(1).data, request.latency > 0


def queues(ov, folder):
    queue, sums = ov.AsyncInferQueue(compiled_pair(ov), 3), {}
    queue.set_callback(
        lambda request, key: sums.update({key: request.get_output_tensor(0).data.copy()})
    )
    for i in range(20):
        queue.start_async({"a": X * i, "b": X}, i)
    queue.wait_all()
    yield [sums[i] for i in range(20)], len(queue), repr(queue), queue.is_ready()
    index = queue.get_idle_request_id()
    queue.start_async([X, X], "last")
    queue.wait_all()
    yield queue.userdata[index], queue[index].get_output_tensor(0).data, len(list(queue))


def reshaping(ov, folder):
    model = ov.Core().read_model(small_onnx(folder))
    port = model.output()
    forms = ([2, 4], "3,4", ov.PartialShape([(1, 8), 4]), {"x": [5, 4]}, {0: [6, 4]}, (-1, 4))
    for shape in (*forms, {model.input(): ov.PartialShape([7, 4])}, [ov.Dimension(2), 4]):
        model.reshape(shape)
        yield str(model.input().partial_shape), port.partial_shape.is_static and list(port.shape)
    clone = model.clone()
    clone.reshape([9, 4])
    yield list(model.output().shape), list(clone.output().shape)
    pair = two_by_two(ov)
    pair.reshape({"a": [2, 4], "b": "1,4"})
    yield [
        str(node.output(0).shape)
        for node in pair.get_ordered_ops()
        if node.friendly_name == "hidden"
    ]


def editing(ov, folder):
    ops, model = ops_of(ov), two_by_two(ov)
    nodes = {node.get_friendly_name(): node for node in model.get_ops()}
    yield (
        sorted(node.get_type_name() for node in nodes.values()),
        repr(nodes["hidden"]),
        repr(nodes["a"]),
    )
    yield sorted(each.get_node().get_type_name() for each in model.input("a").get_target_inputs())
    yield nodes["product"].input_value(1).get_node().data, nodes["total"].get_attributes()
    yield [repr(port) for port in model.add_outputs(["hidden", ("total", 0)])], len(model.outputs)
    nodes["product"].input(0).replace_source_output(ops.negative(nodes["hidden"]).output(0))
    model.validate_nodes_and_infer_types()
    model.output(0).get_tensor().set_names({"sum"})
    results = ov.compile_model(model, "CPU", F32)([X, -X])
    yield results["sum"], results["product"], results["hidden"]


def extending_a_file(ov, folder):
    ops, model = ops_of(ov), ov.Core().read_model(small_onnx(folder))
    shares = ops.softmax(model.get_results()[0].input_value(0), 1)
    longer = ov.Model([shares], model.get_parameters())
    yield ov.compile_model(longer, "CPU", F32)(X)[0]
    model.add_outputs("hidden")
    yield ov.compile_model(model, "CPU", F32)(X)["hidden"]


def branching(ov, folder):
    ops = ops_of(ov)
    flag, x = ops.parameter([], bool), ops.parameter([3, 4])
    first, second, other = (ops.parameter([3, 4]) for _ in range(3))
    then_results = [ops.result(first * second), ops.result(ops.relu(first))]
    else_results = [ops.result(ops.abs(other)), ops.result(ops.negative(other))]
    choice = ops.if_op(flag.output(0))
    choice.set_then_body(ov.Model(then_results, [first, second]))
    choice.set_else_body(ov.Model(else_results, [other]))
    choice.set_input(ops.exp(x).output(0), second, None)
    choice.set_input(x.output(0), first, other)
    outputs = [
        choice.set_output(*pair) for pair in zip(then_results, else_results[::-1], strict=True)
    ]
    compiled = ov.compile_model(ov.Model(outputs, [flag, x]), "CPU", F32)
    yield [compiled([np.array(truth), X]).to_tuple() for truth in (True, False)]


def rt_info(ov, folder):
    model = ov.Core().read_model(small_onnx(folder))
    yield model.get_rt_info(["framework", "labels"]).astype(str), model.has_rt_info(["no", "such"])
    yield model.get_rt_info()["framework"]["labels"].value
    model.set_rt_info(3, ["training", "epochs"])
    model.set_rt_info("yes", "checked")
    yield model.get_rt_info(["training", "epochs"]).value, "checked" in model.rt_info
    ov.save_model(model, folder / "noted.xml")
    again = ov.Core().read_model(folder / "noted.xml")
    yield again.get_rt_info(["training", "epochs"]).astype(int), again.get_rt_info("checked").value


def files(ov, folder):
    core, path = ov.Core(), small_onnx(folder)
    ov.save_model(core.read_model(str(path)), folder / "m.xml", compress_to_fp16=False)
    xml, weights = (folder / "m.xml").read_bytes(), (folder / "m.bin").read_bytes()
    as_tensor = ov.Tensor(np.frombuffer(weights, np.uint8).copy())
    sources = [(path.read_bytes(),), (io.BytesIO(path.read_bytes()),), (xml, weights)]
    sources += [(xml.decode(), as_tensor), (folder / "m.xml", folder / "m.bin")]
    for source in sources:
        compiled = core.compile_model(core.read_model(*source), "CPU", F32)
        yield compiled(X)["y"]
    stream = io.BytesIO()
    compiled.export_model(stream)
    for exported in (stream, compiled.export_model(), stream.getvalue()):
        yield core.import_model(exported, "CPU", F32)(X)["y"]


def properties(ov, folder):
    props = importlib.import_module(f"{ov.__name__}.properties")
    hint = importlib.import_module(f"{ov.__name__}.properties.hint")
    core = ov.Core()
    core.set_property({props.cache_dir: folder / ov.__name__})
    core.set_property("CPU", props.inference_num_threads(1))
    config = {hint.performance_mode: hint.PerformanceMode.THROUGHPUT, props.enable_profiling: True}
    config |= {hint.inference_precision(): ov.Type.f32, props.streams.num: props.streams.Num(1)}
    compiled = core.compile_model(two_by_two(ov), "CPU", config)
    keys = (
        props.inference_num_threads,
        props.num_streams,
        props.model_name,
        props.execution_devices,
    )
    yield [compiled.get_property(key) for key in keys], core.available_devices
    yield (
        repr(compiled.get_property(hint.inference_precision)),
        repr(core.get_property("CPU", "LOG_LEVEL")),
    )
    yield core.get_property(props.cache_dir) == str(folder / ov.__name__), ov.get_version()[:6]
    yield core.get_property("CPU", props.supported_properties)[props.device.full_name]
    request = compiled.create_infer_request()
    request.infer([X, X])
    yield any(step.status == ov.ProfilingInfo.Status.EXECUTED for step in request.profiling_info)


def assert_same(ours, theirs):
    if isinstance(theirs, np.ndarray):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, 1e-5)
    elif isinstance(theirs, list | tuple):
        for our_item, their_item in zip(ours, theirs, strict=True):
            assert_same(our_item, their_item)
    else:
        assert ours == theirs


SNIPPETS = [types, shapes, layouts, tensors, ports, calling, requests, queues, reshaping]
SNIPPETS += [editing, extending_a_file, branching, rt_info, files, properties]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_snippet(snippet, tmp_path):
    theirs, ours = (copy.deepcopy(list(snippet(ov, tmp_path))) for ov in (openvino, pyov))
    assert_same(ours, theirs)
