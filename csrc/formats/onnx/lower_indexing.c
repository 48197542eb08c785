/* Gathers, scatters, and ops that work on positions. */
#include <string.h>

#include "formats/onnx/lowering.h"

static value *lower_gather(call *c) {
    return emit_gather(c->g, c->in[0], c->in[1], int_attr(c, "axis", 0));
}

static value *lower_gather_elements(call *c) {
    return EMIT_WITH(c->g, "GatherElements", ATTRS(A_INT("axis", int_attr(c, "axis", 0))), c->in[0],
                     c->in[1]);
}

static value *lower_gather_nd(call *c) {
    return EMIT_WITH(c->g, "GatherND", ATTRS(A_INT("batch_dims", int_attr(c, "batch_dims", 0))),
                     c->in[0], c->in[1]);
}

/* ScatterNDUpdate has no axis. */
static value *scatter(call *c, value *x, value *updates, const char *reduction) {
    const bool has_axis = strcmp(c->row->target, "ScatterElementsUpdate") == 0;
    value *in[] = {x, c->in[1], updates,
                   has_axis ? graph_add_int(c->g, int_attr(c, "axis", 0)) : NULL};
    return emit(c->g, c->row->target, in, 3 + has_axis, ATTRS(A_TEXT("reduction", reduction)))
        ->out[0];
}

static value *ones_like(graph *g, value *x, element_type type) {
    return emit_expand(g, graph_add_scalar(g, type, 1), shape_of(g, x));
}

static value *lower_scatter(call *c) {
    static const char *const names[] = {"none", "sum", "prod", "max", "min"};
    graph *g = c->g;
    value *x = c->in[0], *updates = c->in[2];
    const size_t reduction = (size_t)choice_attr(c, "reduction", "none|add|mul|max|min|mean");
    if (reduction < COUNT_OF(names)) return scatter(c, x, updates, names[reduction]);
    const element_type wide = type_size(x->type) == 8 ? x->type : type_is_real(x->type) ? F32 : I64;
    value *sums = scatter(c, emit_convert(g, x, wide), emit_convert(g, updates, wide), "sum");
    value *counts = scatter(c, ones_like(g, x, wide), ones_like(g, updates, wide), "sum");
    return emit_convert(g, emit_divide(g, sums, counts), x->type);
}

static value *lower_tensor_scatter(call *c) {
    graph *g = c->g;
    value *cache = c->in[0], *update = c->in[1];
    const int64_t axis = int_attr(c, "axis", -2);
    value *places = along_axis(g, emit_iota(g, dim_of(g, update, axis)), update, axis);
    if (c->in[2]) places = emit_add(g, places, along_axis(g, c->in[2], update, 0));
    if (choice_attr(c, "mode", "linear|circular"))
        places = emit_binary(g, "FloorMod", places, dim_of(g, cache, axis));
    return EMIT(g, "ScatterElementsUpdate", cache, emit_expand(g, places, shape_of(g, update)),
                update, graph_add_int(g, axis));
}

static value *lower_compress(call *c) {
    graph *g = c->g;
    const onnx_attr *axis = find_attr(c, "axis", ONNX_INT);
    value *kept = as_vector(g, emit_unary(g, "NonZero", as_vector(g, c->in[1])));
    return axis ? emit_gather(g, c->in[0], kept, axis->integer)
                : emit_gather(g, as_vector(g, c->in[0]), kept, 0);
}

/* A scalar has no coordinates, where OpenVINO gives it one. */
static value *lower_non_zero(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *places = emit_unary(g, "NonZero", x);
    return x->shape.rank > 0 ? places : emit_slice(g, places, 0, int_vector(g, 0), rank_of(g, x));
}

static value *lower_unique(call *c) {
    const onnx_attr *axis = find_attr(c, "axis", ONNX_INT);
    value *in[] = {c->in[0], axis ? graph_add_int(c->g, axis->integer) : NULL};
    const node *n = emit(c->g, "Unique", in, axis ? 2 : 1,
                         ATTRS(A_BOOL("sorted", flag_attr(c, "sorted", true))));
    for (size_t i = 0; i < 4; i++) set_output(c, i, node_output(n, i));
    return NULL;
}

static value *lower_one_hot(call *c) {
    graph *g = c->g;
    value *off = emit_gather(g, c->in[2], graph_add_int(g, 0), 0);
    value *on = emit_gather(g, c->in[2], graph_add_int(g, 1), 0);
    return EMIT_WITH(
        g, "OneHot",
        ATTRS(A_INT("axis", int_attr(c, "axis", -1)), A_TEXT("negative_indices_mode", "normalize")),
        emit_convert(g, c->in[0], I64), emit_convert(g, as_scalar(g, c->in[1]), I64), on, off);
}

/* Compares column with row + k, for each place in the last two axes of `x`. */
static value *compare_with_diagonal(graph *g, const char *comparison, value *x, value *k) {
    value *offset = emit_clamp(g, emit_convert(g, k, I64), -MAX_ELEMENTS, MAX_ELEMENTS);
    value *rows = emit_add(g, emit_iota(g, dim_of(g, x, -2)), offset);
    return emit_binary(g, comparison, emit_iota(g, dim_of(g, x, -1)), append_axes(g, rows, 1));
}

static value *lower_eye_like(call *c) {
    graph *g = c->g;
    value *k = graph_add_int(g, int_attr(c, "k", 0));
    return emit_convert(g, compare_with_diagonal(g, "Equal", c->in[0], k),
                        type_attr(c, "dtype", c->in[0]->type));
}

static value *lower_trilu(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *k = c->in[1] ? as_scalar(g, c->in[1]) : graph_add_int(g, 0);
    const char *comparison = flag_attr(c, "upper", true) ? "GreaterEqual" : "LessEqual";
    return emit_select(g, compare_with_diagonal(g, comparison, x, k), x, scalar_like(g, x, 0));
}

static value *lower_array_feature_extractor(call *c) {
    graph *g = c->g;
    value *y = emit_gather(g, c->in[0], as_vector(g, c->in[1]), -1);
    return known_rank(g, y) == 1 ? emit_unsqueeze(g, y, 0) : y;
}

const lowering indexing_lowerings[] = {
    {"Compress", lower_compress, 2, 2, NULL, 0},
    {"EyeLike", lower_eye_like, 1, 1, NULL, 0},
    {"Gather", lower_gather, 2, 2, NULL, 0},
    {"GatherElements", lower_gather_elements, 2, 2, NULL, 0},
    {"GatherND", lower_gather_nd, 2, 2, NULL, 0},
    {"NonZero", lower_non_zero, 1, 1, NULL, 0},
    {"OneHot", lower_one_hot, 3, 3, NULL, 0},
    {"Scatter", lower_scatter, 3, 3, "ScatterElementsUpdate", 0},
    {"ScatterElements", lower_scatter, 3, 3, "ScatterElementsUpdate", 0},
    {"ScatterND", lower_scatter, 3, 3, "ScatterNDUpdate", 0},
    {"TensorScatter", lower_tensor_scatter, 2, 3, NULL, 0},
    {"Trilu", lower_trilu, 1, 2, NULL, 0},
    {"Unique", lower_unique, 1, 1, NULL, 0},
    {"ai.onnx.ml.ArrayFeatureExtractor", lower_array_feature_extractor, 2, 2, NULL, 0},
    {"com.microsoft.Trilu", lower_trilu, 1, 2, NULL, 0},
    {0},
};
