"""Process start to MiniLM's first result, from Python and C; and one small call from C."""

import argparse
import compileall
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pyov
from pyov.bench.engines import PEERS
from pyov.bench.table import figure, table
from pyov.bench.timing import TOLERANCE

from . import machine
from .report import times
from .workloads import BY_NAME

Command = Sequence[object]
CACHED = ", warm cache"


@dataclass
class Comparison:
    title: str
    unit: str
    figures: dict[str, float]
    target: float
    """For the best peer's figure over pyov's."""

    def cells(self) -> dict[str, str]:
        names = ("pyov", "pyov" + CACHED, "onnxruntime", "openvino", "openvino" + CACHED)
        ratios = {name: value / self.figures["pyov"] for name, value in self.figures.items()}
        plain = min(ratios[name] for name in PEERS if name in ratios)
        cached = ratios.get("openvino" + CACHED)
        return {
            "measure": f"{self.title} ({self.unit})",
            **{name: figure(self.figures.get(name)) for name in names},
            "ratio": times(plain),
            "if only the peers have a cache": times(cached and min(plain, cached)),
            "target": times(self.target),
        }


def _launch(command: Command) -> list[float]:
    return [float(word) for word in subprocess.check_output(list(map(str, command))).split()]


def _launch_and_time(command: Command) -> list[float]:
    start = time.monotonic()
    end, *rest = _launch(command)
    return [end - start, *rest]


def _medians(
    launch: Callable[[Command], list[float]], commands: Mapping[str, Command], rounds: int
) -> dict[str, list[float]]:
    """Of each figure that the commands print, in turns. The last figure is a result to compare."""
    results = {name: launch(command)[-1] for name, command in commands.items()}  # warms caches too
    if max(results.values()) - min(results.values()) > TOLERANCE:
        raise SystemExit(f"the results differ: {results}")
    runs = [{name: launch(command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: [statistics.median(each) for each in zip(*(run[name] for run in runs), strict=True)]
        for name in commands
    }


def _c_programs(source: str, scratch: Path) -> dict[str, Command]:
    """The same source, linked with each library."""
    spec = importlib.util.find_spec("openvino")
    assert spec and spec.origin, "openvino is not installed"
    libraries = {
        "pyov": Path(pyov.get_library()),
        "openvino": next(Path(spec.origin).parent.glob("libs/libopenvino_c.so*")),
    }
    programs: dict[str, Command] = {}
    for name, library in libraries.items():
        flags = (f"-I{pyov.get_include()}", library, f"-Wl,-rpath,{library.parent}")
        programs[name] = [machine.compile_c(source, scratch / f"{source}.{name}", *flags)]
    return programs


def _first_result(
    language: str, programs: Mapping[str, Command], targets: Sequence[float], rounds: int
) -> list[Comparison]:
    workload = BY_NAME["minilm16"]
    tokens = workload.feeds(1)[0]["input_ids"][0]
    with tempfile.TemporaryDirectory() as caches:
        commands = {}
        for name, program in programs.items():
            commands[name] = [*program, workload.path, "", *tokens]
            if name != "onnxruntime":
                commands[name + CACHED] = [*program, workload.path, Path(caches, name), *tokens]
        found = _medians(_launch_and_time, commands, rounds)
    ms = {name: seconds * 1e3 for name, (seconds, _, _) in found.items()}
    mb = {name: kib * 1024 / 1e6 for name, (_, kib, _) in found.items()}
    return [
        Comparison(f"First result from {language}", "ms", ms, targets[0]),
        Comparison(f"Peak memory from {language}", "MB", mb, targets[1]),
    ]


def _from_python(_: Path, rounds: int) -> list[Comparison]:
    compileall.compile_dir(Path(pyov.__file__).parent, quiet=1)  # as pip has done for the peers
    script = Path(__file__).with_name("first_result.py")
    engines = ("pyov", "onnxruntime", "openvino")
    programs = {name: [sys.executable, script, name] for name in engines}
    return _first_result("Python", programs, (2.5, 2), rounds)


def _from_c(scratch: Path, rounds: int) -> list[Comparison]:
    return _first_result("C, one thread", _c_programs("first_result.c", scratch), (10, 3), rounds)


def _small_call(scratch: Path, rounds: int) -> list[Comparison]:
    programs = _c_programs("small_call.c", scratch)
    commands = {name: [*program, BY_NAME["mlp"].path] for name, program in programs.items()}
    found = _medians(_launch, commands, rounds)
    figures = {name: seconds * 1e6 for name, (seconds, _) in found.items()}
    return [Comparison("Tiny MLP, one call from C", "µs", figures, 10)]


def main() -> None:
    parts = {"python": _from_python, "c": _from_c, "call": _small_call}
    parser = argparse.ArgumentParser("python -m benchmarks.startup", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    chosen = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for part in [chosen.only] if chosen.only else parts:
            results += parts[part](Path(scratch), chosen.rounds)
    print(table(list(results[0].cells()), [list(each.cells().values()) for each in results]))
    if chosen.json:
        document = {"format": 1, "comparisons": [asdict(each) for each in results]}
        chosen.json.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
