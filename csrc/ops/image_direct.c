/* Convolution as a matrix product whose rows are output pixels. A pixel's row is never built: the
 * product reads it through pointers to runs of the input, one for each tap or row of taps. */
#include "ops/image_direct.h"

#include <string.h>

#include "kernels/image_kernels.h"
#include "kernels/narrow_kernels.h"
#include "kernels/skipping_kernels.h"

enum {
    FEWEST_TAP_CHANNELS = 32, /* with fewer, a row of taps is one run even where it has padding */
    SMALL_BLOCK = 96,         /* pixels; every tile's height divides it */
    BLOCK_STEP = 24,
    FEW_OUTPUTS = 48,
    CACHED_FILTER_FLOATS = 64 << 10,
    BLOCK_FLOATS = 96 << 10, /* of the input, which is read again for each strip of filters */
    MOST_POINTERS = 1 << 14,
};

static bool reads_padding(const window_axis *a) {
    return a->pad_begin > 0 || window_start(a, a->out - 1) + window_extent(a) > a->in;
}

/* Drops leading and trailing taps that are padding for every output, as in very short signals. */
static interval useful_taps(const window *w) {
    int64_t first = 0, last = 0;
    for (int i = 0; i < WINDOW_AXES; i++) {
        const window_axis *a = &w->axes[i];
        const tap_range at_start = window_taps(a, 0), at_end = window_taps(a, a->out - 1);
        first = first * a->kernel + at_end.first;
        last = last * a->kernel + (at_start.last ? at_start.last : a->kernel) - 1;
    }
    return (interval){(size_t)first, (size_t)last + 1};
}

/* Where the tables of one block of pixels lie in scratch memory. */
typedef struct tables {
    const float **rows, **runs;
    float *patches; /* copies of runs that are partly padding */
} tables;

static const float *patched_run(const layer *l, const float *row, int64_t start, float **patches) {
    const window_axis *x = &l->window.axes[AXIS_X];
    const tap_range taps = range_within(start, 1, x->kernel, x->in);
    const size_t pixel = l->in_channels * sizeof(float);
    float *patch = *patches;
    *patches += (size_t)x->kernel * l->in_channels;
    memset(patch, 0, (size_t)x->kernel * pixel);
    if (taps.first < taps.last)
        memcpy(patch + (size_t)taps.first * l->in_channels,
               row + (size_t)(start + taps.first) * l->in_channels,
               (size_t)(taps.last - taps.first) * pixel);
    return patch;
}

/* Fills in run number `run` of the pixels `columns` of one output row. */
static void point_to_run(const layer *l, const direct *d, tables *t, size_t run, interval columns,
                         size_t channel, const float **to) {
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t runs = interval_size(d->runs), count = interval_size(columns);
    const size_t per_row = d->joins_taps ? 1 : (size_t)x->kernel;
    const float *row = t->rows[d->joins_taps ? run : run / per_row];
    const int64_t start =
        window_start(x, (int64_t)columns.first) + (int64_t)(run % per_row) * x->dilation;
    const int64_t places = x->in - (d->joins_taps ? x->kernel - 1 : 0);
    const tap_range inside =
        row && places > 0 ? range_within(start, x->stride, (int64_t)count, places) : (tap_range){0};
    const size_t step_size = (size_t)x->stride * l->in_channels;
    size_t at = (size_t)(start + inside.first * x->stride) * l->in_channels + channel;
    for (size_t i = (size_t)inside.first; i < (size_t)inside.last; i++, at += step_size)
        to[i * runs] = row + at;
    for (size_t i = 0; i < count; i++) {
        if (i == (size_t)inside.first) i = (size_t)inside.last;
        if (i == count) break;
        to[i * runs] = row && d->joins_taps
                           ? patched_run(l, row, start + (int64_t)i * x->stride, &t->patches)
                           : d->zeros;
    }
}

