/* Runs the cases that models_files.py wrote into a folder. It needs neither the public API nor
 * expat, so it also runs where only a cross-compiler and an emulator are at hand. */
#include <math.h>

#include "cases.h"

static const double bf16_tolerance = 0.05;

typedef struct test_case {
    graph *model, *values;
    request *one_thread, *three_threads, *bf16;
} test_case;

/* Twice, since the second run reuses the plan and finds old values in its memory. */
static ov_status_e run(const test_case *c, compile_options options, request **out) {
    compiled_model *compiled;
    TRY(compiled_model_create(c->model, &options, &compiled));
    const ov_status_e status = request_create(compiled, out);
    compiled_model_release(compiled);
    TRY(status);
    TRY(bind_inputs(*out, c->values));
    TRY(request_infer(*out));
    return request_infer(*out);
}

/* `tolerance` is a share of the largest expected magnitude. */
static ov_status_e compare(const tensor *found, const value *expected, double tolerance) {
    const void *data;
    TRY(value_fetch(expected, &data));
    if (found->type != expected->type || !shape_equal(&found->shape, &expected->shape))
        return fail(GENERAL_ERROR, "got %s%s, expected %s%s", type_name(found->type),
                    SHAPE_TEXT(&found->shape), type_name(expected->type),
                    SHAPE_TEXT(&expected->shape));
    const size_t count = value_count(expected);
    double scale = 0;
    for (size_t i = 0; i < count; i++)
        scale = fmax(scale, fabs(element_get_real(found->type, data, i)));
    for (size_t i = 0; i < count; i++) {
        const double got = element_get_real(found->type, found->data, i);
        const double wanted = element_get_real(found->type, data, i);
        if (!(fabs(got - wanted) <= tolerance * scale))
            return fail(GENERAL_ERROR, "element %zu is %g, expected %g", i, got, wanted);
    }
    return OK;
}

static ov_status_e check_output(const test_case *c, size_t index, double tolerance) {
    const value *expected = c->values->outputs[1 + c->model->input_count + index].value;
    const tensor *alone = c->one_thread->outputs[index];
    TRY(compare(alone, expected, tolerance));
    TRY(compare(c->three_threads->outputs[index], expected, tolerance));
    if (memcmp(alone->data, c->three_threads->outputs[index]->data, tensor_bytes(alone)) != 0)
        return fail(GENERAL_ERROR, "the bits depend on the thread count");
    const ov_status_e status = compare(c->bf16->outputs[index], expected, bf16_tolerance);
    return status == OK ? OK : fail_within(status, "in bf16");
}

static ov_status_e check(test_case *c, const char *model_path) {
    TRY(read_graph(model_path, &c->model));
    TRY(read_values(model_path, &c->values));
    double tolerance;
    if (!value_as_real(c->values->outputs[0].value, &tolerance))
        return fail(GENERAL_ERROR, "the values do not start with a tolerance");
    TRY(run(c, (compile_options){.threads = 1, .precision = F32}, &c->one_thread));
    TRY(run(c, (compile_options){.threads = 3, .precision = F32}, &c->three_threads));
    TRY(run(c, (compile_options){.threads = 1, .precision = BF16}, &c->bf16));
    for (size_t i = 0; i < c->model->output_count; i++) {
        const ov_status_e status = check_output(c, i, tolerance);
        if (status != OK) return fail_within(status, "output %zu", i);
    }
    return OK;
}

static ov_status_e check_model(const char *path) {
    test_case c = {0};
    const ov_status_e status = check(&c, path);
    request_free(c.one_thread);
    request_free(c.three_threads);
    request_free(c.bf16);
    graph_release(c.model);
    graph_release(c.values);
    return status;
}

int main(int argc, char **argv) { return check_cases(argc, argv, check_model); }
