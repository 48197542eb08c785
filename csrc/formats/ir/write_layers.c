/* Writing a graph as layers and edges. Nothing here knows any op but by its definition. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/ir/dialect.h"
#include "formats/ir/weights.h"
#include "formats/ir/writer.h"

typedef struct layer_label {
    const char *name;
    size_t id;
} layer_label;

typedef struct graph_writer {
    ir_writer *w;
    const graph *g;
    arena memory;
    layer_label *labels;      /* by node id */
    const graph_port **ports; /* by value id: the first port that a value is, or NULL */
    bool *compressed;         /* by value id; such a constant's Const has the id before its own */
} graph_writer;

static bool is_written(const node *n) { return n->live && n->op != &op_parameter; }

static int compare_labels(const void *a, const void *b) {
    const layer_label *x = *(const layer_label *const *)a, *y = *(const layer_label *const *)b;
    const int order = strcmp(x->name, y->name);
    return order ? order : (x->id > y->id) - (x->id < y->id);
}

static ov_status_e append_id(arena *memory, layer_label *label) {
    const size_t size = strlen(label->name) + 24;
    char *name = arena_alloc(memory, size, 1);
    if (!name) return fail_no_memory();
    (void)snprintf(name, size, "%s_%zu", label->name, label->id);
    label->name = name;
    return OK;
}

/* OpenVINO wants the names to differ. The first layer with a name keeps it. */
static ov_status_e make_distinct(arena *memory, layer_label **labels, size_t count) {
    for (bool renamed = true; renamed;) {
        renamed = false;
        qsort(labels, count, sizeof(layer_label *), compare_labels);
        for (size_t i = count; i-- > 1;) {
            if (strcmp(labels[i]->name, labels[i - 1]->name) != 0) continue;
            TRY(append_id(memory, labels[i]));
            renamed = true;
        }
    }
    return OK;
}

static ov_status_e label_layers(graph_writer *gw) {
    const graph *g = gw->g;
    layer_label **used = arena_alloc(&gw->memory, g->node_count, sizeof(layer_label *));
    if (!used) return fail_no_memory();
    size_t count = 0, id = g->input_count + g->output_count;
    for (size_t i = 0; i < g->input_count; i++) {
        const node *n = g->inputs[i].value->producer;
        const name_list *names = &g->inputs[i].names;
        used[count++] = &gw->labels[n->id];
        gw->labels[n->id] = (layer_label){n->name        ? n->name
                                          : names->count ? names->items[0]
                                                         : "Parameter",
                                          i};
    }
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (!is_written(n)) continue;
        id += gw->compressed[n->out[0]->id];
        used[count++] = &gw->labels[i];
        gw->labels[i] = (layer_label){n->name ? n->name : n->op->name, id++};
        if (!n->name) TRY(append_id(&gw->memory, &gw->labels[i]));
    }
    return make_distinct(&gw->memory, used, count);
}

/* An `opset` of 0 stands for our own version. */
static void open_layer(ir_writer *w, const layer_label *label, const char *suffix, const char *type,
                       int opset) {
    write_line(w, "<layer");
    sink_print(w->xml, " id=\"%zu\" name=\"", label->id);
    xml_escape(w->xml, label->name, strlen(label->name));
    sink_print(w->xml, "%s\" type=\"%s\"", suffix, type);
    if (opset)
        sink_print(w->xml, " version=\"opset%d\"", opset);
    else
        xml_attribute(w->xml, "version", OWN_VERSION);
    w->depth++;
}

static void write_precision(sink *out, element_type type) {
    static const char *const special[TYPE_COUNT] = {[DYNAMIC] = "UNSPECIFIED",
                                                    [BOOLEAN] = "BOOL",
                                                    [F16] = "FP16",
                                                    [F32] = "FP32",
                                                    [F64] = "FP64",
                                                    [U1] = "BIN"};
    char name[16];
    (void)snprintf(name, sizeof name, "%s", special[type] ? special[type] : type_name(type));
    for (char *c = name; *c; c++) *c = (char)toupper(*c);
    xml_attribute(out, "precision", name);
}

