"""Writes the cases of test_allocations.c: small models that between them reach the main passes."""

import sys
from pathlib import Path

import models_files
import numpy as np
from models_files import CASES, case, real, weights, whole

BORROWED = ["conv_block", "conv_three_deep", "conv_line", "deconv_2", "half_weights_3x19x7"]
BORROWED += ["int8_dynamic_7", "int8_conv", "LSTM_5", "chain", "norms_5", "top_5_1"]
BORROWED += ["move_float16_3"]


def encoder_cases():
    body = """
        e = Gather(table, ids) n = LayerNormalization(e, gain)
        f = Cast <to = 1> (mask) u = Unsqueeze(f, middle) o = Sub(one, u) m = Mul(o, lowest)
        q0 = MatMul(n, w) q1 = Reshape(q0, split) q = Transpose <perm = [0, 2, 1, 3]> (q1)
        k = Transpose <perm = [0, 2, 3, 1]> (q1)
        s0 = MatMul(q, k) s = Add(s0, m) p = Softmax(s)
        c0 = MatMul(p, q) c1 = Transpose <perm = [0, 2, 1, 3]> (c0) c = Reshape(c1, join)
        d = MatMul(c, w) r = Add(d, n)"""
    constants = {"table": real(700, 8), "gain": real(8), "w": weights(8, 8), "middle": [1, 2]}
    constants.update(one=np.float32(1), lowest=np.finfo(np.float32).min)
    constants.update(split=[0, 0, 2, 4], join=[0, 0, 8])
    inputs = {"ids": whole(np.int64, 0, 700, 2, 40), "mask": np.int64(np.arange(40) < [[9], [20]])}
    mean = "t = Unsqueeze(f, last) z = Mul(r, t) y = ReduceSum(z, tokens)"
    case("padding", f"{body} {mean}", inputs, {**constants, "last": [-1], "tokens": [1]})
    case("first_token", f"{body} y = Gather <axis = 1> (r, at)", inputs, {**constants, "at": 0})


def control_cases():
    body = """
        total = ReduceSum <keepdims = 0> (x) go = Greater(total, zero)
        y = If (go) <then_branch = a () => (float[] t) { t = MatMul(x, w) },
                     else_branch = b () => (float[] e) { e = Neg(x) }>"""
    constants = {"zero": np.float32(0), "w": weights(4, 4)}
    case("branch", body, {"x": np.abs(real(3, 4))}, constants)
    body = """
        y0, y1 = Loop (trips, , x) <body = b (int64 i, bool c, float[] a)
                => (bool more, float[] grown, float[] part) {
            more = Identity(c) grown = Concat <axis = 0> (a, x) part = Tanh(x) }>"""
    case("loop", body, {"x": real(2, 3)}, {"trips": 2})
    body = """
        open = Greater(x, zero) at = NonZero(open) rows = Transpose(at) kept = GatherND(x, rows)
        y0, y1 = Unique(kept) n = Shape(y0) y2 = ConstantOfShape(n) y3 = Einsum
        <equation = "ij,kj->ik"> (x, x)"""
    case("stages", body, {"x": real(4, 5)}, {"zero": np.float32(0)})
    body = """
        q = QuantizeLinear(x, step, zero) a = DequantizeLinear(q, step, zero)
        b = DequantizeLinear(w, step) p = MatMul(a, b) y = QuantizeLinear(p, step, zero)"""
    constants = {"step": np.float32(0.1), "zero": np.uint8(128), "w": whole(np.int8, -9, 9, 16, 8)}
    case("quantised", body, {"x": real(3, 16)}, constants)


def write_cases(folder, *more):
    models_files.list_cases()
    for name in set(CASES) - {*BORROWED, *more}:
        del CASES[name]
    encoder_cases()
    control_cases()
    for name, parts in CASES.items():
        models_files.write(folder / name, *parts)


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
