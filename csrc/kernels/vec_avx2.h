/* The primitives that kernels/vec.h lists, for AVX2 with FMA and F16C. */
#pragma once

#include <immintrin.h>

VEC_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
VEC_INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
VEC_INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
VEC_INLINE vf vf_sqrt(vf x) { return _mm256_sqrt_ps(x); }
VEC_INLINE vf vf_round(vf x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
VEC_INLINE vf vf_scale(vf x, vf n) { return vf_scale_by_bits(x, n); }

VEC_INLINE __m256i first_lanes(size_t n) { return (__m256i)(vi_lane_numbers() < (int32_t)n); }
VEC_INLINE vf vf_load_n(const float *p, size_t n) { return _mm256_maskload_ps(p, first_lanes(n)); }
VEC_INLINE void vf_store_n(float *p, vf x, size_t n) { _mm256_maskstore_ps(p, first_lanes(n), x); }

VEC_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)p));
}
VEC_INLINE void vf_store_f16(uint16_t *p, vf x) {
    _mm_storeu_si128((void *)p, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

VEC_INLINE void vf_zip(vf a, vf b, vf *low, vf *high) {
    const __m256 front = _mm256_unpacklo_ps(a, b), back = _mm256_unpackhi_ps(a, b);
    *low = _mm256_permute2f128_ps(front, back, 0x20);
    *high = _mm256_permute2f128_ps(front, back, 0x31);
}

VEC_INLINE uint32_t vi_bits(vi mask) { return (uint32_t)_mm256_movemask_ps((__m256)mask); }
