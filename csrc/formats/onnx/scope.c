#include <string.h>

#include "formats/onnx/lowering.h"

/* A value that many Identity nodes pass on answers to its first few names only. */
enum { MOST_NAMES = 8 };

typedef struct binding {
    symbol *name;
    const scope *scope;
    item meaning;
    struct binding *hidden;   /* the name's meaning further out */
    struct binding *previous; /* in this scope */
} binding;

bool find_lowering(symbol *op) {
    static const lowering *const tables[] = {
        elementwise_lowerings, shape_lowerings,     dense_lowerings,
        indexing_lowerings,    reduction_lowerings, window_lowerings,
        norm_lowerings,        image_lowerings,     control_lowerings,
        sequence_lowerings,    recurrent_lowerings, quantized_lowerings,
        random_lowerings,      attention_lowerings, fused_attention_lowerings,
        signal_lowerings,      iterative_lowerings, packing_lowerings,
    };
    for (size_t i = 0; !op->lowering && i < COUNT_OF(tables); i++)
        for (const lowering *row = tables[i]; !op->lowering && row->name; row++)
            if (*row->name == *op->text && strcmp(row->name, op->text) == 0) op->lowering = row;
    return op->lowering != NULL;
}

/* Work is counted in bytes, roughly those that it allocates. */
static void spend(scope *s, size_t count, size_t size) {
    size_t work;
    if (checked_mul(count, size, &work) && work <= s->model->work_left) {
        s->model->work_left -= work;
        return;
    }
    s->model->work_left = 0;
    REFUSE(s->g, NOT_IMPLEMENTED, "the model expands to far more nodes than its file holds");
}

void *scope_alloc(scope *s, size_t count, size_t size) {
    spend(s, count, size);
    if (s->g->status != OK) return NULL;
    void *block = arena_alloc(&s->model->memory, count, size);
    if (!block) graph_fail(s->g, fail_no_memory());
    return block;
}

scope scope_within(const scope *outer, graph *g) {
    scope s = *outer;
    s.g = g;
    s.bindings = NULL;
    if (++s.depth > MAX_NESTING)
        REFUSE(g, NOT_IMPLEMENTED, "functions and bodies are nested more than %d deep",
               MAX_NESTING);
    return s;
}

void scope_bind(scope *s, symbol *name, item meaning) {
    binding *b = name ? scope_alloc(s, 1, sizeof *b) : NULL;
    if (!b) return;
    *b = (binding){name, s, meaning, name->binding, s->bindings};
    name->binding = s->bindings = b;
}

void scope_close(scope *s) {
    for (; s->bindings; s->bindings = s->bindings->previous)
        s->bindings->name->binding = s->bindings->hidden;
}

item scope_peek(scope *s, const symbol *name) {
    if (!name) return (item){0};
    if (name->binding && name->binding->scope == s) return name->binding->meaning;
    return (item){.tensor = REFUSE(s->g, NETWORK_NOT_READ,
                                   "tensor '%.200s' is used, but nothing defines it", name->text)};
}

static void name_value(const scope *s, value *v, const symbol *name) {
    if (s->depth == 0 && v->names.count < MOST_NAMES) graph_add_name(s->g, &v->names, name->text);
}

static item scope_get(scope *s, const symbol *name) {
    item meaning = scope_peek(s, name);
    if (!meaning.initializer) return meaning;
    meaning = (item){.tensor = onnx_add_tensor(s->model, s->g, meaning.initializer)};
    name_value(s, meaning.tensor, name);
    return name->binding->meaning = meaning;
}

static const onnx_attr *attr_called(const attr_list *list, const symbol *name) {
    for (size_t i = 0; list && i < list->count; i++)
        if (list->items[i].name == name && !list->items[i].reference) return &list->items[i];
    return NULL;
}

