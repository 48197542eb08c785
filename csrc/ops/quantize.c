#include "base/threads.h"
#include "ops/operands.h"
#include "ops/quantized.h"

enum { PIECE = 4096 };

static ov_status_e quantize_infer(node *n) {
    n->out[0]->type = attr_type(n, "output_type");
    n->out[0]->shape = n->in[0]->shape;
    return operands_check(n->in[0]->type == F32 && operand_holds(n->in[1], F32, 1) &&
                          operand_holds(n->in[2], F32, 1) && type_is_byte(n->out[0]->type));
}

static void quantize_pieces(const void *context, size_t first, size_t last, int worker) {
    (void)worker;
    const step *s = context;
    const value *y = s->node->out[0];
    const quantization q =
        quantization_to(y->type, *(const float *)s->in[1], *(const float *)s->in[2]);
    const size_t start = first * PIECE, end = min_size(last * PIECE, value_count(y));
    byte_kernels_get()->quantize(end - start, (const float *)s->in[0] + start, &q,
                                 (uint8_t *)s->out[0] + start);
}

static ov_status_e quantize_run(const step *s) {
    parallel_for(s->threads, div_up(value_count(s->node->out[0]), PIECE), PIECE * 0.06,
                 quantize_pieces, s);
    return OK;
}

OP_DEFINE(op_quantize) = {
    .name = "Quantize",
    .min_inputs = 3,
    .max_inputs = 3,
    .flags = OP_INTERNAL | OP_ROW_WISE,
    .attrs = SCHEMA(A_REQUIRED("output_type", ATTR_TYPE)),
    .infer = quantize_infer,
    .run = quantize_run,
};
