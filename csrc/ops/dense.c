#include "ops/dense.h"

#include "ops/activation.h"
#include "ops/gemm.h"
#include "ops/operands.h"
#include "ops/thin_product.h"

ov_status_e dense_infer_shape(node *n, const shape *x) {
    const shape *weights = &n->in[DENSE_WEIGHTS]->shape, *bias = &n->in[DENSE_BIAS]->shape;
    bool fit = shape_dim(weights, 1) > 0 && bias->rank == 1 && bias->dims[0] != UNKNOWN;
    for (size_t i = 0; i < n->in_count; i++) fit &= i == DENSE_WEIGHTS || n->in[i]->type == F32;
    TRY(operands_check(fit));
    TRY(product_infer_shape(n, x, weights->dims[1], bias->dims[0]));
    return n->in_count > DENSE_RESIDUAL ? operand_check_residual(n, DENSE_RESIDUAL) : OK;
}

static ov_status_e dense_infer(node *n) {
    TRY(dense_infer_shape(n, &n->in[DENSE_X]->shape));
    const value *weights = n->in[DENSE_WEIGHTS], *table = n->in[DENSE_PAIRING];
    const int64_t depth = weights->shape.dims[1];
    const size_t columns = value_count(n->in[DENSE_BIAS]);
    const shape packed = SHAPE((int64_t)div_up(columns, GEMM_PANEL), depth, GEMM_PANEL);
    const bool paired = weights->type == F32 && operand_is_pairing(table, (size_t)depth, columns);
    return operands_check(shape_equal(&weights->shape, &packed) &&
                          (paired || operand_holds(table, F32, 0)) &&
                          (weights->type == F32 || (weights->type == BF16 && depth % 2 == 0)));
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
    const bool is_bf16 = n->in[DENSE_WEIGHTS]->type == BF16;
    gemm *g = &d->product;
    g->m = shape_span(x, 0, x->rank - 1);
    g->a_stride = (size_t)shape_dim(x, -1);
    g->k = is_bf16 ? g->a_stride / 2 : g->a_stride;
    g->n = g->c_stride = g->residual_stride = value_count(n->in[DENSE_BIAS]);
    g->b_panel_stride = g->k * GEMM_PANEL;
    g->b_row_stride = GEMM_PANEL;
    g->activation = attr_activation(n);
    s->params = d;
    if (is_bf16) {
        d->method = gemm_bf16();
        s->kernel = "bf16";
    } else if (value_count(n->in[DENSE_PAIRING])) {
        d->method = g->m > PAIRED_FEW_ROWS ? gemm_paired() : gemm_few_rows();
        if (g->m > PAIRED_FEW_ROWS) s->kernel = "paired";
    } else if (thin_has_few_columns(g->k, g->n) && g->m >= LEAST_THIN_ROWS) {
        d->is_thin = true;
        s->scratch_size = g->k * g->n * sizeof(float);
    } else if (gemm_narrow_count(g->m, 1, g->k, g->n)) {
        d->method = gemm_narrow();
        s->kernel = "narrow";
    }
    if (d->method.fill) s->scratch_size = gemm_scratch_size(g, &d->method, s->threads);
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
