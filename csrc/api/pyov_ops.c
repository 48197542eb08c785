/* The calls of pyov/ops.h. */
#include <stdio.h>

#include "api/operand.h"
#include "api/pyov_handles.h"
#include "base/threads.h"
#include "kernels/cpu.h"
#include "ops/elementwise.h"
#include "ops/in_top_k.h"
#include "ops/math.h"
#include "pyov/ops.h"
#include "runtime/direct.h"

struct pyov_kernel {
    direct direct;
    pyov_operand_t *outputs;
    char name[64];
};

ov_status_e operand_shape(const pyov_operand_t *operand, shape *out) {
    TRY(check_element_type(operand->type));
    if (operand->rank > 0) NEED(operand->dims);
    TRY(shape_from_dims(operand->rank, operand->dims, out));
    if (shape_is_static(out)) return OK;
    return fail(PARAMETER_MISMATCH, "expected a static shape, got %s", SHAPE_TEXT(out));
}

static value *add_operand(graph *g, const pyov_operand_t *operand) {
    shape s;
    const ov_status_e status = operand_shape(operand, &s);
    if (status != OK) return graph_fail(g, status);
    return operand->constant ? graph_add_data(g, operand->type, &s, operand->constant)
                             : graph_add_input(g, operand->type, &s, NULL);
}

static ov_status_e describe(pyov_kernel_t *k) {
    direct *d = &k->direct;
    const char *name = "";
    for (size_t i = 0; i < d->step_count; i++) {
        const step *s = &d->steps[i].step;
        if (!*name || s->node->op != &op_convert) name = s->kernel ? s->kernel : s->node->op->name;
    }
    (void)snprintf(k->name, sizeof k->name, "%s_%s", name, isa_name(cpu_isa()));
    k->outputs = arena_alloc(&d->memory, d->graph->output_count, sizeof *k->outputs);
    if (!k->outputs) return fail_no_memory();
    for (size_t i = 0; i < d->graph->output_count; i++) {
        const value *v = d->graph->outputs[i].value;
        k->outputs[i] = (pyov_operand_t){v->type, v->shape.rank, v->shape.dims, NULL};
    }
    return OK;
}

/* Takes over `g`, with any failure that it has recorded. */
static ov_status_e kernel_of(graph *g, int threads, pyov_kernel_t **kernel) {
    pyov_kernel_t *k = g->status == OK ? mem_zalloc(1, sizeof *k) : NULL;
    if (!k) {
        if (g->status == OK) graph_fail(g, fail_no_memory());
        const ov_status_e status = graph_take_status(g);
        graph_release(g);
        return status;
    }
    ov_status_e status = direct_prepare(&k->direct, g, threads_resolve(threads));
    if (status == OK) status = describe(k);
    if (status == OK)
        *kernel = k;
    else
        pyov_kernel_free(k);
    return status;
}

ov_status_e pyov_kernel_create(const char *op, const pyov_operand_t *inputs, size_t input_count,
                               const pyov_attr_t *attrs, size_t attr_count, int threads,
                               pyov_kernel_t **kernel) {
    NEED(op, kernel);
    *kernel = NULL;
    if (input_count) NEED(inputs);
    if (input_count > DIRECT_VALUES)
        return fail(NOT_IMPLEMENTED, "%zu inputs are too many to run outside a model", input_count);
    graph *g;
    TRY(graph_create(&g));
    const pyov_value_t *in[DIRECT_VALUES];
    for (size_t i = 0; i < input_count; i++) in[i] = (pyov_value_t *)add_operand(g, &inputs[i]);
    const pyov_node_t *added = NULL;
    if (g->status == OK)
        graph_fail(g, add_public_node(g, op, in, input_count, attrs, attr_count, &added));
    const node *n = node_of(added);
    for (size_t i = 0; n && i < n->out_count; i++) graph_add_output(g, n->out[i], NULL);
    return kernel_of(g, threads, kernel);
}

void pyov_kernel_free(pyov_kernel_t *kernel) {
    if (kernel) direct_clear(&kernel->direct);
    mem_free(kernel);
}

ov_status_e pyov_kernel_get_info(const pyov_kernel_t *kernel, pyov_kernel_info_t *info) {
    NEED(kernel, info);
    *info = (pyov_kernel_info_t){kernel->name, kernel->outputs, kernel->direct.graph->output_count};
    return OK;
}

ov_status_e pyov_kernel_run(const pyov_kernel_t *kernel, void *const *memory, size_t count) {
    NEED(kernel, memory);
    const graph *g = kernel->direct.graph;
    if (count != g->input_count + g->output_count)
        return fail(INVALID_C_PARAM, "expected %zu addresses, got %zu",
                    g->input_count + g->output_count, count);
    for (size_t i = 0; i < count; i++) NEED(memory[i]);
    return direct_run(&kernel->direct, memory);
}

static ov_status_e check_hits(const pyov_operand_t *hits, const value *result) {
    shape s;
    TRY(operand_shape(hits, &s));
    if ((hits->type == U8 || hits->type == BOOLEAN) && s.rank <= 1 &&
        shape_count(&s) == value_count(result))
        return OK;
    return fail(PARAMETER_MISMATCH, "InTopK: the output is %s %s, expected u8 or boolean %s",
                type_name(hits->type), SHAPE_TEXT(&s), SHAPE_TEXT(&result->shape));
}

ov_status_e pyov_in_top_k_create(const pyov_operand_t *scores, const pyov_operand_t *targets,
                                 int64_t k, const pyov_operand_t *hits, int threads,
                                 pyov_kernel_t **kernel) {
    NEED(scores, targets, kernel);
    *kernel = NULL;
    graph *g;
    TRY(graph_create(&g));
    value *x = add_operand(g, scores), *classes = add_operand(g, targets);
    graph_fail(g, expect_type_in(classes, TYPES_INTEGER, "InTopK: the targets' type"));
    if (classes->type != I64)
        classes = OP_WITH(g, &op_convert, ATTRS(A_TYPE("destination_type", I64)), classes);
    value *result = OP_WITH(g, &op_in_top_k, ATTRS(A_INT("k", k)), x, classes);
    if (hits && g->status == OK) graph_fail(g, check_hits(hits, result));
    graph_add_output(g, result, NULL);
    return kernel_of(g, threads, kernel);
}

ov_status_e pyov_in_top_k(const ov_tensor_t *scores, const ov_tensor_t *targets, int64_t k,
                          ov_tensor_t *hits) {
    NEED(scores, targets, hits);
    const tensor *tensors[] = {tensor_of(scores), tensor_of(targets), tensor_of(hits)};
    pyov_operand_t operands[COUNT_OF(tensors)];
    void *memory[COUNT_OF(tensors)];
    for (size_t i = 0; i < COUNT_OF(tensors); i++) {
        const tensor *t = tensors[i];
        operands[i] = (pyov_operand_t){t->type, t->shape.rank, t->shape.dims, NULL};
        memory[i] = t->data;
    }
    pyov_kernel_t *kernel;
    TRY(pyov_in_top_k_create(&operands[0], &operands[1], k, &operands[2], 0, &kernel));
    const ov_status_e status = pyov_kernel_run(kernel, memory, COUNT_OF(memory));
    pyov_kernel_free(kernel);
    return status;
}
