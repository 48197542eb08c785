/* Normalisations. */
#include <math.h>

#include "formats/onnx/lowering.h"

static value *standardize(graph *g, value *x, value *axes, double epsilon, const char *mode) {
    return EMIT_WITH(
        g, "MVN",
        ATTRS(A_REAL("eps", epsilon), A_BOOL("normalize_variance", true), A_TEXT("eps_mode", mode)),
        x, axes);
}

static value *mean_square(graph *g, value *x, value *axes) {
    return emit_reduce(g, "ReduceMean", emit_with_scalar(g, "Power", x, 2), axes, true);
}

static value *root_of_sum(graph *g, value *variance, double epsilon) {
    return emit_unary(g, "Sqrt", emit_with_scalar(g, "Add", variance, epsilon));
}

static value *inverse_root(graph *g, value *variance, double epsilon) {
    return emit_divide(g, scalar_like(g, variance, 1), root_of_sum(g, variance, epsilon));
}

value *layer_norm(graph *g, value *x, int64_t axis, double epsilon, value *scale, value *bias) {
    value *y = standardize(g, x, axes_from(g, x, axis), epsilon, "INSIDE_SQRT");
    y = emit_multiply(g, y, emit_convert(g, scale, y->type));
    return bias ? emit_add(g, y, emit_convert(g, bias, y->type)) : y;
}

value *rms_norm(graph *g, value *x, int64_t axis, double epsilon, value *scale) {
    value *root = root_of_sum(g, mean_square(g, x, axes_from(g, x, axis)), epsilon);
    return emit_multiply(g, emit_divide(g, x, root), emit_convert(g, scale, x->type));
}

static value *widened(graph *g, value *x) { return emit_convert(g, x, x->type == F64 ? F64 : F32); }

/* Sets outputs 1 and 2 to the mean and the inverse deviation, if they are wanted. */
static void set_statistics(call *c, value *x, int64_t axis, double epsilon, bool centered) {
    graph *g = c->g;
    const element_type type = type_attr(c, "stash_type", F32);
    if (!wants_output(c, 1) && !wants_output(c, 2)) return;
    x = widened(g, x);
    value *axes = axes_from(g, x, axis), *mean = emit_reduce(g, "ReduceMean", x, axes, true);
    value *variance = mean_square(g, centered ? emit_subtract(g, x, mean) : x, axes);
    set_output(c, 1, emit_convert(g, mean, type));
    set_output(c, 2, emit_convert(g, inverse_root(g, variance, epsilon), type));
}

static value *lower_layer_norm(call *c) {
    const int64_t axis = int_attr(c, "axis", -1);
    const double epsilon = real_attr(c, "epsilon", 1e-5);
    set_statistics(c, c->in[0], axis, epsilon, true);
    return layer_norm(c->g, c->in[0], axis, epsilon, c->in[1], c->in[2]);
}

static value *lower_rms_norm(call *c) {
    graph *g = c->g;
    const int64_t axis = int_attr(c, "axis", -1);
    const double epsilon = real_attr(c, "epsilon", 1e-5);
    value *x = widened(g, c->in[0]);
    ignore_attr(c, "stash_type");
    if (wants_output(c, 1))
        set_output(c, 1, inverse_root(g, mean_square(g, x, axes_from(g, x, axis)), epsilon));
    return emit_convert(g, rms_norm(g, x, axis, epsilon, c->in[1]), c->in[1]->type);
}

/* (x, skip, scale, [shift], [bias]), and without the shift for the RMS form. */
static value *lower_skip_norm(call *c) {
    graph *g = c->g;
    const bool centered = c->row->max_inputs == 5;
    const double epsilon = real_attr(c, "epsilon", 1e-12);
    value *sum = emit_add(g, add_optional(g, c->in[0], c->in[centered ? 4 : 3]), c->in[1]);
    set_statistics(c, sum, -1, epsilon, centered);
    set_output(c, 3, sum);
    if (centered) return layer_norm(g, sum, -1, epsilon, c->in[2], c->in[3]);
    return emit_convert(g, rms_norm(g, widened(g, sum), -1, epsilon, c->in[2]), sum->type);
}

