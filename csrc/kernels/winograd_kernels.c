#include "kernels/winograd_kernels.h"

#include <math.h>

#include "kernels/gemm_kernels.h"
#include "kernels/vec_groups.h"

/* a * factor + b */
VEC_INLINE vf scaled_sum(vf a, float factor, vf b) { return vf_fma(a, vf_splat(factor), b); }

/* Inputs. The value at a point is the inputs weighted by the polynomial that has every other point
 * as a root. Dividing by that polynomial's own value there is left to the outputs. */

VEC_INLINE void evaluate_six(vf d[SQUARE_SIDE]) {
    vf u[4], s[4]; /* by x^2 - 1, and by (x - 2)(x + 1/2) */
    UNROLL for (int i = 0; i < 4; i++) {
        u[i] = d[i + 2] - d[i];
        s[i] = scaled_sum(d[i + 1], -1.5f, u[i]);
    }
    d[0] = s[2] - s[0];
    d[1] = s[2] + s[1];
    d[2] = s[2] - s[1];
    d[3] = scaled_sum(u[1], 0.5f, u[2]);
    d[4] = scaled_sum(u[1], -2, u[2]);
    d[5] = s[3] - s[1];
}

VEC_INLINE void square_input_vector(const float *const *pixels, size_t channel, float *to,
                                    size_t point_step, size_t lanes) {
    vf half[SQUARE_SIDE][SQUARE_SIDE];
    UNROLL for (int j = 0; j < SQUARE_SIDE; j++) {
        vf d[SQUARE_SIDE];
        UNROLL for (int i = 0; i < SQUARE_SIDE; i++) {
            d[i] = vf_load_upto(pixels[i * SQUARE_SIDE + j] + channel, lanes);
        }
        evaluate_six(d);
        UNROLL for (int i = 0; i < SQUARE_SIDE; i++) { half[i][j] = d[i]; }
    }
    UNROLL for (int i = 0; i < SQUARE_SIDE; i++) {
        evaluate_six(half[i]);
        UNROLL for (int j = 0; j < SQUARE_SIDE; j++, to += point_step) { vf_store(to, half[i][j]); }
    }
}

static void square_inputs(const float *const *pixels, size_t channels, float *to, size_t point_step,
                          size_t depth_step) {
    for (size_t i = 0; i < channels; i += VF_LANES) {
        float *panel = to + i / QUAD_DEPTH * depth_step + i % QUAD_DEPTH;
        WITH_LANES(channels - i, square_input_vector, pixels, i, panel, point_step);
    }
}

VEC_INLINE void line_input_vector(const float *const *pixels, size_t channel, float *to,
                                  size_t point_step, size_t lanes) {
    /* For +-p: the other pairs of points give x^4 + middle x^2 + last. */
    static const float points[] = {1, 2, 0.5f}, middle[] = {-4.25f, -1.25f, -5},
                       last[] = {1, 0.25f, 4};
    vf d[LINE_POINTS];
    UNROLL for (int i = 0; i < LINE_POINTS; i++) {
        d[i] = vf_load_upto(pixels[i] + channel, lanes);
    }
    vf_store_upto(to, scaled_sum(d[4] - d[2], 5.25f, d[0] - d[6]), lanes);
    UNROLL for (size_t i = 0; i < 3; i++) {
        const vf even = scaled_sum(d[2], last[i], scaled_sum(d[4], middle[i], d[6]));
        const vf odd = scaled_sum(d[1], last[i], scaled_sum(d[3], middle[i], d[5]));
        vf_store_upto(to + (2 * i + 1) * point_step, scaled_sum(odd, points[i], even), lanes);
        vf_store_upto(to + (2 * i + 2) * point_step, scaled_sum(odd, -points[i], even), lanes);
    }
    vf_store_upto(to + 7 * point_step, scaled_sum(d[3] - d[5], 5.25f, d[7] - d[1]), lanes);
}

static void line_inputs(const float *const *pixels, size_t channels, float *to, size_t point_step) {
    for (size_t i = 0; i < channels; i += VF_LANES)
        WITH_LANES(channels - i, line_input_vector, pixels, i, to + i, point_step);
}

/* Filters are polynomials, evaluated at each point; at -1/2 the square's are 4 times that. */

VEC_INLINE vf filter_at_point(int point, const vf g[3]) {
    switch (point) {
    case 0: return g[0];
    case 1: return g[0] + g[2] + g[1];
    case 2: return g[0] + g[2] - g[1];
    case 3: return scaled_sum(g[2] + g[2] + g[1], 2, g[0]);
    case 4: return scaled_sum(g[0] + g[0] - g[1], 2, g[2]);
    default: return g[2];
    }
}

