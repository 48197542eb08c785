#include "kernels/image_kernels.h"

#include <math.h>

#include "kernels/gemm_kernels.h"
#include "kernels/vec_math.h"
#include "kernels/vec_permute.h"

/* Depthwise convolution: a vector of channels for BLOCK outputs at a time. */

/* At most 32 pixels lie under a block in any pattern. */
enum { BLOCK = VF_REGISTERS == 32 ? 12 : 8, STRETCH = 4 * BLOCK };

typedef enum { ANY_TAPS, TAPS_3, TAPS_3_BY_2, TAPS_5, TAPS_5_BY_2, TAPS_7 } tap_pattern;

static tap_pattern pattern_of(const depthwise_row *d) {
    const row_window *w = &d->window;
    if (VF_LANES * VF_REGISTERS <= 64) return ANY_TAPS; /* the portable set, which is kept small */
    if (w->dilation != 1 || w->stride > 2 || d->tap_step != d->group_inputs * GEMM_PANEL)
        return ANY_TAPS;
    if (w->taps == 3) return w->stride == 1 ? TAPS_3 : TAPS_3_BY_2;
    if (w->taps == 5) return w->stride == 1 ? TAPS_5 : TAPS_5_BY_2;
    return w->taps == 7 && w->stride == 1 ? TAPS_7 : ANY_TAPS;
}

typedef struct block {
    size_t first, count; /* of the outputs */
    int64_t start;       /* the first input pixel */
    uint32_t inside;     /* bit i: pixel start + i is not padding */
} block;

/* Where a vector of outputs finds its inputs in a pixel, and their weights. */
typedef struct source {
    const float *weights;
    size_t channel, lanes;
    bool spreads; /* each output takes the lane that `picks` names */
    vi picks;
} source;

VEC_INLINE vf load_source(const source *s, const float *at) {
    const vf x = vf_load_upto(at, s->lanes);
    return s->spreads ? vf_permute(x, x, s->picks) : x;
}

/* Loads each input once, for all the outputs that it reaches. */
VEC_INLINE void slide_taps(int taps, int stride, const depthwise_row *d, const block *b,
                           const source *s, vf sums[BLOCK]) {
    const row_window *w = &d->window;
    const float *weights = s->weights;
    const size_t tap_step = s->spreads ? d->tap_step : GEMM_PANEL;
    const int64_t pixel_step = (int64_t)w->pixel_step;
    for (size_t row = 0; row < w->row_count; row++, weights += d->row_step) {
        const float *in = w->rows[row];
        if (!in) continue;
        vf weight[7];
        UNROLL for (int t = 0; t < taps; t++) {
            weight[t] = vf_load(weights + (size_t)t * tap_step);
        }
        int64_t at = b->start * pixel_step + (int64_t)s->channel;
        uint32_t inside = b->inside;
        __asm__("" : "+r"(at), "+r"(inside)); /* or every offset and bit is kept on the stack */
        UNROLL for (int i = 0; i < (BLOCK - 1) * stride + taps; i++, at += pixel_step) {
            if (__builtin_expect(!(inside >> i & 1), 0)) continue;
            const vf x = load_source(s, in + at);
            UNROLL for (int t = 0; t < taps; t++) {
                if (i >= t && (i - t) % stride == 0 && (i - t) / stride < BLOCK)
                    sums[(i - t) / stride] = vf_fma(x, weight[t], sums[(i - t) / stride]);
            }
        }
    }
}

VEC_INLINE void gather_taps(const depthwise_row *d, const block *b, const source *s,
                            vf sums[BLOCK]) {
    const row_window *w = &d->window;
    const float *weights = s->weights;
    for (size_t row = 0; row < w->row_count; row++, weights += d->row_step) {
        const float *in = w->rows[row];
        for (int64_t t = 0; in && t < w->taps; t++) {
            const vf weight = vf_load(weights + (size_t)t * d->tap_step);
            size_t x = (size_t)(b->start + t * w->dilation);
            UNROLL for (int i = 0; i < BLOCK; i++, x += (size_t)w->stride) {
                if (x < (size_t)w->width)
                    sums[i] = vf_fma(load_source(s, in + x * w->pixel_step + s->channel), weight,
                                     sums[i]);
            }
        }
    }
}

