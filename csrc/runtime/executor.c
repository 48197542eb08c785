#include "runtime/executor.h"

#include <string.h>

#include "runtime/plan.h"

enum {
    PLANS_KEPT = 24, /* for each stage */
    /* Memory above this size is given back: at once if a run needs a small part of it, and after
     * some runs in a row that need under half. */
    KEPT_BYTES = 8 << 20,
    SMALL_PART = 16,
    PATIENCE = 16,
};

typedef struct plan_cache {
    plan *plans[PLANS_KEPT]; /* the latest first */
} plan_cache;

struct executor {
    const program *program;
    request *owner;
    plan_cache *caches;
    tensor **slots, **ports; /* ports: one stage's inputs and then its outputs */
    void *arena;
    size_t arena_size, idle_runs;
    size_t stages_run;
};

static size_t first_own_slot(const program *p) {
    return p->graph->input_count + p->graph->output_count;
}

static ov_status_e executor_fill(executor *e) {
    const program *p = e->program;
    size_t ports = 0;
    for (size_t i = 0; i < p->stage_count; i++)
        ports = max_size(ports, p->stages[i].graph->input_count + p->stages[i].graph->output_count);
    e->caches = mem_zalloc(p->stage_count, sizeof *e->caches);
    e->slots = mem_zalloc(p->slot_count, sizeof(void *));
    e->ports = mem_zalloc(ports, sizeof(void *));
    if (!e->caches || !e->slots || !e->ports) return fail_no_memory();
    for (size_t i = first_own_slot(p); i < p->slot_count; i++)
        TRY(tensor_create(p->slot_types[i], &SHAPE(0), &e->slots[i]));
    return OK;
}

ov_status_e executor_create(const program *p, request *owner, executor **out) {
    *out = NULL;
    executor *e = mem_zalloc(1, sizeof *e);
    if (!e) return fail_no_memory();
    e->program = p;
    e->owner = owner;
    const ov_status_e status = executor_fill(e);
    if (status == OK)
        *out = e;
    else
        executor_free(e);
    return status;
}

static void release_program(void *p) { program_free(p); }
static void release_executor(void *e) { executor_free(e); }

ov_status_e executor_create_within(graph *g, request *owner, arena *memory, executor **out) {
    program *p;
    TRY(program_create(g, &p));
    TRY(arena_defer(memory, release_program, p));
    TRY(executor_create(p, owner, out));
    return arena_defer(memory, release_executor, *out);
}

void executor_free(executor *e) {
    if (!e) return;
    for (size_t i = 0; e->caches && i < e->program->stage_count; i++)
        for (size_t j = 0; j < PLANS_KEPT; j++) plan_free(e->caches[i].plans[j]);
    for (size_t i = first_own_slot(e->program); e->slots && i < e->program->slot_count; i++)
        tensor_release(e->slots[i]);
    mem_free_aligned(e->arena, e->arena_size);
    mem_free(e->caches);
    mem_free(e->slots);
    mem_free(e->ports);
    mem_free(e);
}

/* Moves the plan for these inputs to the front of the stage's cache. */
static ov_status_e find_plan(executor *e, size_t index, tensor *const *inputs) {
    plan **plans = e->caches[index].plans;
    size_t at = 0;
    while (at < PLANS_KEPT && plans[at] && !plan_fits(plans[at], inputs)) at++;
    plan *found = at < PLANS_KEPT ? plans[at] : NULL;
    if (!found) {
        TRY(plan_create(&e->program->stages[index], e->owner, inputs, &found));
        if (at == PLANS_KEPT) plan_free(plans[--at]);
    }
    if (at) memmove(plans + 1, plans, at * sizeof(void *));
    plans[0] = found;
    return OK;
}

static void drop_arena(executor *e) {
    mem_free_aligned(e->arena, e->arena_size);
    e->arena = NULL;
    e->arena_size = e->idle_runs = 0;
}

static ov_status_e reserve_arena(executor *e, size_t size) {
    if (e->arena && size <= e->arena_size) return OK;
    if (e->arena) size += size / 4; /* it has grown before, and untouched pages are free */
    drop_arena(e);
    e->arena = mem_alloc_aligned(size, PAGES_DENSE);
    if (!e->arena)
        return fail(NOT_ALLOCATED, "out of memory for %zu bytes of intermediate results", size);
    e->arena_size = size;
    return OK;
}

static void give_back_memory(executor *e, size_t used) {
    if (e->arena_size <= KEPT_BYTES) return;
    e->idle_runs = used < e->arena_size / 2 ? e->idle_runs + 1 : 0;
    if (e->idle_runs > PATIENCE || used < e->arena_size / SMALL_PART) drop_arena(e);
}

static ov_status_e run_stage(executor *e, size_t index, tensor *const *inputs,
                             tensor *const *outputs, size_t *used) {
    TRY(find_plan(e, index, inputs));
    plan *p = e->caches[index].plans[0];
    TRY(reserve_arena(e, p->arena_size));
    *used = max_size(*used, p->arena_size);
    e->stages_run = index + 1;
    return plan_run(p, e->owner, e->arena, inputs, outputs);
}

static ov_status_e run_stages(executor *e, tensor *const *inputs, tensor *const *outputs,
                              size_t *used) {
    const program *p = e->program;
    for (size_t i = 0; i < p->graph->input_count; i++) e->slots[i] = inputs[i];
    for (size_t i = 0; i < p->graph->output_count; i++)
        e->slots[p->graph->input_count + i] = outputs[i];
    for (size_t index = 0; index < p->stage_count; index++) {
        const stage *s = &p->stages[index];
        tensor **given = e->ports + s->graph->input_count;
        for (size_t i = 0; i < s->graph->input_count; i++)
            e->ports[i] = e->slots[s->input_slots[i]];
        for (size_t i = 0; i < s->graph->output_count; i++) given[i] = e->slots[s->output_slots[i]];
        TRY(run_stage(e, index, e->ports, given, used));
    }
    for (size_t i = first_own_slot(p); i < p->slot_count; i++) tensor_trim(e->slots[i]);
    return OK;
}

ov_status_e executor_run(executor *e, tensor *const *inputs, tensor *const *outputs) {
    size_t used = 0;
    e->stages_run = 0;
    TRY(e->program->stage_count == 1 ? run_stage(e, 0, inputs, outputs, &used)
                                     : run_stages(e, inputs, outputs, &used));
    give_back_memory(e, used);
    return OK;
}

size_t executor_profile(const executor *e, step_profile *steps) {
    size_t count = 0;
    for (size_t i = 0; i < e->stages_run; i++) {
        const plan *p = e->caches[i].plans[0];
        if (p->nested) count += executor_profile(p->nested, steps ? steps + count : NULL);
        for (size_t j = 0; steps && j < p->step_count; j++)
            steps[count + j] =
                (step_profile){p->steps[j].node, p->steps[j].kernel, p->nanoseconds[j]};
        count += p->step_count;
    }
    return count;
}
