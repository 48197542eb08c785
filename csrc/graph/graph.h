/* The graph: nodes in execution order, each checked when it is added.
 *
 * Building never stops to report. The first failure is kept in `status`; that call and every later
 * one returns a harmless placeholder (no type, unknown rank, no data). Check once, at the end. */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "graph/op.h"

enum { MAX_NODES = 1 << 22, MAX_NESTING = 32 };

/* An element of a partly known integer value that is not known. */
#define NOT_KNOWN INT64_MIN

typedef struct name_list {
    const char **items;
    size_t count;
} name_list;

typedef struct value {
    element_type type;
    /* The elements, if known and in memory: those of a constant, or of a small value that follows
     * from constants and shapes. A large constant may still be in its file: see value_fetch. */
    const void *data;
    const void *partial; /* read through value_int_at */
    buffer *storage;     /* of a constant, and of nothing else */
    struct node *producer;
    size_t port; /* which output of the producer this is */
    size_t id;   /* below graph.value_count, to index side tables */
    name_list names;
    /* Set by graph_count_uses, over live nodes. A graph output counts as a use. */
    size_t uses;
    struct node *consumer; /* the last live node that reads this, or NULL */
    shape shape;           /* last, since fields at short offsets take less code to reach */
} value;

typedef struct node {
    const op_def *op;
    struct graph *graph;
    const char *name; /* may be NULL */
    value **in, **out;
    size_t in_count, out_count;
    const attr *attrs; /* the whole schema, with defaults filled in; NULL if it is empty */
    size_t id;         /* the index in graph.nodes */
    bool live;         /* set by graph_count_uses: an output depends on this node */
} node;

/* An input or output of a graph. */
typedef struct graph_port {
    value *value;
    name_list names;
    const char *layout; /* such as "[N,C,H,W]", or NULL */
    /* Of an input with bounded dimensions, one for each axis; else NULL. No maximum is -1. */
    const int64_t *min_dims, *max_dims;
    /* What a file calls each dimension (an entry may be NULL), or none. Equal names prove nothing.
     */
    name_list dim_names;
} graph_port;

/* A text under a path of keys, such as {"framework", "author"}: a model's rt_info. */
typedef struct graph_info {
    name_list path;
    const char *text;
} graph_info;

typedef struct graph {
    const char *name; /* may be NULL */
    node **nodes;
    graph_port *inputs, *outputs;
    graph_info *info;
    size_t node_count, value_count, input_count, output_count, info_count;
    size_t node_capacity, input_capacity, output_capacity, info_capacity;
    ov_status_e status;
    const char *failure;    /* the message that came with `status` */
    bool drops_value_names; /* nobody will ask for them, here or in a rewrite */
    int nesting;            /* levels of bodies below this graph */
    arena memory;
    atomic_size_t references;
    struct placeholder *placeholder;
} graph;

extern const op_def op_parameter, op_constant;

MUST_USE ov_status_e graph_create(graph **out);
graph *graph_retain(graph *g);
void graph_release(graph *g);
/* The same, as a callback for arena_defer. */
static inline void graph_cleanup(void *g) { graph_release(g); }

/* Records a failure unless there is one already, and returns the placeholder:
 * `return graph_fail(g, fail(NOT_IMPLEMENTED, "..."))`. OK records nothing. */
value *graph_fail(graph *g, ov_status_e status);
/* Returns the recorded status and clears it. A failed call added nothing, so building may go on. */
MUST_USE ov_status_e graph_take_status(graph *g);

/* Zeroed memory and copied text that live as long as the graph; on failure NULL, and recorded. */
void *graph_alloc(graph *g, size_t count, size_t size);
const char *graph_text(graph *g, const char *text);
/* Appends a copy of `name` to a list that belongs to `g`, unless it is there already. */
void graph_add_name(graph *g, name_list *list, const char *name);
bool name_list_has(const name_list *list, const char *name);
name_list graph_copy_names(graph *g, const name_list *list);
/* Appends a copy of an rt_info entry whose path is new. */
void graph_append_info(graph *g, const graph_info *entry);
/* Sets or replaces the rt_info entry at `path`. */
void graph_set_info(graph *g, const char *const *path, size_t depth, const char *text);

