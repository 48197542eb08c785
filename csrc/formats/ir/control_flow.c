/* If, Loop and TensorIterator, whose port maps become the fixed conventions of our If and Loop. */
#include <stdlib.h>
#include <string.h>

#include "formats/build.h"
#include "formats/ir/network.h"

/* One line of a port map. */
typedef struct mapping {
    layer *inner;    /* a Parameter or a Result of the body */
    shape declared;  /* by an input's Parameter */
    int64_t port_id; /* of the outer layer */
    size_t input;    /* of an input: its index among the outer layer's */
    bool has_axis;   /* the value is sliced or concatenated */
    int64_t axis, start, end, stride, part_size;
    layer *successor; /* of a carried input: the Result with its next value */
    size_t position;  /* of an output: among those of our Loop */
} mapping;

typedef struct body {
    network net;
    graph *g;
    mapping *inputs, *outputs; /* the latter in the order of the layer's outputs */
    size_t input_count, output_count;
    layer *iteration, *condition; /* may be NULL */
} body;

static ov_status_e read_slicing(const xml_element *e, mapping *m) {
    m->has_axis = xml_get(e, "axis") != NULL;
    m->end = -1;
    m->stride = m->part_size = 1;
    TRY(read_optional_int(e, "axis", &m->axis));
    TRY(read_optional_int(e, "start", &m->start));
    TRY(read_optional_int(e, "end", &m->end));
    TRY(read_optional_int(e, "stride", &m->stride));
    TRY(read_optional_int(e, "part_size", &m->part_size));
    if (m->has_axis && (!m->stride || m->stride < -MAX_ELEMENTS || m->part_size < 1))
        return fail(NETWORK_NOT_READ, "a port map has a stride or part_size out of range");
    return OK;
}

static ov_status_e read_source(const layer *l, const xml_element *e, mapping *m) {
    bounded_shape declared;
    TRY(layer_blame(m->inner, read_shape(m->inner->data, "shape", &declared)));
    m->declared = declared.shape;
    return port_find(l->inputs, l->in_count, e, "external_port_id", &m->input);
}

static ov_status_e read_mappings(const layer *l, const xml_element *map, bool of_inputs, body *b) {
    const char *side = of_inputs ? "input" : "output";
    mapping *list = arena_alloc(&l->reader->memory, xml_count(map, side), sizeof *list);
    if (!list) return fail_no_memory();
    size_t *count = of_inputs ? &b->input_count : &b->output_count;
    *(of_inputs ? &b->inputs : &b->outputs) = list;
    FOR_EACH_CHILD(e, map, side) {
        mapping m = {0};
        TRY(network_find(&b->net, e, "internal_layer_id", &m.inner));
        if (m.inner->role != (of_inputs ? LAYER_PARAMETER : LAYER_RESULT))
            return layer_blame(m.inner, fail(NETWORK_NOT_READ, "it cannot be a body's %s", side));
        TRY(read_int(e, "external_port_id", &m.port_id));
        if (xml_get(e, "purpose")) *(of_inputs ? &b->iteration : &b->condition) = m.inner;
        if (m.port_id == -1) continue;
        if (of_inputs) TRY(read_source(l, e, &m));
        TRY(read_slicing(e, &m));
        list[(*count)++] = m;
    }
    return OK;
}

static int compare_ports(const void *a, const void *b) {
    const int64_t x = ((const mapping *)a)->port_id, y = ((const mapping *)b)->port_id;
    return (x > y) - (x < y);
}

/* Only the order of the outputs' port ids counts: files number them from 0 or after the inputs. */
static ov_status_e read_body(const layer *l, const char *element, const char *port_map, body *b) {
    *b = (body){0};
    TRY(network_read(l->reader, xml_child(l->xml, element), &b->net));
    TRY(read_mappings(l, xml_child(l->xml, port_map), true, b));
    TRY(read_mappings(l, xml_child(l->xml, port_map), false, b));
    if (b->output_count != l->out_count)
        return fail(NETWORK_NOT_READ, "its %s has %zu outputs, expected %zu", port_map,
                    b->output_count, l->out_count);
    qsort(b->outputs, b->output_count, sizeof *b->outputs, compare_ports);
    TRY(graph_create(&b->g));
    return arena_defer(&l->reader->memory, graph_cleanup, b->g);
}

