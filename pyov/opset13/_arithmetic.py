"""Elementwise ops, reductions and normalisations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._builder import ALL, builder, make_node
from .._node import Node


def _unary(op: str) -> Callable[..., Node]:
    def make(node: Any = None, name: str | None = None, *, data: Any = None) -> Node:
        return make_node(op, [data if node is None else node], {}, name)

    return make


def _binary(op: str) -> Callable[..., Node]:
    return builder(op, "left_node, right_node, auto_broadcast='NUMPY'", ALL)


def _reduction(op: str) -> Callable[..., Node]:
    return builder(op, "node, reduction_axes, keep_dims=False")


abs = absolute = _unary("Abs")
acos = _unary("Acos")
acosh = _unary("Acosh")
asin = _unary("Asin")
asinh = _unary("Asinh")
atan = _unary("Atan")
atanh = _unary("Atanh")
bitwise_not = _unary("BitwiseNot")
ceil = ceiling = _unary("Ceiling")
cos = _unary("Cos")
cosh = _unary("Cosh")
erf = _unary("Erf")
exp = _unary("Exp")
floor = _unary("Floor")
hsigmoid = _unary("HSigmoid")
hswish = _unary("HSwish")
is_finite = _unary("IsFinite")
is_nan = _unary("IsNaN")
log = _unary("Log")
logical_not = _unary("LogicalNot")
mish = _unary("Mish")
negative = _unary("Negative")
relu = _unary("Relu")
sigmoid = _unary("Sigmoid")
sign = _unary("Sign")
sin = _unary("Sin")
sinh = _unary("Sinh")
softplus = _unary("SoftPlus")
softsign = _unary("SoftSign")
sqrt = _unary("Sqrt")
tan = _unary("Tan")
tanh = _unary("Tanh")

add = _binary("Add")
bitwise_and = _binary("BitwiseAnd")
bitwise_or = _binary("BitwiseOr")
bitwise_xor = _binary("BitwiseXor")
divide = _binary("Divide")
equal = _binary("Equal")
floor_mod = _binary("FloorMod")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")
logical_xor = _binary("LogicalXor")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
mod = _binary("Mod")
multiply = _binary("Multiply")
not_equal = _binary("NotEqual")
power = _binary("Power")
subtract = _binary("Subtract")

reduce_l1 = _reduction("ReduceL1")
reduce_l2 = _reduction("ReduceL2")
reduce_logical_and = _reduction("ReduceLogicalAnd")
reduce_logical_or = _reduction("ReduceLogicalOr")
reduce_max = _reduction("ReduceMax")
reduce_mean = _reduction("ReduceMean")
reduce_min = _reduction("ReduceMin")
reduce_prod = _reduction("ReduceProd")
reduce_sum = _reduction("ReduceSum")

squared_difference = builder("SquaredDifference", "x1, x2, auto_broadcast='NUMPY'", ALL)
select = builder("Select", "cond, then_node, else_node, auto_broadcast='numpy'", (1, 2))
round = builder("Round", "data, mode='half_to_even'")
clamp = builder("Clamp", "data, min_value, max_value", min_value="min", max_value="max")
elu = builder("Elu", "data, alpha")
gelu = builder("Gelu", "data, approximation_mode='erf'")
selu = builder("Selu", "data, alpha, lambda_value", ALL)
hard_sigmoid = builder("HardSigmoid", "data, alpha, beta", ALL)
swish = builder("Swish", "data, beta=None", ALL)
prelu = builder("PRelu", "data, slope", ALL)
convert = builder("Convert", "data, destination_type")
convert_like = builder("ConvertLike", "data, like")
fake_quantize = builder(
    "FakeQuantize",
    "data, input_low, input_high, output_low, output_high, levels, auto_broadcast='NUMPY'",
    ALL,
)
fake_convert = builder("FakeConvert", "data, scale, shift=None, destination_type='f8e4m3'", ALL)
softmax = builder("Softmax", "data, axis")
log_softmax = builder("LogSoftmax", "data, axis")
mvn = builder("MVN", "data, axes, normalize_variance, eps, eps_mode")
normalize_l2 = builder("NormalizeL2", "data, axes, eps, eps_mode")
lrn = builder("LRN", "data, axes, alpha=1, beta=0.5, bias=1, size=5")
grn = builder("GRN", "data, bias")
group_normalization = builder("GroupNormalization", "data, scale, bias, num_groups, epsilon", ALL)
batch_norm_inference = builder(
    "BatchNormInference", "data, gamma, beta, mean, variance, epsilon", ALL
)
topk = builder("TopK", "data, k, axis, mode, sort, index_element_type='i32', stable=False")
cum_sum = cumsum = builder("CumSum", "arg, axis, exclusive=False, reverse=False")
bucketize = builder("Bucketize", "data, buckets, output_type='i64', with_right_bound=True")
dft = builder("DFT", "data, axes, signal_size=None")
idft = builder("IDFT", "data, axes, signal_size=None")
rdft = builder("RDFT", "data, axes, signal_size=None")
irdft = builder("IRDFT", "data, axes, signal_size=None")


def is_inf(data: Any, attributes: dict[str, bool] | None = None, name: str | None = None) -> Node:
    return make_node("IsInf", [data], attributes, name)
