#include "runtime/string_ports.h"

#include "base/strings.h"
#include "graph/step.h"

bool string_ports_exist(const graph *g) {
    for (size_t i = 0; i < g->input_count; i++)
        if (g->inputs[i].value->type == STRING) return true;
    return false;
}

static bool only_moves(const node *n, size_t input) {
    if (n->op->flags & OP_SHAPE_ONLY) return true;
    const bool viewed = (n->op->flags & OP_VIEW) && input == 0;
    return (viewed || input_in(input, n->op->moved_inputs)) && n->out[0]->type == STRING;
}

ov_status_e string_ports_check(const graph *g) {
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        for (size_t j = 0; n->live && j < n->in_count; j++)
            if (n->in[j]->type == STRING && !only_moves(n, j))
                return node_blame(n, fail(NOT_IMPLEMENTED, "cannot run on strings"));
    }
    return OK;
}

/* `used` gets a counted tensor for each input, and then for each output. */
static ov_status_e number_strings(const graph *g, tensor *const *inputs, tensor *const *outputs,
                                  tensor **used) {
    int64_t number = 1;
    for (size_t i = 0; i < g->input_count + g->output_count; i++) {
        tensor *t = i < g->input_count ? inputs[i] : outputs[i - g->input_count];
        if (t->type != STRING) {
            used[i] = tensor_retain(t);
            continue;
        }
        if (i >= g->input_count) TRY(strings_check_writable(t));
        TRY(tensor_create(I64, &t->shape, &used[i]));
        for (size_t j = 0; j < shape_count(&t->shape); j++)
            ((int64_t *)used[i]->data)[j] = number++;
    }
    return OK;
}

static const char *numbered_string(const graph *g, tensor *const *inputs, uint64_t number,
                                   size_t *length) {
    uint64_t index = number - 1;
    for (size_t i = 0; i < g->input_count; i++) {
        if (inputs[i]->type != STRING) continue;
        const size_t count = shape_count(&inputs[i]->shape);
        if (index < count) return string_tensor_get(inputs[i], index, length);
        index -= count;
    }
    *length = 0;
    return "";
}

/* Replaces `*slot`, a tensor of numbers, with a tensor of their strings. */
static ov_status_e look_up(const graph *g, tensor *const *inputs, tensor **slot) {
    tensor *numbers = *slot;
    ov_status_e status = tensor_create(STRING, &numbers->shape, slot);
    for (size_t i = 0, length; status == OK && i < shape_count(&numbers->shape); i++) {
        const char *text = numbered_string(g, inputs, ((uint64_t *)numbers->data)[i], &length);
        status = string_tensor_set(*slot, i, text, length);
    }
    tensor_release(numbers);
    return status;
}

static ov_status_e copy_strings(const tensor *from, tensor *to) {
    TRY(tensor_resize(to, &from->shape));
    for (size_t i = 0, length; i < shape_count(&from->shape); i++) {
        const char *text = string_tensor_get(from, i, &length);
        TRY(string_tensor_set(to, i, text, length));
    }
    return OK;
}

/* An output's tensor may be an input's too, so none is written until all are looked up. */
static ov_status_e give_strings(const graph *g, tensor *const *inputs, tensor *const *outputs,
                                tensor **results) {
    for (size_t i = 0; i < g->output_count; i++)
        if (outputs[i]->type == STRING) TRY(look_up(g, inputs, &results[i]));
    for (size_t i = 0; i < g->output_count; i++)
        if (outputs[i]->type == STRING) TRY(copy_strings(results[i], outputs[i]));
    return OK;
}

ov_status_e string_ports_run(request *r, run_fn run, tensor *const *inputs,
                             tensor *const *outputs) {
    const graph *g = r->model->source;
    const size_t count = g->input_count + g->output_count;
    tensor **used = mem_zalloc(count, sizeof(tensor *));
    if (!used) return fail_no_memory();
    ov_status_e status = number_strings(g, inputs, outputs, used);
    if (status == OK) status = run(r, used, used + g->input_count);
    if (status == OK) status = give_strings(g, inputs, outputs, used + g->input_count);
    for (size_t i = 0; i < count; i++) tensor_release(used[i]);
    mem_free((void *)used);
    return status;
}
