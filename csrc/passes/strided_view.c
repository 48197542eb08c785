#include "passes/strided_view.h"

#include <math.h>

#include "base/walker.h"
#include "ops/math.h"
#include "ops/movement.h"

enum { MOST_STEPS = 12, MOST_RUNS = MAX_RANK };

strided_view strided_view_plain(const value *v) {
    strided_view view = {.base = v, .scale = 1};
    index_strides(&v->shape, view.strides);
    return view;
}

bool node_scales(const node *n, const value **x, double *factor) {
    if (n->op != &op_multiply && n->op != &op_divide) return false;
    const int side = n->op == &op_multiply && n->in[0]->data && value_count(n->in[0]) == 1;
    *x = n->in[side];
    if (!value_as_real(n->in[!side], factor) || !shape_equal(&(*x)->shape, &n->out[0]->shape))
        return false;
    if (n->op == &op_divide) *factor = 1 / *factor;
    return isfinite(*factor);
}

static bool read_axis(const value *axes, size_t index, int rank, int *axis) {
    int64_t given;
    return value_int_at(axes, index, &given) && shape_axis(rank, given, axis) == OK;
}

static bool slice_starts(const node *n, int64_t *starts) {
    const shape *whole = &n->in[0]->shape;
    for (size_t i = 0; i < value_count(n->in[1]); i++) {
        int axis = (int)i;
        int64_t start, stride;
        if (n->in_count > 4 && !read_axis(n->in[4], i, whole->rank, &axis)) return false;
        if (!value_int_at(n->in[1], i, &start) || !value_int_at(n->in[3], i, &stride) ||
            stride != 1)
            return false;
        starts[axis] = start >= 0                   ? start
                       : start > -whole->dims[axis] ? start + whole->dims[axis]
                                                    : 0;
    }
    return true;
}

bool value_is_box(const value *v, int64_t *starts, shape *lengths) {
    const node *n = v->producer;
    if (!n->in_count || !shape_is_static(&v->shape) || !value_count(v)) return false;
    const shape *whole = &n->in[0]->shape;
    int axis;
    for (int i = 0; i < whole->rank; i++) starts[i] = 0;
    *lengths = v->shape;
    if (n->op == &op_slice) return slice_starts(n, starts);
    if ((n->op == &op_split || n->op == &op_variadic_split) &&
        read_axis(n->in[1], 0, whole->rank, &axis)) {
        for (size_t i = 0; i < v->port; i++) starts[axis] += n->out[i]->shape.dims[axis];
        return true;
    }
    if (n->op != &op_gather || value_count(n->in[1]) != 1 || attr_int(n, "batch_dims") != 0)
        return false;
    if (!read_axis(n->in[2], 0, whole->rank, &axis) || !value_int_at(n->in[1], 0, &starts[axis]))
        return false;
    if (starts[axis] < 0) starts[axis] += whole->dims[axis];
    *lengths = *whole;
    lengths->dims[axis] = 1;
    return starts[axis] >= 0 && starts[axis] < whole->dims[axis];
}

/* A value's elements in row-major order, as nested runs, innermost first. An axis may take several,
 * as when batch and heads are merged for a moment. */
typedef struct runs {
    strided_view view; /* without its strides */
    int count;
    struct run {
        int64_t length, stride;
    } items[MOST_RUNS];
} runs;

static runs plain_runs(const value *v) {
    return (runs){{.base = v, .scale = 1}, 1, {{(int64_t)value_count(v), 1}}};
}

/* Cuts the runs at the axes of `s`, if they can be: axis i then has runs ends[i + 1]..ends[i]-1. */
static bool cut_runs(runs *r, const shape *s, int *ends) {
    const runs old = *r;
    struct run rest = {1, 0};
    int next = 0;
    ends[s->rank] = r->count = 0;
    for (int axis = s->rank - 1; axis >= 0; ends[axis--] = r->count) {
        for (int64_t left = s->dims[axis]; left > 1;) {
            while (next < old.count &&
                   (rest.length == 1 || old.items[next].stride == rest.stride * rest.length)) {
                if (rest.length == 1) rest.stride = old.items[next].stride;
                rest.length *= old.items[next++].length;
            }
            const int64_t length = rest.length < left ? rest.length : left;
            if (length == 1 || left % length || rest.length % length || r->count == MOST_RUNS)
                return false;
            r->items[r->count++] = (struct run){length, rest.stride};
            rest = (struct run){rest.length / length, rest.stride * length};
            left /= length;
        }
    }
    return true;
}

