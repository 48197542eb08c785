/* Making a plan. */
#include "runtime/plan.h"

#include <math.h>

#include "graph/step.h"
#include "ops/control.h"
#include "passes/fold.h"
#include "passes/pass.h"
#include "runtime/executor.h"
#include "runtime/loop.h"
#include "runtime/placement.h"

/* What follows from shapes alone, such as a causal mask, is kept with the plan up to these sizes.
 */
enum { MOST_FOLDED_BYTES = 256 << 10, FOLDING_BUDGET = 1 << 20 };

static ov_status_e specialize(plan *p, const request *owner, tensor *const *inputs, bool *inlined) {
    const stage *s = p->stage;
    folding f = {.most_bytes = MOST_FOLDED_BYTES,
                 .budget = FOLDING_BUDGET,
                 .work = INFINITY,
                 .forced = s->forced,
                 .source = s->graph,
                 .threads = owner->model->options.threads};
    p->pinned_data = arena_alloc(&p->memory, s->graph->input_count, sizeof(void *));
    if (!p->pinned_data) return fail_no_memory();
    rewrite r;
    TRY(rewrite_begin(&r, s->graph, &f));
    for (size_t i = 0; i < s->graph->input_count; i++) {
        const tensor *t = inputs[i];
        value *v = graph_add_input(r.to, t->type, &t->shape, NULL);
        if (s->pinned[i]) {
            v = graph_add_data(r.to, t->type, &t->shape, t->data);
            p->pinned_data[i] = arena_copy(&p->memory, t->data, tensor_bytes(t), 1);
            if (!p->pinned_data[i]) graph_fail(r.to, fail_no_memory());
        }
        rewrite_set(&r, s->graph->inputs[i].value, v);
    }
    rewrite_nodes(&r, fold_node);
    for (size_t i = 0; i < s->graph->output_count; i++)
        graph_add_output(r.to, rewrite_get(&r, s->graph->outputs[i].value), NULL);
    *inlined = f.inlined;
    return rewrite_end(&r, &p->graph);
}

/* The first node that waits for something computed, or NULL. */
static const node *find_unsettled(const graph *g) {
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (!n->live) continue;
        for (size_t j = 0; j < n->in_count; j++)
            if ((n->in[j]->producer->op->flags & OP_DYNAMIC) ||
                (input_in(j, n->op->shape_inputs) && !n->in[j]->data))
                return n;
        for (size_t j = 0; j < n->out_count; j++)
            if (!(n->op->flags & OP_DYNAMIC) && !shape_is_static(&n->out[j]->shape)) return n;
    }
    return NULL;
}

static ov_status_e fetch_inputs(const node *n, bool is_view) {
    for (size_t i = 0; i < n->in_count; i++) {
        const void *data;
        if (i == 0 && (n->op->flags & OP_FETCHES) && !is_view) continue;
        if (value_is_constant(n->in[i])) TRY(value_fetch(n->in[i], &data));
    }
    return OK;
}

ov_status_e plan_fetch_constants(const graph *g) {
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (!n->live) continue;
        TRY(fetch_inputs(n, false));
        for (const attr *a = n->attrs; a && a->name; a++)
            if (a->kind == ATTR_GRAPH) TRY(plan_fetch_constants(a->body));
    }
    for (size_t i = 0; i < g->output_count; i++) {
        const void *data;
        if (value_is_constant(g->outputs[i].value)) TRY(value_fetch(g->outputs[i].value, &data));
    }
    return OK;
}

static ov_status_e add_dynamic_outputs(step *s) {
    tensor **outputs = step_alloc(s, s->node->out_count, sizeof(void *));
    if (!outputs) return fail_no_memory();
    for (size_t i = 0; i < s->node->out_count; i++) {
        TRY(tensor_create(s->node->out[i]->type, &SHAPE(0), &outputs[i]));
        TRY(arena_defer(s->memory, tensor_cleanup, outputs[i]));
    }
    s->dynamic_out = outputs;
    return OK;
}

static ov_status_e prepare_step(plan *p, request *owner, const node *n, step *s) {
    if (n->op == &op_loop)
        TRY(loop_prepare(s, n, owner, &p->memory));
    else
        TRY(step_prepare(s, n, owner->model->options.threads, &p->memory));
    if (n->op->flags & OP_DYNAMIC) TRY(add_dynamic_outputs(s));
    if (n->op->flags & OP_RANDOM) TRY(request_find_series(owner, n, &s->series));
    return fetch_inputs(n, s->view_offsets != NULL);
}

static void bind(plan *p, void **pointer, place where) {
    binding_list *list = where.region == IN_ARENA   ? &p->in_arena
                         : where.region == IN_INPUT ? &p->in_inputs
                                                    : &p->in_outputs;
    if (where.region == IN_CONSTANT)
        *pointer = (char *)p->graph->nodes[where.index]->out[0]->storage->data + where.offset;
    else if (where.region != NOWHERE)
        list->items[list->count++] = (binding){pointer, where.index, where.offset};
}

