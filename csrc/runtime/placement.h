/* Where each value of a planned graph lies. Values whose lives do not overlap share memory. */
#pragma once

#include "graph/graph.h"

typedef enum { IN_ARENA, IN_CONSTANT, IN_INPUT, IN_OUTPUT, NOWHERE } region;

typedef struct place {
    region region;
    size_t index; /* of the input or output; of a constant, its node */
    size_t offset;
} place;

typedef struct placement {
    place *values;   /* by value id */
    size_t *scratch; /* offsets in the arena, by step */
    size_t arena_size;
} placement;

/* `steps` are the graph's live operations, prepared and in order. The tables are in `memory`. */
MUST_USE ov_status_e placement_create(const graph *g, const step *steps, size_t count,
                                      arena *memory, placement *out);
