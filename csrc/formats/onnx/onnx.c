/* The model as a whole: whether it can run, its ports and its metadata. */
#include "formats/onnx/onnx.h"

#include <stdio.h>
#include <string.h>

#include "formats/onnx/scope.h"

/* Lowering may take this many bytes, and so many more for each node and name in the file. */
enum { BASIC_WORK = 32 << 20, WORK_FOR_NODE = 64 << 10, WORK_FOR_SYMBOL = 1 << 10 };

typedef struct missing_ops {
    char text[ERROR_CAPACITY - 256];
    size_t length, count, listed;
} missing_ops;

static void add_missing(missing_ops *missing, symbol *op) {
    op->reported = true;
    missing->count++;
    const size_t room = sizeof missing->text - missing->length;
    if (min_size(op->length, 100) + sizeof ", " > room) return;
    missing->length += (size_t)snprintf(missing->text + missing->length, room, "%s%.100s",
                                        missing->listed++ ? ", " : "", op->text);
}

/* What lies deeper than the limit is refused when it is lowered. */
static void find_missing(const onnx_graph *source, int depth, missing_ops *missing) {
    for (size_t i = 0; depth <= MAX_NESTING && i < source->order.count; i++) {
        const onnx_node *n = source->order.items[i];
        onnx_function *fn = n->op->function;
        if (fn && !fn->checked) {
            fn->checked = true;
            find_missing(&fn->body, depth + 1, missing);
        }
        if (!fn && !n->op->reported && !find_lowering(n->op)) add_missing(missing, n->op);
        for (size_t k = 0; k < n->attrs.count; k++)
            if (n->attrs.items[k].graph) find_missing(n->attrs.items[k].graph, depth + 1, missing);
    }
}

static ov_status_e check_ops(const onnx_model *m) {
    missing_ops missing = {0};
    find_missing(m->graph, 0, &missing);
    if (!missing.count) return OK;
    return fail(NOT_IMPLEMENTED, "the model uses %zu op%s that %s not supported: %s%s",
                missing.count, missing.count > 1 ? "s" : "", missing.count > 1 ? "are" : "is",
                missing.text, missing.listed < missing.count ? ", ..." : "");
}

static void name_dims(graph *g, graph_port *port, const onnx_port *source) {
    const int rank = port->value->shape.rank;
    const size_t count = source->dim_names.count;
    bool any = false;
    for (size_t i = 0; i < count; i++) any |= source->dim_names.items[i] != NULL;
    if (!any || count > MAX_RANK || (rank != UNKNOWN && (size_t)rank != count)) return;
    const char *names[MAX_RANK];
    for (size_t i = 0; i < count; i++)
        names[i] = source->dim_names.items[i] ? source->dim_names.items[i]->text : NULL;
    port->dim_names = graph_copy_names(g, &(name_list){names, count});
}

static ov_status_e add_input(scope *s, const onnx_port *port) {
    if (!port->name) return fail(NETWORK_NOT_READ, "it has no name");
    if (port->name->binding) return fail(NETWORK_NOT_READ, "it is declared twice");
    if (port->kind)
        return fail(NOT_IMPLEMENTED, "it is %s; only tensors are supported", port->kind);
    element_type type;
    shape dims = SHAPE_UNRANKED;
    TRY(onnx_element_type(port->data_type, &type));
    if (port->ranked) TRY(shape_from_dims((int64_t)port->dims.count, port->dims.items, &dims));
    graph *g = s->g;
    value *v = graph_add_input(g, type, &dims, port->name->text);
    if (g->status != OK) return graph_take_status(g);
    name_dims(g, &g->inputs[g->input_count - 1], port);
    graph_add_name(g, &v->names, port->name->text);
    v->producer->name = graph_text(g, port->name->text);
    scope_bind(s, port->name, (item){.tensor = v});
    return graph_take_status(g);
}

static ov_status_e add_inputs(scope *s, const onnx_graph *source) {
    for (size_t i = 0; i < source->inputs.count; i++) {
        const onnx_port *port = &source->inputs.items[i];
        const ov_status_e status = add_input(s, port);
        if (status != OK) return fail_within(status, "input '%.200s'", symbol_text(port->name));
    }
    return OK;
}

static ov_status_e add_output(graph *g, const onnx_port *port, item result) {
    if (!port->name) return fail(NETWORK_NOT_READ, "an output has no name");
    if (!result.tensor)
        return fail(NOT_IMPLEMENTED, "output '%.200s' is %s; only tensors are supported",
                    port->name->text, result.sequence ? "a sequence" : "an empty optional");
    graph_add_output(g, result.tensor, port->name->text);
    if (g->status == OK) name_dims(g, &g->outputs[g->output_count - 1], port);
    return graph_take_status(g);
}

static void add_info(graph *g, const char *section, const char *key, const char *text) {
    const char *path[] = {section, key};
    graph_append_info(g, &(graph_info){{path, 2}, text});
}

static void add_metadata(const onnx_model *m, graph *g) {
    const struct {
        const char *key;
        const symbol *text;
    } fields[] = {
        {"producer_name", m->producer_name},
        {"producer_version", m->producer_version},
        {"domain", m->domain},
        {"doc_string", m->doc},
        {"graph_name", m->graph->name},
        {"graph_doc_string", m->graph->doc},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].text) add_info(g, "onnx", fields[i].key, fields[i].text->text);
    char version[24];
    (void)snprintf(version, sizeof version, "%" PRId64, m->model_version);
    if (m->has_model_version) add_info(g, "onnx", "model_version", version);
    for (size_t i = 0; i < m->metadata.count; i++) {
        const onnx_entry *entry = &m->metadata.items[i];
        if (!entry->key || entry->key->is_key) continue;
        entry->key->is_key = true;
        add_info(g, "framework", entry->key->text, symbol_text(entry->text));
    }
    if (m->graph->name) g->name = graph_text(g, m->graph->name->text);
}

static ov_status_e read_model(onnx_model *m, graph *g) {
    TRY(model_parse(m));
    TRY(check_ops(m));
    m->work_left = BASIC_WORK + m->node_count * WORK_FOR_NODE + m->symbol_count * WORK_FOR_SYMBOL;
    const onnx_graph *source = m->graph;
    scope top = {.model = m, .g = g, .opset = m->opset};
    TRY(add_inputs(&top, source));
    item *results = scope_alloc(&top, source->outputs.count, sizeof *results);
    if (!results) return graph_take_status(g);
    scope_lower(&top, source, results);
    TRY(graph_take_status(g));
    for (size_t i = 0; i < source->outputs.count; i++)
        TRY(add_output(g, &source->outputs.items[i], results[i]));
    add_metadata(m, g);
    graph_count_uses(g);
    return graph_take_status(g);
}

ov_status_e onnx_read(buffer *file, const char *path, graph **out) {
    TRY(graph_create(out));
    onnx_model m = {.wire = {.file = file}, .path = path};
    const ov_status_e status = read_model(&m, *out);
    model_clear(&m);
    if (status == OK) return OK;
    graph_release(*out);
    *out = NULL;
    const bool kept = status == NOT_IMPLEMENTED || status == NOT_ALLOCATED || status == NOT_FOUND;
    return kept ? status : NETWORK_NOT_READ;
}
