/* Softmax and the norms: ops that rescale each group of elements by the group's own statistics. */
#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "kernels/map_kernels.h"
#include "kernels/reduce_kernels.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/math.h"

typedef struct normalization {
    const reduce_kernels *kernels;
    norm how;
    axis_split of;
    size_t span;   /* of a norm_affine, or 0 for none */
    size_t groups; /* rows after which the scales start again */
    size_t strips;
    parallel_fn work;
    size_t items;
    double cost;
    walker *across, *within; /* for f64 and for axes that are not adjacent */
    map_kernel exp;          /* for f64 */
} normalization;

static void run_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const normalization *p = s->params;
    const size_t n = p->of.length, batch = p->groups > 1 ? 1 : last - first;
    for (size_t row = first; row < last; row += batch) {
        norm_affine affine = {.span = p->span};
        if (p->span) {
            const size_t channel = p->groups > 1 ? row % p->groups * (n / p->span) : 0;
            affine.scale = (const float *)s->in[1] + channel;
            affine.shift = (const float *)s->in[2] + channel;
        }
        p->kernels->normalize_rows(&p->how, batch, n, (const float *)s->in[0] + row * n,
                                   (float *)s->out[0] + row * n, p->span ? &affine : NULL);
    }
}

static void run_short_rows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const normalization *p = s->params;
    const size_t n = p->of.length;
    _Alignas(MEM_ALIGNMENT) float columns[SHORT_ROWS_BATCH * LONGEST_SHORT_ROW];
    _Static_assert((int)SHORT_ROWS_BATCH <= (int)NORM_COLUMNS, "a batch is one call");
    for (; first < last; first += SHORT_ROWS_BATCH) {
        const size_t rows = min_size(SHORT_ROWS_BATCH, last - first);
        transpose_floats(rows, n, (const float *)s->in[0] + first * n, columns);
        p->kernels->normalize_columns(&p->how, n, rows, columns, columns, rows);
        transpose_floats(n, rows, columns, (float *)s->out[0] + first * n);
    }
}

static void run_columns(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const normalization *p = s->params;
    for (size_t item = first; item < last; item++) {
        const size_t column = item % p->strips * NORM_COLUMNS;
        const size_t at = item / p->strips * p->of.length * p->of.inner + column;
        p->kernels->normalize_columns(
            &p->how, p->of.length, min_size(NORM_COLUMNS, p->of.inner - column),
            (const float *)s->in[0] + at, (float *)s->out[0] + at, p->of.inner);
    }
}

static void softmax_f64(const normalization *p, size_t n, double *x) {
    double center = -INFINITY, sum = 0, ties = 0;
    for (size_t i = 0; i < n; i++) center = x[i] > center ? x[i] : center;
    for (size_t i = 0; i < n; i++) x[i] -= center;
    if (p->how.kind == NORM_SOFTMAX) {
        enum { FEWEST_FOR_VECTORS = 8 };
        if (n >= FEWEST_FOR_VECTORS)
            p->exp.run(&p->exp, &(map_block){1, n, {(const char *)x}, .out = (char *)x});
        else
            for (size_t i = 0; i < n; i++) x[i] = exp(x[i]);
        for (size_t i = 0; i < n; i++) sum += x[i];
        for (size_t i = 0; i < n; i++) x[i] /= sum;
        return;
    }
    for (size_t i = 0; i < n; i++) {
        if (x[i] == 0)
            ties++;
        else
            sum += exp(x[i]);
    }
    const double log_sum = log1p(sum + (ties - 1));
    for (size_t i = 0; i < n; i++) x[i] -= log_sum;
}

static void standardize_f64(const norm *how, size_t n, double *x) {
    double center = 0, sum = 0;
    for (size_t i = 0; how->centered && i < n; i++) center += x[i];
    center /= (double)n;
    for (size_t i = 0; i < n; i++) sum += (x[i] - center) * (x[i] - center);
    const double spread = how->weight * sum + how->inside;
    const double divisor = sqrt(spread < how->least ? how->least : spread) + how->outside;
    for (size_t i = 0; i < n; i++) x[i] = (x[i] - center) / (how->scaled ? divisor : 1);
}

