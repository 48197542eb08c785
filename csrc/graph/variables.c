#include "graph/variables.h"

static ov_status_e read_value_infer(node *n) {
    value *v = n->out[0];
    const attr *dims = node_attr(n, "variable_shape");
    v->type = attr_type(n, "variable_type");
    TRY(shape_from_dims((int64_t)dims->count, dims->ints, &v->shape));
    if (v->type == STRING || v->type == DYNAMIC)
        return fail(NOT_IMPLEMENTED, "a variable cannot have the type %s", type_name(v->type));
    const value *initial = n->in_count ? n->in[0] : v;
    if (initial->type != v->type || !shape_compatible(&initial->shape, &v->shape))
        return fail(PARAMETER_MISMATCH, "the variable holds %s %s, but starts from %s %s",
                    type_name(v->type), SHAPE_TEXT(&v->shape), type_name(initial->type),
                    SHAPE_TEXT(&initial->shape));
    return OK;
}

static ov_status_e assign_infer(node *n) {
    n->out[0]->shape = n->in[0]->shape;
    return OK;
}

OP_DEFINE(op_read_value) = {
    .name = "ReadValue",
    .opset = 6,
    .max_inputs = 1,
    .attrs = SCHEMA(A_REQUIRED("variable_id", ATTR_TEXT), A_REQUIRED("variable_type", ATTR_TYPE),
                    A_REQUIRED("variable_shape", ATTR_INTS)),
    .infer = read_value_infer,
};

OP_DEFINE(op_assign) = {
    .name = "Assign",
    .opset = 6,
    .min_inputs = 1,
    .max_inputs = 1,
    .attrs = SCHEMA(A_REQUIRED("variable_id", ATTR_TEXT)),
    .infer = assign_infer,
};

size_t variables_count(const graph *g, const op_def *op) {
    size_t count = 0;
    for (size_t i = 0; i < g->node_count; i++) count += g->nodes[i]->op == op && g->nodes[i]->live;
    return count;
}
