/* Kernels, sparse tensors, Arrow messages and DLPack from C. Each scenario is also run with every
 * allocation failing in turn. */
#include <math.h>
#include <pyov/builder.h>
#include <pyov/dlpack.h>
#include <pyov/ipc.h>

#include "api_support.h"
#include "base/memory.h"

enum { ROWS = 70, DEPTH = 130, WIDTH = 131 };

static float entries[ROWS * DEPTH], weights[DEPTH * WIDTH], pruned[DEPTH * WIDTH];

static void fill(float *x, size_t count, unsigned one_in) {
    static unsigned state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        x[i] = (state >> 8) % one_in ? 0 : (float)(state >> 28) - 7.5f;
    }
}

static void check_entries(const float *x) {
    for (size_t i = 0; i < COUNT(entries); i++) CHECK(x[i] == entries[i]);
}

static void check_product(const float *a, const float *b, const float *y) {
    for (size_t i = 0; i < ROWS; i += 23)
        for (size_t j = 0; j < WIDTH; j++) {
            float sum = 0;
            for (size_t k = 0; k < DEPTH; k++) sum += a[i * DEPTH + k] * b[k * WIDTH + j];
            CHECK(fabsf(y[i * WIDTH + j] - sum) < 0.01f);
        }
}

/* What a scenario has made, so that it can stop at any failure. */
typedef struct holdings {
    ov_tensor_t *tensors[4];
    pyov_sparse_t *sparse[3];
    pyov_kernel_t *kernel;
    ov_infer_request_t *request;
} holdings;

typedef ov_status_e (*scenario)(holdings *h, const void *argument);

static ov_status_e play(scenario run, const void *argument) {
    holdings h = {0};
    const ov_status_e status = run(&h, argument);
    for (size_t i = 0; i < COUNT(h.tensors); i++) ov_tensor_free(h.tensors[i]);
    for (size_t i = 0; i < COUNT(h.sparse); i++) pyov_sparse_free(h.sparse[i]);
    pyov_kernel_free(h.kernel);
    ov_infer_request_free(h.request);
    return status;
}

static void play_with_faults(scenario run, const void *argument) {
    MUST(play(run, argument));
    const size_t live = mem_live_blocks();
    for (size_t nth = 0, failures = 1; failures; nth++) {
        mem_fail_at(nth, false);
        const ov_status_e status = play(run, argument);
        failures = mem_fail_stop();
        CHECK(status == OK || (failures && status == NOT_ALLOCATED));
        CHECK(mem_live_blocks() == live);
    }
}

static ov_status_e make_sparse(holdings *h, pyov_format_e format) {
    const pyov_sparse_target_t target = {format, .dim_names = (const char *[]){"row", NULL}};
    TRY(ov_tensor_create_from_host_ptr(F32, DIMS(ROWS, DEPTH), entries, &h->tensors[0]));
    return pyov_sparse_from_dense(h->tensors[0], &target, &h->sparse[0]);
}

static ov_status_e through_a_message(holdings *h, const void *format) {
    const pyov_sparse_target_t tree = {PYOV_FORMAT_CSF, U16, (int32_t[]){1, 0}, NULL};
    pyov_ipc_info_t info;
    TRY(make_sparse(h, *(const pyov_format_e *)format));
    TRY(pyov_ipc_write_sparse(h->sparse[0], &h->tensors[1]));
    const void *bytes = data_of(h->tensors[1]);
    const size_t size = size_of(h->tensors[1]);
    CHECK(pyov_ipc_read_info(bytes, 8, &info) == RESULT_NOT_READY);
    TRY(pyov_ipc_read_info(bytes, info.header_size, &info));
    CHECK(info.size == size && info.format == *(const pyov_format_e *)format);
    CHECK(strcmp(info.dim_names[0], "row") == 0 && !*info.dim_names[1]);
    CHECK(pyov_ipc_read_tensor(bytes, size, false, &h->tensors[2]) == PARAMETER_MISMATCH);
    TRY(pyov_ipc_read_sparse(bytes, size, true, &h->sparse[1]));
    TRY(pyov_sparse_convert(h->sparse[1], &tree, &h->sparse[2]));
    TRY(ov_tensor_create(F32, DIMS(0), &h->tensors[2]));
    TRY(pyov_sparse_to_dense(h->sparse[2], h->tensors[2]));
    check_entries(data_of(h->tensors[2]));
    return OK;
}

static ov_status_e dense_message(holdings *h, const void *unused) {
    (void)unused;
    TRY(ov_tensor_create_from_host_ptr(F32, DIMS(ROWS, DEPTH), entries, &h->tensors[0]));
    TRY(pyov_ipc_write_tensor(h->tensors[0], NULL, &h->tensors[1]));
    const char *bytes = data_of(h->tensors[1]);
    const size_t size = size_of(h->tensors[1]);
    TRY(pyov_ipc_read_tensor(bytes, size, false, &h->tensors[2]));
    CHECK(data_of(h->tensors[2]) == bytes + size - sizeof entries);
    TRY(pyov_ipc_read_tensor(bytes, size, true, &h->tensors[3]));
    check_entries(data_of(h->tensors[3]));
    return OK;
}

