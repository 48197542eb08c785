#include "ops/copy.h"

#include <string.h>

#include "base/threads.h"
#include "base/walker.h"
#include "kernels/copy_kernels.h"

enum { TO, FROM };
enum { PIECE_BYTES = 1 << 15, PIECE_GRAIN = 64, SHARED_BYTES = 1 << 15 };
static const double NS_PER_BYTE = 0.025, NS_PER_BLOCK = 0.2;

/* One region: a plane for the kernel, repeated over the remaining axes. */
typedef struct copy {
    plane_fn kernel;
    plane plane;
    const walker *outer; /* NULL if there is one plane */
    ptrdiff_t to_offset, from_offset;
    int input, output;
    uint64_t fill;
    /* For threads, each plane is cut on one axis into pieces. There are none if it is too small. */
    int cut_axis;
    size_t pieces, piece_length;
    double piece_cost;
    struct copy *next, *last; /* `last` is kept in the first one alone */
} copy;

void region_init(region *r) {
    r->input = r->output = r->rank = 0;
    r->to_offset = r->from_offset = 0;
    r->fill = 0;
}

void region_between(region *r, const shape *dims, const shape *to, const shape *from) {
    region_init(r);
    r->rank = dims->rank;
    memcpy(r->dims, dims->dims, (size_t)r->rank * sizeof *r->dims);
    index_strides(to, r->to);
    if (from)
        index_strides(from, r->from);
    else
        memset(r->from, 0, (size_t)r->rank * sizeof *r->from);
}

/* Moves an axis of the walker into the plane. */
static void take_axis(walker *w, int axis, plane *p, int plane_axis) {
    p->length[plane_axis] = w->dims[axis];
    p->to[plane_axis] = w->strides[axis][TO];
    p->from[plane_axis] = w->strides[axis][FROM];
    walker_remove_axis(w, axis);
}

/* Takes the three axes that the kernel loops over. Where the source is contiguous along another
 * axis than the destination, that one gives the rows, so that whole cache lines are read. */
static void take_plane(walker *w, plane *p) {
    *p = (plane){.length = {1}, .to = {1}, .from = {1}};
    if (w->strides[0][TO] == 1 && w->strides[0][FROM] == 1) take_axis(w, 0, p, PLANE_BYTES);
    take_axis(w, 0, p, PLANE_COLUMNS);
    const ptrdiff_t block = (ptrdiff_t)p->length[PLANE_BYTES];
    int rows = 0;
    if (block < 64 && p->from[PLANE_COLUMNS] != 0)
        for (int axis = w->rank - 1; axis >= 0; axis--)
            if (w->strides[axis][FROM] == block) rows = axis;
    take_axis(w, rows, p, PLANE_ROWS);
}

static void plan_pieces(copy *c, size_t planes) {
    const size_t *length = c->plane.length;
    const size_t blocks = length[PLANE_ROWS] * length[PLANE_COLUMNS];
    const size_t bytes = blocks * length[PLANE_BYTES];
    if (bytes * planes < SHARED_BYTES) return;
    int axis = PLANE_ROWS;
    while (axis > PLANE_BYTES && length[axis] < PLANE_CUTTABLE) axis--;
    c->cut_axis = axis;
    c->piece_length = length[axis];
    if (length[axis] >= PLANE_CUTTABLE && (axis != PLANE_BYTES || blocks == 1)) {
        const size_t wanted = div_up(length[axis], div_up(bytes, PIECE_BYTES));
        c->piece_length = round_up(wanted, PIECE_GRAIN);
    } else if (length[PLANE_BYTES] >= 64) {
        c->cut_axis = axis = length[PLANE_ROWS] > 1 ? PLANE_ROWS : PLANE_COLUMNS;
        c->piece_length = 1;
    }
    c->pieces = div_up(length[axis], c->piece_length);
    c->piece_cost =
        ((double)bytes * NS_PER_BYTE + (double)blocks * NS_PER_BLOCK) / (double)c->pieces;
}

static ov_status_e walk_region(const region *r, ptrdiff_t size, walker *w) {
    walker_init(w, 2);
    walker_add_outer(w, (size_t)size, (ptrdiff_t[]){1, 1});
    for (int i = r->rank - 1; i >= 0; i--) {
        if (r->dims[i] == 1) continue;
        if (w->rank > MAX_RANK)
            return fail(NOT_IMPLEMENTED, "the copy runs over more than %d axes", MAX_RANK);
        walker_add_outer(w, (size_t)r->dims[i], (ptrdiff_t[]){r->to[i] * size, r->from[i] * size});
    }
    return OK;
}

