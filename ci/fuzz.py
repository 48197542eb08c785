"""Runs the fuzz targets in tests/fuzz under ASan and UBSan.

    python ci/fuzz.py [--seconds N] [--corpus FOLDER] [NAME...]

By default each target makes a short run from fresh seeds, the same one each time. For a long run,
fill a folder with `python tests/fuzz/seeds.py FOLDER --all` and give it as the corpus, which then
grows. An input that fails is left in build/sanitize, where fuzz_NAME replays it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from c_tests import ROOT, SETTINGS, TARGETS, build_script, link

FOLDER = Path("build/sanitize")
SHARED = [Path("tests/fuzz/exercise.c"), Path("tests/fuzz/mutation.c")]
LIMITS = ["-max_len=16384", "-timeout=25", "-malloc_limit_mb=256", "-rss_limit_mb=2048"]
LIMITS += ["-entropic=0"]  # with this many branches, that schedule takes most of the time
# Counted, not timed, and blind to compared values, so that it repeats.
SHORT_RUN = ["-runs=5000", "-seed=1", "-use_cmp=0", "-use_memmem=0", "-reload=0"]


def build_targets(names: list[str]) -> list[Path]:
    target = TARGETS["sanitize"]
    build = build_script(target)
    rest = [*build.compile_library(FOLDER), *target.libraries, "-fsanitize=fuzzer"]
    rest.append("-no-pie")  # hashes of addresses steer some branches, so those must repeat too
    sources = [Path(f"tests/fuzz/fuzz_{name}.c") for name in names]
    sources = sources or build.files("tests/fuzz", "fuzz_*.c")
    for source in sources:
        link(build, FOLDER / source.stem, [source, *SHARED], rest)
    return [FOLDER / source.stem for source in sources]


def survives(program: Path, corpus: Path, options: list[str]) -> bool:
    inputs = corpus / program.name.removeprefix("fuzz_")
    command = [str(program), str(inputs), *LIMITS, f"-artifact_prefix={program}-", *options]
    settings = {**SETTINGS, **os.environ}
    done = subprocess.run(command, env=settings, stderr=subprocess.PIPE, check=False)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(
        f"{program.name}:", "\n".join(lines[-100:] if done.returncode else lines[-2:]), flush=True
    )
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=900, help="for each target, with --corpus")
    parser.add_argument("--corpus", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*")
    chosen = parser.parse_args()
    os.chdir(ROOT)
    programs = build_targets(chosen.names)
    options = [f"-max_total_time={chosen.seconds}"] if chosen.corpus else SHORT_RUN
    with tempfile.TemporaryDirectory() as fresh:
        if not chosen.corpus:
            subprocess.run([sys.executable, "tests/fuzz/seeds.py", fresh], check=True)
        results = [survives(program, chosen.corpus or Path(fresh), options) for program in programs]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
