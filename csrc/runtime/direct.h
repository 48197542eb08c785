/* A few nodes on static shapes, run straight on the caller's memory. Unlike a plan, this keeps no
 * working memory between runs, so it is small and threads can share it. */
#pragma once

#include "graph/graph.h"

enum { DIRECT_VALUES = 24 };

typedef struct direct_slot {
    size_t bytes, alignment;
    void *constant;
} direct_slot;

typedef struct direct_step {
    step step;
    uint8_t slots[DIRECT_VALUES]; /* of its inputs, and then of its outputs */
} direct_step;

typedef struct direct {
    graph *graph;
    direct_step *steps;
    /* The graph's inputs, then its outputs, then all other values. */
    direct_slot slots[DIRECT_VALUES];
    size_t step_count, slot_count, scratch_size;
    bool in_place; /* output 0 may lie on an input of its size */
    arena memory;
} direct;

/* Fills a zeroed `d`, taking over `g`, which is complete. Clear it even if this fails. */
MUST_USE ov_status_e direct_prepare(direct *d, graph *g, int threads);
void direct_clear(direct *d);

/* `memory` has an address for each input and then each output, aligned or not. */
MUST_USE ov_status_e direct_run(const direct *d, void *const *memory);
