#include "formats/onnx/attention.h"

value *split_heads(graph *g, value *x, int64_t heads) {
    return TRANSPOSE(g, reshape_keeping(g, x, INTS(g, 0, 0, heads, -1)), 0, 2, 1, 3);
}

value *merge_heads(graph *g, value *x) {
    return reshape_keeping(g, TRANSPOSE(g, x, 0, 2, 1, 3), INTS(g, 0, 0, -1));
}

value *repeat_heads(graph *g, value *x, value *like) {
    const int64_t heads = shape_dim(&x->shape, 1);
    if (heads != UNKNOWN && heads == shape_dim(&like->shape, 1)) return x;
    value *wanted = dim_of(g, like, 1);
    value *repeats = CONCAT(g, 0, emit_divide(g, wanted, dim_of(g, x, 1)), INTS(g, 1, 1));
    return emit_reshape(g, emit_expand(g, emit_unsqueeze(g, x, 2), repeats),
                        CONCAT(g, 0, dim_of(g, x, 0), wanted, dims_of(g, x, 2, 4)));
}

value *after_past(graph *g, value *past, value *x) { return past ? CONCAT(g, 2, past, x) : x; }

value *scale_by_depth(graph *g, value *x, double scale, value *query) {
    if (scale != 0) return emit_scale(g, x, scale);
    value *depth = emit_convert(g, as_scalar(g, dim_of(g, query, -1)), x->type);
    return emit_multiply(g, x, emit_divide(g, scalar_like(g, x, 1), emit_unary(g, "Sqrt", depth)));
}

value *attention_scores(graph *g, value *query, value *key, double scale) {
    return scale_by_depth(g, emit_matmul(g, query, repeat_heads(g, key, query), false, true), scale,
                          query);
}

value *cap_scores(graph *g, value *scores, double cap) {
    if (!(cap > 0)) return scores;
    return emit_scale(g, emit_unary(g, "Tanh", emit_with_scalar(g, "Divide", scores, cap)), cap);
}

value *both_allow(graph *g, value *a, value *b) {
    return a && b ? emit_binary(g, "LogicalAnd", a, b) : a ? a : b;
}

static value *per_batch_entry(graph *g, value *numbers) {
    return append_axes(g, emit_convert(g, as_vector(g, numbers), I64), 3);
}

value *window_mask(graph *g, value *query, value *key, value *offset, int64_t left, int64_t right) {
    if (left < 0 && right < 0) return NULL;
    value *places = append_axes(g, emit_iota(g, dim_of(g, query, 2)), 1);
    if (offset) places = emit_add(g, places, per_batch_entry(g, offset));
    value *ahead = emit_subtract(g, emit_iota(g, dim_of(g, key, 2)), places);
    return both_allow(
        g, left < 0 ? NULL : emit_binary(g, "GreaterEqual", ahead, graph_add_int(g, -left)),
        right < 0 ? NULL : emit_binary(g, "LessEqual", ahead, graph_add_int(g, right)));
}

value *length_mask(graph *g, const char *comparison, value *key, value *lengths) {
    return emit_binary(g, comparison, emit_iota(g, dim_of(g, key, 2)), per_batch_entry(g, lengths));
}

value *mask_bias(graph *g, value *bias, value *allowed, element_type type, double blocked) {
    if (!allowed) return bias;
    value *mask =
        emit_select(g, allowed, graph_add_scalar(g, type, 0), graph_add_scalar(g, type, blocked));
    return add_optional(g, mask, bias);
}

value *rotate_pairs(graph *g, value *x, value *cos, value *sin, bool interleaved) {
    value *pairs = dim_of(g, cos, -1), *width = emit_scale(g, pairs, 2), *halves[2];
    cos = emit_unsqueeze(g, cos, -3);
    sin = emit_unsqueeze(g, sin, -3);
    for (int i = 0; i < 2; i++)
        halves[i] =
            interleaved
                ? EMIT(g, "Slice", x, int_vector(g, i), width, int_vector(g, 2), int_vector(g, 3))
                : emit_slice(g, x, 3, i ? pairs : int_vector(g, 0), i ? width : pairs);
    value *real =
        emit_subtract(g, emit_multiply(g, halves[0], cos), emit_multiply(g, halves[1], sin));
    value *imaginary =
        emit_add(g, emit_multiply(g, halves[0], sin), emit_multiply(g, halves[1], cos));
    value *rest = emit_slice(g, x, 3, width, int_vector(g, INT64_MAX));
    if (!interleaved) return CONCAT(g, 3, real, imaginary, rest);
    value *mixed = CONCAT(g, 4, append_axes(g, real, 1), append_axes(g, imaginary, 1));
    return CONCAT(g, 3, reshape_keeping(g, mixed, INTS(g, 0, 0, 0, -1)), rest);
}