static ov_status_e build_body(ir_reader *reader, const body *b) {
    if (reader->depth == MAX_NESTING)
        return fail(NETWORK_NOT_READ, "bodies are nested more than %d deep", MAX_NESTING);
    reader->depth++;
    const ov_status_e status = network_build(&b->net, b->g);
    reader->depth--;
    return status;
}

static ov_status_e finish_body(const body *b) {
    TRY(graph_take_status(b->g));
    graph_count_uses(b->g);
    return OK;
}

static value *input_like(graph *g, const value *outer) {
    return graph_add_input(g, outer->type, &outer->shape, NULL);
}

/* Gives a Parameter a new input of the body, knowing no more of its shape than the file says: a
 * body may be invalid for the shapes that it is given, so long as it never runs on them. */
static void bind_parameter(const mapping *m, value *input) {
    shape_relax(&input->shape, &m->declared);
    m->inner->out[0] = input;
}

/* The branch takes the layer's inputs from `first` on. */
static ov_status_e build_branch(const layer *l, size_t first, const body *b) {
    for (size_t i = first; i < l->in_count; i++) input_like(b->g, l->in[i]);
    TRY(graph_take_status(b->g));
    for (size_t i = 0; i < b->input_count; i++)
        bind_parameter(&b->inputs[i], b->g->inputs[b->inputs[i].input - first].value);
    TRY(build_body(l->reader, b));
    for (size_t i = 0; i < b->output_count; i++)
        graph_add_output(b->g, b->outputs[i].inner->in[0], NULL);
    return finish_body(b);
}

static ov_status_e build_if(graph *g, const layer *l) {
    body branches[2];
    TRY(read_body(l, "then_body", "then_port_map", &branches[0]));
    TRY(read_body(l, "else_body", "else_port_map", &branches[1]));
    size_t first = 1; /* unless a branch reads the condition too */
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < branches[i].input_count; j++)
            first = min_size(first, branches[i].inputs[j].input);
    TRY(build_branch(l, first, &branches[0]));
    TRY(build_branch(l, first, &branches[1]));
    const size_t count = 1 + l->in_count - first;
    value **in = arena_alloc(&l->reader->memory, count, sizeof(value *));
    if (!in) return fail_no_memory();
    in[0] = l->in[0];
    for (size_t i = 1; i < count; i++) in[i] = l->in[first + i - 1];
    layer_give(
        l, emit(g, "If", in, count,
                ATTRS(A_GRAPH("then_body", branches[0].g), A_GRAPH("else_body", branches[1].g))));
    return OK;
}

static void lower_if(graph *g, const layer *l) { graph_fail(g, build_if(g, l)); }

typedef struct loop {
    const layer *l;
    graph *outer;
    body body;
    value **in; /* of our Loop; they match the body's inputs one for one */
    size_t in_count, carried;
    value *iteration;
} loop;

static value *pass_in(loop *p, value *outer) {
    p->in[p->in_count++] = outer;
    return input_like(p->body.g, outer);
}

static ov_status_e read_back_edges(loop *p) {
    const body *b = &p->body;
    FOR_EACH_CHILD(e, xml_child(p->l->xml, "back_edges"), "edge") {
        layer *from, *to;
        TRY(network_find(&b->net, e, "from-layer", &from));
        TRY(network_find(&b->net, e, "to-layer", &to));
        if (from->role != LAYER_RESULT)
            return layer_blame(from, fail(NETWORK_NOT_READ, "a back edge must start at a Result"));
        for (mapping *m = b->inputs; m < b->inputs + b->input_count; m++)
            if (m->inner == to && !m->has_axis) m->successor = from;
    }
    return OK;
}

