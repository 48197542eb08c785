/* Pad and Roll: on each axis, the output is a few segments of the input. */
#include "base/walker.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { CONSTANT, EDGE, REFLECT, SYMMETRIC, WRAP };

/* How one axis of the output reads the input: coordinate i reads `first + i`, brought into the
 * range low..low+length-1 by the mode. */
typedef struct axis_map {
    int mode;
    int64_t first, low, length;
} axis_map;

typedef struct segment {
    int64_t to, from, step, length;
} segment;

static int64_t modulo(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

/* The longest segment that starts at output coordinate `to` and ends by `end`. */
static segment segment_at(const axis_map *m, int64_t to, int64_t end) {
    const int64_t n = m->length, at = m->first + to - m->low;
    segment s = {.to = to, .length = end - to};
    int64_t most = s.length;
    if (n > 1 && m->mode == EDGE) {
        s.from = at < 0 ? 0 : at < n ? at : n - 1;
        s.step = at >= 0 && at < n;
        if (at < n) most = at < 0 ? -at : n - at;
    } else if (n > 1) {
        const int64_t period = m->mode == WRAP ? n : m->mode == REFLECT ? 2 * n - 2 : 2 * n;
        const int64_t phase = modulo(at, period);
        s.from = phase < n ? phase : period - phase - (m->mode == SYMMETRIC);
        s.step = phase < n ? 1 : -1;
        most = phase < n ? n - phase : period - phase;
    }
    s.from += m->low;
    if (most < s.length) s.length = most;
    return s;
}

/* Adds a copy for each combination of one segment from every axis. */
static ov_status_e copy_segments(step *s, const axis_map *maps) {
    const shape *x = &s->node->in[0]->shape, *y = &s->node->out[0]->shape;
    segment now[MAX_RANK];
    for (int i = 0; i < y->rank; i++) now[i] = segment_at(&maps[i], 0, y->dims[i]);
    for (size_t copies = 0; copies < MAX_COPIES; copies++) {
        region r;
        region_between(&r, y, y, x);
        for (int i = 0; i < y->rank; i++) {
            r.dims[i] = now[i].length;
            r.to_offset += now[i].to * r.to[i];
            r.from_offset += now[i].from * r.from[i];
            r.from[i] *= now[i].step;
        }
        TRY(copy_add(s, &r));
        int axis = y->rank - 1;
        for (; axis >= 0; axis--) {
            const int64_t next = (now[axis].to + now[axis].length) % y->dims[axis];
            now[axis] = segment_at(&maps[axis], next, y->dims[axis]);
            if (next) break;
        }
        if (axis < 0) return OK;
    }
    return fail(NOT_IMPLEMENTED, "%s is made of more than %d pieces of %s", SHAPE_TEXT(y),
                MAX_COPIES, SHAPE_TEXT(x));
}

static ov_status_e read_margins(const node *n, int_list *before, int_list *after) {
    const int rank = n->in[0]->shape.rank;
    TRY(int_list_read_exactly(n->in[1], "first margins", rank, before));
    return int_list_read_exactly(n->in[2], "last margins", rank == UNKNOWN ? before->count : rank,
                                 after);
}

static int64_t cropped(int64_t margin) { return margin < 0 ? -margin : 0; }

/* Negative margins crop. The mirroring modes and `edge` extend the whole input and crop afterwards,
 * as OpenVINO does; `wrap` repeats what is left, as ONNX does. */
static axis_map pad_map(int mode, int64_t dim, int64_t before, int64_t after) {
    axis_map m = {.mode = mode, .first = -before, .length = dim};
    if (mode == WRAP) {
        m.low = cropped(before);
        m.length -= m.low + cropped(after);
    }
    return m;
}

static ov_status_e pad_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    const int mode = attr_choice(n, "pad_mode");
    int_list before, after;
    TRY(read_margins(n, &before, &after));
    if (n->in_count > 3 && mode == CONSTANT) {
        TRY(expect_type(n->in[3], "value", n->in[0]->type));
        if (shape_is_static(&n->in[3]->shape) && value_count(n->in[3]) != 1)
            return fail(PARAMETER_MISMATCH, "expected one value to pad with, got the shape %s",
                        SHAPE_TEXT(&n->in[3]->shape));
    }
    TRY(shape_of_rank(x->rank == UNKNOWN ? before.count : x->rank, y));
    for (int i = 0; i < y->rank; i++) {
        if (!int_list_has(&before, i) || !int_list_has(&after, i)) continue;
        TRY(dim_pad(shape_dim(x, i), before.at[i], after.at[i], &y->dims[i]));
        if (mode != CONSTANT && y->dims[i] > 0 &&
            pad_map(mode, x->dims[i], before.at[i], after.at[i]).length <= 0)
            return fail(PARAMETER_MISMATCH, "axis %d of %s leaves nothing to pad with in %s mode",
                        i, SHAPE_TEXT(x), attr_text(n, "pad_mode"));
    }
    return OK;
}

