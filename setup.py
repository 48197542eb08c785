"""Builds libpyov.so and its cffi binding. The metadata is in pyproject.toml."""

import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CC = shlex.split(os.environ.get("CC", "cc"))
CFLAGS = shlex.split(os.environ.get("CFLAGS", ""))
LDFLAGS = shlex.split(os.environ.get("LDFLAGS", ""))
COMMON = [
    *("-std=c11", "-D_GNU_SOURCE", "-Iinclude", "-Icsrc", "-fPIC", "-pthread"),
    *("-fvisibility=hidden", "-fno-math-errno", "-ffp-contract=off"),
]
# Packages drop symbols and unwind tables, a fifth of their size, unless CFLAGS asks for -g.
SLIM = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
# Outside the kernels, code is optimised for size, but for functions marked HOT and these files,
# which every plan, every inference or the heaviest layers run through.
FAST = re.compile(
    r"csrc/(base/(arena|checksum|shape|threads)|graph/(graph|known_values|node|rewrite)"
    r"|runtime/(direct|executor|plan_run|request)|api/pyov_call|kernels/sparse_column"
    r"|passes/(balance|pack_dense)|ops/(attention|byte_windows|convolution|copy|gemm|matmul"
    r"|image_(direct|layer|maps|norm|rows)|integer_product|winograd))\.c"
)
# These loops are so short that one takes up to a third longer if it crosses a cache line.
ALIGNED = ("sparse_kernels.c", "sparse_column.c")
# What only reads and rewrites graphs, or sets things up, gives up more speed for size.
COLD = re.compile(
    r"csrc/(formats/|passes/|api/(?!pyov_weaver|ov_infer|async)|graph/(layout|output_bounds)"
    r"|loom/(loom|port_axes|wire)\.c|runtime/(compiled_model|program)|ops/(control|elementwise"
    r"|image_(ops|schedule)|interpolate|operands|pad|recurrent|slice|transpose|window|winograd_))"
)
# These have so many small functions and loops that Clang's -O2 adds an eighth in padding.
PADDED = ("convert_kernels.c", "map_kernels.c", "reduce_kernels.c")
# The portable kernels, which few CPUs come to run, are left rolled up but for these.
UNROLLED = ("gemm_kernels.c", "image_kernels.c")
# Kernels say themselves what to unroll. -O3 would peel and clone them to a third more code.
GCC_KERNEL = ["-ftree-vectorize", "-fvect-cost-model=dynamic"]
GCC_FAST = ["-O2", "-falign-functions=1", "-falign-jumps=1"]
# What Python calls for each inference or tree. These get compiled wrappers; the rest share libffi,
# which takes a little longer for each call and a quarter of the space.
FREQUENT = re.compile(
    r"pyov_(call_(?!create|free)|job_|outputs_|weaver_(call|constant|named|record|reduce|row|run))"
    r"|pyov_(weaver_add_outputs|kernel_run|batcher_submit|tensor_get_info|tensor_pin)"
    r"|ov_infer_request_(wait|[gs]et_\w+_by_index)|ov_tensor_(create|free)"
)
PYTHON_H = f"-I{sysconfig.get_paths()['include']}"
# Not setuptools' build_temp, which an editable install throws away.
OBJECTS = Path("build", f"temp.{sysconfig.get_platform()}-{sys.implementation.cache_tag}")
LINK_LIBRARY = [
    "-Wl,-soname,libpyov.so,-z,defs,-z,nodelete,--version-script=csrc/exports.map",
    *("-Wl,-Bsymbolic-functions", "-lexpat", "-lm"),
]

AVX2 = ["-DKERNEL_AVX2", "-mavx2", "-mfma", "-mf16c"]
AVX512 = ["-DKERNEL_AVX512", "-mfma", "-mf16c", *(f"-mavx512{x}" for x in ("f", "bw", "dq", "vl"))]
# With generic tuning, GCC spills integers to vector registers and reloads operands of the tiles.
AVX512 += ["-mtune=skylake-avx512", "-mprefer-vector-width=512"]
BASE_SETS = {"x86_64": {"avx2": AVX2, "avx512": AVX512}, "aarch64": {"neon": ["-DKERNEL_NEON"]}}
DOT_SETS = {
    "x86_64": {
        "avx2_vnni": [*AVX2, "-mavxvnni"],
        "avx512_vnni": [*AVX512, "-mavx512vnni"],
        "avx512_bf16": [*AVX512, "-mavx512vnni", "-mavx512bf16"],
    },
    "aarch64": {"neon_dot": ["-DKERNEL_NEON", "-march=armv8.2-a+dotprod"]},
}


def files(folder: str, pattern: str) -> list[Path]:
    return sorted(Path(folder).rglob(pattern))


def run(*command: object, stdin: str | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"error: this failed: {shlex.join(words)[:400]}")
    return done.stdout


