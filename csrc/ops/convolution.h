/* What the four standard convolution ops have in common. */
#pragma once

#include "ops/window_geometry.h"

typedef struct convolution {
    bool transposed;
    int rank;                /* of the spatial axes, or UNKNOWN, and then nothing below is set */
    int64_t groups;          /* these three may be UNKNOWN during inference */
    int64_t inputs, outputs; /* channels in one group */
    window window;
} convolution;

bool is_convolution(const node *n);
MUST_USE ov_status_e convolution_describe(const node *n, convolution *c);
