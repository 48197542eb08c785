/* Finds the least and the largest element of a value in one pass over it, as dynamic quantisation
 * needs both. */
#include "ops/math.h"
#include "ops/quantized.h"
#include "passes/pass.h"

enum { REACH = 8 }; /* nodes from the one to the other */

static bool reduces_all(const node *n, const op_def *op) {
    return n->op == op && n->live && n->in[0]->type == F32 && n->out[0]->shape.rank == 0 &&
           shape_is_static(&n->in[0]->shape) && value_count(n->in[0]);
}

static const node *partner_of(const node *n) {
    const op_def *other = n->op == &op_reduce_min ? &op_reduce_max : &op_reduce_min;
    if (!reduces_all(n, &op_reduce_min) && !reduces_all(n, &op_reduce_max)) return NULL;
    for (size_t i = n->id + 1; i < min_size(n->id + REACH, n->graph->node_count); i++)
        if (reduces_all(n->graph->nodes[i], other) && n->graph->nodes[i]->in[0] == n->in[0])
            return n->graph->nodes[i];
    return NULL;
}

static bool has_partner(const node *n) { return partner_of(n) != NULL; }

static bool visit(rewrite *r, const node *n) {
    if (r->map[n->out[0]->id]) return true;
    const node *partner = partner_of(n);
    if (!partner) return false;
    const node *both =
        graph_add_named(r->to, &op_extremes, n->name, VALUES(rewrite_get(r, n->in[0])), NULL);
    rewrite_set(r, partner->out[0], node_output(both, partner->op == &op_reduce_max));
    return rewrite_set(r, n->out[0], node_output(both, n->op == &op_reduce_max));
}

const pass_def pass_fuse_extremes = {.wants = has_partner, .visit = visit};
