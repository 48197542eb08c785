/* Request handles: their tensors, synchronous runs and profiles. The rest is in async.c. */
#include <string.h>

#include "api/handles.h"
#include "kernels/cpu.h"

ov_status_e ov_compiled_model_create_infer_request(const ov_compiled_model_t *compiled,
                                                   ov_infer_request_t **infer_request) {
    NEED(compiled, infer_request);
    ov_infer_request_t *r = mem_zalloc(1, sizeof *r);
    if (!r) return fail_no_memory();
    const ov_status_e status = request_create(compiled->compiled, &r->request);
    if (status != OK) {
        mem_free(r);
        return status;
    }
    r->owner = (ov_compiled_model_t *)compiled;
    atomic_fetch_add(&r->owner->references, 1);
    *infer_request = r;
    return OK;
}

void infer_request_destroy(ov_infer_request_t *r) {
    request_free(r->request);
    ov_compiled_model_free(r->owner);
    mem_free(r);
}

void ov_infer_request_free(ov_infer_request_t *infer_request) {
    if (infer_request && (!infer_request->async || async_detach(infer_request)))
        infer_request_destroy(infer_request);
}

ov_status_e infer_check_idle(const ov_infer_request_t *r) {
    const run_state state = atomic_load_explicit(&r->state, memory_order_acquire);
    if (state == RUN_IDLE) return OK;
    if (state == RUN_TORN)
        return fail(UNEXPECTED, "the request was running when the process forked: make a new one");
    return fail(REQUEST_BUSY, "the request is running: wait for it, or use another");
}

ov_status_e infer_claim(ov_infer_request_t *r, run_state state) {
    for (run_state idle = RUN_IDLE; !atomic_compare_exchange_strong(&r->state, &idle, state);
         idle = RUN_IDLE)
        TRY(infer_check_idle(r));
    atomic_store_explicit(&r->request->cancelled, false, memory_order_relaxed);
    return OK;
}

ov_status_e infer_begin(ov_infer_request_t *r) {
    return r->async ? async_claim_when_done(r) : infer_claim(r, RUN_SYNC);
}

ov_status_e ov_infer_request_infer(ov_infer_request_t *infer_request) {
    NEED(infer_request);
    TRY(infer_begin(infer_request));
    const ov_status_e status = request_infer(infer_request->request);
    infer_end(infer_request);
    return status;
}

/* ---- Tensors ---- */

static const graph *ports_of(const ov_infer_request_t *r) { return r->owner->compiled->source; }

static ov_status_e set_tensor(ov_infer_request_t *infer_request, port_side side, port_choice choice,
                              const ov_tensor_t *handle) {
    NEED(infer_request, handle);
    size_t index;
    TRY(infer_check_idle(infer_request));
    TRY(port_pick(ports_of(infer_request), side, choice, &index));
    return side == SIDE_INPUT
               ? request_set_input(infer_request->request, index, tensor_of(handle))
               : request_set_output(infer_request->request, index, tensor_of(handle));
}

static ov_status_e get_tensor(const ov_infer_request_t *infer_request, port_side side,
                              port_choice choice, ov_tensor_t **handle) {
    NEED(infer_request, handle);
    size_t index;
    TRY(infer_check_idle(infer_request));
    TRY(port_pick(ports_of(infer_request), side, choice, &index));
    const request *r = infer_request->request;
    *handle = tensor_handle(tensor_retain((side == SIDE_INPUT ? r->inputs : r->outputs)[index]));
    return OK;
}

ov_status_e ov_infer_request_set_input_tensor(ov_infer_request_t *infer_request,
                                              const ov_tensor_t *handle) {
    return set_tensor(infer_request, SIDE_INPUT, PORT_ONLY, handle);
}

ov_status_e ov_infer_request_set_input_tensor_by_index(ov_infer_request_t *infer_request,
                                                       size_t idx, const ov_tensor_t *handle) {
    return set_tensor(infer_request, SIDE_INPUT, PORT_AT(idx), handle);
}

ov_status_e ov_infer_request_get_input_tensor(const ov_infer_request_t *infer_request,
                                              ov_tensor_t **handle) {
    return get_tensor(infer_request, SIDE_INPUT, PORT_ONLY, handle);
}

ov_status_e ov_infer_request_get_input_tensor_by_index(const ov_infer_request_t *infer_request,
                                                       size_t idx, ov_tensor_t **handle) {
    return get_tensor(infer_request, SIDE_INPUT, PORT_AT(idx), handle);
}

ov_status_e ov_infer_request_set_output_tensor(ov_infer_request_t *infer_request,
                                               const ov_tensor_t *handle) {
    return set_tensor(infer_request, SIDE_OUTPUT, PORT_ONLY, handle);
}

ov_status_e ov_infer_request_set_output_tensor_by_index(ov_infer_request_t *infer_request,
                                                        size_t idx, const ov_tensor_t *handle) {
    return set_tensor(infer_request, SIDE_OUTPUT, PORT_AT(idx), handle);
}