static ov_status_e add_walked(step *s, const region *r, ptrdiff_t size, walker *w) {
    if (w->count == 0) return OK;
    copy *c = step_alloc(s, 1, sizeof *c);
    if (!c) return fail_no_memory();
    take_plane(w, &c->plane);
    if (w->count > 1 && !(c->outer = arena_copy(s->memory, w, 1, sizeof *w)))
        return fail_no_memory();
    c->kernel = copy_kernels_get()->choose(&c->plane);
    c->to_offset = r->to_offset * size;
    c->from_offset = r->from_offset * size;
    c->input = r->input;
    c->output = r->output;
    c->fill = r->fill;
    if (s->threads > 1) plan_pieces(c, w->count);

    copy *first = (copy *)s->params;
    if (first)
        first->last->next = c;
    else
        s->params = first = c;
    first->last = c;
    return OK;
}

ov_status_e copy_add(step *s, const region *r) {
    const ptrdiff_t size = (ptrdiff_t)type_size(s->node->out[r->output]->type);
    walker w;
    TRY(walk_region(r, size, &w));
    return add_walked(s, r, size, &w);
}

ov_status_e copy_whole(step *s, region *r) {
    const ptrdiff_t size = (ptrdiff_t)type_size(s->node->out[0]->type);
    int64_t stride = 1;
    for (int i = r->rank - 1; i >= 0; stride *= r->dims[i--]) r->to[i] = stride;
    walker w;
    TRY(walk_region(r, size, &w));
    if (r->input == 0 && (w.count == 1 || (w.rank == 1 && w.strides[0][FROM] == 1)))
        return step_view(s, 0, (size_t)(r->from_offset * size));
    return add_walked(s, r, size, &w);
}

typedef struct copy_job {
    const copy *copy;
    char *to;
    const char *from;
} copy_job;

/* Copies `p`, which starts `skipped` along the cut axis, in planes first..last-1. */
static void copy_planes(const copy_job *job, const plane *p, size_t skipped, size_t first,
                        size_t last) {
    const copy *c = job->copy;
    char *to = job->to + (ptrdiff_t)skipped * p->to[c->cut_axis];
    const char *from = job->from + (ptrdiff_t)skipped * p->from[c->cut_axis];
    if (!c->outer) {
        c->kernel(p, to, from);
        return;
    }
    const ptrdiff_t *stride = c->outer->strides[0];
    walk at;
    for (walk_start(&at, c->outer, first, last); at.length; walk_next(&at))
        for (ptrdiff_t i = 0; i < (ptrdiff_t)at.length; i++)
            c->kernel(p, to + (at.offset[TO] + i * stride[TO]),
                      from + (at.offset[FROM] + i * stride[FROM]));
}

static void copy_pieces(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const copy_job *job = context;
    const copy *c = job->copy;
    while (first < last) {
        const size_t index = first / c->pieces, piece = first % c->pieces;
        const size_t whole = piece ? 0 : (last - first) / c->pieces;
        if (whole) {
            copy_planes(job, &c->plane, 0, index, index + whole);
            first += whole * c->pieces;
            continue;
        }
        const size_t count = min_size(last - first, c->pieces - piece);
        const size_t skipped = piece * c->piece_length;
        plane part = c->plane;
        part.length[c->cut_axis] =
            min_size(count * c->piece_length, part.length[c->cut_axis] - skipped);
        copy_planes(job, &part, skipped, index, index + 1);
        first += count;
    }
}

void copy_run_list(const step *s, const copy *list, void *const *out) {
    for (const copy *c = list; c; c = c->next) {
        const char *from = c->input == COPY_FILL ? (const void *)&c->fill : s->in[c->input];
        const copy_job job = {c, (char *)out[c->output] + c->to_offset, from + c->from_offset};
        const size_t planes = c->outer ? c->outer->count : 1;
        if (c->pieces)
            parallel_for(s->threads, planes * c->pieces, c->piece_cost, copy_pieces, &job);
        else
            copy_planes(&job, &c->plane, 0, 0, planes);
    }
}

ov_status_e copy_run(const step *s) {
    copy_run_list(s, s->params, s->out);
    return OK;
}

const copy *copy_take(step *s) {
    const copy *list = s->params;
    s->params = NULL;
    return list;
}

ov_status_e copy_channels_last(step *s, const copy **list) {
    const shape *x = &s->node->in[0]->shape;
    const int64_t channels = x->dims[1], pixels = (int64_t)shape_span(x, 2, x->rank);
    const shape y = SHAPE(x->dims[0], pixels, channels);
    region r;
    region_between(&r, &y, &y, &y);
    r.from[1] = 1;
    r.from[2] = pixels;
    TRY(copy_add(s, &r));
    *list = copy_take(s);
    return OK;
}

void copy_bytes(int threads, void *to, const void *from, size_t size) {
    copy c = {.plane = {.length = {size, 1, 1}, .to = {1}, .from = {1}}};
    if (threads > 1) plan_pieces(&c, 1);
    if (c.pieces) {
        c.kernel = copy_kernels_get()->choose(&c.plane);
        parallel_for(threads, c.pieces, c.piece_cost, copy_pieces, &(copy_job){&c, to, from});
    } else if (size) {
        memcpy(to, from, size);
    }
}
