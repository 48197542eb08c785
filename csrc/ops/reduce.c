/* The Reduce ops. A reduction is a series of stages, each of which folds chunks of one run of
 * adjacent axes. Chunks have fixed sizes, so long sums are accurate, can be shared among threads,
 * and come out the same on any number of them. */
#include <math.h>

#include "base/threads.h"
#include "kernels/reduce_kernels.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/math.h"

enum { ROW_CHUNK = 8192, COLUMN_CHUNK = 256, COLUMN_STRIP = 1024, SHORT_ROW = 4 };

typedef enum { FINISH_NONE, FINISH_MEAN, FINISH_ROOT } finish;

typedef struct reduce_def {
    reduce_kind kind;
    finish finish;
    type_set types;
} reduce_def;

typedef struct stage {
    axis_split of;
    size_t chunk, chunks, strips;
    reduce_kind kind;
    size_t offset; /* of its results in the scratch; the last stage writes the output */
    struct stage *next;
} stage;

typedef struct reduction {
    const reduce_kernels *kernels;
    element_type type;
    size_t size, folded, count; /* bytes in an element; inputs for each result; results */
    finish finish;
    stage *first;
} reduction;

typedef struct stage_run {
    const reduction *r;
    const stage *stage;
    const char *x;
    char *y;
} stage_run;

/* y[j] is the fold of x[i * stride + j]. `Sum` is the type in which sums and products wrap. */
/* clang-format off */
#define FOLD_LOOP(start, update) \
    for (size_t j = 0; j < columns; j++) y[j] = start; \
    if (columns == 1) { \
        element a = y[0]; \
        for (size_t i = 0; i < n; i++) { const element b = x[i * stride]; a = (element)(update); } \
        y[0] = a; \
        return; \
    } \
    for (size_t i = 0; i < n; i++) \
        for (size_t j = 0; j < columns; j++) { \
            const element a = y[j], b = x[i * stride + j]; \
            y[j] = (element)(update); \
        } \
    return
#define FOLD_FUNCTION(name, Element, Sum, lowest, highest, is_nan) \
    HOT static void name(reduce_kind kind, size_t n, size_t columns, const void *from, size_t stride, void *to) { \
        typedef Element element; \
        const element *x = from; \
        element *y = to; \
        switch (kind) { \
        case REDUCE_SUM: FOLD_LOOP(0, (Sum)a + (Sum)b); \
        case REDUCE_SUM_ABS: FOLD_LOOP(0, (Sum)a + (b > 0 || !(lowest) ? (Sum)b : -(Sum)b)); \
        case REDUCE_SUM_SQUARES: FOLD_LOOP(0, (Sum)a + (Sum)b * (Sum)b); \
        case REDUCE_PRODUCT: FOLD_LOOP(1, (Sum)a * (Sum)b); \
        case REDUCE_MIN: FOLD_LOOP(highest, b < a || (is_nan) ? b : a); \
        default: FOLD_LOOP(lowest, b > a || (is_nan) ? b : a); \
        } \
    }
FOLD_FUNCTION(fold_f64, double, double, -INFINITY, INFINITY, isnan(b))
FOLD_FUNCTION(fold_i32, int32_t, uint32_t, INT32_MIN, INT32_MAX, false)
FOLD_FUNCTION(fold_i64, int64_t, uint64_t, INT64_MIN, INT64_MAX, false)
FOLD_FUNCTION(fold_u64, uint64_t, uint64_t, 0, UINT64_MAX, false)

HOT static void fold_boolean(reduce_kind kind, size_t n, size_t columns, const void *from, size_t stride, void *to) {
    typedef uint8_t element;
    const element *x = from;
    element *y = to;
    if (kind == REDUCE_MIN) { FOLD_LOOP(1, a & (b != 0)); }
    FOLD_LOOP(0, a | (b != 0));
}
/* clang-format on */

static void fold(const reduction *r, reduce_kind kind, size_t n, size_t columns, const void *x,
                 size_t stride, void *y) {
    switch (r->type) {
    case F32: r->kernels->columns[kind](n, columns, x, stride, y); break;
    case F64: fold_f64(kind, n, columns, x, stride, y); break;
    case I32: fold_i32(kind, n, columns, x, stride, y); break;
    case I64: fold_i64(kind, n, columns, x, stride, y); break;
    case U64: fold_u64(kind, n, columns, x, stride, y); break;
    default: fold_boolean(kind, n, columns, x, stride, y); break;
    }
}

