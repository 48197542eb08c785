/* Group normalisation of a channels-last image. Each chunk of pixels gives its channels' moments,
 * those are merged into each group's, and a second pass over the image applies them. */
#include <math.h>

#include "base/threads.h"
#include "kernels/image_kernels.h"
#include "ops/image_layer.h"

enum { NORM_X, NORM_SCALE, NORM_BIAS };
enum {
    CHUNK_FLOATS = 16 << 10,
    FEWEST_CHUNK_PIXELS = 64,
    MOST_CHUNK_PIXELS = 256,
    ACTIVATED_FLOATS = 4 << 10
};

typedef struct image_norm {
    size_t batch, pixels, channels, groups;
    size_t chunk, chunks; /* pixels in a chunk, and chunks in an image */
    double epsilon;
    activation activation;
} image_norm;

/* Scratch memory holds rows of channels: the moments of each chunk, then each image's rescaling. */
static float *moments_of(const step *s, size_t chunk) {
    return (float *)s->scratch + chunk * MOMENT_ROWS * ((const image_norm *)s->params)->channels;
}

static float *rescaling_of(const step *s, size_t sample) {
    const image_norm *p = s->params;
    return moments_of(s, p->batch * p->chunks) + sample * RESCALING_ROWS * p->channels;
}

/* Chunks and pixels are numbered through the whole batch. */
static interval chunk_pixels(const image_norm *p, size_t chunk) {
    const size_t start = chunk / p->chunks * p->pixels, first = chunk % p->chunks * p->chunk;
    return (interval){start + first, start + min_size(first + p->chunk, p->pixels)};
}

static void measure_chunks(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const image_norm *p = s->params;
    for (size_t chunk = first; chunk < last; chunk++) {
        const interval pixels = chunk_pixels(p, chunk);
        image_kernels_get()->moments(interval_size(pixels), p->channels,
                                     (const float *)s->in[NORM_X] + pixels.first * p->channels,
                                     moments_of(s, chunk));
    }
}

typedef struct deviations {
    double sum, squares;
} deviations;

/* Those of some channels of an image, from `centre`. */
static deviations merge_moments(const step *s, size_t sample, interval channels, double centre) {
    const image_norm *p = s->params;
    deviations total = {0};
    for (size_t chunk = sample * p->chunks; chunk < (sample + 1) * p->chunks; chunk++) {
        const double count = (double)interval_size(chunk_pixels(p, chunk));
        const float *moments = moments_of(s, chunk);
        for (size_t i = channels.first; i < channels.last; i++) {
            const double offset = moments[MOMENT_CENTRE * p->channels + i] - centre;
            const double sum = moments[MOMENT_SUM * p->channels + i];
            total.sum += sum + count * offset;
            total.squares +=
                moments[MOMENT_SQUARES * p->channels + i] + offset * (2 * sum + count * offset);
        }
    }
    return total;
}

static void merge_groups(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const image_norm *p = s->params;
    const float *scales = s->in[NORM_SCALE], *biases = s->in[NORM_BIAS];
    const size_t size = p->channels / p->groups;
    const double count = (double)(size * p->pixels);
    for (size_t item = first; item < last; item++) {
        const size_t sample = item / p->groups, group = item % p->groups;
        const interval channels = {group * size, (group + 1) * size};
        /* In double precision, any centre among the data loses few enough digits. */
        const double centre =
            moments_of(s, sample * p->chunks)[MOMENT_CENTRE * p->channels + channels.first];
        const deviations d = merge_moments(s, sample, channels, centre);
        const double offset = d.sum / count, mean = centre + offset;
        const double variance = d.squares / count - offset * offset;
        const double inverse = 1 / sqrt((variance < 0 ? 0 : variance) + p->epsilon);
        float *to = rescaling_of(s, sample);
        for (size_t i = channels.first; i < channels.last; i++) {
            const double scale = scales[i] * inverse;
            to[RESCALING_CENTRE * p->channels + i] = (float)mean;
            to[RESCALING_SCALE * p->channels + i] = (float)scale;
            to[RESCALING_SHIFT * p->channels + i] =
                (float)(biases[i] + ((float)mean - mean) * scale);
        }
    }
}

