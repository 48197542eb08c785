/* Convolution and pooling. */
#include "formats/onnx/lowering.h"

enum { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID };
enum { MOST_SPATIAL = MAX_RANK - 2, LONGEST_STEP = 1 << 30 };

typedef struct window {
    size_t rank; /* spatial */
    int64_t kernel[MOST_SPATIAL], strides[MOST_SPATIAL], dilations[MOST_SPATIAL];
    int64_t pads[2 * MOST_SPATIAL]; /* all the beginnings, then all the ends */
    int auto_pad;
} window;

static void read_list(call *c, const char *name, size_t count, int64_t fallback, int64_t *to) {
    const int_list list = ints_attr(c, name);
    if (list.count && list.count != count)
        REFUSE(c->g, NETWORK_NOT_READ, "expected %zu numbers for attribute '%s', got %zu", count,
               name, list.count);
    for (size_t i = 0; i < count; i++) {
        to[i] = list.count == count ? list.items[i] : fallback;
        if (to[i] >= -LONGEST_STEP && to[i] <= LONGEST_STEP) continue;
        REFUSE(c->g, NETWORK_NOT_READ, "attribute '%s' holds %" PRId64 ", which is out of range",
               name, to[i]);
        to[i] = fallback;
    }
}

/* `weights`, if any, have the rank of the data. */
static window read_window(call *c, const value *weights) {
    const value *sample = weights && weights->shape.rank != UNKNOWN ? weights : c->in[0];
    window w = {.rank = ints_attr(c, "kernel_shape").count};
    if (!w.rank) w.rank = (size_t)known_rank(c->g, sample) - 2;
    if (w.rank < 1 || w.rank > MOST_SPATIAL) {
        REFUSE(c->g, NETWORK_NOT_READ, "expected 1 to %d spatial axes, got shape %s", MOST_SPATIAL,
               SHAPE_TEXT(&sample->shape));
        w.rank = 1;
    }
    read_list(c, "kernel_shape", w.rank, 0, w.kernel);
    read_list(c, "strides", w.rank, 1, w.strides);
    read_list(c, "dilations", w.rank, 1, w.dilations);
    w.auto_pad = choice_attr(c, "auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER|VALID");
    if (w.auto_pad == PAD_EXPLICIT) read_list(c, "pads", 2 * w.rank, 0, w.pads);
    ignore_attr(c, "pads");
    return w;
}

/* `more` holds up to four further attributes. */
static node *emit_window(graph *g, const char *op, const window *w, value *const *in, size_t count,
                         const attr *more) {
    static const char *const auto_pads[] = {"explicit", "same_upper", "same_lower", "valid"};
    attr attrs[10] = {
        A_INTS("strides", w->strides, w->rank),     A_INTS("dilations", w->dilations, w->rank),
        A_INTS("pads_begin", w->pads, w->rank),     A_INTS("pads_end", w->pads + w->rank, w->rank),
        A_TEXT("auto_pad", auto_pads[w->auto_pad]),
    };
    for (size_t i = 0; more && more[i].name; i++) attrs[5 + i] = more[i];
    return emit(g, op, in, count, attrs);
}

/* Splits axis 0 of the weights into groups. */
static value *group_weights(graph *g, value *weights, int64_t groups) {
    const shape *s = &weights->shape;
    if (!value_is_constant(weights) || s->rank < 1 || s->rank == MAX_RANK || groups < 1 ||
        s->dims[0] % groups)
        return emit_reshape(g, weights,
                            CONCAT(g, 0, INTS(g, groups, -1), dims_of(g, weights, 1, INT64_MAX)));
    shape grouped = {s->rank + 1, {groups, s->dims[0] / groups}};
    for (int i = 1; i < s->rank; i++) grouped.dims[i + 1] = s->dims[i];
    return graph_add_constant(g, weights->type, &grouped, weights->storage);
}

static int64_t read_groups(call *c) {
    return find_attr(c, "group", ONNX_INT) ? need_count(c, "group") : 1;
}

static value *add_channel_bias(graph *g, value *y, value *bias) {
    return bias ? emit_add(g, y, along_axis(g, bias, y, 1)) : y;
}

value *convolve(call *c, value *x, value *weights) {
    const window w = read_window(c, weights);
    const int64_t groups = read_groups(c);
    if (groups > 1) weights = group_weights(c->g, weights, groups);
    return emit_window(c->g, groups > 1 ? "GroupConvolution" : "Convolution", &w,
                       VALUES(x, weights), NULL)
        ->out[0];
}

static value *lower_conv(call *c) {
    return add_channel_bias(c->g, convolve(c, c->in[0], c->in[1]), c->in[2]);
}

