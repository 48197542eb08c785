#include "ops/dense.h"

#include "ops/activation.h"
#include "ops/gemm.h"
#include "ops/thin_product.h"

/* Passes make these right, but an exported model brings them from a file. */
static bool constants_fit(const node *n) {
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        if (v->type != F32 && (i != DENSE_WEIGHTS || v->type != BF16)) return false;
        if (i != DENSE_X && i != DENSE_RESIDUAL && !shape_is_static(&v->shape)) return false;
    }
    const value *weights = n->in[DENSE_WEIGHTS];
    const int64_t depth = shape_dim(&weights->shape, 1);
    const size_t columns = value_count(n->in[DENSE_BIAS]),
                 table = value_count(n->in[DENSE_PAIRING]);
    if (n->in[DENSE_BIAS]->shape.rank != 1 || depth < 1 ||
        !shape_equal(&weights->shape,
                     &SHAPE((int64_t)div_up(columns, GEMM_PANEL), depth, GEMM_PANEL)))
        return false;
    if (weights->type == BF16) return depth % 2 == 0;
    return !table || (depth >= GEMM_PANEL && table == pairing_offset((size_t)depth, columns));
}

static ov_status_e dense_infer(node *n) {
    const bool is_plain = n->op == &op_dense; /* the sparse and compressed forms share the rest */
    if (is_plain && !constants_fit(n))
        return fail(PARAMETER_MISMATCH, "its weights, table and bias do not fit together");
    const shape *x = &n->in[DENSE_X]->shape, *weights = &n->in[DENSE_WEIGHTS]->shape;
    const int64_t depth = shape_dim(weights, 1), given = shape_dim(x, -1);
    if (x->rank == 0 || (given != UNKNOWN && given != depth))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected a last dimension of %" PRId64,
                    SHAPE_TEXT(x), depth);
    shape *out = &n->out[0]->shape;
    *out = *x;
    if (out->rank > 0) out->dims[out->rank - 1] = shape_dim(&n->in[DENSE_BIAS]->shape, 0);
    if (is_plain && n->in_count > DENSE_RESIDUAL &&
        !shape_compatible(out, &n->in[DENSE_RESIDUAL]->shape))
        return fail(PARAMETER_MISMATCH, "the residual is %s, expected %s",
                    SHAPE_TEXT(&n->in[DENSE_RESIDUAL]->shape), SHAPE_TEXT(out));
    return OK;
}

typedef struct dense {
    gemm product;
    gemm_method method;
    bool is_thin;
} dense;

enum { LEAST_THIN_ROWS = 16 }; /* to repay unpacking the columns */

static ov_status_e dense_prepare(step *s) {
    const node *n = s->node;
    dense *d = step_alloc(s, 1, sizeof *d);
    if (!d) return fail_no_memory();
    const shape *x = &n->in[DENSE_X]->shape;
    const bool narrow = n->in[DENSE_WEIGHTS]->type == BF16;
    gemm *g = &d->product;
    g->m = shape_span(x, 0, x->rank - 1);
    g->a_stride = (size_t)shape_dim(x, -1);
    g->k = narrow ? g->a_stride / 2 : g->a_stride;
    g->n = g->c_stride = g->residual_stride = value_count(n->in[DENSE_BIAS]);
    g->b_panel_stride = g->k * GEMM_PANEL;
    g->b_row_stride = GEMM_PANEL;
    g->activation = attr_activation(n);
    s->params = d;
    if (!narrow && !value_count(n->in[DENSE_PAIRING])) {
        d->is_thin = thin_has_few_columns(g->k, g->n) && g->m >= LEAST_THIN_ROWS;
        if (d->is_thin) s->scratch_size = g->k * g->n * sizeof(float);
        return OK;
    }
    d->method = narrow ? gemm_bf16() : gemm_paired();
    s->kernel = narrow ? "bf16" : "paired";
    s->scratch_size = gemm_scratch_size(g, &d->method, s->threads);
    return OK;
}

static ov_status_e dense_run(const step *s) {
    const dense *d = s->params;
    gemm g = d->product;
    g.a = s->in[DENSE_X];
    g.b = s->in[DENSE_WEIGHTS];
    g.bias = s->in[DENSE_BIAS];
    if (s->node->in_count > DENSE_RESIDUAL) g.residual = s->in[DENSE_RESIDUAL];
    g.c = s->out[0];
    g.upcoming = s->upcoming;
    g.upcoming_size = s->upcoming_size;
    if (d->is_thin)
        thin_product_run(&(thin_product){g, GEMM_PANEL, 1}, s->scratch, s->threads);
    else if (d->method.fill)
        gemm_run_with(&g, &d->method, s->in[DENSE_PAIRING], s->scratch, s->threads);
    else
        gemm_run(&g, s->threads);
    return OK;
}

OP_DEFINE(op_dense) = {
    .name = "Dense",
    .min_inputs = DENSE_RESIDUAL,
    .max_inputs = DENSE_RESIDUAL + 1,
    .flags = OP_INTERNAL | OP_ROW_WISE,
    .attrs = SCHEMA(A_ACTIVATION(ACTIVATION_NONE, 0, 0)),
    .infer = dense_infer,
    .prepare = dense_prepare,
    .run = dense_run,
};
