#include "graph/bounds.h"

#include <string.h>

bounded_shape port_bounds(const graph_port *port) {
    bounded_shape s = {.shape = port->value->shape, .bounded = port->min_dims != NULL};
    for (int i = 0; i < s.shape.rank; i++) {
        const int64_t dim = s.shape.dims[i];
        s.min[i] = dim != UNKNOWN ? dim : s.bounded ? port->min_dims[i] : 0;
        s.max[i] = dim == UNKNOWN && s.bounded ? port->max_dims[i] : dim;
    }
    return s;
}

void port_set_bounds(graph *g, graph_port *port, const bounded_shape *s) {
    if (!s->bounded || g->status != OK) return;
    int64_t *min = graph_alloc(g, 1, sizeof s->min), *max = graph_alloc(g, 1, sizeof s->max);
    if (!min || !max) return;
    port->min_dims = memcpy(min, s->min, sizeof s->min);
    port->max_dims = memcpy(max, s->max, sizeof s->max);
}
