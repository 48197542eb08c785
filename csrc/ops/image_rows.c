/* The layers that treat each channel by itself, a row at a time: depthwise convolution, in either
 * direction, and pooling. */
#include "kernels/depthwise_kernels.h"
#include "kernels/image_kernels.h"
#include "ops/image_layer.h"

enum { COLUMN_STEP = 8, POOL_CHUNK_FLOATS = 1 << 13 };

static row_window window_of(const layer *l, const float *const *rows, interval columns) {
    const window_axis *x = &l->window.axes[AXIS_X];
    return (row_window){
        .rows = rows,
        .row_count = layer_tap_rows(l),
        .width = x->in,
        .start = window_start(x, (int64_t)columns.first),
        .stride = x->stride,
        .dilation = x->dilation,
        .taps = x->kernel,
        .channels = l->in_channels,
        .pixel_step = l->in_step,
        .outputs = interval_size(columns),
    };
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* Outputs that lie a stride apart use the same taps of a transposed convolution, and read their
 * inputs backwards: each such phase is a plain convolution. */
static void transposed_phases(const window_axis *x, interval columns, const depthwise_row *whole) {
    const int64_t common = greatest_common_divisor(x->stride, x->dilation);
    const int64_t tap_step = x->stride / common;
    for (size_t phase = 0; phase < min_size((size_t)x->stride, interval_size(columns)); phase++) {
        const int64_t position = (int64_t)(columns.first + phase) + x->pad_begin;
        int64_t tap = 0;
        while (tap < x->kernel && (position - tap * x->dilation) % x->stride) tap++;
        depthwise_row d = *whole;
        d.window.start = (position - tap * x->dilation) / x->stride;
        d.window.stride = 1;
        d.window.dilation = -x->dilation / common;
        d.window.taps = (x->kernel - tap + tap_step - 1) / tap_step;
        d.window.outputs = div_up(interval_size(columns) - phase, (size_t)x->stride);
        if (d.window.taps) d.weights += (size_t)tap * d.tap_step;
        d.tap_step *= (size_t)tap_step;
        d.out += phase * d.out_step;
        d.out_step *= (size_t)x->stride;
        image_kernels_get()->depthwise(&d);
    }
}

static void depthwise_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    const size_t offset = part->columns.first * l->out_step;
    const size_t tap_size = l->filters.inputs * GEMM_PANEL;
    depthwise_row d = {
        .window = window_of(l, b->scratch, part->columns),
        .weights = b->in[CONV_FILTERS].data,
        .group_inputs = l->filters.inputs,
        .group_outputs = l->filters.outputs,
        .out_channels = l->out_channels,
        .tap_step = tap_size,
        .row_step = l->filters.row_taps * tap_size,
        .panel_step = l->filters.taps * tap_size,
        .bias = b->in[CONV_BIAS].data,
        .activation = l->activation,
        .out_step = l->out_step,
    };
    for (size_t row = part->rows.first; row < part->rows.last; row++) {
        layer_input_rows(l, &b->in[CONV_X], row, b->scratch);
        if (l->has_residual) d.residual = image_row(&b->in[CONV_RESIDUAL], row) + offset;
        d.out = image_row(&b->out, row) + offset;
        if (l->filters.transposed)
            transposed_phases(&l->window.axes[AXIS_X], part->columns, &d);
        else
            image_kernels_get()->depthwise(&d);
    }
}

static void depthwise_bands_compute(const layer *l, const layer_buffers *b,
                                    const image_part *part) {
    const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
    const size_t height = layer_height(l);
    depthwise_band d = {
        .columns = interval_size(part->columns),
        .channels = l->out_channels,
        .width = x->in,
        .start = window_start(x, (int64_t)part->columns.first),
        .stride = x->stride,
        .in_step = l->in_step,
        .out_step = l->out_step,
        .weights = b->in[CONV_FILTERS].data,
        .bias = b->in[CONV_BIAS].data,
        .activation = l->activation,
    };
    for (size_t row = part->rows.first; row < part->rows.last; row += d.rows) {
        d.rows = min_size(min_size(part->rows.last - row, height - row % height), l->best_rows);
        for (size_t i = 0; i < d.rows; i++) {
            layer_input_rows(l, &b->in[CONV_X], row + i, d.in + i * (size_t)x->stride);
            d.out[i] = image_row(&b->out, row + i) + part->columns.first * l->out_step;
        }
        depthwise_kernels_get()->convolve(&d);
    }
}

