#include "runtime/placement.h"

#include <string.h>

#define FOREVER SIZE_MAX

/* Memory that one value starts, and that its views and in-place successors then share. */
typedef struct block {
    place place;
    size_t size, last_use;
    struct block *next_to_die; /* at the same step */
} block;

typedef struct share {
    block *block;
    size_t offset;
} share;

typedef struct hole {
    size_t offset, size;
} hole;

typedef struct placing {
    const graph *graph;
    const step *steps;
    size_t step_count;
    block *blocks; /* by the id of the value that starts it */
    share *shares; /* by value id */
    block **dying; /* by step */
    hole *holes;   /* in order of offset */
    size_t hole_count, top;
} placing;

static void start_block(placing *p, const value *v, place where) {
    block *b = &p->blocks[v->id];
    *b = (block){.place = where, .size = where.region == NOWHERE ? 0 : value_bytes(v)};
    p->shares[v->id] = (share){b, 0};
}

static void find_lives(placing *p) {
    const graph *g = p->graph;
    for (size_t i = 0; i < g->input_count; i++)
        start_block(p, g->inputs[i].value, (place){IN_INPUT, i, 0});
    for (size_t i = 0; i < g->node_count; i++)
        if (g->nodes[i]->op == &op_constant)
            start_block(p, g->nodes[i]->out[0], (place){IN_CONSTANT, i, 0});
    for (size_t at = 0; at < p->step_count; at++) {
        const step *s = &p->steps[at];
        const node *n = s->node;
        for (size_t i = 0; i < n->in_count; i++) p->shares[n->in[i]->id].block->last_use = at;
        for (size_t i = 0; i < n->out_count; i++) {
            const value *v = n->out[i];
            if (s->view_offsets) {
                p->shares[v->id] = p->shares[n->in[0]->id];
                p->shares[v->id].offset += s->view_offsets[i];
                continue;
            }
            const bool absent =
                (n->op->flags & OP_DYNAMIC) || (i && !v->uses && (n->op->flags & OP_SKIPS_UNUSED));
            start_block(p, v, (place){absent ? NOWHERE : IN_ARENA, 0, 0});
            p->blocks[v->id].last_use = at;
        }
    }
    for (size_t i = 0; i < g->output_count; i++)
        p->shares[g->outputs[i].value->id].block->last_use = FOREVER;
}

/* Whether output 0 of step `at` may overwrite `input`: the step must be the last to read its block,
 * and read it only element for element. */
static bool may_overwrite(const placing *p, size_t at, const value *input) {
    const node *n = p->steps[at].node;
    const block *b = p->shares[input->id].block;
    if (b->place.region != IN_ARENA || b->last_use != at || b->size != value_bytes(n->out[0]))
        return false;
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = n->in[i];
        if (p->shares[v->id].block != b) continue;
        if (value_count(v) != value_count(n->out[0]) ||
            type_bits(v->type) != type_bits(n->out[0]->type))
            return false;
    }
    return true;
}

static void merge_in_place(placing *p) {
    for (size_t at = 0; at < p->step_count; at++) {
        const step *s = &p->steps[at];
        const node *n = s->node;
        for (size_t i = 0; s->view_offsets && i < n->out_count; i++)
            p->shares[n->out[i]->id].block = p->shares[n->in[0]->id].block;
        for (size_t i = 0; s->run && (n->op->flags & OP_IN_PLACE) && i < n->in_count; i++) {
            if (!may_overwrite(p, at, n->in[i])) continue;
            share *out = &p->shares[n->out[0]->id];
            block *b = p->shares[n->in[i]->id].block;
            b->last_use = out->block->last_use;
            out->block = b;
            break;
        }
    }
}

/* An output that fills its block is computed straight into the caller's tensor. */
static void give_outputs_their_blocks(placing *p) {
    for (size_t i = 0; i < p->graph->output_count; i++) {
        const value *v = p->graph->outputs[i].value;
        block *b = p->shares[v->id].block;
        if (b->place.region == IN_ARENA && b->size && b->size == value_bytes(v))
            b->place = (place){IN_OUTPUT, i, 0};
    }
}

static void remove_hole(placing *p, size_t index) {
    memmove(&p->holes[index], &p->holes[index + 1], (--p->hole_count - index) * sizeof *p->holes);
}

