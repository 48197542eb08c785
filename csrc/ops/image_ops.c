/* The shapes of the image ops, and the choice of a method for each. */
#include "ops/operands.h"
#include "ops/winograd.h"

ov_status_e image_window(const node *n, window *w, shape *out) {
    const value *x = n->in[0];
    const attr *kernel = node_attr(n, "kernel"), *asked = node_attr(n, "output_shape");
    const bool has_asked = asked && asked->count;
    if (x->type != F32 || kernel->count > WINDOW_AXES ||
        (x->shape.rank != UNKNOWN && x->shape.rank != (int)kernel->count + 2) ||
        (has_asked && asked->count != kernel->count))
        return fail(PARAMETER_MISMATCH, "the input is %s %s, expected f32 with %zu spatial axes",
                    type_name(x->type), SHAPE_TEXT(&x->shape), kernel->count);
    const int rank = (int)kernel->count;
    for (int i = 0; has_asked && i < rank; i++)
        if (asked->ints[i] < 1 || asked->ints[i] > MAX_ELEMENTS)
            return fail(GENERAL_ERROR, "the output shape holds %" PRId64, asked->ints[i]);
    const window_sizes sizes = {rank, x->shape.rank == UNKNOWN ? NULL : x->shape.dims + 1,
                                kernel->ints, has_asked ? asked->ints : NULL};
    TRY(window_resolve(n, &sizes, w));
    for (int i = 0; i < rank; i++)
        if (kernel->ints[i] == UNKNOWN) return fail(GENERAL_ERROR, "the kernel is not known");
    *out = (shape){rank + 2, {shape_dim(&x->shape, 0)}};
    window_output_dims(w, rank, out->dims + 1);
    out->dims[rank + 1] = shape_dim(&x->shape, -1);
    return OK;
}

static filter_shape filters_of(const node *n, const window *w) {
    const size_t groups = (size_t)attr_int(n, "groups");
    return (filter_shape){
        .groups = groups,
        .inputs = (size_t)attr_int(n, "channels") / groups,
        .outputs = value_count(n->in[CONV_BIAS]) / groups,
        .taps = window_tap_count(w),
        .row_taps = (size_t)w->axes[AXIS_X].kernel,
        .transposed = n->op == &op_image_deconvolution,
    };
}

static bool is_vector(const value *v) { return v->shape.rank == 1 && v->shape.dims[0] > 0; }

static bool weights_fit(const node *n, const window *w) {
    const value *filters = n->in[CONV_FILTERS], *bias = n->in[CONV_BIAS];
    const int64_t groups = attr_int(n, "groups"), channels = attr_int(n, "channels");
    if (!is_vector(filters) || !is_vector(bias) || bias->type != F32 || groups < 1 ||
        channels < 1 || channels % groups || bias->shape.dims[0] % groups)
        return false;
    const filter_shape f = filters_of(n, w);
    const value *pairing = n->in[CONV_PAIRING];
    if (filters_packed_count(&f) != value_count(filters) || pairing->type != F32 ||
        !shape_is_static(&pairing->shape))
        return false;
    if (filters->type == F32 && !value_count(pairing)) return true;
    if (groups != 1 || f.transposed) return false;
    if (pairing->shape.rank > 1)
        return filters->type == F32 && window_is_pointwise(w) && n->in[CONV_X]->shape.rank == 4 &&
               shape_equal(&pairing->shape, &SHAPE(n->in[CONV_X]->shape.dims[0], 1, 1, channels));
    if (filters->type == BF16) return f.inputs % 2 == 0 && !value_count(pairing);
    return filters->type == F32 && operand_is_pairing(pairing, f.taps * f.inputs, f.outputs);
}

static ov_status_e convolution_infer(node *n) {
    window w;
    shape *y = &n->out[0]->shape;
    TRY(image_window(n, &w, y));
    int64_t *channels = &y->dims[y->rank - 1];
    if (*channels != UNKNOWN && *channels != attr_int(n, "channels"))
        return fail(PARAMETER_MISMATCH,
                    "the input has %" PRId64 " channels, but the weights expect %" PRId64,
                    *channels, attr_int(n, "channels"));
    const bool adds = n->in_count > CONV_RESIDUAL;
    TRY(operands_check(weights_fit(n, &w) && (!adds || n->in[CONV_RESIDUAL]->type == F32)));
    *channels = n->in[CONV_BIAS]->shape.dims[0];
    return adds ? operand_check_residual(n, CONV_RESIDUAL) : OK;
}

