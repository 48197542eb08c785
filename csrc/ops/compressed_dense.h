/* CompressedDense (internal) is Dense on weights that stay u4, u8 or f16, with "groups" of
 * scales. In place of the pairing table it has one that holds the scales; and then, if "paired",
 * the pairing table of the widened weights and a factor for each of their rows. */
#pragma once

#include "graph/graph.h"
#include "kernels/compressed_kernels.h"
#include "kernels/paired_kernels.h"

extern const op_def op_compressed_dense;

/* Up to here weights are widened in registers, and beyond in a buffer. */
enum { MOST_DIRECT_ROWS = 8 };

/* Where the table's parts start, and its end if it is paired. */
typedef struct compressed_table {
    size_t pairing, row_factors, end;
} compressed_table;

static inline compressed_table compressed_table_of(const compressed_matrix *w, size_t columns) {
    const size_t pairing = compressed_scale_offset(w, round_up(columns, COMPRESSED_STRIP));
    const size_t row_factors = pairing + pairing_offset(w->depth, columns);
    return (compressed_table){pairing, row_factors, row_factors + w->depth};
}
