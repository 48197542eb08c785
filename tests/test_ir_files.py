"""IR files: what they say of ports and metadata, their odd forms, bad ones, and saving."""

import locale
import os
import resource
import signal

import numpy as np
import pytest

import pyov

# The layers are out of order, and their ids are sparse.
XML = """<?xml version="1.0"?>
<net name="tiny" version="11">
  <layers>
    <layer id="40" name="out" type="Result" version="opset1">
      <input><port id="0"/></input>
    </layer>
    <layer id="7" name="sum" type="add" version="opset8">
      <data auto_broadcast="numpy" unheard_of="1"/>
      <input><port id="0"><dim>99</dim></port><port id="1"/></input>
      <output><port id="2" names="y,a\\,b &amp; c"/></output>
    </layer>
    <layer id="3" name="data" type="Parameter" version="opset1">
      <data shape="1..8, 2" element_type="f32"/>
      <output><port id="0" names="x">
        <rt_info><attribute name="layout" version="0" layout="[N,C]"/></rt_info>
      </port></output>
    </layer>
    <layer id="12" name="bias" type="Const" version="opset1">
      <data element_type="f32" shape="2" offset="1" size="8"/>
      <output><port id="0"/></output>
    </layer>
  </layers>
  <edges>
    <edge from-layer="7" from-port="2" to-layer="40" to-port="0"/>
    <edge from-layer="3" from-port="0" to-layer="7" to-port="0"/>
    <edge from-layer="12" from-port="0" to-layer="7" to-port="1"/>
  </edges>
  <rt_info>
    <labels value="ä&#10;b"/>
    <framework><info name="two words" value="&lt;1&gt;"/><author value=""/></framework>
  </rt_info>
</net>
"""
WEIGHTS = b"\0" + np.float32([10, 20]).tobytes()


def write(folder, text=XML, weights=WEIGHTS):
    path = folder / "model.xml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    if weights is not None:
        path.with_suffix(".bin").write_bytes(weights)
    return path


def check_tiny(model, library=pyov):
    assert model.input().get_names() == {"x"}
    assert model.output().get_names() == {"y", "a,b & c"}
    assert str(model.input().get_partial_shape()) == "[1..8,2]"
    assert str(model.input().get_node().get_layout()) == "[N,C]"
    assert model.get_rt_info(["labels"]).astype(str) == "ä\nb"
    assert model.get_rt_info(["framework", "two words"]).astype(str) == "<1>"
    result = library.Core().compile_model(model, "CPU")(np.float32([[1, 2]]))
    assert result["y"].tolist() == [[11, 22]]


@pytest.mark.parametrize(
    "text",
    [
        XML,
        "\ufeff" + XML.replace("\n", "\r\n"),
        XML.encode("utf-16"),
        XML.replace('"1.0"', '"1.0" encoding="ISO-8859-1"').encode("latin-1"),
        "\n  " + XML + "\0",
        XML.replace("<net ", "<!DOCTYPE net><!-- a comment --><net ").replace('"', "'"),
        XML.replace('"1..8, 2"', '" [ 1..8 , 2 ] "').replace('size="8"', 'size="9"'),
    ],
    ids=["plain", "windows", "utf-16", "latin-1", "padded", "doctype", "loose"],
)
def test_reads_every_spelling(text, tmp_path):
    check_tiny(pyov.Core().read_model(write(tmp_path, text)))


def test_reads_from_memory():
    check_tiny(pyov.Core().read_model(XML.encode(), WEIGHTS))


def test_saving_keeps_ports_and_metadata(tmp_path):
    saved = tmp_path / "saved.xml"
    pyov.save_model(pyov.Core().read_model(write(tmp_path)), saved)
    check_tiny(pyov.Core().read_model(saved))
    openvino = pytest.importorskip("openvino")
    check_tiny(openvino.Core().read_model(saved), openvino)


@pytest.mark.parametrize("shape", ["", "...", "?,2", "4..,2", "..4,2", "0,2"])
def test_shapes_survive(shape, tmp_path):
    model = pyov.Core().read_model(write(tmp_path, XML.replace("1..8, 2", shape)))
    pyov.save_model(model, tmp_path / "saved.xml")
    saved = pyov.Core().read_model(tmp_path / "saved.xml")
    assert str(saved.input().get_partial_shape()) == f"[{shape}]"


def test_version_10_names_ports_after_layers(tmp_path):
    model = pyov.Core().read_model(write(tmp_path, XML.replace('version="11"', 'version="10"')))
    assert model.input().get_names() == {"x", "data"}
    assert "sum" in model.output().get_names()


def test_a_result_renames_its_output(tmp_path):
    text = XML.replace('type="Result"', 'type="Result" output_names="z"')
    assert pyov.Core().read_model(write(tmp_path, text)).output().get_names() == {"z"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('version="11"', 'version="7"', "version is 7, expected 10 or 11"),
        ("</net>", "", "not valid at line"),
        ("<net ", '<!DOCTYPE net [<!ENTITY a "b">]><net ', "entities"),
        ("<edges>", "<a>" * 300, "nested more than"),
        ('from-layer="12"', 'from-layer="13"', "no layer has that id"),
        ('from-port="2"', 'from-port="3"', "no such port"),
        ('from-layer="3" from-port="0"', 'from-layer="7" from-port="2"', "its own output"),
        ('to-port="1"', 'to-port="0"', "two edges"),
        ('<port id="1"/>', '<port id="1"/><port id="5"/>', "no edge leads to port 5"),
        ('id="12"', 'id="3"', "two layers have the id 3"),
        ('size="8"', 'size="7"', "size is 7, expected 8"),
        ('offset="1"', 'offset="2"', "cut short"),
        ('offset="1"', 'offset="-1"', "cut short"),
        ('shape="2"', 'shape="?"', "expected a static one"),
        ("1..8, 2", "8..1, 2", "expected a shape"),
        ("1..8, 2", "1," * 16 + "2", "at most 16"),
        ("1..8, 2", "1,3", r"layer 'sum'.*\[1,3\]"),
        ('"f32" shape', '"FP32" shape', "expected an element type"),
        ('"opset8"', '"extension"', r"add \(extension\)"),
    ],
)
def test_bad_files_say_why(old, new, message, tmp_path):
    with pytest.raises(pyov.OVError, match=message):
        pyov.Core().read_model(write(tmp_path, XML.replace(old, new)))


