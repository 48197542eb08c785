#include "runtime/request.h"

#include <string.h>

#include "runtime/executor.h"
#include "runtime/sparse_binding.h"
#include "runtime/state.h"
#include "runtime/string_ports.h"

/* Even an empty string takes memory, unlike a number that was never written. Tensors that would
 * hold more than this in all start with no elements. */
enum { MOST_BLANK_STRINGS = 1 << 20 };

static ov_status_e create_tensors(const graph_port *ports, size_t count, tensor ***out) {
    *out = mem_zalloc(count, sizeof(void *));
    if (!*out) return fail_no_memory();
    for (size_t i = 0, strings = 0; i < count; i++) {
        shape s = ports[i].value->shape.rank == UNKNOWN ? SHAPE(0) : ports[i].value->shape;
        for (int axis = 0; axis < s.rank; axis++)
            s.dims[axis] = s.dims[axis] == UNKNOWN ? 0 : s.dims[axis];
        if (ports[i].value->type == STRING) {
            if (shape_count(&s) > MOST_BLANK_STRINGS - strings) s = SHAPE(0);
            strings += shape_count(&s);
        }
        TRY(tensor_create(ports[i].value->type, &s, &(*out)[i]));
    }
    return OK;
}

static ov_status_e request_fill(request *r) {
    const graph *g = r->model->source;
    TRY(create_tensors(g->inputs, g->input_count, &r->inputs));
    TRY(create_tensors(g->outputs, g->output_count, &r->outputs));
    TRY(state_create(g, &r->state));
    r->has_strings = string_ports_exist(g);
    TRY(executor_create(r->model->program, r, &r->executor));
    r->last_run = r->executor;
    return OK;
}

ov_status_e request_create(compiled_model *model, request **out) {
    *out = NULL;
    request *r = mem_zalloc(1, sizeof *r);
    if (!r) return fail_no_memory();
    r->model = compiled_model_retain(model);
    const ov_status_e status = request_fill(r);
    if (status == OK)
        *out = r;
    else
        request_free(r);
    return status;
}

static void release_tensors(tensor **tensors, size_t count) {
    for (size_t i = 0; tensors && i < count; i++) tensor_release(tensors[i]);
    mem_free(tensors);
}

void request_free(request *r) {
    if (!r) return;
    sparse_binding_free(r->sparse);
    executor_free(r->executor);
    arena_clear(&r->memory);
    state_free(r->state);
    release_tensors(r->inputs, r->model->source->input_count);
    release_tensors(r->outputs, r->model->source->output_count);
    compiled_model_release(r->model);
    mem_free(r);
}

static ov_status_e check_shape(const graph_port *port, const shape *given) {
    const shape *wanted = &port->value->shape;
    if (!shape_compatible(wanted, given))
        return fail(PARAMETER_MISMATCH, "expected the shape %s, got %s", SHAPE_TEXT(wanted),
                    SHAPE_TEXT(given));
    for (int i = 0; port->min_dims && port->max_dims && i < wanted->rank; i++) {
        const bool low = given->dims[i] < port->min_dims[i];
        if (low || (port->max_dims[i] >= 0 && given->dims[i] > port->max_dims[i]))
            return fail(PARAMETER_MISMATCH,
                        "expected at %s %" PRId64 " along axis %d, got the shape %s",
                        low ? "least" : "most", low ? port->min_dims[i] : port->max_dims[i], i,
                        SHAPE_TEXT(given));
    }
    return OK;
}

static ov_status_e check_tensor(const graph *g, bool is_input, size_t index, const tensor *t) {
    const char *role = is_input ? "input" : "output";
    const size_t count = is_input ? g->input_count : g->output_count;
    if (index >= count)
        return fail(OUT_OF_BOUNDS, "there is no %s %zu: the model has %zu", role, index, count);
    const graph_port *port = is_input ? &g->inputs[index] : &g->outputs[index];
    ov_status_e status = OK;
    if (t->type != port->value->type)
        status = fail(PARAMETER_MISMATCH, "expected the type %s, got %s",
                      type_name(port->value->type), type_name(t->type));
    else if (is_input || shape_is_static(&port->value->shape))
        status = check_shape(port, &t->shape);
    if (status == OK &&
        (uintptr_t)t->data & (min_size(max_size(type_size(t->type), 1), sizeof(double)) - 1))
        status = fail(PARAMETER_MISMATCH, "its data is not aligned for %s", type_name(t->type));
    if (status == OK) return OK;
    return port->names.count ? fail_within(status, "%s '%s'", role, port->names.items[0])
                             : fail_within(status, "%s %zu", role, index);
}

static ov_status_e set_tensor(request *r, bool is_input, size_t index, tensor *t) {
    TRY(check_tensor(r->model->source, is_input, index, t));
    tensor **slot = is_input ? &r->inputs[index] : &r->outputs[index];
    tensor_retain(t);
    tensor_release(*slot);
    *slot = t;
    return OK;
}

ov_status_e request_set_input(request *r, size_t index, tensor *t) {
    TRY(set_tensor(r, true, index, t));
    request_drop_sparse_input(r, index);
    return OK;
}
ov_status_e request_set_output(request *r, size_t index, tensor *t) {
    return set_tensor(r, false, index, t);
}

