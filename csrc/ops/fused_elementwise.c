/* Several elementwise ops in one pass over memory. */
#include "ops/elementwise.h"

/* An instruction in the "code" attribute; its alpha and beta are in "parameters". */
enum {
    CODE_FUNCTION,
    CODE_FROM,
    CODE_TO,
    CODE_ARITY,
    CODE_OPERANDS,
    CODE_WIDTH = CODE_OPERANDS + MAP_INPUTS
};

value *fused_elementwise_add(graph *g, const instruction *program, size_t length, value *const *in,
                             size_t in_count, const shape *result) {
    int64_t code[PROGRAM_LENGTH * CODE_WIDTH];
    double parameters[PROGRAM_LENGTH * 2];
    for (size_t i = 0; i < length; i++) {
        const map_kernel *k = &program[i].kernel;
        int64_t *words = code + i * CODE_WIDTH;
        words[CODE_FUNCTION] = k->function;
        words[CODE_FROM] = k->from;
        words[CODE_TO] = k->to;
        words[CODE_ARITY] = k->arity;
        for (int j = 0; j < MAP_INPUTS; j++) words[CODE_OPERANDS + j] = program[i].operands[j];
        parameters[2 * i] = k->alpha;
        parameters[2 * i + 1] = k->beta;
    }
    const attr *attrs = ATTRS(A_INTS("code", code, length * CODE_WIDTH),
                              A_REALS("parameters", parameters, length * 2),
                              A_INTS("shape", result->dims, (size_t)result->rank));
    return graph_add(g, &op_fused_elementwise, in, in_count, attrs)->out[0];
}

static ov_status_e fused_infer(node *n) {
    const attr *code = node_attr(n, "code"), *dims = node_attr(n, "shape");
    n->out[0]->type = (element_type)code->ints[code->count - CODE_WIDTH + CODE_TO];
    return shape_from_dims((int64_t)dims->count, dims->ints, &n->out[0]->shape);
}

static ov_status_e fused_prepare(step *s) {
    const attr *code = node_attr(s->node, "code");
    const double *parameters = node_attr(s->node, "parameters")->reals;
    const size_t length = code->count / CODE_WIDTH;
    instruction program[PROGRAM_LENGTH];
    for (size_t i = 0; i < length; i++) {
        const int64_t *words = code->ints + i * CODE_WIDTH;
        program[i].kernel = (map_kernel){.function = (map_function)words[CODE_FUNCTION],
                                         .arity = (int)words[CODE_ARITY],
                                         .from = (element_type)words[CODE_FROM],
                                         .to = (element_type)words[CODE_TO],
                                         .alpha = parameters[2 * i],
                                         .beta = parameters[2 * i + 1]};
        for (int j = 0; j < MAP_INPUTS; j++)
            program[i].operands[j] = (uint8_t)words[CODE_OPERANDS + j];
    }
    return map_program_prepare(s, program, length, NULL);
}

const op_def op_fused_elementwise = {
    .name = "FusedElementwise",
    .min_inputs = 1,
    .max_inputs = PROGRAM_INPUTS,
    .attrs = SCHEMA(A_REQUIRED("code", ATTR_INTS), A_REQUIRED("parameters", ATTR_REALS),
                    A_REQUIRED("shape", ATTR_INTS)),
    .flags = OP_ELEMENTWISE | OP_IN_PLACE | OP_INTERNAL,
    .infer = fused_infer,
    .prepare = fused_prepare,
};
