/* Running one layer as a step: cutting its output into parts, and sharing them among threads. */
#include "ops/image_layer.h"

#include "base/threads.h"

#include "kernels/narrow_kernels.h"

enum {

    PARTS_PER_THREAD = 4, /* so that a thread that is held up can be helped */
    FEWEST_PIXELS = 192,  /* in a part, unless threads would stay idle */
};

void layer_begin(const node *n, layer *l) {
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    *l = (layer){
        .batch = (size_t)y->dims[0],
        .in_channels = (size_t)shape_dim(x, -1),
        .out_channels = (size_t)shape_dim(y, -1),
        .row_step = 1,
    };
    l->in_step = l->in_channels;
    l->out_step = l->out_channels;
    for (int i = 0; i < WINDOW_AXES; i++) {
        const int axis = y->rank - 1 - WINDOW_AXES + i;
        const int64_t length = axis < 1 ? 1 : y->dims[axis];
        l->window.axes[i] =
            (window_axis){.in = length, .out = length, .kernel = 1, .stride = 1, .dilation = 1};
    }
}

/* The input position that a tap joins with `out`, or -1. */
static int64_t tap_source(const window_axis *a, bool transposed, int64_t out, int64_t tap) {
    int64_t in = window_start(a, out) + tap * a->dilation;
    if (transposed) {
        const int64_t spread = out + a->pad_begin - tap * a->dilation;
        in = spread % a->stride == 0 ? spread / a->stride : -1;
    }
    return in >= 0 && in < a->in ? in : -1;
}

void layer_input_rows(const layer *l, const image *x, size_t row, const float **rows) {
    const window_axis *z = &l->window.axes[AXIS_Z], *y = &l->window.axes[AXIS_Y];
    const int64_t plane = (int64_t)row / y->out, out_y = (int64_t)row % y->out;
    const int64_t sample = z->out == 1 ? plane : plane / z->out, out_z = plane - sample * z->out;
    for (int64_t i = 0; i < z->kernel; i++) {
        const int64_t in_z = tap_source(z, l->filters.transposed, out_z, i);
        for (int64_t j = 0; j < y->kernel; j++) {
            const int64_t in_y = tap_source(y, l->filters.transposed, out_y, j);
            *rows++ = in_z < 0 || in_y < 0
                          ? NULL
                          : image_row(x, (size_t)((sample * z->in + in_z) * y->in + in_y));
        }
    }
}

size_t layer_narrow_count(const layer *l, size_t runs, size_t run_size, size_t columns) {
    return l->filters.groups == 1 ? gemm_narrow_count(layer_pixels(l), runs, run_size, columns) : 0;
}

void layer_multiply(const layer_buffers *b, const gemm *g, size_t narrow_count, size_t index) {
    if (!narrow_count) {
        gemm_kernels_get()->multiply(g);
        return;
    }
    size_t *ready = b->kept;
    float *arranged = (float *)((char *)ready + kept_matrices_size(index, narrow_count));
    if (!(*ready >> index & 1)) narrow_kernels_get()->arrange(g, arranged);
    *ready |= (size_t)1 << index;
    narrow_kernels_get()->multiply(g, arranged);
}

/* An axis of `steps` steps, cut into `parts`. */
typedef struct cut {
    size_t steps, parts;
} cut;

typedef struct layer_step {
    const layer *layer;
    cut rows, columns, channels;
    size_t kept_offset, worker_size;
} layer_step;

static interval cut_interval(cut c, size_t index, size_t step_size, size_t length) {
    if (c.parts == 1) return (interval){0, length};
    return (interval){c.steps * index / c.parts * step_size,
                      min_size(c.steps * (index + 1) / c.parts * step_size, length)};
}

static size_t row_of_step(const layer *l, size_t index) {
    const size_t height = layer_height(l), steps = div_up(height, l->row_step);
    return index / steps * height + index % steps * l->row_step;
}

static image_part part_at(const layer_step *p, size_t index) {
    const layer *l = p->layer;
    const size_t channel = index % p->channels.parts, place = index / p->channels.parts;
    const interval steps = cut_interval(p->rows, place / p->columns.parts, 1, p->rows.steps);
    return (image_part){
        {row_of_step(l, steps.first), row_of_step(l, steps.last)},
        cut_interval(p->columns, place % p->columns.parts, l->column_step, layer_width(l)),
        cut_interval(p->channels, channel, l->channel_step, l->out_channels),
    };
}

