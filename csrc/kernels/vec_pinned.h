/* For loops that fill every slot of a core. Compilers reorder such loops and move their sums from
 * register to register, which costs slots. These steps stay as and where they are written. */
#pragma once

#include "kernels/vec.h"

/* For a function whose loop needs every register. GCC otherwise gives the loop registers apart from
 * the code around it, and then often spills. */
#if defined(KERNEL_AVX2) && defined(__OPTIMIZE__) && !defined(__clang__)
#define FILLS_REGISTERS __attribute__((optimize("ira-region=one", "fp-contract=off")))
#else
#define FILLS_REGISTERS
#endif

#if defined(KERNEL_AVX2) || defined(KERNEL_AVX512)

/* sum + a * b, in the register of `sum`. */
VEC_INLINE vf vf_fma_pinned(vf a, vf b, vf sum) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

/* a + b, in the register of `a`. */
VEC_INLINE vf vf_add_pinned(vf a, vf b) {
    __asm__ volatile("vaddps %1, %0, %0" : "+v"(a) : "v"(b));
    return a;
}

/* Takes a cache line over from any core that has it. Cores that lack the instruction ignore it. */
VEC_INLINE void fetch_to_write(const float *p) { __asm__ volatile("prefetchw (%0)" : : "r"(p)); }

#else

VEC_INLINE void fetch_to_write(const float *p) { __builtin_prefetch(p, 1); }
VEC_INLINE vf vf_fma_pinned(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
VEC_INLINE vf vf_add_pinned(vf a, vf b) { return a + b; }

#endif
