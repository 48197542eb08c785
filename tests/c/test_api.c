/* Where the API goes beyond OpenVINO's: exact statuses, scalars, lifetimes and lack of memory. */
#include <glob.h>
#include <pthread.h>
#include <pyov/compiled.h>
#include <pyov/preprocess.h>

#include "api_support.h"
#ifdef PYOV_FAULT_INJECTION
#include "base/memory.h"
#endif

static bool text_is(const char *text, const char *expected) {
    const bool same = text && strcmp(text, expected) == 0;
    ov_free(text);
    return same;
}

static bool property_is(const ov_compiled_model_t *compiled, const char *key,
                        const char *expected) {
    char *text;
    MUST(ov_compiled_model_get_property(compiled, key, &text));
    return text_is(text, expected);
}

static bool port_shape_is(const ov_output_const_port_t *port, const char *expected) {
    ov_partial_shape_t reported, copy;
    MUST(ov_port_get_partial_shape(port, &reported));
    MUST(ov_partial_shape_create_dynamic(reported.rank, reported.dims, &copy));
    const bool same = text_is(ov_partial_shape_to_string(copy), expected);
    ov_partial_shape_free(&reported);
    ov_partial_shape_free(&copy);
    ov_partial_shape_free(&copy);
    return same;
}

static void test_scalars_and_open_shapes(void) {
    ov_infer_request_t *request = only_request(compile_file("scalar.onnx"));
    ov_tensor_t *tensor;
    ov_shape_t dims;
    MUST(ov_shape_create(0, NULL, &dims));
    feed(request, 0, dims, 3);
    MUST(ov_infer_request_infer(request));
    MUST(ov_infer_request_get_output_tensor(request, &tensor));
    MUST(ov_tensor_get_shape(tensor, &dims));
    CHECK(dims.rank == 0 && first_result(request) == -3);
    ov_tensor_free(tensor);
    ov_infer_request_free(request);
    CHECK(!ov_dimension_is_dynamic((ov_dimension_t){0, 0}));

    ov_model_t *model = read_model("affine.onnx");
    ov_compiled_model_t *compiled;
    ov_output_const_port_t *port;
    MUST(ov_model_const_input(model, &port));
    CHECK(port_shape_is(port, "{?,4}"));
    MUST(ov_model_reshape_single_input(model, (ov_partial_shape_t){{0, 0}, NULL}));
    CHECK(port_shape_is(port, "{}") && !ov_model_is_dynamic(model));
    MUST(ov_model_reshape_single_input(
        model, (ov_partial_shape_t){{2, 2}, (ov_dimension_t[]){{2, -1}, {0, 0}}}));
    CHECK(port_shape_is(port, "{2..,0}"));
    MUST(ov_model_reshape_single_input(model, (ov_partial_shape_t){{0, -1}, NULL}));
    CHECK(port_shape_is(port, "?"));
    MUST(ov_core_compile_model(core, model, NULL, 0, &compiled));
    request = only_request(compiled);
    feed(request, 0, DIMS(1, 2, 3), 4);
    MUST(ov_infer_request_infer(request));
    CHECK(first_result(request) == 9);
    ov_infer_request_free(request);
    ov_output_const_port_free(port);
    ov_model_free(model);
}

static void *has_no_message(void *result) {
    *(bool *)result = ov_get_last_err_msg() == NULL;
    return NULL;
}

