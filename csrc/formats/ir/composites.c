/* OpenVINO's ops that are a few of ours. The graph builder uses these too, so they read only a
 * layer's values and `attrs`. */
#include <math.h>
#include <strings.h>

#include "formats/build.h"
#include "formats/einsum.h"
#include "formats/ir/detectors.h"

static void einsum(graph *g, const layer *l) {
    l->out[0] = einsum_lower(g, layer_attr(l, "equation")->text, l->in, l->in_count);
}

/* What to add to the scores, or NULL. A scalar mask stands for none. */
static value *attention_bias(graph *g, const layer *l) {
    value *q = l->in[0], *mask = l->in_count > 3 ? l->in[3] : NULL;
    if (layer_attr(l, "causal")->integer)
        mask = emit_binary(g, "LessEqual", emit_iota(g, dim_of(g, l->in[1], -2)),
                           emit_unsqueeze(g, emit_iota(g, dim_of(g, q, -2)), 1));
    if (!mask || mask->shape.rank == 0) return NULL;
    if (mask->type != BOOLEAN) return mask;
    return emit_select(g, mask, scalar_like(g, q, 0), scalar_like(g, q, -INFINITY));
}

static void attention(graph *g, const layer *l) {
    value *q = l->in[0], *scale = l->in_count > 4 ? l->in[4] : NULL;
    if (!scale) {
        value *depth = emit_convert(g, as_scalar(g, dim_of(g, q, -1)), q->type);
        scale = emit_divide(g, scalar_like(g, q, 1), emit_unary(g, "Sqrt", depth));
    }
    value *scores = emit_multiply(g, emit_matmul(g, q, l->in[1], false, true), scale);
    value *bias = attention_bias(g, l);
    if (bias) scores = emit_add(g, scores, bias);
    /* A sink is one more score in each row, whose share goes to no value. */
    const bool has_sink = l->in_count > 5;
    if (has_sink) {
        value *column = CONCAT(g, 0, dims_of(g, scores, 0, -1), int_vector(g, 1));
        scores = CONCAT(g, -1, scores, emit_expand(g, l->in[5], column));
    }
    value *shares = EMIT_WITH(g, "Softmax", ATTRS(A_INT("axis", -1)), scores);
    if (has_sink) shares = slice_between(g, shares, -1, 0, -1);
    l->out[0] = emit_matmul(g, shares, l->in[2], false, false);
}

/* A cell is a sequence of one step. Its inputs are X, the states, W, R and perhaps B. */
static void cell(graph *g, const layer *l, const char *op, size_t states) {
    value *in[7];
    size_t count = 0;
    for (; count <= states; count++) in[count] = emit_unsqueeze(g, l->in[count], 1);
    in[count++] = emit_expand(g, graph_add_int(g, 1), dim_of(g, l->in[0], 0));
    for (size_t i = states + 1; i < l->in_count; i++) in[count++] = emit_unsqueeze(g, l->in[i], 0);
    if (l->in_count == states + 3) {
        value *r = l->in[states + 2], *size = dim_of(g, r, 0);
        const attr *linear = layer_attr(l, "linear_before_reset");
        if (linear && linear->integer) size = emit_add(g, size, dim_of(g, r, 1));
        in[count++] = emit_expand(g, scalar_like(g, r, 0), CONCAT(g, 0, int_vector(g, 1), size));
    }
    const node *n = emit(g, op, in, count, l->attrs);
    for (size_t i = 0; i < min_size(states, l->out_count); i++)
        l->out[i] = emit_squeeze(g, node_output(n, 1 + i), 1);
}

static void lstm_cell(graph *g, const layer *l) { cell(g, l, "LSTMSequence", 2); }
static void gru_cell(graph *g, const layer *l) { cell(g, l, "GRUSequence", 1); }
static void rnn_cell(graph *g, const layer *l) { cell(g, l, "RNNSequence", 1); }

static bool takes_mean(const layer *l) {
    return strcasecmp(layer_attr(l, "reduction")->text, "mean") == 0;
}

/* The table's rows at the indices, times the weights in input `weights` if there is one. */
static value *weighted_rows(graph *g, const layer *l, size_t weights) {
    value *rows = emit_gather(g, l->in[0], l->in[1], 0);
    if (weights >= l->in_count) return rows;
    return emit_multiply(g, rows, append_axes(g, l->in[weights], known_rank(g, l->in[0]) - 1));
}

static void packed_bags(graph *g, const layer *l) {
    l->out[0] = emit_reduce(g, takes_mean(l) ? "ReduceMean" : "ReduceSum", weighted_rows(g, l, 2),
                            int_vector(g, 1), false);
}

/* A tensor of `dims` with the sums of the `rows` that `places` sends to each place on axis 0. */
static value *sum_into(graph *g, value *dims, value *places, value *rows) {
    return EMIT_WITH(g, "ScatterNDUpdate", ATTRS(A_TEXT("reduction", "sum")),
                     emit_expand(g, scalar_like(g, rows, 0), dims), emit_unsqueeze(g, places, 1),
                     rows);
}

