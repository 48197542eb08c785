/* The pyov_ calls that bindings are made of: building, inspecting, saving and one-call inference.
 */
#include <pyov/builder.h>
#include <pyov/call.h>
#include <pyov/profile.h>
#include <pyov/save.h>

#include "api_support.h"

static const pyov_value_t *output_of(const pyov_node_t *node) {
    pyov_node_info_t info;
    MUST(pyov_node_get_info(node, &info));
    return info.outputs[0];
}

static const pyov_value_t *add_weights(pyov_builder_t *builder) {
    const pyov_node_t *node;
    ov_tensor_t *weights = counting(DIMS(3, 2), 0);
    MUST(pyov_builder_add_constant(builder, weights, &node));
    ov_tensor_free(weights);
    return output_of(node);
}

/* y = x w, where x is [..4,3] and w holds 0..5. Refused nodes leave no trace. */
static ov_model_t *build_product(void) {
    pyov_builder_t *builder;
    const pyov_node_t *x, *y;
    const ov_partial_shape_t dims = {{2, 2}, (ov_dimension_t[]){{0, 4}, {3, 3}}};
    const pyov_port_info_t input = {.names = {(const char *[]){"x"}, 1}, .layout = "nc"};
    MUST(pyov_builder_create("product", &builder));
    MUST(pyov_builder_add_input(builder, F32, dims, &input, &x));
    const pyov_value_t *in[] = {output_of(x), add_weights(builder)}, *holed[] = {in[0], NULL};
    const pyov_attr_t equation = {.name = "equation", .kind = PYOV_ATTR_TEXT, .text = "ij,jk->ik"};
    FAILS(pyov_builder_add_node(builder, "Dense", in, 2, NULL, 0, &y), NOT_IMPLEMENTED, "Dense");
    CHECK(pyov_builder_add_node(builder, "Add", in, 2, NULL, 0, &y) == PARAMETER_MISMATCH);
    CHECK(pyov_builder_add_node(builder, "MatMul", holed, 2, NULL, 0, &y) != OK);
    CHECK(pyov_builder_add_node(builder, "Einsum", holed, 2, &equation, 1, &y) != OK);
    CHECK(pyov_builder_add_node(builder, "Einsum", in, 2, NULL, 0, &y) != OK);
    MUST(pyov_builder_add_node(builder, "einsum", in, 2, &equation, 1, &y));
    MUST(pyov_builder_name_node(builder, y, "project"));
    MUST(pyov_builder_add_output(builder, &(pyov_port_info_t){.value = output_of(y)}));
    MUST(pyov_builder_set_rt_info(builder, &(pyov_rt_info_t){input.names, "noted"}));
    pyov_graph_t *graph;
    ov_model_t *model;
    MUST(pyov_builder_finish(builder, &graph));
    FAILS(pyov_builder_name_node(builder, y, "late"), INVALID_C_PARAM, "finished");
    pyov_builder_free(builder);
    MUST(pyov_model_create(graph, &model));
    pyov_graph_free(graph);
    return model;
}

static ov_model_t *through_bytes(ov_model_t *model) {
    ov_tensor_t *bytes;
    MUST(pyov_model_serialize(model, &bytes));
    ov_model_free(model);
    CHECK(pyov_model_deserialize(data_of(bytes), size_of(bytes) / 2, &model) != OK);
    MUST(pyov_model_deserialize(data_of(bytes), size_of(bytes), &model));
    ov_tensor_free(bytes);
    return model;
}

static void inspect(const ov_model_t *model) {
    pyov_graph_t *graph;
    pyov_port_info_t port;
    pyov_value_info_t value;
    pyov_rt_info_t note;
    ov_tensor_t *tensor;
    MUST(pyov_model_get_graph(model, &graph));
    MUST(pyov_graph_get_input(graph, 0, &port));
    CHECK(strcmp(port.layout, "[N,C]") == 0 && port.max_dims[0] == 4);
    MUST(pyov_graph_get_output(graph, 0, &port));
    MUST(pyov_value_get_info(port.value, &value));
    CHECK(value.type == F32 && value.rank == 2 && value.dims[0] == -1 && value.dims[1] == 2);
    FAILS(pyov_value_get_tensor(port.value, &tensor), PARAMETER_MISMATCH, "expected a constant");
    MUST(pyov_graph_get_rt_info(graph, 0, &note));
    CHECK(strcmp(note.text, "noted") == 0);
    CHECK(pyov_graph_get_rt_info(graph, 1, &note) == OUT_OF_BOUNDS);
    pyov_graph_free(graph);
}