/* `pixels` are counted from the start of output row `row`, and may go on into later rows. */
static const float *const *point_to_runs(const layer *l, const direct *d, const layer_buffers *b,
                                         size_t row, interval pixels, size_t channel) {
    const size_t width = layer_width(l), runs = interval_size(d->runs);
    tables t = {.rows = b->scratch};
    t.runs = t.rows + layer_tap_rows(l);
    t.patches = (float *)(t.runs + d->block * runs);
    for (size_t pixel = pixels.first; pixel < pixels.last;) {
        const size_t column = pixel % width, count = min_size(width - column, pixels.last - pixel);
        layer_input_rows(l, &b->in[CONV_X], row + pixel / width, t.rows);
        for (size_t i = 0; i < runs; i++)
            point_to_run(l, d, &t, d->runs.first + i, (interval){column, column + count}, channel,
                         t.runs + (pixel - pixels.first) * runs + i);
        pixel += count;
    }
    return t.runs;
}

/* Products count their depth in 32-bit words. */
static size_t words_in(const layer *l, size_t elements) {
    return l->form == FILTERS_BF16 ? elements / 2 : elements;
}

typedef struct block {
    size_t row;
    interval pixels, channels; /* the latter lie in one group */
    bool is_last;
    bool evenly_spaced; /* no window has padding */
} block;

static void multiply_block(const layer *l, const direct *d, const layer_buffers *b,
                           const block *k) {
    const size_t row = k->row, group = k->channels.first / l->filters.outputs;
    const interval pixels = k->pixels, channels = k->channels;
    const filter_shape *f = &l->filters;
    const size_t depth = words_in(l, f->taps * f->inputs),
                 at = pixels.first * l->out_step + channels.first;
    gemm g = {
        .m = interval_size(pixels),
        .n = interval_size(channels),
        .k = words_in(l, interval_size(d->runs) * d->run_size),

        .taps = interval_size(d->runs),
        .b = b->in[CONV_FILTERS].data + group * gemm_packed_count(depth, f->outputs) +
             (channels.first - group * f->outputs) * depth +
             d->runs.first * d->run_size * GEMM_PANEL,
        .b_panel_stride = depth * GEMM_PANEL,
        .b_row_stride = GEMM_PANEL,
        .bias = b->in[CONV_BIAS].data + channels.first,
        .residual = l->has_residual ? image_row(&b->in[CONV_RESIDUAL], row) + at : NULL,
        .residual_stride = l->out_channels,
        .activation = l->activation,
        .c = image_row(&b->out, row) + at,
        .c_stride = l->out_step,
        .upcoming = b->upcoming,
        .upcoming_size = k->is_last ? b->upcoming_size : 0,
    };
    if (d->pointwise) {
        g.a = image_row(&b->in[CONV_X], row) + pixels.first * l->in_step + group * f->inputs;
        g.a_stride = l->in_step;
    } else if (k->evenly_spaced) {
        g.a_rows = point_to_runs(l, d, b, row, (interval){pixels.first, pixels.first + 1}, 0);
        g.a_stride = (size_t)l->window.axes[AXIS_X].stride * l->in_channels;
    } else {
        g.a_rows = point_to_runs(l, d, b, row, pixels, group * f->inputs);
    }
    if (l->scales_input) { /* the filters are fewer than the pixels, so they take the scales */
        const float *scales = b->in[CONV_PAIRING].data + row / layer_height(l) * depth;
        float *scaled = (float *)((char *)b->scratch + d->block_at);
        image_kernels_get()->scale_rows(depth, g.n, g.b, scales, scaled);
        g.b = scaled;
        if (d->narrow_count) *(size_t *)b->kept = 0;
    }
    if (l->skips_zeros) {
        skipping_kernels_get()->multiply(&g, (char *)b->scratch + d->block_at);
        return;
    }
    if (l->form == FILTERS_PLAIN) {
        layer_multiply(b, &g, d->narrow_count, 0);
        return;
    }
    const gemm_piece piece = {g, 0, channels.first, (char *)b->scratch + d->block_at,
                              b->in[CONV_PAIRING].data};
    d->method.fill(&piece);
    d->method.multiply(&piece);
}

