/* A whole inference in one call, for bindings in which every call into C has a cost.
 *
 * A call remembers the shapes of its inputs and those of its last outputs, so that running needs
 * only addresses. `memory` lists one for each input, and then, optionally, one for each output,
 * with room for its remembered shape. Inputs are dense, have their port's type, and are never
 * written.
 *
 * RESULT_NOT_READY means that the inference succeeded, but that the outputs were given no memory or
 * have other shapes now. Fetch each with pyov_call_get_output and pyov_call_read_output, while all
 * of `memory` is still valid. One thread at a time may use a call. */
#pragma once

#include "openvino/c/ov_infer_request.h"
#include "pyov/tensor.h"

typedef struct pyov_call pyov_call_t;

typedef enum { PYOV_POLL_CONTINUE, PYOV_POLL_CANCEL, PYOV_POLL_NO_MORE } pyov_poll_e;
/* Asked on the calling thread, between steps, about every 80 ms of a synchronous inference. */
typedef pyov_poll_e (*pyov_poll_fn)(void);

/* `infer_request` must outlive the call's use. `poll` may be NULL. */
OPENVINO_C_API(ov_status_e)
pyov_call_create(ov_infer_request_t *infer_request, pyov_poll_fn poll, pyov_call_t **call);
OPENVINO_C_API(void) pyov_call_free(pyov_call_t *call);

/* Every input needs a shape before its address is first given. */
OPENVINO_C_API(ov_status_e)
pyov_call_set_input_shape(pyov_call_t *call, size_t index, int64_t rank, const int64_t *dims);

/* Runs straight on `memory`, leaving the request's tensors alone. An input that has been bound to a
 * sparse tensor may have the address NULL. That binding ends with the run. */
OPENVINO_C_API(ov_status_e) pyov_call_infer(pyov_call_t *call, void *const *memory, size_t count);

/* Copies the inputs into the request's tensors, runs on those, and copies the outputs out. An input
 * whose address is NULL keeps its tensor. A tensor on borrowed memory is replaced, not written. */
OPENVINO_C_API(ov_status_e)
pyov_call_infer_bound(pyov_call_t *call, void *const *memory, size_t count);
/* The two halves of that around an asynchronous run: the first takes only inputs and starts the
 * request, and the second takes only outputs. */
OPENVINO_C_API(ov_status_e) pyov_call_start(pyov_call_t *call, void *const *memory, size_t count);
OPENVINO_C_API(ov_status_e) pyov_call_collect(pyov_call_t *call, void *const *memory, size_t count);

/* After RESULT_NOT_READY: describes an output, and copies it out, once. Its shape is remembered. */
OPENVINO_C_API(ov_status_e)
pyov_call_get_output(const pyov_call_t *call, size_t index, pyov_tensor_info_t *info);
OPENVINO_C_API(ov_status_e) pyov_call_read_output(pyov_call_t *call, size_t index, void *to);
/* Instead of the copy: gives a tensor on the very memory that the output was computed in. It gives
 * NULL, and leaves the output to be read, if that memory is another's or is much too large. */
OPENVINO_C_API(ov_status_e)
pyov_call_take_output(pyov_call_t *call, size_t index, ov_tensor_t **result);
