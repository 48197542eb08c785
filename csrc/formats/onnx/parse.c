/* From protobuf messages to the structures of model.h. Field numbers are those of onnx.proto. */
#include <stdio.h>
#include <string.h>

#include "formats/onnx/model.h"

enum { ONNX_SPARSE_TENSOR = 11 };

static void parse_graph(onnx_model *m, span message, int depth, onnx_graph *g);

static symbol *field_symbol(onnx_model *m, const field *f) {
    const span s = field_message(&m->wire, f);
    return symbol_intern(m, wire_bytes(&m->wire, s), span_size(s));
}

static symbol *field_domain(onnx_model *m, const field *f) {
    symbol *domain = field_symbol(m, f);
    return strcmp(symbol_text(domain), "ai.onnx") == 0 ? NULL : domain;
}

#define EACH_FIELD(m, message, f) for (field f; wire_next(&(m)->wire, &(message), &(f));)

#define PUSH_INTS(m, list, f)                                      \
    for (span numbers = field_numbers(&(m)->wire, f, WIRE_VARINT); \
         span_size(numbers) && (m)->wire.status == OK;)            \
    LIST_PUSH(m, list, (int64_t)wire_take(&(m)->wire, &numbers, WIRE_VARINT))

static onnx_entry parse_entry(onnx_model *m, span message) {
    onnx_entry entry = {0};
    EACH_FIELD(m, message, f) {
        if (f.number == 1) entry.key = field_symbol(m, &f);
        if (f.number == 2) entry.text = field_symbol(m, &f);
    }
    return entry;
}

static void set_external(onnx_tensor *t, onnx_entry entry) {
    const char *key = symbol_text(entry.key);
    if (strcmp(key, "location") == 0) t->location = entry.text;
    if (strcmp(key, "offset") == 0) t->offset = entry.text;
    if (strcmp(key, "length") == 0) t->length = entry.text;
}

static onnx_tensor *parse_tensor(onnx_model *m, span message) {
    wire *w = &m->wire;
    onnx_tensor *t = model_alloc(m, 1, sizeof *t);
    if (!t) return NULL;
    t->message = message;
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 1: PUSH_INTS(m, t->dims, &f); break;
        case 2: t->data_type = field_int(w, &f); break;
        case 8: t->name = field_symbol(m, &f); break;
        case 9:
            t->raw = field_message(w, &f);
            t->has_raw = true;
            break;
        case 13: set_external(t, parse_entry(m, field_message(w, &f))); break;
        case 14: t->external = field_int(w, &f) == 1; break;
        default: break;
        }
    }
    return t;
}

static onnx_tensor *parse_sparse_tensor(onnx_model *m, span message) {
    wire *w = &m->wire;
    onnx_tensor *t = model_alloc(m, 1, sizeof *t);
    if (!t) return NULL;
    EACH_FIELD(m, message, f) {
        if (f.number == 1) t->values = parse_tensor(m, field_message(w, &f));
        if (f.number == 2) t->indices = parse_tensor(m, field_message(w, &f));
        if (f.number == 3) PUSH_INTS(m, t->dims, &f);
    }
    if (t->values)
        t->name = t->values->name;
    else
        WIRE_FAIL(w, NETWORK_NOT_READ, "a sparse tensor lacks its values");
    return t;
}

static void push_floats(onnx_model *m, onnx_attr *a, const field *f) {
    span numbers = field_numbers(&m->wire, f, WIRE_FIXED32);
    while (span_size(numbers) && m->wire.status == OK) {
        const uint32_t bits = (uint32_t)wire_take(&m->wire, &numbers, WIRE_FIXED32);
        float x;
        memcpy(&x, &bits, sizeof x);
        LIST_PUSH(m, a->reals, x);
    }
}

static onnx_graph *parse_new_graph(onnx_model *m, span message, int depth) {
    onnx_graph *g = model_alloc(m, 1, sizeof *g);
    if (depth > MAX_NESTING)
        WIRE_FAIL(&m->wire, NOT_IMPLEMENTED, "graphs are nested more than %d deep", MAX_NESTING);
    else if (g)
        parse_graph(m, message, depth, g);
    return g;
}