VEC_INLINE void activate_block(activation_kind kind, const activation *f, vf sums[BLOCK]) {
    const vf alpha = vf_splat(f->alpha), beta = vf_splat(f->beta);
    UNROLL for (int i = 0; i < BLOCK; i++) { sums[i] = vf_activate(kind, sums[i], alpha, beta); }
}

VEC_INLINE void add_channel(const depthwise_row *d, tap_pattern pattern, const block *b,
                            const source *s, vf sums[BLOCK]) {
    switch (pattern) {
    case TAPS_3: slide_taps(3, 1, d, b, s, sums); break;
    case TAPS_3_BY_2: slide_taps(3, 2, d, b, s, sums); break;
    case TAPS_5: slide_taps(5, 1, d, b, s, sums); break;
    case TAPS_5_BY_2: slide_taps(5, 2, d, b, s, sums); break;
    case TAPS_7: slide_taps(7, 1, d, b, s, sums); break;
    default: gather_taps(d, b, s, sums);
    }
}

/* Takes each of a group's inputs in turn. Groups have a power of two of outputs. */
VEC_INLINE void add_groups(const depthwise_row *d, tap_pattern pattern, const block *b, source s,
                           vf sums[BLOCK]) {
    const int shift = __builtin_ctzll(d->group_outputs);
    const size_t first = (s.channel >> shift) * d->group_inputs;
    s.spreads = true;
    const vi picks = (vi_lane_numbers() >> shift) * (int32_t)d->group_inputs;
    for (size_t i = 0; i < d->group_inputs; i++, s.weights += GEMM_PANEL) {
        /* The last vector's inputs end with the pixel's, so it loads from further back. */
        const size_t channels = d->window.channels;
        const size_t back = channels >= VF_LANES && first + i + VF_LANES > channels
                                ? first + i + VF_LANES - channels
                                : 0;
        s.channel = first + i - back;
        s.picks = picks + (int32_t)back;
        s.lanes = channels - s.channel;
        if (pattern == TAPS_3 && s.lanes >= VF_LANES)
            slide_taps(3, 1, d, b, &s, sums);
        else if (pattern == TAPS_3_BY_2 && s.lanes >= VF_LANES)
            slide_taps(3, 2, d, b, &s, sums);
        else
            gather_taps(d, b, &s, sums);
    }
}

VEC_INLINE void depthwise_block(bool grouped, const depthwise_row *d, tap_pattern pattern,
                                const block *b, size_t channel, size_t lanes) {
    const source s = {d->weights + channel / GEMM_PANEL * d->panel_step + channel % GEMM_PANEL,
                      channel,
                      lanes,
                      false,
                      {0}};
    const vf bias = vf_load_upto(d->bias + channel, lanes);
    vf sums[BLOCK];
    UNROLL for (int i = 0; i < BLOCK; i++) { sums[i] = bias; }
    if (grouped)
        add_groups(d, pattern, b, s, sums);
    else
        add_channel(d, pattern, b, &s, sums);
    const size_t at = b->first * d->out_step + channel, out_step = d->out_step;
    if (d->residual) {
        UNROLL for (size_t i = 0; i < BLOCK; i++) {
            if (i < b->count) sums[i] += vf_load_upto(d->residual + at + i * out_step, lanes);
        }
    }
    if (d->activation.kind == ACTIVATION_CLAMP)
        activate_block(ACTIVATION_CLAMP, &d->activation, sums);
    else if (d->activation.kind == ACTIVATION_HARD_SWISH)
        activate_block(ACTIVATION_HARD_SWISH, &d->activation, sums);
    float *out = d->out + at;
    UNROLL for (size_t i = 0; i < BLOCK; i++) {
        if (i < b->count) vf_store_upto(out + i * out_step, sums[i], lanes);
    }
}

