/* Prints what the API does, so that two libraries can be compared line by line. The statuses that
 * pyov tells apart where OpenVINO has only a general one all print as "error". */
#include <inttypes.h>
#include <stdatomic.h>

#include "api_support.h"

static void show_status(const char *call, ov_status_e status) {
    const bool specific = status == OK || status == INVALID_C_PARAM || status == REQUEST_BUSY ||
                          status == RESULT_NOT_READY || status == INFER_CANCELLED;
    specific ? printf("%s: %d\n", call, status) : printf("%s: error\n", call);
}
#define SHOW(call) show_status(#call, call)
#define SHOW_NUMBER(x) printf("%s: %d\n", #x, (int)(x))

static void show_text(const char *label, const char *text) {
    printf("%s: %s\n", label, text);
    ov_free(text);
}

static void show_shape(ov_shape_t shape) {
    for (int64_t i = 0; i < shape.rank; i++) printf("%" PRId64 " ", shape.dims[i]);
    printf("(rank %" PRId64 ")\n", shape.rank);
    MUST(ov_shape_free(&shape));
}

static void show_port(ov_output_const_port_t *port) {
    char *name;
    ov_partial_shape_t shape;
    ov_element_type_e type;
    if (ov_port_get_any_name(port, &name) == OK) show_text("port", name);
    MUST(ov_port_get_element_type(port, &type));
    MUST(ov_port_get_partial_shape(port, &shape));
    printf("type %d,", type);
    for (int64_t i = 0; i < shape.rank.max; i++)
        printf(" %" PRId64 ":%" PRId64, shape.dims[i].min, shape.dims[i].max);
    show_text(", shape", ov_partial_shape_to_string(shape));
    ov_partial_shape_free(&shape);
}

static void show_inputs(const ov_model_t *model) {
    ov_output_const_port_t *port;
    for (size_t i = 0; ov_model_const_input_by_index(model, i, &port) == OK; i++) {
        show_port(port);
        ov_output_const_port_free(port);
    }
}

/* Frees the handle. */
static void show_tensor(ov_tensor_t *tensor) {
    ov_shape_t shape;
    ov_element_type_e type;
    MUST(ov_tensor_get_element_type(tensor, &type));
    for (size_t i = 0; i < size_of(tensor); i++)
        printf("%.3f ",
               type == U8 ? ((uint8_t *)data_of(tensor))[i] : ((float *)data_of(tensor))[i]);
    MUST(ov_tensor_get_shape(tensor, &shape));
    show_shape(shape);
    ov_tensor_free(tensor);
}

static void show_result(ov_infer_request_t *request) {
    ov_tensor_t *tensor;
    MUST(ov_infer_request_infer(request));
    MUST(ov_infer_request_get_output_tensor_by_index(request, 0, &tensor));
    show_tensor(tensor);
}

static void shapes(void) {
    ov_shape_t shape;
    ov_partial_shape_t partial;
    const ov_dimension_t dims[] = {{-1, -1}, {3, 3}, {2, 8}, {0, 5}, {-1, 5}, {0, INT64_MAX}};
    for (size_t i = 0; i < COUNT(dims); i++) SHOW_NUMBER(ov_dimension_is_dynamic(dims[i]));
    SHOW_NUMBER(ov_rank_is_dynamic((ov_rank_t){4, 4}));
    SHOW(ov_shape_create(2, (int64_t[]){3, -1}, &shape));
    SHOW(ov_shape_create(-1, (int64_t[]){3}, &shape));
    SHOW(ov_partial_shape_create(1, &(ov_dimension_t){8, 2}, &partial));
    SHOW(ov_partial_shape_create(COUNT(dims), dims, &partial));
    show_text("open", ov_partial_shape_to_string(partial));
    SHOW_NUMBER(ov_partial_shape_is_dynamic(partial));
    SHOW_NUMBER(ov_partial_shape_to_shape(partial, &shape));
    ov_partial_shape_free(&partial);
    SHOW(ov_partial_shape_create_dynamic((ov_rank_t){-1, -1}, NULL, &partial));
    show_text("unranked", ov_partial_shape_to_string(partial));
    SHOW(ov_shape_to_partial_shape(DIMS(2, 3), &partial));
    SHOW(ov_partial_shape_to_shape(partial, &shape));
    show_shape(shape);
    ov_partial_shape_free(&partial);
    SHOW(ov_shape_free(NULL));
}

