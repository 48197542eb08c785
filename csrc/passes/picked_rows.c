/* Where a model keeps only some positions, such as a class token or the last one, computes just
 * those, as far back as the nodes work row by row. */
#include "ops/movement.h"
#include "passes/pass.h"
#include "passes/row_subset.h"

enum { LEAST_WORK = 1 << 20 };

/* The rows of the sequence that `n` picks from, or 0. */
static size_t rows_picked_from(const node *n) {
    if ((n->op != &op_gather && n->op != &op_slice) || !n->in[0]->producer->in_count) return 0;
    const shape *s = &n->in[0]->shape;
    if (s->rank != 3 || s->dims[1] < 2 || 2 * value_count(n->out[0]) > value_count(n->in[0]))
        return 0;
    return node_picks_rows(n, shape_span(s, 0, 2), NULL) ? shape_span(s, 0, 2) : 0;
}

static bool picks_rows(const node *n) { return rows_picked_from(n) != 0; }

typedef struct picks {
    size_t rows;
    bool *picked;
} picks;

static bool tolerates(void *context, const node *n, size_t input) {
    const picks *p = context;
    return input == 0 && rows_picked_from(n) == p->rows && node_picks_rows(n, p->rows, p->picked);
}

static ov_status_e shrink(graph **g, row_subset *s, const picks *p) {
    rewrite r;
    TRY(rewrite_begin(&r, *g, s));
    for (size_t i = 0; i < (*g)->input_count; i++) rewrite_add_input(&r, i, NULL);
    s->listed = row_list(r.to, p->picked, p->rows);
    rewrite_nodes(&r, row_subset_visit);
    return rewrite_replace(&r, g);
}

static ov_status_e keep_picked_rows(graph **g, pass_context *context) {
    (void)context;
    picks p = {0};
    for (size_t i = (*g)->node_count; i-- && !p.rows;)
        p.rows = (*g)->nodes[i]->live ? rows_picked_from((*g)->nodes[i]) : 0;
    p.picked = mem_zalloc(p.rows, sizeof *p.picked);
    if (!p.picked) return fail_no_memory();
    row_subset s;
    ov_status_e status = row_subset_find(&s, *g, p.rows, tolerates, &p);
    size_t count = 0;
    for (size_t row = 0; row < p.rows; row++) count += p.picked[row];
    if (status == OK && s.work >= LEAST_WORK && count && 2 * count <= p.rows)
        status = shrink(g, &s, &p);
    arena_clear(&s.memory);
    mem_free(p.picked);
    return status;
}

const pass_def pass_picked_rows = {.wants = picks_rows, .run = keep_picked_rows};