static void multiply_pixels(const layer *l, const direct *d, const layer_buffers *b, size_t row,
                            interval pixels, interval channels) {
    size_t size = interval_size(pixels);
    if (size > d->block) size = round_up(div_up(size, div_up(size, d->block)), BLOCK_STEP);
    const size_t outputs = l->filters.outputs;
    for (size_t first = pixels.first; first < pixels.last; first += size)
        for (size_t channel = channels.first, end; channel < channels.last; channel = end) {
            end = min_size(channel - channel % outputs + outputs, channels.last);
            const block k = {row,
                             {first, min_size(first + size, pixels.last)},
                             {channel, end},
                             first + size >= pixels.last,
                             false};
            multiply_block(l, d, b, &k);
        }
}

/* The outputs of a row whose windows have no padding along it. */
static interval unpadded_columns(const window_axis *x) {
    const int64_t places = x->in - window_extent(x) + 1;
    const tap_range inside =
        places > 0 ? range_within(-x->pad_begin, x->stride, x->out, places) : (tap_range){0};
    return (interval){(size_t)inside.first, (size_t)inside.last};
}

/* With few outputs, pointing to each pixel would slow the product, so the middle of a wide row goes
 * without. False if the row is not such a one. */
static bool multiply_wide_row(const layer *l, const direct *d, const layer_buffers *b, size_t row,
                              const image_part *part) {
    const window_axis *z = &l->window.axes[AXIS_Z], *y = z + 1;
    const tap_range taps = window_taps(y, (int64_t)row % y->out);
    if (reads_padding(z) || taps.last - taps.first != y->kernel) return false;
    const interval inside = unpadded_columns(y + 1), all = part->columns;
    const size_t tile =
        d->narrow_count ? narrow_kernels_get()->tile_rows : gemm_kernels_get()->tile_rows;
    const size_t first =
        inside.first > all.first ? round_up(inside.first - all.first, tile) + all.first : all.first;
    const size_t last = min_size(inside.last, all.last);
    if (last < first + SMALL_BLOCK / 2) return false;
    const size_t end = last == all.last ? last : last - (last - first) % tile;
    if (first > all.first)
        multiply_pixels(l, d, b, row, (interval){all.first, first}, part->channels);
    multiply_block(l, d, b,
                   &(block){row, {first, end}, part->channels, row + 1 == part->rows.last, true});
    if (end < all.last) multiply_pixels(l, d, b, row, (interval){end, all.last}, part->channels);
    return true;
}

void direct_compute_part(const layer *l, const direct *d, const layer_buffers *b,
                         const image_part *part) {
    const size_t width = layer_width(l);
    const bool by_rows = l->form == FILTERS_PLAIN && l->filters.groups == 1 &&
                         l->out_channels <= FEW_OUTPUTS && !d->pointwise && width >= SMALL_BLOCK;
    for (size_t row = part->rows.first, rows; row < part->rows.last; row += rows) {
        rows = 1;
        if (by_rows && multiply_wide_row(l, d, b, row, part)) continue;
        rows = interval_size(part->columns) == width && !by_rows ? part->rows.last - row : 1;
        rows = min_size(rows, image_adjacent_rows(&b->out, row));
        if (d->pointwise) rows = min_size(rows, image_adjacent_rows(&b->in[CONV_X], row));
        if (l->scales_input) rows = min_size(rows, layer_height(l) - row % layer_height(l));
        if (l->has_residual) rows = min_size(rows, image_adjacent_rows(&b->in[CONV_RESIDUAL], row));
        const interval pixels = {part->columns.first, (rows - 1) * width + part->columns.last};
        multiply_pixels(l, d, b, row, pixels, part->channels);
    }
}

static size_t block_pixels(const layer *l, const direct *d) {
    const filter_shape *f = &l->filters;
    size_t pixels = SMALL_BLOCK;
    if (f->taps * f->inputs * f->outputs > CACHED_FILTER_FLOATS) {
        const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
        const size_t spread = l->form != FILTERS_PLAIN
                                  ? f->taps
                                  : min_size((size_t)y->stride, (size_t)y->kernel) *
                                        min_size((size_t)x->stride, (size_t)x->kernel);
        pixels = max_size(BLOCK_FLOATS / f->inputs / spread, (size_t)2 * SMALL_BLOCK + BLOCK_STEP);
    }
    pixels = min_size(pixels, max_size(MOST_POINTERS / interval_size(d->runs), 1));
    return round_up(min_size(pixels, layer_pixels(l)), BLOCK_STEP);
}

