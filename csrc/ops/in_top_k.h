#pragma once

#include "graph/graph.h"

/* Internal. (scores, targets) k, on static shapes: see pyov_in_top_k. The targets are i64. */
extern const op_def op_in_top_k;
