/* Dot products within 32-bit lanes.
 *
 *   vi_dot_bytes(sum, a, b)   adds four products of unsigned `a` less DOT_BYTE_OFFSET and signed
 *                             `b`, exactly
 *   vi_add_product(sum, a, b) adds one product, of an unsigned byte and a signed 16-bit number
 *   vf_dot_bf16(sum, a, b)    adds two products of bf16 */
#pragma once

#include "kernels/vec_lanes.h"

#if defined(__ARM_FEATURE_DOTPROD) && defined(KERNEL_NEON)
#define DOT_BYTE_OFFSET 128
#else
#define DOT_BYTE_OFFSET 0
#endif

#if defined(__AVX512BF16__) && defined(KERNEL_AVX512)
#define DOT_HAS_BF16 1
#else
#define DOT_HAS_BF16 0
#endif

/* Products of 16-bit halves, added in pairs. */
VEC_INLINE vi vi_dot_halves(vi a, vi b) {
#if defined(KERNEL_AVX512)
    return (vi)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(KERNEL_AVX2)
    return (vi)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(KERNEL_NEON)
    return (vi)vpaddlq_s16(vmulq_s16((int16x8_t)a, (int16x8_t)b)); /* bytes' products fit */
#else
    return (a & 0xFFFF) * ((vi)((vu)b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

VEC_INLINE vi vi_dot_bytes(vi sum, vi a, vi b) {
#if defined(__AVX512VNNI__) && defined(KERNEL_AVX512)
    return (vi)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__) && defined(KERNEL_AVX2)
    return (vi)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#elif DOT_BYTE_OFFSET
    return (vi)vdotq_s32((int32x4_t)sum, (int8x16_t)((vu)a ^ 0x80808080U), (int8x16_t)b);
#else
    typedef VECTOR_OF(uint16_t, 2 * VF_LANES) halves;
    typedef VECTOR_OF(int16_t, 2 * VF_LANES) signed_halves;
    const vi even = vi_dot_halves(a & 0x00FF00FF, (vi)((signed_halves)((halves)b << 8) >> 8));
    const vi odd = vi_dot_halves((vi)((halves)a >> 8), (vi)((signed_halves)b >> 8));
    return (vi)((vu)sum + (vu)even + (vu)odd);
#endif
}

VEC_INLINE vi vi_add_product(vi sum, vi a, vi b) {
#if defined(__AVX512VNNI__) && defined(KERNEL_AVX512)
    return (vi)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__) && defined(KERNEL_AVX2)
    return (vi)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#elif defined(KERNEL_AVX512) || defined(KERNEL_AVX2)
    return (vi)((vu)sum + (vu)vi_dot_halves(a, b));
#else
    return (vi)((vu)sum + (vu)a * (vu)b);
#endif
}

/* Four vectors of numbers that fit in signed, or else unsigned, bytes. */
VEC_INLINE vb vb_from_four(const vi *x, bool is_signed) {
#if defined(KERNEL_AVX512)
    const __m512i low = _mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]),
                  high = _mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]);
    const vi order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vb)_mm512_permutexvar_epi32((__m512i)order, is_signed ? _mm512_packs_epi16(low, high)
                                                                  : _mm512_packus_epi16(low, high));
#else
    (void)is_signed;
    const v_u8 parts[] = {vi_to_u8(x[0]), vi_to_u8(x[1]), vi_to_u8(x[2]), vi_to_u8(x[3])};
    vb bytes;
    memcpy(&bytes, parts, sizeof bytes);
    return bytes;
#endif
}

VEC_INLINE vf vf_dot_bf16(vf sum, vi a, vi b) {
#if DOT_HAS_BF16
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
#else
    sum = vf_fma((vf)((vu)a & 0xFFFF0000U), (vf)((vu)b & 0xFFFF0000U), sum);
    return vf_fma((vf)((vu)a << 16), (vf)((vu)b << 16), sum);
#endif
}
