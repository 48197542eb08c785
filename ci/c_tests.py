"""Builds the programs in tests/c with the library's own objects, and runs them.

    python ci/c_tests.py sanitize|neon [NAME...]

Each tests/c/test_NAME.c is a program that gets a scratch folder as its argument, and fails by its
exit status. If tests/c/NAME_files.py exists, it is run first to fill that folder.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
WARNINGS = "-Wall -Wextra -Werror"
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


@dataclass(frozen=True)
class Target:
    compiler: str
    flags: str
    libraries: tuple[str, ...]
    wanted: Callable[[Path], bool]
    """Which of the library's sources to link."""
    only: str
    """Which programs can be linked from those."""
    emulator: tuple[str, ...] = ()


def _needs_no_expat(source: Path) -> bool:
    return not any(source.is_relative_to(folder) for folder in ("csrc/formats/ir", "csrc/api"))


TARGETS = {
    "sanitize": Target(
        os.environ.get("CC", "cc"),
        f"-O1 -g1 {SANITIZERS} -DPYOV_FAULT_INJECTION",
        ("-lexpat", "-lm"),
        wanted=bool,
        only="*",
    ),
    "neon": Target(
        "aarch64-linux-gnu-gcc",
        "",
        ("-static", "-lm"),
        wanted=_needs_no_expat,
        only="models",
        emulator=("qemu-aarch64", "-cpu", "max"),
    ),
}


def _build_script(target: Target) -> ModuleType:
    """setup.py, which reads its compiler and flags when it is imported."""
    os.environ.update(CC=target.compiler, CFLAGS=f"{target.flags} {WARNINGS}")
    sys.path.insert(0, str(ROOT))
    return importlib.import_module("setup")


def _instruction_sets(build: ModuleType, source: Path) -> list[str]:
    """test_models runs under each; a set that the CPU lacks falls back to the one before it."""
    return build.instruction_sets(dot=True) if source.stem == "test_models" else [""]


def _passes(build: ModuleType, target: Target, source: Path, program: Path) -> bool:
    script = source.with_name(f"{source.stem.removeprefix('test_')}_files.py")
    with tempfile.TemporaryDirectory() as scratch:
        if script.exists():
            subprocess.run([sys.executable, script, scratch], check=True)
        settings = {"ASAN_OPTIONS": "allocator_may_return_null=1", **os.environ}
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
    build = _build_script(target)
    objects = build.compile_library(folder, target.wanted)

    named = [Path(f"tests/c/test_{name}.c") for name in chosen.names]
    failed = False
    for source in named or build.files("tests/c", f"test_{target.only}.c"):
        program, flags = folder / source.stem, [*build.COMMON, *build.CFLAGS]
        own = build.compile_object(source, program.with_suffix(".o"), flags)
        build.run(*build.CC, *flags, own, *objects, *target.libraries, "-o", program)
        passed = _passes(build, target, source, program)
        print(f"{source}: {'passed' if passed else 'FAILED'}", flush=True)
        failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
