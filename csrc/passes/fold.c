#include "passes/fold.h"

#include "graph/step.h"
#include "ops/control.h"
#include "ops/dense.h"
#include "ops/movement.h"
#include "passes/pack_dense.h"
#include "passes/pack_integers.h"
#include "passes/pass.h"

/* What unpacking 4-bit weights to f32 takes. */
enum { MOST_GROWTH = 8 };

bool inline_known_branch(rewrite *r, const node *n, rewrite_fn visit) {
    double condition;
    if (n->op != &op_if || !value_as_real(rewrite_get(r, n->in[0]), &condition)) return false;
    value **ports = graph_alloc(r->to, n->in_count + n->out_count, sizeof(void *));
    if (!ports) return true;
    for (size_t i = 1; i < n->in_count; i++) ports[i] = rewrite_get(r, n->in[i]);
    graph_inline(r->to, attr_body(n, condition != 0 ? "then_body" : "else_body"), ports + 1,
                 ports + n->in_count, visit, r->context);
    for (size_t i = 0; i < n->out_count; i++) rewrite_set(r, n->out[i], ports[n->in_count + i]);
    return true;
}

static bool has_constant_inputs(const node *n) {
    for (size_t i = 0; i < n->in_count; i++)
        if (!value_is_constant(n->in[i])) return false;
    return true;
}

static size_t total_bytes(value *const *values, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (!checked_add(total, value_bytes(values[i]), &total)) return SIZE_MAX;
    return total;
}

static double work_of(const node *n, size_t made) {
    if (n->op->moved_inputs) return (double)made;
    const double traffic = (double)made + (double)total_bytes(n->in, n->in_count);
    if (n->op != &op_matmul) return traffic;
    const shape *a = &n->in[0]->shape;
    const int64_t depth = shape_dim(a, attr_bool(n, "transpose_a") && a->rank > 1 ? -2 : -1);
    const double speed = n->out[0]->type == F32 ? 16 : 1;
    return traffic + (double)value_count(n->out[0]) * (double)depth / speed;
}

/* Resizing and Fourier transforms prepare tables of up to 100 bytes for each place on an axis. */
static bool has_long_tables(const node *n) {
    enum { LONGEST_AXIS = 1 << 16 };
    const op_def *op = n->op;
    if (op != &op_interpolate && op->prepare != op_dft.prepare) return false;
    const shape *x = &n->in[0]->shape, *y = &n->out[0]->shape;
    for (int i = 0; i < x->rank; i++)
        if (x->dims[i] > LONGEST_AXIS || shape_dim(y, i) > LONGEST_AXIS) return true;
    return false;
}

/* What a node needs beside its inputs and outputs may be far larger than they are. */
static size_t scratch_bytes(const node *n) {
    if (has_long_tables(n)) return SIZE_MAX;
    arena memory = {0};
    step s;
    const ov_status_e status = step_prepare(&s, n, 1, &memory);
    if (status == NOT_ALLOCATED) graph_fail(n->graph, status);
    arena_clear(&memory);
    return s.scratch_size;
}

static bool is_affordable(folding *f, const node *n) {
    const size_t made = total_bytes(n->out, n->out_count);
    const double work = work_of(n, made);
    if (made > f->budget || work > f->work || node_is_costly(n)) return false;
    if (made > f->most_bytes && (f->forced || made / MOST_GROWTH > total_bytes(n->in, n->in_count)))
        return false;
    const size_t scratch = f->forced ? 0 : scratch_bytes(n);
    if (scratch > f->budget - made) return false;
    f->budget -= made;
    f->work -= work + (double)scratch;
    return true;
}

/* Weights that are still in their file are read into a copy, so that they do not stay in memory. */
static ov_status_e read_input(const node *n, size_t index, arena *memory, const void **data) {
    const value *v = n->in[index];
    *data = v->storage->data;
    if (buffer_is_resident(v->storage) || (index == 0 && (n->op->flags & OP_FETCHES))) return OK;
    buffer *copy;
    TRY(buffer_create(value_bytes(v), &copy));
    TRY(arena_defer(memory, buffer_cleanup, copy));
    *data = copy->data;
    return buffer_read(v->storage, 0, copy->size, copy->data);
}

