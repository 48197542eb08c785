/* Vectors of other element types than kernels/vec.h has, and partial loads of any of them. */
#pragma once

#include "kernels/vec.h"

#define VF_BYTES (4 * VF_LANES)
#define VECTOR_OF(type, lanes) type __attribute__((vector_size((lanes) * sizeof(type))))

/* A register of bytes. */
typedef VECTOR_OF(uint8_t, VF_BYTES) vb;

/* As many lanes as vf. */
typedef VECTOR_OF(uint8_t, VF_LANES) v_u8;
typedef VECTOR_OF(int8_t, VF_LANES) v_i8;
typedef VECTOR_OF(uint16_t, VF_LANES) v_u16;
typedef VECTOR_OF(int16_t, VF_LANES) v_i16;
typedef VECTOR_OF(double, VF_LANES) v_f64; /* two registers: for arithmetic only */

/* Half as many: a register of 64-bit lanes, and their narrow partners. */
typedef VECTOR_OF(double, VF_LANES / 2) vd;
typedef VECTOR_OF(int64_t, VF_LANES / 2) vl;
typedef VECTOR_OF(uint64_t, VF_LANES / 2) vul;
typedef VECTOR_OF(float, VF_LANES / 2) half_f32;
typedef VECTOR_OF(int32_t, VF_LANES / 2) half_i32;
typedef VECTOR_OF(uint32_t, VF_LANES / 2) half_u32;
typedef VECTOR_OF(uint8_t, VF_LANES / 2) half_u8;

#define VEC_CONVERT(x, type) __builtin_convertvector(x, type)

/* The first `count` elements of `size` bytes, fewer than a register holds. The rest load as 0. */
VEC_INLINE vf vec_load_part(const void *p, size_t count, size_t size) {
    if (size >= 4) return vf_load_n(p, count * (size / 4));
#if defined(KERNEL_AVX512)
    return (vf)_mm512_maskz_loadu_epi8(((uint64_t)1 << count * size) - 1, p);
#else
    vf x = {0};
    memcpy(&x, p, count * size);
    return x;
#endif
}

VEC_INLINE void vec_store_part(void *p, vf x, size_t count, size_t size) {
    if (size >= 4) {
        vf_store_n(p, x, count * (size / 4));
        return;
    }
#if defined(KERNEL_AVX512)
    _mm512_mask_storeu_epi8(p, ((uint64_t)1 << count * size) - 1, (__m512i)x);
#else
    memcpy(p, &x, count * size);
#endif
}

/* A register filled with the element of `size` bytes at p. */
VEC_INLINE vf vec_splat_element(const void *p, size_t size) {
    union {
        uint8_t byte;
        uint16_t half;
        uint32_t word;
        uint64_t wide;
    } x;
    switch (size) {
    case 1: return memcpy(&x.byte, p, 1), (vf)(x.byte + (vb){0});
    case 2: return memcpy(&x.half, p, 2), (vf)(x.half * 0x10001U + (vu){0});
    case 4: return memcpy(&x.word, p, 4), (vf)(x.word + (vu){0});
    default: return memcpy(&x.wide, p, 8), (vf)(x.wide + (vul){0});
    }
}

/* Compilers leave most conversions between lanes of unlike width to scalar code. */
/* clang-format off */
#if defined(KERNEL_AVX512)
VEC_INLINE vi vi_from_u8(v_u8 x) { return (vi)_mm512_cvtepu8_epi32((__m128i)x); }
VEC_INLINE vi vi_from_i8(v_i8 x) { return (vi)_mm512_cvtepi8_epi32((__m128i)x); }
VEC_INLINE vi vi_from_u16(v_u16 x) { return (vi)_mm512_cvtepu16_epi32((__m256i)x); }
VEC_INLINE vi vi_from_i16(v_i16 x) { return (vi)_mm512_cvtepi16_epi32((__m256i)x); }
VEC_INLINE v_u8 vi_to_u8(vi x) { return (v_u8)_mm512_cvtepi32_epi8((__m512i)x); }
VEC_INLINE vl vl_from_u8(half_u8 x) { return (vl)_mm512_cvtepu8_epi64(_mm_cvtsi64_si128((long long)x)); }
VEC_INLINE half_u8 vl_to_u8(vl x) { return (half_u8)_mm_cvtsi128_si64(_mm512_cvtepi64_epi8((__m512i)x)); }
#elif defined(KERNEL_AVX2)
VEC_INLINE vi vi_from_u8(v_u8 x) { return (vi)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((long long)x)); }
VEC_INLINE vi vi_from_i8(v_i8 x) { return (vi)_mm256_cvtepi8_epi32(_mm_cvtsi64_si128((long long)x)); }
VEC_INLINE vi vi_from_u16(v_u16 x) { return (vi)_mm256_cvtepu16_epi32((__m128i)x); }
VEC_INLINE vi vi_from_i16(v_i16 x) { return (vi)_mm256_cvtepi16_epi32((__m128i)x); }
VEC_INLINE v_u8 vi_to_u8(vi x) {
    const __m256i low = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0C080400));
    return (v_u8)_mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
VEC_INLINE vl vl_from_u8(half_u8 x) { return (vl)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)x)); }
VEC_INLINE half_u8 vl_to_u8(vl x) {
    const __m256i low = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi16(0x0800));
    return (half_u8)_mm_cvtsi128_si32(_mm_unpacklo_epi16(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
#else
VEC_INLINE vi vi_from_u16(v_u16 x) { return VEC_CONVERT(x, vi); }
VEC_INLINE vi vi_from_i16(v_i16 x) { return VEC_CONVERT(x, vi); }
VEC_INLINE vi vi_from_u8(v_u8 x) { return vi_from_u16(VEC_CONVERT(x, v_u16)); }
VEC_INLINE vi vi_from_i8(v_i8 x) { return vi_from_i16(VEC_CONVERT(x, v_i16)); }
VEC_INLINE v_u8 vi_to_u8(vi x) { return VEC_CONVERT(VEC_CONVERT(x, v_u16), v_u8); }
VEC_INLINE vl vl_from_u8(half_u8 x) { return VEC_CONVERT(x, vl); }
VEC_INLINE half_u8 vl_to_u8(vl x) { return VEC_CONVERT(x, half_u8); }
#endif
/* clang-format on */