static void compute_part(const step *s, const image_part *part, int worker) {
    const layer_step *p = s->params;
    const layer *l = p->layer;
    const size_t row_size = layer_width(l) * l->out_channels;
    image in[MOST_LAYER_INPUTS];
    for (size_t i = 0; i < s->node->in_count; i++)
        in[i] = (image){(float *)s->in[i], row_size, SIZE_MAX};
    in[0].row_size = (size_t)l->window.axes[AXIS_X].in * l->in_channels;
    char *memory = (char *)s->scratch + (size_t)worker * p->worker_size;
    const layer_buffers b = {in,          {s->out[0], row_size, SIZE_MAX},
                             memory,      memory + p->kept_offset,
                             s->upcoming, part->channels.first ? 0 : s->upcoming_size};
    l->compute(l, &b, part);
}

static void compute_parts(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    for (size_t i = first; i < last; i++) {
        const image_part part = part_at(s->params, i);
        compute_part(s, &part, worker);
    }
}

static ov_status_e layer_run(const step *s) {
    const layer_step *p = s->params;
    const layer *l = p->layer;
    for (size_t i = 0; l->kept_size && i < (size_t)s->threads; i++)
        *(size_t *)((char *)s->scratch + i * p->worker_size + p->kept_offset) = 0;
    const size_t parts = p->rows.parts * p->columns.parts * p->channels.parts;
    if (parts > 1) {
        parallel_for(s->threads, parts, l->cost / (double)parts, compute_parts, s);
    } else {
        const image_part whole = {
            {0, l->batch * layer_height(l)}, {0, layer_width(l)}, {0, l->out_channels}};
        compute_part(s, &whole, 0);
    }
    return OK;
}

/* Cuts an axis into at most `*wanted` parts, and leaves there how many each must still be cut in.
 */
static void cut_into(cut *c, size_t *wanted) {
    c->parts = min_size(c->steps, *wanted);
    *wanted = div_up(*wanted, c->parts);
}

/* Threads that share out channels each read all of the input, and those that share out pixels each
 * read all of the weights. */
static void cut_for_threads(layer_step *p, size_t threads) {
    const layer *l = p->layer;
    const size_t pixels = layer_pixels(l);
    const double weights = (double)l->filters.taps * (double)l->out_channels;
    size_t wanted = threads;
    /* Products that are not plain copy each pixel's whole window. */
    const double reads =
        (double)l->in_channels * (l->form != FILTERS_PLAIN ? 2 * (double)l->filters.taps : 1);
    if (weights * (double)l->filters.inputs > (double)pixels * reads)
        cut_into(&p->channels, &wanted);
    else if (weights * (double)l->filters.inputs < 1 << 16)
        wanted *= min_size(PARTS_PER_THREAD, max_size(pixels / threads / FEWEST_PIXELS, 1));
    if (p->rows.steps % threads == 0 || p->rows.steps >= p->columns.steps ||
        p->rows.steps >= 4 * threads)
        cut_into(&p->rows, &wanted);
    cut_into(&p->columns, &wanted);
    if (p->channels.parts == 1) cut_into(&p->channels, &wanted);
}

static cut uncut(size_t length, size_t step_size) {
    return (cut){step_size ? div_up(length, step_size) : 1, 1};
}

ov_status_e layer_prepare_step(step *s, const layer *l) {
    static const double WORTH_SHARING = 6000;
    layer_step *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    *p = (layer_step){
        .layer = l,
        .rows = {l->batch * div_up(layer_height(l), l->row_step), 1},
        .columns = uncut(layer_width(l), l->column_step),
        .channels = uncut(l->out_channels, l->channel_step),
        .kept_offset = round_up(l->scratch_size + 1, MEM_ALIGNMENT),
    };
    p->worker_size = p->kept_offset + round_up(l->kept_size, MEM_ALIGNMENT);
    if (l->cost < WORTH_SHARING) s->threads = 1;
    if (s->threads > 1) cut_for_threads(p, (size_t)s->threads);
    if (!checked_mul(p->worker_size, (size_t)s->threads, &s->scratch_size)) return fail_no_memory();
    s->params = p;
    s->kernel = l->kernel;
    s->run = layer_run;
    return OK;
}
