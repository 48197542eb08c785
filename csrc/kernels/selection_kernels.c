#include "kernels/selection_kernels.h"

#include "kernels/vec.h"

VEC_INLINE float combine(scatter_reduction reduction, float a, float b) {
    switch (reduction) {
    case SCATTER_SUM: return a + b;
    case SCATTER_SUB: return a - b;
    case SCATTER_PROD: return a * b;
    case SCATTER_MIN: return b < a || b != b ? b : a;
    default: return b > a || b != b ? b : a;
    }
}

VEC_INLINE vi is_nan(vf x) { return (vi)vf_abs(x) > 0x7F800000; }

VEC_INLINE vf combine_vectors(scatter_reduction reduction, vf a, vf b) {
    switch (reduction) {
    case SCATTER_SUM: return a + b;
    case SCATTER_SUB: return a - b;
    case SCATTER_PROD: return a * b;
    case SCATTER_MIN: return vf_select((b < a) | is_nan(b), b, a);
    default: return vf_select((b > a) | is_nan(b), b, a);
    }
}

static void scatter(scatter_reduction reduction, size_t count, size_t length,
                    const int64_t *indices, const float *from, float *to) {
    if (length == 1) {
        for (size_t i = 0; i < count; i++)
            to[indices[i]] = combine(reduction, to[indices[i]], from[i]);
        return;
    }
    for (size_t i = 0; i < count; i++, from += length) {
        float *block = to + (size_t)indices[i] * length;
        for (size_t j = 0; j < length; j += VF_LANES) {
            const vf a = vf_load_upto(block + j, length - j),
                     b = vf_load_upto(from + j, length - j);
            vf_store_upto(block + j, combine_vectors(reduction, a, b), length - j);
        }
    }
}

/* Boxes that do not meet, and the lanes from `n` on, give 0. */
VEC_INLINE vf overlap(const float *box, size_t n, const float *others, size_t stride) {
    vf extent[2];
    UNROLL for (size_t k = 0; k < 2; k++) {
        const vf low = vf_load_upto(others + (BOX_LOW_Y + k) * stride, n);
        const vf high = vf_load_upto(others + (BOX_HIGH_Y + k) * stride, n);
        extent[k] =
            vf_min(high, vf_splat(box[BOX_HIGH_Y + k])) - vf_max(low, vf_splat(box[BOX_LOW_Y + k]));
    }
    const vf common = extent[0] * extent[1];
    const vf all = vf_load_upto(others + BOX_AREA * stride, n) + box[BOX_AREA] - common;
    return vf_select((extent[0] > 0) & (extent[1] > 0) & (all > 0), common / all, vf_zero());
}

static bool overlaps_any(const float *box, size_t count, const float *others, size_t stride,
                         float threshold) {
    for (size_t i = 0; i < count; i += VF_LANES)
        if (vi_any(overlap(box, count - i, others + i, stride) > threshold)) return true;
    return false;
}

static void overlaps(const float *box, size_t count, const float *others, size_t stride,
                     float *to) {
    for (size_t i = 0; i < count; i += VF_LANES)
        vf_store_upto(to + i, overlap(box, count - i, others + i, stride), count - i);
}

static size_t find_above(size_t count, const float *x, float threshold, uint32_t *positions) {
    size_t found = 0;
    for (size_t i = 0; i < count; i += VF_LANES) {
        uint32_t lanes = vi_bits(vf_load_upto(x + i, count - i) > threshold);
        if (count - i < VF_LANES) lanes &= (1U << (count - i)) - 1;
        for (; lanes; lanes &= lanes - 1)
            positions[found++] = (uint32_t)i + (uint32_t)__builtin_ctz(lanes);
    }
    return found;
}

KERNEL_TABLE(selection_kernels) = {scatter, overlaps_any, overlaps, find_above};
