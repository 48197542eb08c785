"""LSTM, GRU and RNN layers against NumPy in float64 and against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import pyov

pytestmark = pytest.mark.kernels

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def reference_step(kind, x, h, c, w, r, b, linear_before_reset, clip):
    from_x, from_h = x @ w.T + b[: len(w)], h @ r.T + b[len(w) :]
    sums = np.split(np.clip(from_x + from_h, -clip, clip), GATES[kind])
    if kind == "RNN":
        return np.tanh(sums[0]), c
    if kind == "LSTM":
        c = sigmoid(sums[2]) * c + sigmoid(sums[0]) * np.tanh(sums[3])
        return sigmoid(sums[1]) * np.tanh(c), c
    keep, reset, last = sigmoid(sums[0]), sigmoid(sums[1]), slice(-len(h), None)
    if linear_before_reset:
        candidate = from_x[last] + reset * from_h[last]
    else:
        candidate = from_x[last] + (reset * h) @ r[last].T + b[last]
    return keep * h + (1 - keep) * np.tanh(np.clip(candidate, -clip, clip)), c


def reference(kind, data, direction="forward", linear_before_reset=0, clip=np.inf):
    x, w, r, b, h = (data[name].astype(np.float64) for name in ("X", "W", "R", "B", "H"))
    c = data.get("C", h).astype(np.float64)
    y = np.zeros((len(x), *h.shape))
    for d in range(len(w)):
        for row, length in enumerate(data["lengths"]):
            for t in range(length)[:: -1 if d or direction == "reverse" else 1]:
                h[d, row], c[d, row] = reference_step(
                    kind,
                    x[t, row],
                    h[d, row],
                    c[d, row],
                    w[d],
                    r[d],
                    b[d],
                    linear_before_reset,
                    clip,
                )
                y[t, d, row] = h[d, row]
    return [y, h, c][: 3 if kind == "LSTM" else 2]


def make_data(kind, time, batch, features, hidden, direction="forward"):
    rng = np.random.default_rng([time, batch, features, hidden])
    directions, rows = 2 if direction == "bidirectional" else 1, GATES[kind] * hidden

    def normal(*shape, scale=1.0):
        return (rng.standard_normal(shape) * scale).astype(np.float32)

    data = {
        "X": normal(time, batch, features),
        "W": normal(directions, rows, features, scale=features**-0.5),
        "R": normal(directions, rows, hidden, scale=0.7 * hidden**-0.5),
        "B": normal(directions, 2 * rows, scale=0.3),
        "lengths": rng.integers(1, time + 1, batch).astype(np.int32),
        "H": normal(directions, batch, hidden),
    }
    data["lengths"][batch // 2] = time
    return data | ({"C": normal(directions, batch, hidden)} if kind == "LSTM" else {})


def make_model(kind, data, constant="WRB", outputs=None, **attributes):
    outputs = outputs or ["Y", "last_h", "last_c"][: 3 if kind == "LSTM" else 2]
    fixed = list(constant)
    feeds = {name: array for name, array in data.items() if name not in fixed}
    node = helper.make_node(kind, list(data), outputs, hidden_size=data["R"].shape[2], **attributes)
    graph = helper.make_graph(
        [node],
        "recurrent",
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim
            )
            for name, array in feeds.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs if name],
        [numpy_helper.from_array(data[name], name) for name in fixed],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString(), feeds


def run(model, feeds, threads=1):
    core = pyov.Core()
    compiled = core.compile_model(core.read_model(model), "CPU", {"INFERENCE_NUM_THREADS": threads})
    return list(compiled(feeds).values())


def assert_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=2e-5)


VARIANTS = [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("RNN", {})]
# One of everything; ragged widths; several chunks of steps; several blocks of rows; large weights.
SIZES = [(1, 1, 1, 1), (7, 3, 5, 19), (210, 1, 9, 16), (4, 101, 3, 6), (5, 2, 33, 330)]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("kind", "attributes"), VARIANTS)
def test_matches_float64_and_any_thread_count(kind, attributes, direction):
    for size in SIZES:
        data = make_data(kind, *size, direction)
        model, feeds = make_model(kind, data, direction=direction, **attributes)
        got = run(model, feeds)
        assert_close(got, reference(kind, data, direction, **attributes))
        for a, b in zip(got, run(model, feeds, threads=3), strict=True):
            np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize(("kind", "attributes"), VARIANTS)
def test_weights_as_inputs_and_clip(kind, attributes):
    data = make_data(kind, 6, 4, 7, 18, "bidirectional")
    settings = {"direction": "bidirectional", "clip": 0.4, **attributes}
    assert_close(run(*make_model(kind, data, "", **settings)), reference(kind, data, **settings))


@pytest.mark.parametrize(
    ("activations", "alphas", "betas"),
    [
        (["HardSigmoid", "Relu", "Softsign"], [0.3], [0.4]),
        (["Sigmoid", "Elu", "ScaledTanh"], [0.7, 0.9], [1.2]),
        (["Tanh", "LeakyRelu", "Softplus"], [0.1], []),
        (["Sigmoid", "ThresholdedRelu", "Affine"], [0.2, 0.5], [0.1]),
        (["Sigmoid", "Tanh", "Tanh", "Sigmoid", "Softsign", "Relu"], [], []),
    ],
)
def test_activations_match_onnx_runtime(activations, alphas, betas):
    onnxruntime = pytest.importorskip("onnxruntime")
    direction = "bidirectional" if len(activations) == 6 else "forward"
    parameters = {"activation_alpha": alphas, "activation_beta": betas}
    model, feeds = make_model(
        "LSTM",
        make_data("LSTM", 4, 3, 5, 21, direction),
        direction=direction,
        activations=activations,
        **{name: values for name, values in parameters.items() if values},
    )
    assert_close(run(model, feeds), onnxruntime.InferenceSession(model).run(None, feeds))


def test_last_state_alone():
    data = make_data("LSTM", 5, 2, 3, 4)
    got = run(*make_model("LSTM", data, outputs=["", "", "last_c"]))
    assert_close(got, reference("LSTM", data)[2:])


def test_a_row_does_not_see_its_neighbours_or_its_padding():
    data = make_data("GRU", 6, 3, 4, 5, "bidirectional")
    data["lengths"][:] = [2, 6, 4]
    expected = reference("GRU", data, "bidirectional")
    data["X"][2:, 0] = data["X"][:, 1] = np.nan
    got = run(*make_model("GRU", data, direction="bidirectional"))
    assert np.isnan(got[1][:, 1]).all()
    assert_close([a[..., ::2, :] for a in got], [a[..., ::2, :] for a in expected])


@pytest.mark.parametrize("length", [-1, 4])
def test_length_out_of_range(length):
    data = make_data("RNN", 3, 2, 2, 2)
    data["lengths"][1] = length
    with pytest.raises(pyov.OVError, match=f"length {length}, expected 0 to 3"):
        run(*make_model("RNN", data))


def test_weights_of_the_wrong_shape():
    data = make_data("GRU", 3, 2, 2, 4)
    data["R"] = data["R"][:, :8]
    with pytest.raises(pyov.OVError, match=r"R has shape \[1,8,4\], expected \[1,12,4\]"):
        run(*make_model("GRU", data))


def test_weights_are_packed_once_even_from_f16(tmp_path):
    data = make_data("LSTM", 3, 2, 40, 48)
    data |= {name: data[name].astype(np.float16).astype(np.float32) for name in "WRB"}
    model, feeds = make_model("LSTM", data)
    pyov.save_model(pyov.Core().read_model(model), tmp_path / "model.xml", compress_to_fp16=True)
    compiled = pyov.compile_model(tmp_path / "model.xml")
    assert "PackedLSTM" in [op.get_type_name() for op in compiled.get_runtime_model().get_ops()]
    assert_close(list(compiled(feeds).values()), reference("LSTM", data))
