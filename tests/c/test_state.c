/* Variables and string ports, on a model that counts its runs and repeats its words. */
#include <pyov/state.h>
#include <pyov/tensor.h>

#include "api_support.h"
#ifdef PYOV_FAULT_INJECTION
#include "base/memory.h"
#endif

#define LAYER(id, type, data, ports) \
    "<layer id='" #id "' type='" type "' version='opset6'><data " data "/>" ports "</layer>"
#define IN(ports) "<input>" ports "</input>"
#define PORT(id) "<port id='" #id "'/>"
#define OUT "<output>" PORT(9) "</output>"
#define EDGE(from, to, port) \
    "<edge from-layer='" #from "' from-port='9' to-layer='" #to "' to-port='" #port "'/>"

/* As in older files, the variable has no declared type, and Assign has no output. */
/* clang-format off */
static const char xml[] =
    "<net version='11'><layers>"
    LAYER(0, "Parameter", "shape='1..4' element_type='f32'", OUT)
    LAYER(1, "Parameter", "shape='?' element_type='string'", OUT)
    LAYER(2, "ReadValue", "variable_id='sum'", IN(PORT(0)) OUT)
    LAYER(3, "Add", "", IN(PORT(0) PORT(1)) OUT)
    LAYER(4, "Assign", "variable_id='sum'", IN(PORT(0)))
    LAYER(5, "Result", "", IN(PORT(0)))
    LAYER(6, "Result", "", IN(PORT(0)))
    "</layers><edges>"
    EDGE(0, 2, 0) EDGE(2, 3, 0) EDGE(0, 3, 1) EDGE(3, 4, 0) EDGE(3, 5, 0) EDGE(1, 6, 0)
    "</edges></net>";
/* clang-format on */

static const char *words[] = {"a string that is too long to be stored inline", "b"};

typedef struct handles {
    ov_model_t *model;
    ov_compiled_model_t *compiled;
    ov_infer_request_t *request;
    ov_tensor_t *step, *given, *kept, *repeated;
} handles;

static ov_status_e make_and_run(handles *h) {
    STEP(ov_core_read_model_from_memory_buffer(core, xml, strlen(xml), NULL, &h->model));
    STEP(ov_core_compile_model(core, h->model, "CPU", 0, &h->compiled));
    STEP(ov_compiled_model_create_infer_request(h->compiled, &h->request));
    STEP(ov_tensor_create(F32, DIMS(1), &h->step));
    *(float *)data_of(h->step) = 5;
    STEP(ov_tensor_create_from_string_array(words, 2, DIMS(2), &h->given));
    STEP(ov_infer_request_set_input_tensor_by_index(h->request, 0, h->step));
    STEP(ov_infer_request_set_input_tensor_by_index(h->request, 1, h->given));
    STEP(ov_infer_request_infer(h->request));
    STEP(ov_infer_request_infer(h->request));
    CHECK(first_result(h->request) == 15);
    STEP(pyov_state_get(h->request, 0, &h->kept));
    STEP(pyov_state_reset(h->request, 0));
    STEP(ov_infer_request_infer(h->request));
    CHECK(first_result(h->request) == 10);
    STEP(pyov_state_set(h->request, 0, h->kept));
    STEP(ov_infer_request_get_output_tensor_by_index(h->request, 1, &h->repeated));
    STEP(ov_infer_request_set_input_tensor_by_index(h->request, 1, h->repeated));
    STEP(ov_infer_request_infer(h->request));
    CHECK(first_result(h->request) == 20);
    return OK;
}

static void free_all(const handles *h) {
    ov_model_free(h->model);
    ov_compiled_model_free(h->compiled);
    ov_infer_request_free(h->request);
    ov_tensor_free(h->step);
    ov_tensor_free(h->given);
    ov_tensor_free(h->kept);
    ov_tensor_free(h->repeated);
}

static void test_results_and_mistakes(void) {
    handles h = {0};
    size_t count;
    const char *text;
    MUST(make_and_run(&h));
    MUST(pyov_state_count(h.request, &count));
    MUST(pyov_state_get_name(h.request, 0, &text));
    CHECK(count == 1 && strcmp(text, "sum") == 0);
    MUST(pyov_tensor_get_string(h.repeated, 0, &count, &text));
    CHECK(strcmp(text, words[0]) == 0);
    FAILS(pyov_state_reset(h.request, 1), OUT_OF_BOUNDS, "variable");
    FAILS(pyov_state_set(h.request, 0, h.given), PARAMETER_MISMATCH, "got string");
    FAILS(pyov_state_get(h.request, 0, NULL), INVALID_C_PARAM, "NULL");
    free_all(&h);
}

#ifdef PYOV_FAULT_INJECTION
static void test_every_allocation_failing(void) {
    const size_t blocks = mem_live_blocks();
    for (size_t nth = 0, hits = 1; hits > 0; nth++) {
        handles h = {0};
        mem_fail_at(nth, false);
        const ov_status_e status = make_and_run(&h);
        hits = mem_fail_stop();
        CHECK(status == OK || (hits > 0 && status == NOT_ALLOCATED));
        free_all(&h);
        CHECK(mem_live_blocks() == blocks);
    }
}
#endif

int main(int argc, char **argv) {
    start(argc, argv);
    test_results_and_mistakes();
#ifdef PYOV_FAULT_INJECTION
    test_every_allocation_failing();
#endif
    ov_core_free(core);
    return 0;
}