static value *lower_embed_layer_norm(call *c) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, SHIFT, MASK, POSITION_IDS };
    graph *g = c->g;
    value **in = c->in;
    if (!in[WORDS] || !in[POSITIONS] || !in[SCALE])
        return REFUSE(g, NETWORK_NOT_READ, "an embedding table or the scale is missing");
    value *places = in[POSITION_IDS] ? in[POSITION_IDS] : emit_iota(g, dim_of(g, in[IDS], 1));
    value *sum = emit_add(g, emit_gather(g, in[WORDS], in[IDS], 0),
                          emit_gather(g, in[POSITIONS], places, 0));
    if (in[SEGMENTS] && in[SEGMENT_IDS])
        sum = emit_add(g, sum, emit_gather(g, in[SEGMENTS], in[SEGMENT_IDS], 0));
    value *counted =
        in[MASK] ? emit_with_scalar(g, "Equal", in[MASK], 1) : emit_scale(g, in[IDS], 0);
    ignore_attr(c, "mask_index_type");
    set_output(c, 1,
               emit_reduce(g, "ReduceSum", emit_convert(g, counted, I32), int_vector(g, 1), false));
    set_output(c, 2, sum);
    return layer_norm(g, sum, -1, real_attr(c, "epsilon", 1e-12), in[SCALE], in[SHIFT]);
}

static value *channel_affine(graph *g, value *y, value *scale, value *bias) {
    y = emit_multiply(g, y, along_axis(g, emit_convert(g, scale, y->type), y, 1));
    return emit_add(g, y, along_axis(g, emit_convert(g, bias, y->type), y, 1));
}

static value *running_average(graph *g, value *running, value *current, double momentum) {
    current = emit_convert(g, as_vector(g, current), running->type);
    return emit_add(g, emit_scale(g, running, momentum), emit_scale(g, current, 1 - momentum));
}

static value *train_batch_norm(call *c, double epsilon, double momentum) {
    graph *g = c->g;
    value *x = c->in[0], *axes = CONCAT(g, 0, int_vector(g, 0), axes_from(g, x, 2));
    value *mean = emit_reduce(g, "ReduceMean", x, axes, true);
    value *centered = emit_subtract(g, x, mean), *variance = mean_square(g, centered, axes);
    set_output(c, 1, running_average(g, c->in[3], mean, momentum));
    set_output(c, 2, running_average(g, c->in[4], variance, momentum));
    value *y = emit_divide(g, centered, root_of_sum(g, variance, epsilon));
    return channel_affine(g, y, c->in[1], c->in[2]);
}

static value *batch_norm(call *c) {
    graph *g = c->g;
    value **in = c->in;
    const double epsilon = real_attr(c, "epsilon", 1e-5), momentum = real_attr(c, "momentum", 0.9);
    ignore_attr(c, "is_test");
    if (flag_attr(c, "training_mode", false)) return train_batch_norm(c, epsilon, momentum);
    for (size_t i = 1; i < 5; i++) in[i] = emit_convert(g, in[i], in[0]->type);
    /* Without `spatial` the parameters cover every axis but the batch. */
    if (flag_attr(c, "spatial", true) || in[1]->shape.rank == 1)
        return emit(g, "BatchNormInference", in, 5, ATTRS(A_REAL("epsilon", epsilon)))->out[0];
    value *scale = emit_divide(g, in[1], root_of_sum(g, in[4], epsilon));
    return emit_add(g, emit_multiply(g, emit_subtract(g, in[0], in[3]), scale), in[2]);
}

/* A vector has one channel. Parameters of another type may not fit that of the data. */
static value *lower_batch_norm(call *c) {
    graph *g = c->g;
    value *x = c->in[0];
    if (x->type != c->in[1]->type || x->type != c->in[3]->type) c->in[0] = widened(g, x);
    c->in[0] = append_axes(g, c->in[0], x->shape.rank == 1);
    value *y = emit_convert(g, batch_norm(c), x->type);
    return x->shape.rank == 1 ? as_vector(g, y) : y;
}