/* `port`, if given, adds its names and its layout. */
static void write_port(ir_writer *w, size_t id, element_type type, const shape *s,
                       const name_list *names, const graph_port *port) {
    write_line(w, "<port");
    sink_print(w->xml, " id=\"%zu\"", id);
    write_precision(w->xml, type);
    if (names) write_names(w->xml, "names", port ? &port->names : names, port ? names : NULL);
    sink_write(w->xml, ">", 1);
    for (int i = 0; i < s->rank; i++) sink_print(w->xml, "<dim>%" PRId64 "</dim>", s->dims[i]);
    if (port && port->layout) {
        sink_print(w->xml, "<rt_info><attribute name=\"layout\" version=\"0\"");
        xml_attribute(w->xml, "layout", port->layout);
        sink_print(w->xml, " /></rt_info>");
    }
    sink_print(w->xml, "</port>");
}

static void write_outputs(const graph_writer *gw, const node *n, size_t first_id) {
    static const name_list none = {0};
    open_element(gw->w, "output");
    for (size_t i = 0; i < n->out_count; i++) {
        const value *v = n->out[i];
        const graph_port *port = gw->ports[v->id];
        const bool port_alone = n->op == &op_parameter && port->names.count;
        write_port(gw->w, first_id + i, v->type, &v->shape, port_alone ? &none : &v->names, port);
    }
    close_element(gw->w, "output");
}

static void write_only_port(ir_writer *w, const char *side, element_type type, const shape *s) {
    open_element(w, side);
    write_port(w, 0, type, s, NULL, NULL);
    close_element(w, side);
}

static void write_parameter(const graph_writer *gw, const graph_port *port) {
    ir_writer *w = gw->w;
    const value *v = port->value;
    open_layer(w, &gw->labels[v->producer->id], "", "Parameter", 1);
    sink_write(w->xml, ">", 1);
    write_line(w, "<data");
    write_shape(w->xml, &v->shape, port);
    sink_print(w->xml, " element_type=\"%s\" />", type_name(v->type));
    write_outputs(gw, v->producer, 0);
    close_element(w, "layer");
}

/* This keeps OpenVINO from widening the weights before it needs them. */
static void write_decompression(ir_writer *w) {
    write_line(w, "<rt_info><attribute name=\"decompression\" version=\"0\" /></rt_info>");
}

static ov_status_e write_constant(const graph_writer *gw, const node *n) {
    ir_writer *w = gw->w;
    const value *v = n->out[0];
    const bool as_f16 = gw->compressed[v->id];
    const layer_label *label = &gw->labels[n->id];
    if (v->type == STRING) return fail(NOT_IMPLEMENTED, "constants of strings cannot be saved");
    uint64_t offset;
    size_t size;
    TRY(weights_store(w->bin, &w->blocks, v, as_f16, &offset, &size));
    open_layer(w, &(layer_label){label->name, label->id - as_f16}, as_f16 ? "_compressed" : "",
               "Const", 1);
    sink_write(w->xml, ">", 1);
    write_line(w, "<data");
    xml_attribute(w->xml, "element_type", type_name(as_f16 ? F16 : v->type));
    write_shape(w->xml, &v->shape, NULL);
    sink_print(w->xml, " offset=\"%" PRIu64 "\" size=\"%zu\" />", offset, size);
    if (as_f16) {
        write_only_port(w, "output", F16, &v->shape);
        close_element(w, "layer");
        open_layer(w, label, "", "Convert", 1);
        sink_write(w->xml, ">", 1);
        write_line(w, "<data");
        sink_print(w->xml, " destination_type=\"%s\" />", type_name(v->type));
        write_decompression(w);
        write_only_port(w, "input", F16, &v->shape);
    }
    write_outputs(gw, n, as_f16);
    close_element(w, "layer");
    return OK;
}

static bool decompresses(const node *n) {
    return strcmp(n->op->name, "Convert") == 0 && value_is_constant(n->in[0]) &&
           (n->in[0]->type == F16 || n->in[0]->type == BF16) && n->out[0]->type == F32;
}