/* Copies a group to a row, or back. */
HOT static void move_group(const walker *within, size_t size, char *group, char *row, bool back) {
    walk at;
    const size_t stride = (size_t)within->strides[0][0];
    for (walk_start(&at, within, 0, within->count); at.length; walk_next(&at)) {
        char *there = group + (size_t)at.offset[0] * size, *here = row + at.position * size;
        const size_t run = stride == 1 ? at.length : 1;
        for (size_t i = 0; i < at.length;
             i += run, there += run * stride * size, here += run * size)
            memcpy(back ? there : here, back ? here : there, run * size);
    }
}

HOT static void run_gathered(const void *context, size_t first, size_t last, int worker) {
    const step *s = context;
    const normalization *p = s->params;
    const size_t n = p->of.length, size = type_size(s->node->in[0]->type);
    void *row = (char *)s->scratch + (size_t)worker * round_up(n * size, MEM_ALIGNMENT);
    walk at;
    for (walk_start(&at, p->across, first, last); at.length; walk_next(&at))
        for (size_t i = 0; i < at.length; i++) {
            const size_t start =
                ((size_t)at.offset[0] + i * (size_t)p->across->strides[0][0]) * size;
            move_group(p->within, size, (char *)s->in[0] + start, row, false);
            if (size == sizeof(float))
                p->kernels->normalize_rows(&p->how, 1, n, row, row, NULL);
            else if (p->how.kind == NORM_MOMENTS)
                standardize_f64(&p->how, n, row);
            else
                softmax_f64(p, n, row);
            for (size_t j = 0; p->span && j < n; j++) {
                const size_t channel = ((at.position + i) % p->groups * n + j) / p->span;
                double *y = (double *)row + j;
                *y = *y * ((const double *)s->in[1])[channel] + ((const double *)s->in[2])[channel];
            }
            move_group(p->within, size, (char *)s->out[0] + start, row, true);
        }
}

static ov_status_e normalize_run(const step *s) {
    const normalization *p = s->params;
    parallel_for(s->threads, p->items, p->cost, p->work, s);
    return OK;
}

static ov_status_e plan_gathered(step *s, normalization *p, const shape *x, axis_set axes) {
    p->across = step_alloc(s, 2, sizeof(walker));
    if (!p->across) return fail_no_memory();
    p->exp = (map_kernel){MAP_EXP, 1, .from = F64, .to = F64};
    map_kernel_bind(&p->exp);
    p->within = p->across + 1;
    walker_init(p->across, 1);
    walker_init(p->within, 1);
    ptrdiff_t stride = 1;
    for (int axis = x->rank - 1; axis >= 0; stride *= x->dims[axis--])
        walker_add_outer(axis_in(axis, axes) ? p->within : p->across, (size_t)x->dims[axis],
                         &stride);
    p->of.length = p->within->count;
    p->work = run_gathered;
    p->items = p->across->count;
    p->cost = 20 + 4 * (double)p->of.length;
    const size_t row_size = p->of.length * type_size(s->node->in[0]->type);
    s->scratch_size = round_up(row_size, MEM_ALIGNMENT) * (size_t)s->threads;
    return OK;
}

/* `setup` gives `how`, `span` and `groups`. A weight of 0 stands for that of a mean. */
static ov_status_e plan(step *s, const shape *x, axis_set axes, normalization setup) {
    normalization *p = arena_copy(s->memory, &setup, 1, sizeof setup);
    if (!p) return fail_no_memory();
    s->params = p;
    p->kernels = reduce_kernels_get();
    if (s->node->in[0]->type != F32 || !axes_split(x, axes, &p->of)) {
        TRY(plan_gathered(s, p, x, axes));
    } else {
        p->strips = div_up(p->of.inner, NORM_COLUMNS);
        p->work = p->of.inner == 1 ? run_rows : run_columns;
        if (!p->span && has_short_rows(&p->of, LONGEST_SHORT_ROW)) p->work = run_short_rows;
        p->items = p->of.outer * p->strips;
        const size_t elements = p->of.length * min_size(p->of.inner, NORM_COLUMNS);
        p->cost = 3 + (double)elements * 0.15;
    }
    if (p->how.weight == 0) p->how.weight = 1 / (double)p->of.length;
    return OK;
}

