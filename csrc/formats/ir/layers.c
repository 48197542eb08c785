/* Building layers. Most are one of our ops, whose schema says how to read their attributes; an
 * older version of an op is a case of the newest unless a lowering says otherwise. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/build.h"
#include "formats/ir/network.h"

enum { MOST_LISTED = 40 };

static const lowering *find_lowering(const layer *l) {
    static const lowering *const tables[] = {ir_upgrades, ir_composites, ir_control_flow};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const lowering *row = tables[i]; row->type; row++)
            if ((*row->type | ' ') == (*l->type | ' ') && strcasecmp(row->type, l->type) == 0 &&
                l->opset >= row->first_opset && (!row->last_opset || l->opset <= row->last_opset))
                return row;
    return NULL;
}

static bool is_supported(const layer *l) {
    if (l->role != LAYER_OPERATION) return true;
    if (!l->opset) return false;
    const lowering *row = find_lowering(l);
    if (row) return row->lower != NULL;
    const op_def *op = op_find(l->type);
    return op && !(op->flags & OP_INTERNAL);
}

typedef struct missing_ops {
    char items[MOST_LISTED][48];
    size_t count;
    bool more;
} missing_ops;

static void note_missing(missing_ops *missing, const layer *l) {
    char item[sizeof *missing->items];
    const char *version = xml_get(l->xml, "version");
    (void)snprintf(item, sizeof item, "%s (%s)", l->type, version ? version : "no version");
    for (size_t i = 0; i < missing->count; i++)
        if (strcmp(missing->items[i], item) == 0) return;
    if (missing->count == MOST_LISTED)
        missing->more = true;
    else
        memcpy(missing->items[missing->count++], item, sizeof item);
}

/* The XML reader has limited the depth. */
static ov_status_e find_missing(ir_reader *reader, const xml_element *xml, missing_ops *missing) {
    FOR_EACH_CHILD(e, xml_child(xml, "layers"), "layer") {
        layer l;
        TRY(layer_identify(reader, e, &l));
        if (!is_supported(&l)) note_missing(missing, &l);
        for (const xml_element *body = e->children; body; body = body->next)
            TRY(find_missing(reader, body, missing));
    }
    return OK;
}

ov_status_e network_check_support(ir_reader *reader, const xml_element *xml) {
    missing_ops missing = {.count = 0};
    TRY(find_missing(reader, xml, &missing));
    if (!missing.count) return OK;
    char list[MOST_LISTED * (sizeof *missing.items + 2)];
    char *end = list;
    for (size_t i = 0; i < missing.count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), missing.items[i]);
    return fail(NOT_IMPLEMENTED, "the model has operations that are not supported: %s%s", list,
                missing.more ? " and more" : "");
}

static ov_status_e slice_weights(ir_reader *reader, uint64_t offset, size_t size, size_t alignment,
                                 buffer **out) {
    if (!reader->weights && reader->weights_name)
        return fail(NOT_FOUND, "the file of weights, '%s', does not exist", reader->weights_name);
    if (!reader->weights) return fail(NETWORK_NOT_READ, "the model's weights were not given");
    const size_t slot = (size_t)(offset * 0x9e3779b97f4a7c15 >> 40) % REMEMBERED_WEIGHTS;
    buffer *known = reader->remembered[slot].slice;
    if (!known || reader->remembered[slot].offset != offset || known->size != size ||
        (uintptr_t)known->data % alignment) {
        const ov_status_e status = buffer_slice(reader->weights, offset, size, alignment, out);
        if (status == OUT_OF_BOUNDS)
            return fail_within(NETWORK_NOT_READ, "the weights are cut short or another model's");
        TRY(status);
        buffer_release(known);
        reader->remembered[slot].offset = offset;
        reader->remembered[slot].slice = *out;
    }
    *out = reader->remembered[slot].slice;
    return OK;
}

