/* Fused attention, as ONNX Runtime's optimiser and model builders write it. */
#include <math.h>

#include "formats/onnx/attention.h"

/* Refuses an integer attribute that asks for more than its default. */
static void need_default(call *c, const char *name, int64_t fallback) {
    if (int_attr(c, name, fallback) != fallback)
        REFUSE(c->g, NOT_IMPLEMENTED, "attribute '%s' is supported only at its default", name);
}

/* A vector holds the end of each batch entry's keys, and may go on with their starts. One of any
 * other length goes on with running totals, which say nothing new. */
static value *padding_mask(graph *g, value *mask, value *key) {
    const int rank = known_rank(g, mask);
    if (rank == 1) {
        value *batch = dim_of(g, key, 0), *twice = emit_scale(g, batch, 2);
        value *used =
            emit_select(g, emit_binary(g, "Equal", shape_of(g, mask), twice), twice, batch);
        value *both = pad_axis(g, emit_slice(g, mask, 0, int_vector(g, 0), used), 0,
                               int_vector(g, 0), batch, NULL);
        return both_allow(
            g, length_mask(g, "Less", key, emit_slice(g, both, 0, int_vector(g, 0), batch)),
            length_mask(g, "GreaterEqual", key, emit_slice(g, both, 0, batch, twice)));
    }
    if (rank != 2 && rank != 3)
        return REFUSE(g, NOT_IMPLEMENTED, "expected a mask of 1 to 3 axes, got %s",
                      SHAPE_TEXT(&mask->shape));
    return emit_binary(g, "Unsqueeze", emit_with_scalar(g, "Greater", mask, 0),
                       rank == 2 ? INTS(g, 1, 2) : int_vector(g, 1));
}

/* On split operands. The keys and values include the past ones, and end where the queries do. */
static value *masked_attention(call *c, value *const *qkv, value *mask, value *bias) {
    graph *g = c->g;
    value *q = qkv[0], *k = qkv[1];
    const double blocked = real_attr(c, "mask_filter_value", -10000);
    if (mask) bias = mask_bias(g, bias, padding_mask(g, mask, k), q->type, blocked);
    if (flag_attr(c, "unidirectional", false)) {
        value *earlier = emit_subtract(g, dim_of(g, k, 2), dim_of(g, q, 2));
        value *allowed = window_mask(g, q, k, emit_with_scalar(g, "Maximum", earlier, 0), -1, 0);
        bias = mask_bias(g, bias, allowed, q->type, -INFINITY);
    }
    value *scores = add_optional(g, attention_scores(g, q, k, real_attr(c, "scale", 0)), bias);
    return merge_heads(
        g, emit_matmul(g, emit_softmax(g, "Softmax", scores, -1), qkv[2], false, false));
}

/* The rest of Attention and QAttention, after the projection. */
static value *attend_to_projection(call *c, value *projected, value *mask, value *past,
                                   value *bias) {
    graph *g = c->g;
    value *sizes = ints_as_value(c, "qkv_hidden_sizes"), *qkv[3];
    const node *parts =
        sizes ? emit(g, "VariadicSplit", VALUES(projected, graph_add_int(g, 2), sizes), NULL)
              : emit_split(g, projected, 2, 3);
    need_default(c, "do_rotary", 0);
    ignore_attr(c, "rotary_embedding_dim");
    need_default(c, "past_present_share_buffer", 0);
    for (size_t i = 0; i < 3; i++) {
        value *own = past && i ? emit_gather(g, past, graph_add_int(g, (int64_t)i - 1), 0) : NULL;
        qkv[i] =
            after_past(g, own, split_heads(g, node_output(parts, i), need_count(c, "num_heads")));
    }
    if (wants_output(c, 1))
        set_output(c, 1, CONCAT(g, 0, emit_unsqueeze(g, qkv[1], 0), emit_unsqueeze(g, qkv[2], 0)));
    return masked_attention(c, qkv, mask, bias);
}

static value *lower_projected_attention(call *c) {
    value **in = c->in;
    value *projected = add_optional(c->g, emit_matmul(c->g, in[0], in[1], false, false), in[2]);
    return attend_to_projection(c, projected, in[3], in[4], in[5]);
}

