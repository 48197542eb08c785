/* The outputs that a caller gets. */
#pragma once

#include "loom/schedule.h"

typedef struct output_set {
    pyov_outputs_t shown;
    tensor **tensors;
    pyov_place_t *places;
    char **addresses; /* of a schedule's outputs */
} output_set;

/* Room for all of a schedule's outputs. */
MUST_USE ov_status_e outputs_for_schedule(const schedule *s, output_set **out);
/* An empty tensor for each of a model's. */
MUST_USE ov_status_e outputs_for_model(const graph *g, output_set **out);
void outputs_free(output_set *o);
