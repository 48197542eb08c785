/* The calls of pyov/graph.h. */
#include "api/pyov_handles.h"
#include "graph/variables.h"

_Static_assert((int)PYOV_ATTR_INT == (int)ATTR_INT && (int)PYOV_ATTR_GRAPH == (int)ATTR_GRAPH,
               "the public kinds of attribute are the internal ones");

static pyov_names_t names_export(name_list list) { return (pyov_names_t){list.items, list.count}; }

static size_t attr_total(const attr *list) {
    size_t count = 0;
    while (list && list[count].name) count++;
    return count;
}

static ov_status_e attr_export(const attr *list, size_t index, pyov_attr_t *out) {
    TRY(check_index(index, attr_total(list), "attribute"));
    const attr *a = &list[index];
    *out = (pyov_attr_t){.name = a->name,
                         .kind = (pyov_attr_kind_e)a->kind,
                         .required = a->required,
                         .count = a->kind == ATTR_TEXT ? 0 : a->count};
    switch (a->kind) {
    case ATTR_REAL: out->real = a->real; break;
    case ATTR_TEXT: out->text = a->text; break;
    case ATTR_INTS: out->ints = a->ints; break;
    case ATTR_REALS: out->reals = a->reals; break;
    case ATTR_GRAPH: out->body = (const pyov_graph_t *)a->body; break;
    default: out->integer = a->integer;
    }
    return OK;
}

static pyov_op_info_t op_describe(const op_def *op) {
    return (pyov_op_info_t){op->name, op->opset, op->min_inputs, op->max_inputs,
                            attr_total(op->attrs)};
}

static bool op_is_public(const op_def *op) {
    return !(op->flags & OP_INTERNAL) && op != &op_parameter && op != &op_constant;
}

ov_status_e op_find_public(const char *name, op_def *room, const op_def **op) {
    *op = op_find(name);
    if (*op && op_is_public(*op)) return OK;
    *op = room;
    if (composite_find(name, room)) return OK;
    return fail(NOT_IMPLEMENTED, "the op \"%s\" is not supported", name);
}

/* Counts the public ops, and describes the one at `index` if there is one. */
static size_t walk_ops(size_t index, pyov_op_info_t *info) {
    size_t total, count = 0;
    const op_def *const *ops = op_list(&total);
    for (size_t i = 0; i < total; i++)
        if (op_is_public(ops[i]) && count++ == index) *info = op_describe(ops[i]);
    op_def composite;
    for (size_t i = 0; composite_get(i, &composite); i++)
        if (count++ == index) *info = op_describe(&composite);
    return count;
}

size_t pyov_op_count(void) { return walk_ops(0, &(pyov_op_info_t){0}); }

ov_status_e pyov_op_get(size_t index, pyov_op_info_t *info) {
    NEED(info);
    return check_index(index, walk_ops(index, info), "op");
}

ov_status_e pyov_op_find(const char *name, pyov_op_info_t *info) {
    NEED(name, info);
    op_def room;
    const op_def *op;
    TRY(op_find_public(name, &room, &op));
    *info = op_describe(op);
    return OK;
}

ov_status_e pyov_op_get_attr(const char *name, size_t index, pyov_attr_t *result) {
    NEED(name, result);
    op_def room;
    const op_def *op;
    TRY(op_find_public(name, &room, &op));
    return attr_export(op->attrs, index, result);
}

ov_status_e pyov_model_get_graph(const ov_model_t *model, pyov_graph_t **result) {
    NEED(model, result);
    *result = (pyov_graph_t *)graph_retain(model->graph);
    return OK;
}

ov_status_e pyov_compiled_model_get_graph(const ov_compiled_model_t *compiled,
                                          pyov_graph_t **result) {
    NEED(compiled, result);
    return pyov_model_get_graph(compiled->ports, result);
}

void pyov_graph_free(pyov_graph_t *handle) { graph_release(graph_of(handle)); }

ov_status_e pyov_model_create(const pyov_graph_t *handle, ov_model_t **model) {
    NEED(handle, model);
    /* Not model_wrap, which counts uses again while other threads may be reading them. */
    ov_model_t *made = mem_zalloc(1, sizeof *made);
    if (!made) return fail_no_memory();
    made->graph = graph_retain(graph_of(handle));
    atomic_init(&made->references, 1);
    *model = made;
    return OK;
}

