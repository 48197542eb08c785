/* vu_pack_triples(x): the three low bytes of each lane, one after another from the first byte. */
#pragma once

#include "kernels/vec_lanes.h"

#if defined(KERNEL_AVX512) || defined(KERNEL_AVX2)
#define TRIPLES_OF_FOUR _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1)
#endif

VEC_INLINE vb vu_pack_triples(vu x) {
#if defined(KERNEL_AVX512)
    const __m512i words = _mm512_setr_epi32(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 3, 3, 3, 3);
    return (vb)_mm512_permutexvar_epi32(
        words, _mm512_shuffle_epi8((__m512i)x, _mm512_broadcast_i32x4(TRIPLES_OF_FOUR)));
#elif defined(KERNEL_AVX2)
    return (vb)_mm256_permutevar8x32_epi32(
        _mm256_shuffle_epi8((__m256i)x, _mm256_broadcastsi128_si256(TRIPLES_OF_FOUR)),
        _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 3));
#else
    const vu next = {x[1], x[2], x[3], 0};
    return (vb)(x >> (vu){0, 8, 16, 0} | next << (vu){24, 16, 8, 0});
#endif
}
