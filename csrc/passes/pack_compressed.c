/* Turns MatMul by large f16, 8-bit or 4-bit weights into CompressedDense, which keeps them narrow,
 * and later takes in the bias and activation that follow. */
#include <math.h>

#include "graph/attr_set.h"
#include "ops/activation.h"
#include "ops/compressed_dense.h"
#include "ops/dense.h"
#include "ops/gemm.h"
#include "ops/math.h"
#include "passes/balance.h"
#include "passes/compressed_weights.h"
#include "passes/weight_memo.h"

/* Smaller weights stay in cache as f32, and have quicker kernels there. */
enum { LEAST_WEIGHTS = 1 << 15, LEAST_GROUP = 8, MEMO_FORM = 0x100 };

static bool is_signed(const compressed_weights *w) {
    return type_in(w->stored->type, TYPES_SIGNED);
}
static unsigned sign_bit(const compressed_weights *w) {
    return is_signed(w) ? 1U << (type_bits(w->stored->type) - 1) : 0;
}

/* Fills the scales, and widens 4 bits to 8 if the kernels for 4 do not apply. */
static ov_status_e fill_scales(const compressed_weights *w, compressed_matrix *m, float *table) {
    if (!w->scale) return OK;
    TRY(compressed_weights_spread(w, w->scale, table));
    if (w->zero) TRY(compressed_weights_spread(w, w->zero, table + GEMM_PANEL));
    bool whole = true;
    const size_t count = compressed_table_of(m, w->columns).pairing;
    for (size_t i = 0; i < count; i++) {
        if (i / GEMM_PANEL % 2 == 0) continue;
        table[i] += (float)sign_bit(w);
        whole &= fabsf(table[i]) <= UINT8_MAX && table[i] == nearbyintf(table[i]);
    }
    if (!whole || w->depth / w->groups % 2) m->bits = 8;
    return OK;
}

static unsigned nibble_at(const uint8_t *stored, size_t index) {
    return stored[index / 2] >> (index % 2 * 4) & 0xF;
}

HOT static void pack_column(const compressed_weights *w, size_t bits, const uint8_t *stored,
                            size_t column, uint8_t *panel) {
    const size_t step = w->transposed ? 1 : w->columns, depth = w->depth,
                 lane = column % GEMM_PANEL;
    const unsigned flip = sign_bit(w);
    const bool has_nibbles = type_bits(w->stored->type) == 4;
    size_t at = w->transposed ? column * depth : column;
    for (size_t k = 0; bits == 16 && k < depth; k++, at += step)
        memcpy(panel + (k * GEMM_PANEL + lane) * 2, stored + at * 2, 2);
    for (size_t k = 0; bits == 8 && k < depth; k++, at += step)
        panel[k * GEMM_PANEL + lane] =
            (uint8_t)((has_nibbles ? nibble_at(stored, at) : stored[at]) ^ flip);
    for (size_t k = 0; bits == 4 && k < depth / 2; k++, at += 2 * step) {
        const unsigned pair =
            step == 1 ? stored[at / 2] : nibble_at(stored, at) | nibble_at(stored, at + step) << 4;
        panel[k * GEMM_PANEL + lane] = (uint8_t)(pair ^ flip * 0x11);
    }
}

static ov_status_e pack_panels(const compressed_weights *w, const compressed_matrix *m,
                               uint8_t *packed) {
    const size_t panel = compressed_panel_size(m), whole = w->columns / GEMM_PANEL;
    memset(packed + whole * panel, 0,
           (round_up(w->columns, COMPRESSED_STRIP) / GEMM_PANEL - whole) * panel);
    uint8_t *stored = mem_alloc(value_bytes(w->stored), 1);
    if (!stored) return fail_no_memory();
    const ov_status_e status = buffer_read(w->stored->storage, 0, value_bytes(w->stored), stored);
    for (size_t j = 0; status == OK && j < w->columns; j++)
        pack_column(w, m->bits, stored, j, packed + j / GEMM_PANEL * panel);
    mem_free(stored);
    return status;
}

static value *packed_panels(rewrite *r, const compressed_weights *w, const compressed_matrix *m) {
    const int form = MEMO_FORM + 2 * (int)m->bits + w->transposed;
    value *weights = weight_memo_recall(r->context, r->to, w->stored, form).weights;
    if (weights) return weights;
    const size_t panels = round_up(w->columns, COMPRESSED_STRIP) / GEMM_PANEL;
    void *packed;
    weights = pass_add_weights(r->context, r->to,
                               m->bits == 4   ? U4
                               : m->bits == 8 ? U8
                                              : F16,
                               &SHAPE((int64_t)panels, (int64_t)w->depth, GEMM_PANEL), &packed);
    if (packed) graph_fail(r->to, pack_panels(w, m, packed));
    weight_memo_keep(r->context, r->to, w->stored, form, (packed_weights){weights, weights});
    return weights;
}

