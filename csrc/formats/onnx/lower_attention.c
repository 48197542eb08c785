/* Attention, and the layers that go with it. */
#include <math.h>

#include "formats/onnx/attention.h"
#include "formats/onnx/control.h"

enum { QUERY, KEY, VALUE };

/* Only merged operands need the attribute that counts their heads. */
static bool is_merged(call *c, const char *heads) {
    const int rank = c->in[0]->shape.rank;
    return rank == UNKNOWN ? int_attr(c, heads, 0) > 0 : rank == 3;
}

/* The mask as a term for the scores. One that is too short blocks the remaining keys. */
static value *given_bias(graph *g, value *mask, value *key, element_type type) {
    value *bias = mask->type == BOOLEAN ? mask_bias(g, NULL, mask, type, -INFINITY)
                                        : emit_convert(g, mask, type);
    value *missing = emit_subtract(g, dim_of(g, key, 2), dim_of(g, bias, -1));
    return pad_axis(g, bias, -1, int_vector(g, 0), emit_with_scalar(g, "Maximum", missing, 0),
                    graph_add_scalar(g, type, -INFINITY));
}

/* A query that may see no key gives zeros. */
static value *zero_blocked_rows(graph *g, value *x, value *bias) {
    value *best = emit_reduce(g, "ReduceMax", bias, int_vector(g, -1), true);
    return emit_select(g, emit_with_scalar(g, "Equal", best, -INFINITY), scalar_like(g, x, 0), x);
}

static value *lower_attention(call *c) {
    enum { MASK = 3, PAST_KEY, PAST_VALUE, LENGTHS };
    graph *g = c->g;
    value **in = c->in;
    const bool merged = is_merged(c, "q_num_heads");
    for (size_t i = QUERY; i <= VALUE; i++) {
        const char *heads = i == QUERY ? "q_num_heads" : "kv_num_heads";
        ignore_attr(c, heads);
        if (merged) in[i] = split_heads(g, in[i], need_count(c, heads));
    }
    value *q = in[QUERY], *k = after_past(g, in[PAST_KEY], in[KEY]);
    value *v = after_past(g, in[PAST_VALUE], in[VALUE]);
    set_output(c, 1, k);
    set_output(c, 2, v);

    value *offset = in[PAST_KEY]  ? dim_of(g, in[PAST_KEY], 2)
                    : in[LENGTHS] ? emit_subtract(g, in[LENGTHS], dim_of(g, q, 2))
                                  : NULL;
    const int64_t left = int_attr(c, "left_window_size", -1),
                  right = int_attr(c, "right_window_size", -1);
    value *allowed =
        window_mask(g, q, k, offset, left, flag_attr(c, "is_causal", false) ? 0 : right);
    if (in[LENGTHS]) allowed = both_allow(g, allowed, length_mask(g, "Less", k, in[LENGTHS]));
    value *bias = mask_bias(g, in[MASK] ? given_bias(g, in[MASK], k, q->type) : NULL, allowed,
                            q->type, -INFINITY);
    const bool may_block_all = in[MASK] || in[LENGTHS] || left >= 0;

    value *stages[4] = {attention_scores(g, q, k, real_attr(c, "scale", 0))};
    stages[1] = cap_scores(g, stages[0], real_attr(c, "softcap", 0));
    stages[2] = add_optional(g, stages[1], bias);
    const element_type precision = type_attr(c, "softmax_precision", F32) == F64 ? F64 : q->type;
    stages[3] = emit_convert(
        g, emit_softmax(g, "Softmax", emit_convert(g, stages[2], precision), -1), v->type);
    value *y =
        emit_convert(g, emit_matmul(g, stages[3], repeat_heads(g, v, q), false, false), q->type);
    const int64_t shown = int_attr(c, "qk_matmul_output_mode", 0);
    if (shown < 0 || shown > 3)
        return REFUSE(g, NOT_IMPLEMENTED, "expected 0 to 3 for qk_matmul_output_mode, got %" PRId64,
                      shown);
    if (may_block_all) y = zero_blocked_rows(g, y, bias);
    if (may_block_all && wants_output(c, 3)) stages[3] = zero_blocked_rows(g, stages[3], bias);
    set_output(c, 3, stages[shown]);
    return merged ? merge_heads(g, y) : y;
}

