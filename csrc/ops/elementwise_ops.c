/* The elementwise ops. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/math.h"

static void configure_round(const node *n, map_kernel *k) {
    if (attr_choice(n, "mode") == 1) k->function = MAP_ROUND_AWAY;
}

static void configure_is_inf(const node *n, map_kernel *k) {
    k->alpha = attr_bool(n, "detect_negative");
    k->beta = attr_bool(n, "detect_positive");
}

static void configure_relu(const node *n, map_kernel *k) {
    (void)n;
    k->beta = INFINITY;
}

static void configure_clamp(const node *n, map_kernel *k) {
    k->alpha = attr_real(n, "min");
    k->beta = attr_real(n, "max");
}

static void configure_elu(const node *n, map_kernel *k) { k->alpha = attr_real(n, "alpha"); }

static void configure_gelu(const node *n, map_kernel *k) {
    if (attr_choice(n, "approximation_mode") == 1) k->function = MAP_GELU_TANH;
}

static void configure_swish(const node *n, map_kernel *k) {
    if (n->in_count == 1) k->function = MAP_SILU;
}

static void configure_divide(const node *n, map_kernel *k) {
    if (type_is_integer(k->from) && attr_bool(n, "m_pythondiv")) k->function = MAP_FLOOR_DIVIDE;
}

static void configure_convert(const node *n, map_kernel *k) {
    k->to = attr_type(n, "destination_type");
}

static void configure_fake_quantize(const node *n, map_kernel *k) {
    k->alpha = (double)attr_int(n, "levels") - 1;
}

static void configure_fake_convert(const node *n, map_kernel *k) {
    if (n->in_count == 3) k->function = MAP_FAKE_CONVERT_SHIFTED;
    k->alpha = attr_choice(n, "destination_type") == 0 ? 3 : 2;
}

#define ANY_NUMERIC (TYPES_NUMBER | TYPE_BIT(BOOLEAN))
#define BITS (TYPES_INTEGER | TYPE_BIT(BOOLEAN))
#define TRUTH TYPE_BIT(BOOLEAN)

static ov_status_e convert_infer(node *n) {
    const element_type to = n->in_count == 2 ? n->in[1]->type : attr_type(n, "destination_type");
    if (!type_in(to, ANY_NUMERIC))
        return fail(NOT_IMPLEMENTED, "cannot convert to %s, expected a numeric type",
                    type_name(to));
    if (n->in_count == 1) return elementwise_infer(n);
    n->out[0]->type = to;
    n->out[0]->shape = n->in[0]->shape;
    return expect_type_in(n->in[0], ANY_NUMERIC, "the input");
}

static ov_status_e prelu_prepare(step *s) {
    const shape slope = prelu_slope_shape(s->node);
    return elementwise_prepare_under(s, (const shape *const[]){&s->node->in[0]->shape, &slope});
}

static ov_status_e fake_quantize_infer(node *n) {
    if (attr_int(n, "levels") < 2)
        return fail(PARAMETER_MISMATCH, "levels is %" PRId64 ", expected at least 2",
                    attr_int(n, "levels"));
    return elementwise_infer(n);
}

#define FUNCTION(...) (&(const elementwise_def){__VA_ARGS__})
#define POINTWISE (OP_ELEMENTWISE | OP_IN_PLACE)
#define NATIVE (TYPES_COMPUTED | TYPE_BIT(U8) | TYPE_BIT(U32))
#define A_BROADCAST A_CHOICE("auto_broadcast", "numpy", "numpy|none|explicit")

#define ELEMENTWISE(symbol, title, version, inputs, more_flags, schema, function, accepted, setup) \
    OP_DEFINE(symbol) = {                                                                          \
        .name = (title),                                                                           \
        .opset = (version),                                                                        \
        .min_inputs = (inputs),                                                                    \
        .max_inputs = (inputs),                                                                    \
        .attrs = (schema),                                                                         \
        .flags = POINTWISE | (more_flags),                                                         \
        .native_types = NATIVE,                                                                    \
        .data = FUNCTION(MAP_##function, accepted, setup),                                         \
        .infer = elementwise_infer,                                                                \
        .prepare = elementwise_prepare,                                                            \
    }
#define UNARY(symbol, title, version, function, accepted) \
    ELEMENTWISE(symbol, title, version, 1, 0, NULL, function, accepted, NULL)
#define BINARY(symbol, title, version, function, accepted, more_flags) \
    ELEMENTWISE(symbol, title, version, 2, more_flags, broadcast_attrs, function, accepted, NULL)

static const attr broadcast_attrs[] = {A_BROADCAST, {0}};

/* clang-format off */
UNARY(op_abs, "Abs", 1, ABS, TYPES_NUMBER);
UNARY(op_negative, "Negative", 1, NEGATIVE, TYPES_NUMBER);
UNARY(op_sign, "Sign", 1, SIGN, TYPES_NUMBER);
UNARY(op_floor, "Floor", 1, FLOOR, TYPES_NUMBER);
UNARY(op_ceiling, "Ceiling", 1, CEILING, TYPES_NUMBER);
UNARY(op_sqrt, "Sqrt", 1, SQRT, TYPES_NUMBER);
UNARY(op_exp, "Exp", 1, EXP, TYPES_NUMBER);
UNARY(op_log, "Log", 1, LOG, TYPES_NUMBER);
UNARY(op_erf, "Erf", 1, ERF, TYPES_NUMBER);
UNARY(op_sin, "Sin", 1, SIN, TYPES_NUMBER);
UNARY(op_cos, "Cos", 1, COS, TYPES_NUMBER);
UNARY(op_tan, "Tan", 1, TAN, TYPES_NUMBER);
UNARY(op_asin, "Asin", 1, ASIN, TYPES_NUMBER);
UNARY(op_acos, "Acos", 1, ACOS, TYPES_NUMBER);
UNARY(op_atan, "Atan", 1, ATAN, TYPES_NUMBER);
UNARY(op_sinh, "Sinh", 1, SINH, TYPES_NUMBER);
UNARY(op_cosh, "Cosh", 1, COSH, TYPES_NUMBER);
UNARY(op_tanh, "Tanh", 1, TANH, TYPES_NUMBER);
UNARY(op_asinh, "Asinh", 4, ASINH, TYPES_NUMBER);
UNARY(op_acosh, "Acosh", 4, ACOSH, TYPES_NUMBER);
UNARY(op_atanh, "Atanh", 4, ATANH, TYPES_NUMBER);
UNARY(op_logical_not, "LogicalNot", 1, LOGICAL_NOT, TRUTH);
UNARY(op_bitwise_not, "BitwiseNot", 13, BITWISE_NOT, BITS);
UNARY(op_is_nan, "IsNaN", 10, IS_NAN, TYPES_REAL);
UNARY(op_is_finite, "IsFinite", 10, IS_FINITE, TYPES_REAL);
ELEMENTWISE(op_is_inf, "IsInf", 10, 1, 0, (SCHEMA(A_BOOL("detect_negative", true), A_BOOL("detect_positive", true))),
            IS_INF, TYPES_REAL, configure_is_inf);
