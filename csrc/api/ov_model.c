/* Model handles, their ports, and reshaping. */
#include <string.h>

#include "api/handles.h"
#include "graph/rewrite.h"

ov_status_e model_wrap(graph *g, ov_model_t **out) {
    ov_model_t *model = mem_zalloc(1, sizeof *model);
    if (!model) {
        graph_release(g);
        return fail_no_memory();
    }
    atomic_init(&model->references, 1);
    const ov_status_e status = model_replace(model, g);
    if (status == OK)
        *out = model;
    else
        mem_free(model);
    return status;
}

ov_model_t *model_retain(const ov_model_t *model) {
    ov_model_t *shared = (ov_model_t *)model;
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

ov_status_e model_replace(const ov_model_t *model, graph *g) {
    graph *old = model->graph;
    graph_count_uses(g);
    const ov_status_e status = outputs_derive_bounds(g);
    if (status == OK) ((ov_model_t *)model)->graph = g;
    graph_release(status == OK ? old : g);
    return status;
}

ov_status_e model_replace_inputs(const ov_model_t *model, graph *g) {
    TRY(model_replace(model, g));
    ((ov_model_t *)model)->generation++;
    return OK;
}

void ov_model_free(ov_model_t *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1) return;
    graph_release(model->graph);
    mem_free(model);
}

ov_status_e ov_model_inputs_size(const ov_model_t *model, size_t *input_size) {
    NEED(model, input_size);
    *input_size = model->graph->input_count;
    return OK;
}

ov_status_e ov_model_outputs_size(const ov_model_t *model, size_t *output_size) {
    NEED(model, output_size);
    *output_size = model->graph->output_count;
    return OK;
}

ov_status_e ov_model_get_friendly_name(const ov_model_t *model, char **friendly_name) {
    NEED(model, friendly_name);
    return text_export(model_name(model->graph), friendly_name);
}

bool ov_model_is_dynamic(const ov_model_t *model) {
    for (size_t i = 0; model && i < model->graph->node_count; i++) {
        const node *n = model->graph->nodes[i];
        if (!n->live && n->op != &op_parameter) continue;
        for (size_t k = 0; k < n->out_count; k++)
            if (!shape_is_static(&n->out[k]->shape)) return true;
    }
    return false;
}

/* ---- Ports ---- */

static ov_status_e model_port(const ov_model_t *model, port_side side, port_choice choice,
                              ov_output_const_port_t **port) {
    NEED(model, port);
    size_t index;
    TRY(port_pick(model->graph, side, choice, &index));
    return port_create(model, side, index, port);
}

static ov_status_e mutable_port(const ov_model_t *model, port_side side, port_choice choice,
                                ov_output_port_t **port) {
    NEED(port);
    ov_output_const_port_t *made;
    TRY(model_port(model, side, choice, &made));
    *port = (ov_output_port_t *)made;
    return OK;
}

ov_status_e ov_model_const_input(const ov_model_t *model, ov_output_const_port_t **port) {
    return model_port(model, SIDE_INPUT, PORT_ONLY, port);
}

ov_status_e ov_model_const_input_by_name(const ov_model_t *model, const char *tensor_name,
                                         ov_output_const_port_t **port) {
    return model_port(model, SIDE_INPUT, PORT_NAMED(tensor_name), port);
}

ov_status_e ov_model_const_input_by_index(const ov_model_t *model, size_t index,
                                          ov_output_const_port_t **port) {
    return model_port(model, SIDE_INPUT, PORT_AT(index), port);
}

ov_status_e ov_model_input(const ov_model_t *model, ov_output_port_t **port) {
    return mutable_port(model, SIDE_INPUT, PORT_ONLY, port);
}

ov_status_e ov_model_input_by_name(const ov_model_t *model, const char *tensor_name,
                                   ov_output_port_t **port) {
    return mutable_port(model, SIDE_INPUT, PORT_NAMED(tensor_name), port);
}

ov_status_e ov_model_input_by_index(const ov_model_t *model, size_t index,
                                    ov_output_port_t **port) {
    return mutable_port(model, SIDE_INPUT, PORT_AT(index), port);
}

ov_status_e ov_model_const_output(const ov_model_t *model, ov_output_const_port_t **port) {
    return model_port(model, SIDE_OUTPUT, PORT_ONLY, port);
}

ov_status_e ov_model_const_output_by_name(const ov_model_t *model, const char *tensor_name,
                                          ov_output_const_port_t **port) {
    return model_port(model, SIDE_OUTPUT, PORT_NAMED(tensor_name), port);
}

ov_status_e ov_model_const_output_by_index(const ov_model_t *model, size_t index,
                                           ov_output_const_port_t **port) {
    return model_port(model, SIDE_OUTPUT, PORT_AT(index), port);
}

ov_status_e ov_model_output(const ov_model_t *model, ov_output_port_t **port) {
    return mutable_port(model, SIDE_OUTPUT, PORT_ONLY, port);
}

