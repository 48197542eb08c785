/* Arithmetic, logic, activations and casts. */
#include <float.h>
#include <math.h>

#include "formats/onnx/lowering.h"

value *add_optional(graph *g, value *x, value *addend) {
    return addend ? emit_add(g, x, addend) : x;
}

static value *lower_variadic(call *c) {
    value *y = c->in[0];
    for (size_t i = 1; i < c->in_count; i++) y = emit_binary(c->g, c->row->target, y, c->in[i]);
    return y;
}

static value *lower_mean(call *c) {
    return emit_with_scalar(c->g, "Divide", lower_variadic(c), (double)c->in_count);
}

static value *lower_div(call *c) {
    if (!type_is_integer(c->in[0]->type)) return emit_divide(c->g, c->in[0], c->in[1]);
    return EMIT_WITH(c->g, "Divide", ATTRS(A_BOOL("m_pythondiv", false)), c->in[0], c->in[1]);
}

static value *lower_mod(call *c) {
    return emit_binary(c->g, flag_attr(c, "fmod", false) ? "Mod" : "FloorMod", c->in[0], c->in[1]);
}

static value *lower_pow(call *c) {
    graph *g = c->g;
    const element_type base = c->in[0]->type, exponent = c->in[1]->type;
    element_type type = type_is_integer(base) && type_is_real(exponent) ? F64 : base;
    if ((base == F16 || base == BF16) && exponent != base) type = F32;
    value *y =
        emit_binary(g, "Power", emit_convert(g, c->in[0], type), emit_convert(g, c->in[1], type));
    return emit_convert(g, y, base);
}

static value *lower_reciprocal(call *c) {
    return emit_divide(c->g, scalar_like(c->g, c->in[0], 1), c->in[0]);
}

static value *near_zero(graph *g, value *x) {
    return emit_with_scalar(g, "Less", emit_unary(g, "Abs", x), 0.5);
}

/* Near zero, exp(x) - 1 = 2 sinh(x/2) exp(x/2), in which nothing cancels. */
static value *lower_expm1(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *half = emit_scale(g, x, 0.5);
    value *small =
        emit_multiply(g, emit_scale(g, emit_unary(g, "Sinh", half), 2), emit_unary(g, "Exp", half));
    value *large = emit_with_scalar(g, "Subtract", emit_unary(g, "Exp", x), 1);
    return emit_select(g, near_zero(g, x), small, large);
}

/* Near zero, log(1 + x) = 2 atanh(x / (2 + x)). */
value *emit_log1p(graph *g, value *x) {
    value *ratio = emit_divide(g, x, emit_with_scalar(g, "Add", x, 2));
    value *small = emit_scale(g, emit_unary(g, "Atanh", ratio), 2);
    value *large = emit_unary(g, "Log", emit_with_scalar(g, "Add", x, 1));
    return emit_select(g, near_zero(g, x), small, large);
}

static value *lower_log1p(call *c) { return emit_log1p(c->g, c->in[0]); }

static value *lower_is_inf(call *c) {
    return EMIT_WITH(c->g, "IsInf",
                     ATTRS(A_BOOL("detect_negative", flag_attr(c, "detect_negative", true)),
                           A_BOOL("detect_positive", flag_attr(c, "detect_positive", true))),
                     c->in[0]);
}

static value *lower_bit_shift(call *c) {
    (void)need_attr(c, "direction", ONNX_STRING);
    const bool right = choice_attr(c, "direction", "LEFT|RIGHT");
    return emit_binary(c->g, right ? "BitwiseRightShift" : "BitwiseLeftShift", c->in[0], c->in[1]);
}

