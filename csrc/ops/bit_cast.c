/* BitCast (x; destination_type): the same bits as another type. OpenVINO has no such op. */
#include <string.h>

#include "graph/graph.h"

static ov_status_e bit_cast_infer(node *n) {
    const element_type from = n->in[0]->type, to = attr_type(n, "destination_type");
    if (!type_size(from) || type_bits(to) != type_bits(from) || from == STRING || to == STRING)
        return fail(NOT_IMPLEMENTED, "expected two types of the same whole bytes, got %s and %s",
                    type_name(from), type_name(to));
    n->out[0]->type = to;
    n->out[0]->shape = n->in[0]->shape;
    return OK;
}

static ov_status_e bit_cast_run(const step *s) {
    const value *y = s->node->out[0];
    uint8_t *bytes = s->out[0];
    if (bytes != s->in[0]) memcpy(bytes, s->in[0], value_bytes(y));
    for (size_t i = 0, count = y->type == BOOLEAN ? value_count(y) : 0; i < count; i++)
        bytes[i] = bytes[i] != 0;
    return OK;
}

OP_DEFINE(op_bit_cast) = {
    .name = "BitCast",
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_REQUIRED("destination_type", ATTR_TYPE)),
    .flags = OP_IN_PLACE,
    .infer = bit_cast_infer,
    .run = bit_cast_run,
};
