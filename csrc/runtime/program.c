#include "runtime/program.h"

#include "graph/rewrite.h"

enum { MOST_PINNED_ELEMENTS = 16 };

#define NEVER SIZE_MAX

/* The first stage for which each thing holds of a value. */
typedef struct timing {
    size_t shaped;   /* its shape is known to the planner */
    size_t computed; /* it has been computed, by the stage's end */
    size_t known;    /* the planner can know its data, without pinning anything large */
    size_t last_use;
    size_t slot; /* plus one, or 0 */
} timing;

typedef struct cutting {
    program *program;
    const graph *whole;
    timing *values;
    size_t *node_stages;
    const node **sorted; /* live operations, by stage */
    /* Each stage's outputs of the whole graph, as a list of indices plus one that ends with 0. */
    size_t *first_output, *next_output;
    value **map;
    arena memory;
} cutting;

static bool is_operation(const node *n) {
    return n->live && n->op != &op_parameter && n->op != &op_constant;
}
static bool is_small(const value *v) {
    return shape_is_static(&v->shape) && value_count(v) <= MOST_PINNED_ELEMENTS;
}

static size_t place_node(const node *n, timing *values) {
    size_t stage = 0, known = 0;
    for (size_t i = 0; i < n->in_count; i++) {
        const timing *t = &values[n->in[i]->id];
        const size_t at_hand = value_is_from(n->in[i], &op_parameter) ? 0 : t->computed + 1;
        stage = max_size(stage, max_size(t->shaped, t->computed));
        if (input_in(i, n->op->shape_inputs))
            stage = max_size(stage, min_size(t->known, at_hand));
        else
            known = max_size(known, n->op->flags & OP_SHAPE_ONLY ? t->shaped : t->known);
    }
    const bool has_bodies = n->attrs && n->attrs[0].kind == ATTR_GRAPH;
    const bool folds = known <= stage && !has_bodies && !(n->op->flags & (OP_DYNAMIC | OP_RANDOM));
    for (size_t i = 0; i < n->out_count; i++)
        values[n->out[i]->id] = (timing){.shaped = stage + !!(n->op->flags & OP_DYNAMIC),
                                         .computed = stage,
                                         .known = folds                 ? stage
                                                  : is_small(n->out[i]) ? stage + 1
                                                                        : NEVER};
    for (size_t i = 0; i < n->in_count; i++) {
        timing *t = &values[n->in[i]->id];
        t->last_use = max_size(t->last_use, stage);
    }
    return stage;
}

static void place_nodes(cutting *c) {
    const graph *g = c->whole;
    for (size_t i = 0; i < g->input_count; i++) {
        const value *v = g->inputs[i].value;
        c->values[v->id] = (timing){.known = is_small(v) ? 0 : NEVER, .slot = i + 1};
    }
    c->program->stage_count = 1;
    for (size_t i = 0; i < g->node_count; i++) {
        if (!is_operation(g->nodes[i])) continue;
        c->node_stages[i] = place_node(g->nodes[i], c->values);
        c->program->stage_count = max_size(c->program->stage_count, c->node_stages[i] + 1);
    }
}

/* Walks back from every shape input to the nodes and inputs that it is computed from. */
static ov_status_e find_pins(stage *s, arena *memory) {
    const graph *g = s->graph;
    s->pinned = arena_alloc(memory, g->input_count, sizeof(bool));
    s->forced = arena_alloc(memory, g->node_count, sizeof(bool));
    if (!s->pinned || !s->forced) return fail_no_memory();
    for (size_t i = g->node_count; i--;) {
        const node *n = g->nodes[i];
        const bool needs_all = s->forced[i] && !(n->op->flags & OP_SHAPE_ONLY);
        for (size_t j = 0; n->live && j < n->in_count; j++)
            if (needs_all || input_in(j, n->op->shape_inputs))
                s->forced[n->in[j]->producer->id] = true;
    }
    for (size_t i = 0; i < g->input_count; i++)
        s->pinned[i] = s->forced[g->inputs[i].value->producer->id];
    return OK;
}

static ov_status_e keep_whole(program *p) {
    stage *s = &p->stages[0];
    s->graph = graph_retain(p->graph);
    s->input_slots = arena_alloc(&p->memory, p->slot_count, sizeof(size_t));
    if (!s->input_slots) return fail_no_memory();
    for (size_t i = 0; i < p->slot_count; i++) s->input_slots[i] = i;
    s->output_slots = s->input_slots + p->graph->input_count;
    return OK;
}

static value *take_value(cutting *c, rewrite *r, stage *s, const value *v) {
    if (!r->map[v->id] && !value_is_constant(v)) {
        s->input_slots[r->to->input_count] = c->values[v->id].slot - 1;
        r->map[v->id] = graph_add_input(r->to, v->type, &v->shape, NULL);
    }
    return rewrite_get(r, v);
}

