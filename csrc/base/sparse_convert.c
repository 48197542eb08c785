/* Conversions. The entries are sorted by their keys in the target's order of axes, and the target
 * is built from them. */
#include <string.h>

#include "base/sparse_entries.h"

typedef struct entry {
    int64_t key;
    size_t value; /* its position among the source's values */
} entry;

typedef struct entry_list {
    entry *items;
    size_t count;
    const void *values;
} entry_list;

/* A stable radix sort, so that duplicates add up in the order in which they were stored. */
HOT static ov_status_e sort_entries(entry_list *list) {
    enum { DIGIT = 11, BUCKETS = 1 << DIGIT };
    uint64_t bits = 0;
    bool sorted = true;
    for (size_t i = 0; i < list->count; i++) {
        bits |= (uint64_t)list->items[i].key;
        sorted &= !i || list->items[i - 1].key <= list->items[i].key;
    }
    if (sorted) return OK;
    entry *to = mem_alloc(list->count, sizeof *to);
    if (!to) return fail_no_memory();
    for (int shift = 0; bits; shift += DIGIT, bits >>= DIGIT) {
        entry *from = list->items;
        size_t starts[BUCKETS + 1] = {0};
        for (size_t i = 0; i < list->count; i++)
            starts[(from[i].key >> shift & (BUCKETS - 1)) + 1]++;
        for (size_t i = 1; i < BUCKETS; i++) starts[i] += starts[i - 1];
        for (size_t i = 0; i < list->count; i++)
            to[starts[from[i].key >> shift & (BUCKETS - 1)]++] = from[i];
        list->items = to;
        to = from;
    }
    mem_free(to);
    return OK;
}

static inline uint64_t bits_at(const void *data, size_t index, size_t size) {
    const char *at = (const char *)data + index * size;
    uint64_t bits = 0;
    switch (size) {
    case 1: return (uint8_t)*at;
    case 2: return memcpy(&bits, at, 2), bits;
    case 4: return memcpy(&bits, at, 4), bits;
    default: return memcpy(&bits, at, 8), bits;
    }
}

/* Gives the tensor its values, and leaves one entry for each key. */
HOT static ov_status_e merge_values(sparse *s, entry_list *list) {
    const element_type type = s->layout.type;
    const size_t size = type_size(type);
    char *values = sparse_alloc(s, list->count + sizeof(uint64_t), size);
    if (!values) return fail_no_memory();
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const entry e = list->items[i];
        if (kept && list->items[kept - 1].key == e.key) {
            add_value(type, values, kept - 1, list->values, e.value);
            continue;
        }
        const uint64_t bits = bits_at(list->values, e.value, size);
        memcpy(values + kept * size, &bits, sizeof bits);
        list->items[kept++] = e;
    }
    s->layout.nnz = list->count = kept;
    s->layout.values = values;
    return OK;
}

static void *add_array(sparse *s, index_array *a, element_type type, size_t count) {
    void *data = sparse_alloc(s, count, type_size(type));
    *a = (index_array){type, data, count, 1};
    return data;
}

HOT static ov_status_e build_compressed(sparse *s, const entry_list *list, element_type type) {
    sparse_layout *l = &s->layout;
    const size_t lines = (size_t)l->dims[l->axis_order[0]];
    const int64_t length = l->dims[l->axis_order[1]];
    void *indptr = add_array(s, l->indptr, type, lines + 1);
    void *indices = add_array(s, l->indices, type, list->count);
    if (!indptr || !indices) return fail_no_memory();
    index_set(type, indptr, 0, 0);
    for (size_t line = 0, i = 0; line < lines; line++) {
        const int64_t start = (int64_t)line * length;
        for (; i < list->count && list->items[i].key - start < length; i++)
            index_set(type, indices, i, list->items[i].key - start);
        index_set(type, indptr, line + 1, (int64_t)i);
    }
    return OK;
}

