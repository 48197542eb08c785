/* Reading a sparse tensor's entries, whatever its format. An entry's key is its offset in a dense
 * tensor with the axes in some order. */
#pragma once

#include "base/sparse.h"

enum { CHUNK = 256 };

/* Goes through a tensor's entries in the order in which they are stored. */
typedef struct cursor {
    const sparse_layout *layout;
    int64_t weights[MAX_RANK]; /* by axis */
    size_t next, end;
    size_t nodes[MAX_RANK]; /* on each level above the entries */
    int64_t keys[CHUNK];
} cursor;

/* What a step along each axis adds to a key. Here and below, a NULL `order` is row-major. */
void key_weights(const shape *s, const int32_t *order, int64_t *weights);
void cursor_start(cursor *c, const sparse *s, const int32_t *order);
/* Fills `keys` for the next entries, and returns how many. */
size_t cursor_read(cursor *c);

/* For CSR or CSC with plain indices: whether they only fail to rise where a line starts. */
bool lines_ascend(const sparse_layout *l);

static inline bool is_compressed(const sparse_layout *l) {
    return l->format == PYOV_FORMAT_CSR || l->format == PYOV_FORMAT_CSC;
}
static inline bool is_plain(const index_array *a) { return a->type == I32 && a->stride == 1; }

/* SciPy's eliminate_zeros drops entries in place, from arrays that may be shared with us. */
static inline size_t entry_count(const sparse_layout *l) {
    return is_compressed(l) ? (size_t)index_at(l->indptr, l->indptr->count - 1) : l->nnz;
}

/* to[at] += from[index]. Integers wrap. */
static inline void add_value(element_type type, void *to, size_t at, const void *from,
                             size_t index) {
    if (type == F32)
        ((float *)to)[at] += ((const float *)from)[index];
    else if (type == F64)
        ((double *)to)[at] += ((const double *)from)[index];
    else if (type == F16)
        element_set_real(F16, to, at,
                         element_get_real(F16, to, at) + element_get_real(F16, from, index));
    else
        element_set_int(type, to, at,
                        (int64_t)((uint64_t)element_get_int(type, to, at) +
                                  (uint64_t)element_get_int(type, from, index)));
}