/* Balances a widened copy, and keeps only what it takes to do that again. */
static bool fill_pairing(graph *g, const compressed_matrix *m, size_t columns, float *table) {
    float *wide = mem_alloc(gemm_packed_count(m->depth, columns), sizeof *wide);
    if (!wide) graph_fail(g, fail_no_memory());
    for (size_t j = 0; wide && j < columns; j += GEMM_PANEL)
        compressed_kernels_get()->widen(m, j, NULL, NULL, wide + j * m->depth);
    const value *pairing = wide ? pass_balance_weights(g, m->depth, columns, wide) : NULL;
    mem_free(wide);
    if (!pairing) return false;
    const compressed_table parts = compressed_table_of(m, columns);
    float *scales = memcpy(table + parts.pairing, pairing->storage->data, value_bytes(pairing));
    for (size_t k = 0; k < m->depth; k++)
        table[parts.row_factors + k] = scales[k] != 0 ? 1 / scales[k] : 0;
    return true;
}

static bool pack(rewrite *r, const node *n, const compressed_weights *w) {
    graph *g = r->to;
    const value *x = n->in[0];
    if (((const pass_context *)r->context)->precision != F32 || w->columns < COMPRESSED_STRIP ||
        w->depth * w->columns < LEAST_WEIGHTS || w->depth / w->groups < LEAST_GROUP)
        return false;
    compressed_matrix m = {
        .bits = type_bits(w->stored->type), .depth = w->depth, .groups = w->groups};
    void *table, *bias;
    value *tables =
        graph_add_blank(g, F32, &SHAPE((int64_t)compressed_table_of(&m, w->columns).end), &table);
    value *biases = graph_add_blank(g, F32, &SHAPE((int64_t)w->columns), &bias);
    if (g->status == OK) graph_fail(g, fill_scales(w, &m, table));
    value *weights = packed_panels(r, w, &m);
    if (g->status != OK) return true;
    m.panels = weights->storage->data;
    m.scales = table;
    const bool few_rows =
        shape_is_static(&x->shape) && value_count(x) / w->depth <= MOST_DIRECT_ROWS;
    const bool paired = !few_rows && gemm_pairing_pays(w->depth, w->columns) &&
                        fill_pairing(g, &m, w->columns, table);
    const node *dense = graph_add_named(
        g, &op_compressed_dense, n->name, VALUES(rewrite_get(r, x), weights, tables, biases),
        ATTRS(A_INT("groups", (int64_t)w->groups), A_BOOL("paired", paired)));
    return rewrite_set(r, n->out[0], dense->out[0]);
}

static bool has_integers(const node *n) {
    compressed_weights w;
    return match_scaled_integers(n, &w);
}

static bool visit_integers(rewrite *r, const node *n) {
    compressed_weights w;
    return match_scaled_integers(n, &w) && pack(r, n, &w);
}

/* A model's own input may come as a sparse tensor, which only Dense multiplies. */
static bool has_halves(const node *n) {
    compressed_weights w;
    return match_halves(n, &w) && !value_is_from(n->in[0], &op_parameter);
}

static bool visit_halves(rewrite *r, const node *n) {
    compressed_weights w;
    return has_halves(n) && match_halves(n, &w) && pack(r, n, &w);
}

static bool is_compressed(const node *n) { return n->op == &op_compressed_dense; }

static bool is_bias(const value *v, const value *y) {
    return value_is_constant(v) && v->shape.rank >= 1 && v->shape.rank <= y->shape.rank &&
           shape_dim(&v->shape, -1) == shape_dim(&y->shape, -1) &&
           (int64_t)value_count(v) == shape_dim(&v->shape, -1);
}

static bool visit_epilogue(rewrite *r, const node *n) {
    const size_t side = n->op == &op_add && value_is_constant(n->in[0]);
    if (!n->in_count || n->in[side]->uses != 1 ||
        !is_compressed(rewrite_get(r, n->in[side])->producer))
        return false;
    const node *dense = rewrite_get(r, n->in[side])->producer;
    value *in[DENSE_RESIDUAL];
    for (size_t i = 0; i < DENSE_RESIDUAL; i++) in[i] = dense->in[i];
    attr_set attrs = attr_set_of(dense);
    activation f = attr_activation(dense);
    if (f.kind != ACTIVATION_NONE || dense->in_count > DENSE_RESIDUAL) return false;
    if (n->op == &op_add && is_bias(n->in[!side], n->in[side]))
        in[DENSE_BIAS] =
            OP(r->to, &op_add, in[DENSE_BIAS],
               pass_reshape(r->to, rewrite_get(r, n->in[!side]), &in[DENSE_BIAS]->shape));
    else if (activation_of_node(n, &f))
        attr_set_put(&attrs, ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta)));
    else
        return false;
    return rewrite_set(
        r, n->out[0],
        graph_add_named(r->to, dense->op, dense->name, in, DENSE_RESIDUAL, attrs.items)->out[0]);
}

/* Integers come before constant folding, which would widen them. */
const pass_def pass_pack_integer_weights = {.wants = has_integers, .visit = visit_integers};
const pass_def pass_pack_half_weights = {.wants = has_halves, .visit = visit_halves};
const pass_def pass_compressed_epilogue = {.wants = is_compressed, .visit = visit_epilogue};
