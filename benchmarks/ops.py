"""Time each family of ops beside ONNX Runtime, as one-node models of a small and a large size."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from pyov.bench import engines, timing
from pyov.bench.engines import Array

_RNG = np.random.default_rng(0)
_SIZES = {"small": 16, "large": 512}


@dataclass
class Case:
    op: str
    inputs: list[Array]
    constants: list[Any]
    attrs: dict[str, Any]
    outputs: int


def case(op: str, inputs: list[Array], *constants: Any, outputs: int = 1, **attrs: Any) -> Case:
    """A constant of None leaves an optional input out."""
    return Case(op, inputs, list(constants), attrs, outputs)


def real(*shape: int) -> Array:
    return _RNG.standard_normal(shape, np.float32)


def positive(*shape: int) -> Array:
    return np.abs(real(*shape)) + np.float32(0.1)


def whole(limit: int, *shape: int, dtype: type = np.int64) -> Array:
    return _RNG.integers(0, limit, shape).astype(dtype)


def image(n: int, channels: int = 32) -> Array:
    return real(1, channels, n // 4, n // 4)


def _unary(op: str) -> Callable[[int], Case]:
    return lambda n: case(op, [positive(n, n) if op in ("Log", "Sqrt") else real(n, n)])


_UNARY = "Relu Sigmoid Tanh Gelu Erf Exp Log Sqrt Sin Atan Elu Softplus Mish HardSwish Round IsNaN"
_F32, _TYPES = np.float32, onnx.TensorProto
CASES: dict[str, Callable[[int], Case]] = {op.lower(): _unary(op) for op in _UNARY.split()} | {
    "add": lambda n: case("Add", [real(n, n), real(n, n)]),
    "add_row": lambda n: case("Add", [real(n, n), real(n)]),
    "add_short_row": lambda n: case("Add", [real(n, n, 3), real(3)]),
    "mul_column": lambda n: case("Mul", [real(n, n), real(n, 1)]),
    "mul_short_column": lambda n: case("Mul", [real(n, n, 3), real(n, n, 1)]),
    "mul_pairs": lambda n: case("Mul", [real(n * 32, 2, 4), real(n * 32, 1, 4)]),
    "div": lambda n: case("Div", [real(n, n), positive(n, n)]),
    "pow": lambda n: case("Pow", [positive(n, n), real(n, n)]),
    "prelu": lambda n: case("PRelu", [image(n)], real(32, 1, 1)),
    "add_i64": lambda n: case("Add", [whole(99, n, n), whole(99, n, n)]),
    "div_i64": lambda n: case("Div", [whole(99, n, n), whole(9, n, n) + 1]),
    "mod_i32": lambda n: case("Mod", [whole(99, n, n, dtype=np.int32)], np.int32(7)),
    "tanh_f64": lambda n: case("Tanh", [real(n, n).astype(np.float64)]),
    "less": lambda n: case("Less", [real(n, n), real(n, n)]),
    "equal_i64": lambda n: case("Equal", [whole(9, n, n), whole(9, n)]),
    "and": lambda n: case("And", [real(n, n) > 0, real(n, n) > 0]),
    "where": lambda n: case("Where", [real(n, n) > 0, real(n, n)], _F32(-1e9)),
    "cast_u8": lambda n: case("Cast", [whole(255, n, n, dtype=np.uint8)], to=_TYPES.FLOAT),
    "cast_f16": lambda n: case("Cast", [real(n, n)], to=_TYPES.FLOAT16),
    "cast_i64": lambda n: case("Cast", [real(n, n)], to=_TYPES.INT64),
    "sum_all": lambda n: case("ReduceSum", [positive(n, n)]),
    "sum_rows": lambda n: case("ReduceSum", [real(n, n)], [1]),
    "sum_short_rows": lambda n: case("ReduceSum", [real(n, n, 3)], [2]),
    "sum_columns": lambda n: case("ReduceSum", [real(n, n)], [0]),
    "sum_few_columns": lambda n: case("ReduceSum", [real(n * n, 3)], [0]),
    "sum_i64": lambda n: case("ReduceSum", [whole(9, n, n)], [1]),
    "max_rows": lambda n: case("ReduceMax", [real(n, n)], [1]),
    "mean_planes": lambda n: case("ReduceMean", [real(n * 4, 7, 7)], [1, 2]),
    "softmax": lambda n: case("Softmax", [real(n, n)]),
    "softmax_short": lambda n: case("Softmax", [real(n * 64, 2)]),
    "softmax_columns": lambda n: case("Softmax", [image(n)], axis=1),
    "log_softmax": lambda n: case("LogSoftmax", [real(n, n)]),
    "layer_norm": lambda n: case("LayerNormalization", [real(n, n)], real(n), real(n)),
    "instance_norm": lambda n: case("InstanceNormalization", [image(n)], real(32), real(32)),
    "batch_norm": lambda n: case("BatchNormalization", [image(n)], *positive(4, 32)),
    "lrn": lambda n: case("LRN", [image(n)], size=5),
    "argmax": lambda n: case("ArgMax", [real(n, n)], axis=1),
    "argmax_short": lambda n: case("ArgMax", [real(n * 64, 4)], axis=1),
    "argmax_columns": lambda n: case("ArgMax", [image(n)], axis=1),
    "top_5": lambda n: case("TopK", [real(n, n)], [5], outputs=2),
    "top_many": lambda n: case("TopK", [real(n * 64)], [n], outputs=2),
    "sort": lambda n: case("TopK", [real(16, n)], [n], outputs=2),
    "cumsum_rows": lambda n: case("CumSum", [real(n, n)], 1),
    "cumsum_columns": lambda n: case("CumSum", [real(n, n)], 0),
    "transpose": lambda n: case("Transpose", [real(n, n)]),
    "transpose_heads": lambda n: case("Transpose", [real(n, 12, 32)], perm=[1, 0, 2]),
    "transpose_pixels": lambda n: case("Transpose", [real(n, n, 3)], perm=[2, 0, 1]),
    "concat": lambda n: case("Concat", [real(n, n), real(n, n)], axis=1),
    "split": lambda n: case("Split", [real(n, n)], axis=1, num_outputs=2, outputs=2),
    "slice": lambda n: case("Slice", [real(n, n)], [1], [n], [1], [2]),
    "pad": lambda n: case("Pad", [image(n)], [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"),
    "tile": lambda n: case("Tile", [real(n, 8)], [1, n // 8]),
    "expand": lambda n: case("Expand", [real(n, 1)], [n, n]),
    "gather": lambda n: case("Gather", [real(n, n), whole(n, n)]),
    "gather_last": lambda n: case("Gather", [real(n, n), whole(n, n)], axis=1),
    "gather_elements": lambda n: case("GatherElements", [real(n, n), whole(n, n, n)], axis=1),
    "gather_nd": lambda n: case("GatherND", [real(n, n), whole(n, n * 16, 2)]),
    "scatter": lambda n: case(
        "ScatterElements",
        [real(n, n), whole(n, n, 16), real(n, 16)],
        axis=1,
        reduction="add",
    ),
    "one_hot": lambda n: case("OneHot", [whole(n, n)], n, np.array([0, 1], _F32)),
    "trilu": lambda n: case("Trilu", [real(n, n)]),
    "non_zero": lambda n: case("NonZero", [real(n, n) > 1]),
    "depth_to_space": lambda n: case("DepthToSpace", [image(n)], blocksize=2),
    "resize_nearest": lambda n: case("Resize", [image(n, 8)], None, np.array([1, 1, 2, 2], _F32)),
    "resize_linear": lambda n: case(
        "Resize", [image(n, 8)], None, np.array([1, 1, 2, 2], _F32), mode="linear"
    ),
    "grid_sample": lambda n: case("GridSample", [image(n, 8), real(1, n // 4, n // 4, 2) / 2]),
    "matmul": lambda n: case("MatMul", [real(n, n), real(n, n)]),
    "matmul_batched": lambda n: case("MatMul", [real(n, 16, 16), real(n, 16, 16)]),
    "dense_row": lambda n: case("Gemm", [real(1, n)], real(n, n), real(n)),
    "conv": lambda n: case("Conv", [image(n)], real(32, 32, 3, 3), pads=[1] * 4),
    "conv_depthwise": lambda n: case("Conv", [image(n)], real(32, 1, 3, 3), group=32),
    "conv_transpose": lambda n: case(
        "ConvTranspose", [image(n)], real(32, 8, 2, 2), strides=[2, 2]
    ),
    "max_pool": lambda n: case("MaxPool", [image(n)], kernel_shape=[3, 3], strides=[2, 2]),
    "average_pool": lambda n: case("AveragePool", [image(n)], kernel_shape=[3, 3]),
    "global_pool": lambda n: case("GlobalAveragePool", [image(n)]),
    "lstm": lambda n: case("LSTM", [real(n // 4, 1, 64)], *real(2, 1, 256, 64) / 8, hidden_size=64),
    "gru": lambda n: case("GRU", [real(n // 4, 1, 64)], *real(2, 1, 192, 64) / 8, hidden_size=64),
    "quantize": lambda n: case("QuantizeLinear", [real(n, n)], _F32(0.02), np.uint8(128)),
    "quantize_dynamic": lambda n: case("DynamicQuantizeLinear", [real(n, n)], outputs=3),
    "dequantize": lambda n: case("DequantizeLinear", [whole(99, n, n, dtype=np.int8)], _F32(0.02)),
    "matmul_int8": lambda n: case(
        "MatMulInteger",
        [whole(99, n, n, dtype=np.uint8)],
        whole(99, n, n, dtype=np.int8),
    ),
}


def save(chosen: Case, path: Path) -> dict[str, Array]:
    """Write the case's model, and return its feed."""
    feed = {f"x{i}": array for i, array in enumerate(chosen.inputs)}
    names = ["" if value is None else f"c{i}" for i, value in enumerate(chosen.constants)]
    constants = [
        numpy_helper.from_array(np.asarray(value), name)
        for name, value in zip(names, chosen.constants, strict=True)
        if name
    ]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [f"y{i}" for i in range(chosen.outputs)]
    node = helper.make_node(chosen.op, [*feed, *names], outputs, **chosen.attrs)
    ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph([node], chosen.op, inputs, ports, constants)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9),
        path,
    )
    return feed


