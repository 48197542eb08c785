"""The C library against OpenVINO's own headers and library, which come in its wheel."""

import ctypes
import importlib.util
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import run_ort

import pyov
from pyov._capi import ffi, lib

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests/c"
CC = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11", "-D_GNU_SOURCE", "-pthread"]
OUR_HEADERS, OUR_LIBRARY = Path(pyov.get_include()), Path(pyov.get_library())
EVERY_HEADER = "#include <openvino/c/openvino.h>\n"


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def link(source, headers, library, program):
    run(*CC, f"-I{headers}", source, library, f"-Wl,-rpath,{library.parent}", "-o", program)
    return program


def declarations(headers):
    code = run(*CC, f"-I{headers}", "-E", "-xc", "-", input=EVERY_HEADER)
    parts = re.split(r'^# \d+ "(.*)".*$', code, flags=re.MULTILINE)
    own = (
        text for file, text in zip(parts[1::2], parts[2::2], strict=True) if "openvino/c/" in file
    )
    return " ".join("".join(own).replace('__attribute__((visibility("default")))', "").split())


def exports(library):
    return {line.split()[-1] for line in run("nm", "-D", "--defined-only", library).splitlines()}


@pytest.fixture(scope="module")
def wheel():
    spec = importlib.util.find_spec("openvino")
    root = Path(spec.origin).parent if spec else Path("missing")
    libraries = list(root.glob("libs/libopenvino_c.so*"))
    if not libraries:
        pytest.skip("needs an openvino wheel with the C library")
    return root / "include", libraries[0]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    runpy.run_path(str(PROGRAMS / "api_files.py"))["write"](folder)
    return folder


def test_exports_are_what_the_headers_declare():
    text = "".join(header.read_text() for header in OUR_HEADERS.rglob("*.h"))
    declared = re.findall(r"^OPENVINO_C_(?:API|VAR)\(.*?\)\s+(\w+)", text, re.MULTILINE)
    assert exports(OUR_LIBRARY) == set(declared)


def test_exports_and_keys_equal_openvinos(wheel):
    theirs = {name for name in exports(wheel[1]) if name.startswith("ov_")}
    assert {name for name in exports(OUR_LIBRARY) if name.startswith("ov_")} == theirs
    libraries = ctypes.CDLL(OUR_LIBRARY), ctypes.CDLL(wheel[1])
    for key in (name for name in theirs if name.startswith("ov_property_key_")):
        ours, real = (ctypes.c_char_p.in_dll(library, key).value for library in libraries)
        assert ours == real


def test_signatures_equal_openvinos(wheel):
    """C refuses to declare a name again with another type."""
    again = re.findall(r"extern [^;]*;", declarations(wheel[0]))
    assert len(again) >= 177 + 44
    code = EVERY_HEADER + "\n".join(again)
    run(*CC, f"-I{OUR_HEADERS}", "-Werror", "-fsyntax-only", "-xc", "-", input=code)


def test_enums_and_structs_equal_openvinos(wheel, tmp_path):
    text = declarations(wheel[0])
    enums = re.compile(r"enum \w* ?\{(.*?)\}")
    facts = [name for body in enums.findall(text) for name in re.findall(r"\b[A-Z]\w*", body)]
    structs = re.findall(r"typedef struct \w* ?\{(.*?)\} (\w+);", enums.sub("int", text))
    for body, name in structs:
        fields = re.findall(r"(\w+)(?:\)\([^;]*\))?;", body)
        facts += [f"sizeof({name})", *(f"offsetof({name}, {field})" for field in fields)]
    assert len(structs) == 12
    prints = "".join(f'printf("{fact} %d\\n", (int){fact});' for fact in facts)
    source = tmp_path / "facts.c"
    source.write_text(f"#include <stddef.h>\n{EVERY_HEADER}int main(void) {{ {prints} }}")
    ours, theirs = (
        run(link(source, headers, OUR_LIBRARY, tmp_path / "facts"))
        for headers in (OUR_HEADERS, wheel[0])
    )
    assert ours.splitlines() == theirs.splitlines()


def test_one_program_prints_the_same_on_both_libraries(wheel, models, tmp_path):
    program = link(PROGRAMS / "parity.c", *wheel, tmp_path / "parity")
    (tmp_path / wheel[1].name).symlink_to(OUR_LIBRARY)
    swapped = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert str(tmp_path / wheel[1].name) in run("ldd", program, env=swapped)
    ours = run(program, models, env=swapped).splitlines()
    assert ours == run(program, models).splitlines()
    assert ours[-1] == "done"


@pytest.mark.parametrize("name", ["api", "async", "state"])
def test_c_programs(name, models, tmp_path):
    run(link(PROGRAMS / f"test_{name}.c", OUR_HEADERS, OUR_LIBRARY, tmp_path / name), models)


def test_the_program_in_the_manual(models, tmp_path):
    source = tmp_path / "main.c"
    source.write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)[1])
    program = link(source, OUR_HEADERS, OUR_LIBRARY, tmp_path / "main")
    assert run(program, models / "affine.onnx") == "3\n"


