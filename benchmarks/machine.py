"""The machine that a benchmark runs on."""

import os
import platform
import re
import shlex
import subprocess
import tempfile
from pathlib import Path


def compile_c(source: str, program: Path, *flags: object) -> Path:
    """Build one of the C programs in this folder."""
    compiler = shlex.split(os.environ.get("CC", "cc"))
    file = Path(__file__).with_name(source)
    subprocess.run([*compiler, "-O3", file, "-o", program, *map(str, flags)], check=True)
    return program


def fma_peak(*, avx2: bool) -> float:
    """One core's f32 multiply-adds a second."""
    native = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
    flags = ["-mavx2", "-mfma"] if avx2 else [native]
    with tempfile.TemporaryDirectory() as scratch:
        program = compile_c("fma_peak.c", Path(scratch, "peak"), "-ffp-contract=fast", *flags)
        return float(subprocess.check_output([program]))


def description() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else platform.machine()}, {os.cpu_count()} cores"