ov_status_e request_set_sparse_input(request *r, size_t index, const sparse *s) {
    const graph *g = r->model->source;
    if (index >= g->input_count)
        return fail(OUT_OF_BOUNDS, "there is no input %zu: the model has %zu", index,
                    g->input_count);
    if (s) TRY(shape_check(&s->shape));
    if (s) TRY(check_tensor(g, true, index, &(tensor){s->layout.type, s->shape, .data = NULL}));
    if (r->state || r->has_strings)
        return fail(NOT_IMPLEMENTED, "a model with variables or strings takes no sparse inputs");
    if (!r->sparse) TRY(sparse_binding_create(g->input_count, &r->sparse));
    sparse_binding_set(r->sparse, index, s);
    return OK;
}

void request_drop_sparse_input(request *r, size_t index) {
    if (r->sparse) sparse_binding_set(r->sparse, index, NULL);
}

const tensor *request_input(const request *r, size_t index) {
    const tensor *stand_in = sparse_binding_get(r->sparse, index);
    return stand_in ? stand_in : r->inputs[index];
}

static ov_status_e check_inputs(const graph *g, tensor *const *inputs) {
    for (size_t i = 0; i < g->input_count; i++) TRY(check_tensor(g, true, i, inputs[i]));
    return OK;
}

ov_status_e request_check_inputs(const request *r) {
    const graph *g = r->model->source;
    for (size_t i = 0; i < g->input_count; i++) TRY(check_tensor(g, true, i, request_input(r, i)));
    return OK;
}

static bool overlaps_an_output(const graph *g, const tensor *input, tensor *const *outputs) {
    const uintptr_t start = (uintptr_t)input->data, end = start + tensor_bytes(input);
    for (size_t i = 0; i < g->output_count; i++) {
        const tensor *t = outputs[i];
        if (t == input || ((uintptr_t)t->data < end && start < (uintptr_t)t->data + t->capacity))
            return true;
    }
    return false;
}

static ov_status_e run(request *r, tensor *const *inputs, tensor *const *outputs) {
    return r->state ? state_run(r->state, r->last_run, inputs, outputs)
                    : executor_run(r->last_run, inputs, outputs);
}

/* A caller may feed an output's tensor back as an input, as with a recurrent state. */
static ov_status_e infer_on_copies(request *r, tensor *const *inputs, tensor *const *outputs,
                                   tensor **used) {
    const graph *g = r->model->source;
    for (size_t i = 0; i < g->input_count; i++) {
        const tensor *t = inputs[i];
        if (request_input_is_sparse(r, i) || !overlaps_an_output(g, t, outputs)) {
            TRY(tensor_wrap(t->type, &t->shape, t->data, NULL, &used[i]));
            continue;
        }
        TRY(tensor_create(t->type, &t->shape, &used[i]));
        if (tensor_bytes(t)) memcpy(used[i]->data, t->data, tensor_bytes(t));
    }
    return run(r, used, outputs);
}

static ov_status_e infer_on_numbers(request *r, tensor *const *inputs, tensor *const *outputs) {
    const graph *g = r->model->source;
    bool overlapping = false;
    for (size_t i = 0; i < g->input_count; i++)
        overlapping |= !request_input_is_sparse(r, i) && overlaps_an_output(g, inputs[i], outputs);
    if (!overlapping) return run(r, inputs, outputs);
    tensor **used = mem_zalloc(g->input_count, sizeof(void *));
    const ov_status_e status = used ? infer_on_copies(r, inputs, outputs, used) : fail_no_memory();
    release_tensors(used, g->input_count);
    return status;
}

ov_status_e request_infer_with(request *r, tensor *const *inputs, tensor *const *outputs) {
    r->last_run = r->executor;
    if (r->sparse) TRY(sparse_binding_prepare(r->sparse, r, &inputs, &r->last_run));
    TRY(check_inputs(r->model->source, inputs));
    return r->has_strings ? string_ports_run(r, infer_on_numbers, inputs, outputs)
                          : infer_on_numbers(r, inputs, outputs);
}

ov_status_e request_infer(request *r) { return request_infer_with(r, r->inputs, r->outputs); }

/* A tree that branches on the bits of the key. */
typedef struct series_entry {
    uint64_t key;
    random_series series;
    struct series_entry *children[2];
} series_entry;

static uint64_t mix(uint64_t hash, uint64_t x) {
    hash = (hash ^ x) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 32;
}

ov_status_e request_find_series(request *r, const node *n, random_series **out) {
    uint64_t key = 1;
    for (const attr *a = n->attrs; a && a->name; a++)
        if (a->kind == ATTR_INT) key = mix(key, (uint64_t)a->integer);
    for (const char *c = n->name; c && *c; c++) key = mix(key, (unsigned char)*c);
    series_entry **at = &r->series;
    for (uint64_t path = key; *at && (*at)->key != key; path >>= 1) at = &(*at)->children[path & 1];
    if (!*at) *at = arena_alloc(&r->memory, 1, sizeof **at);
    if (!*at) return fail_no_memory();
    (*at)->key = key;
    *out = &(*at)->series;
    return OK;
}

ov_status_e request_profile(const request *r, step_profile **steps, size_t *count) {
    *count = executor_profile(r->last_run, NULL);
    *steps = mem_alloc(*count, sizeof **steps);
    if (!*steps) return fail_no_memory();
    executor_profile(r->last_run, *steps);
    return OK;
}