static void finish_results(const reduction *r, void *y, size_t count) {
    const bool mean = r->finish == FINISH_MEAN;
    if (r->finish == FINISH_NONE) return;
    if (r->type == F32) {
        map_kernel k = {mean ? MAP_DIVIDE : MAP_SQRT, mean ? 2 : 1, .from = F32, .to = F32};
        const float folded = (float)r->folded;
        map_kernel_bind(&k);
        k.run(&k,
              &(map_block){1, count, {y, (const char *)&folded}, .repeated[1] = true, .out = y});
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (r->type == F64 || !mean) {
            const double x = element_get_real(r->type, y, i);
            element_set_real(r->type, y, i, mean ? x / (double)r->folded : sqrt(x));
            continue;
        }
        const map_kernel divide = {MAP_DIVIDE, 2, .from = r->type, .to = r->type};
        const int64_t operands[MAP_INPUTS] = {element_get_int(r->type, y, i), (int64_t)r->folded};
        element_set_int(r->type, y, i, map_integers(&divide, operands));
    }
}

static void reduce_short_rows(const stage_run *job, size_t first, size_t last) {
    const size_t n = job->stage->of.length;
    _Alignas(MEM_ALIGNMENT) float columns[SHORT_ROWS_BATCH * SHORT_ROW];
    for (; first < last; first += SHORT_ROWS_BATCH) {
        const size_t rows = min_size(SHORT_ROWS_BATCH, last - first);
        transpose_floats(rows, n, (const float *)job->x + first * n, columns);
        fold(job->r, job->stage->kind, n, rows, columns, rows, (float *)job->y + first);
    }
}

/* An item is a strip of the columns of one chunk. */
HOT static void run_items(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const stage_run *job = context;
    const reduction *r = job->r;
    const stage *t = job->stage;
    const size_t length = t->of.length, inner = t->of.inner;
    const bool along_rows = inner == 1 && r->type == F32;
    if (along_rows && has_short_rows(&t->of, SHORT_ROW)) {
        reduce_short_rows(job, first, last);
        return;
    }
    if (along_rows && t->chunks == 1) {
        r->kernels->rows[t->kind](last - first, length, (const float *)job->x + first * length,
                                  length, (float *)job->y + first);
        return;
    }
    for (size_t item = first; item < last; item++) {
        const size_t column = item % t->strips * COLUMN_STRIP, result = item / t->strips;
        const size_t row = result % t->chunks * t->chunk, n = min_size(t->chunk, length - row);
        const void *x = job->x + ((result / t->chunks * length + row) * inner + column) * r->size;
        void *y = job->y + (result * inner + column) * r->size;
        if (along_rows)
            r->kernels->rows[t->kind](1, n, x, 0, y);
        else
            fold(r, t->kind, n, min_size(COLUMN_STRIP, inner - column), x, inner, y);
    }
}

static ov_status_e reduce_run(const step *s) {
    const reduction *r = s->params;
    stage_run job = {r, NULL, s->in[0], NULL};
    for (job.stage = r->first; job.stage; job.stage = job.stage->next, job.x = job.y) {
        const stage *t = job.stage;
        job.y = t->next ? (char *)s->scratch + t->offset : s->out[0];
        const size_t elements = t->chunk * min_size(t->of.inner, COLUMN_STRIP);
        const double cost = 1 + (double)elements * (r->type == F32 ? 0.04 : 0.4);
        parallel_for(s->threads, t->of.outer * t->chunks * t->strips, cost, run_items, &job);
    }
    finish_results(r, s->out[0], r->count);
    return OK;
}

/* Over no elements. */
static ov_status_e reduce_fill(const step *s) {
    const reduction *r = s->params;
    const reduce_kind kind = ((const reduce_def *)s->node->op->data)->kind;
    float *y = s->out[0];
    if (r->type != F32) {
        fold(r, kind, 0, r->count, NULL, 0, y);
    } else {
        r->kernels->rows[kind](1, 0, y, 0, y);
        for (size_t i = 1; i < r->count; i++) y[i] = y[0];
    }
    finish_results(r, y, r->count);
    return OK;
}

/* The innermost run of reduced axes that are left, which it takes off `s`. */
static axis_split take_run(shape *s, axis_set axes) {
    int last = s->rank;
    while (last > 0 && !(axis_in(last - 1, axes) && s->dims[last - 1] > 1)) last--;
    int first = last;
    while (first > 0 && (axis_in(first - 1, axes) || s->dims[first - 1] == 1)) first--;
    const axis_split run = {shape_span(s, 0, first), shape_span(s, first, last),
                            shape_span(s, last, s->rank)};
    for (int axis = first; axis < last; axis++) s->dims[axis] = 1;
    return run;
}