static value *lower_flex_attention(call *c) {
    graph *g = c->g;
    value *q = c->in[QUERY], *v = c->in[VALUE];
    const element_type type = type_attr(c, "softmax_precision", q->type == F64 ? F64 : F32);
    value *scores =
        emit_convert(g, attention_scores(g, q, c->in[KEY], real_attr(c, "scale", 0)), type);
    value *weights = emit_softmax(g, "Softmax", apply_body(c, "score_mod", scores), -1);
    weights = emit_convert(g, apply_body(c, "prob_mod", weights), v->type);
    return emit_matmul(g, weights, repeat_heads(g, v, q), false, false);
}

static value *lower_rotary_embedding(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *angles[2];
    const bool merged = is_merged(c, "num_heads");
    const int64_t width = int_attr(c, "rotary_embedding_dim", 0);
    ignore_attr(c, "num_heads");
    if (merged) x = split_heads(g, x, need_count(c, "num_heads"));
    value *pairs =
        width > 0 ? int_vector(g, width / 2) : emit_with_scalar(g, "Divide", dim_of(g, x, 3), 2);
    for (size_t i = 0; i < 2; i++) {
        angles[i] = c->in[3] ? emit_gather(g, c->in[1 + i], c->in[3], 0) : c->in[1 + i];
        angles[i] = reshape_keeping(g, angles[i], CONCAT(g, 0, INTS(g, 0, 0), pairs));
    }
    value *y = rotate_pairs(g, x, angles[0], angles[1], flag_attr(c, "interleaved", false));
    return merged ? merge_heads(g, y) : y;
}

enum { DECAY = 3, RATE, LINEAR_OPERANDS };

/* Takes one position of each operand, as a row, and updates the state [batch, heads, key, value].
 */
static void fill_linear_attention(const loop_body *body, const void *context) {
    graph *g = body->scope->g;
    value *rows[LINEAR_OPERANDS] = {0}, *state = body->carried[0].tensor;
    for (size_t i = 0; i < LINEAR_OPERANDS; i++)
        if (body->given[i].tensor)
            rows[i] = emit_gather(g, body->given[i].tensor, as_vector(g, body->iteration), 2);
    if (rows[DECAY]) state = emit_multiply(g, state, TRANSPOSE(g, rows[DECAY], 0, 1, 3, 2));
    value *change = rows[VALUE];
    if (rows[RATE])
        change =
            emit_multiply(g, rows[RATE],
                          emit_subtract(g, change, emit_matmul(g, rows[KEY], state, false, false)));
    state = emit_add(g, state, emit_multiply(g, TRANSPOSE(g, rows[KEY], 0, 1, 3, 2), change));
    body->results[1].tensor = state;
    body->results[2].tensor =
        emit_matmul(g, rows[QUERY], repeat_heads(g, state, rows[QUERY]), false, false);
    if (*(const bool *)context) body->results[3].tensor = state;
}