static uint32_t bits_below(int64_t count) {
    return count <= 0 ? 0 : count >= 32 ? UINT32_MAX : ((uint32_t)1 << count) - 1;
}

VEC_INLINE void depthwise_stretch(bool grouped, const depthwise_row *d, tap_pattern pattern,
                                  size_t first, size_t last, size_t channel, size_t lanes) {
    const row_window *w = &d->window;
    for (; first < last; first += BLOCK) {
        const int64_t start = w->start + (int64_t)first * w->stride;
        const block b = {first, last - first < BLOCK ? last - first : BLOCK, start,
                         bits_below(w->width - start) & ~bits_below(-start)};
        depthwise_block(grouped, d, pattern, &b, channel, lanes);
    }
}

static __attribute__((noinline)) void grouped_stretch(const depthwise_row *row, tap_pattern pattern,
                                                      size_t first, size_t last) {
    const depthwise_row d = *row;
    for (size_t channel = 0; channel < d.out_channels; channel += VF_LANES)
        depthwise_stretch(true, &d, pattern, first, last, channel, d.out_channels - channel);
}

static void depthwise(const depthwise_row *row) {
    const depthwise_row d = *row; /* stores cannot alias a copy */
    const row_window *w = &d.window;
    const tap_pattern pattern = pattern_of(&d);
    /* A stretch of the row goes a vector of channels at a time, which keeps that vector's weights
     * and the overlap of its windows in the first cache. */
    for (size_t first = 0; first < w->outputs; first += STRETCH) {
        const size_t last = first + STRETCH < w->outputs ? first + STRETCH : w->outputs;
        if (d.group_outputs > 1) {
            grouped_stretch(row, pattern, first, last);
            continue;
        }
        for (size_t channel = 0; channel < w->channels; channel += VF_LANES) {
            const size_t left = w->channels - channel;
            if (VF_MASKS_FOR(left) || left >= VF_LANES)
                depthwise_stretch(false, &d, pattern, first, last, channel,
                                  VF_MASKS_FOR(left) ? left : VF_LANES);
            else
                depthwise_stretch(false, &d, ANY_TAPS, first, last, channel, left);
        }
    }
    if (!activation_is_cheap(d.activation.kind))
        gemm_kernels_get()->activate(&d.activation, w->outputs, d.out_channels, d.out, d.out_step);
}

/* Pooling: first down the rows, which is a flat loop, and then along the result. */

VEC_INLINE vf pooled(bool maximum, vf so_far, vf x) {
    return maximum ? vf_select(x != x, x, vf_max(x, so_far)) : so_far + x;
}

VEC_INLINE void pool_pair(bool maximum, size_t count, const float *a, const float *b, float *out) {
    size_t i = 0;
    for (; i + VF_LANES <= count; i += VF_LANES)
        vf_store(out + i, pooled(maximum, vf_load(a + i), vf_load(b + i)));
    const size_t left = count - i;
    if (left)
        vf_store_n(out + i, pooled(maximum, vf_load_n(a + i, left), vf_load_n(b + i, left)), left);
}

