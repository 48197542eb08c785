#pragma once

#include "graph/graph.h"

/* Convert(bytes), less a zero point if there is one. */
typedef struct centered_bytes {
    const value *bytes, *zero;
} centered_bytes;

bool match_centered_bytes(const value *v, centered_bytes *out);

/* Whether `n` only widens bytes that packing will read as they are stored. */
bool pack_integers_reads(const node *n);
