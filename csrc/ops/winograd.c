/* Running Winograd's convolution: for a block of tiles, transform the inputs; then for each strip
 * of output channels, transform the filters, multiply at each point, and interpolate.
 *
 * Transformed filters are up to four times as large as the filters, and making them again is
 * quicker than reading them from memory. So they exist only a strip at a time, unless small. */
#include "ops/winograd.h"

#include <string.h>

#include "kernels/image_kernels.h"
#include "kernels/narrow_kernels.h"

typedef struct job {
    const layer *layer;
    const winograd *plan;
    const winograd_kernels *kernels;
    const layer_buffers *buffers;
    size_t group;
    interval channels; /* of that group, counted from the layer's first */
    placed_tile *tiles;
    size_t tile_count;
    float *stack, *inputs, *filters, *products;
} job;

static size_t panel_size(const layer *l) {
    return l->filters.taps * l->filters.inputs * GEMM_PANEL;
}

static const float *panel_of(const job *j, size_t channel) {
    const size_t outputs = j->layer->filters.outputs;
    const size_t panel =
        j->group * div_up(outputs, GEMM_PANEL) + (channel - j->group * outputs) / GEMM_PANEL;
    return j->buffers->in[CONV_FILTERS].data + panel * panel_size(j->layer);
}

/* Filters */

static void transform_line_filters(const job *j, const float *panel, float *to) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    const size_t stride = (size_t)l->window.axes[AXIS_X].stride,
                 tap_size = l->filters.inputs * GEMM_PANEL;
    for (size_t row = 0; row < layer_tap_rows(l); row++, panel += l->filters.row_taps * tap_size)
        for (size_t run = 0; run < w->pieces * stride; run++, to += tap_size) {
            const float *taps[LINE_POINTS];
            for (size_t i = 0; i < w->piece_taps; i++) {
                const size_t tap = (run / stride * w->piece_taps + i) * stride + run % stride;
                taps[i] = tap < l->filters.row_taps ? panel + tap * tap_size : NULL;
            }
            j->kernels->line_filters(taps, w->piece_taps,
                                     &(winograd_filters){l->filters.inputs, to, w->filter_step});
        }
}

/* Transforms the filters of `channels` at one row of points. Lines have only one. */
static void transform_filters(const job *j, size_t row, interval channels, float *to) {
    const layer *l = j->layer;
    const float *panel = panel_of(j, channels.first);
    for (size_t i = channels.first; i < channels.last; i += GEMM_PANEL) {
        if (j->plan->form == WINOGRAD_LINES)
            transform_line_filters(j, panel, to);
        else
            j->kernels->square_filters(
                panel, row, &(winograd_filters){l->filters.inputs, to, j->plan->filter_step});
        panel += panel_size(l);
        to += j->plan->depth * GEMM_PANEL;
    }
}

static size_t points_in_row(const winograd *w) {
    return w->form == WINOGRAD_LINES ? LINE_POINTS : SQUARE_SIDE;
}

/* The product at one point, still without its arrays. */
static gemm product_shape(const job *j, size_t columns) {
    const winograd *w = j->plan;
    return (gemm){.m = j->tile_count,
                  .n = w->narrow_count ? columns : round_up(columns, GEMM_PANEL),
                  .k = w->depth,
                  .a_stride = round_up(w->depth, GEMM_PANEL),
                  .b_panel_stride = w->depth * GEMM_PANEL,
                  .b_row_stride = GEMM_PANEL,
                  .c_stride = w->strip};
}

/* The first point's place is spare, so that the narrow form of each can go one place down. */
static float *kept_filters(const job *j) {
    const winograd *w = j->plan;
    size_t *ready = j->buffers->kept;
    float *spare = (float *)((char *)ready + MEM_ALIGNMENT), *filters = spare + w->filter_step;
    const interval all = {0, j->layer->out_channels};
    for (size_t point = 0; !*ready && point < w->points; point += points_in_row(w))
        transform_filters(j, point / SQUARE_SIDE, all, filters + point * w->filter_step);
    for (size_t point = 0; !*ready && w->narrow_count && point < w->points; point++) {
        gemm g = product_shape(j, all.last);
        g.b = filters + point * w->filter_step;
        narrow_kernels_get()->arrange(&g, spare + point * w->filter_step);
    }
    *ready = 1;
    return w->narrow_count ? spare : filters;
}

/* Products */

