"""The pyov command, but for `eval` and media files, against NumPy and the peers."""

import ctypes
import json
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import WEIGHTS, CommandLine, save_onnx

import pyov

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
Y = np.maximum(X @ WEIGHTS, 0)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    command_line = CommandLine(tmp_path, monkeypatch, capsys)
    np.save("x.npy", X)
    graph = """(float[N, M] a, float[N, M] b) => (float[N, M] sum, float[N, M] file)
        { sum = Add(a, b) file = Sub(a, b) }"""
    save_onnx("pair.onnx", graph)
    return command_line


def test_the_module_runs_as_a_program():
    command = [sys.executable, "-m", "pyov", "info", "--json"]
    environment = {**os.environ, "PYOV_ISA": "generic", "PYOV_NUM_THREADS": "3"}
    facts = json.loads(subprocess.check_output(command, env=environment))
    assert (facts["kernels"], facts["threads"]) == ("generic", 3)
    assert facts["version"] == pyov.__version__


def test_info_lists_ports_ops_and_weights(cli):
    facts = cli.json("info model.onnx")
    assert facts["inputs"] == [{"name": "x", "type": "f32", "shape": "[?,4]"}]
    assert facts["outputs"] == [{"name": "y", "type": "f32", "shape": "[?,3]"}]
    assert facts["ops"] == {"MatMul": 1, "Relu": 1}
    assert facts["weights"] == {"f32": {"tensors": 1, "bytes": WEIGHTS.nbytes}}
    assert ["x", "f32", "[?,4]"] in [line.split() for line in cli("info model.onnx").splitlines()]


def test_info_counts_the_ops_in_branches(cli):
    save_onnx(
        "if.onnx",
        """(bool c, float[2] x) => (float[2] y) {
        y = If <then_branch = t () => (float[2] a) { a = Sin(x) },
                else_branch = e () => (float[2] b) { b = Sin(x) }> (c) }""",
    )
    assert cli.json("info if.onnx")["ops"] == {"If": 1, "Sin": 2}


def test_info_outlines_a_model_with_unsupported_ops(cli):
    graph = """(float[N, 2] x, bool c, float[300] w) => (int64[] y, seq(map(int64, float)) z) {
        a = Whisk(x, w)
        k = Constant <value = int64[3] {1, 2, 3}> ()
        y = If <then_branch = t () => (int64[] p) { p = Knead(a, k) },
                else_branch = e () => (int64[] q) { q = Knead(x, k) }> (c)
        z = ai.onnx.ml.ZipMap(a) }"""
    save_onnx("odd.onnx", graph, w=np.ones(300, np.float32))
    assert "Whisk" in cli.mistake("info odd.onnx --json")
    facts = json.loads(cli.out)
    assert "Knead" in facts["unsupported"]
    assert [list(port.values()) for port in facts["inputs"] + facts["outputs"]] == [
        ["x", "f32", "[?,2]"],
        ["c", "boolean", "[]"],
        ["y", "i64", "[...]"],
        ["z", "sequence", ""],
    ]
    assert facts["ops"] == {"Knead": 2, "Whisk": 1, "If": 1, "ai.onnx.ml.ZipMap": 1}
    assert facts["weights"] == {
        "f32": {"tensors": 1, "bytes": 1200},
        "i64": {"tensors": 1, "bytes": 24},
    }
    cli.mistake("info odd.onnx")
    assert ["x", "f32", "[?,2]"] in [line.split() for line in cli.out.splitlines()]


def test_info_outlines_ir_with_unsupported_ops(cli):
    cli("convert model.onnx -o model.xml")
    expected = cli.json("info model.xml")
    Path("model.xml").write_text(re.sub("Re[Ll][Uu]", "Whisk", Path("model.xml").read_text()))
    assert "Whisk" in cli.mistake("info model.xml --json")
    facts = json.loads(cli.out)
    assert facts["ops"] == {"MatMul": 1, "Whisk": 1}
    assert all(facts[key] == expected[key] for key in ("inputs", "outputs", "weights"))


def test_a_list_longer_than_any_file_name(cli):
    rows = json.dumps(np.tile(X, (9, 1)).tolist())
    assert cli.json(f"run model.onnx -i 'x={rows}'")["outputs"][0]["values"] == Y.tolist() * 9


def test_common_slips_say_what_to_do(cli):
    Path("lfs.onnx").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
    )
    assert "git lfs pull" in cli.mistake("info lfs.onnx")
    assert "hf://OWNER" in cli.mistake("info https://huggingface.co/a/b/blob/main/model.onnx")
    assert "-i before each input; see `pyov run --help`" in cli.mistake("run model.onnx x.npy")
    assert "No such file" in cli.mistake("eval model.onnx nowhere")


def test_control_characters_in_names_are_escaped(cli):
    model = onnx.load("model.onnx")
    model.graph.input[0].name = model.graph.node[0].input[0] = "x\x1b[2J\n\u202e"
    onnx.save(model, "named.onnx")
    for printed in (cli("info named.onnx"), cli.mistake("run named.onnx")):
        assert r"x\x1b[2J\n\u202e" in printed
        assert "\x1b" not in printed