/* The position of the carried value whose next value is `result`, or else SIZE_MAX. */
static size_t carried_by(const body *b, const layer *result) {
    size_t position = 0;
    for (const mapping *m = b->inputs; m < b->inputs + b->input_count; m++) {
        if (m->successor == result) return position;
        position += m->successor != NULL;
    }
    return SIZE_MAX;
}

/* An output that is the last value of something not carried gets a carried value of its own, which
 * the body does not read. */
static bool needs_carrier(const body *b, const mapping *output) {
    return !output->has_axis && carried_by(b, output->inner) == SIZE_MAX;
}

static void add_carried_inputs(loop *p) {
    body *b = &p->body;
    for (const mapping *m = b->inputs; m < b->inputs + b->input_count; m++)
        if (m->successor) bind_parameter(m, pass_in(p, p->l->in[m->input]));
    for (mapping *m = b->outputs; m < b->outputs + b->output_count; m++) {
        m->position = carried_by(b, m->inner);
        if (!needs_carrier(b, m)) continue;
        m->position = p->in_count++ - 2;
        graph_add_input(b->g, F32, &SHAPE_UNRANKED, NULL);
    }
    p->carried = p->in_count - 2;
}

/* A bound counts the gaps between elements, so -1 is the one after the last. */
static value *slice_bound(graph *g, value *x, const mapping *m, int64_t bound) {
    if (bound >= 0) return graph_add_int(g, bound);
    return emit_add(g, as_scalar(g, dim_of(g, x, m->axis)), graph_add_int(g, bound + 1));
}

/* Gathers this iteration's part, so that the body's shapes are the same every time, and stops the
 * loop when the parts run out. */
static value *take_part(loop *p, const mapping *m) {
    graph *g = p->outer, *inner = p->body.g;
    value *whole = p->l->in[m->input];
    value *start = slice_bound(g, whole, m, m->start), *end = slice_bound(g, whole, m, m->end);
    value *length = m->stride > 0 ? emit_subtract(g, end, start) : emit_subtract(g, start, end);
    value *parts = emit_divide(g, length, graph_add_int(g, llabs(m->stride)));
    parts = emit_with_scalar(g, "Maximum", parts, 0);
    p->in[0] = !p->in[0] ? parts
                         : emit_select(g, emit_with_scalar(g, "Less", p->in[0], 0), parts,
                                       emit_binary(g, "Minimum", p->in[0], parts));
    if (m->stride < 0) start = emit_subtract(g, start, graph_add_int(g, m->part_size));
    value *first = pass_in(p, emit_add(g, start, emit_iota(g, graph_add_int(g, m->part_size))));
    value *shift = emit_multiply(inner, p->iteration, graph_add_int(inner, m->stride));
    return emit_gather(inner, pass_in(p, whole), emit_add(inner, first, shift), m->axis);
}

static ov_status_e add_inputs(loop *p) {
    body *b = &p->body;
    p->iteration = graph_add_input(b->g, I64, &SHAPE_SCALAR, NULL);
    graph_add_input(b->g, BOOLEAN, &SHAPE_SCALAR, NULL);
    p->in_count = 2;
    add_carried_inputs(p);
    for (const mapping *m = b->inputs; m < b->inputs + b->input_count; m++) {
        if (m->has_axis)
            m->inner->out[0] = take_part(p, m);
        else if (!m->successor)
            bind_parameter(m, pass_in(p, p->l->in[m->input]));
    }
    if (!b->iteration) return OK;
    element_type type;
    bounded_shape declared;
    TRY(read_type(b->iteration->data, "element_type", &type));
    TRY(read_shape(b->iteration->data, "shape", &declared));
    value *count = emit_convert(b->g, p->iteration, type);
    b->iteration->out[0] = declared.shape.rank == 1 ? as_vector(b->g, count) : count;
    return OK;
}

/* Gives a carrier the type of what it carries, and zeros to start from. */
static void start_carrier(loop *p, const mapping *m) {
    const value *result = m->inner->in[0];
    p->body.g->inputs[2 + m->position].value->type = result->type;
    shape s = result->shape.rank == UNKNOWN ? SHAPE(0) : result->shape;
    for (int i = 0; i < s.rank; i++)
        if (s.dims[i] == UNKNOWN) s.dims[i] = 0;
    p->in[2 + m->position] = emit_expand(p->outer, graph_add_scalar(p->outer, result->type, 0),
                                         graph_add_ints(p->outer, s.dims, (size_t)s.rank));
}