ov_status_e ov_model_output_by_name(const ov_model_t *model, const char *tensor_name,
                                    ov_output_port_t **port) {
    return mutable_port(model, SIDE_OUTPUT, PORT_NAMED(tensor_name), port);
}

ov_status_e ov_model_output_by_index(const ov_model_t *model, size_t index,
                                     ov_output_port_t **port) {
    return mutable_port(model, SIDE_OUTPUT, PORT_AT(index), port);
}

/* ---- Reshaping ---- */

/* New shapes for some inputs, which one of the three lists picks. */
typedef struct reshaping {
    const char **names;
    const size_t *indexes;
    const ov_output_port_t **ports;
    const ov_partial_shape_t *shapes;
    size_t count;
} reshaping;

static ov_status_e reshaped_input(const graph *g, const reshaping *job, size_t at, size_t *index) {
    if (job->names) return port_pick(g, SIDE_INPUT, PORT_NAMED(job->names[at]), index);
    if (job->indexes) return port_pick(g, SIDE_INPUT, PORT_AT(job->indexes[at]), index);
    const ov_output_const_port_t *port = const_port(job->ports[at]);
    NEED(port);
    if (port->side != SIDE_INPUT)
        return fail(PARAMETER_MISMATCH, "only inputs can be reshaped, got output %zu", port->index);
    return port_match(g, port, index);
}

static ov_status_e add_reshaped_input(rewrite *r, size_t index, const ov_partial_shape_t *wanted) {
    bounded_shape s;
    if (wanted) TRY(partial_shape_import(*wanted, &s));
    rewrite_add_input(r, index, wanted ? &s.shape : NULL);
    if (wanted && r->to->status == OK) port_set_bounds(r->to, &r->to->inputs[index], &s);
    return r->to->status;
}

/* `wanted` starts with a NULL for each input. */
static ov_status_e reshape_graph(const graph *g, const reshaping *job,
                                 const ov_partial_shape_t **wanted, graph **out) {
    for (size_t i = 0; i < job->count; i++) {
        size_t index;
        TRY(reshaped_input(g, job, i, &index));
        wanted[index] = &job->shapes[i];
    }
    rewrite r;
    TRY(rewrite_begin(&r, g, NULL));
    for (size_t i = 0; i < g->input_count && r.to->status == OK; i++)
        graph_fail(r.to, add_reshaped_input(&r, i, wanted[i]));
    if (r.to->status == OK) rewrite_nodes(&r, NULL);
    for (size_t i = 0; i < g->output_count && r.to->status == OK; i++)
        rewrite_add_output(&r, i, rewrite_get(&r, g->outputs[i].value));
    return rewrite_end(&r, out);
}

static ov_status_e reshape(const ov_model_t *model, const reshaping *job) {
    if (job->count == 0) return fail(INVALID_C_PARAM, "a reshape needs at least one shape");
    const ov_partial_shape_t **wanted = mem_zalloc(model->graph->input_count, sizeof(void *));
    if (!wanted) return fail_no_memory();
    graph *g;
    const ov_status_e status = reshape_graph(model->graph, job, wanted, &g);
    mem_free(wanted);
    if (status != OK) return fail_within(status, "cannot reshape the model");
    return model_replace(model, g);
}

ov_status_e ov_model_reshape(const ov_model_t *model, const char **tensor_names,
                             const ov_partial_shape_t *partial_shapes, size_t size) {
    NEED(model, tensor_names, partial_shapes);
    return reshape(model,
                   &(reshaping){.names = tensor_names, .shapes = partial_shapes, .count = size});
}

ov_status_e ov_model_reshape_by_port_indexes(const ov_model_t *model, const size_t *port_indexes,
                                             const ov_partial_shape_t *partial_shapes,
                                             size_t size) {
    NEED(model, port_indexes, partial_shapes);
    return reshape(model,
                   &(reshaping){.indexes = port_indexes, .shapes = partial_shapes, .count = size});
}

ov_status_e ov_model_reshape_by_ports(const ov_model_t *model, const ov_output_port_t **ports,
                                      const ov_partial_shape_t *partial_shapes, size_t size) {
    NEED(model, ports, partial_shapes);
    return reshape(model, &(reshaping){.ports = ports, .shapes = partial_shapes, .count = size});
}

ov_status_e ov_model_reshape_input_by_name(const ov_model_t *model, const char *tensor_name,
                                           ov_partial_shape_t partial_shape) {
    return ov_model_reshape(model, &tensor_name, &partial_shape, 1);
}

ov_status_e ov_model_reshape_single_input(const ov_model_t *model,
                                          ov_partial_shape_t partial_shape) {
    NEED(model);
    size_t index;
    TRY(port_find_only(model->graph, SIDE_INPUT, &index));
    return ov_model_reshape_by_port_indexes(model, &index, &partial_shape, 1);
}