/* Fills the margins of each axis, within what earlier axes keep, and then copies what is kept. */
static ov_status_e pad_with_constant(step *s, const int_list *before) {
    const shape *x = &s->node->in[0]->shape, *y = &s->node->out[0]->shape;
    region fill, kept;
    region_between(&fill, y, y, NULL);
    region_between(&kept, y, y, x);
    fill.input = s->node->in_count > 3 ? 3 : COPY_FILL;
    for (int i = 0; i < y->rank; i++) {
        const int64_t dim = y->dims[i], margin = before->at[i], stop = margin + x->dims[i];
        const int64_t first = margin < 0 ? 0 : margin < dim ? margin : dim;
        const int64_t last = stop < first ? first : stop < dim ? stop : dim;
        fill.dims[i] = first;
        if (first) TRY(copy_add(s, &fill));
        fill.dims[i] = dim - last;
        fill.to_offset += last * fill.to[i];
        if (last < dim) TRY(copy_add(s, &fill));
        if (first == last) return OK;
        fill.dims[i] = kept.dims[i] = last - first;
        fill.to_offset = kept.to_offset += first * kept.to[i];
        kept.from_offset += cropped(margin) * kept.from[i];
    }
    return s->params ? copy_add(s, &kept) : copy_whole(s, &kept);
}

static ov_status_e pad_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    const int mode = attr_choice(s->node, "pad_mode");
    int_list before, after;
    TRY(read_margins(s->node, &before, &after));
    if (mode == CONSTANT) return pad_with_constant(s, &before);
    axis_map maps[MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        maps[i] = pad_map(mode, x->dims[i], before.at[i], after.at[i]);
    return copy_segments(s, maps);
}

OP_DEFINE(op_pad) = {
    .name = "Pad",
    .opset = 12,
    .min_inputs = 3,
    .max_inputs = 4,
    .attrs = SCHEMA(A_CHOICE("pad_mode", "constant", "constant|edge|reflect|symmetric|wrap")),
    .shape_inputs = INPUT(1) | INPUT(2),
    .moved_inputs = INPUT(0) | INPUT(3),
    .infer = pad_infer,
    .prepare = pad_prepare,
    COPYING_OP,
};

/* One shift may serve all axes, and shifts of one axis add up. */
static ov_status_e read_shifts(const node *n, int_list *shifts, int_list *axes) {
    uint32_t named;
    TRY(int_list_read_axes(n->in[2], n->in[0]->shape.rank, true, axes, &named));
    TRY(int_list_read(n->in[1], "shifts", shifts));
    return shifts->count == 1 ? OK : int_list_read_exactly(n->in[1], "shifts", axes->count, shifts);
}

static ov_status_e roll_infer(node *n) {
    int_list shifts, axes;
    n->out[0]->shape = n->in[0]->shape;
    return n->in[0]->shape.rank == UNKNOWN ? OK : read_shifts(n, &shifts, &axes);
}

static ov_status_e roll_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    int_list shifts, axes;
    TRY(read_shifts(s->node, &shifts, &axes));
    axis_map maps[MAX_RANK];
    for (int i = 0; i < x->rank; i++) maps[i] = (axis_map){.mode = WRAP, .length = x->dims[i]};
    for (int i = 0; i < axes.count; i++)
        maps[axes.at[i]].first -= shifts.at[shifts.count == 1 ? 0 : i] % x->dims[axes.at[i]];
    return copy_segments(s, maps);
}

OP_DEFINE(op_roll) = {
    .name = "Roll",
    .opset = 7,
    .min_inputs = 3,
    .max_inputs = 3,
    .shape_inputs = INPUT(1) | INPUT(2),
    .moved_inputs = INPUT(0),
    .infer = roll_infer,
    .prepare = roll_prepare,
    COPYING_OP,
};
