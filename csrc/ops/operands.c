#include "ops/operands.h"

#include "kernels/paired_kernels.h"

bool operand_holds(const value *v, element_type type, size_t count) {
    return v->type == type && shape_is_static(&v->shape) && value_count(v) == count;
}

bool operand_is_pairing(const value *v, size_t depth, size_t columns) {
    return depth >= GEMM_PANEL && operand_holds(v, F32, pairing_offset(depth, columns));
}

ov_status_e operands_check(bool fit) {
    return fit ? OK : fail(PARAMETER_MISMATCH, "its operands and attributes do not fit together");
}

ov_status_e operand_check_residual(const node *n, size_t index) {
    const shape *given = &n->in[index]->shape, *y = &n->out[0]->shape;
    if (shape_compatible(given, y)) return OK;
    return fail(PARAMETER_MISMATCH, "the residual is %s, expected %s", SHAPE_TEXT(given),
                SHAPE_TEXT(y));
}

ov_status_e product_infer_shape(node *n, const shape *x, int64_t depth, int64_t columns) {
    const int64_t given = shape_dim(x, -1);
    if (x->rank == 0 || (given != UNKNOWN && given != depth))
        return fail(PARAMETER_MISMATCH, "the input is %s, expected a last dimension of %" PRId64,
                    SHAPE_TEXT(x), depth);
    shape *y = &n->out[0]->shape;
    *y = *x;
    if (y->rank > 0) y->dims[y->rank - 1] = columns;
    return OK;
}
