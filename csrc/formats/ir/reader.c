/* A whole IR model: its version, ports and rt_info. */
#include <stdio.h>
#include <string.h>

#include "formats/ir/ir.h"
#include "formats/ir/network.h"

enum { MAX_INFO_DEPTH = 32 };

static const char *layout_of(const layer_port *port) {
    FOR_EACH_CHILD(e, xml_child(port->xml, "rt_info"), "attribute") {
        const char *name = xml_get(e, "name"), *layout = xml_get(e, "layout");
        if (name && strcmp(name, "layout") == 0 && layout && strcmp(layout, "[...]") != 0)
            return layout;
    }
    return NULL;
}

/* In version 10, a port also goes by the name of the layer behind it. */
static void add_layer_name(graph *g, const layer *l, size_t output, name_list *names) {
    if (l->reader->version != 10 || !*l->name) return;
    const size_t size = strlen(l->name) + 24;
    char *name = graph_alloc(g, size, 1);
    if (!name) return;
    (void)snprintf(name, size, l->out_count > 1 ? "%s.%zu" : "%s", l->name, output);
    graph_add_name(g, names, name);
}

static ov_status_e add_input(graph *g, const layer *l) {
    element_type type;
    bounded_shape s;
    TRY(read_type(l->data, "element_type", &type));
    TRY(read_shape(l->data, "shape", &s));
    l->out[0] = graph_add_input(g, type, &s.shape, NULL);
    TRY(graph_take_status(g));
    graph_port *port = &g->inputs[g->input_count - 1];
    read_names(g, xml_get(l->outputs[0].xml, "names"), &port->names);
    add_layer_name(g, l, 0, &port->names);
    port->layout = graph_text(g, layout_of(&l->outputs[0]));
    port_set_bounds(g, port, &s);
    return OK;
}

static ov_status_e add_output(graph *g, const layer *l) {
    graph_add_output(g, l->in[0], NULL);
    TRY(graph_take_status(g));
    graph_port *port = &g->outputs[g->output_count - 1];
    const layer_port *input = &l->inputs[0];
    const layer_port *source = &input->source->outputs[input->source_index];
    const char *names = xml_get(l->xml, "output_names");
    read_names(g, names && *names ? names : xml_get(source->xml, "names"), &port->names);
    add_layer_name(g, input->source, input->source_index, &port->names);
    port->layout = graph_text(g, layout_of(input) ? layout_of(input) : layout_of(source));
    return OK;
}

/* An entry is named by its element, or by an attribute where that is no XML name. */
static ov_status_e add_info(graph *g, const xml_element *group, const char **path, size_t depth) {
    for (const xml_element *e = group ? group->children : NULL; e; e = e->next) {
        if (depth == MAX_INFO_DEPTH)
            return fail(NETWORK_NOT_READ, "rt_info is nested more than %d deep", MAX_INFO_DEPTH);
        const char *name = xml_get(e, "name"), *text = xml_get(e, "value");
        path[depth] = name ? name : e->name;
        if (text)
            graph_append_info(g, &(graph_info){{path, depth + 1}, text});
        else
            TRY(add_info(g, e, path, depth + 1));
    }
    return OK;
}

typedef struct reading {
    ir_reader reader;
    const buffer *xml;
    graph *g;
} reading;

static ov_status_e read_root(ir_reader *reader, const xml_element *root) {
    if (!root || strcmp(root->name, "net") != 0)
        return fail(NETWORK_NOT_READ,
                    "the XML's root is <%.100s>, expected the <net> of an IR model",
                    root ? root->name : "");
    TRY(read_int(root, "version", &reader->version));
    if (reader->version != 10 && reader->version != 11)
        return fail(NETWORK_NOT_READ, "the IR version is %" PRId64 ", expected 10 or 11",
                    reader->version);
    FOR_EACH_CHILD(e, xml_child(root, "pre-process"), "channel") {
        if (xml_child(e, "mean"))
            return fail(NOT_IMPLEMENTED, "means in a <pre-process> section are not supported");
    }
    return network_check_support(reader, root);
}

static ov_status_e read_model(void *context) {
    reading *r = context;
    graph *g = r->g;
    const xml_element *root;
    network net;
    TRY(xml_parse(r->xml, "dim", &r->reader.memory, &root));
    TRY(read_root(&r->reader, root));
    TRY(network_read(&r->reader, root, &net));
    for (const layer *l = net.layers; l < net.layers + net.count; l++)
        if (l->role == LAYER_PARAMETER) TRY(layer_blame(l, add_input(g, l)));
    TRY(network_build(&net, g));
    for (const layer *l = net.layers; l < net.layers + net.count; l++)
        if (l->role == LAYER_RESULT) TRY(add_output(g, l));
    if (!g->output_count) return fail(NETWORK_NOT_READ, "the model has no Result layer");
    const char *path[MAX_INFO_DEPTH];
    TRY(add_info(g, xml_child(root, "rt_info"), path, 0));
    g->name = graph_text(g, xml_get(root, "name"));
    TRY(graph_take_status(g));
    graph_count_uses(g);
    return OK;
}

static ov_status_e read_buffers(const buffer *xml, buffer *weights, const char *weights_name,
                                graph **out) {
    reading r = {.reader = {.weights = weights, .weights_name = weights_name}, .xml = xml};
    TRY(graph_create(&r.g));
    const ov_status_e status = in_c_locale(read_model, &r);
    arena_clear(&r.reader.memory);
    for (size_t i = 0; i < REMEMBERED_WEIGHTS; i++) buffer_release(r.reader.remembered[i].slice);
    if (status == OK)
        *out = r.g;
    else
        graph_release(r.g);
    return status == PARAMETER_MISMATCH || status == OUT_OF_BOUNDS ? NETWORK_NOT_READ : status;
}

ov_status_e ir_read(const buffer *xml, buffer *weights, graph **out) {
    *out = NULL;
    return read_buffers(xml, weights, NULL, out);
}

ov_status_e ir_read_file(const char *xml_path, const char *bin_path, graph **out) {
    *out = NULL;
    char *path = weights_path(xml_path, bin_path);
    buffer *xml = NULL, *weights = NULL;
    ov_status_e status = path ? buffer_open(xml_path, &xml) : fail_no_memory();
    if (status == OK) {
        status = buffer_open(path, &weights);
        /* A model with no constants needs no such file. */
        if (status == NOT_FOUND && !(bin_path && *bin_path)) status = OK;
    }
    if (status == OK) status = read_buffers(xml, weights, path, out);
    buffer_release(weights);
    buffer_release(xml);
    mem_free(path);
    return status;
}
