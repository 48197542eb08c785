/* Variables, which keep a value from one inference to the next.
 *
 * ReadValue gives a variable's value: at first its input, or zeros if it has none. Assign sets the
 * value for the next inference, and is live though no output depends on it. Neither op runs:
 * compiling turns them into ports (runtime/state.h). */
#pragma once

#include "graph/graph.h"

extern const op_def op_read_value, op_assign;

static inline const char *variable_name(const node *n) { return attr_text(n, "variable_id"); }

/* The number of live nodes of one of the two ops. */
size_t variables_count(const graph *g, const op_def *op);