typedef ov_status_e (*call_fn)(pyov_call_t *, void *const *, size_t);

static void check_rows(pyov_call_t *call, call_fn run, int64_t rows, size_t misalignment) {
    const float x[] = {1, 0, 0, 0, 0, 2};
    const size_t x_size = (size_t)rows * 3 * sizeof(float), y_size = x_size / 3 * 2;
    char *in = malloc(x_size + misalignment), *out = malloc(y_size);
    CHECK(in && out);
    void *memory[] = {memcpy(in + misalignment, x, x_size), out};
    pyov_tensor_info_t info;
    MUST(pyov_call_set_input_shape(call, 0, 2, (int64_t[]){rows, 3}));
    /* The room is right for the new shape only once that has been read. */
    CHECK(run(call, memory, 1) == RESULT_NOT_READY);
    MUST(pyov_call_get_output(call, 0, &info));
    CHECK(info.rank == 2 && info.dims[0] == rows && info.byte_size == y_size);
    MUST(pyov_call_read_output(call, 0, out));
    CHECK(memcmp(out, (float[]){0, 1, 8, 10}, y_size) == 0);
    CHECK(pyov_call_read_output(call, 0, out) == INFER_NOT_STARTED);
    memset(out, 0, y_size);
    MUST(run(call, memory, 2));
    CHECK(memcmp(out, (float[]){0, 1, 8, 10}, y_size) == 0);
    free(in);
    free(out);
}

/* Each result keeps its values while it is held, though its memory is used again afterwards. */
static void check_taken_outputs(ov_infer_request_t *request) {
    pyov_call_t *call;
    ov_tensor_t *held[2] = {0};
    MUST(pyov_call_create(request, NULL, &call));
    for (int turn = 0; turn < 8; turn++) {
        float x[12] = {[2] = (float)turn}, *y;
        MUST(pyov_call_set_input_shape(call, 0, 2, (int64_t[]){3 + turn % 2, 3}));
        CHECK(pyov_call_infer(call, (void *[]){x}, 1) == RESULT_NOT_READY);
        MUST(pyov_call_take_output(call, 0, &held[turn % 2]));
        for (int age = 0; age < 2 && age <= turn; age++) {
            MUST(ov_tensor_data(held[(turn - age) % 2], (void **)&y));
            CHECK(y[0] == 4 * (float)(turn - age));
        }
        ov_tensor_free(held[!(turn % 2)]);
    }
    pyov_call_free(call);
    ov_tensor_free(held[1]);
}

static void check_calls(ov_infer_request_t *request, call_fn run) {
    pyov_call_t *call;
    float x[15] = {0}, y[2];
    MUST(pyov_call_create(request, NULL, &call));
    FAILS(run(call, (void *[]){x}, 1), INVALID_C_PARAM, "shape");
    FAILS(run(call, NULL, 3), INVALID_C_PARAM, "addresses");
    check_rows(call, run, 2, 0);
    check_rows(call, run, 1, 1);
    MUST(pyov_call_set_input_shape(call, 0, 2, (int64_t[]){5, 3}));
    FAILS(run(call, (void *[]){x, y}, 2), PARAMETER_MISMATCH, "at most 4");
    MUST(pyov_call_set_input_shape(call, 0, 2, (int64_t[]){4, 3}));
    CHECK(run(call, (void *[]){x, y}, 2) == RESULT_NOT_READY); /* too little room is not overrun */
    pyov_call_free(call);
}

int main(int argc, char **argv) {
    start(argc, argv);
    ov_model_t *model = through_bytes(build_product());
    ov_compiled_model_t *compiled;
    inspect(model);
    MUST(pyov_model_save(model, "product.xml", NULL, false));
    ov_model_free(model);
    model = read_model("product.xml");
    MUST(ov_core_compile_model(core, model, "CPU", 0, &compiled));
    ov_model_free(model);
    ov_infer_request_t *request = only_request(compiled);
    check_calls(request, pyov_call_infer);
    check_calls(request, pyov_call_infer_bound);
    check_taken_outputs(request);
    pyov_step_t step;
    size_t count;
    MUST(pyov_infer_request_get_steps(request, &step, 1, &count));
    CHECK(count > 0 && step.node && step.nanoseconds == 0);
    ov_infer_request_free(request);
    ov_core_free(core);
    return 0;
}
