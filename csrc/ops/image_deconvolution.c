/* Transposed convolution. For one output row, a matrix product gives what each input pixel adds
 * through each tap along the row, and those terms are then added up where they fall. */
#include "kernels/image_kernels.h"
#include "ops/image_layer.h"

enum { TERM_FLOATS = 1 << 16, FEWEST_INPUTS = 96 };

static size_t term_width(const layer *l) { return l->filters.row_taps * l->filters.outputs; }
static size_t chunk_inputs(const layer *l) {
    return max_size(TERM_FLOATS / term_width(l), FEWEST_INPUTS);
}

static size_t narrow_count_of(const layer *l) {
    if (layer_tap_rows(l) > MOST_KEPT_MATRICES) return 0;
    return layer_narrow_count(l, 1, l->filters.inputs, term_width(l));
}

/* Whether each output of a row has exactly one term, so that the terms are the row. */
static bool terms_tile_the_row(const layer *l) {
    const window_axis *x = &l->window.axes[AXIS_X];
    return l->filters.groups == 1 && x->kernel == x->stride && x->dilation == 1 &&
           x->pad_begin == 0 && x->out == x->in * x->stride;
}

typedef struct row_job {
    const layer *layer;
    const layer_buffers *buffers;
    const float **rows; /* the inputs of each row of taps */
    float *terms, *out;
    size_t narrow_count;
} row_job;

static void fill_with_bias(const row_job *j, size_t pixels, float *to) {
    const size_t channels = j->layer->out_channels;
    const pixel_map fill = {PIXELS_COPY, pixels,
                            channels,    j->buffers->in[CONV_BIAS].data,
                            .out = to,   .out_step = channels};
    image_kernels_get()->map(&fill);
}

/* Sums the terms of `inputs` over the rows of taps into `to`. False if no row of taps applies. */
static bool multiply_inputs(const row_job *j, size_t group, interval inputs, const float *bias,
                            float *to) {
    const layer *l = j->layer;
    const size_t tap_rows = layer_tap_rows(l), width = term_width(l), depth = l->filters.inputs;
    gemm g = {.m = interval_size(inputs),
              .n = width,
              .k = depth,
              .a_stride = l->in_channels,
              .b_panel_stride = depth * GEMM_PANEL,
              .b_row_stride = GEMM_PANEL,
              .bias = bias,
              .residual_stride = width,
              .c_stride = width};
    g.c = to;
    for (size_t i = 0; i < tap_rows; i++) {
        if (!j->rows[i]) continue;
        g.a = j->rows[i] + inputs.first * l->in_channels + group * depth;
        g.b = j->buffers->in[CONV_FILTERS].data +
              (group * tap_rows + i) * gemm_packed_count(depth, width);
        layer_multiply(j->buffers, &g, j->narrow_count, i);
        g.bias = NULL;
        g.residual = to;
    }
    return g.residual != NULL;
}

/* The inputs, counted from the first, that fall within `columns` through a tap. */
static tap_range inputs_within(const window_axis *x, int64_t tap, interval inputs,
                               interval columns) {
    const int64_t start = window_start(x, (int64_t)inputs.first) + tap * x->dilation;
    return range_within(start - (int64_t)columns.first, x->stride, (int64_t)interval_size(inputs),
                        (int64_t)interval_size(columns));
}

/* Adds the terms of some inputs through `taps`, which must fall side by side. */
static void add_taps(const row_job *j, size_t group, size_t first_input, tap_range hit,
                     tap_range taps) {
    if (hit.first >= hit.last) return;
    const layer *l = j->layer;
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t width = term_width(l), outputs = l->filters.outputs;
    const size_t out_step = (size_t)x->stride * l->out_channels;
    const int64_t column =
        window_start(x, (int64_t)first_input + hit.first) + taps.first * x->dilation;
    float *out = j->out + (size_t)column * l->out_channels + group * outputs;
    const float *terms = j->terms + (size_t)hit.first * width + (size_t)taps.first * outputs;
    const pixel_map add = {PIXELS_ADD,
                           (size_t)(hit.last - hit.first),
                           (size_t)(taps.last - taps.first) * outputs,
                           out,
                           terms,
                           out,
                           out_step,
                           width,
                           out_step};
    image_kernels_get()->map(&add);
}