static void rescale_chunks(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const image_norm *p = s->params;
    const size_t together = div_up(ACTIVATED_FLOATS, p->channels);
    for (size_t chunk = first; chunk < last; chunk++) {
        const interval pixels = chunk_pixels(p, chunk);
        for (size_t pixel = pixels.first; pixel < pixels.last; pixel += together) {
            const size_t count = min_size(together, pixels.last - pixel), at = pixel * p->channels;
            float *out = (float *)s->out[0] + at;
            image_kernels_get()->rescale(count, p->channels, (const float *)s->in[NORM_X] + at,
                                         rescaling_of(s, chunk / p->chunks), out);
            gemm_kernels_get()->activate(&p->activation, 1, count * p->channels, out, 0);
        }
    }
}

static ov_status_e norm_run(const step *s) {
    const image_norm *p = s->params;
    const size_t chunks = p->batch * p->chunks;
    const double cost = 2 * FLOAT_MOVE_COST * (double)(min_size(p->chunk, p->pixels) * p->channels);
    parallel_for(s->threads, chunks, cost, measure_chunks, s);
    parallel_for(s->threads, p->batch * p->groups,
                 (double)(p->chunks * p->channels) / (double)p->groups, merge_groups, s);
    parallel_for(s->threads, chunks, cost, rescale_chunks, s);
    return OK;
}

static ov_status_e norm_prepare(step *s) {
    const shape *x = &s->node->in[NORM_X]->shape;
    image_norm *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    *p = (image_norm){.batch = (size_t)x->dims[0],
                      .pixels = shape_span(x, 1, x->rank - 1),
                      .channels = (size_t)shape_dim(x, -1),
                      .groups = (size_t)attr_int(s->node, "num_groups"),
                      .epsilon = attr_real(s->node, "epsilon"),
                      .activation = attr_activation(s->node)};
    p->chunk =
        max_size(min_size(CHUNK_FLOATS / p->channels, MOST_CHUNK_PIXELS), FEWEST_CHUNK_PIXELS);
    p->chunks = div_up(p->pixels, p->chunk);
    s->params = p;
    return checked_mul(p->batch * p->channels,
                       (p->chunks * MOMENT_ROWS + RESCALING_ROWS) * sizeof(float), &s->scratch_size)
               ? OK
               : fail_no_memory();
}

static ov_status_e norm_infer(node *n) {
    const shape *x = &n->in[NORM_X]->shape, vector = SHAPE(shape_dim(x, -1));
    const int64_t groups = attr_int(n, "num_groups"), channels = vector.dims[0];
    bool fits = (x->rank == UNKNOWN || x->rank >= 2) && n->in[NORM_X]->type == F32 && groups > 0 &&
                (channels == UNKNOWN || channels % groups == 0);
    for (size_t i = NORM_SCALE; i <= NORM_BIAS; i++)
        fits = fits && n->in[i]->type == F32 && shape_compatible(&n->in[i]->shape, &vector);
    if (!fits)
        return fail(PARAMETER_MISMATCH,
                    "the channels-last input is %s, expected %" PRId64
                    " groups of f32 channels with scales of %s",
                    SHAPE_TEXT(x), groups, SHAPE_TEXT(&n->in[NORM_SCALE]->shape));
    n->out[0]->shape = *x;
    return OK;
}

OP_DEFINE(op_image_norm) = {
    .name = "ImageNorm",
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_REQUIRED("num_groups", ATTR_INT), A_REQUIRED("epsilon", ATTR_REAL),
                    A_ACTIVATION(ACTIVATION_NONE, 0, 0)),
    .flags = OP_INTERNAL | OP_IN_PLACE,
    .infer = norm_infer,
    .prepare = norm_prepare,
    .run = norm_run,
};
