/* Checks and shortcuts for programs on the public API, which run in the folder of api_files.py. */
#pragma once

#include <openvino/c/openvino.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DIMS(...) ((ov_shape_t){COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})

static inline void check_at(bool holds, const char *text, const char *file, int line) {
    if (holds) return;
    const char *message = ov_get_last_err_msg();
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text,
            message ? message : "none");
    _Exit(1);
}
#define CHECK(condition) check_at(condition, #condition, __FILE__, __LINE__)
#define MUST(call) check_at((call) == OK, #call, __FILE__, __LINE__)

static inline bool error_says(const char *words) {
    const char *message = ov_get_last_err_msg();
    const bool found = message && strstr(message, words);
    ov_free(message);
    return found;
}
#define FAILS(call, status, words) \
    check_at((call) == (status) && error_says(words), #call, __FILE__, __LINE__)

#define STEP(call)                                 \
    do {                                           \
        const ov_status_e step_status = (call);    \
        if (step_status != OK) return step_status; \
    } while (0)

static ov_core_t *core;

static inline void start(int argc, char **argv) {
    CHECK(argc == 2 && chdir(argv[1]) == 0);
    MUST(ov_core_create(&core));
    MUST(ov_core_set_property(core, "CPU", ov_property_key_hint_inference_precision, "f32"));
}

static inline ov_model_t *read_model(const char *path) {
    ov_model_t *model;
    MUST(ov_core_read_model(core, path, NULL, &model));
    return model;
}

static inline ov_compiled_model_t *compile_file(const char *path) {
    ov_compiled_model_t *compiled;
    MUST(ov_core_compile_model_from_file(core, path, "CPU", 0, &compiled));
    return compiled;
}

/* Frees the handle of the compiled model. */
static inline ov_infer_request_t *only_request(ov_compiled_model_t *compiled) {
    ov_infer_request_t *request;
    MUST(ov_compiled_model_create_infer_request(compiled, &request));
    ov_compiled_model_free(compiled);
    return request;
}

static inline void *data_of(const ov_tensor_t *tensor) {
    void *data;
    MUST(ov_tensor_data(tensor, &data));
    return data;
}

static inline size_t size_of(const ov_tensor_t *tensor) {
    size_t size;
    MUST(ov_tensor_get_size(tensor, &size));
    return size;
}

/* Holds first, first + 1, ... */
static inline ov_tensor_t *counting(ov_shape_t dims, float first) {
    ov_tensor_t *tensor;
    MUST(ov_tensor_create(F32, dims, &tensor));
    float *data = data_of(tensor);
    for (size_t i = 0, size = size_of(tensor); i < size; i++) data[i] = first + (float)i;
    return tensor;
}

static inline void feed(ov_infer_request_t *request, size_t index, ov_shape_t dims, float first) {
    ov_tensor_t *tensor = counting(dims, first);
    MUST(ov_infer_request_set_input_tensor_by_index(request, index, tensor));
    ov_tensor_free(tensor);
}

static inline float first_result(ov_infer_request_t *request) {
    ov_tensor_t *tensor;
    MUST(ov_infer_request_get_output_tensor_by_index(request, 0, &tensor));
    const float first = *(float *)data_of(tensor);
    ov_tensor_free(tensor);
    return first;
}

/* Free the result with free. */
static inline char *read_bytes(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    *size = (size_t)ftell(file);
    char *bytes = calloc(*size + 1, 1);
    CHECK(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, *size, file) == *size);
    fclose(file);
    return bytes;
}
