/* The primitives that kernels/vec.h lists, for any CPU. The multiply-add rounds twice. */
#pragma once

#include <math.h>

#include "base/types.h"
#include "kernels/vec_four_lanes.h"

VEC_INLINE vf vf_fma(vf a, vf b, vf c) { return a * b + c; }
VEC_INLINE vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
VEC_INLINE vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
VEC_INLINE vf vf_sqrt(vf x) { return (vf){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
VEC_INLINE vf vf_scale(vf x, vf n) { return vf_scale_by_bits(x, n); }

VEC_INLINE vf vf_round(vf x) {
    const vf size = vf_abs(x);
    return vf_select(size < 0x1p23f, vf_copy_sign((size + 0x1p23f) - 0x1p23f, x), x);
}

VEC_INLINE vf vf_load_f16(const uint16_t *p) {
    return (vf){f16_to_float(p[0]), f16_to_float(p[1]), f16_to_float(p[2]), f16_to_float(p[3])};
}

VEC_INLINE void vf_store_f16(uint16_t *p, vf x) {
    for (int i = 0; i < VF_LANES; i++) p[i] = f16_from_float(x[i]);
}

VEC_INLINE void vf_zip(vf a, vf b, vf *low, vf *high) {
    *low = (vf){a[0], b[0], a[1], b[1]};
    *high = (vf){a[2], b[2], a[3], b[3]};
}

VEC_INLINE uint32_t vi_bits(vi mask) {
    const vi bits = mask & (vi){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}
