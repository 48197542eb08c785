/* Keeps images channels-last from one convolution to the next, by sinking the Transpose that
 * follows each image op through the nodes after it, until it meets its inverse.
 *
 * A value is "held" when it stands in the new graph as Transpose(source, order). A node that reads
 * one is rebuilt on the sources, with its axes renumbered, and its outputs are held in turn. */
#include "graph/attr_set.h"
#include "ops/image.h"
#include "ops/int_list.h"
#include "ops/math.h"
#include "ops/movement.h"
#include "ops/quantized.h"
#include "passes/axis_order.h"
#include "passes/pass.h"

static order inverse_of(const order *o) {
    order inverse = {.rank = o->rank};
    for (int i = 0; i < o->rank; i++) inverse.axes[o->axes[i]] = i;
    return inverse;
}

/* Transpose(v, o), merged with any Transpose that gives `v`. */
static value *transposed(graph *g, value *v, order o) {
    while (order_compose(v, &o)) v = v->producer->in[0];
    return order_is_identity(&o) ? v : OP(g, &op_transpose, v, order_constant(g, &o));
}

static bool *held_flags(const rewrite *r) { return r->context; }

static bool is_held(const rewrite *r, const value *old, order *o) {
    return held_flags(r)[old->id] && read_transpose(r->map[old->id], o);
}

static bool hold(rewrite *r, const value *old, value *source, const order *o) {
    held_flags(r)[old->id] = true;
    return rewrite_set(r, old, transposed(r->to, source, *o));
}

static int long_axes(const shape *s) {
    int count = 0;
    for (int i = 0; i < s->rank; i++) count += s->dims[i] != 1;
    return count;
}

/* An operand, broadcast to the order's rank and arranged like the source. */
static value *arranged(rewrite *r, const value *old, const order *o) {
    graph *g = r->to;
    value *v = rewrite_get(r, old);
    const shape *s = &v->shape;
    const int missing = s->rank == UNKNOWN ? 0 : o->rank - s->rank;
    if (missing > 0 && long_axes(s) == 0) return v;
    if (value_is_constant(v) && long_axes(s) <= 1) {
        shape moved = {.rank = o->rank};
        for (int i = 0; i < o->rank; i++)
            moved.dims[o->axes[i]] = i < missing ? 1 : s->dims[i - missing];
        return graph_add_constant(g, v->type, &moved, v->storage);
    }
    if (missing > 0) {
        int64_t leading[MAX_RANK];
        for (int i = 0; i < missing; i++) leading[i] = i;
        v = OP(g, &op_unsqueeze, v, graph_add_ints(g, leading, (size_t)missing));
    }
    return transposed(g, v, inverse_of(o));
}

/* Reads known axes, and sets a bit in `*set` for each. */
static bool read_axes(const value *v, int rank, int_list *axes, uint32_t *set) {
    return int_list_read_axes(v, rank, false, axes, set) == OK && int_list_is_known(axes);
}

static value *renumbered(graph *g, const int_list *axes, const order *o) {
    int64_t moved[INT_LIST_CAPACITY];
    for (int i = 0; i < axes->count; i++) moved[i] = o->axes[axes->at[i]];
    return graph_add_ints(g, moved, (size_t)axes->count);
}

/* The node that is being rebuilt. */
typedef struct sunk {
    const op_def *op; /* if it is not the old one */
    value *in[8];
    size_t in_count;
    attr_set attrs;
    order order; /* of the held input, and then of the outputs */
} sunk;

/* Renumbers the axes in input `index`. Without that input they are the first `count`. */
static bool renumber_input(rewrite *r, const node *n, sunk *s, size_t index, int64_t count) {
    int_list axes = {.count = (int)count};
    uint32_t set;
    if (index < n->in_count) {
        if (!read_axes(n->in[index], s->order.rank, &axes, &set)) return false;
    } else {
        if (count < 0 || count > s->order.rank) return false;
        for (int i = 0; i < axes.count; i++) axes.at[i] = i;
        s->in_count = index + 1;
    }
    s->in[index] = index < n->in_count && n->in[index]->shape.rank == 0
                       ? graph_add_int(r->to, s->order.axes[axes.at[0]])
                       : renumbered(r->to, &axes, &s->order);
    return true;
}

