/* The calls of pyov/builder.h. */
#include "api/pyov_handles.h"
#include "pyov/builder.h"

struct pyov_builder {
    graph *graph;
    bool finished;
};

ov_status_e pyov_builder_create(const char *name, pyov_builder_t **builder) {
    NEED(builder);
    pyov_builder_t *b = mem_zalloc(1, sizeof *b);
    if (!b) return fail_no_memory();
    ov_status_e status = graph_create(&b->graph);
    if (status == OK) {
        b->graph->name = graph_text(b->graph, name);
        status = graph_take_status(b->graph);
    }
    if (status == OK)
        *builder = b;
    else
        pyov_builder_free(b);
    return status;
}

void pyov_builder_free(pyov_builder_t *builder) {
    if (builder) graph_release(builder->graph);
    mem_free(builder);
}

static ov_status_e open_graph(const pyov_builder_t *builder, graph **g) {
    *g = builder->graph;
    return builder->finished ? fail(INVALID_C_PARAM, "the builder has finished its graph") : OK;
}

static ov_status_e hand_over(graph *g, const node *n, const pyov_node_t **added) {
    TRY(graph_take_status(g));
    *added = (const pyov_node_t *)n;
    return OK;
}

static ov_status_e check_array(const void *items, size_t count, const char *what) {
    return items || !count ? OK : fail(INVALID_C_PARAM, "expected %zu %s, got NULL", count, what);
}

static ov_status_e names_import(graph *g, pyov_names_t names, bool gaps, name_list *out) {
    TRY(check_array(names.items, names.count, "names"));
    for (size_t i = 0; i < names.count && !gaps; i++)
        if (!names.items[i]) return fail(INVALID_C_PARAM, "name %zu is NULL", i);
    *out = graph_copy_names(g, &(name_list){(const char **)names.items, names.count});
    return graph_take_status(g);
}

/* Copies the labels of a port that has `rank` axes. */
static ov_status_e port_import(graph *g, const pyov_port_info_t *from, int rank, graph_port *to) {
    TRY(names_import(g, from->names, false, &to->names));
    if (from->dim_names.count == (size_t)rank)
        TRY(names_import(g, from->dim_names, true, &to->dim_names));
    if (!from->layout) return OK;
    ov_layout_t *layout;
    TRY(ov_layout_create(from->layout, &layout));
    to->layout = graph_text(g, layout->text);
    ov_layout_free(layout);
    return graph_take_status(g);
}

ov_status_e pyov_builder_add_input(pyov_builder_t *builder, ov_element_type_e type,
                                   ov_partial_shape_t dims, const pyov_port_info_t *port,
                                   const pyov_node_t **added) {
    NEED(builder, added);
    graph *g;
    bounded_shape s;
    graph_port labels = {0};
    TRY(open_graph(builder, &g));
    TRY(check_element_type(type));
    TRY(partial_shape_import(dims, &s));
    if (port) TRY(port_import(g, port, s.shape.rank, &labels));
    labels.value = graph_add_input(g, type, &s.shape, NULL);
    TRY(graph_take_status(g));
    labels.value->names = labels.names;
    g->inputs[g->input_count - 1] = labels;
    port_set_bounds(g, &g->inputs[g->input_count - 1], &s);
    if (g->status != OK) g->input_count--;
    return hand_over(g, labels.value->producer, added);
}

ov_status_e pyov_builder_add_output(pyov_builder_t *builder, const pyov_port_info_t *port) {
    NEED(builder, port);
    NEED(port->value);
    graph *g;
    graph_port labels = {.value = value_of(port->value)};
    TRY(open_graph(builder, &g));
    TRY(port_import(g, port, labels.value->shape.rank, &labels));
    graph_add_output(g, labels.value, NULL);
    TRY(graph_take_status(g));
    g->outputs[g->output_count - 1] = labels;
    return OK;
}

ov_status_e pyov_builder_add_constant(pyov_builder_t *builder, const ov_tensor_t *elements,
                                      const pyov_node_t **added) {
    NEED(builder, elements, added);
    graph *g;
    const tensor *t = tensor_of(elements);
    TRY(open_graph(builder, &g));
    if (t->type == STRING) return fail(NOT_IMPLEMENTED, "a constant cannot hold strings");
    return hand_over(g, graph_add_data(g, t->type, &t->shape, t->data)->producer, added);
}

static ov_status_e attr_import(const pyov_attr_t *from, attr *to) {
    NEED(from->name);
    *to = (attr){.name = from->name, .kind = (attr_kind)from->kind};
    switch (from->kind) {
    case PYOV_ATTR_INT:
    case PYOV_ATTR_BOOL:
    case PYOV_ATTR_TYPE: to->integer = from->integer; return OK;
    case PYOV_ATTR_REAL: to->real = from->real; return OK;
    case PYOV_ATTR_TEXT:
        NEED(from->text);
        to->text = from->text;
        return OK;
    case PYOV_ATTR_INTS:
        to->ints = from->ints;
        to->count = from->count;
        return check_array(from->ints, from->count, "integers");
    case PYOV_ATTR_REALS:
        to->reals = from->reals;
        to->count = from->count;
        return check_array(from->reals, from->count, "reals");
    case PYOV_ATTR_GRAPH:
        NEED(from->body);
        to->body = graph_of(from->body);
        return OK;
    }
    return fail(INVALID_C_PARAM, "the attribute \"%s\" has the unknown kind %d", from->name,
                (int)from->kind);
}

