#include "base/threads.h"
#include "ops/quantized.h"

enum { PIECE = 16 << 10 };

static ov_status_e extremes_infer(node *n) {
    n->out[0]->shape = n->out[1]->shape = SHAPE_SCALAR;
    return OK;
}

static size_t piece_count(const step *s) { return div_up(value_count(s->node->in[0]), PIECE); }

static ov_status_e extremes_prepare(step *s) {
    s->scratch_size = piece_count(s) * 2 * sizeof(float);
    return OK;
}

static void measure_pieces(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const size_t count = value_count(s->node->in[0]);
    for (size_t i = first; i < last; i++)
        byte_kernels_get()->find_range(min_size(PIECE, count - i * PIECE),
                                       (const float *)s->in[0] + i * PIECE,
                                       (float *)s->scratch + 2 * i);
}

static ov_status_e extremes_run(const step *s) {
    float range[2];
    parallel_for(s->threads, piece_count(s), PIECE * 0.03, measure_pieces, s);
    byte_kernels_get()->find_range(2 * piece_count(s), s->scratch, range);
    for (size_t i = 0; i < 2; i++) *(float *)s->out[i] = range[i];
    return OK;
}

const op_def op_extremes = {
    .name = "Extremes",
    .min_inputs = 1,
    .max_inputs = 1,
    .outputs = 2,
    .flags = OP_INTERNAL,
    .infer = extremes_infer,
    .prepare = extremes_prepare,
    .run = extremes_run,
};
