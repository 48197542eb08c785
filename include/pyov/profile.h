/* The detail that ov_infer_request_get_profiling_info lacks. */
#pragma once

#include "openvino/c/ov_infer_request.h"
#include "pyov/graph.h"

typedef struct {
    const pyov_node_t *node; /* with static shapes; valid until the request's next inference */
    int64_t nanoseconds;     /* 0 unless the model was compiled with PERF_COUNT */
} pyov_step_t;

/* Fills in up to `capacity` steps of the last inference, in that call's order, and counts all. */
OPENVINO_C_API(ov_status_e)
pyov_infer_request_get_steps(const ov_infer_request_t *infer_request, pyov_step_t *steps,
                             size_t capacity, size_t *count);
