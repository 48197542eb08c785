/* Constants, shapes, and ops that rearrange whole tensors. */
#include "formats/onnx/lowering.h"

static value *lower_constant(call *c) {
    graph *g = c->g;
    const onnx_attr *a = find_attr(c, "value", ONNX_TENSOR);
    if (!a) a = find_attr(c, "sparse_value", ONNX_TENSOR);
    if (a) return onnx_add_tensor(c->scope->model, g, a->tensor);
    a = find_attr(c, "value_int", ONNX_INT);
    if (a) return graph_add_int(g, a->integer);
    a = find_attr(c, "value_float", ONNX_FLOAT);
    if (a) return graph_add_scalar(g, F32, a->real);
    value *v = ints_as_value(c, "value_ints");
    if (!v) v = reals_as_value(c, "value_floats");
    return v ? v : REFUSE(g, NOT_IMPLEMENTED, "expected an attribute with a numeric value");
}

static value *lower_constant_of_shape(call *c) {
    graph *g = c->g;
    const onnx_attr *a = find_attr(c, "value", ONNX_TENSOR);
    value *fill = a ? as_scalar(g, onnx_add_tensor(c->scope->model, g, a->tensor))
                    : graph_add_scalar(g, F32, 0);
    return emit_binary(g, "Broadcast", fill, as_vector(g, c->in[0]));
}

static value *lower_shape(call *c) {
    const int64_t start = int_attr(c, "start", 0), end = int_attr(c, "end", INT64_MAX);
    if (start == 0 && end == INT64_MAX) return shape_of(c->g, c->in[0]);
    return dims_of(c->g, c->in[0], start, end);
}

static value *lower_size(call *c) {
    return as_scalar(c->g, product_of(c->g, shape_of(c->g, c->in[0])));
}

static value *lower_reshape(call *c) {
    value *dims = need_input_or_ints(c, 1, "shape");
    return flag_attr(c, "allowzero", false) ? emit_reshape(c->g, c->in[0], dims)
                                            : reshape_keeping(c->g, c->in[0], dims);
}

static value *lower_flatten(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    const int64_t axis = int_attr(c, "axis", 1);
    if (x->shape.rank != UNKNOWN && axis != x->shape.rank) (void)known_axis(g, x, axis);
    if (axis == 0 || axis == 1) return reshape_keeping(g, x, INTS(g, 1 - axis, -1));
    return emit_reshape(g, x,
                        CONCAT(g, 0, product_of(g, dims_of(g, x, 0, axis)),
                               product_of(g, dims_of(g, x, axis, INT64_MAX))));
}

/* OpenVINO's Squeeze keeps an axis that turns out not to be 1, where ONNX asks for an error. So
 * unless each is known to be, this gives a Reshape to the other axes; else NULL. */
static value *squeeze_checked(graph *g, value *x, const value *axes) {
    if (x->shape.rank == UNKNOWN || !value_is_constant(axes)) return NULL;
    bool dropped[MAX_RANK] = {0}, all_ones = true;
    int64_t axis, kept[MAX_RANK];
    for (size_t i = 0; value_int_at(axes, i, &axis) && g->status == OK; i++) {
        const int at = known_axis(g, x, axis);
        dropped[at] = true;
        all_ones &= x->shape.dims[at] == 1;
    }
    if (all_ones) return NULL;
    size_t count = 0;
    for (int i = 0; i < x->shape.rank; i++)
        if (!dropped[i]) kept[count++] = i;
    return emit_reshape(g, x, emit_gather(g, shape_of(g, x), graph_add_ints(g, kept, count), 0));
}

static value *lower_squeeze(call *c) {
    value *x = c->in[0], *axes = input_or_ints(c, 1, "axes");
    if (!axes) return emit_unary(c->g, "Squeeze", x);
    value *checked = squeeze_checked(c->g, x, axes);
    return checked ? checked : emit_binary(c->g, "Squeeze", x, axes);
}

static value *lower_unsqueeze(call *c) {
    value *axes = need_input_or_ints(c, 1, "axes");
    if (shape_dim(&axes->shape, 0) == 0) return c->in[0];
    return emit_binary(c->g, "Unsqueeze", c->in[0], axes);
}

static value *lower_transpose(call *c) {
    const int_list order = ints_attr(c, "perm");
    if (order.count) return emit_transpose(c->g, c->in[0], order.items, order.count);
    int64_t reversed[MAX_RANK];
    const int rank = c->in[0]->shape.rank == UNKNOWN ? 0 : c->in[0]->shape.rank;
    for (int i = 0; i < rank; i++) reversed[i] = rank - 1 - i;
    return emit_transpose(c->g, c->in[0], reversed, (size_t)rank);
}