static void multiply_points(const job *j, interval strip) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    const layer_buffers *b = j->buffers;
    gemm g = product_shape(j, interval_size(strip));
    const char *next = b->upcoming;
    size_t next_size = w->keeps_filters ? 0 : b->upcoming_size;
    if (!w->keeps_filters && strip.last < j->channels.last) {
        next = (const char *)panel_of(j, strip.last);
        next_size = div_up(min_size(j->channels.last - strip.last, w->strip), GEMM_PANEL) *
                    panel_size(l) * sizeof(float);
    }
    g.upcoming_size =
        min_size(next_size, w->strip / GEMM_PANEL * panel_size(l) * sizeof(float)) / w->points;
    const size_t row_points = points_in_row(w);
    for (size_t point = 0; point < w->points; point++) {
        if (w->keeps_filters) {
            g.b = j->filters + point * w->filter_step + strip.first * w->depth;
        } else {
            if (point % row_points == 0)
                transform_filters(j, point / row_points, strip, j->filters);
            g.b = j->filters + point % row_points * w->filter_step;
        }
        g.a = j->inputs + point * w->input_step;
        g.c = j->products + point * w->product_step;
        if (g.upcoming_size) g.upcoming = next + point * g.upcoming_size;
        if (w->narrow_count)
            narrow_kernels_get()->multiply(&g, g.b);
        else
            gemm_kernels_get()->multiply(&g);
    }
}

static void multiply_quads(const job *j, interval strip) {
    const size_t size = panel_size(j->layer);
    const float *panel = panel_of(j, strip.first);
    const float *next = j->buffers->upcoming_size ? j->buffers->upcoming : panel;
    const winograd_quads q = {div_up(j->tile_count, QUAD_TILES),
                              j->plan->depth,
                              j->inputs,
                              panel,
                              j->products,
                              strip.last < j->channels.last ? panel + size : next};
    j->kernels->multiply_quads(&q);
}

/* Where a tile's first point lies, among quads that hold `groups` groups of `size` channels. */
static size_t quad_offset(size_t tile, size_t groups, size_t size) {
    return (tile / QUAD_TILES * groups * SQUARE_POINTS * QUAD_TILES + tile % QUAD_TILES) * size;
}

static size_t quad_input_offset(const winograd *w, size_t tile) {
    return quad_offset(tile, div_up(w->depth, QUAD_DEPTH), QUAD_DEPTH);
}

/* Outputs */

static void compute_directly(const job *j, const placed_tile *t, interval strip) {
    const window_axis *y = &j->layer->window.axes[AXIS_Y], *x = y + 1;

    const size_t together = x->dilation == 1 ? t->tile.columns : 1;
    for (size_t i = 0; i < t->tile.rows; i++)
        for (size_t k = 0; k < t->tile.columns; k += together) {
            const size_t row = t->row + i * (size_t)y->dilation;
            const size_t column = t->column + k * (size_t)x->dilation;
            const image_part part = {{row, row + 1}, {column, column + together}, strip};
            direct_compute_part(j->layer, &j->plan->fallback, j->buffers, &part);
        }
}

static void write_outputs(const job *j, interval strip) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    const bool quads = w->form == WINOGRAD_QUADS;
    const winograd_strip s = {
        .channel = strip.first,
        .channels = interval_size(strip),
        .point_step = quads ? (size_t)QUAD_TILES * GEMM_PANEL : w->product_step,
        .pixel_step = (size_t)l->window.axes[AXIS_X].dilation * l->out_channels,
        .line_outputs = w->tile_columns,
        .bias = j->buffers->in[CONV_BIAS].data,
        .activation = l->activation,
    };
    for (size_t i = 0; i < j->tile_count; i++) {
        const winograd_tile *t = &j->tiles[i].tile;
        const float *products =
            j->products + (quads ? quad_offset(i, 1, GEMM_PANEL) : i * w->strip);
        if (!(w->form == WINOGRAD_LINES ? j->kernels->line_outputs
                                        : j->kernels->square_outputs)(&s, products, t))
            compute_directly(j, &j->tiles[i], strip);
        else
            for (size_t row = 0; l->activation.kind > ACTIVATION_CLAMP && row < t->rows; row++)
                gemm_kernels_get()->activate(&l->activation, t->columns, s.channels,
                                             t->out[row] + s.channel, s.pixel_step);
    }
}

/* Inputs */

/* Points to `count` pixels of a row, from `start` on and `step` apart. */
static void point_to_pixels(const job *j, const float *row, int64_t start, int64_t step_size,
                            size_t count, const float **pixels) {
    const size_t width = row ? (size_t)j->layer->window.axes[AXIS_X].in : 0;
    const size_t channels = j->layer->in_channels, first = j->group * j->layer->filters.inputs;
    for (size_t i = 0; i < count; i++, start += step_size)
        pixels[i] = (size_t)start < width ? row + (size_t)start * channels + first : j->plan->zeros;
}

