#include <string.h>

#include "formats/archive/coding.h"

enum { MOST_UNLISTED_OUTPUTS = 8 }; /* a later release may give an op more */

static const unsigned char *take(cursor *c, size_t size) {
    if (size > (size_t)(c->end - c->at)) c->damaged = true;
    if (c->damaged) return NULL;
    c->at += size;
    return c->at - size;
}

uint64_t decode_number(cursor *c) {
    uint64_t x = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const unsigned char *byte = take(c, 1);
        if (!byte) return 0;
        x |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80) return x;
    }
    c->damaged = true;
    return 0;
}

static size_t decode_below(cursor *c, size_t limit) {
    const uint64_t x = decode_number(c);
    if (x >= limit) c->damaged = true;
    return c->damaged ? 0 : (size_t)x;
}

size_t decode_count(cursor *c) { return decode_below(c, (size_t)(c->end - c->at)); }

static int64_t decode_signed(cursor *c) {
    const uint64_t x = decode_number(c);
    return x & 1 ? -(int64_t)(x >> 1) - 1 : (int64_t)(x >> 1);
}

const char *decode_text(cursor *c) {
    const size_t size = decode_count(c);
    const char *text = (const char *)take(c, size);
    if (!text || !size) return NULL;
    if (text[size - 1]) c->damaged = true;
    return c->damaged ? NULL : text;
}

static const char *decode_required_text(cursor *c) {
    const char *text = decode_text(c);
    if (!text) c->damaged = true;
    return text ? text : "";
}

typedef struct decoded_value {
    value *value;
    block *block; /* of a large constant */
} decoded_value;

typedef struct decoder {
    cursor *c;
    block_table *blocks;
    bool compiled;
    int depth;
    graph *g;
    arena scratch;
    decoded_value *values;
    size_t value_count, value_capacity;
} decoder;

static ov_status_e decode_nested(cursor *c, block_table *blocks, bool compiled, int depth,
                                 graph **out);

static ov_status_e check(const decoder *d) {
    TRY(graph_take_status(d->g));
    return d->c->damaged ? fail(NETWORK_NOT_READ, "the graph's encoding is damaged") : OK;
}

static ov_status_e decode_ints(decoder *d, arena *memory, const int64_t **out, size_t *count) {
    *count = decode_count(d->c);
    int64_t *ints = arena_alloc(memory, *count, sizeof *ints);
    if (!ints) return fail_no_memory();
    for (size_t i = 0; i < *count; i++) ints[i] = decode_signed(d->c);
    *out = ints;
    return OK;
}

/* Entries may be NULL unless they are `required`. */
static ov_status_e decode_texts(decoder *d, bool required, name_list *list) {
    const size_t count = decode_count(d->c);
    if (!count) return check(d);
    const char **items = graph_alloc(d->g, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        const char *text = required ? decode_required_text(d->c) : decode_text(d->c);
        items[i] = graph_text(d->g, text);
    }
    TRY(check(d));
    *list = (name_list){items, count};
    return OK;
}

static ov_status_e decode_type_and_shape(decoder *d, element_type *type, shape *s) {
    *type = (element_type)decode_below(d->c, TYPE_COUNT);
    TRY(shape_of_rank(decode_signed(d->c), s));
    for (int i = 0; i < s->rank; i++) s->dims[i] = decode_signed(d->c);
    TRY(check(d));
    return shape_check(s);
}

static ov_status_e decode_port(decoder *d, graph_port *port) {
    TRY(decode_texts(d, true, &port->names));
    port->layout = graph_text(d->g, decode_text(d->c));
    const int64_t *lows, *highs;
    size_t low_count, high_count;
    TRY(decode_ints(d, &d->g->memory, &lows, &low_count));
    TRY(decode_ints(d, &d->g->memory, &highs, &high_count));
    if (low_count != high_count || (low_count && (int64_t)low_count != port->value->shape.rank)) {
        d->c->damaged = true;
    } else if (low_count) {
        port->min_dims = lows;
        port->max_dims = highs;
    }
    return decode_texts(d, false, &port->dim_names);
}

static ov_status_e decode_attr(decoder *d, attr *a) {
    a->name = decode_required_text(d->c);
    a->kind = (attr_kind)decode_below(d->c, ATTR_GRAPH + 1);
    const void *bytes;
    switch (a->kind) {
    case ATTR_INT:
    case ATTR_BOOL:
    case ATTR_TYPE: a->integer = decode_signed(d->c); break;
    case ATTR_REAL:
        bytes = take(d->c, sizeof a->real);
        if (bytes) memcpy(&a->real, bytes, sizeof a->real);
        break;
    case ATTR_TEXT: a->text = decode_text(d->c); break;
    case ATTR_INTS: TRY(decode_ints(d, &d->scratch, &a->ints, &a->count)); break;
    case ATTR_REALS:
        a->count = decode_count(d->c);
        bytes = take(d->c, a->count * sizeof(double));
        TRY(check(d));
        a->reals = arena_copy(&d->scratch, bytes, a->count, sizeof(double));
        return a->reals ? OK : fail_no_memory();
    case ATTR_GRAPH:
        TRY(decode_nested(d->c, d->blocks, d->compiled, d->depth + 1, &a->body));
        return arena_defer(&d->scratch, graph_cleanup, a->body);
    default: d->c->damaged = true;
    }
    return check(d);
}