/* From the last level up. Each level leaves in the list the keys of the one above. */
HOT static ov_status_e build_levels(sparse *s, entry_list *list, element_type type) {
    sparse_layout *l = &s->layout;
    for (int d = s->shape.rank; d--;) {
        const int64_t length = l->dims[l->axis_order[d]];
        void *indices = add_array(s, &l->indices[d], type, list->count);
        if (!indices) return fail_no_memory();
        for (size_t i = 0; i < list->count; i++) {
            index_set(type, indices, i, list->items[i].key % length);
            list->items[i].key /= length;
        }
        if (l->format == PYOV_FORMAT_COO || d == 0) continue;
        size_t parents = 0;
        for (size_t i = 0; i < list->count; i++)
            if (!parents || list->items[parents - 1].key != list->items[i].key)
                list->items[parents++] = (entry){list->items[i].key, i};
        void *indptr = add_array(s, &l->indptr[d - 1], type, parents + 1);
        if (!indptr) return fail_no_memory();
        for (size_t i = 0; i <= parents; i++)
            index_set(type, indptr, i, (int64_t)(i < parents ? list->items[i].value : list->count));
        list->count = parents;
    }
    return OK;
}

static ov_status_e choose_index_type(const sparse_layout *l, element_type *type) {
    int64_t largest = l->format == PYOV_FORMAT_COO ? 0 : (int64_t)l->nnz;
    for (int d = (int)l->rank - sparse_indices_count(l); d < l->rank; d++)
        if (l->dims[l->axis_order[d]] - 1 > largest) largest = l->dims[l->axis_order[d]] - 1;
    if (*type == DYNAMIC) *type = largest <= INT32_MAX ? I32 : I64;
    if ((unsigned)*type >= TYPE_COUNT || !type_in(*type, TYPES_INDEX))
        return fail(PARAMETER_MISMATCH, "index_type is not an integer type of 8 to 64 bits");
    if (largest <= index_limit(*type)) return OK;
    return fail(PARAMETER_MISMATCH, "index_type is %s, expected one that holds %" PRId64,
                type_name(*type), largest);
}

static ov_status_e build(sparse *s, entry_list *list, element_type index_type) {
    if (!list->items) return fail_no_memory();
    TRY(sort_entries(list));
    TRY(merge_values(s, list));
    TRY(choose_index_type(&s->layout, &index_type));
    return sparse_indices_count(&s->layout) < s->shape.rank ? build_compressed(s, list, index_type)
                                                            : build_levels(s, list, index_type);
}

static ov_status_e keep_if_built(ov_status_e status, sparse **out) {
    if (status == OK) return OK;
    sparse_release(*out);
    *out = NULL;
    return status;
}

/* Builds `*out` from the list, whose items it frees, and which has none if memory ran out. */
static ov_status_e finish(entry_list *list, element_type index_type, sparse **out) {
    const ov_status_e status = build(*out, list, index_type);
    mem_free(list->items);
    return keep_if_built(status, out);
}

static ov_status_e begin(element_type type, const shape *s, const char *const *names,
                         const pyov_sparse_target_t *target, sparse **out) {
    sparse_layout l = {target->format, type, s->rank, .nnz = 0};
    if (target->dim_names) names = target->dim_names;
    for (int i = 0; i < s->rank; i++) {
        l.dims[i] = s->dims[i];
        l.dim_names[i] = names ? names[i] : NULL;
        l.axis_order[i] = target->axis_order ? target->axis_order[i] : i;
    }
    return sparse_begin(&l, out);
}

HOT static entry_list list_entries(const sparse *s, const int32_t *order) {
    cursor c;
    cursor_start(&c, s, order);
    const entry_list list = {mem_alloc(c.end, sizeof(entry)), c.end, s->layout.values};
    for (size_t count, at = 0; list.items && (count = cursor_read(&c)) != 0;)
        for (size_t i = 0; i < count; i++, at++) list.items[at] = (entry){c.keys[i], at};
    return list;
}

/* Whether it is a matrix that changes its format, to one with i32 indices. */
static bool takes_shortcut(const sparse_layout *l, const pyov_sparse_target_t *target) {
    return l->rank == 2 && l->format != PYOV_FORMAT_CSF && l->format != target->format &&
           (target->index_type == DYNAMIC || target->index_type == I32) &&
           (l->nnz | (size_t)l->dims[0] | (size_t)l->dims[1]) <= INT32_MAX;
}

