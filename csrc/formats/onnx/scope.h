/* Lowering graphs: what each name stands for, and the walk over the nodes. */
#pragma once

#include "formats/build.h"
#include "formats/onnx/model.h"

/* The graph has tensors only, so a sequence is some tensors and a way to read them. */
typedef struct sequence {
    enum {
        SEQUENCE_LISTED, /* the parts are the elements */
        /* These two are for lengths that are known only at run time. */
        SEQUENCE_CUT, /* part 0, cut along `axis` into the i64 lengths in part 1 */
        /* Parts 0 and 1 cut a vector into the flattened elements; 2 and 3, one into their shapes.
         */
        SEQUENCE_PACKED,
    } form;
    value **parts;
    size_t part_count;
    element_type type;
    int rank;         /* of the elements of a packed sequence, or UNKNOWN */
    bool mixes_ranks; /* tells an unknown rank from that of a packed sequence with no elements */
    int64_t axis;
    bool drops_axis;
} sequence;

/* What a name stands for: one of these, or none for an absent input or an empty optional. */
typedef struct item {
    value *tensor;
    const sequence *sequence;
    onnx_tensor *initializer; /* becomes a tensor when it is first used */
} item;

/* One graph, body or function call that is being lowered into `g`. It sees only its own names. */
typedef struct scope {
    onnx_model *model;
    graph *g;
    int64_t opset;
    int depth;
    const attr_list *arguments, *defaults; /* the attributes of the function call around it */
    struct binding *bindings;
} scope;

/* A scope for a body of a node in `outer`, which must be closed before `outer` goes on. */
scope scope_within(const scope *outer, graph *g);
void scope_bind(scope *s, symbol *name, item meaning);
/* Gives the names back their outer meanings. */
void scope_close(scope *s);
/* What a name stands for, with an initializer left as it is. */
item scope_peek(scope *s, const symbol *name);
/* Lowers the nodes of `source`, whose inputs and captures are bound, and fills its `outputs`. */
void scope_lower(scope *s, const onnx_graph *source, item *outputs);
/* Zeroed memory that lasts until the model has been read; on failure NULL, and recorded. */
void *scope_alloc(scope *s, size_t count, size_t size);

/* Whether the library has a lowering for an op, which is then in `op->lowering`. */
bool find_lowering(symbol *op);