static ov_status_e products(holdings *h, const void *format) {
    static float y[ROWS * WIDTH];
    const pyov_operand_t right = {F32, 2, (int64_t[]){DEPTH, WIDTH}, NULL},
                         left = {F32, 2, (int64_t[]){ROWS, DEPTH}, NULL};
    const pyov_sparse_target_t target = {.format = *(const pyov_format_e *)format};
    TRY(make_sparse(h, target.format));
    TRY(pyov_sparse_matmul(h->sparse[0], true, &right, weights, y, 2));
    check_product(entries, weights, y);
    TRY(ov_tensor_create_from_host_ptr(F32, DIMS(DEPTH, WIDTH), pruned, &h->tensors[1]));
    TRY(pyov_sparse_from_dense(h->tensors[1], &target, &h->sparse[1]));
    TRY(pyov_sparse_matmul(h->sparse[1], false, &left, entries, y, 2));
    check_product(entries, pruned, y);
    return OK;
}

typedef struct layer {
    ov_compiled_model_t *compiled;
    const float *weights;
} layer;

static const pyov_value_t *output_of(const pyov_node_t *node) {
    pyov_node_info_t info;
    MUST(pyov_node_get_info(node, &info));
    return info.outputs[0];
}

static layer build_layer(float *matrix) {
    pyov_builder_t *builder;
    pyov_graph_t *graph;
    ov_model_t *model;
    ov_tensor_t *elements;
    const pyov_node_t *x, *w, *y;
    const ov_partial_shape_t dims = {{2, 2}, (ov_dimension_t[]){{-1, -1}, {DEPTH, DEPTH}}};
    layer made = {NULL, matrix};
    MUST(ov_tensor_create_from_host_ptr(F32, DIMS(DEPTH, WIDTH), matrix, &elements));
    MUST(pyov_builder_create(NULL, &builder));
    MUST(pyov_builder_add_input(builder, F32, dims, NULL, &x));
    MUST(pyov_builder_add_constant(builder, elements, &w));
    const pyov_value_t *operands[] = {output_of(x), output_of(w)};
    MUST(pyov_builder_add_node(builder, "MatMul", operands, 2, NULL, 0, &y));
    MUST(pyov_builder_add_output(builder, &(pyov_port_info_t){.value = output_of(y)}));
    MUST(pyov_builder_finish(builder, &graph));
    MUST(pyov_model_create(graph, &model));
    for (size_t nth = 0; !made.compiled; nth++) {
        mem_fail_at(nth, true);
        const ov_status_e status = ov_core_compile_model(core, model, "CPU", 0, &made.compiled);
        CHECK(mem_fail_stop() || status == OK);
    }
    ov_model_free(model);
    pyov_graph_free(graph);
    pyov_builder_free(builder);
    ov_tensor_free(elements);
    return made;
}

static ov_status_e sparse_input(holdings *h, const void *argument) {
    const layer *l = argument;
    TRY(make_sparse(h, PYOV_FORMAT_COO));
    TRY(ov_compiled_model_create_infer_request(l->compiled, &h->request));
    CHECK(pyov_infer_request_set_sparse_input(h->request, 1, h->sparse[0]) == OUT_OF_BOUNDS);
    TRY(pyov_infer_request_set_sparse_input(h->request, 0, h->sparse[0]));
    pyov_sparse_free(h->sparse[0]);
    h->sparse[0] = NULL;
    TRY(ov_infer_request_infer(h->request));
    TRY(ov_infer_request_get_output_tensor(h->request, &h->tensors[1]));
    check_product(entries, l->weights, data_of(h->tensors[1]));
    TRY(pyov_infer_request_set_sparse_input(h->request, 0, NULL));
    TRY(ov_infer_request_infer(h->request));
    CHECK(size_of(h->tensors[1]) == 0);
    return OK;
}

static ov_status_e direct_call(holdings *h, const void *unused) {
    (void)unused;
    int8_t x[] = {1, 9, 4, 7, 2, 8}, best[4];
    int32_t places[4];
    const pyov_operand_t inputs[] = {{I8, 2, (int64_t[]){2, 3}, NULL},
                                     {I64, 0, NULL, &(int64_t){2}}};
    const pyov_attr_t axis = {"axis", PYOV_ATTR_INT, .integer = 1};
    pyov_kernel_info_t info;
    TRY(pyov_kernel_create("TopK", inputs, 2, &axis, 1, 0, &h->kernel));
    TRY(pyov_kernel_get_info(h->kernel, &info));
    CHECK(info.output_count == 2 && info.outputs[1].type == I32 && info.outputs[1].dims[1] == 2);
    TRY(pyov_kernel_run(h->kernel, (void *[]){x, best, places}, 3));
    CHECK(memcmp(best, (int8_t[]){9, 4, 8, 7}, 4) == 0 && places[0] == 1 && places[3] == 0);

    uint8_t hits[2];
    TRY(ov_tensor_create_from_host_ptr(I8, DIMS(2, 3), x, &h->tensors[0]));
    TRY(ov_tensor_create_from_host_ptr(U32, DIMS(2), (uint32_t[]){0, 0}, &h->tensors[1]));
    TRY(ov_tensor_create_from_host_ptr(U8, DIMS(2), hits, &h->tensors[2]));
    TRY(pyov_in_top_k(h->tensors[0], h->tensors[1], 2, h->tensors[2]));
    CHECK(hits[0] == 0 && hits[1] == 1);
    return OK;
}

