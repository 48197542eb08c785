/* Groups image layers into pipelines.
 *
 * Going backwards, a layer joins the group that all its readers are in, if keeping its output in
 * the cache saves more than it costs to compute the rows that two slices both need. So a group has
 * one output, its root's, to which a pool along the root's rows may be added. */
#include "ops/image_pipeline.h"
#include "passes/pass.h"

/* In nanoseconds: what a float costs that goes out to the shared cache and back, and what sharing
 * out one more step costs. */
static const double ROUND_TRIP_COST = 0.06, STEP_COST = 1500;

enum { CACHED_FLOATS = 128 << 10 };

typedef struct member {
    const node *root;    /* of its group, or NULL if it is no layer */
    const node *readers; /* the root of the group that reads it */
    bool read_elsewhere;
    double overlap; /* the share of its rows that neighbouring slices both need */
    /* Of a root. */
    const node *row_pool;
    size_t size;
    bool has_image_op;
} member;

typedef struct grouping {
    member *members; /* by node id */
    size_t threads;

} grouping;

/* Large filters are worth reading only for many pixels at a time. */
static bool suits_bands(const node *n, const layer *l, size_t slices) {
    enum { MOST_WEIGHTS = 160 << 10, MOST_WEIGHTS_PER_PIXEL = 2 << 10 };
    const size_t weights = is_image_convolution(n) ? value_count(n->in[CONV_FILTERS]) : 0;
    return l->compute && !l->prefers_whole &&
           (weights <= MOST_WEIGHTS ||
            (weights <= (size_t)2 * MOST_WEIGHTS &&
             weights <= MOST_WEIGHTS_PER_PIXEL * layer_height(l) * layer_width(l) / slices)) &&
           (slices == 1 || layer_height(l) == 1 ||
            div_up(layer_height(l), l->row_step) >= 2 * slices);
}

static bool is_row_pool(const node *n, const layer *l) {
    const window_axis *y = &l->window.axes[AXIS_Y];
    return n->op == &op_image_pool && layer_width(l) == 1 && y->kernel == 1 && y->stride == 1 &&
           y->in == y->out;
}

static void tell_inputs(member *members, const node *n, const layer *l) {
    const member *m = &members[n->id];
    for (size_t i = 0; i < n->in_count; i++) {
        member *input = &members[n->in[i]->producer->id];
        const shape *s = &n->in[i]->shape;
        if (!m->root || l->reads_planes || s->rank != IMAGE_RANK ||
            s->dims[0] != n->out[0]->shape.dims[0] ||
            (input->readers && input->readers != m->root)) {
            input->read_elsewhere = true;
            continue;
        }
        const window_axis *y = &l->window.axes[AXIS_Y];
        const int64_t shared = i > 0 || l->filters.transposed ? 0 : window_extent(y) - y->stride;
        const double overlap =
            s->dims[1] == 1 ? 1
                            : m->overlap + (double)(shared > 0 ? shared : 0) / (double)s->dims[1];
        input->readers = m->root;
        if (overlap > input->overlap) input->overlap = overlap < 1 ? overlap : 1;
    }
}

static void place_layer(grouping *g, const node *n, const layer *l, size_t slices) {
    member *m = &g->members[n->id];
    if (m->overlap > 0) m->overlap += (double)(l->row_step - 1) * 2 / (double)layer_height(l);
    const double repeated = m->overlap * (double)(slices - 1) * l->cost;
    const double saved = (double)value_count(n->out[0]) * ROUND_TRIP_COST + STEP_COST;
    const bool joins = !l->writes_planes && m->readers && !m->read_elsewhere && repeated <= saved &&
                       g->members[m->readers->id].size < MOST_PIPELINE_LAYERS - 1;
    /* A lone layer shares out its work better than a pipeline does, which counts for more than a
     * Transpose within the cache. */
    const bool is_small = value_count(n->out[0]) < CACHED_FLOATS;
    if (l->reads_planes && (!joins || (is_small && g->members[m->readers->id].size == 1))) return;
    if (l->writes_planes && is_small) return;
    if (!joins && layer_height(l) < slices) return;
    if (!joins) m->overlap = 0;
    m->root = joins ? m->readers : n;
    g->members[m->root->id].size++;
    g->members[m->root->id].has_image_op |= is_image_op(n);
    if (!joins && is_row_pool(n, l)) g->members[n->in[0]->producer->id].row_pool = n;
}

