/* Runs schedules. A runner holds the requests and the memory for one run at a time, and its loom
 * keeps it between runs. */
#pragma once

#include "loom/schedule.h"

typedef struct run_report {
    size_t batches, value_bytes;
} run_report;

/* Writes output i to destinations[i], which is aligned for its type. `inputs` is as for
 * schedule_find_row, and `poll` may be NULL. */
MUST_USE ov_status_e schedule_run(const schedule *s, const tensor *const *inputs,
                                  char *const *destinations, pyov_poll_fn poll, run_report *report);

void runner_free(struct runner *r);
