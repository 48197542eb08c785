/* Computing only some rows of a region of a graph, for the passes that can prove the others unused.
 *
 * A value has rows if some of its leading dimensions multiply to `rows`. A node shrinks if every
 * reader of its output needs only the subset, and each of its rows depends on the same row of its
 * inputs alone. It then works on compact values: the same rank, with the subset along the last of
 * those dimensions and 1 along the others. */
#pragma once

#include "graph/rewrite.h"
#include "ops/attention.h"

typedef struct row_subset {
    const graph *graph;
    size_t rows;
    bool *needs_all; /* by value id */
    bool *shrinks;   /* by node id */
    value **compact; /* by old value id */
    value *listed;   /* the subset's row numbers in rising order, in the new graph */
    double work;     /* multiplications by weights, in the nodes that shrink */
    arena memory;
} row_subset;

/* Whether a node that does not shrink is right with only the subset's rows of an input, and zeros
 * in the others. It is asked once for each such input, from the last node to the first. */
typedef bool (*row_tolerance)(void *context, const node *n, size_t input);

/* Clear `memory` afterwards, whatever the status. */
MUST_USE ov_status_e row_subset_find(row_subset *s, const graph *g, size_t rows,
                                     row_tolerance tolerates, void *context);
/* A visitor whose rewrite.context is a row_subset, with `listed` set. Keys and values that only the
 * subset is needed of are given to Attention as listed. */
bool row_subset_visit(rewrite *r, const node *n);

/* The last of the leading axes that multiply to `rows`, or -1. */
int row_axis(const shape *s, size_t rows);
/* Whether an Attention's operand `input` is read row for row from a value with `rows`. */
bool attention_reads_rows(const node *n, size_t input, size_t rows);
/* Whether `n` reads only rows of input 0 that are known now. If so it marks them in `picked`, which
 * may be NULL. */
bool node_picks_rows(const node *n, size_t rows, bool *picked);
/* The numbers of the rows marked, as a constant. */
value *row_list(graph *g, const bool *marked, size_t rows);
