/* Ports: finding them, and their handles. */
#include <string.h>

#include "api/handles.h"

static const char *side_name(port_side side) { return side == SIDE_INPUT ? "input" : "output"; }

const char *port_any_name(const graph_port *port) {
    const char *first = NULL;
    for (size_t i = 0; i < port->names.count; i++)
        if (!first || strcmp(port->names.items[i], first) < 0) first = port->names.items[i];
    return first;
}

enum { NAMES_CAPACITY = 640 };

static const char *list_names(const graph *g, port_side side, char *text) {
    size_t used = 0;
    for (size_t i = 0; i < side_count(g, side); i++) {
        const char *name = port_any_name(&side_ports(g, side)[i]);
        if (used > NAMES_CAPACITY - 140) {
            (void)snprintf(text + used, NAMES_CAPACITY - used, ", ...");
            break;
        }
        used += (size_t)snprintf(text + used, NAMES_CAPACITY - used, name ? "%s\"%.120s\"" : "%s%s",
                                 i ? ", " : "", name ? name : "(no name)");
    }
    return used ? text : "none";
}
#define NAMES_TEXT(g, side) list_names(g, side, (char[NAMES_CAPACITY]){0})

static bool search(const graph *g, port_side side, const char *name, size_t *index) {
    for (size_t i = 0; i < side_count(g, side); i++) {
        if (!name_list_has(&side_ports(g, side)[i].names, name)) continue;
        *index = i;
        return true;
    }
    return false;
}

ov_status_e port_find_only(const graph *g, port_side side, size_t *index) {
    if (side_count(g, side) != 1)
        return fail(PARAMETER_MISMATCH, "a name or an index is needed: the model has %zu %ss (%s)",
                    side_count(g, side), side_name(side), NAMES_TEXT(g, side));
    *index = 0;
    return OK;
}

ov_status_e port_find_name(const graph *g, port_side side, const char *name, size_t *index) {
    if (search(g, side, name, index)) return OK;
    return fail(NOT_FOUND, "no %s is called \"%.200s\"; the %ss are %s", side_name(side), name,
                side_name(side), NAMES_TEXT(g, side));
}

ov_status_e port_check_index(const graph *g, port_side side, size_t index) {
    if (index < side_count(g, side)) return OK;
    return fail(OUT_OF_BOUNDS, "there is no %s %zu: the model has %zu", side_name(side), index,
                side_count(g, side));
}

ov_status_e port_find_any(const graph *g, const char *name, port_side *side, size_t *index) {
    *side = SIDE_INPUT;
    if (search(g, *side, name, index)) return OK;
    *side = SIDE_OUTPUT;
    if (search(g, *side, name, index)) return OK;
    return fail(NOT_FOUND, "no port is called \"%.200s\"; the inputs are %s, and the outputs %s",
                name, NAMES_TEXT(g, SIDE_INPUT), NAMES_TEXT(g, SIDE_OUTPUT));
}

ov_status_e port_pick(const graph *g, port_side side, port_choice choice, size_t *index) {
    switch (choice.by) {
    case PICK_ONLY: return port_find_only(g, side, index);
    case PICK_NAME:
        if (!choice.name) return fail(INVALID_C_PARAM, "the %s's name is NULL", side_name(side));
        return port_find_name(g, side, choice.name, index);
    default: *index = choice.index; return port_check_index(g, side, choice.index);
    }
}

ov_status_e port_create(const ov_model_t *model, port_side side, size_t index,
                        ov_output_const_port_t **out) {
    TRY(port_check_index(model->graph, side, index));
    ov_output_const_port_t *port = mem_alloc(1, sizeof *port);
    if (!port) return fail_no_memory();
    *port = (ov_output_const_port_t){model_retain(model), graph_retain(model->graph),
                                     model->generation, side, index};
    *out = port;
    return OK;
}

graph *port_graph(const ov_output_const_port_t *port) {
    graph *current = port->model->graph;
    const bool exchanged = port->side == SIDE_INPUT && port->generation != port->model->generation;
    return exchanged || port->index >= side_count(current, port->side) ? port->taken_from : current;
}

graph_port *port_of(const ov_output_const_port_t *port) {
    return &side_ports(port_graph(port), port->side)[port->index];
}

ov_status_e port_match(const graph *g, const ov_output_const_port_t *port, size_t *index) {
    const graph_port *wanted = port_of(port);
    const char *name = port_any_name(wanted);
    /* Two outputs may share a name, so the same position is tried first. */
    if (port->index < side_count(g, port->side)) {
        const graph_port *same = &side_ports(g, port->side)[port->index];
        *index = port->index;
        if (name ? name_list_has(&same->names, name) : same->names.count == 0) return OK;
    }
    for (size_t i = 0; i < wanted->names.count; i++)
        if (search(g, port->side, wanted->names.items[i], index)) return OK;
    return fail(NOT_FOUND, "%s %zu (%.200s) belongs to another model; the %ss here are %s",
                side_name(port->side), port->index, name ? name : "no name", side_name(port->side),
                NAMES_TEXT(g, port->side));
}

ov_status_e ov_const_port_get_shape(const ov_output_const_port_t *port, ov_shape_t *tensor_shape) {
    NEED(port, tensor_shape);
    const shape *s = &port_of(port)->value->shape;
    if (!shape_is_static(s))
        return fail(PARAMETER_MISMATCH,
                    "%s %zu has the dynamic shape %s: ask for its partial shape",
                    side_name(port->side), port->index, SHAPE_TEXT(s));
    return shape_export(s, tensor_shape);
}

ov_status_e ov_port_get_shape(const ov_output_port_t *port, ov_shape_t *tensor_shape) {
    return ov_const_port_get_shape(const_port(port), tensor_shape);
}

ov_status_e ov_port_get_any_name(const ov_output_const_port_t *port, char **tensor_name) {
    NEED(port, tensor_name);
    const char *name = port_any_name(port_of(port));
    if (!name) return fail(NOT_FOUND, "%s %zu has no name", side_name(port->side), port->index);
    return text_export(name, tensor_name);
}

ov_status_e ov_port_get_partial_shape(const ov_output_const_port_t *port,
                                      ov_partial_shape_t *partial_shape) {
    NEED(port, partial_shape);
    const graph_port *p = port_of(port);
    return partial_shape_export(&p->value->shape, p->min_dims, p->max_dims, partial_shape);
}

ov_status_e ov_port_get_element_type(const ov_output_const_port_t *port,
                                     ov_element_type_e *tensor_type) {
    NEED(port, tensor_type);
    *tensor_type = port_of(port)->value->type;
    return OK;
}

void ov_output_const_port_free(ov_output_const_port_t *port) {
    if (!port) return;
    ov_model_free(port->model);
    graph_release(port->taken_from);
    mem_free(port);
}

void ov_output_port_free(ov_output_port_t *port) {
    ov_output_const_port_free((ov_output_const_port_t *)port);
}
