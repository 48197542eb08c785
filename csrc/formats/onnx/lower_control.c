/* Control flow. What a body uses from around it becomes its arguments. */
#include "formats/onnx/control.h"

/* How much of its arguments' shapes a body is built for. A body that never runs on the shapes at
 * hand need not be valid for them, so one that fails is tried again with less. */
typedef enum { WITH_SIZES, WITH_RANKS, WITH_NOTHING } exactness;

/* The tensors that make up some items, in order. */
typedef struct flat_list {
    value **values;
    size_t count;
} flat_list;

static size_t part_count(item x) { return x.sequence ? x.sequence->part_count : x.tensor != NULL; }

static value *part_of(item x, size_t index) {
    return x.sequence ? x.sequence->parts[index] : x.tensor;
}

static size_t count_parts(const item *items, size_t count) {
    size_t parts = 0;
    for (size_t i = 0; i < count; i++) parts += part_count(items[i]);
    return parts;
}

static void append_parts(flat_list *list, const item *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < part_count(items[i]); k++)
            list->values[list->count++] = part_of(items[i], k);
}

/* An item like `model`, made of the next tensors from `*parts`. */
static item rebuild_item(scope *s, item model, value *const **parts) {
    if (model.tensor) return (item){.tensor = *(*parts)++};
    if (!model.sequence) return model;
    sequence *copy = sequence_like(s, model.sequence, model.sequence->part_count);
    for (size_t k = 0; copy && k < copy->part_count; k++) copy->parts[k] = *(*parts)++;
    return (item){.sequence = copy};
}

/* In the form that can cross the border of a body. */
static item portable(scope *s, item x) {
    if (x.sequence) return (item){.sequence = sequence_pack(s, x.sequence)};
    if (!x.tensor) REFUSE(s->g, NOT_IMPLEMENTED, "a body cannot give or carry an empty optional");
    return x;
}

/* What the bodies of a node take: its own items, and then its captures. */
typedef struct arguments {
    item *items;
    size_t own_count, count;
    flat_list inputs; /* of the node: `leading` others, then the parts of the items */
    size_t leading;
    size_t changing; /* so many parts come first that are passed even if they are constants */
    shape *shapes;   /* of the inputs, as the body declares them */
} arguments;

static bool begin_arguments(call *c, arguments *a, size_t own_count) {
    a->own_count = own_count;
    a->count = own_count + c->node->captures.count;
    a->items = scope_alloc(c->scope, a->count, sizeof *a->items);
    for (size_t i = own_count; a->items && i < a->count; i++)
        a->items[i] = scope_peek(c->scope, c->node->captures.items[i - own_count]);
    return c->g->status == OK;
}

static bool flatten_arguments(call *c, arguments *a, size_t leading) {
    if (c->g->status != OK) return false;
    const size_t count = leading + count_parts(a->items, a->count);
    a->inputs = (flat_list){(value **)scope_alloc(c->scope, count, sizeof(value *)), leading};
    a->leading = leading;
    a->shapes = scope_alloc(c->scope, count, sizeof *a->shapes);
    if (c->g->status != OK) return false;
    append_parts(&a->inputs, a->items, a->count);
    for (size_t i = leading; i < count; i++) a->shapes[i] = a->inputs.values[i]->shape;
    return true;
}

/* Constants are copied into the body, where lowerings and passes can see them. */
static bool is_passed(const arguments *a, size_t input) {
    return input < a->leading + a->changing || !value_is_constant(a->inputs.values[input]);
}

static node *emit_with_bodies(call *c, const char *op, arguments *a, const attr *attrs) {
    size_t kept = 0;
    for (size_t i = 0; i < a->inputs.count; i++)
        if (is_passed(a, i)) a->inputs.values[kept++] = a->inputs.values[i];
    return emit(c->g, op, a->inputs.values, kept, attrs);
}