static value *lower_quantized_attention(call *c) {
    value **in = c->in;
    value *product =
        scaled_matmul(c->g, (quantized){in[0], in[3], in[6]}, (quantized){in[1], in[4], in[7]});
    return attend_to_projection(c, emit_add(c->g, product, in[2]), in[5], in[8], NULL);
}

static value *lower_multi_head_attention(call *c) {
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEY };
    graph *g = c->g;
    value **in = c->in, *qkv[3], *start = int_vector(g, 0);
    for (size_t i = 0; i < 3; i++) {
        qkv[i] = in[i];
        if (known_rank(g, in[i]) == 4) continue;
        if (in[BIAS]) {
            value *stop = emit_add(g, start, dim_of(g, in[i], 2));
            qkv[i] = emit_add(g, in[i], emit_slice(g, in[BIAS], 0, start, stop));
            start = stop;
        }
        qkv[i] = split_heads(g, qkv[i], need_count(c, "num_heads"));
    }
    for (size_t i = 1; i < 3; i++) {
        qkv[i] = after_past(g, in[PAST_KEY + i - 1], qkv[i]);
        set_output(c, i, qkv[i]);
    }
    return masked_attention(c, qkv, in[MASK], in[SCORE_BIAS]);
}

static value *rotate_at(call *c, value *x, value *const *tables, value *positions,
                        const char *flag) {
    graph *g = c->g;
    return rotate_pairs(g, x, emit_gather(g, tables[0], positions, 0),
                        emit_gather(g, tables[1], positions, 0), flag_attr(c, flag, false));
}

/* Positions are [batch, length], or a single one for the first. */
static value *expand_positions(graph *g, value *positions, value *x) {
    if (known_rank(g, positions) == 2) return positions;
    return emit_add(g, emit_iota(g, dim_of(g, x, 2)),
                    emit_convert(g, reshape_to(g, positions, &SHAPE(1, 1)), I64));
}

static value *lower_rotary_embedding(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    const bool merged = known_rank(g, x) == 3;
    const int64_t heads = int_attr(c, "num_heads", 0),
                  width = int_attr(c, "rotary_embedding_dim", 0);
    need_default(c, "is_packed_batching", 0);
    ignore_attr(c, "scale");
    if (merged && heads > 0) {
        x = split_heads(g, x, heads);
    } else if (merged) {
        value *dims = CONCAT(g, 0, INTS(g, 0, 0, -1), emit_scale(g, dim_of(g, c->in[2], 1), 2));
        x = TRANSPOSE(g, reshape_keeping(g, x, dims), 0, 2, 1, 3);
    }
    for (size_t i = 2; width > 0 && i < 4; i++)
        c->in[i] = slice_between(g, c->in[i], 1, 0, width / 2);
    value *y = rotate_at(c, x, c->in + 2, expand_positions(g, c->in[1], x), "interleaved");
    return merged ? merge_heads(g, y) : y;
}

/* The cache grows to `total`, and takes the new entries at `places` [batch, length]. */
static value *update_cache(graph *g, value *past, value *x, value *total, value *places) {
    if (!past) past = slice_between(g, x, 2, 0, 0);
    value *growth = emit_with_scalar(g, "Maximum", emit_subtract(g, total, dim_of(g, past, 2)), 0);
    places = emit_expand(g, emit_binary(g, "Unsqueeze", places, INTS(g, 1, 3)), shape_of(g, x));
    return EMIT(g, "ScatterElementsUpdate", pad_axis(g, past, 2, int_vector(g, 0), growth, NULL),
                places, x, graph_add_int(g, 2));
}

/* A sink is one more score in each row, whose weight goes nowhere. */
static value *softmax_with_sink(graph *g, value *scores, value *sink) {
    if (!sink) return emit_softmax(g, "Softmax", scores, -1);
    value *dims = CONCAT(g, 0, dims_of(g, scores, 0, 3), int_vector(g, 1));
    value *wider =
        CONCAT(g, 3, scores, emit_expand(g, append_axes(g, as_vector(g, sink), 2), dims));
    return slice_between(g, emit_softmax(g, "Softmax", wider, -1), 3, 0, -1);
}

