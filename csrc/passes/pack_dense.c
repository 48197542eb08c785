/* Turns MatMul by a constant into Dense: packs the weights, and takes in the scales, shifts and
 * activation that follow. */
#include <math.h>

#include "kernels/map_kernels.h"
#include "kernels/word_dot_kernels.h"
#include "ops/activation.h"
#include "ops/dense.h"
#include "ops/gemm.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "passes/balance.h"
#include "passes/pack_dense.h"
#include "passes/weight_memo.h"

/* Weights may have leading axes of length 1. */
static bool is_matrix(const value *v) {
    return v->type == F32 && v->shape.rank >= 2 && shape_is_static(&v->shape) && value_count(v) &&
           shape_span(&v->shape, 0, v->shape.rank - 2) == 1;
}

static bool swaps_last_axes(const node *n) {
    int order[MAX_RANK];
    return n->op == &op_transpose && n->out[0]->shape.rank == 2 && transpose_order(n, order) &&
           order[0] == 1;
}

const value *pack_dense_weights(const node *n, bool *transposed) {
    if (n->op != &op_matmul || attr_bool(n, "transpose_a") || !is_matrix(n->in[1])) return NULL;
    const value *w = n->in[1];
    if (w->shape.rank > 2 && n->in[0]->shape.rank < w->shape.rank) return NULL;
    *transposed = attr_bool(n, "transpose_b");
    if (swaps_last_axes(w->producer)) {
        w = w->producer->in[0];
        *transposed = !*transposed;
    }
    if (value_is_from(w, &op_convert) &&
        type_in(w->producer->in[0]->type, TYPE_BIT(F16) | TYPE_BIT(BF16)))
        w = w->producer->in[0];
    return value_is_constant(w) && !value_is_constant(n->in[0]) ? w : NULL;
}

static bool has_weights(const node *n) {
    bool transposed;
    return pack_dense_weights(n, &transposed) != NULL;
}

bool pack_dense_reads(const node *n) {
    if (n->op != &op_convert && n->op != &op_transpose) return false;
    const value *v = n->out[0];
    if (v->uses != 1 || !v->consumer) return false;
    if (n->op == &op_convert && v->consumer->op == &op_transpose)
        return type_bits(n->in[0]->type) == 16 && type_is_real(n->in[0]->type) &&
               pack_dense_reads(v->consumer);
    return has_weights(v->consumer) && v->consumer->in[1] == v && v->consumer->in[0] != v;
}

typedef struct matrix {
    const value *stored;
    bool transposed;
    size_t depth, columns;
    float *scales; /* for each column, or NULL */
} matrix;

ov_status_e pack_dense_read_floats(const value *v, size_t first, size_t count, float *to,
                                   void *narrow) {
    const size_t size = type_size(v->type);
    TRY(buffer_read(v->storage, first * size, count * size, v->type == F32 ? to : narrow));
    if (v->type == F32) return OK;
    map_kernel widen = {.function = MAP_CONVERT, .arity = 1, .from = v->type, .to = F32};
    map_kernel_bind(&widen);
    widen.run(&widen, &(map_block){.rows = 1, .columns = count, .in = {narrow}, .out = (char *)to});
    return OK;
}

/* A piece at a time, so that the stored form never has to be in memory. */
static ov_status_e pack_pieces(const matrix *m, size_t lines_at_once, float *piece, float *packed) {
    const gemm_kernels *kernels = gemm_kernels_get();
    const size_t lines = m->transposed ? m->columns : m->depth,
                 length = m->transposed ? m->depth : m->columns;
    const size_t panel = m->depth * GEMM_PANEL;
    for (size_t line = 0; line < lines; line += lines_at_once) {
        const size_t count = min_size(lines_at_once, lines - line);
        TRY(pack_dense_read_floats(m->stored, line * length, count * length, piece,
                                   piece + lines_at_once * length));
        for (size_t i = 0; m->scales && i < count; i++)
            for (size_t j = 0; j < length; j++)
                piece[i * length + j] *= m->scales[m->transposed ? line + i : j];
        kernels->flush_subnormals(count * length, piece);
        if (m->transposed)
            kernels->pack(length, count, piece, 1, length, packed + line * m->depth, panel);
        else
            kernels->pack(count, length, piece, length, 1, packed + line * GEMM_PANEL, panel);
    }
    return OK;
}

/* Returns the pairing table, which is empty if the weights stay as they are. */
static value *balance(graph *g, const matrix *m, size_t rows, float *packed) {
    const bool pays = packed && rows > PAIRED_FEW_ROWS && gemm_pairing_pays(m->depth, m->columns);
    value *table = pays ? pass_balance_weights(g, m->depth, m->columns, packed) : NULL;
    return table ? table : graph_add_data(g, F32, &SHAPE(0), NULL);
}

static ov_status_e pack_f32(const matrix *m, float *packed) {
    enum { PIECE_FLOATS = 32 << 10 };
    const size_t length = m->transposed ? m->depth : m->columns;
    const size_t lines = min_size(round_up(div_up(PIECE_FLOATS, length), GEMM_PANEL),
                                  m->transposed ? m->columns : m->depth);
    float *piece = mem_alloc(lines * length, sizeof(float) + sizeof(uint16_t));
    const ov_status_e status = piece ? pack_pieces(m, lines, piece, packed) : fail_no_memory();
    mem_free(piece);
    return status;
}

