/* The standard pools. Passes replace those in f32 with the ops of ops/image.h, so the plain loops
 * here serve the other types, indices and adaptive windows. */
#include <math.h>

#include "base/threads.h"
#include "ops/window.h"
#include "ops/window_geometry.h"

typedef struct pool {
    window window;
    element_type type, index_type;
    bool is_max, adaptive, exclude_pad;
    int64_t in_plane, out_plane;
    int64_t index_period; /* indices are taken modulo this */
} pool;

static ov_status_e adaptive_window(const node *n, int rank, window *w) {
    const shape *x = &n->in[0]->shape;
    int64_t lengths[WINDOW_AXES];
    TRY(window_read_lengths(n->in[1], rank, lengths));
    for (int i = 0; i < WINDOW_AXES; i++) {
        const int axis = i + rank - WINDOW_AXES;
        window_axis *a = &w->axes[i];
        *a = (window_axis){.in = axis < 0 ? 1 : x->dims[2 + axis],
                           .out = axis < 0 ? 1 : lengths[axis],
                           .dilation = 1};
        int64_t product;
        if (!checked_mul(a->in + 1, a->out, &product))
            return fail(GENERAL_ERROR, "the input %s is too large to pool", SHAPE_TEXT(x));
    }
    return OK;
}

/* Sets `*rank`, that of the spatial axes, and unless it is UNKNOWN, the window. */
static ov_status_e pool_window(const node *n, int *rank, window *w) {
    const shape *x = &n->in[0]->shape;
    const attr *kernel = node_attr(n, "kernel");
    *rank = UNKNOWN;
    if (x->rank != UNKNOWN && (x->rank < 3 || x->rank > 2 + WINDOW_AXES))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected rank 3 to 5", SHAPE_TEXT(x));
    if (!kernel) {
        if (x->rank == UNKNOWN) return OK;
        *rank = x->rank - 2;
        return adaptive_window(n, *rank, w);
    }
    if (kernel->count > WINDOW_AXES || (x->rank != UNKNOWN && kernel->count != (size_t)x->rank - 2))
        return fail(PARAMETER_MISMATCH, "the kernel has %zu axes, but the input is %s",
                    kernel->count, SHAPE_TEXT(x));
    *rank = (int)kernel->count;
    const window_sizes sizes = {*rank, x->rank == UNKNOWN ? NULL : x->dims + 2, kernel->ints, NULL};
    return window_resolve(n, &sizes, w);
}

static ov_status_e pool_infer(node *n) {
    const value *x = n->in[0];
    if (!type_in(x->type, TYPES_REAL | TYPES_INTEGER))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected numbers", type_name(x->type));
    int rank;
    window w;
    TRY(pool_window(n, &rank, &w));
    shape *y = &n->out[0]->shape;
    if (rank != UNKNOWN) {
        *y = (shape){rank + 2, {shape_dim(&x->shape, 0), shape_dim(&x->shape, 1)}};
        window_output_dims(&w, rank, y->dims + 2);
    }
    if (n->out_count == 1) return OK;
    value *indices = n->out[1];
    indices->type = attr_type(n, "index_element_type");
    indices->shape = *y;
    if (indices->type != I32 && indices->type != I64)
        return fail(PARAMETER_MISMATCH, "indices are %s, expected i32 or i64",
                    type_name(indices->type));
    int axis;
    return node_attr(n, "axis") && rank != UNKNOWN ? shape_axis(y->rank, attr_int(n, "axis"), &axis)
                                                   : OK;
}

/* The inputs of one output along one axis. */
typedef struct pooled_run {
    int64_t first, count, step, divisor;
} pooled_run;

HOT static inline pooled_run run_of(const pool *p, const window_axis *a, int64_t out) {
    if (p->adaptive) {
        const int64_t first = out * a->in / a->out;
        const int64_t count = ((out + 1) * a->in + a->out - 1) / a->out - first;
        return (pooled_run){first, count, 1, count};
    }
    const tap_range taps = window_taps(a, out);
    return (pooled_run){window_start(a, out) + taps.first * a->dilation, taps.last - taps.first,
                        a->dilation, window_divisor(a, out, p->exclude_pad)};
}

HOT static inline double real_at(element_type type, const void *x, int64_t at) {
    return type == F32 ? ((const float *)x)[at] : element_get_real(type, x, (size_t)at);
}

HOT static inline bool exceeds(element_type type, const void *x, int64_t at, int64_t best) {
    if (type == I64) return ((const int64_t *)x)[at] > ((const int64_t *)x)[best];
    const double a = real_at(type, x, at), b = real_at(type, x, best);
    return a > b || (isnan(a) && !isnan(b));
}

static inline void store_maximum(const step *s, size_t at, int64_t best) {
    const pool *p = s->params;
    if (best >= 0 && p->type == I64)
        ((int64_t *)s->out[0])[at] = ((const int64_t *)s->in[0])[best];
    else if (best >= 0)
        element_set_real(p->type, s->out[0], at, real_at(p->type, s->in[0], best));
    else
        element_set_real(p->type, s->out[0], at, p->type == I32 ? (double)INT32_MIN : -INFINITY);
    if (s->out[1])
        element_set_int(p->index_type, s->out[1], at, best < 0 ? 0 : best % p->index_period);
}