/* A filter's three columns, each evaluated at the point of `row`. */
VEC_INLINE void filter_columns(int row, const float *filter, size_t tap_step, vf columns[3]) {
    UNROLL for (size_t t = 0; t < 3; t++, filter += tap_step) {
        const vf g[] = {vf_load(filter), vf_load(filter + 3 * tap_step),
                        vf_load(filter + 6 * tap_step)};
        columns[t] = filter_at_point(row, g);
    }
}

VEC_INLINE void square_filter_row(int row, const float *panel, winograd_filters f) {
    const size_t tap_step = f.channels * GEMM_PANEL;
    for (size_t at = 0; at < tap_step; at += VF_LANES) {
        vf g[3];
        filter_columns(row, panel + at, tap_step, g);
        UNROLL for (int j = 0; j < SQUARE_SIDE; j++) {
            vf_store(f.to + (size_t)j * f.point_step + at, filter_at_point(j, g));
        }
    }
}

static void square_filters(const float *panel, size_t row, const winograd_filters *f) {
    UNROLL for (int i = 0; i < SQUARE_SIDE; i++) {
        if ((size_t)i == row) square_filter_row(i, panel, *f);
    }
}

static void line_filters(const float *const *taps, size_t tap_count, const winograd_filters *f) {
    enum { MOST_TAPS = 6 };
    /* The reciprocals of what the inputs' polynomials are at their own points. */
    static const float points[] = {1, 2, 0.5f}, scales[] = {-2.0f / 9, 1.0f / 90, 32.0f / 45};
    float *to = f->to;
    const size_t step = f->point_step, count = f->channels * GEMM_PANEL;
    const float *from[MOST_TAPS], *last = taps[tap_count - 1];
    for (size_t t = 0; t < MOST_TAPS; t++) from[t] = t < tap_count ? taps[t] : NULL;
    for (size_t at = 0; at < count; at += VF_LANES) {
        vf g[MOST_TAPS];
        UNROLL for (int t = 0; t < MOST_TAPS; t++) {
            g[t] = from[t] ? vf_load(from[t] + at) : vf_zero();
        }
        vf_store(to + at, g[0]);
        UNROLL for (size_t i = 0; i < 3; i++) {
            const float square = points[i] * points[i], odd_scale = points[i] * scales[i];
            const vf even = scaled_sum(scaled_sum(g[4], square, g[2]), square, g[0]) * scales[i];
            const vf odd = scaled_sum(scaled_sum(g[5], square, g[3]), square, g[1]);
            vf_store(to + (2 * i + 1) * step + at, scaled_sum(odd, odd_scale, even));
            vf_store(to + (2 * i + 2) * step + at, scaled_sum(odd, -odd_scale, even));
        }
        vf_store(to + 7 * step + at, last ? vf_load(last + at) : vf_zero());
    }
}

/* Outputs. */

/* Finishes a vector of channels, and watches how widely their magnitudes range. */
typedef struct output_writer {
    size_t channel, lanes;
    vf bias, low, high;
    vf least, total;
} output_writer;

VEC_INLINE output_writer writer_for(const winograd_strip *s, size_t offset, size_t lanes) {
    const bool clamps = s->activation.kind == ACTIVATION_CLAMP;
    const size_t channel = s->channel + offset;
    return (output_writer){channel,
                           lanes,
                           vf_load_upto(s->bias + channel, lanes),
                           vf_splat(clamps ? s->activation.alpha : -INFINITY),
                           vf_splat(clamps ? s->activation.beta : INFINITY),
                           vf_splat(INFINITY),
                           vf_zero()};
}

VEC_INLINE void write_output(output_writer *w, vf y, float *out, const float *residual, size_t at) {
    y += w->bias;
    w->least = vf_min(w->least, vf_abs(y));
    w->total += vf_abs(y);
    if (residual) y += vf_load_upto(residual + at + w->channel, w->lanes);
    vf_store_upto(out + at + w->channel, vf_clamp(y, w->low, w->high), w->lanes);
}

/* Summed over the channels, this is negative or NaN if the tile cannot be trusted. */
VEC_INLINE vf trust_margin(const output_writer *w) {
    const float widest_range = 0x1p13f;
    return scaled_sum(w->least, widest_range, -w->total);
}

