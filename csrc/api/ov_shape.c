/* Dimensions, ranks, shapes and partial shapes. */
#include <string.h>

#include "api/handles.h"

enum { NO_LIMIT = -1 };

/* The one encoding of a dimension that ports report. */
static ov_dimension_t normalized(ov_dimension_t dim) {
    return (ov_dimension_t){dim.min == -1 ? 0 : dim.min, dim.max == INT64_MAX ? NO_LIMIT : dim.max};
}

static ov_status_e check_dimension(ov_dimension_t given, const char *what) {
    const ov_dimension_t dim = normalized(given);
    if (dim.min < 0 || (dim.max != NO_LIMIT && dim.max < dim.min))
        return fail(INVALID_C_PARAM, "a %s needs 0 <= min <= max, got %" PRId64 "..%" PRId64, what,
                    given.min, given.max);
    return OK;
}

bool ov_dimension_is_dynamic(ov_dimension_t dim) {
    dim = normalized(dim);
    return dim.min != dim.max || dim.min < 0;
}

bool ov_rank_is_dynamic(ov_rank_t rank) { return ov_dimension_is_dynamic(rank); }

static size_t known_rank(ov_partial_shape_t s) {
    return ov_rank_is_dynamic(s.rank) ? 0 : (size_t)s.rank.max;
}

static ov_status_e check_dims_given(int64_t rank, const void *dims) {
    if (rank < 0) return fail(INVALID_C_PARAM, "expected a rank of 0 or more, got %" PRId64, rank);
    if (rank > 0 && !dims)
        return fail(INVALID_C_PARAM, "a shape of rank %" PRId64 " has NULL dims", rank);
    return OK;
}

static ov_status_e check_lengths(int64_t rank, const int64_t *dims) {
    TRY(check_dims_given(rank, dims));
    for (int64_t i = 0; i < rank; i++)
        if (dims[i] < 0)
            return fail(INVALID_C_PARAM, "axis %" PRId64 " has the negative length %" PRId64, i,
                        dims[i]);
    return OK;
}

static ov_status_e check_partial_shape(ov_partial_shape_t s) {
    TRY(check_dimension(s.rank, "rank"));
    const size_t rank = known_rank(s);
    TRY(check_dims_given((int64_t)rank, s.dims));
    for (size_t i = 0; i < rank; i++) TRY(check_dimension(s.dims[i], "dimension"));
    return OK;
}

static ov_status_e shape_allocate(size_t rank, ov_shape_t *out) {
    int64_t *dims = rank ? mem_alloc(rank, sizeof *dims) : NULL;
    if (rank && !dims) return fail_no_memory();
    *out = (ov_shape_t){(int64_t)rank, dims};
    return OK;
}

static ov_status_e partial_shape_allocate(size_t rank, ov_partial_shape_t *out) {
    ov_dimension_t *dims = rank ? mem_alloc(rank, sizeof *dims) : NULL;
    if (rank && !dims) return fail_no_memory();
    *out = (ov_partial_shape_t){{(int64_t)rank, (int64_t)rank}, dims};
    return OK;
}

ov_status_e ov_shape_create(int64_t rank, const int64_t *dims, ov_shape_t *shape) {
    NEED(shape);
    TRY(check_lengths(rank, dims));
    TRY(shape_allocate((size_t)rank, shape));
    if (rank > 0) memcpy(shape->dims, dims, (size_t)rank * sizeof *dims);
    return OK;
}

ov_status_e ov_shape_free(ov_shape_t *shape) {
    NEED(shape);
    mem_free(shape->dims);
    *shape = (ov_shape_t){0};
    return OK;
}

ov_status_e ov_partial_shape_create_dynamic(ov_rank_t rank, const ov_dimension_t *dims,
                                            ov_partial_shape_t *partial_shape) {
    NEED(partial_shape);
    const ov_partial_shape_t given = {rank, (ov_dimension_t *)dims};
    TRY(check_partial_shape(given));
    const size_t count = known_rank(given);
    TRY(partial_shape_allocate(count, partial_shape));
    partial_shape->rank = rank;
    if (count > 0) memcpy(partial_shape->dims, dims, count * sizeof *dims);
    return OK;
}

ov_status_e ov_partial_shape_create(int64_t rank, const ov_dimension_t *dims,
                                    ov_partial_shape_t *partial_shape) {
    TRY(check_dims_given(rank, dims));
    return ov_partial_shape_create_dynamic((ov_rank_t){rank, rank}, dims, partial_shape);
}

ov_status_e ov_partial_shape_create_static(int64_t rank, const int64_t *dims,
                                           ov_partial_shape_t *partial_shape) {
    NEED(partial_shape);
    TRY(check_lengths(rank, dims));
    TRY(partial_shape_allocate((size_t)rank, partial_shape));
    for (int64_t i = 0; i < rank; i++) partial_shape->dims[i] = (ov_dimension_t){dims[i], dims[i]};
    return OK;
}

