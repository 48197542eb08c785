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

/* factor * 2^x, for x in -0.5..0.5 and a constant power of two. */
VEC_INLINE vf vf_exp2_near_zero(vf x, const float factor) {
    return VF_POLYNOMIAL(x, 0.00132647569f * factor, 0.00967152318f * factor,
                         0.0555073377f * factor, 0.240222419f * factor, 0.693146978f * factor,
                         factor);
}

/* 2^x, for x in -252..254. */
VEC_INLINE vf vf_exp2_bounded(vf x) {
    const vf n = vf_round(x);
    return vf_scale(vf_exp2_near_zero(x - n, 1), n);
}

/* 2^x, for x up to 127. It gives 0 below about 2^-125, and so never a subnormal. */
VEC_INLINE vf vf_exp2_flushing(vf x) {
    const float rounder =
        0x1.8p23f + 126; /* leaves the exponent field of 2^(n - 1) in the low bits */
    x = vf_max(vf_splat(-126), x);
    const vf shifted = x + rounder;
    return vf_exp2_near_zero(x - (shifted - rounder), 2) * (vf)((vu)shifted << 23);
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
    return vf_exp2_flushing(VF_POLYNOMIAL(t, -3.214715e-07f, 7.3541873e-06f, -2.6411597e-05f,
                                          -5.348388e-04f, 7.5859497e-03f, -0.05284661f,
                                          -0.45910245f, -1.1511154f, -1));
}

VEC_INLINE vf vf_erf(vf x) {
    const vf size = vf_abs(x);
    const vf near_zero = x * VF_POLYNOMIAL(x * x, 0.00428826518f, -0.0264808528f, 0.112771957f,
                                           -0.376122411f, 1.12837913f);
    const vf tail = vf_normal_tail(vf_min(vf_splat(6), size * 1.41421356f));
    return vf_select(size < 0.7f, near_zero,
                     vf_copy_sign(vf_fma(tail, vf_splat(-2), vf_splat(1)), x));
}

#if defined(KERNEL_AVX512)

/* Gelu is max(x, 0) - |x| tail(|x|). Here a tail is a quintic on each of 16 pieces, piece i being
 * centred on i / 2.5. A row has one coefficient of every piece, so one permutation looks it up. */
typedef float piecewise_tail[6][VF_LANES];

VEC_INLINE vf vf_gelu_by_pieces(vf x, const piecewise_tail tail) {
    const vf t = vf_min(vf_splat(6), vf_abs(x)), rate = vf_splat(2.5f);
    const vf piece = vf_fma(t, rate, vf_splat(0x1p23f)); /* its number is in the low bits */
    const vf offset = vf_fma(t, rate, 0x1p23f - piece);
    vf sum = _mm512_permutexvar_ps((__m512i)piece, vf_load(tail[0]));
    UNROLL for (int i = 1; i < 6; i++) {
        sum = vf_fma(sum, offset, _mm512_permutexvar_ps((__m512i)piece, vf_load(tail[i])));
    }
    return vf_fma(-t, sum, vf_max(vf_zero(), x));
}

/* clang-format off */
VEC_INLINE vf vf_gelu_erf(vf x) {
    static const _Alignas(64) piecewise_tail tail = {
        {-9.938557e-05f, -6.448584e-05f, 1.0315666e-05f, 5.8500787e-05f, 5.4664448e-05f,
         2.311931e-05f, -2.8933905e-06f, -1.1654922e-05f, -9.424904e-06f, -4.886049e-06f,
         -1.8797658e-06f, -5.65762e-07f, -1.3672444e-07f, -2.6934101e-08f, -4.367381e-09f, 0},
        {-2.0541836e-06f, -4.420458e-04f, -5.7896104e-04f, -3.8641822e-04f, -8.48139e-05f,
         1.1311402e-04f, 1.57149e-04f, 1.14326445e-04f, 5.9199076e-05f, 2.3653645e-05f,
         7.5502644e-06f, 1.9613883e-06f, 4.1936957e-07f, 7.435247e-08f, 1.0988152e-08f, 0},
        {4.2559826e-03f, 3.299647e-03f, 1.112456e-03f, -9.113054e-04f, -1.8456859e-03f,
         -1.7277213e-03f, -1.1370697e-03f, -5.7752576e-04f, -2.3497804e-04f, -7.8059944e-05f,
         -2.1410551e-05f, -4.8836246e-06f, -9.308992e-07f, -1.4881151e-07f, -2.000224e-08f, 0},
        {-7.4685474e-08f, 0.011784251f, 0.018539844f, 0.018641736f, 0.014198009f, 8.638748e-03f,
         4.299851e-03f, 1.7730702e-03f, 6.1030017e-04f, 1.7620425e-04f, 4.2813732e-05f,
         8.775404e-06f, 1.5199229e-06f, 2.2274891e-07f, 2.76496e-08f, 0},
        {-0.15957691f, -0.14730805f, -0.11587662f, -0.077674426f, -0.044368334f, -0.021596387f,
         -8.957812e-03f, -3.16618e-03f, -9.536352e-04f, -2.4476086e-04f, -5.3532163e-05f,
         -9.977023e-06f, -1.5845314e-06f, -2.1444444e-07f, -2.4731095e-08f, 0},
        {0.5f, 0.34457827f, 0.21185541f, 0.11506967f, 0.05479929f, 0.02275013f, 8.197535e-03f,
         2.5551303e-03f, 6.871383e-04f, 1.5910892e-04f, 3.1671407e-05f, 5.4126044e-06f,
         7.9334507e-07f, 9.964803e-08f, 1.0718267e-08f, 0},
    };
    return vf_gelu_by_pieces(x, tail);
}