/* The tightest hole that fits, or else the top. */
static ov_status_e take_space(placing *p, size_t size, size_t *offset) {
    *offset = 0;
    if (!size) return OK;
    if (size > PTRDIFF_MAX / 2 || p->top > PTRDIFF_MAX / 2) return fail_no_memory();
    size = round_up(size, MEM_ALIGNMENT);
    hole *best = NULL, *last = p->hole_count ? &p->holes[p->hole_count - 1] : NULL;
    for (size_t i = 0; i < p->hole_count; i++)
        if (p->holes[i].size >= size && (!best || p->holes[i].size < best->size))
            best = &p->holes[i];
    if (best) {
        *offset = best->offset;
        *best = (hole){best->offset + size, best->size - size};
        if (!best->size) remove_hole(p, (size_t)(best - p->holes));
        return OK;
    }
    const bool extends = last && last->offset + last->size == p->top;
    *offset = extends ? last->offset : p->top;
    p->hole_count -= extends;
    p->top = *offset + size;
    return OK;
}

/* Searching a list that grew with the graph would take quadratic time. */
static void limit_holes(placing *p) {
    enum { MOST_HOLES = 256 };
    if (p->hole_count < MOST_HOLES) return;
    size_t smallest = 0;
    for (size_t i = 1; i < p->hole_count; i++)
        if (p->holes[i].size < p->holes[smallest].size) smallest = i;
    remove_hole(p, smallest);
}

static void free_space(placing *p, size_t offset, size_t size) {
    if (!size) return;
    limit_holes(p);
    size_t at = p->hole_count;
    while (at && p->holes[at - 1].offset > offset) at--;
    memmove(&p->holes[at + 1], &p->holes[at], (p->hole_count++ - at) * sizeof *p->holes);
    p->holes[at] = (hole){offset, round_up(size, MEM_ALIGNMENT)};
    for (size_t i = min_size(at + 1, p->hole_count - 1); i >= at && i > 0; i--) {
        if (p->holes[i - 1].offset + p->holes[i - 1].size != p->holes[i].offset) continue;
        p->holes[i - 1].size += p->holes[i].size;
        remove_hole(p, i);
    }
}

static ov_status_e assign_offsets(placing *p, size_t *scratch) {
    for (size_t at = 0; at < p->step_count; at++) {
        const step *s = &p->steps[at];
        for (size_t i = 0; i < s->node->out_count; i++) {
            const size_t id = s->node->out[i]->id;
            block *b = p->shares[id].block;
            if (b != &p->blocks[id] || b->place.region != IN_ARENA) continue;
            TRY(take_space(p, b->size, &b->place.offset));
            if (b->last_use == FOREVER) continue;
            b->next_to_die = p->dying[b->last_use];
            p->dying[b->last_use] = b;
        }
        TRY(take_space(p, s->scratch_size, &scratch[at]));
        free_space(p, scratch[at], s->scratch_size);
        for (const block *b = p->dying[at]; b; b = b->next_to_die)
            free_space(p, b->place.offset, b->size);
    }
    return OK;
}

ov_status_e placement_create(const graph *g, const step *steps, size_t count, arena *memory,
                             placement *out) {
    placing p = {g,
                 steps,
                 count,
                 .blocks = arena_alloc(memory, g->value_count, sizeof(block)),
                 .shares = arena_alloc(memory, g->value_count, sizeof(share)),
                 .dying = arena_alloc(memory, count, sizeof(void *)),
                 .holes = arena_alloc(memory, g->value_count + 2, sizeof(hole))};
    out->values = arena_alloc(memory, g->value_count, sizeof(place));
    out->scratch = arena_alloc(memory, count, sizeof(size_t));
    if (!p.blocks || !p.shares || !p.dying || !p.holes || !out->values || !out->scratch)
        return fail_no_memory();
    find_lives(&p);
    merge_in_place(&p);
    give_outputs_their_blocks(&p);
    TRY(assign_offsets(&p, out->scratch));
    for (size_t id = 0; id < g->value_count; id++) {
        if (!p.shares[id].block) continue;
        out->values[id] = p.shares[id].block->place;
        out->values[id].offset += p.shares[id].offset;
    }
    out->arena_size = p.top;
    return OK;
}
