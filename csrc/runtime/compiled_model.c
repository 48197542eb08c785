#include "runtime/compiled_model.h"

#include "base/threads.h"
#include "graph/step.h"
#include "ops/control.h"
#include "passes/budget.h"
#include "runtime/plan.h"
#include "runtime/state.h"
#include "runtime/string_ports.h"

pass_context compiled_model_pass_context(const compile_options *options) {
    return (pass_context){.precision = options->precision == BF16 ? BF16 : F32,
                          .optimize = !options->unoptimized,
                          .threads = options->threads};
}

static ov_status_e check_runnable(const graph *g) {
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = g->nodes[i];
        for (size_t j = 0; (n->live || n->op == &op_parameter) && j < n->out_count; j++)
            if (n->out[j]->type == STRING || n->out[j]->type == DYNAMIC)
                return node_blame(n,
                                  fail(NOT_IMPLEMENTED, "a model cannot run on values of type %s",
                                       type_name(n->out[j]->type)));
        if (!n->live || !n->op->infer) continue;
        for (const attr *a = n->attrs; a && a->name; a++)
            if (a->kind == ATTR_GRAPH) TRY(check_runnable(a->body));
        if (n->op != &op_if && n->op != &op_loop && !node_is_runnable(n))
            return node_blame(n, fail(NOT_IMPLEMENTED, "cannot run on %s",
                                      type_name((n->in_count ? n->in : n->out)[0]->type)));
    }
    return OK;
}

static ov_status_e optimize(compiled_model *m, const graph *source) {
    TRY(string_ports_check(source));
    TRY(graph_rewrite(source, NULL, NULL, &m->source));
    rewrite r;
    TRY(rewrite_begin(&r, source, NULL));
    r.to->drops_value_names = true;
    r.to->info_count = 0;
    for (size_t i = 0; i < source->input_count; i++) {
        const value *v = source->inputs[i].value;
        rewrite_set(&r, v, graph_add_input(r.to, string_stand_in(v->type), &v->shape, NULL));
    }
    state_rewrite(&r);
    TRY(rewrite_end(&r, &m->optimized));

    pass_context context = compiled_model_pass_context(&m->options);
    const ov_status_e status = passes_run_on_budget(&m->optimized, &context);
    buffer_release(context.weights);
    TRY(status);
    return graph_apply(&m->optimized, NULL, NULL); /* dead nodes still hold their constants */
}

static bool are_alike(const graph_port *a, const graph_port *b, size_t count, bool in_shape) {
    for (size_t i = 0; i < count; i++)
        if (string_stand_in(a[i].value->type) != b[i].value->type ||
            (in_shape && !shape_equal(&a[i].value->shape, &b[i].value->shape)))
            return false;
    return true;
}

/* Requests make tensors for the one graph's ports, and give them to the other's. */
static ov_status_e check_ports(const graph *a, const graph *b) {
    if (state_has_ports(a, b) && are_alike(a->inputs, b->inputs, a->input_count, true) &&
        are_alike(a->outputs, b->outputs, a->output_count, false))
        return OK;
    return fail(NETWORK_NOT_READ, "the compiled graph does not have the model's ports");
}

static ov_status_e make_runnable(compiled_model *m) {
    TRY(check_ports(m->source, m->optimized));
    TRY(check_runnable(m->optimized));
    TRY(plan_fetch_constants(m->optimized));
    return program_create(m->optimized, &m->program);
}

static compiled_model *allocate(const compile_options *options) {
    compiled_model *m = mem_zalloc(1, sizeof *m);
    if (!m) return NULL;
    m->options = *options;
    m->options.threads = threads_resolve(options->threads);
    m->references = 1;
    return m;
}

static ov_status_e finish(compiled_model *m, ov_status_e status, compiled_model **out) {
    if (status == OK) status = make_runnable(m);
    if (status != OK) compiled_model_release(m);
    *out = status == OK ? m : NULL;
    return status;
}

ov_status_e compiled_model_create(const graph *source, const compile_options *options,
                                  compiled_model **out) {
    compiled_model *m = allocate(options);
    return finish(m, m ? optimize(m, source) : fail_no_memory(), out);
}

ov_status_e compiled_model_restore(graph *source, graph *optimized, const compile_options *options,
                                   compiled_model **out) {
    compiled_model *m = allocate(options);
    if (m) {
        m->source = graph_retain(source);
        m->optimized = graph_retain(optimized);
    }
    return finish(m, m ? OK : fail_no_memory(), out);
}

compiled_model *compiled_model_retain(compiled_model *m) {
    if (m) m->references++;
    return m;
}

void compiled_model_release(compiled_model *m) {
    if (!m || --m->references) return;
    program_free(m->program);
    graph_release(m->optimized);
    graph_release(m->source);
    mem_free(m);
}