static value *count_into(graph *g, value *size, value *places) {
    return sum_into(g, size, places, emit_expand(g, graph_add_int(g, 1), shape_of(g, places)));
}

/* Sums the rows by bag. An empty bag gets the row in input `fallback`, unless that is absent or
 * negative; the weights follow it. */
static void sum_bags(graph *g, const layer *l, value *bags, value *bag_count, size_t fallback) {
    value *table = l->in[0];
    value *y = sum_into(g, CONCAT(g, 0, bag_count, dims_of(g, table, 1, INT64_MAX)), bags,
                        weighted_rows(g, l, fallback + 1));
    value *sizes = append_axes(g, count_into(g, bag_count, bags), known_rank(g, table) - 1);
    if (takes_mean(l))
        y = emit_divide(g, y, emit_convert(g, emit_with_scalar(g, "Maximum", sizes, 1), y->type));
    if (fallback < l->in_count) {
        value *index = l->in[fallback];
        value *use = emit_binary(g, "LogicalAnd", emit_with_scalar(g, "Equal", sizes, 0),
                                 emit_with_scalar(g, "GreaterEqual", index, 0));
        y = emit_select(g, use, emit_gather(g, table, emit_with_scalar(g, "Maximum", index, 0), 0),
                        y);
    }
    l->out[0] = y;
}

/* An index is in the last bag whose offset it has reached, or in none. */
static void offset_bags(graph *g, const layer *l) {
    value *offsets = emit_convert(g, l->in[2], I64), *count = dim_of(g, l->in[1], 0);
    value *starts = count_into(g, emit_with_scalar(g, "Add", count, 1), offsets);
    value *bags = slice_between(g, EMIT(g, "CumSum", starts), 0, 0, -1);
    sum_bags(g, l, bags, emit_with_scalar(g, "Add", dim_of(g, offsets, 0), 1), 3);
    l->out[0] = slice_between(g, l->out[0], 0, 1, INT64_MAX);
}

static void segment_bags(graph *g, const layer *l) {
    sum_bags(g, l, l->in[2], as_vector(g, emit_convert(g, l->in[3], I64)), 4);
}

/* How many of the sorted values along the last axis of `bounds` lie below each x. */
static value *count_below(graph *g, value *bounds, value *x, bool or_equal, element_type type) {
    value *below =
        emit_binary(g, or_equal ? "LessEqual" : "Less", bounds, emit_unsqueeze(g, x, -1));
    return emit_reduce(g, "ReduceSum", emit_convert(g, below, type), int_vector(g, -1), false);
}

static void bucketize(graph *g, const layer *l) {
    value *x = l->in[0], *bounds = l->in[1];
    const element_type common = x->type == bounds->type ? x->type : F64;
    l->out[0] = count_below(g, emit_convert(g, bounds, common), emit_convert(g, x, common),
                            !layer_attr(l, "with_right_bound")->integer,
                            (element_type)layer_attr(l, "output_type")->integer);
}

static void search_sorted(graph *g, const layer *l) {
    value *bounds = l->in[0]->shape.rank == 1 ? l->in[0] : emit_unsqueeze(g, l->in[0], -2);
    l->out[0] = count_below(g, bounds, l->in[1], layer_attr(l, "right_mode")->integer,
                            (element_type)layer_attr(l, "output_type")->integer);
}

static void grn(graph *g, const layer *l) {
    l->out[0] =
        EMIT_WITH(g, "NormalizeL2",
                  ATTRS(A_REAL("eps", layer_attr(l, "bias")->real), A_TEXT("eps_mode", "add")),
                  l->in[0], int_vector(g, 1));
}

static value *integer_input(graph *g, const layer *l, size_t index) {
    return as_vector(g, emit_convert(g, l->in[index], I64));
}

/* Both transforms take data, a window, the size of a frame and the step between frames. A short
 * window is in the middle of the frame. */
static value *frame_window(graph *g, const layer *l) {
    value *room = emit_subtract(g, integer_input(g, l, 2), shape_of(g, l->in[1]));
    value *before = emit_divide(g, room, graph_add_int(g, 2));
    return pad_axis(g, l->in[1], 0, before, emit_subtract(g, room, before), NULL);
}

/* The position in the signal of each sample of each frame. */
static value *frame_positions(graph *g, const layer *l, value *frame_count) {
    value *starts = emit_multiply(g, emit_iota(g, frame_count), integer_input(g, l, 3));
    return emit_add(g, emit_unsqueeze(g, starts, 1), emit_iota(g, integer_input(g, l, 2)));
}

static void stft(graph *g, const layer *l) {
    value *room = emit_subtract(g, dim_of(g, l->in[0], -1), integer_input(g, l, 2));
    value *count = emit_with_scalar(g, "Add", emit_divide(g, room, integer_input(g, l, 3)), 1);
    value *frames = emit_gather(g, l->in[0], frame_positions(g, l, count), -1);
    value *y = EMIT(g, "RDFT", emit_multiply(g, frames, frame_window(g, l)), int_vector(g, -1));
    l->out[0] = layer_attr(l, "transpose_frames")->integer ? move_axis(g, y, -2, -3) : y;
}

