#pragma once

#include <time.h>

/* On the clock of Python's time.monotonic, so that a launcher can compare it with its own. */
static inline double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
