/* Ops that copy their data and then write at indices. Updates apply in order, so of several for one
 * place the last stays, and sums do not depend on the thread count. */
#include <math.h>
#include <string.h>

#include "kernels/selection_kernels.h"
#include "ops/copy.h"
#include "ops/indices.h"
#include "ops/int_list.h"
#include "ops/movement.h"

/* `count` blocks of `length` elements, for the blocks of `to` that the indices number. */
typedef struct updates {
    element_type type;
    scatter_reduction reduction;
    size_t count, length;
    const int64_t *indices;
    const char *from;
    char *to;
} updates;

static int64_t combine_ints(scatter_reduction reduction, element_type type, int64_t a, int64_t b) {
    const bool less = type == U64 ? (uint64_t)b < (uint64_t)a : b < a;
    switch (reduction) {
    case SCATTER_PROD: return (int64_t)((uint64_t)a * (uint64_t)b);
    case SCATTER_MIN: return less ? b : a;
    case SCATTER_MAX: return less ? a : b;
    case SCATTER_SUB: return (int64_t)((uint64_t)a - (uint64_t)b);
    default: return (int64_t)((uint64_t)a + (uint64_t)b);
    }
}

static double combine_reals(scatter_reduction reduction, double a, double b) {
    switch (reduction) {
    case SCATTER_PROD: return a * b;
    case SCATTER_MIN: return b < a || isnan(b) ? b : a;
    case SCATTER_MAX: return b > a || isnan(b) ? b : a;
    case SCATTER_SUB: return a - b;
    default: return a + b;
    }
}

HOT static void combine_element(const updates *u, size_t to, size_t from) {
    const element_type type = u->type;
    if (type == I64) {
        int64_t *target = (int64_t *)u->to + to;
        *target = combine_ints(u->reduction, I64, *target, ((const int64_t *)u->from)[from]);
    } else if (type_is_real(type)) {
        element_set_real(type, u->to, to,
                         combine_reals(u->reduction, element_get_real(type, u->to, to),
                                       element_get_real(type, u->from, from)));
    } else {
        element_set_int(type, u->to, to,
                        combine_ints(u->reduction, type, element_get_int(type, u->to, to),
                                     element_get_int(type, u->from, from)));
    }
}

static inline void put_blocks(updates u, size_t size) {
    for (size_t i = 0; i < u.count; i++)
        memcpy(u.to + (size_t)u.indices[i] * size, u.from + i * size, size);
}

HOT static void apply_updates(const updates *u) {
    const size_t size = u->length * type_size(u->type);
    if (u->reduction == SCATTER_NONE) {
        if (size == 4)
            put_blocks(*u, 4);
        else if (size == 8)
            put_blocks(*u, 8);
        else if (size == 1)
            put_blocks(*u, 1);
        else
            put_blocks(*u, size);
    } else if (u->type == F32) {
        selection_kernels_get()->scatter(u->reduction, u->count, u->length, u->indices,
                                         (const float *)u->from, (float *)u->to);
    } else {
        for (size_t i = 0; i < u->count; i++)
            for (size_t j = 0; j < u->length; j++)
                combine_element(u, (size_t)u->indices[i] * u->length + j, i * u->length + j);
    }
}

/* Copies the data, and gives the updates' start. */
static updates begin_updates(const step *s, scatter_reduction reduction) {
    copy_bytes(s->threads, s->out[0], s->in[0], value_bytes(s->node->out[0]));
    return (updates){.type = s->node->out[0]->type,
                     .reduction = reduction,
                     .length = 1,
                     .indices = s->scratch,
                     .from = s->in[2],
                     .to = s->out[0]};
}

static ov_status_e check_operands(node *n) {
    n->out[0]->shape = n->in[0]->shape;
    TRY(expect_integers(n->in[1], "indices"));
    return expect_type(n->in[2], "updates", n->in[0]->type);
}

static ov_status_e expect_updates(const node *n, const shape *expected) {
    const shape *given = &n->in[2]->shape;
    if (shape_compatible(given, expected) ||
        (expected->rank == 0 && shape_compatible(given, &SHAPE(1))))
        return OK;
    return fail(PARAMETER_MISMATCH, "expected updates of shape %s, got %s", SHAPE_TEXT(expected),
                SHAPE_TEXT(given));
}