static void check_refusals(void) {
    const pyov_operand_t scores = {F16, 2, (int64_t[]){2, 3}, NULL},
                         targets = {U32, 1, (int64_t[]){2}, NULL};
    pyov_kernel_t *kernel;
    pyov_kernel_info_t info;
    MUST(pyov_in_top_k_create(&scores, &targets, 1, NULL, 1, &kernel));
    MUST(pyov_kernel_get_info(kernel, &info));
    CHECK(strncmp(info.name, "in_top_k_f16_", 13) == 0);
    FAILS(pyov_kernel_run(kernel, (void *[]){&info}, 1), INVALID_C_PARAM, "3 addresses");
    pyov_kernel_free(kernel);
    FAILS(pyov_in_top_k_create(&scores, &targets, 1, &targets, 1, &kernel), PARAMETER_MISMATCH,
          "the output is u32 [2]");
    FAILS(pyov_kernel_create("NonZero", &scores, 1, NULL, 0, 1, &kernel), NOT_IMPLEMENTED,
          "depends on data");
    FAILS(pyov_kernel_create("Reshape", (pyov_operand_t[]){scores, targets}, 2,
                             &(pyov_attr_t){"special_zero", PYOV_ATTR_BOOL, .integer = 0}, 1, 1,
                             &kernel),
          NOT_IMPLEMENTED, "not constant");
    const pyov_operand_t bounds[] = {
        {I64, 1, (int64_t[]){1}, &(int64_t){2}}, {F32, 0, NULL, NULL}, {F32, 0, NULL, NULL}};
    FAILS(pyov_kernel_create("RandomUniform", bounds, 3,
                             &(pyov_attr_t){"output_type", PYOV_ATTR_TYPE, .integer = F32}, 1, 1,
                             &kernel),
          NOT_IMPLEMENTED, "needs a model");
    FAILS(pyov_kernel_create("Nothing", NULL, 0, NULL, 0, 1, &kernel), NOT_IMPLEMENTED, "Nothing");
    pyov_sparse_t *none;
    FAILS(pyov_sparse_create(&(pyov_sparse_layout_t){.format = 9}, false, &none),
          PARAMETER_MISMATCH, "format is 9");
    CHECK(!kernel && !none);
}

/* DLPack 1's layout, as a consumer declares it. */
struct DLManagedTensorVersioned {
    uint32_t version[2];
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    void *data;
    int32_t device[2], ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
};

static ov_status_e through_dlpack(holdings *h, const void *unused) {
    (void)unused;
    struct DLManagedTensorVersioned *managed;
    TRY(ov_tensor_create(I16, DIMS(2, 2), &h->tensors[0]));
    memcpy(data_of(h->tensors[0]), (int16_t[]){1, 2, 3, 4}, 8);
    TRY(pyov_tensor_to_dlpack(h->tensors[0], &managed));
    CHECK(managed->code == 0 && managed->bits == 16 && managed->strides[0] == 2);
    TRY(pyov_tensor_from_dlpack(managed, &h->tensors[1]));
    CHECK(data_of(h->tensors[1]) == data_of(h->tensors[0]));
    TRY(pyov_tensor_to_dlpack(h->tensors[1], &managed));
    managed->strides[0] = 1;
    managed->strides[1] = -2;
    managed->byte_offset = 4;
    TRY(pyov_tensor_from_dlpack(managed, &h->tensors[2]));
    CHECK(memcmp(data_of(h->tensors[2]), (int16_t[]){3, 1, 4, 2}, 8) == 0);
    return OK;
}

int main(int argc, char **argv) {
    start(argc, argv);
    fill(entries, COUNT(entries), 4);
    fill(weights, COUNT(weights), 1);
    fill(pruned, COUNT(pruned), 10);
    check_refusals();
    for (pyov_format_e format = PYOV_FORMAT_COO; format <= PYOV_FORMAT_CSF; format++) {
        play_with_faults(through_a_message, &format);
        play_with_faults(products, &format);
    }
    play_with_faults(dense_message, NULL);
    play_with_faults(direct_call, NULL);
    play_with_faults(through_dlpack, NULL);
    const layer layers[] = {build_layer(weights), build_layer(pruned)};
    for (size_t i = 0; i < COUNT(layers); i++) {
        play_with_faults(sparse_input, &layers[i]);
        ov_compiled_model_free(layers[i].compiled);
    }
    ov_core_free(core);
    return 0;
}
