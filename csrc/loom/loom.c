#include "loom/loom.h"

#include <stdio.h>
#include <string.h>

#include "base/checksum.h"
#include "loom/runner.h"
#include "ops/movement.h"
#include "runtime/request.h"

ov_status_e loom_create(size_t max_depth, loom **out) {
    *out = mem_zalloc(1, sizeof **out);
    if (!*out) return fail_no_memory();
    (*out)->max_depth = max_depth ? max_depth : SIZE_MAX;
    (*out)->threads = 1;
    (*out)->references = 1;
    return OK;
}

loom *loom_retain(loom *l) {
    l->references++;
    return l;
}

void loom_release(loom *l) {
    if (!l || --l->references) return;
    for (size_t i = 0; i < IDLE_RUNNERS; i++) runner_free(l->idle[i]);
    schedule_free_spare(l->spare);
    for (size_t i = 0; i < l->op_count; i++) {
        compiled_model_release(l->ops[i].model);
        compiled_model_release(l->ops[i].serial);
    }
    mem_free(l->ops);
    mem_free(l->tensors);
    mem_free(l->inputs);
    mem_free(l->kinds);
    arena_clear(&l->memory);
    mem_free(l);
}

/* ---- Kinds ---- */

shape kind_stacked(const type_shape *k, size_t rows) {
    shape stacked = {k->shape.rank + 1, {(int64_t)rows}};
    memcpy(stacked.dims + 1, k->shape.dims, (size_t)k->shape.rank * sizeof(int64_t));
    return stacked;
}

ov_status_e kind_check_stack(const type_shape *k, const tensor *t) {
    const shape wanted = kind_stacked(k, (size_t)UNKNOWN);
    if (t->type == k->type && shape_compatible(&wanted, &t->shape)) return OK;
    return fail(PARAMETER_MISMATCH, "expected %s%s, got %s%s", type_name(k->type),
                SHAPE_TEXT(&wanted), type_name(t->type), SHAPE_TEXT(&t->shape));
}

const char *kind_format(const type_shape *k, char *text) {
    (void)snprintf(text, KIND_TEXT_CAPACITY, *k->tag ? "%s%.100s tagged '%.60s'" : "%s%.100s%.0s",
                   type_name(k->type), SHAPE_TEXT(&k->shape), k->tag);
    return text;
}

static ov_status_e keep_text(loom *l, const char *text, const char **out) {
    *out = arena_text(&l->memory, text, strlen(text));
    return *out ? OK : fail_no_memory();
}

static ov_status_e find_or_add_kind(loom *l, element_type type, const shape *s, const char *tag,
                                    uint32_t *index) {
    if (type == STRING || type_size(type) == 0)
        return fail(NOT_IMPLEMENTED, "expected a numeric type of whole bytes, got %s",
                    type_name(type));
    if (!shape_is_static(s) || s->rank >= MAX_RANK)
        return fail(PARAMETER_MISMATCH, "expected rows of one static shape below rank %d, got %s",
                    MAX_RANK, SHAPE_TEXT(s));
    type_shape k = {type, *s, tag ? tag : "", type_bytes(type, shape_count(s))};
    for (*index = 0; *index < l->kind_count; ++*index) {
        const type_shape *old = &l->kinds[*index];
        if (old->type == type && shape_equal(&old->shape, s) && strcmp(old->tag, k.tag) == 0)
            return OK;
    }
    TRY(keep_text(l, k.tag, &k.tag));
    TRY(mem_reserve(&l->kinds, &l->kind_capacity, l->kind_count + 1, sizeof k));
    l->kinds[l->kind_count++] = k;
    return OK;
}

/* ---- Names ---- */

/* Among structs that begin with their name. */
static size_t position_of(const void *items, size_t count, size_t size, const char *name) {
    size_t at = 0;
    while (at < count && strcmp(*(const char *const *)((const char *)items + at * size), name))
        at++;
    return at;
}

static ov_status_e find(const void *items, size_t count, size_t size, const char *what,
                        const char *name, size_t *index) {
    *index = position_of(items, count, size, name);
    return *index < count ? OK : fail(NOT_FOUND, "the loom has no %s '%s'", what, name);
}

ov_status_e loom_find_op(const loom *l, const char *name, size_t *index) {
    return find(l->ops, l->op_count, sizeof *l->ops, "op", name, index);
}
ov_status_e loom_find_tensor(const loom *l, const char *name, size_t *index) {
    return find(l->tensors, l->tensor_count, sizeof *l->tensors, "named tensor", name, index);
}
ov_status_e loom_find_input(const loom *l, const char *name, size_t *index) {
    return find(l->inputs, l->input_count, sizeof *l->inputs, "batch input", name, index);
}

