/* A layer computes any rectangle of one op's output image on the calling thread. Ops that run
 * alone share rectangles among threads; a pipeline asks each of its layers for a band of rows. */
#pragma once

#include "ops/filters.h"
#include "ops/gemm.h"
#include "ops/image.h"

/* The rows of a tensor, numbered through its whole batch. Either all are there, or the latest few
 * are, in a ring. */
typedef struct image {
    float *data;
    size_t row_size; /* in floats */
    size_t ring;     /* how many rows `data` holds */
} image;

static inline size_t image_slot(const image *i, size_t row) {
    return row < i->ring ? row : row % i->ring;
}
static inline float *image_row(const image *i, size_t row) {
    return i->data + image_slot(i, row) * i->row_size;
}
/* How many rows from this one on follow each other in memory. */
static inline size_t image_adjacent_rows(const image *i, size_t row) {
    return i->ring - image_slot(i, row);
}

enum { MOST_LAYER_INPUTS = 8 };

typedef struct interval {
    size_t first, last;
} interval;

static inline size_t interval_size(interval i) { return i.last - i.first; }

typedef struct image_part {
    interval rows, columns, channels;
} image_part;

typedef struct layer_buffers {
    const image *in; /* one for each input of the node; of weights, only `data` is set */
    image out;
    void *scratch;
    /* Lasts through one thread's parts of one run. At first, its first size_t is 0. */
    void *kept;
    /* Weights to fetch into cache while the part ends, or NULL. */
    const void *upcoming;
    size_t upcoming_size;
} layer_buffers;

/* Only direct convolution takes filters that are not plain. */
typedef enum { FILTERS_PLAIN, FILTERS_PAIRED, FILTERS_BF16 } filter_form;

typedef struct layer {
    void (*compute)(const struct layer *l, const layer_buffers *b, const image_part *part);
    const char *kernel; /* for profiles */
    void *params;
    /* What an output reads of input 0. Other images are read at the output's own position. */
    window window;
    size_t batch, in_channels, out_channels;
    /* Floats from one pixel to the next. They are those of input 0 and of the output, and a
     * pipeline may raise them, to align the pixels, where the layer allows gaps. */
    size_t in_step, out_step;
    bool allows_in_gaps, allows_out_gaps;
    filter_shape filters;
    activation activation;
    filter_form form;
    bool skips_zeros;  /* of the input, with plain filters */
    bool scales_input; /* by the operand CONV_PAIRING */
    bool has_residual;
    bool reads_planes;  /* input 0 is channels-first, and only its `data` is used */
    bool writes_planes; /* the same of the output */
    bool fetches;       /* makes use of `upcoming` */
    bool prefers_whole; /* each part has a high fixed cost */
    /* Parts begin at multiples of these, rows being counted within an image; 0 allows no cut. */
    size_t row_step, column_step, channel_step;
    size_t best_rows; /* if not 0, it is quickest on multiples of this many rows */
    size_t scratch_size, kept_size;
    double cost; /* of the whole output, in nanoseconds */
} layer;

static inline size_t layer_width(const layer *l) { return (size_t)l->window.axes[AXIS_X].out; }
static inline size_t layer_height(const layer *l) {
    return (size_t)(l->window.axes[AXIS_Z].out * l->window.axes[AXIS_Y].out);
}
static inline size_t layer_pixels(const layer *l) {
    return l->batch * layer_height(l) * layer_width(l);
}
static inline size_t layer_tap_rows(const layer *l) {
    return (size_t)(l->window.axes[AXIS_Z].kernel * l->window.axes[AXIS_Y].kernel);
}

/* Rough times in nanoseconds, for sharing out work and for choosing between methods. */
#define MULTIPLY_ADD_COST 0.007
#define FLOAT_MOVE_COST 0.05
/* The share of a product's time that is left when it skips the zeros of a typical Relu. */
#define SKIPPING_SHARE 0.38

/* Makes room for `bytes` more at the end of a block of `*size`, and returns where they start. */
static inline size_t mem_append(size_t *size, size_t bytes) {
    const size_t at = round_up(*size, MEM_ALIGNMENT);
    *size = at + bytes;
    return at;
}

/* Sets the batch, channels and window of a layer that keeps the pixels of its first input. */
void layer_begin(const node *n, layer *l);

/* Points to each input row that the taps of an output row cover, or sets NULL for padding. */
void layer_input_rows(const layer *l, const image *x, size_t row, const float **rows);
/* Room for those pointers at the start of scratch memory. */
static inline size_t layer_input_rows_size(const layer *l) {
    return round_up(layer_tap_rows(l) * sizeof(float *), MEM_ALIGNMENT);
}

/* The floats that the narrow product needs for a matrix of filters, or 0 if that product does not
 * pay. It takes all of a layer's channels at once, and `runs` runs of each pixel's inputs. */
size_t layer_narrow_count(const layer *l, size_t runs, size_t run_size, size_t columns);

/* Kept memory for up to MOST_KEPT_MATRICES arranged matrices: a bit says that each is ready. */
enum { MOST_KEPT_MATRICES = 32 };
static inline size_t kept_matrices_size(size_t matrices, size_t narrow_count) {
    return MEM_ALIGNMENT + matrices * narrow_count * sizeof(float);
}

/* Multiplies plainly or, given a `narrow_count`, by kept matrix number `index`. */
void layer_multiply(const layer_buffers *b, const gemm *g, size_t narrow_count, size_t index);

/* Makes `l`, which must live in the step's memory, what the step runs. */
MUST_USE ov_status_e layer_prepare_step(step *s, const layer *l);

/* The layer of an image op, for a node with static shapes and an output that is not empty. */
MUST_USE ov_status_e layer_of_image_op(const node *n, arena *memory, layer *l);

/* Each of these completes a layer whose sizes are set. */
MUST_USE ov_status_e direct_layer(layer *l, arena *memory);
MUST_USE ov_status_e deconvolution_layer(layer *l);
void depthwise_layer(layer *l);
void pool_layer(layer *l, bool maximum, bool exclude_pad);