static value *lower_linear_attention(call *c) {
    enum { PAST = 3, LOG_DECAY, BETA };
    graph *g = c->g;
    value **in = c->in;
    const element_type type = in[QUERY]->type, state_type = in[PAST] ? in[PAST]->type : type;
    for (size_t i = 0; i < c->in_count; i++)
        if (in[i]) in[i] = emit_convert(g, in[i], F32);
    const int rule = choice_attr(c, "update_rule", "gated_delta|gated|delta|linear");
    const bool gated = rule < 2, delta = rule % 2 == 0, all_states = wants_output(c, 2);
    if ((gated && !in[LOG_DECAY]) || (delta && !in[BETA]))
        return REFUSE(g, NETWORK_NOT_READ, "an input that its update rule needs is missing");
    ignore_attr(c, "chunk_size");
    const int64_t key_heads = need_count(c, "kv_num_heads"),
                  value_heads = int_attr(c, "v_num_heads", 0);
    const int64_t heads = value_heads > 0 ? value_heads : key_heads;
    value *v = split_heads(g, in[VALUE], heads),
          *q = split_heads(g, in[QUERY], need_count(c, "q_num_heads"));
    value *k = repeat_heads(g, split_heads(g, in[KEY], key_heads), v);
    if (value_heads > 0) q = repeat_heads(g, q, v);
    item given[LINEAR_OPERANDS] = {{.tensor = q}, {.tensor = k}, {.tensor = v}};
    if (gated) given[DECAY].tensor = split_heads(g, emit_unary(g, "Exp", in[LOG_DECAY]), heads);
    if (delta) given[RATE].tensor = TRANSPOSE(g, append_axes(g, in[BETA], 1), 0, 2, 1, 3);
    value *state_dims = CONCAT(g, 0, dims_of(g, v, 0, 2), dim_of(g, k, 3), dim_of(g, v, 3));
    const item state = {.tensor =
                            in[PAST] ? in[PAST] : emit_expand(g, scalar_like(g, v, 0), state_dims)};
    item results[3];
    emit_loop(c,
              &(loop_spec){.trips = dim_of(g, q, 2),
                           .carried = &state,
                           .given = given,
                           .carried_count = 1,
                           .given_count = LINEAR_OPERANDS,
                           .collected_count = 1 + all_states,
                           .fill = fill_linear_attention,
                           .context = &all_states},
              results);
    set_output(c, 1, emit_convert(g, results[0].tensor, state_type));
    if (all_states) {
        value *states =
            emit_reshape(g, results[2].tensor, CONCAT(g, 0, dim_of(g, q, 2), state_dims));
        set_output(c, 2, emit_convert(g, move_axis(g, states, 0, 1), state_type));
    }
    value *dims = CONCAT(g, 0, dim_of(g, q, 2), dim_of(g, q, 0),
                         emit_multiply(g, dim_of(g, q, 1), dim_of(g, v, 3)));
    value *y = TRANSPOSE(g, emit_reshape(g, results[1].tensor, dims), 1, 0, 2);
    return emit_convert(g, scale_by_depth(g, y, real_attr(c, "scale", 0), q), type);
}

static value *lower_causal_conv(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *weights = c->in[1], *none = int_vector(g, 0);
    const int64_t dilation = int_attr(c, "dilation", 1);
    value *history = emit_multiply(g, emit_with_scalar(g, "Subtract", dim_of(g, weights, 2), 1),
                                   graph_add_int(g, dilation));
    value *whole = c->in[3] ? CONCAT(g, 2, c->in[3], x) : pad_axis(g, x, 2, history, none, NULL);
    value *length = dim_of(g, x, 2);
    set_output(c, 1, emit_slice(g, whole, 2, length, int_vector(g, INT64_MAX)));
    /* With no new positions the window would not fit, so one is added and cut off again. */
    value *spare = emit_convert(g, emit_with_scalar(g, "Equal", length, 0), I64);
    const int64_t one = 1, zero = 0;
    value *y = EMIT_WITH(g, "GroupConvolution",
                         ATTRS(A_INTS("strides", &one, 1), A_INTS("dilations", &dilation, 1),
                               A_INTS("pads_begin", &zero, 1), A_INTS("pads_end", &zero, 1)),
                         pad_axis(g, whole, 2, none, spare, NULL), emit_unsqueeze(g, weights, 1));
    y = emit_slice(g, y, 2, none, length);
    if (c->in[2]) y = emit_add(g, y, along_axis(g, c->in[2], y, 1));
    return choice_attr(c, "activation", "none|silu|swish") ? emit_unary(g, "Swish", y) : y;
}

const lowering attention_lowerings[] = {
    {"Attention", lower_attention, 3, 7, NULL, IN_F32},
    {"CausalConvWithState", lower_causal_conv, 2, 4, NULL, IN_F32},
    {"LinearAttention", lower_linear_attention, 3, 6, NULL, 0},
    {"RotaryEmbedding", lower_rotary_embedding, 3, 4, NULL, IN_F32},
    {"ai.onnx.preview.FlexAttention", lower_flex_attention, 3, 3, NULL, IN_F32},
    {0},
};
