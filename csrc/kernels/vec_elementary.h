/* Logarithms, powers, and circular and hyperbolic functions, within a few units in the last place.
 * The polynomials are Taylor series. Zeros, infinities and NaN give what C's functions do. */
#pragma once

#include <math.h>

#include "kernels/vec_lanes.h"
#include "kernels/vec_math.h"

VEC_INLINE vi vf_is_nan(vf x) { return ~(vf_abs(x) <= INFINITY); }

VEC_INLINE vf vf_floor(vf x) {
    const vf near = vf_round(x);
    return vf_select(near > x, near - 1, near);
}

/* A positive finite x as m * 2^exponent, with m between the roots of 1/2 and of 2. */
VEC_INLINE vf vf_split_power(vf x, vf *exponent) {
    const vi tiny = x < 0x1p-126f;
    const vu bits = (vu)vf_select(tiny, x * 0x1p23f, x);
    const vi power = (vi)(bits - 0x3F3504F3) >> 23;
    *exponent = vf_from_int(power - (tiny & 23));
    return (vf)(bits - ((vu)power << 23));
}

VEC_INLINE vf vf_log(vf x) {
    vf exponent;
    const vf f = vf_split_power(x, &exponent) - 1, s = f / (f + 2), z = s * s;
    const vf rest = z * VF_POLYNOMIAL(z, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3);
    const vf y = vf_fma(exponent, vf_splat((float)M_LN2), vf_fma(s, rest - f, f));
    const vf edge = vf_select(x == 0, vf_splat(-INFINITY), vf_select(x < 0, vf_splat(NAN), x));
    return vf_select((x > 0) & (x < INFINITY), y, edge);
}

VEC_INLINE vf vf_log1p(vf x) {
    const vf sum = x + 1, lost = (x - (sum - 1)) / sum;
    return vf_log(sum) + vf_select((sum > 0) & (sum < INFINITY), lost, vf_zero());
}

VEC_INLINE vf vf_expm1(vf x) {
    const vf near =
        VF_POLYNOMIAL(x, 1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 1.0f / 2);
    return vf_select(vf_abs(x) < 0.35f, vf_fma(x * x, near, x), vf_exp(x) - 1);
}

/* Works in f64, so that a power which f32 can hold comes out exactly. */
VEC_INLINE vf vf_pow(vf x, vf y) {
    vf exponent;
    const v_f64 m = VEC_CONVERT(vf_split_power(vf_abs(x), &exponent), v_f64);
    const v_f64 s = (m - 1) / (m + 1), z = s * s;
    v_f64 series = z * (1.0 / 13) + 1.0 / 11;
    UNROLL for (int i = 9; i > 0; i -= 2) { series = series * z + 1.0 / i; }
    const v_f64 log2_x = s * series * (2 * M_LOG2E) + VEC_CONVERT(exponent, v_f64);
    const v_f64 power = log2_x * VEC_CONVERT(y, v_f64);
    const vf whole = vf_round(VEC_CONVERT(power, vf));
    const v_f64 r = (power - VEC_CONVERT(whole, v_f64)) * M_LN2;
    v_f64 exp_r = r * (1.0 / 9) + 1;
    UNROLL for (int i = 8; i > 0; i--) { exp_r = exp_r * (r * (1.0 / i)) + 1; }

    const vi vanishes = (x == 0) & (y > 0), in_range = vf_abs(whole) < 250;
    const vi integral = vf_round(y) == y, odd = integral & (vf_round(y * 0.5f) * 2 != y);
    vf result = vf_scale(VEC_CONVERT(exp_r, vf), vf_select(in_range, whole, vf_zero()));
    result = (vf)(((vi)result & ~vanishes) | ((vi)x & odd & INT32_MIN));
    result = vf_select((x < 0) & ~integral, vf_splat(NAN), result);
    const vi unusual = ~(((x != 0) & (vf_abs(x) < INFINITY) & in_range) | vanishes);
    if (vi_any(unusual))
        for (int i = 0; i < VF_LANES; i++)
            if (unusual[i]) result[i] = powf(x[i], y[i]);
    return result;
}

/* Gives the sine and the cosine. */
VEC_INLINE vf vf_sin_cos(vf x, vf *cosine) {
    const vi far = ~(vf_abs(x) < 0x1p18f);
    const vf turns = vf_select(far, vf_zero(), vf_round(x * (float)M_2_PI));
    /* The first part of pi / 2 has 33 bits, so its products are exact. */
    const v_f64 n = VEC_CONVERT(turns, v_f64);
    const v_f64 reduced = VEC_CONVERT(x, v_f64) - n * 0x1.921FB544p0 - n * 0x1.0B4611A626331p-34;
    const vf r = VEC_CONVERT(reduced, vf), z = r * r;
    const vf s =
        vf_fma(r * z, VF_POLYNOMIAL(z, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6), r);
    const vf c =
        VF_POLYNOMIAL(z, -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -1.0f / 2, 1);
    const vu quarter = (vu)vf_to_int(turns);
    const vi odd = (quarter & 1) != 0;
    vf sine = (vf)((vu)vf_select(odd, c, s) ^ ((quarter & 2) << 30));
    *cosine = (vf)((vu)vf_select(odd, s, c) ^ (((quarter + 1) & 2) << 30));
    if (vi_any(far))
        for (int i = 0; i < VF_LANES; i++) {
            if (!far[i]) continue;
            sine[i] = sinf(x[i]);
            (*cosine)[i] = cosf(x[i]);
        }
    return vf_select(x == 0, x, sine);
}

VEC_INLINE vf vf_atan(vf x) {
    const vf a = vf_abs(x), one = vf_splat(1);
    const vi high = a > (float)(M_SQRT2 + 1), middle = a > (float)(M_SQRT2 - 1);
    const vf t = vf_select(high, -one, vf_select(middle, a - 1, a)) /
                 vf_select(high, a, vf_select(middle, a + 1, one));
    const vf start =
        vf_select(high, vf_splat((float)M_PI_2), (vf)(middle & (vi)vf_splat((float)M_PI_4)));
    const vf z = t * t;
    const vf series = VF_POLYNOMIAL(z, 1.0f / 17, -1.0f / 15, 1.0f / 13, -1.0f / 11, 1.0f / 9,
                                    -1.0f / 7, 1.0f / 5, -1.0f / 3);
    return vf_copy_sign(start + vf_fma(t * z, series, t), x);
}

VEC_INLINE vd vd_select(vl mask, vd yes, vd no) { return (vd)vi_select((vi)mask, (vi)yes, (vi)no); }
VEC_INLINE vd vd_abs(vd x) { return (vd)((vl)x & INT64_MAX); }

/* exp(x) - less, in f64. `less` is 0, or 1 for an x that is at most 0. */
VEC_INLINE vd vd_exp_less(vd x, double less) {
    const vd zero = {0};
    x = vd_select(x < -750, zero - 750, vd_select(x > 710, zero + 710, x));
    const vd shifted = x * M_LOG2E + 0x1.8p52, n = shifted - 0x1.8p52;
    /* The first part of ln 2 is short enough for its product with n to be exact. */
    const vd r = x - n * 0x1.62E42FEEp-1 - n * 0x1.A39EF35793C76p-33;
    vd series = r * (1.0 / 13) + 1;
    UNROLL for (int i = 12; i > 1; i--) { series = series * (r * (1.0 / i)) + 1; }
    const vul power = (vul)shifted - 0x4338000000000000 + 2046, half = power >> 1;
    const vd y = (series * r + 1) * (vd)(half << 52) * (vd)((power - half) << 52) - less;
    return vd_select(n == 0, series * r + (1 - less), y);
}
