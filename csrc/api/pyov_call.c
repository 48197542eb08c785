/* The calls of pyov/call.h. */
#include <string.h>
#include <time.h>

#include "api/pyov_handles.h"
#include "pyov/call.h"

enum { POLL_NANOSECONDS = 80 * 1000 * 1000 };

typedef struct call_port {
    tensor
        tensor;   /* not counted; `storage` is set only while it holds a copy or an unread result */
    shape known;  /* of an output: the shape that the caller has room for */
    size_t bytes; /* in an input, or in an output of the known shape */
    size_t alignment;
    bool unread, own; /* own: the result is in no tensor of the request's */
    /* The memory of the last two results, if their shapes were new. It serves again once the caller
     * has let go of it, since fresh pages cost several times as much as a copy. */
    buffer *earlier[2];
} call_port;

struct pyov_call {
    ov_infer_request_t *request;
    pyov_poll_fn poll;
    int64_t next_poll; /* 0 before a run's first step */
    size_t input_count, output_count;
    call_port *inputs, *outputs;
    tensor **tensors;  /* of the inputs, and then of the outputs */
    tensor **proposed; /* scratch, for check_new_shapes */
};

/* Outputs are numbered after inputs. */
static element_type port_type(const graph *g, size_t index) {
    return (index < g->input_count ? g->inputs[index] : g->outputs[index - g->input_count])
        .value->type;
}

ov_status_e pyov_call_create(ov_infer_request_t *infer_request, pyov_poll_fn poll,
                             pyov_call_t **call) {
    NEED(infer_request, call);
    const graph *g = infer_request->request->model->source;
    const size_t count = g->input_count + g->output_count;
    for (size_t i = 0; i < count; i++)
        if (port_type(g, i) == STRING)
            return fail(NOT_IMPLEMENTED, "a model's inputs and outputs cannot be strings");
    pyov_call_t *c = mem_zalloc(1, sizeof *c);
    if (!c) return fail_no_memory();
    c->inputs = mem_zalloc(count, sizeof *c->inputs);
    c->tensors = mem_zalloc(count + g->input_count, sizeof(tensor *));
    if (!c->inputs || !c->tensors) {
        pyov_call_free(c);
        return fail_no_memory();
    }
    c->request = infer_request;
    c->poll = poll;
    c->input_count = g->input_count;
    c->output_count = g->output_count;
    c->outputs = c->inputs + g->input_count;
    c->proposed = c->tensors + count;
    for (size_t i = 0; i < count; i++) {
        call_port *port = &c->inputs[i];
        port->tensor.type = port_type(g, i);
        port->tensor.shape.rank = port->known.rank = UNKNOWN;
        port->tensor.references = 1;
        port->alignment = min_size(max_size(type_size(port->tensor.type), 1), sizeof(int64_t));
        c->tensors[i] = &port->tensor;
    }
    *call = c;
    return OK;
}

static void drop_storage(call_port *port) {
    if (port->tensor.storage) buffer_release(port->tensor.storage);
    port->tensor.storage = NULL;
    port->unread = false;
}

void pyov_call_free(pyov_call_t *call) {
    if (!call) return;
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        drop_storage(&call->inputs[i]);
        buffer_release(call->inputs[i].earlier[0]);
        buffer_release(call->inputs[i].earlier[1]);
    }
    mem_free(call->inputs);
    mem_free((void *)call->tensors);
    mem_free(call);
}

ov_status_e pyov_call_set_input_shape(pyov_call_t *call, size_t index, int64_t rank,
                                      const int64_t *dims) {
    NEED(call);
    if (rank > 0) NEED(dims);
    TRY(check_index(index, call->input_count, "input"));
    shape s;
    TRY(shape_from_dims(rank, dims, &s));
    if (!shape_is_static(&s))
        return fail(PARAMETER_MISMATCH, "expected a static shape, got %s", SHAPE_TEXT(&s));
    call_port *port = &call->inputs[index];
    port->tensor.shape = s;
    port->tensor.capacity = port->bytes = tensor_bytes(&port->tensor);
    return OK;
}

/* The coarse clock is read in a few nanoseconds, so even the smallest model can afford it. */
static void poll_when_due(request *r) {
    pyov_call_t *c = r->poll_context;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    const int64_t now = (int64_t)clock.tv_sec * 1000000000 + clock.tv_nsec;
    if (now < c->next_poll) return;
    const pyov_poll_e answer = c->next_poll ? c->poll() : PYOV_POLL_CONTINUE;
    if (answer == PYOV_POLL_CANCEL) r->cancelled = true;
    c->next_poll = answer == PYOV_POLL_NO_MORE ? INT64_MAX : now + POLL_NANOSECONDS;
}

