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

/* The arena of whichever plan is running, at one depth of Loop. */
typedef struct workspace {
    void *bytes;
    size_t size, used, idle_runs;
} workspace;

struct executor {
    const program *program;
    request *owner;
    plan_cache *caches;
    tensor **slots, **ports; /* ports: one stage's inputs and then its outputs */
    size_t stages_run;
    /* Those of the request's own executor serve all the executors within it. */
    workspace workspaces[MAX_NESTING + 1];
    size_t levels, depth, running;
};

static void drop(workspace *w) {
    mem_free_aligned(w->bytes, w->size);
    *w = (workspace){.used = w->used};
}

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
    for (size_t i = 0; i < e->levels; i++) drop(&e->workspaces[i]);
    mem_free(e->caches);
    mem_free(e->slots);
    mem_free(e->ports);
    mem_free(e);
}

void executor_rest(executor *e) {
    for (size_t i = 0; i < e->program->stage_count; i++)
        if (e->caches[i].plans[0]) plan_rest(e->caches[i].plans[0]);
    for (size_t i = first_own_slot(e->program); i < e->program->slot_count; i++)
        rest_tensor(e->slots[i]);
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
    if (at) plan_rest(plans[0]);
    if (at) memmove(plans + 1, plans, at * sizeof(void *));
    plans[0] = found;
    return OK;
}

static ov_status_e reserve(workspace *w, size_t size) {
    w->used = max_size(w->used, size);
    if (w->bytes && size <= w->size) return OK;
    if (w->bytes) size += size / 4; /* it has grown before, and untouched pages are free */
    drop(w);
    w->bytes = mem_alloc_aligned(size, PAGES_DENSE);
    if (!w->bytes)
        return fail(NOT_ALLOCATED, "out of memory for %zu bytes of intermediate results", size);
    w->size = size;
    return OK;
}

static void give_back_memory(workspace *w) {
    w->idle_runs = w->used < w->size / 2 ? w->idle_runs + 1 : 0;
    if (w->size > KEPT_BYTES && (w->idle_runs > PATIENCE || w->used < w->size / SMALL_PART))
        drop(w);
    w->used = 0;
}

static ov_status_e run_stage(executor *e, size_t index, tensor *const *inputs,
                             tensor *const *outputs) {
    TRY(find_plan(e, index, inputs));
    plan *p = e->caches[index].plans[0];
    e->stages_run = index + 1;
    if (p->nested) return executor_run(p->nested, inputs, outputs);
    executor *root = e->owner->executor;
    workspace *w = &root->workspaces[root->depth];
    root->levels = max_size(root->levels, root->depth + 1);
    TRY(reserve(w, p->arena_size));
    root->depth++;
    const ov_status_e status = plan_run(p, e->owner, w->bytes, inputs, outputs);
    root->depth--;
    return status;
}

static ov_status_e run_stages(executor *e, tensor *const *inputs, tensor *const *outputs) {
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
        TRY(run_stage(e, index, e->ports, given));
    }
    return OK;
}

ov_status_e executor_run(executor *e, tensor *const *inputs, tensor *const *outputs) {
    executor *root = e->owner->executor;
    e->stages_run = 0;
    root->running++;
    const ov_status_e status = e->program->stage_count == 1 ? run_stage(e, 0, inputs, outputs)
                                                            : run_stages(e, inputs, outputs);
    if (--root->running == 0)
        for (size_t i = 0; i < root->levels; i++) give_back_memory(&root->workspaces[i]);
    return status;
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
