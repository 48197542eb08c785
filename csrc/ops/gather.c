/* Ops that read at indices. */
#include "base/threads.h"
#include "kernels/copy_kernels.h"
#include "ops/copy.h"
#include "ops/indices.h"
#include "ops/int_list.h"
#include "ops/movement.h"

/* Gather and GatherND: the data are [batches, rows, limit] blocks, the indices [batches, count],
 * and the output [batches, rows, count] blocks. */
typedef struct gathering {
    size_t batches, rows, limit, count, block;
    int axis;
} gathering;

static ov_status_e gathering_prepare(step *s, int batch_axes, int axis, int depth, int index_axes) {
    const shape *x = &s->node->in[0]->shape;
    gathering *g = step_alloc(s, 1, sizeof *g);
    if (!g) return fail_no_memory();
    *g = (gathering){
        .batches = shape_span(x, 0, batch_axes),
        .rows = shape_span(x, batch_axes, axis),
        .limit = shape_span(x, axis, axis + depth),
        .count = shape_span(&s->node->in[1]->shape, batch_axes, index_axes),
        .block = type_bytes(s->node->in[0]->type, shape_span(x, axis + depth, x->rank)),
        .axis = axis,
    };
    s->params = g;
    s->scratch_size = g->batches * g->count * sizeof(int64_t);
    return OK;
}

HOT static void gather_blocks(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const gathering *g = s->params;
    const copy_kernels *kernels = copy_kernels_get();
    while (first < last) {
        const size_t row = first / g->count, skipped = first % g->count, batch = row / g->rows;
        const size_t whole = skipped ? 0 : (last - first) / g->count;
        const picking p = {
            .block = g->block,
            .count = min_size(g->count - skipped, last - first),
            .rows = whole ? min_size(whole, g->rows - row % g->rows) : 1,
            .indices = (const int64_t *)s->scratch + batch * g->count + skipped,
            .from_row = g->limit * g->block,
        };
        kernels->pick(&p, (char *)s->out[0] + first * g->block,
                      (const char *)s->in[0] + row * p.from_row);
        first += p.count * p.rows;
    }
}

/* Reads, from a table that is still in its file, the blocks that the indices name. */
static ov_status_e fetch_blocks(const step *s, buffer *table) {
    const gathering *g = s->params;
    if (g->batches * g->rows > 1) return buffer_fetch(table, 0, value_bytes(s->node->in[0]));
    const int64_t *indices = s->scratch;
    for (size_t i = 0; i < g->count; i++)
        TRY(buffer_fetch(table, (size_t)indices[i] * g->block, g->block));
    return OK;
}

/* The checked indices are in the scratch memory. */
static ov_status_e gathering_run(const step *s) {
    const gathering *g = s->params;
    buffer *table = s->node->in[0]->storage;
    if (table && !buffer_is_resident(table)) TRY(fetch_blocks(s, table));
    parallel_for(s->threads, g->batches * g->rows * g->count, 0.5 + 0.04 * (double)g->block,
                 gather_blocks, s);
    return OK;
}

/* Copies the leading `count` axes of the data to `y`, where the indices must have them too. */
static ov_status_e merge_batch_axes(const shape *x, const shape *indices, int count, shape *y) {
    for (int i = 0; i < count; i++)
        if (!dim_merge(&y->dims[i], indices->dims[i]))
            return fail(PARAMETER_MISMATCH,
                        "expected the data %s and the indices %s to share their first %d axes",
                        SHAPE_TEXT(x), SHAPE_TEXT(indices), count);
    return OK;
}

static ov_status_e gather_axes(const node *n, int *batch_axes, int *axis) {
    const int rank = n->in[1]->shape.rank;
    const int64_t given = attr_int(n, "batch_dims");
    TRY(int_read_axis(n->in[2], n->in[0]->shape.rank, axis));
    if (given < -rank || given > rank ||
        (*axis != UNKNOWN && given + (given < 0 ? rank : 0) > *axis))
        return fail(PARAMETER_MISMATCH,
                    "expected batch_dims within the indices' rank of %d and not beyond the axis, "
                    "got %" PRId64,
                    rank, given);
    *batch_axes = (int)given + (given < 0 ? rank : 0);
    return OK;
}

