/* Saving, exporting and caching give the same results back, and survive any failed allocation. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "api/exported.h"
#include "formats/ir/ir.h"
#include "formats/onnx/onnx.h"
#include "runtime/request.h"

static const compile_options options = {.threads = 1, .precision = F32};
static graph *model;
static compiled_model *compiled;

/* Each action may leave a model or a compiled model. */
typedef struct product {
    graph *model;
    compiled_model *compiled;
    buffer *bytes[2];
} product;

static ov_status_e save_ir(product *p) {
    (void)p;
    return ir_write_file(model, true, "model.xml", NULL);
}

static ov_status_e read_ir(product *p) { return ir_read_file("model.xml", NULL, &p->model); }

static ov_status_e write_ir_to_memory(product *p) {
    return ir_write(model, false, &p->bytes[0], &p->bytes[1]);
}

static ov_status_e pickle(product *p) {
    TRY(model_serialize(model, &p->bytes[0]));
    return model_deserialize(p->bytes[0], &p->model);
}

static ov_status_e export_file(product *p) {
    (void)p;
    return compiled_model_export_file(compiled, "model.blob");
}

static ov_status_e import_file(product *p) {
    TRY(buffer_open("model.blob", &p->bytes[0]));
    return compiled_model_import(p->bytes[0], &options, &p->compiled);
}

static ov_status_e use_cache(product *p) {
    const cache_settings cache = {.directory = "cache"};
    bool hit;
    return compiled_model_create_cached(model, &options, &cache, &hit, &p->compiled);
}

static void release(product *p) {
    graph_release(p->model);
    compiled_model_release(p->compiled);
    buffer_release(p->bytes[0]);
    buffer_release(p->bytes[1]);
    *p = (product){0};
}

static ov_status_e run(compiled_model *m, request **out) {
    TRY(request_create(m, out));
    const tensor *x = (*out)->inputs[0];
    for (size_t i = 0; i < shape_count(&x->shape); i++) ((float *)x->data)[i] = (float)(i % 7) - 3;
    return request_infer(*out);
}

static ov_status_e check_results(product *p) {
    if (p->model) TRY(compiled_model_create(p->model, &options, &p->compiled));
    if (!p->compiled) return OK;
    request *first = NULL, *second = NULL;
    ov_status_e status = run(compiled, &first);
    if (status == OK) status = run(p->compiled, &second);
    if (status == OK) {
        const tensor *a = first->outputs[0], *b = second->outputs[0];
        if (!shape_equal(&a->shape, &b->shape) || memcmp(a->data, b->data, tensor_bytes(a)) != 0)
            status = fail(GENERAL_ERROR, "the results differ");
    }
    request_free(first);
    request_free(second);
    return status;
}

#ifdef PYOV_FAULT_INJECTION
static ov_status_e walk_failures(ov_status_e (*action)(product *)) {
    const size_t live = mem_live_blocks();
    for (size_t attempt = 0, hits = 1; hits || attempt % 2; attempt++) {
        product p = {0};
        mem_fail_at(attempt / 2, attempt % 2);
        const ov_status_e status = action(&p);
        hits = mem_fail_stop();
        /* Expat does without some of its allocations. */
        if (status == OK) TRY(check_results(&p));
        release(&p);
        if (status != OK && (status != NOT_ALLOCATED || !hits))
            return fail_within(GENERAL_ERROR, "allocation %zu gave status %d", attempt / 2, status);
        if (mem_live_blocks() != live)
            return fail(GENERAL_ERROR, "allocation %zu leaked", attempt / 2);
    }
    return OK;
}
#endif

static ov_status_e check(ov_status_e (*action)(product *)) {
#ifdef PYOV_FAULT_INJECTION
    TRY(walk_failures(action));
#endif
    product p = {0};
    ov_status_e status = action(&p);
    if (status == OK) status = check_results(&p);
    release(&p);
    return status;
}

static ov_status_e check_all(void) {
    static ov_status_e (*const actions[])(product *) = {save_ir,   read_ir,     write_ir_to_memory,
                                                        pickle,    export_file, import_file,
                                                        use_cache, use_cache};
    buffer *file;
    TRY(buffer_open("model.onnx", &file));
    ov_status_e status = onnx_read(file, "model.onnx", &model);
    buffer_release(file);
    TRY(status);
    TRY(compiled_model_create(model, &options, &compiled));
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        status = check(actions[i]);
        if (status != OK) return fail_within(status, "action %zu", i);
    }
    glob_t found;
    const bool littered = glob(".pyov-*", 0, NULL, &found) == 0;
    globfree(&found);
    return littered ? fail(GENERAL_ERROR, "a temporary file was left behind") : OK;
}

int main(int argc, char **argv) {
    if (argc != 2 || chdir(argv[1]) != 0) return 2;
    const ov_status_e status = check_all();
    if (status != OK) printf("%s\n", error_message());
    compiled_model_release(compiled);
    graph_release(model);
    return status != OK;
}