static ov_status_e bind_step(plan *p, step *s, const placement *places, size_t scratch) {
    const node *n = s->node;
    void **pointers = arena_alloc(&p->memory, n->in_count + n->out_count, sizeof(void *));
    if (!pointers) return fail_no_memory();
    for (size_t i = 0; i < n->in_count; i++) bind(p, &pointers[i], places->values[n->in[i]->id]);
    for (size_t i = 0; i < n->out_count; i++)
        bind(p, &pointers[n->in_count + i], places->values[n->out[i]->id]);
    if (s->scratch_size) bind(p, &s->scratch, (place){IN_ARENA, 0, scratch});
    s->in = (const void *const *)pointers;
    s->out = pointers + n->in_count;
    return OK;
}

static ov_status_e bind_outputs(plan *p, const placement *places, tensor *const *const *dynamic) {
    const graph *g = p->graph;
    p->late_outputs = arena_alloc(&p->memory, g->output_count, sizeof *p->late_outputs);
    if (!p->late_outputs) return fail_no_memory();
    for (size_t i = 0; i < g->output_count; i++) {
        const value *v = g->outputs[i].value;
        const place where = places->values[v->id];
        if (where.region == IN_OUTPUT && where.index == i) continue;
        const void *data;
        if (value_is_constant(v)) TRY(value_fetch(v, &data));
        late_output *late = &p->late_outputs[p->late_output_count++];
        late->port = i;
        if (dynamic[v->producer->id])
            late->dynamic = dynamic[v->producer->id][v->port];
        else
            bind(p, &late->from, where);
    }
    return OK;
}

static void announce_weights(plan *p) {
    enum { LEAST_BYTES = 32 << 10, MOST_BYTES = 64 << 10 };
    const value *next = NULL;
    for (size_t i = p->step_count; i--;) {
        step *s = &p->steps[i];
        if (next) s->upcoming = next->data;
        if (next) s->upcoming_size = min_size(value_bytes(next), MOST_BYTES);
        for (size_t j = s->node->in_count; j-- && !(s->node->op->flags & OP_FETCHES);)
            if (s->node->in[j]->data && value_bytes(s->node->in[j]) >= LEAST_BYTES)
                next = s->node->in[j];
    }
}

/* `temporary` holds what is needed only while planning. */
static ov_status_e build_steps(plan *p, request *owner, arena *temporary) {
    const graph *g = p->graph;
    size_t count = 0, running = 0, pointers = g->output_count;
    step *all = arena_alloc(temporary, g->node_count, sizeof *all);
    tensor *const **dynamic = arena_alloc(temporary, g->node_count, sizeof(void *));
    if (!all || !dynamic) return fail_no_memory();
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (!n->live || !n->op->infer) continue;
        step *s = &all[count++];
        TRY(node_blame(n, prepare_step(p, owner, n, s)));
        dynamic[i] = s->dynamic_out;
        running += s->run != NULL;
        pointers += s->run ? n->in_count + n->out_count + 1 : 0;
    }
    placement places;
    TRY(placement_create(g, all, count, temporary, &places));
    p->arena_size = places.arena_size;
    p->steps = arena_alloc(&p->memory, running, sizeof *p->steps);
    p->nanoseconds = arena_alloc(&p->memory, running, sizeof *p->nanoseconds);
    binding_list *lists[] = {&p->in_arena, &p->in_inputs, &p->in_outputs};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        lists[i]->items = arena_alloc(temporary, pointers, sizeof(binding));
        if (!lists[i]->items || !p->steps || !p->nanoseconds) return fail_no_memory();
    }
    for (size_t i = 0; i < count; i++) {
        if (!all[i].run) continue;
        p->steps[p->step_count] = all[i];
        TRY(bind_step(p, &p->steps[p->step_count++], &places, places.scratch[i]));
    }
    announce_weights(p);
    TRY(bind_outputs(p, &places, dynamic));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        lists[i]->items = arena_copy(&p->memory, lists[i]->items, lists[i]->count, sizeof(binding));
        if (!lists[i]->items) return fail_no_memory();
    }
    return OK;
}

static ov_status_e plan_fill(plan *p, request *owner, tensor *const *inputs) {
    bool inlined;
    TRY(specialize(p, owner, inputs, &inlined));
    const node *unsettled = find_unsettled(p->graph);
    if (unsettled && !inlined)
        return node_blame(unsettled,
                          fail(NOT_IMPLEMENTED, "its shape cannot be worked out before it runs"));
    pass_context context = compiled_model_pass_context(&owner->model->options);
    ov_status_e status = unsettled ? OK : passes_run(&p->graph, AT_PLAN, &context);
    buffer_release(context.weights);
    TRY(status);
    if (unsettled || context.unsettled)
        return executor_create_within(p->graph, owner, &p->memory, &p->nested);
    arena temporary = {0};
    status = build_steps(p, owner, &temporary);
    arena_clear(&temporary);
    return status;
}

ov_status_e plan_create(const stage *s, request *owner, tensor *const *inputs, plan **out) {
    *out = NULL;
    plan *p = mem_zalloc(1, sizeof *p);
    if (!p) return fail_no_memory();
    p->stage = s;
    const ov_status_e status = plan_fill(p, owner, inputs);
    if (status == OK)
        *out = p;
    else
        plan_free(p);
    return status;
}

void plan_free(plan *p) {
    if (!p) return;
    arena_clear(&p->memory);
    graph_release(p->graph);
    mem_free(p);
}
