/* Making a sparse tensor, and the checks that every one has passed. */
#include "base/sparse.h"

#include <stdio.h>
#include <string.h>

_Static_assert(PYOV_MAX_RANK == MAX_RANK, "the public limit is the real one");

#define refuse(...) fail(PARAMETER_MISMATCH, __VA_ARGS__)

int sparse_indptr_count(const sparse_layout *l) {
    return l->format == PYOV_FORMAT_COO ? 0 : (int)l->rank - 1;
}

int sparse_indices_count(const sparse_layout *l) {
    return l->format == PYOV_FORMAT_COO || l->format == PYOV_FORMAT_CSF ? (int)l->rank : 1;
}

static bool is_among(element_type type, type_set types) {
    return (unsigned)type < TYPE_COUNT && type_in(type, types);
}

static const char *any_type_name(element_type type) {
    return (unsigned)type < TYPE_COUNT ? type_name(type) : "unknown";
}

ov_status_e sparse_check_header(const sparse_layout *l) {
    if (l->format < PYOV_FORMAT_COO || l->format > PYOV_FORMAT_CSF)
        return refuse("the format is %d, expected COO, CSR, CSC or CSF", (int)l->format);
    if (!is_among(l->type, TYPES_SPARSE))
        return refuse("the values' type is %s, expected boolean, f16, f32, f64 or an integer of 8 "
                      "to 64 bits",
                      any_type_name(l->type));
    if ((l->format == PYOV_FORMAT_CSR || l->format == PYOV_FORMAT_CSC) && l->rank != 2)
        return refuse("the shape has rank %" PRId64 ", expected 2 for CSR and CSC", l->rank);
    const int least = l->format == PYOV_FORMAT_COO ? 1 : 2;
    if (l->rank < least || l->rank > MAX_RANK)
        return refuse("the shape has rank %" PRId64 ", expected %d to %d", l->rank, least,
                      MAX_RANK);
    int64_t product = 1;
    for (int axis = 0; axis < l->rank; axis++) {
        if (l->dims[axis] < 0)
            return refuse("shape[%d] is %" PRId64 ", expected 0 or more", axis, l->dims[axis]);
        if (l->dims[axis] && !checked_mul(product, l->dims[axis], &product))
            return refuse("the shape overflows at axis %d: expected under 2^63 elements", axis);
    }
    return OK;
}

static ov_status_e take_header(sparse *s, const sparse_layout *given) {
    sparse_layout *l = &s->layout;
    l->format = given->format;
    l->type = given->type;
    l->rank = s->shape.rank = (int)given->rank;
    uint32_t seen = 0;
    for (int i = 0; i < l->rank; i++) {
        const char *name = given->dim_names[i];
        l->dims[i] = s->shape.dims[i] = given->dims[i];
        l->dim_names[i] = name && *name ? arena_text(&s->memory, name, strlen(name)) : "";
        if (!l->dim_names[i]) return fail_no_memory();
        const int32_t axis = l->format == PYOV_FORMAT_CSF   ? given->axis_order[i]
                             : l->format == PYOV_FORMAT_CSC ? 1 - i
                                                            : i;
        if (axis < 0 || axis >= l->rank || (seen >> axis & 1))
            return refuse("axis_order[%d] is %d, expected each of 0 to %d once", i, axis,
                          s->shape.rank - 1);
        seen |= 1U << axis;
        l->axis_order[i] = axis;
    }
    return OK;
}

static ov_status_e finish(sparse *s, ov_status_e status, sparse **out) {
    if (status != OK) sparse_release(s);
    *out = status == OK ? s : NULL;
    return status;
}

ov_status_e sparse_begin(const sparse_layout *given, sparse **out) {
    *out = NULL;
    TRY(sparse_check_header(given));
    sparse *s = mem_zalloc(1, sizeof *s);
    if (!s) return fail_no_memory();
    s->references = 1;
    return finish(s, take_header(s, given), out);
}

void *sparse_alloc(sparse *s, size_t count, size_t size) {
    void *block = mem_alloc(count, size);
    return block && arena_defer(&s->memory, mem_free, block) == OK ? block : NULL;
}

sparse *sparse_retain(const sparse *s) {
    sparse *counted = (sparse *)s;
    counted->references++;
    return counted;
}

void sparse_release(sparse *s) {
    if (!s || --s->references) return;
    arena_clear(&s->memory);
    mem_free(s);
}

/* Borrows an array of any type, or makes a dense, aligned copy of it. */
static ov_status_e take_array(sparse *s, index_array *a, bool copy, const char *field) {
    const size_t size = type_size(a->type);
    ptrdiff_t extent;
    a->stride = max_size(a->stride, 1);
    if (a->count && !a->data) return fail(INVALID_C_PARAM, "%s is NULL", field);
    if (!checked_mul(a->count, a->stride, &extent) || !checked_mul(extent, size, &extent))
        return refuse("the size of %s overflows, with %zu elements", field, a->count);
    if (a->count && !copy && (uintptr_t)a->data % size == 0) return OK;
    char *own = sparse_alloc(s, a->count, size);
    if (!own) return fail_no_memory();
    if (a->stride == 1 && a->count) memcpy(own, a->data, a->count * size);
    for (size_t i = 0; a->stride > 1 && i < a->count; i++)
        memcpy(own + i * size, (const char *)a->data + i * a->stride * size, size);
    a->data = own;
    a->stride = 1;
    return OK;
}

