/* The standard convolutions. Passes replace those in f32 with the ops of ops/image.h, so the plain
 * loops here serve the other types and constant folding. */
#include "ops/convolution.h"

#include <string.h>

#include "base/threads.h"
#include "ops/window.h"

typedef struct variant {
    bool grouped, transposed;
} variant;

static ov_status_e check_channels(const node *n, const convolution *c) {
    const int64_t channels = shape_dim(&n->in[0]->shape, 1);
    if (c->groups == 0) return fail(GENERAL_ERROR, "the weights have no groups");
    if (channels == UNKNOWN || c->groups == UNKNOWN || c->inputs == UNKNOWN ||
        channels == c->groups * c->inputs)
        return OK;
    return fail(PARAMETER_MISMATCH,
                "the input %s has %" PRId64 " channels, but the weights %s expect %" PRId64,
                SHAPE_TEXT(&n->in[0]->shape), channels, SHAPE_TEXT(&n->in[1]->shape),
                c->groups * c->inputs);
}

ov_status_e convolution_describe(const node *n, convolution *c) {
    const variant *kind = n->op->data;
    const shape *x = &n->in[0]->shape;
    shape weights = n->in[1]->shape;
    const int leading = kind->grouped ? 3 : 2;
    *c = (convolution){.transposed = kind->transposed, .rank = UNKNOWN};
    if (x->rank == UNKNOWN && weights.rank == UNKNOWN) return OK;
    const int rank = x->rank != UNKNOWN ? x->rank - 2 : weights.rank - leading;
    if (rank < 1 || rank > WINDOW_AXES ||
        (weights.rank != UNKNOWN && weights.rank != rank + leading))
        return fail(PARAMETER_MISMATCH,
                    "the input is %s and the weights are %s, expected the same 1 to 3 spatial axes",
                    SHAPE_TEXT(x), SHAPE_TEXT(&weights));
    if (weights.rank == UNKNOWN) TRY(shape_of_rank(rank + leading, &weights));
    c->rank = rank;
    c->groups = kind->grouped ? weights.dims[0] : 1;
    c->inputs = weights.dims[leading - (kind->transposed ? 2 : 1)];
    c->outputs = weights.dims[leading - (kind->transposed ? 1 : 2)];
    TRY(check_channels(n, c));
    int64_t asked[WINDOW_AXES];
    if (n->in_count > 2) TRY(window_read_lengths(n->in[2], rank, asked));
    const window_sizes sizes = {rank, x->rank == UNKNOWN ? NULL : x->dims + 2,
                                weights.dims + leading, n->in_count > 2 ? asked : NULL};
    return window_resolve(n, &sizes, &c->window);
}

static ov_status_e convolution_infer(node *n) {
    const value *x = n->in[0], *weights = n->in[1];
    if (x->type != weights->type || !type_in(x->type, TYPES_REAL | TYPES_INTEGER))
        return fail(PARAMETER_MISMATCH,
                    "the input is %s and the weights are %s, expected one numeric type",
                    type_name(x->type), type_name(weights->type));
    convolution c;
    TRY(convolution_describe(n, &c));
    if (c.rank == UNKNOWN) return OK;
    shape *y = &n->out[0]->shape;
    y->rank = c.rank + 2;
    y->dims[0] = shape_dim(&x->shape, 0);
    y->dims[1] = c.groups == UNKNOWN || c.outputs == UNKNOWN ? UNKNOWN : c.groups * c.outputs;
    window_output_dims(&c.window, c.rank, y->dims + 2);
    return OK;
}

bool is_convolution(const node *n) { return n->op->infer == convolution_infer; }

/* y[i * y_step] += weight * x[i * x_step] */
typedef void (*accumulate_fn)(int64_t count, const void *weight, const void *x, int64_t x_step,
                              void *y, int64_t y_step);

#define DEFINE_ACCUMULATE(name, type)                                                           \
    static void name(int64_t count, const void *weight, const void *x, int64_t x_step, void *y, \
                     int64_t y_step) {                                                          \
        const type factor = *(const type *)weight;                                              \
        for (int64_t i = 0; i < count; i++)                                                     \
            ((type *)y)[i * y_step] += factor * ((const type *)x)[i * x_step];                  \
    }
DEFINE_ACCUMULATE(accumulate_f32, float)
DEFINE_ACCUMULATE(accumulate_f64, double)
DEFINE_ACCUMULATE(accumulate_32_bits, uint32_t)
DEFINE_ACCUMULATE(accumulate_64_bits, uint64_t)

typedef struct plain_convolution {
    convolution shape;
    accumulate_fn accumulate;
    int64_t element_size, in_plane, out_plane; /* in bytes */
} plain_convolution;

/* The pairs of input and output positions that one tap joins along an axis. */
typedef struct tap_pairs {
    int64_t count, in, in_step, out, out_step;
} tap_pairs;