static void remove_axes(order *o, uint32_t removed) {
    uint32_t sources = 0;
    for (int i = 0; i < o->rank; i++) sources |= (removed >> i & 1) << o->axes[i];
    int kept = 0;
    for (int i = 0; i < o->rank; i++)
        if (!(removed >> i & 1))
            o->axes[kept++] = o->axes[i] - __builtin_popcount(sources & ((1U << o->axes[i]) - 1));
    o->rank = kept;
}

/* Reductions and Squeeze. */
static bool sink_reduction(rewrite *r, const node *n, sunk *s) {
    int_list axes;
    uint32_t set;
    const int rank = n->out[0]->shape.rank;
    if (n->in_count < 2 || !read_axes(n->in[1], s->order.rank, &axes, &set) || !axes.count ||
        (rank != s->order.rank && rank != s->order.rank - axes.count))
        return false;
    s->in[1] = renumbered(r->to, &axes, &s->order);
    if (rank != s->order.rank) remove_axes(&s->order, set);
    return true;
}

/* New axes go before the source's last, which keeps the channels there. */
static bool sink_unsqueeze(rewrite *r, const node *n, sunk *s) {
    int_list axes;
    uint32_t set;
    order o = {.rank = n->out[0]->shape.rank};
    if (o.rank == UNKNOWN || !read_axes(n->in[1], o.rank, &axes, &set)) return false;
    const int last = s->order.rank - 1;
    for (int i = 0, old = 0, added = 0; i < o.rank; i++) {
        if (set >> i & 1) {
            o.axes[i] = last + added++;
        } else {
            const int axis = s->order.axes[old++];
            o.axes[i] = axis == last ? o.rank - 1 : axis;
        }
    }
    s->order = o;
    s->in[1] = renumbered(r->to, &axes, &o);
    return true;
}

static bool renumber_attr(const node *n, sunk *s) {
    int axis;
    if (shape_axis(s->order.rank, attr_int(n, "axis"), &axis) != OK) return false;
    attr_set_put(&s->attrs, ATTRS(A_INT("axis", s->order.axes[axis])));
    return true;
}

static bool sink_pad(rewrite *r, sunk *s) {
    const order inverse = inverse_of(&s->order);
    for (size_t i = 1; i <= 2; i++)
        s->in[i] = OP(r->to, &op_gather, s->in[i], order_constant(r->to, &inverse),
                      graph_add_int(r->to, 0));
    return true;
}

/* Softmax and MVN are quickest along the last axis, so they move only to get there. */
static bool sink_normalization(rewrite *r, const node *n, sunk *s) {
    int64_t axis;
    if (n->op != &op_mvn)
        axis = attr_int(n, "axis");
    else if (!n->in[1]->data || value_count(n->in[1]) != 1 || !value_int_at(n->in[1], 0, &axis))
        return false;
    if (axis < 0) axis += s->order.rank;
    if (axis < 0 || axis >= s->order.rank || s->order.axes[axis] != s->order.rank - 1) return false;
    return n->op == &op_mvn ? renumber_input(r, n, s, 1, 0) : renumber_attr(n, s);
}

static bool sink_group_norm(const node *n, sunk *s) {
    s->op = &op_image_norm;
    return n->out[0]->type == F32 && s->order.axes[0] == 0 && s->order.axes[1] == s->order.rank - 1;
}

