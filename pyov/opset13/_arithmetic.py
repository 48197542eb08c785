"""Elementwise ops, reductions and normalisations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._builder import ALL, make_node
from .._node import Node
from .._types import TypeLike


def _unary(op: str) -> Callable[..., Node]:
    def make(node: Any = None, name: str | None = None, *, data: Any = None) -> Node:
        return make_node(op, [data if node is None else node], {}, name)

    return make


def _binary(op: str) -> Callable[..., Node]:
    def make(
        left_node: Any, right_node: Any, auto_broadcast: str = "NUMPY", name: str | None = None
    ) -> Node:
        return make_node(op, [left_node, right_node], {"auto_broadcast": auto_broadcast}, name, ALL)

    return make


def _reduction(op: str) -> Callable[..., Node]:
    def make(
        node: Any, reduction_axes: Any, keep_dims: bool = False, name: str | None = None
    ) -> Node:
        return make_node(op, [node, reduction_axes], {"keep_dims": keep_dims}, name)

    return make


abs = _unary("Abs")
absolute = _unary("Abs")
acos = _unary("Acos")
acosh = _unary("Acosh")
asin = _unary("Asin")
asinh = _unary("Asinh")
atan = _unary("Atan")
atanh = _unary("Atanh")
bitwise_not = _unary("BitwiseNot")
ceil = _unary("Ceiling")
ceiling = _unary("Ceiling")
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


def squared_difference(
    x1: Any, x2: Any, auto_broadcast: str = "NUMPY", name: str | None = None
) -> Node:
    return make_node("SquaredDifference", [x1, x2], {"auto_broadcast": auto_broadcast}, name, ALL)


def select(
    cond: Any,
    then_node: Any,
    else_node: Any,
    auto_broadcast: str = "numpy",
    name: str | None = None,
) -> Node:
    return make_node(
        "Select", [cond, then_node, else_node], {"auto_broadcast": auto_broadcast}, name, (1, 2)
    )


def round(data: Any, mode: str = "half_to_even", name: str | None = None) -> Node:
    return make_node("Round", [data], {"mode": mode}, name)


def clamp(data: Any, min_value: float, max_value: float, name: str | None = None) -> Node:
    return make_node("Clamp", [data], {"min": min_value, "max": max_value}, name)


def elu(data: Any, alpha: float, name: str | None = None) -> Node:
    return make_node("Elu", [data], {"alpha": alpha}, name)


def gelu(data: Any, approximation_mode: str = "erf", name: str | None = None) -> Node:
    return make_node("Gelu", [data], {"approximation_mode": approximation_mode}, name)


def selu(data: Any, alpha: Any, lambda_value: Any, name: str | None = None) -> Node:
    return make_node("Selu", [data, alpha, lambda_value], {}, name, ALL)


def hard_sigmoid(data: Any, alpha: Any, beta: Any, name: str | None = None) -> Node:
    return make_node("HardSigmoid", [data, alpha, beta], {}, name, ALL)


def swish(data: Any, beta: Any = None, name: str | None = None) -> Node:
    return make_node("Swish", [data, beta], {}, name, ALL)


def prelu(data: Any, slope: Any, name: str | None = None) -> Node:
    return make_node("PRelu", [data, slope], {}, name, ALL)


def convert(data: Any, destination_type: TypeLike, name: str | None = None) -> Node:
    return make_node("Convert", [data], {"destination_type": destination_type}, name)


def convert_like(data: Any, like: Any, name: str | None = None) -> Node:
    return make_node("ConvertLike", [data, like], {}, name)


def fake_quantize(
    data: Any,
    input_low: Any,
    input_high: Any,
    output_low: Any,
    output_high: Any,
    levels: int,
    auto_broadcast: str = "NUMPY",
    name: str | None = None,
) -> Node:
    attrs = {"levels": levels, "auto_broadcast": auto_broadcast}
    return make_node(
        "FakeQuantize", [data, input_low, input_high, output_low, output_high], attrs, name, ALL
    )


def fake_convert(
    data: Any,
    scale: Any,
    shift: Any = None,
    destination_type: TypeLike = "f8e4m3",
    name: str | None = None,
) -> Node:
    return make_node(
        "FakeConvert", [data, scale, shift], {"destination_type": destination_type}, name, ALL
    )


def softmax(data: Any, axis: int, name: str | None = None) -> Node:
    return make_node("Softmax", [data], {"axis": axis}, name)


def log_softmax(data: Any, axis: int, name: str | None = None) -> Node:
    return make_node("LogSoftmax", [data], {"axis": axis}, name)


def mvn(
    data: Any,
    axes: Any,
    normalize_variance: bool,
    eps: float,
    eps_mode: str,
    name: str | None = None,
) -> Node:
    attrs = {"normalize_variance": normalize_variance, "eps": eps, "eps_mode": eps_mode}
    return make_node("MVN", [data, axes], attrs, name)


def normalize_l2(data: Any, axes: Any, eps: float, eps_mode: str, name: str | None = None) -> Node:
    return make_node("NormalizeL2", [data, axes], {"eps": eps, "eps_mode": eps_mode}, name)


def lrn(
    data: Any,
    axes: Any,
    alpha: float = 1,
    beta: float = 0.5,
    bias: float = 1,
    size: int = 5,
    name: str | None = None,
) -> Node:
    attrs = {"alpha": alpha, "beta": beta, "bias": bias, "size": size}
    return make_node("LRN", [data, axes], attrs, name)


def grn(data: Any, bias: float, name: str | None = None) -> Node:
    return make_node("GRN", [data], {"bias": bias}, name)


def group_normalization(
    data: Any, scale: Any, bias: Any, num_groups: int, epsilon: float, name: str | None = None
) -> Node:
    return make_node(
        "GroupNormalization",
        [data, scale, bias],
        {"num_groups": num_groups, "epsilon": epsilon},
        name,
        ALL,
    )


def batch_norm_inference(
    data: Any,
    gamma: Any,
    beta: Any,
    mean: Any,
    variance: Any,
    epsilon: float,
    name: str | None = None,
) -> Node:
    return make_node(
        "BatchNormInference", [data, gamma, beta, mean, variance], {"epsilon": epsilon}, name, ALL
    )


def topk(
    data: Any,
    k: Any,
    axis: int,
    mode: str,
    sort: str,
    index_element_type: TypeLike = "i32",
    stable: bool = False,
    name: str | None = None,
) -> Node:
    attrs = {
        "axis": axis,
        "mode": mode,
        "sort": sort,
        "index_element_type": index_element_type,
        "stable": stable,
    }
    return make_node("TopK", [data, k], attrs, name)


def cum_sum(
    arg: Any, axis: Any, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Node:
    return make_node("CumSum", [arg, axis], {"exclusive": exclusive, "reverse": reverse}, name)


def bucketize(
    data: Any,
    buckets: Any,
    output_type: TypeLike = "i64",
    with_right_bound: bool = True,
    name: str | None = None,
) -> Node:
    attrs = {"output_type": output_type, "with_right_bound": with_right_bound}
    return make_node("Bucketize", [data, buckets], attrs, name)


def dft(data: Any, axes: Any, signal_size: Any = None, name: str | None = None) -> Node:
    return make_node("DFT", [data, axes, signal_size], {}, name)


def idft(data: Any, axes: Any, signal_size: Any = None, name: str | None = None) -> Node:
    return make_node("IDFT", [data, axes, signal_size], {}, name)


def rdft(data: Any, axes: Any, signal_size: Any = None, name: str | None = None) -> Node:
    return make_node("RDFT", [data, axes, signal_size], {}, name)


def irdft(data: Any, axes: Any, signal_size: Any = None, name: str | None = None) -> Node:
    return make_node("IRDFT", [data, axes, signal_size], {}, name)


cumsum = cum_sum


def is_inf(data: Any, attributes: dict[str, bool] | None = None, name: str | None = None) -> Node:
    return make_node("IsInf", [data], attributes, name)