static ov_status_e pack_bf16(const matrix *m, uint32_t *packed) {
    const size_t count = gemm_packed_count(m->depth, m->columns);
    float *wide = mem_alloc(count, sizeof *wide);
    const ov_status_e status = wide ? pack_f32(m, wide) : fail_no_memory();
    if (status == OK) word_dot_kernels_get()->pack_bf16(count / GEMM_PANEL / 2, wide, packed);
    mem_free(wide);
    return status;
}

static packed_weights pack(graph *g, pass_context *context, const matrix *m, size_t rows) {
    enum { LEAST_BF16_SIDE = 64 }; /* to repay rounding the input */
    const bool narrow = context->precision == BF16 && cpu_has_bf16() && m->depth % 2 == 0 &&
                        m->depth >= LEAST_BF16_SIDE && m->columns >= LEAST_BF16_SIDE;
    void *packed;
    value *weights = pass_add_weights(
        context, g, narrow ? BF16 : F32,
        &SHAPE((int64_t)div_up(m->columns, GEMM_PANEL), (int64_t)m->depth, GEMM_PANEL), &packed);
    if (packed) graph_fail(g, narrow ? pack_bf16(m, packed) : pack_f32(m, packed));
    return (packed_weights){weights, balance(g, m, rows, narrow ? NULL : packed)};
}

/* The other operand of `n`, if it is a constant with one element, or one for each column. */
static const float *column_operand(graph *g, const node *n, const value *x, size_t columns,
                                   size_t *stride) {
    const value *c = n->in[n->in[0] == x];
    const void *data = NULL;
    if (!value_is_constant(c) || c->shape.rank > (x->shape.rank == UNKNOWN ? 1 : x->shape.rank))
        return NULL;
    *stride = value_count(c) > 1;
    if (value_count(c) != 1 &&
        (value_count(c) != columns || shape_dim(&c->shape, -1) != (int64_t)columns))
        return NULL;
    graph_fail(g, value_fetch(c, &data));
    return data;
}

/* Takes in the nodes after `x`, and returns the last value that they give. */
static const value *absorb(rewrite *r, const value *x, matrix *m, float *bias, activation *f) {
    for (const node *n; x->uses == 1 && (n = x->consumer) != NULL; x = n->out[0]) {
        if (n->in[0] == x && activation_of_node(n, f)) return n->out[0];
        const bool scales = n->op == &op_multiply && m->stored->uses == 1;
        size_t stride;
        const float *operand =
            scales || n->op == &op_add ? column_operand(r->to, n, x, m->columns, &stride) : NULL;
        for (size_t j = 0; operand && scales && j < m->columns; j++)
            if (!(fabsf(operand[j * stride]) <= 0x1p40f))
                operand = NULL; /* weights might overflow */
        if (!operand) break;
        if (scales && !m->scales) {
            m->scales = graph_alloc(r->to, m->columns, sizeof(float));
            if (!m->scales) break;
            for (size_t j = 0; j < m->columns; j++) m->scales[j] = 1;
        }
        for (size_t j = 0; j < m->columns; j++) {
            bias[j] = scales ? bias[j] * operand[j * stride] : bias[j] + operand[j * stride];
            if (scales) m->scales[j] *= operand[j * stride];
        }
    }
    return x;
}

/* Weights that took in scales are of no use to other readers. */
static packed_weights pack_once(rewrite *r, const matrix *m, size_t rows) {
    if (m->scales) return pack(r->to, r->context, m, rows);
    packed_weights packed = weight_memo_recall(r->context, r->to, m->stored, m->transposed);
    if (packed.weights) return packed;
    packed = pack(r->to, r->context, m, rows);
    weight_memo_keep(r->context, r->to, m->stored, m->transposed, packed);
    return packed;
}

static bool visit(rewrite *r, const node *n) {
    if (r->map[n->out[0]->id]) return true;
    matrix m = {0};
    m.stored = pack_dense_weights(n, &m.transposed);
    if (!m.stored) return false;
    m.depth = (size_t)shape_dim(&m.stored->shape, m.transposed ? -1 : -2);
    m.columns = (size_t)shape_dim(&m.stored->shape, m.transposed ? -2 : -1);
    void *bias;
    value *biases = graph_add_blank(r->to, F32, &SHAPE((int64_t)m.columns), &bias);
    if (!bias) return true;
    activation f = {0};
    const value *x = n->in[0], *last = absorb(r, n->out[0], &m, bias, &f);
    const size_t rows = shape_is_static(&x->shape) ? value_count(x) / m.depth : SIZE_MAX;
    const packed_weights packed = pack_once(r, &m, rows);
    value *y = graph_add_named(r->to, &op_dense, n->name,
                               VALUES(rewrite_get(r, x), packed.weights, packed.table, biases),
                               ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta)))
                   ->out[0];
    for (const value *v = n->out[0]; v != last; v = v->consumer->out[0]) rewrite_set(r, v, y);
    return rewrite_set(r, last, y);
}

const pass_def pass_pack_dense = {.wants = has_weights, .visit = visit};
