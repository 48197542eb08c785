/* MatMul on two computed operands. With constant weights it becomes Dense. */
#include <string.h>

#include "base/threads.h"
#include "kernels/double_kernels.h"
#include "ops/dense.h"
#include "ops/gemm.h"
#include "ops/thin_product.h"

/* An operand as a batch of matrices: a vector is one row on the left and one column on the right.
 */
typedef struct operand {
    shape batch;
    int64_t outer, depth;
    bool depth_is_last; /* in memory */
} operand;

static operand read_operand(const node *n, size_t side) {
    const shape *s = &n->in[side]->shape;
    operand o = {.batch = *s, .outer = 1, .depth = shape_dim(s, 0), .depth_is_last = true};
    o.batch.rank = s->rank > 2 ? s->rank - 2 : 0;
    if (s->rank < 2) return o;
    o.depth_is_last = side ? attr_bool(n, "transpose_b") : !attr_bool(n, "transpose_a");
    o.depth = shape_dim(s, o.depth_is_last ? -1 : -2);
    o.outer = shape_dim(s, o.depth_is_last ? -2 : -1);
    return o;
}

static ov_status_e matmul_infer(node *n) {
    const value *a = n->in[0], *b = n->in[1];
    if (a->type != b->type || !type_in(a->type, TYPES_REAL | TYPES_INTEGER))
        return fail(PARAMETER_MISMATCH, "the operands are %s and %s, expected one numeric type",
                    type_name(a->type), type_name(b->type));
    if (a->shape.rank == UNKNOWN || b->shape.rank == UNKNOWN) return OK;
    const operand left = read_operand(n, 0), right = read_operand(n, 1);
    if (!a->shape.rank || !b->shape.rank ||
        (left.depth != right.depth && left.depth != UNKNOWN && right.depth != UNKNOWN))
        return fail(PARAMETER_MISMATCH, "the shapes %s and %s cannot be multiplied",
                    SHAPE_TEXT(&a->shape), SHAPE_TEXT(&b->shape));
    shape *out = &n->out[0]->shape;
    TRY(shape_broadcast(&left.batch, &right.batch, out));
    if (a->shape.rank > 1) out->dims[out->rank++] = left.outer;
    if (b->shape.rank > 1) out->dims[out->rank++] = right.outer;
    return OK;
}

typedef struct matmul {
    size_t m, n, k, batches;
    size_t a_row, a_depth, b_depth, b_column; /* strides in elements */
    shape batch, a_batch, b_batch;
    size_t a_scratch, b_scratch; /* floats that a worker needs to rearrange each operand */
    bool shares_batches;         /* among the threads, instead of each product */
    bool is_thin;
} matmul;

/* Which matrix of an operand goes with a matrix of the result. */
static size_t source_matrix(const shape *whole, const shape *own, size_t index) {
    size_t matrix = 0, stride = 1;
    for (int back = 1; back <= own->rank; back++) {
        const size_t size = (size_t)whole->dims[whole->rank - back],
                     own_size = (size_t)own->dims[own->rank - back];
        if (own_size > 1) matrix += index % size * stride;
        index /= size;
        stride *= own_size;
    }
    return matrix;
}

static size_t left_offset(const matmul *p, size_t batch) {
    return source_matrix(&p->batch, &p->a_batch, batch) * p->m * p->k;
}
static size_t right_offset(const matmul *p, size_t batch) {
    return source_matrix(&p->batch, &p->b_batch, batch) * p->k * p->n;
}

/* A transposed left operand packs into rows of GEMM_PANEL-wide pieces, which are then joined. */
static void transpose_left(const matmul *p, const float *a, float *scratch) {
    float *piece = scratch + round_up(p->m * p->k, GEMM_PANEL);
    for (size_t k = 0; k < p->k; k += GEMM_PANEL) {
        const size_t width = min_size(GEMM_PANEL, p->k - k);
        gemm_kernels_get()->pack(p->m, width, a + k * p->a_depth, 1, p->a_depth, piece, 0);
        for (size_t i = 0; i < p->m; i++)
            memcpy(scratch + i * p->k + k, piece + i * GEMM_PANEL, width * sizeof *a);
    }
}

static void multiply_f32(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const matmul *p = s->params;
    float *scratch =
        s->scratch ? (float *)s->scratch + (size_t)worker * (p->a_scratch + p->b_scratch) : NULL;
    const float *packed_from = NULL;
    for (size_t batch = first; batch < last; batch++) {
        const float *a = (const float *)s->in[0] + left_offset(p, batch),
                    *b = (const float *)s->in[1] + right_offset(p, batch);
        gemm g = {.m = p->m,
                  .n = p->n,
                  .k = p->k,
                  .a = a,
                  .a_stride = p->k,
                  .b = b,
                  .b_panel_stride = GEMM_PANEL,
                  .b_row_stride = p->b_depth,
                  .c = (float *)s->out[0] + batch * p->m * p->n,
                  .c_stride = p->n};
        if (p->a_scratch) {
            transpose_left(p, a, scratch + p->b_scratch);
            g.a = scratch + p->b_scratch;
        }
        if (p->is_thin) {
            thin_product_run(&(thin_product){g, p->b_depth, p->b_column}, scratch,
                             p->shares_batches ? 1 : s->threads);
            continue;
        }
        if (p->b_scratch) {
            g.b = scratch;
            g.b_panel_stride = p->k * GEMM_PANEL;
            g.b_row_stride = GEMM_PANEL;
            if (b != packed_from)
                gemm_kernels_get()->pack(p->k, p->n, b, p->b_depth, p->b_column, scratch,
                                         g.b_panel_stride);
            packed_from = b;
        }
        gemm_run(&g, p->shares_batches ? 1 : s->threads);
    }
}