@pytest.mark.parametrize("source", ["x.npy", "x=x.npy", "named.npz", "unnamed.npz", "day=1/x.npy"])
def test_run_reads_arrays(cli, source):
    np.savez("named.npz", x=X, other=Y)
    np.savez_compressed("unnamed.npz", np.asfortranarray(X, ">f8"))
    Path("day=1").mkdir()
    np.save("day=1/x.npy", X)
    cli(f"run model.onnx -i {source} -o y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), Y)


def test_run_takes_and_gives_several_arrays(cli):
    np.save("b.npy", 2 * X)
    cli("run pair.onnx -i a=x.npy -i b.npy -o all.npz -o sum=one.npy")
    with np.load("all.npz") as saved:
        assert list(saved) == ["sum", "file"]
        np.testing.assert_array_equal(saved["file"], -X)
    np.testing.assert_array_equal(np.load("one.npy"), 3 * X)


def test_run_exchanges_arrow_tensors(cli):
    pa = pytest.importorskip("pyarrow")
    with pa.OSFile("x.arrow", "wb") as file:
        pa.ipc.write_tensor(pa.Tensor.from_numpy(X), file)
    cli("run model.onnx -i x.arrow -o y.arrow")
    with pa.OSFile("y.arrow") as file:
        np.testing.assert_array_equal(pa.ipc.read_tensor(file).to_numpy(), Y)


def test_run_prints_strict_json(cli):
    outputs = cli.json("run pair.onnx -i a=[[1,Infinity]] -i b=[[2,Infinity]]")["outputs"]
    assert [output["values"] for output in outputs] == [[[3, "inf"]], [[-1, "nan"]]]


def test_run_gives_bf16_outputs_as_numbers(cli):
    save_onnx("bf16.onnx", "(float[2] x) => (bfloat16[2] y) { y = Cast <to = 16> (x) }")
    assert cli.json("run bf16.onnx -i x=[1.5,-300]")["outputs"][0]["values"] == [1.5, -300]


def test_run_names_the_best_classes(cli):
    Path("names.txt").write_bytes("\ufeffant\r\nbee\r\ncat\r\n".encode())
    best = cli.json("run model.onnx -i x.npy --top 1 --classes names.txt")["top"]
    assert [each["class"] for each in best] == [["ant", "bee", "cat"][i] for i in Y.argmax(axis=1)]
    assert [each["score"] for each in best] == Y.max(axis=1).tolist()


def test_a_failed_write_leaves_the_old_files(cli):
    Path("old.npz").write_text("precious")
    before = set(Path().iterdir())
    assert "nowhere/y.npy" in cli.mistake("run model.onnx -i x.npy -o old.npz -o nowhere/y.npy")
    assert Path("old.npz").read_text() == "precious"
    assert set(Path().iterdir()) == before


def test_replacing_a_file_keeps_its_link_and_permissions(cli):
    Path("private.npy").touch(0o600)
    Path("link.npy").symlink_to("private.npy")
    cli("run model.onnx -i x.npy -o link.npy")
    assert stat.S_IMODE(os.stat("private.npy").st_mode) == 0o600
    np.testing.assert_array_equal(np.load("private.npy"), Y)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", "pyov --help"),
        ("fly", "pyov --help"),
        ("info absent.onnx", "absent.onnx"),
        ("info x.npy", "not ONNX"),
        ("info hf://nobody", "hf://OWNER/REPO"),
        ("run model.onnx", "-i x=FILE.npy"),
        ("run model.onnx -i absent.npy", "absent.npy: No such file"),
        ("run model.onnx -i cut.npy", "cannot read cut.npy"),
        ("run model.onnx -i cut.npz", "cannot read cut.npz"),
        ("run model.onnx -i objects.npy", "cannot read objects.npy"),
        ("run model.onnx -i z=x.npy", 'no input "z"; choose one of: x'),
        ("run model.onnx -i z=folder/x.npy", 'no input "z"'),
        ("run model.onnx -i x=[1,", "JSON"),
        ("run model.onnx -i x=[[1,2]]", "[?,4]"),
        ("run model.onnx -i x.csv", ".npz, .npy"),
        ("run model.onnx -i x.npy -i x.npy", "twice"),
        ("run model.onnx -i x.npy -o y.txt", ".npz"),
        ("run model.onnx -i x.npy -o y.npy -o ./y.npy", "one file"),
        ("run model.onnx -i x.npy --threads 0", "from 1 up"),
        ("run model.onnx --text hello", "input_ids"),
        ("run pair.onnx -i x.npy", "-i NAME=x.npy"),
        ("run pair.onnx -i a=x.npy -i b=x.npy -o y.npy", "-o NAME=y.npy"),
        ("bench", "pyov bench MODEL"),
        ("bench model.onnx -d GPU", "CPU"),
        ("bench model.onnx -t nan", "above 0"),
        ("bench pair.onnx", '-data_shape "a[N,N],b[N,N]"'),
        ("bench model.onnx -shape 1,4", '"[1,128]"'),
        ("bench model.onnx -shape [one,4]", "[one,4]"),
        ("bench model.onnx -shape z[1,4]", 'no input "z"'),
        ("bench model.onnx -data_shape [1,5]", "[1,5]"),
        ("bench model.onnx -api async --compare", "-api sync"),
        ("convert model.onnx -o model.txt", ".xml or .pyov"),
        ("convert model.onnx -o model.pyov --f16", "--precision"),
        ("convert model.onnx -o other.xml", "other.bin"),
    ],
)
def test_a_mistake_gets_one_line_of_advice(cli, line, advice):
    for name in ("cut.npy", "cut.npz", "other.bin"):
        Path(name).write_bytes(Path("x.npy").read_bytes()[:-5])
    np.save("objects.npy", np.array([{}]))
    assert advice in cli.mistake(line)


