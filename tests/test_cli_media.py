"""Images and text on the command line, and `pyov eval`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import WEIGHTS, CommandLine, save_onnx

Image = pytest.importorskip("PIL.Image")
pytest.importorskip("tokenizers")

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
WORDS = ["[UNK]", "good", "bad", "[PAD]", "film", "très"]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    return CommandLine(tmp_path, monkeypatch, capsys)


def seen_by_model(cli, shape, options, kind="float"):
    save_onnx("echo.onnx", f"({kind}{shape} x) => ({kind}{shape} y) {{ y = Identity(x) }}")
    cli(f"run echo.onnx -o y.npy {options}")
    return np.load("y.npy")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", PIXELS / 255),
        ("--normalize raw --bgr", PIXELS[..., ::-1]),
        ("--normalize signed", PIXELS / 127.5 - 1),
        ("--normalize imagenet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("--mean 0.1,0.2,0.3 --std 2", (PIXELS / 255 - [0.1, 0.2, 0.3]) / 2),
        ("--normalize raw --size 6 --crop 1", PIXELS[:, 1:7]),
        ("--normalize raw --size 2x4 --crop 0.5", PIXELS[2:4, 2:6]),
    ],
)
def test_pixels_are_scaled_and_cropped(cli, options, expected):
    Image.fromarray(PIXELS).save("a.png")
    seen = seen_by_model(cli, "[N, 3, H, W]", f"-i a.png {options}")
    np.testing.assert_allclose(seen[0], expected.transpose(2, 0, 1), atol=1e-5)
    assert ("--normalize" in cli.err) == (options == "")


def test_images_are_turned_upright_and_batched_as_bytes(cli):
    exif = Image.Exif()
    exif[0x0112] = 6  # stored a quarter turn anticlockwise
    Image.fromarray(np.rot90(PIXELS)).save("turned.PNG", exif=exif)
    Image.fromarray(PIXELS).convert("RGBA").save("alpha.png")
    seen = seen_by_model(cli, "[2, 6, 8, 3]", "-i turned.PNG -i alpha.png", "uint8")
    np.testing.assert_array_equal(seen, [PIXELS, PIXELS])


def test_a_folder_is_a_batch_in_sorted_order(cli):
    Path("photos/b").mkdir(parents=True)
    save_onnx("echo.onnx", "(uint8[N, 6, 8, 3] x) => (uint8[N, 6, 8, 3] y) { y = Identity(x) }")
    assert "no images" in cli.mistake("run echo.onnx -i photos")
    for shade, name in enumerate(["c.png", "a.png", "b/z.png", ".hidden.png"]):
        Image.fromarray(PIXELS // 2 + shade).save(f"photos/{name}")
    seen = seen_by_model(cli, "[N, 6, 8, 3]", "-i photos", "uint8")
    np.testing.assert_array_equal(seen, [PIXELS // 2 + shade for shade in (1, 2, 0)])


def test_sixteen_bit_images_keep_their_shades(cli):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save("deep.png")
    seen = seen_by_model(cli, "[1, 1, 6, 8]", "-i deep.png --normalize raw")
    np.testing.assert_allclose(seen[0, 0], PIXELS[..., 0], atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "options", "advice"),
    [
        ("[N, 3, H, W]", "-i a.png -i b.png", "--size"),
        ("[N, C, H, W]", "-i a.png", "--layout"),
        ("[N, 3]", "-i a.png", "4 dimensions"),
        ("[N, 3, H, W]", "-i a.png --std 1,2", "1 or 3 numbers"),
        ("[N, 3, H, W]", "-i cut.png", "cannot read cut.png"),
    ],
)
def test_mistakes_with_images(cli, shape, options, advice):
    Image.fromarray(PIXELS).save("a.png")
    Image.fromarray(PIXELS[1:]).save("b.png")
    Path("cut.png").write_bytes(Path("a.png").read_bytes()[:70])
    save_onnx("echo.onnx", f"(float{shape} x) => (float{shape} y) {{ y = Identity(x) }}")
    assert advice in cli.mistake(f"run echo.onnx --normalize unit {options}")


def save_tokenizer():
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    settings = {
        "version": "1.0",
        "added_tokens": [{"id": 3, "content": "[PAD]", "special": True, **flags}],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    Path("tokenizer.json").write_text(json.dumps(settings))


@pytest.mark.parametrize(
    ("length", "ids", "mask"),
    [
        ("L", [[5, 1, 4], [3, 3, 3], [2, 3, 3]], [[1, 1, 1], [0, 0, 0], [1, 0, 0]]),
        ("2", [[5, 1], [3, 3], [2, 3]], [[1, 1], [0, 0], [1, 0]]),
    ],
)
def test_text_is_tokenized_and_padded(cli, length, ids, mask):
    kind = f"int32[N, {length}]"
    Path("onnx").mkdir()
    save_onnx(
        "onnx/text.onnx",
        f"""({kind} input_ids, {kind} attention_mask) => ({kind} a, {kind} b)
        {{ a = Identity(input_ids) b = Identity(attention_mask) }}""",
    )
    Path("lines.txt").write_bytes("\ufefftrès good film\r\n\r\nbad\r\n\r\n".encode())
    assert "--tokenizer" in cli.mistake("run onnx/text.onnx -i lines.txt")
    save_tokenizer()
    outputs = cli.json("run onnx/text.onnx -i lines.txt")["outputs"]
    assert [output["values"] for output in outputs] == [ids, mask]
    assert ("cut to 2 tokens" in cli.err) == (length == "2")


@pytest.mark.models
def test_a_model_and_its_tokenizer_come_from_the_hub(cli):
    pytest.importorskip("huggingface_hub")
    address = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
    assert cli.json(f"run {address} --text 'hello world' -o y.npy")["outputs"][0]["shape"] == [
        1,
        4,
        384,
    ]
    assert cli.status(f"info {address}x") == 1
    assert "has no file onnx/model.onnxx" in cli.err


def correct(results):
    return {entry["k"]: entry["correct"] for entry in results["top"]}


@pytest.mark.parametrize(("batch", "options"), [("N", ""), ("N", "-b 7"), ("8", "")])
def test_eval_counts_as_numpy_does(cli, batch, options):
    rng = np.random.default_rng(1)
    scores, labels = rng.normal(size=(45, 9)).astype(np.float32), rng.integers(9, size=45)
    save_onnx("echo.onnx", f"(float[{batch}, 9] x) => (float[{batch}, 9] y) {{ y = Identity(x) }}")
    np.savez("set.npz", x=scores, labels=labels)
    place = (np.argsort(-scores) == labels[:, None]).argmax(axis=1)
    results = cli.json(f"eval echo.onnx set.npz {options}")
    assert correct(results) == {1: (place < 1).sum(), 5: (place < 5).sum()}
    assert (results["examples"], cli.err) == (45, "")


def test_eval_draws_its_progress_on_a_terminal(cli, monkeypatch):
    np.savez("set.npz", np.eye(4), labels=WEIGHTS.argmax(axis=1))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100.00%" in cli("eval model.onnx set.npz -b 2")
    assert "2/4" in cli.err


def test_eval_reads_a_folder_for_each_class(cli):
    graph = "(float[N, 3, 5, 5] x) => (float[N, 3, 1, 1] y) { y = GlobalAveragePool(x) }"
    save_onnx("colour.onnx", graph)
    for name in ("red/red", "red/blue", "lime/lime", "blue/blue", ".trash/red"):
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (5, 7), Path(name).name).save(f"set/{name}.png")
    Path("set/red/._red.png").write_text("what macOS leaves beside a file")
    Path("names.txt").write_text("red\nlime\nblue\n")
    assert correct(cli.json("eval colour.onnx set --classes names.txt")) == {1: 3}
    assert correct(cli.json("eval colour.onnx set --bgr")) == {1: 3}  # sorted: blue, lime, red
    Path("set/list.csv").write_text("image,label\nred/blue.png,2\nlime/lime.png,0\n")
    assert correct(cli.json("eval colour.onnx set/list.csv")) == {1: 1}
    Path("set/teal").mkdir()
    assert "4 folders" in cli.mistake("eval colour.onnx set --normalize unit")


@pytest.fixture
def sentiment(cli):
    """A model that counts "bad" for class 0 and "good" for class 1."""
    save_tokenizer()
    graph = """(int64[N, L] input_ids) => (float[N, 2] y) {
        each = Gather(votes, input_ids) y = ReduceSum <keepdims = 0> (each, axes) }"""
    votes = np.float32([[word == "bad", word == "good"] for word in WORDS])
    save_onnx("sentiment.onnx", graph, votes=votes, axes=np.array([1]))
    Path("names.txt").write_text("negative\npositive\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"good,\nfilm",1\nbad,0\nbad film,1\n'),
        ("a.csv", "\ufeffid;Label;Text\r\n1;1.0;good, film\r\n;;\r\n2;0e+00;bad\r\n3; 1 ;bad film"),
        ("a.tsv", 'sentence\tlabel\n"good film\tpositive\nbad\tnegative\nbad film\tpositive\n'),
    ],
)
def test_eval_reads_tables_as_people_save_them(cli, sentiment, name, content):
    Path(name).write_bytes(content.encode())
    results = cli.json(f"eval sentiment.onnx {name} --classes names.txt")
    assert (results["examples"], correct(results)) == (3, {1: 2})


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"", '"label"'),
        (b"text,label\n", "no examples"),
        (b"review,stars\ngood,1\n", '"label"'),
        (b"text,label\ngood,2\n", "from 0 to 1"),
        (b"text,label\ngood,happy\n", "--classes"),
        (b"text,label\ngood,1\nbad, bad,0\n", "line 3"),
        (b'text,label\n"good,1\nbad,0\n', "cannot read"),
        (b"text,label\ntr\xe8s good,1\n", "UTF-8"),
    ],
)
def test_eval_refuses_a_faulty_table(cli, sentiment, content, advice):
    Path("a.csv").write_bytes(content)
    assert advice in cli.mistake("eval sentiment.onnx a.csv")


@pytest.mark.parametrize(
    ("arrays", "advice"),
    [
        ({"x": np.eye(4)}, "needs labels"),
        ({"x": np.eye(4), "labels": [0, 1]}, "2 labels"),
        ({"x": np.eye(4), "labels": np.eye(4)}, "one class for each"),
        ({"x": np.eye(4), "labels": [0, 0.5, 1, 2]}, '"0.5"'),
        ({"x": np.eye(4), "labels": [0, -1, 1, 2]}, "label -1"),
    ],
)
def test_eval_refuses_faulty_arrays(cli, arrays, advice):
    np.savez("set.npz", **arrays)
    assert advice in cli.mistake("eval model.onnx set.npz")