static void layouts(void) {
    const char *texts[] = {"nchw",
                           "N...C",
                           "N?HW",
                           "[batch,chan]",
                           "",
                           "...",
                           "**SCALAR**",
                           "NN",
                           "N..C",
                           "N,C",
                           "[n, channels ,...]",
                           " NC ",
                           "N C",
                           "[]",
                           "[N,,C]",
                           "[...,...]",
                           "[N",
                           "N1",
                           "[1a,b_c]",
                           "...?",
                           "[N,C,]",
                           "N_"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        ov_layout_t *layout = NULL;
        show_status(texts[i], ov_layout_create(texts[i], &layout));
        if (layout) show_text(texts[i], ov_layout_to_string(layout));
        ov_layout_free(layout);
    }
}

static void tensors(void) {
    ov_tensor_t *tensor;
    size_t size;
    for (int type = 0; type <= F8E8M0 + 1; type++) {
        const ov_status_e status = ov_tensor_create(type, DIMS(3, 8), &tensor);
        show_status("create", status);
        if (status != OK) continue;
        MUST(ov_tensor_get_byte_size(tensor, &size));
        printf("type %d takes %zu bytes\n", type, size);
        ov_tensor_free(tensor);
    }
    float memory[6] = {1, 2, 3, 4, 5, 6};
    SHOW(ov_tensor_create_from_host_ptr(F32, DIMS(2, 3), memory, &tensor));
    SHOW(ov_tensor_set_shape(tensor, DIMS(7)));
    SHOW(ov_tensor_set_shape(tensor, DIMS(2, 2)));
    SHOW_NUMBER(data_of(tensor) == memory);
    show_tensor(tensor);

    const char *words[] = {"short", "a string that does not fit inside its element", ""};
    SHOW(ov_tensor_create_from_string_array(words, 3, DIMS(2), &tensor));
    SHOW(ov_tensor_create_from_string_array(words + 1, 1, DIMS(2), &tensor));
    SHOW(ov_tensor_set_string_data(tensor, words, 3));
    SHOW(ov_tensor_set_string_data(tensor, words, 1));
    SHOW(ov_tensor_set_string_data(tensor, words, 2));
    const struct {
        const char *text;
        size_t length, rest[2];
    } *strings = data_of(tensor);
    for (size_t i = 0; i < 2; i++) printf("%s (%zu)\n", strings[i].text, strings[i].length);
    ov_tensor_free(tensor);
}

