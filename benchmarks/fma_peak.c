/* Prints how many f32 multiply-adds a second one core can do, with the widest vectors that the
 * compiler's flags allow. */
#include <stdio.h>

#include "clock.h"

#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 12 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
enum { STEPS = 2000000, TRIES = 20 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 0.5f, sink;

static double seconds_for_one_try(void) {
    const vector zero = {0}, factor = zero + unknown, term = zero + unknown;
    vector chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) chains[c] = zero + unknown;
    const double start = clock_seconds();
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
        for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * factor + term;
    }
    for (int c = 0; c < CHAINS; c++) sink = chains[c][0];
    return clock_seconds() - start;
}

int main(void) {
    double best = seconds_for_one_try();
    for (int i = 1; i < TRIES; i++) {
        const double seconds = seconds_for_one_try();
        if (seconds < best) best = seconds;
    }
    printf("%.6g\n", (double)STEPS * CHAINS * LANES / best);
    return 0;
}
