/* An ONNX file's structure, as parsed. All of it lives in the model's arena. */
#pragma once

#include "formats/onnx/wire.h"
#include "graph/graph.h"

/* Every distinct text is kept once, so that names compare by address and carry their meanings.
 * An empty name is a NULL symbol. */
typedef struct symbol {
    struct symbol *next; /* in its hash bucket */
    uint32_t hash;
    bool reported;                   /* as an op: it is in the list of unsupported ones */
    bool is_key;                     /* of a metadata entry that has been copied */
    const struct lowering *lowering; /* as an op */
    struct onnx_function *function;  /* as an op */
    struct binding *binding;         /* as a tensor: its innermost meaning while lowering */
    buffer *file;                    /* as the location of external data */
    struct onnx_graph *seen_in;      /* as a tensor, while that graph's nodes are put in order */
    struct onnx_node *producer;      /* likewise; NULL for any other source */
    const struct onnx_node *captured_by; /* likewise */
    size_t length;
    char text[];
} symbol;

/* An array that grows in the arena. */
#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
typedef LIST(symbol *) symbol_list;

typedef struct onnx_tensor {
    symbol *name;
    int64_t data_type;
    LIST(int64_t) dims;
    span message, raw;
    bool has_raw, external;
    symbol *location, *offset, *length;
    struct onnx_tensor *values, *indices; /* of a sparse tensor, which has only these and dims */
    buffer *storage;                      /* once it has been loaded */
} onnx_tensor;

/* AttributeProto.AttributeType */
typedef enum {
    ONNX_FLOAT = 1,
    ONNX_INT,
    ONNX_STRING,
    ONNX_TENSOR,
    ONNX_GRAPH,
    ONNX_FLOATS,
    ONNX_INTS,
    ONNX_STRINGS,
} onnx_attr_kind;

typedef struct onnx_attr {
    symbol *name;
    symbol *reference; /* in a function: the caller's attribute that this one stands for */
    int64_t kind;      /* a sparse tensor is an ONNX_TENSOR */
    bool used;
    int64_t integer;
    float real;
    symbol *text;
    onnx_tensor *tensor;
    struct onnx_graph *graph;
    LIST(int64_t) ints;
    LIST(float) reals;
    symbol_list texts;
} onnx_attr;

typedef LIST(onnx_attr) attr_list;

typedef struct onnx_node {
    symbol *name, *domain; /* the default domain is NULL */
    symbol *op;            /* "Relu", "com.microsoft.Gelu" or "domain.function:overload" */
    symbol_list inputs, outputs;
    symbol_list captures; /* what its bodies use from around them */
    attr_list attrs;
    enum { NODE_DEAD, NODE_LIVE, NODE_WAITING, NODE_PLACED } state;
    size_t next_source; /* while it is waiting */
} onnx_node;

/* An input or output. */
typedef struct onnx_port {
    symbol *name;
    const char *kind; /* NULL for a tensor; else "sequence", "map" and so on */
    int64_t data_type;
    bool ranked;
    LIST(int64_t) dims;
    symbol_list dim_names;
} onnx_port;

typedef LIST(onnx_port) port_list;

typedef struct onnx_graph {
    symbol *name, *doc;
    LIST(onnx_node) nodes;
    LIST(onnx_node *) order; /* the nodes that outputs depend on, each after its sources */
    LIST(onnx_tensor *) initializers;
    port_list inputs, outputs;
    symbol_list captures; /* the names that it uses but does not define */
} onnx_graph;

typedef struct onnx_function {
    onnx_graph body;
    attr_list defaults;
    int64_t opset; /* of the default domain, or 0 for the model's */
    bool checked;
} onnx_function;

typedef struct onnx_entry {
    symbol *key, *text;
} onnx_entry;

typedef struct onnx_model {
    wire wire; /* with the status of parsing */
    const char *path;
    arena memory;
    symbol **buckets;
    size_t bucket_count, symbol_count, node_count;
    size_t work_left; /* of lowering, which functions and retried bodies could multiply */
    onnx_graph *graph;
    int64_t opset; /* of the default domain, or 0 if it is not imported */
    int64_t model_version;
    bool has_model_version;
    symbol *producer_name, *producer_version, *domain, *doc;
    LIST(onnx_entry) metadata;
} onnx_model;

static inline const char *symbol_text(const symbol *s) { return s ? s->text : ""; }

/* NULL for an empty text, and on failure. */
symbol *symbol_intern(onnx_model *m, const char *text, size_t length);

/* Appends to a LIST. A failure is recorded in the model, and appends nothing. */
#define LIST_PUSH(m, list, ...)                                                  \
    do {                                                                         \
        __typeof__(*(list).items) pushed = __VA_ARGS__;                          \
        if ((list).count < (list).capacity ||                                    \
            list_grow(m, &(list).items, &(list).capacity, sizeof *(list).items)) \
            (list).items[(list).count++] = pushed;                               \
    } while (0)
bool list_grow(onnx_model *m, void *items, size_t *capacity, size_t size);
/* Zeroed; on failure NULL, and recorded. */
void *model_alloc(onnx_model *m, size_t count, size_t size);

/* Fills a model that has only its wire and path. Clear it afterwards, whatever the status. */
MUST_USE ov_status_e model_parse(onnx_model *m);
void model_clear(onnx_model *m);
/* Sets the order and captures of a graph whose bodies have theirs. */
void model_order_nodes(onnx_model *m, onnx_graph *g);

/* From TensorProto.DataType. */
MUST_USE ov_status_e onnx_element_type(int64_t data_type, element_type *out);
/* The tensor as a value of `g`: a constant, unless it is sparse. */
value *onnx_add_tensor(onnx_model *m, graph *g, onnx_tensor *t);
/* The bytes of a tensor that is stored in a file of its own. */
MUST_USE ov_status_e onnx_external_data(onnx_model *m, const onnx_tensor *t, size_t size,
                                        size_t alignment, buffer **out);
/* Has the model release `b`: at once, if this fails. */
MUST_USE ov_status_e model_keep(onnx_model *m, buffer *b);