static ov_status_e gather_infer(node *n) {
    const shape *x = &n->in[0]->shape, *indices = &n->in[1]->shape;
    shape *y = &n->out[0]->shape;
    TRY(expect_integers(n->in[1], "indices"));
    TRY(expect_rank(n->in[0], "data", 1, MAX_RANK));
    if (x->rank == UNKNOWN || indices->rank == UNKNOWN) return OK;
    int batch_axes, axis;
    TRY(gather_axes(n, &batch_axes, &axis));
    if (axis == UNKNOWN) return shape_of_rank(x->rank - 1 + indices->rank - batch_axes, y);
    y->rank = 0;
    TRY(shape_append(y, x, 0, axis));
    TRY(merge_batch_axes(x, indices, batch_axes, y));
    TRY(shape_append(y, indices, batch_axes, indices->rank));
    return shape_append(y, x, axis + 1, x->rank);
}

/* Whether the indices are known, in range and evenly spaced. */
static bool is_progression(const value *indices, int64_t limit, int64_t *first, int64_t *spacing) {
    *first = *spacing = 0;
    for (int64_t i = 0, count = (int64_t)value_count(indices), previous = 0; i < count; i++) {
        int64_t index;
        if (indices->type == U64 || !value_int_at(indices, (size_t)i, &index) || index < -limit ||
            index >= limit)
            return false;
        if (index < 0) index += limit;
        if (i == 0)
            *first = index;
        else if (i == 1)
            *spacing = index - previous;
        else if (index - previous != *spacing)
            return false;
        previous = index;
    }
    return true;
}

/* Such indices make it a slice. A constant is still gathered, because it may be in its file. */
static ov_status_e gather_prepare(step *s) {
    const value *data = s->node->in[0], *indices = s->node->in[1];
    const shape *x = &data->shape;
    int batch_axes, axis;
    TRY(gather_axes(s->node, &batch_axes, &axis));
    int64_t first, spacing;
    if (value_is_constant(data) || batch_axes ||
        !is_progression(indices, x->dims[axis], &first, &spacing))
        return gathering_prepare(s, batch_axes, axis, 1, indices->shape.rank);
    s->run = copy_run;
    region r;
    region_between(&r, x, x, x);
    r.dims[axis] = (int64_t)value_count(indices);
    r.from_offset = first * r.from[axis];
    r.from[axis] *= spacing;
    return copy_whole(s, &r);
}

/* Index `at`, counted from the front; negative if it is out of range. */
static int64_t index_within(const step *s, size_t at, int64_t limit) {
    const element_type type = s->node->in[1]->type;
    const int64_t index = element_get_int(type, s->in[1], at);
    return index >= limit ? -1 : index < 0 && type != U64 ? index + limit : index;
}

/* Takes block 0 for each index that is out of range, and then clears it. */
static ov_status_e gather_with_zeros(const step *s) {
    const gathering *g = s->params;
    int64_t *indices = s->scratch;
    for (size_t i = 0; i < g->batches * g->count; i++) {
        const int64_t index = index_within(s, i, (int64_t)g->limit);
        indices[i] = index < 0 ? 0 : index;
    }
    if (g->limit) TRY(gathering_run(s));
    for (size_t i = 0; i < g->batches * g->count; i++) {
        if (index_within(s, i, (int64_t)g->limit) >= 0) continue;
        const size_t first = i / g->count * g->rows * g->count + i % g->count;
        for (size_t row = 0; row < g->rows; row++)
            memset((char *)s->out[0] + (first + row * g->count) * g->block, 0, g->block);
    }
    return OK;
}

static ov_status_e gather_run(const step *s) {
    const gathering *g = s->params;
    const node *n = s->node;
    const ov_status_e status = indices_load(n->in[1], s->in[1], 0, g->batches * g->count, g->axis,
                                            (int64_t)g->limit, s->scratch);
    if (status == OK) return gathering_run(s);
    return attr_bool(n, "zero_outside") && n->in[0]->type != STRING ? gather_with_zeros(s) : status;
}

OP_DEFINE(op_gather) = {
    .name = "Gather",
    .opset = 8,
    .min_inputs = 3,
    .max_inputs = 3,
    .attrs = SCHEMA(A_INT("batch_dims", 0), A_BOOL("zero_outside", false)),
    .flags = OP_FETCHES,
    .shape_inputs = INPUT(2),
    .moved_inputs = INPUT(0),
    .native_types = TYPES_ADDRESSABLE,
    .infer = gather_infer,
    .prepare = gather_prepare,
    .run = gather_run,
};