VEC_INLINE void interpolate_four(const vf m[SQUARE_SIDE], vf y[SQUARE_OUTPUTS]) {
    const vf even = m[2] - m[1], odd = m[2] + m[1];
    const vf at_two = m[3] * (1.0f / 15), at_half = m[4] * (-4.0f / 15);
    y[0] = scaled_sum(even, 1.0f / 3, m[0]) + (at_two + at_half);
    y[1] = scaled_sum(odd, -1.0f / 3, scaled_sum(at_half, -0.5f, at_two + at_two));
    y[2] = scaled_sum(even, 1.0f / 3, scaled_sum(at_half, 0.25f, at_two * 4.0f));
    y[3] = scaled_sum(odd, -1.0f / 3, scaled_sum(at_half, -0.125f, scaled_sum(at_two, 8, m[5])));
}

VEC_INLINE vf square_output_vector(const winograd_strip *s, const float *products,
                                   const winograd_tile *t, size_t offset, size_t lanes) {
    const size_t point_step = s->point_step, pixel_step = s->pixel_step;
    const size_t rows = t->rows, columns = t->columns;
    vf half[SQUARE_OUTPUTS][SQUARE_SIDE];
    products += offset;
    UNROLL for (int j = 0; j < SQUARE_SIDE; j++, products += point_step) {
        vf m[SQUARE_SIDE], y[SQUARE_OUTPUTS];
        UNROLL for (size_t i = 0; i < SQUARE_SIDE; i++) {
            m[i] = vf_load_upto(products + i * SQUARE_SIDE * point_step, lanes);
        }
        interpolate_four(m, y);
        UNROLL for (int i = 0; i < SQUARE_OUTPUTS; i++) { half[i][j] = y[i]; }
    }
    output_writer w = writer_for(s, offset, lanes);
    UNROLL for (size_t i = 0; i < SQUARE_OUTPUTS; i++) {
        if (i >= rows) break;
        vf y[SQUARE_OUTPUTS];
        interpolate_four(half[i], y);
        float *out = t->out[i];
        const float *residual = t->residual[i];
        UNROLL for (size_t j = 0; j < SQUARE_OUTPUTS; j++) {
            if (j < columns) write_output(&w, y[j], out, residual, j * pixel_step);
        }
    }
    return trust_margin(&w);
}

VEC_INLINE vf line_output_vector(const winograd_strip *s, const float *products,
                                 const winograd_tile *t, size_t offset, size_t lanes) {
    const size_t pixel_step = s->pixel_step, columns = t->columns, last = s->line_outputs - 1;
    vf m[LINE_POINTS];
    UNROLL for (size_t i = 0; i < LINE_POINTS; i++) {
        m[i] = vf_load_upto(products + i * s->point_step + offset, lanes);
    }
    const vf pairs[2][3] = {{m[1] + m[2], m[3] + m[4], m[5] + m[6]},
                            {m[1] - m[2], m[3] - m[4], m[5] - m[6]}};
    output_writer w = writer_for(s, offset, lanes);
    float *out = t->out[0];
    const float *residual = t->residual[0];
    UNROLL for (size_t j = 0; j < LINE_POINTS - 1; j++) {
        if (j >= columns) break;
        const vf *pair = pairs[j % 2];
        const float power = (float)(1 << j);
        vf y = scaled_sum(pair[1], power, scaled_sum(pair[2], 1 / power, pair[0]));
        if (j == 0) y += m[0];
        if (j == last) y += m[7];
        write_output(&w, y, out, residual, j * pixel_step);
    }
    return trust_margin(&w);
}

#define DEFINE_OUTPUTS(name, vector)                                                           \
    static bool name(const winograd_strip *s, const float *products, const winograd_tile *t) { \
        vf margin = vf_zero();                                                                 \
        for (size_t i = 0; i < s->channels; i += VF_LANES)                                     \
            margin += WITH_LANES(s->channels - i, vector, s, products, t, i);                  \
        return vf_sum(margin) >= 0;                                                            \
    }
DEFINE_OUTPUTS(square_outputs, square_output_vector)
DEFINE_OUTPUTS(line_outputs, line_output_vector)

/* Few tiles: reading the filters takes longer than multiplying, so they are not written again.
 *
 * Broadcasting each input by itself would take more loads than a core can do. So two tiles' inputs
 * alternate along a vector, and it meets the filters once as they are and once with neighbouring
 * lanes swapped. */
#if VF_HAS_GROUPS

enum {
    QUAD_ROW = SQUARE_SIDE * QUAD_TILES * GEMM_PANEL, /* floats in a row of points */
    QUAD_SQUARE = SQUARE_SIDE * QUAD_ROW,
    QUAD_INPUTS = SQUARE_POINTS * QUAD_TILES * QUAD_DEPTH,
};

typedef struct quad_pass {
    const float *filters;
    size_t tap_step, channels;
    const float *inputs;
    float *products;
    const float *ahead; /* the next filters, to fetch meanwhile */
} quad_pass;

