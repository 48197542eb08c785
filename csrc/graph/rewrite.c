#include "graph/rewrite.h"

enum { INPUTS_ON_STACK = 16 };

static void pass_on_names(rewrite *r, const value *old, value *v) {
    graph *g = r->to;
    if (g->status != OK) return;
    if (!v->producer->name) v->producer->name = graph_text(g, old->producer->name);
    if (g->drops_value_names) return;
    if (!v->names.count)
        v->names = graph_copy_names(g, &old->names);
    else
        for (size_t i = 0; i < old->names.count; i++)
            graph_add_name(g, &v->names, old->names.items[i]);
}

bool rewrite_set(rewrite *r, const value *old, value *replacement) {
    r->map[old->id] = replacement;
    pass_on_names(r, old, replacement);
    return true;
}

value *rewrite_get(rewrite *r, const value *old) {
    if (!r->map[old->id] && value_is_constant(old))
        rewrite_set(r, old, graph_add_constant(r->to, old->type, &old->shape, old->storage));
    if (r->map[old->id]) return r->map[old->id];
    if (r->to->status != OK) return graph_fail(r->to, OK);
    return graph_fail(r->to,
                      fail(PARAMETER_MISMATCH,
                           "the graph needs a %s that is not among its inputs or earlier nodes",
                           old->producer->op->name));
}

node *rewrite_copy_with(rewrite *r, const node *n, value *const *in, const attr *attrs) {
    value *few[INPUTS_ON_STACK];
    if (!in) {
        value **mapped =
            n->in_count <= INPUTS_ON_STACK ? few : graph_alloc(r->to, n->in_count, sizeof(void *));
        for (size_t i = 0; mapped && i < n->in_count; i++) mapped[i] = rewrite_get(r, n->in[i]);
        in = mapped;
    }
    node *copy = graph_add_named(r->to, n->op, n->name, in, n->in_count, attrs ? attrs : n->attrs);
    if (r->to->status == OK && copy->out_count != n->out_count)
        graph_fail(r->to, fail(PARAMETER_MISMATCH, "%s would have %zu outputs, expected %zu",
                               n->op->name, copy->out_count, n->out_count));
    for (size_t i = 0; i < n->out_count; i++) rewrite_set(r, n->out[i], node_output(copy, i));
    return copy;
}

node *rewrite_copy(rewrite *r, const node *n) { return rewrite_copy_with(r, n, NULL, NULL); }

void rewrite_nodes(rewrite *r, rewrite_fn visit) {
    for (size_t i = 0; i < r->from->node_count && r->to->status == OK; i++) {
        const node *n = r->from->nodes[i];
        if (!n->live || n->op == &op_parameter || n->op == &op_constant) continue;
        if (!visit || !visit(r, n)) rewrite_copy(r, n);
    }
}

static void describe_port(graph *g, graph_port *port, const graph_port *old) {
    port->names = graph_copy_names(g, &old->names);
    port->layout = graph_text(g, old->layout);
    if ((int)old->dim_names.count == port->value->shape.rank)
        port->dim_names = graph_copy_names(g, &old->dim_names);
}

static const int64_t *copy_bounds(graph *g, const int64_t *bounds, int rank) {
    int64_t *copy = bounds && rank > 0 ? graph_alloc(g, (size_t)rank, sizeof *copy) : NULL;
    for (int i = 0; copy && i < rank; i++) copy[i] = bounds[i];
    return copy;
}

value *rewrite_add_input(rewrite *r, size_t index, const shape *s) {
    graph *g = r->to;
    const graph_port *old = &r->from->inputs[index];
    value *v = graph_add_input(g, old->value->type, s ? s : &old->value->shape, NULL);
    rewrite_set(r, old->value, v);
    if (g->status != OK) return v;
    graph_port *port = &g->inputs[g->input_count - 1];
    describe_port(g, port, old);
    if (!s) {
        port->min_dims = copy_bounds(g, old->min_dims, v->shape.rank);
        port->max_dims = copy_bounds(g, old->max_dims, v->shape.rank);
    }
    return v;
}

void rewrite_add_output(rewrite *r, size_t index, value *v) {
    graph *g = r->to;
    graph_add_output(g, v, NULL);
    if (g->status == OK)
        describe_port(g, &g->outputs[g->output_count - 1], &r->from->outputs[index]);
}

ov_status_e rewrite_begin(rewrite *r, const graph *from, void *context) {
    *r = (rewrite){.from = from, .context = context};
    TRY(graph_create(&r->to));
    r->map = mem_zalloc(from->value_count, sizeof(void *));
    if (!r->map) {
        graph_release(r->to);
        return fail_no_memory();
    }
    r->to->name = graph_text(r->to, from->name);
    r->to->drops_value_names = from->drops_value_names;
    for (size_t i = 0; i < from->info_count; i++) graph_append_info(r->to, &from->info[i]);
    return OK;
}

ov_status_e rewrite_end(rewrite *r, graph **out) {
    const ov_status_e status = graph_take_status(r->to);
    mem_free(r->map);
    if (status == OK)
        graph_count_uses(r->to);
    else
        graph_release(r->to);
    *out = status == OK ? r->to : NULL;
    return status;
}

static ov_status_e end_with_same_outputs(rewrite *r, graph **out) {
    for (size_t i = 0; i < r->from->output_count; i++)
        rewrite_add_output(r, i, rewrite_get(r, r->from->outputs[i].value));
    return rewrite_end(r, out);
}

ov_status_e rewrite_replace(rewrite *r, graph **g) {
    graph *rewritten;
    TRY(end_with_same_outputs(r, &rewritten));
    graph_release(*g);
    *g = rewritten;
    return OK;
}

static ov_status_e visit_all(rewrite *r, const graph *from, rewrite_fn visit, void *context) {
    TRY(rewrite_begin(r, from, context));
    for (size_t i = 0; i < from->input_count; i++) rewrite_add_input(r, i, NULL);
    rewrite_nodes(r, visit);
    return OK;
}

ov_status_e graph_rewrite(const graph *from, rewrite_fn visit, void *context, graph **out) {
    rewrite r;
    *out = NULL;
    TRY(visit_all(&r, from, visit, context));
    return end_with_same_outputs(&r, out);
}

ov_status_e graph_apply(graph **g, rewrite_fn visit, void *context) {
    rewrite r;
    TRY(visit_all(&r, *g, visit, context));
    return rewrite_replace(&r, g);
}

void graph_inline(graph *to, const graph *body, value *const *inputs, value **outputs,
                  rewrite_fn visit, void *context) {
    rewrite r = {.from = body,
                 .to = to,
                 .map = mem_zalloc(body->value_count, sizeof(void *)),
                 .context = context};
    if (!r.map) graph_fail(to, fail_no_memory());
    for (size_t i = 0; r.map && i < body->input_count; i++)
        r.map[body->inputs[i].value->id] = inputs[i];
    if (r.map) rewrite_nodes(&r, visit);
    for (size_t i = 0; i < body->output_count; i++)
        outputs[i] = r.map ? rewrite_get(&r, body->outputs[i].value) : graph_fail(to, OK);
    mem_free(r.map);
}