static value *lower_concat(call *c) {
    const int64_t axis = need_int(c, "axis");
    return c->in_count == 1 ? c->in[0] : emit_concat(c->g, axis, c->in, c->in_count);
}

/* Equal parts, rounded up, and whatever is left for the last. */
static value *uneven_lengths(graph *g, value *size, int64_t parts) {
    value *length =
        emit_divide(g, emit_add(g, size, graph_add_int(g, parts - 1)), graph_add_int(g, parts));
    return CONCAT(g, 0, emit_binary(g, "Tile", length, int_vector(g, parts - 1)),
                  int_vector(g, -1));
}

static value *lower_split(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *lengths = input_or_ints(c, 1, "split");
    const int64_t axis = int_attr(c, "axis", 0), parts = (int64_t)c->out_count;
    ignore_attr(c, "num_outputs");
    if (lengths && shape_dim(&lengths->shape, 0) == 0) lengths = NULL;
    if (lengths && !shape_is_static(&lengths->shape))
        lengths = emit_reshape(g, lengths, int_vector(g, parts));
    if (!lengths && c->opset >= 18) lengths = uneven_lengths(g, dim_of(g, x, axis), parts);
    const node *n = lengths
                        ? emit(g, "VariadicSplit", VALUES(x, graph_add_int(g, axis), lengths), NULL)
                        : emit_split(g, x, axis, parts);
    if (n->out_count != c->out_count)
        return REFUSE(g, NETWORK_NOT_READ, "it has %zu outputs for %zu lengths", c->out_count,
                      n->out_count);
    for (size_t i = 0; i < c->out_count; i++) set_output(c, i, n->out[i]);
    return NULL;
}

static bool may_be_below(const value *v, int64_t bound) {
    int64_t x;
    size_t i = 0;
    while (value_int_at(v, i, &x) && x >= bound) i++;
    return !shape_is_static(&v->shape) || i < value_count(v);
}

/* A backward slice that starts before the first element takes that element; in Python and in our
 * op it takes nothing. */
static value *clamp_starts(graph *g, value *x, value *starts, value *axes) {
    value *dims =
        emit_gather(g, shape_of(g, x), axes ? axes : emit_iota(g, shape_of(g, starts)), 0);
    return emit_binary(g, "Maximum", starts,
                       emit_convert(g, emit_unary(g, "Negative", dims), starts->type));
}

static value *lower_slice(call *c) {
    graph *g = c->g;
    value *starts = need_input_or_ints(c, 1, "starts"), *ends = need_input_or_ints(c, 2, "ends");
    value *axes = input_or_ints(c, 3, "axes"), *steps = input_or_ints(c, 4, "steps");
    const int64_t count = shape_dim(&starts->shape, 0);
    if (steps && may_be_below(steps, 0) && (!value_is_constant(starts) || may_be_below(starts, -1)))
        starts = clamp_starts(g, c->in[0], starts, axes);
    if (!steps && count >= 0 && count <= MAX_RANK) {
        void *ones;
        steps = graph_add_blank(g, starts->type, &SHAPE(count), &ones);
        for (int i = 0; ones && i < count; i++) element_set_int(starts->type, ones, (size_t)i, 1);
    } else if (!steps) {
        steps = emit_expand(g, scalar_like(g, starts, 1), shape_of(g, starts));
    }
    value *in[] = {c->in[0], starts, ends, steps, axes};
    return emit(g, "Slice", in, axes ? 5 : 4, NULL)->out[0];
}

static value *lower_expand(call *c) {
    return emit_expand(c->g, c->in[0], as_vector(c->g, c->in[1]));
}

/* A vector with an entry for every axis of `x`: `amounts` at `axes`, and zero elsewhere. */
static value *for_every_axis(graph *g, value *x, value *amounts, value *axes) {
    if (!axes) return amounts;
    value *zeros = emit_expand(g, graph_add_int(g, 0), as_vector(g, rank_of(g, x)));
    return EMIT(g, "ScatterElementsUpdate", zeros, axes, amounts, graph_add_int(g, 0));
}

