/* Weighted sums of neighbouring elements, for resizing and sampling. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/cpu.h"

/* Output pixel j is the sum over t of weights[j * taps + t] times input pixel first[j] + t. */
typedef struct filter {
    size_t in_length, out_length, taps;
    int64_t *first;
    float *weights;
} filter;

/* The same spelled out for each element of a row whose pixels have few channels. Tables are padded
 * to a multiple of LANE_FILTER_PADDING elements, with copies of the last offset. */
enum { LANE_FILTER_PADDING = 16 };
typedef struct lane_filter {
    size_t in_count, out_count, padded_count, channels, taps;
    int32_t *offsets;
    float *weights; /* [taps][padded_count]; or NULL to copy the words at `offsets` */
} lane_filter;

/* Point i is the sum of taps starts[i]..starts[i + 1] - 1, in each channel's plane. */
typedef struct tap {
    uint32_t offset;
    float weight;
} tap;
typedef struct sampling {
    size_t points, channels, from_channel, to_channel;
    const uint32_t *starts;
    const tap *taps;
    bool channels_last; /* the image is [pixels, channels]; the output is still planes */
} sampling;

typedef enum { GRID_LINEAR, GRID_CUBIC, GRID_NEAREST } grid_mode;
typedef enum { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION } grid_padding;
enum { GRID_CHUNK = 128, GRID_MOST_TAPS = 4 };

/* One axis of a GridSample, shorter than 2^24. */
typedef struct grid_axis {
    int32_t length;
    grid_mode mode;
    grid_padding padding;
    bool align_corners;
} grid_axis;
/* For each tap and point: the index on that axis, or -1 outside it. */
typedef struct grid_taps {
    int32_t index[GRID_MOST_TAPS][GRID_CHUNK];
    float weight[GRID_MOST_TAPS][GRID_CHUNK];
} grid_taps;

typedef struct resample_kernels {
    void (*blend_rows)(size_t count, size_t taps, const float *const *rows, const float *weights,
                       float *to);
    void (*filter_pixels)(const filter *f, size_t channels, const float *from, float *to);
    void (*filter_lanes)(const lane_filter *f, const float *from, float *to);
    /* Adds `rows` runs of `count` floats to others. */
    void (*add_rows)(size_t rows, size_t count, const float *from, ptrdiff_t from_row, float *to,
                     ptrdiff_t to_row);
    /* Bytes are signed if `offset` is 128, and unsigned if it is 0. They round and saturate. */
    void (*from_bytes)(size_t count, const uint8_t *from, uint8_t offset, float *to);
    void (*to_bytes)(size_t count, const float *from, uint8_t offset, uint8_t *to);
    void (*round_as_bytes)(size_t count, uint8_t offset, float *x);
    void (*sample_channels_last)(const sampling *s, const float *from, float *to);
    /* The taps for GRID_CHUNK coordinates, on which -1 and 1 are the axis's ends. */
    void (*locate)(const grid_axis *axis, const float *coordinates, grid_taps *out);
} resample_kernels;

KERNEL_TABLE_DECLARE(resample_kernels)