/* Completes `s` for a node whose input 0 is held, unless the Transpose has to stop here. */
static bool sink_through(rewrite *r, const node *n, sunk *s) {
    const op_def *op = n->op;
    if (node_attr(n, "keep_dims") || op == &op_squeeze) return sink_reduction(r, n, s);
    if (op == &op_unsqueeze) return sink_unsqueeze(r, n, s);
    if (op == &op_split || op == &op_variadic_split) return renumber_input(r, n, s, 1, 0);
    if (op == &op_slice) return renumber_input(r, n, s, 4, shape_dim(&n->in[1]->shape, 0));
    if (op == &op_interpolate)
        return interpolation_is_unpadded(n) && renumber_input(r, n, s, 2, s->order.rank);
    if (op == &op_pad) return sink_pad(r, s);
    if (op == &op_group_normalization) return sink_group_norm(n, s);
    if (op == &op_shuffle_channels) return renumber_attr(n, s);
    if (op == &op_softmax || op == &op_log_softmax || op == &op_mvn)
        return sink_normalization(r, n, s);
    return false;
}

static bool add_sunk(rewrite *r, const node *n, value *const *in, const sunk *s) {
    const node *copy =
        graph_add_named(r->to, s->op ? s->op : n->op, n->name, in, s->in_count, s->attrs.items);
    for (size_t i = 0; i < n->out_count; i++) hold(r, n->out[i], node_output(copy, i), &s->order);
    return true;
}

/* Elementwise ops and Concat, whose inputs all line up with the output. */
static bool sink_aligned(rewrite *r, const node *n) {
    sunk s = {.in_count = n->in_count};
    bool found = false;
    for (size_t i = 0; i < n->in_count; i++) {
        if (n->in[i]->shape.rank == UNKNOWN) return false;
        if (!found) found = is_held(r, n->in[i], &s.order) && s.order.rank == n->out[0]->shape.rank;
    }
    if (!found) return false;
    s.attrs = attr_set_of(n);
    value **in = graph_alloc(r->to, n->in_count, sizeof(void *));
    if (!in || (n->op == &op_concat && !renumber_attr(n, &s))) return false;
    for (size_t i = 0; i < n->in_count; i++) in[i] = arranged(r, n->in[i], &s.order);
    return add_sunk(r, n, in, &s);
}

static bool is_channels_last(const node *n) {
    return is_image_op(n) || n->op == &op_integer_convolution || n->op == &op_integer_max_pool;
}

static bool sink(rewrite *r, const node *n) {
    graph *g = r->to;
    sunk s = {.in_count = n->in_count};
    if (is_channels_last(n)) held_flags(r)[n->out[0]->id] = true;
    if (read_transpose(n->out[0], &s.order)) {
        held_flags(r)[n->out[0]->id] = held_flags(r)[n->in[0]->id];
        return rewrite_set(r, n->out[0], transposed(g, rewrite_get(r, n->in[0]), s.order));
    }
    if ((n->op->flags & OP_ELEMENTWISE) || n->op == &op_concat) return sink_aligned(r, n);
    if (!n->in_count || n->in_count >= COUNT_OF(s.in) || !is_held(r, n->in[0], &s.order))
        return false;
    for (size_t i = 0; i < n->in_count; i++) s.in[i] = rewrite_get(r, n->in[i]);
    s.in[0] = s.in[0]->producer->in[0];
    if (n->op == &op_shape_of)
        return rewrite_set(r, n->out[0],
                           OP(g, &op_gather, OP_WITH(g, n->op, n->attrs, s.in[0]),
                              order_constant(g, &s.order), graph_add_int(g, 0)));
    s.attrs = attr_set_of(n);
    return sink_through(r, n, &s) && add_sunk(r, n, s.in, &s);
}

static ov_status_e sink_transposes(graph **g, pass_context *context) {
    (void)context;
    bool *held = mem_zalloc((*g)->value_count, sizeof *held);
    if (!held) return fail_no_memory();
    const ov_status_e status = graph_apply(g, sink, held);
    mem_free(held);
    return status;
}

const pass_def pass_channels_last = {.wants = is_channels_last, .run = sink_transposes};
