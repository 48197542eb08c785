/* Elementwise functions on vectors. In the expressions, `a` is input 0 and x[j] is input j. */
#include "kernels/map_lanes.h"
#include "kernels/vec_elementary.h"

#define UNARY(name, V, result) MAP_DEFINE(name, 1, V, V, V, result)
#define BINARY(name, V, result) MAP_DEFINE(name, 2, V, V, V, result)
#define COMMON(name, arity, result) MAP_DEFINE_INLINE(name, arity, vf, vf, vf, result)
#define BLEND(V, mask, yes, no) (V) vi_select((vi)(mask), (vi)(yes), (vi)(no))

__attribute__((noinline)) void map_lanes_shared(const map_kernel *k, const map_block *b,
                                                const lane_layout *layout, lanes_fn compute) {
    map_lanes(k, b, layout, compute);
}

#define SHARED static __attribute__((noinline))

SHARED vf shared_log1p(vf x) { return vf_log1p(x); }
SHARED vf shared_expm1(vf x) { return vf_expm1(x); }
SHARED vf shared_atan(vf x) { return vf_atan(x); }
SHARED vf shared_sin_cos(vf x, vf *cosine) { return vf_sin_cos(x, cosine); }

VEC_INLINE vf cosine_of(vf x) {
    vf cosine;
    shared_sin_cos(x, &cosine);
    return cosine;
}

VEC_INLINE vf tangent_of(vf x) {
    vf cosine;
    const vf sine = shared_sin_cos(x, &cosine);
    return sine / cosine;
}

/* From the exponential of half of x, which overflows only when the result does. */
VEC_INLINE vf hyperbolic_sine(vf x) {
    const vf t = shared_expm1(vf_abs(x) * 0.5f), root = t + 1, grown = t * (t + 2);
    const vf near = 0.5f * (grown + grown / (grown + 1));
    return vf_copy_sign(vf_select(t < 0x1p20f, near, 0.5f * root * root), x);
}

VEC_INLINE vf hyperbolic_cosine(vf x) {
    const vf root = vf_exp(vf_abs(x) * 0.5f);
    return 0.5f * root * root + 0.5f / (root * root);
}

/* log(1 + near), or log(2 x) where squares would overflow. */
VEC_INLINE vf area(vf x, vf near) {
    const vi far = x > 0x1p30f;
    return shared_log1p(vf_select(far, x, near)) + (vf)(far & (vi)vf_splat((float)M_LN2));
}

VEC_INLINE vf area_sine(vf x) {
    const vf a = vf_abs(x);
    return vf_copy_sign(area(a, a + a * a / (1 + vf_sqrt(1 + a * a))), x);
}

VEC_INLINE vf area_cosine(vf x) {
    return vf_select(x < 1, vf_splat(NAN), area(x, x - 1 + vf_sqrt((x - 1) * (x + 1))));
}

