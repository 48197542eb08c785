/* GridSample, with up to four spatial axes. The taps of a chunk of points are found once, and then
 * applied to every channel. */
#include "base/threads.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"
#include "ops/sampling.h"

enum { MOST_AXES = 4, MOST_LENGTH = 1 << 23 };

typedef struct grid_sampling {
    int rank; /* of the space */
    grid_axis axes[MOST_AXES];
    size_t axis_taps, point_taps;
    size_t channels, pixels, points, chunks, worker_size;
    const struct copy *repack; /* if any, into the scratch memory after the threads' */
} grid_sampling;

typedef struct grid_workspace {
    grid_taps located[MOST_AXES];
    float coordinates[GRID_CHUNK];
    uint32_t starts[GRID_CHUNK + 1];
    tap taps[];
} grid_workspace;

static ov_status_e grid_sample_infer(node *n) {
    const shape *x = &n->in[0]->shape, *grid = &n->in[1]->shape;
    shape *y = &n->out[0]->shape;
    TRY(expect_rank(n->in[0], "data", 3, 2 + MOST_AXES));
    TRY(expect_rank(n->in[1], "grid", 3, 2 + MOST_AXES));
    if (!type_is_real(n->in[1]->type))
        return fail(PARAMETER_MISMATCH, "expected a grid of real numbers, got %s",
                    type_name(n->in[1]->type));
    TRY(shape_of_rank(x->rank == UNKNOWN ? grid->rank : x->rank, y));
    if (y->rank == UNKNOWN) return OK;
    y->dims[0] = shape_dim(x, 0);
    y->dims[1] = shape_dim(x, 1);
    if (grid->rank == UNKNOWN) return OK;
    int64_t space = y->rank - 2;
    if (grid->rank != y->rank || !dim_merge(&y->dims[0], grid->dims[0]) ||
        !dim_merge(&space, shape_dim(grid, -1)))
        return fail(PARAMETER_MISMATCH,
                    "expected a grid [N,...,%d] of rank %d for the data %s, got %s", y->rank - 2,
                    y->rank, SHAPE_TEXT(x), SHAPE_TEXT(grid));
    for (int i = 2; i < y->rank; i++) y->dims[i] = grid->dims[i - 1];
    return OK;
}

static ov_status_e grid_sample_prepare(step *s) {
    const node *n = s->node;
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    grid_sampling *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const grid_mode mode = (grid_mode)attr_choice(n, "mode");
    p->rank = x->rank - 2;
    p->axis_taps = mode == GRID_NEAREST ? 1 : mode == GRID_LINEAR ? 2 : 4;
    p->point_taps = 1;
    p->pixels = shape_span(x, 2, x->rank);
    for (int i = 0; i < p->rank; i++) {
        if (x->dims[2 + i] > MOST_LENGTH || p->pixels > UINT32_MAX)
            return fail(NOT_IMPLEMENTED, "the data %s is too large to sample in f32",
                        SHAPE_TEXT(x));
        p->axes[i] =
            (grid_axis){(int32_t)x->dims[2 + i], mode, (grid_padding)attr_choice(n, "padding_mode"),
                        attr_bool(n, "align_corners")};
        p->point_taps *= p->axis_taps;
    }
    if (p->pixels == 0)
        return fail(PARAMETER_MISMATCH, "cannot sample the empty data %s", SHAPE_TEXT(x));
    p->channels = (size_t)x->dims[1];
    p->points = shape_span(y, 2, y->rank);
    p->chunks = div_up(p->points, GRID_CHUNK);
    p->worker_size =
        round_up(sizeof(grid_workspace) + GRID_CHUNK * p->point_taps * sizeof(tap), MEM_ALIGNMENT);
    s->scratch_size = p->worker_size * (size_t)s->threads;
    if (sampling_prefers_channels_last(p->channels,
                                       (double)(p->points * p->point_taps) / (double)p->pixels)) {
        TRY(copy_channels_last(s, &p->repack));
        s->scratch_size += value_bytes(n->in[0]);
    }
    s->params = p;
    return OK;
}