static ov_status_e build_constant(graph *g, const layer *l) {
    element_type type;
    bounded_shape s;
    int64_t offset, size;
    TRY(read_type(l->data, "element_type", &type));
    TRY(read_shape(l->data, "shape", &s));
    TRY(read_int(l->data, "offset", &offset));
    TRY(read_int(l->data, "size", &size));
    if (type == STRING) return fail(NOT_IMPLEMENTED, "constants of strings are not supported");
    if (!shape_is_static(&s.shape))
        return fail(NETWORK_NOT_READ, "its shape is %s, expected a static one",
                    SHAPE_TEXT(&s.shape));
    const size_t bytes = type_bytes(type, shape_count(&s.shape));
    if (size < (int64_t)bytes)
        return fail(NETWORK_NOT_READ, "its size is %" PRId64 ", expected %zu for %s %s", size,
                    bytes, type_name(type), SHAPE_TEXT(&s.shape));
    buffer *storage = NULL;
    if (bytes)
        TRY(slice_weights(l->reader, (uint64_t)offset, bytes, max_size(type_size(type), 1),
                          &storage));
    l->out[0] = bytes ? graph_add_constant(g, type, &s.shape, storage)
                      : graph_add_data(g, type, &s.shape, NULL);
    return OK;
}

node *layer_add(graph *g, const layer *l, const char *op, value *const *in, size_t in_count,
                const attr *fixed) {
    const op_def *definition = op_find(op);
    attr *attrs = NULL;
    if (definition && g->status == OK)
        graph_fail(g, read_attrs(l->data, definition->attrs, fixed, &l->reader->memory, &attrs));
    return graph_add(g, definition, in, in_count, attrs);
}

void layer_give(const layer *l, const node *n) {
    enum { MOST_UNLISTED_OUTPUTS = 8 }; /* an older version of an op may have fewer */
    if (n->out_count > l->out_count + MOST_UNLISTED_OUTPUTS)
        graph_fail(n->graph, fail(NETWORK_NOT_READ, "it has %zu outputs, but only %zu ports",
                                  n->out_count, l->out_count));
    for (size_t i = 0; i < min_size(l->out_count, n->out_count); i++) l->out[i] = n->out[i];
}

/* PaddlePaddle's rule lays the second operand along the axes of the first from a given one on. */
static ov_status_e build_aligned(graph *g, layer *l) {
    int64_t axis = -1;
    TRY(read_optional_int(l->data, "auto_broadcast.auto_broadcast_axis", &axis));
    if (axis != -1) {
        const int room = known_rank(g, l->in[0]) - known_rank(g, l->in[1]);
        TRY(graph_take_status(g));
        if (axis < 0 || axis > room)
            return fail(NETWORK_NOT_READ, "its broadcast axis is %" PRId64 ", expected -1 to %d",
                        axis, room);
        l->in[1] = append_axes(g, l->in[1], room - (int)axis);
    }
    layer_give(l, layer_add(g, l, l->type, l->in, 2, ATTRS(A_TEXT("auto_broadcast", "numpy"))));
    return OK;
}

static ov_status_e build_operation(graph *g, layer *l) {
    const lowering *row = find_lowering(l);
    const char *rule = xml_get(l->data, "auto_broadcast");
    if (!row && rule && strcasecmp(rule, "pdpd") == 0 && l->in_count == 2)
        return build_aligned(g, l);
    if (!row) {
        layer_give(l, layer_add(g, l, l->type, l->in, l->in_count, NULL));
        return OK;
    }
    if (l->in_count < row->min_inputs || l->in_count > row->max_inputs)
        return fail(NETWORK_NOT_READ, "it has %zu inputs, expected %zu to %zu", l->in_count,
                    row->min_inputs, row->max_inputs);
    attr *attrs;
    TRY(read_attrs(l->data, row->attrs, NULL, &l->reader->memory, &attrs));
    l->attrs = attrs;
    row->lower(g, l);
    return OK;
}

static ov_status_e build_layer(graph *g, layer *l) {
    for (size_t i = 0; i < l->in_count; i++)
        l->in[i] = l->inputs[i].source->out[l->inputs[i].source_index];
    if (l->role == LAYER_CONSTANT) TRY(build_constant(g, l));
    if (l->role == LAYER_OPERATION) TRY(build_operation(g, l));
    TRY(graph_take_status(g));
    for (size_t i = 0; i < l->out_count; i++) {
        value *v = l->out[i];
        if (!v)
            return fail(NETWORK_NOT_READ, l->role == LAYER_PARAMETER
                                              ? "the port map gives it no value"
                                              : "it has more output ports than outputs");
        if (!v->producer->name && *l->name) v->producer->name = graph_text(g, l->name);
        read_names(g, xml_get(l->outputs[i].xml, "names"), &v->names);
    }
    return graph_take_status(g);
}

ov_status_e network_build(const network *net, graph *g) {
    TRY(graph_take_status(g));
    for (size_t i = 0; i < net->count; i++)
        TRY(layer_blame(net->in_order[i], build_layer(g, net->in_order[i])));
    return OK;
}
