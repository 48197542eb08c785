/* Asynchronous runs and their callbacks, on threads that start when there is work for them. */
#pragma once

#include "base/error.h"
#include "openvino/c/ov_infer_request.h"

typedef struct async_queue {
    struct async_link *first, *last;
    size_t length;
} async_queue;

/* The work of one compiled model. Zeroed but for `streams`, it is ready. */
typedef struct async_lane {
    size_t streams; /* how many runs may go on at once */
    async_queue waiting, running, callbacks;
    ov_infer_request_t *calling; /* whose callback is being called */
    struct async_lane *next;
    bool listed;
} async_lane;

/* Due once the model has no requests left. */
void async_lane_close(async_lane *lane);

/* Claims the request for a synchronous run, after its asynchronous work has ended. */
MUST_USE ov_status_e async_claim_when_done(ov_infer_request_t *r);

/* Waits for the request's run and drops its callbacks. False means that a callback in progress
 * will destroy the request when it returns. */
bool async_detach(ov_infer_request_t *r);
