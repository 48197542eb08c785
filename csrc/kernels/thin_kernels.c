#include "kernels/thin_kernels.h"

#include "base/memory.h"
#include "kernels/vec_fold.h"

enum { AT_ONCE = 4 };

VEC_INLINE void add_dots(const float *const *rows, const float *x, size_t at, size_t lanes,
                         vf *sums) {
    const vf shared = vf_load_upto(x + at, lanes);
    UNROLL for (size_t r = 0; r < AT_ONCE; r++) {
        sums[r] = vf_fma(vf_load_upto(rows[r] + at, lanes), shared, sums[r]);
    }
}

/* The products of x with AT_ONCE rows from `first` on, still spread over lanes. */
VEC_INLINE void dot_some(size_t k, float_rows many, size_t first, const float *x, vf *parts) {
    const float *rows[AT_ONCE];
    for (size_t r = 0; r < AT_ONCE; r++)
        rows[r] = many.at + min_size(first + r, many.count - 1) * many.stride;
    vf sums[AT_ONCE] = {{0}};
    size_t at = 0;
    for (; at + VF_LANES <= k; at += VF_LANES) add_dots(rows, x, at, VF_LANES, sums);
    if (at < k) add_dots(rows, x, at, k % VF_LANES, sums);
    UNROLL for (size_t r = 0; r < AT_ONCE; r++) { parts[r] = sums[r]; }
}

static void dot_rows(size_t k, float_rows many, float_rows few, float *c, size_t many_step,
                     size_t few_step) {
    vf parts[VF_LANES] = {{0}};
    for (size_t i = 0; i < many.count; i += VF_LANES) {
        const size_t count = min_size(VF_LANES, many.count - i);
        for (size_t j = 0; j < few.count; j++) {
            for (size_t r = 0; r < count; r += AT_ONCE)
                dot_some(k, many, i + r, few.at + j * few.stride, parts + r);
            const vf dots = fold_across(REDUCE_SUM, parts, VF_LANES);
            float *to = c + i * many_step + j * few_step;
            if (many_step == 1)
                vf_store_n(to, dots, count);
            else
                for (size_t r = 0; r < count; r++) to[r * many_step] = dots[r];
        }
    }
}

VEC_INLINE void add_lanes(const size_t count, const float *rows, size_t stride, const vf *weights,
                          float *c, size_t lanes) {
    vf sum = vf_load_upto(c, lanes);
    UNROLL for (size_t r = 0; r < count; r++) {
        sum = vf_fma(vf_load_upto(rows + r * stride, lanes), weights[r], sum);
    }
    vf_store_upto(c, sum, lanes);
}

VEC_INLINE void add_some(const size_t count, size_t n, const float *rows, size_t stride,
                         const float *weights, float *c) {
    vf splats[AT_ONCE];
    UNROLL for (size_t r = 0; r < count; r++) { splats[r] = vf_splat(weights[r]); }
    size_t at = 0;
    for (; at + VF_LANES <= n; at += VF_LANES)
        add_lanes(count, rows + at, stride, splats, c + at, VF_LANES);
    if (at < n) add_lanes(count, rows + at, stride, splats, c + at, n - at);
}

static void add_rows(size_t n, float_rows many, float_rows weights, float *c, size_t c_stride) {
    for (size_t j = 0; j < weights.count; j++) memset(c + j * c_stride, 0, n * sizeof *c);
    for (size_t i = 0, count; i < many.count; i += count) {
        count = many.count - i >= AT_ONCE ? AT_ONCE : 1;
        for (size_t j = 0; j < weights.count; j++) {
            const float *rows = many.at + i * many.stride,
                        *factors = weights.at + j * weights.stride + i;
            if (count == 1)
                add_some(1, n, rows, 0, factors, c + j * c_stride);
            else
                add_some(AT_ONCE, n, rows, many.stride, factors, c + j * c_stride);
        }
    }
}

KERNEL_TABLE(thin_kernels) = {dot_rows, add_rows};