/* Whether one counting sort can regroup the entries into the target's lines. */
static bool regroups(const sparse *s, const pyov_sparse_target_t *target) {
    return takes_shortcut(&s->layout, target) &&
           (target->format == PYOV_FORMAT_CSR || target->format == PYOV_FORMAT_CSC);
}

/* The first `count` indices as plain ones, copied into `memory` if need be; or NULL. */
HOT static const int32_t *plain_indices(const index_array *a, size_t count, arena *memory) {
    if (is_plain(a)) return a->data;
    int32_t *copy = arena_alloc(memory, count, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++) copy[i] = (int32_t)index_at(a, i);
    return copy;
}

/* Each entry goes to its line, and is there known by its other coordinate. */
typedef struct dealing {
    const sparse_layout *from;
    const int32_t *lines, *others; /* `others` only for COO */
    int32_t *starts;               /* the place of each line's next entry */
    int32_t *indices;
    char *values;
} dealing;

static inline __attribute__((always_inline)) void deal(const dealing d, size_t size) {
    const char *source = d.from->values;
    const size_t groups = d.others ? 1 : d.from->indptr->count - 1;
    for (size_t group = 0, i = 0; group < groups; group++) {
        const size_t end = d.others ? d.from->nnz : (size_t)index_at(d.from->indptr, group + 1);
        for (; i < end; i++) {
            const size_t to = (size_t)d.starts[d.lines[i]]++;
            d.indices[to] = d.others ? d.others[i] : (int32_t)group;
            memcpy(d.values + to * size, source + i * size, size);
        }
    }
}

HOT static ov_status_e fill_lines(sparse *s, const sparse_layout *from, arena *temporary) {
    sparse_layout *l = &s->layout;
    const int axis = l->axis_order[0];
    const bool listed = from->format == PYOV_FORMAT_COO;
    const size_t lines = (size_t)l->dims[axis], size = type_size(l->type),
                 count = l->nnz = entry_count(from);
    int32_t *indptr = add_array(s, l->indptr, I32, lines + 2);
    const dealing d = {from,
                       plain_indices(&from->indices[listed ? axis : 0], count, temporary),
                       listed ? plain_indices(&from->indices[!axis], count, temporary) : NULL,
                       indptr ? indptr + 1 : NULL,
                       add_array(s, l->indices, I32, count),
                       sparse_alloc(s, count, size)};
    if (!d.lines || (listed && !d.others) || !indptr || !d.indices || !d.values)
        return fail_no_memory();
    l->values = d.values;
    l->indptr->count--;
    memset(indptr, 0, (lines + 2) * sizeof *indptr);
    for (size_t i = 0; i < count; i++) indptr[(size_t)d.lines[i] + 2]++;
    for (size_t line = 2; line <= lines; line++) indptr[line] += indptr[line - 1];
    if (size == 4)
        deal(d, 4);
    else if (size == 8)
        deal(d, 8);
    else
        deal(d, size);
    return OK;
}

/* Within a line, the entries keep their order and their duplicates. */
static ov_status_e regroup(const sparse *s, const pyov_sparse_target_t *target, sparse **out) {
    TRY(begin(s->layout.type, &s->shape, s->layout.dim_names, target, out));
    arena temporary = {0};
    const ov_status_e status = fill_lines(*out, &s->layout, &temporary);
    arena_clear(&temporary);
    return keep_if_built(status, out);
}

/* Makes COO of canonical CSR with plain indices, by writing out each entry's row. */
HOT static ov_status_e list_rows(sparse *s, const sparse_layout *from) {
    enum { AT_ONCE = 8 };
    sparse_layout *l = &s->layout;
    const size_t count = l->nnz = entry_count(from), size = type_size(l->type);
    int32_t *rows = add_array(s, &l->indices[0], I32, count + AT_ONCE);
    void *columns = add_array(s, &l->indices[1], I32, count),
         *values = sparse_alloc(s, count, size);
    if (!rows || !columns || !values) return fail_no_memory();
    l->indices[0].count = count;
    l->values = memcpy(values, from->values, count * size);
    memcpy(columns, from->indices->data, count * sizeof *rows);
    for (size_t row = 0, at = 0; row + 1 < from->indptr->count; row++) {
        const size_t end = (size_t)index_at(from->indptr, row + 1);
        for (; at < end; at += AT_ONCE)
            for (size_t i = 0; i < AT_ONCE; i++) (rows + at)[i] = (int32_t)row;
        at = end;
    }
    return OK;
}