static ov_status_e write_operation(const graph_writer *gw, const node *n) {
    ir_writer *w = gw->w;
    if (n->op->flags & OP_INTERNAL)
        return fail(NOT_IMPLEMENTED, "IR has no operation for %s", n->op->name);
    open_layer(w, &gw->labels[n->id], "", n->op->name, dialect_is_own(n) ? 0 : n->op->opset);
    sink_write(w->xml, ">", 1);
    if (n->attrs && !node_has_bodies(n)) {
        write_line(w, "<data");
        for (const attr *a = n->attrs; a->name; a++) write_attr(w->xml, a);
        sink_write(w->xml, " />", 3);
    }
    if (decompresses(n)) write_decompression(w);
    open_element(w, "input");
    for (size_t i = 0; i < n->in_count; i++)
        write_port(w, i, n->in[i]->type, &n->in[i]->shape, NULL, NULL);
    close_element(w, "input");
    write_outputs(gw, n, n->in_count);
    write_bodies(w, n);
    close_element(w, "layer");
    return OK;
}

static void write_result(const graph_writer *gw, size_t index) {
    ir_writer *w = gw->w;
    const graph_port *port = &gw->g->outputs[index];
    const value *v = port->value;
    const char *name = port->names.count ? port->names.items[0] : gw->labels[v->producer->id].name;
    open_layer(w, &(layer_label){name, gw->g->input_count + index}, "/sink_port_0", "Result", 1);
    write_names(w->xml, "output_names", &port->names, NULL);
    sink_write(w->xml, ">", 1);
    open_element(w, "input");
    write_port(w, 0, v->type, &v->shape, NULL, port == gw->ports[v->id] ? NULL : port);
    close_element(w, "input");
    close_element(w, "layer");
}

static void write_edge(ir_writer *w, size_t from, size_t from_port, size_t to, size_t to_port) {
    write_line(w, "<edge");
    sink_print(w->xml, " from-layer=\"%zu\" from-port=\"%zu\" to-layer=\"%zu\" to-port=\"%zu\" />",
               from, from_port, to, to_port);
}

static void write_use(const graph_writer *gw, const value *v, size_t to, size_t to_port) {
    write_edge(gw->w, gw->labels[v->producer->id].id,
               v->producer->in_count + gw->compressed[v->id] + v->port, to, to_port);
}

static void write_edges(const graph_writer *gw) {
    const graph *g = gw->g;
    open_element(gw->w, "edges");
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (!is_written(n)) continue;
        const size_t id = gw->labels[i].id;
        if (gw->compressed[n->out[0]->id]) write_edge(gw->w, id - 1, 0, id, 0);
        for (size_t j = 0; j < n->in_count; j++) write_use(gw, n->in[j], id, j);
    }
    for (size_t i = 0; i < g->output_count; i++)
        write_use(gw, g->outputs[i].value, g->input_count + i, 0);
    close_element(gw->w, "edges");
}

static ov_status_e write_graph(graph_writer *gw) {
    const graph *g = gw->g;
    gw->labels = arena_alloc(&gw->memory, g->node_count, sizeof *gw->labels);
    gw->ports = arena_alloc(&gw->memory, g->value_count, sizeof(graph_port *));
    gw->compressed = arena_alloc(&gw->memory, g->value_count, sizeof *gw->compressed);
    if (!gw->labels || !gw->ports || !gw->compressed) return fail_no_memory();
    for (size_t i = g->output_count; i--;) gw->ports[g->outputs[i].value->id] = &g->outputs[i];
    for (size_t i = g->input_count; i--;) gw->ports[g->inputs[i].value->id] = &g->inputs[i];
    if (gw->w->compress) TRY(weights_choose_compressed(g, gw->compressed));
    TRY(label_layers(gw));
    open_element(gw->w, "layers");
    for (size_t i = 0; i < g->input_count; i++) write_parameter(gw, &g->inputs[i]);
    for (size_t i = 0; i < g->node_count && gw->w->xml->status == OK; i++) {
        const node *n = g->nodes[i];
        if (is_written(n))
            TRY(n->op == &op_constant ? write_constant(gw, n) : write_operation(gw, n));
    }
    for (size_t i = 0; i < g->output_count; i++) write_result(gw, i);
    close_element(gw->w, "layers");
    write_edges(gw);
    return OK;
}

void write_network(ir_writer *w, const graph *g) {
    if (w->xml->status != OK) return;
    graph *plain;
    sink_fail(w->xml, dialect_spell_out(g, &plain));
    graph_writer gw = {.w = w, .g = plain};
    if (plain) sink_fail(w->xml, write_graph(&gw));
    arena_clear(&gw.memory);
    graph_release(plain);
}
