/* Compiles the bodies of If and Loop, for the shapes of their arguments. Constant arguments move
 * inside, so that weights are packed there as anywhere else. */
#include "ops/control.h"
#include "passes/fold.h"
#include "passes/pass.h"

/* What the body's input `index` is given: NULL for a Loop's iteration and condition. */
typedef struct argument {
    value *given;
    shape shape;
    bool sinks;
} argument;

static ov_status_e rebuild(const graph *body, const argument *arguments, graph **out) {
    *out = NULL;
    rewrite r;
    TRY(rewrite_begin(&r, body, NULL));
    r.to->drops_value_names = true;
    for (size_t i = 0; i < body->input_count; i++) {
        const value *v = arguments[i].given;
        if (!arguments[i].sinks)
            rewrite_add_input(&r, i, &arguments[i].shape);
        else
            rewrite_set(&r, body->inputs[i].value,
                        v->storage ? graph_add_constant(r.to, v->type, &v->shape, v->storage)
                                   : graph_add_data(r.to, v->type, &v->shape, v->data));
    }
    rewrite_nodes(&r, NULL);
    for (size_t i = 0; i < body->output_count; i++)
        graph_add_output(r.to, rewrite_get(&r, body->outputs[i].value), NULL);
    return rewrite_end(&r, out);
}

/* Widens the shapes of carried values to take what the body gives back; false once they do. */
static bool relax_carried(const graph *body, argument *arguments, size_t carried) {
    bool changed = false;
    for (size_t i = 0; i < carried; i++) {
        shape *s = &arguments[LOOP_CARRIED + i].shape;
        const shape before = *s;
        shape_relax(s, &body->outputs[1 + i].value->shape);
        changed |= !shape_equal(s, &before);
    }
    return changed;
}

/* A body may be invalid for these shapes and still be fine, if it never runs on them. */
static ov_status_e specialize(const graph *body, argument *arguments, size_t carried, graph **out) {
    enum { MOST_ROUNDS = 4 };
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const ov_status_e status = rebuild(body, arguments, out);
        if (status == NOT_ALLOCATED) return status;
        if (status != OK) break;
        if (!relax_carried(*out, arguments, carried)) return OK;
        graph_release(*out);
    }
    for (size_t i = 0; i < body->input_count; i++)
        if (arguments[i].given) arguments[i].shape.rank = UNKNOWN;
    return rebuild(body, arguments, out);
}

static graph *compile_body(rewrite *r, const node *n, const char *name, value *const *in) {
    const bool is_loop = n->op == &op_loop;
    const size_t carried = is_loop ? (size_t)attr_int(n, "carried") : 0;
    const graph *body = attr_body(n, name);
    argument *arguments = graph_alloc(r->to, body->input_count, sizeof *arguments);
    if (r->to->status != OK) return NULL;
    for (size_t i = is_loop ? LOOP_CARRIED : 0; i < body->input_count; i++) {
        value *v = in[is_loop ? i : i + 1];
        arguments[i] = (argument){
            v, v->shape, (v->storage || v->data) && (!is_loop || i >= LOOP_CARRIED + carried)};
    }
    graph *compiled = NULL;
    ov_status_e status = specialize(body, arguments, carried, &compiled);
    if (status == OK) status = passes_run(&compiled, AT_COMPILE, r->context);
    graph_fail(r->to, status);
    graph_fail(r->to, arena_defer(&r->to->memory, graph_cleanup, compiled));
    return r->to->status == OK ? compiled : NULL;
}

static bool has_bodies(const node *n) { return n->op == &op_if || n->op == &op_loop; }

static bool compile_bodies(rewrite *r, const node *n) {
    if (!has_bodies(n)) return false;
    if (inline_known_branch(r, n, compile_bodies)) return true;
    value **in = graph_alloc(r->to, n->in_count, sizeof(void *));
    if (!in) return true;
    for (size_t i = 0; i < n->in_count; i++) in[i] = rewrite_get(r, n->in[i]);
    attr attrs[3] = {n->attrs[0], n->attrs[1]};
    for (size_t i = 0; i < 2; i++)
        if (attrs[i].kind == ATTR_GRAPH) attrs[i].body = compile_body(r, n, attrs[i].name, in);
    size_t kept = n->op == &op_if ? 1 : LOOP_CARRIED + (size_t)attr_int(n, "carried");
    for (size_t i = kept; i < n->in_count; i++)
        if (!in[i]->storage && !in[i]->data) in[kept++] = in[i];
    const node *copy = graph_add_named(r->to, n->op, n->name, in, kept, attrs);
    for (size_t i = 0; i < n->out_count; i++) rewrite_set(r, n->out[i], node_output(copy, i));
    return true;
}

const pass_def pass_bodies = {.required = true, .wants = has_bodies, .visit = compile_bodies};
