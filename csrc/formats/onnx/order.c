/* Finding the nodes that matter, an order for them, and the names that come from outside. */
#include "formats/onnx/model.h"

static void define(onnx_model *m, onnx_graph *g, symbol *name, onnx_node *producer) {
    if (!name) return;
    if (producer && name->seen_in == g)
        WIRE_FAIL(&m->wire, NETWORK_NOT_READ, "tensor '%s' is defined twice", name->text);
    name->seen_in = g;
    name->producer = producer;
}

static void add_captures(onnx_model *m, onnx_node *n, const onnx_graph *body) {
    for (size_t i = 0; i < body->captures.count; i++) {
        symbol *name = body->captures.items[i];
        if (name->captured_by != n) LIST_PUSH(m, n->captures, name);
        name->captured_by = n;
    }
}

/* An input that has an initializer is a constant: up to IR version 3, every weight had to be listed
 * as an input, in bodies too. */
static void define_initializers(onnx_model *m, onnx_graph *g) {
    for (size_t i = 0; i < g->initializers.count; i++)
        define(m, g, g->initializers.items[i]->name, NULL);
    size_t kept = 0;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const symbol *name = g->inputs.items[i].name;
        if (!name || name->seen_in != g) g->inputs.items[kept++] = g->inputs.items[i];
    }
    g->inputs.count = kept;
}

static void define_names(onnx_model *m, onnx_graph *g) {
    define_initializers(m, g);
    for (size_t i = 0; i < g->inputs.count; i++) define(m, g, g->inputs.items[i].name, NULL);
    for (size_t i = 0; i < g->nodes.count; i++) {
        onnx_node *n = &g->nodes.items[i];
        for (size_t k = 0; k < n->outputs.count; k++) define(m, g, n->outputs.items[k], n);
        for (size_t k = 0; k < n->attrs.count; k++) {
            const onnx_graph *body = n->attrs.items[k].graph;
            if (body) add_captures(m, n, body);
        }
    }
}

static size_t source_count(const onnx_node *n) { return n->inputs.count + n->captures.count; }

static symbol *source_name(const onnx_node *n, size_t index) {
    return index < n->inputs.count ? n->inputs.items[index]
                                   : n->captures.items[index - n->inputs.count];
}

/* The node of `g` that makes `name`, if any. A name that `g` does not define is captured. */
static onnx_node *producer_of(onnx_model *m, onnx_graph *g, symbol *name) {
    if (!name) return NULL;
    if (name->seen_in != g) {
        LIST_PUSH(m, g->captures, name);
        define(m, g, name, NULL);
    }
    return name->producer;
}

static void mark_live(onnx_model *m, onnx_graph *g, onnx_node **stack) {
    size_t depth = 0;
    for (size_t i = 0; i < g->outputs.count; i++) {
        onnx_node *n = producer_of(m, g, g->outputs.items[i].name);
        if (!n || n->state != NODE_DEAD) continue;
        n->state = NODE_LIVE;
        stack[depth++] = n;
    }
    while (depth) {
        const onnx_node *n = stack[--depth];
        for (size_t i = 0; i < source_count(n); i++) {
            onnx_node *source = producer_of(m, g, source_name(n, i));
            if (!source || source->state != NODE_DEAD) continue;
            source->state = NODE_LIVE;
            stack[depth++] = source;
        }
    }
}

/* Appends `first` to the order, after those of its sources that are not there yet. */
static void place(onnx_model *m, onnx_graph *g, onnx_node *first, onnx_node **stack) {
    size_t depth = 0;
    stack[depth++] = first;
    while (depth) {
        onnx_node *n = stack[depth - 1];
        n->state = NODE_WAITING;
        if (n->next_source == source_count(n)) {
            n->state = NODE_PLACED;
            LIST_PUSH(m, g->order, n);
            depth--;
            continue;
        }
        symbol *name = source_name(n, n->next_source++);
        onnx_node *source = producer_of(m, g, name);
        if (source && source->state == NODE_LIVE) stack[depth++] = source;
        if (source && source->state == NODE_WAITING)
            WIRE_FAIL(&m->wire, NETWORK_NOT_READ, "tensor '%s' depends on itself", name->text);
    }
}

void model_order_nodes(onnx_model *m, onnx_graph *g) {
    onnx_node **stack = (onnx_node **)model_alloc(m, g->nodes.count, sizeof(onnx_node *));
    if (!stack) return;
    define_names(m, g);
    mark_live(m, g, stack);
    for (size_t i = 0; i < g->nodes.count; i++)
        if (g->nodes.items[i].state == NODE_LIVE) place(m, g, &g->nodes.items[i], stack);
}