static void models(void) {
    ov_model_t *model = read_model("affine.onnx"), *other;
    ov_output_const_port_t *port, *unused;
    ov_output_port_t *mutable_port;
    ov_shape_t shape;
    char *name;
    size_t size;
    SHOW(ov_model_get_friendly_name(model, &name));
    ov_free(name);
    MUST(ov_model_const_input(model, &port));
    MUST(ov_model_input_by_name(model, "x", &mutable_port));
    show_port(port);
    SHOW_NUMBER(ov_model_is_dynamic(model));
    SHOW(ov_const_port_get_shape(port, &shape));
    SHOW(ov_model_const_input_by_name(model, "y", &unused));
    SHOW(ov_model_const_output_by_index(model, 1, &unused));

    ov_partial_shape_t wanted = {{2, 2}, (ov_dimension_t[]){{2, 8}, {4, 4}}};
    SHOW(ov_model_reshape_single_input(model, wanted));
    show_port(port);
    wanted.dims[0] = (ov_dimension_t){4, -1};
    SHOW(ov_model_reshape_input_by_name(model, "x", wanted));
    show_port(port);
    wanted.dims[0] = (ov_dimension_t){5, 5};
    SHOW(ov_model_reshape_by_port_indexes(model, (size_t[]){1}, &wanted, 1));
    SHOW(ov_model_reshape_by_port_indexes(model, (size_t[]){0}, &wanted, 0));
    SHOW(ov_model_reshape_by_ports(model, (const ov_output_port_t *[]){mutable_port}, &wanted, 1));
    SHOW_NUMBER(ov_model_is_dynamic(model));
    ov_model_free(model);
    SHOW(ov_port_get_shape(mutable_port, &shape));
    show_shape(shape);
    ov_output_const_port_free(port);
    ov_output_port_free(mutable_port);

    char *bytes = read_bytes("pair.onnx", &size);
    SHOW(ov_core_read_model_from_memory_buffer(core, bytes, 0, NULL, &model));
    SHOW(ov_core_read_model_from_memory_buffer(core, bytes, size, NULL, &model));
    free(bytes);
    SHOW(ov_model_const_input(model, &unused));
    SHOW(ov_model_reshape(model, (const char *[]){"a"}, &wanted, 1));
    show_inputs(model);
    SHOW(ov_model_reshape(model, (const char *[]){"b", "a"}, (ov_partial_shape_t[]){wanted, wanted},
                          2));
    show_inputs(model);
    ov_model_free(model);
    SHOW(ov_core_read_model(core, "missing.onnx", NULL, &other));
    SHOW(ov_core_read_model_unicode(core, L"mod\u00e8le-\u6a21\U0001f600.onnx", NULL, &other));
    ov_model_free(other);
}

static void properties(void) {
    const char *keys[] = {"PERFORMANCE_HINT",
                          "EXECUTION_MODE_HINT",
                          "PERFORMANCE_HINT_NUM_REQUESTS",
                          "NUM_STREAMS",
                          "INFERENCE_PRECISION_HINT",
                          "PERF_COUNT",
                          "LOG_LEVEL",
                          "SCHEDULING_CORE_TYPE",
                          "EXECUTION_DEVICES",
                          "OPTIMAL_NUMBER_OF_INFER_REQUESTS",
                          "INFERENCE_NUM_THREADS"};
    ov_compiled_model_t *compiled;
    char *text;
    /* OpenVINO checks no setting until something has loaded its device. */
    ov_compiled_model_free(compile_file("scalar.onnx"));
    SHOW(ov_core_set_property(core, "CPU", "PERFORMANCE_HINT", "latency"));
    SHOW(ov_core_set_property(core, "CPU", "NO_SUCH_KEY", "1"));
    SHOW(ov_core_set_property(core, "CPU", ov_property_key_device_full_name, "mine"));
    SHOW(ov_core_set_properties(core, "CPU", 0, &(ov_property_t){0}));
    SHOW(ov_core_get_property(core, "cpu", keys[0], &text));
    SHOW(ov_core_compile_model_from_file(core, "pair.onnx", "CPU", 1, &compiled, "PERF_COUNT"));
    SHOW(ov_core_compile_model_from_file(core, "pair.onnx", "TPU", 0, &compiled));
    SHOW(ov_core_compile_model_from_file(core, "pair.onnx", "CPU", 4, &compiled, "PERF_COUNT",
                                         "true", "INFERENCE_NUM_THREADS", "1"));
    for (size_t i = 0; i < COUNT(keys); i++) {
        MUST(ov_core_get_property(core, "CPU", keys[i], &text));
        show_text(keys[i], text);
        MUST(ov_compiled_model_get_property(compiled, keys[i], &text));
        show_text(keys[i], text);
    }
    SHOW(ov_compiled_model_set_property(compiled, "PERF_COUNT", "NO"));
    ov_remote_context_t *context;
    SHOW(ov_core_create_context(core, "CPU", 0, &context));
    ov_compiled_model_free(compiled);
    ov_core_version_list_t versions;
    SHOW_NUMBER(ov_core_get_versions_by_device_name(core, "TPU", &versions));
    SHOW(ov_core_get_versions_by_device_name(core, "CPU", &versions));
    printf("%zu: %s\n", versions.size, versions.versions->device_name);
    ov_core_versions_free(&versions);
}