static ov_status_e plan_stages(step *s, reduction *r, axis_set axes, reduce_kind kind) {
    shape left = s->node->in[0]->shape;
    axis_split run = take_run(&left, axes);
    for (stage **link = &r->first;; link = &(*link)->next) {
        stage *t = *link = step_alloc(s, 1, sizeof *t);
        if (!t) return fail_no_memory();
        const size_t chunk = min_size(run.length, run.inner == 1 ? ROW_CHUNK : COLUMN_CHUNK);
        *t = (stage){run,
                     chunk,
                     div_up(run.length, chunk),
                     div_up(run.inner, COLUMN_STRIP),
                     kind,
                     .offset = s->scratch_size};
        const size_t results = run.outer * t->chunks * run.inner;
        if (results == r->count) return OK;
        s->scratch_size += round_up(results * r->size, MEM_ALIGNMENT);
        run.length = t->chunks;
        if (run.length == 1) run = take_run(&left, axes);
        if (kind <= REDUCE_SUM_SQUARES) kind = REDUCE_SUM;
    }
}

static ov_status_e reduce_prepare(step *s) {
    const value *x = s->node->in[0];
    const reduce_def *def = s->node->op->data;
    axis_set axes;
    bool known;
    TRY(axes_read(s->node->in[1], x->shape.rank, &axes, &known));
    reduction *r = step_alloc(s, 1, sizeof *r);
    if (!r) return fail_no_memory();
    const size_t count = value_count(s->node->out[0]);
    *r = (reduction){
        reduce_kernels_get(), x->type, type_size(x->type), value_count(x) / count, count,
        def->finish,          NULL};
    s->params = r;
    if (r->folded == 1 && def->kind != REDUCE_SUM_ABS && def->kind != REDUCE_SUM_SQUARES)
        return step_view(s, 0, 0);
    if (r->folded) return plan_stages(s, r, axes, def->kind);
    s->run = reduce_fill;
    return OK;
}

static ov_status_e reduce_infer(node *n) {
    const shape *x = &n->in[0]->shape;
    shape *y = &n->out[0]->shape;
    const bool keep = attr_bool(n, "keep_dims");
    axis_set axes;
    bool known;
    TRY(expect_type_in(n->in[0], ((const reduce_def *)n->op->data)->types, "the input"));
    TRY(axes_read(n->in[1], x->rank, &axes, &known));
    if (!known) return shape_of_rank(keep ? x->rank : UNKNOWN, y);
    y->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!axis_in(axis, axes))
            y->dims[y->rank++] = x->dims[axis];
        else if (keep)
            y->dims[y->rank++] = 1;
    }
    return OK;
}

static const attr reduce_attrs[] = {A_BOOL("keep_dims", false), {0}};

#define REDUCE(symbol, title, version, ...)       \
    OP_DEFINE(symbol) = {                         \
        .name = (title),                          \
        .opset = (version),                       \
        .min_inputs = 2,                          \
        .max_inputs = 2,                          \
        .attrs = reduce_attrs,                    \
        .shape_inputs = INPUT(1),                 \
        .native_types = TYPES_COMPUTED,           \
        .data = &(const reduce_def){__VA_ARGS__}, \
        .infer = reduce_infer,                    \
        .prepare = reduce_prepare,                \
        .run = reduce_run,                        \
    }
#define ORDERED (TYPES_NUMBER | TYPE_BIT(BOOLEAN))

REDUCE(op_reduce_sum, "ReduceSum", 1, REDUCE_SUM, FINISH_NONE, TYPES_NUMBER);
REDUCE(op_reduce_mean, "ReduceMean", 1, REDUCE_SUM, FINISH_MEAN, TYPES_NUMBER);
REDUCE(op_reduce_prod, "ReduceProd", 1, REDUCE_PRODUCT, FINISH_NONE, TYPES_NUMBER);
REDUCE(op_reduce_min, "ReduceMin", 1, REDUCE_MIN, FINISH_NONE, ORDERED);
REDUCE(op_reduce_max, "ReduceMax", 1, REDUCE_MAX, FINISH_NONE, ORDERED);
REDUCE(op_reduce_l1, "ReduceL1", 4, REDUCE_SUM_ABS, FINISH_NONE, TYPES_NUMBER);
REDUCE(op_reduce_l2, "ReduceL2", 4, REDUCE_SUM_SQUARES, FINISH_ROOT, TYPES_NUMBER);
REDUCE(op_reduce_logical_and, "ReduceLogicalAnd", 1, REDUCE_MIN, FINISH_NONE, TYPE_BIT(BOOLEAN));
REDUCE(op_reduce_logical_or, "ReduceLogicalOr", 1, REDUCE_MAX, FINISH_NONE, TYPE_BIT(BOOLEAN));
