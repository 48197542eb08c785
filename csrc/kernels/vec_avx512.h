/* The primitives that kernels/vec.h lists, for AVX-512. */
#pragma once

#include <immintrin.h>

VEC_INLINE vf vf_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
VEC_INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
VEC_INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
VEC_INLINE vf vf_sqrt(vf x) { return _mm512_sqrt_ps(x); }
VEC_INLINE vf vf_round(vf x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
VEC_INLINE vf vf_scale(vf x, vf n) { return _mm512_scalef_ps(x, n); }

VEC_INLINE __mmask16 first_lanes(size_t n) { return (__mmask16)((1U << n) - 1); }
VEC_INLINE vf vf_load_n(const float *p, size_t n) {
    return _mm512_maskz_loadu_ps(first_lanes(n), p);
}
VEC_INLINE void vf_store_n(float *p, vf x, size_t n) {
    _mm512_mask_storeu_ps(p, first_lanes(n), x);
}

VEC_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)p));
}
VEC_INLINE void vf_store_f16(uint16_t *p, vf x) {
    _mm256_storeu_si256((void *)p, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

VEC_INLINE void vf_zip(vf a, vf b, vf *low, vf *high) {
    const vi order = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    *low = _mm512_permutex2var_ps(a, (__m512i)order, b);
    *high = _mm512_permutex2var_ps(a, (__m512i)(order + 8), b);
}

VEC_INLINE uint32_t vi_bits(vi mask) { return _mm512_movepi32_mask((__m512i)mask); }
