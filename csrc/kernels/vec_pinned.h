/* For loops that fill every slot of a core. Compilers reorder such loops and move their sums from
 * register to register, which costs slots. These steps stay as and where they are written. */
#pragma once

#include "kernels/vec.h"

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

#else

VEC_INLINE vf vf_fma_pinned(vf a, vf b, vf sum) { return vf_fma(a, b, sum); }
VEC_INLINE vf vf_add_pinned(vf a, vf b) { return a + b; }

#endif