static ov_status_e add_node(graph *g, const op_def *op, const pyov_value_t *const *inputs,
                            size_t input_count, const attr *attrs, const pyov_node_t **added) {
    TRY(check_array(inputs, input_count, "inputs"));
    node *n;
    if (op_is_composite(op))
        TRY(composite_add(g, op, (value *const *)inputs, input_count, attrs, &n));
    else
        n = graph_add(g, op, (value *const *)inputs, input_count, attrs);
    return hand_over(g, n, added);
}

ov_status_e add_public_node(graph *g, const char *op, const pyov_value_t *const *inputs,
                            size_t input_count, const pyov_attr_t *attrs, size_t attr_count,
                            const pyov_node_t **added) {
    op_def room;
    const op_def *definition;
    TRY(op_find_public(op, &room, &definition));
    TRY(check_array(attrs, attr_count, "attributes"));
    attr *list = attr_count < SIZE_MAX ? mem_zalloc(attr_count + 1, sizeof *list) : NULL;
    if (!list) return fail_no_memory();
    ov_status_e status = OK;
    for (size_t i = 0; i < attr_count && status == OK; i++)
        status = attr_import(&attrs[i], &list[i]);
    if (status == OK) status = add_node(g, definition, inputs, input_count, list, added);
    mem_free(list);
    return status;
}

ov_status_e pyov_builder_add_node(pyov_builder_t *builder, const char *op,
                                  const pyov_value_t *const *inputs, size_t input_count,
                                  const pyov_attr_t *attrs, size_t attr_count,
                                  const pyov_node_t **added) {
    NEED(builder, op, added);
    graph *g;
    TRY(open_graph(builder, &g));
    return add_public_node(g, op, inputs, input_count, attrs, attr_count, added);
}

ov_status_e pyov_builder_copy_node(pyov_builder_t *builder, const pyov_node_t *original,
                                   const pyov_value_t *const *inputs, size_t input_count,
                                   const pyov_node_t **added) {
    NEED(builder, original, added);
    graph *g;
    const node *n = node_of(original);
    TRY(open_graph(builder, &g));
    if (n->op == &op_parameter) return fail(INVALID_C_PARAM, "an input is added, not copied");
    if (n->op != &op_constant) return add_node(g, n->op, inputs, input_count, n->attrs, added);
    const value *v = n->out[0];
    return hand_over(g, graph_add_constant(g, v->type, &v->shape, v->storage)->producer, added);
}

/* Hands on the known elements of a value that is partly known, such as a shape. */
static ov_status_e copy_known_elements(const value *from, value *to) {
    const size_t count = value_count(from);
    int64_t *ints = mem_alloc(count, sizeof *ints);
    if (!ints) return fail_no_memory();
    for (size_t i = 0; i < count; i++)
        if (!value_int_at(from, i, &ints[i])) ints[i] = NOT_KNOWN;
    const ov_status_e status = value_set_ints(to, ints);
    mem_free(ints);
    return status;
}

ov_status_e pyov_builder_add_stand_in(pyov_builder_t *builder, const pyov_value_t *original,
                                      const pyov_value_t **added) {
    NEED(builder, original, added);
    graph *g;
    const value *v = value_of(original);
    TRY(open_graph(builder, &g));
    value *copy = v->storage ? graph_add_constant(g, v->type, &v->shape, v->storage)
                  : v->data  ? graph_add_data(g, v->type, &v->shape, v->data)
                             : graph_add_input(g, v->type, &v->shape, NULL);
    TRY(graph_take_status(g));
    if (v->partial && !value_is_constant(copy)) TRY(copy_known_elements(v, copy));
    *added = (const pyov_value_t *)copy;
    return OK;
}

static ov_status_e open_owner(const pyov_builder_t *builder, const node *n, graph **g) {
    TRY(open_graph(builder, g));
    return n->graph == *g ? OK : fail(INVALID_C_PARAM, "the node is not this builder's");
}

ov_status_e pyov_builder_name_node(pyov_builder_t *builder, const pyov_node_t *named,
                                   const char *name) {
    NEED(builder, named, name);
    graph *g;
    TRY(open_owner(builder, node_of(named), &g));
    const char *copy = graph_text(g, name);
    node *n = node_of(named), *last = n->out[0]->producer; /* another node, in a composite */
    if (copy) n->name = copy;
    if (copy && !last->name) last->name = copy;
    return graph_take_status(g);
}

ov_status_e pyov_builder_name_value(pyov_builder_t *builder, const pyov_value_t *named,
                                    const char *name) {
    NEED(builder, named, name);
    graph *g;
    TRY(open_owner(builder, value_of(named)->producer, &g));
    graph_add_name(g, &value_of(named)->names, name);
    return graph_take_status(g);
}

ov_status_e pyov_builder_set_rt_info(pyov_builder_t *builder, const pyov_rt_info_t *entry) {
    NEED(builder, entry);
    NEED(entry->text);
    graph *g;
    name_list path;
    TRY(open_graph(builder, &g));
    if (!entry->path.count) return fail(INVALID_C_PARAM, "an rt_info path needs at least one key");
    TRY(names_import(g, entry->path, false, &path));
    graph_set_info(g, path.items, path.count, entry->text);
    return graph_take_status(g);
}

ov_status_e pyov_builder_finish(pyov_builder_t *builder, pyov_graph_t **result) {
    NEED(builder, result);
    graph *g;
    TRY(open_graph(builder, &g));
    graph_count_uses(g);
    TRY(outputs_derive_bounds(g));
    builder->finished = true;
    *result = (pyov_graph_t *)graph_retain(g);
    return OK;
}
