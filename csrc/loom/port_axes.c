#include "loom/port_axes.h"

#include <string.h>

static const graph_port *port_at(const graph *g, size_t index) {
    return index < g->input_count ? &g->inputs[index] : &g->outputs[index - g->input_count];
}

ov_status_e port_blame(const graph *g, size_t index, ov_status_e status) {
    const bool is_input = index < g->input_count;
    const char *role = is_input ? "input" : "output";
    const name_list *names = &port_at(g, index)->names;
    if (names->count) return fail_within(status, "%s '%s'", role, names->items[0]);
    return fail_within(status, "%s %zu", role, is_input ? index : index - g->input_count);
}

static bool axis_is_called(const graph_port *port, int axis, const char *name) {
    const char *own = (size_t)axis < port->dim_names.count ? port->dim_names.items[axis] : NULL;
    return own && name && strcmp(own, name) == 0;
}

static ov_status_e mark_axis(const graph_port *port, int64_t given, size_t length,
                             port_axes *axes) {
    const shape *s = &port->value->shape;
    if (s->rank == UNKNOWN) return fail(PARAMETER_MISMATCH, "padding needs a known rank");
    int axis;
    TRY(shape_axis(s->rank, given, &axis));
    if (axis == 0 || s->dims[axis] != UNKNOWN || !axes->batched)
        return fail(PARAMETER_MISMATCH,
                    "expected to pad a dynamic axis after a batch axis, got axis %d of %s", axis,
                    SHAPE_TEXT(s));
    axes->padded[axis] = (uint8_t)(length + 1);
    axes->is_padded = true;
    return OK;
}

static ov_status_e mark_axes(const graph *g, const pyov_padded_axis_t *wanted, size_t length,
                             port_axes *ports) {
    bool found = false;
    for (size_t i = 0; i < g->input_count + g->output_count; i++) {
        const graph_port *port = port_at(g, i);
        ov_status_e status = OK;
        if (wanted->port && name_list_has(&port->names, wanted->port)) {
            status = mark_axis(port, wanted->axis, length, &ports[i]);
            found = true;
        }
        for (int axis = 0; !wanted->port && status == OK && axis < port->value->shape.rank;
             axis++) {
            if (!axis_is_called(port, axis, wanted->name)) continue;
            status = mark_axis(port, axis, length, &ports[i]);
            found = true;
        }
        if (status != OK) return port_blame(g, i, status);
    }
    if (found) return OK;
    return fail(NOT_FOUND, "the model has no %s called '%s'", wanted->port ? "port" : "axis",
                wanted->port ? wanted->port : wanted->name);
}

static ov_status_e mark_padding(const graph *g, const pyov_padding_t *padding, port_axes *ports,
                                size_t *count) {
    const char *names[MAX_LENGTHS];
    for (size_t i = 0; i < padding->axis_count; i++) {
        size_t length = 0;
        while (length < *count && strcmp(names[length], padding->axes[i].name) != 0) length++;
        if (length == MAX_LENGTHS)
            return fail(OUT_OF_BOUNDS, "expected at most %d names of padded axes", MAX_LENGTHS);
        names[length] = padding->axes[i].name;
        *count = max_size(*count, length + 1);
        TRY(mark_axes(g, &padding->axes[i], length, ports));
    }
    for (size_t length = 0; length < *count; length++) {
        bool given = false;
        for (size_t i = 0; i < g->input_count; i++)
            given |= memchr(ports[i].padded, (int)length + 1, MAX_RANK) != NULL;
        if (!given) return fail(PARAMETER_MISMATCH, "no input has the axis '%s'", names[length]);
    }
    return OK;
}

static bool names_a_plain_axis(const graph *g, const port_axes *ports, const char *name) {
    for (size_t i = 0; i < g->input_count; i++)
        for (int axis = 1; axis < g->inputs[i].value->shape.rank; axis++)
            if (!ports[i].padded[axis] && axis_is_called(&g->inputs[i], axis, name)) return true;
    return false;
}

/* An axis that may follow the padding, and is not cut back, would give callers too much. */
static ov_status_e check_padded_output(const graph *g, const port_axes *ports, size_t index) {
    const graph_port *port = port_at(g, index);
    const shape *s = &port->value->shape;
    if (s->rank == UNKNOWN) return fail(PARAMETER_MISMATCH, "padding needs a known rank");
    for (int axis = 1; axis < s->rank; axis++) {
        const char *name =
            (size_t)axis < port->dim_names.count ? port->dim_names.items[axis] : NULL;
        if (s->dims[axis] == UNKNOWN && !ports[index].padded[axis] &&
            !names_a_plain_axis(g, ports, name))
            return fail(PARAMETER_MISMATCH,
                        "axis %d of %s may grow with the padding: list it among the padded axes",
                        axis, SHAPE_TEXT(s));
    }
    return OK;
}

static ov_status_e set_fill(element_type type, double fill, port_axes *axes) {
    double element = 0;
    element_set_real(type, &element, 0, fill);
    memcpy(axes->fill, &element, sizeof element);
    if (type_is_real(type) || element_get_real(type, &element, 0) == fill) return OK;
    return fail(PARAMETER_MISMATCH, "%s cannot hold the fill %g", type_name(type), fill);
}

static ov_status_e find_batch_axis(const graph *g, size_t index, port_axes *axes) {
    const value *v = port_at(g, index)->value;
    axes->batched = v->shape.rank != 0 && shape_dim(&v->shape, 0) == UNKNOWN;
    if (v->type == STRING || !type_size(v->type))
        return fail(NOT_IMPLEMENTED, "expected a numeric type of whole bytes, got %s",
                    type_name(v->type));
    if (axes->batched || index < g->input_count) return OK;
    return fail(PARAMETER_MISMATCH, "expected a dynamic axis 0 to batch along, got the shape %s",
                SHAPE_TEXT(&v->shape));
}

ov_status_e port_axes_find(const graph *g, const pyov_padding_t *padding, port_axes *ports,
                           size_t *length_count) {
    const size_t count = g->input_count + g->output_count;
    bool batched = false;
    for (size_t i = 0; i < count; i++) {
        const ov_status_e status = find_batch_axis(g, i, &ports[i]);
        if (status != OK) return port_blame(g, i, status);
        batched |= i < g->input_count && ports[i].batched;
    }
    if (!batched) return fail(PARAMETER_MISMATCH, "no input has a dynamic axis 0 to batch along");
    *length_count = 0;
    TRY(mark_padding(g, padding, ports, length_count));
    for (size_t i = 0; *length_count && i < count; i++) {
        const ov_status_e status =
            i >= g->input_count ? check_padded_output(g, ports, i)
                                : set_fill(g->inputs[i].value->type,
                                           padding->fills ? padding->fills[i] : 0, &ports[i]);
        if (status != OK) return port_blame(g, i, status);
    }
    return OK;
}