@pytest.mark.parametrize(
    ("module", "line", "package"),
    [
        ("PIL.Image", "run model.onnx -i photo.jpg", "pillow"),
        ("tokenizers", "run text.onnx --text hello --tokenizer t.json", "tokenizers"),
        ("huggingface_hub", "info hf://owner/repo/model.onnx", "huggingface_hub"),
    ],
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, module, line, package):
    save_onnx("text.onnx", "(int64[N, M] input_ids) => (int64[N, M] y) { y = Neg(input_ids) }")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {package}" in cli.mistake(line)


@pytest.mark.parametrize(
    ("flags", "shape", "requests"),
    [
        ("", [1, 4], 1),
        ("-b 5 -hint latency -api sync -nthreads 1 -infer_precision f32 -d CPU", [5, 4], 1),
        ("-shape x[2,4] -b 7", [7, 4], 1),
        ("-shape [1..9,4] -data_shape x[6,4][2,4]", [6, 4], 1),
        ("-hint tput -nireq 3 -i x.npy", [3, 4], 3),
    ],
)
def test_bench_takes_benchmark_apps_flags(cli, flags, shape, requests):
    results = cli.json(f"bench -m model.onnx -niter 20 {flags}")
    assert (results["inputs"], results["requests"], results["calls"]) == (
        {"x": shape},
        requests,
        20,
    )
    latencies = list(results["latency_ms"].values())
    assert 0 < latencies[0] <= latencies[-1]
    assert latencies == sorted(latencies)


def test_bench_profiles_and_traces_the_same_nodes(cli):
    steps = cli.json("bench pair.onnx -data_shape [9,33] -niter 2 -pc --trace trace.json")[
        "profile"
    ]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [step["op"] for step in steps] != []
    assert [event["dur"] for event in events] == [step["ms"] * 1e3 for step in steps]
    assert all(event["ph"] == "X" and "9,33" in event["args"]["shapes"] for event in events)


def test_bench_compares_with_the_peers_that_can_run_the_model(cli):
    pytest.importorskip("openvino")
    rows = cli.json("bench model.onnx -niter 3 -nthreads 1 --compare")["comparison"]
    assert [row["runtime"] for row in rows] == ["pyov", "onnxruntime", "openvino"]
    assert all(row["error"] < 1e-6 and row["median_ms"] > 0 for row in rows[1:])
    cli("convert model.onnx -o model.xml")
    printed = cli("bench model.xml -t 0.01 -nthreads 1 --compare -pc")
    assert "onnxruntime failed" in printed
    assert "openvino failed" not in printed


@pytest.mark.parametrize("name", ["saved.xml", "saved.pyov"])
def test_a_converted_model_gives_the_same_results(cli, name):
    cli(f"convert model.onnx -o {name} --shape [3,4]")
    assert cli.json(f"info {name}")["inputs"] == [{"name": "x", "type": "f32", "shape": "[3,4]"}]
    assert cli.json(f"run {name} -i x.npy")["outputs"][0]["values"] == Y.tolist()


def test_convert_rounds_weights_only_on_request(cli):
    weights = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
    save_onnx("wide.onnx", "(float[N, 4] x) => (float[N, 64] y) { y = MatMul(x, w) }", w=weights)
    for flag, stored in {"": weights, "--f16": weights.astype(np.float16)}.items():
        cli(f"convert wide.onnx -o wide.xml {flag}")
        assert stored.tobytes() in Path("wide.bin").read_bytes()


def test_config_points_at_real_files(cli):
    config = cli.json("config")
    assert Path(config["include"], "openvino/c/openvino.h").is_file()
    assert Path(config["cmake-dir"], "pyov-config.cmake").is_file()
    assert f"Version: {pyov.__version__}\n" in Path(config["pkgconfig-dir"], "pyov.pc").read_text()
    assert cli("config --libs --cflags") == f"{config['libs']} {config['cflags']}\n"


def test_the_stand_in_folder_loads_as_openvino_and_replaces_nothing(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = cli("config --openvino-dir").strip()
    assert cli("config --openvino-dir").strip() == folder
    assert ctypes.CDLL(f"{folder}/libopenvino_c.so.2651").pyov_model_save
    Path("libopenvino_c.so").write_text("the real one")
    assert "another library" in cli.mistake("config --openvino-dir .")
    assert Path("libopenvino_c.so").read_text() == "the real one"