static value *lower_pad(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *axes = input_or_ints(c, 3, "axes"), *sides[2];
    value *pads = emit_convert(g, need_input_or_ints(c, 1, "pads"), I64);
    const size_t half = pads->data ? value_count(pads) / 2 : 0;
    if (value_is_constant(pads) && half && value_count(pads) == 2 * half) {
        sides[0] = graph_add_ints(g, pads->data, half);
        sides[1] = graph_add_ints(g, (const int64_t *)pads->data + half, half);
    } else {
        const node *n = emit_split(g, pads, 0, 2);
        for (size_t i = 0; i < 2; i++) sides[i] = node_output(n, i);
    }
    const bool constant = choice_attr(c, "mode", "constant|reflect|edge|wrap") == 0;
    value *fill = c->in[2] && shape_dim(&c->in[2]->shape, 0) != 0
                      ? as_scalar(g, c->in[2])
                      : scalar_like(g, x, real_attr(c, "value", 0));
    value *in[] = {x, for_every_axis(g, x, sides[0], axes), for_every_axis(g, x, sides[1], axes),
                   fill};
    return emit(g, "Pad", in, constant ? 4 : 3,
                ATTRS(A_TEXT("pad_mode", text_attr(c, "mode", "constant"))))
        ->out[0];
}

/* Negative pads crop. An odd element goes to the end, whether it is added or cropped. */
static value *lower_center_crop_pad(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *axes = ints_as_value(c, "axes");
    value *sizes = axes ? emit_gather(g, shape_of(g, x), axes, 0) : shape_of(g, x);
    value *growth =
        for_every_axis(g, x, emit_subtract(g, emit_convert(g, c->in[1], I64), sizes), axes);
    value *before =
        EMIT_WITH(g, "Divide", ATTRS(A_BOOL("m_pythondiv", false)), growth, graph_add_int(g, 2));
    return EMIT_WITH(g, "Pad", ATTRS(A_TEXT("pad_mode", "constant")), x, before,
                     emit_subtract(g, growth, before));
}

static value *lower_blocks(call *c) {
    const bool depth_first = choice_attr(c, "mode", "DCR|CRD");
    return EMIT_WITH(c->g, c->row->target,
                     ATTRS(A_TEXT("mode", depth_first ? "depth_first" : "blocks_first"),
                           A_INT("block_size", need_count(c, "blocksize"))),
                     c->in[0]);
}

static value *lower_reverse_sequence(call *c) {
    return EMIT_WITH(c->g, "ReverseSequence",
                     ATTRS(A_INT("batch_axis", int_attr(c, "batch_axis", 1)),
                           A_INT("seq_axis", int_attr(c, "time_axis", 0))),
                     c->in[0], c->in[1]);
}

static value *lower_range(call *c) {
    graph *g = c->g;
    ignore_attr(c, "stash_type");
    return EMIT_WITH(g, "Range", ATTRS(A_TYPE("output_type", c->in[0]->type)),
                     as_scalar(g, c->in[0]), as_scalar(g, c->in[1]), as_scalar(g, c->in[2]));
}

const lowering shape_lowerings[] = {
    {"CenterCropPad", lower_center_crop_pad, 2, 2, NULL, 0},
    {"Concat", lower_concat, 1, ANY_COUNT, NULL, 0},
    {"Constant", lower_constant, 0, 0, NULL, 0},
    {"ConstantOfShape", lower_constant_of_shape, 1, 1, NULL, 0},
    {"DepthToSpace", lower_blocks, 1, 1, "DepthToSpace", 0},
    {"DynamicSlice", lower_slice, 3, 4, NULL, 0},
    {"Expand", lower_expand, 2, 2, NULL, 0},
    {"Flatten", lower_flatten, 1, 1, NULL, 0},
    {"Pad", lower_pad, 1, 4, NULL, 0},
    {"Range", lower_range, 3, 3, NULL, IN_F32},
    {"Reshape", lower_reshape, 1, 2, NULL, 0},
    {"ReverseSequence", lower_reverse_sequence, 2, 2, NULL, 0},
    {"Shape", lower_shape, 1, 1, NULL, 0},
    {"Size", lower_size, 1, 1, NULL, 0},
    {"Slice", lower_slice, 1, 5, NULL, 0},
    {"SpaceToDepth", lower_blocks, 1, 1, "SpaceToDepth", 0},
    {"Split", lower_split, 1, 2, NULL, 0},
    {"Squeeze", lower_squeeze, 1, 2, NULL, 0},
    {"Tile", lower_directly, 2, 2, "Tile", 0},
    {"Transpose", lower_transpose, 1, 1, NULL, 0},
    {"Unsqueeze", lower_unsqueeze, 1, 2, NULL, 0},
    {0},
};
