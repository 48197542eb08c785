/* Resizing by weighted sums, in f32. A pass resizes two axes, `down` and an inner one `across`, a
 * row at a time: each source row is converted (and resized, unless there are fewer output rows)
 * once, into a ring that stays in cache. More axes take more passes. */
#include <math.h>

#include "base/threads.h"
#include "ops/resize.h"

enum { LANE_CHANNELS = 8, LONG_PIXEL = 64 };

/* Turns [images, down.in_length, lines, across.in_length, channels] into the same with the output
 * lengths. One of the two filters may have no taps. */
typedef struct pass {
    filter down, across;
    lane_filter lanes; /* `across` again, if it has offsets */
    size_t images, lines, channels;
    size_t in_row, out_row, ring_row; /* in elements */
    element_type from_type, to_type;
    bool across_first, rounds_between;
    size_t from_offset, to_offset; /* of results between passes, in the scratch memory */
    const struct pass *next;
} pass;

typedef struct weighted {
    const pass *first;
    size_t worker_size; /* the scratch memory starts with this much for each thread */
} weighted;

/* A thread's memory. Source row i is kept in slot i % taps. */
typedef struct workspace {
    const float **rows, **slots;
    size_t *held;
    float *ring, *wide, *result;
} workspace;

static size_t aligned_floats(size_t count) {
    return round_up(count, MEM_ALIGNMENT / sizeof(float));
}

/* Lays out a workspace at `memory`, if given, and returns its size. */
static size_t workspace_layout(const pass *p, char *memory, workspace *w) {
    const size_t taps = p->down.taps;
    const bool has_ring = p->from_type != F32 || p->across_first;
    const size_t ring_at = round_up(3 * taps * sizeof(size_t), MEM_ALIGNMENT);
    const size_t wide_at = ring_at + (has_ring ? taps * p->ring_row : 0) * sizeof(float);
    const size_t result_at = wide_at + aligned_floats(p->in_row) * sizeof(float);
    if (memory)
        *w = (workspace){(const float **)memory,      (const float **)memory + taps,
                         (size_t *)memory + 2 * taps, (float *)(memory + ring_at),
                         (float *)(memory + wide_at), (float *)(memory + result_at)};
    return result_at + aligned_floats(p->out_row) * sizeof(float);
}

static filter unchanged(size_t length) {
    return (filter){.in_length = length, .out_length = length};
}

/* Takes the innermost one or two axes that are still to be resized, and updates `x`. */
static ov_status_e plan_pass(step *s, const resizing *r, shape *x, uint32_t *pending, pass *p) {
    int across = 31 - __builtin_clz(*pending), down = -1;
    *pending &= ~(1U << across);
    if (*pending) {
        down = 31 - __builtin_clz(*pending);
        *pending &= ~(1U << down);
    } else if (shape_span(x, across + 1, x->rank) >= LONG_PIXEL) {
        down = across;
        across = -1;
    }
    p->images = down < 0 ? 1 : shape_span(x, 0, down);
    p->down = down < 0 ? unchanged(shape_span(x, 0, across)) : r->axes[down];
    p->lines = down < 0 || across < 0 ? 1 : shape_span(x, down + 1, across);
    p->across = across < 0 ? unchanged(1) : r->axes[across];
    p->channels = shape_span(x, (across < 0 ? down : across) + 1, x->rank);
    if (down >= 0) x->dims[down] = (int64_t)p->down.out_length;
    if (across >= 0) x->dims[across] = (int64_t)p->across.out_length;
    TRY(shape_check(x));

    p->in_row = p->lines * p->across.in_length * p->channels;
    p->out_row = p->lines * p->across.out_length * p->channels;
    p->rounds_between = r->rounds_between && p->from_type != F32 && down >= 0;
    p->across_first = across >= 0 && (p->rounds_between || p->down.out_length >= p->down.in_length);
    p->ring_row = aligned_floats(p->across_first ? p->out_row : p->in_row);
    size_t ring_count;
    if (!checked_mul(p->ring_row, p->down.taps, &ring_count) || ring_count > (size_t)MAX_ELEMENTS)
        return fail_no_memory();
    const bool far_apart =
        p->channels * p->across.taps >= 4 && p->across.in_length > 2 * p->across.out_length;
    if (across < 0 || p->channels >= LANE_CHANNELS || far_apart) return OK;
    return lane_filter_build(s, &p->across, p->channels, &p->lanes);
}

ov_status_e resize_weighted_prepare(step *s, const resizing *r, const void **params) {
    const element_type type = s->node->in[0]->type;
    shape x = s->node->in[0]->shape;
    uint32_t pending = 0;
    for (int i = 0; i < x.rank; i++) pending |= (uint32_t)(r->axes[i].taps != 0) << i;
    weighted *all = step_alloc(s, 1, sizeof *all);
    if (!all) return fail_no_memory();
    *params = all;
    size_t between = 0;
    for (pass *previous = NULL, *p; pending; previous = p) {
        p = step_alloc(s, 1, sizeof *p);
        if (!p) return fail_no_memory();
        *(previous ? &previous->next : &all->first) = p;
        p->from_type = previous ? F32 : type;
        p->from_offset = previous ? previous->to_offset : 0;
        TRY(plan_pass(s, r, &x, &pending, p));
        p->to_type = pending ? F32 : type;
        p->to_offset = between;
        if (pending) between += aligned_floats(shape_count(&x)) * sizeof(float);
        all->worker_size = max_size(all->worker_size, workspace_layout(p, NULL, NULL));
    }
    s->scratch_size = all->worker_size * (size_t)s->threads + between;
    return OK;
}

