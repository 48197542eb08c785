/* The calls of pyov/sparse.h. */
#include "api/handles.h"
#include "api/sparse_handle.h"

ov_status_e pyov_sparse_create(const pyov_sparse_layout_t *layout, bool copy,
                               pyov_sparse_t **result) {
    NEED(layout, result);
    sparse *s;
    return sparse_hand_over(sparse_create(layout, copy, &s), &s, result);
}

void pyov_sparse_free(pyov_sparse_t *source) { sparse_release(sparse_of(source)); }

ov_status_e pyov_sparse_get_layout(const pyov_sparse_t *source,
                                   const pyov_sparse_layout_t **layout) {
    NEED(source, layout);
    *layout = &sparse_of(source)->layout;
    return OK;
}

ov_status_e pyov_sparse_is_canonical(const pyov_sparse_t *source, bool *canonical) {
    NEED(source, canonical);
    *canonical = sparse_is_canonical(sparse_of(source));
    return OK;
}

ov_status_e pyov_sparse_from_dense(const ov_tensor_t *dense, const pyov_sparse_target_t *target,
                                   pyov_sparse_t **result) {
    NEED(dense, target, result);
    sparse *s;
    return sparse_hand_over(sparse_from_dense(tensor_of(dense), target, &s), &s, result);
}

ov_status_e pyov_sparse_convert(const pyov_sparse_t *source, const pyov_sparse_target_t *target,
                                pyov_sparse_t **result) {
    NEED(source, target, result);
    sparse *s;
    return sparse_hand_over(sparse_convert(sparse_of(source), target, &s), &s, result);
}

static ov_status_e check_dense(const sparse *s, const tensor *t, const char *role) {
    if (t->type != s->layout.type)
        return fail(PARAMETER_MISMATCH, "%s is %s, expected %s like the sparse tensor", role,
                    type_name(t->type), type_name(s->layout.type));
    if ((uintptr_t)t->data % type_size(t->type) == 0) return OK;
    return fail(PARAMETER_MISMATCH, "%s is not aligned for %s", role, type_name(t->type));
}

ov_status_e pyov_sparse_to_dense(const pyov_sparse_t *source, ov_tensor_t *dense) {
    NEED(source, dense);
    const sparse *s = sparse_of(source);
    tensor *t = tensor_of(dense);
    TRY(check_dense(s, t, "the dense tensor"));
    TRY(tensor_resize(t, &s->shape));
    sparse_densify(s, t->data);
    return OK;
}