VEC_INLINE vf vf_gelu_tanh(vf x) {
    static const _Alignas(64) piecewise_tail tail = {
        {-1.0159102e-04f, -6.5002525e-05f, 1.2816286e-05f, 5.9779824e-05f, 5.2535554e-05f,
         2.1593438e-05f, -2.0058117e-06f, -1.0579683e-05f, -9.401418e-06f, -5.242754e-06f,
         -2.03245e-06f, -5.5294845e-07f, -1.044684e-07f, -1.3484557e-08f, -1.1669125e-09f, 0},
        {-2.1510589e-06f, -4.504281e-04f, -5.8170955e-04f, -3.775079e-04f, -7.878786e-05f,
         1.08175365e-04f, 1.5104015e-04f, 1.1413466e-04f, 6.172935e-05f, 2.4974333e-05f,
         7.5177077e-06f, 1.6519493e-06f, 2.591453e-07f, 2.8363507e-08f, 2.1162252e-09f, 0},
        {4.2770733e-03f, 3.3004868e-03f, 1.0850686e-03f, -9.2396524e-04f, -1.8217365e-03f,
         -1.7028399e-03f, -1.1390297e-03f, -5.9240387e-04f, -2.4310862e-04f, -7.776871e-05f,
         -1.8951969e-05f, -3.4273119e-06f, -4.4786123e-07f, -4.1187867e-08f, -2.5967457e-09f, 0},
        {-7.8211094e-08f, 0.011825961f, 0.01853586f, 0.018565234f, 0.014141597f, 8.667199e-03f,
         4.3637007e-03f, 1.8053857e-03f, 6.053904e-04f, 1.6087918e-04f, 3.2994645e-05f,
         5.079554e-06f, 5.7095855e-07f, 4.5586237e-08f, 2.5153633e-09f, 0},
        {-0.15957691f, -0.14725591f, -0.11577206f, -0.077657945f, -0.04450373f, -0.021760082f,
         -9.015329e-03f, -3.1210498e-03f, -8.8467257e-04f, -2.0030975e-04f, -3.5268546e-05f,
         -4.6974546e-06f, -4.6040722e-07f, -3.2308193e-08f, -1.5795426e-09f, 0},
        {0.5f, 0.34459707f, 0.21196039f, 0.1152477f, 0.054914396f, 0.02270115f, 8.032018e-03f,
         2.3888904e-03f, 5.8423943e-04f, 1.14605944e-04f, 1.7561673e-05f, 2.0459624e-06f,
         1.7633597e-07f, 1.0940066e-08f, 4.7541604e-10f, 0},
    };
    return vf_gelu_by_pieces(x, tail);
}
/* clang-format on */

#else

VEC_INLINE vf vf_gelu_erf(vf x) {
    const vf t = vf_min(vf_splat(NORMAL_TAIL_END), vf_abs(x));
    return vf_fma(-t, vf_normal_tail(t), vf_max(vf_zero(), x));
}

/* x (1 + tanh u) / 2 is x sigmoid(2u). */
VEC_INLINE vf vf_gelu_tanh(vf x) {
    return x / (1.0f + vf_exp(x * vf_fma(x * x, vf_splat(-0.0713548163f), vf_splat(-1.59576912f))));
}

#endif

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
