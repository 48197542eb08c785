#include "runtime/state.h"

#include <stdlib.h>
#include <string.h>

#include "graph/variables.h"
#include "ops/control.h"
#include "runtime/executor.h"

static bool is_live(const node *n, const op_def *op) { return n->op == op && n->live; }

/* A body that gives one of its two arguments. It lives as long as `g`. */
static ov_status_e make_branch(graph *g, value *const *arguments, size_t chosen, graph **out) {
    TRY(graph_create(out));
    TRY(arena_defer(&g->memory, graph_cleanup, *out));
    for (size_t i = 0; i < 2; i++) {
        value *v = graph_add_input(*out, arguments[i]->type, &arguments[i]->shape, NULL);
        if (i == chosen) graph_add_output(*out, v, NULL);
    }
    graph_count_uses(*out);
    return graph_take_status(*out);
}

static value *initial_or_kept(graph *g, value *is_fresh, value *initial, value *kept) {
    value *const arguments[] = {initial, kept};
    graph *branches[2];
    for (size_t i = 0; i < 2; i++) {
        const ov_status_e status = make_branch(g, arguments, i, &branches[i]);
        if (status != OK) return graph_fail(g, status);
    }
    const attr *bodies =
        ATTRS(A_GRAPH("then_body", branches[0]), A_GRAPH("else_body", branches[1]));
    return OP_WITH(g, &op_if, bodies, is_fresh, initial, kept);
}

/* The context is the index of the next variable's first input. */
static bool replace_variable(rewrite *r, const node *n) {
    if (n->op == &op_assign) return rewrite_set(r, n->out[0], rewrite_get(r, n->in[0]));
    if (n->op != &op_read_value) return false;
    size_t *next = r->context;
    value *kept = r->to->inputs[*next].value, *is_fresh = r->to->inputs[*next + 1].value;
    *next += 2;
    if (n->in_count) kept = initial_or_kept(r->to, is_fresh, rewrite_get(r, n->in[0]), kept);
    return rewrite_set(r, n->out[0], kept);
}

static ov_status_e check_fits(const node *reader, element_type type, const shape *s) {
    const value *v = reader->out[0];
    if (type == v->type && shape_compatible(s, &v->shape)) return OK;
    return fail(PARAMETER_MISMATCH, "the variable '%s' holds %s %s, got %s %s",
                variable_name(reader), type_name(v->type), SHAPE_TEXT(&v->shape), type_name(type),
                SHAPE_TEXT(s));
}

static int compare_names(const node *a, const node *b) {
    return strcmp(variable_name(a), variable_name(b));
}

/* A variable's ReadValue comes first, and then each of its Assigns in turn. */
static int by_variable(const void *first, const void *second) {
    const node *a = *(const node *const *)first, *b = *(const node *const *)second;
    const int order = compare_names(a, b);
    if (order) return order;
    if (a->op != b->op) return a->op == &op_assign ? 1 : -1;
    return (a->id > b->id) - (a->id < b->id);
}

/* `nodes` has room for twice the graph's. */
static ov_status_e add_next_values(rewrite *r, const node **nodes) {
    const graph *g = r->from;
    const node **last = nodes + g->node_count; /* by a ReadValue's id: its last Assign, or itself */
    size_t count = 0;
    for (size_t i = 0; i < g->node_count; i++)
        if (is_live(g->nodes[i], &op_read_value) || is_live(g->nodes[i], &op_assign))
            nodes[count++] = g->nodes[i];
    qsort(nodes, count, sizeof(void *), by_variable);
    for (size_t i = 0, first = 0; i < count; i++) {
        if (compare_names(nodes[first], nodes[i]) != 0) first = i;
        if (i > first && nodes[i]->op == &op_read_value)
            return fail(NOT_IMPLEMENTED, "the variable '%s' has more than one ReadValue",
                        variable_name(nodes[i]));
        last[nodes[first]->id] = nodes[i];
    }
    for (size_t i = 0; i < g->node_count; i++) {
        if (!is_live(g->nodes[i], &op_read_value)) continue;
        const value *next = last[i]->out[0];
        TRY(check_fits(g->nodes[i], next->type, &next->shape));
        graph_add_output(r->to, rewrite_get(r, next), NULL);
    }
    return OK;
}

void state_rewrite(rewrite *r) {
    const graph *from = r->from;
    for (size_t i = 0; i < from->node_count; i++) {
        const node *n = from->nodes[i];
        if (!is_live(n, &op_read_value)) continue;
        graph_add_input(r->to, n->out[0]->type, &n->out[0]->shape, NULL);
        graph_add_input(r->to, BOOLEAN, &SHAPE_SCALAR, NULL);
    }
    size_t next_input = from->input_count;
    r->context = &next_input;
    rewrite_nodes(r, replace_variable);
    r->context = NULL;
    for (size_t i = 0; i < from->output_count; i++)
        graph_add_output(r->to, rewrite_get(r, from->outputs[i].value), NULL);
    if (r->to->status != OK || next_input == from->input_count) return;
    const node **nodes = mem_zalloc(2 * from->node_count, sizeof(void *));
    graph_fail(r->to, nodes ? add_next_values(r, nodes) : fail_no_memory());
    mem_free((void *)nodes);
}