static value *lower_fused_conv(call *c) {
    const onnx_attr *a = find_attr(c, "activation_params", ONNX_FLOATS);
    double parameters[2] = {0};
    for (size_t i = 0; a && i < min_size(a->reals.count, 2); i++) parameters[i] = a->reals.items[i];
    return fused_activation(c, add_optional(c->g, lower_conv(c), c->in[3]), parameters[0],
                            parameters[1]);
}

/* Crops the spatial axes of `y` to `sizes` from both sides, or adds zeros at their ends. */
static value *fit_spatial(graph *g, value *y, value *sizes, bool more_from_end) {
    value *excess = emit_subtract(g, dims_of(g, y, 2, INT64_MAX), sizes);
    value *cropped = emit_with_scalar(g, "Maximum", excess, 0);
    if (!more_from_end) cropped = emit_with_scalar(g, "Add", cropped, 1);
    value *before = emit_unary(g, "Negative", emit_with_scalar(g, "Divide", cropped, 2));
    value *after = emit_unary(g, "Negative", emit_add(g, excess, before));
    return EMIT_WITH(g, "Pad", ATTRS(A_TEXT("pad_mode", "constant")), y,
                     CONCAT(g, 0, INTS(g, 0, 0), before), CONCAT(g, 0, INTS(g, 0, 0), after));
}

/* Sets the pads that make the output `strides` times the input, unless one would be negative. */
static bool pad_to_multiple(window *w, const value *weights, const int64_t *extra) {
    for (size_t i = 0; i < w->rank; i++) {
        const int64_t kernel = shape_dim(&weights->shape, (int)i + 2);
        if (kernel < 1 || kernel > LONGEST_STEP) return false;
        const int64_t total = (kernel - 1) * w->dilations[i] + 1 + extra[i] - w->strides[i];
        if (total < 0) return false;
        w->pads[i] = (total + (w->auto_pad == PAD_SAME_LOWER)) / 2;
        w->pads[w->rank + i] = total - w->pads[i];
    }
    return true;
}

static value *lower_conv_transpose(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *weights = c->in[1], *sizes = NULL;
    window w = read_window(c, weights);
    int64_t extra[MOST_SPATIAL];
    read_list(c, "output_padding", w.rank, 0, extra);
    const int_list wanted = ints_attr(c, "output_shape");
    const bool upper = w.auto_pad == PAD_SAME_UPPER;
    if (wanted.count && wanted.count != w.rank && wanted.count != w.rank + 2)
        return REFUSE(g, NETWORK_NOT_READ, "expected %zu numbers for 'output_shape', got %zu",
                      w.rank, wanted.count);
    if (wanted.count)
        sizes = graph_add_ints(g, wanted.items + wanted.count - w.rank, w.rank);
    else if ((upper || w.auto_pad == PAD_SAME_LOWER) && !pad_to_multiple(&w, weights, extra))
        sizes = emit_multiply(g, dims_of(g, x, 2, INT64_MAX), graph_add_ints(g, w.strides, w.rank));
    for (size_t i = 0; sizes && i < 2 * w.rank; i++) w.pads[i] = 0;
    w.auto_pad = PAD_EXPLICIT;
    const int64_t groups = read_groups(c);
    if (groups > 1) weights = group_weights(g, weights, groups);
    value *y =
        emit_window(g, groups > 1 ? "GroupConvolutionBackpropData" : "ConvolutionBackpropData", &w,
                    VALUES(x, weights), ATTRS(A_INTS("output_padding", extra, w.rank)))
            ->out[0];
    return add_channel_bias(g, sizes ? fit_spatial(g, y, sizes, upper) : y, c->in[2]);
}

static window read_pool(call *c) {
    (void)need_attr(c, "kernel_shape", ONNX_INTS);
    return read_window(c, NULL);
}

static const char *pool_rounding(call *c, const window *w) {
    const bool same = w->auto_pad == PAD_SAME_UPPER || w->auto_pad == PAD_SAME_LOWER;
    return flag_attr(c, "ceil_mode", false) && !same ? "ceil_torch" : "floor";
}

/* Turns indices into `x` into what they would be if its spatial axes were stored in reverse. */
static value *column_major(graph *g, value *indices, value *x, size_t spatial) {
    int64_t order[MAX_RANK] = {0, 1};
    for (size_t i = 0; i < spatial; i++) order[2 + i] = (int64_t)(1 + spatial - i);
    value *dims = emit_gather(g, shape_of(g, x), graph_add_ints(g, order, spatial + 2), 0);
    value *table = emit_reshape(g, emit_iota(g, product_of(g, dims)), dims);
    return emit_gather(g, as_vector(g, emit_transpose(g, table, order, spatial + 2)), indices, 0);
}

