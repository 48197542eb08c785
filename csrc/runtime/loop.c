#include "runtime/loop.h"

#include <string.h>

#include "ops/control.h"
#include "runtime/executor.h"

typedef struct loop {
    request *owner;
    executor *body;
    size_t carried;
    tensor *arguments; /* the node's inputs, as the body first sees them */
    tensor **in, **out;
    tensor **spare; /* carried values alternate between these and `out` */
} loop;

static ov_status_e copy_tensor(tensor *to, const tensor *from) {
    TRY(tensor_resize(to, &from->shape));
    if (tensor_bytes(to)) memcpy(to->data, from->data, tensor_bytes(to));
    return OK;
}

/* The shape of `count` values stacked. With none, a dimension that is not known is 0. */
static ov_status_e stacked_shape(const shape *one, int64_t count, shape *out) {
    TRY(shape_of_rank(one->rank == UNKNOWN ? 1 : one->rank + 1, out));
    out->dims[0] = count;
    for (int i = 0; i < one->rank; i++)
        out->dims[i + 1] = one->dims[i] == UNKNOWN ? 0 : one->dims[i];
    return shape_check(out);
}

static ov_status_e collect(tensor *stack, const tensor *item, int64_t iteration) {
    shape grown, so_far;
    TRY(stacked_shape(&item->shape, iteration, &so_far));
    TRY(stacked_shape(&item->shape, iteration + 1, &grown));
    if (iteration && !shape_equal(&so_far, &stack->shape))
        return fail(PARAMETER_MISMATCH,
                    "iteration %" PRId64 " gives %s, which cannot be stacked on %s", iteration,
                    SHAPE_TEXT(&item->shape), SHAPE_TEXT(&stack->shape));
    if (!type_size(item->type))
        return fail(NOT_IMPLEMENTED, "cannot stack %s values", type_name(item->type));
    const size_t size = tensor_bytes(item), filled = size * (size_t)iteration;
    if (filled + size > stack->capacity) {
        shape doubled = grown;
        doubled.dims[0] *= 2;
        buffer *old = buffer_retain(stack->storage);
        const ov_status_e status = tensor_resize(stack, &doubled);
        if (status == OK && filled) memcpy(stack->data, old->data, filled);
        buffer_release(old);
        TRY(status);
    }
    if (size) memcpy((char *)stack->data + filled, item->data, size);
    stack->shape = grown;
    return OK;
}

static ov_status_e iterate(const step *s, int64_t iteration, uint8_t *condition) {
    const loop *l = s->params;
    TRY(request_may_go_on(l->owner));
    TRY(executor_run(l->body, l->in, l->out));
    if (shape_count(&l->out[0]->shape) != 1)
        return fail(PARAMETER_MISMATCH,
                    "the body's condition has the shape %s, expected one element",
                    SHAPE_TEXT(&l->out[0]->shape));
    *condition = *(const uint8_t *)l->out[0]->data != 0;
    for (size_t i = 0; i < l->carried; i++) {
        tensor *next = l->out[1 + i];
        l->out[1 + i] = l->spare[i];
        l->in[LOOP_CARRIED + i] = l->spare[i] = next;
    }
    for (size_t i = l->carried; i < s->node->out_count; i++)
        TRY(collect(s->dynamic_out[i], l->out[1 + i], iteration));
    return OK;
}

static ov_status_e loop_run(const step *s) {
    const loop *l = s->params;
    const node *n = s->node;
    const int64_t trips = element_get_int(n->in[LOOP_COUNT]->type, s->in[LOOP_COUNT], 0);
    uint8_t condition = *(const uint8_t *)s->in[LOOP_CONDITION] != 0;
    int64_t iteration = 0;
    for (size_t i = 0; i < n->in_count; i++) {
        l->arguments[i].data = i == LOOP_COUNT       ? &iteration
                               : i == LOOP_CONDITION ? &condition
                                                     : (void *)s->in[i];
        l->in[i] = &l->arguments[i];
    }
    for (; condition && iteration != trips; iteration++) TRY(iterate(s, iteration, &condition));
    for (size_t i = 0; i < l->carried; i++)
        TRY(copy_tensor(s->dynamic_out[i], l->in[LOOP_CARRIED + i]));
    for (size_t i = l->carried; !iteration && i < n->out_count; i++) {
        shape none;
        TRY(stacked_shape(&attr_body(n, "body")->outputs[1 + i].value->shape, 0, &none));
        TRY(tensor_resize(s->dynamic_out[i], &none));
    }
    return OK;
}

void loop_rest(const step *s) {
    const loop *l = s->params;
    for (size_t i = 0; i <= s->node->out_count; i++) rest_tensor(l->out[i]);
    for (size_t i = 0; i < l->carried; i++) rest_tensor(l->spare[i]);
    executor_rest(l->body);
}

static ov_status_e add_tensor(arena *memory, element_type type, tensor **out) {
    TRY(tensor_create(type, &SHAPE(0), out));
    return arena_defer(memory, tensor_cleanup, *out);
}

ov_status_e loop_prepare(step *s, const node *n, request *owner, arena *memory) {
    graph *body = attr_body(n, "body");
    const size_t carried = (size_t)attr_int(n, "carried");
    loop *l = arena_alloc(memory, 1, sizeof *l);
    tensor *arguments = arena_alloc(memory, n->in_count, sizeof *arguments);
    tensor **ports =
        arena_alloc(memory, n->in_count + body->output_count + carried, sizeof(void *));
    if (!l || !arguments || !ports) return fail_no_memory();
    *l = (loop){owner,
                NULL,
                carried,
                arguments,
                ports,
                ports + n->in_count,
                ports + n->in_count + body->output_count};
    *s = (step){.run = loop_run, .params = l, .node = n, .memory = memory};
    for (size_t i = 0; i < n->in_count; i++) {
        arguments[i].type = body->inputs[i].value->type;
        if (i >= LOOP_CARRIED) arguments[i].shape = n->in[i]->shape;
    }
    for (size_t i = 0; i < body->output_count; i++)
        TRY(add_tensor(memory, body->outputs[i].value->type, &l->out[i]));
    for (size_t i = 0; i < carried; i++) TRY(add_tensor(memory, l->out[1 + i]->type, &l->spare[i]));
    return executor_create_within(body, owner, memory, &l->body);
}
