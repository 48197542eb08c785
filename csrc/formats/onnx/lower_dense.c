/* Matrix products. */
#include <math.h>

#include "formats/einsum.h"
#include "formats/onnx/lowering.h"

static value *as_matrix(graph *g, value *x) {
    if (x->shape.rank == UNKNOWN) return reshape_keeping(g, x, INTS(g, 0, 0));
    if (x->shape.rank == 2) return x;
    return REFUSE(g, NETWORK_NOT_READ, "expected a matrix, got shape %s", SHAPE_TEXT(&x->shape));
}

static value *lower_gemm(call *c) {
    graph *g = c->g;
    const double alpha = real_attr(c, "alpha", 1), beta = real_attr(c, "beta", 1);
    ignore_attr(c, "broadcast");
    value *a = c->opset < 29 ? as_matrix(g, c->in[0]) : c->in[0];
    value *y = emit_matmul(g, a, as_matrix(g, c->in[1]), flag_attr(c, "transA", false),
                           flag_attr(c, "transB", false));
    const element_type type = y->type;
    if (type_is_integer(type) && (alpha != trunc(alpha) || beta != trunc(beta)))
        y = emit_convert(g, y, F64);
    y = emit_scale(g, y, alpha);
    if (c->in[2] && beta != 0)
        y = emit_add(g, y, emit_scale(g, emit_convert(g, c->in[2], y->type), beta));
    return emit_convert(g, y, type);
}

static value *lower_fused_gemm(call *c) {
    return fused_activation(c, lower_gemm(c), real_attr(c, "activation_alpha", 0),
                            real_attr(c, "activation_beta", 0));
}

static value *lower_fused_matmul(call *c) {
    graph *g = c->g;
    value *a = flag_attr(c, "transBatchA", false) ? move_axis(g, c->in[0], 0, -2) : c->in[0];
    value *b = flag_attr(c, "transBatchB", false) ? move_axis(g, c->in[1], 0, -2) : c->in[1];
    value *y = emit_matmul(g, a, b, flag_attr(c, "transA", false), flag_attr(c, "transB", false));
    return emit_scale(g, y, real_attr(c, "alpha", 1));
}

static value *lower_einsum(call *c) {
    const onnx_attr *equation = need_attr(c, "equation", ONNX_STRING);
    return einsum_lower(c->g, equation ? symbol_text(equation->text) : "", c->in, c->in_count);
}

const lowering dense_lowerings[] = {
    {"Einsum", lower_einsum, 1, ANY_COUNT, NULL, 0},
    {"Gemm", lower_gemm, 2, 3, NULL, 0},
    {"MatMul", lower_directly, 2, 2, "MatMul", 0},
    {"com.microsoft.FusedGemm", lower_fused_gemm, 2, 3, NULL, 0},
    {"com.microsoft.FusedMatMul", lower_fused_matmul, 2, 2, NULL, 0},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul, 2, 2, NULL, 0},
    {0},
};