ELEMENTWISE(op_round, "Round", 5, 1, 0, (SCHEMA(A_CHOICE("mode", "half_to_even", "half_to_even|half_away_from_zero"))),
            ROUND_EVEN, ANY_NUMERIC, configure_round);

UNARY(op_sigmoid, "Sigmoid", 1, SIGMOID, TYPES_NUMBER);
UNARY(op_hswish, "HSwish", 4, HSWISH, TYPES_REAL);
UNARY(op_hsigmoid, "HSigmoid", 5, HSIGMOID, TYPES_REAL);
UNARY(op_mish, "Mish", 4, MISH, TYPES_REAL);
UNARY(op_soft_plus, "SoftPlus", 4, SOFT_PLUS, TYPES_REAL);
UNARY(op_soft_sign, "SoftSign", 9, SOFT_SIGN, TYPES_REAL);
ELEMENTWISE(op_relu, "Relu", 1, 1, 0, NULL, CLAMP, TYPES_NUMBER, configure_relu);
ELEMENTWISE(op_clamp, "Clamp", 1, 1, 0, (SCHEMA(A_REQUIRED("min", ATTR_REAL), A_REQUIRED("max", ATTR_REAL))),
            CLAMP, TYPES_NUMBER, configure_clamp);
ELEMENTWISE(op_elu, "Elu", 1, 1, 0, (SCHEMA(A_REAL("alpha", 1))), ELU, TYPES_REAL, configure_elu);
ELEMENTWISE(op_gelu, "Gelu", 7, 1, 0, (SCHEMA(A_CHOICE("approximation_mode", "ERF", "ERF|TANH"))),
            GELU_ERF, TYPES_REAL, configure_gelu);
