/* Kernels on one row of a channels-last image. Steps and offsets count floats. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/activation.h"
#include "kernels/cpu.h"

/* Tap t of output i reads pixel start + i * stride + t * dilation of each input row, unless that is
 * outside 0..width-1. */
typedef struct row_window {
    const float *const *rows; /* NULL for a row of padding */
    size_t row_count;
    int64_t width, start, stride, dilation, taps;
    size_t channels, pixel_step, outputs;
} row_window;

/* Also for groups of channels so small that a vector's outputs read no more than a vector. */
typedef struct depthwise_row {
    row_window window;
    size_t group_inputs, group_outputs, out_channels;
    /* Packed for GEMM, from the first tap on. */
    const float *weights;
    size_t tap_step, row_step, panel_step;
    const float *bias;
    const float *residual; /* like `out`, or NULL */
    activation activation;
    float *out;
    size_t out_step;
} depthwise_row;

typedef enum { PIXELS_COPY, PIXELS_ADD, PIXELS_MULTIPLY } pixel_op;

/* out = a op b, on `count` pixels of `channels` floats. A step of 0 repeats a pixel. */
typedef struct pixel_map {
    pixel_op op;
    size_t count, channels;
    const float *a, *b;
    float *out; /* may be `a` */
    size_t a_step, b_step, out_step;
} pixel_map;

/* Tables with a row of channels for each of these. Moments sum up the deviations from a centre near
 * the mean, and their squares. Rescaling gives (x - centre) * scale + shift. */
enum { MOMENT_CENTRE, MOMENT_SUM, MOMENT_SQUARES, MOMENT_ROWS };
enum { RESCALING_CENTRE, RESCALING_SCALE, RESCALING_SHIFT, RESCALING_ROWS };

typedef struct image_kernels {
    void (*depthwise)(const depthwise_row *d);
    /* Sums or maxima (which keep NaN) of each window. `scratch` holds a row's windows' inputs. */
    void (*pool)(const row_window *w, bool maximum, float scale, float *scratch, float *out);
    void (*map)(const pixel_map *m);
    /* Multiplies each row of a packed matrix, `k` by `n`, by its factor. */
    void (*scale_rows)(size_t k, size_t n, const float *from, const float *factors, float *to);
    /* These two are on `count` adjacent pixels. `out` may be `x`. */
    void (*moments)(size_t count, size_t channels, const float *x, float *table);
    void (*rescale)(size_t count, size_t channels, const float *x, const float *table, float *out);
} image_kernels;

KERNEL_TABLE_DECLARE(image_kernels)
