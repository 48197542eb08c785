/* What the C benchmarks share. They link with pyov or with OpenVINO, unchanged. */
#pragma once

#include <openvino/c/openvino.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(ov_status_e status) {
    if (status == OK) return;
    fprintf(stderr, "%s\n", ov_get_last_err_msg());
    exit(1);
}

/* On one thread, in f32. Everything lives until the process ends. */
static inline ov_infer_request_t *request_for(const char *model, const char *cache_dir) {
    ov_core_t *core;
    ov_compiled_model_t *compiled;
    ov_infer_request_t *request;
    check(ov_core_create(&core));
    check(ov_core_compile_model_from_file(
        core, model, "CPU", 6, &compiled, ov_property_key_inference_num_threads, "1",
        ov_property_key_hint_inference_precision, "f32", ov_property_key_cache_dir, cache_dir));
    check(ov_compiled_model_create_infer_request(compiled, &request));
    return request;
}

/* Binds `data` as one row of `length` elements. */
static inline void bind_row(ov_infer_request_t *request, const char *name, ov_element_type_e type,
                            int64_t length, void *data) {
    int64_t dims[] = {1, length};
    ov_tensor_t *tensor;
    check(ov_tensor_create_from_host_ptr(type, (ov_shape_t){2, dims}, data, &tensor));
    check(ov_infer_request_set_tensor(request, name, tensor));
    ov_tensor_free(tensor);
}

static inline float first_output_value(ov_infer_request_t *request) {
    ov_tensor_t *tensor;
    void *data;
    check(ov_infer_request_get_output_tensor_by_index(request, 0, &tensor));
    check(ov_tensor_data(tensor, &data));
    const float value = *(float *)data;
    ov_tensor_free(tensor);
    return value;
}