static ov_status_e scatter_update_infer(node *n) {
    const shape *x = &n->in[0]->shape, *indices = &n->in[1]->shape;
    int axis;
    TRY(check_operands(n));
    TRY(int_read_axis(n->in[3], x->rank, &axis));
    if (axis == UNKNOWN || indices->rank == UNKNOWN) return OK;
    shape expected = SHAPE_SCALAR;
    TRY(shape_append(&expected, x, 0, axis));
    TRY(shape_append(&expected, indices, 0, indices->rank));
    TRY(shape_append(&expected, x, axis + 1, x->rank));
    return expect_updates(n, &expected);
}

static ov_status_e scatter_update_prepare(step *s) {
    s->scratch_size = value_count(s->node->in[1]) * sizeof(int64_t);
    return OK;
}

static ov_status_e scatter_update_run(const step *s) {
    const shape *x = &s->node->in[0]->shape;
    int axis;
    TRY(int_read_axis(s->node->in[3], x->rank, &axis));
    updates u = begin_updates(s, SCATTER_NONE);
    u.count = value_count(s->node->in[1]);
    u.length = shape_span(x, axis + 1, x->rank);
    TRY(indices_load(s->node->in[1], s->in[1], 0, u.count, axis, x->dims[axis], s->scratch));
    const size_t block = u.length * type_size(u.type);
    for (size_t rows = u.count ? shape_span(x, 0, axis) : 0; rows; rows--) {
        apply_updates(&u);
        u.from += u.count * block;
        u.to += (size_t)x->dims[axis] * block;
    }
    return OK;
}

OP_DEFINE(op_scatter_update) = {
    .name = "ScatterUpdate",
    .opset = 3,
    .min_inputs = 4,
    .max_inputs = 4,
    .shape_inputs = INPUT(3),
    .moved_inputs = INPUT(0) | INPUT(2),
    .native_types = TYPES_ADDRESSABLE,
    .infer = scatter_update_infer,
    .prepare = scatter_update_prepare,
    .run = scatter_update_run,
};

static ov_status_e scatter_nd_infer(node *n) {
    const shape *x = &n->in[0]->shape, *indices = &n->in[1]->shape;
    TRY(check_operands(n));
    TRY(expect_rank(n->in[1], "indices", 1, MAX_RANK));
    const int64_t depth = shape_dim(indices, -1);
    if (x->rank == UNKNOWN || depth == UNKNOWN) return OK;
    if (depth > x->rank)
        return fail(PARAMETER_MISMATCH, "cannot index %s by %s", SHAPE_TEXT(x),
                    SHAPE_TEXT(indices));
    shape expected = *indices;
    expected.rank--;
    TRY(shape_append(&expected, x, (int)depth, x->rank));
    return expect_updates(n, &expected);
}

static ov_status_e scatter_nd_prepare(step *s) {
    const shape *indices = &s->node->in[1]->shape;
    s->scratch_size = shape_span(indices, 0, indices->rank - 1) * sizeof(int64_t);
    return OK;
}

static ov_status_e scatter_nd_run(const step *s) {
    const shape *x = &s->node->in[0]->shape, *indices = &s->node->in[1]->shape;
    TRY(indices_load_tuples(s->node->in[1], s->in[1], x, 0, s->scratch));
    updates u = begin_updates(s, (scatter_reduction)attr_choice(s->node, "reduction"));
    u.count = shape_span(indices, 0, indices->rank - 1);
    u.length = shape_span(x, (int)shape_dim(indices, -1), x->rank);
    apply_updates(&u);
    return OK;
}

OP_DEFINE(op_scatter_nd_update) = {
    .name = "ScatterNDUpdate",
    .opset = 15,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_CHOICE("reduction", "none", "none|sum|prod|min|max|sub")),
    .native_types = TYPES_ADDRESSABLE,
    .infer = scatter_nd_infer,
    .prepare = scatter_nd_prepare,
    .run = scatter_nd_run,
};