ELEMENTWISE(op_selu, "Selu", 1, 3, 0, NULL, SELU, TYPES_REAL, NULL);
ELEMENTWISE(op_hard_sigmoid, "HardSigmoid", 1, 3, 0, NULL, HARD_SIGMOID, TYPES_REAL, NULL);
ELEMENTWISE(op_rectify, "Rectify", 0, 2, OP_INTERNAL, NULL, RECTIFY, TYPES_NUMBER, NULL);

BINARY(op_add, "Add", 1, ADD, TYPES_NUMBER, OP_COMMUTATIVE);
BINARY(op_subtract, "Subtract", 1, SUBTRACT, TYPES_NUMBER, 0);
BINARY(op_multiply, "Multiply", 1, MULTIPLY, TYPES_NUMBER, OP_COMMUTATIVE);
ELEMENTWISE(op_divide, "Divide", 1, 2, 0, (SCHEMA(A_BROADCAST, A_BOOL("m_pythondiv", true))),
            DIVIDE, TYPES_NUMBER, configure_divide);
BINARY(op_power, "Power", 1, POWER, TYPES_NUMBER, 0);
BINARY(op_mod, "Mod", 1, MOD, TYPES_NUMBER, 0);
BINARY(op_floor_mod, "FloorMod", 1, FLOOR_MOD, TYPES_NUMBER, 0);
BINARY(op_squared_difference, "SquaredDifference", 1, SQUARED_DIFFERENCE, TYPES_NUMBER, OP_COMMUTATIVE);
BINARY(op_minimum, "Minimum", 1, MINIMUM, TYPES_NUMBER, OP_COMMUTATIVE);
BINARY(op_maximum, "Maximum", 1, MAXIMUM, TYPES_NUMBER, OP_COMMUTATIVE);
BINARY(op_equal, "Equal", 1, EQUAL, ANY_NUMERIC, OP_COMMUTATIVE);
BINARY(op_not_equal, "NotEqual", 1, NOT_EQUAL, ANY_NUMERIC, OP_COMMUTATIVE);
BINARY(op_less, "Less", 1, LESS, ANY_NUMERIC, 0);
BINARY(op_less_equal, "LessEqual", 1, LESS_EQUAL, ANY_NUMERIC, 0);
BINARY(op_greater, "Greater", 1, GREATER, ANY_NUMERIC, 0);
BINARY(op_greater_equal, "GreaterEqual", 1, GREATER_EQUAL, ANY_NUMERIC, 0);
BINARY(op_logical_and, "LogicalAnd", 1, LOGICAL_AND, TRUTH, OP_COMMUTATIVE);
BINARY(op_logical_or, "LogicalOr", 1, LOGICAL_OR, TRUTH, OP_COMMUTATIVE);
BINARY(op_logical_xor, "LogicalXor", 2, LOGICAL_XOR, TRUTH, OP_COMMUTATIVE);
BINARY(op_bitwise_and, "BitwiseAnd", 13, BITWISE_AND, BITS, OP_COMMUTATIVE);
BINARY(op_bitwise_or, "BitwiseOr", 13, BITWISE_OR, BITS, OP_COMMUTATIVE);
BINARY(op_bitwise_xor, "BitwiseXor", 13, BITWISE_XOR, BITS, OP_COMMUTATIVE);
BINARY(op_bitwise_left_shift, "BitwiseLeftShift", 15, LEFT_SHIFT, TYPES_INTEGER, 0);
BINARY(op_bitwise_right_shift, "BitwiseRightShift", 15, RIGHT_SHIFT, TYPES_INTEGER, 0);