static value *group_norm(call *c, int64_t groups, double epsilon) {
    return emit(c->g, "GroupNormalization", c->in, 3,
                ATTRS(A_INT("num_groups", groups), A_REAL("epsilon", epsilon)))
        ->out[0];
}

static value *lower_instance_norm(call *c) {
    graph *g = c->g;
    const double epsilon = real_attr(c, "epsilon", 1e-5);
    const int64_t channels = value_is_constant(c->in[1]) ? (int64_t)value_count(c->in[1]) : 0;
    if (channels) return group_norm(c, channels, epsilon);
    value *y = standardize(g, c->in[0], axes_from(g, c->in[0], 2), epsilon, "INSIDE_SQRT");
    return channel_affine(g, y, c->in[1], c->in[2]);
}

/* Opset 18 has a scale and a bias for each group. */
static value *per_channel(graph *g, value *per_group, value *x) {
    value *repeats = emit_divide(g, dim_of(g, x, 1), shape_of(g, per_group));
    return as_vector(g, emit_expand(g, append_axes(g, per_group, 1), repeats));
}

static value *lower_group_norm(call *c) {
    value **in = c->in;
    ignore_attr(c, "stash_type");
    for (size_t i = 1; c->opset < 21 && i < 3; i++) in[i] = per_channel(c->g, in[i], in[0]);
    return group_norm(c, need_count(c, "num_groups"), real_attr(c, "epsilon", 1e-5));
}

static value *lower_mean_variance_norm(call *c) {
    value *axes = ints_as_value(c, "axes");
    if (axes && !value_count(axes)) axes = axes_from(c->g, c->in[0], 0);
    return standardize(c->g, c->in[0], axes ? axes : INTS(c->g, 0, 2, 3),
                       real_attr(c, "epsilon", 1e-9), "OUTSIDE_SQRT");
}

/* A norm of zero, which may be one that underflowed, gives zeros. */
static value *lower_lp_norm(call *c) {
    graph *g = c->g;
    const int64_t p = int_attr(c, "p", 2);
    if (p != 1 && p != 2)
        return REFUSE(g, NETWORK_NOT_READ, "expected 1 or 2 for p, got %" PRId64, p);
    value *x = c->in[0], *axis = int_vector(g, int_attr(c, "axis", -1));
    value *norm = emit_reduce(g, p == 1 ? "ReduceL1" : "ReduceL2", x, axis, true);
    value *vanishes = emit_with_scalar(g, "Equal", norm, 0);
    return emit_divide(g, x, emit_select(g, vanishes, scalar_like(g, x, INFINITY), norm));
}

static value *lower_lrn(call *c) {
    return EMIT_WITH(c->g, "LRN",
                     ATTRS(A_REAL("alpha", real_attr(c, "alpha", 1e-4)),
                           A_REAL("beta", real_attr(c, "beta", 0.75)),
                           A_REAL("bias", real_attr(c, "bias", 1)),
                           A_INT("size", need_count(c, "size"))),
                     c->in[0], int_vector(c->g, 1));
}

const lowering norm_lowerings[] = {
    {"BatchNormalization", lower_batch_norm, 5, 5, NULL, 0},
    {"GroupNormalization", lower_group_norm, 3, 3, NULL, 0},
    {"InstanceNormalization", lower_instance_norm, 3, 3, NULL, 0},
    {"LRN", lower_lrn, 1, 1, NULL, 0},
    {"LayerNormalization", lower_layer_norm, 2, 3, NULL, 0},
    {"LpNormalization", lower_lp_norm, 1, 1, NULL, IN_F32},
    {"MeanVarianceNormalization", lower_mean_variance_norm, 1, 1, NULL, 0},
    {"RMSNormalization", lower_rms_norm, 2, 2, NULL, 0},
    {"SimplifiedLayerNormalization", lower_rms_norm, 2, 2, NULL, 0},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_norm, 1, 9, NULL, 0},
    {"com.microsoft.SkipLayerNormalization", lower_skip_norm, 3, 5, NULL, 0},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm, 3, 4, NULL, 0},
    {0},
};