static ov_status_e gather_nd_infer(node *n) {
    const shape *x = &n->in[0]->shape, *indices = &n->in[1]->shape;
    shape *y = &n->out[0]->shape;
    TRY(expect_integers(n->in[1], "indices"));
    TRY(expect_rank(n->in[1], "indices", 1, MAX_RANK));
    const int64_t batch_axes = attr_int(n, "batch_dims"), depth = shape_dim(indices, -1);
    if (x->rank == UNKNOWN || depth == UNKNOWN) return OK;
    if (batch_axes < 0 || batch_axes >= indices->rank || batch_axes + depth > x->rank)
        return fail(PARAMETER_MISMATCH, "cannot index %s by %s with batch_dims of %" PRId64,
                    SHAPE_TEXT(x), SHAPE_TEXT(indices), batch_axes);
    y->rank = 0;
    TRY(shape_append(y, x, 0, (int)batch_axes));
    TRY(merge_batch_axes(x, indices, (int)batch_axes, y));
    TRY(shape_append(y, indices, (int)batch_axes, indices->rank - 1));
    return shape_append(y, x, (int)(batch_axes + depth), x->rank);
}

static ov_status_e gather_nd_prepare(step *s) {
    const shape *indices = &s->node->in[1]->shape;
    const int axis = (int)attr_int(s->node, "batch_dims");
    return gathering_prepare(s, axis, axis, (int)shape_dim(indices, -1), indices->rank - 1);
}

static ov_status_e gather_nd_run(const step *s) {
    const gathering *g = s->params;
    TRY(indices_load_tuples(s->node->in[1], s->in[1], &s->node->in[0]->shape, g->axis, s->scratch));
    return gathering_run(s);
}

OP_DEFINE(op_gather_nd) = {
    .name = "GatherND",
    .opset = 8,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_INT("batch_dims", 0)),
    .flags = OP_FETCHES,
    .moved_inputs = INPUT(0),
    .native_types = TYPES_ADDRESSABLE,
    .infer = gather_nd_infer,
    .prepare = gather_nd_prepare,
    .run = gather_nd_run,
};

static ov_status_e gather_elements_infer(node *n) {
    const shape *x = &n->in[0]->shape, *indices = &n->in[1]->shape;
    TRY(expect_integers(n->in[1], "indices"));
    int axis = UNKNOWN;
    if (x->rank != UNKNOWN) TRY(shape_axis(x->rank, attr_int(n, "axis"), &axis));
    TRY(indices_check_elementwise(x, indices, axis));
    n->out[0]->shape = *indices;
    return indices->rank == UNKNOWN ? shape_of_rank(x->rank, &n->out[0]->shape) : OK;
}

static ov_status_e gather_elements_prepare(step *s) {
    int axis;
    TRY(shape_axis(s->node->in[0]->shape.rank, attr_int(s->node, "axis"), &axis));
    return indices_prepare_elementwise(s, axis);
}

typedef struct element_gathering {
    const step *step;
    atomic_bool *failed;
} element_gathering;

HOT static ov_status_e gather_element_range(const step *s, size_t first, size_t last) {
    int64_t offsets[INDEX_CHUNK];
    picking p = {.block = type_size(s->node->in[0]->type), .rows = 1, .indices = offsets};
    for (; first < last; first += p.count) {
        p.count = min_size(last - first, INDEX_CHUNK);
        TRY(indices_load_elementwise(s, first, p.count, offsets));
        copy_kernels_get()->pick(&p, (char *)s->out[0] + first * p.block, s->in[0]);
    }
    return OK;
}

static void gather_elements(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const element_gathering *job = context;
    if (gather_element_range(job->step, first, last) != OK) atomic_store(job->failed, true);
}

static ov_status_e gather_elements_run(const step *s) {
    const size_t count = value_count(s->node->out[0]);
    atomic_bool failed = false;
    parallel_for(s->threads, count, 0.7, gather_elements, &(element_gathering){s, &failed});
    /* Messages are per thread, so this one finds the first bad index again. */
    return atomic_load(&failed) ? gather_element_range(s, 0, count) : OK;
}

OP_DEFINE(op_gather_elements) = {
    .name = "GatherElements",
    .opset = 6,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_INT("axis", 0)),
    .moved_inputs = INPUT(0),
    .native_types = TYPES_ADDRESSABLE,
    .infer = gather_elements_infer,
    .prepare = gather_elements_prepare,
    .run = gather_elements_run,
};
