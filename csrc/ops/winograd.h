/* Convolution with fewer multiplications, on tiles of outputs: see kernels/winograd_kernels.h. */
#pragma once

#include "kernels/winograd_kernels.h"
#include "ops/image_direct.h"

typedef enum { WINOGRAD_NONE, WINOGRAD_LINES, WINOGRAD_SQUARES, WINOGRAD_QUADS } winograd_form;

typedef struct winograd {
    winograd_form form;
    size_t points;
    size_t tile_rows, tile_columns; /* outputs, which are a dilation apart */
    /* Of lines: a row of the kernel is cut into `pieces` of `piece_taps` taps for each phase of the
     * stride. The product runs over [kernel row][piece][phase][input channel]. */
    size_t pieces, piece_taps;
    /* Of lines with so few channels that a vector would be mostly empty: the kernel's rows are
     * first copied together, in scratch memory at `stack_at`. */
    bool stacks_rows;
    size_t depth;        /* of the product at each point */
    size_t block;        /* the most tiles that are transformed together */
    size_t strip;        /* output channels that are multiplied together */
    bool keeps_filters;  /* their transform is small, so a thread makes it once in a run */
    size_t narrow_count; /* of each point's kept filters if the narrow product takes them, or 0 */
    double work;         /* of one group, as a number of multiply-adds */
    /* Floats from one point to the next, and where the arrays start in scratch memory. */
    size_t input_step, filter_step, product_step;
    size_t stack_at, tiles_at, inputs_at, filters_at, products_at;
    const float *zeros;
    direct fallback;
} winograd;

/* How many tiles of `outputs` outputs cover the first `length` along an axis. */
static inline size_t winograd_tile_count(size_t length, size_t outputs, size_t dilation) {
    const size_t span = outputs * dilation;
    return length / span * dilation + min_size(length % span, dilation);
}

/* A tile's place in the output, for when it has to be computed directly after all. */
typedef struct placed_tile {
    winograd_tile tile;
    size_t row, column;
} placed_tile;

/* Completes the layer of a convolution with whichever method is quickest. */
MUST_USE ov_status_e winograd_or_direct_layer(layer *l, arena *memory);

void winograd_compute(const layer *l, const layer_buffers *b, const image_part *part);
