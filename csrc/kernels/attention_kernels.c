#include "kernels/attention_kernels.h"

#include <math.h>

#include "kernels/vec_math.h"

/* The lanes after the last key become -inf. */
VEC_INLINE float bias_row(size_t keys, float *scores, vf scale, const float *mask) {
    vf largest = vf_splat(-INFINITY);
    size_t j = 0;
    for (; j + VF_LANES <= keys; j += VF_LANES) {
        const vf s = vf_fma(vf_load(scores + j), scale, mask ? vf_load(mask + j) : vf_zero());
        vf_store(scores + j, s);
        largest = vf_max(s, largest);
    }
    if (j < keys) {
        const vf biased = vf_fma(vf_load_n(scores + j, keys - j), scale,
                                 mask ? vf_load_n(mask + j, keys - j) : vf_zero());
        const vf s = vf_keep_n(biased, keys - j, -INFINITY);
        vf_store(scores + j, s);
        largest = vf_max(s, largest);
    }
    return vf_largest(largest);
}

/* Weights that would be subnormal, and slow the next product, become 0. */
VEC_INLINE float exponentiate_row(size_t keys, float *scores, float largest) {
    vf sum = vf_zero();
    for (size_t j = 0; j < keys; j += VF_LANES) {
        const vf x = (vf_load(scores + j) - largest) * 1.44269504f;
        const vf weight =
            vf_select(x < -120.0f, vf_zero(), vf_exp2_bounded(vf_max(vf_splat(-120), x)));
        vf_store(scores + j, weight);
        sum += weight;
    }
    return vf_sum(sum);
}

static void weigh(size_t rows, size_t keys, float *scores, size_t stride, float scale,
                  const float *const *masks, float *inverses) {
    for (size_t i = 0; i < rows; i++)
        inverses[i] = bias_row(keys, scores + i * stride, vf_splat(scale), masks ? masks[i] : NULL);
    for (size_t i = 0; i < rows; i++)
        inverses[i] = 1 / exponentiate_row(keys, scores + i * stride, inverses[i]);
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
