/* Makes each allocation of reading, compiling, running, saving and exporting fail in turn. The call
 * must say so and leak nothing, and a request must still work afterwards. */
#include "api/exported.h"
#include "cases.h"
#include "formats/ir/ir.h"

static const compile_options options = {.threads = 1, .precision = F32};

/* What the actions start from, and what they make. */
typedef struct things {
    const char *path;
    graph *model, *values;
    compiled_model *compiled;
    request *request;
    buffer *xml, *weights, *exported;
} things;

static void release(things *t) {
    request_free(t->request);
    compiled_model_release(t->compiled);
    graph_release(t->model);
    graph_release(t->values);
    buffer_release(t->xml);
    buffer_release(t->weights);
    buffer_release(t->exported);
}

static ov_status_e read_onnx(const things *from, things *to) {
    return read_graph(from->path, &to->model);
}

static ov_status_e compile(const things *from, things *to) {
    return compiled_model_create(from->model, &options, &to->compiled);
}

static ov_status_e infer(const things *from, things *to) {
    TRY(request_create(from->compiled, &to->request));
    TRY(bind_inputs(to->request, from->values));
    return request_infer(to->request);
}

static ov_status_e save_ir(const things *from, things *to) {
    return ir_write(from->model, true, &to->xml, &to->weights);
}

static ov_status_e read_ir(const things *from, things *to) {
    return ir_read(from->xml, from->weights, &to->model);
}

static ov_status_e export(const things *from, things *to) {
    return compiled_model_export(from->compiled, &to->exported);
}

static ov_status_e import(const things *from, things *to) {
    return compiled_model_import(from->exported, &options, &to->compiled);
}

typedef ov_status_e (*action)(const things *from, things *to);

/* Whatever was made, in spite of a failure or after one, gives the right results. */
static ov_status_e check_product(const things *from, things *made) {
    if (made->compiled) TRY(request_create(made->compiled, &made->request));
    if (!made->request) return OK;
    TRY(bind_inputs(made->request, from->values));
    TRY(request_infer(made->request));
    return same_results(made->request, from->request) ? OK : fail(GENERAL_ERROR, "wrong results");
}

static ov_status_e try_failing(action act, const things *from, size_t nth, bool *failed) {
    const size_t live = mem_live_blocks();
    things made = {0};
    mem_fail_at(nth, nth % 2);
    ov_status_e status = act(from, &made);
    *failed = mem_fail_stop() > 0;
    if (status == OK || (status == NOT_ALLOCATED && *failed)) status = check_product(from, &made);
    release(&made);
    TRY(status);
    return mem_live_blocks() == live ? OK : fail(GENERAL_ERROR, "memory leaked");
}

static ov_status_e walk_all(things *t) {
    static const action actions[] = {read_onnx, compile, infer, save_ir, export, read_ir, import};
    enum { MAKING_NEW_THINGS = 5 };
    TRY(read_values(t->path, &t->values));
    for (size_t i = 0; i < MAKING_NEW_THINGS; i++) TRY(actions[i](t, t));
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        bool failed = true;
        for (size_t nth = 0; failed; nth++) {
            const ov_status_e status = try_failing(actions[i], t, nth, &failed);
            if (status != OK) return fail_within(status, "action %zu, allocation %zu", i, nth);
        }
    }
    return OK;
}

static ov_status_e check_model(const char *path) {
    things t = {.path = path};
    const ov_status_e status = walk_all(&t);
    release(&t);
    return status;
}

int main(int argc, char **argv) { return check_cases(argc, argv, check_model); }