value *convert_saturating(graph *g, value *x, element_type type, bool saturate) {
    if (x->type == type || (type != F8E4M3 && type != F8E5M3)) return emit_convert(g, x, type);
    const double largest = type == F8E4M3 ? 448 : 57344;
    x = emit_convert(g, x, x->type == F64 ? F64 : F32);
    if (saturate) {
        x = emit_clamp(g, x, -largest, largest);
    } else if (type == F8E4M3) { /* it has no infinity, so what rounds beyond its range is NaN */
        value *overflows = emit_with_scalar(g, "Greater", emit_unary(g, "Abs", x), 464);
        x = emit_select(g, overflows, scalar_like(g, x, NAN), x);
    }
    return emit_convert(g, x, type);
}

/* ONNX leaves open what becomes of a real number that a packed integer cannot hold. Its reference
 * gives zero. */
static value *zero_outside_range(graph *g, value *x, element_type type) {
    const double count = ldexp(1, (int)type_bits(type)),
                 low = type_in(type, TYPES_SIGNED) ? -count / 2 : 0;
    x = emit_convert(g, x, F32);
    value *fits = emit_binary(g, "LogicalAnd", emit_with_scalar(g, "Greater", x, low - 1),
                              emit_with_scalar(g, "Less", x, low + count));
    return emit_select(g, fits, x, scalar_like(g, x, 0));
}

static value *lower_cast(call *c) {
    const element_type type = c->in[1] ? c->in[1]->type : type_attr(c, "to", DYNAMIC);
    ignore_attr(c, "round_mode");
    if (type == F8E8M0 && c->in[0]->type != type)
        return REFUSE(c->g, NOT_IMPLEMENTED, "casts to float8e8m0 are not supported");
    if (type_is_real(c->in[0]->type) && type_is_integer(type) && !type_size(type))
        c->in[0] = zero_outside_range(c->g, c->in[0], type);
    return convert_saturating(c->g, c->in[0], type, flag_attr(c, "saturate", true));
}

static value *lower_bit_cast(call *c) {
    return EMIT_WITH(c->g, "BitCast",
                     ATTRS(A_TYPE("destination_type", type_attr(c, "to", DYNAMIC))), c->in[0]);
}

static bool constant_bound(const value *v, double *bound) {
    return !v || (value_is_constant(v) && value_as_real(v, bound));
}

static value *lower_clip(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    double low = real_attr(c, "min", c->opset < 11 ? -FLT_MAX : -INFINITY);
    double high = real_attr(c, "max", c->opset < 11 ? FLT_MAX : INFINITY);
    if (c->opset < 11 || (type_is_real(x->type) && c->in[1] && c->in[2] &&
                          constant_bound(c->in[1], &low) && constant_bound(c->in[2], &high)))
        return emit_clamp(g, x, fmin(low, high), high);
    if (c->in[1]) x = emit_binary(g, "Maximum", x, as_scalar(g, c->in[1]));
    return c->in[2] ? emit_binary(g, "Minimum", x, as_scalar(g, c->in[2])) : x;
}

static value *attr_like_input(call *c, const char *name, double fallback) {
    return scalar_like(c->g, c->in[0], real_attr(c, name, fallback));
}

static value *lower_leaky_relu(call *c) {
    return emit_binary(c->g, "PRelu", c->in[0], attr_like_input(c, "alpha", 0.01));
}

/* OpenVINO would lay a vector of slopes along axis 1. So did ONNX until opset 7, which lays it
 * along the last. */
static value *lower_prelu(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *slope = c->in[1];
    if (c->opset >= 7 && slope->shape.rank == UNKNOWN)
        slope =
            emit_expand(g, slope, emit_expand(g, int_vector(g, 1), as_vector(g, rank_of(g, x))));
    else if (c->opset >= 7 && slope->shape.rank == 1 && slope->shape.dims[0] != 1)
        slope = along_axis(g, slope, x, -1);
    return emit_binary(g, "PRelu", x, slope);
}

static value *lower_elu(call *c) {
    return EMIT_WITH(c->g, "Elu", ATTRS(A_REAL("alpha", real_attr(c, "alpha", 1))), c->in[0]);
}

