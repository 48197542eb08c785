/* Control flow. A body sees nothing but its own inputs, and must have its uses counted. The runtime
 * gives it the shapes of the actual arguments, whatever its inputs declare.
 *
 * If (then_body, else_body): the inputs are a condition and then the arguments. Both bodies take
 * all the arguments, and give the node's outputs.
 *
 * Loop (body, carried = C): the inputs are a trip count (negative for none), a condition, C initial
 * values and then further arguments. The body takes the iteration (an i64 scalar), the condition (a
 * boolean scalar), the C values and the arguments. It gives the next condition, the next C values,
 * whose shapes may change, and then any values to collect. The node's outputs are the last C values
 * and then each collected value, stacked on a new axis 0. */
#pragma once

#include "graph/graph.h"

extern const op_def op_if, op_loop;

/* The inputs of a Loop, and of its body, before the carried values. */
enum { LOOP_COUNT, LOOP_CONDITION, LOOP_CARRIED };
