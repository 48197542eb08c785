/* Runs elementwise kernels over broadcast inputs: one kernel, or several in one pass over memory.
 */
#pragma once

#include "base/walker.h"
#include "graph/graph.h"
#include "kernels/map_kernels.h"

enum {
    PROGRAM_INPUTS = 24,
    PROGRAM_TENSORS = WALKER_OPERANDS, /* inputs with more than one element */
    PROGRAM_LENGTH = 32,
};

/* An operand below the node's input count is that input; those above are the results of the
 * instructions, in order. The last result is the node's output, and all have its shape. */
typedef struct instruction {
    map_kernel kernel; /* need not be bound */
    uint8_t operands[MAP_INPUTS];
} instruction;

/* Makes `s` run a program. Input i is read under shapes[i], or its own if `shapes` is NULL. */
MUST_USE ov_status_e map_program_prepare(step *s, const instruction *program, size_t length,
                                         const shape *const *shapes);