static value *lower_max_pool(call *c) {
    const window w = read_pool(c);
    const node *n = emit_window(
        c->g, "MaxPool", &w, c->in, 1,
        ATTRS(A_INTS("kernel", w.kernel, w.rank), A_TEXT("rounding_type", pool_rounding(c, &w))));
    set_output(c, 1, node_output(n, 1));
    if (flag_attr(c, "storage_order", false) && wants_output(c, 1))
        set_output(c, 1, column_major(c->g, node_output(n, 1), c->in[0], w.rank));
    return n->out[0];
}

static value *average_pool(graph *g, value *x, const window *w, const char *rounding,
                           bool counts_pads) {
    return emit_window(g, "AvgPool", w, &x, 1,
                       ATTRS(A_INTS("kernel", w->kernel, w->rank),
                             A_TEXT("rounding_type", rounding),
                             A_BOOL("exclude-pad", !counts_pads)))
        ->out[0];
}

/* Divides each window's sum by its full size, even where it overhangs the padding. */
static value *full_window_mean(graph *g, value *x, window w, const char *rounding) {
    value *mean = average_pool(g, x, &w, rounding, true);
    if (*rounding != 'c') return mean;
    for (size_t i = 0; i < w.rank; i++) w.pads[w.rank + i] += w.strides[i] - 1;
    w.auto_pad = PAD_EXPLICIT;
    value *dims = shape_of(g, mean), *zeros = emit_scale(g, dims, 0);
    return EMIT(g, "Slice", average_pool(g, x, &w, "floor", true), zeros, dims,
                emit_with_scalar(g, "Add", zeros, 1));
}

/* ONNX Runtime's quantised op, which comes here too, counts an overhang as padding. */
static value *lower_average_pool(call *c) {
    const window w = read_pool(c);
    const char *rounding = pool_rounding(c, &w);
    const bool counts_pads = flag_attr(c, "count_include_pad", false);
    return counts_pads && c->node->domain ? full_window_mean(c->g, c->in[0], w, rounding)
                                          : average_pool(c->g, c->in[0], &w, rounding, counts_pads);
}

static value *magnitude_power(graph *g, value *x, double p) {
    return emit_with_scalar(g, "Power", emit_unary(g, "Abs", x), p);
}

static value *lower_lp_pool(call *c) {
    graph *g = c->g;
    const window w = read_pool(c);
    const double p = (double)int_attr(c, "p", 2);
    value *mean = full_window_mean(g, magnitude_power(g, c->in[0], p), w, pool_rounding(c, &w));
    double size = 1;
    for (size_t i = 0; i < w.rank; i++) size *= (double)w.kernel[i];
    return emit_with_scalar(g, "Power", emit_scale(g, mean, size), 1 / p);
}

static value *lower_global_pool(call *c) {
    return emit_reduce(c->g, c->row->target, c->in[0], axes_from(c->g, c->in[0], 2), true);
}

static value *lower_global_lp_pool(call *c) {
    const double p = (double)int_attr(c, "p", 2);
    c->in[0] = magnitude_power(c->g, c->in[0], p);
    return emit_with_scalar(c->g, "Power", lower_global_pool(c), 1 / p);
}

static value *lower_max_unpool(call *c) {
    graph *g = c->g;
    const window w = read_pool(c);
    value *x = c->in[0], *dims = c->in[2];
    if (!dims) {
        int64_t factors[MAX_RANK] = {1, 1}, growth[MAX_RANK] = {0};
        for (size_t i = 0; i < w.rank; i++) {
            factors[2 + i] = w.strides[i];
            growth[2 + i] = w.kernel[i] - w.strides[i] - w.pads[i] - w.pads[w.rank + i];
        }
        dims = emit_add(g, emit_multiply(g, shape_of(g, x), graph_add_ints(g, factors, w.rank + 2)),
                        graph_add_ints(g, growth, w.rank + 2));
    }
    value *zeros = emit_expand(g, scalar_like(g, x, 0), product_of(g, dims));
    value *flat = EMIT(g, "ScatterElementsUpdate", zeros, as_vector(g, c->in[1]), as_vector(g, x),
                       graph_add_int(g, 0));
    return emit_reshape(g, flat, dims);
}