static void give_value(cutting *c, rewrite *r, stage *s, const value *v, size_t slot) {
    value *given = take_value(c, r, s, v);
    s->output_slots[r->to->output_count] = slot;
    c->program->slot_types[slot] = v->type;
    graph_add_output(r->to, given, NULL);
    if (!c->values[v->id].slot) c->values[v->id].slot = slot + 1;
}

static ov_status_e build_stage(cutting *c, size_t index, const node *const *nodes, size_t count) {
    program *p = c->program;
    const graph *whole = c->whole;
    stage *s = &p->stages[index];
    size_t ports = 0;
    for (size_t i = c->first_output[index]; i; i = c->next_output[i]) ports++;
    for (size_t i = 0; i < count; i++) ports += nodes[i]->in_count + nodes[i]->out_count;
    s->input_slots = arena_alloc(&p->memory, ports, sizeof(size_t));
    s->output_slots = arena_alloc(&p->memory, ports, sizeof(size_t));
    if (!s->input_slots || !s->output_slots) return fail_no_memory();
    TRY(graph_create(&s->graph));
    s->graph->drops_value_names = true;
    rewrite r = {.from = whole, .to = s->graph, .map = c->map};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->in_count; j++) take_value(c, &r, s, nodes[i]->in[j]);
        rewrite_copy(&r, nodes[i]);
    }
    for (size_t i = c->first_output[index]; i; i = c->next_output[i])
        give_value(c, &r, s, whole->outputs[i - 1].value, whole->input_count + i - 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->out_count; j++) {
            const value *v = nodes[i]->out[j];
            if (c->values[v->id].last_use > index && !c->values[v->id].slot)
                give_value(c, &r, s, v, p->slot_count++);
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->in_count; j++) c->map[nodes[i]->in[j]->id] = NULL;
        for (size_t j = 0; j < nodes[i]->out_count; j++) c->map[nodes[i]->out[j]->id] = NULL;
    }
    for (size_t i = c->first_output[index]; i; i = c->next_output[i])
        c->map[whole->outputs[i - 1].value->id] = NULL;
    TRY(graph_take_status(s->graph));
    graph_count_uses(s->graph);
    return OK;
}

static ov_status_e build_stages(cutting *c) {
    const graph *g = c->whole;
    program *p = c->program;
    size_t *ends = arena_alloc(&c->memory, p->stage_count + 1, sizeof *ends);
    c->sorted = arena_alloc(&c->memory, g->node_count, sizeof(void *));
    c->map = arena_alloc(&c->memory, g->value_count, sizeof(void *));
    p->slot_types = arena_alloc(&p->memory, p->slot_count + g->value_count, sizeof *p->slot_types);
    c->first_output = arena_alloc(&c->memory, p->stage_count + g->output_count + 1, sizeof(size_t));
    if (!ends || !c->sorted || !c->map || !p->slot_types || !c->first_output)
        return fail_no_memory();
    c->next_output = c->first_output + p->stage_count;
    for (size_t i = g->output_count; i; i--) {
        size_t *first = &c->first_output[c->values[g->outputs[i - 1].value->id].computed];
        c->next_output[i] = *first;
        *first = i;
    }
    for (size_t i = 0; i < g->node_count; i++)
        ends[c->node_stages[i] + 1] += is_operation(g->nodes[i]);
    for (size_t i = 0; i < p->stage_count; i++) ends[i + 1] += ends[i];
    for (size_t i = 0; i < g->node_count; i++)
        if (is_operation(g->nodes[i])) c->sorted[ends[c->node_stages[i]]++] = g->nodes[i];
    for (size_t i = 0, first = 0; i < p->stage_count; first = ends[i++])
        TRY(build_stage(c, i, c->sorted + first, ends[i] - first));
    return OK;
}

static ov_status_e cut(cutting *c) {
    program *p = c->program;
    c->values = arena_alloc(&c->memory, c->whole->value_count, sizeof *c->values);
    c->node_stages = arena_alloc(&c->memory, c->whole->node_count, sizeof *c->node_stages);
    if (!c->values || !c->node_stages) return fail_no_memory();
    place_nodes(c);
    p->slot_count = c->whole->input_count + c->whole->output_count;
    p->stages = arena_alloc(&p->memory, p->stage_count, sizeof *p->stages);
    if (!p->stages) return fail_no_memory();
    TRY(p->stage_count == 1 ? keep_whole(p) : build_stages(c));
    for (size_t i = 0; i < p->stage_count; i++) TRY(find_pins(&p->stages[i], &p->memory));
    return OK;
}

ov_status_e program_create(graph *g, program **out) {
    *out = NULL;
    program *p = mem_zalloc(1, sizeof *p);
    if (!p) return fail_no_memory();
    p->graph = graph_retain(g);
    cutting c = {.program = p, .whole = g};
    const ov_status_e status = cut(&c);
    arena_clear(&c.memory);
    if (status == OK)
        *out = p;
    else
        program_free(p);
    return status;
}

void program_free(program *p) {
    if (!p) return;
    for (size_t i = 0; p->stages && i < p->stage_count; i++) graph_release(p->stages[i].graph);
    graph_release(p->graph);
    arena_clear(&p->memory);
    mem_free(p);
}