/* Adds the body's inputs and binds the captures. Gives the items as the body sees them. */
static item *enter_body(call *c, scope *inner, const arguments *a, exactness level) {
    graph *g = inner->g;
    value **parts = (value **)scope_alloc(inner, a->inputs.count, sizeof(value *) + sizeof(value));
    item *items = scope_alloc(inner, a->count, sizeof *items);
    if (g->status != OK) return NULL;
    for (size_t i = a->leading; i < a->inputs.count; i++) {
        const value *outer = a->inputs.values[i];
        shape s = level == WITH_NOTHING ? SHAPE_UNRANKED : a->shapes[i];
        for (int axis = 0; level == WITH_RANKS && axis < s.rank; axis++) s.dims[axis] = UNKNOWN;
        parts[i] = is_passed(a, i)
                       ? graph_add_input(g, outer->type, &s, NULL)
                       : graph_add_constant(g, outer->type, &outer->shape, outer->storage);
    }
    value *const *next = parts + a->leading;
    for (size_t i = 0; i < a->count && g->status == OK; i++) {
        items[i] = rebuild_item(inner, a->items[i], &next);
        if (i >= a->own_count)
            scope_bind(inner, c->node->captures.items[i - a->own_count], items[i]);
    }
    return g->status == OK ? items : NULL;
}

static ov_status_e leave_body(scope *inner, item *results, size_t count) {
    graph *g = inner->g;
    for (size_t i = 0; i < count && g->status == OK; i++) {
        results[i] = portable(inner, results[i]);
        for (size_t k = 0; k < part_count(results[i]); k++)
            graph_add_output(g, part_of(results[i], k), NULL);
    }
    scope_close(inner);
    graph_count_uses(g);
    return g->status;
}

/* A body under construction. Only the forms of its results mean anything outside it. */
typedef struct attempt {
    const arguments *arguments;
    const onnx_graph *source; /* of a branch */
    const loop_spec *loop;    /* of a loop */
    item *results;
    size_t result_count;
} attempt;

static void fill_body(call *c, scope *inner, const attempt *t, exactness level) {
    loop_body body = {.scope = inner, .results = t->results};
    if (t->loop) {
        body.iteration = graph_add_input(inner->g, I64, &SHAPE_SCALAR, NULL);
        body.condition = graph_add_input(inner->g, BOOLEAN, &SHAPE_SCALAR, NULL);
        body.results[0] = (item){.tensor = body.condition};
    }
    body.carried = enter_body(c, inner, t->arguments, level);
    if (!body.carried) return;
    if (!t->loop) {
        scope_lower(inner, t->source, t->results);
        return;
    }
    body.given = body.carried + t->loop->carried_count;
    t->loop->fill(&body, t->loop->context);
}

/* The body for the most exact shapes from `*level` on that it is valid for. If there are none, the
 * first failure is recorded and the result is NULL. */
static graph *build_body(call *c, const attempt *t, exactness *level) {
    graph *first_failed = NULL, *body = NULL;
    ov_status_e status = c->g->status;
    while (status == OK) {
        status = graph_create(&body);
        if (status != OK) break;
        scope inner = scope_within(c->scope, body);
        fill_body(c, &inner, t, *level);
        if (leave_body(&inner, t->results, t->result_count) == OK) break;
        if (body->status == NOT_ALLOCATED) status = graph_take_status(body);
        if (first_failed)
            graph_release(body);
        else
            first_failed = body;
        body = NULL;
        if (status == OK && *level == WITH_NOTHING) status = graph_take_status(first_failed);
        if (status == OK) ++*level;
    }
    graph_release(first_failed);
    graph_fail(c->g, status);
    return body;
}

static bool same_form(item a, item b) { return !a.sequence == !b.sequence; }

/* Whether `v` follows from constants and ranks alone, so that no reshape can change it. */
static bool is_fixed(const value *v, int *fuel) {
    const node *n = v->producer;
    const op_def *shape_op = op_find("ShapeOf");
    if (value_is_constant(v)) return true;
    if (!v->data || !n->in_count || --*fuel < 0) return false;
    if (n->op == shape_op) return value_is_from(n->in[0], shape_op) || value_is_constant(n->in[0]);
    for (size_t i = 0; i < n->in_count; i++)
        if (!is_fixed(n->in[i], fuel)) return false;
    return true;
}

/* Lowers `body` into the node's own graph. */
static void inline_body(call *c, const onnx_graph *body, const arguments *a, item *results) {
    scope inner = scope_within(c->scope, c->g);
    for (size_t i = a->own_count; i < a->count; i++)
        scope_bind(&inner, c->node->captures.items[i - a->own_count], a->items[i]);
    for (size_t i = 0; i < a->own_count; i++)
        scope_bind(&inner, body->inputs.items[i].name, a->items[i]);
    scope_lower(&inner, body, results);
    scope_close(&inner);
}

