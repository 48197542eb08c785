#include "ops/activation.h"

#include "ops/elementwise.h"
#include "ops/math.h"

bool activation_of_node(const node *n, activation *out) {
    map_kernel k = {.function = MAP_RECTIFY};
    if (n->op != &op_prelu && !elementwise_kernel(n, &k)) return false;
    if (n->in[0]->type != F32 || n->in_count > 3) return false;
    double p[3] = {0};
    for (size_t i = 1; i < n->in_count; i++)
        if (!value_as_real(n->in[i], &p[i])) return false;
    switch (k.function) {
    case MAP_CLAMP: *out = (activation){ACTIVATION_CLAMP, (float)k.alpha, (float)k.beta}; break;
    case MAP_RECTIFY: *out = (activation){ACTIVATION_LEAKY_RELU, (float)p[1], 0}; break;
    case MAP_HARD_SIGMOID:
        *out = (activation){ACTIVATION_HARD_SIGMOID, (float)p[1], (float)p[2]};
        break;
    case MAP_HSIGMOID: *out = (activation){ACTIVATION_HARD_SIGMOID, 1.0f / 6, 0.5f}; break;
    case MAP_HSWISH: *out = (activation){ACTIVATION_HARD_SWISH, 1.0f / 6, 0.5f}; break;
    case MAP_SIGMOID: *out = (activation){ACTIVATION_SIGMOID, 0, 0}; break;
    case MAP_SILU: *out = (activation){ACTIVATION_SWISH, 1, 0}; break;
    case MAP_SWISH: *out = (activation){ACTIVATION_SWISH, (float)p[1], 0}; break;
    case MAP_TANH: *out = (activation){ACTIVATION_TANH, 0, 0}; break;
    case MAP_GELU_ERF: *out = (activation){ACTIVATION_GELU_ERF, 0, 0}; break;
    case MAP_GELU_TANH: *out = (activation){ACTIVATION_GELU_TANH, 0, 0}; break;
    default: return false;
    }
    return true;
}

activation attr_activation(const node *n) {
    const int64_t kind = attr_int(n, "activation");
    return (activation){
        kind > 0 && kind < ACTIVATION_COUNT ? (activation_kind)kind : ACTIVATION_NONE,
        (float)attr_real(n, "activation_alpha"), (float)attr_real(n, "activation_beta")};
}
