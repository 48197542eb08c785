#include "runtime/sparse_binding.h"

#include "ops/sparse_ops.h"
#include "passes/sparse_inputs.h"
#include "runtime/executor.h"

typedef struct bound_input {
    sparse_input forms;
    tensor stand_in; /* not counted; its data is `forms` */
} bound_input;

struct sparse_binding {
    size_t count;
    bound_input *inputs;
    tensor **tensors;
    /* The variant for the inputs that were sparse last time. */
    uint8_t *uses;
    executor *executor;
    arena memory;
};

ov_status_e sparse_binding_create(size_t input_count, sparse_binding **out) {
    sparse_binding *b =
        mem_zalloc(1, sizeof *b + input_count * (sizeof(bound_input) + sizeof(void *) + 1));
    *out = b;
    if (!b) return fail_no_memory();
    b->count = input_count;
    b->inputs = (bound_input *)(b + 1);
    b->tensors = (tensor **)(b->inputs + input_count);
    b->uses = (uint8_t *)(b->tensors + input_count);
    return OK;
}

void sparse_binding_free(sparse_binding *b) {
    if (!b) return;
    for (size_t i = 0; i < b->count; i++) sparse_binding_set(b, i, NULL);
    arena_clear(&b->memory);
    mem_free(b);
}

const tensor *sparse_binding_get(const sparse_binding *b, size_t index) {
    return b && b->inputs[index].forms.given ? &b->inputs[index].stand_in : NULL;
}

static void drop_lines(sparse_input *forms) {
    for (size_t i = 0; i < COUNT_OF(forms->lines); i++) {
        sparse_release(forms->lines[i]);
        forms->lines[i] = NULL;
    }
}

void sparse_binding_set(sparse_binding *b, size_t index, const sparse *s) {
    bound_input *input = &b->inputs[index];
    sparse *old = input->forms.given;
    input->forms.given = s ? sparse_retain(s) : NULL;
    sparse_release(old);
    drop_lines(&input->forms);
    if (s) input->stand_in = (tensor){s->layout.type, s->shape, .data = &input->forms};
}

static ov_status_e make_variant(sparse_binding *b, request *owner) {
    arena_clear(&b->memory);
    b->executor = NULL;
    for (size_t i = 0; i < b->count; i++)
        b->uses[i] = b->inputs[i].forms.given ? INPUT_IS_SPARSE : 0;
    graph *variant;
    executor *made;
    TRY(graph_with_sparse_inputs(owner->model->optimized, b->uses, &variant));
    const ov_status_e status = executor_create_within(variant, owner, &b->memory, &made);
    graph_release(variant);
    if (status == OK) b->executor = made;
    return status;
}

ov_status_e sparse_binding_prepare(sparse_binding *b, request *owner, tensor *const **inputs,
                                   executor **runner) {
    bool any = false, same = b->executor != NULL;
    for (size_t i = 0; i < b->count; i++) {
        const bool bound = b->inputs[i].forms.given != NULL;
        b->tensors[i] = bound ? &b->inputs[i].stand_in : (*inputs)[i];
        any |= bound;
        same &= bound == (b->uses[i] != 0);
    }
    if (!any) return OK;
    if (!same) TRY(make_variant(b, owner));
    for (size_t i = 0; i < b->count; i++) {
        sparse_input *forms = &b->inputs[i].forms;
        drop_lines(forms); /* borrowed values may have changed since the last run */
        if (b->uses[i] & INPUT_BY_ROWS)
            TRY(sparse_as_matrix(forms->given, false, &forms->lines[0]));
        if (b->uses[i] & INPUT_BY_COLUMNS)
            TRY(sparse_as_matrix(forms->given, true, &forms->lines[1]));
    }
    *inputs = b->tensors;
    *runner = b->executor;
    return OK;
}