def test_means_that_openvino_would_subtract_are_not_ignored(tmp_path):
    section = '<pre-process><channel id="0"><mean value="9"/></channel></pre-process></net>'
    with pytest.raises(pyov.errors.UnsupportedError, match="pre-process"):
        pyov.Core().read_model(write(tmp_path, XML.replace("</net>", section)))


def test_missing_weights_are_named(tmp_path):
    with pytest.raises(pyov.OVError, match=r"model\.bin', does not exist"):
        pyov.Core().read_model(write(tmp_path, weights=None))


def test_one_error_lists_every_unsupported_op(tmp_path):
    layer = '<layer id="90" type="{}" version="opset6">{}</layer>'
    inner = f"<body><layers>{layer.format('CTCLoss', '') * 2}</layers></body>"
    extra = layer.format("Loop", inner) + layer.format("PackedLSTM", "")
    with pytest.raises(pyov.OVError, match=r": CTCLoss \(opset6\), PackedLSTM \(opset6\)$"):
        pyov.Core().read_model(write(tmp_path, XML.replace("</layers>", extra + "</layers>")))


def adding(*constants):
    ops = pyov.opset13
    x = ops.parameter([1], np.float32, name="x")
    return pyov.Model([ops.add(x, ops.constant(np.float32(c))) for c in constants], [x])


def test_compression_halves_weights_and_spares_what_f16_would_ruin(tmp_path):
    weights = np.random.default_rng(0).standard_normal(5000).astype(np.float32)
    spared = [[1, 1e9], [1e-9, 2e-9], [0.1]]
    pyov.save_model(adding(weights, *spared), tmp_path / "model.xml")
    assert (tmp_path / "model.bin").stat().st_size == 2 * 5000 + 4 * 5
    got = pyov.compile_model(tmp_path / "model.xml")(np.float32([0]))
    for a, b in zip(got.values(), [weights.astype(np.float16), *spared], strict=True):
        np.testing.assert_array_equal(a, np.float32(b))


def test_compression_spares_numbers_that_decide_shapes(tmp_path):
    ops = pyov.opset13
    x = ops.parameter([1], np.float32)
    sizes = ops.convert(ops.constant(np.float32([1, 2049])), "i64")
    pyov.save_model(pyov.Model([ops.broadcast(x, sizes)], [x]), tmp_path / "model.xml")
    assert pyov.compile_model(tmp_path / "model.xml")(np.float32([0]))[0].shape == (1, 2049)


def test_a_branch_may_be_invalid_for_shapes_that_it_never_gets(tmp_path):
    ops = pyov.opset13
    first, second = (ops.parameter([-1], np.float32) for _ in range(2))
    x, flag = ops.parameter([3], np.float32), ops.parameter([], bool)
    branches = {
        "then_body": pyov.Model([ops.negative(first)], [first]),
        "else_body": pyov.Model([ops.add(second, np.float32([1, 2]))], [second]),
    }
    pyov.save_model(
        pyov.Model([ops.node("If", [flag, x], **branches)], [flag, x]), tmp_path / "m.xml"
    )
    got = pyov.compile_model(tmp_path / "m.xml")([np.array(True), np.float32([1, 2, 3])])
    assert got[0].tolist() == [-1, -2, -3]


def test_numbers_ignore_the_locale(tmp_path):
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("there is no German locale")
    try:
        x = pyov.opset13.parameter([1], np.float32)
        pyov.save_model(pyov.Model([pyov.opset13.clamp(x, 0.25, 1.5)], [x]), tmp_path / "m.xml")
        assert 'min="0.25"' in (tmp_path / "m.xml").read_text()
        assert pyov.compile_model(tmp_path / "m.xml")(np.float32([2]))[0] == 1.5
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_full_disk_leaves_the_old_files(tmp_path):
    path = write(tmp_path)
    before, model = contents(tmp_path), adding(np.ones(100_000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(pyov.OVError, match=r"cannot write .*model\.bin"):
            pyov.save_model(model, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_text_that_xml_cannot_hold_leaves_the_old_files(tmp_path):
    path = write(tmp_path)
    before, model = contents(tmp_path), adding([1, 2])
    model.set_rt_info("bell\a", ["note"])
    with pytest.raises(pyov.OVError, match="0x07 after 'bell'"):
        pyov.save_model(model, path)
    assert contents(tmp_path) == before


def test_saving_over_the_files_that_the_model_came_from(tmp_path):
    path, weights = tmp_path / "model.xml", np.arange(50_000, dtype=np.float32)
    pyov.save_model(adding(weights), path, compress_to_fp16=False)
    os.chmod(path, 0o600)
    model = pyov.Core().read_model(path)
    pyov.save_model(model, path, compress_to_fp16=False)
    assert sorted(contents(tmp_path)) == ["model.bin", "model.xml"]
    assert path.stat().st_mode & 0o777 == 0o600
    for source in (model, path):
        np.testing.assert_array_equal(pyov.compile_model(source)(np.float32([0]))[0], weights)