VEC_INLINE vf mish_of(vf x) {
    const vf e = vf_exp(vf_min(vf_splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

VEC_INLINE vf round_away(vf x) {
    const vf size = vf_abs(x), down = vf_floor(size);
    return vf_copy_sign(vf_select(size - down >= 0.5f, down + 1, down), x);
}

VEC_INLINE vf elu_of(vf x, vf alpha) { return vf_select(x > 0, x, alpha * vf_expm1(x)); }
VEC_INLINE vf unit_clamp(vf x) { return vf_clamp(x, vf_zero(), vf_splat(1)); }
VEC_INLINE vf hsigmoid_of(vf x) {
    return unit_clamp(vf_fma(x, vf_splat(1.0f / 6), vf_splat(0.5f)));
}

VEC_INLINE vf fake_quantize_of(vf a, const vf *x, float steps) {
    const vf level = vf_round((a - x[1]) / (x[2] - x[1]) * steps);
    const vf inside = level / steps * (x[4] - x[3]) + x[3];
    return vf_select(a <= vf_min(x[1], x[2]), x[3],
                     vf_select(a > vf_max(x[1], x[2]), x[4], inside));
}

/* Rounds a size to `bits` bits after the point, with no finer steps than those at `least`. */
VEC_INLINE vf round_mantissa(vf size, uint32_t bits, float least) {
    const vu power = (vu)vf_max(size, vf_splat(least)) & 0x7F800000;
    const vf shift = (vf)(power + ((23 - bits) << 23));
    return size + shift - shift;
}

/* Saturates, and rounds to f16 and then to an 8-bit float. */
VEC_INLINE vf fake_convert_of(vf a, vf scale, vf shift, float bits) {
    const vf x = a * scale - shift, size = vf_min(vf_splat(bits == 3 ? 448 : 57344), vf_abs(x));
    const vf half = round_mantissa(size, 10, 0x1p-14f);
    const vf byte = round_mantissa(half, bits == 3 ? 3 : 2, bits == 3 ? 0x1p-6f : 0x1p-14f);
    return (vf_copy_sign(byte, x) + shift) / scale;
}

SHARED vd shared_exp_less(vd x, double less) { return vd_exp_less(x, less); }

VEC_INLINE vd wide_tanh(vd x) {
    const vd t = shared_exp_less(-2 * vd_abs(x), 1);
    return (vd)((vl)vd_abs(t / (t + 2)) | ((vl)x & INT64_MIN));
}

VEC_INLINE vd wide_sigmoid(vd x) {
    const vd t = shared_exp_less(-vd_abs(x), 0);
    return vd_select(x < 0, t, (vd){0} + 1) / (1 + t);
}

VEC_INLINE vd wide_clamp(vd x, double low, double high) {
    x = vd_select(x < low, (vd){0} + low, x);
    return vd_select(x > high, (vd){0} + high, x);
}

/* f64 holds any i32, and its rounded quotient never reaches the next whole number. */
VEC_INLINE half_u32 divide_i32(half_i32 a, half_i32 b, map_function f) {
    const half_i32 plain = (b != 0) & (b != -1), by = (b & plain) | (1 & ~plain);
    const half_i32 quotient = VEC_CONVERT(VEC_CONVERT(a, vd) / VEC_CONVERT(by, vd), half_i32);
    const half_i32 rest = a - quotient * by;
    const int32_t floors = f == MAP_FLOOR_DIVIDE || f == MAP_FLOOR_MOD ? -1 : 0;
    const half_i32 down = (rest != 0) & ((rest ^ b) < 0) & floors;
    if (f == MAP_MOD || f == MAP_FLOOR_MOD) return (half_u32)(rest + (down & b));
    return (half_u32)(quotient + down) * (half_u32)((1 & plain) | (b & ~plain));
}

/* clang-format off */
UNARY(f32_abs, vf, vf_abs(a))
UNARY(f32_negative, vf, -a)
UNARY(f32_floor, vf, vf_floor(a))
UNARY(f32_round_even, vf, vf_round(a))
COMMON(f32_clamp, 1, vf_clamp(a, vf_splat(alpha), vf_splat(beta)))
UNARY(f32_sqrt, vf, vf_sqrt(a))
UNARY(f32_exp, vf, vf_exp(a))
COMMON(f32_tanh, 1, vf_tanh(a))
COMMON(f32_sigmoid, 1, vf_sigmoid(a))
UNARY(f32_elu, vf, elu_of(a, vf_splat(alpha)))
UNARY(f32_gelu_erf, vf, vf_gelu_erf(a))
UNARY(f32_gelu_tanh, vf, vf_gelu_tanh(a))
UNARY(f32_silu, vf, a * vf_sigmoid(a))
UNARY(f32_hswish, vf, a * hsigmoid_of(a))
UNARY(f32_sign, vf, vf_select(vf_abs(a) > 0, vf_copy_sign(vf_splat(1), a), a))
UNARY(f32_ceiling, vf, -vf_floor(-a))
UNARY(f32_round_away, vf, round_away(a))
UNARY(f32_log, vf, vf_log(a))
UNARY(f32_erf, vf, vf_erf(a))
UNARY(f32_sin, vf, shared_sin_cos(a, &(vf){0}))
UNARY(f32_cos, vf, cosine_of(a))
UNARY(f32_tan, vf, tangent_of(a))
UNARY(f32_asin, vf, shared_atan(a / vf_sqrt((1 - a) * (1 + a))))
UNARY(f32_acos, vf, 2 * shared_atan(vf_sqrt((1 - a) / (1 + a))))
UNARY(f32_atan, vf, shared_atan(a))
UNARY(f32_sinh, vf, hyperbolic_sine(a))
UNARY(f32_cosh, vf, hyperbolic_cosine(a))
UNARY(f32_asinh, vf, area_sine(a))
UNARY(f32_acosh, vf, area_cosine(a))
UNARY(f32_atanh, vf, vf_copy_sign(0.5f * shared_log1p(2 * vf_abs(a) / (1 - vf_abs(a))), a))
UNARY(f32_hsigmoid, vf, hsigmoid_of(a))
UNARY(f32_mish, vf, mish_of(a))
UNARY(f32_soft_plus, vf, vf_max(vf_zero(), a) + shared_log1p(vf_exp(-vf_abs(a))))
UNARY(f32_soft_sign, vf, a / (1 + vf_abs(a)))
BINARY(f32_rectify, vf, vf_select(a < 0, a * x[1], a))
COMMON(f32_add, 2, a + x[1])
COMMON(f32_subtract, 2, a - x[1])
COMMON(f32_multiply, 2, a * x[1])
COMMON(f32_multiply_add, 3, a * x[1] + x[2])
COMMON(f32_divide, 2, a / x[1])
BINARY(f32_power, vf, vf_pow(a, x[1]))
BINARY(f32_squared_difference, vf, (a - x[1]) * (a - x[1]))
BINARY(f32_minimum, vf, vf_select(vf_is_nan(a), a, vf_min(a, x[1])))
BINARY(f32_maximum, vf, vf_select(vf_is_nan(a), a, vf_max(a, x[1])))
BINARY(f32_swish, vf, a * vf_sigmoid(a * x[1]))
MAP_DEFINE(f32_selu, 3, vf, vf, vf, x[2] * vf_select(a > 0, a, x[1] * shared_expm1(a)))
MAP_DEFINE(f32_hard_sigmoid, 3, vf, vf, vf, unit_clamp(vf_fma(a, x[1], x[2])))
MAP_DEFINE(f32_fake_quantize, 5, vf, vf, vf, fake_quantize_of(a, x, alpha))
MAP_DEFINE(f32_fake_convert, 2, vf, vf, vf, fake_convert_of(a, x[1], vf_zero(), alpha))
MAP_DEFINE(f32_fake_convert_shifted, 3, vf, vf, vf, fake_convert_of(a, x[1], x[2], alpha))
MAP_DEFINE(f32_is_nan, 1, vf, vf, v_u8, vi_to_u8(vf_is_nan(a)) & 1)
MAP_DEFINE(f32_is_finite, 1, vf, vf, v_u8, vi_to_u8(vf_abs(a) < INFINITY) & 1)
MAP_DEFINE(f32_is_inf, 1, vf, vf, v_u8, vi_to_u8((a == -INFINITY * alpha) | (a == INFINITY * beta)) & 1)
BINARY(f64_divide, vd, a / x[1])
UNARY(f64_exp, vd, shared_exp_less(a, 0))
UNARY(f64_tanh, vd, wide_tanh(a))
UNARY(f64_sigmoid, vd, wide_sigmoid(a))
UNARY(f64_clamp, vd, wide_clamp(a, kernel->alpha, kernel->beta))
UNARY(f64_abs, vd, vd_abs(a))
UNARY(f64_negative, vd, -a)
BINARY(f64_minimum, vd, BLEND(vd, (a < x[1]) | ~(a <= INFINITY), a, x[1]))
BINARY(f64_maximum, vd, BLEND(vd, (a > x[1]) | ~(a <= INFINITY), a, x[1]))

#define ARITHMETIC(type, V) \
    BINARY(type##_add, V, a + x[1]) \
    BINARY(type##_subtract, V, a - x[1]) \
    BINARY(type##_multiply, V, a * x[1])
#define ARITHMETIC_ENTRIES(type, set) \
    {MAP_ADD, set, type##_add}, {MAP_SUBTRACT, set, type##_subtract}, {MAP_MULTIPLY, set, type##_multiply}

ARITHMETIC(f64, vd)
ARITHMETIC(u8, vb)
ARITHMETIC(u32, vu)
ARITHMETIC(u64, vul)

#define EXTREMES(type, V) \
    BINARY(type##_minimum, V, BLEND(V, a < x[1], a, x[1])) \
    BINARY(type##_maximum, V, BLEND(V, a > x[1], a, x[1]))
#define EXTREME_ENTRIES(type, set) {MAP_MINIMUM, set, type##_minimum}, {MAP_MAXIMUM, set, type##_maximum}

EXTREMES(u8, vb)
EXTREMES(i32, vi)
EXTREMES(i64, vl)

/* The other two comparisons swap their operands. */
SHARED void run_swapped(const map_kernel *k, const map_block *b, map_fn run) {
    const map_block swapped = {b->rows, b->columns, {b->in[1], b->in[0]},
        {b->row_stride[1], b->row_stride[0]}, {b->repeated[1], b->repeated[0]}, b->out};
    run(k, &swapped);
}
#define SWAPPED(name, other) \
    MAP_FUNCTION(name) { run_swapped(k, b, other); }
#define COMPARISONS(type, V, Bytes, narrow) \
    MAP_DEFINE(type##_equal, 2, V, V, Bytes, narrow(a == x[1]) & 1) \
    MAP_DEFINE(type##_not_equal, 2, V, V, Bytes, narrow(a != x[1]) & 1) \
    MAP_DEFINE(type##_less, 2, V, V, Bytes, narrow(a < x[1]) & 1) \
    MAP_DEFINE(type##_less_equal, 2, V, V, Bytes, narrow(a <= x[1]) & 1) \
    SWAPPED(type##_greater, type##_less) \
    SWAPPED(type##_greater_equal, type##_less_equal)
#define COMPARISON_ENTRIES(type, equal_set, set) \
    {MAP_EQUAL, equal_set, type##_equal}, {MAP_NOT_EQUAL, equal_set, type##_not_equal}, \
    {MAP_LESS, set, type##_less}, {MAP_LESS_EQUAL, set, type##_less_equal}, \
    {MAP_GREATER, set, type##_greater}, {MAP_GREATER_EQUAL, set, type##_greater_equal}
#define FROM_BYTES(mask) (vb)(mask)
#define FROM_WIDE(mask) vl_to_u8((vl)(mask))

COMPARISONS(f32, vf, v_u8, vi_to_u8)
COMPARISONS(f64, vd, half_u8, FROM_WIDE)
COMPARISONS(u8, vb, vb, FROM_BYTES)
COMPARISONS(i32, vi, v_u8, vi_to_u8)
COMPARISONS(i64, vl, half_u8, FROM_WIDE)

#define BITWISE(type, V) \
    UNARY(type##_not, V, ~a) \
    BINARY(type##_and, V, a & x[1]) \
    BINARY(type##_or, V, a | x[1]) \
    BINARY(type##_xor, V, a ^ x[1])
#define BITWISE_ENTRIES(type, set) \
    {MAP_BITWISE_NOT, set, type##_not}, {MAP_BITWISE_AND, set, type##_and}, \
    {MAP_BITWISE_OR, set, type##_or}, {MAP_BITWISE_XOR, set, type##_xor}

BITWISE(u8, vb)
BITWISE(u32, vu)
BITWISE(u64, vul)

UNARY(logical_not, vb, (a == 0) & 1)
BINARY(logical_and, vb, (a != 0) & (x[1] != 0) & 1)
BINARY(logical_or, vb, ((a | x[1]) != 0) & 1)
BINARY(logical_xor, vb, ((a != 0) ^ (x[1] != 0)) & 1)
UNARY(u32_negative, vu, -a)
UNARY(u64_negative, vul, -a)
UNARY(i32_abs, vu, BLEND(vu, (vi)a < 0, -a, a))
UNARY(i64_abs, vul, BLEND(vul, (vl)a < 0, -a, a))
BINARY(i32_division, half_i32, divide_i32(a, x[1], kernel->function))
BINARY(u32_left_shift, vu, (a << (x[1] & 31)) & (vu)(x[1] < 32))
BINARY(u32_right_shift, vu, (a >> (x[1] & 31)) & (vu)(x[1] < 32))
BINARY(i32_right_shift, vi, a >> vi_select((vu)x[1] < 32, x[1], vi_splat(31)))

typedef VECTOR_OF(uint8_t, 2 * VF_LANES) twice_u8;
typedef VECTOR_OF(uint16_t, 2 * VF_LANES) twice_u16;

MAP_DEFINE(select_8, 3, vb, vb, vb, BLEND(vb, a != 0, x[1], x[2]))
MAP_DEFINE(select_16, 3, twice_u8, twice_u16, twice_u16, BLEND(twice_u16, VEC_CONVERT(a, twice_u16) != 0, x[1], x[2]))
MAP_DEFINE(select_32, 3, v_u8, vi, vi, BLEND(vi, vi_from_u8(a) != 0, x[1], x[2]))
MAP_DEFINE(select_64, 3, half_u8, vl, vl, BLEND(vl, vl_from_u8(a) != 0, x[1], x[2]))

#define ONLY(type) TYPE_BIT(type)
#define EITHER_SIGN(bits) (TYPE_BIT(I##bits) | TYPE_BIT(U##bits))
#define ON_F32(function, name) {MAP_##function, ONLY(F32), f32_##name}

static const map_entry functions[] = {
    ARITHMETIC_ENTRIES(f32, ONLY(F32)),
    ARITHMETIC_ENTRIES(u64, EITHER_SIGN(64)),
    ARITHMETIC_ENTRIES(u32, EITHER_SIGN(32)),
    ON_F32(MULTIPLY_ADD, multiply_add),
    ON_F32(DIVIDE, divide), ON_F32(CLAMP, clamp), ON_F32(SQRT, sqrt), ON_F32(EXP, exp),
    ON_F32(TANH, tanh), ON_F32(SIGMOID, sigmoid), ON_F32(GELU_ERF, gelu_erf),
    ON_F32(GELU_TANH, gelu_tanh), ON_F32(SILU, silu), ON_F32(SWISH, swish), ON_F32(HSWISH, hswish),
    ON_F32(HSIGMOID, hsigmoid), ON_F32(HARD_SIGMOID, hard_sigmoid), ON_F32(RECTIFY, rectify),
    ON_F32(ELU, elu), ON_F32(MISH, mish), ON_F32(SOFT_PLUS, soft_plus), ON_F32(ABS, abs),
    ON_F32(NEGATIVE, negative), ON_F32(FLOOR, floor), ON_F32(ROUND_EVEN, round_even),
    ON_F32(POWER, power), ON_F32(LOG, log), ON_F32(ERF, erf), ON_F32(SIN, sin), ON_F32(COS, cos),
    ON_F32(SQUARED_DIFFERENCE, squared_difference), ON_F32(FAKE_QUANTIZE, fake_quantize),
    ON_F32(FAKE_CONVERT, fake_convert), ON_F32(FAKE_CONVERT_SHIFTED, fake_convert_shifted),
    {MAP_SELECT, EITHER_SIGN(32) | ONLY(F32), select_32},
    {MAP_SELECT, EITHER_SIGN(64) | ONLY(F64), select_64},
    {MAP_SELECT, EITHER_SIGN(16) | ONLY(F16) | ONLY(BF16), select_16},
    {MAP_SELECT, EITHER_SIGN(8) | ONLY(BOOLEAN) | ONLY(F8E4M3) | ONLY(F8E5M3) | ONLY(F8E8M0), select_8},
    EXTREME_ENTRIES(f32, ONLY(F32)),
    COMPARISON_ENTRIES(f32, ONLY(F32), ONLY(F32)),
    {MAP_LOGICAL_NOT, ONLY(BOOLEAN), logical_not}, {MAP_LOGICAL_AND, ONLY(BOOLEAN), logical_and},
    {MAP_LOGICAL_OR, ONLY(BOOLEAN), logical_or},
    ARITHMETIC_ENTRIES(f64, ONLY(F64)), {MAP_DIVIDE, ONLY(F64), f64_divide},
#if !defined(KERNEL_COMPACT) /* the portable set leaves the rarer functions to map.c's scalars */
    EXTREME_ENTRIES(i64, ONLY(I64)),
    EXTREME_ENTRIES(i32, ONLY(I32)),
    EXTREME_ENTRIES(u8, ONLY(U8)),
    COMPARISON_ENTRIES(i64, EITHER_SIGN(64), ONLY(I64)),
    COMPARISON_ENTRIES(i32, EITHER_SIGN(32), ONLY(I32)),
    COMPARISON_ENTRIES(f64, ONLY(F64), ONLY(F64)),
    COMPARISON_ENTRIES(u8, EITHER_SIGN(8), ONLY(U8)),
    ON_F32(SELU, selu), ON_F32(SOFT_SIGN, soft_sign), ON_F32(SIGN, sign), ON_F32(CEILING, ceiling),
    ON_F32(ROUND_AWAY, round_away), ON_F32(TAN, tan), ON_F32(ASIN, asin), ON_F32(ACOS, acos),
    ON_F32(ATAN, atan), ON_F32(SINH, sinh), ON_F32(COSH, cosh), ON_F32(ASINH, asinh),
    ON_F32(ACOSH, acosh), ON_F32(ATANH, atanh), ON_F32(IS_NAN, is_nan),
    ON_F32(IS_FINITE, is_finite), ON_F32(IS_INF, is_inf),
    {MAP_LOGICAL_XOR, ONLY(BOOLEAN), logical_xor},
    {MAP_EXP, ONLY(F64), f64_exp}, {MAP_TANH, ONLY(F64), f64_tanh},
    {MAP_SIGMOID, ONLY(F64), f64_sigmoid}, {MAP_CLAMP, ONLY(F64), f64_clamp},
    {MAP_DIVIDE, ONLY(I32), i32_division}, {MAP_FLOOR_DIVIDE, ONLY(I32), i32_division},
    {MAP_MOD, ONLY(I32), i32_division}, {MAP_FLOOR_MOD, ONLY(I32), i32_division},
    {MAP_ABS, ONLY(F64), f64_abs}, {MAP_NEGATIVE, ONLY(F64), f64_negative},
    EXTREME_ENTRIES(f64, ONLY(F64)),
    ARITHMETIC_ENTRIES(u8, EITHER_SIGN(8)),
    BITWISE_ENTRIES(u8, EITHER_SIGN(8)),
    BITWISE_ENTRIES(u32, EITHER_SIGN(32)),
    BITWISE_ENTRIES(u64, EITHER_SIGN(64)),
    {MAP_NEGATIVE, EITHER_SIGN(32), u32_negative}, {MAP_NEGATIVE, EITHER_SIGN(64), u64_negative},
    {MAP_ABS, ONLY(I32), i32_abs}, {MAP_ABS, ONLY(I64), i64_abs},
    {MAP_LEFT_SHIFT, EITHER_SIGN(32), u32_left_shift},
    {MAP_RIGHT_SHIFT, ONLY(U32), u32_right_shift}, {MAP_RIGHT_SHIFT, ONLY(I32), i32_right_shift},
#endif
    {0},
};
/* clang-format on */

KERNEL_TABLE(map_kernels) = {functions};