static onnx_attr parse_attr(onnx_model *m, span message, int depth) {
    wire *w = &m->wire;
    onnx_attr a = {0};
    int64_t implied = 0; /* the first files had no `type` */
    EACH_FIELD(m, message, f) {
        if (f.number >= 2 && f.number <= 9) implied = f.number - 1;
        switch (f.number) {
        case 1: a.name = field_symbol(m, &f); break;
        case 2: a.real = field_float(w, &f); break;
        case 3: a.integer = field_int(w, &f); break;
        case 4: a.text = field_symbol(m, &f); break;
        case 5: a.tensor = parse_tensor(m, field_message(w, &f)); break;
        case 6: a.graph = parse_new_graph(m, field_message(w, &f), depth + 1); break;
        case 7: push_floats(m, &a, &f); break;
        case 8: PUSH_INTS(m, a.ints, &f); break;
        case 9: LIST_PUSH(m, a.texts, field_symbol(m, &f)); break;
        case 20: a.kind = field_int(w, &f); break;
        case 21: a.reference = field_symbol(m, &f); break;
        case 22: a.tensor = parse_sparse_tensor(m, field_message(w, &f)); break;
        default: break;
        }
    }
    if (!a.kind) a.kind = implied;
    if (a.kind == ONNX_SPARSE_TENSOR) a.kind = ONNX_TENSOR;
    if (!a.reference &&
        ((a.kind == ONNX_TENSOR && !a.tensor) || (a.kind == ONNX_GRAPH && !a.graph)))
        WIRE_FAIL(w, NETWORK_NOT_READ, "attribute '%s' has no value", symbol_text(a.name));
    return a;
}

static symbol *op_symbol(onnx_model *m, symbol *domain, symbol *name, symbol *overload) {
    if (!name) WIRE_FAIL(&m->wire, NETWORK_NOT_READ, "a node or function has no op name");
    if (!name || (!domain && !overload)) return name;
    const size_t size = name->length + (domain ? domain->length : 0) +
                        (overload ? overload->length : 0) + sizeof ".:";
    char *text = model_alloc(m, size, 1);
    if (!text) return NULL;
    (void)snprintf(text, size, "%s%s%s%s%s", symbol_text(domain), domain ? "." : "", name->text,
                   overload ? ":" : "", symbol_text(overload));
    return symbol_intern(m, text, strlen(text));
}

static onnx_node parse_node(onnx_model *m, span message, int depth) {
    onnx_node n = {0};
    symbol *op_type = NULL, *overload = NULL;
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 1: LIST_PUSH(m, n.inputs, field_symbol(m, &f)); break;
        case 2: LIST_PUSH(m, n.outputs, field_symbol(m, &f)); break;
        case 3: n.name = field_symbol(m, &f); break;
        case 4: op_type = field_symbol(m, &f); break;
        case 5: LIST_PUSH(m, n.attrs, parse_attr(m, field_message(&m->wire, &f), depth)); break;
        case 7: n.domain = field_domain(m, &f); break;
        case 8: overload = field_symbol(m, &f); break;
        default: break;
        }
    }
    n.op = op_symbol(m, n.domain, op_type, overload);
    if (++m->node_count > MAX_NODES)
        WIRE_FAIL(&m->wire, NOT_IMPLEMENTED, "the model has more than %d nodes", MAX_NODES);
    return n;
}

static void parse_dimension(onnx_model *m, span message, onnx_port *port) {
    int64_t size = UNKNOWN;
    symbol *name = NULL;
    EACH_FIELD(m, message, f) {
        if (f.number == 1) size = field_int(&m->wire, &f);
        if (f.number == 2) name = field_symbol(m, &f);
    }
    LIST_PUSH(m, port->dims, size < 0 ? UNKNOWN : size);
    LIST_PUSH(m, port->dim_names, name);
}

static void parse_tensor_type(onnx_model *m, span message, onnx_port *port) {
    EACH_FIELD(m, message, f) {
        if (f.number == 1) port->data_type = field_int(&m->wire, &f);
        if (f.number != 2) continue;
        port->ranked = true;
        span dims = field_message(&m->wire, &f);
        EACH_FIELD(m, dims, dim) {
            if (dim.number == 1) parse_dimension(m, field_message(&m->wire, &dim), port);
        }
    }
}

static void parse_type(onnx_model *m, span message, onnx_port *port) {
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 1: parse_tensor_type(m, field_message(&m->wire, &f), port); break;
        case 4: port->kind = "a sequence"; break;
        case 5: port->kind = "a map"; break;
        case 8: port->kind = "a sparse tensor"; break;
        case 9: port->kind = "an optional"; break;
        default: break;
        }
    }
}

