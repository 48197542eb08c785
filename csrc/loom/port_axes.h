/* What each axis of a model's ports means to a batcher. */
#pragma once

#include "graph/graph.h"
#include "pyov/batcher.h"

enum { MAX_LENGTHS = 8 };

typedef struct port_axes {
    bool batched; /* if not, it is an input that the jobs of a batch share */
    /* By axis: 0 unless it is padded, and else 1 plus the index of its length. */
    uint8_t padded[MAX_RANK];
    bool is_padded;
    char fill[sizeof(double)]; /* one element */
} port_axes;

/* Fills zeroed entries for the inputs and then the outputs, or says why `g` cannot be batched. */
MUST_USE ov_status_e port_axes_find(const graph *g, const pyov_padding_t *padding, port_axes *ports,
                                    size_t *length_count);

/* Puts "input 'x'" before a failure's message. */
ov_status_e port_blame(const graph *g, size_t index, ov_status_e status);
