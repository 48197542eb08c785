#include "passes/sparse_inputs.h"

#include "graph/rewrite.h"
#include "kernels/gemm_kernels.h"
#include "ops/activation.h"
#include "ops/dense.h"
#include "ops/movement.h"
#include "ops/sparse_ops.h"
#include "ops/sparse_product.h"

/* Each sparse input is mapped to its dense form, which dies if every reader takes the other. */
typedef struct source {
    value *entries;
    uint8_t *uses;
} source;

/* A value that is a sparse input, perhaps with its two axes exchanged. */
static const source *source_of(const rewrite *r, const value *v, bool *transposed) {
    int order[MAX_RANK];
    *transposed = value_is_from(v, &op_transpose) && v->shape.rank == 2 &&
                  transpose_order(v->producer, order) && order[0] == 1;
    const source *s = (const source *)r->context + (*transposed ? v->producer->in[0] : v)->id;
    return s->entries ? s : NULL;
}

static value *swap_last_axes(graph *g, value *v) {
    const int rank = v->shape.rank;
    int64_t order[MAX_RANK];
    for (int i = 0; i < rank; i++) order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return rank < 2 ? v : OP(g, &op_transpose, v, graph_add_ints(g, order, (size_t)rank));
}

static bool take_operand(rewrite *r, const node *n, bool on_left) {
    static const char *const flags[] = {"transpose_a", "transpose_b"};
    const value *own = n->in[!on_left], *other = n->in[on_left];
    bool transposed;
    const source *s = source_of(r, own, &transposed);
    transposed ^= attr_bool(n, flags[!on_left]);
    if (!s || !type_in(own->type, TYPES_SPARSE_PRODUCT) || (transposed && own->shape.rank > 2) ||
        !sparse_product_takes(on_left, own->shape.rank, other->shape.rank))
        return false;
    value *in[2];
    in[!on_left] = s->entries;
    in[on_left] = rewrite_get(r, other);
    if (attr_bool(n, flags[on_left])) in[on_left] = swap_last_axes(r->to, in[on_left]);
    const node *made =
        graph_add_named(r->to, &op_sparse_matmul, n->name, in, 2,
                        ATTRS(A_BOOL("on_left", on_left), A_BOOL(flags[!on_left], transposed)));
    if (r->to->status == OK)
        *s->uses |= sparse_matmul_by_columns(made) ? INPUT_BY_COLUMNS : INPUT_BY_ROWS;
    return rewrite_set(r, n->out[0], made->out[0]);
}

/* Of a Dense or a PrunedMatMul. */
static int64_t layer_columns(const node *n) {
    return n->op == &op_dense ? (int64_t)value_count(n->in[DENSE_BIAS])
                              : (int64_t)value_count(n->in[PRUNED_INDPTR]) - 1;
}

/* Row-major weights, as one panel that is as wide as they are. */
static value *add_weights(graph *g, const node *layer, float **data) {
    const int64_t depth = layer->op == &op_dense ? shape_dim(&layer->in[DENSE_WEIGHTS]->shape, 1)
                                                 : attr_int(layer, "depth");
    void *zeros;
    value *v = graph_add_blank(g, F32, &SHAPE(1, depth, layer_columns(layer)), &zeros);
    *data = zeros;
    return v;
}

static value *unpack(graph *g, const node *n) {
    const value *packed = n->in[DENSE_WEIGHTS];
    const void *from;
    float *to;
    graph_fail(g, value_fetch(packed, &from));
    value *weights = add_weights(g, n, &to);
    const size_t depth = (size_t)packed->shape.dims[1], columns = (size_t)layer_columns(n);
    const size_t together = packed->type == BF16 ? 2 : 1; /* rows that are interleaved */
    for (size_t i = 0; to && i < depth; i++)
        for (size_t j = 0; j < columns; j++) {
            const size_t line = j / GEMM_PANEL * depth + i - i % together;
            *to++ = (float)element_get_real(
                packed->type, from, line * GEMM_PANEL + j % GEMM_PANEL * together + i % together);
        }
    return weights;
}

static value *expand(graph *g, const node *n) {
    sparse *entries;
    float *to;
    graph_fail(g, pruned_matmul_weights(n, &entries));
    value *weights = add_weights(g, n, &to);
    if (to) sparse_densify(entries, to);
    sparse_release(entries);
    return weights;
}

/* Packed f32 weights serve as they are, unless they are mostly padding. */
static bool take_layer(rewrite *r, const node *n, const source *s, bool transposed) {
    graph *g = r->to;
    value *in[DENSE_RESIDUAL] = {s->entries};
    if (n->op == &op_dense) {
        for (size_t i = DENSE_WEIGHTS; i < DENSE_RESIDUAL; i++) in[i] = rewrite_get(r, n->in[i]);
        const bool thin = layer_columns(n) <= GEMM_PANEL / 2 && !value_count(n->in[DENSE_PAIRING]);
        if (thin || n->in[DENSE_WEIGHTS]->type != F32) in[DENSE_WEIGHTS] = unpack(g, n);
    } else {
        void *zeros;
        in[DENSE_WEIGHTS] = expand(g, n);
        in[DENSE_PAIRING] = graph_add_blank(g, F32, &SHAPE(0), &zeros);
        in[DENSE_BIAS] = graph_add_blank(g, F32, &SHAPE(layer_columns(n)), &zeros);
    }
    *s->uses |= transposed ? INPUT_BY_COLUMNS : INPUT_BY_ROWS;
    const activation f = n->op == &op_dense ? attr_activation(n) : (activation){0};
    const node *made = graph_add_named(
        g, &op_sparse_dense, n->name, in, COUNT_OF(in),
        ATTRS(A_ACTIVATION(f.kind, f.alpha, f.beta), A_BOOL("transposed", transposed)));
    return rewrite_set(r, n->out[0], made->out[0]);
}

static bool visit(rewrite *r, const node *n) {
    if (n->op == &op_matmul) return take_operand(r, n, true) || take_operand(r, n, false);
    bool transposed;
    const source *s = n->in_count ? source_of(r, n->in[0], &transposed) : NULL;
    if (!s) return false;
    if ((n->op->flags & OP_SHAPE_ONLY) && n->in_count == 1 && !transposed)
        return rewrite_copy_with(r, n, &s->entries, NULL) != NULL;
    const bool is_layer =
        n->op == &op_pruned_matmul || (n->op == &op_dense && n->in_count == DENSE_RESIDUAL);
    return is_layer && take_layer(r, n, s, transposed);
}

static ov_status_e rewrite_inputs(const graph *g, uint8_t *uses, source *sources, graph **out) {
    rewrite r;
    TRY(rewrite_begin(&r, g, sources));
    for (size_t i = 0; i < g->input_count; i++) {
        const value *old = g->inputs[i].value;
        value *v = graph_add_input(r.to, old->type, &old->shape, NULL);
        if (uses[i]) sources[old->id] = (source){v, &uses[i]};
        rewrite_set(&r, old, uses[i] ? OP(r.to, &op_densify, v) : v);
    }
    rewrite_nodes(&r, visit);
    for (size_t i = 0; i < g->output_count; i++)
        graph_add_output(r.to, rewrite_get(&r, g->outputs[i].value), NULL);
    return rewrite_end(&r, out);
}

ov_status_e graph_with_sparse_inputs(const graph *g, uint8_t *uses, graph **out) {
    *out = NULL;
    source *sources = mem_zalloc(g->value_count, sizeof *sources);
    const ov_status_e status = sources ? rewrite_inputs(g, uses, sources, out) : fail_no_memory();
    mem_free(sources);
    return status;
}
