#include <string.h>

#include "formats/archive/coding.h"

void encode_number(sink *out, uint64_t x) {
    unsigned char bytes[10];
    size_t count = 0;
    for (; x >= 0x80; x >>= 7) bytes[count++] = (unsigned char)(x | 0x80);
    bytes[count++] = (unsigned char)x;
    sink_write(out, bytes, count);
}

static void encode_signed(sink *out, int64_t x) {
    encode_number(out, x < 0 ? ~((uint64_t)x << 1) : (uint64_t)x << 1);
}

static void encode_ints(sink *out, const int64_t *ints, size_t count) {
    encode_number(out, count);
    for (size_t i = 0; i < count; i++) encode_signed(out, ints[i]);
}

void encode_text(sink *out, const char *text) {
    const size_t size = text ? strlen(text) + 1 : 0;
    encode_number(out, size);
    sink_write(out, text, size);
}

static void encode_names(sink *out, const name_list *names) {
    encode_number(out, names->count);
    for (size_t i = 0; i < names->count; i++) encode_text(out, names->items[i]);
}

static void encode_type_and_shape(sink *out, const value *v) {
    encode_number(out, v->type);
    encode_signed(out, v->shape.rank);
    for (int i = 0; i < v->shape.rank; i++) encode_signed(out, v->shape.dims[i]);
}

static void encode_port(sink *out, const graph_port *port) {
    const size_t bounded = port->min_dims ? (size_t)port->value->shape.rank : 0;
    encode_names(out, &port->names);
    encode_text(out, port->layout);
    encode_ints(out, port->min_dims, bounded);
    encode_ints(out, port->max_dims, bounded);
    encode_names(out, &port->dim_names);
}

static void encode_attr(sink *out, const attr *a, block_table *blocks) {
    encode_text(out, a->name);
    encode_number(out, a->kind);
    switch (a->kind) {
    case ATTR_INT:
    case ATTR_BOOL:
    case ATTR_TYPE: encode_signed(out, a->integer); break;
    case ATTR_REAL: sink_write(out, &a->real, sizeof a->real); break;
    case ATTR_TEXT: encode_text(out, a->text); break;
    case ATTR_INTS: encode_ints(out, a->ints, a->count); break;
    case ATTR_REALS:
        encode_number(out, a->count);
        sink_write(out, a->reals, a->count * sizeof *a->reals);
        break;
    case ATTR_GRAPH: encode_graph(out, a->body, blocks); break;
    }
}

static void encode_constant(sink *out, const value *v, block_table *blocks) {
    encode_type_and_shape(out, v);
    const size_t size = value_bytes(v);
    if (size <= INLINE_LIMIT) {
        encode_number(out, 0);
        sink_copy(out, v->storage, 0, size);
    } else if (out->status == OK) {
        size_t index = 0;
        sink_fail(out, blocks_find(blocks, v->storage, size, &index));
        encode_number(out, index + 1);
    }
}

/* `numbers` holds, by a value's id, its position among the values that are written. */
static void encode_node(sink *out, const node *n, const size_t *numbers, block_table *blocks) {
    encode_text(out, n->op->name);
    encode_number(out, (uint64_t)n->op->opset);
    if (n->op == &op_constant) {
        encode_constant(out, n->out[0], blocks);
        return;
    }
    encode_number(out, n->in_count);
    for (size_t i = 0; i < n->in_count; i++) encode_number(out, numbers[n->in[i]->id]);
    size_t count = 0;
    while (n->attrs && n->attrs[count].name) count++;
    encode_number(out, count);
    for (size_t i = 0; i < count; i++) encode_attr(out, &n->attrs[i], blocks);
}

static void encode_labels(sink *out, const node *n, size_t *numbers, size_t *next) {
    encode_text(out, n->name);
    encode_number(out, n->out_count);
    for (size_t i = 0; i < n->out_count; i++) {
        encode_names(out, &n->out[i]->names);
        numbers[n->out[i]->id] = (*next)++;
    }
}

static bool is_written(const node *n) { return n->live && n->op != &op_parameter; }

void encode_graph(sink *out, const graph *g, block_table *blocks) {
    if (out->status != OK) return;
    size_t *numbers = mem_zalloc(g->value_count, sizeof *numbers);
    if (!numbers) {
        sink_fail(out, fail_no_memory());
        return;
    }
    size_t next = 0, written = 0;
    encode_text(out, g->name);
    encode_number(out, g->input_count);
    for (size_t i = 0; i < g->input_count; i++) {
        encode_type_and_shape(out, g->inputs[i].value);
        encode_labels(out, g->inputs[i].value->producer, numbers, &next);
        encode_port(out, &g->inputs[i]);
    }
    for (size_t i = 0; i < g->node_count; i++) written += is_written(g->nodes[i]);
    encode_number(out, written);
    for (size_t i = 0; i < g->node_count; i++) {
        if (!is_written(g->nodes[i])) continue;
        encode_node(out, g->nodes[i], numbers, blocks);
        encode_labels(out, g->nodes[i], numbers, &next);
    }
    encode_number(out, g->output_count);
    for (size_t i = 0; i < g->output_count; i++) {
        encode_number(out, numbers[g->outputs[i].value->id]);
        encode_port(out, &g->outputs[i]);
    }
    encode_number(out, g->info_count);
    for (size_t i = 0; i < g->info_count; i++) {
        encode_names(out, &g->info[i].path);
        encode_text(out, g->info[i].text);
    }
    mem_free(numbers);
}
