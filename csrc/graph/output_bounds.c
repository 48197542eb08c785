/* Ops have no rules for ranges. An output's bounds are its shapes for the smallest and for the
 * largest inputs, which holds as long as nothing shrinks while an input grows. */
#include <string.h>

#include "graph/bounds.h"
#include "graph/rewrite.h"

/* The inputs of an op whose growth can make its result smaller. */
static uint32_t shrinking_inputs(const op_def *op) {
    static const struct {
        const char *op;
        uint32_t inputs;
    } table[] = {
        {"Subtract", INPUT(1)},
        {"Divide", INPUT(1)},
        {"Negative", INPUT(0)},
        {"Mod", ALL_INPUTS},
        {"FloorMod", ALL_INPUTS},
        {"Slice", INPUT(1) | INPUT(3)},
        {"StridedSlice", INPUT(1) | INPUT(3)},
        {"Range", INPUT(0) | INPUT(2)},
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(table[i].op, op->name) == 0) return table[i].inputs;
    return 0;
}

/* Forgets what follows from a dimension that is subtracted, or the like. */
static bool forget_shrinking(rewrite *r, const node *n) {
    const uint32_t inputs = shrinking_inputs(n->op);
    bool shrinks = false;
    for (size_t i = 0; i < n->in_count; i++)
        shrinks |= input_in(i, inputs) && !n->in[i]->data && !value_is_constant(n->in[i]) &&
                   rewrite_get(r, n->in[i])->data;
    if (!shrinks) return false;
    const value *v = n->out[0];
    return rewrite_set(r, v, graph_add_input(r->to, v->type, &v->shape, NULL));
}

/* `g` on inputs that have their largest or smallest shapes. An open end stays unknown. */
static ov_status_e infer_at_limit(const graph *g, bool largest, graph **out) {
    rewrite r;
    TRY(rewrite_begin(&r, g, NULL));
    r.to->drops_value_names = true;
    for (size_t i = 0; i < g->input_count; i++) {
        bounded_shape s = port_bounds(&g->inputs[i]);
        for (int axis = 0; axis < s.shape.rank; axis++) {
            const int64_t limit = largest ? s.max[axis] : s.min[axis];
            if (limit > 0) s.shape.dims[axis] = limit;
        }
        rewrite_add_input(&r, i, &s.shape);
    }
    rewrite_nodes(&r, forget_shrinking);
    for (size_t i = 0; i < g->output_count; i++)
        graph_add_output(r.to, rewrite_get(&r, g->outputs[i].value), NULL);
    return rewrite_end(&r, out);
}

static int64_t limit_of(const graph *at_limit, size_t output, int axis) {
    return at_limit ? shape_dim(&at_limit->outputs[output].value->shape, axis) : UNKNOWN;
}

static void bound_output(graph *g, size_t index, const graph *smallest, const graph *largest) {
    bounded_shape s = port_bounds(&(graph_port){.value = g->outputs[index].value});
    for (int axis = 0; axis < s.shape.rank; axis++) {
        const int64_t low = limit_of(smallest, index, axis), high = limit_of(largest, index, axis);
        if (s.shape.dims[axis] != UNKNOWN || (high != UNKNOWN && low >= high)) continue;
        s.min[axis] = low == UNKNOWN ? 0 : low;
        s.max[axis] = high;
        s.bounded |= low > 0 || high != UNKNOWN;
    }
    port_set_bounds(g, &g->outputs[index], &s);
}

ov_status_e outputs_derive_bounds(graph *g) {
    bool bounded = false;
    for (size_t i = 0; i < g->input_count; i++) bounded |= g->inputs[i].min_dims != NULL;
    if (!bounded) return OK;
    graph *limits[2] = {0}; /* a model need not be valid at its limits */
    for (int i = 0; i < 2; i++)
        if (infer_at_limit(g, i, &limits[i]) == NOT_ALLOCATED) graph_fail(g, NOT_ALLOCATED);
    for (size_t i = 0; i < g->output_count; i++) bound_output(g, i, limits[0], limits[1]);
    graph_release(limits[0]);
    graph_release(limits[1]);
    return graph_take_status(g);
}
