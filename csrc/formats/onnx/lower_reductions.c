/* Reductions, scans along an axis, softmax, ranking and losses. */
#include <math.h>
#include <string.h>

#include "formats/onnx/lowering.h"

typedef struct reduction {
    value *axes;
    bool keep_dims;
} reduction;

static reduction read_reduction(call *c) {
    graph *g = c->g;
    reduction r = {input_or_ints(c, 1, "axes"), flag_attr(c, "keepdims", true)};
    const int64_t count = r.axes ? shape_dim(&r.axes->shape, 0) : 0;
    if (flag_attr(c, "noop_with_empty_axes", false)) {
        if (!r.axes) r.axes = graph_add_ints(g, NULL, 0);
    } else if (count == 0) {
        r.axes = axes_from(g, c->in[0], 0);
    } else if (count == UNKNOWN) {
        value *none = emit_with_scalar(g, "Equal", shape_of(g, r.axes), 0);
        value *taken = emit_scale(g, emit_convert(g, none, I64), MAX_RANK);
        value *all = emit_slice(g, axes_from(g, c->in[0], 0), 0, int_vector(g, 0), taken);
        r.axes = CONCAT(g, 0, emit_convert(g, r.axes, I64), all);
    }
    return r;
}

static value *reduce_with(call *c, const char *op, value *x) {
    const reduction r = read_reduction(c);
    return emit_reduce(c->g, op, x, r.axes, r.keep_dims);
}

static value *lower_reduce(call *c) {
    const char *op = c->row->target;
    if (c->in[0]->type == BOOLEAN && strcmp(op, "ReduceMax") == 0) op = "ReduceLogicalOr";
    if (c->in[0]->type == BOOLEAN && strcmp(op, "ReduceMin") == 0) op = "ReduceLogicalAnd";
    return reduce_with(c, op, c->in[0]);
}

/* The sum behind a mean or a norm need not fit the type, though the result does. */
static value *lower_reduce_widened(call *c) {
    const element_type type = c->in[0]->type;
    value *x = emit_convert(c->g, c->in[0], type == I32 || type == U32 ? I64 : type);
    return emit_convert(c->g, reduce_with(c, c->row->target, x), type);
}

static value *lower_reduce_sum_square(call *c) {
    return reduce_with(c, "ReduceSum", emit_multiply(c->g, c->in[0], c->in[0]));
}

static value *as_real(graph *g, value *x) {
    return emit_convert(g, x, type_is_real(x->type) ? x->type : F64);
}

static value *lower_reduce_log_sum(call *c) {
    value *sum = reduce_with(c, "ReduceSum", as_real(c->g, c->in[0]));
    return emit_convert(c->g, emit_unary(c->g, "Log", sum), c->in[0]->type);
}

static value *finite_or_zero(graph *g, value *x) {
    return emit_select(g, emit_unary(g, "IsFinite", x), x, scalar_like(g, x, 0));
}

static value *log_sum_exp(graph *g, value *x, reduction r) {
    value *top = finite_or_zero(g, emit_reduce(g, "ReduceMax", x, r.axes, true));
    value *terms = emit_unary(g, "Exp", emit_subtract(g, x, top));
    value *y = emit_unary(g, "Log", emit_reduce(g, "ReduceSum", terms, r.axes, r.keep_dims));
    return emit_add(g, y, emit_reshape(g, top, shape_of(g, y)));
}

static value *lower_reduce_log_sum_exp(call *c) {
    value *y = log_sum_exp(c->g, as_real(c->g, c->in[0]), read_reduction(c));
    return emit_convert(c->g, y, c->in[0]->type);
}

static node *top_k(graph *g, value *x, value *k, int64_t axis, const char *mode) {
    return emit(g, "TopK", VALUES(x, k),
                ATTRS(A_INT("axis", axis), A_TEXT("mode", mode), A_TEXT("sort", "value"),
                      A_BOOL("stable", true), A_TYPE("index_element_type", I64)));
}

static value *lower_top_k(call *c) {
    graph *g = c->g;
    value *k = c->in[1] ? as_scalar(g, c->in[1]) : graph_add_int(g, need_int(c, "k"));
    ignore_attr(c, "sorted");
    const node *n = top_k(g, c->in[0], k, int_attr(c, "axis", -1),
                          flag_attr(c, "largest", true) ? "max" : "min");
    set_output(c, 1, node_output(n, 1));
    return n->out[0];
}

value *first_extreme(graph *g, value *x, int64_t axis, const char *mode) {
    return node_output(top_k(g, x, graph_add_int(g, 1), axis, mode), 1);
}

static value *lower_arg_extreme(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    const int64_t axis = int_attr(c, "axis", 0);
    const bool last = flag_attr(c, "select_last_index", false);
    value *index = first_extreme(g, last ? emit_reverse(g, x, axis) : x, axis, c->row->target);
    if (last)
        index = emit_subtract(g, emit_with_scalar(g, "Subtract", dim_of(g, x, axis), 1), index);
    /* A Gather, since an empty axis has no extreme and must fail. */
    return emit_gather(
        g, index, flag_attr(c, "keepdims", true) ? int_vector(g, 0) : graph_add_int(g, 0), axis);
}

value *emit_softmax(graph *g, const char *op, value *x, int64_t axis) {
    if (axis < 0 && x->shape.rank != UNKNOWN) axis = known_axis(g, x, axis);
    return EMIT_WITH(g, op, ATTRS(A_INT("axis", axis)), x);
}