def require(what: str, debian: str, fedora: str, code: str, *flags: str) -> None:
    """Stop with the name of the package to install, unless the compiler accepts `code`."""
    command = [*CC, *CFLAGS, *flags, "-fsyntax-only", "-xc", "-"]
    try:
        subprocess.run(command, input=code, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as problem:
        detail = getattr(problem, "stderr", problem)
        advice = f"`apt install {debian}` (Debian, Ubuntu) or `dnf install {fedora}` (Fedora)"
        raise SystemExit(f"{detail}\nerror: building pyov needs {what}: run {advice}") from None


def machine() -> str:
    return run(*CC, "-dumpmachine").split("-")[0]


def check_toolchain() -> None:
    compiler = ("a C compiler, GCC 11 or Clang 14 at least", "build-essential", "gcc")
    require(*compiler, "#include <stdio.h>")
    newest = [flag for flags in DOT_SETS.get(machine(), {}).values() for flag in flags]
    require(*compiler, "extern int x;", *newest)
    require("expat's headers", "libexpat1-dev", "expat-devel", "#include <expat.h>")
    require("Python's headers", "python3-dev", "python3-devel", "#include <pyconfig.h>", PYTHON_H)


def build_id() -> str:
    """A hash of the C sources, which tells one build's compiled graphs from another's."""
    digest = hashlib.sha256()
    for path in files("csrc", "*.[ch]"):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]


@functools.cache
def instruction_sets(*, dot: bool) -> dict[str, list[str]]:
    """What a kernel file is compiled for, with the flags for each."""
    steps = DOT_SETS.get(machine(), {}) if dot else {}
    return {"generic": [], **BASE_SETS.get(machine(), {}), **steps}


@functools.cache
def predefined_macros() -> str:
    return run(*CC, "-dM", "-E", "-xc", "-", stdin="")


@functools.cache
def optimisation(level: Literal["kernel", "fast", "small", "cold"]) -> list[str]:
    if "__clang__" in predefined_macros():
        return {"kernel": ["-O2", "-fno-unroll-loops"], "cold": ["-Oz"]}.get(level, ["-Os"])
    x86 = machine() == "x86_64"
    if level in ("kernel", "fast"):
        flags = [*GCC_FAST, *(GCC_KERNEL if level == "kernel" else [])]
    else:
        flags = ["-Os" if "__GNUC__ 11\n" in predefined_macros() else "-Oz"]
        # For size, GCC would turn memcpy into `rep movsb`, which is slow on short blocks.
        flags += ["-mstringop-strategy=libcall"] if x86 and level == "small" else []
    return [*flags, "-malign-data=abi"] if x86 else flags


def alignment(source: Path) -> list[str]:
    return ["-falign-loops=64"] if source.name in ALIGNED else []


def kernel_flags(source: Path, isa: str) -> list[str]:
    if isa != "generic":
        if source.name in PADDED and "__clang__" in predefined_macros():
            return ["-Os"]
        return [*optimisation("kernel"), *alignment(source)]
    if source.name in UNROLLED:
        return optimisation("small")
    return [*optimisation("cold"), "-DKERNEL_COMPACT"]


def units() -> list[tuple[Path, str, list[str]]]:
    """Each object of the library as its source, its variant and its own flags."""
    found = []
    for source in files("csrc", "*.c"):
        name = source.as_posix()
        if name.endswith("_kernels.c"):
            for isa, flags in instruction_sets(dot=name.endswith("_dot_kernels.c")).items():
                own = [*kernel_flags(source, isa), f"-DKERNEL_ISA={isa}", *flags]
                found.append((source, isa, own))
        elif source.name == "build_id.c":
            found.append((source, "", [f'-DPYOV_BUILD_ID="{build_id()}"']))
        elif FAST.match(name):
            found.append((source, "", [*optimisation("fast"), *alignment(source)]))
        else:
            cold = COLD.match(name) and "HOT " not in source.read_text()
            found.append((source, "", optimisation("cold" if cold else "small")))
    return found


def is_current(target: Path, command: list[str]) -> bool:
    """Whether `command` made `target`, and nothing that it read has changed since."""
    try:
        read = target.with_suffix(".d").read_text().replace("\\\n", " ").split(":", 1)[1].split()
        newest = max(os.stat(path).st_mtime_ns for path in read)
        same = target.with_suffix(".command").read_text() == shlex.join(command)
        return same and target.stat().st_mtime_ns > newest
    except OSError:
        return False


def compile_object(source: Path, target: Path, flags: list[str]) -> Path:
    command = [*CC, *flags, "-MMD", "-c", str(source), "-o", str(target)]
    if not is_current(target, command):
        target.parent.mkdir(parents=True, exist_ok=True)
        run(*command)
        target.with_suffix(".command").write_text(shlex.join(command))
    return target


def compile_library(
    folder: Path, wanted: Callable[[Path], bool] = bool, extra: Sequence[str] = ()
) -> list[Path]:
    """The objects of those sources that are `wanted`, brought up to date in `folder`."""

    def compile_unit(unit: tuple[Path, str, list[str]]) -> Path:
        source, variant, flags = unit
        target = folder / variant / source.with_suffix(".o")
        return compile_object(source, target, [*COMMON, *flags, *extra, *CFLAGS])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compile_unit, [unit for unit in units() if wanted(unit[0])]))