/* Adds up frames [..., count, size] into signals [..., length]. */
static value *overlap_add(graph *g, value *frames, value *positions, value *length) {
    value *batch = dims_of(g, frames, 0, -2);
    value *samples = emit_reshape(g, frames, CONCAT(g, 0, batch, int_vector(g, -1)));
    return EMIT_WITH(g, "ScatterElementsUpdate", ATTRS(A_TEXT("reduction", "sum")),
                     emit_expand(g, scalar_like(g, frames, 0), CONCAT(g, 0, batch, length)),
                     emit_expand(g, as_vector(g, positions), shape_of(g, samples)), samples,
                     graph_add_int(g, -1));
}

static void istft(graph *g, const layer *l) {
    value *size = integer_input(g, l, 2), *count = dim_of(g, l->in[0], -2);
    value *window = frame_window(g, l), *positions = frame_positions(g, l, count);
    value *length = emit_add(
        g, size,
        emit_multiply(g, emit_with_scalar(g, "Subtract", count, 1), integer_input(g, l, 3)));
    value *frames = EMIT(g, "IRDFT", move_axis(g, l->in[0], -2, -3), int_vector(g, -1), size);
    if (layer_attr(l, "normalized")->integer)
        frames =
            emit_multiply(g, frames, emit_unary(g, "Sqrt", emit_convert(g, size, frames->type)));
    value *squares = emit_expand(g, emit_multiply(g, window, window), shape_of(g, positions));
    value *weight = overlap_add(g, squares, positions, length), *zero = scalar_like(g, weight, 0);
    value *y =
        emit_divide(g, overlap_add(g, emit_multiply(g, frames, window), positions, length), weight);
    y = emit_select(g, emit_binary(g, "Equal", weight, zero), zero, y);
    value *margin = layer_attr(l, "center")->integer ? emit_divide(g, size, graph_add_int(g, 2))
                                                     : int_vector(g, 0);
    value *before = emit_unary(g, "Negative", margin);
    value *after = l->in_count > 4
                       ? emit_subtract(g, emit_add(g, integer_input(g, l, 4), margin), length)
                       : before;
    l->out[0] = pad_axis(g, y, -1, before, after, NULL);
}

#define CELL_ATTRS(functions)                                                        \
    A_REQUIRED("hidden_size", ATTR_INT), A_TEXT("activations", functions),           \
        A_REALS("activations_alpha", NULL, 0), A_REALS("activations_beta", NULL, 0), \
        A_REAL("clip", 0)

static const attr bag_attrs[] = {A_TEXT("reduction", "sum"), {0}};

const lowering ir_composites[] = {
    {"Bucketize", 1, 0, 2, 2, SCHEMA(A_TYPE("output_type", I64), A_BOOL("with_right_bound", true)),
     bucketize},
    {"Einsum", 1, 0, 1, ANY_COUNT, SCHEMA(A_REQUIRED("equation", ATTR_TEXT)), einsum},
    {"EmbeddingBagOffsets", 1, 0, 3, 5, bag_attrs, offset_bags},
    {"EmbeddingBagOffsetsSum", 1, 0, 3, 5, bag_attrs, offset_bags},
    {"EmbeddingBagPacked", 1, 0, 2, 3, bag_attrs, packed_bags},
    {"EmbeddingBagPackedSum", 1, 0, 2, 3, bag_attrs, packed_bags},
    {"EmbeddingSegmentsSum", 1, 0, 4, 6, bag_attrs, segment_bags},
    {"GRN", 1, 0, 1, 1, SCHEMA(A_REQUIRED("bias", ATTR_REAL)), grn},
    {"GRUCell", 1, 0, 4, 5,
     SCHEMA(CELL_ATTRS("sigmoid, tanh"), A_BOOL("linear_before_reset", false)), gru_cell},
    {"ISTFT", 1, 0, 4, 5, SCHEMA(A_BOOL("center", false), A_BOOL("normalized", false)), istft},
    {"LSTMCell", 4, 0, 5, 6, SCHEMA(CELL_ATTRS("sigmoid, tanh, tanh")), lstm_cell},
    {"PriorBox", 1, 0, 2, 2, prior_box_attrs, lower_prior_box},
    {"PriorBoxClustered", 1, 0, 2, 2, clustered_prior_box_attrs, lower_clustered_prior_box},
    {"RegionYolo", 1, 0, 1, 1, region_yolo_attrs, lower_region_yolo},
    {"RNNCell", 1, 0, 4, 5, SCHEMA(CELL_ATTRS("tanh")), rnn_cell},
    {"ScaledDotProductAttention", 1, 0, 3, 6, SCHEMA(A_BOOL("causal", false)), attention},
    {"SearchSorted", 1, 0, 2, 2, SCHEMA(A_BOOL("right_mode", false), A_TYPE("output_type", I64)),
     search_sorted},
    {"STFT", 1, 0, 4, 4, SCHEMA(A_BOOL("transpose_frames", false)), stft},
    {0},
};
