/* The inner loops of Fourier transforms and of random numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/cpu.h"

/* Complex numbers, with the real and the imaginary parts apart. */
typedef struct complex_array {
    float *re, *im;
} complex_array;

enum { FFT_MOST_RADIX = 31 };

/* One stage of a forward Stockham transform of length n. It reads [radix, groups, run] and writes
 * [groups, radix, run]; the run holds several signals side by side, and the digits already done. */
typedef struct fft_stage {
    size_t radix, groups, run;
    complex_array roots; /* exp(-2 pi i k / n) for k below n */
    size_t root_step;    /* n / (radix * groups) */
} fft_stage;

enum { PHILOX_BLOCKS = 64, PHILOX_WORDS = 4 * PHILOX_BLOCKS };

typedef struct signal_kernels {
    /* The radix is 2, 4, or odd and at most FFT_MOST_RADIX. */
    void (*fft)(const fft_stage *stage, complex_array from, complex_array to);
    /* Multiplies each of `count` runs by its own factor. */
    void (*multiply_runs)(size_t count, size_t run, complex_array factors, complex_array x);
    /* PHILOX_WORDS words of Philox4x32-10, for the counters (first + i, stream). */
    void (*philox)(uint64_t key, uint64_t stream, uint64_t first, uint32_t *words);
} signal_kernels;

KERNEL_TABLE_DECLARE(signal_kernels)
