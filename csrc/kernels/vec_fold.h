/* Folds of rows and of columns, shared by the reductions and the normalisations. Sums are taken in
 * blocks, so that rounding errors grow slowly with the length. */
#pragma once

#include <math.h>

#include "base/memory.h"
#include "kernels/reduce_kernels.h"
#include "kernels/vec_math.h"

#define ROLLED _Pragma("GCC unroll 1")

/* The kinds of reduce_kind, whose squares are those of x - center, and three more. */
typedef enum {
    /* Sums exp(x - center) and stores the terms. With no place for them, it leaves out those that
     * are exactly 1, so that a sum near 1 keeps its digits for a logarithm. */
    FOLD_EXP = REDUCE_KINDS,
    FOLD_TIES, /* counts x == center */
    FOLD_PEAK, /* the maximum, which is open if there is a NaN */
} fold_kind;

VEC_INLINE float fold_identity(int kind) {
    if (kind == REDUCE_MAX || kind == FOLD_PEAK) return -INFINITY;
    return kind == REDUCE_MIN ? INFINITY : kind == REDUCE_PRODUCT ? 1.0f : 0.0f;
}

VEC_INLINE vf fold_combine(int kind, vf a, vf b) {
    const vi keep = vf_abs(b) <= INFINITY;
    switch (kind) {
    case REDUCE_PRODUCT: return a * b;
    case REDUCE_MIN: return vf_select(keep, vf_min(b, a), b);
    case REDUCE_MAX: return vf_select(keep, vf_max(b, a), b);
    case FOLD_PEAK: return vf_max(b, a);
    default: return a + b;
    }
}

/* Folds in the first min(n, VF_LANES) floats from x[at]. */
VEC_INLINE vf fold_step(int kind, vf total, const float *x, size_t at, size_t n, vf center,
                        float *terms) {
    vf term = vf_load_upto(x + at, n);
    if (kind == REDUCE_SUM_SQUARES || kind == FOLD_EXP) term -= center;
    if (kind == REDUCE_SUM_ABS) term = vf_abs(term);
    if (kind == FOLD_EXP) {
        /* One product is enough: it only loses digits of terms that are small beside the sum. */
        if (n < VF_LANES) term = vf_keep_n(term, n, 0);
        const vi ties = term == 0;
        term = vf_exp2_bounded(vf_max(vf_splat(-160), term * (float)M_LOG2E));
        if (terms)
            vf_store_upto(terms + at, term, n);
        else
            term = (vf)((vi)term & ~ties);
    }
    if (kind == FOLD_TIES) term = (vf)((term == center) & (vi)vf_splat(1));
    if (n < VF_LANES) term = vf_keep_n(term, n, fold_identity(kind));
    return kind == REDUCE_SUM_SQUARES ? vf_fma(term, term, total) : fold_combine(kind, total, term);
}

enum { FOLD_BLOCK = 256 * VF_LANES };

/* A row folded down to one vector. */
VEC_INLINE vf fold_row(int kind, size_t n, const float *x, vf center, float *terms) {
    const vf identity = vf_splat(fold_identity(kind));
    const size_t ways = kind == FOLD_EXP ? 2 : 4, wide = ways * VF_LANES;
    vf total = identity;
    size_t i = 0;
    while (i + wide <= n) {
        vf part[4] = {identity, identity, identity, identity};
        for (const size_t end = min_size(n, i + FOLD_BLOCK); i + wide <= end; i += wide)
            UNROLL for (size_t j = 0; j < ways; j++) {
                part[j] = fold_step(kind, part[j], x, i + j * VF_LANES, VF_LANES, center, terms);
            }
        part[0] = fold_combine(kind, part[0], part[1]);
        if (ways > 2) part[0] = fold_combine(kind, part[0], fold_combine(kind, part[2], part[3]));
        total = fold_combine(kind, total, part[0]);
    }
    ROLLED for (; i + VF_LANES <= n; i += VF_LANES) {
        total = fold_step(kind, total, x, i, VF_LANES, center, terms);
    }
    return i < n ? fold_step(kind, total, x, i, n % VF_LANES, center, terms) : total;
}

/* Lane i of the result is the fold of the lanes of parts[i], for i below `count`. */
VEC_INLINE vf fold_across(int kind, vf parts[VF_LANES], size_t count) {
    vf low, high;
    if (count == 1) {
        vf x = parts[0];
        UNROLL for (int width = VF_LANES; width > 1; width /= 2) {
            vf_zip(x, x, &low, &high);
            x = fold_combine(kind, low, high);
        }
        return x;
    }
    for (size_t i = count; i < VF_LANES; i++) parts[i] = parts[0];
    vf merged[VF_LANES];
    UNROLL for (size_t half = VF_LANES / 2; half; half /= 2) {
        const vf *from = half == VF_LANES / 2 ? parts : merged;
        UNROLL for (size_t i = 0; i < half; i++) {
            vf_zip(from[i], from[i + half], &low, &high);
            merged[i] = fold_combine(kind, low, high);
        }
    }
    return merged[0];
}

VEC_INLINE vf fold_down(int kind, size_t n, const float *x, size_t at, size_t stride, size_t lanes,
                        vf center, float *terms) {
    vf even = vf_splat(fold_identity(kind)), odd = even;
    size_t i = 0;
    if (kind != FOLD_EXP) ROLLED for (; i + 2 <= n; i += 2, at += 2 * stride) {
            even = fold_step(kind, even, x, at, lanes, center, terms);
            odd = fold_step(kind, odd, x, at + stride, lanes, center, terms);
        }
    ROLLED for (; i < n; i++, at += stride) {
        even = fold_step(kind, even, x, at, lanes, center, terms);
    }
    return fold_combine(kind, even, odd);
}

enum { FOLD_ROWS = 16 };

/* y[j] is the fold of column j. It reads FOLD_ROWS rows side by side. `centers` may be NULL. */
VEC_INLINE void fold_columns(int kind, size_t n, size_t columns, const float *x, size_t stride,
                             const float *centers, float *terms, float *y) {
    const size_t whole = columns - columns % VF_LANES, rest = columns % VF_LANES;
    const vf identity = vf_splat(fold_identity(kind));
    vf last = identity;
    for (size_t i = 0; i < n; i += FOLD_ROWS) {
        const size_t rows = min_size(FOLD_ROWS, n - i);
        for (size_t j = 0; j < whole; j += VF_LANES) {
            const vf center = centers ? vf_load(centers + j) : vf_zero();
            const vf part =
                fold_down(kind, rows, x, i * stride + j, stride, VF_LANES, center, terms);
            vf_store(y + j, fold_combine(kind, i ? vf_load(y + j) : identity, part));
        }
        if (!rest) continue;
        const vf center = centers ? vf_load_n(centers + whole, rest) : vf_zero();
        const vf part = fold_down(kind, rows, x, i * stride + whole, stride, rest, center, terms);
        last = fold_combine(kind, last, part);
    }
    if (rest) vf_store_n(y + whole, last, rest);
}
