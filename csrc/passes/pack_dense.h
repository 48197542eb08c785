#pragma once

#include "graph/graph.h"

/* Whether `n` only widens or transposes weights that packing will read as they are stored. Folding
 * it would make a second copy of them. */
bool pack_dense_reads(const node *n);
