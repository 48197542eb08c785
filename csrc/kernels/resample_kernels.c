#include "kernels/resample_kernels.h"

#include "kernels/vec_lanes.h"
#include "kernels/vec_permute.h"

/* `n` floats of a sum of rows, which are either listed or `stride` apart. */
VEC_INLINE void blend_vector(size_t n, size_t at, size_t taps, const float *const *rows,
                             const float *first, size_t stride, const float *weights, float *to) {
    vf sum = vf_load_upto((rows ? rows[0] : first) + at, n) * weights[0];
    for (size_t t = 1; t < taps; t++)
        sum = vf_fma(vf_load_upto((rows ? rows[t] : first + t * stride) + at, n),
                     vf_splat(weights[t]), sum);
    vf_store_upto(to + at, sum, n);
}

VEC_INLINE void blend(size_t count, size_t taps, const float *const *rows, const float *first,
                      const float *weights, float *restrict to) {
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        blend_vector(VF_LANES, i, taps, rows, first, count, weights, to);
    if (i < count) blend_vector(count - i, i, taps, rows, first, count, weights, to);
}

static void blend_rows(size_t count, size_t taps, const float *const *rows, const float *weights,
                       float *to) {
    if (taps == 2) {
        const float *const pair[] = {rows[0], rows[1]};
        blend(count, 2, pair, NULL, (const float[]){weights[0], weights[1]}, to);
    } else if (rows) {
        blend(count, taps, rows, NULL, weights, to);
    }
}

/* With one channel, each pixel is a dot product. A vector of them is summed at once. */
static void filter_by_products(const filter *f, const float *from, float *to) {
    const size_t taps = f->taps;
    for (size_t j = 0; j < f->out_length; j += VF_LANES) {
        vf sums[VF_LANES] = {0};
        for (size_t i = 0; i < VF_LANES && j + i < f->out_length; i++) {
            const float *x = from + f->first[j + i], *weights = f->weights + (j + i) * taps;
            vf sum = vf_zero();
            for (size_t t = 0; t < taps; t += VF_LANES)
                sum =
                    vf_fma(vf_load_upto(x + t, taps - t), vf_load_upto(weights + t, taps - t), sum);
            sums[i] = sum;
        }
        UNROLL for (int half = VF_LANES / 2; half > 0; half /= 2) {
            UNROLL for (int i = 0; i < half; i++) {
                vf low, high;
                vf_zip(sums[i], sums[i + half], &low, &high);
                sums[i] = low + high;
            }
        }
        vf_store_upto(to + j, sums[0], f->out_length - j);
    }
}

static void filter_pixels(const filter *f, size_t channels, const float *from, float *to) {
    if (channels == 1) {
        filter_by_products(f, from, to);
        return;
    }
    const size_t taps = f->taps;
    for (size_t j = 0; j < f->out_length; j++, to += channels) {
        const float *first = from + (size_t)f->first[j] * channels,
                    *weights = f->weights + j * taps;
        if (taps == 2)
            blend(channels, 2, NULL, first, (const float[]){weights[0], weights[1]}, to);
        else
            blend(channels, taps, NULL, first, weights, to);
    }
}

/* The given lanes of the two vectors at `at`, in a row of `count` floats. */
VEC_INLINE vf load_nearby(const float *from, size_t count, size_t at, vi lanes) {
    if (at + 2 * (size_t)VF_LANES <= count)
        return vf_permute(vf_load(from + at), vf_load(from + at + VF_LANES), lanes);
    const size_t left = count - at;
    const vf high = left > VF_LANES ? vf_load_n(from + at + VF_LANES, left - VF_LANES) : vf_zero();
    return vf_permute(vf_load_upto(from + at, left), high, lanes);
}