/* The node's attributes, with those of the function call in place of references. */
static attr_list resolve_attrs(scope *s, const onnx_node *n) {
    bool refers = false;
    for (size_t i = 0; i < n->attrs.count; i++) refers |= n->attrs.items[i].reference != NULL;
    spend(s, n->attrs.count, 1 + (s->arguments ? s->arguments->count + s->defaults->count : 0));
    if (!refers) return n->attrs;
    attr_list list = {.items = scope_alloc(s, n->attrs.count, sizeof(onnx_attr))};
    for (size_t i = 0; list.items && i < n->attrs.count; i++) {
        const onnx_attr *own = &n->attrs.items[i];
        const onnx_attr *given = own->reference ? attr_called(s->arguments, own->reference) : own;
        if (!given) given = attr_called(s->defaults, own->reference);
        if (!given) continue;
        list.items[list.count] = *given;
        list.items[list.count].used = false;
        list.items[list.count++].name = own->name;
    }
    return list;
}

static void call_function(call *c, const onnx_function *fn) {
    const onnx_graph *body = &fn->body;
    if (c->in_count > body->inputs.count || c->out_count > body->outputs.count)
        REFUSE(c->g, NETWORK_NOT_READ,
               "it has %zu inputs and %zu outputs, but its function has %zu and %zu", c->in_count,
               c->out_count, body->inputs.count, body->outputs.count);
    item *results = scope_alloc(c->scope, body->outputs.count, sizeof *results);
    if (!results) return;
    scope inner = scope_within(c->scope, c->g);
    inner.arguments = &c->attrs;
    inner.defaults = &fn->defaults;
    if (fn->opset) inner.opset = fn->opset;
    for (size_t i = 0; i < body->inputs.count; i++)
        scope_bind(&inner, body->inputs.items[i].name, i < c->in_count ? c->items[i] : (item){0});
    scope_lower(&inner, body, results);
    scope_close(&inner);
    for (size_t i = 0; i < c->out_count; i++) c->out[i] = results[i];
}

static bool check_call(const call *c) {
    const lowering *row = c->row;
    if (!c->node->domain && c->opset < 1)
        REFUSE(c->g, NETWORK_NOT_READ,
               "the file is cut short or damaged: it imports no version of ONNX's operators");
    if (c->in_count > (size_t)row->max_inputs)
        REFUSE(c->g, NOT_IMPLEMENTED, "expected at most %d inputs, got %zu", row->max_inputs,
               c->in_count);
    for (size_t i = 0; i < max_size(c->in_count, (size_t)row->min_inputs); i++) {
        const bool is_sequence = i < c->in_count && c->items[i].sequence;
        const bool required = i < (size_t)row->min_inputs ||
                              (row->max_inputs == ANY_COUNT && !(row->flags & TAKES_ITEMS));
        if (is_sequence && !(row->flags & TAKES_ITEMS))
            REFUSE(c->g, NETWORK_NOT_READ, "expected a tensor for input %zu, got a sequence", i);
        if (required && !is_sequence && !c->in[i])
            REFUSE(c->g, NETWORK_NOT_READ, "input %zu is missing", i);
    }
    return c->g->status == OK;
}

static void check_result(const call *c) {
    const bool strict = c->node->domain || c->opset < OLDEST_OPSET || c->opset > NEWEST_OPSET;
    for (size_t i = 0; strict && i < c->attrs.count; i++)
        if (!c->attrs.items[i].used)
            REFUSE(c->g, NOT_IMPLEMENTED, "attribute '%.100s' is not supported",
                   symbol_text(c->attrs.items[i].name));
    for (size_t i = 0; i < c->out_count; i++)
        if (wants_output(c, i) && !c->out[i].tensor && !c->out[i].sequence &&
            !(c->row->flags & TAKES_ITEMS))
            REFUSE(c->g, NOT_IMPLEMENTED, "output %zu is not supported", i);
}