/* The most pixels of a block whose windows have padding along the row. */
static size_t most_patched_pixels(const layer *l, const direct *d) {
    const window_axis *x = &l->window.axes[AXIS_X];
    if (!d->joins_taps || !reads_padding(x)) return 0;
    const size_t per_row = layer_width(l) - interval_size(unpadded_columns(x));
    return min_size(d->block, per_row * (d->block / layer_width(l) + 2));
}

ov_status_e direct_plan(const layer *l, arena *memory, direct *d) {
    const filter_shape *f = &l->filters;
    const window_axis *x = &l->window.axes[AXIS_X];
    d->pointwise = window_is_pointwise(&l->window);
    d->joins_taps = f->groups == 1 && x->dilation == 1 && x->kernel > 1 &&
                    (f->inputs < FEWEST_TAP_CHANNELS || !reads_padding(x));
    d->runs = l->form != FILTERS_PLAIN ? (interval){0, f->taps} : useful_taps(&l->window);
    d->run_size = f->inputs;
    if (d->joins_taps) {
        d->runs = (interval){d->runs.first / f->row_taps, div_up(d->runs.last, f->row_taps)};
        d->run_size *= f->row_taps;
    }
    d->block = block_pixels(l, d);
    const size_t runs = interval_size(d->runs);
    if (!d->pointwise)
        d->scratch_size = (layer_tap_rows(l) + d->block * runs) * sizeof(float *) +
                          most_patched_pixels(l, d) * runs * d->run_size * sizeof(float);
    if (l->form != FILTERS_PLAIN) {
        d->method = l->form == FILTERS_BF16 ? gemm_bf16() : gemm_paired();
        d->block_at = mem_append(&d->scratch_size,
                                 d->method.block_size(d->block, words_in(l, runs * d->run_size)));
    }
    if (l->skips_zeros)
        d->block_at =
            mem_append(&d->scratch_size, skipping_scratch_size(d->block, runs, d->run_size));
    if (l->scales_input)
        d->block_at = mem_append(&d->scratch_size, filters_packed_count(f) * sizeof(float));
    if (d->pointwise) return OK;
    d->zeros = arena_alloc(memory, d->run_size, sizeof(float));
    return d->zeros ? OK : fail_no_memory();
}

static void direct_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    direct_compute_part(l, l->params, b, part);
}

ov_status_e direct_layer(layer *l, arena *memory) {
    direct *d = arena_alloc(memory, 1, sizeof *d);
    if (!d) return fail_no_memory();
    TRY(direct_plan(l, memory, d));
    if (l->form == FILTERS_PLAIN && !l->skips_zeros)
        d->narrow_count =
            layer_narrow_count(l, interval_size(d->runs), d->run_size, l->out_channels);
    if (d->narrow_count) l->kept_size = kept_matrices_size(1, d->narrow_count);
    const size_t strip = l->skips_zeros ? SKIPPING_COLUMNS : gemm_kernels_get()->tile_columns;
    l->compute = direct_compute;
    static const char *const names[2][5] = {
        {"direct", "paired direct", "bf16 direct", "narrow direct", "skipping direct"},
        {"pointwise", "paired pointwise", "bf16 pointwise", "narrow pointwise",
         "skipping pointwise"}};
    l->kernel = names[d->pointwise][l->skips_zeros ? 4 : d->narrow_count ? 3 : l->form];
    l->params = d;
    l->fetches = true;
    l->allows_in_gaps = d->pointwise;
    l->allows_out_gaps = !l->has_residual && !d->narrow_count;
    l->column_step = BLOCK_STEP;
    l->channel_step = l->filters.groups > 1          ? l->filters.outputs
                      : l->out_channels >= 2 * strip ? strip
                                                     : GEMM_PANEL;
    if (d->narrow_count) l->channel_step = 0;
    l->scratch_size = d->scratch_size;
    return OK;
}
