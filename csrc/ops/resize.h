/* What Interpolate's rules hand to the code that resizes. Each axis is resized on its own. */
#pragma once

#include "graph/graph.h"
#include "kernels/resample_kernels.h"

typedef struct resizing {
    filter axes[MAX_RANK]; /* with no taps where an axis stays; with no weights for nearest */
    bool rounds_between;   /* 8-bit images are rounded after the inner axis too, as in Pillow */
} resizing;

/* These give the parameters for the matching run function, and set the step's scratch size. The
 * step resizes input 0 into output 0, on at least one axis. */
MUST_USE ov_status_e resize_nearest_prepare(step *s, const resizing *r, const void **params);
void resize_nearest_run(const step *s, const void *params);
MUST_USE ov_status_e resize_weighted_prepare(step *s, const resizing *r, const void **params);
void resize_weighted_run(const step *s, const void *params);

/* Spells out a filter for pixels of `channels` words. Leaves `out` zeroed if the row is too long.
 */
MUST_USE ov_status_e lane_filter_build(step *s, const filter *f, size_t channels, lane_filter *out);