bool state_has_ports(const graph *source, const graph *optimized) {
    const size_t count = variables_count(source, &op_read_value);
    size_t in = source->input_count, out = source->output_count;
    bool match = optimized->input_count == in + 2 * count && optimized->output_count == out + count;
    for (size_t i = 0; match && count && i < source->node_count; i++) {
        if (!is_live(source->nodes[i], &op_read_value)) continue;
        const value *v = source->nodes[i]->out[0], *kept = optimized->inputs[in++].value,
                    *is_fresh = optimized->inputs[in++].value;
        match = kept->type == v->type && shape_equal(&kept->shape, &v->shape) &&
                is_fresh->type == BOOLEAN && is_fresh->shape.rank == 0 &&
                optimized->outputs[out++].value->type == v->type;
    }
    return match;
}

typedef struct variable {
    const node *reader;
    tensor *kept, *is_fresh, *next;
} variable;

struct request_state {
    const graph *source;
    tensor **ports; /* scratch: all inputs, and then all outputs */
    size_t count;
    variable variables[];
};

static void keep(variable *v, tensor *t, bool is_fresh) {
    v->kept = t;
    *(uint8_t *)v->is_fresh->data = is_fresh;
}

static ov_status_e create_zeros(const node *reader, tensor **out) {
    shape s = reader->out[0]->shape;
    for (int i = 0; i < s.rank; i++)
        if (s.dims[i] == UNKNOWN) s.dims[i] = 0;
    return tensor_create(reader->out[0]->type, &s, out);
}

static ov_status_e state_fill(request_state *s, size_t count) {
    const graph *g = s->source;
    s->ports = mem_alloc(g->input_count + g->output_count + 3 * count, sizeof(tensor *));
    if (!s->ports) return fail_no_memory();
    for (size_t i = 0; i < g->node_count; i++) {
        if (!is_live(g->nodes[i], &op_read_value)) continue;
        variable *v = &s->variables[s->count++];
        v->reader = g->nodes[i];
        TRY(tensor_create(BOOLEAN, &SHAPE_SCALAR, &v->is_fresh));
        TRY(create_zeros(v->reader, &v->next));
        TRY(state_reset(s, s->count - 1));
    }
    return OK;
}

ov_status_e state_create(const graph *source, request_state **out) {
    *out = NULL;
    const size_t count = variables_count(source, &op_read_value);
    if (!count) return OK;
    request_state *s = mem_zalloc(1, sizeof *s + count * sizeof(variable));
    if (!s) return fail_no_memory();
    s->source = source;
    const ov_status_e status = state_fill(s, count);
    if (status == OK)
        *out = s;
    else
        state_free(s);
    return status;
}

void state_free(request_state *s) {
    if (!s) return;
    for (variable *v = s->variables; v < s->variables + s->count; v++) {
        tensor_release(v->kept);
        tensor_release(v->is_fresh);
        tensor_release(v->next);
    }
    mem_free((void *)s->ports);
    mem_free(s);
}

ov_status_e state_run(request_state *s, executor *e, tensor *const *inputs,
                      tensor *const *outputs) {
    variable *const end = s->variables + s->count;
    tensor **port = s->ports;
    for (size_t i = 0; i < s->source->input_count; i++) *port++ = inputs[i];
    for (const variable *v = s->variables; v < end; v++) {
        *port++ = v->kept;
        *port++ = v->is_fresh;
    }
    tensor **all_outputs = port;
    for (size_t i = 0; i < s->source->output_count; i++) *port++ = outputs[i];
    for (const variable *v = s->variables; v < end; v++) *port++ = v->next;
    TRY(executor_run(e, s->ports, all_outputs));
    for (const variable *v = s->variables; v < end; v++)
        TRY(check_fits(v->reader, v->next->type, &v->next->shape));
    for (variable *v = s->variables; v < end; v++) {
        tensor *old = v->kept;
        keep(v, v->next, false);
        v->next = old;
    }
    return OK;
}

size_t state_count(const request_state *s) { return s ? s->count : 0; }

const char *state_name(const request_state *s, size_t index) {
    return variable_name(s->variables[index].reader);
}

static ov_status_e copy_tensor(const tensor *t, tensor **out) {
    TRY(tensor_create(t->type, &t->shape, out));
    if (tensor_bytes(t)) memcpy((*out)->data, t->data, tensor_bytes(t));
    return OK;
}

ov_status_e state_get(const request_state *s, size_t index, tensor **out) {
    return copy_tensor(s->variables[index].kept, out);
}

ov_status_e state_set(request_state *s, size_t index, const tensor *t) {
    variable *v = &s->variables[index];
    tensor *copy;
    TRY(check_fits(v->reader, t->type, &t->shape));
    TRY(copy_tensor(t, &copy));
    tensor_release(v->kept);
    keep(v, copy, false);
    return OK;
}

ov_status_e state_reset(request_state *s, size_t index) {
    variable *v = &s->variables[index];
    tensor *zeros;
    TRY(create_zeros(v->reader, &zeros));
    tensor_release(v->kept);
    keep(v, zeros, true);
    return OK;
}
