/* The calls of pyov/state.h. */
#include "api/pyov_handles.h"
#include "pyov/state.h"
#include "runtime/state.h"

static ov_status_e check_variable(const ov_infer_request_t *r, size_t index) {
    TRY(infer_check_idle(r));
    return check_index(index, state_count(r->request->state), "variable");
}

ov_status_e pyov_state_count(const ov_infer_request_t *infer_request, size_t *count) {
    NEED(infer_request, count);
    *count = state_count(infer_request->request->state);
    return OK;
}

ov_status_e pyov_state_get_name(const ov_infer_request_t *infer_request, size_t index,
                                const char **name) {
    NEED(infer_request, name);
    TRY(check_variable(infer_request, index));
    *name = state_name(infer_request->request->state, index);
    return OK;
}

ov_status_e pyov_state_get(const ov_infer_request_t *infer_request, size_t index,
                           ov_tensor_t **elements) {
    NEED(infer_request, elements);
    tensor *t;
    TRY(check_variable(infer_request, index));
    TRY(state_get(infer_request->request->state, index, &t));
    *elements = tensor_handle(t);
    return OK;
}

ov_status_e pyov_state_set(ov_infer_request_t *infer_request, size_t index,
                           const ov_tensor_t *elements) {
    NEED(infer_request, elements);
    TRY(check_variable(infer_request, index));
    return state_set(infer_request->request->state, index, tensor_of(elements));
}

ov_status_e pyov_state_reset(ov_infer_request_t *infer_request, size_t index) {
    NEED(infer_request);
    TRY(check_variable(infer_request, index));
    return state_reset(infer_request->request->state, index);
}
