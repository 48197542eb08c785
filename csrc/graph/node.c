/* Adding nodes: operations, inputs and constants. */
#include <string.h>
#include <strings.h>

#include "graph/step.h"

OP_DEFINE(op_parameter) = {.name = "Parameter", .opset = 1};
OP_DEFINE(op_constant) = {.name = "Constant", .opset = 1};

/* The position of `text` in "a|b|c", or -1; and there its spelling. */
static int find_choice(const char *choices, const char *text, const char **spelling) {
    const size_t length = strlen(text);
    for (int position = 0;; position++) {
        const size_t span = strcspn(choices, "|");
        *spelling = choices;
        if (span == length && strncasecmp(choices, text, length) == 0) return position;
        if (!choices[span]) return -1;
        choices += span + 1;
    }
}

int attr_choice(const node *n, const char *name) {
    const attr *a = node_attr(n, name);
    const char *spelling;
    return find_choice(a->choices, a->text, &spelling);
}

static ov_status_e copy_body(graph *g, attr *to, graph *body) {
    if (!body) return fail(PARAMETER_MISMATCH, "the attribute '%s' holds no graph", to->name);
    if (body->nesting >= MAX_NESTING)
        return fail(OUT_OF_BOUNDS, "bodies are nested more than %d deep", MAX_NESTING);
    if (body->nesting >= g->nesting) g->nesting = body->nesting + 1;
    to->body = body;
    return arena_defer(&g->memory, graph_cleanup, graph_retain(body));
}

static ov_status_e copy_text(graph *g, attr *to, const char *text) {
    const char *spelling = text ? text : "";
    const size_t length = strlen(spelling);
    if (to->choices && find_choice(to->choices, spelling, &spelling) < 0)
        return fail(PARAMETER_MISMATCH, "the attribute '%s' is '%.100s', expected one of %s",
                    to->name, text ? text : "", to->choices);
    to->text = arena_text(&g->memory, spelling, length);
    return to->text ? OK : fail_no_memory();
}

static bool is_integral(attr_kind kind) {
    return kind == ATTR_INT || kind == ATTR_BOOL || kind == ATTR_TYPE;
}

/* `to` starts as the schema's entry. */
static ov_status_e copy_attr(graph *g, attr *to, const attr *given) {
    if (to->kind != given->kind && !(is_integral(to->kind) && is_integral(given->kind)))
        return fail(PARAMETER_MISMATCH, "the attribute '%s' is of the wrong kind", to->name);
    switch (to->kind) {
    case ATTR_GRAPH: return copy_body(g, to, given->body);
    case ATTR_TEXT: return copy_text(g, to, given->text);
    case ATTR_REAL: to->real = given->real; return OK;
    case ATTR_INTS:
    case ATTR_REALS:
        to->count = given->count;
        to->ints = arena_copy(&g->memory, given->ints, given->count, sizeof *given->ints);
        return to->ints ? OK : fail_no_memory();
    default:
        if (to->kind == ATTR_TYPE && (given->integer < 0 || given->integer >= TYPE_COUNT))
            return fail(PARAMETER_MISMATCH, "the attribute '%s' is not an element type", to->name);
        to->integer = to->kind == ATTR_BOOL ? given->integer != 0 : given->integer;
        return OK;
    }
}

static ov_status_e set_attrs(node *n, const attr *given) {
    const attr *schema = n->op->attrs;
    size_t count = 0;
    while (schema && schema[count].name) count++;
    attr *attrs = count ? arena_copy(&n->graph->memory, schema, count + 1, sizeof *attrs) : NULL;
    if (count && !attrs) return fail_no_memory();
    for (size_t i = 0; given && given[i].name; i++) {
        const attr *entry = i < count && given[i].name == schema[i].name
                                ? &schema[i]
                                : attr_find(schema, given[i].name);
        if (!entry || !attrs)
            return fail(PARAMETER_MISMATCH, "there is no attribute '%.100s'", given[i].name);
        TRY(copy_attr(n->graph, &attrs[entry - schema], &given[i]));
        attrs[entry - schema].required = false;
    }
    for (size_t i = 0; i < count; i++)
        if (attrs[i].required)
            return fail(PARAMETER_MISMATCH, "the attribute '%s' is missing", attrs[i].name);
    n->attrs = attrs;
    return OK;
}

static ov_status_e set_inputs(node *n, value *const *in, size_t count) {
    const op_def *op = n->op;
    if (count < op->min_inputs)
        return fail(PARAMETER_MISMATCH, "it has %zu inputs, expected at least %zu", count,
                    op->min_inputs);
    if (count > op->max_inputs)
        return fail(PARAMETER_MISMATCH, "it has %zu inputs, expected at most %zu", count,
                    op->max_inputs);
    for (size_t i = 0; i < count; i++) {
        if (!graph_owns(n->graph, in[i]))
            return fail(PARAMETER_MISMATCH, "input %zu is not a value of this graph", i);
        if (input_in(i, op->shape_inputs) && in[i]->storage && !in[i]->data)
            TRY(value_fetch(in[i], &in[i]->data));
    }
    n->in = arena_copy(&n->graph->memory, in, count, sizeof(void *));
    n->in_count = count;
    return n->in ? OK : fail_no_memory();
}

