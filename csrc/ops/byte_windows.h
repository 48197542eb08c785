/* The windows of a channels-last image of bytes, as rows that kernels read where they lie.
 *
 * Only an image that needs a border, unsigned bytes or slack at its end is copied, once. */
#pragma once

#include "kernels/byte_kernels.h"
#include "ops/window_geometry.h"

typedef struct byte_windows {
    window window;
    size_t images, channels;
    size_t lengths[WINDOW_AXES]; /* of the image that is read */
    size_t copy_size; /* bytes at the start of the step's scratch memory; 0 for no copy */
    uint8_t flip;
    byte_rows rows; /* without `starts` */
} byte_windows;

/* Gives output 0 the shape of input 0 under the node's "kernel", with the same channels. */
MUST_USE ov_status_e byte_windows_infer(node *n);

/* For input 0; without a "kernel", each position is a window. A run is `run_taps` neighbouring
 * taps, and is read in multiples of `unit` bytes, which is GEMM_PANEL at most. */
MUST_USE ov_status_e byte_windows_prepare(step *s, size_t run_taps, size_t unit, byte_windows *w);

/* The unsigned image to read, padded with `fill`. */
const uint8_t *byte_windows_source(const byte_windows *w, const step *s, uint8_t fill);

/* Where `count` windows start, from number `first` on. */
void byte_windows_list(const byte_windows *w, const uint8_t *source, size_t first, size_t count,
                       const uint8_t **starts);