static value *lower_celu(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *alpha = attr_like_input(c, "alpha", 1);
    value *curve = emit_unary(g, "Exp", emit_divide(g, x, alpha));
    curve = emit_multiply(g, emit_with_scalar(g, "Subtract", curve, 1), alpha);
    return emit_select(g, emit_with_scalar(g, "Greater", x, 0), x, curve);
}

static value *lower_selu(call *c) {
    return EMIT(c->g, "Selu", c->in[0], attr_like_input(c, "alpha", 1.67326319217681884765625),
                attr_like_input(c, "gamma", 1.05070102214813232421875));
}

static value *lower_hard_sigmoid(call *c) {
    return EMIT(c->g, "HardSigmoid", c->in[0], attr_like_input(c, "alpha", 0.2),
                attr_like_input(c, "beta", 0.5));
}

static value *lower_thresholded_relu(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *passes = emit_binary(g, "Greater", x, attr_like_input(c, "alpha", 1));
    return emit_select(g, passes, x, scalar_like(g, x, 0));
}

static value *lower_shrink(call *c) {
    graph *g = c->g;
    const element_type type = c->in[0]->type;
    value *x = emit_convert(g, c->in[0], type_is_real(type) ? type : F64);
    const double bias = real_attr(c, "bias", 0), limit = real_attr(c, "lambd", 0.5);
    value *above = emit_select(g, emit_with_scalar(g, "Greater", x, limit),
                               emit_with_scalar(g, "Subtract", x, bias), scalar_like(g, x, 0));
    value *y = emit_select(g, emit_with_scalar(g, "Less", x, -limit),
                           emit_with_scalar(g, "Add", x, bias), above);
    return emit_convert(g, y, type);
}

value *emit_gelu(graph *g, value *x, bool approximate) {
    return EMIT_WITH(g, "Gelu", ATTRS(A_TEXT("approximation_mode", approximate ? "TANH" : "ERF")),
                     x);
}

/* These two also serve the gated forms, which have a second input. */
static value *lower_gelu(call *c) {
    value *y = emit_gelu(c->g, c->in[0], choice_attr(c, "approximate", "none|tanh"));
    return c->in[1] ? emit_multiply(c->g, y, c->in[1]) : y;
}

static value *emit_swish(graph *g, value *x, double beta) {
    return beta == 1 ? emit_unary(g, "Swish", x) : emit_with_scalar(g, "Swish", x, beta);
}

static value *lower_swish(call *c) {
    value *y = emit_swish(c->g, c->in[0], real_attr(c, "alpha", 1));
    return c->in[1] ? emit_multiply(c->g, y, c->in[1]) : y;
}

static value *lower_quick_gelu(call *c) {
    return emit_swish(c->g, c->in[0], real_attr(c, "alpha", 1.702));
}

static value *lower_bias_gelu(call *c) {
    return emit_gelu(c->g, add_optional(c->g, c->in[0], c->in[1]), false);
}

static value *lower_fast_gelu(call *c) {
    return emit_gelu(c->g, add_optional(c->g, c->in[0], c->in[1]), true);
}

value *fused_activation(call *c, value *x, double alpha, double beta) {
    enum { NONE, CLIP, LEAKY_RELU, HARD_SIGMOID };
    graph *g = c->g;
    switch (choice_attr(c, "activation",
                        "None|Clip|LeakyRelu|HardSigmoid|Relu|Sigmoid|Tanh|Softplus|Softsign")) {
    case NONE: return x;
    case CLIP: return emit_clamp(g, x, alpha, beta);
    case LEAKY_RELU: return emit_with_scalar(g, "PRelu", x, alpha);
    case HARD_SIGMOID:
        return EMIT(g, "HardSigmoid", x, scalar_like(g, x, alpha), scalar_like(g, x, beta));
    default: return emit_unary(g, text_attr(c, "activation", NULL), x);
    }
}

