/* The calls of pyov/loom.h on looms and on outputs. */
#include <stdlib.h>
#include <string.h>

#include "api/loom_handles.h"

static name_list tags_of(pyov_names_t names) {
    return (name_list){(const char **)names.items, names.count};
}

static ov_status_e add_op(loom *l, const void *item) {
    const pyov_loom_op_t *op = item;
    NEED(op->model);
    if (op->input_tags.count) NEED(op->input_tags.items);
    if (op->output_tags.count) NEED(op->output_tags.items);
    return loom_add_op(l, op->name, op->model->compiled, tags_of(op->input_tags),
                       tags_of(op->output_tags));
}

static ov_status_e add_tensor(loom *l, const void *item) {
    const pyov_loom_tensor_t *named = item;
    NEED(named->value);
    return loom_add_tensor(l, named->name, tensor_of(named->value), named->tag);
}

static ov_status_e add_input(loom *l, const void *item) {
    const pyov_loom_input_t *input = item;
    shape row;
    TRY(check_element_type(input->row.type));
    TRY(shape_import(input->row.shape, &row));
    return loom_add_input(l, input->name, input->row.type, &row, input->row.tag);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The items begin with their names. Sorting them makes the fingerprint ignore their order. */
static ov_status_e add_sorted(loom *l, const void *items, size_t count, size_t size,
                              ov_status_e (*add)(loom *l, const void *item)) {
    if (!count) return OK;
    NEED(items);
    for (size_t i = 0; i < count; i++) {
        const char *name = *(const char *const *)((const char *)items + i * size);
        NEED(name);
    }
    char *sorted = mem_alloc(count, size);
    if (!sorted) return fail_no_memory();
    qsort(memcpy(sorted, items, count * size), count, size, compare_names);
    ov_status_e status = OK;
    for (size_t i = 0; status == OK && i < count; i++) status = add(l, sorted + i * size);
    mem_free(sorted);
    return status;
}

static ov_status_e fill_loom(loom *l, const pyov_loom_spec_t *spec) {
    TRY(add_sorted(l, spec->ops, spec->op_count, sizeof *spec->ops, add_op));
    TRY(add_sorted(l, spec->tensors, spec->tensor_count, sizeof *spec->tensors, add_tensor));
    TRY(add_sorted(l, spec->inputs, spec->input_count, sizeof *spec->inputs, add_input));
    loom_finish(l);
    return OK;
}

ov_status_e pyov_loom_create(const pyov_loom_spec_t *spec, pyov_loom_t **created) {
    NEED(spec, created);
    loom *l;
    ov_status_e status = loom_create(spec->max_depth, &l);
    if (status == OK) status = fill_loom(l, spec);
    if (status != OK) loom_release(l);
    *created = status == OK ? (pyov_loom_t *)l : NULL;
    return status;
}

void pyov_loom_free(pyov_loom_t *handle) { loom_release(loom_of(handle)); }

ov_status_e pyov_loom_get_info(const pyov_loom_t *handle, pyov_loom_info_t *info) {
    NEED(handle, info);
    *info = (pyov_loom_info_t){loom_of(handle)->fingerprint, loom_of(handle)->kind_count};
    return OK;
}

ov_status_e pyov_loom_find_op(const pyov_loom_t *handle, const char *name,
                              pyov_loom_op_info_t *info) {
    NEED(handle, name, info);
    size_t index;
    TRY(loom_find_op(loom_of(handle), name, &index));
    const loom_op *op = &loom_of(handle)->ops[index];
    *info = (pyov_loom_op_info_t){index, op->input_count, op->output_count, op->input_kinds,
                                  op->output_kinds};
    return OK;
}

ov_status_e pyov_loom_get_kind(const pyov_loom_t *handle, size_t kind,
                               pyov_type_shape_t *described) {
    NEED(handle, described);
    TRY(check_index(kind, loom_of(handle)->kind_count, "kind"));
    type_shape *k = &loom_of(handle)->kinds[kind];
    *described = (pyov_type_shape_t){k->type, {k->shape.rank, k->shape.dims}, k->tag};
    return OK;
}

ov_status_e batch_inputs_import(const loom *l, const pyov_batch_input_t *inputs, size_t count,
                                const tensor ***out) {
    *out = mem_zalloc(l->input_count, sizeof(tensor *));
    if (!*out) return fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        NEED(inputs);
        NEED(inputs[i].name, inputs[i].rows);
        size_t index;
        TRY(loom_find_input(l, inputs[i].name, &index));
        const tensor *rows = tensor_of(inputs[i].rows);
        const ov_status_e status = (*out)[index]
                                       ? fail(INVALID_C_PARAM, "it is given twice")
                                       : kind_check_stack(&l->kinds[l->inputs[index].kind], rows);
        if (status != OK) return fail_within(status, "batch input '%s'", inputs[i].name);
        (*out)[index] = rows;
    }
    return OK;
}

ov_status_e pyov_outputs_get(const pyov_outputs_t *outputs, size_t index,
                             pyov_tensor_info_t *info) {
    NEED(outputs, info);
    TRY(check_index(index, outputs->count, "output"));
    const output_set *o = (const output_set *)outputs;
    *info = tensor_describe(o->tensors[o->places ? o->places[index].tensor : index]);
    if (!o->places) return OK;
    info->byte_size /= (size_t)info->dims[0];
    info->data = o->addresses[index];
    info->dims++;
    info->rank--;
    return OK;
}

void pyov_outputs_free(pyov_outputs_t *outputs) { outputs_free((output_set *)outputs); }
