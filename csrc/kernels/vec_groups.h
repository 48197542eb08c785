/* Primitives on groups of adjacent lanes. Only sets with wide vectors and cheap permutes have them,
 * and then VF_HAS_GROUPS is 1. */
#pragma once

#include "kernels/vec.h"

/* Calls f(..., lanes) with `left` lanes, or a whole vector if that is fewer. Sets whose masks are
 * slow get a copy of `f` for each case. */
#define WITH_LANES(left, f, ...)                     \
    (VF_MASKS_FOR(left)   ? f(__VA_ARGS__, left)     \
     : (left) >= VF_LANES ? f(__VA_ARGS__, VF_LANES) \
                          : f(__VA_ARGS__, (left) % VF_LANES))

#if defined(KERNEL_AVX512)
#define VF_HAS_GROUPS 1

/* `size` floats, a constant power of two from 2 up, repeated in every group of that many lanes. */
VEC_INLINE vf vf_load_group(const float *p, int size) {
    if (size == 2) {
        double pair;
        memcpy(&pair, p, sizeof pair);
        return (vf)_mm512_set1_pd(pair);
    }
    if (size == 4) return _mm512_broadcast_f32x4(_mm_loadu_ps(p));
    if (size == 8) return _mm512_broadcast_f32x8(_mm256_loadu_ps(p));
    return vf_load(p);
}

/* The same with only `count` floats, at least 1, in each group, and zeros after them. */
VEC_INLINE vf vf_load_group_n(const float *p, int size, size_t count) {
    if (size == 2) return _mm512_maskz_broadcastss_ps(0x5555, _mm_load_ss(p));
    return _mm512_permutexvar_ps((__m512i)(vi_lane_numbers() & (size - 1)), vf_load_n(p, count));
}

/* a0 + a1, a2 + a3, ..., b0 + b1, ... */
VEC_INLINE vf vf_add_neighbours(vf a, vf b) {
    const vi even = vi_lane_numbers() * 2;
    return (vf)_mm512_permutex2var_ps(a, (__m512i)even, b) +
           (vf)_mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
}

/* x1 x0 x3 x2 ... */
VEC_INLINE vf vf_swap_neighbours(vf x) { return _mm512_permute_ps(x, 0xB1); }

/* a0 b1 a2 b3 ... */
VEC_INLINE vf vf_alternate(vf a, vf b) { return _mm512_mask_blend_ps(0xAAAA, a, b); }
#else
#define VF_HAS_GROUPS 0
#endif