typedef struct pass_job {
    const pass *pass;
    const resample_kernels *kernels;
    const char *from;
    char *to, *scratch;
    size_t worker_size;
} pass_job;

static uint8_t byte_offset(element_type type) { return type == I8 ? 128 : 0; }

/* Source row `row` as floats: in place, or converted into `space`. */
static const float *load_row(const pass_job *job, size_t row, float *space) {
    const pass *p = job->pass;
    const void *from = job->from + row * p->in_row * type_size(p->from_type);
    if (p->from_type == F32) return from;
    if (p->from_type == U8 || p->from_type == I8)
        job->kernels->from_bytes(p->in_row, from, byte_offset(p->from_type), space);
    else
        for (size_t i = 0; i < p->in_row; i++)
            space[i] = (float)element_get_real(p->from_type, from, i);
    return space;
}

static void store_row(const pass_job *job, const float *from, void *to) {
    const element_type type = job->pass->to_type;
    const size_t count = job->pass->out_row;
    if (type == U8 || type == I8) {
        job->kernels->to_bytes(count, from, byte_offset(type), to);
        return;
    }
    const double span = ldexp(1, (int)type_bits(type)),
                 least = type_in(type, TYPES_SIGNED) ? -span / 2 : 0;
    for (size_t i = 0; i < count; i++)
        element_set_real(type, to, i,
                         type_is_real(type) ? from[i]
                                            : fmin(fmax(rintf(from[i]), least), least + span - 1));
}

static void resize_across(const pass_job *job, const float *from, float *to) {
    const pass *p = job->pass;
    for (size_t line = 0; line < p->lines; line++) {
        const float *source = from + line * p->across.in_length * p->channels;
        float *target = to + line * p->across.out_length * p->channels;
        if (p->lanes.offsets)
            job->kernels->filter_lanes(&p->lanes, source, target);
        else
            job->kernels->filter_pixels(&p->across, p->channels, source, target);
    }
}

/* A source row, ready for the sum down the image. */
static const float *ring_row(const pass_job *job, const workspace *w, size_t row, size_t slot) {
    const pass *p = job->pass;
    if (w->held[slot] == row) return w->slots[slot];
    w->held[slot] = row;
    if (p->from_type == F32 && !p->across_first) return w->slots[slot] = load_row(job, row, NULL);
    float *space = w->ring + slot * p->ring_row;
    const float *source = load_row(job, row, p->across_first ? w->wide : space);
    if (p->across_first) resize_across(job, source, space);
    if (p->across_first && p->rounds_between)
        job->kernels->round_as_bytes(p->out_row, byte_offset(p->from_type), space);
    return w->slots[slot] = space;
}

static void resize_down(const pass_job *job, const workspace *w, size_t image, size_t y,
                        float *to) {
    const pass *p = job->pass;
    const size_t taps = p->down.taps, first = (size_t)p->down.first[y];
    for (size_t t = 0, slot = taps == 2 ? first & 1 : first % taps; t < taps; t++) {
        w->rows[t] = ring_row(job, w, image * p->down.in_length + first + t, slot);
        if (++slot == taps) slot = 0;
    }
    const bool across_last = p->across.taps && !p->across_first;
    job->kernels->blend_rows(across_last ? p->in_row : p->out_row, taps, w->rows,
                             p->down.weights + y * taps, across_last ? w->wide : to);
    if (across_last) resize_across(job, w->wide, to);
}

HOT static void resize_rows(const void *context, size_t first, size_t last, int worker) {
    const pass_job *job = context;
    const pass *p = job->pass;
    workspace w = {0};
    workspace_layout(p, job->scratch + (size_t)worker * job->worker_size, &w);
    for (size_t t = 0; t < p->down.taps; t++) w.held[t] = SIZE_MAX;
    const size_t row_size = p->out_row * type_size(p->to_type);
    size_t image = first / p->down.out_length, y = first % p->down.out_length;
    for (size_t row = first; row < last; row++) {
        void *to = job->to + row * row_size;
        float *result = p->to_type == F32 ? to : w.result;
        if (p->down.taps)
            resize_down(job, &w, image, y, result);
        else
            resize_across(job, load_row(job, row, w.wide), result);
        if (p->to_type != F32) store_row(job, result, to);
        if (++y == p->down.out_length) {
            y = 0;
            image++;
        }
    }
}

void resize_weighted_run(const step *s, const void *params) {
    const weighted *all = params;
    char *between = (char *)s->scratch + all->worker_size * (size_t)s->threads;
    for (const pass *p = all->first; p; p = p->next) {
        const pass_job job = {p,
                              resample_kernels_get(),
                              p == all->first ? s->in[0] : between + p->from_offset,
                              p->next ? between + p->to_offset : s->out[0],
                              s->scratch,
                              all->worker_size};
        const double cost =
            10 + 0.05 * (double)(p->in_row + p->out_row) * (double)(p->down.taps + 1);
        parallel_for(s->threads, p->images * p->down.out_length, cost, resize_rows, &job);
    }
}
