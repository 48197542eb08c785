#include "base/sparse_entries.h"

#include <string.h>

void key_weights(const shape *s, const int32_t *order, int64_t *weights) {
    int64_t weight = 1;
    for (int level = s->rank; level--;) {
        const int axis = order ? order[level] : level;
        weights[axis] = weight;
        weight *= s->dims[axis];
    }
}

void cursor_start(cursor *c, const sparse *s, const int32_t *order) {
    const sparse_layout *l = &s->layout;
    c->layout = l;
    c->next = 0;
    c->end = entry_count(l);
    memset(c->nodes, 0, sizeof c->nodes);
    key_weights(&s->shape, order, c->weights);
}

/* Moves to the ancestors of an entry, and gives their part of its key. */
HOT static int64_t climb(cursor *c, size_t child) {
    const sparse_layout *l = c->layout;
    int64_t key = 0;
    for (int d = (int)l->rank - 1; d--;) {
        while ((size_t)index_at(&l->indptr[d], c->nodes[d] + 1) <= child) c->nodes[d]++;
        const int64_t coordinate = l->format == PYOV_FORMAT_CSF
                                       ? index_at(&l->indices[d], c->nodes[d])
                                       : (int64_t)c->nodes[d];
        key += coordinate * c->weights[l->axis_order[d]];
        child = c->nodes[d];
    }
    return key;
}

HOT static void add_coordinates(const index_array *a, size_t first, size_t count, int64_t weight,
                                int64_t *keys) {
    const index_array own = *a;
    for (size_t i = 0; i < count; i++) keys[i] += index_at(&own, first + i) * weight;
}

HOT size_t cursor_read(cursor *c) {
    const sparse_layout *l = c->layout;
    const size_t first = c->next, count = min_size(CHUNK, c->end - first);
    const int last = (int)l->rank - 1, arrays = sparse_indices_count(l);
    const bool is_tree = l->format != PYOV_FORMAT_COO;
    if (!is_tree) memset(c->keys, 0, count * sizeof *c->keys);
    for (size_t i = 0; is_tree && i < count;) {
        const int64_t key = climb(c, first + i);
        const size_t end = (size_t)index_at(&l->indptr[last - 1], c->nodes[last - 1] + 1) - first;
        for (; i < min_size(end, count); i++) c->keys[i] = key;
    }
    for (int d = is_tree ? arrays - 1 : 0; d < arrays; d++)
        add_coordinates(&l->indices[d], first, count, c->weights[l->axis_order[is_tree ? last : d]],
                        c->keys);
    c->next += count;
    return count;
}

/* Whole blocks vectorise. */
HOT bool lines_ascend(const sparse_layout *l) {
    enum { BLOCK = 64 };
    const int32_t *x = l->indices->data;
    const size_t count = entry_count(l);
    size_t falls = 0, at = 1;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint32_t in_block = 0;
        for (size_t i = 0; i < BLOCK; i++) in_block += (x + at)[i] <= (x + at - 1)[i];
        falls += in_block;
    }
    for (; at < count; at++) falls += x[at] <= x[at - 1];
    for (size_t line = 1, last = 0; line < l->indptr->count; line++) {
        const size_t start = (size_t)index_at(l->indptr, line);
        if (start > last && start < count) falls -= x[start] <= x[start - 1];
        last = start;
    }
    return !falls;
}

HOT bool sparse_is_canonical(const sparse *s) {
    if (is_compressed(&s->layout) && is_plain(s->layout.indices)) return lines_ascend(&s->layout);
    cursor c;
    cursor_start(&c, s, s->layout.axis_order);
    int64_t last = -1;
    for (size_t count; (count = cursor_read(&c)) != 0;)
        for (size_t i = 0; i < count; last = c.keys[i++])
            if (c.keys[i] <= last) return false;
    return true;
}

/* For a matrix with plain indices. CSR clears each row just before it fills it, while in cache. */
static inline __attribute__((always_inline)) void densify_matrix(const sparse_layout *l,
                                                                 element_type type, void *dense) {
    const bool listed = l->format == PYOV_FORMAT_COO, by_rows = l->format == PYOV_FORMAT_CSR;
    const int32_t *first = l->indices[0].data, *second = l->indices[1].data;
    const size_t width = (size_t)l->dims[1], row_bytes = width * type_size(type);
    const void *values = l->values;
    if (!by_rows) memset(dense, 0, (size_t)l->dims[0] * row_bytes);
    for (size_t line = 0, i = 0; line < (listed ? 1 : l->indptr->count - 1); line++) {
        const size_t end = listed ? l->nnz : (size_t)index_at(l->indptr, line + 1);
        if (by_rows) {
            void *row = memset((char *)dense + line * row_bytes, 0, row_bytes);
            for (; i < end; i++) add_value(type, row, (size_t)first[i], values, i);
        }
        for (; i < end; i++)
            add_value(type, dense, (size_t)first[i] * width + (listed ? (size_t)second[i] : line),
                      values, i);
    }
}

HOT void sparse_densify(const sparse *s, void *dense) {
    const sparse_layout *l = &s->layout;
    const element_type type = l->type;
    const size_t bytes = type_bytes(type, shape_count(&s->shape));
    if (!bytes) return;
    if (l->rank == 2 && l->format != PYOV_FORMAT_CSF && is_plain(&l->indices[0]) &&
        (is_compressed(l) || is_plain(&l->indices[1]))) {
        if (type == F32)
            densify_matrix(l, F32, dense);
        else
            densify_matrix(l, type, dense);
        return;
    }
    memset(dense, 0, bytes);
    cursor c;
    cursor_start(&c, s, NULL);
    const void *values = l->values;
    for (size_t count, at = 0; (count = cursor_read(&c)) != 0;)
        for (size_t i = 0; i < count; i++) add_value(type, dense, (size_t)c.keys[i], values, at++);
}
