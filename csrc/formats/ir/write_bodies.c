/* Writing If and Loop, whose fixed conventions become port maps. */
#include <string.h>

#include "formats/build.h"
#include "formats/ir/writer.h"
#include "graph/rewrite.h"

static void write_mapping(ir_writer *w, const char *tag, int64_t port, size_t layer,
                          const char *more) {
    write_line(w, tag);
    sink_print(w->xml, " external_port_id=\"%" PRId64 "\" internal_layer_id=\"%zu\"%s />", port,
               layer, more);
}

static void write_body(ir_writer *w, const char *element, const graph *body) {
    open_element(w, element);
    write_network(w, body);
    close_element(w, element);
}

static void write_branch(ir_writer *w, const node *n, const char *name, const char *port_map) {
    const graph *body = attr_body(n, name);
    open_element(w, port_map);
    for (size_t i = 0; i < body->input_count; i++)
        write_mapping(w, "<input", (int64_t)i + 1, i, "");
    for (size_t i = 0; i < n->out_count; i++)
        write_mapping(w, "<output", (int64_t)(n->in_count + i), body->input_count + i, "");
    close_element(w, port_map);
    write_body(w, name, body);
}

/* OpenVINO's bodies have no input for the condition, which holds whenever they run, and its loops
 * concatenate where ours stack. */
static ov_status_e adapt_loop_body(const graph *body, size_t carried, graph **out) {
    rewrite r;
    TRY(rewrite_begin(&r, body, NULL));
    for (size_t i = 0; i < body->input_count; i++)
        if (i != 1) rewrite_add_input(&r, i, NULL);
    rewrite_set(&r, body->inputs[1].value, graph_add_scalar(r.to, BOOLEAN, 1));
    rewrite_nodes(&r, NULL);
    for (size_t i = 0; i < body->output_count; i++) {
        value *v = rewrite_get(&r, body->outputs[i].value);
        graph_add_output(r.to, i > carried ? emit_unsqueeze(r.to, v, 0) : v, NULL);
    }
    return rewrite_end(&r, out);
}

static void write_loop(ir_writer *w, const node *n) {
    const size_t carried = (size_t)attr_int(n, "carried");
    graph *body = NULL;
    sink_fail(w->xml, adapt_loop_body(attr_body(n, "body"), carried, &body));
    if (!body) return;
    const size_t condition = body->input_count;
    open_element(w, "port_map");
    write_mapping(w, "<input", -1, 0, " purpose=\"current_iteration\"");
    for (size_t i = 2; i < n->in_count; i++) write_mapping(w, "<input", (int64_t)i, i - 1, "");
    write_mapping(w, "<output", -1, condition, " purpose=\"execution_condition\"");
    for (size_t i = 0; i < n->out_count; i++)
        write_mapping(
            w, "<output", (int64_t)(n->in_count + i), condition + 1 + i,
            i < carried ? "" : " axis=\"0\" start=\"0\" end=\"-1\" stride=\"1\" part_size=\"1\"");
    close_element(w, "port_map");
    open_element(w, "back_edges");
    for (size_t i = 1; i <= carried; i++) {
        write_line(w, "<edge");
        sink_print(w->xml, " from-layer=\"%zu\" to-layer=\"%zu\" />", condition + i, i);
    }
    close_element(w, "back_edges");
    write_body(w, "body", body);
    graph_release(body);
}

void write_bodies(ir_writer *w, const node *n) {
    if (w->xml->status != OK) return;
    if (strcmp(n->op->name, "If") == 0) {
        write_branch(w, n, "then_body", "then_port_map");
        write_branch(w, n, "else_body", "else_port_map");
    } else if (strcmp(n->op->name, "Loop") == 0) {
        write_loop(w, n);
    }
}
