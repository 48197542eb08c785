/* A graph cut into stages, each of which can be planned from the shapes of its inputs and the
 * contents of a few small ones. Most graphs are one stage; a shape that depends on computed data
 * starts another. A program is immutable. */
#pragma once

#include "graph/graph.h"

typedef struct stage {
    graph *graph;
    /* Where its ports' tensors are. Slots are the program's inputs, then its outputs, then the
     * values that pass between stages. */
    size_t *input_slots, *output_slots;
    bool *pinned; /* by input: a plan is made for its contents as well as its shape */
    bool *forced; /* by node id: a shape depends on this node's data */
} stage;

typedef struct program {
    graph *graph;
    stage *stages;
    size_t stage_count, slot_count;
    element_type *slot_types;
    arena memory;
} program;

/* Retains `g`. */
MUST_USE ov_status_e program_create(graph *g, program **out);
void program_free(program *p);
