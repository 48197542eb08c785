/* vf_permute(low, high, lanes): each lane of the result is the one that `lanes` numbers among the
 * 2 * VF_LANES lanes of `low` and `high`. Bits are kept. */
#pragma once

#include "kernels/vec.h"

VEC_INLINE vf vf_permute(vf low, vf high, vi lanes) {
#if defined(KERNEL_AVX512)
    return _mm512_permutex2var_ps(low, (__m512i)lanes, high);
#elif defined(KERNEL_AVX2)
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, (__m256i)lanes),
                            _mm256_permutevar8x32_ps(high, (__m256i)lanes), (vf)((vu)lanes << 28));
#elif defined(KERNEL_NEON)
    const uint8x16x2_t table = {{(uint8x16_t)low, (uint8x16_t)high}};
    return (vf)vqtbl2q_u8(table, (uint8x16_t)((vu)lanes * 0x04040404U + 0x03020100U));
#else
    const vi both[2] = {(vi)low, (vi)high};
    int32_t table[2 * VF_LANES];
    memcpy(table, both, sizeof table);
    return (vf)(vi){table[lanes[0]], table[lanes[1]], table[lanes[2]], table[lanes[3]]};
#endif
}