static bool suits_depthwise_bands(const layer *l) {
    const window_axis *z = &l->window.axes[AXIS_Z], *y = z + 1, *x = z + 2;
    const size_t lanes = depthwise_kernels_get()->lanes;
    /* Computing some channels twice pays only where rows are shared. */
    if (l->out_channels % lanes && (l->out_channels < lanes || y->stride != x->stride))
        return false;
    return l->filters.outputs == 1 && !l->filters.transposed && !l->has_residual &&
           z->kernel == 1 && z->out == 1 && y->kernel == DEPTHWISE_TAPS &&
           x->kernel == DEPTHWISE_TAPS && x->dilation == 1 && x->stride <= 2;
}

void depthwise_layer(layer *l) {
    l->compute = depthwise_compute;
    l->kernel = l->filters.outputs > 1 ? "small groups" : "depthwise";
    l->allows_in_gaps = true;
    l->allows_out_gaps = !l->has_residual;
    l->column_step = COLUMN_STEP;
    l->scratch_size = layer_tap_rows(l) * sizeof(float *);
    if (!suits_depthwise_bands(l)) return;
    const window_axis *y = &l->window.axes[AXIS_Y], *x = y + 1;
    const bool shares_rows = y->stride == x->stride && y->dilation == 1;
    l->compute = depthwise_bands_compute;
    l->kernel = "depthwise 3x3";
    l->best_rows = shares_rows ? depthwise_kernels_get()->most_rows / (size_t)x->stride : 1;
}

/* How many outputs are pooled together, so that their inputs stay in the first cache. */
static size_t pool_chunk(const layer *l) {
    const size_t stride = (size_t)l->window.axes[AXIS_X].stride;
    return max_size(POOL_CHUNK_FLOATS / l->in_channels / stride, COLUMN_STEP);
}

typedef enum { POOL_MAXIMUM, POOL_MEAN_OF_INPUTS, POOL_MEAN_WITH_PADDING } pool_kind;

/* The end of the run of outputs from `first` on whose averages share a divisor. */
static size_t same_divisor_until(const window_axis *x, size_t first, size_t last,
                                 bool exclude_pad) {
    const int64_t divisor = window_divisor(x, (int64_t)first, exclude_pad);
    while (++first < last && window_divisor(x, (int64_t)first, exclude_pad) == divisor) {
    }
    return first;
}

static void pool_compute(pool_kind kind, const layer *l, const layer_buffers *b,
                         const image_part *part) {
    const window_axis *z = &l->window.axes[AXIS_Z], *y = z + 1, *x = z + 2;
    const bool maximum = kind == POOL_MAXIMUM, exclude_pad = kind == POOL_MEAN_OF_INPUTS;
    float *scratch = (float *)((char *)b->scratch + layer_input_rows_size(l));
    const size_t chunk = pool_chunk(l);
    for (size_t row = part->rows.first; row < part->rows.last; row++) {
        layer_input_rows(l, &b->in[0], row, b->scratch);
        const int64_t rows = window_divisor(z, (int64_t)row / y->out % z->out, exclude_pad) *
                             window_divisor(y, (int64_t)row % y->out, exclude_pad);
        for (size_t first = part->columns.first, last; first < part->columns.last; first = last) {
            last = min_size(first + chunk, part->columns.last);
            if (!maximum) last = same_divisor_until(x, first, last, exclude_pad);
            const int64_t divisor = rows * window_divisor(x, (int64_t)first, exclude_pad);
            const row_window w = window_of(l, b->scratch, (interval){first, last});
            image_kernels_get()->pool(&w, maximum, divisor ? 1 / (float)divisor : 0, scratch,
                                      image_row(&b->out, row) + first * l->out_channels);
        }
    }
}

static void max_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    pool_compute(POOL_MAXIMUM, l, b, part);
}
static void mean_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    pool_compute(POOL_MEAN_OF_INPUTS, l, b, part);
}
static void padded_mean_compute(const layer *l, const layer_buffers *b, const image_part *part) {
    pool_compute(POOL_MEAN_WITH_PADDING, l, b, part);
}

void pool_layer(layer *l, bool maximum, bool exclude_pad) {
    const window_axis *x = &l->window.axes[AXIS_X];
    const size_t reach = (pool_chunk(l) - 1) * (size_t)x->stride + (size_t)window_extent(x);
    l->compute = maximum ? max_compute : exclude_pad ? mean_compute : padded_mean_compute;
    l->kernel = maximum ? "max pool" : "average pool";
    l->column_step = COLUMN_STEP;
    l->scratch_size = layer_input_rows_size(l) + min_size(reach, (size_t)x->in) *
                                                     round_up(l->in_channels, GEMM_PANEL) *
                                                     sizeof(float);
    l->allows_in_gaps = x->stride > 1 || x->out == 1;
    l->cost = (double)(layer_pixels(l) * l->out_channels) * FLOAT_MOVE_COST *
              ((double)layer_tap_rows(l) * (double)x->stride + (double)x->kernel / 2);
}
