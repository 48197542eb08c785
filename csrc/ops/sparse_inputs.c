/* The ops that read a model's sparse inputs. Planning must never evaluate them, as the data of such
 * an input is not what its shape says, so they are marked OP_RANDOM. */
#include "base/threads.h"
#include "kernels/paired_kernels.h"
#include "ops/activation.h"
#include "ops/dense.h"
#include "ops/sparse_ops.h"
#include "ops/sparse_product.h"

static ov_status_e densify_infer(node *n) {
    n->out[0]->shape = n->in[0]->shape;
    return OK;
}

static ov_status_e densify_run(const step *s) {
    sparse_densify(((const sparse_input *)s->in[0])->given, s->out[0]);
    return OK;
}

const op_def op_densify = {
    .name = "Densify",
    .min_inputs = 1,
    .max_inputs = 1,
    .flags = OP_INTERNAL | OP_RANDOM,
    .infer = densify_infer,
    .run = densify_run,
};

typedef struct layer {
    sparse_gemm gemm;
    const float *columns, *bias;
    activation activation;
} layer;

static void compute_rows(const void *context, size_t first, size_t last, int worker) {
    enum { ROWS_AT_ONCE = 64 }; /* so that they are finished while in cache */
    (void)worker;
    const layer *l = context;
    sparse_gemm g = l->gemm;
    for (; first < last; first += ROWS_AT_ONCE) {
        const size_t rows = min_size(ROWS_AT_ONCE, last - first);
        g.c = (float *)l->gemm.c + first * g.width;
        sparse_kernels_get()->gather(&g, first, first + rows);
        sparse_kernels_get()->finish(rows, g.width, g.c, l->columns, l->bias);
        if (l->activation.kind != ACTIVATION_NONE)
            gemm_kernels_get()->activate(&l->activation, rows, g.width, g.c, g.width);
    }
}

static ov_status_e sparse_dense_run(const step *s) {
    const node *n = s->node;
    const size_t depth = (size_t)shape_dim(&n->in[DENSE_WEIGHTS]->shape, 1);
    layer l = {
        sparse_gemm_of(((const sparse_input *)s->in[DENSE_X])->lines[attr_bool(n, "transposed")]),
        .bias = s->in[DENSE_BIAS], .activation = attr_activation(n)};
    sparse_gemm *g = &l.gemm;
    g->b = s->in[DENSE_WEIGHTS];
    g->width = g->c_stride = value_count(n->in[DENSE_BIAS]);
    g->b_row_stride = (size_t)shape_dim(&n->in[DENSE_WEIGHTS]->shape, 2);
    if (g->b_row_stride == GEMM_PANEL) g->b_panel_stride = depth * GEMM_PANEL;
    g->b_is_far = value_bytes(n->in[DENSE_WEIGHTS]) > SPARSE_NEAR_BYTES;
    g->c = s->out[0];
    if (value_count(n->in[DENSE_PAIRING])) {
        g->scales = s->in[DENSE_PAIRING];
        l.columns = g->scales + pairing_offset(depth, 0);
    }
    parallel_for(s->threads, g->indptr->count - 1, sparse_line_cost(g), compute_rows, &l);
    return OK;
}

static ov_status_e sparse_dense_infer(node *n) {
    const shape *x = &n->in[DENSE_X]->shape;
    return dense_infer_shape(n, attr_bool(n, "transposed") ? &SHAPE(x->dims[1], x->dims[0]) : x);
}

const op_def op_sparse_dense = {
    .name = "SparseDense",
    .min_inputs = DENSE_RESIDUAL,
    .max_inputs = DENSE_RESIDUAL,
    .flags = OP_INTERNAL | OP_RANDOM,
    .attrs = SCHEMA(A_ACTIVATION(ACTIVATION_NONE, 0, 0), A_BOOL("transposed", false)),
    .infer = sparse_dense_infer,
    .run = sparse_dense_run,
};

static bool is_transposed(const node *n) {
    return attr_bool(n, attr_bool(n, "on_left") ? "transpose_a" : "transpose_b");
}

bool sparse_matmul_by_columns(const node *n) {
    const bool on_left = attr_bool(n, "on_left");
    return n->in[!on_left]->shape.rank == 2 && on_left == is_transposed(n);
}

static ov_status_e sparse_matmul_infer(node *n) { return op_matmul.infer(n); }

typedef struct input_product {
    sparse_product product;
    bool by_columns;
} input_product;

static ov_status_e sparse_matmul_prepare(step *s) {
    const node *n = s->node;
    input_product *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const bool on_left = attr_bool(n, "on_left");
    shape entries = n->in[!on_left]->shape, result;
    if (entries.rank == 2 && is_transposed(n)) entries = SHAPE(entries.dims[1], entries.dims[0]);
    TRY(sparse_product_init(&p->product, n->in[0]->type, on_left, &entries, &n->in[on_left]->shape,
                            s->threads, &result));
    p->by_columns = sparse_matmul_by_columns(n);
    s->scratch_size = p->product.scratch_size;
    s->params = p;
    return OK;
}

static ov_status_e sparse_matmul_run(const step *s) {
    const input_product *p = s->params;
    const sparse_input *x = s->in[!p->product.on_left];
    sparse_product_run(&p->product, x->lines[p->by_columns], s->in[p->product.on_left], s->out[0],
                       s->scratch, s->threads);
    return OK;
}

const op_def op_sparse_matmul = {
    .name = "SparseMatMul",
    .min_inputs = 2,
    .max_inputs = 2,
    .flags = OP_INTERNAL | OP_RANDOM,
    .attrs =
        SCHEMA(A_BOOL("on_left", true), A_BOOL("transpose_a", false), A_BOOL("transpose_b", false)),
    .infer = sparse_matmul_infer,
    .prepare = sparse_matmul_prepare,
    .run = sparse_matmul_run,
};
