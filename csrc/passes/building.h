/* Nodes that many passes add. */
#pragma once

#include "graph/graph.h"

/* `v` under the shape `s`, of which one dimension may be UNKNOWN. Adds no node if it has it. */
value *pass_reshape(graph *g, value *v, const shape *s);

/* Output 0 of a node with the op, name and attributes of `n`, on other inputs. */
value *repeated_on(graph *g, const node *n, value *const *in, size_t count);

value *converted(graph *g, value *v, element_type type);

/* From [N, C, spatial...] to [N, spatial..., C], or back. */
value *move_channels(graph *g, value *v, int spatial, bool to_last);
