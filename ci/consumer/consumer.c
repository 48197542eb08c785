/* Runs the model in argv[1] on [1, 2, 3, 4], and prints its two results. */
#include <openvino/c/openvino.h>
#include <stdio.h>

int main(int argc, char **argv) {
    float x[] = {1, 2, 3, 4};
    int64_t dims[] = {1, 4};
    ov_core_t *core = NULL;
    ov_compiled_model_t *model = NULL;
    ov_infer_request_t *request = NULL;
    ov_tensor_t *input = NULL, *output = NULL;
    void *y = NULL;
    const int failed =
        argc != 2 || ov_core_create(&core) ||
        ov_core_compile_model_from_file(core, argv[1], "CPU", 0, &model) ||
        ov_compiled_model_create_infer_request(model, &request) ||
        ov_tensor_create_from_host_ptr(F32, (ov_shape_t){2, dims}, x, &input) ||
        ov_infer_request_set_input_tensor(request, input) || ov_infer_request_infer(request) ||
        ov_infer_request_get_output_tensor(request, &output) || ov_tensor_data(output, &y);
    if (failed)
        fprintf(stderr, "%s\n", ov_get_last_err_msg());
    else
        printf("[%g, %g]\n", ((float *)y)[0], ((float *)y)[1]);
    ov_tensor_free(output);
    ov_tensor_free(input);
    ov_infer_request_free(request);
    ov_compiled_model_free(model);
    ov_core_free(core);
    return failed;
}
