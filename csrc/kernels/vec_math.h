/* Elementary functions and activations on vectors. The polynomials are weighted minimax fits, good
 * to about 2e-7. NaN gives NaN. */
#pragma once

#include "kernels/activation.h"
#include "kernels/vec.h"

VEC_INLINE vf vf_horner(vf x, const float *coefficients, size_t count) {
    vf sum = vf_splat(coefficients[0]);
    UNROLL for (size_t i = 1; i < count; i++) { sum = vf_fma(sum, x, vf_splat(coefficients[i])); }
    return sum;
}
/* Coefficients from the highest power down. */
#define VF_POLYNOMIAL(x, ...) \
    vf_horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

/* 2^x, for x in -252..254. */
VEC_INLINE vf vf_exp2_bounded(vf x) {
    const vf n = vf_round(x);
    return vf_scale(VF_POLYNOMIAL(x - n, 0.00132647569f, 0.00967152318f, 0.0555073377f,
                                  0.240222419f, 0.693146978f, 1),
                    n);
}

VEC_INLINE vf vf_exp(vf x) {
    x = vf_clamp(x, vf_splat(-110), vf_splat(89));
    const vf n = vf_round(x * 1.44269504f);
    /* ln 2 in two parts, the first short enough for its product with n to be exact. */
    const vf r = vf_fma(n, vf_splat(2.12194440e-4f), vf_fma(n, vf_splat(-0.693359375f), x));
    return vf_scale(
        VF_POLYNOMIAL(r, 0.0082903268f, 0.0418980101f, 0.166676366f, 0.499991489f, 0.999999707f, 1),
        n);
}

VEC_INLINE vf vf_sigmoid(vf x) { return 1.0f / (1.0f + vf_exp(-x)); }

VEC_INLINE vf vf_tanh(vf x) {
    const vf size = vf_abs(x);
    const vf near_zero =
        x * VF_POLYNOMIAL(x * x, 0.0164584731f, -0.0526840004f, 0.133209398f, -0.333329574f, 1);
    const vf beyond =
        1.0f - 2.0f / (1.0f + vf_exp2_bounded(vf_min(vf_splat(10), size) * 2.88539008f));
    return vf_select(size < 0.55f, near_zero, vf_copy_sign(beyond, x));
}

/* Where the normal distribution's tail has underflowed. */
#define NORMAL_TAIL_END 14.5f

/* The chance that a standard normal variable exceeds t, for t in 0..NORMAL_TAIL_END. */
VEC_INLINE vf vf_normal_tail(vf t) {
    return vf_exp2_bounded(VF_POLYNOMIAL(t, -1.56792977e-07f, 3.9833712e-06f, -9.39107441e-06f,
                                         -0.000567287327f, 0.00760681618f, -0.0528429927f,
                                         -0.459109041f, -1.15111425f, -1));
}

VEC_INLINE vf vf_erf(vf x) {
    const vf size = vf_abs(x);
    const vf near_zero = x * VF_POLYNOMIAL(x * x, 0.00428826518f, -0.0264808528f, 0.112771957f,
                                           -0.376122411f, 1.12837913f);
    const vf tail = vf_normal_tail(vf_min(vf_splat(6), size * 1.41421356f));
    return vf_select(size < 0.7f, near_zero,
                     vf_copy_sign(vf_fma(tail, vf_splat(-2), vf_splat(1)), x));
}

VEC_INLINE vf vf_gelu_erf(vf x) {
    const vf t = vf_min(vf_splat(NORMAL_TAIL_END), vf_abs(x));
    return vf_fma(-t, vf_normal_tail(t), vf_max(vf_zero(), x));
}

/* x (1 + tanh u) / 2 is x sigmoid(2u). */
VEC_INLINE vf vf_gelu_tanh(vf x) {
    return x / (1.0f + vf_exp(x * vf_fma(x * x, vf_splat(-0.0713548163f), vf_splat(-1.59576912f))));
}

/* With a constant `kind`, only its case is compiled. */
VEC_INLINE vf vf_activate(activation_kind kind, vf x, vf alpha, vf beta) {
    switch (kind) {
    case ACTIVATION_CLAMP: return vf_clamp(x, alpha, beta);
    case ACTIVATION_LEAKY_RELU: return vf_select(x < 0.0f, x * alpha, x);
    case ACTIVATION_HARD_SIGMOID: return vf_clamp(vf_fma(x, alpha, beta), vf_zero(), vf_splat(1));
    case ACTIVATION_HARD_SWISH: return x * vf_clamp(vf_fma(x, alpha, beta), vf_zero(), vf_splat(1));
    case ACTIVATION_SIGMOID: return vf_sigmoid(x);
    case ACTIVATION_SWISH: return x / (1.0f + vf_exp(-alpha * x));
    case ACTIVATION_TANH: return vf_tanh(x);
    case ACTIVATION_GELU_ERF: return vf_gelu_erf(x);
    case ACTIVATION_GELU_TANH: return vf_gelu_tanh(x);
    default: return x;
    }
}