static void test_errors(void) {
    ov_model_t *model = read_model("pair.onnx"), *untouched = model;
    ov_output_const_port_t *port;
    ov_compiled_model_t *compiled;
    ov_tensor_t *tensor;
    const ov_partial_shape_t line = {{1, 1}, &(ov_dimension_t){5, 5}};
    FAILS(ov_core_read_model(core, "missing.onnx", NULL, &untouched), NOT_FOUND, "missing.onnx");
    FAILS(ov_core_read_model_from_memory_buffer(core, "\xff\xff", 2, NULL, &untouched),
          NETWORK_NOT_READ, "");
    CHECK(untouched == model);
    FAILS(ov_model_const_input_by_name(model, "c", &port), NOT_FOUND, "\"a\", \"b\"");
    FAILS(ov_model_const_output_by_index(model, 2, &port), OUT_OF_BOUNDS, "output 2");
    FAILS(ov_model_const_input(model, NULL), INVALID_C_PARAM, "port is NULL");
    FAILS(ov_model_reshape_single_input(model, line), PARAMETER_MISMATCH, "2 inputs");
    FAILS(ov_model_reshape_input_by_name(model, "a", line), PARAMETER_MISMATCH, "[5]");
    FAILS(ov_tensor_create(F32, (ov_shape_t){2, NULL}, &tensor), INVALID_C_PARAM, "NULL dims");
    CHECK(ov_tensor_create(F32, DIMS(INT64_MAX, INT64_MAX), &tensor) != OK);
    FAILS(ov_core_compile_model(core, model, "GPU", 0, &compiled), NOT_FOUND, "\"GPU\"");
    FAILS(ov_core_compile_model(core, model, "CPU", 2, &compiled, "NUM_STREAMS", "2x"),
          PARAMETER_MISMATCH, "\"2x\"");
    FAILS(ov_core_add_extension(core, "libmine.so"), NOT_IMPLEMENTED, "libmine.so");

    const ov_property_t half_good[] = {{"PERF_COUNT", "YES"}, {"PERFORMANCE_HINT", "FAST"}};
    FAILS(ov_core_set_properties(core, "CPU", 2, half_good), PARAMETER_MISMATCH, "THROUGHPUT");
    MUST(ov_core_compile_model(core, model, "AUTO:GPU,CPU", 0, &compiled));
    CHECK(property_is(compiled, "PERF_COUNT", "NO"));
    CHECK(ov_compiled_model_export_model(compiled, "no/such/folder") != OK &&
          error_says("no/such"));
    ov_compiled_model_free(compiled);
    ov_model_free(model);

    pthread_t thread;
    bool separate = false;
    CHECK(pthread_create(&thread, NULL, has_no_message, &separate) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && separate);
}

