/* The forward Fourier transform of any length, on several signals side by side. Lengths with small
 * factors take Stockham stages; others become a convolution, by Bluestein's method. */
#pragma once

#include "base/arena.h"
#include "kernels/signal_kernels.h"

typedef struct fft_plan {
    size_t length;
    size_t padded; /* the length that the stages run on */
    complex_array roots;
    complex_array chirp, response; /* of the convolution, if padded > length */
} fft_plan;

MUST_USE ov_status_e fft_plan_init(fft_plan *p, size_t length, arena *memory);
/* Transforms [length, signals] numbers in `x`. Both arrays need room for [padded, signals], and the
 * one that holds the result is returned. */
complex_array fft_forward(const fft_plan *p, size_t signals, complex_array x, complex_array spare);

/* Transforming with the parts exchanged, and exchanging them back, gives the unscaled inverse. */
static inline complex_array complex_exchanged(complex_array x) {
    return (complex_array){x.im, x.re};
}
