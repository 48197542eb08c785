/* The calls of pyov/batcher.h. */
#include "api/loom_handles.h"
#include "loom/services.h"

static batcher *batcher_of(const pyov_batcher_t *handle) { return (batcher *)handle; }

static ov_status_e create(service *s, const pyov_batcher_options_t *options,
                          pyov_batcher_t **created) {
    batcher *b;
    TRY(batcher_create(s, options, &b));
    *created = (pyov_batcher_t *)b;
    return OK;
}

ov_status_e pyov_batcher_create(const ov_compiled_model_t *model, const pyov_padding_t *padding,
                                const pyov_batcher_options_t *options, pyov_batcher_t **created) {
    NEED(model, options, created);
    *created = NULL;
    for (size_t i = 0; padding && i < padding->axis_count; i++) {
        NEED(padding->axes);
        NEED(padding->axes[i].name);
    }
    service *s;
    TRY(model_service_create(model->compiled, padding ? padding : &(pyov_padding_t){0}, &s));
    return create(s, options, created);
}

ov_status_e pyov_batcher_create_for_loom(const pyov_loom_t *served,
                                         const pyov_batcher_options_t *options,
                                         pyov_batcher_t **created) {
    NEED(served, options, created);
    *created = NULL;
    service *s;
    TRY(loom_service_create(loom_of(served), &s));
    return create(s, options, created);
}

ov_status_e pyov_batcher_close(pyov_batcher_t *handle) {
    NEED(handle);
    batcher_close(batcher_of(handle));
    return OK;
}

void pyov_batcher_free(pyov_batcher_t *handle) { batcher_free(batcher_of(handle)); }

ov_status_e pyov_batcher_get_info(const pyov_batcher_t *handle, pyov_batcher_info_t *info) {
    NEED(handle, info);
    *info = batcher_info(batcher_of(handle));
    return OK;
}

ov_status_e pyov_job_create(const pyov_batcher_t *handle, const ov_tensor_t *const *inputs,
                            size_t input_count, pyov_job_t **created) {
    NEED(handle, inputs, created);
    for (size_t i = 0; i < input_count; i++) NEED(inputs[i]);
    job *j = NULL;
    const ov_status_e status = model_job_create(batcher_service(batcher_of(handle)),
                                                (tensor *const *)inputs, input_count, &j);
    *created = (pyov_job_t *)j;
    return status;
}

ov_status_e pyov_job_create_from_schedule(const pyov_batcher_t *handle, const void *bytes,
                                          size_t byte_size, const pyov_batch_input_t *inputs,
                                          size_t input_count, pyov_job_t **created) {
    NEED(handle, created);
    if (byte_size) NEED(bytes);
    const service *s = batcher_service(batcher_of(handle));
    const loom *l = NULL;
    const tensor **stacks = NULL;
    job *j = NULL;
    ov_status_e status = loom_service_get(s, &l);
    if (status == OK) status = batch_inputs_import(l, inputs, input_count, &stacks);
    if (status == OK) status = loom_job_create(s, bytes, byte_size, stacks, &j);
    mem_free((void *)stacks);
    *created = (pyov_job_t *)j;
    return status;
}

void pyov_job_free(pyov_job_t *handle) { job_free((job *)handle); }

ov_status_e pyov_batcher_submit(pyov_batcher_t *handle, pyov_job_t *submitted, int64_t timeout_us,
                                int notify) {
    NEED(handle, submitted);
    return batcher_submit(batcher_of(handle), (job *)submitted, timeout_us, notify);
}

ov_status_e pyov_job_wait(pyov_job_t *handle, int64_t timeout_us, const pyov_outputs_t **outputs) {
    NEED(handle, outputs);
    *outputs = NULL;
    TRY(job_wait((job *)handle, timeout_us));
    *outputs = &((job *)handle)->outputs->shown;
    return OK;
}
