"""Builds the packages with Clang, installs each away from the checkout, and uses it.

    python ci/packages.py [PYTHON...]

Each PYTHON is another interpreter on which to try the same wheel. The library is compiled once:
ccache serves the later builds. Needs the "package" extra, Clang, ccache, Git and pkg-config.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import onnx

ROOT = Path(__file__).resolve().parent.parent
CONSUMER = ROOT / "ci/consumer"
SIZE_LIMIT = 3_000_000
MODEL = """
    <ir_version: 8, opset_import: ["" : 17]>
    model (float[1, 4] x) => (float[1, 2] y) <float[4, 2] w = {1, 0, 0, 1, 2, 0, 0, 3}> {
        y = MatMul(x, w)
    }"""
EXPECTED = [7, 14]  # for the input [1, 2, 3, 4]
FROM_PYTHON = "import pyov; print(pyov.compile_model('model.onnx')([[1, 2, 3, 4]])[0][0].tolist())"


def run(*command: object, **environment: object) -> str:
    words = [str(word) for word in command]
    settings = {**os.environ, **{name: str(value) for name, value in environment.items()}}
    done = subprocess.run(words, env=settings, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stdout}{done.stderr}\nthis failed: {shlex.join(words)}")
    return done.stdout.strip()


def expect(claim: str, holds: object) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def expect_result(way: str, *command: object, **environment: object) -> None:
    expect(f"runs a model {way}", json.loads(run(*command, **environment)) == EXPECTED)


def commit_working_tree(repository: Path) -> None:
    """What Git would see of the checkout, uncommitted changes included."""
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in (name for name in listed.split("\0") if (ROOT / name).is_file()):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=ci", "-c", "user.email=ci@localhost"]
    run(*git, "init", "-q")
    run(*git, "add", "-A")
    run(*git, "commit", "-qm", "Snapshot")


class Installation:
    def __init__(self, name: str, python: str = sys.executable) -> None:
        run(python, "-m", "venv", "--without-pip", name)
        self.python, self.pyov = (Path(name, "bin", tool).absolute() for tool in ("python", "pyov"))

    def install(self, source: object) -> None:
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        run(*pip, "uninstall", "-y", "pyov")
        run(*pip, "install", "--compile", source)

    def config(self, *options: str) -> Any:
        return json.loads(run(self.pyov, "config", "--json", *options))

    def check_python(self, source: str) -> None:
        expect_result(f"from Python ({source})", self.python, "-c", FROM_PYTHON)
        expect_result("through ctypes", self.python, CONSUMER / "through_ctypes.py", "model.onnx")
        report = json.loads(run(self.pyov, "run", "model.onnx", "-i", "x=[[1,2,3,4]]", "--json"))
        expect("runs a model from the command line", report["outputs"][0]["values"] == [EXPECTED])

    def check_c(self) -> None:
        config, cc = self.config(), ["gcc", CONSUMER / "consumer.c", "-o", "consumer"]
        search = {"PKG_CONFIG_PATH": config["pkgconfig-dir"]}
        for way, flags in {
            "pyov config": run(self.pyov, "config", "--cflags", "--libs"),
            "pkg-config": run("pkg-config", "--cflags", "--libs", "pyov", **search),
        }.items():
            run(*cc, *shlex.split(flags))
            expect_result(f"from C, through {way}", "./consumer", "model.onnx")
        version = run("pkg-config", "--modversion", "pyov", **search)
        expect("pyov.pc has the version", run(self.pyov, "--version") == f"pyov {version}")

        with tempfile.TemporaryDirectory() as scratch:
            run("cmake", "-S", CONSUMER, "-B", scratch, f"-Dpyov_DIR={config['cmake-dir']}")
            run("cmake", "--build", scratch)
            expect_result("from C, through CMake", f"{scratch}/consumer", "model.onnx")
            stand_in = self.config("--openvino-dir", f"{scratch}/lib")["openvino-dir"]
            run(*cc, f"-I{config['include']}", f"-L{stand_in}", "-lopenvino_c")
            expect_result("as libopenvino_c", "./consumer", "model.onnx", LD_LIBRARY_PATH=stand_in)

    def check_contents(self) -> None:
        package = Path(self.config()["library"]).parent
        files = [file for folder in package.parent.glob("pyov*") for file in folder.rglob("*")]
        sizes = {file: file.stat().st_size for file in [*files, self.pyov] if file.is_file()}
        total = sum(sizes.values())
        bytecode = sum(size for file, size in sizes.items() if file.suffix == ".pyc")
        claim = f"takes {total:,} bytes installed, of which {bytecode:,} are bytecode"
        expect(f"{claim}; the limit is {SIZE_LIMIT:,}", bytecode and total < SIZE_LIMIT)
        expect("is typed", (package / "py.typed").exists())
        expect("carries its licence", any(file.name == "LICENSE" for file in files))


def check_advice(source: Path, package: str, **environment: str) -> None:
    command = [sys.executable, "setup.py", "build_ext"]
    done = subprocess.run(
        command, cwd=source, env={**os.environ, **environment}, capture_output=True
    )
    expect(f"a build that needs {package} says so", f"apt install {package}" in str(done.stderr))


def main(scratch: Path, other_pythons: list[str]) -> None:
    os.chdir(scratch)
    os.environ.pop("PYTHONPATH", None)
    os.environ.update(CC="ccache clang", CFLAGS="-Wall -Wextra -Werror")
    os.environ.setdefault("CCACHE_DIR", str(scratch / "ccache"))
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
    source = scratch / "source"
    commit_working_tree(source)

    Path("expat.h").write_text("#error as if this header were missing\n")
    check_advice(source, "libexpat1-dev", CFLAGS=f"-I{scratch}")
    check_advice(source, "build-essential", CC=str(scratch / "no-compiler"))

    run(sys.executable, "-m", "build", "--outdir", "dist", source)  # the wheel comes from the sdist
    (sdist,), (plain,) = Path("dist").glob("*.tar.gz"), Path("dist").glob("*.whl")
    run(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", "repaired", plain)
    (wheel,) = Path("repaired").glob("*.whl")
    expect(f"auditwheel gives {wheel.name}", "cp310-abi3-manylinux" in wheel.name)

    here = Installation("venv")
    for kind, package in {"wheel": wheel, "sdist": sdist, "Git": f"git+{source.as_uri()}"}.items():
        here.install(package)
        here.check_python(kind)
        here.check_c()
        here.check_contents()
    for number, python in enumerate(other_pythons):
        other = Installation(f"venv{number}", python)
        other.install(wheel)
        other.check_python(f"the same wheel on {run(python, '--version')}")
        other.check_contents()


if __name__ == "__main__":
    pythons = [os.path.abspath(shutil.which(name) or name) for name in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), pythons)