static ov_status_e pool_infer(node *n) {
    window w;
    return image_window(n, &w, &n->out[0]->shape);
}

static bool is_single_point(const window_axis *a) {
    return a->in == 1 && a->out == 1 && a->kernel == 1 && a->pad_begin == 0;
}

/* Kernels work along rows, so an image that is one pixel wide is better seen as a row. Returns
 * whether that changed the window. */
static bool lay_columns_flat(window *w) {
    bool changed = false;
    window_axis *axes = w->axes;
    while (is_single_point(&axes[AXIS_X]) && window_tap_count(w) > 1) {
        const window_axis point = axes[AXIS_X];
        axes[AXIS_X] = axes[AXIS_Y];
        axes[AXIS_Y] = axes[AXIS_Z];
        axes[AXIS_Z] = point;
        changed = true;
    }
    return changed;
}

static ov_status_e convolution_layer(const node *n, arena *memory, layer *l) {

    l->filters = filters_of(n, &l->window);
    l->activation = attr_activation(n);
    l->scales_input = n->in[CONV_PAIRING]->shape.rank > 1 && value_count(n->in[CONV_PAIRING]);
    if (value_count(n->in[CONV_PAIRING]) && !l->scales_input) l->form = FILTERS_PAIRED;
    if (n->in[CONV_FILTERS]->type == BF16) l->form = FILTERS_BF16;
    l->skips_zeros = n->op == &op_image_convolution && l->form == FILTERS_PLAIN &&
                     !l->scales_input && attr_bool(n, "skips_zeros");
    l->has_residual = n->in_count > CONV_RESIDUAL;
    const size_t places =
        l->filters.transposed ? value_count(n->in[CONV_X]) / l->in_channels : layer_pixels(l);
    l->cost = (double)places * (double)value_count(n->in[CONV_FILTERS]) * MULTIPLY_ADD_COST +
              (double)(value_count(n->in[CONV_X]) + value_count(n->in[CONV_FILTERS]) +
                       value_count(n->out[0])) *
                  FLOAT_MOVE_COST;
    if (filters_are_depthwise(&l->filters)) {
        depthwise_layer(l);
        return OK;
    }
    return l->filters.transposed ? deconvolution_layer(l) : winograd_or_direct_layer(l, memory);
}

ov_status_e layer_of_image_op(const node *n, arena *memory, layer *l) {
    layer_begin(n, l);
    shape unused;
    TRY(image_window(n, &l->window, &unused));
    if (n->op == &op_image_convolution || (n->op == &op_image_pool && layer_height(l) > 1))
        l->prefers_whole = lay_columns_flat(&l->window);
    if (n->op != &op_image_pool) return convolution_layer(n, memory, l);
    pool_layer(l, attr_bool(n, "maximum"), attr_bool(n, "exclude-pad"));
    return OK;
}

static ov_status_e image_prepare(step *s) {
    layer *l = step_alloc(s, 1, sizeof *l);
    if (!l) return fail_no_memory();
    TRY(layer_of_image_op(s->node, s->memory, l));
    return layer_prepare_step(s, l);
}

#define A_FILTERS                                                  \
    A_WINDOW, A_REQUIRED("kernel", ATTR_INTS), A_INT("groups", 1), \
        A_REQUIRED("channels", ATTR_INT), A_ACTIVATION(ACTIVATION_NONE, 0, 0)

OP_DEFINE(op_image_convolution) = {
    .name = "ImageConvolution",
    .min_inputs = CONV_RESIDUAL,
    .max_inputs = CONV_RESIDUAL + 1,
    .attrs = SCHEMA(A_FILTERS, A_BOOL("skips_zeros", false)),
    .flags = OP_INTERNAL,
    .infer = convolution_infer,
    .prepare = image_prepare,
};

OP_DEFINE(op_image_deconvolution) = {
    .name = "ImageDeconvolution",
    .min_inputs = CONV_RESIDUAL,
    .max_inputs = CONV_RESIDUAL,
    .attrs = SCHEMA(A_FILTERS, A_INTS("output_padding", NULL, 0), A_INTS("output_shape", NULL, 0)),
    .flags = OP_INTERNAL,
    .infer = convolution_infer,
    .prepare = image_prepare,
};

OP_DEFINE(op_image_pool) = {
    .name = "ImagePool",
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_WINDOW, A_REQUIRED("kernel", ATTR_INTS), A_ROUNDING,
                    A_BOOL("exclude-pad", true), A_BOOL("maximum", false)),
    .flags = OP_INTERNAL,
    .infer = pool_infer,
    .prepare = image_prepare,
};
