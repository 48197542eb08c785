/* Direct convolution, which the other methods fall back on. */
#pragma once

#include "ops/image_layer.h"

typedef struct direct {
    bool pointwise;      /* each output reads only the input at its own position */
    bool joins_taps;     /* a run is a whole row of taps, instead of one tap */
    interval runs;       /* the others are padding for every output */
    size_t run_size;     /* in floats */
    size_t block;        /* the most pixels in one product */
    size_t narrow_count; /* of the filters as the narrow product wants them; 0 if it is not used */
    gemm_method method;  /* unless the filters are plain */
    size_t block_at, scratch_size;
    const float *zeros;
} direct;

/* Fills a zeroed `d`. */
MUST_USE ov_status_e direct_plan(const layer *l, arena *memory, direct *d);

/* The part's channels start at a multiple of GEMM_PANEL within their group. */
void direct_compute_part(const layer *l, const direct *d, const layer_buffers *b,
                         const image_part *part);
