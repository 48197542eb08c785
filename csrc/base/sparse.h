/* A counted, immutable sparse tensor. Its layout is that of pyov/sparse.h, and is always valid. */
#pragma once

#include "base/arena.h"
#include "base/tensor.h"
#include "pyov/sparse.h"

typedef pyov_sparse_layout_t sparse_layout;
typedef pyov_indices_t index_array;

typedef struct sparse {
    sparse_layout layout; /* with `axis_order` set for every format */
    shape shape;          /* which may have more than MAX_ELEMENTS */
    arena memory;
    atomic_size_t references;
} sparse;

#define TYPES_INDEX                                                                                \
    (TYPE_BIT(I8) | TYPE_BIT(I16) | TYPE_BIT(I32) | TYPE_BIT(I64) | TYPE_BIT(U8) | TYPE_BIT(U16) | \
     TYPE_BIT(U32) | TYPE_BIT(U64))
#define TYPES_SPARSE \
    (TYPES_INDEX | TYPE_BIT(BOOLEAN) | TYPE_BIT(F16) | TYPE_BIT(F32) | TYPE_BIT(F64))

/* Checks everything. Arrays are copied if `copy` is set or they are not aligned. */
MUST_USE ov_status_e sparse_create(const sparse_layout *given, bool copy, sparse **out);
/* A tensor with the format, type, shape, names and axis order of `given`, which are checked, and
 * with no arrays yet. sparse_alloc gives memory for them, or NULL. */
MUST_USE ov_status_e sparse_begin(const sparse_layout *given, sparse **out);
void *sparse_alloc(sparse *s, size_t count, size_t size);
sparse *sparse_retain(const sparse *s);
void sparse_release(sparse *s);

/* Refuses a format, type, rank or dimension that no sparse tensor has. */
MUST_USE ov_status_e sparse_check_header(const sparse_layout *l);

/* The number of `indptr` and of `indices` arrays that the format has. */
int sparse_indptr_count(const sparse_layout *l);
int sparse_indices_count(const sparse_layout *l);

/* A u64 above 2^63 comes out negative. */
static inline int64_t index_at(const index_array *a, size_t i) {
    i *= a->stride;
    if (__builtin_expect(a->type == I32, 1)) return ((const int32_t *)a->data)[i];
    if (a->type == I64 || a->type == U64) return ((const int64_t *)a->data)[i];
    return element_get_int(a->type, a->data, i);
}

static inline void index_set(element_type type, void *data, size_t i, int64_t x) {
    if (type == I32)
        ((int32_t *)data)[i] = (int32_t)x;
    else if (type == I64)
        ((int64_t *)data)[i] = x;
    else
        element_set_int(type, data, i, x);
}

/* The largest number that an index type holds, or INT64_MAX. */
static inline int64_t index_limit(element_type type) {
    const size_t bits = type_bits(type) - type_in(type, TYPES_SIGNED);
    return bits >= 63 ? INT64_MAX : ((int64_t)1 << bits) - 1;
}

bool sparse_is_canonical(const sparse *s);
/* Writes all of a row-major tensor of the same type and shape. It allocates nothing. */
void sparse_densify(const sparse *s, void *dense);

MUST_USE ov_status_e sparse_from_dense(const tensor *dense, const pyov_sparse_target_t *target,
                                       sparse **out);
MUST_USE ov_status_e sparse_convert(const sparse *s, const pyov_sparse_target_t *target,
                                    sparse **out);

/* `s` as a matrix whose columns are its last axis, compressed by rows or by columns, with i32 or
 * i64 indices that have a stride of 1. This is `s` itself if that will do. */
MUST_USE ov_status_e sparse_as_matrix(const sparse *s, bool by_columns, sparse **out);