VEC_INLINE vf load_scattered(const float *from, const int32_t *offsets) {
    vi x = {0};
    UNROLL for (int lane = 0; lane < VF_LANES; lane++) {
        int32_t word;
        memcpy(&word, from + offsets[lane], sizeof word);
        x[lane] = word;
    }
    return (vf)x;
}

VEC_INLINE void filter_lanes_with(lane_filter f, const float *from, float *to, size_t taps,
                                  bool weighted) {
    for (size_t i = 0; i < f.out_count; i += VF_LANES) {
        const int32_t lowest = f.offsets[i] - (int32_t)(f.channels - 1),
                      base = lowest > 0 ? lowest : 0;
        const vi lanes = vi_load(f.offsets + i) - base;
        const bool nearby = !vi_any((lanes < 0) | (lanes >= 2 * VF_LANES));
        vf sum = vf_zero();
        for (size_t t = 0; t < taps; t++) {
            const vf x = nearby
                             ? load_nearby(from, f.in_count, (size_t)base + t * f.channels, lanes)
                             : load_scattered(from + t * f.channels, f.offsets + i);
            sum = weighted ? vf_fma(x, vf_load(f.weights + t * f.padded_count + i), sum) : x;
        }
        vf_store_upto(to + i, sum, f.out_count - i);
    }
}

static void filter_lanes(const lane_filter *f, const float *from, float *to) {
    if (!f->weights)
        filter_lanes_with(*f, from, to, 1, false);
    else
        filter_lanes_with(*f, from, to, f->taps, true);
}

static void add_rows(size_t rows, size_t count, const float *from, ptrdiff_t from_row, float *to,
                     ptrdiff_t to_row) {
    for (size_t i = 0; i < count; i += VF_LANES)
        for (ptrdiff_t row = 0; row < (ptrdiff_t)rows; row++) {
            float *sum = to + row * to_row + i;
            vf_store_upto(sum,
                          vf_load_upto(sum, count - i) +
                              vf_load_upto(from + row * from_row + i, count - i),
                          count - i);
        }
}

static void from_bytes(size_t count, const uint8_t *restrict from, uint8_t offset,
                       float *restrict to) {
    size_t i = 0;
    v_u8 x = {0};
    for (; i + VF_LANES <= count; i += VF_LANES) {
        memcpy(&x, from + i, sizeof x);
        vf_store(to + i, vf_from_int(vi_from_u8(x ^ offset) - offset));
    }
    if (i == count) return;
    const vf rest = vec_load_part(from + i, count - i, 1);
    memcpy(&x, &rest, sizeof x);
    vf_store_n(to + i, vf_from_int(vi_from_u8(x ^ offset) - offset), count - i);
}

/* NaN becomes the lowest byte. */
VEC_INLINE vf nearest_byte(vf x, uint8_t offset) {
    return vf_round(vf_min(vf_max(x, vf_splat((float)-offset)), vf_splat((float)(255 - offset))));
}

static void round_as_bytes(size_t count, uint8_t offset, float *x) {
    for (size_t i = 0; i < count; i += VF_LANES)
        vf_store_upto(x + i, nearest_byte(vf_load_upto(x + i, count - i), offset), count - i);
}

static void to_bytes(size_t count, const float *restrict from, uint8_t offset,
                     uint8_t *restrict to) {
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES) {
        const v_u8 x = vi_to_u8(vf_to_int(nearest_byte(vf_load(from + i), offset)));
        memcpy(to + i, &x, sizeof x);
    }
    if (i == count) return;
    const v_u8 x = vi_to_u8(vf_to_int(nearest_byte(vf_load_n(from + i, count - i), offset)));
    vf rest = {0};
    memcpy(&rest, &x, sizeof x);
    vec_store_part(to + i, rest, count - i, 1);
}

