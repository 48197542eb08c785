#include "formats/build.h"

node *emit(graph *g, const char *op, value *const *in, size_t in_count, const attr *attrs) {
    const op_def *def = op_find(op);
    if (!def) return REFUSE(g, NOT_IMPLEMENTED, "there is no %s op", op)->producer;
    return graph_add(g, def, in, in_count, attrs);
}

value *emit_unary(graph *g, const char *op, value *x) { return EMIT(g, op, x); }

value *emit_binary(graph *g, const char *op, value *a, value *b) { return EMIT(g, op, a, b); }

value *scalar_like(graph *g, const value *like, double x) {
    return graph_add_scalar(g, like->type, x);
}

value *emit_with_scalar(graph *g, const char *op, value *a, double b) {
    return emit_binary(g, op, a, scalar_like(g, a, b));
}

value *emit_add(graph *g, value *a, value *b) { return emit_binary(g, "Add", a, b); }

value *emit_subtract(graph *g, value *a, value *b) { return emit_binary(g, "Subtract", a, b); }

value *emit_multiply(graph *g, value *a, value *b) { return emit_binary(g, "Multiply", a, b); }

value *emit_divide(graph *g, value *a, value *b) { return emit_binary(g, "Divide", a, b); }

value *emit_scale(graph *g, value *x, double factor) {
    return factor == 1 ? x : emit_with_scalar(g, "Multiply", x, factor);
}

value *emit_select(graph *g, value *condition, value *then, value *otherwise) {
    return EMIT(g, "Select", condition, then, otherwise);
}

value *emit_clamp(graph *g, value *x, double low, double high) {
    return EMIT_WITH(g, "Clamp", ATTRS(A_REAL("min", low), A_REAL("max", high)), x);
}

value *emit_matmul(graph *g, value *a, value *b, bool transpose_a, bool transpose_b) {
    return EMIT_WITH(g, "MatMul",
                     ATTRS(A_BOOL("transpose_a", transpose_a), A_BOOL("transpose_b", transpose_b)),
                     a, b);
}

value *emit_reduce(graph *g, const char *op, value *x, value *axes, bool keep_dims) {
    return EMIT_WITH(g, op, ATTRS(A_BOOL("keep_dims", keep_dims)), x, axes);
}

value *emit_convert(graph *g, value *x, element_type type) {
    if (x->type == type) return x;
    return EMIT_WITH(g, "Convert", ATTRS(A_TYPE("destination_type", type)), x);
}

value *int_vector(graph *g, int64_t x) { return graph_add_ints(g, &x, 1); }

value *shape_of(graph *g, value *x) { return emit_unary(g, "ShapeOf", x); }

value *dim_of(graph *g, value *x, int64_t axis) {
    return emit_gather(g, shape_of(g, x), int_vector(g, axis), 0);
}

value *dims_of(graph *g, value *x, int64_t first, int64_t last) {
    return slice_between(g, shape_of(g, x), 0, first, last);
}

value *product_of(graph *g, value *dims) {
    return emit_reduce(g, "ReduceProd", dims, int_vector(g, 0), true);
}

value *rank_of(graph *g, value *x) {
    if (x->shape.rank != UNKNOWN) return graph_add_int(g, x->shape.rank);
    return as_scalar(g, shape_of(g, shape_of(g, x)));
}

static value *emit_range(graph *g, value *start, value *stop) {
    return EMIT_WITH(g, "Range", ATTRS(A_TYPE("output_type", I64)), start, stop,
                     graph_add_int(g, 1));
}

value *axes_from(graph *g, value *x, int64_t first) {
    const int rank = x->shape.rank;
    if (rank == UNKNOWN && first >= 0) return emit_range(g, graph_add_int(g, first), rank_of(g, x));
    if (first < (rank == UNKNOWN ? -MAX_RANK : -rank) || (first >= 0 && first > rank))
        return REFUSE(g, PARAMETER_MISMATCH, "axis %" PRId64 " is out of range for shape %s", first,
                      SHAPE_TEXT(&x->shape));
    int64_t axes[MAX_RANK];
    size_t count = 0;
    for (int64_t axis = first; axis < (first < 0 ? 0 : rank); axis++) axes[count++] = axis;
    return graph_add_ints(g, axes, count);
}

int known_rank(graph *g, const value *x) {
    if (x->shape.rank != UNKNOWN) return x->shape.rank;
    REFUSE(g, NOT_IMPLEMENTED, "the rank of an input must be known");
    return 0;
}

int known_axis(graph *g, const value *x, int64_t axis) {
    const int rank = known_rank(g, x);
    int from_front = 0;
    if (g->status == OK) graph_fail(g, shape_axis(rank, axis, &from_front));
    return g->status == OK ? from_front : 0;
}

value *emit_reshape(graph *g, value *x, value *dims) { return EMIT(g, "Reshape", x, dims); }

value *reshape_keeping(graph *g, value *x, value *dims) {
    return EMIT_WITH(g, "Reshape", ATTRS(A_BOOL("special_zero", true)), x, dims);
}

