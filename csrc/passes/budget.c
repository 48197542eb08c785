#include "passes/budget.h"

#include <stdlib.h>

enum {
    SMALL_CONSTANT = 4 << 10, /* a reader may make any number of these from one description */
    BYTES_FOR_NODE = 4,
    /* Each pair is the fixed amount, and what a byte of weights adds. Unpacking 4-bit weights takes
     * up to six steps that are each eight times their size. */
    FOLDED_BYTES = 64 << 20,
    FOLDED_GROWTH = 48,
    FOLDING_WORK = 1 << 30,
    WORK_GROWTH = 1 << 10,
    ALL_BYTES = 512 << 20,
    ALL_GROWTH = 256,
};

typedef struct census {
    const buffer **weights;
    size_t count, capacity, nodes;
} census;

static ov_status_e list_weights(const graph *g, census *c) {
    c->nodes += g->node_count;
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        for (const attr *a = n->attrs; a && a->name; a++)
            if (a->kind == ATTR_GRAPH) TRY(list_weights(a->body, c));
        const buffer *storage = n->out[0]->storage;
        if (!storage || storage->size <= SMALL_CONSTANT) continue;
        TRY(mem_reserve(&c->weights, &c->capacity, c->count + 1, sizeof(void *)));
        c->weights[c->count++] = storage;
    }
    return OK;
}

static int by_address(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t) * (const buffer *const *)a;
    const uintptr_t y = (uintptr_t) * (const buffer *const *)b;
    return (x > y) - (x < y);
}

/* Constants that share their storage count once. */
static ov_status_e measure(const graph *g, size_t *bytes) {
    census c = {0};
    const ov_status_e status = list_weights(g, &c);
    if (c.count) qsort(c.weights, c.count, sizeof(void *), by_address);
    *bytes = c.nodes * BYTES_FOR_NODE;
    for (size_t i = 0; i < c.count; i++)
        if (!i || c.weights[i] != c.weights[i - 1]) *bytes += c.weights[i]->size;
    mem_free(c.weights);
    return status;
}

ov_status_e passes_run_on_budget(graph **g, pass_context *context) {
    size_t bytes;
    TRY(measure(*g, &bytes));
    context->folding_budget = FOLDED_BYTES + FOLDED_GROWTH * bytes;
    context->folding_work = FOLDING_WORK + WORK_GROWTH * (double)bytes;
    buffer_set_allowance(ALL_BYTES + ALL_GROWTH * bytes);
    const ov_status_e status = passes_run(g, AT_COMPILE, context);
    buffer_set_allowance(SIZE_MAX);
    return status;
}