static void requests(void) {
    ov_model_t *model = read_model("pair.onnx");
    ov_infer_request_t *request = only_request(compile_file("pair.onnx"));
    ov_output_const_port_t *port;
    ov_tensor_t *tensor = counting(DIMS(3, 2), 0), *result;
    SHOW(ov_infer_request_set_tensor(request, "a", tensor));
    SHOW(ov_tensor_set_shape(tensor, DIMS(2, 3)));
    SHOW(ov_infer_request_set_tensor(request, "c", tensor));
    SHOW(ov_infer_request_set_input_tensor(request, tensor));
    SHOW(ov_infer_request_set_input_tensor_by_index(request, 2, tensor));
    SHOW(ov_infer_request_set_tensor(request, "a", tensor));
    feed(request, 1, DIMS(2, 3), 10);
    show_result(request);
    MUST(ov_model_const_output_by_name(model, "difference", &port));
    SHOW(ov_infer_request_get_tensor_by_const_port(request, port, &result));
    SHOW(ov_tensor_set_shape(tensor, DIMS(6)));
    SHOW(ov_infer_request_infer(request));
    SHOW(ov_infer_request_start_async(request));
    ov_tensor_free(tensor);
    ov_infer_request_free(request);
    show_tensor(result);
    ov_output_const_port_free(port);
    ov_model_free(model);

    size_t size;
    ov_compiled_model_t *compiled = compile_file("affine.onnx");
    SHOW(ov_compiled_model_export_model(compiled, "affine.blob"));
    ov_compiled_model_free(compiled);
    char *bytes = read_bytes("affine.blob", &size);
    SHOW(ov_core_import_model(core, "not a model", 11, "CPU", &compiled));
    SHOW(ov_core_import_model(core, bytes, size, "CPU", &compiled));
    request = only_request(compiled);
    MUST(ov_infer_request_get_output_tensor(request, &result));
    SHOW_NUMBER(size_of(result));
    feed(request, 0, DIMS(3, 4), 1);
    SHOW(ov_infer_request_infer(request));
    show_tensor(result);
    float small[4];
    MUST(ov_tensor_create_from_host_ptr(F32, DIMS(1, 4), small, &tensor));
    SHOW(ov_infer_request_set_output_tensor(request, tensor));
    SHOW(ov_infer_request_infer(request));
    ov_tensor_free(tensor);
    ov_infer_request_free(request);
    free(bytes);
}

static void count_call(void *calls) { ++*(atomic_int *)calls; }

static void asynchronous(void) {
    ov_infer_request_t *request = only_request(compile_file("open_pair.onnx"));
    atomic_int calls = 0;
    const ov_callback_t callback = {count_call, &calls};
    SHOW(ov_infer_request_wait(request));
    SHOW(ov_infer_request_wait_for(request, 0));
    SHOW(ov_infer_request_cancel(request));
    SHOW(ov_infer_request_set_callback(request, &callback));
    feed(request, 0, DIMS(3), 0);
    feed(request, 1, DIMS(4), 0);
    SHOW(ov_infer_request_start_async(request));
    SHOW(ov_infer_request_wait(request));
    feed(request, 1, DIMS(3), 5);
    SHOW(ov_infer_request_start_async(request));
    SHOW(ov_infer_request_wait_for(request, 60000));
    SHOW(ov_infer_request_wait_for(request, -2));
    show_result(request);
    SHOW_NUMBER(calls);
    ov_infer_request_free(request);
}

