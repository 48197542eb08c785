/* The elementwise part of a recurrent cell's step, on `rows` rows at once.
 *
 * A state has `width` floats a row. `gates` holds the sums that go into the activations: for each
 * row, `width` floats for each gate. */
#pragma once

#include <stddef.h>

#include "kernels/cpu.h"

typedef enum {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFT_SIGN,
    GATE_SOFT_PLUS,
    GATE_KIND_COUNT
} gate_kind;

typedef struct gate_function {
    gate_kind kind;
    float alpha, beta;
} gate_function;

typedef struct cell {
    size_t width;               /* a multiple of 16 */
    float clip;                 /* of each sum; infinity for none */
    gate_function functions[3]; /* ONNX's f, g and h */
} cell;

typedef struct cell_kernels {
    void (*lstm)(const cell *c, size_t rows, const float *gates, float *h, float *memory);
    /* The state times the reset gate. */
    void (*gru_reset)(const cell *c, size_t rows, const float *gates, const float *h, float *out);
    /* `linear`, if given, is a state-sized term that joins the candidate times the reset gate. */
    void (*gru)(const cell *c, size_t rows, const float *gates, const float *linear, float *h);
    void (*rnn)(const cell *c, size_t rows, const float *gates, float *h);
} cell_kernels;

KERNEL_TABLE_DECLARE(cell_kernels)
