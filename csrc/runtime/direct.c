#include "runtime/direct.h"

#include <string.h>

#include "graph/step.h"
#include "passes/pass.h"

static ov_status_e add_slot(direct *d, const value *v, const value **values) {
    if (d->slot_count == DIRECT_VALUES)
        return fail(NOT_IMPLEMENTED, "it has too many operands to run outside a model");
    if (!shape_is_static(&v->shape) || (v->producer->op->flags & OP_DYNAMIC))
        return fail(NOT_IMPLEMENTED, "its shape depends on data that is not constant");
    if (v->type == STRING || v->type == DYNAMIC)
        return fail(NOT_IMPLEMENTED, "cannot run on %s", type_name(v->type));
    values[d->slot_count] = v;
    d->slots[d->slot_count++] = (direct_slot){value_bytes(v), max_size(type_size(v->type), 1),
                                              v->storage ? v->storage->data : NULL};
    return OK;
}

static ov_status_e add_step(direct *d, const node *n, int threads, const value **values) {
    direct_step *s = &d->steps[d->step_count++];
    if (n->op->flags & OP_RANDOM)
        return fail(NOT_IMPLEMENTED, "it keeps a state between runs, so it needs a model");
    if (n->in_count + n->out_count > DIRECT_VALUES)
        return fail(NOT_IMPLEMENTED, "it has too many operands to run outside a model");
    for (size_t i = 0; i < n->in_count + n->out_count; i++) {
        const value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (i < n->in_count && input_in(i, n->op->shape_inputs) && !v->data)
            return fail(PARAMETER_MISMATCH, "input %zu decides a shape, so it must be constant", i);
        size_t slot = 0;
        while (slot < d->slot_count && values[slot] != v) slot++;
        if (slot == d->slot_count) TRY(add_slot(d, v, values));
        s->slots[i] = (uint8_t)slot;
    }
    TRY(step_prepare(&s->step, n, threads, &d->memory));
    d->scratch_size = max_size(d->scratch_size, s->step.scratch_size);
    return OK;
}

static ov_status_e add_ports(direct *d, const value **values) {
    const graph *g = d->graph;
    for (size_t i = 0; i < g->input_count; i++) TRY(add_slot(d, g->inputs[i].value, values));
    for (size_t i = 0; i < g->output_count; i++) {
        const value *v = g->outputs[i].value;
        if (!v->producer->op->infer)
            return fail(NOT_IMPLEMENTED, "output %zu is not computed by any kernel", i);
        TRY(node_blame(v->producer, add_slot(d, v, values)));
    }
    return OK;
}

static bool is_lowered(const graph *g) {
    for (size_t i = 0; i < g->node_count; i++)
        if (g->nodes[i]->op->infer && !node_is_runnable(g->nodes[i])) return false;
    return true;
}

ov_status_e direct_prepare(direct *d, graph *g, int threads) {
    d->graph = g;
    graph_count_uses(g);
    if (!is_lowered(g)) {
        pass_context context = {.precision = F32, .threads = threads};
        const ov_status_e status = passes_run(&d->graph, AT_COMPILE, &context);
        buffer_release(context.weights);
        TRY(status);
        g = d->graph;
    }
    const value *values[DIRECT_VALUES];
    TRY(add_ports(d, values));
    d->steps = arena_alloc(&d->memory, g->node_count, sizeof *d->steps);
    if (!d->steps) return fail_no_memory();
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        if (n->live && n->op->infer) TRY(node_blame(n, add_step(d, n, threads, values)));
    }
    d->in_place = d->step_count == 1 && (d->steps[0].step.node->op->flags & OP_IN_PLACE);
    return OK;
}

void direct_clear(direct *d) {
    arena_clear(&d->memory);
    graph_release(d->graph);
}

static ov_status_e run_steps(const direct *d, void *const *places, void *scratch) {
    for (const direct_step *next = d->steps; next < d->steps + d->step_count; next++) {
        step s = next->step;
        void *operands[DIRECT_VALUES];
        for (size_t i = 0; i < s.node->in_count + s.node->out_count; i++)
            operands[i] = places[next->slots[i]];
        s.in = (const void *const *)operands;
        s.out = operands + s.node->in_count;
        s.scratch = s.scratch_size ? scratch : NULL;
        TRY(node_blame(s.node, step_run_alone(&s)));
    }
    return OK;
}

/* Whether an output would overwrite an operand before it that is still needed. */
static bool collides(const direct *d, void *const *memory, size_t output) {
    const uintptr_t start = (uintptr_t)memory[output];
    const direct_slot *own = &d->slots[output];
    for (size_t i = 0; i < output; i++) {
        const uintptr_t other = (uintptr_t)memory[i];
        if (other >= start + own->bytes || start >= other + d->slots[i].bytes) continue;
        if (!d->in_place || other != start || d->slots[i].bytes != own->bytes ||
            d->slots[i].alignment != own->alignment)
            return true;
    }
    return false;
}

/* Values with no place get one in `room`, where ports are copied in and out. */
static ov_status_e run_staged(const direct *d, void *const *memory, void **places, char *room) {
    const size_t inputs = d->graph->input_count, ports = inputs + d->graph->output_count;
    for (size_t i = 0; i < d->slot_count; i++) {
        if (places[i]) continue;
        places[i] = i < inputs ? memcpy(room, memory[i], d->slots[i].bytes) : room;
        room += round_up(d->slots[i].bytes, MEM_ALIGNMENT);
    }
    TRY(run_steps(d, places, room));
    for (size_t i = inputs; i < ports; i++)
        if (places[i] != memory[i]) memcpy(memory[i], places[i], d->slots[i].bytes);
    return OK;
}

ov_status_e direct_run(const direct *d, void *const *memory) {
    const size_t inputs = d->graph->input_count, ports = inputs + d->graph->output_count;
    void *places[DIRECT_VALUES];
    size_t needed = d->scratch_size;
    for (size_t i = 0; i < d->slot_count; i++) {
        const direct_slot *slot = &d->slots[i];
        places[i] = i < ports ? memory[i] : slot->constant;
        if (((uintptr_t)places[i] & (slot->alignment - 1)) ||
            (i >= inputs && i < ports && collides(d, memory, i)))
            places[i] = NULL;
        if (!places[i]) needed += slot->bytes + MEM_ALIGNMENT;
    }
    if (!needed) return run_steps(d, places, NULL);
    /* The heap keeps its pages from one call to the next, where mem_alloc_aligned maps new ones. */
    char *block = mem_alloc(needed + MEM_ALIGNMENT, 1);
    if (!block) return fail(NOT_ALLOCATED, "out of memory for %zu bytes of working space", needed);
    const ov_status_e status =
        run_staged(d, memory, places, block + -(uintptr_t)block % MEM_ALIGNMENT);
    mem_free(block);
    return status;
}
