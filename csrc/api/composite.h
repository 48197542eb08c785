/* Ops of OpenVINO's that have no definition here, but are built from others as the IR reader builds
 * them. A node that is in no graph's list stands for the whole. */
#pragma once

#include "graph/graph.h"

/* These two make up a definition, if there is such a composite. */
bool composite_get(size_t index, op_def *out);
bool composite_find(const char *name, op_def *out);
bool op_is_composite(const op_def *op);

/* As graph_add. */
MUST_USE ov_status_e composite_add(graph *g, const op_def *op, value *const *in, size_t in_count,
                                   const attr *attrs, node **out);
