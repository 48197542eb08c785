/* Unique: the distinct elements, or slices along an axis; where each first comes; which of them
 * each element is; and how often each comes. All NaNs are one value, which sorts last. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/tensor.h"
#include "kernels/copy_kernels.h"
#include "ops/copy.h"
#include "ops/int_list.h"
#include "ops/movement.h"

enum { VALUES_PORT, FIRSTS_PORT, INVERSE_PORT, COUNTS_PORT };

/* The input as `count` slices, each [outer, inner]. */
typedef struct slices {
    shape shape;
    int axis;
    size_t outer, count, inner;
} slices;

typedef struct group {
    uint64_t lead; /* the first key */
    const uint64_t *keys;
    size_t width, first, members;
} group;

/* The parts of the scratch memory. */
typedef struct tables {
    uint64_t *keys;
    group *groups;
    size_t *group_of, *slots, slot_count;
} tables;

static ov_status_e unique_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    TRY(set_index_type(n, FIRSTS_PORT, "index_element_type"));
    TRY(set_index_type(n, INVERSE_PORT, "index_element_type"));
    TRY(set_index_type(n, COUNTS_PORT, "count_element_type"));
    for (size_t i = 0; i < n->out_count; i++) n->out[i]->shape = SHAPE(UNKNOWN);
    if (n->in_count == 1) {
        if (shape_is_static(x)) n->out[INVERSE_PORT]->shape.dims[0] = (int64_t)shape_count(x);
        return OK;
    }
    int axis;
    TRY(int_read_axis(n->in[1], x->rank, &axis));
    if (axis == UNKNOWN) return shape_of_rank(x->rank, &n->out[VALUES_PORT]->shape);
    n->out[VALUES_PORT]->shape = *x;
    n->out[VALUES_PORT]->shape.dims[axis] = UNKNOWN;
    n->out[INVERSE_PORT]->shape.dims[0] = x->dims[axis];
    return OK;
}

static size_t slot_count(size_t count) {
    size_t slots = 2;
    while (slots < 2 * count) slots *= 2;
    return slots;
}

static ov_status_e unique_prepare(step *s) {
    const node *n = s->node;
    slices *x = step_alloc(s, 1, sizeof *x);
    if (!x) return fail_no_memory();
    x->shape = n->in_count > 1 ? n->in[0]->shape : SHAPE((int64_t)value_count(n->in[0]));
    if (n->in_count > 1) TRY(int_read_axis(n->in[1], x->shape.rank, &x->axis));
    x->outer = shape_span(&x->shape, 0, x->axis);
    x->count = (size_t)x->shape.dims[x->axis];
    x->inner = shape_span(&x->shape, x->axis + 1, x->shape.rank);
    s->params = x;
    s->scratch_size = shape_count(&x->shape) * sizeof(uint64_t) + x->count * sizeof(group) +
                      (x->count + slot_count(x->count)) * sizeof(size_t);
    return OK;
}

/* A number that orders elements as their values do. */
static inline uint64_t sort_key(element_type type, const void *data, size_t index) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (!type_is_real(type))
        return (uint64_t)element_get_int(type, data, index) ^ (type == U64 ? 0 : sign);
    const double x = element_get_real(type, data, index) + 0.0;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return isnan(x) ? UINT64_MAX : bits & sign ? ~bits : bits | sign;
}

