#include "ops/int_list.h"

ov_status_e expect_integers(const value *v, const char *what) {
    if (type_is_integer(v->type)) return OK;
    return fail(PARAMETER_MISMATCH, "expected integers for the %s, got %s", what,
                type_name(v->type));
}

ov_status_e expect_type(const value *v, const char *what, element_type type) {
    if (v->type == type) return OK;
    return fail(PARAMETER_MISMATCH, "expected %s for the %s, got %s", type_name(type), what,
                type_name(v->type));
}

ov_status_e expect_rank(const value *v, const char *what, int least, int most) {
    const int rank = v->shape.rank;
    if (rank == UNKNOWN || (rank >= least && rank <= most)) return OK;
    if (least == most)
        return fail(PARAMETER_MISMATCH, "expected rank %d for the %s, got the shape %s", least,
                    what, SHAPE_TEXT(&v->shape));
    return fail(PARAMETER_MISMATCH, "expected rank %d to %d for the %s, got the shape %s", least,
                most, what, SHAPE_TEXT(&v->shape));
}

ov_status_e set_index_type(node *n, size_t port, const char *name) {
    const element_type type = attr_type(n, name);
    if (type != I32 && type != I64)
        return fail(PARAMETER_MISMATCH, "expected i32 or i64 for %s, got %s", name,
                    type_name(type));
    n->out[port]->type = type;
    return OK;
}

ov_status_e int_list_read(const value *v, const char *what, int_list *out) {
    out->count = UNKNOWN;
    out->unknown = 0;
    const bool is_static = shape_is_static(&v->shape);
    const size_t count = is_static ? value_count(v) : 0;
    if (!is_static || count) TRY(expect_integers(v, what));
    if (count != 1) TRY(expect_rank(v, what, 0, 1));
    if (!is_static) return OK;
    if (count > INT_LIST_CAPACITY)
        return fail(PARAMETER_MISMATCH, "expected at most %d entries for the %s, got %zu",
                    INT_LIST_CAPACITY, what, count);
    out->count = (int)count;
    for (size_t i = 0; i < count; i++) {
        if (value_int_at(v, i, &out->at[i])) continue;
        out->at[i] = 0;
        out->unknown |= 1U << i;
    }
    return OK;
}

ov_status_e int_list_read_exactly(const value *v, const char *what, int count, int_list *out) {
    TRY(int_list_read(v, what, out));
    if (count == UNKNOWN || out->count == UNKNOWN || out->count == count) return OK;
    return fail(PARAMETER_MISMATCH, "expected %d %s for the %s, got %d", count,
                count == 1 ? "entry" : "entries", what, out->count);
}

ov_status_e int_list_read_axes(const value *v, int rank, bool may_repeat, int_list *out,
                               uint32_t *set) {
    *set = 0;
    TRY(int_list_read(v, "axes", out));
    for (int i = 0; i < out->count; i++) {
        if (!int_list_has(out, i)) continue;
        int axis;
        TRY(shape_axis(rank, out->at[i], &axis));
        if (!may_repeat && (*set >> axis) & 1)
            return fail(PARAMETER_MISMATCH, "expected distinct axes, got axis %d twice", axis);
        out->at[i] = axis;
        *set |= 1U << axis;
    }
    return OK;
}

static ov_status_e length_at(const int_list *list, int index, const char *what, int64_t *out) {
    *out = UNKNOWN;
    if (!int_list_has(list, index)) return OK;
    if (list->at[index] < 0 || list->at[index] > MAX_ELEMENTS)
        return fail(PARAMETER_MISMATCH, "expected 0 to %" PRId64 " for the %s, got %" PRId64,
                    MAX_ELEMENTS, what, list->at[index]);
    *out = list->at[index];
    return OK;
}

ov_status_e int_list_read_shape(const value *v, const char *what, shape *out) {
    int_list list;
    TRY(int_list_read(v, what, &list));
    TRY(shape_of_rank(list.count, out));
    for (int i = 0; i < list.count; i++) TRY(length_at(&list, i, what, &out->dims[i]));
    return OK;
}

ov_status_e int_read_length(const value *v, const char *what, int64_t *out) {
    int_list list;
    TRY(int_list_read_exactly(v, what, 1, &list));
    return length_at(&list, 0, what, out);
}

ov_status_e int_read_axis(const value *v, int rank, int *out) {
    int_list list;
    *out = UNKNOWN;
    TRY(int_list_read_exactly(v, "axis", 1, &list));
    return rank == UNKNOWN || !int_list_is_known(&list) ? OK : shape_axis(rank, list.at[0], out);
}

ov_status_e dim_multiply(int64_t a, int64_t b, int64_t *out) {
    int64_t product = a == 0 || b == 0 ? 0 : UNKNOWN;
    if (a > 0 && b > 0 && (!checked_mul(a, b, &product) || product > MAX_ELEMENTS))
        return fail(PARAMETER_MISMATCH, "a dimension of %" PRId64 " x %" PRId64 " is too large", a,
                    b);
    *out = product;
    return OK;
}

ov_status_e dim_pad(int64_t dim, int64_t before, int64_t after, int64_t *out) {
    const bool sane = before >= -MAX_ELEMENTS && before <= MAX_ELEMENTS && after >= -MAX_ELEMENTS &&
                      after <= MAX_ELEMENTS;
    if (!sane || (dim != UNKNOWN && dim + before + after < 0))
        return fail(PARAMETER_MISMATCH,
                    "margins of %" PRId64 " and %" PRId64 " do not fit a dimension of %" PRId64,
                    before, after, dim);
    *out = dim == UNKNOWN ? UNKNOWN : dim + before + after;
    return OK;
}

ov_status_e shape_append(shape *s, const shape *from, int first, int last) {
    if (s->rank + last - first > MAX_RANK)
        return fail(PARAMETER_MISMATCH, "the result has more than %d axes", MAX_RANK);
    for (int i = first; i < last; i++) s->dims[s->rank++] = from->dims[i];
    return OK;
}
