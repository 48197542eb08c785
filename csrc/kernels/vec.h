/* The thin vector layer. Vectors are the compiler's own, so + - * / & | ^ << >>, comparisons (which
 * give a vi of 0 or -1), v[lane] and mixing with scalars all work; a cast keeps the bits.
 *
 * Each instruction set's header adds:
 *   vf_fma(a, b, c)              a * b + c, which the compiler never fuses by itself
 *   vf_min(a, b), vf_max(a, b)   b if either is NaN
 *   vf_sqrt, vf_round            the latter to nearest, ties to even
 *   vf_scale(x, n)               x * 2^n, for x near 1 and whole n in -252..254
 *   vf_load_n, vf_store_n        the first n lanes, n <= VF_LANES; the others load as 0
 *   vf_load_f16, vf_store_f16    VF_LANES halves
 *   vf_zip(a, b, &low, &high)    a0 b0 a1 b1 ...
 *   vi_bits(mask)                one bit a lane, lane 0 lowest */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The build makes most portable kernels compact, since few CPUs come to run them. */
#if defined(KERNEL_COMPACT)
#define VEC_INLINE static inline
#define UNROLL
#else
#define VEC_INLINE static inline __attribute__((always_inline))
#if defined(__clang__) /* given a count, it unrolls before inlining has made the bound constant */
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed" /* a loop that it leaves rolled is still right */
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif
#endif

#if defined(KERNEL_AVX512)
#define VF_LANES 16
#define VF_REGISTERS 32
#elif defined(KERNEL_AVX2)
#define VF_LANES 8
#define VF_REGISTERS 16
#elif defined(KERNEL_NEON)
#define VF_LANES 4
#define VF_REGISTERS 32
#else
#define VF_LANES 4
#define VF_REGISTERS 16
#endif

typedef float vf __attribute__((vector_size(4 * VF_LANES)));
typedef int32_t vi __attribute__((vector_size(4 * VF_LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * VF_LANES)));
typedef float vf_unaligned __attribute__((vector_size(4 * VF_LANES), aligned(1), may_alias));

VEC_INLINE vf vf_zero(void) { return (vf){0}; }
VEC_INLINE vf vf_splat(float x) { return x - vf_zero(); }
VEC_INLINE vi vi_splat(int32_t x) { return x + (vi){0}; }
VEC_INLINE vf vf_load(const float *p) { return *(const vf_unaligned *)p; }
VEC_INLINE void vf_store(float *p, vf x) { *(vf_unaligned *)p = x; }
VEC_INLINE vi vi_load(const void *p) { return (vi)vf_load(p); }
VEC_INLINE void vi_store(void *p, vi x) { vf_store(p, (vf)x); }

VEC_INLINE vf vf_from_int(vi x) { return __builtin_convertvector(x, vf); }
/* Truncates; each lane must be in range. */
VEC_INLINE vi vf_to_int(vf x) { return __builtin_convertvector(x, vi); }
VEC_INLINE vi vi_select(vi mask, vi yes, vi no) { return (mask & yes) | (~mask & no); }
VEC_INLINE vf vf_select(vi mask, vf yes, vf no) { return (vf)vi_select(mask, (vi)yes, (vi)no); }
VEC_INLINE vf vf_abs(vf x) { return (vf)((vi)x & INT32_MAX); }
VEC_INLINE vf vf_copy_sign(vf magnitude, vf sign) {
    return vf_select(vi_splat(INT32_MAX), magnitude, sign);
}

/* 0, 1, 2, ... */
VEC_INLINE vi vi_lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return vi_load(numbers);
}

/* Two multiplications by powers of two, for sets with no instruction that scales. */
VEC_INLINE vf vf_scale_by_bits(vf x, vf n) {
    const vi whole = (vi)((vu)(n + 0x1.8p23f) - 0x4B400000U), half = whole >> 1;
    return x * (vf)((vu)(half + 127) << 23) * (vf)((vu)(whole - half + 127) << 23);
}

#if defined(KERNEL_AVX512)
#include "kernels/vec_avx512.h"
#elif defined(KERNEL_AVX2)
#include "kernels/vec_avx2.h"
#elif defined(KERNEL_NEON)
#include "kernels/vec_neon.h"
#else
#include "kernels/vec_generic.h"
#endif

/* AVX-512's masks cost no more than a test of n would, and spare a second copy of the code. */
#define VF_MASKS_FOR(n) (VF_LANES == 16 && !__builtin_constant_p((n) >= VF_LANES))

/* The first min(n, VF_LANES) lanes. A constant n, as in a whole-vector loop, needs no test. */
VEC_INLINE vf vf_load_upto(const float *p, size_t n) {
    if (VF_MASKS_FOR(n)) return vf_load_n(p, n < VF_LANES ? n : VF_LANES);
    return n >= VF_LANES ? vf_load(p) : vf_load_n(p, n);
}
VEC_INLINE void vf_store_upto(float *p, vf x, size_t n) {
    if (VF_MASKS_FOR(n))
        vf_store_n(p, x, n < VF_LANES ? n : VF_LANES);
    else if (n >= VF_LANES)
        vf_store(p, x);
    else
        vf_store_n(p, x, n);
}

/* The first n lanes of x, and `fill` in the others. */
VEC_INLINE vf vf_keep_n(vf x, size_t n, float fill) {
    return vf_select(vi_lane_numbers() < (int32_t)n, x, vf_splat(fill));
}

/* Keeps NaN. */
VEC_INLINE vf vf_clamp(vf x, vf low, vf high) { return vf_min(high, vf_max(low, x)); }
VEC_INLINE bool vi_any(vi mask) { return vi_bits(mask) != 0; }

VEC_INLINE float vf_sum(vf x) {
    UNROLL for (int width = VF_LANES; width > 1; width /= 2) {
        vf low, high;
        vf_zip(x, x, &low, &high);
        x = low + high;
    }
    return x[0];
}

/* The largest lane; which one is open if any is NaN. */
VEC_INLINE float vf_largest(vf x) {
    UNROLL for (int width = VF_LANES; width > 1; width /= 2) {
        vf low, high;
        vf_zip(x, x, &low, &high);
        x = vf_max(low, high);
    }
    return x[0];
}

/* Transposes a square of VF_LANES rows in place. */
VEC_INLINE void vf_transpose(vf rows[VF_LANES]) {
    UNROLL for (int width = VF_LANES; width > 1; width /= 2) {
        vf zipped[VF_LANES];
        UNROLL for (size_t i = 0; i < VF_LANES / 2; i++) {
            vf_zip(rows[i], rows[i + VF_LANES / 2], &zipped[2 * i], &zipped[2 * i + 1]);
        }
        UNROLL for (size_t i = 0; i < VF_LANES; i++) { rows[i] = zipped[i]; }
    }
}