static const onnx_graph *need_body(call *c, const char *name, size_t inputs, size_t outputs) {
    const onnx_attr *a = need_attr(c, name, ONNX_GRAPH);
    if (!a) return NULL;
    const onnx_graph *body = a->graph;
    if (body->inputs.count == inputs && body->outputs.count == outputs) return body;
    REFUSE(c->g, NETWORK_NOT_READ, "expected %zu inputs and %zu outputs for '%s', got %zu and %zu",
           inputs, outputs, name, body->inputs.count, body->outputs.count);
    return NULL;
}

value *apply_body(call *c, const char *name, value *x) {
    if (!find_attr(c, name, ONNX_GRAPH)) return x;
    const onnx_graph *body = need_body(c, name, 1, 1);
    arguments a = {0};
    item result = {0};
    if (begin_arguments(c, &a, 1)) {
        a.items[0].tensor = x;
        inline_body(c, body, &a, &result);
    }
    return result.tensor ? result.tensor
                         : REFUSE(c->g, NETWORK_NOT_READ, "'%s' gives no tensor", name);
}

static void set_if_outputs(call *c, const node *n, const item *yes, const item *no) {
    value *const *parts = n->out;
    for (size_t i = 0; i < c->out_count && c->g->status == OK; i++) {
        const bool ranks_from_no = yes[i].sequence && yes[i].sequence->rank == UNKNOWN;
        c->out[i] = rebuild_item(c->scope, ranks_from_no ? no[i] : yes[i], &parts);
    }
}

static value *lower_if(call *c) {
    const onnx_graph *branches[] = {need_body(c, "then_branch", 0, c->out_count),
                                    need_body(c, "else_branch", 0, c->out_count)};
    arguments a = {0};
    item *results = scope_alloc(c->scope, 2 * c->out_count, sizeof *results);
    if (!c->in[0]) REFUSE(c->g, NETWORK_NOT_READ, "expected a tensor for the condition");
    if (!begin_arguments(c, &a, 0)) return NULL;
    double condition;
    int fuel = 64;
    if (value_as_real(c->in[0], &condition) && is_fixed(c->in[0], &fuel)) {
        inline_body(c, branches[condition == 0], &a, c->out);
        return NULL;
    }
    if (!flatten_arguments(c, &a, 1)) return NULL;
    a.inputs.values[0] = c->in[0];
    graph *bodies[2];
    for (size_t i = 0; i < 2; i++) {
        exactness level = WITH_SIZES;
        const attempt t = {&a, branches[i], NULL, results + i * c->out_count, c->out_count};
        bodies[i] = build_body(c, &t, &level);
    }
    for (size_t i = 0; i < c->out_count && c->g->status == OK; i++)
        if (!same_form(results[i], results[c->out_count + i]))
            REFUSE(c->g, NETWORK_NOT_READ, "output %zu is a sequence in one branch only", i);
    const node *n = emit_with_bodies(
        c, "If", &a, ATTRS(A_GRAPH("then_body", bodies[0]), A_GRAPH("else_body", bodies[1])));
    set_if_outputs(c, n, results, results + c->out_count);
    graph_release(bodies[0]);
    graph_release(bodies[1]);
    return NULL;
}

/* Widens the carried shapes to take what the body gives back; false once they do. */
static bool relax_carried(const graph *body, arguments *a) {
    bool changed = false;
    for (size_t i = 0; i < a->changing; i++) {
        const shape *taken = &body->inputs[a->leading + i].value->shape;
        shape both = *taken;
        shape_relax(&both, &body->outputs[1 + i].value->shape);
        changed |= !shape_equal(&both, taken);
        a->shapes[a->leading + i] = both;
    }
    return changed;
}

static bool check_loop_results(call *c, const attempt *t) {
    for (size_t i = 0; i < t->result_count; i++) {
        const bool carried = i >= 1 && i <= t->loop->carried_count;
        if (!same_form(t->results[i], carried ? t->arguments->items[i - 1] : (item){0}))
            REFUSE(c->g, NETWORK_NOT_READ, "output %zu of the body should %sbe a sequence", i,
                   t->results[i].sequence ? "not " : "");
    }
    return c->g->status == OK;
}