static ov_status_e find_groups(const graph *from, grouping *g, arena *memory) {
    member *members = g->members;
    for (size_t i = 0; i < from->output_count; i++)
        members[from->outputs[i].value->producer->id].read_elsewhere = true;
    for (size_t id = from->node_count; id-- > 0;) {
        const node *n = from->nodes[id];
        if (!n->live) continue;
        layer l;
        TRY(pipeline_layer(n, memory, &l));
        const size_t slices = l.compute ? pipeline_slices(l.batch, g->threads) : 1;
        if (suits_bands(n, &l, slices)) place_layer(g, n, &l, slices);
        member *m = &members[id];
        if (m->root == n && m->row_pool && !l.writes_planes) {
            members[m->row_pool->id].root = n;
            m->size++;
        } else {
            m->row_pool = NULL;
        }
        tell_inputs(members, n, &l);
    }
    return OK;
}

static bool is_piped(const grouping *g, const node *n) {
    const node *root = g->members[n->id].root;
    return root && g->members[root->id].size > 1 && g->members[root->id].has_image_op;
}

/* Copies the group's nodes into the body, and lists what the new node is to read. */
static size_t fill_body(rewrite *r, rewrite *body, const node *root, value **inputs) {
    const grouping *g = r->context;
    const member *group = &g->members[root->id];
    size_t input_count = 0;
    for (size_t id = 0, left = group->size; left; id++) {
        const node *n = r->from->nodes[id];
        if (g->members[id].root != root) continue;
        left--;
        for (size_t i = 0; i < n->in_count; i++) {
            const value *v = n->in[i];
            if (body->map[v->id] || value_is_constant(v)) continue;
            body->map[v->id] = v->data ? graph_add_data(body->to, v->type, &v->shape, v->data)
                                       : graph_add_input(body->to, v->type, &v->shape, NULL);
            if (!v->data) inputs[input_count++] = rewrite_get(r, v);
        }
        rewrite_copy(body, n);
    }
    graph_add_output(body->to, rewrite_get(body, root->out[0]), NULL);
    if (group->row_pool)
        graph_add_output(body->to, rewrite_get(body, group->row_pool->out[0]), NULL);
    return input_count;
}

static bool add_pipeline(rewrite *r, const node *n) {
    const grouping *g = r->context;
    const member *group = &g->members[n->id];
    if (!is_piped(g, n)) return false;
    if (group->root != n) return true;
    value **inputs = graph_alloc(r->to, group->size * MOST_LAYER_INPUTS, sizeof(void *));
    rewrite inner;
    graph *body = NULL;
    if (inputs) graph_fail(r->to, rewrite_begin(&inner, r->from, NULL));
    if (r->to->status != OK) return true;
    const size_t input_count = fill_body(r, &inner, n, inputs);
    graph_fail(r->to, rewrite_end(&inner, &body));
    if (!body) return true;
    const node *piped = graph_add_named(r->to, &op_image_pipeline, n->name, inputs, input_count,
                                        ATTRS(A_GRAPH("body", body)));
    graph_release(body);
    if (group->row_pool) rewrite_set(r, group->row_pool->out[0], node_output(piped, 1));
    return rewrite_set(r, n->out[0], piped->out[0]);
}

static ov_status_e make_pipelines(graph **g, pass_context *context) {

    arena memory = {0};
    grouping groups = {arena_alloc(&memory, (*g)->node_count, sizeof(member)),
                       (size_t)context->threads};
    ov_status_e status = groups.members ? find_groups(*g, &groups, &memory) : fail_no_memory();
    if (status == OK) status = graph_apply(g, add_pipeline, &groups);
    arena_clear(&memory);
    return status;
}

static bool is_planar_image_op(const node *n) {
    return is_image_op(n) && n->out[0]->shape.rank == IMAGE_RANK;
}

const pass_def pass_image_pipelines = {.wants = is_planar_image_op, .run = make_pipelines};