/* out[i] = scale * the pool of in[i + t * step] over `taps` values of t, which is at least 1. */
VEC_INLINE void pool_taps(bool maximum, size_t count, const float *in, size_t taps, size_t step,
                          float scale, float *out) {
    enum { VECTORS = 4, CHUNK = VECTORS * VF_LANES };
    size_t i = 0;
    /* Both loops give the same bits on short windows; long ones all take the second. */
    for (; taps <= 4 && i + CHUNK <= count; i += CHUNK) {
        vf x[VECTORS];
        UNROLL for (size_t v = 0; v < VECTORS; v++) { x[v] = vf_load(in + i + v * VF_LANES); }
        for (size_t t = 1; t < taps; t++) {
            UNROLL for (size_t v = 0; v < VECTORS; v++) {
                x[v] = pooled(maximum, x[v], vf_load(in + i + t * step + v * VF_LANES));
            }
        }
        UNROLL for (size_t v = 0; v < VECTORS; v++) {
            vf_store(out + i + v * VF_LANES, x[v] * scale);
        }
    }
    for (; i < count; i += VF_LANES) {
        const size_t lanes = count - i;
        const float *column = in + i;
        vf x = vf_load_upto(column, lanes);
        size_t t = 1;
        for (; t + 4 <= taps; t += 4) { /* a shorter chain */
            vf y[4];
            UNROLL for (size_t v = 0; v < 4; v++) {
                y[v] = vf_load_upto(column + (t + v) * step, lanes);
            }
            x = pooled(maximum, x,
                       pooled(maximum, pooled(maximum, y[0], y[1]), pooled(maximum, y[2], y[3])));
        }
        for (; t < taps; t++) x = pooled(maximum, x, vf_load_upto(column + t * step, lanes));
        vf_store_upto(out + i, x * scale, lanes);
    }
}

/* The pool of the rows' floats first..last-1, or NULL if all rows are padding. */
VEC_INLINE const float *pool_rows(bool maximum, const row_window *w, size_t first, size_t last,
                                  float *scratch) {
    const float *so_far = NULL;
    for (size_t i = 0; i < w->row_count; i++) {
        if (!w->rows[i]) continue;
        if (so_far) pool_pair(maximum, last - first, so_far, w->rows[i] + first, scratch);
        so_far = so_far ? scratch : w->rows[i] + first;
    }
    return so_far;
}

VEC_INLINE void pool_as(bool maximum, const row_window *w, float scale, float *scratch,
                        float *out) {
    const int64_t reach = (w->taps - 1) * w->dilation, outputs = (int64_t)w->outputs;
    const int64_t end = w->start + (outputs - 1) * w->stride + reach + 1;
    const int64_t first = w->start > 0 ? w->start : 0, last = end < w->width ? end : w->width;
    const size_t channels = w->channels, step = w->pixel_step;
    const float *row =
        first < last ? pool_rows(maximum, w, (size_t)first * step, (size_t)last * step, scratch)
                     : NULL;
    for (int64_t i = 0, together; i < outputs; i += together, out += (size_t)together * channels) {
        int64_t x = w->start + i * w->stride, taps = w->taps;
        together = 1;
        if (x < first || x + reach >= last) {
            const int64_t before = x < first ? (first - x + w->dilation - 1) / w->dilation : 0;
            const int64_t until = x < last ? (last - 1 - x) / w->dilation + 1 : 0;
            taps = (until < taps ? until : taps) - before;
            x += before * w->dilation;
        } else if (w->stride == 1 && step == channels) {
            together = last - reach - x;
        }
        const size_t count = (size_t)together * channels;
        if (row && taps > 0)
            pool_taps(maximum, count, row + (size_t)(x - first) * step, (size_t)taps,
                      (size_t)w->dilation * step, scale, out);
        else
            for (size_t j = 0; j < count; j++) out[j] = maximum ? -INFINITY : 0;
    }
}

static void pool(const row_window *w, bool maximum, float scale, float *scratch, float *out) {
    if (maximum)
        pool_as(true, w, 1, scratch, out);
    else
        pool_as(false, w, scale, scratch, out);
}

/* Arithmetic on pixels. */

VEC_INLINE void map_vector(pixel_op op, const float *a, const float *b, float *out, size_t at,
                           size_t lanes) {
    vf x = vf_load_upto(a + at, lanes);
    if (op == PIXELS_ADD) x += vf_load_upto(b + at, lanes);
    if (op == PIXELS_MULTIPLY) x *= vf_load_upto(b + at, lanes);
    vf_store_upto(out + at, x, lanes);
}

