/* Local response normalisation: x / (bias + alpha * mean of the squares in a window) ^ beta. The
 * window is summed along one axis after another, on the elementwise kernels. */
#include <math.h>
#include <string.h>

#include "base/threads.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/math.h"

enum { LRN_PIECE = 4096 };

typedef struct lrn {
    map_kernel multiply, add, power;
    axis_set axes;
    size_t size, before, after; /* bytes in an element; the window's reach */
    union {
        float f32;
        double f64;
    } weight, bias, exponent;
} lrn;

typedef struct lrn_pass {
    const lrn *p;
    axis_split of;
    const char *x, *from;
    char *to;
} lrn_pass;

static void apply(const map_kernel *k, size_t n, const void *a, const void *b, bool single,
                  void *y) {
    k->run(k, &(map_block){1, n, {a, b}, .repeated[1] = single, .out = y});
}

static void square(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const lrn_pass *job = context;
    const size_t at = first * job->p->size;
    apply(&job->p->multiply, last - first, job->x + at, job->x + at, false, job->to + at);
}

/* Each shift of the window adds one run of rows to another. An item is a row. */
static void sum_window(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const lrn_pass *job = context;
    const lrn *p = job->p;
    const size_t length = job->of.length, row_size = job->of.inner * p->size;
    const size_t most = div_up(LRN_PIECE, job->of.inner);
    const size_t before = min_size(p->before, length - 1), after = min_size(p->after, length - 1);
    for (size_t row = first, end; row < last; row = end) {
        const size_t top = row - row % length;
        end = min_size(min_size(last, top + length), row + most);
        memset(job->to + row * row_size, 0, (end - row) * row_size);
        for (size_t shift = 0; shift <= before + after; shift++) {
            const size_t low = max_size(row, top + before - min_size(shift, before));
            const size_t high = min_size(end, top + length + before - max_size(shift, before));
            if (low >= high) continue;
            char *y = job->to + low * row_size;
            apply(&p->add, (high - low) * job->of.inner, y,
                  job->from + (low + shift - before) * row_size, false, y);
        }
    }
}

static void divide(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const lrn_pass *job = context;
    const lrn *p = job->p;
    for (; first < last; first += LRN_PIECE) {
        const size_t n = min_size(LRN_PIECE, last - first), at = first * p->size;
        char *y = job->to + at;
        apply(&p->multiply, n, job->from + at, &p->weight, true, y);
        apply(&p->add, n, y, &p->bias, true, y);
        apply(&p->power, n, y, &p->exponent, true, y);
        apply(&p->multiply, n, y, job->x + at, false, y);
    }
}

static ov_status_e lrn_run(const step *s) {
    const shape *x = &s->node->in[0]->shape;
    lrn_pass job = {.p = s->params, .x = s->in[0], .to = s->scratch};
    parallel_for(s->threads, shape_count(x), 0.1, square, &job);
    for (int axis = 0; axis < x->rank; axis++) {
        if (!axis_in(axis, job.p->axes) || !axes_split(x, (axis_set)1 << axis, &job.of)) continue;
        job.from = job.to;
        job.to = job.from == s->scratch ? s->out[0] : s->scratch;
        parallel_for(s->threads, job.of.outer * job.of.length, 0.3 * (double)job.of.inner,
                     sum_window, &job);
    }
    job.from = job.to;
    job.to = s->out[0];
    parallel_for(s->threads, shape_count(x), 1, divide, &job);
    return OK;
}

static ov_status_e lrn_prepare(step *s) {
    const node *n = s->node;
    const element_type type = n->in[0]->type;
    lrn *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    TRY(axes_read(n->in[1], n->in[0]->shape.rank, &p->axes, &(bool){0}));
    const map_function functions[] = {MAP_MULTIPLY, MAP_ADD, MAP_POWER};
    map_kernel *kernels[] = {&p->multiply, &p->add, &p->power};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        *kernels[i] = (map_kernel){functions[i], 2, .from = type, .to = type};
        map_kernel_bind(kernels[i]);
    }
    const size_t window = (size_t)attr_int(n, "size");
    p->size = type_size(type);
    p->before = (window - 1) / 2;
    p->after = window / 2;
    const double area = pow((double)window, __builtin_popcount(p->axes));
    element_set_real(type, &p->weight, 0, attr_real(n, "alpha") / area);
    element_set_real(type, &p->bias, 0, attr_real(n, "bias"));
    element_set_real(type, &p->exponent, 0, -attr_real(n, "beta"));
    s->params = p;
    s->scratch_size = value_bytes(n->in[0]);
    return OK;
}

static ov_status_e lrn_infer(node *n) {
    if (attr_int(n, "size") < 1)
        return fail(PARAMETER_MISMATCH, "size is %" PRId64 ", expected at least 1",
                    attr_int(n, "size"));
    TRY(axes_read(n->in[1], n->in[0]->shape.rank, &(axis_set){0}, &(bool){0}));
    n->out[0]->shape = n->in[0]->shape;
    return expect_type_in(n->in[0], TYPES_REAL, "the input");
}

OP_DEFINE(op_lrn) = {
    .name = "LRN",
    .opset = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .attrs = SCHEMA(A_REQUIRED("alpha", ATTR_REAL), A_REQUIRED("beta", ATTR_REAL),
                    A_REQUIRED("bias", ATTR_REAL), A_REQUIRED("size", ATTR_INT)),
    .flags = OP_COSTLY,
    .shape_inputs = INPUT(1),
    .native_types = TYPES_COMPUTED_REAL,
    .infer = lrn_infer,
    .prepare = lrn_prepare,
    .run = lrn_run,
};
