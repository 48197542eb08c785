/* Embeds two sentences with all-MiniLM-L6-v2 and prints how alike they are.
 *
 *   include=$(python -c "import pyov; print(pyov.get_include())")
 *   library=$(python -c "import pyov; print(pyov.get_library())")
 *   cc examples/embed.c -I"$include" "$library" -Wl,-rpath,"$(dirname "$library")" -o embed
 *   ./embed model.onnx
 *
 * The model is onnx/model.onnx of https://huggingface.co/Xenova/all-MiniLM-L6-v2. */
#include <openvino/c/openvino.h>
#include <pyov/preprocess.h>
#include <stdio.h>
#include <stdlib.h>

enum { SENTENCES = 2, TOKENS = 8 };

/* "A cat sits on the mat" and "The kitten is resting", as the model's tokenizer gives them. */
static int64_t token_ids[SENTENCES][TOKENS] = {{101, 1037, 4937, 7719, 2006, 1996, 13523, 102},
                                               {101, 1996, 18401, 2003, 8345, 102}};
static int64_t mask[SENTENCES][TOKENS] = {{1, 1, 1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1}};
static int64_t token_types[SENTENCES][TOKENS];

static void check(ov_status_e status) {
    if (status == OK) return;
    fprintf(stderr, "%s: %s\n", ov_get_error_info(status), ov_get_last_err_msg());
    exit(EXIT_FAILURE);
}

/* Makes the model give one unit vector for each sentence, instead of one vector for each token. */
static void add_pooling(ov_model_t *model) {
    ov_preprocess_prepostprocessor_t *processor;
    ov_preprocess_output_info_t *output;
    ov_preprocess_preprocess_steps_t *steps;
    ov_model_t *same_model;
    check(ov_preprocess_prepostprocessor_create(model, &processor));
    check(ov_preprocess_prepostprocessor_get_output_info(processor, &output));
    check(pyov_preprocess_output_get_steps(output, &steps));
    check(pyov_preprocess_steps_pool(steps, PYOV_POOL_MEAN, "attention_mask", true));
    check(ov_preprocess_prepostprocessor_build(processor, &same_model));
    ov_model_free(same_model);
    ov_preprocess_preprocess_steps_free(steps);
    ov_preprocess_output_info_free(output);
    ov_preprocess_prepostprocessor_free(processor);
}

static void bind(ov_infer_request_t *request, const char *name, void *data) {
    ov_tensor_t *tensor;
    const ov_shape_t shape = {2, (int64_t[]){SENTENCES, TOKENS}};
    check(ov_tensor_create_from_host_ptr(I64, shape, data, &tensor));
    check(ov_infer_request_set_tensor(request, name, tensor));
    ov_tensor_free(tensor);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s model.onnx\n", argv[0]);
        return EXIT_FAILURE;
    }
    ov_core_t *core;
    ov_model_t *model;
    ov_compiled_model_t *compiled;
    ov_infer_request_t *request;
    check(ov_core_create(&core));
    check(ov_core_read_model(core, argv[1], NULL, &model));
    add_pooling(model);
    check(ov_core_compile_model(core, model, "CPU", 0, &compiled));
    check(ov_compiled_model_create_infer_request(compiled, &request));

    bind(request, "input_ids", token_ids);
    bind(request, "attention_mask", mask);
    bind(request, "token_type_ids", token_types);
    check(ov_infer_request_infer(request));

    ov_tensor_t *result;
    size_t size;
    void *data;
    check(ov_infer_request_get_output_tensor(request, &result));
    check(ov_tensor_get_size(result, &size));
    check(ov_tensor_data(result, &data));
    const size_t features = size / SENTENCES;
    const float *first = data, *second = first + features;
    double similarity = 0;
    for (size_t i = 0; i < features; i++) similarity += (double)first[i] * second[i];
    printf("similarity: %.4f\n", similarity);

    ov_tensor_free(result);
    ov_infer_request_free(request);
    ov_compiled_model_free(compiled);
    ov_model_free(model);
    ov_core_free(core);
    return EXIT_SUCCESS;
}
