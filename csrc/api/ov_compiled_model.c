/* Compiled model handles. They are made in compile.c. */
#include "api/handles.h"
#include "graph/rewrite.h"

static const ov_model_t *ports_of(const ov_compiled_model_t *compiled) {
    return compiled ? compiled->ports : NULL;
}

ov_status_e ov_compiled_model_inputs_size(const ov_compiled_model_t *compiled, size_t *size) {
    return ov_model_inputs_size(ports_of(compiled), size);
}

ov_status_e ov_compiled_model_input(const ov_compiled_model_t *compiled,
                                    ov_output_const_port_t **port) {
    return ov_model_const_input(ports_of(compiled), port);
}

ov_status_e ov_compiled_model_input_by_name(const ov_compiled_model_t *compiled,
                                            const char *tensor_name,
                                            ov_output_const_port_t **port) {
    return ov_model_const_input_by_name(ports_of(compiled), tensor_name, port);
}

ov_status_e ov_compiled_model_input_by_index(const ov_compiled_model_t *compiled, size_t index,
                                             ov_output_const_port_t **port) {
    return ov_model_const_input_by_index(ports_of(compiled), index, port);
}

ov_status_e ov_compiled_model_outputs_size(const ov_compiled_model_t *compiled, size_t *size) {
    return ov_model_outputs_size(ports_of(compiled), size);
}

ov_status_e ov_compiled_model_output(const ov_compiled_model_t *compiled,
                                     ov_output_const_port_t **port) {
    return ov_model_const_output(ports_of(compiled), port);
}

ov_status_e ov_compiled_model_output_by_name(const ov_compiled_model_t *compiled,
                                             const char *tensor_name,
                                             ov_output_const_port_t **port) {
    return ov_model_const_output_by_name(ports_of(compiled), tensor_name, port);
}

ov_status_e ov_compiled_model_output_by_index(const ov_compiled_model_t *compiled, size_t index,
                                              ov_output_const_port_t **port) {
    return ov_model_const_output_by_index(ports_of(compiled), index, port);
}

ov_status_e ov_compiled_model_get_runtime_model(const ov_compiled_model_t *compiled,
                                                ov_model_t **model) {
    NEED(compiled, model);
    graph *copy;
    TRY(graph_rewrite(compiled->compiled->optimized, NULL, NULL, &copy));
    return model_wrap(copy, model);
}

void ov_compiled_model_free(ov_compiled_model_t *compiled) {
    if (!compiled || atomic_fetch_sub(&compiled->references, 1) > 1) return;
    async_lane_close(&compiled->lane);
    ov_model_free(compiled->ports);
    compiled_model_release(compiled->compiled);
    config_clear(&compiled->settings);
    mem_free(compiled);
}