static ov_status_e create_outputs(node *n) {
    graph *g = n->graph;
    const size_t count =
        n->op->count_outputs ? n->op->count_outputs(n) : max_size(n->op->outputs, 1);
    if (count == 0 || count > MAX_OUTPUTS)
        return fail(PARAMETER_MISMATCH, "it would have %zu outputs, expected 1 to %d", count,
                    MAX_OUTPUTS);
    value *values = arena_alloc(&g->memory, count, sizeof *values + sizeof(void *));
    if (!values) return fail_no_memory();
    n->out = (value **)(values + count);
    n->out_count = count;
    for (size_t i = 0; i < count; i++) {
        n->out[i] = &values[i];
        values[i].type = n->in_count ? n->in[0]->type : DYNAMIC;
        values[i].shape.rank = UNKNOWN;
        values[i].producer = n;
        values[i].port = i;
        values[i].id = g->value_count + i;
    }
    return OK;
}

static ov_status_e fill_node(node *n, value *const *in, size_t in_count, const attr *attrs) {
    graph *g = n->graph;
    if (g->value_count >= MAX_NODES)
        return fail(OUT_OF_BOUNDS, "the graph has more than %d values", MAX_NODES);
    TRY(mem_reserve(&g->nodes, &g->node_capacity, g->node_count + 1, sizeof(void *)));
    TRY(set_inputs(n, in, in_count));
    TRY(set_attrs(n, attrs));
    TRY(create_outputs(n));
    if (n->op->infer) {
        TRY(n->op->infer(n));
        for (size_t i = 0; i < n->out_count; i++) TRY(shape_check(&n->out[i]->shape));
        TRY(node_propagate(n));
    }
    n->id = g->node_count;
    g->nodes[g->node_count++] = n;
    g->value_count += n->out_count;
    return OK;
}

static node *add_node(graph *g, const op_def *op, const char *name, value *const *in,
                      size_t in_count, const attr *attrs) {
    node *n = g->status == OK ? graph_alloc(g, 1, sizeof *n) : NULL;
    if (n) {
        n->op = op;
        n->graph = g;
        n->name = graph_text(g, name);
    }
    if (n && g->status == OK) graph_fail(g, node_blame(n, fill_node(n, in, in_count, attrs)));
    return n && g->status == OK ? n : graph_fail(g, OK)->producer;
}

node *graph_add_named(graph *g, const op_def *op, const char *name, value *const *in,
                      size_t in_count, const attr *attrs) {
    if (g->status == OK && (!op || !op->infer))
        graph_fail(g, fail(NOT_IMPLEMENTED, "%s cannot be added as an operation",
                           op ? op->name : "an unknown op"));
    return add_node(g, op, name, in, in_count, attrs);
}

node *graph_add(graph *g, const op_def *op, value *const *in, size_t in_count, const attr *attrs) {
    return graph_add_named(g, op, NULL, in, in_count, attrs);
}

static value *add_source(graph *g, const op_def *op, element_type type, const shape *s) {
    if (g->status == OK) graph_fail(g, shape_check(s));
    value *v = add_node(g, op, NULL, NULL, 0, NULL)->out[0];
    if (g->status != OK) return v;
    v->type = type;
    v->shape = *s;
    return v;
}

value *graph_add_input(graph *g, element_type type, const shape *s, const char *name) {
    value *v = add_source(g, &op_parameter, type, s);
    graph_add_port(g, true, v, name);
    return g->status == OK ? v : graph_fail(g, OK);
}

static ov_status_e measure_constant(element_type type, const shape *s, size_t *bytes) {
    TRY(shape_check(s));
    if (!shape_is_static(s) || !type_bits(type))
        return fail(PARAMETER_MISMATCH, "a constant is %s %s, expected a known type and shape",
                    type_name(type), SHAPE_TEXT(s));
    *bytes = type_bytes(type, shape_count(s));
    return OK;
}

static ov_status_e hold_storage(graph *g, element_type type, const shape *s, buffer *storage) {
    size_t bytes;
    TRY(measure_constant(type, s, &bytes));
    if (storage->size < bytes)
        return fail(PARAMETER_MISMATCH, "a constant of %s %s has %zu bytes, expected %zu",
                    type_name(type), SHAPE_TEXT(s), storage->size, bytes);
    return arena_defer(&g->memory, buffer_cleanup, buffer_retain(storage));
}

value *graph_add_constant(graph *g, element_type type, const shape *s, buffer *storage) {
    if (g->status == OK) graph_fail(g, hold_storage(g, type, s, storage));
    value *v = add_source(g, &op_constant, type, s);
    if (g->status != OK) return v;
    v->storage = storage;
    if (buffer_is_resident(storage)) v->data = storage->data;
    return v;
}

value *graph_add_blank(graph *g, element_type type, const shape *s, void **data) {
    size_t bytes = 0;
    buffer *storage = NULL;
    if (g->status == OK) graph_fail(g, measure_constant(type, s, &bytes));
    if (g->status == OK) graph_fail(g, buffer_create_zeroed(bytes, &storage));
    value *v = storage ? graph_add_constant(g, type, s, storage) : graph_fail(g, OK);
    *data = v->storage ? v->storage->data : NULL;
    buffer_release(storage);
    return v;
}

value *graph_add_data(graph *g, element_type type, const shape *s, const void *data) {
    void *copy;
    value *v = graph_add_blank(g, type, s, &copy);
    if (copy && value_bytes(v)) memcpy(copy, data, value_bytes(v));
    return v;
}

value *graph_add_scalar(graph *g, element_type type, double x) {
    void *data;
    value *v = graph_add_blank(g, type, &SHAPE_SCALAR, &data);
    if (data) element_set_real(type, data, 0, x);
    return v;
}

value *graph_add_int(graph *g, int64_t x) { return graph_add_data(g, I64, &SHAPE_SCALAR, &x); }

value *graph_add_ints(graph *g, const int64_t *ints, size_t count) {
    return graph_add_data(g, I64, &SHAPE((int64_t)count), ints);
}
