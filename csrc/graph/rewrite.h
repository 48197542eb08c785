/* Graphs are changed by building new ones. A rewrite visits the live nodes in order; the visitor
 * copies each or builds something else, and says what stands for its outputs.
 *
 * Match a pattern at its last node, looking upstream in the old graph, and build from
 * rewrite_get of its inputs. The copies of its earlier nodes are then dead, and the next rewrite
 * drops them. Failures are recorded in `to`, as in all building. */
#pragma once

#include "graph/graph.h"

typedef struct rewrite {
    const graph *from; /* with its uses counted */
    graph *to;
    value **map; /* by the id of an old value */
    void *context;
} rewrite;

/* Sees every live node but parameters and constants. Returns false to have the node copied. */
typedef bool (*rewrite_fn)(rewrite *r, const node *n);

/* Copies `from`, with its ports, names and rt_info, through `visit` (NULL copies every node). */
MUST_USE ov_status_e graph_rewrite(const graph *from, rewrite_fn visit, void *context, graph **out);
/* Replaces `*g` with its rewrite; on failure `*g` stays. */
MUST_USE ov_status_e graph_apply(graph **g, rewrite_fn visit, void *context);

/* What stands for an old value. Constants are copied at their first use. */
value *rewrite_get(rewrite *r, const value *old);
/* Says what stands for an old value, handing on its names, and its producer's if the new one has
 * none. Returns true, for a visitor to return. */
bool rewrite_set(rewrite *r, const value *old, value *replacement);
/* Adds the same node on the new inputs, and maps its outputs. */
node *rewrite_copy(rewrite *r, const node *n);
/* The same with other inputs or attributes: NULL keeps the old ones. */
node *rewrite_copy_with(rewrite *r, const node *n, value *const *in, const attr *attrs);

/* The parts of graph_rewrite, for rewrites that change the ports. After rewrite_begin, call
 * rewrite_set for each old input, then rewrite_nodes, add the outputs, and rewrite_end, which is
 * due whenever rewrite_begin succeeded. */
MUST_USE ov_status_e rewrite_begin(rewrite *r, const graph *from, void *context);
void rewrite_nodes(rewrite *r, rewrite_fn visit);
MUST_USE ov_status_e rewrite_end(rewrite *r, graph **out);
/* Ends a rewrite of `*g` that keeps its outputs, and replaces `*g` unless it failed. */
MUST_USE ov_status_e rewrite_replace(rewrite *r, graph **g);
/* Adds an input with the names, layout and bounds of old input `index`, and maps it. With a
 * shape `s`, it has that one instead, and no bounds. */
value *rewrite_add_input(rewrite *r, size_t index, const shape *s);
/* Adds `v` as an output with the names and layout of old output `index`. */
void rewrite_add_output(rewrite *r, size_t index, value *v);

/* Builds the nodes of `body` into `to` through `visit`, on `inputs`, and fills `outputs`. */
void graph_inline(graph *to, const graph *body, value *const *inputs, value **outputs,
                  rewrite_fn visit, void *context);