static ov_status_e evaluate(const node *n, int threads, arena *memory, value **results) {
    const void **in = arena_alloc(memory, n->in_count, sizeof(void *));
    void **out = arena_alloc(memory, n->out_count, sizeof(void *));
    if (!in || !out) return fail_no_memory();
    for (size_t i = 0; i < n->in_count; i++) TRY(read_input(n, i, memory, &in[i]));
    for (size_t i = 0; i < n->out_count; i++)
        results[i] = graph_add_blank(n->graph, n->out[i]->type, &n->out[i]->shape, &out[i]);
    return n->graph->status == OK ? node_blame(n, node_evaluate(n, in, out, threads))
                                  : n->graph->status;
}

/* Frees the constants that folding made for this node alone: a chain that dequantises a model's
 * weights would otherwise hold them several times over. */
static void discard_inputs(const node *old, const node *n) {
    for (size_t i = 0; i < n->in_count; i++) {
        const value *v = old->in[i];
        if (v->uses == 1 && node_is_foldable(v->producer) && n->in[i]->storage->references == 1)
            buffer_discard(n->in[i]->storage);
    }
}

/* A node that fails may be in a branch that is never taken, so it is left to fail when it runs. */
static void fold_outputs(rewrite *r, const node *old, const node *n, bool forced) {
    arena memory = {0};
    value **results = arena_alloc(&memory, n->out_count, sizeof(void *));
    const ov_status_e status = results
                                   ? evaluate(n, ((folding *)r->context)->threads, &memory, results)
                                   : fail_no_memory();
    for (size_t i = 0; status == OK && i < n->out_count; i++)
        rewrite_set(r, old->out[i], results[i]);
    if (status == OK) discard_inputs(old, n);
    if (forced || status == NOT_ALLOCATED) graph_fail(r->to, status);
    arena_clear(&memory);
}

bool fold_node(rewrite *r, const node *n) {
    folding *f = r->context;
    if (inline_known_branch(r, n, fold_node)) return f->inlined = true;
    if (n->op == &op_if) return false;
    const node *copy = rewrite_copy(r, n);
    if (r->to->status != OK) return true;
    const value *first = copy->out[0];
    if (first->data) {
        for (size_t i = 0; i < n->out_count; i++) {
            const value *v = copy->out[i];
            if (v->data)
                rewrite_set(r, n->out[i], graph_add_data(r->to, v->type, &v->shape, v->data));
        }
        return true;
    }
    if (!has_constant_inputs(copy) || !node_is_foldable(copy) || (f->spares && f->spares(n)))
        return true;
    if (n->op->flags & OP_VIEW)
        return rewrite_set(
            r, n->out[0],
            graph_add_constant(r->to, first->type, &first->shape, copy->in[0]->storage));
    const bool forced = f->forced && r->from == f->source && f->forced[n->id];
    if (forced || is_affordable(f, copy)) fold_outputs(r, n, copy, forced);
    return true;
}

static bool may_fold(const node *n) {
    if (n->op == &op_if) return n->in[0]->data != NULL;
    return n->op->infer && (n->out[0]->data || (has_constant_inputs(n) && node_is_foldable(n)));
}

static ov_status_e fold_constants(graph **g, pass_context *context, bool (*spares)(const node *)) {
    enum { MOST_BYTES = 16 << 20 };
    folding f = {.most_bytes = MOST_BYTES,
                 .budget = context->folding_budget,
                 .work = context->folding_work,
                 .spares = spares,
                 .threads = context->threads};
    const ov_status_e status = graph_apply(g, fold_node, &f);
    context->folding_budget = f.budget;
    context->folding_work = f.work;
    return status;
}

static bool is_packed_later(const node *n) { return pack_dense_reads(n) || pack_integers_reads(n); }

static ov_status_e fold_before_packing(graph **g, pass_context *context) {
    return fold_constants(g, context, is_packed_later);
}
static ov_status_e fold_all(graph **g, pass_context *context) {
    return fold_constants(g, context, NULL);
}

const pass_def pass_fold_early = {.wants = may_fold, .run = fold_before_packing};
const pass_def pass_fold_late = {.wants = may_fold, .run = fold_all};