HOT static int compare_groups(const void *left, const void *right) {
    const group *a = left, *b = right;
    if (a->lead != b->lead) return a->lead < b->lead ? -1 : 1;
    for (size_t i = 1; i < a->width; i++)
        if (a->keys[i] != b->keys[i]) return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

/* Groups equal slices, in the order in which they first come. Returns the number of groups. */
HOT static size_t find_groups(const slices *x, element_type type, const void *data,
                              const tables *t) {
    const size_t width = x->outer * x->inner;
    const int shift = 64 - __builtin_ctzll(t->slot_count);
    size_t found = 0;
    memset(t->slots, 0, t->slot_count * sizeof *t->slots);
    for (size_t i = 0; i < x->count; i++) {
        uint64_t *keys = t->keys + found * width, hash = 0;
        for (size_t o = 0, k = 0; o < x->outer; o++)
            for (size_t j = 0; j < x->inner; j++, k++) {
                keys[k] = sort_key(type, data, (o * x->count + i) * x->inner + j);
                hash = (hash ^ keys[k] ^ (hash ^ keys[k]) >> 32) * 0x9E3779B97F4A7C15U;
            }
        const group candidate = {width ? keys[0] : 0, keys, width, i, 0};
        size_t slot = hash >> shift;
        while (t->slots[slot] && compare_groups(&t->groups[t->slots[slot] - 1], &candidate) != 0)
            slot = (slot + 1) & (t->slot_count - 1);
        if (!t->slots[slot]) {
            t->groups[found] = candidate;
            t->slots[slot] = ++found;
        }
        t->group_of[i] = t->slots[slot] - 1;
        t->groups[t->group_of[i]].members++;
    }
    return found;
}

HOT static ov_status_e unique_run(const step *s) {
    const slices *x = s->params;
    const element_type type = s->node->in[0]->type;
    tables t = {.keys = s->scratch, .slot_count = slot_count(x->count)};
    t.groups = (group *)(t.keys + shape_count(&x->shape));
    t.group_of = (size_t *)(t.groups + x->count);
    t.slots = t.group_of + x->count;
    const size_t found = find_groups(x, type, s->in[0], &t);
    if (attr_bool(s->node, "sorted")) qsort(t.groups, found, sizeof *t.groups, compare_groups);

    tensor *const *out = s->dynamic_out;
    shape values = x->shape;
    values.dims[x->axis] = (int64_t)found;
    TRY(tensor_resize(out[VALUES_PORT], &values));
    TRY(tensor_resize(out[FIRSTS_PORT], &SHAPE((int64_t)found)));
    TRY(tensor_resize(out[INVERSE_PORT], &SHAPE((int64_t)x->count)));
    TRY(tensor_resize(out[COUNTS_PORT], &SHAPE((int64_t)found)));

    /* The slots are free now, and at least twice as many as the groups. */
    size_t *rank_of = t.slots;
    int64_t *firsts = (int64_t *)(t.slots + found);
    for (size_t k = 0; k < found; k++) {
        rank_of[t.group_of[t.groups[k].first]] = k;
        firsts[k] = (int64_t)t.groups[k].first;
        element_set_int(out[FIRSTS_PORT]->type, out[FIRSTS_PORT]->data, k, firsts[k]);
        element_set_int(out[COUNTS_PORT]->type, out[COUNTS_PORT]->data, k,
                        (int64_t)t.groups[k].members);
    }
    for (size_t i = 0; i < x->count; i++)
        element_set_int(out[INVERSE_PORT]->type, out[INVERSE_PORT]->data, i,
                        (int64_t)rank_of[t.group_of[i]]);
    const size_t block = x->inner * type_size(type);
    if (shape_count(&values))
        copy_kernels_get()->pick(&(picking){block, found, x->outer, firsts, x->count * block},
                                 out[VALUES_PORT]->data, s->in[0]);
    return OK;
}

OP_DEFINE(op_unique) = {
    .name = "Unique",
    .opset = 10,
    .min_inputs = 1,
    .max_inputs = 2,
    .outputs = 4,
    .attrs = SCHEMA(A_BOOL("sorted", true), A_TYPE("index_element_type", I64),
                    A_TYPE("count_element_type", I64)),
    .flags = OP_DYNAMIC,
    .shape_inputs = INPUT(1),
    .native_types = TYPES_ADDRESSABLE,
    .infer = unique_infer,
    .prepare = unique_prepare,
    .run = unique_run,
};