value *reshape_to(graph *g, value *x, const shape *s) {
    if (value_is_constant(x) && shape_is_static(s) && value_count(x) == shape_count(s))
        return graph_add_constant(g, x->type, s, x->storage);
    return emit_reshape(g, x, graph_add_ints(g, s->dims, (size_t)s->rank));
}

value *as_scalar(graph *g, value *x) {
    return x->shape.rank == 0 ? x : reshape_to(g, x, &SHAPE_SCALAR);
}

value *as_vector(graph *g, value *x) {
    if (x->shape.rank == 1) return x;
    if (value_is_constant(x)) return reshape_to(g, x, &SHAPE((int64_t)value_count(x)));
    return emit_reshape(g, x, int_vector(g, -1));
}

value *append_axes(graph *g, value *x, int count) {
    if (count <= 0) return x;
    if (count > MAX_RANK) return REFUSE(g, NOT_IMPLEMENTED, "a rank is above %d", MAX_RANK);
    int64_t axes[MAX_RANK];
    for (int i = 0; i < count; i++) axes[i] = i - count;
    return emit_binary(g, "Unsqueeze", x, graph_add_ints(g, axes, (size_t)count));
}

/* A boolean for each axis of `x`, true at `axis`. */
static value *marks_axis(graph *g, value *x, int64_t axis) {
    value *chosen = graph_add_int(g, axis);
    if (axis < 0) chosen = emit_add(g, chosen, rank_of(g, x));
    return emit_binary(g, "Equal", axes_from(g, x, 0), chosen);
}

value *along_axis(graph *g, value *vector, value *x, int64_t axis) {
    if (x->shape.rank == UNKNOWN)
        return emit_reshape(
            g, vector,
            emit_select(g, marks_axis(g, x, axis), graph_add_int(g, -1), graph_add_int(g, 1)));
    shape s = {.rank = x->shape.rank};
    for (int i = 0; i < s.rank; i++) s.dims[i] = 1;
    const bool constant = value_is_constant(vector);
    s.dims[known_axis(g, x, axis)] = constant ? (int64_t)value_count(vector) : -1;
    return reshape_to(g, vector, &s);
}

value *emit_squeeze(graph *g, value *x, int64_t axis) {
    return emit_binary(g, "Squeeze", x, int_vector(g, axis));
}

value *emit_unsqueeze(graph *g, value *x, int64_t axis) {
    return emit_binary(g, "Unsqueeze", x, int_vector(g, axis));
}

value *emit_transpose(graph *g, value *x, const int64_t *order, size_t rank) {
    bool moves = x->shape.rank != (int)rank;
    for (size_t i = 0; i < rank; i++) moves |= order[i] != (int64_t)i;
    return moves ? emit_binary(g, "Transpose", x, graph_add_ints(g, order, rank)) : x;
}

value *move_axis(graph *g, value *x, int64_t from, int64_t to) {
    if (from == to) return x;
    const int rank = known_rank(g, x), source = known_axis(g, x, from),
              place = known_axis(g, x, to);
    int64_t order[MAX_RANK];
    for (int i = 0, next = 0; i < rank; i++) {
        if (next == source) next++;
        order[i] = i == place ? source : next++;
    }
    return emit_transpose(g, x, order, (size_t)rank);
}

value *emit_concat(graph *g, int64_t axis, value *const *parts, size_t count) {
    return emit(g, "Concat", parts, count, ATTRS(A_INT("axis", axis)))->out[0];
}

node *emit_split(graph *g, value *x, int64_t axis, int64_t parts) {
    return emit(g, "Split", VALUES(x, graph_add_int(g, axis)), ATTRS(A_INT("num_splits", parts)));
}

value *pad_axis(graph *g, value *x, int64_t axis, value *before, value *after, value *fill) {
    value *chosen = emit_convert(g, marks_axis(g, x, axis), I64);
    return EMIT_WITH(g, "Pad", ATTRS(A_TEXT("pad_mode", "constant")), x,
                     emit_multiply(g, chosen, before), emit_multiply(g, chosen, after),
                     fill ? fill : scalar_like(g, x, 0));
}

value *emit_slice(graph *g, value *x, int64_t axis, value *start, value *stop) {
    return EMIT(g, "Slice", x, as_vector(g, start), as_vector(g, stop), int_vector(g, 1),
                int_vector(g, axis));
}

value *slice_between(graph *g, value *x, int64_t axis, int64_t start, int64_t stop) {
    return emit_slice(g, x, axis, int_vector(g, start), int_vector(g, stop));
}

value *emit_reverse(graph *g, value *x, int64_t axis) {
    value *last = int_vector(g, -1);
    return EMIT(g, "Slice", x, last, int_vector(g, -INT64_MAX), last, int_vector(g, axis));
}

value *emit_gather(graph *g, value *x, value *indices, int64_t axis) {
    return EMIT(g, "Gather", x, indices, graph_add_int(g, axis));
}

value *emit_expand(graph *g, value *x, value *dims) {
    return EMIT_WITH(g, "Broadcast", ATTRS(A_TEXT("mode", "bidirectional")), x, dims);
}

value *emit_iota(graph *g, value *count) {
    return emit_range(g, graph_add_int(g, 0), as_scalar(g, count));
}
