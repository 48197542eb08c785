/* Chains of Transposes and Reshapes, as in shuffles of channels or pixels and in cutting an image
 * into patches. On static shapes most are one transposition of the axes' factors. */
#include "ops/movement.h"
#include "passes/pass.h"
#include "passes/strided_view.h"

static bool is_static_with_elements(const value *v) {
    return shape_is_static(&v->shape) && value_count(v) > 0;
}

/* Whether `n` ends a chain [N, C, ...] -> [N, G, C / G, ...] -> [N, C / G, G, ...] -> [N, C, ...].
 * As one op, that lets an image stay channels-last. */
static bool shuffles_channels(const node *n) {
    if (n->op != &op_reshape) return false;
    const node *swap = n->in[0]->producer;
    int axes[MAX_RANK];
    if (swap->op != &op_transpose || !value_is_from(swap->in[0], &op_reshape) ||
        !is_static_with_elements(swap->in[0]) || !is_static_with_elements(n->out[0]) ||
        !transpose_order(swap, axes))
        return false;
    const shape *split = &swap->in[0]->shape, *x = &swap->in[0]->producer->in[0]->shape;
    if (split->rank < 3 || x->rank < 3 || !shape_equal(x, &n->out[0]->shape)) return false;
    for (int i = 0; i < split->rank; i++)
        if (axes[i] != (i == 1 ? 2 : i == 2 ? 1 : i)) return false;
    return split->dims[0] == x->dims[0] && split->dims[1] * split->dims[2] == x->dims[1];
}

static bool fuse_shuffle(rewrite *r, const node *n) {
    if (!shuffles_channels(n)) return false;
    const value *split = n->in[0]->producer->in[0];
    return rewrite_set(r, n->out[0],
                       OP_WITH(r->to, &op_shuffle_channels,
                               ATTRS(A_INT("axis", 1), A_INT("group", split->shape.dims[1])),
                               rewrite_get(r, split->producer->in[0])));
}

const pass_def pass_channel_shuffles = {.wants = shuffles_channels, .visit = fuse_shuffle};

/* With a short innermost factor on either side, elements would move one at a time. */
static bool moves_whole_vectors(const permutation *p) {
    enum { SHORTEST_FACTOR = 8 };
    const int last = p->factors.rank - 1;
    return last < 1 || (p->factors.dims[last] >= SHORTEST_FACTOR &&
                        p->factors.dims[p->axes[last]] >= SHORTEST_FACTOR);
}

static bool ends_chain(const node *n) {
    if (n->op != &op_transpose || !is_static_with_elements(n->out[0])) return false;
    const permutation p = permutation_trace(n->out[0]);
    return p.transposes > 1 && moves_whole_vectors(&p);
}

static bool merge_chain(rewrite *r, const node *n) {
    if (!ends_chain(n)) return false;
    graph *g = r->to;
    const permutation p = permutation_trace(n->out[0]);
    value *x = rewrite_get(r, p.base);
    if (p.factors.rank > 1)
        x = OP(g, &op_transpose, pass_reshape(g, x, &p.factors),
               graph_add_ints(g, p.axes, (size_t)p.factors.rank));
    return rewrite_set(r, n->out[0], pass_reshape(g, x, &n->out[0]->shape));
}

const pass_def pass_transpose_chains = {.wants = ends_chain, .visit = merge_chain};
