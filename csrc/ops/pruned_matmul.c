/* A product by constant weights that are mostly zeros. */
#include <math.h>

#include "ops/sparse_ops.h"
#include "ops/sparse_product.h"

static bool is_on_left(const node *n) { return n->op == &op_pruned_left_matmul; }

static ov_status_e pruned_infer(node *n) {
    const shape *x = &n->in[PRUNED_X]->shape;
    const int axis = is_on_left(n) && x->rank > 1 ? -2 : -1;
    const int64_t depth = attr_int(n, "depth"), given = shape_dim(x, axis);
    if (x->rank == 0 || (given != UNKNOWN && given != depth))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected a depth of %" PRId64,
                    SHAPE_TEXT(x), depth);
    for (size_t i = 0; i < PRUNED_INPUTS; i++)
        if (n->in[i]->type != (i == PRUNED_X || i == PRUNED_VALUES ? F32 : I32) ||
            (i != PRUNED_X && !value_is_constant(n->in[i])))
            return fail(PARAMETER_MISMATCH, "input %zu is not what sparse weights need", i);
    shape *out = &n->out[0]->shape;
    *out = *x;
    if (out->rank > 0) out->dims[out->rank + axis] = (int64_t)value_count(n->in[PRUNED_INDPTR]) - 1;
    return OK;
}

typedef struct pruned {
    sparse_product product;
    sparse *weights;
} pruned;

static index_array indices_in(const value *v) {
    return (index_array){I32, v->data, value_count(v), 1};
}

static void release_weights(void *weights) { sparse_release(weights); }

ov_status_e pruned_matmul_weights(const node *n, sparse **out) {
    const bool on_left = is_on_left(n);
    const int64_t depth = attr_int(n, "depth"),
                  lines = (int64_t)value_count(n->in[PRUNED_INDPTR]) - 1;
    const sparse_layout layout = {on_left ? PYOV_FORMAT_CSR : PYOV_FORMAT_CSC,
                                  F32,
                                  2,
                                  {on_left ? lines : depth, on_left ? depth : lines},
                                  .nnz = value_count(n->in[PRUNED_VALUES]),
                                  .values = n->in[PRUNED_VALUES]->data,
                                  .indptr = {indices_in(n->in[PRUNED_INDPTR])},
                                  .indices = {indices_in(n->in[PRUNED_INDICES])}};
    return sparse_create(&layout, false, out);
}

static ov_status_e pruned_prepare(step *s) {
    const node *n = s->node;
    pruned *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    TRY(pruned_matmul_weights(n, &p->weights));
    TRY(arena_defer(s->memory, release_weights, p->weights));
    shape result;
    TRY(sparse_product_init(&p->product, F32, is_on_left(n), &p->weights->shape,
                            &n->in[PRUNED_X]->shape, s->threads, &result));
    s->scratch_size = p->product.scratch_size;
    s->params = p;
    return OK;
}

/* For one vector of x and its results, whose elements are `step` apart. A line that skipped some of
 * the vector's infinities and NaNs would have had zero times one. */
static void spread_nans(const pruned *p, const float *x, float *y, size_t step) {
    const int32_t *indptr = p->weights->layout.indptr->data,
                  *indices = p->weights->layout.indices->data;
    size_t wild = 0;
    for (size_t i = 0; i < p->product.depth; i++) wild += !isfinite(x[i * step]);
    for (size_t line = 0; wild && line < p->product.lines; line++) {
        size_t met = 0;
        for (int32_t i = indptr[line]; i < indptr[line + 1]; i++)
            met += !isfinite(x[(size_t)indices[i] * step]);
        if (met < wild) y[line * step] = NAN;
    }
}

static ov_status_e pruned_run(const step *s) {
    const pruned *p = s->params;
    const size_t depth = p->product.depth, vectors = p->product.batches * p->product.width;
    const size_t step = p->product.on_left ? p->product.width : 1;
    const float *x = s->in[PRUNED_X];
    float *y = s->out[0];
    sparse_product_run(&p->product, p->weights, x, y, s->scratch, s->threads);
    if (sparse_kernels_get()->all_finite(vectors * depth, x)) return OK;
    for (size_t first = 0; first < vectors; first += step)
        for (size_t i = 0; i < step; i++)
            spread_nans(p, x + first * depth + i, y + first * p->product.lines + i, step);
    return OK;
}

#define PRUNED_PRODUCT(title, more_flags)                                                    \
    {                                                                                        \
        .name = (title), .min_inputs = PRUNED_INPUTS, .max_inputs = PRUNED_INPUTS,           \
        .flags = OP_INTERNAL | (more_flags), .attrs = SCHEMA(A_REQUIRED("depth", ATTR_INT)), \
        .shape_inputs = INPUT(PRUNED_INDPTR) | INPUT(PRUNED_INDICES) | INPUT(PRUNED_VALUES), \
        .infer = pruned_infer, .prepare = pruned_prepare, .run = pruned_run,                 \
    }

OP_DEFINE(op_pruned_matmul) = PRUNED_PRODUCT("PrunedMatMul", OP_ROW_WISE);
OP_DEFINE(op_pruned_left_matmul) = PRUNED_PRODUCT("PrunedLeftMatMul", 0);