def test_the_headers_are_also_cxx():
    text = "".join(f'#include "{header}"\n' for header in OUR_HEADERS.rglob("*.h"))
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    run("c++", f"-I{OUR_HEADERS}", "-Wall", "-Werror", "-fsyntax-only", "-xc++", "-", input=text)


@pytest.mark.models
def test_the_examples_embed_sentences(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    model = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    vectors = []
    for tokens in ([1037, 4937, 7719, 2006, 1996, 13523], [1996, 18401, 2003, 8345]):
        ids = np.array([[101, *tokens, 102]])
        feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = run_ort(model, feeds)[0][0].mean(0)
        vectors.append(mean / np.linalg.norm(mean))
    in_c = [link(ROOT / "examples/embed.c", OUR_HEADERS, OUR_LIBRARY, tmp_path / "embed")]
    for command in (in_c, [sys.executable, ROOT / "examples/embed_ctypes.py", OUR_LIBRARY]):
        assert float(run(*command, model).split()[-1]) == pytest.approx(np.dot(*vectors), abs=2e-4)


def functions_with_pointers():
    text = "".join(header.read_text() for header in (OUR_HEADERS / "openvino").rglob("*.h"))
    for result, name, listed in re.findall(r"OPENVINO_C_API\((.*?)\)\s+(\w+)\(([^;#]*?)\);", text):
        parameters = [" ".join(part.split()) for part in listed.split(",") if "..." not in part]
        if "*" in listed:
            yield pytest.param(result, name, parameters, id=name)


def fresh_handles(path):
    """A working handle of each type, by the name of the type. Tests may leak them."""
    made = {}

    def make(kind, function, *args):
        out = ffi.new(f"ov_{kind}_t **")
        assert getattr(lib, f"ov_{function}")(*args, out) == 0
        made[f"ov_{kind}_t"] = out[0]
        return out[0]

    core = make("core", "core_create")
    model = make("model", "core_read_model", core, path, ffi.NULL)
    compiled = make("compiled_model", "core_compile_model_props", core, model, b"CPU", 0, ffi.NULL)
    make("infer_request", "compiled_model_create_infer_request", compiled)
    make("output_port", "model_input", model)
    make("output_const_port", "model_const_input", model)
    make("tensor", "tensor_create", lib.F32, (0, ffi.NULL))
    make("layout", "layout_create", b"NC")
    ppp = make("preprocess_prepostprocessor", "preprocess_prepostprocessor_create", model)
    for side in ("input", "output"):
        info = make(f"preprocess_{side}_info", f"preprocess_prepostprocessor_get_{side}_info", ppp)
        make(f"preprocess_{side}_tensor_info", f"preprocess_{side}_info_get_tensor_info", info)
    info = made["ov_preprocess_input_info_t"]
    make("preprocess_input_model_info", "preprocess_input_info_get_model_info", info)
    make("preprocess_preprocess_steps", "preprocess_input_info_get_preprocess_steps", info)
    return {**made, "ov_remote_context_t": ffi.cast("ov_remote_context_t *", core)}


def plausible(parameter, handles, path):
    """An argument that is not NULL, and that lets the call get as far as the others."""
    kind, stars, name = re.fullmatch(r"(?:const )?(\w+) (\**)(\w+)", parameter).groups()
    if not stars:
        if "shape" in kind:
            return ffi.new(f"{kind} *")[0]
        return (
            (1, 1)
            if kind == "ov_rank_t"
            else int(not name.endswith(("args_size", "num_properties")))
        )
    if stars == "*" and kind in handles:
        return handles[kind]
    if stars == "*" and kind in ("char", "wchar_t"):
        text = {"device_name": b"CPU", "tensor_name": b"x"}.get(name, path)
        return ffi.new(f"{kind}[]", text if kind == "char" else text.decode())
    return ffi.new("char[8]" if (kind, stars) == ("void", "*") else f"{kind} {stars}")


MAY_BE_NULL = (
    r"read_model.* (bin_path|weights)|compile_model(?!_with).* device_name|context.* properties"
)


@pytest.mark.parametrize(("result", "name", "parameters"), list(functions_with_pointers()))
def test_null_in_each_position(result, name, parameters, models):
    path = os.fsencode(models / "scalar.onnx")
    handles = fresh_handles(path)
    for index, parameter in enumerate(parameters):
        if "*" not in parameter:
            continue
        args = [plausible(other, handles, path) for other in parameters]
        args[index] = ffi.NULL
        if parameter.endswith("*properties"):
            args[index - 1] = 1
        returned = getattr(lib, name)(*args)
        if result != "ov_status_e":
            assert not returned
        elif re.search(MAY_BE_NULL, f"{name} {parameter.split('*')[-1]}"):
            assert returned != lib.INVALID_C_PARAM, parameter
        else:
            assert returned == lib.INVALID_C_PARAM, parameter
            assert ffi.string(ffi.gc(lib.ov_get_last_err_msg(), lib.ov_free))