/* Names a new node and its outputs, and gives those their numbers. */
static ov_status_e decode_labels(decoder *d, node *n, block *of_constant) {
    TRY(check(d));
    n->name = graph_text(d->g, decode_text(d->c));
    const size_t count = decode_below(d->c, n->out_count + 1);
    if (n->out_count - count > MOST_UNLISTED_OUTPUTS) d->c->damaged = true;
    TRY(mem_reserve(&d->values, &d->value_capacity, d->value_count + count, sizeof *d->values));
    for (size_t i = 0; i < count; i++) {
        TRY(decode_texts(d, true, &n->out[i]->names));
        d->values[d->value_count++] = (decoded_value){n->out[i], of_constant};
    }
    return check(d);
}

static ov_status_e decode_operand(decoder *d, bool read_whole, value **out) {
    const size_t number = decode_below(d->c, d->value_count);
    TRY(check(d));
    const decoded_value *v = &d->values[number];
    if (v->block && read_whole) v->block->read_whole = true;
    *out = v->value;
    return OK;
}

static ov_status_e decode_constant(decoder *d) {
    element_type type;
    shape s;
    TRY(decode_type_and_shape(d, &type, &s));
    const size_t number = decode_below(d->c, d->blocks->count + 1);
    if (!shape_is_static(&s) || type == STRING) d->c->damaged = true;
    TRY(check(d));
    const size_t size = type_bytes(type, shape_count(&s));
    if (!number) {
        const void *bytes = take(d->c, size);
        TRY(check(d));
        return decode_labels(d, graph_add_data(d->g, type, &s, bytes)->producer, NULL);
    }
    block *b = &d->blocks->items[number - 1];
    if (b->size != size) d->c->damaged = true;
    TRY(check(d));
    return decode_labels(d, graph_add_constant(d->g, type, &s, b->storage)->producer, b);
}

static ov_status_e decode_node(decoder *d) {
    const char *name = decode_required_text(d->c);
    const uint64_t opset = decode_number(d->c);
    TRY(check(d));
    const op_def *op = op_find(name);
    if (op == &op_constant) return decode_constant(d);
    /* An op keeps reading its older forms: it may only gain attributes that have defaults. */
    if (!op || op == &op_parameter || opset > (uint64_t)op->opset ||
        (op->flags & OP_INTERNAL && !d->compiled))
        return fail(NOT_IMPLEMENTED, "this release has no %s of opset %" PRIu64, name, opset);
    const size_t in_count = decode_count(d->c);
    value **in = arena_alloc(&d->scratch, in_count, sizeof(value *));
    if (!in) return fail_no_memory();
    for (size_t i = 0; i < in_count; i++)
        TRY(decode_operand(d, i > 0 || !(op->flags & OP_FETCHES), &in[i]));
    const size_t attr_count = decode_count(d->c);
    attr *attrs = arena_alloc(&d->scratch, attr_count + 1, sizeof *attrs);
    if (!attrs) return fail_no_memory();
    for (size_t i = 0; i < attr_count; i++) TRY(decode_attr(d, &attrs[i]));
    TRY(check(d));
    return decode_labels(d, graph_add(d->g, op, in, in_count, attrs), NULL);
}

static ov_status_e decode_input(decoder *d) {
    element_type type;
    shape s;
    TRY(decode_type_and_shape(d, &type, &s));
    TRY(decode_labels(d, graph_add_input(d->g, type, &s, NULL)->producer, NULL));
    return decode_port(d, &d->g->inputs[d->g->input_count - 1]);
}

static ov_status_e decode_output(decoder *d) {
    value *v;
    TRY(decode_operand(d, true, &v));
    graph_add_output(d->g, v, NULL);
    TRY(check(d));
    return decode_port(d, &d->g->outputs[d->g->output_count - 1]);
}

static ov_status_e decode_info(decoder *d) {
    name_list path = {0};
    TRY(decode_texts(d, true, &path));
    const char *text = decode_required_text(d->c);
    if (!path.count) d->c->damaged = true;
    TRY(check(d));
    graph_append_info(d->g, &(graph_info){path, text});
    return OK;
}

static ov_status_e decode_contents(decoder *d) {
    static ov_status_e (*const lists[])(decoder *) = {decode_input, decode_node, decode_output,
                                                      decode_info};
    d->g->name = graph_text(d->g, decode_text(d->c));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t left = decode_count(d->c); left; left--) TRY(lists[i](d));
    TRY(check(d));
    graph_count_uses(d->g);
    return OK;
}

static ov_status_e decode_nested(cursor *c, block_table *blocks, bool compiled, int depth,
                                 graph **out) {
    *out = NULL;
    if (depth > MAX_NESTING)
        return fail(NETWORK_NOT_READ, "bodies are nested more than %d deep", MAX_NESTING);
    decoder d = {.c = c, .blocks = blocks, .compiled = compiled, .depth = depth};
    TRY(graph_create(&d.g));
    const ov_status_e status = decode_contents(&d);
    arena_clear(&d.scratch);
    mem_free(d.values);
    if (status == OK)
        *out = d.g;
    else
        graph_release(d.g);
    return status;
}

ov_status_e decode_graph(cursor *c, block_table *blocks, bool compiled, graph **out) {
    return decode_nested(c, blocks, compiled, 0, out);
}