/* Runs on `tensors`, or with NULL on the request's own. */
static ov_status_e run_polled(pyov_call_t *c, tensor *const *tensors) {
    request *r = c->request->request;
    r->poll = c->poll ? poll_when_due : NULL;
    r->poll_context = c;
    c->next_poll = 0;
    const ov_status_e status =
        tensors ? request_infer_with(r, tensors, tensors + c->input_count) : request_infer(r);
    r->poll = NULL;
    return status;
}

/* Checks that `memory` has `inputs` addresses, and then `outputs` more or none. */
static ov_status_e check_memory(void *const *memory, size_t count, size_t inputs, size_t outputs) {
    if (count != inputs && count != inputs + outputs)
        return fail(INVALID_C_PARAM, "expected %zu or %zu addresses, got %zu", inputs,
                    inputs + outputs, count);
    if (count) NEED(memory);
    for (size_t i = inputs; i < count; i++) NEED(memory[i]);
    return OK;
}

static ov_status_e check_input(const pyov_call_t *c, size_t index) {
    if (c->inputs[index].tensor.shape.rank != UNKNOWN) return OK;
    return fail(INVALID_C_PARAM, "input %zu has not been given a shape", index);
}

static bool is_aligned(const call_port *port, const void *address) {
    return ((uintptr_t)address & (port->alignment - 1)) == 0;
}

static ov_status_e point_at_inputs(pyov_call_t *c, void *const *memory) {
    for (size_t i = 0; i < c->input_count; i++) {
        call_port *port = &c->inputs[i];
        if (!memory[i] && request_input_is_sparse(c->request->request, i)) continue;
        NEED(memory[i]);
        TRY(check_input(c, i));
        request_drop_sparse_input(c->request->request, i);
        port->tensor.data = memory[i];
        if (is_aligned(port, memory[i])) continue;
        TRY(buffer_create(port->bytes, &port->tensor.storage));
        port->tensor.data = memcpy(port->tensor.storage->data, memory[i], port->bytes);
    }
    return OK;
}

static ov_status_e shapes_changed(pyov_call_t *c) {
    for (size_t i = 0; i < c->output_count; i++) c->outputs[i].unread = true;
    return fail(RESULT_NOT_READY, "the outputs are waiting to be read");
}

/* Ages the earlier results. If `wanted`, one that nobody else holds takes the next result. */
static void recycle(call_port *port, bool wanted) {
    for (size_t i = 0; wanted && !port->tensor.storage && i < COUNT_OF(port->earlier); i++) {
        buffer *b = port->earlier[i];
        if (!b || b->references != 1) continue;
        port->tensor.storage = b;
        port->tensor.data = b->data;
        port->tensor.capacity = b->size;
        port->earlier[i] = NULL;
    }
    if (port->earlier[1]) buffer_release(port->earlier[1]);
    port->earlier[1] = port->earlier[0];
    port->earlier[0] = NULL;
}

static ov_status_e infer_in_place(pyov_call_t *c, void *const *memory, void *const *room) {
    TRY(point_at_inputs(c, memory));
    for (size_t i = 0; i < c->output_count; i++) {
        call_port *port = &c->outputs[i];
        drop_storage(port);
        port->tensor.data = room && is_aligned(port, room[i]) ? room[i] : NULL;
        port->tensor.capacity = port->tensor.data ? port->bytes : 0;
        if (!port->tensor.data)
            port->tensor.shape.rank = UNKNOWN;
        else if (!shape_equal(&port->tensor.shape, &port->known))
            port->tensor.shape = port->known;
        port->own = true;
        recycle(port, !port->tensor.data);
    }
    TRY(run_polled(c, c->tensors));
    for (size_t i = 0; i < c->output_count; i++) {
        const call_port *port = &c->outputs[i];
        if (!room || port->tensor.data != room[i] ||
            !shape_equal(&port->tensor.shape, &port->known))
            return shapes_changed(c);
    }
    return OK;
}

static void *const *room_in(void *const *memory, size_t count, size_t inputs) {
    return count > inputs ? memory + inputs : NULL;
}

ov_status_e pyov_call_infer(pyov_call_t *call, void *const *memory, size_t count) {
    NEED(call);
    TRY(check_memory(memory, count, call->input_count, call->output_count));
    TRY(infer_begin(call->request));
    const ov_status_e status =
        infer_in_place(call, memory, room_in(memory, count, call->input_count));
    for (size_t i = 0; i < call->input_count; i++)
        request_drop_sparse_input(call->request->request, i);
    infer_end(call->request);
    for (size_t i = 0; i < call->input_count; i++) {
        drop_storage(&call->inputs[i]);
        call->inputs[i].tensor.data = NULL;
    }
    return status;
}

/* Checks all new shapes first, so that a refusal leaves every tensor as it was. */
static ov_status_e check_new_shapes(const pyov_call_t *c, void *const *memory) {
    const request *r = c->request->request;
    bool changed = false;
    for (size_t i = 0; i < c->input_count; i++) {
        c->proposed[i] = memory[i] ? &c->inputs[i].tensor : (tensor *)request_input(r, i);
        if (memory[i]) TRY(check_input(c, i));
        changed |= !shape_equal(&c->proposed[i]->shape, &r->inputs[i]->shape);
    }
    return changed ? request_check_inputs(&(request){.model = r->model, .inputs = c->proposed})
                   : OK;
}

