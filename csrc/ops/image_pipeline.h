/* Pipelines: layers that run together on bands of rows, so that the images between them stay in
 * the cache. Each thread takes whole images or, if those are too few, slices of their rows. */
#pragma once

#include "ops/image_layer.h"

enum { IMAGE_RANK = 4, MOST_PIPELINE_LAYERS = 256 };

/* Whether `n` is a standard op that a pipeline can hold, and then its layer, which refers to `n`.
 * Its first input and its output must be f32 and not empty, and the latter of IMAGE_RANK. */
bool layer_of_map(const node *n, layer *l);

/* The layer of a node with static shapes; its `compute` is NULL if a pipeline cannot hold it. */
MUST_USE ov_status_e pipeline_layer(const node *n, arena *memory, layer *l);

/* The rows of input `index` that some rows of the output read, within one image. */
interval pipeline_rows_read(const node *n, const layer *l, size_t index, interval rows);

/* Into how many slices each image is cut. */
size_t pipeline_slices(size_t batch, size_t threads);

/* The order in which one slice of an image is computed, and where its rows are kept. */
typedef struct band {
    uint32_t node, first, last;
} band;

typedef struct band_task {
    band output;
    band upcoming; /* rows that a later task needs from beyond the cache; may be empty */
} band_task;

typedef struct band_ring {
    size_t rows, offset; /* the latter in floats */
} band_ring;

typedef struct band_schedule {
    band_task *tasks;
    size_t task_count;
    band_ring *rings; /* by node id; those of outputs have no rows */
    size_t ring_floats;
} band_schedule;

/* `layers` is by node id, and has no `compute` for parameters and constants. */
MUST_USE ov_status_e band_schedule_make(const graph *body, const layer *layers, size_t slice,
                                        size_t slices, arena *memory, band_schedule *out);
