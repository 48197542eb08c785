/* A function of one element that a kernel applies to its results while they are in cache. */
#pragma once

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_CLAMP,        /* to alpha..beta, keeping NaN; Relu is 0..inf */
    ACTIVATION_LEAKY_RELU,   /* x < 0 ? alpha * x : x */
    ACTIVATION_HARD_SIGMOID, /* clamp(alpha * x + beta, 0, 1) */
    ACTIVATION_HARD_SWISH,   /* x * clamp(alpha * x + beta, 0, 1) */
    ACTIVATION_SIGMOID,
    ACTIVATION_SWISH, /* x * sigmoid(alpha * x) */
    ACTIVATION_TANH,
    ACTIVATION_GELU_ERF,
    ACTIVATION_GELU_TANH,
    ACTIVATION_COUNT
} activation_kind;

typedef struct activation {
    activation_kind kind;
    float alpha, beta;
} activation;
