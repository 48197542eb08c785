/* What a Transpose does, for the passes that move and merge them. */
#pragma once

#include "ops/movement.h"

/* Axis i of the value is axis axes[i] of its source. */
typedef struct order {
    int rank;
    int axes[MAX_RANK];
} order;

static inline bool order_is_identity(const order *o) {
    for (int i = 0; i < o->rank; i++)
        if (o->axes[i] != i) return false;
    return true;
}

static inline value *order_constant(graph *g, const order *o) {
    int64_t axes[MAX_RANK];
    for (int i = 0; i < o->rank; i++) axes[i] = o->axes[i];
    return graph_add_ints(g, axes, (size_t)o->rank);
}

/* Whether `v` comes from a Transpose whose order is known. */
static inline bool read_transpose(const value *v, order *o) {
    o->rank = v->shape.rank;
    return value_is_from(v, &op_transpose) && o->rank != UNKNOWN &&
           transpose_order(v->producer, o->axes);
}

/* If `v` comes from a Transpose, turns `o`, an order of `v`, into one of that Transpose's input. */
static inline bool order_compose(const value *v, order *o) {
    order earlier;
    if (!read_transpose(v, &earlier) || earlier.rank != o->rank) return false;
    for (int i = 0; i < o->rank; i++) o->axes[i] = earlier.axes[o->axes[i]];
    return true;
}
