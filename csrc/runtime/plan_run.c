/* Running a plan. This allocates nothing unless an output has to grow. */
#include <string.h>

#include "base/clock.h"
#include "graph/step.h"
#include "ops/control.h"
#include "runtime/executor.h"
#include "runtime/loop.h"
#include "runtime/plan.h"

bool plan_fits(const plan *p, tensor *const *inputs) {
    for (size_t i = 0; i < p->graph->input_count; i++) {
        const tensor *t = inputs[i];
        if (!shape_equal(&t->shape, &p->graph->inputs[i].value->shape)) return false;
        const size_t size = p->pinned_data[i] ? tensor_bytes(t) : 0;
        if (size && memcmp(p->pinned_data[i], t->data, size) != 0) return false;
    }
    return true;
}

void plan_rest(plan *p) {
    if (p->nested) executor_rest(p->nested);
    for (const step *s = p->steps; s && s < p->steps + p->step_count; s++) {
        for (size_t i = 0; s->dynamic_out && i < s->node->out_count; i++)
            rest_tensor(s->dynamic_out[i]);
        if (s->node->op == &op_loop) loop_rest(s);
    }
}

/* A tensor that someone else holds keeps its memory: they may have made it large on purpose. */
static ov_status_e size_output(tensor *t, const shape *s) {
    TRY(tensor_resize(t, s));
    if (t->references == 1) tensor_trim(t);
    return OK;
}

static ov_status_e size_outputs(const graph *g, tensor *const *outputs) {
    for (size_t i = 0; i < g->output_count; i++) {
        const value *v = g->outputs[i].value;
        if (v->producer->op->flags & OP_DYNAMIC) continue;
        if (!outputs[i]->data || !shape_equal(&outputs[i]->shape, &v->shape))
            TRY(size_output(outputs[i], &v->shape));
    }
    return OK;
}

/* An empty tensor may have no address, and its pointer is then only ever passed around. */
static void bind_ports(const binding_list *list, tensor *const *tensors) {
    static _Alignas(MEM_ALIGNMENT) char nothing[MEM_ALIGNMENT];
    for (const binding *b = list->items; b < list->items + list->count; b++)
        *b->pointer = tensors[b->port]->data ? (char *)tensors[b->port]->data + b->offset : nothing;
}

static ov_status_e run_steps(plan *p, request *owner) {
    const bool timed = owner->model->options.profile;
    for (size_t i = 0; i < p->step_count; i++) {
        const step *s = &p->steps[i];
        TRY(request_may_go_on(owner));
        const int64_t start = timed ? clock_nanoseconds() : 0;
        const ov_status_e status = s->run(s);
        if (status != OK) return node_blame(s->node, status);
        if (timed) p->nanoseconds[i] = clock_nanoseconds() - start;
    }
    return OK;
}

ov_status_e plan_run(plan *p, request *owner, void *arena, tensor *const *inputs,
                     tensor *const *outputs) {
    TRY(size_outputs(p->graph, outputs));
    for (size_t i = 0; arena != p->bound_arena && i < p->in_arena.count; i++)
        *p->in_arena.items[i].pointer = (char *)arena + p->in_arena.items[i].offset;
    p->bound_arena = arena;
    bind_ports(&p->in_inputs, inputs);
    bind_ports(&p->in_outputs, outputs);
    TRY(run_steps(p, owner));
    for (size_t i = 0; i < p->late_output_count; i++) {
        const late_output *late = &p->late_outputs[i];
        tensor *t = outputs[late->port];
        if (late->dynamic) tensor_trim(late->dynamic);
        if (late->dynamic) TRY(size_output(t, &late->dynamic->shape));
        if (tensor_bytes(t))
            memcpy(t->data, late->dynamic ? late->dynamic->data : late->from, tensor_bytes(t));
    }
    return OK;
}