static graph *build_loop_body(call *c, const attempt *t, arguments *a) {
    enum { ROUNDS_AT_A_LEVEL = 3 };
    exactness level = WITH_SIZES;
    for (int round = 1;; round++) {
        graph *body = build_body(c, t, &level);
        if (!body || !check_loop_results(c, t) || !relax_carried(body, a)) return body;
        graph_release(body);
        if (round % ROUNDS_AT_A_LEVEL == 0) level++;
    }
}

void emit_loop(call *c, const loop_spec *spec, item *results) {
    graph *g = c->g;
    const size_t count = spec->carried_count + spec->collected_count;
    for (size_t i = 0; i < count; i++) results[i] = (item){.tensor = graph_fail(g, OK)};
    arguments a = {0};
    const attempt t = {&a, NULL, spec, scope_alloc(c->scope, 1 + count, sizeof(item)), 1 + count};
    if (!begin_arguments(c, &a, spec->carried_count + spec->given_count)) return;
    for (size_t i = 0; i < spec->carried_count; i++)
        a.items[i] = portable(c->scope, spec->carried[i]);
    for (size_t i = 0; i < spec->given_count; i++)
        a.items[spec->carried_count + i] = spec->given[i];
    a.changing = count_parts(a.items, spec->carried_count);
    if (!flatten_arguments(c, &a, 2)) return;
    a.inputs.values[0] =
        spec->trips ? emit_with_scalar(g, "Maximum", spec->trips, 0) : graph_add_int(g, -1);
    a.inputs.values[1] = spec->condition ? spec->condition : graph_add_scalar(g, BOOLEAN, 1);
    graph *body = build_loop_body(c, &t, &a);
    const node *n = emit_with_bodies(
        c, "Loop", &a, ATTRS(A_GRAPH("body", body), A_INT("carried", (int64_t)a.changing)));
    value *const *parts = n->out;
    for (size_t i = 0; i < count && g->status == OK; i++)
        results[i] = rebuild_item(c->scope, t.results[1 + i], &parts);
    graph_release(body);
}

/* Some exporters declare the iteration and the condition as vectors of one element. */
static void bind_counter(scope *s, const onnx_port *port, value *scalar) {
    scope_bind(s, port->name,
               (item){.tensor = port->dims.count ? as_vector(s->g, scalar) : scalar});
}

static void fill_loop(const loop_body *body, const void *context) {
    const onnx_graph *source = context;

    bind_counter(body->scope, &source->inputs.items[0], body->iteration);
    bind_counter(body->scope, &source->inputs.items[1], body->condition);
    for (size_t i = 2; i < source->inputs.count; i++)
        scope_bind(body->scope, source->inputs.items[i].name, body->carried[i - 2]);
    scope_lower(body->scope, source, body->results);
}

static value *lower_loop(call *c) {
    const size_t carried = max_size(c->node->inputs.count, 2) - 2;
    const onnx_graph *source = need_body(c, "body", 2 + carried, 1 + c->out_count);
    if (!source || c->out_count < carried)
        return REFUSE(c->g, NETWORK_NOT_READ, "it carries %zu values, but has %zu outputs", carried,
                      c->out_count);
    const loop_spec spec = {.trips = c->in[0],
                            .condition = c->in[1],
                            .carried = c->items + 2,
                            .carried_count = carried,
                            .collected_count = c->out_count - carried,
                            .fill = fill_loop,
                            .context = source};
    emit_loop(c, &spec, c->out);
    return NULL;
}

typedef struct scan {
    const onnx_graph *source;
    size_t states;
    int_list axes, directions; /* of the scanned inputs */
} scan;

static int64_t entry_or_zero(int_list list, size_t index) {
    return index < list.count ? list.items[index] : 0;
}

static void fill_scan(const loop_body *body, const void *context) {
    const scan *s = context;
    graph *g = body->scope->g;
    for (size_t i = 0; i < s->source->inputs.count; i++) {
        item meaning = i < s->states ? body->carried[i] : body->given[i - s->states];
        if (i >= s->states) {
            value *index = body->iteration;
            if (entry_or_zero(s->directions, i - s->states))
                index = emit_subtract(g, graph_add_int(g, -1), index);
            meaning.tensor =
                emit_gather(g, meaning.tensor, index, entry_or_zero(s->axes, i - s->states));
        }
        scope_bind(body->scope, s->source->inputs.items[i].name, meaning);
    }
    scope_lower(body->scope, s->source, body->results + 1);
}

