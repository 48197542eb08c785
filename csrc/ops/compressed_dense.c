#include "ops/compressed_dense.h"

#include "ops/activation.h"
#include "ops/dense.h"
#include "ops/gemm.h"
#include "ops/operands.h"

static compressed_matrix matrix_of(const node *n) {
    const value *weights = n->in[DENSE_WEIGHTS];
    return (compressed_matrix){.bits = type_bits(weights->type),
                               .depth = (size_t)weights->shape.dims[1],
                               .groups = (size_t)attr_int(n, "groups")};
}

static ov_status_e compressed_infer(node *n) {
    TRY(dense_infer_shape(n, &n->in[DENSE_X]->shape));
    const value *weights = n->in[DENSE_WEIGHTS];
    const compressed_matrix m = matrix_of(n);
    const size_t columns = value_count(n->in[DENSE_BIAS]);
    const shape packed = SHAPE((int64_t)(round_up(columns, COMPRESSED_STRIP) / GEMM_PANEL),
                               (int64_t)m.depth, GEMM_PANEL);
    return operands_check(
        type_in(weights->type, TYPE_BIT(U4) | TYPE_BIT(U8) | TYPE_BIT(F16)) &&
        shape_equal(&weights->shape, &packed) && m.groups && m.depth % m.groups == 0 &&
        (m.bits != 4 || m.depth / m.groups % 2 == 0) &&
        (m.depth >= GEMM_PANEL || !attr_bool(n, "paired")) &&
        operand_holds(n->in[DENSE_PAIRING], F32, compressed_table_of(&m, columns).end));
}

typedef struct compressed_dense {
    gemm product;
    gemm_method method;
    compressed_matrix weights;
    const float *pairing, *row_factors; /* or NULL */
} compressed_dense;

static size_t no_block(size_t rows, size_t k) {
    (void)rows, (void)k;
    return 0;
}

static void fill_nothing(const gemm_piece *piece) { (void)piece; }

static void multiply_directly(const gemm_piece *piece) {
    const compressed_dense *d = piece->context;
    compressed_kernels_get()->multiply(&piece->part, &d->weights, piece->column);
}

/* A block is one strip of widened weights, and then what a paired product makes of the rows. */
static size_t strip_size(size_t rows, size_t k) {
    (void)rows;
    return k * COMPRESSED_STRIP * sizeof(float);
}

static size_t paired_size(size_t rows, size_t k) {
    return strip_size(rows, k) + gemm_paired().block_size(rows, k);
}

static float *paired_rows(const gemm_piece *piece) {
    return (float *)piece->block + piece->part.k * COMPRESSED_STRIP;
}

static void fill_paired(const gemm_piece *piece) {
    const compressed_dense *d = piece->context;
    paired_kernels_get()->fill_block(&piece->part, d->pairing, paired_rows(piece));
}

static void multiply_widened(const gemm_piece *piece) {
    const compressed_dense *d = piece->context;
    const gemm *g = &piece->part;
    const size_t panel = compressed_panel_size(&d->weights), width = d->method.tile_columns;
    for (size_t at = 0; at < g->n; at += width) {
        const size_t column = piece->column + at, after = d->product.n - column;
        gemm strip = gemm_part(g, 0, g->m, at, min_size(width, g->n - at));
        const float *pairing = d->pairing ? d->pairing + pairing_offset(g->k, column) : NULL;
        for (size_t j = 0; j < strip.n; j += GEMM_PANEL)
            compressed_kernels_get()->widen(&d->weights, column + j, d->row_factors,
                                            pairing ? pairing + 2 * j : NULL,
                                            (float *)piece->block + j * g->k);
        strip.b = piece->block;
        strip.b_panel_stride = g->k * GEMM_PANEL;
        if (after > width) {
            strip.upcoming = d->weights.panels + (column + width) / GEMM_PANEL * panel;
            strip.upcoming_size = div_up(min_size(width, after - width), GEMM_PANEL) * panel;
        }
        if (pairing)
            paired_kernels_get()->multiply(&strip, paired_rows(piece), pairing);
        else
            gemm_kernels_get()->multiply(&strip);
    }
}

static ov_status_e compressed_prepare(step *s) {
    const node *n = s->node;
    compressed_dense *d = step_alloc(s, 1, sizeof *d);
    if (!d) return fail_no_memory();
    const size_t depth = (size_t)shape_dim(&n->in[DENSE_X]->shape, -1),
                 columns = value_count(n->in[DENSE_BIAS]);
    d->weights = matrix_of(n);
    d->product = (gemm){.m = value_count(n->out[0]) / columns,
                        .n = columns,
                        .k = depth,
                        .a_stride = depth,
                        .b_row_stride = GEMM_PANEL,
                        .residual_stride = columns,
                        .activation = attr_activation(n),
                        .c_stride = columns};
    if (d->product.m <= MOST_DIRECT_ROWS)
        d->method = (gemm_method){COMPRESSED_STRIP, no_block, fill_nothing, multiply_directly};
    else if (attr_bool(n, "paired"))
        d->method = (gemm_method){paired_kernels_get()->tile_columns, paired_size, fill_paired,
                                  multiply_widened};
    else
        d->method = (gemm_method){gemm_kernels_get()->tile_columns, strip_size, fill_nothing,
                                  multiply_widened};
    s->scratch_size = gemm_scratch_size(&d->product, &d->method, s->threads);
    s->params = d;
    return OK;
}

static ov_status_e compressed_run(const step *s) {
    compressed_dense d = *(const compressed_dense *)s->params;
    gemm *g = &d.product;
    d.weights.panels = s->in[DENSE_WEIGHTS];
    d.weights.scales = s->in[DENSE_PAIRING];
    if (d.method.fill == fill_paired) {
        const compressed_table table = compressed_table_of(&d.weights, g->n);
        d.pairing = d.weights.scales + table.pairing;
        d.row_factors = d.weights.scales + table.row_factors;
    }
    g->a = s->in[DENSE_X];
    g->b = s->in[DENSE_WEIGHTS];
    g->bias = s->in[DENSE_BIAS];
    if (s->node->in_count > DENSE_RESIDUAL) g->residual = s->in[DENSE_RESIDUAL];
    g->c = s->out[0];
    g->upcoming = s->upcoming;
    g->upcoming_size = s->upcoming_size;
    gemm_run_with(g, &d.method, &d, s->scratch, s->threads);
    return OK;
}

OP_DEFINE(op_compressed_dense) = {
    .name = "CompressedDense",
    .min_inputs = DENSE_RESIDUAL,
    .max_inputs = DENSE_RESIDUAL + 1,
    .flags = OP_INTERNAL | OP_ROW_WISE,
    .attrs = SCHEMA(A_INT("groups", 1), A_BOOL("paired", false),
                    A_ACTIVATION(ACTIVATION_NONE, 0, 0)),
    .infer = compressed_infer,
    .prepare = compressed_prepare,
    .run = compressed_run,
};
