/* Choosing between direct convolution and the forms of Winograd's, and sizing the latter's blocks.
 * The choice follows from the shapes and the instruction set, never from the thread count. */
#include "ops/winograd.h"

enum {
    FEWEST_LINE_TAPS = 2,
    MOST_LINE_TAPS = 6,
    MOST_DEPTH = 1 << 16,
    TILE_STEP = 6,
    /* These keep a block's arrays within the second cache. */
    KEPT_FLOATS = 160 << 10,
    STRIP_FLOATS = 64 << 10, /* of filters */
    PRODUCT_FLOATS = 144 << 10,
    KEPT_BLOCK = 18,
    NARROW_BLOCK = 24,
};

/* What each step takes, in multiply-adds: for a channel at one point of a tile, for a filter's
 * weight at one point, and for the product when it transforms the filters itself. */
static const double INPUT_WORK = 8, OUTPUT_WORK = 12, FILTER_WORK = 4, QUAD_SLOWDOWN = 1.22;
/* Direct convolution is a little more exact, so it wins a near tie. */
static const double LEAST_GAIN = 1.1;

static size_t tile_count(const layer *l, const winograd *w) {
    const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
    const size_t rows =
        w->tile_rows == 1 ? layer_height(l)
                          : winograd_tile_count(layer_height(l), w->tile_rows, (size_t)y->dilation);
    return l->batch * rows *
           winograd_tile_count(layer_width(l), w->tile_columns, (size_t)x->dilation);
}

static size_t padded_outputs(const layer *l) { return round_up(l->filters.outputs, GEMM_PANEL); }

/* The work in one row of a product. Tiles that are one vector wide wait for their loads. */
static double row_work(const layer *l, size_t depth, size_t narrow_count) {
    if (narrow_count)
        return (double)narrow_count *
               (l->filters.outputs % 3 && l->filters.outputs < GEMM_PANEL ? 1.8 : 1.1);
    return (double)depth * (double)max_size(padded_outputs(l), 5 * GEMM_PANEL / 4);
}

/* Sizes the blocks and estimates the work. `input_lanes` counts those that are wasted. */
static void size_blocks(const layer *l, winograd *w, size_t input_lanes) {
    const size_t tiles = tile_count(l, w), outputs = padded_outputs(l);
    const size_t at_once = w->form == WINOGRAD_LINES ? LINE_POINTS : SQUARE_SIDE;
    w->keeps_filters = l->filters.groups == 1 && w->points * w->depth * outputs <= KEPT_FLOATS;
    w->strip = (size_t)4 * GEMM_PANEL;
    if (!w->keeps_filters && at_once * w->depth * w->strip > STRIP_FLOATS) w->strip /= 2;
    w->strip = min_size(w->strip, outputs);
    w->block = w->keeps_filters ? KEPT_BLOCK : PRODUCT_FLOATS / w->points / w->strip;
    if (w->keeps_filters) w->narrow_count = layer_narrow_count(l, 1, w->depth, l->filters.outputs);
    if (w->narrow_count) {
        w->strip = l->filters.outputs;
        w->block = NARROW_BLOCK;
    }
    w->block = min_size(round_up(w->block, TILE_STEP), tiles);
    const double blocks = w->keeps_filters ? 1 : (double)div_up(tiles, w->block);
    double rows = (double)tiles + FILTER_WORK * blocks;
    const double quad_rows = (double)round_up(tiles, QUAD_TILES) * QUAD_SLOWDOWN;
    if (w->form == WINOGRAD_SQUARES && winograd_kernels_get()->multiply_quads && quad_rows < rows) {
        w->form = WINOGRAD_QUADS;
        w->keeps_filters = false;
        w->narrow_count = 0;
        w->strip = GEMM_PANEL;
        w->block = round_up(tiles, QUAD_TILES);
        rows = quad_rows;
    }
    w->work = (double)w->points *
              (rows * row_work(l, w->depth, w->narrow_count) +
               (double)tiles * (INPUT_WORK * (double)input_lanes + OUTPUT_WORK * (double)outputs));
}

static bool suits_squares(const window_axis *a) { return a->kernel == 3 && a->stride == 1; }

static void consider_squares(const layer *l, winograd *best) {
    const window_axis *z = &l->window.axes[AXIS_Z];
    if (z->kernel != 1 || z->in != 1 || z->out != 1 || z->pad_begin || !suits_squares(z + 1) ||
        !suits_squares(z + 2))
        return;
    winograd w = {.form = WINOGRAD_SQUARES,
                  .points = SQUARE_POINTS,
                  .tile_rows = SQUARE_OUTPUTS,
                  .tile_columns = SQUARE_OUTPUTS,
                  .depth = l->filters.inputs};
    size_blocks(l, &w, round_up(w.depth, GEMM_PANEL));
    if (w.work < best->work) *best = w;
}