static void transform_square(const job *j, const float *const *rows, size_t column, size_t tile) {
    const winograd *w = j->plan;
    const window_axis *x = &j->layer->window.axes[AXIS_X];
    const float *pixels[SQUARE_POINTS];
    for (size_t i = 0; i < SQUARE_SIDE; i++)
        point_to_pixels(j, rows[i], window_start(x, (int64_t)column), x->dilation, SQUARE_SIDE,
                        pixels + i * SQUARE_SIDE);
    const size_t quad_step = (size_t)QUAD_TILES * QUAD_DEPTH;
    if (w->form == WINOGRAD_QUADS)
        j->kernels->square_inputs(pixels, w->depth, j->inputs + quad_input_offset(w, tile),
                                  quad_step, SQUARE_POINTS * quad_step);
    else
        j->kernels->square_inputs(pixels, w->depth,
                                  j->inputs + tile * round_up(w->depth, GEMM_PANEL), w->input_step,
                                  QUAD_DEPTH);
}

/* The phases of a stride are adjacent pixels, so away from the edges they go through together. */
static void transform_line(const job *j, const float *const *rows, size_t column, size_t tile) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    const window_axis *x = &l->window.axes[AXIS_X];
    const int64_t step_size = x->stride * x->dilation;
    float *to = j->inputs + tile * round_up(w->depth, GEMM_PANEL);
    for (size_t row = 0; row < layer_tap_rows(l); row++)
        for (size_t piece = 0; piece < w->pieces; piece++) {
            const int64_t start =
                window_start(x, (int64_t)column) + (int64_t)(piece * w->piece_taps) * step_size;
            const bool inside = rows[row] && start >= 0 &&
                                start + (LINE_POINTS - 1) * step_size + x->stride <= x->in;
            const int64_t together = inside && l->filters.groups == 1 ? x->stride : 1;
            for (int64_t phase = 0; phase < x->stride; phase += together) {
                const float *pixels[LINE_POINTS];
                point_to_pixels(j, rows[row], start + phase, step_size, LINE_POINTS, pixels);
                j->kernels->line_inputs(pixels, (size_t)together * l->filters.inputs, to,
                                        w->input_step);
                to += (size_t)together * l->filters.inputs;
            }
        }
}

/* For each output in `columns`, and as many more as the last tile reads: a stride's worth of
 * pixels from each of the kernel's rows. */
static void stack_rows(const job *j, const float *const *rows, interval columns) {
    const layer *l = j->layer;
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t depth = j->plan->depth, channels = l->in_channels,
                 run = (size_t)x->stride * channels;
    const size_t count =
        round_up(interval_size(columns), j->plan->tile_columns) + j->plan->piece_taps - 1;
    const int64_t start = window_start(x, (int64_t)columns.first);
    const tap_range whole =
        x->in < x->stride ? (tap_range){0}
                          : range_within(start, x->stride, (int64_t)count, x->in - x->stride + 1);
    float *to = j->stack + columns.first * depth;
    for (size_t row = 0; row < layer_tap_rows(l); row++, to += run) {
        const interval copied = {rows[row] ? (size_t)whole.first : 0,
                                 rows[row] ? (size_t)whole.last : 0};
        if (copied.last)
            image_kernels_get()->map(
                &(pixel_map){PIXELS_COPY, interval_size(copied), run,
                             rows[row] + (size_t)(start + whole.first * x->stride) * channels,
                             .out = to + copied.first * depth, .a_step = run, .out_step = depth});
        for (size_t i = copied.first ? 0 : copied.last; i < count;
             i = i + 1 == copied.first ? copied.last : i + 1) {
            const float *pixels[GEMM_PANEL];
            point_to_pixels(j, rows[row], start + (int64_t)i * x->stride, 1, (size_t)x->stride,
                            pixels);
            for (size_t phase = 0; phase < (size_t)x->stride; phase++)
                memcpy(to + i * depth + phase * channels, pixels[phase], channels * sizeof(float));
        }
    }
}

static void transform_stacked(const job *j, size_t column, size_t tile) {
    const winograd *w = j->plan;
    const float *pixels[LINE_POINTS];
    for (size_t i = 0; i < LINE_POINTS; i++) pixels[i] = j->stack + (column + i) * w->depth;
    j->kernels->line_inputs(pixels, w->depth, j->inputs + tile * round_up(w->depth, GEMM_PANEL),
                            w->input_step);
}

static void transform_tile(const job *j, const float *const *rows, size_t column, size_t tile) {
    if (j->plan->stacks_rows)
        transform_stacked(j, column, tile);
    else if (j->plan->form == WINOGRAD_LINES)
        transform_line(j, rows, column, tile);
    else
        transform_square(j, rows, column, tile);
}

/* Tiles */

static void finish_block(job *j) {
    static const float *const no_rows[SQUARE_SIDE] = {NULL};
    const winograd *w = j->plan;
    if (w->form == WINOGRAD_QUADS) {
        size_t tiles = j->tile_count;
        for (; tiles % QUAD_TILES; tiles++) transform_square(j, no_rows, 0, tiles);
        j->kernels->pair_tiles(j->inputs, quad_input_offset(w, tiles));
    }
    for (size_t first = j->channels.first; first < j->channels.last; first += w->strip) {
        const interval strip = {first, min_size(first + w->strip, j->channels.last)};
        (w->form == WINOGRAD_QUADS ? multiply_quads : multiply_points)(j, strip);
        write_outputs(j, strip);
    }
    j->tile_count = 0;
}