/* Up to a square of points and channels, which is transposed on its way out. */
VEC_INLINE void sample_square(sampling s, size_t first, size_t channels, const float *from,
                              float *to) {
    const size_t points = s.points - first < VF_LANES ? s.points - first : VF_LANES;
    vf sums[VF_LANES] = {0};
    for (size_t i = 0; i < points; i++) {
        vf sum = vf_zero();
        for (uint32_t t = s.starts[first + i]; t < s.starts[first + i + 1]; t++)
            sum = vf_fma(vf_load_upto(from + s.taps[t].offset * s.channels, channels),
                         vf_splat(s.taps[t].weight), sum);
        sums[i] = sum;
    }
    vf_transpose(sums);
    for (size_t c = 0; c < VF_LANES && c < channels; c++)
        vf_store_upto(to + c * s.to_channel + first, sums[c], points);
}

static void sample_channels_last(const sampling *s, const float *from, float *to) {
    for (size_t first = 0; first < s->points; first += VF_LANES)
        for (size_t c = 0; c < s->channels; c += VF_LANES)
            sample_square(*s, first, s->channels - c, from + c, to + c * s->to_channel);
}

VEC_INLINE vf round_down(vf x) {
    const vf nearest = vf_round(x);
    return vf_select(nearest > x, nearest - 1.0F, nearest);
}

/* Brings coordinates into the axis, by the padding mode. NaN goes to the low end. */
VEC_INLINE vf pad_coordinates(const grid_axis *axis, vf x) {
    const float last = (float)(axis->length - 1), margin = axis->align_corners ? 0.0F : 0.5F;
    if (axis->padding == GRID_REFLECTION && last > 0) {
        const float span = last + 2 * margin;
        const vf distance = vf_abs(x + margin);
        const vf phase = distance - round_down(distance / (2 * span)) * (2 * span);
        const vf mirrored = vf_select(phase > span, 2 * span - phase, phase) - margin;
        x = vf_select((x >= -margin) & (x <= last + margin), x, mirrored);
    }
    const float beyond = axis->padding == GRID_ZEROS ? 4.0F : 0.0F;
    return vf_min(vf_max(x, vf_splat(-beyond)), vf_splat(last + beyond));
}

VEC_INLINE void store_tap(const grid_axis *axis, vf place, vf weight, int t, size_t i,
                          grid_taps *out) {
    const vi index = vf_to_int(place);
    vi_store(out->index[t] + i, index | (index < 0) | (index >= axis->length));
    vf_store(out->weight[t] + i, weight);
}

static void locate(const grid_axis *axis, const float *coordinates, grid_taps *out) {
    const float length = (float)axis->length, a = -0.75F;
    for (size_t i = 0; i < GRID_CHUNK; i += VF_LANES) {
        vf x = vf_load(coordinates + i) + 1.0F;
        x = axis->align_corners ? x * 0.5F * (length - 1) : (x * length - 1.0F) * 0.5F;
        if (axis->mode == GRID_NEAREST) x = vf_round(x); /* first: reflection would move a tie */
        if (axis->mode != GRID_CUBIC) x = pad_coordinates(axis, x);
        const vf whole = round_down(x), part = x - whole;
        if (axis->mode == GRID_NEAREST) {
            store_tap(axis, vf_round(x), vf_splat(1), 0, i, out);
        } else if (axis->mode == GRID_LINEAR) {
            store_tap(axis, whole, 1.0F - part, 0, i, out);
            store_tap(axis, whole + 1.0F, part, 1, i, out);
        } else {
            for (int t = 0; t < 4; t++) {
                const vf d = vf_abs(part + (float)(1 - t));
                const vf weight = t == 1 || t == 2 ? ((a + 2) * d - (a + 3)) * d * d + 1.0F
                                                   : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
                store_tap(axis, pad_coordinates(axis, whole + (float)(t - 1)), weight, t, i, out);
            }
        }
    }
}

KERNEL_TABLE(resample_kernels) = {blend_rows,     filter_pixels,        filter_lanes,
                                  add_rows,       from_bytes,           to_bytes,
                                  round_as_bytes, sample_channels_last, locate};
