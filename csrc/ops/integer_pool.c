#include "base/threads.h"
#include "ops/byte_windows.h"
#include "ops/quantized.h"

static ov_status_e pool_prepare(step *s) {
    byte_windows *w = step_alloc(s, 1, sizeof *w);
    s->params = w;
    return w ? byte_windows_prepare(s, 1, 1, w) : fail_no_memory();
}

typedef struct pooling {
    const byte_windows *windows;
    const uint8_t *source;
    uint8_t *to;
} pooling;

static void pool_windows(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const pooling *p = context;
    const uint8_t *starts[256];
    byte_rows rows = p->windows->rows;
    rows.starts = starts;
    for (size_t count; first < last; first += count) {
        count = min_size(last - first, COUNT_OF(starts));
        byte_windows_list(p->windows, p->source, first, count, starts);
        byte_kernels_get()->pool_rows(&rows, count, p->windows->flip,
                                      p->to + first * rows.run_size);
    }
}

static ov_status_e pool_run(const step *s) {
    const byte_windows *w = s->params;
    const pooling p = {w, byte_windows_source(w, s, 0), s->out[0]};
    parallel_for(s->threads, value_count(s->node->out[0]) / w->channels,
                 (double)w->rows.run_count * (0.5 + (double)w->channels / 128), pool_windows, &p);
    return OK;
}

OP_DEFINE(op_integer_max_pool) = {
    .name = "IntegerMaxPool",
    .min_inputs = 1,
    .max_inputs = 1,
    .flags = OP_INTERNAL,
    .attrs = SCHEMA(A_WINDOW, A_ROUNDING, A_REQUIRED("kernel", ATTR_INTS)),
    .infer = byte_windows_infer,
    .prepare = pool_prepare,
    .run = pool_run,
};