static ov_status_e keep_name(loom *l, const char *name, const char **out) {
    if (position_of(l->ops, l->op_count, sizeof *l->ops, name) < l->op_count ||
        position_of(l->tensors, l->tensor_count, sizeof *l->tensors, name) < l->tensor_count ||
        position_of(l->inputs, l->input_count, sizeof *l->inputs, name) < l->input_count)
        return fail(INVALID_C_PARAM, "the name is used twice");
    return keep_text(l, name, out);
}

/* ---- Ops ---- */

static ov_status_e add_port_kind(loom *l, loom_op *op, element_type type, const shape *batch,
                                 const char *tag, uint32_t *kind) {
    if (batch->rank < 1)
        return fail(PARAMETER_MISMATCH, "expected a batch axis, got the shape %s",
                    SHAPE_TEXT(batch));
    shape row;
    TRY(shape_from_dims(batch->rank - 1, batch->dims + 1, &row));
    TRY(find_or_add_kind(l, type, &row, tag, kind));
    op->row_bytes += l->kinds[*kind].bytes;
    return OK;
}

static ov_status_e add_inputs(loom *l, loom_op *op, name_list tags) {
    for (size_t i = 0; i < op->input_count; i++) {
        const graph_port *port = &op->model->source->inputs[i];
        const shape *s = &port->value->shape;
        const ov_status_e status = add_port_kind(
            l, op, port->value->type, s, tags.count ? tags.items[i] : NULL, &op->input_kinds[i]);
        if (status != OK) return fail_within(status, "input %zu", i);
        const bool bounded = s->dims[0] == UNKNOWN && port->min_dims && port->max_dims;
        const int64_t least = bounded ? port->min_dims[0] : s->dims[0];
        const int64_t most = bounded ? port->max_dims[0] : s->dims[0];
        if (least >= 0) op->min_rows = max_size(op->min_rows, (size_t)least);
        if (most >= 0) op->max_rows = min_size(op->max_rows, (size_t)most);
    }
    if (op->min_rows <= op->max_rows) return OK;
    return fail(PARAMETER_MISMATCH, "no batch size fits axis 0 of all its inputs");
}

/* Shape inference can lose track of a dimension that is in fact fixed. A run on zeros shows it. */
static ov_status_e run_on_zeros(const loom *l, const loom_op *op, request **trial) {
    TRY(request_create(op->model, trial));
    for (size_t i = 0; i < op->input_count; i++) {
        tensor *t = (*trial)->inputs[i];
        const shape s = kind_stacked(&l->kinds[op->input_kinds[i]], op->min_rows);
        TRY(tensor_resize(t, &s));
        memset(t->data, 0, tensor_bytes(t));
    }
    return request_infer(*trial);
}

static ov_status_e add_outputs(loom *l, loom_op *op, name_list tags, request **trial) {
    for (size_t i = 0; i < op->output_count; i++) {
        const value *v = op->model->source->outputs[i].value;
        bool known = v->shape.rank != UNKNOWN;
        for (int axis = 1; axis < v->shape.rank; axis++) known &= v->shape.dims[axis] != UNKNOWN;
        ov_status_e status = known || *trial ? OK : run_on_zeros(l, op, trial);
        if (status == OK)
            status = add_port_kind(l, op, v->type, known ? &v->shape : &(*trial)->outputs[i]->shape,
                                   tags.count ? tags.items[i] : NULL, &op->output_kinds[i]);
        if (status != OK) return fail_within(status, "output %zu", i);
    }
    return OK;
}

/* Embedding tables do not count: a run reads only a few of their rows. */
static size_t count_weight_bytes(const graph *g) {
    size_t bytes = 0;
    for (size_t i = 0; i < g->node_count; i++) {
        const value *v = g->nodes[i]->op == &op_constant ? g->nodes[i]->out[0] : NULL;
        if (v && v->consumer && v->consumer->op != &op_gather) bytes += value_bytes(v);
    }
    return bytes;
}

ov_status_e model_check_stateless(const compiled_model *model) {
    if (model->optimized->output_count == model->source->output_count) return OK;
    return fail(NOT_IMPLEMENTED,
                "a model with variables cannot be batched: make its state an input and an output");
}