static scatter_reduction elements_reduction(const node *n) {
    const int choice = attr_choice(n, "reduction");
    return choice > SCATTER_MAX ? SCATTER_MEAN : (scatter_reduction)choice;
}

/* Whether the updates of each element have to be counted. */
static bool counts_updates(const node *n) {
    const scatter_reduction reduction = elements_reduction(n);
    return reduction == SCATTER_MEAN ||
           (reduction != SCATTER_NONE && !attr_bool(n, "use_init_val"));
}

static ov_status_e scatter_elements_infer(node *n) {
    int axis;
    TRY(check_operands(n));
    TRY(int_read_axis(n->in[3], n->in[0]->shape.rank, &axis));
    TRY(indices_check_elementwise(&n->in[0]->shape, &n->in[1]->shape, axis));
    if (n->in[0]->type == BOOLEAN && elements_reduction(n) == SCATTER_MEAN)
        return fail(PARAMETER_MISMATCH, "expected numbers for a mean, got booleans");
    return expect_updates(n, &n->in[1]->shape);
}

static ov_status_e scatter_elements_prepare(step *s) {
    int axis;
    TRY(int_read_axis(s->node->in[3], s->node->in[0]->shape.rank, &axis));
    if (counts_updates(s->node)) s->scratch_size = value_count(s->node->out[0]) * sizeof(int64_t);
    return indices_prepare_elementwise(s, axis);
}

HOT static void apply_counted(const updates *u, bool keeps_data, int64_t *counts) {
    const size_t size = type_size(u->type);
    for (size_t i = 0; i < u->count; i++) {
        const size_t at = (size_t)u->indices[i];
        if (counts[at]++ || keeps_data)
            combine_element(u, at, i);
        else
            memcpy(u->to + at * size, u->from + i * size, size);
    }
}

/* A mean of integers rounds down. */
static void divide_sums(const value *y, bool keeps_data, const int64_t *counts, void *sums) {
    for (size_t i = 0, count = value_count(y); i < count; i++) {
        const int64_t terms = counts[i] + keeps_data;
        if (terms < 2) continue;
        if (type_is_real(y->type)) {
            element_set_real(y->type, sums, i, element_get_real(y->type, sums, i) / (double)terms);
        } else {
            const int64_t sum = element_get_int(y->type, sums, i);
            element_set_int(y->type, sums, i,
                            y->type == U64 ? (int64_t)((uint64_t)sum / (uint64_t)terms)
                                           : sum / terms - (sum % terms < 0));
        }
    }
}

static ov_status_e scatter_elements_run(const step *s) {
    const node *n = s->node;
    const bool counted = counts_updates(n), keeps_data = attr_bool(n, "use_init_val");
    if (counted) memset(s->scratch, 0, s->scratch_size);
    int64_t offsets[INDEX_CHUNK];
    updates u = begin_updates(s, elements_reduction(n));
    u.indices = offsets;
    for (size_t first = 0, count = value_count(n->in[1]); first < count; first += u.count) {
        u.count = min_size(count - first, INDEX_CHUNK);
        u.from = (const char *)s->in[2] + first * type_size(u.type);
        TRY(indices_load_elementwise(s, first, u.count, offsets));
        if (counted)
            apply_counted(&u, keeps_data, s->scratch);
        else
            apply_updates(&u);
    }
    if (u.reduction == SCATTER_MEAN) divide_sums(n->out[0], keeps_data, s->scratch, s->out[0]);
    return OK;
}

OP_DEFINE(op_scatter_elements_update) = {
    .name = "ScatterElementsUpdate",
    .opset = 12,
    .min_inputs = 4,
    .max_inputs = 4,
    .attrs = SCHEMA(A_CHOICE("reduction", "none", "none|sum|prod|min|max|mean"),
                    A_BOOL("use_init_val", true)),
    .shape_inputs = INPUT(3),
    .native_types = TYPES_ADDRESSABLE,
    .infer = scatter_elements_infer,
    .prepare = scatter_elements_prepare,
    .run = scatter_elements_run,
};
