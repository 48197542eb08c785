/* A node's attributes and outputs, as its lowering sees them. */
#include <string.h>
#include <strings.h>

#include "formats/onnx/lowering.h"

value *lower_directly(call *c) {
    return emit(c->g, c->row->target, c->in, c->in_count, NULL)->out[0];
}

value *lower_as_target(call *c, value *const *in, size_t count) {
    const char *name = c->row->target;
    symbol *op = symbol_intern(c->scope->model, name, strlen(name));
    if (!op || !find_lowering(op)) return graph_fail(c->g, fail_no_memory());
    value *padded[PADDED_INPUTS] = {0};
    for (size_t i = 0; i < count; i++) padded[i] = in[i];
    call other = *c;
    other.row = op->lowering;
    other.in = padded;
    other.in_count = count;
    return op->lowering->lower(&other);
}

bool wants_output(const call *c, size_t index) {
    return index < c->out_count && c->node->outputs.items[index];
}

void set_output(call *c, size_t index, value *v) {
    if (index < c->out_count) c->out[index].tensor = v;
}

static const onnx_attr *use_attr(call *c, const char *name) {
    for (size_t i = 0; i < c->attrs.count; i++) {
        onnx_attr *a = &c->attrs.items[i];
        if (strcmp(symbol_text(a->name), name) != 0) continue;
        a->used = true;
        return a;
    }
    return NULL;
}

void ignore_attr(call *c, const char *name) { (void)use_attr(c, name); }

const onnx_attr *find_attr(call *c, const char *name, onnx_attr_kind kind) {
    static const char *const kinds[] = {"a float", "an int", "a string", "a tensor",
                                        "a graph", "floats", "ints",     "strings"};
    const onnx_attr *a = use_attr(c, name);
    if (!a || a->kind == kind) return a;
    const bool known = a->kind >= ONNX_FLOAT && a->kind <= ONNX_STRINGS;
    REFUSE(c->g, NETWORK_NOT_READ, "expected %s for attribute '%s', got %s", kinds[kind - 1], name,
           known ? kinds[a->kind - 1] : "another kind");
    return NULL;
}

const onnx_attr *need_attr(call *c, const char *name, onnx_attr_kind kind) {
    const onnx_attr *a = find_attr(c, name, kind);
    if (!a) REFUSE(c->g, NETWORK_NOT_READ, "attribute '%s' is missing", name);
    return a;
}

int64_t int_attr(call *c, const char *name, int64_t fallback) {
    const onnx_attr *a = find_attr(c, name, ONNX_INT);
    return a ? a->integer : fallback;
}

int64_t need_int(call *c, const char *name) {
    const onnx_attr *a = need_attr(c, name, ONNX_INT);
    return a ? a->integer : 0;
}

int64_t need_count(call *c, const char *name) {
    const int64_t count = need_int(c, name);
    if (count >= 1 && count <= MAX_ELEMENTS) return count;
    REFUSE(c->g, NETWORK_NOT_READ, "expected a positive count for attribute '%s', got %" PRId64,
           name, count);
    return 1;
}

bool flag_attr(call *c, const char *name, bool fallback) {
    return int_attr(c, name, fallback) != 0;
}

double real_attr(call *c, const char *name, double fallback) {
    const onnx_attr *a = find_attr(c, name, ONNX_FLOAT);
    return a ? a->real : (float)fallback;
}

const char *text_attr(call *c, const char *name, const char *fallback) {
    const onnx_attr *a = find_attr(c, name, ONNX_STRING);
    return a && a->text ? a->text->text : fallback;
}

int choice_attr(call *c, const char *name, const char *choices) {
    const char *text = text_attr(c, name, NULL), *choice = choices;
    if (!text) return 0;
    for (int position = 0; *choice; position++) {
        const size_t length = strcspn(choice, "|");
        if (strncasecmp(choice, text, length) == 0 && !text[length]) return position;
        choice += length + (choice[length] == '|');
    }
    REFUSE(c->g, NOT_IMPLEMENTED, "expected %s for attribute '%s', got '%.100s'", choices, name,
           text);
    return 0;
}

int_list ints_attr(call *c, const char *name) {
    const onnx_attr *a = find_attr(c, name, ONNX_INTS);
    return a ? (int_list){a->ints.items, a->ints.count} : (int_list){0};
}

element_type type_attr(call *c, const char *name, element_type fallback) {
    const int64_t data_type = fallback == DYNAMIC ? need_int(c, name) : int_attr(c, name, 0);
    element_type type = fallback;
    if (data_type || fallback == DYNAMIC) graph_fail(c->g, onnx_element_type(data_type, &type));
    return type;
}

value *reals_as_value(call *c, const char *name) {
    const onnx_attr *a = find_attr(c, name, ONNX_FLOATS);
    return a ? graph_add_data(c->g, F32, &SHAPE((int64_t)a->reals.count), a->reals.items) : NULL;
}

value *ints_as_value(call *c, const char *name) {
    const onnx_attr *a = find_attr(c, name, ONNX_INTS);
    return a ? graph_add_ints(c->g, a->ints.items, a->ints.count) : NULL;
}

value *input_or_ints(call *c, size_t index, const char *name) {
    return c->in[index] ? as_vector(c->g, c->in[index]) : ints_as_value(c, name);
}

value *need_input_or_ints(call *c, size_t index, const char *name) {
    value *v = input_or_ints(c, index, name);
    return v ? v : REFUSE(c->g, NETWORK_NOT_READ, "'%s' is missing", name);
}
