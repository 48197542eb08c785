/* A request runs one inference at a time. While it runs, calls that would touch its tensors, its
 * callback or its profile give REQUEST_BUSY. */
#pragma once

#include "openvino/c/ov_common.h"
#include "openvino/c/ov_node.h"
#include "openvino/c/ov_tensor.h"

typedef struct ov_infer_request ov_infer_request_t;

typedef struct {
    void (*callback_func)(void *args);
    void *args;
} ov_callback_t;

/* One step of an inference. Times are in microseconds. */
typedef struct {
    enum Status { NOT_RUN, OPTIMIZED_OUT, EXECUTED } status;
    int64_t real_time;
    int64_t cpu_time;
    const char *node_name;
    const char *exec_type;
    const char *node_type;
} ov_profiling_info_t;

typedef struct {
    ov_profiling_info_t *profiling_infos;
    size_t size;
} ov_profiling_info_list_t;

/* These bind a tensor without copying it; its handle may be freed at once. It must fit the port,
 * or the old one stays. A port may come from the model that was compiled. */
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_tensor(ov_infer_request_t *infer_request, const char *tensor_name,
                            const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_tensor_by_port(ov_infer_request_t *infer_request, const ov_output_port_t *port,
                                    const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_tensor_by_const_port(ov_infer_request_t *infer_request,
                                          const ov_output_const_port_t *port,
                                          const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_input_tensor(ov_infer_request_t *infer_request, const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_input_tensor_by_index(ov_infer_request_t *infer_request, size_t idx,
                                           const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_output_tensor(ov_infer_request_t *infer_request, const ov_tensor_t *tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_output_tensor_by_index(ov_infer_request_t *infer_request, size_t idx,
                                            const ov_tensor_t *tensor);

/* These give a handle, to free, of the bound tensor. The next inference overwrites the outputs. */
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_tensor(const ov_infer_request_t *infer_request, const char *tensor_name,
                            ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_tensor_by_port(const ov_infer_request_t *infer_request,
                                    const ov_output_port_t *port, ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_tensor_by_const_port(const ov_infer_request_t *infer_request,
                                          const ov_output_const_port_t *port, ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_input_tensor(const ov_infer_request_t *infer_request, ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_input_tensor_by_index(const ov_infer_request_t *infer_request, size_t idx,
                                           ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_output_tensor(const ov_infer_request_t *infer_request, ov_tensor_t **tensor);
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_output_tensor_by_index(const ov_infer_request_t *infer_request, size_t idx,
                                            ov_tensor_t **tensor);

/* Runs on this thread, after any asynchronous run has ended. It does not call the callback. */
OPENVINO_C_API(ov_status_e) ov_infer_request_infer(ov_infer_request_t *infer_request);

/* Queues a run and returns. */
OPENVINO_C_API(ov_status_e) ov_infer_request_start_async(ov_infer_request_t *infer_request);

/* Stops the current run before its next step. The callback is still called. */
OPENVINO_C_API(ov_status_e) ov_infer_request_cancel(ov_infer_request_t *infer_request);

/* Blocks until the latest asynchronous run has ended and its callback has returned, and gives the
 * run's status. Called inside a callback, it waits for the run alone. */
OPENVINO_C_API(ov_status_e) ov_infer_request_wait(ov_infer_request_t *infer_request);

/* The same for `timeout` milliseconds at most. Gives RESULT_NOT_READY after that, or if the request
 * was never started. */
OPENVINO_C_API(ov_status_e)
ov_infer_request_wait_for(ov_infer_request_t *infer_request, int64_t timeout);

/* `callback` is not copied, and must stay alive. It is called on a library thread after each
 * asynchronous run, failed or not, when the request is idle again: it may read, restart, wait for
 * or free the request. The callbacks of one compiled model are called one at a time. */
OPENVINO_C_API(ov_status_e)
ov_infer_request_set_callback(ov_infer_request_t *infer_request, const ov_callback_t *callback);

/* Blocks until a run in progress ends, and drops its callback. */
OPENVINO_C_API(void) ov_infer_request_free(ov_infer_request_t *infer_request);

/* The steps of the last inference. They are timed only if the model was compiled with PERF_COUNT.
 */
OPENVINO_C_API(ov_status_e)
ov_infer_request_get_profiling_info(const ov_infer_request_t *infer_request,
                                    ov_profiling_info_list_t *profiling_infos);
OPENVINO_C_API(void) ov_profiling_info_list_free(ov_profiling_info_list_t *profiling_infos);
