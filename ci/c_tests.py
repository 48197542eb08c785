"""Builds the programs in tests/c with the library's own objects, and runs them.

    python ci/c_tests.py sanitize|threads|neon [NAME...]

Each tests/c/test_NAME.c is a program that gets a scratch folder as its argument, and fails by its
exit status. If tests/c/NAME_files.py exists, it is run first to fill that folder. A program
replaces a function of the library's by defining it as __wrap_NAME.
"""

import argparse
import importlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
WARNINGS = "-Wall -Wextra -Werror"
# The fuzz targets link the same objects.
SANITIZERS = (
    "-fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link"
    " -fsanitize-coverage-ignorelist=tests/fuzz/no_coverage.txt"
    " -Wno-builtin-macro-redefined '-D_Pragma(x)='"  # unrolled kernels take minutes to instrument
)
SETTINGS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0",
}


@dataclass(frozen=True)
class Target:
    compiler: str
    flags: str
    libraries: tuple[str, ...]
    wanted: Callable[[Path], bool]
    """Which of the library's sources to link."""
    only: tuple[str, ...]
    """Which programs to run."""
    emulator: tuple[str, ...] = ()


def _needs_no_expat(source: Path) -> bool:
    return not any(source.is_relative_to(folder) for folder in ("csrc/formats/ir", "csrc/api"))


TARGETS = {
    "sanitize": Target(
        "clang",
        f"-O1 -g1 {SANITIZERS} -DPYOV_FAULT_INJECTION",
        ("-lexpat", "-lm"),
        wanted=bool,
        only=("*",),
    ),
    "threads": Target(
        "cc",
        "-O1 -g1 -fsanitize=thread -DPYOV_FAULT_INJECTION",
        ("-lexpat", "-lm"),
        wanted=bool,
        only=("async", "threads", "loom*"),
    ),
    "neon": Target(
        "aarch64-linux-gnu-gcc",
        "",
        ("-static", "-lm"),
        wanted=_needs_no_expat,
        only=("models",),
        emulator=("qemu-aarch64", "-cpu", "max"),
    ),
}


def build_script(target: Target) -> ModuleType:
    """setup.py, which reads its compiler and flags when it is imported."""
    os.environ.update(CC=target.compiler, CFLAGS=f"{target.flags} {WARNINGS}")
    sys.path.insert(0, str(ROOT))
    return importlib.import_module("setup")


def link(build: ModuleType, program: Path, sources: list[Path], rest: list[object]) -> None:
    """`rest` is the library's objects and the linker's options."""
    flags = [*build.COMMON, *build.CFLAGS]
    own = [build.compile_object(s, program.parent / s.with_suffix(".o"), flags) for s in sources]
    wrapped = re.findall(r"__wrap_(\w+)", build.run("nm", *own))
    wraps = [f"-Wl,--wrap={name}" for name in wrapped]
    build.run(*build.CC, *flags, *own, *rest, *wraps, "-o", program)


def _instruction_sets(build: ModuleType, source: Path) -> list[str]:
    """test_models runs under each; a set that the CPU lacks falls back to the one before it."""
    return build.instruction_sets(dot=True) if source.stem == "test_models" else [""]


def _passes(build: ModuleType, target: Target, source: Path, program: Path) -> bool:
    script = source.with_name(f"{source.stem.removeprefix('test_')}_files.py")
    with tempfile.TemporaryDirectory() as scratch:
        if script.exists():
            subprocess.run([sys.executable, script, scratch], check=True)
        settings = {**SETTINGS, **os.environ}
        runs = [
            subprocess.run([*target.emulator, program, scratch], env={**settings, "PYOV_ISA": isa})
            for isa in _instruction_sets(build, source)
        ]
    return not any(run.returncode for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("names", nargs="*")
    chosen = parser.parse_args()
    os.chdir(ROOT)
    target, folder = TARGETS[chosen.target], Path("build", chosen.target)
    build = build_script(target)
    objects = build.compile_library(folder, target.wanted)

    named = [Path(f"tests/c/test_{name}.c") for name in chosen.names]
    failed = False
    every = [source for name in target.only for source in build.files("tests/c", f"test_{name}.c")]
    for source in named or every:
        program = folder / source.stem
        link(build, program, [source], [*objects, *target.libraries])
        passed = _passes(build, target, source, program)
        print(f"{source}: {'passed' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