ov_status_e sparse_convert(const sparse *s, const pyov_sparse_target_t *target, sparse **out) {
    const sparse_layout *l = &s->layout;
    if (regroups(s, target)) {
        TRY(regroup(s, target, out));
        if (lines_ascend(&(*out)->layout)) return OK;
        sparse_release(*out);
    }
    TRY(begin(l->type, &s->shape, l->dim_names, target, out));
    if (l->format == PYOV_FORMAT_CSR && target->format == PYOV_FORMAT_COO &&
        takes_shortcut(l, target) && is_plain(l->indices) && lines_ascend(l))
        return keep_if_built(list_rows(*out, l), out);
    entry_list list = list_entries(s, (*out)->layout.axis_order);
    return finish(&list, target->index_type, out);
}

ov_status_e sparse_as_matrix(const sparse *s, bool by_columns, sparse **out) {
    const pyov_sparse_target_t target = {.format = by_columns ? PYOV_FORMAT_CSC : PYOV_FORMAT_CSR};
    const index_array *indices = s->layout.indices;
    if (s->layout.format == target.format && type_size(indices->type) >= 4 &&
        indices->stride == 1) {
        *out = sparse_retain(s);
        return OK;
    }
    if (regroups(s, &target)) return regroup(s, &target, out);
    const int last = s->shape.rank - 1;
    const shape matrix = SHAPE((int64_t)shape_span(&s->shape, 0, last), s->shape.dims[last]);
    int32_t order[MAX_RANK];
    for (int i = 0; i <= last; i++) order[i] = !by_columns ? i : i ? i - 1 : last;
    TRY(begin(s->layout.type, &matrix, NULL, &target, out));
    entry_list list = list_entries(s, order);
    return finish(&list, DYNAMIC, out);
}

/* Counts the elements that are not zero, and lists them unless `items` is NULL. It may write one
 * item more. */
static inline __attribute__((always_inline)) size_t scan(const tensor *t, size_t size,
                                                         entry *items) {
    const uint64_t mask = type_is_real(t->type) ? UINT64_MAX >> (65 - 8 * size) : UINT64_MAX;
    const void *data = t->data;
    size_t found = 0;
    for (size_t i = 0, count = shape_count(&t->shape); i < count; i++) {
        if (items) items[found].value = i;
        found += (bits_at(data, i, size) & mask) != 0;
    }
    return found;
}

HOT static size_t find_nonzeros(const tensor *t, entry *items) {
    const size_t size = type_size(t->type);
    return size == 4 ? scan(t, 4, items) : size == 8 ? scan(t, 8, items) : scan(t, size, items);
}

HOT ov_status_e sparse_from_dense(const tensor *dense, const pyov_sparse_target_t *target,
                                  sparse **out) {
    const shape *s = &dense->shape;
    TRY(begin(dense->type, s, NULL, target, out));
    const size_t count = find_nonzeros(dense, NULL);
    entry_list list = {mem_alloc(count + 1, sizeof(entry)), count, dense->data};
    if (list.items) find_nonzeros(dense, list.items);
    int64_t weights[MAX_RANK];
    key_weights(s, (*out)->layout.axis_order, weights);
    bool row_major = true;
    for (int i = 0; i < s->rank; i++) row_major &= (*out)->layout.axis_order[i] == i;
    for (size_t i = 0; list.items && i < count; i++) {
        int64_t offset = (int64_t)list.items[i].value, key = 0;
        for (int axis = s->rank; !row_major && axis--; offset /= s->dims[axis])
            key += offset % s->dims[axis] * weights[axis];
        list.items[i].key = row_major ? offset : key;
    }
    return finish(&list, target->index_type, out);
}