static void add_outputs(loop *p) {
    const body *b = &p->body;
    graph *g = b->g;
    graph_add_output(
        g, b->condition ? as_scalar(g, b->condition->in[0]) : graph_add_scalar(g, BOOLEAN, 1),
        NULL);
    for (const mapping *m = b->inputs; m < b->inputs + b->input_count; m++)
        if (m->successor) graph_add_output(g, m->successor->in[0], NULL);
    for (const mapping *m = b->outputs; m < b->outputs + b->output_count; m++) {
        if (!needs_carrier(b, m)) continue;
        start_carrier(p, m);
        graph_add_output(g, m->inner->in[0], NULL);
    }
    for (mapping *m = b->outputs; m < b->outputs + b->output_count; m++) {
        if (!m->has_axis) continue;
        m->position = g->output_count - 1;
        graph_add_output(g, m->inner->in[0], NULL);
    }
}

/* Turns parts stacked on a new first axis into their concatenation. */
static value *join_parts(graph *g, value *stack, const mapping *m) {
    const int64_t axis = m->axis >= 0 ? m->axis : m->axis + known_rank(g, stack) - 1;
    if (axis < 0 || axis >= MAX_RANK)
        return REFUSE(g, NETWORK_NOT_READ, "an output's axis, %" PRId64 ", is out of range",
                      m->axis);
    if (m->stride < 0) stack = emit_reverse(g, stack, 0);
    if (axis) stack = move_axis(g, stack, 0, axis);
    value *joined = product_of(g, dims_of(g, stack, axis, axis + 2));
    return emit_reshape(
        g, stack,
        CONCAT(g, 0, dims_of(g, stack, 0, axis), joined, dims_of(g, stack, axis + 2, INT64_MAX)));
}

/* A TensorIterator has no trip count or condition of its own. */
static ov_status_e build_loop(graph *g, const layer *l, value *trips, value *condition) {
    loop p = {.l = l, .outer = g};
    const body *b = &p.body;
    TRY(read_body(l, "body", "port_map", &p.body));
    TRY(read_back_edges(&p));
    p.in =
        arena_alloc(&l->reader->memory, 2 + 2 * b->input_count + b->output_count, sizeof(value *));
    if (!p.in) return fail_no_memory();
    p.in[0] = trips;
    p.in[1] = condition;
    TRY(add_inputs(&p));
    TRY(graph_take_status(g));
    if (!p.in[0]) p.in[0] = graph_add_int(g, 1);
    TRY(build_body(l->reader, b));
    add_outputs(&p);
    TRY(finish_body(b));
    const node *n = emit(g, "Loop", p.in, p.in_count,
                         ATTRS(A_GRAPH("body", b->g), A_INT("carried", (int64_t)p.carried)));
    for (size_t i = 0; i < l->out_count; i++) {
        const mapping *m = &b->outputs[i];
        value *v = node_output(n, m->position);
        l->out[i] = m->has_axis ? join_parts(g, v, m) : v;
    }
    return OK;
}

static void lower_loop(graph *g, const layer *l) {
    value *trips = as_scalar(g, emit_convert(g, l->in[0], I64));
    graph_fail(g, build_loop(g, l, trips, as_scalar(g, l->in[1])));
}

static void lower_tensor_iterator(graph *g, const layer *l) {
    graph_fail(g, build_loop(g, l, NULL, graph_add_scalar(g, BOOLEAN, 1)));
}

const lowering ir_control_flow[] = {
    {"If", 1, 0, 1, ANY_COUNT, NULL, lower_if},
    {"Loop", 1, 0, 2, ANY_COUNT, NULL, lower_loop},
    {"TensorIterator", 1, 0, 0, ANY_COUNT, NULL, lower_tensor_iterator},
    {0},
};
