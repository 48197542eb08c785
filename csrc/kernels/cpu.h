/* Which instruction set runs, and how kernel tables are chosen.
 *
 * The build compiles each kernels/NAME_kernels.c once for every base instruction set, with
 * KERNEL_ISA defined as its name, and each NAME_dot_kernels.c for the dot-product steps as well.
 * Such a file has static functions over kernels/vec.h, and one table of them. */
#pragma once

#include <stdbool.h>

typedef enum {
    ISA_GENERIC,
#if defined(__x86_64__)
    ISA_AVX2,        /* with FMA and F16C */
    ISA_AVX2_VNNI,   /* a dot-product step */
    ISA_AVX512,      /* F, BW, DQ and VL */
    ISA_AVX512_VNNI, /* a dot-product step */
    ISA_AVX512_BF16, /* a dot-product step, with VNNI */
#elif defined(__aarch64__)
    ISA_NEON,
    ISA_NEON_DOT, /* a dot-product step */
#endif
    ISA_COUNT
} isa;

/* The best set that the CPU and the system support, capped by PYOV_ISA. Detected once. */
isa cpu_isa(void);
/* As PYOV_ISA spells it: "generic", "avx2", "avx512_vnni". */
const char *isa_name(isa set);
/* The processor's own name for itself, or its architecture's. */
const char *cpu_brand(void);
/* Whether vector adders work beside the multiply-add units, as in AMD's Zen cores. */
bool cpu_has_separate_adders(void);
/* Whether the chosen set multiplies bf16 faster than f32. */
bool cpu_has_bf16(void);

#define KERNEL_JOIN_(a, b) a##_##b
#define KERNEL_JOIN(a, b) KERNEL_JOIN_(a, b)
/* In a kernel file: KERNEL_TABLE(gemm_kernels) = {...}; */
#define KERNEL_TABLE(type) const type KERNEL_JOIN(type, KERNEL_ISA)

/* clang-format off */
#if defined(__x86_64__)
#define KERNEL_BASE_SETS(X, t) X(t, generic) X(t, avx2) X(t, avx2) X(t, avx512) X(t, avx512) X(t, avx512)
#define KERNEL_DOT_SETS(X, t) X(t, generic) X(t, avx2) X(t, avx2_vnni) X(t, avx512) X(t, avx512_vnni) X(t, avx512_bf16)
#elif defined(__aarch64__)
#define KERNEL_BASE_SETS(X, t) X(t, generic) X(t, neon) X(t, neon)
#define KERNEL_DOT_SETS(X, t) X(t, generic) X(t, neon) X(t, neon_dot)
#else
#define KERNEL_BASE_SETS(X, t) X(t, generic)
#define KERNEL_DOT_SETS(X, t) X(t, generic)
#endif
#define KERNEL_EXTERN(type, set) extern const type type##_##set;
#define KERNEL_ADDRESS(type, set) &type##_##set,
#define KERNEL_DECLARE(type, SETS) \
    SETS(KERNEL_EXTERN, type) \
    static inline const type *type##_get(void) { \
        static const type *const tables[ISA_COUNT] = {SETS(KERNEL_ADDRESS, type)}; \
        return tables[cpu_isa()]; \
    }
/* clang-format on */

/* In a table's header: declares `const type *type_get(void)`, the table for this CPU. */
#define KERNEL_TABLE_DECLARE(type) KERNEL_DECLARE(type, KERNEL_BASE_SETS)
#define KERNEL_DOT_TABLE_DECLARE(type) KERNEL_DECLARE(type, KERNEL_DOT_SETS)