static void call_lowering(call *c) {
    if (!check_call(c)) return;
    const element_type narrow = c->row->flags & IN_F32 ? c->in[0]->type : DYNAMIC;
    const bool widens = narrow == F16 || narrow == BF16;
    for (size_t i = 0; widens && i < c->in_count; i++)
        if (c->in[i] && (c->in[i]->type == F16 || c->in[i]->type == BF16))
            c->in[i] = emit_convert(c->g, c->in[i], F32);
    value *first = c->row->lower(c);
    if (first) set_output(c, 0, first);
    for (size_t i = 0; widens && i < c->out_count; i++)
        if (c->out[i].tensor && c->out[i].tensor->type == F32)
            set_output(c, i, emit_convert(c->g, c->out[i].tensor, narrow));
    check_result(c);
}

/* The arrays of a call with few ports, which is nearly every call. */
typedef struct call_space {
    value *in[PADDED_INPUTS];
    item items[PADDED_INPUTS];
} call_space;

static call begin_call(scope *s, const onnx_node *n, call_space *space) {
    call c = {.scope = s, .g = s->g, .node = n, .opset = s->opset, .out_count = n->outputs.count};
    const size_t ports = n->inputs.count + n->outputs.count;
    c.attrs = resolve_attrs(s, n);
    c.in = space->in;
    c.items = space->items;
    if (ports > PADDED_INPUTS) {
        c.in = (value **)scope_alloc(s, ports, sizeof(value *));
        c.items = scope_alloc(s, ports, sizeof *c.items);
    }
    if (s->g->status != OK) return c;
    c.out = c.items + n->inputs.count;
    for (size_t i = 0; i < n->inputs.count; i++) {
        c.items[i] = scope_get(s, n->inputs.items[i]);
        c.in[i] = c.items[i].tensor;
        if (c.in[i] || c.items[i].sequence) c.in_count = i + 1;
    }
    return c;
}

static void finish_call(const call *c, size_t first_new_node) {
    scope *s = c->scope;
    for (size_t i = 0; i < c->out_count; i++) {
        symbol *name = c->node->outputs.items[i];
        value *v = c->out[i].tensor;
        scope_bind(s, name, c->out[i]);
        if (!name || !v) continue;
        name_value(s, v, name);
        if (c->node->name && !s->arguments && !v->producer->name &&
            v->producer->id >= first_new_node)
            v->producer->name = graph_text(c->g, c->node->name->text);
    }
}

static void lower_node(scope *s, const onnx_node *n) {
    graph *g = s->g;
    call_space space = {0};
    call c = begin_call(s, n, &space);
    const size_t nodes = g->node_count, values = g->value_count;
    if (g->status == OK && n->op->function) {
        call_function(&c, n->op->function);
    } else if (g->status == OK && find_lowering(n->op)) {
        c.row = n->op->lowering;
        call_lowering(&c);
        spend(s, 1 + g->value_count - values, sizeof(node) + sizeof(value));
        for (size_t i = 0; i < c.attrs.count; i++)
            spend(s, c.attrs.items[i].ints.count + c.attrs.items[i].reals.count, sizeof(int64_t));
    } else if (g->status == OK) {
        REFUSE(g, NOT_IMPLEMENTED, "the op is not supported");
    }
    if (g->status == OK) finish_call(&c, nodes);
    const ov_status_e status = graph_take_status(g);
    if (status == OK) return;
    const symbol *name = n->name || !n->outputs.count ? n->name : n->outputs.items[0];
    graph_fail(g, fail_within(status, "%.100s node '%.200s'", n->op->text, symbol_text(name)));
}

void scope_lower(scope *s, const onnx_graph *source, item *outputs) {
    for (size_t i = 0; i < source->initializers.count && s->g->status == OK; i++) {
        onnx_tensor *t = source->initializers.items[i];
        scope_bind(s, t->name, (item){.initializer = t});
    }
    for (size_t i = 0; i < source->order.count && s->g->status == OK; i++)
        lower_node(s, source->order.items[i]);
    for (size_t i = 0; i < source->outputs.count && s->g->status == OK; i++)
        outputs[i] = scope_get(s, source->outputs.items[i].name);
}