VEC_INLINE void map_as(pixel_op op, pixel_map m) {
    const size_t whole = m.channels / VF_LANES * VF_LANES, left = m.channels % VF_LANES;
    for (size_t i = 0; i < m.count; i++) {
        const float *a = m.a + i * m.a_step, *b = op == PIXELS_COPY ? a : m.b + i * m.b_step;
        float *out = m.out + i * m.out_step;
        for (size_t at = 0; at < whole; at += VF_LANES) map_vector(op, a, b, out, at, VF_LANES);
        if (left) map_vector(op, a, b, out, whole, left);
    }
}

static void map(const pixel_map *asked) {
    pixel_map m = *asked;
    if (m.a_step == m.channels && m.out_step == m.channels &&
        (m.op == PIXELS_COPY || m.b_step == m.channels)) {
        m.channels *= m.count;
        m.count = 1;
    }
    switch (m.op) {
    case PIXELS_COPY: map_as(PIXELS_COPY, m); break;
    case PIXELS_ADD: map_as(PIXELS_ADD, m); break;
    default: map_as(PIXELS_MULTIPLY, m);
    }
}

static void scale_rows(size_t k, size_t n, const float *from, const float *factors, float *to) {
    for (size_t column = 0; column < n; column += GEMM_PANEL)
        for (size_t i = 0; i < k; i++, from += GEMM_PANEL, to += GEMM_PANEL) {
            UNROLL for (size_t j = 0; j < GEMM_PANEL; j += VF_LANES) {
                vf_store(to + j, vf_load(from + j) * factors[i]);
            }
        }
}

/* Normalisation. */

VEC_INLINE void moments_vector(size_t count, size_t channels, const float *x, const char *ahead,
                               float *table, size_t lanes) {
    vf total = vf_zero(), sum = vf_zero(), squares = vf_zero();
    for (size_t i = 0; i < count; i++) total += vf_load_upto(x + i * channels, lanes);
    const vf centre = total / (float)count;
    for (size_t i = 0; i < count; i++) {
        const vf deviation = vf_load_upto(x + i * channels, lanes) - centre;
        __builtin_prefetch(ahead + i * sizeof(vf), 0, 2);
        sum += deviation;
        squares = vf_fma(deviation, deviation, squares);
    }
    vf_store_upto(table + MOMENT_CENTRE * channels, centre, lanes);
    vf_store_upto(table + MOMENT_SUM * channels, sum, lanes);
    vf_store_upto(table + MOMENT_SQUARES * channels, squares, lanes);
}

/* The CPU does not fetch ahead along long strides, so the next pixels are asked for in order. */
static void moments(size_t count, size_t channels, const float *x, float *table) {
    const char *ahead = (const char *)(x + count * channels);
    size_t i = 0;
    for (; i + VF_LANES <= channels; i += VF_LANES, ahead += count * sizeof(vf))
        moments_vector(count, channels, x + i, ahead, table + i, VF_LANES);
    if (i < channels) moments_vector(count, channels, x + i, ahead, table + i, channels % VF_LANES);
}

VEC_INLINE void rescale_vector(size_t channels, const float *x, const float *table, float *out,
                               size_t lanes) {
    const vf centre = vf_load_upto(table + RESCALING_CENTRE * channels, lanes);
    const vf scale = vf_load_upto(table + RESCALING_SCALE * channels, lanes);
    const vf shift = vf_load_upto(table + RESCALING_SHIFT * channels, lanes);
    vf_store_upto(out, vf_fma(vf_load_upto(x, lanes) - centre, scale, shift), lanes);
}

static void rescale(size_t count, size_t channels, const float *x, const float *table, float *out) {
    for (; count--; x += channels, out += channels) {
        size_t i = 0;
        for (; i + VF_LANES <= channels; i += VF_LANES)
            rescale_vector(channels, x + i, table + i, out + i, VF_LANES);
        if (i < channels) rescale_vector(channels, x + i, table + i, out + i, channels % VF_LANES);
    }
}

KERNEL_TABLE(image_kernels) = {.depthwise = depthwise,
                               .pool = pool,
                               .map = map,
                               .scale_rows = scale_rows,
                               .moments = moments,
                               .rescale = rescale};