void ov_partial_shape_free(ov_partial_shape_t *partial_shape) {
    if (!partial_shape) return;
    mem_free(partial_shape->dims);
    partial_shape->dims = NULL;
}

bool ov_partial_shape_is_dynamic(ov_partial_shape_t partial_shape) {
    if (ov_rank_is_dynamic(partial_shape.rank)) return true;
    for (size_t i = 0; i < known_rank(partial_shape); i++)
        if (!partial_shape.dims || ov_dimension_is_dynamic(partial_shape.dims[i])) return true;
    return false;
}

ov_status_e ov_partial_shape_to_shape(ov_partial_shape_t partial_shape, ov_shape_t *shape) {
    NEED(shape);
    TRY(check_partial_shape(partial_shape));
    if (ov_partial_shape_is_dynamic(partial_shape)) {
        const char *text = ov_partial_shape_to_string(partial_shape);
        error_set("expected a static shape, got %s", text ? text : "a dynamic one");
        ov_free(text);
        return PARAMETER_MISMATCH;
    }
    TRY(shape_allocate(known_rank(partial_shape), shape));
    for (int64_t i = 0; i < shape->rank; i++) shape->dims[i] = partial_shape.dims[i].max;
    return OK;
}

ov_status_e ov_shape_to_partial_shape(ov_shape_t shape, ov_partial_shape_t *partial_shape) {
    return ov_partial_shape_create_static(shape.rank, shape.dims, partial_shape);
}

enum { DIMENSION_TEXT_CAPACITY = 48 };

static int format_dimension(ov_dimension_t dim, char *text) {
    const size_t room = DIMENSION_TEXT_CAPACITY;
    dim = normalized(dim);
    if (dim.min == dim.max) return snprintf(text, room, "%" PRId64 ",", dim.min);
    if (dim.max == NO_LIMIT && dim.min == 0) return snprintf(text, room, "?,");
    if (dim.max == NO_LIMIT) return snprintf(text, room, "%" PRId64 "..,", dim.min);
    if (dim.min == 0) return snprintf(text, room, "..%" PRId64 ",", dim.max);
    return snprintf(text, room, "%" PRId64 "..%" PRId64 ",", dim.min, dim.max);
}

static ov_status_e format_partial_shape(ov_partial_shape_t s, char **out) {
    TRY(check_partial_shape(s));
    if (ov_rank_is_dynamic(s.rank)) return text_export("?", out);
    const size_t rank = known_rank(s);
    if (rank == 0) return text_export("{}", out);
    char *at = *out = mem_alloc(rank + 1, DIMENSION_TEXT_CAPACITY);
    if (!at) return fail_no_memory();
    *at++ = '{';
    for (size_t i = 0; i < rank; i++) at += format_dimension(s.dims[i], at);
    at[-1] = '}';
    return OK;
}

const char *ov_partial_shape_to_string(ov_partial_shape_t partial_shape) {
    char *text = NULL;
    return format_partial_shape(partial_shape, &text) == OK ? text : NULL;
}

ov_status_e shape_import(ov_shape_t from, shape *out) {
    TRY(check_lengths(from.rank, from.dims));
    return shape_from_dims(from.rank, from.dims, out);
}

ov_status_e shape_export(const shape *s, ov_shape_t *out) {
    return ov_shape_create(s->rank, s->dims, out);
}

ov_status_e partial_shape_import(ov_partial_shape_t from, bounded_shape *out) {
    TRY(check_partial_shape(from));
    *out = (bounded_shape){.shape = SHAPE_UNRANKED};
    if (ov_rank_is_dynamic(from.rank)) return OK;
    TRY(shape_of_rank(from.rank.max, &out->shape));
    for (size_t i = 0; i < known_rank(from); i++) {
        const ov_dimension_t dim = normalized(from.dims[i]);
        out->min[i] = dim.min;
        out->max[i] = dim.max;
        if (dim.min == dim.max)
            out->shape.dims[i] = dim.min;
        else if (dim.min > 0 || dim.max != NO_LIMIT)
            out->bounded = true;
    }
    return shape_check(&out->shape);
}

ov_status_e partial_shape_export(const shape *s, const int64_t *min, const int64_t *max,
                                 ov_partial_shape_t *out) {
    if (s->rank == UNKNOWN) {
        *out = (ov_partial_shape_t){{0, NO_LIMIT}, NULL};
        return OK;
    }
    TRY(partial_shape_allocate((size_t)s->rank, out));
    for (int i = 0; i < s->rank; i++) {
        if (s->dims[i] != UNKNOWN)
            out->dims[i] = (ov_dimension_t){s->dims[i], s->dims[i]};
        else
            out->dims[i] = (ov_dimension_t){min ? min[i] : 0, max ? max[i] : NO_LIMIT};
    }
    return OK;
}