HOT static void pool_one(const step *s, int64_t plane, const pooled_run *runs, size_t out_at) {
    const pool *p = s->params;
    const window_axis *axes = p->window.axes;
    const pooled_run z = runs[AXIS_Z], y = runs[AXIS_Y], x = runs[AXIS_X];
    int64_t best = -1;
    double sum = 0;
    for (int64_t i = 0; i < z.count; i++)
        for (int64_t j = 0; j < y.count; j++) {
            const int64_t row = (z.first + i * z.step) * axes[AXIS_Y].in + y.first + j * y.step;
            int64_t at = plane * p->in_plane + row * axes[AXIS_X].in + x.first;
            for (int64_t k = 0; k < x.count; k++, at += x.step) {
                if (!p->is_max)
                    sum += real_at(p->type, s->in[0], at);
                else if (best < 0 || exceeds(p->type, s->in[0], at, best))
                    best = at;
            }
        }
    if (p->is_max) {
        store_maximum(s, out_at, best);
        return;
    }
    const double divisor = (double)z.divisor * (double)y.divisor * (double)x.divisor;
    const double mean = divisor > 0 ? sum / divisor : 0;
    element_set_real(p->type, s->out[0], out_at, type_is_real(p->type) ? mean : nearbyint(mean));
}

HOT static void pool_planes(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const pool *p = s->params;
    const window_axis *axes = p->window.axes;
    size_t at = first * (size_t)p->out_plane;
    pooled_run runs[WINDOW_AXES];
    for (size_t plane = first; plane < last; plane++)
        for (int64_t row = 0; row < axes[AXIS_Z].out * axes[AXIS_Y].out; row++) {
            runs[AXIS_Z] = run_of(p, &axes[AXIS_Z], row / axes[AXIS_Y].out);
            runs[AXIS_Y] = run_of(p, &axes[AXIS_Y], row % axes[AXIS_Y].out);
            for (int64_t x = 0; x < axes[AXIS_X].out; x++) {
                runs[AXIS_X] = run_of(p, &axes[AXIS_X], x);
                pool_one(s, (int64_t)plane, runs, at++);
            }
        }
}

static ov_status_e pool_prepare(step *s) {
    pool *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    const node *n = s->node;
    const shape *x = &n->in[0]->shape;
    p->type = n->in[0]->type;
    p->is_max = n->out_count == 2;
    p->adaptive = n->in_count == 2;
    p->exclude_pad = node_attr(n, "exclude-pad") && attr_bool(n, "exclude-pad");
    p->in_plane = (int64_t)shape_span(x, 2, x->rank);
    p->out_plane = (int64_t)shape_span(&n->out[0]->shape, 2, x->rank);
    int axis = 2, rank;
    if (node_attr(n, "axis")) TRY(shape_axis(x->rank, attr_int(n, "axis"), &axis));
    p->index_period = (int64_t)shape_span(x, axis, x->rank);
    if (p->is_max) p->index_type = n->out[1]->type;
    s->params = p;
    return pool_window(n, &rank, &p->window);
}

static ov_status_e pool_run(const step *s) {
    const pool *p = s->params;
    parallel_for(s->threads, shape_span(&s->node->out[0]->shape, 0, 2),
                 2.0 * (double)p->in_plane + 20.0 * (double)p->out_plane, pool_planes, s);
    return OK;
}

#define POOL(op_name, version, input_count, output_count, schema)                      \
    {                                                                                  \
        .name = (op_name), .opset = (version), .min_inputs = (input_count),            \
        .max_inputs = (input_count), .outputs = (output_count), .attrs = (schema),     \
        .flags = OP_SKIPS_UNUSED | OP_COSTLY, .shape_inputs = INPUT(1),                \
        .native_types = TYPE_BIT(F32) | TYPE_BIT(F64) | TYPE_BIT(I32) | TYPE_BIT(I64), \
        .infer = pool_infer, .prepare = pool_prepare, .run = pool_run,                 \
    }
#define A_POOL A_REQUIRED("kernel", ATTR_INTS), A_WINDOW, A_ROUNDING
#define A_INDEX_TYPE A_TYPE("index_element_type", I64)

static const attr max_attrs[] = {A_POOL, A_INDEX_TYPE, A_INT("axis", 0), {0}};
static const attr average_attrs[] = {A_POOL, A_BOOL("exclude-pad", true), {0}};
static const attr adaptive_max_attrs[] = {A_INDEX_TYPE, {0}};

OP_DEFINE(op_max_pool) = POOL("MaxPool", 14, 1, 2, max_attrs);
OP_DEFINE(op_avg_pool) = POOL("AvgPool", 16, 1, 1, average_attrs);
OP_DEFINE(op_adaptive_max_pool) = POOL("AdaptiveMaxPool", 8, 2, 2, adaptive_max_attrs);
OP_DEFINE(op_adaptive_avg_pool) = POOL("AdaptiveAvgPool", 8, 2, 1, NULL);