ov_status_e pyov_model_set_graph(ov_model_t *model, const pyov_graph_t *handle) {
    NEED(model, handle);
    graph *old = model->graph;
    model->graph = graph_retain(graph_of(handle));
    model->generation++;
    graph_release(old);
    return OK;
}

ov_status_e pyov_graph_get_info(const pyov_graph_t *handle, pyov_graph_info_t *info) {
    NEED(handle, info);
    const graph *g = graph_of(handle);
    *info = (pyov_graph_info_t){g->name,         g->node_count, g->input_count,
                                g->output_count, g->info_count, variables_count(g, &op_assign)};
    return OK;
}

ov_status_e pyov_graph_get_node(const pyov_graph_t *handle, size_t index,
                                const pyov_node_t **result) {
    NEED(handle, result);
    TRY(check_index(index, graph_of(handle)->node_count, "node"));
    *result = (const pyov_node_t *)graph_of(handle)->nodes[index];
    return OK;
}

static ov_status_e port_describe(const graph *g, port_side side, size_t index,
                                 pyov_port_info_t *info) {
    TRY(port_check_index(g, side, index));
    const graph_port *port = &side_ports(g, side)[index];
    *info = (pyov_port_info_t){.value = (const pyov_value_t *)port->value,
                               .names = names_export(port->names),
                               .dim_names = names_export(port->dim_names),
                               .layout = port->layout,
                               .min_dims = port->min_dims,
                               .max_dims = port->max_dims};
    return OK;
}

ov_status_e pyov_graph_get_input(const pyov_graph_t *handle, size_t index, pyov_port_info_t *info) {
    NEED(handle, info);
    return port_describe(graph_of(handle), SIDE_INPUT, index, info);
}

ov_status_e pyov_graph_get_output(const pyov_graph_t *handle, size_t index,
                                  pyov_port_info_t *info) {
    NEED(handle, info);
    return port_describe(graph_of(handle), SIDE_OUTPUT, index, info);
}

ov_status_e pyov_graph_get_rt_info(const pyov_graph_t *handle, size_t index, pyov_rt_info_t *info) {
    NEED(handle, info);
    const graph *g = graph_of(handle);
    TRY(check_index(index, g->info_count, "rt_info entry"));
    *info = (pyov_rt_info_t){names_export(g->info[index].path), g->info[index].text};
    return OK;
}

ov_status_e pyov_node_get_info(const pyov_node_t *handle, pyov_node_info_t *info) {
    NEED(handle, info);
    const node *n = node_of(handle);
    *info = (pyov_node_info_t){.name = n->name,
                               .op = op_describe(n->op),
                               .index = n->id,
                               .live = n->live,
                               .inputs = (const pyov_value_t *const *)n->in,
                               .outputs = (const pyov_value_t *const *)n->out,
                               .input_count = n->in_count,
                               .output_count = n->out_count};
    return OK;
}

ov_status_e pyov_node_get_attr(const pyov_node_t *handle, size_t index, pyov_attr_t *result) {
    NEED(handle, result);
    return attr_export(node_of(handle)->attrs, index, result);
}

ov_status_e pyov_value_get_info(const pyov_value_t *handle, pyov_value_info_t *info) {
    NEED(handle, info);
    const value *v = value_of(handle);
    *info = (pyov_value_info_t){.type = v->type,
                                .rank = v->shape.rank,
                                .dims = v->shape.dims,
                                .names = names_export(v->names),
                                .producer = (const pyov_node_t *)v->producer,
                                .producer_index = v->producer->id,
                                .port = v->port};
    return OK;
}

ov_status_e pyov_value_get_tensor(const pyov_value_t *handle, ov_tensor_t **result) {
    NEED(handle, result);
    const value *v = value_of(handle);
    if (!value_is_constant(v))
        return fail(PARAMETER_MISMATCH, "expected a constant, got %s", v->producer->op->name);
    const void *data;
    tensor *t;
    TRY(value_fetch(v, &data));
    TRY(tensor_wrap(v->type, &v->shape, (void *)data, v->storage, &t));
    *result = tensor_handle(t);
    return OK;
}