static void consider_lines(const layer *l, winograd *best) {
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t stride = (size_t)x->stride, phase_taps = div_up((size_t)x->kernel, stride);
    if (stride > 1 && x->dilation > 1) return;
    for (size_t taps = FEWEST_LINE_TAPS; taps <= min_size(phase_taps, MOST_LINE_TAPS); taps++) {
        winograd w = {.form = WINOGRAD_LINES,
                      .points = LINE_POINTS,
                      .tile_rows = 1,
                      .tile_columns = LINE_POINTS + 1 - taps,
                      .pieces = div_up(phase_taps, taps),
                      .piece_taps = taps};
        const size_t runs = layer_tap_rows(l) * w.pieces, run_size = stride * l->filters.inputs;
        w.depth = runs * run_size;
        if (w.depth > MOST_DEPTH) continue;
        w.stacks_rows = l->filters.groups == 1 && run_size <= GEMM_PANEL / 2 && runs > 1 &&
                        w.pieces == 1 && x->dilation == 1;
        size_blocks(l, &w,
                    w.stacks_rows ? 2 * round_up(w.depth, GEMM_PANEL)
                                  : runs * round_up(run_size, GEMM_PANEL));
        if (w.work < best->work) *best = w;
    }
}

/* An odd number of cache lines, so that the points do not compete for the same sets. */
static size_t staggered(size_t floats) { return (div_up(floats, GEMM_PANEL) | 1) * GEMM_PANEL; }

static void lay_out_scratch(layer *l, winograd *w) {
    const bool quads = w->form == WINOGRAD_QUADS;
    w->input_step = staggered(w->block * round_up(w->depth, quads ? QUAD_DEPTH : GEMM_PANEL));
    w->filter_step = staggered(
        max_size(w->depth * (w->keeps_filters ? padded_outputs(l) : w->strip), w->narrow_count));
    w->product_step = staggered(w->block * w->strip);
    const size_t filter_points =
        w->form == WINOGRAD_LINES || w->keeps_filters ? w->points : SQUARE_SIDE;
    const size_t filter_size = quads ? 0 : filter_points * w->filter_step * sizeof(float);
    size_t *size = &l->scratch_size;
    *size = w->fallback.scratch_size;
    w->tiles_at =
        mem_append(size, w->block * sizeof(placed_tile) + layer_tap_rows(l) * sizeof(float *));
    if (w->stacks_rows)
        w->stack_at = mem_append(size, (layer_width(l) + LINE_POINTS) * w->depth * sizeof(float));
    w->inputs_at = mem_append(size, w->points * w->input_step * sizeof(float));
    w->products_at = mem_append(size, w->points * w->product_step * sizeof(float));
    if (w->keeps_filters)
        l->kept_size = MEM_ALIGNMENT + w->filter_step * sizeof(float) + filter_size;
    else
        w->filters_at = mem_append(size, filter_size);
}

ov_status_e winograd_or_direct_layer(layer *l, arena *memory) {
    const size_t taps = l->filters.taps, inputs = l->filters.inputs;
    const double direct_work =
        (double)layer_pixels(l) *
        row_work(l, taps * inputs,
                 layer_narrow_count(l, layer_tap_rows(l), l->filters.row_taps * inputs,
                                    l->filters.outputs));
    winograd best = {.work = direct_work * (l->skips_zeros ? SKIPPING_SHARE : 1 / LEAST_GAIN)};
    if (l->form == FILTERS_PLAIN && l->filters.inputs <= MOST_DEPTH) {
        consider_squares(l, &best);
        consider_lines(l, &best);
    }
    if (best.form == WINOGRAD_NONE) return direct_layer(l, memory);

    const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
    winograd *w = arena_copy(memory, &best, 1, sizeof best);
    if (w) w->zeros = arena_alloc(memory, l->filters.inputs, sizeof(float));
    if (!w || !w->zeros) return fail_no_memory();
    l->skips_zeros = false;
    TRY(direct_plan(l, memory, &w->fallback));
    lay_out_scratch(l, w);
    static const char *const names[] = {NULL, "winograd lines", "winograd", "winograd quads"};
    l->compute = winograd_compute;
    l->kernel = names[w->form];
    l->params = w;
    l->prefers_whole |= !w->keeps_filters;
    l->row_step = w->tile_rows == 1 ? 1 : w->tile_rows * (size_t)y->dilation;
    l->column_step = w->tile_columns * (size_t)x->dilation;
    l->channel_step = l->filters.groups > 1 ? l->filters.outputs : w->strip;
    l->cost = (double)l->filters.groups * w->work * MULTIPLY_ADD_COST;
    return OK;
}