static bool transpose_runs(runs *r, const node *n) {
    int order[MAX_RANK], ends[MAX_RANK + 1];
    if (!transpose_order(n, order) || !cut_runs(r, &n->in[0]->shape, ends)) return false;
    const runs old = *r;
    r->count = 0;
    for (int axis = n->in[0]->shape.rank - 1; axis >= 0; axis--)
        for (int i = ends[order[axis] + 1]; i < ends[order[axis]]; i++)
            r->items[r->count++] = old.items[i];
    return true;
}

static bool narrow_runs(runs *r, const shape *whole, const int64_t *starts, const shape *lengths) {
    int ends[MAX_RANK + 1];
    if (!cut_runs(r, whole, ends)) return false;
    for (int axis = 0; axis < whole->rank; axis++) {
        if (lengths->dims[axis] == whole->dims[axis]) continue;
        if (ends[axis] - ends[axis + 1] != 1) return false;
        r->view.offset += starts[axis] * r->items[ends[axis + 1]].stride;
        r->items[ends[axis + 1]].length = lengths->dims[axis];
    }
    return true;
}

static runs trace(const value *v, int steps) {
    const node *n = v->producer;
    const value *x = n->in_count ? n->in[0] : NULL;
    double factor = 1;
    int64_t starts[MAX_RANK];
    shape lengths;
    const bool is_box = value_is_box(v, starts, &lengths);
    if (!steps || !x ||
        !(is_box || n->op == &op_transpose || (n->op->flags & OP_VIEW) ||
          node_scales(n, &x, &factor)))
        return plain_runs(v);
    runs r = trace(x, steps - 1);
    r.view.scale *= factor;
    if (n->op == &op_transpose && !transpose_runs(&r, n)) return plain_runs(v);
    return is_box && !narrow_runs(&r, &x->shape, starts, &lengths) ? plain_runs(v) : r;
}

strided_view strided_view_trace(const value *v) {
    runs r = trace(v, MOST_STEPS);
    int ends[MAX_RANK + 1];
    if (!cut_runs(&r, &v->shape, ends)) return strided_view_plain(v);
    for (int axis = 0; axis < v->shape.rank; axis++) {
        if (ends[axis] - ends[axis + 1] > 1) return strided_view_plain(v);
        r.view.strides[axis] = ends[axis] > ends[axis + 1] ? r.items[ends[axis + 1]].stride : 1;
    }
    return r.view;
}

/* The same through single-use views and transposes alone. */
static runs trace_moves(const value *v, int steps, int *transposes) {
    const node *n = v->producer;
    const bool transposed = n->op == &op_transpose;
    if (!steps || !(transposed || (n->op->flags & OP_VIEW))) return plain_runs(v);
    runs r = trace_moves(n->in[0], n->in[0]->uses == 1 ? steps - 1 : 0, transposes);
    const bool follows = !transposed || transpose_runs(&r, n);
    *transposes = follows ? *transposes + transposed : 0;
    return follows ? r : plain_runs(v);
}

permutation permutation_trace(const value *v) {
    permutation p = {0};
    runs r = trace_moves(v, MOST_STEPS, &p.transposes);
    int ends[2];
    /* Cutting along one axis joins the runs that follow each other. */
    if (!cut_runs(&r, &SHAPE((int64_t)value_count(v)), ends)) return (permutation){.base = v};
    p.base = r.view.base;
    p.factors.rank = r.count;
    for (int i = 0; i < r.count; i++) {
        int axis = 0;
        for (int j = 0; j < r.count; j++) axis += r.items[j].stride > r.items[i].stride;
        p.axes[r.count - 1 - i] = axis;
        p.factors.dims[axis] = r.items[i].length;
    }
    return p;
}
