/* Node attributes. Lists of them end with a zeroed entry; an op's schema is such a list, whose
 * values are the defaults. */
#pragma once

#include "base/types.h"

struct graph;

typedef enum {
    ATTR_INT = 1,
    ATTR_BOOL,
    ATTR_TYPE,
    ATTR_REAL,
    ATTR_TEXT,
    ATTR_INTS,
    ATTR_REALS,
    ATTR_GRAPH,
} attr_kind;

typedef struct attr {
    const char *name;
    attr_kind kind;
    bool required; /* in a schema: there is no default */
    union {
        size_t count; /* of ints or reals */
        /* Of a text in a schema: those allowed, as "floor|ceil", or NULL for any. They match in any
         * case, and the node keeps the schema's spelling. */
        const char *choices;
    };
    union {
        int64_t integer; /* also a bool or an element type */
        double real;
        const char *text;
        const int64_t *ints;
        const double *reals;
        struct graph *body;
    };
} attr;

#define ATTRS(...) ((const attr[]){__VA_ARGS__, {0}})
/* The same for a schema at file scope. */
#define SCHEMA(...)        \
    (const attr[]) {       \
        __VA_ARGS__, { 0 } \
    }

/* clang-format off */
#define A_INT(key, x) {.name = (key), .kind = ATTR_INT, .integer = (x)}
#define A_BOOL(key, x) {.name = (key), .kind = ATTR_BOOL, .integer = (x)}
#define A_TYPE(key, x) {.name = (key), .kind = ATTR_TYPE, .integer = (x)}
#define A_REAL(key, x) {.name = (key), .kind = ATTR_REAL, .real = (x)}
#define A_TEXT(key, x) {.name = (key), .kind = ATTR_TEXT, .text = (x)}
#define A_CHOICE(key, x, all) {.name = (key), .kind = ATTR_TEXT, .text = (x), .choices = (all)}
#define A_INTS(key, x, n) {.name = (key), .kind = ATTR_INTS, .count = (n), .ints = (x)}
#define A_REALS(key, x, n) {.name = (key), .kind = ATTR_REALS, .count = (n), .reals = (x)}
#define A_GRAPH(key, x) {.name = (key), .kind = ATTR_GRAPH, .body = (x)}
#define A_REQUIRED(key, of_kind) {.name = (key), .kind = (of_kind), .required = true}
/* clang-format on */

/* The entry called `name`, or NULL. `list` may be NULL. */
const attr *attr_find(const attr *list, const char *name);