static ov_status_e take_indices(sparse *s, index_array *a, size_t count, bool copy,
                                const char *field) {
    if (!is_among(a->type, TYPES_INDEX))
        return refuse("%s has the type %s, expected an integer of 8 to 64 bits", field,
                      any_type_name(a->type));
    if (a->count != count)
        return refuse("%s has %zu elements, expected %zu", field, a->count, count);
    return take_array(s, a, copy, field);
}

/* The length of a start of `x` that is all in 0..last. This is the only check that reads each
 * entry, so it is written for the vectoriser: a sign bit shows an index out of range. */
#define DEFINE_SKIP_GOOD(name, type)                                     \
    HOT static size_t name(const type *x, size_t count, type last) {     \
        enum { BLOCK = 128 };                                            \
        size_t at = 0;                                                   \
        for (; at + BLOCK <= count; at += BLOCK, x += BLOCK) {           \
            type signs = 0;                                              \
            _Pragma("GCC unroll 8") for (size_t i = 0; i < BLOCK; i++) { \
                signs |= x[i] | (last - x[i]);                           \
            }                                                            \
            if (signs >> (8 * sizeof(type) - 1)) break;                  \
        }                                                                \
        return at;                                                       \
    }
DEFINE_SKIP_GOOD(skip_good_32, uint32_t)
DEFINE_SKIP_GOOD(skip_good_64, uint64_t)

static ov_status_e check_range(const index_array *a, int axis, int64_t length, const char *field) {
    size_t i = 0;
    if (a->stride == 1 && length && type_size(a->type) == 4)
        i = skip_good_32(a->data, a->count, (uint32_t)min_size((size_t)length - 1, INT32_MAX));
    if (a->stride == 1 && length && type_size(a->type) == 8)
        i = skip_good_64(a->data, a->count, (uint64_t)length - 1);
    for (; i < a->count; i++)
        if ((uint64_t)index_at(a, i) >= (uint64_t)length)
            return fail(OUT_OF_BOUNDS,
                        "%s[%zu] is %" PRId64
                        ", which is out of range: axis %d has length %" PRId64,
                        field, i, index_at(a, i), axis, length);
    return OK;
}

HOT static ov_status_e check_order(const index_array *a, size_t children, const char *field) {
    int64_t last = index_at(a, 0);
    if (last != 0) return refuse("%s starts at %" PRId64 ", expected 0", field, last);
    for (size_t i = 1; i < a->count; i++) {
        const int64_t next = index_at(a, i);
        if (next < last)
            return refuse("%s decreases at element %zu, from %" PRId64 " to %" PRId64, field, i,
                          last, next);
        last = next;
    }
    if ((size_t)last == children) return OK;
    return refuse("%s ends at %" PRId64 ", expected %zu, the number of indices that it points into",
                  field, last, children);
}

enum { FIELD_CAPACITY = 24 };

static const char *field_name(const char *array, int level, int levels, char *text) {
    if (levels == 1) return array;
    (void)snprintf(text, FIELD_CAPACITY, "%s[%d]", array, level);
    return text;
}

static ov_status_e take_arrays(sparse *s, const sparse_layout *given, bool copy) {
    sparse_layout *l = &s->layout;
    const int levels = sparse_indices_count(l), implied = s->shape.rank - levels;
    char text[FIELD_CAPACITY];
    index_array values = {l->type, given->values, given->nnz, 1};
    l->nnz = given->nnz;
    for (int d = 0; d < levels; d++) {
        const char *field = field_name("indices", d, levels, text);
        const bool inner = l->format == PYOV_FORMAT_CSF && d + 1 < levels;
        const int axis = l->axis_order[d + implied];
        l->indices[d] = given->indices[d];
        TRY(take_indices(s, &l->indices[d], inner ? l->indices[d].count : l->nnz, copy, field));
        TRY(check_range(&l->indices[d], axis, l->dims[axis], field));
    }
    for (int d = 0; d < sparse_indptr_count(l); d++) {
        const char *field = field_name("indptr", d, levels, text);
        const size_t parents = implied ? (size_t)l->dims[l->axis_order[0]] : l->indices[d].count;
        l->indptr[d] = given->indptr[d];
        TRY(take_indices(s, &l->indptr[d], parents + 1, copy, field));
        TRY(check_order(&l->indptr[d], l->indices[d + 1 - implied].count, field));
    }
    TRY(take_array(s, &values, copy, "values"));
    l->values = values.data;
    return OK;
}

ov_status_e sparse_create(const sparse_layout *given, bool copy, sparse **out) {
    TRY(sparse_begin(given, out));
    return finish(*out, take_arrays(*out, given, copy), out);
}
