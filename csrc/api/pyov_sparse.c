/* The calls of pyov/sparse.h. */
#include "api/handles.h"
#include "api/operand.h"
#include "api/sparse_handle.h"
#include "base/threads.h"
#include "ops/sparse_product.h"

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

static ov_status_e check_dense(const sparse *s, element_type type, const void *data) {
    if (type != s->layout.type)
        return fail(PARAMETER_MISMATCH, "the dense tensor is %s, expected %s like the sparse one",
                    type_name(type), type_name(s->layout.type));
    if ((uintptr_t)data % type_size(type) == 0) return OK;
    return fail(PARAMETER_MISMATCH, "the dense tensor is not aligned for %s", type_name(type));
}

ov_status_e pyov_sparse_to_dense(const pyov_sparse_t *source, ov_tensor_t *dense) {
    NEED(source, dense);
    const sparse *s = sparse_of(source);
    tensor *t = tensor_of(dense);
    TRY(check_dense(s, t->type, t->data));
    TRY(tensor_resize(t, &s->shape));
    sparse_densify(s, t->data);
    return OK;
}

static ov_status_e plan_product(const sparse *s, bool on_left, const pyov_operand_t *dense,
                                int threads, sparse_product *p, shape *result) {
    shape given;
    TRY(operand_shape(dense, &given));
    TRY(check_dense(s, dense->type, NULL));
    return sparse_product_init(p, dense->type, on_left, &s->shape, &given, threads, result);
}

ov_status_e pyov_sparse_matmul_shape(const pyov_sparse_t *source, bool on_left,
                                     const pyov_operand_t *dense, int64_t *dims, int64_t *rank) {
    NEED(source, dense, dims, rank);
    sparse_product p;
    shape result;
    TRY(plan_product(sparse_of(source), on_left, dense, 1, &p, &result));
    for (int i = 0; i < result.rank; i++) dims[i] = result.dims[i];
    *rank = result.rank;
    return OK;
}

ov_status_e pyov_sparse_matmul(const pyov_sparse_t *source, bool on_left,
                               const pyov_operand_t *dense, const void *data, void *result,
                               int threads) {
    NEED(source, dense, data, result);
    const sparse *s = sparse_of(source);
    sparse_product p;
    shape unused;
    threads = threads_resolve(threads);
    TRY(plan_product(s, on_left, dense, threads, &p, &unused));
    TRY(check_dense(s, dense->type, data));
    TRY(check_dense(s, dense->type, result));
    return sparse_product_run_once(&p, s, data, result, threads);
}

ov_status_e pyov_infer_request_set_sparse_input(ov_infer_request_t *infer_request, size_t index,
                                                const pyov_sparse_t *source) {
    NEED(infer_request);
    TRY(infer_check_idle(infer_request));
    return request_set_sparse_input(infer_request->request, index, sparse_of(source));
}
