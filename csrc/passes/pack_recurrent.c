/* Packs the constant weights of recurrent layers, which would otherwise be packed on every run. */
#include "ops/recurrent.h"
#include "passes/pass.h"

enum { WEIGHT_INPUTS = 3, MOST_INPUTS = 5 };

static const op_def *packed_op(const node *n) {
    if (n->op == &op_lstm_sequence) return &op_packed_lstm;
    if (n->op == &op_gru_sequence) return &op_packed_gru;
    return n->op == &op_rnn_sequence ? &op_packed_rnn : NULL;
}

static bool wants(const node *n) {
    if (!packed_op(n) || n->in[0]->type != F32) return false;
    for (size_t i = n->in_count - WEIGHT_INPUTS; i < n->in_count; i++)
        if (!value_is_constant(n->in[i])) return false;
    return true;
}

/* Weights that are still in a file are read into `copies`, so that they do not stay in memory. */
static ov_status_e pack(rewrite *r, const node *n, float **copies, value **out) {
    recurrence layer;
    size_t count;
    TRY(recurrence_of_node(n, &layer));
    if (!recurrence_packed_count(&layer, &count)) return fail_no_memory();
    const float *weights[WEIGHT_INPUTS];
    for (size_t i = 0; i < WEIGHT_INPUTS; i++) {
        const value *v = n->in[n->in_count - WEIGHT_INPUTS + i];
        weights[i] = v->data;
        if (v->data) continue;
        weights[i] = copies[i] = mem_alloc(value_count(v), sizeof(float));
        if (!copies[i]) return fail_no_memory();
        TRY(buffer_read(v->storage, 0, value_bytes(v), copies[i]));
    }
    void *packed;
    *out = pass_add_weights(r->context, r->to, F32, &SHAPE((int64_t)count), &packed);
    if (packed) recurrence_pack(&layer, weights[0], weights[1], weights[2], packed);
    return OK;
}

static bool visit(rewrite *r, const node *n) {
    if (!wants(n)) return false;
    const size_t kept = n->in_count - WEIGHT_INPUTS;
    value *in[MOST_INPUTS] = {0};
    for (size_t i = 0; i < kept; i++) in[i] = rewrite_get(r, n->in[i]);
    float *copies[WEIGHT_INPUTS] = {0};
    graph_fail(r->to, pack(r, n, copies, &in[kept]));
    for (size_t i = 0; i < WEIGHT_INPUTS; i++) mem_free(copies[i]);
    const node *packed = graph_add_named(r->to, packed_op(n), n->name, in, kept + 1, n->attrs);
    for (size_t i = 0; i < n->out_count; i++) rewrite_set(r, n->out[i], node_output(packed, i));
    return true;
}

const pass_def pass_pack_recurrent = {.wants = wants, .visit = visit};