static tap_pairs pairs_of(const window_axis *a, int64_t tap, bool transposed) {
    const int64_t offset = tap * a->dilation - a->pad_begin;
    const tap_range r = transposed ? range_within(offset, a->stride, a->in, a->out)
                                   : range_within(offset, a->stride, a->out, a->in);
    const int64_t count = r.last - r.first, strided = offset + r.first * a->stride;
    return transposed ? (tap_pairs){count, r.first, 1, strided, a->stride}
                      : (tap_pairs){count, strided, a->stride, r.first, 1};
}

static void accumulate_tap(const plain_convolution *p, int64_t tap, const char *weight,
                           const char *in, char *out) {
    const window_axis *axes = p->shape.window.axes;
    tap_pairs pairs[WINDOW_AXES];
    for (int i = WINDOW_AXES - 1; i >= 0; tap /= axes[i--].kernel)
        pairs[i] = pairs_of(&axes[i], tap % axes[i].kernel, p->shape.transposed);
    const tap_pairs z = pairs[AXIS_Z], y = pairs[AXIS_Y], x = pairs[AXIS_X];
    if (x.count == 0) return;
    for (int64_t i = 0; i < z.count; i++)
        for (int64_t j = 0; j < y.count; j++) {
            const int64_t in_row = (z.in + i * z.in_step) * axes[AXIS_Y].in + y.in + j * y.in_step;
            const int64_t out_row =
                (z.out + i * z.out_step) * axes[AXIS_Y].out + y.out + j * y.out_step;
            p->accumulate(x.count, weight, in + (in_row * axes[AXIS_X].in + x.in) * p->element_size,
                          x.in_step, out + (out_row * axes[AXIS_X].out + x.out) * p->element_size,
                          x.out_step);
        }
}

static void convolve_planes(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const plain_convolution *p = s->params;
    const convolution *c = &p->shape;
    const int64_t taps = (int64_t)window_tap_count(&c->window);
    for (int64_t plane = (int64_t)first; plane < (int64_t)last; plane++) {
        const int64_t output = plane % c->outputs, group = plane / c->outputs % c->groups;
        char *out = (char *)s->out[0] + plane * p->out_plane;
        memset(out, 0, (size_t)p->out_plane);
        for (int64_t input = 0; input < c->inputs && p->in_plane > 0; input++) {
            const char *in =
                (const char *)s->in[0] + (plane / c->outputs * c->inputs + input) * p->in_plane;
            const int64_t filter =
                group * c->inputs * c->outputs +
                (c->transposed ? input * c->outputs + output : output * c->inputs + input);
            for (int64_t tap = 0; tap < taps; tap++)
                accumulate_tap(p, tap,
                               (const char *)s->in[1] + (filter * taps + tap) * p->element_size, in,
                               out);
        }
    }
}

static ov_status_e convolution_prepare(step *s) {
    plain_convolution *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const value *x = s->node->in[0], *y = s->node->out[0];
    p->element_size = (int64_t)type_size(x->type);
    if (type_is_real(x->type))
        p->accumulate = p->element_size == 4 ? accumulate_f32 : accumulate_f64;
    else
        p->accumulate = p->element_size == 4 ? accumulate_32_bits : accumulate_64_bits;
    p->in_plane = (int64_t)shape_span(&x->shape, 2, x->shape.rank) * p->element_size;
    p->out_plane = (int64_t)shape_span(&y->shape, 2, y->shape.rank) * p->element_size;
    s->params = p;
    return convolution_describe(s->node, &p->shape);
}

static ov_status_e convolution_run(const step *s) {
    const plain_convolution *p = s->params;
    const double cost = (double)p->out_plane / 8 * (double)p->shape.inputs *
                        (double)window_tap_count(&p->shape.window);
    parallel_for(s->threads, shape_span(&s->node->out[0]->shape, 0, 2), cost, convolve_planes, s);
    return OK;
}

#define CONVOLUTION(op_name, is_grouped, is_transposed, schema)                            \
    {                                                                                      \
        .name = (op_name), .opset = 1, .min_inputs = 2, .max_inputs = 2 + (is_transposed), \
        .attrs = (schema), .flags = OP_COSTLY, .shape_inputs = INPUT(2),                   \
        .native_types = TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(I32) | TYPE_BIT(I64),     \
        .data = &(const variant){is_grouped, is_transposed}, .infer = convolution_infer,   \
        .prepare = convolution_prepare, .run = convolution_run,                            \
    }

static const attr forward_attrs[] = {A_WINDOW, {0}};
static const attr transposed_attrs[] = {A_WINDOW, A_INTS("output_padding", NULL, 0), {0}};

OP_DEFINE(op_convolution) = CONVOLUTION("Convolution", false, false, forward_attrs);
OP_DEFINE(op_group_convolution) = CONVOLUTION("GroupConvolution", true, false, forward_attrs);
OP_DEFINE(op_convolution_backprop_data) = CONVOLUTION("ConvolutionBackpropData", false, true,
                                                      transposed_attrs);
OP_DEFINE(op_group_convolution_backprop_data) = CONVOLUTION("GroupConvolutionBackpropData", true,
                                                            true, transposed_attrs);