/* Appends an input or an output, with `name` (which may be NULL) as its port's first name. */
value *graph_add_input(graph *g, element_type type, const shape *s, const char *name);
void graph_add_output(graph *g, value *v, const char *name);
/* What those two share: lists a value of `g` as a port. */
void graph_add_port(graph *g, bool is_input, value *v, const char *name);
bool graph_owns(const graph *g, const value *v);

/* A constant on `storage`, which is retained, and must be aligned and large enough for it. */
value *graph_add_constant(graph *g, element_type type, const shape *s, buffer *storage);
/* A constant that holds a copy of `data`. */
value *graph_add_data(graph *g, element_type type, const shape *s, const void *data);
/* A zeroed constant to fill through `*data` before it is used; NULL there on failure. */
value *graph_add_blank(graph *g, element_type type, const shape *s, void **data);
/* A scalar of any type, an i64 scalar, and an i64 vector. */
value *graph_add_scalar(graph *g, element_type type, double x);
value *graph_add_int(graph *g, int64_t x);
value *graph_add_ints(graph *g, const int64_t *ints, size_t count);
#define INTS(g, ...) \
    graph_add_ints(g, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* The one door for nodes: checks arity and attributes (which may be NULL), copies them, retains
 * bodies, calls `infer`, and evaluates the node if it is small and its inputs are known. Optional
 * inputs can only be left off the end. */
node *graph_add(graph *g, const op_def *op, value *const *in, size_t in_count, const attr *attrs);
/* The same with a name, which may be NULL, and which a failure's message gives. */
node *graph_add_named(graph *g, const op_def *op, const char *name, value *const *in,
                      size_t in_count, const attr *attrs);

/* Output `index` of a node that graph_add returned, safe on the placeholder too. */
static inline value *node_output(const node *n, size_t index) {
    return n->out[index < n->out_count ? index : 0];
}

/* Output 0 of a new node: OP(g, &op_add, a, b), or OP_WITH(g, &op_softmax, ATTRS(...), x). */
#define VALUES(...) \
    (value *const[]){__VA_ARGS__}, (sizeof((value *const[]){__VA_ARGS__}) / sizeof(void *))
#define OP_WITH(g, op, attrs, ...) (graph_add(g, op, VALUES(__VA_ARGS__), attrs)->out[0])
#define OP(g, op, ...) OP_WITH(g, op, NULL, __VA_ARGS__)

/* Sets node.live, value.uses and value.consumer. Call it when a graph is complete, before it is
 * shared between threads. */
void graph_count_uses(graph *g);

/* Attributes by name. The name must be in the op's schema. */
static inline const attr *node_attr(const node *n, const char *name) {
    return attr_find(n->attrs, name);
}
static inline int64_t attr_int(const node *n, const char *name) {
    return node_attr(n, name)->integer;
}
static inline bool attr_bool(const node *n, const char *name) { return attr_int(n, name) != 0; }
static inline element_type attr_type(const node *n, const char *name) {
    return (element_type)attr_int(n, name);
}
static inline double attr_real(const node *n, const char *name) { return node_attr(n, name)->real; }
static inline const char *attr_text(const node *n, const char *name) {
    return node_attr(n, name)->text;
}
static inline bool attr_is(const node *n, const char *name, const char *text) {
    return strcmp(attr_text(n, name), text) == 0;
}
static inline graph *attr_body(const node *n, const char *name) { return node_attr(n, name)->body; }
/* The position of a text attribute among its schema's choices. */
int attr_choice(const node *n, const char *name);

static inline bool value_is_constant(const value *v) { return v->storage != NULL; }
static inline bool value_is_from(const value *v, const op_def *op) { return v->producer->op == op; }
/* These two need a static shape. */
static inline size_t value_count(const value *v) { return shape_count(&v->shape); }
static inline size_t value_bytes(const value *v) { return type_bytes(v->type, value_count(v)); }

/* The elements of a constant (or any value with `data`), read from its file if need be. They then
 * stay in memory: to repack large weights, use buffer_read on `storage` instead. */
MUST_USE ov_status_e value_fetch(const value *v, const void **data);
/* Whether element `index` of an integer value is known, even if others are not. */
bool value_int_at(const value *v, size_t index, int64_t *out);
/* Whether `v` is known and has exactly one element. */
bool value_as_real(const value *v, double *out);
/* For `infer`: what is known of an i32 or i64 output with a static shape. Others are NOT_KNOWN. */
MUST_USE ov_status_e value_set_ints(value *v, const int64_t *ints);