static void square_input_rows(const job *j, size_t row, const float **rows) {
    const window_axis *y = &j->layer->window.axes[AXIS_Y];
    const size_t sample = row / (size_t)y->out;
    int64_t in = window_start(y, (int64_t)row % y->out);
    for (size_t i = 0; i < SQUARE_SIDE; i++, in += y->dilation)
        rows[i] = in >= 0 && in < y->in
                      ? image_row(&j->buffers->in[CONV_X], sample * (size_t)y->in + (size_t)in)
                      : NULL;
}

/* Adds the tiles whose first outputs are in `row`, and finishes each block that they fill. */
static void add_row_of_tiles(job *j, size_t row, interval columns, size_t block) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    const layer_buffers *b = j->buffers;
    const size_t row_gap = (size_t)l->window.axes[AXIS_Y].dilation;
    const size_t gap = (size_t)l->window.axes[AXIS_X].dilation;
    winograd_tile first = {
        .rows = min_size(w->tile_rows, div_up(layer_height(l) - row % layer_height(l), row_gap))};
    for (size_t i = 0; i < first.rows; i++) {
        first.out[i] = image_row(&b->out, row + i * row_gap);
        if (l->has_residual)
            first.residual[i] = image_row(&b->in[CONV_RESIDUAL], row + i * row_gap);
    }
    const float *square_rows[SQUARE_SIDE];
    const float **rows =
        w->form == WINOGRAD_LINES ? (const float **)(j->tiles + w->block) : square_rows;
    if (w->form == WINOGRAD_LINES)
        layer_input_rows(l, &b->in[CONV_X], row, rows);
    else
        square_input_rows(j, row, rows);
    if (w->stacks_rows) stack_rows(j, rows, columns);
    for (size_t span = columns.first; span < columns.last; span += l->column_step)
        for (size_t column = span; column < min_size(span + gap, columns.last); column++) {
            placed_tile *t = &j->tiles[j->tile_count];
            *t = (placed_tile){first, row, column};
            t->tile.columns = span + l->column_step <= columns.last
                                  ? w->tile_columns
                                  : div_up(columns.last - column, gap);
            for (size_t i = 0; i < first.rows; i++) {
                t->tile.out[i] += column * l->out_channels;
                if (l->has_residual) t->tile.residual[i] += column * l->out_channels;
            }
            transform_tile(j, rows, column, j->tile_count);
            if (++j->tile_count == block) finish_block(j);
        }
}

static bool starts_tiles(const layer *l, size_t row) {
    return row % layer_height(l) % l->row_step < (size_t)l->window.axes[AXIS_Y].dilation;
}

/* Blocks of about one size, in whole tiles of the matrix product. */
static size_t even_block(const job *j, const image_part *part) {
    const layer *l = j->layer;
    const winograd *w = j->plan;
    size_t tiles = 0;
    for (size_t row = part->rows.first; row < part->rows.last; row++) tiles += starts_tiles(l, row);
    tiles *= winograd_tile_count(interval_size(part->columns), w->tile_columns,
                                 (size_t)l->window.axes[AXIS_X].dilation);
    return min_size(
        round_up(div_up(tiles, div_up(tiles, w->block)),
                 w->narrow_count ? narrow_kernels_get()->tile_rows : gemm_kernels_get()->tile_rows),
        w->block);
}

void winograd_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const winograd *w = l->params;
    char *scratch = b->scratch;
    job j = {
        .layer = l,
        .plan = w,
        .kernels = winograd_kernels_get(),
        .buffers = b,

        .tiles = (placed_tile *)(scratch + w->tiles_at),
        .stack = (float *)(scratch + w->stack_at),
        .inputs = (float *)(scratch + w->inputs_at),
        .products = (float *)(scratch + w->products_at),
    };
    j.filters = w->keeps_filters ? kept_filters(&j) : (float *)(scratch + w->filters_at);
    const size_t block = even_block(&j, part);
    const size_t outputs = l->filters.outputs;
    for (j.group = part->channels.first / outputs; j.group * outputs < part->channels.last;
         j.group++) {
        j.channels = (interval){max_size(part->channels.first, j.group * outputs),
                                min_size(part->channels.last, (j.group + 1) * outputs)};
        for (size_t row = part->rows.first; row < part->rows.last; row++)
            if (starts_tiles(l, row)) add_row_of_tiles(&j, row, part->columns, block);
        if (j.tile_count) finish_block(&j);
    }
}