static void test_streams(void) {
    const struct {
        const char *key, *value, *streams;
    } cases[] = {
        {"PERFORMANCE_HINT", "LATENCY", "1"},
        {"PERFORMANCE_HINT", "THROUGHPUT", "4"},
        {"NUM_STREAMS", "AUTO", "4"},
        {"NUM_STREAMS", "2", "2"},
        {"NUM_STREAMS", "9", "4"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ov_compiled_model_t *compiled;
        MUST(ov_core_compile_model_from_file(core, "affine.onnx", "CPU", 4, &compiled,
                                             "INFERENCE_NUM_THREADS", "4", cases[i].key,
                                             cases[i].value));
        CHECK(property_is(compiled, "OPTIMAL_NUMBER_OF_INFER_REQUESTS", cases[i].streams));
        CHECK(property_is(compiled, "INFERENCE_NUM_THREADS", "4"));
        ov_compiled_model_free(compiled);
    }
}

static int log_lines;
static void count_line(const char *message) { log_lines += strstr(message, "\"slow\"") != NULL; }

static void test_profile_and_log(void) {
    ov_compiled_model_t *compiled;
    ov_model_t *runtime;
    ov_profiling_info_list_t list;
    ov_util_set_log_callback(count_line);
    ov_compiled_model_free(compile_file("slow.onnx"));
    CHECK(log_lines == 0);
    MUST(ov_core_compile_model_from_file(core, "slow.onnx", "CPU", 4, &compiled, "PERF_COUNT",
                                         "YES", "LOG_LEVEL", "LOG_INFO"));
    ov_util_reset_log_callback();
    CHECK(log_lines == 1);
    MUST(ov_compiled_model_get_runtime_model(compiled, &runtime));
    CHECK(ov_model_is_dynamic(runtime));
    ov_infer_request_t *request = only_request(compiled);
    feed(request, 0, DIMS(32, 256), 1);
    MUST(ov_infer_request_infer(request));
    MUST(ov_infer_request_get_profiling_info(request, &list));
    ov_infer_request_free(request);
    int64_t total = 0;
    for (size_t i = 0; i < list.size; i++) {
        CHECK(list.profiling_infos[i].status == EXECUTED && *list.profiling_infos[i].node_type);
        total += list.profiling_infos[i].real_time;
    }
    CHECK(total > 0);
    ov_profiling_info_list_free(&list);
    ov_model_free(runtime);
}

static void flip_bits(const char *in, size_t size, char *out, size_t *out_size) {
    for (size_t i = 0; out && i < size; i++) out[i] = (char)~in[i];
    *out_size = size;
}

static bool file_names_the_model(const char *path) {
    size_t size;
    char *bytes = read_bytes(path, &size);
    const bool found = memmem(bytes, size, "affine", 6) != NULL;
    free(bytes);
    return found;
}

static void check_affine(ov_compiled_model_t *compiled) {
    ov_infer_request_t *request = only_request(compiled);
    feed(request, 0, DIMS(1, 4), 2);
    MUST(ov_infer_request_infer(request));
    CHECK(first_result(request) == 5);
    ov_infer_request_free(request);
}

static void test_cache_and_encryption(void) {
    const ov_encryption_callbacks cipher = {flip_bits, flip_bits};
    ov_compiled_model_t *compiled;
    glob_t entries;
    for (size_t encrypted = 0; encrypted < 2; encrypted++) {
        const ov_property_t properties[] = {{"CACHE_DIR", encrypted ? "secret" : "plain"},
                                            {ov_property_key_cache_encryption_callbacks, &cipher}};
        for (int again = 0; again < 2; again++) {
            MUST(ov_core_compile_model_from_file_props(core, "affine.onnx", "CPU", 1 + encrypted,
                                                       properties, &compiled));
            CHECK(property_is(compiled, "LOADED_FROM_CACHE", again ? "YES" : "NO"));
            MUST(ov_compiled_model_export_model(compiled, "exported"));
            check_affine(compiled);
        }
        CHECK(glob(encrypted ? "secret/*" : "plain/*", 0, NULL, &entries) == 0);
        CHECK(file_names_the_model(entries.gl_pathv[0]) == !encrypted);
        globfree(&entries);
        CHECK(file_names_the_model("exported") == !encrypted);
        MUST(pyov_core_import_model_from_file(core, "exported", NULL, 1 + encrypted, properties,
                                              &compiled));
        check_affine(compiled);
    }
    CHECK(pyov_core_import_model_from_file(core, "exported", NULL, 0, NULL, &compiled) != OK);
}

/* One handle of every kind. */
typedef struct everything {
    ov_core_t *core;
    ov_model_t *model, *built, *runtime;
    ov_output_const_port_t *port, *compiled_port;
    ov_layout_t *layout;
    ov_preprocess_prepostprocessor_t *ppp;
    ov_preprocess_input_info_t *input;
    ov_preprocess_input_tensor_info_t *tensor_info;
    ov_preprocess_input_model_info_t *model_info;
    ov_preprocess_preprocess_steps_t *steps;
    ov_preprocess_output_info_t *output;
    ov_preprocess_output_tensor_info_t *output_info;
    ov_compiled_model_t *compiled, *imported;
    ov_infer_request_t *request;
    ov_tensor_t *plane, *result, *strings, *exported;
    ov_profiling_info_list_t profile;
    ov_core_version_list_t versions;
    ov_available_devices_t devices;
    char *property;
} everything;

static ov_status_e make_models(everything *e) {
    STEP(ov_core_create(&e->core));
    STEP(ov_core_set_property(e->core, "CPU", "DEVICE_ID", "0"));
    STEP(ov_core_get_versions_by_device_name(e->core, "CPU", &e->versions));
    STEP(ov_core_get_available_devices(e->core, &e->devices));
    STEP(ov_core_read_model_unicode(e->core, L"image.onnx", L"", &e->model));
    STEP(ov_model_const_output(e->model, &e->port));
    STEP(ov_model_reshape_single_input(
        e->model,
        (ov_partial_shape_t){{4, 4}, (ov_dimension_t[]){{1, 2}, {3, 3}, {4, 4}, {6, 6}}}));
    STEP(ov_layout_create("NCHW", &e->layout));
    STEP(ov_preprocess_prepostprocessor_create(e->model, &e->ppp));
    STEP(ov_preprocess_prepostprocessor_get_input_info(e->ppp, &e->input));
    STEP(ov_preprocess_input_info_get_tensor_info(e->input, &e->tensor_info));
    STEP(ov_preprocess_input_info_get_model_info(e->input, &e->model_info));
    STEP(ov_preprocess_input_info_get_preprocess_steps(e->input, &e->steps));
    STEP(ov_preprocess_prepostprocessor_get_output_info(e->ppp, &e->output));
    STEP(ov_preprocess_output_info_get_tensor_info(e->output, &e->output_info));
    STEP(ov_preprocess_input_tensor_info_set_element_type(e->tensor_info, U8));
    STEP(ov_preprocess_input_tensor_info_set_color_format_with_subname(
        e->tensor_info, NV12_SINGLE_PLANE, 1, "nv12"));
    STEP(pyov_preprocess_input_set_spatial_dynamic_shape(e->tensor_info));
    STEP(ov_preprocess_input_model_info_set_layout(e->model_info, e->layout));
    STEP(ov_preprocess_preprocess_steps_convert_color(e->steps, RGB));
    STEP(ov_preprocess_preprocess_steps_resize(e->steps, RESIZE_LINEAR));
    STEP(ov_preprocess_preprocess_steps_convert_element_type(e->steps, F32));
    STEP(ov_preprocess_preprocess_steps_mean_multi_channels(e->steps, (float[]){5, 6, 7}, 3));
    STEP(ov_preprocess_output_set_element_type(e->output_info, F64));
    return ov_preprocess_prepostprocessor_build(e->ppp, &e->built);
}

static ov_status_e make_everything(everything *e) {
    const char *words[] = {"a string that is too long to be stored inline", "b"};
    STEP(make_models(e));
    STEP(ov_core_compile_model(e->core, e->built, "CPU", 0, &e->compiled));
    STEP(ov_compiled_model_get_property(e->compiled, "SUPPORTED_PROPERTIES", &e->property));
    STEP(ov_compiled_model_get_runtime_model(e->compiled, &e->runtime));
    STEP(ov_compiled_model_input_by_name(e->compiled, "x/nv12", &e->compiled_port));
    STEP(pyov_compiled_model_export(e->compiled, &e->exported));
    STEP(ov_core_import_model(e->core, data_of(e->exported), size_of(e->exported), "CPU",
                              &e->imported));
    STEP(ov_compiled_model_create_infer_request(e->imported, &e->request));
    STEP(ov_tensor_create_from_string_array(words, 2, DIMS(2), &e->strings));
    STEP(ov_tensor_set_shape(e->strings, DIMS(5)));
    STEP(ov_tensor_create(U8, DIMS(1, 12, 8, 1), &e->plane));
    STEP(ov_infer_request_set_tensor_by_const_port(e->request, e->compiled_port, e->plane));
    STEP(ov_infer_request_start_async(e->request));
    STEP(ov_infer_request_wait(e->request));
    STEP(ov_infer_request_get_profiling_info(e->request, &e->profile));
    return ov_infer_request_get_tensor_by_const_port(e->request, e->port, &e->result);
}

enum { HANDLE_COUNT = 22 };

/* With `use`, the handle shows first that it still works. */
static void free_one(everything *e, int which, bool use) {
    switch (which) {
    case 0: ov_core_free(e->core); break;
    case 1: ov_model_free(e->model); break;
    case 2:
        CHECK(!use || ov_model_is_dynamic(e->built));
        ov_model_free(e->built);
        break;
    case 3: ov_model_free(e->runtime); break;
    case 4:
        CHECK(!use || port_shape_is(e->port, "{1..2,3,4,6}"));
        ov_output_const_port_free(e->port);
        break;
    case 5:
        CHECK(!use || port_shape_is(e->compiled_port, "{1..2,?,?,1}"));
        ov_output_const_port_free(e->compiled_port);
        break;
    case 6: ov_layout_free(e->layout); break;
    case 7: ov_preprocess_prepostprocessor_free(e->ppp); break;
    case 8: ov_preprocess_input_info_free(e->input); break;
    case 9: ov_preprocess_input_tensor_info_free(e->tensor_info); break;
    case 10: ov_preprocess_input_model_info_free(e->model_info); break;
    case 11:
        CHECK(!use || ov_preprocess_preprocess_steps_mean(e->steps, 1) == OK);
        ov_preprocess_preprocess_steps_free(e->steps);
        break;
    case 12: ov_preprocess_output_info_free(e->output); break;
    case 13: ov_preprocess_output_tensor_info_free(e->output_info); break;
    case 14: ov_compiled_model_free(e->compiled); break;
    case 15: ov_compiled_model_free(e->imported); break;
    case 16:
        CHECK(!use || ov_infer_request_start_async(e->request) == OK);
        ov_infer_request_free(e->request);
        break;
    case 17: ov_tensor_free(e->plane); break;
    case 18:
        CHECK(!use || *(double *)data_of(e->result) == 5);
        ov_tensor_free(e->result);
        break;
    case 19: ov_tensor_free(e->strings); break;
    case 20: ov_tensor_free(e->exported); break;
    default:
        ov_profiling_info_list_free(&e->profile);
        ov_core_versions_free(&e->versions);
        ov_available_devices_free(&e->devices);
        ov_free(e->property);
    }
}

static void test_any_order_of_freeing(void) {
    unsigned seed = 1;
    for (int round = 0; round < 200; round++) {
        everything e = {0};
        int left[HANDLE_COUNT];
        MUST(make_everything(&e));
        for (int i = 0; i < HANDLE_COUNT; i++) left[i] = i;
        for (int count = HANDLE_COUNT; count > 0; count--) {
            const int at = rand_r(&seed) % count;
            free_one(&e, left[at], true);
            left[at] = left[count - 1];
        }
    }
}

#ifdef PYOV_FAULT_INJECTION
static void test_every_allocation_failing(void) {
    const size_t blocks = mem_live_blocks();
    for (int lasting = 0; lasting < 2; lasting++)
        for (size_t nth = 0, hits = 1; hits > 0; nth++) {
            everything e = {0};
            mem_fail_at(nth, lasting);
            const ov_status_e status = make_everything(&e);
            hits = mem_fail_stop();
            CHECK(status == OK || (hits > 0 && status == NOT_ALLOCATED));
            for (int i = 0; i < HANDLE_COUNT; i++) free_one(&e, i, status == OK);
            CHECK(mem_live_blocks() == blocks);
        }
}
#endif

int main(int argc, char **argv) {
    CHECK(setenv("PYOV_MAX_THREADS", "4", 1) == 0);
    start(argc, argv);
    test_scalars_and_open_shapes();
    test_errors();
    test_streams();
    test_profile_and_log();
    test_any_order_of_freeing();
#ifdef PYOV_FAULT_INJECTION
    test_every_allocation_failing();
#endif
    test_cache_and_encryption();
    ov_core_free(core);
    return 0;
}
