/* The call of pyov/profile.h. */
#include "api/handles.h"
#include "pyov/profile.h"

ov_status_e pyov_infer_request_get_steps(const ov_infer_request_t *infer_request,
                                         pyov_step_t *steps, size_t capacity, size_t *count) {
    NEED(infer_request, count);
    if (capacity) NEED(steps);
    TRY(infer_check_idle(infer_request));
    step_profile *found;
    size_t total;
    TRY(request_profile(infer_request->request, &found, &total));
    for (size_t i = 0; i < min_size(capacity, total); i++)
        steps[i] = (pyov_step_t){(const pyov_node_t *)found[i].node, found[i].nanoseconds};
    mem_free(found);
    *count = total;
    return OK;
}
