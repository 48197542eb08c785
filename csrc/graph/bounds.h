/* Limits on the open dimensions of a port. */
#pragma once

#include "graph/graph.h"

/* Axis i may have min[i]..max[i] elements; no maximum is -1. */
typedef struct bounded_shape {
    shape shape;
    bool bounded; /* some open dimension has a bound; without one, the arrays are not read */
    int64_t min[MAX_RANK], max[MAX_RANK];
} bounded_shape;

/* The shape of a port, with every entry of the arrays filled. */
bounded_shape port_bounds(const graph_port *port);
/* Gives a port of `g` the bounds of `s`, if it has any. */
void port_set_bounds(graph *g, graph_port *port, const bounded_shape *s);
/* Gives the outputs the bounds that follow from the inputs'. `g` must have its uses counted. */
MUST_USE ov_status_e outputs_derive_bounds(graph *g);