static void check_grouped_attrs(call *c) {
    need_default(c, "qk_output", 0);
    need_default(c, "causal", 1);
    need_default(c, "sliding_window_cache", 0);
    (void)choice_attr(c, "k_quant_type", "NONE");
    (void)choice_attr(c, "v_quant_type", "NONE");
    ignore_attr(c, "kv_cache_bit_width");
    ignore_attr(c, "rotary_interleaved");
}

static void split_grouped(call *c, value **qkv) {
    graph *g = c->g;
    const int64_t heads = need_count(c, "num_heads"), shared = need_count(c, "kv_num_heads");
    const int64_t bounds[] = {0, heads, heads + shared, heads + 2 * shared};
    value *packed = c->in[1] && c->in[2] ? NULL : split_heads(g, c->in[0], bounds[3]);
    for (size_t i = 0; i < 3; i++)
        qkv[i] = packed ? slice_between(g, packed, 1, bounds[i], bounds[i + 1])
                        : split_heads(g, c->in[i], i ? shared : heads);
}

static value *lower_group_query_attention(call *c) {
    enum {
        PAST = 3,
        LAST_KEYS = 5,
        TOTAL,
        COS,
        SIN,
        POSITIONS,
        BIAS,
        SINK,
        KEY_SCALE,
        VALUE_SCALE,
        NORMS
    };
    graph *g = c->g;
    value **in = c->in, *qkv[3];
    const bool rotates = flag_attr(c, "do_rotary", false);
    if (!in[LAST_KEYS] || !in[TOTAL] || (rotates && (!in[COS] || !in[SIN])))
        return REFUSE(g, NETWORK_NOT_READ, "the lengths or the rotary tables are missing");
    if (in[KEY_SCALE] || in[VALUE_SCALE])
        return REFUSE(g, NOT_IMPLEMENTED, "a quantised cache is not supported");
    check_grouped_attrs(c);
    split_grouped(c, qkv);
    const double epsilon = real_attr(c, "qk_norm_epsilon", 1e-6);
    for (size_t i = 0; i < 2; i++)
        if (in[NORMS + i]) qkv[i] = rms_norm(g, qkv[i], -1, epsilon, in[NORMS + i]);
    value *length = dim_of(g, qkv[0], 2), *total = emit_convert(g, as_vector(g, in[TOTAL]), I64);
    value *ends = emit_with_scalar(g, "Add", emit_convert(g, as_vector(g, in[LAST_KEYS]), I64), 1);
    value *offset = emit_with_scalar(g, "Maximum", emit_subtract(g, ends, length), 0);
    value *places = emit_add(g, append_axes(g, offset, 1), emit_iota(g, length));
    for (size_t i = 0; rotates && i < 2; i++)
        qkv[i] = rotate_at(c, qkv[i], in + COS, in[POSITIONS] ? in[POSITIONS] : places,
                           "rotary_interleaved");
    for (size_t i = 1; i < 3; i++) {
        qkv[i] = update_cache(g, in[PAST + i - 1], qkv[i], total, places);
        set_output(c, i, qkv[i]);
        qkv[i] = emit_slice(g, qkv[i], 2, int_vector(g, 0), total);
    }
    const int64_t window = int_attr(c, "local_window_size", -1);
    value *allowed = window_mask(g, qkv[0], qkv[1], offset, window > 0 ? window - 1 : -1, 0);
    value *scores = cap_scores(g, attention_scores(g, qkv[0], qkv[1], real_attr(c, "scale", 0)),
                               real_attr(c, "softcap", 0));
    scores = emit_add(g, scores, mask_bias(g, in[BIAS], allowed, scores->type, -INFINITY));
    const bool smooth = int_attr(c, "smooth_softmax", 0) == 1;
    value *weights =
        softmax_with_sink(g, scores, in[SINK] || !smooth ? in[SINK] : scalar_like(g, scores, 0));
    return merge_heads(g, emit_matmul(g, weights, repeat_heads(g, qkv[2], qkv[0]), false, false));
}

const lowering fused_attention_lowerings[] = {
    {"com.microsoft.Attention", lower_projected_attention, 2, 6, NULL, 0},
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention, 1, 16, NULL, IN_F32},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention, 3, 8, NULL, IN_F32},
    {"com.microsoft.QAttention", lower_quantized_attention, 5, 9, NULL, 0},
    {"com.microsoft.RotaryEmbedding", lower_rotary_embedding, 4, 4, NULL, 0},
    {0},
};