static value *lower_scan(call *c) {
    graph *g = c->g;
    const size_t scanned = (size_t)need_count(c, "num_scan_inputs");
    if (c->opset < 9)
        return REFUSE(g, NOT_IMPLEMENTED, "the batched Scan of opset 8 is not supported");
    for (size_t i = 0; i < c->in_count; i++)
        if (!c->in[i]) return REFUSE(g, NETWORK_NOT_READ, "expected a tensor for input %zu", i);
    const scan s = {need_body(c, "body", c->in_count, c->out_count), c->in_count - scanned,
                    ints_attr(c, "scan_input_axes"), ints_attr(c, "scan_input_directions")};
    if (!s.source || scanned > c->in_count || s.states > c->out_count)
        return REFUSE(g, NETWORK_NOT_READ,
                      "it scans %zu inputs, but has %zu inputs and %zu outputs", scanned,
                      c->in_count, c->out_count);
    /* The longest input decides, so that one of another length fails where it runs out. */
    value *trips = dim_of(g, c->in[s.states], entry_or_zero(s.axes, 0));
    for (size_t i = 1; i < scanned; i++)
        trips = emit_binary(g, "Maximum", trips,
                            dim_of(g, c->in[s.states + i], entry_or_zero(s.axes, i)));
    const loop_spec spec = {.trips = trips,
                            .carried = c->items,
                            .given = c->items + s.states,
                            .carried_count = s.states,
                            .given_count = scanned,
                            .collected_count = c->out_count - s.states,
                            .fill = fill_scan,
                            .context = &s};
    emit_loop(c, &spec, c->out);
    const int_list axes = ints_attr(c, "scan_output_axes");
    const int_list directions = ints_attr(c, "scan_output_directions");
    for (size_t i = 0; i < spec.collected_count && g->status == OK; i++) {
        value *y = c->out[s.states + i].tensor;
        if (entry_or_zero(directions, i)) y = emit_reverse(g, y, 0);
        set_output(c, s.states + i, move_axis(g, y, 0, entry_or_zero(axes, i)));
    }
    return NULL;
}

static bool take_elements(call *c, arguments *a, size_t index) {
    const size_t length = c->items[0].sequence->part_count;
    for (size_t i = 0; i < c->in_count; i++) {
        const sequence *from = c->items[i].sequence;
        if (from && (from->form != SEQUENCE_LISTED || from->part_count != length)) return false;
        a->items[i] = from && index < length ? (item){.tensor = from->parts[index]} : c->items[i];
    }
    return true;
}

static value *lower_sequence_map(call *c) {
    const onnx_graph *source = need_body(c, "body", c->in_count, c->out_count);
    const sequence *first = c->items[0].sequence;
    item *results = scope_alloc(c->scope, c->out_count, sizeof *results);
    arguments a = {0};
    if (!begin_arguments(c, &a, c->in_count) || !first || !take_elements(c, &a, 0))
        return REFUSE(c->g, NOT_IMPLEMENTED, "expected sequences of one length, known in advance");
    for (size_t k = 0; k < c->out_count; k++)
        c->out[k].sequence = sequence_like(c->scope, first, first->part_count);
    for (size_t i = 0; i < first->part_count && c->g->status == OK && take_elements(c, &a, i);
         i++) {
        inline_body(c, source, &a, results);
        for (size_t k = 0; k < c->out_count && c->g->status == OK; k++) {
            if (!results[k].tensor)
                return REFUSE(c->g, NETWORK_NOT_READ, "the body must give tensors");
            c->out[k].sequence->parts[i] = results[k].tensor;
        }
    }
    return NULL;
}

const lowering control_lowerings[] = {
    {"If", lower_if, 1, 1, NULL, TAKES_ITEMS},
    {"Loop", lower_loop, 0, ANY_COUNT, NULL, TAKES_ITEMS},
    {"Scan", lower_scan, 0, ANY_COUNT, NULL, TAKES_ITEMS},
    {"SequenceMap", lower_sequence_map, 1, ANY_COUNT, NULL, TAKES_ITEMS},
    {0},
};