static ov_status_e keep_real_input(node *n) {
    n->out[0]->shape = n->in[0]->shape;
    return expect_type_in(n->in[0], TYPES_REAL, "the input");
}

/* A scalar counts as a vector of one. */
static ov_status_e softmax_axis(const node *n, int *axis) {
    const int rank = n->in[0]->shape.rank;
    *axis = 0;
    return rank == UNKNOWN ? OK : shape_axis(rank ? rank : 1, attr_int(n, "axis"), axis);
}

static ov_status_e softmax_infer(node *n) {
    TRY(softmax_axis(n, &(int){0}));
    return keep_real_input(n);
}

static ov_status_e softmax_prepare(step *s) {
    const node *n = s->node;
    int axis;
    TRY(softmax_axis(n, &axis));
    const norm how = {.kind = n->op == &op_softmax ? NORM_SOFTMAX : NORM_LOG_SOFTMAX};
    return plan(s, &n->in[0]->shape, (axis_set)1 << axis, (normalization){.how = how});
}

static ov_status_e over_axes_infer(node *n) {
    TRY(axes_read(n->in[1], n->in[0]->shape.rank, &(axis_set){0}, &(bool){0}));
    return keep_real_input(n);
}

/* OpenVINO defines NormalizeL2 over no axes as 1 for every element but 0. */
static ov_status_e prepare_indicator(step *s) {
    const value *x = s->node->in[0];
    const instruction program[] = {{{MAP_SIGN, 1, .from = x->type, .to = x->type}, {0}},
                                   {{MAP_ABS, 1, .from = x->type, .to = x->type}, {2}}};
    return map_program_prepare(s, program, COUNT_OF(program),
                               (const shape *const[]){&x->shape, &SHAPE_SCALAR});
}

static ov_status_e over_axes_prepare(step *s) {
    const node *n = s->node;
    axis_set axes;
    TRY(axes_read(n->in[1], n->in[0]->shape.rank, &axes, &(bool){0}));
    const bool is_mvn = n->op == &op_mvn, inside = attr_choice(n, "eps_mode") == 0;
    if (!is_mvn && !axes) return prepare_indicator(s);
    norm how = {NORM_MOMENTS, .centered = is_mvn, .weight = is_mvn ? 0 : 1, .least = -INFINITY,
                .scaled = !is_mvn || attr_bool(n, "normalize_variance")};
    *(inside ? &how.inside : is_mvn ? &how.outside : &how.least) = attr_real(n, "eps");
    return plan(s, &n->in[0]->shape, axes, (normalization){.how = how});
}

/* Inputs 1 and later must be vectors with an element for each place on `axis`. */
static ov_status_e expect_vectors_along(node *n, int axis) {
    const shape *x = &n->in[0]->shape;
    const int least_rank = axis < 0 ? 1 : axis + 1;
    TRY(keep_real_input(n));
    TRY(expect_same_types(n, 0, n->in_count));
    if (x->rank != UNKNOWN && x->rank < least_rank)
        return fail(PARAMETER_MISMATCH, "the input has shape %s, expected a rank of at least %d",
                    SHAPE_TEXT(x), least_rank);
    const shape expected = SHAPE(shape_dim(x, axis));
    for (size_t i = 1; i < n->in_count; i++)
        if (!shape_compatible(&n->in[i]->shape, &expected))
            return fail(PARAMETER_MISMATCH, "input %zu has shape %s, expected %s", i,
                        SHAPE_TEXT(&n->in[i]->shape), SHAPE_TEXT(&expected));
    return OK;
}

static norm standard_norm(const node *n, bool centered) {
    return (norm){NORM_MOMENTS, centered, true, .inside = attr_real(n, "epsilon"),
                  .least = -INFINITY};
}

static ov_status_e layer_norm_infer(node *n) {
    TRY(expect_type_in(n->in[0], TYPE_BIT(F32), "the input"));
    return expect_vectors_along(n, -1);
}

