/* What the calls of pyov/loom.h and pyov/batcher.h share. */
#pragma once

#include "api/pyov_handles.h"
#include "loom/outputs.h"

/* A loom's handle is one reference to it. */
static inline loom *loom_of(const pyov_loom_t *handle) { return (loom *)handle; }

/* A checked stack or NULL for each of the loom's batch inputs, in a list to free with mem_free even
 * after a failure. */
MUST_USE ov_status_e batch_inputs_import(const loom *l, const pyov_batch_input_t *inputs,
                                         size_t count, const tensor ***out);