static ov_status_e run_f32(const step *s) {
    const matmul *p = s->params;
    parallel_for(p->shares_batches ? s->threads : 1, p->batches,
                 30 + (double)((p->m + 8) * p->n * p->k) / 100, multiply_f32, s);
    return OK;
}

enum { F64_ROWS = 120, F64_COLUMNS = 256 }; /* in a block of the result */

static void blocks_f64(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const matmul *p = s->params;
    const size_t down = div_up(p->m, F64_ROWS), across = div_up(p->n, F64_COLUMNS);
    for (size_t block = first; block < last; block++) {
        const size_t batch = block / across / down, row = block / across % down * F64_ROWS,
                     column = block % across * F64_COLUMNS;
        double_kernels_get()->multiply(&(double_product){
            min_size(F64_ROWS, p->m - row), min_size(F64_COLUMNS, p->n - column), p->k,
            (const double *)s->in[0] + left_offset(p, batch) + row * p->a_row,
            (const double *)s->in[1] + right_offset(p, batch) + column * p->b_column,
            (double *)s->out[0] + (batch * p->m + row) * p->n + column, p->a_row, p->a_depth,
            p->b_depth, p->b_column, p->n});
    }
}

static ov_status_e run_f64(const step *s) {
    const matmul *p = s->params;
    const size_t area = (min_size(p->m, F64_ROWS) + 8) * (min_size(p->n, F64_COLUMNS) + 8);
    parallel_for(s->threads, p->batches * div_up(p->m, F64_ROWS) * div_up(p->n, F64_COLUMNS),
                 20 + (double)area * (double)p->k / 50, blocks_f64, s);
    return OK;
}

/* Rows of the result for integers, which have no tile, and wrap. */
#define DEFINE_PLAIN_ROWS(name, type)                                                           \
    static void name(const void *context, size_t first, size_t last, int worker) {              \
        typedef type element;                                                                   \
        (void)worker;                                                                           \
        const step *s = context;                                                                \
        const matmul *p = s->params;                                                            \
        for (size_t row = first; row < last; row++) {                                           \
            const element *a =                                                                  \
                (const element *)s->in[0] + left_offset(p, row / p->m) + row % p->m * p->a_row; \
            const element *b = (const element *)s->in[1] + right_offset(p, row / p->m);         \
            element *c = (element *)s->out[0] + row * p->n;                                     \
            memset(c, 0, p->n * sizeof *c);                                                     \
            for (size_t k = 0; k < p->k; k++)                                                   \
                for (size_t j = 0; j < p->n; j++)                                               \
                    c[j] += a[k * p->a_depth] * b[k * p->b_depth + j * p->b_column];            \
        }                                                                                       \
    }
DEFINE_PLAIN_ROWS(rows_u32, uint32_t)
DEFINE_PLAIN_ROWS(rows_u64, uint64_t)

static ov_status_e run_plain(const step *s) {
    const matmul *p = s->params;
    parallel_for(s->threads, p->batches * p->m, 10 + (double)(p->n * p->k) / 2,
                 type_size(s->node->in[0]->type) == 4 ? rows_u32 : rows_u64, s);
    return OK;
}

static ov_status_e matmul_prepare(step *s) {
    enum { FEW_ROWS = 12, SMALL_B = 8 << 10 };
    matmul *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const operand left = read_operand(s->node, 0), right = read_operand(s->node, 1);
    const size_t m = (size_t)left.outer, n = (size_t)right.outer, k = (size_t)left.depth;
    *p = (matmul){.m = m,
                  .n = n,
                  .k = k,
                  .a_batch = left.batch,
                  .b_batch = right.batch,
                  .a_row = left.depth_is_last ? k : 1,
                  .a_depth = left.depth_is_last ? 1 : m,
                  .b_depth = right.depth_is_last ? 1 : n,
                  .b_column = right.depth_is_last ? k : 1};
    TRY(shape_broadcast(&left.batch, &right.batch, &p->batch));
    p->batches = shape_count(&p->batch);
    if (p->a_depth == 1 && shape_count(&right.batch) == 1) { /* one product of all the rows */
        p->m *= p->batches;
        p->batches = 1;
        p->batch.rank = p->a_batch.rank = p->b_batch.rank = 0;
    }
    s->params = p;
    const element_type type = s->node->in[0]->type;
    s->run = type == F32 ? run_f32 : type == F64 ? run_f64 : run_plain;
    if (type != F32) return OK;
    const bool reads_in_place =
        p->b_column == 1 && n % GEMM_PANEL == 0 && (p->m <= FEW_ROWS || n * k <= SMALL_B);
    p->is_thin = thin_has_few_columns(k, n) ||
                 (thin_has_few_rows(p->m, n) && (!reads_in_place || n * k > SMALL_B) &&
                  (p->b_column == 1 || k >= GEMM_PANEL));
    if (p->is_thin)
        p->b_scratch = thin_has_few_columns(k, n) ? round_up(k * n, GEMM_PANEL) : 0;
    else if (!reads_in_place)
        p->b_scratch = gemm_packed_count(k, n);
    if (p->a_depth != 1) p->a_scratch = round_up(m * k, GEMM_PANEL) + m * GEMM_PANEL;
    p->shares_batches = p->batches >= (size_t)s->threads;
    s->scratch_size = (p->a_scratch + p->b_scratch) * sizeof(float) *
                      (p->shares_batches ? (size_t)s->threads : 1);
    return OK;
}

OP_DEFINE(op_matmul) = {
    .name = "MatMul",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("transpose_a", false), A_BOOL("transpose_b", false)),
    .native_types = TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(I32) | TYPE_BIT(U32) | TYPE_BIT(I64) |
                    TYPE_BIT(U64),
    .infer = matmul_infer,
    .prepare = matmul_prepare,
};
