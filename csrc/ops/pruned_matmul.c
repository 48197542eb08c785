/* A product by constant weights that are mostly zeros. */
#include <math.h>

#include "ops/sparse_ops.h"
#include "ops/sparse_product.h"

enum { PRUNED_X, PRUNED_INDPTR, PRUNED_INDICES, PRUNED_VALUES, PRUNED_INPUTS };

static ov_status_e pruned_infer(node *n) {
    const shape *x = &n->in[PRUNED_X]->shape;
    const int64_t depth = attr_int(n, "depth"), given = shape_dim(x, -1);
    if (x->rank == 0 || (given != UNKNOWN && given != depth))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected a last dimension of %" PRId64,
                    SHAPE_TEXT(x), depth);
    for (size_t i = 0; i < PRUNED_INPUTS; i++)
        if (n->in[i]->type != (i == PRUNED_X || i == PRUNED_VALUES ? F32 : I32) ||
            (i != PRUNED_X && !value_is_constant(n->in[i])))
            return fail(PARAMETER_MISMATCH, "input %zu is not what sparse weights need", i);
    shape *out = &n->out[0]->shape;
    *out = *x;
    if (out->rank > 0) out->dims[out->rank - 1] = (int64_t)value_count(n->in[PRUNED_INDPTR]) - 1;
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

static ov_status_e pruned_prepare(step *s) {
    const node *n = s->node;
    pruned *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const sparse_layout layout = {PYOV_FORMAT_CSC,
                                  F32,
                                  2,
                                  {attr_int(n, "depth"), shape_dim(&n->out[0]->shape, -1)},
                                  .nnz = value_count(n->in[PRUNED_VALUES]),
                                  .values = n->in[PRUNED_VALUES]->data,
                                  .indptr = {indices_in(n->in[PRUNED_INDPTR])},
                                  .indices = {indices_in(n->in[PRUNED_INDICES])}};
    TRY(sparse_create(&layout, false, &p->weights));
    TRY(arena_defer(s->memory, release_weights, p->weights));
    shape result;
    TRY(sparse_product_init(&p->product, F32, false, &p->weights->shape, &n->in[PRUNED_X]->shape,
                            s->threads, &result));
    s->scratch_size = p->product.scratch_size;
    s->params = p;
    return OK;
}

/* A column that skipped some of the row's infinities and NaNs would have had zero times one. */
static void spread_nans(const pruned *p, const float *x, float *y) {
    const int32_t *indptr = p->weights->layout.indptr->data,
                  *indices = p->weights->layout.indices->data;
    size_t wild = 0;
    for (size_t i = 0; i < p->product.depth; i++) wild += !isfinite(x[i]);
    for (size_t column = 0; column < p->product.lines; column++) {
        size_t met = 0;
        for (int32_t i = indptr[column]; i < indptr[column + 1]; i++)
            met += !isfinite(x[indices[i]]);
        if (met < wild) y[column] = NAN;
    }
}

static ov_status_e pruned_run(const step *s) {
    const pruned *p = s->params;
    const size_t depth = p->product.depth;
    const float *x = s->in[PRUNED_X];
    sparse_product_run(&p->product, p->weights, x, s->out[0], s->scratch, s->threads);
    if (sparse_kernels_get()->all_finite(p->product.width * depth, x)) return OK;
    for (size_t row = 0; row < p->product.width; row++)
        if (!sparse_kernels_get()->all_finite(depth, x + row * depth))
            spread_nans(p, x + row * depth, (float *)s->out[0] + row * p->product.lines);
    return OK;
}

OP_DEFINE(op_pruned_matmul) = {
    .name = "PrunedMatMul",
    .min_inputs = PRUNED_INPUTS,
    .max_inputs = PRUNED_INPUTS,
    .flags = OP_INTERNAL | OP_ROW_WISE,
    .attrs = SCHEMA(A_REQUIRED("depth", ATTR_INT)),
    .shape_inputs = INPUT(PRUNED_INDPTR) | INPUT(PRUNED_INDICES) | INPUT(PRUNED_VALUES),
    .infer = pruned_infer,
    .prepare = pruned_prepare,
    .run = pruned_run,
};
