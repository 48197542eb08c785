#include <string.h>

#include "base/threads.h"
#include "ops/axes.h"
#include "ops/elementwise.h"
#include "ops/int_list.h"
#include "ops/math.h"

enum { STRIP = 1024, VECTOR_WORTH = 8 };

typedef struct cum_sum {
    axis_split of;
    size_t strips, size;
    bool exclusive, reverse;
    map_kernel add;
} cum_sum;

/* Four elements at a time, so that the running total waits for one addition in four. */
#define SCAN_FUNCTION(name, Element)                                               \
    HOT static void name(size_t n, const void *from, void *to, ptrdiff_t stride) { \
        typedef Element element;                                                   \
        const element *x = from;                                                   \
        element *y = to, total = 0;                                                \
        ptrdiff_t at = 0;                                                          \
        for (; n >= 4; n -= 4, at += 4 * stride) {                                 \
            const element one = x[at], two = one + x[at + stride];                 \
            const element three = two + x[at + 2 * stride];                        \
            const element four = three + x[at + 3 * stride];                       \
            y[at] = total + one;                                                   \
            y[at + stride] = total + two;                                          \
            y[at + 2 * stride] = total + three;                                    \
            y[at + 3 * stride] = total += four;                                    \
        }                                                                          \
        for (; n; n--, at += stride) y[at] = total += x[at];                       \
    }
SCAN_FUNCTION(scan_f32, float)
SCAN_FUNCTION(scan_f64, double)
SCAN_FUNCTION(scan_32, uint32_t)
SCAN_FUNCTION(scan_64, uint64_t)

static inline void scan_columns(const cum_sum *p, size_t n, size_t columns, const char *x, char *y,
                                ptrdiff_t stride) {
    const ptrdiff_t bytes = stride * (ptrdiff_t)p->size;
    if (p->of.inner >= VECTOR_WORTH) {
        memcpy(y, x, columns * p->size);
        map_block row = {.rows = 1, .columns = columns};
        for (ptrdiff_t i = 1; i < (ptrdiff_t)n; i++) {
            row.in[0] = y + (i - 1) * bytes;
            row.in[1] = x + i * bytes;
            row.out = y + i * bytes;
            p->add.run(&p->add, &row);
        }
        return;
    }
    const element_type type = p->add.from;
    for (size_t j = 0; j < columns; j++)
        (type == F32   ? scan_f32
         : type == F64 ? scan_f64
         : type == I32 ? scan_32
                       : scan_64)(n, x + j * p->size, y + j * p->size, stride);
}

HOT static void run_strips(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const cum_sum *p = s->params;
    const size_t length = p->of.length, inner = p->of.inner;
    const ptrdiff_t stride = p->reverse ? -(ptrdiff_t)inner : (ptrdiff_t)inner;
    for (size_t item = first; item < last; item++) {
        const size_t column = item % p->strips * STRIP, columns = min_size(STRIP, inner - column);
        const size_t row = item / p->strips * length + (p->reverse ? length - 1 : 0);
        const size_t at = (row * inner + column) * p->size;
        char *y = (char *)s->out[0] + at;
        if (p->exclusive) {
            memset(y, 0, columns * p->size);
            if (length == 1) continue;
            y += stride * (ptrdiff_t)p->size;
        }
        scan_columns(p, length - p->exclusive, columns, (const char *)s->in[0] + at, y, stride);
    }
}

static ov_status_e cum_sum_run(const step *s) {
    const cum_sum *p = s->params;
    const double cost = 5 + 0.3 * (double)(p->of.length * min_size(STRIP, p->of.inner));
    parallel_for(s->threads, p->of.outer * p->strips, cost, run_strips, s);
    return OK;
}

static ov_status_e read_axis(const node *n, axis_set *axis) {
    *axis = 1;
    if (n->in_count == 1) return OK;
    TRY(int_list_read_exactly(n->in[1], "axis", 1, &(int_list){0}));
    const int rank = n->in[0]->shape.rank;
    return axes_read(n->in[1], rank ? rank : 1, axis, &(bool){0});
}

static ov_status_e cum_sum_prepare(step *s) {
    const node *n = s->node;
    const value *x = n->in[0];
    axis_set axis;
    TRY(read_axis(n, &axis));
    cum_sum *p = step_alloc(s, 1, sizeof *p);
    if (!p) return fail_no_memory();
    axes_split(&x->shape, axis, &p->of);
    p->strips = div_up(p->of.inner, STRIP);
    p->size = type_size(x->type);
    p->exclusive = attr_bool(n, "exclusive");
    p->reverse = attr_bool(n, "reverse");
    p->add = (map_kernel){MAP_ADD, 2, .from = x->type, .to = x->type};
    map_kernel_bind(&p->add);
    s->params = p;
    return OK;
}

static ov_status_e cum_sum_infer(node *n) {
    TRY(read_axis(n, &(axis_set){0}));
    n->out[0]->shape = n->in[0]->shape;
    return expect_type_in(n->in[0], TYPES_NUMBER, "the input");
}

OP_DEFINE(op_cum_sum) = {
    .name = "CumSum",
    .opset = 3,
    .min_inputs = 1,
    .max_inputs = 2,
    .attrs = SCHEMA(A_BOOL("exclusive", false), A_BOOL("reverse", false)),
    .shape_inputs = INPUT(1),
    .native_types = TYPES_COMPUTED,
    .infer = cum_sum_infer,
    .prepare = cum_sum_prepare,
    .run = cum_sum_run,
};