static void preprocess(ov_color_format_e color, size_t planes, const char **names) {
    ov_model_t *model = read_model("image.onnx"), *built;
    ov_preprocess_prepostprocessor_t *ppp;
    ov_preprocess_input_info_t *input;
    ov_preprocess_input_tensor_info_t *info;
    ov_preprocess_input_model_info_t *model_info;
    ov_preprocess_preprocess_steps_t *steps;
    ov_output_const_port_t *old_port;
    ov_layout_t *nchw;
    MUST(ov_model_const_input(model, &old_port));
    MUST(ov_layout_create("NCHW", &nchw));
    MUST(ov_preprocess_prepostprocessor_create(model, &ppp));
    SHOW(ov_preprocess_prepostprocessor_get_input_info_by_index(ppp, 1, &input));
    SHOW(ov_preprocess_prepostprocessor_get_input_info_by_name(ppp, "x", &input));
    MUST(ov_preprocess_input_info_get_tensor_info(input, &info));
    MUST(ov_preprocess_input_info_get_model_info(input, &model_info));
    MUST(ov_preprocess_input_info_get_preprocess_steps(input, &steps));
    SHOW(ov_preprocess_input_tensor_info_set_element_type(info, U8));
    SHOW(
        ov_preprocess_input_tensor_info_set_color_format_with_subnames(info, color, planes, names));
    SHOW(ov_preprocess_input_tensor_info_set_spatial_static_shape(info, 8, 8));
    SHOW(ov_preprocess_input_model_info_set_layout(model_info, nchw));
    SHOW(ov_preprocess_preprocess_steps_convert_color(steps, BGR));
    SHOW(ov_preprocess_preprocess_steps_convert_element_type(steps, F32));
    SHOW(ov_preprocess_preprocess_steps_crop(steps, (int32_t[]){0, 1, 0, 0}, 4,
                                             (int32_t[]){1, -1, 8, 3}, 4));
    SHOW(ov_preprocess_preprocess_steps_pad(steps, (int[]){0, 1, 2, 0}, 4, (int[]){0, 1, 2, 0}, 4,
                                            0, REFLECT));
    SHOW(ov_preprocess_preprocess_steps_resize(steps, RESIZE_LINEAR));
    SHOW(ov_preprocess_preprocess_steps_mean_multi_channels(steps, (float[]){1, 2, 3}, 3));
    SHOW(ov_preprocess_preprocess_steps_scale(steps, 2));
    SHOW(ov_preprocess_preprocess_steps_reverse_channels(steps));
    SHOW(ov_preprocess_prepostprocessor_build(ppp, &built));
    show_port(old_port);
    show_inputs(model);

    ov_compiled_model_t *compiled;
    ov_tensor_t *tensor;
    MUST(ov_core_compile_model(core, built, "CPU", 0, &compiled));
    ov_infer_request_t *request = only_request(compiled);
    for (size_t i = 0; ov_infer_request_get_input_tensor_by_index(request, i, &tensor) == OK; i++) {
        for (size_t k = 0; k < size_of(tensor); k++)
            ((uint8_t *)data_of(tensor))[k] = (uint8_t)(37 * k + 11 * i);
        ov_tensor_free(tensor);
    }
    show_result(request);
    ov_infer_request_free(request);
    ov_output_const_port_free(old_port);
    ov_layout_free(nchw);
    ov_preprocess_preprocess_steps_free(steps);
    ov_preprocess_input_model_info_free(model_info);
    ov_preprocess_input_tensor_info_free(info);
    ov_preprocess_input_info_free(input);
    ov_preprocess_prepostprocessor_free(ppp);
    ov_model_free(built);
    ov_model_free(model);
}

int main(int argc, char **argv) {
    start(argc, argv);
    shapes();
    layouts();
    tensors();
    models();
    properties();
    requests();
    asynchronous();
    const char *names[] = {"one", "two", "three"};
    preprocess(RGBX, 0, names);
    preprocess(NV12_SINGLE_PLANE, 0, names);
    preprocess(NV12_TWO_PLANES, 2, names);
    preprocess(I420_SINGLE_PLANE, 0, names);
    preprocess(I420_THREE_PLANES, 3, names);
    ov_core_free(core);
    puts("done");
    return 0;
}
