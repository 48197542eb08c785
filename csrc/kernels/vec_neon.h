/* The primitives that kernels/vec.h lists, for 64-bit Arm. */
#pragma once

#include <arm_neon.h>

#include "kernels/vec_four_lanes.h"

VEC_INLINE vf vf_fma(vf a, vf b, vf c) {
    return (vf)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}
VEC_INLINE vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
VEC_INLINE vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
VEC_INLINE vf vf_sqrt(vf x) { return (vf)vsqrtq_f32((float32x4_t)x); }
VEC_INLINE vf vf_round(vf x) { return (vf)vrndnq_f32((float32x4_t)x); }
VEC_INLINE vf vf_scale(vf x, vf n) { return vf_scale_by_bits(x, n); }

VEC_INLINE vf vf_load_f16(const uint16_t *p) {
    return (vf)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}
VEC_INLINE void vf_store_f16(uint16_t *p, vf x) {
    vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)x)));
}

VEC_INLINE void vf_zip(vf a, vf b, vf *low, vf *high) {
    *low = (vf)vzip1q_f32((float32x4_t)a, (float32x4_t)b);
    *high = (vf)vzip2q_f32((float32x4_t)a, (float32x4_t)b);
}

VEC_INLINE uint32_t vi_bits(vi mask) { return vaddvq_u32((uint32x4_t)(mask & (vi){1, 2, 4, 8})); }
