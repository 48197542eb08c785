/* Winograd's minimal filtering: inputs and filters are evaluated at a few points, multiplied there,
 * and outputs are interpolated from the products. Steps count floats.
 *
 * Squares are F(4x4, 3x3), on the points 0, 1, -1, 2, -1/2 and infinity, which lose less precision
 * than the usual symmetric ones. Lines are F(9 - r, r), on 0, +-1, +-2, +-1/2 and infinity. */
#pragma once

#include <stddef.h>

#include "kernels/activation.h"
#include "kernels/cpu.h"

enum {
    SQUARE_OUTPUTS = 4,
    SQUARE_SIDE = 6,
    SQUARE_POINTS = SQUARE_SIDE * SQUARE_SIDE,
    LINE_POINTS = 8,
    QUAD_TILES = 4,  /* see multiply_quads */
    QUAD_DEPTH = 32, /* channels whose filters stay in the first cache together */
};

/* Where a tile's outputs go. */
typedef struct winograd_tile {
    float *out[SQUARE_OUTPUTS];            /* the first pixel of each row */
    const float *residual[SQUARE_OUTPUTS]; /* or NULL */
    size_t rows, columns;                  /* those that are inside the image */
} winograd_tile;

/* The products of one strip of output channels. */
typedef struct winograd_strip {
    size_t channel, channels;
    size_t point_step;
    size_t pixel_step; /* from one output of a tile to the next in its row */
    size_t line_outputs;
    const float *bias;
    activation activation; /* only a clamp is applied */
} winograd_strip;

/* One panel of packed filters, and where its transforms go. */
typedef struct winograd_filters {
    size_t channels;
    float *to; /* at each point, `channels` rows of the panel */
    size_t point_step;
} winograd_filters;

/* Products of a panel of 3x3 filters with groups of QUAD_TILES tiles. */
typedef struct winograd_quads {
    size_t quads, channels;
    const float *inputs; /* [quad][channel / QUAD_DEPTH][point][tile][the rest], after pair_tiles */
    const float *filters;
    float *products;       /* [quad][point][tile][16] */
    const float *upcoming; /* the next panel, or this one */
} winograd_quads;

typedef struct winograd_kernels {
    /* Each takes a pointer for each of a tile's pixels. Squares go to groups of QUAD_DEPTH channels
     * that are `depth_step` apart. */
    void (*square_inputs)(const float *const *pixels, size_t channels, float *to, size_t point_step,
                          size_t depth_step);
    void (*line_inputs)(const float *const *pixels, size_t channels, float *to, size_t point_step);
    /* Gives the points of one row of the square. */
    void (*square_filters)(const float *panel, size_t row, const winograd_filters *f);
    /* A NULL tap is zero. */
    void (*line_filters)(const float *const *taps, size_t tap_count, const winograd_filters *f);
    /* These return false if the outputs cannot be trusted: one is not finite, or some are so much
     * larger than others that their rounding errors could swamp those. */
    bool (*square_outputs)(const winograd_strip *s, const float *products, const winograd_tile *t);
    bool (*line_outputs)(const winograd_strip *s, const float *products, const winograd_tile *t);
    /* Interleaves, in place, each two rows of QUAD_DEPTH floats: two tiles' inputs at one point. */
    void (*pair_tiles)(float *inputs, size_t count);
    /* For few tiles: transforms the filters in registers as it multiplies. NULL on instruction sets
     * that have too few of those. */
    void (*multiply_quads)(const winograd_quads *q);
} winograd_kernels;

KERNEL_TABLE_DECLARE(winograd_kernels)