ov_status_e ov_infer_request_get_output_tensor(const ov_infer_request_t *infer_request,
                                               ov_tensor_t **handle) {
    return get_tensor(infer_request, SIDE_OUTPUT, PORT_ONLY, handle);
}

ov_status_e ov_infer_request_get_output_tensor_by_index(const ov_infer_request_t *infer_request,
                                                        size_t idx, ov_tensor_t **handle) {
    return get_tensor(infer_request, SIDE_OUTPUT, PORT_AT(idx), handle);
}

ov_status_e ov_infer_request_set_tensor(ov_infer_request_t *infer_request, const char *tensor_name,
                                        const ov_tensor_t *handle) {
    NEED(infer_request, tensor_name, handle);
    port_side side;
    size_t index;
    TRY(port_find_any(ports_of(infer_request), tensor_name, &side, &index));
    return set_tensor(infer_request, side, PORT_AT(index), handle);
}

ov_status_e ov_infer_request_set_tensor_by_const_port(ov_infer_request_t *infer_request,
                                                      const ov_output_const_port_t *port,
                                                      const ov_tensor_t *handle) {
    NEED(infer_request, port, handle);
    size_t index;
    TRY(port_match(ports_of(infer_request), port, &index));
    return set_tensor(infer_request, port->side, PORT_AT(index), handle);
}

ov_status_e ov_infer_request_set_tensor_by_port(ov_infer_request_t *infer_request,
                                                const ov_output_port_t *port,
                                                const ov_tensor_t *handle) {
    return ov_infer_request_set_tensor_by_const_port(infer_request, const_port(port), handle);
}

ov_status_e ov_infer_request_get_tensor(const ov_infer_request_t *infer_request,
                                        const char *tensor_name, ov_tensor_t **handle) {
    NEED(infer_request, tensor_name, handle);
    port_side side;
    size_t index;
    TRY(port_find_any(ports_of(infer_request), tensor_name, &side, &index));
    return get_tensor(infer_request, side, PORT_AT(index), handle);
}

ov_status_e ov_infer_request_get_tensor_by_const_port(const ov_infer_request_t *infer_request,
                                                      const ov_output_const_port_t *port,
                                                      ov_tensor_t **handle) {
    NEED(infer_request, port, handle);
    size_t index;
    TRY(port_match(ports_of(infer_request), port, &index));
    return get_tensor(infer_request, port->side, PORT_AT(index), handle);
}

ov_status_e ov_infer_request_get_tensor_by_port(const ov_infer_request_t *infer_request,
                                                const ov_output_port_t *port,
                                                ov_tensor_t **handle) {
    return ov_infer_request_get_tensor_by_const_port(infer_request, const_port(port), handle);
}

/* ---- Profiles ---- */

static ov_status_e describe_step(const step_profile *step, bool timed, ov_profiling_info_t *info) {
    const node *n = step->node;
    char name[96], kernel[96];
    (void)snprintf(name, sizeof name, "%s_%zu", n->op->name, n->id);
    (void)snprintf(kernel, sizeof kernel, "%s%s%s", step->kernel ? step->kernel : "",
                   step->kernel ? "_" : "", isa_name(cpu_isa()));
    info->status = timed ? EXECUTED : NOT_RUN;
    info->real_time = info->cpu_time = (step->nanoseconds + 500) / 1000;
    info->node_name = mem_strdup(n->name ? n->name : name);
    info->exec_type = mem_strdup(kernel);
    info->node_type = mem_strdup(n->op->name);
    return info->node_name && info->exec_type && info->node_type ? OK : fail_no_memory();
}

ov_status_e ov_infer_request_get_profiling_info(const ov_infer_request_t *infer_request,
                                                ov_profiling_info_list_t *profiling_infos) {
    NEED(infer_request, profiling_infos);
    TRY(infer_check_idle(infer_request));
    const bool timed = infer_request->owner->compiled->options.profile;
    step_profile *steps;
    size_t count;
    TRY(request_profile(infer_request->request, &steps, &count));
    ov_profiling_info_list_t list = {mem_zalloc(count, sizeof *list.profiling_infos), 0};
    ov_status_e status = list.profiling_infos ? OK : fail_no_memory();
    for (; status == OK && list.size < count; list.size++)
        status = describe_step(&steps[list.size], timed, &list.profiling_infos[list.size]);
    mem_free(steps);
    if (status == OK)
        *profiling_infos = list;
    else
        ov_profiling_info_list_free(&list);
    return status;
}

void ov_profiling_info_list_free(ov_profiling_info_list_t *profiling_infos) {
    if (!profiling_infos) return;
    for (size_t i = 0; i < profiling_infos->size; i++) {
        ov_free(profiling_infos->profiling_infos[i].node_name);
        ov_free(profiling_infos->profiling_infos[i].exec_type);
        ov_free(profiling_infos->profiling_infos[i].node_type);
    }
    mem_free(profiling_infos->profiling_infos);
    *profiling_infos = (ov_profiling_info_list_t){0};
}
