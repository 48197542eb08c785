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

VEC_INLINE vb vb_load_upto(const uint8_t *from, size_t count) {
    return count >= VF_BYTES ? (vb)vi_load(from) : (vb)vec_load_part(from, count, 1);
}

#if defined(__AVX512VNNI__) && defined(KERNEL_AVX512) && !DOT_HAS_BF16
#define DOT_HAS_COMPACTION 1

VEC_INLINE uint32_t vi_nonzero_bits(vi x) { return _mm512_test_epi32_mask((__m512i)x, (__m512i)x); }
/* The lanes that have a bit in `kept`, and then others. Zen waits for the old register even where
 * it is asked for zeros. */
VEC_INLINE vi vi_compact(vi x, uint32_t kept) {
    return (vi)_mm512_mask_compress_epi32((__m512i)x, (__mmask16)kept, (__m512i)x);
}

/* These three work on each 16 bytes. */
VEC_INLINE vi vi_in_fours(int32_t a, int32_t b, int32_t c, int32_t d) {
    return (vi)_mm512_set4_epi32(d, c, b, a);
}
VEC_INLINE vi vi_shuffle_bytes(vi x, vi order) {
    return (vi)_mm512_shuffle_epi8((__m512i)x, (__m512i)order);
}
/* Byte 4 q + d of x[i] becomes byte 4 d + i of x[q]. */
VEC_INLINE void vi_interleave_bytes(vi x[4]) {
    const __m512i a = (__m512i)x[0], b = (__m512i)x[1], c = (__m512i)x[2], d = (__m512i)x[3];
    const __m512i first[] = {_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)},
                  second[] = {_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)};
    x[0] = (vi)_mm512_unpacklo_epi16(first[0], first[1]);
    x[1] = (vi)_mm512_unpackhi_epi16(first[0], first[1]);
    x[2] = (vi)_mm512_unpacklo_epi16(second[0], second[1]);
    x[3] = (vi)_mm512_unpackhi_epi16(second[0], second[1]);
}
#else
#define DOT_HAS_COMPACTION 0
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

/* The lowest byte of each lane of four vectors. */
VEC_INLINE vb vb_from_four(const vi *x) {
#if defined(KERNEL_AVX512)
    const __m512i lowest = _mm512_set1_epi32(0x0C080400);
    const vi order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i all = _mm512_shuffle_epi8((__m512i)x[0], lowest);
    UNROLL for (int i = 1; i < 4; i++) {
        all = _mm512_mask_shuffle_epi8(all, 0x000F000F000F000FULL << 4 * i, (__m512i)x[i], lowest);
    }
    return (vb)_mm512_permutexvar_epi32((__m512i)order, all);
#else
    const v_u8 parts[] = {vi_to_u8(x[0]), vi_to_u8(x[1]), vi_to_u8(x[2]), vi_to_u8(x[3])};
    vb bytes;
    memcpy(&bytes, parts, sizeof bytes);
    return bytes;
#endif
}

#if DOT_HAS_BF16
VEC_INLINE vi vi_from_two_as_bf16(vf first, vf second) {
    return (vi)_mm512_cvtne2ps_pbh(second, first);
}
#endif

VEC_INLINE vf vf_dot_bf16(vf sum, vi a, vi b) {
#if DOT_HAS_BF16
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
#else
    sum = vf_fma((vf)((vu)a & 0xFFFF0000U), (vf)((vu)b & 0xFFFF0000U), sum);
    return vf_fma((vf)((vu)a << 16), (vf)((vu)b << 16), sum);
#endif
}
