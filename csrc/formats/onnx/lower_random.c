/* Random numbers. ONNX fixes their distributions, but not their generator. */
#include <math.h>
#include <string.h>

#include "formats/onnx/lowering.h"

/* Two zero seeds ask for fresh numbers in each process. */
#define SEEDS(seed) A_INT("global_seed", seed), A_INT("op_seed", (seed) != 0)

static int64_t float_seed(call *c) {
    const onnx_attr *a = find_attr(c, "seed", ONNX_FLOAT);
    uint32_t bits = 0;
    if (a) memcpy(&bits, &a->real, sizeof bits);
    return a ? (int64_t)bits + 1 : 0;
}

static value *uniform(graph *g, value *dims, element_type type, double low, double high,
                      int64_t seed) {
    return EMIT_WITH(g, "RandomUniform", ATTRS(A_TYPE("output_type", type), SEEDS(seed)), dims,
                     graph_add_scalar(g, type, low), graph_add_scalar(g, type, high));
}

/* The shape and the type come from attributes, or for the ...Like ops from the input. */
static value *wanted_dims(call *c) {
    return c->in[0] ? shape_of(c->g, c->in[0]) : need_input_or_ints(c, 0, "shape");
}

static element_type wanted_type(call *c) {
    return type_attr(c, "dtype", c->in[0] ? c->in[0]->type : F32);
}

static value *lower_random_uniform(call *c) {
    return uniform(c->g, wanted_dims(c), wanted_type(c), real_attr(c, "low", 0),
                   real_attr(c, "high", 1), float_seed(c));
}

/* The Box-Muller transform. */
static value *lower_random_normal(call *c) {
    graph *g = c->g;
    const element_type type = wanted_type(c);
    value *pairs = uniform(g, CONCAT(g, 0, int_vector(g, 2), wanted_dims(c)),
                           type == F64 ? F64 : F32, 0, 1, float_seed(c));
    value *u = emit_gather(g, pairs, graph_add_int(g, 0), 0);
    value *turn = emit_gather(g, pairs, graph_add_int(g, 1), 0);
    value *logarithm = emit_unary(g, "Log", emit_subtract(g, scalar_like(g, u, 1), u));
    value *radius = emit_unary(g, "Sqrt", emit_scale(g, logarithm, -2));
    value *y = emit_multiply(g, radius, emit_unary(g, "Cos", emit_scale(g, turn, 2 * M_PI)));
    y = emit_scale(g, y, real_attr(c, "scale", 1));
    return emit_convert(g, emit_with_scalar(g, "Add", y, real_attr(c, "mean", 0)), type);
}

static value *lower_bernoulli(call *c) {
    graph *g = c->g;
    value *draws = uniform(g, wanted_dims(c), F32, 0, 1, float_seed(c));
    return emit_convert(g, emit_binary(g, "Less", draws, emit_convert(g, c->in[0], F32)),
                        wanted_type(c));
}

static value *lower_multinomial(call *c) {
    const int64_t seed = float_seed(c);
    return EMIT_WITH(c->g, "Multinomial",
                     ATTRS(A_TYPE("convert_type", type_attr(c, "dtype", I32)),
                           A_BOOL("with_replacement", true), A_BOOL("log_probs", true),
                           SEEDS(seed)),
                     c->in[0], graph_add_int(c->g, int_attr(c, "sample_size", 1)));
}

static value *lower_dropout(call *c) {
    graph *g = c->g;
    value *x = c->in[0], *training = c->in[2];
    const onnx_attr *seed = find_attr(c, "seed", ONNX_INT);
    ignore_attr(c, "ratio");
    ignore_attr(c, "is_test");
    double flag;
    if (!training || (value_is_constant(training) && value_as_real(training, &flag) && flag == 0)) {
        value *kept = graph_add_scalar(g, c->opset < 10 ? x->type : BOOLEAN, 1);
        if (wants_output(c, 1)) set_output(c, 1, emit_expand(g, kept, shape_of(g, x)));
        return x;
    }
    value *ratio =
        c->in[1] ? emit_convert(g, as_scalar(g, c->in[1]), F32) : graph_add_scalar(g, F32, 0.5);
    ratio = emit_select(g, as_scalar(g, training), ratio, graph_add_scalar(g, F32, 0));
    value *draws =
        uniform(g, shape_of(g, x), F32, 0, 1, seed ? (seed->integer & UINT32_MAX) + 1 : 0);
    value *kept = emit_binary(g, "GreaterEqual", draws, ratio);
    value *share = emit_convert(g, emit_subtract(g, scalar_like(g, ratio, 1), ratio), x->type);
    set_output(c, 1, kept);
    return emit_select(g, kept, emit_divide(g, x, share), scalar_like(g, x, 0));
}

const lowering random_lowerings[] = {
    {"Bernoulli", lower_bernoulli, 1, 1, NULL, 0},
    {"Dropout", lower_dropout, 1, 3, NULL, 0},
    {"Multinomial", lower_multinomial, 1, 1, NULL, 0},
    {"RandomNormal", lower_random_normal, 0, 0, NULL, 0},
    {"RandomNormalLike", lower_random_normal, 1, 1, NULL, 0},
    {"RandomUniform", lower_random_uniform, 0, 0, NULL, 0},
    {"RandomUniformLike", lower_random_uniform, 1, 1, NULL, 0},
    {0},
};
