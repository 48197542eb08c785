/* The order in which a schedule runs, and where its values lie. A zeroed agenda is ready, and keeps
 * its memory from one schedule to the next. */
#pragma once

#include "loom/schedule.h"

typedef struct task {
    uint32_t word, first_value; /* of its record */
    uint32_t depth, group;      /* the op's index; reductions come after all ops */
} task;

/* The count of a value whose memory is not the runner's. No schedule has as many readers. */
#define PINNED UINT32_MAX

typedef struct place {
    char *address; /* NULL until the value is about to be computed, or if nothing reads it */
    uint32_t readers, kind;
} place;

typedef struct agenda {
    task *tasks; /* those that an output depends on: by depth, then group, then as recorded */
    size_t task_count;
    place *places;     /* by value */
    uint32_t *outputs; /* values */
    task *spare;
    size_t *counts;
    size_t task_capacity, spare_capacity, place_capacity, output_capacity, count_capacity;
} agenda;

/* Leaves get their addresses, and a computed output the first of its `destinations`. */
MUST_USE ov_status_e agenda_make(agenda *a, const schedule *s, const tensor *const *inputs,
                                 char *const *destinations);
size_t agenda_bytes(const agenda *a);
void agenda_clear(agenda *a);