OP_DEFINE(op_swish) = {
    .name = "Swish", .opset = 4, .min_inputs = 1, .max_inputs = 2,
    .flags = POINTWISE, .native_types = NATIVE,
    .data = FUNCTION(MAP_SWISH, TYPES_REAL, configure_swish),
    .infer = elementwise_infer, .prepare = elementwise_prepare,
};

/* Not OP_ELEMENTWISE, because of the way that a vector of slopes lines up. */
OP_DEFINE(op_prelu) = {
    .name = "PRelu", .opset = 1, .min_inputs = 2, .max_inputs = 2,
    .flags = OP_IN_PLACE, .native_types = NATIVE,
    .data = FUNCTION(MAP_RECTIFY, TYPES_NUMBER, NULL),
    .infer = elementwise_infer, .prepare = prelu_prepare,
};

OP_DEFINE(op_select) = {
    .name = "Select", .opset = 1, .min_inputs = 3, .max_inputs = 3,
    .attrs = broadcast_attrs, .flags = POINTWISE,
    .data = FUNCTION(MAP_SELECT, ANY_NUMERIC, NULL),
    .infer = elementwise_infer, .prepare = elementwise_prepare,
};

OP_DEFINE(op_convert) = {
    .name = "Convert", .opset = 1, .min_inputs = 1, .max_inputs = 1,
    .attrs = SCHEMA(A_REQUIRED("destination_type", ATTR_TYPE)), .flags = POINTWISE,
    .data = FUNCTION(MAP_CONVERT, ANY_NUMERIC, configure_convert),
    .infer = convert_infer, .prepare = elementwise_prepare,
};

/* Lowered to Convert. */
OP_DEFINE(op_convert_like) = {
    .name = "ConvertLike", .opset = 1, .min_inputs = 2, .max_inputs = 2,
    .infer = convert_infer,
};

OP_DEFINE(op_fake_quantize) = {
    .name = "FakeQuantize", .opset = 1, .min_inputs = 5, .max_inputs = 5,
    .attrs = SCHEMA(A_REQUIRED("levels", ATTR_INT), A_BROADCAST),
    .flags = POINTWISE, .native_types = TYPES_COMPUTED_REAL,
    .data = FUNCTION(MAP_FAKE_QUANTIZE, TYPES_REAL, configure_fake_quantize),
    .infer = fake_quantize_infer, .prepare = elementwise_prepare,
};

OP_DEFINE(op_fake_convert) = {
    .name = "FakeConvert", .opset = 13, .min_inputs = 2, .max_inputs = 3,
    .attrs = SCHEMA(A_CHOICE("destination_type", "f8e4m3", "f8e4m3|f8e5m2")),
    .flags = POINTWISE, .native_types = TYPE_BIT(F32),
    .data = FUNCTION(MAP_FAKE_CONVERT, TYPE_BIT(F32) | TYPE_BIT(F16) | TYPE_BIT(BF16), configure_fake_convert),
    .infer = elementwise_infer, .prepare = elementwise_prepare,
};
/* clang-format on */
