/* The types and shapes of If and Loop. The planner inlines If, and the runtime runs Loop. */
#include "ops/control.h"

/* Whether every shape that `actual` stands for fits `declared`. */
static bool covers(const shape *declared, const shape *actual) {
    shape both = *declared;
    shape_relax(&both, actual);
    return shape_equal(&both, declared);
}

static ov_status_e check_single(const value *v, bool is_count) {
    const char *role = is_count ? "trip count" : "condition";
    if (is_count ? !type_is_integer(v->type) : v->type != BOOLEAN)
        return fail(PARAMETER_MISMATCH, "the %s is %s, expected %s", role, type_name(v->type),
                    is_count ? "an integer" : "boolean");
    if (shape_is_static(&v->shape) && value_count(v) != 1)
        return fail(PARAMETER_MISMATCH, "the %s has the shape %s, expected one element", role,
                    SHAPE_TEXT(&v->shape));
    return OK;
}

/* Checks the body's inputs from `first` on against `arguments`. Clears `*trusted` if the body was
 * built for other shapes, so that those of its outputs say nothing. */
static ov_status_e check_arguments(const graph *body, size_t first, value *const *arguments,
                                   size_t count, bool *trusted) {
    if (body->input_count != first + count)
        return fail(PARAMETER_MISMATCH, "a body has %zu inputs, expected %zu", body->input_count,
                    first + count);
    for (size_t i = 0; i < count; i++) {
        const value *declared = body->inputs[first + i].value;
        if (declared->type != arguments[i]->type)
            return fail(PARAMETER_MISMATCH, "input %zu of a body is %s, but is given %s", first + i,
                        type_name(declared->type), type_name(arguments[i]->type));
        *trusted &= covers(&declared->shape, &arguments[i]->shape);
    }
    return OK;
}

static size_t if_outputs(const node *n) { return attr_body(n, "then_body")->output_count; }

static ov_status_e if_infer(node *n) {
    const graph *yes = attr_body(n, "then_body"), *no = attr_body(n, "else_body");
    bool trusted = true;
    TRY(check_single(n->in[0], false));
    TRY(check_arguments(yes, 0, n->in + 1, n->in_count - 1, &trusted));
    TRY(check_arguments(no, 0, n->in + 1, n->in_count - 1, &trusted));
    if (no->output_count != yes->output_count)
        return fail(PARAMETER_MISMATCH, "the branches have %zu and %zu outputs", yes->output_count,
                    no->output_count);
    double condition;
    const bool decided = value_as_real(n->in[0], &condition);
    for (size_t i = 0; i < n->out_count; i++) {
        const value *a = yes->outputs[i].value, *b = no->outputs[i].value;
        if (a->type != b->type)
            return fail(PARAMETER_MISMATCH, "output %zu is %s in one branch and %s in the other", i,
                        type_name(a->type), type_name(b->type));
        n->out[i]->type = a->type;
        if (!trusted) continue;
        n->out[i]->shape = decided && condition == 0 ? b->shape : a->shape;
        if (!decided) shape_relax(&n->out[i]->shape, &b->shape);
    }
    return OK;
}

OP_DEFINE(op_if) = {
    .name = "If",
    .opset = 8,
    .min_inputs = 1,
    .max_inputs = ANY_COUNT,
    .count_outputs = if_outputs,
    .attrs = SCHEMA(A_REQUIRED("then_body", ATTR_GRAPH), A_REQUIRED("else_body", ATTR_GRAPH)),
    .shape_inputs = INPUT(0),
    .infer = if_infer,
};

static size_t loop_outputs(const node *n) {
    return max_size(attr_body(n, "body")->output_count, 1) - 1;
}

static ov_status_e check_loop_ports(const node *n, const graph *body, bool *trusted) {
    const int64_t carried = attr_int(n, "carried");
    if (carried < 0 || (size_t)carried > min_size(n->in_count - LOOP_CARRIED, n->out_count))
        return fail(PARAMETER_MISMATCH,
                    "it carries %" PRId64 " values, but has %zu inputs and %zu outputs", carried,
                    n->in_count, n->out_count);
    TRY(check_single(n->in[LOOP_COUNT], true));
    TRY(check_single(n->in[LOOP_CONDITION], false));
    TRY(check_arguments(body, LOOP_CARRIED, n->in + LOOP_CARRIED, n->in_count - LOOP_CARRIED,
                        trusted));
    if (body->inputs[LOOP_COUNT].value->type != I64 ||
        body->inputs[LOOP_CONDITION].value->type != BOOLEAN)
        return fail(PARAMETER_MISMATCH,
                    "the body must first take an i64 iteration and a boolean condition");
    TRY(check_single(body->outputs[0].value, false));
    for (size_t i = 0; i < (size_t)carried; i++) {
        const value *taken = body->inputs[LOOP_CARRIED + i].value,
                    *given = body->outputs[1 + i].value;
        if (taken->type != given->type)
            return fail(PARAMETER_MISMATCH, "carried value %zu comes in as %s and goes out as %s",
                        i, type_name(taken->type), type_name(given->type));
        *trusted &= covers(&taken->shape, &given->shape);
    }
    return OK;
}

static ov_status_e loop_infer(node *n) {
    const graph *body = attr_body(n, "body");
    bool trusted = true;
    TRY(check_loop_ports(n, body, &trusted));
    for (size_t i = 0; i < n->out_count; i++) {
        const value *given = body->outputs[1 + i].value;
        shape *s = &n->out[i]->shape;
        n->out[i]->type = given->type;
        if (!trusted || given->shape.rank == UNKNOWN) continue;
        if (i < (size_t)attr_int(n, "carried")) {
            *s = given->shape;
            shape_relax(s, &n->in[LOOP_CARRIED + i]->shape);
            continue;
        }
        TRY(shape_of_rank(given->shape.rank + 1, s));
        for (int axis = 1; axis < s->rank; axis++) s->dims[axis] = given->shape.dims[axis - 1];
    }
    return OK;
}

OP_DEFINE(op_loop) = {
    .name = "Loop",
    .opset = 5,
    .min_inputs = LOOP_CARRIED,
    .max_inputs = ANY_COUNT,
    .count_outputs = loop_outputs,
    .attrs = SCHEMA(A_REQUIRED("body", ATTR_GRAPH), A_INT("carried", 0)),
    .flags = OP_DYNAMIC,
    .infer = loop_infer,
};
