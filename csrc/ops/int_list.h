/* What `infer` and `prepare` know of inputs that hold axes, dimensions or bounds, and the checks
 * that shape rules share. `what` names the input in messages. */
#pragma once

#include "graph/graph.h"

enum { INT_LIST_CAPACITY = 2 * MAX_RANK };

typedef struct int_list {
    int count;        /* or UNKNOWN */
    uint32_t unknown; /* a bit for each entry that is not known, and is then 0 */
    int64_t at[INT_LIST_CAPACITY];
} int_list;

static inline bool int_list_has(const int_list *list, int index) {
    return index < list->count && !((list->unknown >> index) & 1);
}
static inline bool int_list_is_known(const int_list *list) {
    return list->count != UNKNOWN && !list->unknown;
}

/* Reads an integer scalar or vector. */
MUST_USE ov_status_e int_list_read(const value *v, const char *what, int_list *out);
/* The same, with exactly `count` entries unless that is UNKNOWN. */
MUST_USE ov_status_e int_list_read_exactly(const value *v, const char *what, int count,
                                           int_list *out);
/* The same for axes of a known rank, which come out as 0..rank-1. `*set` gets a bit for each. */
MUST_USE ov_status_e int_list_read_axes(const value *v, int rank, bool may_repeat, int_list *out,
                                        uint32_t *set);
/* The same for a list of dimensions. */
MUST_USE ov_status_e int_list_read_shape(const value *v, const char *what, shape *out);
/* A single length, or UNKNOWN. */
MUST_USE ov_status_e int_read_length(const value *v, const char *what, int64_t *out);
/* A single axis, or UNKNOWN if either it or the rank is. */
MUST_USE ov_status_e int_read_axis(const value *v, int rank, int *out);

MUST_USE ov_status_e expect_integers(const value *v, const char *what);
MUST_USE ov_status_e expect_type(const value *v, const char *what, element_type type);
/* An unknown rank passes. */
MUST_USE ov_status_e expect_rank(const value *v, const char *what, int least, int most);
/* Gives output `port` the type in attribute `name`, which must be i32 or i64. */
MUST_USE ov_status_e set_index_type(node *n, size_t port, const char *name);

/* Refines `*dim` with `other`. False if both are known and differ. */
static inline bool dim_merge(int64_t *dim, int64_t other) {
    if (*dim == UNKNOWN) *dim = other;
    return other == UNKNOWN || *dim == other;
}
/* Checked arithmetic on dimensions, which may be UNKNOWN. */
MUST_USE ov_status_e dim_multiply(int64_t a, int64_t b, int64_t *out);
/* `dim` with two margins, which may be negative. */
MUST_USE ov_status_e dim_pad(int64_t dim, int64_t before, int64_t after, int64_t *out);
/* Appends axes first..last-1 of `from`. */
MUST_USE ov_status_e shape_append(shape *s, const shape *from, int first, int last);