/* A stride's worth of taps go together, but for the inputs at either end that only some reach. */
static void add_terms(const row_job *j, size_t group, interval inputs, interval columns) {
    const window_axis *x = &j->layer->window.axes[AXIS_X];
    const int64_t together = x->dilation == 1 && j->layer->filters.groups == 1 ? x->stride : 1;
    for (int64_t first = 0; first < x->kernel; first += together) {
        const tap_range taps = {first, first + together < x->kernel ? first + together : x->kernel};
        const tap_range early = inputs_within(x, taps.first, inputs, columns);
        const tap_range late = inputs_within(x, taps.last - 1, inputs, columns);
        const tap_range all = early.first < early.last && early.first < late.last
                                  ? (tap_range){early.first, late.last}
                                  : (tap_range){0, 0};
        add_taps(j, group, inputs.first, all, taps);
        if (early.first == late.first && early.last == late.last && all.last) continue;
        for (int64_t tap = taps.first; tap < taps.last; tap++) {
            const tap_range hit = inputs_within(x, tap, inputs, columns), one = {tap, tap + 1};
            add_taps(j, group, inputs.first, (tap_range){hit.first, all.first}, one);
            add_taps(j, group, inputs.first, (tap_range){all.last ? all.last : hit.first, hit.last},
                     one);
        }
    }
}

static void compute_overlapping(const row_job *j, interval columns) {
    const layer *l = j->layer;
    const window_axis *x = &l->window.axes[AXIS_X];
    fill_with_bias(j, interval_size(columns), j->out + columns.first * l->out_channels);
    const int64_t reach = window_extent(x) - 1;
    const tap_range touching =
        range_within(reach - x->pad_begin - (int64_t)columns.first, x->stride, x->in,
                     (int64_t)interval_size(columns) + reach);
    const interval inputs = {(size_t)touching.first, (size_t)touching.last};
    for (size_t group = 0; group < l->filters.groups; group++)
        if (inputs.first < inputs.last && multiply_inputs(j, group, inputs, NULL, j->terms))
            add_terms(j, group, inputs, columns);
}

static void compute_tiling(const row_job *j, interval columns) {
    const layer *l = j->layer;
    const size_t stride = l->filters.row_taps;
    float *out = j->out + columns.first * l->out_channels;
    fill_with_bias(j, stride, j->terms);
    const interval inputs = {columns.first / stride, columns.last / stride};
    if (!multiply_inputs(j, 0, inputs, j->terms, out))
        fill_with_bias(j, interval_size(columns), out);
}

static void deconvolution_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    row_job j = {l,          b,
                 b->scratch, (float *)((char *)b->scratch + layer_input_rows_size(l)),
                 NULL,       narrow_count_of(l)};
    const size_t chunk = chunk_inputs(l) * l->column_step;
    for (size_t row = part->rows.first; row < part->rows.last; row++) {
        layer_input_rows(l, &b->in[CONV_X], row, j.rows);
        j.out = image_row(&b->out, row);
        for (size_t first = part->columns.first; first < part->columns.last; first += chunk) {
            const interval columns = {first, min_size(first + chunk, part->columns.last)};
            if (terms_tile_the_row(l))
                compute_tiling(&j, columns);
            else
                compute_overlapping(&j, columns);
            gemm_kernels_get()->activate(&l->activation, 1,
                                         interval_size(columns) * l->out_channels,
                                         j.out + first * l->out_channels, 0);
        }
    }
}

ov_status_e deconvolution_layer(layer *l) {
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t touching = chunk_inputs(l) + (size_t)(window_extent(x) / x->stride) + 1;
    const size_t inputs =
        max_size(terms_tile_the_row(l) ? 1 : min_size(touching, (size_t)x->in), 1);
    size_t terms;
    if (!checked_mul(inputs, term_width(l), &terms) || terms > (size_t)MAX_ELEMENTS)
        return fail_no_memory();
    l->compute = deconvolution_compute;
    l->kernel = "transposed";
    if (narrow_count_of(l))
        l->kept_size = kept_matrices_size(layer_tap_rows(l), narrow_count_of(l));
    l->column_step = (size_t)x->stride;
    l->scratch_size = layer_input_rows_size(l) + terms * sizeof(float);
    return OK;
}
