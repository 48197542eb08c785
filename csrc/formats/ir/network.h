/* The layers and edges of an IR model or of one of its bodies, and building them into a graph. */
#pragma once

#include "formats/ir/text.h"

/* Layers of our own version count as an opset after the latest. */
enum { LATEST_OPSET = 17, OWN_OPSET, REMEMBERED_WEIGHTS = 512 };

typedef struct ir_reader {
    arena memory;
    buffer *weights;          /* may be NULL */
    const char *weights_name; /* where they were looked for, or NULL */
    int64_t version;
    int depth; /* of the body being read */
    /* Recent slices by a hash of their offset, so that constants which share bytes share memory. */
    struct {
        uint64_t offset;
        buffer *slice;
    } remembered[REMEMBERED_WEIGHTS];
} ir_reader;

typedef enum { LAYER_OPERATION, LAYER_PARAMETER, LAYER_CONSTANT, LAYER_RESULT } layer_role;

typedef struct layer_port {
    int64_t id;
    const xml_element *xml;
    struct layer *source; /* of an input: the layer and the index of the output that feed it */
    size_t source_index;
} layer_port;

typedef struct layer {
    ir_reader *reader;
    const xml_element *xml, *data;
    const char *type, *name;
    int64_t id;
    int opset; /* 0 if the version is not a known opset */
    layer_role role;
    layer_port *inputs, *outputs;
    size_t in_count, out_count;
    value **in, **out; /* set as the layer is built */
    const attr *attrs; /* by the schema of its lowering */
    /* For sorting. */
    struct layer *waiting;
    size_t next_input;
    bool started, placed;
} layer;

typedef struct network {
    layer *layers; /* in the file's order */
    layer **by_id, **in_order;
    size_t count;
} network;

/* What a layer's element says of itself, without its ports. */
MUST_USE ov_status_e layer_identify(ir_reader *reader, const xml_element *xml, layer *out);
/* Reads and sorts the `layers` and `edges` under `xml`. */
MUST_USE ov_status_e network_read(ir_reader *reader, const xml_element *xml, network *out);
/* The layer whose id is in an attribute of `e`. */
MUST_USE ov_status_e network_find(const network *net, const xml_element *e, const char *attribute,
                                  layer **out);
/* The same for a port; `*index` is its position among `ports`. */
MUST_USE ov_status_e port_find(const layer_port *ports, size_t count, const xml_element *e,
                               const char *attribute, size_t *index);
/* Puts the layer's type and name before the message of a failure. */
ov_status_e layer_blame(const layer *l, ov_status_e status);

/* Builds every layer. The caller has set out[0] of each Parameter, and takes in[0] of each Result.
 */
MUST_USE ov_status_e network_build(const network *net, graph *g);
/* One error that lists every kind of layer, here or in a body, that cannot be built. */
MUST_USE ov_status_e network_check_support(ir_reader *reader, const xml_element *xml);

/* How to build layers that are not simply one of our ops. Failures are recorded in the graph. */
typedef struct lowering {
    const char *type;
    int first_opset, last_opset; /* 0 for no last */
    size_t min_inputs, max_inputs;
    const attr *attrs;
    void (*lower)(graph *g, const layer *l); /* sets l->out; NULL refuses the layer */
} lowering;

/* Each ends with a zeroed entry. */
extern const lowering ir_upgrades[], ir_composites[], ir_control_flow[];

/* Adds the op with the layer's attributes, but for those in `fixed`, which may be NULL. */
node *layer_add(graph *g, const layer *l, const char *op, value *const *in, size_t in_count,
                const attr *fixed);
/* Makes the node's outputs the layer's. It may have more of them. */
void layer_give(const layer *l, const node *n);

static inline const attr *layer_attr(const layer *l, const char *name) {
    return attr_find(l->attrs, name);
}
