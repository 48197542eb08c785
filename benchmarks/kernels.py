"""Times the kernel library beside NumPy, SciPy and PyTorch, on one thread.

    python -m benchmarks.kernels [--all] [--only WORD] [--no-torch]

The contenders take turns, on two sets of inputs in alternation, and their results are compared
first. Each makes a new array for its result. Sparse operands are built beforehand.
"""

from __future__ import annotations

import argparse
import functools
import importlib
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import pyov
from pyov import ops

ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PYOV_NUM_THREADS"), "1")

Contenders = dict[str, Callable[[], Any]]


class Job(NamedTuple):
    name: str
    make: Callable[[np.random.Generator, Any], Contenders]
    target: float | None = None
    """The best peer's time over ours. Jobs with none should only be no slower."""


def in_top_k(rows: int, classes: int, dtype: str = "f4", target: float | None = None) -> Job:
    k = min(5, max(classes // 2, 1))

    def make(rng: np.random.Generator, torch: Any) -> Contenders:
        scores = (rng.random((rows, classes), np.float32) * 100).astype(dtype)
        targets, everyone = rng.integers(classes, size=rows), np.arange(rows)
        scores[everyone, targets] = 100  # a hit has to read its whole row, and a miss may not
        found: Contenders = {
            "pyov": lambda: ops.in_top_k(scores, targets, k),
            "NumPy": lambda: np.count_nonzero(scores > scores[everyone, targets, None], 1) < k,
        }
        if torch:
            s, t = torch.from_numpy(scores), torch.from_numpy(targets)[:, None]
            found["PyTorch"] = lambda: (s > s.gather(1, t)).sum(1) < k
        return found

    return Job(f"in_top_k {rows}x{classes} {np.dtype(dtype)}", make, target)


def product(
    shape: tuple[int, int],
    density: float,
    width: int,
    form: str = "csr",
    dtype: str = "f4",
    *,
    on_left: bool = True,
    target: float | None = None,
) -> Job:
    def make(rng: np.random.Generator, torch: Any) -> Contenders:
        matrix = importlib.import_module("scipy.sparse").random(*shape, density, form, dtype, rng)
        ours = pyov.SparseTensor.from_scipy(matrix)
        dense = rng.random((shape[1], width) if on_left else (width, shape[0])).astype(dtype)
        order = slice(None, None, 1 if on_left else -1)
        pairs = {"pyov": (ours, dense), "SciPy": (matrix, dense)}
        if torch:
            csr = matrix.tocsr()
            theirs = torch.sparse_csr_tensor(csr.indptr, csr.indices, csr.data, shape)
            layout = getattr(torch, f"sparse_{form}")
            pairs["PyTorch"] = theirs.to_sparse(layout=layout), torch.from_numpy(dense)
        return {name: _product_of(*pair[order]) for name, pair in pairs.items()}

    entries = f"{form.upper()} {shape[0]}x{shape[1]} at {density:.2%}"
    name = f"{entries} times {width} columns" if on_left else f"{width} rows times {entries}"
    return Job(f"{name} {np.dtype(dtype)}", make, target)


def _product_of(a: Any, b: Any) -> Callable[[], Any]:
    return lambda: a @ b


def binary(name: str, a: tuple[int, ...], b: tuple[int, ...], target: float | None = None) -> Job:
    def make(rng: np.random.Generator, torch: Any) -> Contenders:
        arrays = rng.random(a, np.float32), rng.random(b, np.float32)
        found: Contenders = {
            "pyov": functools.partial(getattr(ops, name), *arrays),
            "NumPy": functools.partial(getattr(np, name), *arrays),
        }
        if torch:
            tensors = map(torch.from_numpy, arrays)
            found["PyTorch"] = functools.partial(getattr(torch, name), *tensors)
        return found

    return Job(f"{name} {a} {b}", make, target)


def softmax(rows: int, columns: int) -> Job:
    def make(rng: np.random.Generator, torch: Any) -> Contenders:
        x = rng.random((rows, columns), np.float32)

        def with_numpy() -> Any:
            e = np.exp(x - x.max(-1, keepdims=True))
            return e / e.sum(-1, keepdims=True)

        found: Contenders = {"pyov": lambda: ops.softmax(x), "NumPy": with_numpy}
        if torch:
            found["PyTorch"] = functools.partial(torch.softmax, torch.from_numpy(x), -1)
        return found

    return Job(f"softmax {rows}x{columns}", make)


def top_k(rows: int, columns: int, k: int) -> Job:
    def make(rng: np.random.Generator, torch: Any) -> Contenders:
        x = rng.random((rows, columns), np.float32)

        def with_numpy() -> Any:
            best = np.take_along_axis(x, np.argpartition(x, -k)[:, -k:], 1)
            return np.sort(best)[:, ::-1]

        found: Contenders = {"pyov": lambda: ops.top_k(x, k)[0], "NumPy": with_numpy}
        if torch:
            tensor = torch.from_numpy(x)
            found["PyTorch"] = lambda: torch.topk(tensor, k)[0]
        return found

    return Job(f"top_k {k} of {rows}x{columns}", make)


def jobs() -> Iterator[Job]:
    yield in_top_k(4096, 1000, target=4)
    yield in_top_k(512, 50000, target=4)
    yield product((3072, 768), 0.1, 128, target=3)
    yield product((1024, 50000), 0.002, 64, target=2)
    yield binary("add", (512, 512, 3), (3,), target=2)
    yield from (in_top_k(*size) for size in ((100000, 2), (100000, 10), (8192, 100), (1, 1000)))
    yield from (in_top_k(1024, 1000, dtype) for dtype in ("f2", "f8", "i4", "i1"))
    yield from (product((3072, 768), 0.1, width) for width in (1, 3, 16, 100, 512))
    yield from (product((20000, 20000), 0.0003, width) for width in (1, 32))
    yield from (product((3072, 768), 0.1, width, dtype="f8") for width in (1, 64))
    yield from (product((3072, 768), 0.1, n, form) for form in ("csc", "coo") for n in (1, 64))
    yield from (product((768, 3072), 0.1, n, on_left=False) for n in (1, 64))
    yield product((768, 3072), 0.1, 64, "csc", on_left=False)
    yield product((64, 64), 0.1, 16)
    yield binary("add", (512, 1024), (512, 1024))
    yield binary("multiply", (100000, 2), (100000, 1))
    yield binary("less", (256, 1, 64), (32, 64))
    yield binary("add", (4096,), (4096,))
    yield binary("add", (16,), (16,))
    yield binary("matmul", (512, 512), (512, 512))
    yield binary("matmul", (64, 32, 32), (64, 32, 32))
    yield binary("matmul", (1024, 1024), (1024,))
    yield binary("matmul", (1024,), (1024, 1000))
    yield binary("matmul", (10000, 64), (64, 3))
    yield from (softmax(*size) for size in ((256, 1000), (100000, 3)))
    yield from (top_k(*size) for size in ((256, 1000, 5), (20000, 10, 3), (1, 100000, 100)))


def measure(sets: list[Contenders], seconds: float) -> dict[str, float]:
    """Each contender's median time for a call."""
    for contenders in sets:
        results = [np.asarray(run(), np.float64) for run in contenders.values()]
        for result in results[1:]:
            np.testing.assert_allclose(results[0], result, 0, 2e-4 * np.abs(result).max())
    times: dict[str, list[float]] = {name: [] for name in sets[0]}
    turns = 3
    for _ in range(turns):
        for name, taken in times.items():
            end = time.perf_counter() + seconds / turns
            while time.perf_counter() < end:
                for run in [contenders[name] for contenders in sets]:
                    start = time.perf_counter()
                    run()
                    taken.append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="the jobs with no target too")
    parser.add_argument("--only", default="", help="the jobs with this in their name")
    parser.add_argument("--no-torch", action="store_true", help="leave PyTorch out")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each contender and job")
    options = parser.parse_args()
    if not ONE_THREAD.items() <= os.environ.items():  # NumPy has read them already
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **ONE_THREAD})
    warnings.filterwarnings("ignore", "Sparse")
    torch = None if options.no_torch else importlib.import_module("torch")
    rng = np.random.default_rng(0)
    print("| Job | pyov µs | Peers µs | Best peer over pyov | Target |\n|---|---|---|---|---|")
    for job in jobs():
        if options.only not in job.name or not (job.target or options.all or options.only):
            continue
        times = measure([job.make(rng, torch) for _ in range(2)], options.seconds)
        ours = times.pop("pyov")
        peers = ", ".join(f"{name} {taken * 1e6:.1f}" for name, taken in times.items())
        ratio = min(times.values()) / ours
        print(f"| {job.name} | {ours * 1e6:.1f} | {peers} | {ratio:.2f} | {job.target or 1} |")


if __name__ == "__main__":
    main()
