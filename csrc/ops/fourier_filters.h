/* A bank of windowed sinusoids that slides over a signal: a short-time Fourier transform. */
#pragma once

#include "graph/graph.h"

/* Internal. (x [batch, samples, 1], tables) gives [batch, frames, filters], on f32. The attributes
 * are `stride` and the fields of a fourier_bank. */
extern const op_def op_fourier_filters;

enum { FOURIER_RADIX = 16, FOURIER_LONGEST = 1 << 13 };

/* Tap n of bin k is window[n] times the cosine or sine of 2 pi k n / length. The filters are the
 * cosines of bins 0..bins-1, if there are any, and then their sines. */
typedef struct fourier_bank {
    size_t length; /* a multiple of FOURIER_RADIX */
    size_t bins;   /* at most `length` */
    bool cosines;
    int sine_sign; /* 1 or -1, and 0 for no sines */
} fourier_bank;

static inline size_t fourier_filter_count(const fourier_bank *b) {
    return b->bins * (b->cosines + (b->sine_sign != 0));
}

/* The cosines of `length` equal steps around the circle, or NULL. Free them with mem_free. */
double *fourier_circle(size_t length);
/* Tap `n` of a filter, before the window. */
double fourier_tap(const fourier_bank *b, const double *circle, size_t filter, size_t n);

size_t fourier_table_count(const fourier_bank *b);
/* `tables` is zeroed, but for the window at its start. */
MUST_USE ov_status_e fourier_fill_tables(const fourier_bank *b, const double *circle,
                                         float *tables);
