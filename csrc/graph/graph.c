/* A graph's life, names and ports. */
#include "graph/graph.h"

#include <string.h>

#include "graph/variables.h"

static const op_def op_placeholder = {.name = "Placeholder"};

enum { PLACEHOLDER_PORTS = 8 };

typedef struct placeholder {
    node node;
    value value;
    value *ports[PLACEHOLDER_PORTS];
} placeholder;

ov_status_e graph_create(graph **out) {
    struct {
        graph graph;
        placeholder placeholder;
    } *both = mem_zalloc(1, sizeof *both);
    *out = NULL;
    if (!both) return fail_no_memory();
    placeholder *p = &both->placeholder;
    for (size_t i = 0; i < PLACEHOLDER_PORTS; i++) p->ports[i] = &p->value;
    p->node = (node){.op = &op_placeholder,
                     .graph = &both->graph,
                     .in = p->ports,
                     .out = p->ports,
                     .out_count = 1};
    p->value.shape.rank = UNKNOWN;
    p->value.producer = &p->node;
    both->graph.placeholder = p;
    both->graph.references = 1;
    *out = &both->graph;
    return OK;
}

graph *graph_retain(graph *g) {
    if (g) g->references++;
    return g;
}

void graph_release(graph *g) {
    if (!g || --g->references) return;
    arena_clear(&g->memory);
    mem_free(g->nodes);
    mem_free(g->inputs);
    mem_free(g->outputs);
    mem_free(g->info);
    mem_free(g);
}

value *graph_fail(graph *g, ov_status_e status) {
    if (g->status == OK && status != OK) {
        g->status = status;
        /* Code that goes on with placeholders may well fail again, and set another message. */
        const char *message = error_message();
        g->failure = arena_text(&g->memory, message, strlen(message));
    }
    return &g->placeholder->value;
}

ov_status_e graph_take_status(graph *g) {
    const ov_status_e status = g->status;
    g->status = OK;
    return status != OK && g->failure ? fail(status, "%s", g->failure) : status;
}

void *graph_alloc(graph *g, size_t count, size_t size) {
    void *items = arena_alloc(&g->memory, count, size);
    if (!items) graph_fail(g, fail_no_memory());
    return items;
}

const char *graph_text(graph *g, const char *text) {
    if (!text) return NULL;
    const char *copy = arena_text(&g->memory, text, strlen(text));
    if (!copy) graph_fail(g, fail_no_memory());
    return copy;
}

bool name_list_has(const name_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] && strcmp(list->items[i], name) == 0) return true;
    return false;
}

void graph_add_name(graph *g, name_list *list, const char *name) {
    if (g->status != OK || !name || name_list_has(list, name)) return;
    const char **items = graph_alloc(g, list->count + 1, sizeof *items);
    const char *copy = graph_text(g, name);
    if (!items || !copy) return;
    for (size_t i = 0; i < list->count; i++) items[i] = list->items[i];
    items[list->count] = copy;
    *list = (name_list){items, list->count + 1};
}

name_list graph_copy_names(graph *g, const name_list *list) {
    const char **items = list->count ? graph_alloc(g, list->count, sizeof *items) : NULL;
    for (size_t i = 0; items && i < list->count; i++) items[i] = graph_text(g, list->items[i]);
    return g->status == OK ? (name_list){items, list->count} : (name_list){0};
}

static bool is_path(const name_list *list, const char *const *path, size_t depth) {
    if (list->count != depth) return false;
    for (size_t i = depth; i--;)
        if (strcmp(list->items[i], path[i]) != 0) return false;
    return true;
}

void graph_append_info(graph *g, const graph_info *entry) {
    const graph_info copy = {graph_copy_names(g, &entry->path), graph_text(g, entry->text)};
    graph_fail(g, mem_reserve(&g->info, &g->info_capacity, g->info_count + 1, sizeof *g->info));
    if (g->status == OK) g->info[g->info_count++] = copy;
}

void graph_set_info(graph *g, const char *const *path, size_t depth, const char *text) {
    for (size_t i = 0; i < g->info_count; i++) {
        if (!is_path(&g->info[i].path, path, depth)) continue;
        const char *copy = graph_text(g, text);
        if (copy) g->info[i].text = copy;
        return;
    }
    graph_append_info(g, &(graph_info){{(const char **)path, depth}, text});
}

void graph_add_port(graph *g, bool is_input, value *v, const char *name) {
    graph_port **ports = is_input ? &g->inputs : &g->outputs, port = {.value = v};
    size_t *count = is_input ? &g->input_count : &g->output_count;
    if (g->status != OK) return;
    graph_fail(g, mem_reserve(ports, is_input ? &g->input_capacity : &g->output_capacity,
                              *count + 1, sizeof port));
    graph_add_name(g, &port.names, name);
    if (g->status == OK) (*ports)[(*count)++] = port;
}

bool graph_owns(const graph *g, const value *v) {
    return v && v->producer->graph == g && v != &g->placeholder->value;
}

void graph_add_output(graph *g, value *v, const char *name) {
    if (g->status == OK && !graph_owns(g, v))
        graph_fail(g, fail(PARAMETER_MISMATCH, "an output is not a value of this graph"));
    graph_add_port(g, false, v, name);
}

void graph_count_uses(graph *g) {
    for (size_t i = 0; i < g->node_count; i++) {
        node *n = g->nodes[i];
        n->live = n->op == &op_assign;
        for (size_t j = 0; j < n->out_count; j++) {
            n->out[j]->uses = 0;
            n->out[j]->consumer = NULL;
        }
    }
    for (size_t i = 0; i < g->output_count; i++) {
        g->outputs[i].value->uses++;
        g->outputs[i].value->producer->live = true;
    }
    for (size_t i = g->node_count; i--;) {
        node *n = g->nodes[i];
        for (size_t j = 0; n->live && j < n->in_count; j++) {
            value *v = n->in[j];
            v->uses++;
            v->producer->live = true;
            if (!v->consumer) v->consumer = n;
        }
    }
}
