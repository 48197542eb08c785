#include "kernels/attention_kernels.h"

#include <math.h>

#include "kernels/vec_fold.h"

/* A row of scores, with what turns them into the arguments of softmax. */
typedef struct score_row {
    float *scores;
    const float *mask;
    size_t keys;
    vf scale;
} score_row;

/* The lanes after the first n are -inf. */
VEC_INLINE vf biased(const score_row *r, size_t at, size_t n) {
    const vf mask = r->mask ? vf_load_upto(r->mask + at, n) : vf_zero();
    vf s = vf_fma(vf_load_upto(r->scores + at, n), r->scale, mask);
    if (r->mask) s = vf_select(mask <= MASK_FILL, mask, s);
    return n < VF_LANES ? vf_keep_n(s, n, -INFINITY) : s;
}

VEC_INLINE vf largest_of_row(const score_row *r) {
    vf largest = vf_splat(-INFINITY);
    size_t j = 0;
    for (; j + VF_LANES <= r->keys; j += VF_LANES)
        largest = vf_max(biased(r, j, VF_LANES), largest);
    return j < r->keys ? vf_max(biased(r, j, r->keys % VF_LANES), largest) : largest;
}

/* Weights are never subnormal, which would slow the next product. */
VEC_INLINE vf exponentiate(const score_row *r, size_t at, size_t n, float largest) {
    const vf weights = vf_exp2_flushing((biased(r, at, n) - largest) * (float)M_LOG2E);
    vf_store(r->scores + at, weights);
    return weights;
}

VEC_INLINE vf exponentiate_row(const score_row *r, float largest) {
    vf sum = vf_zero();
    size_t j = 0;
    for (; j + VF_LANES <= r->keys; j += VF_LANES) sum += exponentiate(r, j, VF_LANES, largest);
    return j < r->keys ? sum + exponentiate(r, j, r->keys % VF_LANES, largest) : sum;
}

/* Rows go VF_LANES at a time, so that they share the work of folding across lanes. */
static void weigh(size_t rows, size_t keys, float *scores, size_t stride, float scale,
                  const float *const *masks, float *inverses) {
    for (size_t first = 0; first < rows; first += VF_LANES) {
        const size_t count = min_size(VF_LANES, rows - first);
        vf parts[VF_LANES] = {{0}}, totals = vf_zero();
        UNROLL for (int summing = 0; summing < 2; summing++) {
            for (size_t i = 0; i < count; i++) {
                const score_row r = {scores + (first + i) * stride, masks ? masks[first + i] : NULL,
                                     keys, vf_splat(scale)};
                parts[i] = summing ? exponentiate_row(&r, totals[i]) : largest_of_row(&r);
            }
            totals = fold_across(summing ? REDUCE_SUM : FOLD_PEAK, parts, VF_LANES);
        }
        vf_store_n(inverses + first, 1.0f / totals, count);
    }
}

static void scale_rows(size_t rows, size_t columns, const float *from, size_t from_stride,
                       const float *factors, float *to, size_t to_stride) {
    for (size_t i = 0; i < rows; i++, from += from_stride, to += to_stride)
        for (size_t j = 0; j < columns; j += VF_LANES)
            vf_store_upto(to + j, vf_load_upto(from + j, columns - j) * factors[i], columns - j);
}

static size_t open_length(size_t keys, const float *mask) {
    size_t length = keys;
    while (length >= VF_LANES && !vi_any(~(vf_load(mask + length - VF_LANES) <= MASK_CLOSED)))
        length -= VF_LANES;
    while (length && mask[length - 1] <= MASK_CLOSED) length--;
    return length && mask[length - 1] > MASK_OPEN ? length : keys;
}

static void mark_open(size_t keys, const float *mask, float *seen) {
    const size_t length = open_length(keys, mask);
    const vf closed = vf_splat(mask[length - 1] > MASK_OPEN ? MASK_CLOSED : NAN);
    for (size_t j = 0; j < length; j += VF_LANES) {
        const size_t n = length - j;
        vf_store_upto(
            seen + j,
            vf_select(vf_load_upto(mask + j, n) <= closed, vf_load_upto(seen + j, n), vf_splat(1)),
            n);
    }
}

KERNEL_TABLE(attention_kernels) = {weigh, scale_rows, open_length, mark_open};