static value *lower_affine(call *c) {
    return emit_add(c->g, emit_scale(c->g, c->in[0], real_attr(c, "alpha", 1)),
                    attr_like_input(c, "beta", 0));
}

static value *lower_image_scaler(call *c) {
    value *y = emit_scale(c->g, c->in[0], real_attr(c, "scale", 1)),
          *bias = reals_as_value(c, "bias");
    return bias ? emit_add(c->g, y, along_axis(c->g, emit_convert(c->g, bias, y->type), y, 1)) : y;
}

/* alpha * f(beta * x) */
static value *lower_scaled(call *c) {
    value *y =
        emit_unary(c->g, c->row->target, emit_scale(c->g, c->in[0], real_attr(c, "beta", 1)));
    return emit_scale(c->g, y, real_attr(c, "alpha", 1));
}

static value *lower_binarizer(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *wide = emit_convert(g, x, type_is_real(x->type) ? x->type : F64);
    return emit_convert(g, emit_with_scalar(g, "Greater", wide, real_attr(c, "threshold", 0)),
                        x->type);
}

const lowering elementwise_lowerings[] = {
    {"Abs", lower_directly, 1, 1, "Abs", 0},
    {"Acos", lower_directly, 1, 1, "Acos", 0},
    {"Acosh", lower_directly, 1, 1, "Acosh", 0},
    {"Add", lower_directly, 2, 2, "Add", 0},
    {"Affine", lower_affine, 1, 1, NULL, 0},
    {"And", lower_directly, 2, 2, "LogicalAnd", 0},
    {"Asin", lower_directly, 1, 1, "Asin", 0},
    {"Asinh", lower_directly, 1, 1, "Asinh", 0},
    {"Atan", lower_directly, 1, 1, "Atan", 0},
    {"Atanh", lower_directly, 1, 1, "Atanh", 0},
    {"BitCast", lower_bit_cast, 1, 1, NULL, 0},
    {"BitShift", lower_bit_shift, 2, 2, NULL, 0},
    {"BitwiseAnd", lower_directly, 2, 2, "BitwiseAnd", 0},
    {"BitwiseNot", lower_directly, 1, 1, "BitwiseNot", 0},
    {"BitwiseOr", lower_directly, 2, 2, "BitwiseOr", 0},
    {"BitwiseXor", lower_directly, 2, 2, "BitwiseXor", 0},
    {"Cast", lower_cast, 1, 1, NULL, 0},
    {"CastLike", lower_cast, 2, 2, NULL, 0},
    {"Ceil", lower_directly, 1, 1, "Ceiling", 0},
    {"Celu", lower_celu, 1, 1, NULL, IN_F32},
    {"Clip", lower_clip, 1, 3, NULL, 0},
    {"Cos", lower_directly, 1, 1, "Cos", 0},
    {"Cosh", lower_directly, 1, 1, "Cosh", 0},
    {"Div", lower_div, 2, 2, NULL, 0},
    {"Elu", lower_elu, 1, 1, NULL, 0},
    {"Equal", lower_directly, 2, 2, "Equal", 0},
    {"Erf", lower_directly, 1, 1, "Erf", 0},
    {"Exp", lower_directly, 1, 1, "Exp", 0},
    {"Expm1", lower_expm1, 1, 1, NULL, IN_F32},
    {"Floor", lower_directly, 1, 1, "Floor", 0},
    {"GeGLU", lower_gelu, 2, 2, NULL, IN_F32},
    {"Gelu", lower_gelu, 1, 1, NULL, 0},
    {"Greater", lower_directly, 2, 2, "Greater", 0},
    {"GreaterOrEqual", lower_directly, 2, 2, "GreaterEqual", 0},
    {"HardSigmoid", lower_hard_sigmoid, 1, 1, NULL, 0},
    {"HardSwish", lower_directly, 1, 1, "HSwish", 0},
    {"ImageScaler", lower_image_scaler, 1, 1, NULL, 0},
    {"IsInf", lower_is_inf, 1, 1, NULL, 0},
    {"IsNaN", lower_directly, 1, 1, "IsNaN", 0},
    {"LeakyRelu", lower_leaky_relu, 1, 1, NULL, 0},
    {"Less", lower_directly, 2, 2, "Less", 0},
    {"LessOrEqual", lower_directly, 2, 2, "LessEqual", 0},
    {"Log", lower_directly, 1, 1, "Log", 0},
    {"Log1p", lower_log1p, 1, 1, NULL, IN_F32},
    {"Max", lower_variadic, 1, ANY_COUNT, "Maximum", 0},
    {"Mean", lower_mean, 1, ANY_COUNT, "Add", IN_F32},
    {"Min", lower_variadic, 1, ANY_COUNT, "Minimum", 0},
    {"Mish", lower_directly, 1, 1, "Mish", 0},
    {"Mod", lower_mod, 2, 2, NULL, 0},
    {"Mul", lower_directly, 2, 2, "Multiply", 0},
    {"Neg", lower_directly, 1, 1, "Negative", 0},
    {"Not", lower_directly, 1, 1, "LogicalNot", 0},
    {"Or", lower_directly, 2, 2, "LogicalOr", 0},
    {"PRelu", lower_prelu, 2, 2, NULL, 0},
    {"ParametricSoftplus", lower_scaled, 1, 1, "SoftPlus", 0},
    {"Pow", lower_pow, 2, 2, NULL, 0},
    {"Reciprocal", lower_reciprocal, 1, 1, NULL, 0},
    {"Relu", lower_directly, 1, 1, "Relu", 0},
    {"Round", lower_directly, 1, 1, "Round", 0},
    {"ScaledTanh", lower_scaled, 1, 1, "Tanh", 0},
    {"Selu", lower_selu, 1, 1, NULL, 0},
    {"Shrink", lower_shrink, 1, 1, NULL, 0},
    {"Sigmoid", lower_directly, 1, 1, "Sigmoid", 0},
    {"Sign", lower_directly, 1, 1, "Sign", 0},
    {"Sin", lower_directly, 1, 1, "Sin", 0},
    {"Sinh", lower_directly, 1, 1, "Sinh", 0},
    {"Softplus", lower_directly, 1, 1, "SoftPlus", 0},
    {"Softsign", lower_directly, 1, 1, "SoftSign", 0},
    {"Sqrt", lower_directly, 1, 1, "Sqrt", 0},
    {"Sub", lower_directly, 2, 2, "Subtract", 0},
    {"Sum", lower_variadic, 1, ANY_COUNT, "Add", 0},
    {"SwiGLU", lower_swish, 2, 2, NULL, IN_F32},
    {"Swish", lower_swish, 1, 1, NULL, 0},
    {"Tan", lower_directly, 1, 1, "Tan", 0},
    {"Tanh", lower_directly, 1, 1, "Tanh", 0},
    {"ThresholdedRelu", lower_thresholded_relu, 1, 1, NULL, 0},
    {"Where", lower_directly, 3, 3, "Select", 0},
    {"Xor", lower_directly, 2, 2, "LogicalXor", 0},
    {"ai.onnx.ml.Binarizer", lower_binarizer, 1, 1, NULL, 0},
    {"com.microsoft.BiasAdd", lower_variadic, 3, 3, "Add", 0},
    {"com.microsoft.BiasGelu", lower_bias_gelu, 2, 2, NULL, 0},
    {"com.microsoft.FastGelu", lower_fast_gelu, 1, 2, NULL, 0},
    {"com.microsoft.Gelu", lower_bias_gelu, 1, 1, NULL, 0},
    {"com.microsoft.QuickGelu", lower_quick_gelu, 1, 1, NULL, 0},
    {0},
};