static onnx_port parse_port(onnx_model *m, span message) {
    onnx_port port = {0};
    EACH_FIELD(m, message, f) {
        if (f.number == 1) port.name = field_symbol(m, &f);
        if (f.number == 2) parse_type(m, field_message(&m->wire, &f), &port);
    }
    return port;
}

static void parse_graph(onnx_model *m, span message, int depth, onnx_graph *g) {
    wire *w = &m->wire;
    span counted = message;
    EACH_FIELD(m, counted, f) g->nodes.capacity += f.number == 1;
    g->nodes.capacity = min_size(g->nodes.capacity, MAX_NODES);
    g->nodes.items = model_alloc(m, g->nodes.capacity, sizeof(onnx_node));
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 1: LIST_PUSH(m, g->nodes, parse_node(m, field_message(w, &f), depth)); break;
        case 2: g->name = field_symbol(m, &f); break;
        case 5: LIST_PUSH(m, g->initializers, parse_tensor(m, field_message(w, &f))); break;
        case 10: g->doc = field_symbol(m, &f); break;
        case 11: LIST_PUSH(m, g->inputs, parse_port(m, field_message(w, &f))); break;
        case 12: LIST_PUSH(m, g->outputs, parse_port(m, field_message(w, &f))); break;
        case 15: LIST_PUSH(m, g->initializers, parse_sparse_tensor(m, field_message(w, &f))); break;
        default: break;
        }
    }
    if (w->status == OK) model_order_nodes(m, g);
}

/* Other domains' versions tell nothing: each of their ops has a single meaning. */
static void parse_import(onnx_model *m, span message, int64_t *opset) {
    const symbol *domain = NULL;
    int64_t version = 0;
    EACH_FIELD(m, message, f) {
        if (f.number == 1) domain = field_domain(m, &f);
        if (f.number == 2) version = field_int(&m->wire, &f);
    }
    if (!domain) *opset = version;
}

static void parse_function(onnx_model *m, span message) {
    wire *w = &m->wire;
    onnx_function *fn = model_alloc(m, 1, sizeof *fn);
    if (!fn) return;
    symbol *name = NULL, *domain = NULL, *overload = NULL;
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 1: name = field_symbol(m, &f); break;
        case 4: LIST_PUSH(m, fn->body.inputs, {.name = field_symbol(m, &f)}); break;
        case 5: LIST_PUSH(m, fn->body.outputs, {.name = field_symbol(m, &f)}); break;
        case 7: LIST_PUSH(m, fn->body.nodes, parse_node(m, field_message(w, &f), 0)); break;
        case 9: parse_import(m, field_message(w, &f), &fn->opset); break;
        case 10: domain = field_domain(m, &f); break;
        case 11: LIST_PUSH(m, fn->defaults, parse_attr(m, field_message(w, &f), 0)); break;
        case 13: overload = field_symbol(m, &f); break;
        default: break;
        }
    }
    symbol *op = op_symbol(m, domain, name, overload);
    if (w->status != OK) return;
    op->function = fn;
    model_order_nodes(m, &fn->body);
}

ov_status_e model_parse(onnx_model *m) {
    wire *w = &m->wire;
    span message = {0, w->file->size};
    if (!span_size(message))
        return fail(NETWORK_NOT_READ, "expected an ONNX model, but it is empty");
    EACH_FIELD(m, message, f) {
        switch (f.number) {
        case 2: m->producer_name = field_symbol(m, &f); break;
        case 3: m->producer_version = field_symbol(m, &f); break;
        case 4: m->domain = field_symbol(m, &f); break;
        case 5:
            m->model_version = field_int(w, &f);
            m->has_model_version = true;
            break;
        case 6: m->doc = field_symbol(m, &f); break;
        case 7: m->graph = parse_new_graph(m, field_message(w, &f), 0); break;
        case 8: parse_import(m, field_message(w, &f), &m->opset); break;
        case 14: LIST_PUSH(m, m->metadata, parse_entry(m, field_message(w, &f))); break;
        case 25: parse_function(m, field_message(w, &f)); break;
        default: break;
        }
    }
    TRY(w->status);
    if (!m->graph || !m->graph->outputs.count)
        return fail(NETWORK_NOT_READ,
                    "the file is cut short or is not ONNX: expected a graph with outputs");
    return OK;
}