def microseconds(runner: engines.Runner, feed: engines.Feed, seconds: float) -> float:
    timing.wait_until_idle()
    times = timing.race({"": runner}, [feed], seconds=seconds, calls=int(seconds * 2000))
    return times[""].median_ms * 1e3


def measure(chosen: Case, path: Path, threads: int, seconds: float) -> tuple[str, bool]:
    """A row's cells for one size, and whether pyov's result was right."""
    feed = save(chosen, path)
    settings = engines.Settings(threads)
    runners = {name: engines.load(name, path, settings) for name in ("pyov", "onnxruntime")}
    right = (
        timing.error(*(engines.outputs(runner, feed) for runner in runners.values()))
        <= timing.TOLERANCE
    )
    ours, theirs = (microseconds(runner, feed, seconds) for runner in runners.values())
    return (
        f"{ours:9.1f}{theirs:9.1f}{theirs / ours:7.1f}x{'' if right else ' WRONG'}",
        right,
    )


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.ops", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a case's name")
    parser.add_argument("-t", "--threads", type=int, default=1)
    parser.add_argument("-s", "--seconds", type=float, default=0.1, help="at most, for one figure")
    options = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(options.names or [""]))]
    print(f"{'microseconds':18}" + "".join(f"{size:>9}{'ORT':>9}{'':8}" for size in _SIZES))
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            row = f"{name:18}"
            for n in _SIZES.values():
                try:
                    cells, right = measure(
                        CASES[name](n),
                        Path(folder, "op.onnx"),
                        options.threads,
                        options.seconds,
                    )
                except RuntimeError as failure:
                    cells, right = f" {failure}", False
                row += cells
                failed |= not right
            print(row, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
