"""The layers of csrc/ include only what lies below them."""

import re
from pathlib import Path

import pytest

CSRC = Path(__file__).parent.parent / "csrc"
SOURCES = sorted(CSRC.rglob("*.[ch]"))

PUBLIC = {"openvino", "pyov"}  # for their enums
CORE = {"base", "kernels", "graph", "ops"}
MAY_INCLUDE = {
    "base": set(),
    "kernels": {"base"},
    "graph": {"base"},
    "ops": {"base", "kernels", "graph"},
    "formats": {"base", "graph"},
    "passes": CORE,
    "runtime": CORE | {"passes"},
    "loom": CORE | {"passes", "runtime"},
    "api": CORE | {"formats", "passes", "runtime", "loom"},
}


def name(source):
    return source.relative_to(CSRC).as_posix()


def sources_matching(pattern):
    return [name(source) for source in SOURCES if re.search(pattern, source.read_text())]


def test_every_folder_is_a_layer():
    assert {name(source).split("/")[0] for source in SOURCES} <= set(MAY_INCLUDE)


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_below_it(layer):
    allowed = MAY_INCLUDE[layer] | {layer} | PUBLIC
    strays = [
        f"{name(source)} includes {header}"
        for source in (CSRC / layer).rglob("*.[ch]")
        for header in re.findall(r'#\s*include "(.*?)"', source.read_text())
        if header.split("/")[0] not in allowed
    ]
    assert strays == []


def test_only_the_vector_headers_use_intrinsics():
    users = sources_matching(r"<immintrin\.h>|<arm_neon\.h>|\b_mm\d*_\w+\(")
    assert users
    assert [user for user in users if not re.match(r"kernels/(vec\w*\.h|cpu\.c)", user)] == []


def test_only_the_ir_reader_uses_expat():
    assert [user for user in sources_matching("<expat") if "formats/ir/" not in user] == []


def test_the_library_never_exits_or_prints():
    assert sources_matching(r"(?m)^[^/*\n]*\b(abort|exit|_exit|printf|puts|perror)\(") == []


def test_every_pass_has_a_place_in_the_order():
    text = "".join(path.read_text() for path in (CSRC / "passes").glob("*.c"))
    defined = set(re.findall(r"^const pass_def pass_(\w+)", text, re.MULTILINE))
    assert defined
    assert defined == set(re.findall(r"^ +RUN\((\w+)\)", text, re.MULTILINE))
