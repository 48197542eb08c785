/* A recorded DAG, as a list of records of 32-bit words. The same words are what is serialized.
 *
 * A record is a code, the length of its payload, and the payload. Values are numbered in the order
 * in which they are made, after the loom's named tensors, and a record reads only earlier ones.
 * Every record enters through schedule_commit, so a schedule is always valid. */
#pragma once

#include "loom/loom.h"
#include "pyov/loom.h"

/* The codes, with their payloads. */
enum {
    RECORD_CONSTANT, /* kind, bytes padded with zeros */
    RECORD_SUM,      /* kind, values */
    RECORD_MEAN,
    RECORD_MAX,
    RECORD_ROW,      /* batch input, row */
    RECORD_OUTPUTS,  /* values */
    RECORD_CALL = 16 /* plus the op's index: values */
};
_Static_assert((int)PYOV_REDUCE_SUM == RECORD_SUM && (int)PYOV_REDUCE_MAX == RECORD_MAX,
               "a reduction is its own code");

typedef struct record {
    uint32_t code, length, payload[];
} record;

enum { RECORD_HEAD = sizeof(record) / sizeof(uint32_t), MAX_WORDS = INT32_MAX };

typedef struct recorded_value {
    uint32_t kind, depth;
} recorded_value;

/* All that changes as records are added. Assigning an earlier copy takes them back. */
typedef struct schedule_extent {
    size_t words, values, records, calls, outputs, depth;
} schedule_extent;

typedef struct schedule {
    loom *loom;
    uint32_t *words;
    recorded_value *values;
    schedule_extent used;
    size_t word_capacity, value_capacity;
} schedule;

/* Fills a zeroed schedule, and retains the loom. Close it even after a failure. */
MUST_USE ov_status_e schedule_open(schedule *s, loom *l);
void schedule_close(schedule *s);
void schedule_clear(schedule *s);
void schedule_free_spare(schedule *spare);

/* Makes room for a record, whose payload the caller then fills. */
MUST_USE ov_status_e schedule_begin(schedule *s, size_t code, size_t length, uint32_t **payload);
/* Checks that record and adds it. Its values are the last ones. */
MUST_USE ov_status_e schedule_commit(schedule *s);
/* Both steps, for the value of a kind that is in range. */
MUST_USE ov_status_e schedule_add_constant(schedule *s, uint32_t kind, const void *data);

/* Replays the records of another schedule, from bytes that may be damaged and need no alignment. On
 * failure nothing is added. Rows become constants if `inputs` is given, as for schedule_find_row.
 */
MUST_USE ov_status_e schedule_append(schedule *s, const void *words, size_t word_count,
                                     const tensor *const *inputs);

/* The row that a valid record names. `inputs` has, for each batch input, a checked stack or NULL.
 */
MUST_USE ov_status_e schedule_find_row(const loom *l, const uint32_t *payload,
                                       const tensor *const *inputs, const void **row);

static inline const record *record_at(const schedule *s, size_t word) {
    return (const record *)(s->words + word);
}
static inline bool record_reduces(const record *r) {
    return r->code >= RECORD_SUM && r->code <= RECORD_MAX;
}
/* The payload names values from this position on. */
static inline size_t record_first_operand(const record *r) {
    if (r->code >= RECORD_OUTPUTS) return 0;
    return record_reduces(r) ? 1 : r->length;
}
static inline size_t record_value_count(const loom *l, const record *r) {
    return r->code >= RECORD_CALL ? l->ops[r->code - RECORD_CALL].output_count
                                  : r->code != RECORD_OUTPUTS;
}

/* "sum", or "op 'cell'", before the message of a failure. */
ov_status_e record_blame(const loom *l, size_t code, ov_status_e status);

/* ---- wire.c ---- */

MUST_USE ov_status_e schedule_serialize(const schedule *s, tensor **bytes);
/* schedule_append, for what that gave. */
MUST_USE ov_status_e schedule_merge(schedule *s, const void *bytes, size_t size,
                                    const tensor *const *inputs);

/* ---- forest.c ---- */

/* The lists are not NULL unless empty. Gives each node's first value, and on failure adds nothing.
 */
MUST_USE ov_status_e schedule_add_forest(schedule *s, const pyov_forest_t *f, int64_t *firsts);