static value *lower_col2im(call *c) {
    const int64_t known = shape_dim(&c->in[1]->shape, 0);
    const size_t rank = known < 1 || known > MOST_SPATIAL ? 2 : (size_t)known;
    window w;
    read_list(c, "strides", rank, 1, w.strides);
    read_list(c, "dilations", rank, 1, w.dilations);
    read_list(c, "pads", 2 * rank, 0, w.pads);
    return emit(c->g, "Col2Im", c->in, 3,
                ATTRS(A_INTS("strides", w.strides, rank), A_INTS("dilations", w.dilations, rank),
                      A_INTS("pads_begin", w.pads, rank), A_INTS("pads_end", w.pads + rank, rank)))
        ->out[0];
}

/* Where each tap of each output reads along one axis, on GridSample's scale from -1 to 1.
 * `offsets` is [batch * offset groups, kernel rows, kernel columns, 2, rows, columns]. */
static value *deformed_places(graph *g, const window *w, value *x, value *offsets, int axis) {
    value *taps =
        emit_scale(g, emit_iota(g, dim_of(g, offsets, 1 + axis)), (double)w->dilations[axis]);
    value *starts =
        emit_scale(g, emit_iota(g, dim_of(g, offsets, 4 + axis)), (double)w->strides[axis]);
    value *regular = emit_add(g, append_axes(g, taps, 3 - axis), append_axes(g, starts, 1 - axis));
    regular =
        emit_with_scalar(g, "Add", emit_convert(g, regular, x->type), 0.5 - (double)w->pads[axis]);
    value *places = emit_add(g, emit_gather(g, offsets, graph_add_int(g, axis), 3), regular);
    places =
        emit_divide(g, emit_scale(g, places, 2), emit_convert(g, dim_of(g, x, 2 + axis), x->type));
    return append_axes(g, emit_with_scalar(g, "Subtract", places, 1), 1);
}

/* Samples every tap, and then multiplies by the weights. */
static value *lower_deform_conv(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *weights = c->in[1], *offsets = c->in[2];
    const window w = read_window(c, weights);
    if (w.rank != 2) return REFUSE(g, NOT_IMPLEMENTED, "expected 2 spatial axes, got %zu", w.rank);
    value *batch = dim_of(g, x, 0), *plane = dims_of(g, offsets, 2, 4),
          *area = product_of(g, plane);
    value *images = emit_multiply(g, batch, int_vector(g, int_attr(c, "offset_group", 1)));
    value *kernel = dims_of(g, weights, 2, 4), *taps = CONCAT(g, 0, product_of(g, kernel), area);
    offsets = emit_reshape(g, offsets, CONCAT(g, 0, images, kernel, int_vector(g, 2), plane));
    value *grid =
        CONCAT(g, -1, deformed_places(g, &w, x, offsets, 1), deformed_places(g, &w, x, offsets, 0));
    value *samples = emit_binary(
        g, "GridSample",
        emit_reshape(g, x, CONCAT(g, 0, images, int_vector(g, -1), dims_of(g, x, 2, 4))),
        emit_reshape(g, grid, CONCAT(g, 0, images, taps, int_vector(g, 2))));
    if (c->in[4])
        samples = emit_multiply(
            g, samples, emit_reshape(g, c->in[4], CONCAT(g, 0, images, int_vector(g, 1), taps)));
    const int64_t groups = read_groups(c);
    samples = emit_reshape(g, samples, CONCAT(g, 0, batch, INTS(g, groups, -1), area));
    value *matrices = reshape_keeping(g, group_weights(g, weights, groups), INTS(g, 0, 0, -1));
    value *y = emit_reshape(g, emit_matmul(g, matrices, samples, false, false),
                            CONCAT(g, 0, batch, dim_of(g, weights, 0), plane));
    return add_channel_bias(g, y, c->in[3]);
}

const lowering window_lowerings[] = {
    {"AveragePool", lower_average_pool, 1, 1, NULL, 0},
    {"Col2Im", lower_col2im, 3, 3, NULL, 0},
    {"Conv", lower_conv, 2, 3, NULL, 0},
    {"ConvTranspose", lower_conv_transpose, 2, 3, NULL, 0},
    {"DeformConv", lower_deform_conv, 3, 5, NULL, IN_F32},
    {"GlobalAveragePool", lower_global_pool, 1, 1, "ReduceMean", 0},
    {"GlobalLpPool", lower_global_lp_pool, 1, 1, "ReduceSum", IN_F32},
    {"GlobalMaxPool", lower_global_pool, 1, 1, "ReduceMax", 0},
    {"LpPool", lower_lp_pool, 1, 1, NULL, IN_F32},
    {"MaxPool", lower_max_pool, 1, 1, NULL, 0},
    {"MaxUnpool", lower_max_unpool, 2, 3, NULL, 0},
    {"com.microsoft.FusedConv", lower_fused_conv, 2, 4, NULL, 0},
    {0},
};