def public_includes() -> str:
    headers = [Path("include/openvino/c/openvino.h"), *files("include/pyov", "*.h")]
    return "".join(f'#include "{h.relative_to("include")}"\n' for h in headers if h.exists())


def as_pointer_unless_frequent(function: re.Match[str]) -> str:
    result, name, parameters = function.groups()
    return function[0] if FREQUENT.match(name) else f"static {result}(*const {name})({parameters});"


def without_unused(cdef: str) -> str:
    """A package binds only the functions and variables that its Python code names."""
    used = set(re.findall(r"\w+", "".join(path.read_text() for path in files("pyov", "*.py"))))
    symbol = r"^(?!typedef)\w[\w *]*?\s*\b((?:py)?ov_\w+)(\([^;]*\))?;"
    return re.sub(symbol, lambda found: found[0] * (found[1] in used), cdef, flags=re.MULTILINE)


def declarations(folder: Path, *, whole: bool) -> str:
    """The public headers as cffi reads them: preprocessed, with empty system headers."""
    folder.mkdir(parents=True, exist_ok=True)
    text = "".join(header.read_text() for header in files("include", "*.h"))
    for name in re.findall(r"#\s*include <([\w.]+)>", text):
        (folder / name).touch()
    options = ["-E", "-P", "-nostdinc", "-Iinclude", f"-I{folder}", "-D__attribute__(x)="]
    macros = sorted(set(re.findall(r"^#define (\w+) +\(?-?\d+\)?$", text, re.MULTILINE)))
    callbacks = "".join(path.read_text() for path in files("pyov", "_callbacks.h"))
    code = run(*CC, *options, "-xc", "-", stdin=public_includes())
    function = r"^(?!typedef)(\w[\w *]*?\s*)\b((?:py)?ov_\w+)\(([^;]*)\);"
    code = code if whole else without_unused(code)
    code = re.sub(function, as_pointer_unless_frequent, code, flags=re.MULTILINE)
    return code + "".join(f"#define {name} ...\n" for name in macros) + callbacks


def slim_link() -> list[str]:
    """Packed relocations take a fortieth of the space, but older loaders cannot read them."""
    libc, version = platform.libc_ver()
    packs = libc == "glibc" and [int(part) for part in version.split(".")[:2]] >= [2, 36]
    packed = ["-Wl,-z,pack-relative-relocs"] if packs and machine() == "x86_64" else []
    return ["-s", "-Wl,--hash-style=gnu,-z,noseparate-code", *packed]


class Build(build_ext):
    slim = False

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.rsplit(".", 1)[-1] == "libpyov":
            return os.path.join(*fullname.split(".")) + ".so"
        return str(super().get_ext_filename(fullname))  # type: ignore[no-untyped-call]

    def build_extensions(self) -> None:
        check_toolchain()
        temp, extra = (OBJECTS / "slim", SLIM) if self.slim else (OBJECTS, [])
        library = Path(self.get_ext_fullpath("pyov.libpyov"))
        library.parent.mkdir(parents=True, exist_ok=True)
        link = [*CC, *CFLAGS, "-shared", "-pthread", *(slim_link() if self.slim else []), *LDFLAGS]
        run(*link, *compile_library(temp, extra=extra), *LINK_LIBRARY, "-o", library)
        binding = self.get_ext_fullpath("pyov._ffi")
        run(*link, self.compile_binding(temp, extra), library, "-Wl,-rpath,$ORIGIN", "-o", binding)

    def compile_binding(self, temp: Path, extra: Sequence[str]) -> Path:
        import cffi

        cdef = declarations(temp / "empty", whole=not self.slim)
        source = temp / f"_ffi_{hashlib.sha256(cdef.encode()).hexdigest()[:16]}.c"
        if not source.exists():
            ffi = cffi.FFI()
            ffi.cdef(cdef)
            ffi.set_source("pyov._ffi", public_includes(), compiler_verbose=False)
            ffi.emit_c_code(str(source))
        flags = ["-Os", "-fPIC", "-fno-plt", "-Iinclude", PYTHON_H]
        flags += ["-DNDEBUG", "-DPy_LIMITED_API=0x030A0000"]
        return compile_object(source, source.with_suffix(".o"), [*flags, *extra])

    def run(self) -> None:
        self.slim = not self.inplace and not any(flag.startswith("-g") for flag in CFLAGS)
        super().run()
        headers = Path(self.get_ext_fullpath("pyov.libpyov")).parent / "include"
        shutil.rmtree(headers, ignore_errors=True)
        shutil.copytree("include", headers)

    def get_output_mapping(self) -> dict[str, str]:
        headers = {str(Path(self.build_lib, "pyov", h)): str(h) for h in files("include", "*.h")}
        return {**super().get_output_mapping(), **headers}


if __name__ == "__main__":
    setup(
        ext_modules=[
            Extension("pyov.libpyov", []),
            Extension("pyov._ffi", [], py_limited_api=True),
        ],
        cmdclass={"build_ext": Build},
        options={"bdist_wheel": {"py_limited_api": "cp310"}},
    )