/* Lists a point's taps that lie inside: the product of those on each axis. */
HOT static size_t list_taps(const grid_sampling *p, const grid_workspace *w, size_t point,
                            tap *out) {
    tap outer[GRID_MOST_TAPS * GRID_MOST_TAPS * GRID_MOST_TAPS];
    size_t count = 1;
    out[0] = (tap){0, 1};
    for (int axis = 0; axis < p->rank; axis++) {
        const size_t outer_count = count;
        for (size_t k = 0; k < outer_count; k++) outer[k] = out[k];
        count = 0;
        for (size_t k = 0; k < outer_count; k++)
            for (size_t t = 0; t < p->axis_taps; t++) {
                const int32_t index = w->located[axis].index[t][point];
                out[count] =
                    (tap){outer[k].offset * (uint32_t)p->axes[axis].length + (uint32_t)index,
                          outer[k].weight * w->located[axis].weight[t][point]};
                count += index >= 0;
            }
    }
    return count;
}

/* The same for a bilinear image, where most time goes. */
static inline size_t list_four_taps(const grid_sampling *p, const grid_workspace *w, size_t point,
                                    tap *out) {
    size_t count = 0;
    _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++) {
        const int32_t y = w->located[0].index[k / 2][point], x = w->located[1].index[k % 2][point];
        out[count] = (tap){(uint32_t)y * (uint32_t)p->axes[1].length + (uint32_t)x,
                           w->located[0].weight[k / 2][point] * w->located[1].weight[k % 2][point]};
        count += (x | y) >= 0;
    }
    return count;
}

/* A grid lists each point's coordinates innermost axis first. */
HOT static void locate_points(const step *s, size_t first, size_t count, grid_workspace *w) {
    const grid_sampling *p = s->params;
    const element_type type = s->node->in[1]->type;
    const size_t rank = (size_t)p->rank;
    for (size_t i = count; i < GRID_CHUNK; i++) w->coordinates[i] = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        for (size_t i = 0, at = first * rank + rank - 1 - axis; i < count; i++, at += rank)
            w->coordinates[i] = type == F32 ? ((const float *)s->in[1])[at]
                                            : (float)element_get_real(type, s->in[1], at);
        resample_kernels_get()->locate(&p->axes[axis], w->coordinates, &w->located[axis]);
    }
    const bool bilinear = rank == 2 && p->axis_taps == 2;
    uint32_t taps = w->starts[0] = 0;
    for (size_t i = 0; i < count; i++) {
        taps += (uint32_t)(bilinear ? list_four_taps(p, w, i, w->taps + taps)
                                    : list_taps(p, w, i, w->taps + taps));
        w->starts[i + 1] = taps;
    }
}

static void *repacked(const step *s) {
    return (char *)s->scratch +
           ((const grid_sampling *)s->params)->worker_size * (size_t)s->threads;
}

HOT static void sample_chunks(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const grid_sampling *p = s->params;
    grid_workspace *w = (void *)((char *)s->scratch + (size_t)worker * p->worker_size);
    const float *data = p->repack ? repacked(s) : s->in[0];
    for (size_t item = first; item < last; item++) {
        const size_t image = item / p->chunks, start = item % p->chunks * GRID_CHUNK;
        const size_t count = min_size(GRID_CHUNK, p->points - start);
        locate_points(s, image * p->points + start, count, w);
        sampling_apply(&(sampling){count, p->channels, p->pixels, p->points, w->starts, w->taps,
                                   p->repack != NULL},
                       data + image * p->channels * p->pixels,
                       (float *)s->out[0] + image * p->channels * p->points + start);
    }
}

static ov_status_e grid_sample_run(const step *s) {
    const grid_sampling *p = s->params;
    copy_run_list(s, p->repack, (void *[]){repacked(s)});
    const double cost =
        0.3 * (double)(min_size(GRID_CHUNK, p->points) * p->point_taps * (p->channels + 3));
    parallel_for(s->threads, (size_t)s->node->out[0]->shape.dims[0] * p->chunks, cost,
                 sample_chunks, s);
    return OK;
}

OP_DEFINE(op_grid_sample) = {
    .name = "GridSample",
    .opset = 9,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("align_corners", false),
                    A_CHOICE("mode", "bilinear", "bilinear|bicubic|nearest"),
                    A_CHOICE("padding_mode", "zeros", "zeros|border|reflection")),
    .native_types = TYPE_BIT(F32),
    .infer = grid_sample_infer,
    .prepare = grid_sample_prepare,
    .run = grid_sample_run,
};