static ov_status_e add_op(loom *l, const char *name, compiled_model *model, name_list input_tags,
                          name_list output_tags) {
    const graph *g = model->source;
    TRY(model_check_stateless(model));
    if (!g->input_count || !g->output_count)
        return fail(PARAMETER_MISMATCH, "expected a model with an input and an output");
    if ((input_tags.count && input_tags.count != g->input_count) ||
        (output_tags.count && output_tags.count != g->output_count))
        return fail(INVALID_C_PARAM, "expected %zu input and %zu output tags, got %zu and %zu",
                    g->input_count, g->output_count, input_tags.count, output_tags.count);
    loom_op op = {.model = model,
                  .input_count = g->input_count,
                  .output_count = g->output_count,
                  .min_rows = 1,
                  .max_rows = SIZE_MAX,
                  .weight_bytes = count_weight_bytes(g)};
    TRY(keep_name(l, name, &op.name));
    op.input_kinds = arena_alloc(&l->memory, op.input_count + op.output_count, sizeof(uint32_t));
    if (!op.input_kinds) return fail_no_memory();
    op.output_kinds = op.input_kinds + op.input_count;
    TRY(add_inputs(l, &op, input_tags));
    request *trial = NULL;
    const ov_status_e status = add_outputs(l, &op, output_tags, &trial);
    request_free(trial);
    TRY(status);
    TRY(mem_reserve(&l->ops, &l->op_capacity, l->op_count + 1, sizeof op));
    compile_options one_thread = model->options;
    one_thread.threads = 1;
    if (model->options.threads > 1)
        TRY(compiled_model_restore(model->source, model->optimized, &one_thread, &op.serial));
    l->ops[l->op_count++] = op;
    compiled_model_retain(model);
    if (model->options.threads > l->threads) l->threads = model->options.threads;
    return OK;
}

ov_status_e loom_add_op(loom *l, const char *name, compiled_model *model, name_list input_tags,
                        name_list output_tags) {
    const ov_status_e status = add_op(l, name, model, input_tags, output_tags);
    return status == OK ? OK : fail_within(status, "op '%s'", name);
}

/* ---- Leaves ---- */

static ov_status_e add_tensor(loom *l, const char *name, const tensor *t, const char *tag) {
    loom_leaf leaf;
    TRY(keep_name(l, name, &leaf.name));
    TRY(find_or_add_kind(l, t->type, &t->shape, tag, &leaf.kind));
    leaf.data = tensor_bytes(t) ? arena_copy(&l->memory, t->data, tensor_bytes(t), 1) : "";
    if (!leaf.data) return fail_no_memory();
    TRY(mem_reserve(&l->tensors, &l->tensor_capacity, l->tensor_count + 1, sizeof leaf));
    l->tensors[l->tensor_count++] = leaf;
    return OK;
}

ov_status_e loom_add_tensor(loom *l, const char *name, const tensor *t, const char *tag) {
    const ov_status_e status = add_tensor(l, name, t, tag);
    return status == OK ? OK : fail_within(status, "named tensor '%s'", name);
}

ov_status_e loom_add_input(loom *l, const char *name, element_type type, const shape *row,
                           const char *tag) {
    loom_leaf leaf = {0};
    ov_status_e status = keep_name(l, name, &leaf.name);
    if (status == OK) status = find_or_add_kind(l, type, row, tag, &leaf.kind);
    if (status == OK)
        status = mem_reserve(&l->inputs, &l->input_capacity, l->input_count + 1, sizeof leaf);
    if (status != OK) return fail_within(status, "batch input '%s'", name);
    l->inputs[l->input_count++] = leaf;
    return OK;
}

/* ---- The fingerprint, which is part of the schedule format ---- */

static uint64_t hash_text(uint64_t hash, const char *text) {
    return checksum_bytes(hash, text, strlen(text));
}

static uint64_t hash_leaves(uint64_t hash, const loom_leaf *leaves, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = checksum_bytes(hash_text(hash, leaves[i].name), &leaves[i].kind, sizeof(uint32_t));
    return hash;
}

void loom_finish(loom *l) {
    const uint64_t counts[] = {l->op_count, l->tensor_count, l->input_count, l->kind_count};
    uint64_t hash = checksum_bytes(0, counts, sizeof counts);
    for (const type_shape *k = l->kinds; k && k < l->kinds + l->kind_count; k++) {
        hash = hash_text(hash_text(hash, type_name(k->type)), k->tag);
        hash = checksum_bytes(hash, k->shape.dims, (size_t)k->shape.rank * sizeof(int64_t));
    }
    for (const loom_op *op = l->ops; op && op < l->ops + l->op_count; op++) {
        hash = hash_text(hash, op->name);
        hash = checksum_bytes(hash, op->input_kinds, op->input_count * sizeof(uint32_t));
        hash = checksum_bytes(hash, op->output_kinds, op->output_count * sizeof(uint32_t));
    }
    hash = hash_leaves(hash, l->tensors, l->tensor_count);
    l->fingerprint = hash_leaves(hash, l->inputs, l->input_count);
}