static ov_status_e layer_norm_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    const norm how = standard_norm(s->node, attr_bool(s->node, "centered"));
    return plan(s, x, (axis_set)1 << (x->rank - 1),
                (normalization){.how = how, .span = 1, .groups = 1});
}

static ov_status_e group_norm_infer(node *n) {
    const int64_t groups = attr_int(n, "num_groups"), channels = shape_dim(&n->in[0]->shape, 1);
    if (groups < 1 || (channels != UNKNOWN && channels % groups))
        return fail(PARAMETER_MISMATCH,
                    "num_groups is %" PRId64 ", expected a divisor of the "
                    "channel count of %s",
                    groups, SHAPE_TEXT(&n->in[0]->shape));
    return expect_vectors_along(n, 1);
}

static ov_status_e group_norm_prepare(step *s) {
    const shape *x = &s->node->in[0]->shape;
    const int64_t groups = attr_int(s->node, "num_groups");
    const shape rows = SHAPE(x->dims[0] * groups, (int64_t)shape_span(x, 1, x->rank) / groups);
    return plan(s, &rows, 1 << 1,
                (normalization){.how = standard_norm(s->node, true),
                                .span = shape_span(x, 2, x->rank),
                                .groups = (size_t)groups});
}

static ov_status_e batch_norm_infer(node *n) { return expect_vectors_along(n, 1); }

#define NORMALIZATION(symbol, title, version, inputs, check, setup, ...) \
    OP_DEFINE(symbol) = {.name = (title),                                \
                         .opset = (version),                             \
                         .min_inputs = (inputs),                         \
                         .max_inputs = (inputs),                         \
                         .native_types = TYPES_COMPUTED_REAL,            \
                         .infer = (check),                               \
                         .prepare = (setup),                             \
                         .run = normalize_run,                           \
                         __VA_ARGS__}

NORMALIZATION(op_softmax, "Softmax", 8, 1, softmax_infer, softmax_prepare, .flags = OP_IN_PLACE,
              .attrs = SCHEMA(A_INT("axis", 1)));
NORMALIZATION(op_log_softmax, "LogSoftmax", 5, 1, softmax_infer, softmax_prepare,
              .flags = OP_IN_PLACE, .attrs = SCHEMA(A_INT("axis", 1)));
NORMALIZATION(op_mvn, "MVN", 6, 2, over_axes_infer, over_axes_prepare, .flags = OP_IN_PLACE,
              .shape_inputs = INPUT(1),
              .attrs = SCHEMA(A_REQUIRED("eps", ATTR_REAL), A_BOOL("normalize_variance", true),
                              A_CHOICE("eps_mode", "INSIDE_SQRT", "INSIDE_SQRT|OUTSIDE_SQRT")));
NORMALIZATION(op_normalize_l2, "NormalizeL2", 1, 2, over_axes_infer, over_axes_prepare,
              .flags = OP_IN_PLACE, .shape_inputs = INPUT(1),
              .attrs = SCHEMA(A_REQUIRED("eps", ATTR_REAL),
                              A_CHOICE("eps_mode", "add", "add|max")));
NORMALIZATION(op_group_normalization, "GroupNormalization", 12, 3, group_norm_infer,
              group_norm_prepare,
              .attrs = SCHEMA(A_REQUIRED("num_groups", ATTR_INT),
                              A_REQUIRED("epsilon", ATTR_REAL)));
NORMALIZATION(op_layer_norm, "LayerNorm", 0, 3, layer_norm_infer, layer_norm_prepare,
              .flags = OP_IN_PLACE | OP_INTERNAL | OP_ROW_WISE,
              .attrs = SCHEMA(A_REQUIRED("epsilon", ATTR_REAL), A_BOOL("centered", true)));

/* Lowered to arithmetic. */
OP_DEFINE(op_batch_norm_inference) = {
    .name = "BatchNormInference",
    .opset = 5,
    .min_inputs = 5,
    .max_inputs = 5,
    .attrs = SCHEMA(A_REQUIRED("epsilon", ATTR_REAL)),
    .native_types = TYPES_COMPUTED_REAL,
    .infer = batch_norm_infer,
};
