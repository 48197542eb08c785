/* Running a recurrent layer on packed weights. ops/recurrent.h has the operands' layouts. */
#pragma once

#include "base/types.h"
#include "kernels/cell_kernels.h"

typedef enum { CELL_LSTM, CELL_GRU, CELL_RNN } cell_type;

typedef struct recurrence {
    cell_type type;
    bool linear_before_reset;
    bool reverse; /* of the last direction */
    size_t directions, gates, features, hidden;
    cell cells[2]; /* one a direction */
    size_t batch, time;
    /* Set by recurrence_plan. A task is one direction of some rows; it projects the input for
     * several steps at once. */
    size_t task_rows, chunk_steps, task_bytes;
} recurrence;

typedef struct recurrence_data {
    const float *x, *states[2], *packed;
    const void *lengths;
    element_type length_type;
    float *y, *last_states[2]; /* any but y may be NULL */
    void *scratch;
} recurrence_data;

/* Gates in B, which has one more than the others with linear_before_reset. */
static inline size_t recurrence_biases(const recurrence *r) {
    return r->gates + r->linear_before_reset;
}

/* The floats in packed weights, which are the same on every CPU. False if they are too many. */
bool recurrence_packed_count(const recurrence *r, size_t *count);
void recurrence_pack(const recurrence *r, const float *w, const float *recurrent, const float *bias,
                     float *packed);

/* Cuts up the work for `batch` and `time`, and gives the bytes of scratch memory that it needs. */
size_t recurrence_plan(recurrence *r, int threads);
MUST_USE ov_status_e recurrence_run(const recurrence *r, const recurrence_data *data, int threads);