static void pair_tiles(float *inputs, size_t count) {
    enum { VECTORS = QUAD_DEPTH / VF_LANES };
    for (float *end = inputs + count; inputs < end; inputs += (size_t)2 * QUAD_DEPTH) {
        vf zipped[2 * VECTORS];
        UNROLL for (size_t i = 0; i < VECTORS; i++) {
            vf_zip(vf_load(inputs + i * VF_LANES), vf_load(inputs + QUAD_DEPTH + i * VF_LANES),
                   &zipped[2 * i], &zipped[2 * i + 1]);
        }
        UNROLL for (size_t i = 0; i < (size_t)2 * VECTORS; i++) {
            vf_store(inputs + i * VF_LANES, zipped[i]);
        }
    }
}

static void unpair_products(float *products, size_t count) {
    for (size_t i = 0; i < count; i += (size_t)2 * VF_LANES) {
        const vf straight = vf_load(products + i);
        const vf crossed = vf_swap_neighbours(vf_load(products + i + VF_LANES));
        vf_store(products + i, vf_alternate(straight, crossed));
        vf_store(products + i + VF_LANES, vf_alternate(crossed, straight));
    }
}

/* The next channel's filters are combined early, or the multiplications would wait for them. */
VEC_INLINE void multiply_quad_row(int row, const quad_pass *pass) {
    enum { SUMS = SQUARE_SIDE * QUAD_TILES };
    const quad_pass p = *pass;
    const float *inputs = p.inputs + (size_t)row * SUMS * QUAD_DEPTH, *filters = p.filters;
    float *products = p.products + (size_t)row * QUAD_ROW;
    /* The nine taps are spread over the rows. */
    const float *fetch = p.ahead + (size_t)(row * 3 / 2) * p.tap_step;
    vf sums[SUMS], g[3];
    UNROLL for (size_t i = 0; i < SUMS; i++) { sums[i] = vf_load(products + i * GEMM_PANEL); }
    filter_columns(row, filters, p.tap_step, g);
    for (size_t left = p.channels; left--; inputs += 2, fetch += GEMM_PANEL) {
        __builtin_prefetch(fetch, 0, 2);
        if (row % 2) __builtin_prefetch(fetch + p.tap_step, 0, 2);
        filters += left ? GEMM_PANEL : 0;
        UNROLL for (int j = 0; j < SQUARE_SIDE; j++) {
            const vf filter = filter_at_point(j, g), swapped = vf_swap_neighbours(filter);
            if (j == SQUARE_SIDE - 1) filter_columns(row, filters, p.tap_step, g);
            UNROLL for (size_t i = (size_t)j * QUAD_TILES; i < (size_t)(j + 1) * QUAD_TILES;
                        i += 2) {
                const vf pair = vf_load_group(inputs + i * QUAD_DEPTH, 2);
                sums[i] = vf_fma(pair, filter, sums[i]);
                sums[i + 1] = vf_fma(pair, swapped, sums[i + 1]);
            }
        }
    }
    UNROLL for (size_t i = 0; i < SUMS; i++) { vf_store(products + i * GEMM_PANEL, sums[i]); }
}

static void multiply_quads(const winograd_quads *q) {

    const size_t depths = (q->channels + QUAD_DEPTH - 1) / QUAD_DEPTH;
    quad_pass p = {.tap_step = q->channels * GEMM_PANEL};
    memset(q->products, 0, q->quads * QUAD_SQUARE * sizeof(float));
    for (size_t depth = 0; depth < depths; depth++) {
        p.filters = q->filters + depth * QUAD_DEPTH * GEMM_PANEL;
        p.channels = depth + 1 < depths ? QUAD_DEPTH : q->channels - depth * QUAD_DEPTH;
        p.ahead = depth + 1 < depths ? p.filters + (size_t)QUAD_DEPTH * GEMM_PANEL : q->upcoming;
        for (size_t quad = 0; quad < q->quads; quad++) {
            p.inputs = q->inputs + (quad * depths + depth) * QUAD_INPUTS;
            p.products = q->products + quad * QUAD_SQUARE;
            UNROLL for (int row = 0; row < SQUARE_SIDE; row++) { multiply_quad_row(row, &p); }
        }
    }
    unpair_products(q->products, q->quads * QUAD_SQUARE);
}
#endif

KERNEL_TABLE(winograd_kernels) = {
    .square_inputs = square_inputs,
    .line_inputs = line_inputs,
    .square_filters = square_filters,
    .line_filters = line_filters,
    .square_outputs = square_outputs,
    .line_outputs = line_outputs,

#if VF_HAS_GROUPS
    .pair_tiles = pair_tiles,
    .multiply_quads = multiply_quads,
#endif
};
