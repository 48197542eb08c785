/* The cases that models_files.py writes. NAME.onnx is a model. NAME.values is a model with constant
 * outputs: the tolerance, then the inputs, then the expected results. */
#pragma once

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "formats/onnx/onnx.h"
#include "kernels/cpu.h"
#include "runtime/request.h"

static inline ov_status_e read_graph(const char *path, graph **out) {
    buffer *file;
    TRY(buffer_open(path, &file));
    const ov_status_e status = onnx_read(file, path, out);
    buffer_release(file);
    return status;
}

static inline ov_status_e bind_input(request *r, size_t index, const value *given) {
    const void *data;
    tensor *input;
    TRY(value_fetch(given, &data));
    TRY(tensor_create(given->type, &given->shape, &input));
    memcpy(input->data, data, tensor_bytes(input));
    const ov_status_e status = request_set_input(r, index, input);
    tensor_release(input);
    return status;
}

static inline ov_status_e read_values(const char *model_path, graph **out) {
    char path[4096];
    const int stem = (int)(strlen(model_path) - strlen(".onnx"));
    snprintf(path, sizeof path, "%.*s.values", stem, model_path);
    return read_graph(path, out);
}

static inline ov_status_e bind_inputs(request *r, const graph *values) {
    for (size_t i = 0; i < r->model->source->input_count; i++)
        TRY(bind_input(r, i, values->outputs[1 + i].value));
    return OK;
}

static inline bool same_results(const request *a, const request *b) {
    for (size_t i = 0; i < a->model->source->output_count; i++) {
        const tensor *x = a->outputs[i], *y = b->outputs[i];
        if (!shape_equal(&x->shape, &y->shape) || memcmp(x->data, y->data, tensor_bytes(x)) != 0)
            return false;
    }
    return true;
}

/* A program's `main`: tries each model in the folder that is its argument. */
static inline int check_cases(int argc, char **argv, ov_status_e (*check)(const char *path)) {
    char pattern[4096];
    glob_t models;
    snprintf(pattern, sizeof pattern, "%s/*.onnx", argc == 2 ? argv[1] : ".");
    if (glob(pattern, 0, NULL, &models) != 0) {
        printf("nothing matches %s\n", pattern);
        return 1;
    }
    const size_t count = models.gl_pathc;
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        if (check(models.gl_pathv[i]) == OK)
            passed++;
        else
            printf("%s: %s\n", strrchr(models.gl_pathv[i], '/') + 1, error_message());
    }
    globfree(&models);
    printf("%s: %zu of %zu models passed\n", isa_name(cpu_isa()), passed, count);
    return passed != count;
}
