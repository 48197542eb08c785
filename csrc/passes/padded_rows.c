/* Leaves out the padding of a batch of sequences, where it cannot reach an output.
 *
 * A row is read from outside its own line of computation in three ways: as a key that an attention
 * mask leaves open, under a weight that is not zero (masked pooling), or by its position. LiveRows
 * lists such rows when the model runs, so holes, left padding, empty sequences and causal masks
 * need no rule of their own. Whatever else reads a value needs all of it, and keeps it whole. */
#include "ops/math.h"
#include "passes/pass.h"
#include "passes/row_subset.h"

/* Each new number of live rows is planned afresh, which the work saved has to repay. */
#define LEAST_WORK 4e8

typedef enum { NO_REASON, OPEN_KEYS, WEIGHTS, REASON_COUNT } reason;

typedef struct padding {
    int64_t batch, length;
    size_t rows;
    bool *follows_attention; /* by value id */
    reason *reasons;         /* by value id */
    bool *picked;            /* by row */
    bool *early;             /* by node id: LiveRows depends on it */
} padding;

static bool has_mask(const node *n) {
    return n->op == &op_attention && value_count(n->in[ATTENTION_MASK]) &&
           !attention_form_of(n).lists_keys;
}

static bool give_reason(padding *p, const value *v, reason why) {
    if (p->follows_attention[v->id] || (p->reasons[v->id] && p->reasons[v->id] != why))
        return false;
    p->reasons[v->id] = why;
    return true;
}

static bool tolerates(void *context, const node *n, size_t input) {
    padding *p = context;
    if (has_mask(n) && (input == ATTENTION_K || input == ATTENTION_V))
        return attention_form_of(n).batch == p->batch &&
               attention_reads_rows(n, ATTENTION_K, p->rows) &&
               attention_reads_rows(n, ATTENTION_V, p->rows) &&
               give_reason(p, n->in[ATTENTION_MASK], OPEN_KEYS);
    /* Exporters gather the whole of the mask itself, which must not make every row live. */
    if (n->op != &op_multiply)
        return input == 0 && p->follows_attention[n->in[0]->id] &&
               node_picks_rows(n, p->rows, p->picked);
    const value *x = n->in[input], *weights = n->in[!input];
    const int axis = row_axis(&x->shape, p->rows);
    return x->type == F32 && p->follows_attention[x->id] && axis >= 0 &&
           shape_equal(&x->shape, &n->out[0]->shape) && weights->shape.rank == x->shape.rank &&
           row_axis(&weights->shape, p->rows) == axis && give_reason(p, weights, WEIGHTS);
}

static ov_status_e survey(padding *p, const graph *g, arena *memory) {
    p->follows_attention = arena_alloc(memory, g->value_count, sizeof(bool));
    p->reasons = arena_alloc(memory, g->value_count, sizeof(reason));
    p->early = arena_alloc(memory, g->node_count, sizeof(bool));
    if (!p->follows_attention || !p->reasons || !p->early) return fail_no_memory();
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        bool follows = n->op == &op_attention;
        for (size_t j = 0; j < n->in_count; j++) follows |= p->follows_attention[n->in[j]->id];
        for (size_t j = 0; j < n->out_count; j++) p->follows_attention[n->out[j]->id] = follows;
        if (p->rows || !n->live || !has_mask(n)) continue;
        p->batch = attention_form_of(n).batch;
        p->length = attention_form_of(n).keys;
        p->rows = (size_t)(p->batch * p->length);
    }
    p->picked = arena_alloc(memory, p->rows, sizeof(bool));
    return p->picked ? OK : fail_no_memory();
}

/* Copies the nodes that the masks and weights come from, and then lists the live rows. */
static value *add_live_rows(rewrite *r, const padding *p) {
    const graph *g = r->from;
    value **in = graph_alloc(r->to, g->value_count + 1, sizeof(void *));
    if (!in) return graph_fail(r->to, OK);
    for (size_t i = g->node_count; i--;) {
        const node *n = g->nodes[i];
        for (size_t j = 0; j < n->out_count; j++)
            p->early[i] |= p->reasons[n->out[j]->id] != NO_REASON;
        for (size_t j = 0; p->early[i] && j < n->in_count; j++)
            p->early[n->in[j]->producer->id] = true;
    }
    for (size_t i = 0; i < g->node_count; i++)
        if (p->early[i] && g->nodes[i]->op->infer) rewrite_copy(r, g->nodes[i]);
    size_t count = 0;
    int64_t counts[REASON_COUNT] = {0};
    for (reason why = OPEN_KEYS; why < REASON_COUNT; why++) {
        for (size_t i = 0; i < g->node_count; i++) {
            for (size_t j = 0; j < g->nodes[i]->out_count; j++) {
                if (p->reasons[g->nodes[i]->out[j]->id] != why) continue;
                in[count++] = rewrite_get(r, g->nodes[i]->out[j]);
                counts[why]++;
            }
        }
    }
    in[count++] = row_list(r->to, p->picked, p->rows);
    return graph_add(r->to, &op_live_rows, in, count,
                     ATTRS(A_INT("batch", p->batch), A_INT("length", p->length),
                           A_INT("masks", counts[OPEN_KEYS]), A_INT("weights", counts[WEIGHTS])))
        ->out[0];
}

/* A lone sequence is seldom padded, so there it takes more than the keys and values to gain. A
 * mask that is constant is causal or the like, and hides no key from every query. */
static bool is_worthwhile(const padding *p, const row_subset *s) {
    bool varies = false, queries_shrink = false;
    for (size_t i = 0; i < s->graph->node_count; i++) {
        const node *n = s->graph->nodes[i];
        if (!n->live || n->op != &op_attention) continue;
        varies |= p->reasons[n->in[ATTENTION_MASK]->id] == OPEN_KEYS &&
                  !value_is_constant(n->in[ATTENTION_MASK]);
        queries_shrink |= s->shrinks[i];
    }
    return varies && s->work >= LEAST_WORK && (p->batch > 1 || queries_shrink);
}

static ov_status_e shrink(graph **g, pass_context *context, row_subset *s, arena *memory) {
    padding p = {0};
    TRY(survey(&p, *g, memory));
    TRY(row_subset_find(s, *g, p.rows, tolerates, &p));
    if (!is_worthwhile(&p, s)) return OK;
    rewrite r;
    TRY(rewrite_begin(&r, *g, s));
    for (size_t i = 0; i < (*g)->input_count; i++) rewrite_add_input(&r, i, NULL);
    s->listed = add_live_rows(&r, &p);
    rewrite_nodes(&r, row_subset_visit);
    context->unsettled = true;
    return rewrite_replace(&r, g);
}

static ov_status_e drop_padded_rows(graph **g, pass_context *context) {
    arena memory = {0};
    row_subset s = {0};
    const ov_status_e status = shrink(g, context, &s, &memory);
    arena_clear(&s.memory);
    arena_clear(&memory);
    return status;
}

const pass_def pass_padded_rows = {.wants = has_mask, .run = drop_padded_rows};