static value *emit_hardmax(graph *g, value *x, int64_t axis) {
    value *positions = along_axis(g, emit_iota(g, dim_of(g, x, axis)), x, axis);
    return emit_convert(g, emit_binary(g, "Equal", positions, first_extreme(g, x, axis, "max")),
                        x->type);
}

/* Before opset 13 these take all the axes from `axis` on as one. */
static value *lower_softmax(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    const int64_t axis = int_attr(c, "axis", c->opset < 13 ? 1 : -1);
    const bool is_last = axis == -1 || (axis >= 0 && axis == x->shape.rank - 1);
    const bool merges = c->opset < 13 && !is_last;
    if (merges && x->shape.rank != UNKNOWN) (void)known_axis(g, x, axis);
    if (merges)
        x = emit_reshape(g, x,
                         CONCAT(g, 0, product_of(g, dims_of(g, x, 0, axis)),
                                product_of(g, dims_of(g, x, axis, INT64_MAX))));
    value *y = c->row->target ? emit_softmax(g, c->row->target, x, merges ? 1 : axis)
                              : emit_hardmax(g, x, merges ? 1 : axis);
    return merges ? emit_reshape(g, y, shape_of(g, c->in[0])) : y;
}

static value *lower_cum_sum(call *c) {
    return EMIT_WITH(c->g, "CumSum",
                     ATTRS(A_BOOL("exclusive", flag_attr(c, "exclusive", false)),
                           A_BOOL("reverse", flag_attr(c, "reverse", false))),
                     c->in[0], as_scalar(c->g, c->in[1]));
}

static value *negative_log_likelihood(call *c, value *log_probabilities) {
    graph *g = c->g;
    value *labels = emit_convert(g, c->in[1], I64), *zero = scalar_like(g, log_probabilities, 0);
    value *weights = scalar_like(g, log_probabilities, 1), *ignored = NULL;
    const onnx_attr *ignore = find_attr(c, "ignore_index", ONNX_INT);
    if (ignore) {
        ignored = emit_binary(g, "Equal", labels, graph_add_int(g, ignore->integer));
        labels = emit_select(g, ignored, graph_add_int(g, 0), labels);
    }
    value *picked = EMIT_WITH(g, "GatherElements", ATTRS(A_INT("axis", 1)), log_probabilities,
                              emit_unsqueeze(g, labels, 1));
    value *loss = emit_unary(g, "Negative", emit_squeeze(g, picked, 1));
    if (c->in[2]) {
        weights = emit_gather(g, c->in[2], labels, 0);
        loss = emit_multiply(g, loss, weights);
    }
    if (ignored) {
        weights = emit_select(g, ignored, zero, weights);
        loss = emit_select(g, ignored, zero, loss);
    }
    enum { MEAN, SUM, NONE };
    const int mode = choice_attr(c, "reduction", "mean|sum|none");
    if (mode == NONE) return loss;
    value *axes = axes_from(g, loss, 0), *total = emit_reduce(g, "ReduceSum", loss, axes, false);
    if (mode == SUM) return total;
    weights = emit_expand(g, weights, shape_of(g, loss));
    return emit_divide(g, total, emit_reduce(g, "ReduceSum", weights, axes, false));
}

static value *lower_likelihood_loss(call *c) { return negative_log_likelihood(c, c->in[0]); }

static value *lower_cross_entropy_loss(call *c) {
    value *log_probabilities = emit_softmax(c->g, "LogSoftmax", c->in[0], 1);
    set_output(c, 1, log_probabilities);
    return negative_log_likelihood(c, log_probabilities);
}

const lowering reduction_lowerings[] = {
    {"ArgMax", lower_arg_extreme, 1, 1, "max", 0},
    {"ArgMin", lower_arg_extreme, 1, 1, "min", 0},
    {"CumSum", lower_cum_sum, 2, 2, NULL, 0},
    {"Hardmax", lower_softmax, 1, 1, NULL, 0},
    {"LogSoftmax", lower_softmax, 1, 1, "LogSoftmax", 0},
    {"NegativeLogLikelihoodLoss", lower_likelihood_loss, 2, 3, NULL, IN_F32},
    {"ReduceL1", lower_reduce, 1, 2, "ReduceL1", 0},
    {"ReduceL2", lower_reduce_widened, 1, 2, "ReduceL2", 0},
    {"ReduceLogSum", lower_reduce_log_sum, 1, 2, NULL, IN_F32},
    {"ReduceLogSumExp", lower_reduce_log_sum_exp, 1, 2, NULL, IN_F32},
    {"ReduceMax", lower_reduce, 1, 2, "ReduceMax", 0},
    {"ReduceMean", lower_reduce_widened, 1, 2, "ReduceMean", 0},
    {"ReduceMin", lower_reduce, 1, 2, "ReduceMin", 0},
    {"ReduceProd", lower_reduce, 1, 2, "ReduceProd", 0},
    {"ReduceSum", lower_reduce, 1, 2, "ReduceSum", 0},
    {"ReduceSumSquare", lower_reduce_sum_square, 1, 2, NULL, IN_F32},
    {"Softmax", lower_softmax, 1, 1, "Softmax", 0},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy_loss, 2, 3, NULL, IN_F32},
    {"TopK", lower_top_k, 1, 2, NULL, 0},
    {0},
};
