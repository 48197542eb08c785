/* Where the windows of a convolution or a pool lie. */
#pragma once

#include "graph/graph.h"

enum { AXIS_Z, AXIS_Y, AXIS_X, WINDOW_AXES };

/* Tap t of output o reads input o * stride + t * dilation - pad_begin. In a transposed
 * convolution, input and output swap roles in that formula. */
typedef struct window_axis {
    int64_t in, out, kernel; /* each may be UNKNOWN during inference */
    int64_t stride, dilation, pad_begin, pad_end;
} window_axis;

/* With fewer than three spatial axes, the first ones have length 1. */
typedef struct window {
    window_axis axes[WINDOW_AXES];
} window;

typedef struct tap_range {
    int64_t first, last;
} tap_range;

#define A_WINDOW                                                                             \
    A_INTS("strides", NULL, 0), A_INTS("dilations", NULL, 0), A_INTS("pads_begin", NULL, 0), \
        A_INTS("pads_end", NULL, 0),                                                         \
        A_CHOICE("auto_pad", "explicit", "explicit|same_upper|same_lower|valid|notset|auto")
#define A_ROUNDING A_CHOICE("rounding_type", "floor", "floor|ceil|ceil_torch")

/* The lengths that a window is worked out from, `rank` of each. */
typedef struct window_sizes {
    int rank;
    const int64_t *in; /* NULL if all are unknown */
    const int64_t *kernel;
    const int64_t *out; /* asked of a transposed convolution, or NULL */
} window_sizes;

/* Checks the attributes of `n` and resolves its padding and output lengths. A node is a transposed
 * convolution if it has the attribute output_padding. */
MUST_USE ov_status_e window_resolve(const node *n, const window_sizes *sizes, window *w);

/* Whether each output reads only the input at its own position. */
bool window_is_pointwise(const window *w);

/* Writes the output lengths of the last `rank` axes. */
void window_output_dims(const window *w, int rank, int64_t *dims);

/* The positive lengths that a spatial output shape holds; UNKNOWN where it is not known yet. */
MUST_USE ov_status_e window_read_lengths(const value *lengths, int rank, int64_t *dims);

/* Those i in 0..count-1 for which start + i * step lies in 0..length-1. */
static inline tap_range range_within(int64_t start, int64_t step, int64_t count, int64_t length) {
    int64_t first = 0, last = count;
    if (start < 0) first = step == 1 ? -start : (step - 1 - start) / step;
    if (start + (count - 1) * step >= length)
        last = start >= length ? 0 : step == 1 ? length - start : (length - 1 - start) / step + 1;
    return first < last ? (tap_range){first, last} : (tap_range){0, 0};
}

static inline int64_t window_start(const window_axis *a, int64_t out) {
    return out * a->stride - a->pad_begin;
}
static inline int64_t window_extent(const window_axis *a) {
    return (a->kernel - 1) * a->dilation + 1;
}
/* The taps of an output that are not padding. */
static inline tap_range window_taps(const window_axis *a, int64_t out) {
    return range_within(window_start(a, out), a->dilation, a->kernel, a->in);
}
/* How many of an output's taps an average divides by. */
static inline int64_t window_divisor(const window_axis *a, int64_t out, bool exclude_pad) {
    const tap_range taps = exclude_pad ? window_taps(a, out)
                                       : range_within(out * a->stride, a->dilation, a->kernel,
                                                      a->in + a->pad_begin + a->pad_end);
    return taps.last - taps.first;
}
static inline size_t window_tap_count(const window *w) {
    return (size_t)(w->axes[AXIS_Z].kernel * w->axes[AXIS_Y].kernel * w->axes[AXIS_X].kernel);
}