static ov_status_e make_room(request *r, size_t index, const shape *s) {
    tensor *bound = r->inputs[index], *fresh;
    if (!bound->fixed) return shape_equal(&bound->shape, s) ? OK : tensor_resize(bound, s);
    TRY(tensor_create(bound->type, s, &fresh));
    const ov_status_e status = request_set_input(r, index, fresh);
    tensor_release(fresh);
    return status;
}

static ov_status_e load_inputs(pyov_call_t *c, void *const *memory) {
    request *r = c->request->request;
    TRY(check_new_shapes(c, memory));
    for (size_t i = 0; i < c->input_count; i++) {
        const call_port *port = &c->inputs[i];
        if (!memory[i]) continue;
        TRY(make_room(r, i, &port->tensor.shape));
        request_drop_sparse_input(r, i);
        if (port->bytes) memmove(r->inputs[i]->data, memory[i], port->bytes);
    }
    return OK;
}

static ov_status_e store_outputs(pyov_call_t *c, void *const *room) {
    tensor *const *results = c->request->request->outputs;
    bool fit = room || !c->output_count;
    for (size_t i = 0; fit && i < c->output_count; i++)
        fit = shape_equal(&results[i]->shape, &c->outputs[i].known);
    for (size_t i = 0; i < c->output_count; i++) {
        call_port *port = &c->outputs[i];
        drop_storage(port);
        if (fit && port->bytes) memcpy(room[i], results[i]->data, port->bytes);
        if (fit) continue;
        port->own = false;
        port->tensor.shape = results[i]->shape;
        port->tensor.data = results[i]->data;
        port->tensor.storage = buffer_retain(results[i]->storage);
    }
    return fit ? OK : shapes_changed(c);
}

ov_status_e pyov_call_infer_bound(pyov_call_t *call, void *const *memory, size_t count) {
    NEED(call);
    TRY(check_memory(memory, count, call->input_count, call->output_count));
    TRY(infer_begin(call->request));
    ov_status_e status = load_inputs(call, memory);
    if (status == OK) status = run_polled(call, NULL);
    if (status == OK) status = store_outputs(call, room_in(memory, count, call->input_count));
    infer_end(call->request);
    return status;
}

ov_status_e pyov_call_start(pyov_call_t *call, void *const *memory, size_t count) {
    NEED(call);
    TRY(check_memory(memory, count, call->input_count, 0));
    TRY(infer_claim(call->request, RUN_SYNC));
    const ov_status_e status = load_inputs(call, memory);
    infer_end(call->request);
    return status == OK ? ov_infer_request_start_async(call->request) : status;
}

ov_status_e pyov_call_collect(pyov_call_t *call, void *const *memory, size_t count) {
    NEED(call);
    TRY(check_memory(memory, count, 0, call->output_count));
    TRY(infer_check_idle(call->request));
    return store_outputs(call, room_in(memory, count, 0));
}

static ov_status_e check_unread(const pyov_call_t *c, size_t index) {
    TRY(check_index(index, c->output_count, "output"));
    if (c->outputs[index].unread) return OK;
    return fail(INFER_NOT_STARTED, "output %zu is not waiting to be read", index);
}

ov_status_e pyov_call_get_output(const pyov_call_t *call, size_t index, pyov_tensor_info_t *info) {
    NEED(call, info);
    TRY(check_unread(call, index));
    *info = tensor_describe(&call->outputs[index].tensor);
    return OK;
}

static void finish_reading(call_port *port) {
    if (port->own && port->known.rank != UNKNOWN)
        port->earlier[0] = buffer_retain(port->tensor.storage);
    port->known = port->tensor.shape;
    port->bytes = tensor_bytes(&port->tensor);
    drop_storage(port);
}

ov_status_e pyov_call_read_output(pyov_call_t *call, size_t index, void *to) {
    NEED(call, to);
    TRY(check_unread(call, index));
    const tensor *t = &call->outputs[index].tensor;
    if (tensor_bytes(t)) memcpy(to, t->data, tensor_bytes(t));
    finish_reading(&call->outputs[index]);
    return OK;
}

ov_status_e pyov_call_take_output(pyov_call_t *call, size_t index, ov_tensor_t **result) {
    NEED(call, result);
    *result = NULL;
    TRY(check_unread(call, index));
    call_port *port = &call->outputs[index];
    const tensor *t = &port->tensor;
    if (!port->own || !t->storage || t->storage->size / 3 > tensor_bytes(t) / 2) return OK;
    tensor *taken;
    TRY(tensor_wrap(t->type, &t->shape, t->data, t->storage, &taken));
    *result = tensor_handle(taken);
    finish_reading(port);
    return OK;
}
