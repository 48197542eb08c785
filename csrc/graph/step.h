/* Turning a node into a step, and running one node by itself. */
#pragma once

#include "graph/graph.h"

/* Fills `s` for a node whose inputs have static shapes. Afterwards either `run` is set, or
 * `view_offsets` is, or all outputs are empty and there is nothing to do. */
MUST_USE ov_status_e step_prepare(step *s, const node *n, int threads, arena *memory);

/* Runs a step whose operands and scratch are set, outside a plan: a view is then a copy. */
MUST_USE ov_status_e step_run_alone(const step *s);

/* Whether the node can run as it is, with no pass to widen or lower it. */
bool node_is_runnable(const node *n);
/* Whether its outputs can be computed ahead of time, given its inputs. */
bool node_is_foldable(const node *n);
/* Whether a file could make that take hours, as with a huge window on a small input. */
bool node_is_costly(const node *n);

/* Prepares and runs a foldable node. */
MUST_USE ov_status_e node_evaluate(const node *n, const void *const *in, void *const *out,
                                   int threads);

/* Sets what is known of a new node's outputs, if they are small and its inputs are known. */
MUST_USE ov_status_e node_propagate(node *n);

/* Puts the node's op and name before the message of a failure. */
ov_status_e node_blame(const node *n, ov_status_e status);
